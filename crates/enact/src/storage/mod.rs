//! Engines, transactions, the guard's place in them, the scope of records, and Enact's own tables.

pub(crate) mod behalf;
pub(crate) mod database;
pub(crate) mod db;
pub(crate) mod engine;
mod engines;
pub(crate) mod journal_rows;
pub(crate) mod key;
mod level;
mod migrations;
mod open;
#[cfg(feature = "sea-orm")]
mod orm;
mod policy;
pub(crate) mod source;
pub(crate) mod token_rows;
pub(crate) mod transaction;

/// What a transaction may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    /// What both allow.
    pub(crate) fn and(self, other: Self) -> Self {
        if self == Self::Write { other } else { Self::Read }
    }
}

/// An error of Enact's own, where sqlx's type is due. This variant adds no words to it.
fn fault(cause: impl Into<String>) -> sqlx::Error {
    sqlx::Error::InvalidArgument(cause.into())
}
