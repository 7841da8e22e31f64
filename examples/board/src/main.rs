//! The board's binary: Enact's commands, and two of its own.

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use enact::{Database, Error, Result};
use sqlx::Sqlite;
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

/// A team task board
#[derive(Parser)]
struct Cli {
    /// Where the data is
    #[arg(long, env = "DATABASE_URL", default_value = "sqlite://board.db", hide_env_values = true)]
    database_url: String,
    /// The port on 127.0.0.1
    #[arg(long, env = "PORT", default_value_t = 3000)]
    port: u16,
    /// MCP requests a minute for each person
    #[arg(long, env = "BOARD_RATE_LIMIT", default_value_t = 60)]
    rate_limit: u32,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the page, the routes and MCP
    Serve,
    /// Make the tables, and fill empty ones with two teams
    Seed,
    #[command(flatten)]
    Enact(enact::cli::Command),
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn".into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    log.with_ansi(std::io::stderr().is_terminal()).init();

    let Cli { database_url, port, rate_limit, command } = Cli::parse();
    let database = Database::open(&database_url)?;
    match command {
        Command::Enact(command) => {
            return Ok(command.run(board::builder(database, port, rate_limit)).await);
        }
        Command::Seed => board::seed::seed(&database).await?,
        Command::Serve => serve(&database, port, rate_limit).await?,
    }
    database.close().await;
    Ok(ExitCode::SUCCESS)
}

async fn serve(database: &Database<Sqlite>, port: u16, rate_limit: u32) -> Result<()> {
    let taken = |error| {
        Error::other(format!("cannot listen on port {port}: {error}. Set PORT to another."))
    };
    let listener = TcpListener::bind(("127.0.0.1", port)).await.map_err(taken)?;
    let address = listener.local_addr()?;
    let actions = board::builder(database.clone(), address.port(), rate_limit).build()?;
    board::migrate(database).await?;
    println!("Listening on http://{address}");
    Ok(actions.serve(listener, board::web::router(&actions)).await?)
}
