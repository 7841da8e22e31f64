//! The same board, compiled a second time for PostgreSQL. An app with one engine needs none of this.

#![allow(clippy::duplicate_mod, reason = "that is the point")]

#[path = "actions/mod.rs"]
pub mod actions;
#[path = "app.rs"]
pub mod app;
#[path = "assistant.rs"]
pub mod assistant;
#[path = "seed.rs"]
pub mod seed;
#[path = "setup.rs"]
mod setup;
#[path = "web/mod.rs"]
pub mod web;

pub use self::setup::{builder, migrate, run};

/// The database of the modules beside it.
pub type Engine = sqlx::Postgres;

static MIGRATIONS: sqlx::migrate::Migrator = sqlx::migrate!("migrations/postgres");
