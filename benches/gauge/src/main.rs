//! Programs for benchmarks, on the board's database that `DATABASE_URL` names.

mod by_hand;
mod crowd;

use axum::serve::ListenerExt;
use clap::Parser;
use enact::Result;
use tokio::net::TcpListener;

#[derive(Parser)]
enum Command {
    /// Serve `list-tasks` as a plain axum handler
    ByHand,
    /// Serve so many actions
    Serve { actions: usize },
    /// Print the microseconds that the pipeline alone takes, among so many actions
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
        Command::Serve { actions } => {
            let actions = crowd::of(actions, &url)?;
            actions.serve(listen().await?, actions.http().merge(actions.mcp())).await?;
        }
        Command::TimeThePipeline { actions } => {
            // A request's handler runs in a task too, and not on the main thread.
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
