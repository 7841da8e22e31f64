//! Compares dataset queries with the fastest hand-written SQL for each, and measures their memory.

use std::io::{BufRead, BufReader};
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::summary;
use crate::ledger::{Engine, Ledger, program_or};
use crate::project::{build_for_benchmarks, output};
use crate::server::Server;

/// The engines and row counts to measure. Ten million rows on MariaDB would add half an hour.
const RUNS: [(Engine, u32); 5] = [
    (Engine::Sqlite, 1_000_000),
    (Engine::Sqlite, 10_000_000),
    (Engine::Postgres, 1_000_000),
    (Engine::Postgres, 10_000_000),
    (Engine::MariaDb, 1_000_000),
];

const EXPORTED_ROWS: u32 = 1_000_000;

/// What a new server took to answer one query over HTTP.
struct Served {
    lines: u32,
    seconds: f64,
    /// This is empty on a system that does not report it.
    peak_megabytes: String,
}

pub fn run() -> Result<()> {
    let program = program_or(build_for_benchmarks)?;
    let mut exports = String::new();

    println!("\nMilliseconds for an answer: the median round, with the range.\n");
    println!("| Engine | Rows | Question | Enact | By hand | Fastest form | Ratio | Peak MB |");
    println!("|---|---|---|---|---|---|---|---|");

    for (engine, size) in RUNS {
        let ledger = Ledger::set_up(&program, engine)?;
        output(&mut ledger.command(&format!("fill-orders {size}")))?;
        let table = format!("{} | {}M", engine.name(), size / 1_000_000);

        for line in output(&mut ledger.command("time-questions"))?.lines() {
            println!("| {table} | {} |", timing_cells(&ledger, &serde_json::from_str(line)?)?);
        }
        exports += &format!("| {table} | {} |\n", export_cells(&ledger, size)?);
    }

    println!("\nA drill-down, exported as CSV.\n");
    println!("| Engine | Rows | Rows exported | Seconds | Peak MB |");
    println!("|---|---|---|---|---|\n{exports}");
    Ok(())
}

fn timing_cells(ledger: &Ledger, timing: &Value) -> Result<String> {
    let enact: Vec<f64> = serde_json::from_value(timing["enact"].clone())?;
    let by_hand: Vec<f64> = serde_json::from_value(timing["by_hand"].clone())?;

    let text = |key: &str| timing[key].as_str().unwrap_or_default().to_owned();
    let milliseconds = |seconds: &[f64]| summary(seconds.iter().map(|it| it * 1e3), 1);
    let ratios = enact.iter().zip(&by_hand).map(|(enact, by_hand)| enact / by_hand);

    let cells = [
        text("question"),
        milliseconds(&enact),
        milliseconds(&by_hand),
        text("form"),
        summary(ratios, 2),
        serve(ledger, &timing["asked"], "application/json")?.peak_megabytes,
    ];
    Ok(cells.join(" | "))
}

fn export_cells(ledger: &Ledger, size: u32) -> Result<String> {
    // The orders are spread evenly over 2025, so its first 37 days have just over a tenth of them.
    let until = if size > EXPORTED_ROWS { "2025-02-06" } else { "2025-12-31" };
    let question = json!({
        "measures": ["orders"], "since": "2025-01-01", "until": until, "drill_down": true,
    });

    let export = serve(ledger, &question, "text/csv")?;
    let rows = export.lines.saturating_sub(1);
    ensure!(rows >= EXPORTED_ROWS, "the export has only {rows} rows");

    Ok(format!("{rows} | {:.1} | {}", export.seconds, export.peak_megabytes))
}

fn serve(ledger: &Ledger, question: &Value, accept: &str) -> Result<Served> {
    let server = Server::start(&mut ledger.command("serve"))?;

    let started = Instant::now();
    let response = ureq::post(format!("{}/teams/1/actions/orders", server.url))
        .header("authorization", format!("Bearer {}", ledger.token))
        .header("accept", accept)
        .content_type("application/json")
        .send(question.to_string())?;

    let mut lines = 0;
    for line in BufReader::new(response.into_body().into_reader()).lines() {
        line?;
        lines += 1;
    }

    Ok(Served {
        lines,
        seconds: started.elapsed().as_secs_f64(),
        peak_megabytes: server.peak_megabytes().map_or(String::new(), |it| format!("{it:.0}")),
    })
}
