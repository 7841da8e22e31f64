//! Compares a worker that runs a backlog of jobs with the same Writes run directly.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::ledger::{Engine, Ledger};
use crate::project::{build_for_benchmarks, output};

const DIRECT: u32 = 4_000;
const BACKLOGS: [u32; 2] = [10_000, 100_000];

pub fn run() -> Result<()> {
    let program = build_for_benchmarks("ledger")?;
    println!(
        "\n| Engine | Jobs | Jobs a second | Direct Writes a second | Ratio |\n|---|---|---|---|---|"
    );
    for engine in [Engine::Sqlite, Engine::Postgres] {
        for jobs in BACKLOGS {
            let ledger = Ledger::set_up(&program, engine)?;
            let seconds = |line: &str| {
                let started = Instant::now();
                output(&mut ledger.command(line)).map(|_| started.elapsed().as_secs_f64())
            };
            seconds(&format!("run queue-jots count={jobs} --as 1 --tenant 1"))?;
            let jot = format!("jot {DIRECT}");
            let [before, worked, after] =
                [seconds(&jot)?, seconds("work --until-empty")?, seconds(&jot)?];
            let legs = output(&mut ledger.command("run list-legs --as 1 --tenant 1 --json"))?;
            let legs = serde_json::from_str::<Vec<Value>>(&legs)?.len();
            ensure!(legs == (jobs + 2 * DIRECT) as usize, "{legs} legs were written");
            let (queued, direct) =
                (f64::from(jobs) / worked, f64::from(2 * DIRECT) / (before + after));
            println!(
                "| {} | {jobs} | {queued:.0} | {direct:.0} | {:.2} |",
                engine.name(),
                queued / direct
            );
        }
    }
    Ok(())
}
