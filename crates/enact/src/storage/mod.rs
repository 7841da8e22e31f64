//! Engines, transactions, the scope of records, and Enact's own tables.

pub(crate) mod database;
pub(crate) mod db;
pub(crate) mod engine;
pub(crate) mod key;
mod level;
mod migrations;
pub(crate) mod source;
#[cfg(feature = "sqlite")]
mod sqlite;
pub(crate) mod token_rows;
pub(crate) mod transaction;

/// What a transaction may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}
