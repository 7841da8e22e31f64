//! A team task board, built on Enact's public API alone.
//!
//! Start with [`app`], which tells Enact who is who, and then read any file in [`actions`].

pub mod actions;
pub mod app;
pub mod password;
pub mod records;
pub mod seed;
pub mod web;

use axum::routing::get;
use enact::http::Http;
use enact::mcp::Mcp;
use enact::{Actions, Builder, Database, Result};
use sqlx::Sqlite;

use crate::app::Board;

/// The board's actions and doors, for a server on `port` that allows each person `rate_limit` MCP
/// requests a minute.
pub fn builder(database: Database<Sqlite>, port: u16, rate_limit: u32) -> Builder<Board> {
    let http = Http::new()
        .public_url(&format!("http://127.0.0.1:{port}"))
        .sign_in_page("/login")
        .on_form_error(web::home::show_errors);
    Actions::builder(Board, database)
        .add::<actions::AttachFile>()
        .add::<actions::CreateTask>()
        .add::<actions::DeleteTask>()
        .add::<actions::ListTasks>()
        .add::<actions::PurgeDone>()
        .add::<actions::ShowTask>()
        .add::<actions::UpdateProfile>()
        .add::<actions::UpdateTask>()
        .mount::<actions::ShowTask>("/teams/{team}/tasks/{task}", get)
        .http(http)
        .mcp(Mcp::new().server("board", env!("CARGO_PKG_VERSION")).budget(rate_limit))
}

/// Brings the board's tables and Enact's up to date.
pub async fn migrate(database: &Database<Sqlite>) -> Result<()> {
    sqlx::migrate!().run(database.pool()).await?;
    database.migrate().await
}
