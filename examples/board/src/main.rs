//! The board's binary, which parses the command line and picks the database engine from the URL.

use std::io::IsTerminal;
use std::process::ExitCode;

use board::settings::{Command, Settings};
use clap::Parser;
use enact::{Error, Result};
use tracing_subscriber::EnvFilter;

#[derive(Parser)]
#[command(about = "A team task board")]
struct Cli {
    /// The database URL: sqlite://PATH or postgres://USER@HOST/DATABASE
    #[arg(long, env = "DATABASE_URL", default_value = "sqlite://board.db", hide_env_values = true)]
    database_url: String,
    #[command(flatten)]
    settings: Settings,
    #[command(subcommand)]
    command: Command,
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn".into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    log.with_ansi(std::io::stderr().is_terminal()).init();

    let Cli { database_url: url, settings, command } = Cli::parse();
    match url.trim().split(':').next() {
        Some("sqlite") => board::run(command, &url, settings).await,
        Some("postgres" | "postgresql") => board::postgres::run(command, &url, settings).await,
        _ => {
            Err(Error::other("DATABASE_URL is `sqlite://PATH` or `postgres://USER@HOST/DATABASE`."))
        }
    }
}
