//! A team task board, built on Enact's public API alone.
//!
//! Start with [`app`], which tells Enact who is who, and then read any file in [`actions`].

pub mod mail;
pub mod password;
pub mod postgres;
pub mod records;
pub mod settings;
pub mod tour;

// These are compiled for SQLite here, and once more in `postgres`.
pub mod actions;
pub mod app;
pub mod assistant;
pub mod seed;
mod setup;
pub mod web;

pub use self::setup::{builder, migrate, run};

/// The database of the modules beside it.
pub type Engine = sqlx::Sqlite;

static MIGRATIONS: sqlx::migrate::Migrator = sqlx::migrate!("migrations/sqlite");
