//! A team task board that uses only Enact's public API.
//!
//! Start with [`app`], which tells Enact about users, teams and roles. Then read any file in
//! [`actions`].

pub mod mail;
pub mod metrics;
pub mod password;
pub mod postgres;
pub mod public_url;
pub mod records;
pub mod settings;

// These modules are compiled for SQLite here, and a second time for PostgreSQL in `postgres`.
pub mod actions;
pub mod app;
pub mod assistant;
pub mod seed;
mod setup;
pub mod tour;
pub mod web;

pub use self::setup::{builder, migrate, run};

/// The database engine that the modules above are compiled for.
pub type Engine = sqlx::Sqlite;

static MIGRATIONS: sqlx::migrate::Migrator = sqlx::migrate!("migrations/sqlite");
