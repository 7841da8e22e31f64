//! An invoicing service for several companies.

mod app;
mod copilot;
mod dev_sign_in;
mod invoices;

use std::env;
use std::process::ExitCode;

use enact::clap::Parser;
use enact::cli::Command;
use enact::prelude::*;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let database = Database::open("sqlite://invoicing.db")?;
    sqlx::raw_sql(include_str!("schema.sql")).execute(database.pool()).await?;

    let builder = Actions::builder(app::Invoicing, database).add_group(invoices::actions);
    let builder = copilot::add(builder);

    // With arguments, the program runs one of Enact's commands, such as `token create`.
    if env::args().len() > 1 {
        return Ok(Command::parse().run(builder).await);
    }

    // Without arguments, it serves the actions over HTTP and MCP until it is stopped.
    let actions = builder.build()?;
    let router = actions.http().merge(actions.mcp()).merge(dev_sign_in::routes(&actions));

    let port = env::var("PORT").unwrap_or_else(|_| "3000".to_owned());
    let listener = TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    println!("Listening on http://{}", listener.local_addr()?);

    actions.serve(listener, router).await?;
    Ok(ExitCode::SUCCESS)
}
