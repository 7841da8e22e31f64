//! The project's own commands: `cargo xtask demo`, `cargo xtask test` and `cargo xtask bench`.

mod bench;
mod demo;
mod project;
mod server;
mod test;
mod tools;

use std::process::ExitCode;

use anyhow::{Result, bail};

const USAGE: &str = "\
Usage: cargo xtask COMMAND

  demo                       build, seed and serve the example board
  test [lint|rust|interop]…  run every check, or only these
  bench                      measure MCP calls beside the TypeScript SDK";

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["demo"] => demo::run(),
        ["test", parts @ ..] => test::run(parts),
        ["bench"] => bench::run(),
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => bail!("no such command.\n\n{USAGE}"),
    }
}
