//! Engines, transactions, the guard's place in them, the scope of records, and Enact's own tables.

pub(crate) mod behalf;
pub(crate) mod client_rows;
pub(crate) mod connection_rows;
pub(crate) mod conversation_rows;
pub(crate) mod database;
pub(crate) mod db;
pub(crate) mod engine;
mod engines;
mod fixed;
pub(crate) mod job_rows;
pub(crate) mod journal_rows;
pub(crate) mod key;
mod level;
mod migrations;
mod open;
#[cfg(feature = "sea-orm")]
mod orm;
mod outage;
mod policy;
#[cfg(feature = "redis")]
pub(crate) mod redis;
pub(crate) mod source;
pub(crate) mod token_rows;
pub(crate) mod transaction;

/// What a transaction may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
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

/// SQLSTATEs for a lost race: a serialisation failure or a deadlock, and a lock that was not had.
const LOST_A_RACE: [&str; 3] = ["40001", "40P01", "55P03"];

pub(crate) fn is_a_lost_race(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|error| {
        error.is_unique_violation()
            || error.code().is_some_and(|code| LOST_A_RACE.contains(&&*code))
    })
}

/// The statement that adds one row.
fn insert_into(
    table: &'static str,
    columns: impl IntoIterator<Item = &'static str>,
    values: impl IntoIterator<Item = sea_query::Expr>,
) -> sqlx::Result<sea_query::InsertStatement> {
    let mut insert = sea_query::Query::insert();
    insert.into_table(table).columns(columns);
    insert.values(values).map_err(|error| sqlx::Error::Encode(error.into()))?;
    Ok(insert)
}
