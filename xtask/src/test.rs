//! `cargo xtask test`.

use std::env;

use anyhow::{Result, bail, ensure};

use crate::project::{self, build_board, cargo};
use crate::tools::{self, Node};

const PARTS: [&str; 3] = ["lint", "rust", "interop"];

/// Each door must build without the others.
const FEATURE_SETS: [&str; 3] = ["sqlite", "sqlite,http", "sqlite,cli"];

pub fn run(asked: &[&str]) -> Result<()> {
    let mut skipped = Vec::new();
    for part in if asked.is_empty() { &PARTS } else { asked } {
        match *part {
            "lint" => lint()?,
            "rust" => project::run(&mut cargo("test --locked --workspace")?)?,
            "interop" => skipped = interop()?,
            _ => bail!("`{part}` is not one of {}", PARTS.join(", ")),
        }
    }
    for what in &skipped {
        eprintln!("skipped: {what}");
    }
    ensure!(skipped.is_empty() || env::var_os("CI").is_none(), "CI may skip nothing");
    Ok(())
}

fn lint() -> Result<()> {
    project::run(&mut cargo("fmt --all --check")?)?;
    project::run(&mut cargo("clippy --locked --workspace --all-targets -- -D warnings")?)?;
    for features in FEATURE_SETS {
        let clippy = format!(
            "clippy --locked -p enact --no-default-features --features {features} -- -D warnings"
        );
        project::run(&mut cargo(&clippy)?)?;
    }
    project::run(
        cargo("doc --locked -p enact --no-deps --all-features")?.env("RUSTDOCFLAGS", "-D warnings"),
    )
}

/// Runs real clients against the board, and says which could not be had.
fn interop() -> Result<Vec<&'static str>> {
    let Some(node) = Node::find_or_install()? else {
        return Ok(vec![
            "every test with an MCP client or a browser. Install Node 22.18 or later.",
        ]);
    };
    project::run(&mut node.command("npm run --silent lint")?)?;

    let mut skipped = Vec::new();
    let mut tests = node.command("node --test --test-concurrency=1 tests/clients.test.ts")?;
    tests.env("BOARD", build_board("dev")?);
    match tools::python()? {
        Some(python) => drop(tests.env("PYTHON", python).arg("tests/python.test.ts")),
        None => skipped.push("the Python MCP client. Install Python 3.10 or later, with `venv`."),
    }
    match tools::chromium() {
        Some(chromium) => drop(tests.env("CHROMIUM", chromium).arg("tests/browser.test.ts")),
        None => skipped.push("the browser tests. Install Chromium, or set CHROMIUM to its path."),
    }
    project::run(&mut tests)?;
    Ok(skipped)
}
