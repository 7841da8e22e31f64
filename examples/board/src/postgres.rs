//! The same board, compiled a second time for PostgreSQL. An app that supports only one database
//! engine does not need a module like this.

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
#[path = "tour.rs"]
pub mod tour;
#[path = "web/mod.rs"]
pub mod web;

pub use self::setup::{builder, migrate, run};

/// The database engine that the modules above are compiled for.
pub type Engine = sqlx::Postgres;

static MIGRATIONS: sqlx::migrate::Migrator = sqlx::migrate!("migrations/postgres");
