//! Programs for benchmarks. They use the board's database, which `DATABASE_URL` names.

mod by_hand;
mod crowd;

use axum::serve::ListenerExt;
use clap::Parser;
use enact::Result;
use sqlx::{AssertSqlSafe, PgPool, SqlitePool};
use tokio::net::TcpListener;

#[derive(Parser)]
enum Command {
    /// Serve `list-tasks` as a plain axum handler
    ByHand,
    /// Run SQL statements on the database
    Execute { sql: String },
    /// Serve an app with this many actions
    Serve { actions: usize },
    /// Print the microseconds that the pipeline alone takes, in an app with this many actions
    TimeThePipeline { actions: usize },
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::var("DATABASE_URL")?;
    match Command::parse() {
        Command::ByHand => {
            let router = if url.starts_with("sqlite") {
                by_hand::on_sqlite(&url)?
            } else {
                by_hand::on_postgres(&url)?
            };
            let listener = listen().await?.tap_io(|connection| drop(connection.set_nodelay(true)));
            axum::serve(listener, router).await?;
        }
        Command::Execute { sql } => {
            let statements = sqlx::raw_sql(AssertSqlSafe(sql));
            if url.starts_with("sqlite") {
                statements.execute(&SqlitePool::connect(&url).await?).await?;
            } else {
                statements.execute(&PgPool::connect(&url).await?).await?;
            }
        }
        Command::Serve { actions } => {
            let actions = crowd::of(actions, &url)?;
            actions.serve(listen().await?, actions.http().merge(actions.mcp())).await?;
        }
        Command::TimeThePipeline { actions } => {
            // Spawn a task, because a request's handler also runs in a task and not on the main
            // thread.
            println!("{}", tokio::spawn(crowd::time(crowd::of(actions, &url)?)).await??);
        }
    }
    Ok(())
}

async fn listen() -> Result<TcpListener> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("Listening on http://{}", listener.local_addr()?);
    Ok(listener)
}
