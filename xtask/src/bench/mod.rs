//! `cargo xtask bench`: runs the benchmarks.

mod board;
mod build;
mod chat;
mod dataset;
mod journal;
mod load;
mod mcp;
mod oauth;
mod paging;
mod pool;
mod queue;
mod read;
mod scale;
mod strain;
mod tables;
mod tenants;
mod write;

use anyhow::{Context, Result};

use crate::project::{self, cargo};

type Part = (&'static str, fn() -> Result<()>);

const PARTS: [Part; 18] = [
    ("mcp", mcp::run),
    ("oauth", oauth::run),
    ("read", read::run),
    ("paging", paging::run),
    ("write", write::run),
    ("tables", tables::run),
    ("pipeline", read::pipeline),
    ("guard", guard),
    ("queue", queue::run),
    ("fairness", tenants::fairness),
    ("ticks", tenants::ticks),
    ("journal", journal::run),
    ("dataset", dataset::run),
    ("chat", chat::run),
    ("strain", strain::run),
    ("pool", pool::run),
    ("scale", scale::run),
    ("build", build::run),
];

pub fn run(asked: &[&str]) -> Result<()> {
    let names = PARTS.map(|(name, _)| name);
    for name in if asked.is_empty() { &names } else { asked } {
        let part = PARTS.iter().find(|(own, _)| own == name);
        part.with_context(|| format!("`{name}` is not one of {}", names.join(", ")))?.1()?;
    }
    Ok(())
}

fn guard() -> Result<()> {
    project::run(&mut cargo("run --locked --release -p enact-guard --example speed")?)
}

/// Formats the figures as `median (least to most)`.
fn summary(figures: impl Iterator<Item = f64>, decimals: usize) -> String {
    let mut figures: Vec<f64> = figures.collect();
    figures.sort_by(f64::total_cmp);
    let [least, median, most] =
        [0, figures.len() / 2, figures.len() - 1].map(|index| figures[index]);
    format!("{median:.decimals$} ({least:.decimals$} to {most:.decimals$})")
}
