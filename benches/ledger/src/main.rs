//! A ledger app for benchmarks and crash tests, on the database that `DATABASE_URL` names.

#![allow(clippy::duplicate_mod, reason = "one app is compiled for each engine")]

mod monitoring;

use std::process::ExitCode;

use clap::Parser;
use enact::{Error, Result};

#[derive(Parser)]
enum Command {
    /// Create the database and its tables, with one user in one team
    SetUp,
    /// Serve the actions, and hand-written handlers that do the same work
    Serve,
    /// Send the statements on standard input to the database
    Execute,
    /// Insert this many orders for the dataset to query
    FillOrders { count: u32 },
    /// Time dataset queries about the orders, and the equivalent hand-written SQL
    TimeQuestions,
    /// Run this many small Writes directly, with the same concurrency as a worker
    Jot { count: u32 },
    #[command(flatten)]
    Enact(enact::cli::Command),
}

#[path = "."]
mod sqlite {
    mod accounts;
    pub mod app;
    mod backlog;
    mod by_hand;
    mod conformance;
    mod effects;
    mod entries;
    mod orders;
    mod refunds;
    mod store;
    mod tasks;
    mod teller;
    mod workflows;

    type Engine = sqlx::Sqlite;
}

#[path = "."]
mod postgres {
    mod accounts;
    pub mod app;
    mod backlog;
    mod by_hand;
    mod conformance;
    mod effects;
    mod entries;
    mod orders;
    mod refunds;
    mod store;
    mod tasks;
    mod teller;
    mod workflows;

    type Engine = sqlx::Postgres;
}

#[path = "."]
mod mysql {
    mod accounts;
    pub mod app;
    mod backlog;
    mod conformance;
    mod effects;
    mod entries;
    mod orders;
    mod refunds;
    mod store;
    mod tasks;
    mod teller;
    mod workflows;

    type Engine = sqlx::MySql;

    /// A stub, because no Write is measured on this engine.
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
