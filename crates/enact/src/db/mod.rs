//! The database layer: engines, transactions, the statement guard, leases and migrations.
//!
//! It knows no table except those that record migrations. The SQL for every other table is in the
//! `store.rs` of the module that owns the table.

pub(crate) mod cached_statement;
pub(crate) mod context;
pub(crate) mod database;
pub(crate) mod engine;
mod engines;
pub(crate) mod handle;
pub(crate) mod key;
pub(crate) mod lease;
mod level;
pub(crate) mod lock;
pub(crate) mod migrations;
mod open_transaction;
#[cfg(feature = "sea-orm")]
mod orm;
mod outage;
mod pooled;
pub(crate) mod row;
pub(crate) mod source;
mod statement_policy;
pub(crate) mod time_limit;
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
const CONFLICT_CODES: [&str; 3] = ["40001", "40P01", "55P03"];

/// MariaDB's `ER_CHECKREAD`: a row has changed since the transaction's snapshot.
#[cfg(feature = "mysql")]
const CHANGED_SINCE_THE_SNAPSHOT: u16 = 1020;

pub(crate) fn is_conflict(error: &sqlx::Error) -> bool {
    let Some(error) = error.as_database_error() else { return false };
    #[cfg(feature = "mysql")]
    if let Some(error) = error.try_downcast_ref::<sqlx::mysql::MySqlDatabaseError>()
        && error.number() == CHANGED_SINCE_THE_SNAPSHOT
    {
        return true;
    }
    error.is_unique_violation() || error.code().is_some_and(|code| CONFLICT_CODES.contains(&&*code))
}

/// The statement that adds one row.
pub(crate) fn insert_into(
    table: &'static str,
    columns: impl IntoIterator<Item = &'static str>,
    values: impl IntoIterator<Item = sea_query::Expr>,
) -> sqlx::Result<sea_query::InsertStatement> {
    let mut insert = sea_query::Query::insert();
    insert.into_table(table).columns(columns);
    insert.values(values).map_err(|error| sqlx::Error::Encode(error.into()))?;
    Ok(insert)
}
