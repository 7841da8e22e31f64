//! `cargo xtask bench`.

mod board;
mod chat;
mod dataset;
mod journal;
mod load;
mod mcp;
mod oauth;
mod queue;
mod write;

use anyhow::{Result, bail};

use crate::project::{self, cargo};

const PARTS: [&str; 8] = ["mcp", "oauth", "guard", "write", "queue", "journal", "dataset", "chat"];

pub fn run(asked: &[&str]) -> Result<()> {
    for part in if asked.is_empty() { &PARTS } else { asked } {
        match *part {
            "mcp" => mcp::run()?,
            "oauth" => oauth::run()?,
            "guard" => {
                project::run(&mut cargo("run --locked --release -p enact-guard --example speed")?)?;
            }
            "write" => write::run()?,
            "queue" => queue::run()?,
            "journal" => journal::run()?,
            "dataset" => dataset::run()?,
            "chat" => chat::run()?,
            _ => bail!("`{part}` is not one of {}", PARTS.join(", ")),
        }
    }
    Ok(())
}

/// `median (least to most)`.
fn summary(figures: impl Iterator<Item = f64>, decimals: usize) -> String {
    let mut figures: Vec<f64> = figures.collect();
    figures.sort_by(f64::total_cmp);
    let [least, median, most] =
        [0, figures.len() / 2, figures.len() - 1].map(|index| figures[index]);
    format!("{median:.decimals$} ({least:.decimals$} to {most:.decimals$})")
}
