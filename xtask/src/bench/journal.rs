//! Compares Writes and change feed polls on a long journal with the same on an empty journal.

use anyhow::Result;

use super::load::Load;
use crate::ledger::{Engine, Ledger};
use crate::project::build_for_benchmarks;
use crate::server::Server;

const ROWS: u32 = 10_000_000;

pub fn run() -> Result<()> {
    let (program, mut rows) = (build_for_benchmarks("ledger")?, String::new());
    for engine in [Engine::Sqlite, Engine::Postgres] {
        let (long, empty) = (Ledger::set_up(&program, engine)?, Ledger::set_up(&program, engine)?);
        long.execute(&fill(engine))?;
        if engine == Engine::Postgres {
            long.execute("vacuum analyze")?;
            long.execute("checkpoint")?;
        }
        let [on_long, on_empty] = [&long, &empty].map(|it| Server::start(&mut it.command("serve")));
        let servers = [on_long?, on_empty?];
        for (work, script, path) in [
            ("Feed polls", "feed_poll.lua", "_changes"),
            ("Keyed Writes", "keyed_write.lua", "post"),
        ] {
            let loads = [(&servers[0], &long), (&servers[1], &empty)].map(|(server, ledger)| {
                Load::new(
                    script,
                    format!("{}/teams/1/actions/{path}", server.url),
                    &[&ledger.token],
                )
            });
            let [long, empty] = Load::compare(loads)?;
            let figures = [long.rate(), empty.rate(), empty.over(&long)].join(" | ");
            rows += &format!("| {} | {work} | {figures} |\n", engine.name());
        }
    }
    println!(
        "\n| Engine | Work | With {ROWS} rows, a second | With none | Times as long |\n|---|---|---|---|---|\n{rows}"
    );
    Ok(())
}

/// Returns SQL that inserts old journal entries for 100 tenants. Every tenth entry still has its
/// idempotency key.
fn fill(engine: Engine) -> String {
    let (numbers, key) = match engine {
        Engine::Postgres => {
            (format!("(select generate_series(1, {ROWS}) n)"), "md5(n::text) || md5(n::text)")
        }
        _ => (
            format!(
                "(with recursive up(n) as (select 1 union all select n + 1 from up limit {ROWS}) select n from up)"
            ),
            "lower(hex(randomblob(32)))",
        ),
    };
    format!(
        "insert into enact_journal (at, status, action, effect, surface, model_driven, user_key,
             tenant_key, request_id, records, touches, key_hash)
         select n, 'completed', 'post', 'write', 'http', 0, '1', cast(n % 100 as text), '', '{{}}', '[]',
             case when n % 10 = 0 then {key} end
         from {numbers} numbers"
    )
}
