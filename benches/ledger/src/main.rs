//! A ledger on the engine that `DATABASE_URL` names.

#![allow(clippy::duplicate_mod, reason = "one app is compiled for each engine")]

use std::process::ExitCode;

use clap::Parser;
use enact::{Error, Result};

#[derive(Parser)]
enum Command {
    /// Make the database and its tables, with one person in one team
    SetUp,
    /// Serve the actions, and the same work written by hand
    Serve,
    /// Send the statements on standard input to the database
    Execute,
    /// Make so many orders to ask about
    FillOrders { count: u32 },
    /// Time questions about the orders, and the same work written by hand
    TimeQuestions,
    /// Run so many small Writes directly, as many at a time as a worker would
    Jot { count: u32 },
    #[command(flatten)]
    Enact(enact::cli::Command),
}

#[path = "."]
mod sqlite {
    pub mod app;
    mod backlog;
    mod by_hand;
    mod conformance;
    mod entries;
    mod orders;
    mod store;
    mod teller;

    type Engine = sqlx::Sqlite;
}

#[path = "."]
mod postgres {
    pub mod app;
    mod backlog;
    mod by_hand;
    mod conformance;
    mod entries;
    mod orders;
    mod store;
    mod teller;

    type Engine = sqlx::Postgres;
}

#[path = "."]
mod mysql {
    pub mod app;
    mod backlog;
    mod conformance;
    mod entries;
    mod orders;
    mod store;
    mod teller;

    type Engine = sqlx::MySql;

    /// No Write is measured on this engine.
    mod by_hand {
        pub fn router(_: &sqlx::MySqlPool) -> axum::Router {
            axum::Router::new()
        }
    }
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let (command, url) = (Command::parse(), std::env::var("DATABASE_URL")?);
    match url.split(':').next() {
        Some("sqlite") => sqlite::app::run(command, &url).await,
        Some("postgres") => postgres::app::run(command, &url).await,
        Some("mysql") => mysql::app::run(command, &url).await,
        _ => Err(Error::other("DATABASE_URL names no engine")),
    }
}
