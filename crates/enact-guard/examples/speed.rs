//! Prints how long the guard takes over a 300-byte `SELECT`. Run it with `--release`.

use std::hint::black_box;
use std::time::Instant;

use enact_guard::{Dialect, Guard};

const SAMPLES: usize = 501;
const CHECKS_PER_SAMPLE: u32 = 200;

/// `<` and `>` stand for a dialect's quotes, and `?` for its placeholder.
const SELECT: &str = "SELECT <t>.<id>, <t>.<title>, replace(<p>.<name>, '-', ' ') AS <project> \
    FROM <tasks> AS <t> JOIN <projects> AS <p> ON <p>.<id> = <t>.<project_id> \
    WHERE <p>.<team_id> = ? AND <t>.<state> IN ('open', 'won''t do') \
    AND <t>.<title> LIKE ? ESCAPE '!' ORDER BY <t>.<updated_at> DESC, <t>.<id> LIMIT ?";

fn main() {
    println!("| Dialect | Bytes | Median time of `check` |\n|---|---|---|");
    for (dialect, open, close, placeholder) in [
        (Dialect::Sqlite, "\"", "\"", "?"),
        (Dialect::Postgres, "\"", "\"", "$1"),
        (Dialect::MySql, "`", "`", "?"),
        (Dialect::SqlServer, "[", "]", "@P1"),
        (Dialect::Unknown, "\"", "\"", "$1"),
    ] {
        let sql = SELECT.replace('<', open).replace('>', close).replace('?', placeholder);
        let guard = Guard::new(dialect).writable("cache");
        assert!(guard.check(&sql).passes());
        println!("| {dialect} | {} | {:.2} µs |", sql.len(), median_microseconds(&guard, &sql));
    }
}

fn median_microseconds(guard: &Guard, sql: &str) -> f64 {
    let mut samples = [(); SAMPLES].map(|()| {
        let started = Instant::now();
        for _ in 0..CHECKS_PER_SAMPLE {
            drop(black_box(guard.check(black_box(sql))));
        }
        started.elapsed()
    });
    samples.sort_unstable();
    samples[SAMPLES / 2].as_secs_f64() * 1e6 / f64::from(CHECKS_PER_SAMPLE)
}
