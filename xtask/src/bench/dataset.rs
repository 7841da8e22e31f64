//! Compares dataset queries with the fastest hand-written SQL for each.

use anyhow::Result;
use serde_json::Value;

use super::summary;
use crate::ledger::{Engine, Ledger};
use crate::project::{build_for_benchmarks, output};
use crate::server::Server;

/// The engines and row counts to measure. Ten million rows on MariaDB would add 15 minutes.
const RUNS: [(Engine, u32); 5] = [
    (Engine::Sqlite, 1_000_000),
    (Engine::Sqlite, 10_000_000),
    (Engine::Postgres, 1_000_000),
    (Engine::Postgres, 10_000_000),
    (Engine::MariaDb, 1_000_000),
];

pub fn run() -> Result<()> {
    let program = build_for_benchmarks("ledger")?;
    println!("\nMilliseconds for an answer: the median round, with the range.\n");
    println!(
        "| Engine | Rows | Question | Enact | By hand | Ratio | Peak MB |\n|---|---|---|---|---|---|---|"
    );
    for (engine, size) in RUNS {
        let ledger = Ledger::set_up(&program, engine)?;
        output(&mut ledger.command(&format!("fill-orders {size}")))?;
        for line in output(&mut ledger.command("time-questions"))?.lines() {
            let timing: Value = serde_json::from_str(line)?;
            let [own, peer]: [Vec<f64>; 2] = serde_json::from_value(
                [timing["enact"].clone(), timing["by_hand"].clone()].into(),
            )?;
            let millis = |seconds: &[f64]| summary(seconds.iter().map(|it| it * 1e3), 0);
            let ratio = summary(own.iter().zip(&peer).map(|(own, peer)| own / peer), 2);
            let peak = peak_megabytes(&ledger, &timing["asked"])?
                .map_or(String::new(), |it| format!("{it:.0}"));
            let question = timing["question"].as_str().unwrap_or_default();
            println!(
                "| {} | {}M | {question} | {} | {} | {ratio} | {peak} |",
                engine.name(),
                size / 1_000_000,
                millis(&own),
                millis(&peer)
            );
        }
    }
    Ok(())
}

/// Returns the peak memory of a new server after it has run this query over HTTP.
fn peak_megabytes(ledger: &Ledger, question: &Value) -> Result<Option<f64>> {
    let server = Server::start(&mut ledger.command("serve"))?;
    ureq::post(format!("{}/teams/1/actions/orders", server.url))
        .header("authorization", format!("Bearer {}", ledger.token))
        .content_type("application/json")
        .send(question.to_string())?;
    Ok(server.peak_megabytes())
}
