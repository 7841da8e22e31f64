//! The database layer: engines, transactions, the statement guard, leases and migrations.
//!
//! The only tables that this layer uses are those that record migrations. The SQL for every other
//! table is in the `store.rs` of the module that owns the table.
//!
//! A statement passes through these types, from the outermost to the innermost:
//!
//! | Type | Job |
//! |---|---|
//! | [`Db`](handle::Db) | Checks the statement with the guard, and chooses its transaction. |
//! | [`Level`](level::Level) | Lets the statements of one transaction or savepoint take turns. |
//! | [`OpenTransaction`](open_transaction::OpenTransaction) | Runs the app's `begin` hook, and sets the call's variables. |
//! | [`PooledConnection`](pooled::PooledConnection) | Sends the statement under a time limit. |

pub(crate) mod cached_statement;
pub(crate) mod context;
pub(crate) mod database;
pub(crate) mod engine;
mod engines;
pub(crate) mod exact_value;
pub(crate) mod group_commit;
pub(crate) mod handle;
pub(crate) mod introspection;
pub(crate) mod key;
pub(crate) mod lease;
mod level;
pub(crate) mod lock;
pub(crate) mod migrations;
mod open_transaction;
#[cfg(feature = "sea-orm")]
mod orm;
pub(crate) mod outage;
mod pooled;
pub(crate) mod row;
pub(crate) mod shares;
pub(crate) mod side_effects;
pub(crate) mod source;
pub(crate) mod sql_text;
pub(crate) mod statement_memo;
mod statement_policy;
pub(crate) mod table_rules;
pub(crate) mod text_search;
pub(crate) mod time_limit;
pub(crate) mod transaction;
pub(crate) mod variables;

/// Whether a transaction or a handle may only read, or may also write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

impl Access {
    /// Returns the stricter of the two kinds of access.
    pub(crate) fn and(self, other: Self) -> Self {
        if self == Self::Write { other } else { Self::Read }
    }
}

/// Wraps one of Enact's own error messages in a `sqlx::Error`.
///
/// `InvalidArgument` is used because it displays the message without adding a prefix.
fn internal_error(cause: impl Into<String>) -> sqlx::Error {
    sqlx::Error::InvalidArgument(cause.into())
}

/// The SQLSTATEs for a conflict with another transaction: a serialization failure, a deadlock, and
/// a lock that was not available.
const CONFLICT_CODES: [&str; 3] = ["40001", "40P01", "55P03"];

/// MariaDB's `ER_CHECKREAD`: a row has changed since the transaction's snapshot.
#[cfg(feature = "mysql")]
const CHANGED_SINCE_SNAPSHOT: u16 = 1020;

/// Returns whether a statement failed because it lost a race with another transaction. A unique
/// violation counts as such a conflict.
pub(crate) fn is_conflict(error: &sqlx::Error) -> bool {
    let Some(error) = error.as_database_error() else { return false };

    #[cfg(feature = "mysql")]
    if let Some(error) = error.try_downcast_ref::<sqlx::mysql::MySqlDatabaseError>()
        && error.number() == CHANGED_SINCE_SNAPSHOT
    {
        return true;
    }

    error.is_unique_violation() || error.code().is_some_and(|code| CONFLICT_CODES.contains(&&*code))
}

/// Builds an `INSERT` of one row. Fails if the numbers of columns and values differ.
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

/// Matches the rows whose `column` equals `key`, or is null if there is no key.
pub(crate) fn equals_or_is_null(column: &'static str, key: Option<&str>) -> sea_query::Expr {
    use sea_query::{Expr, ExprTrait};

    key.map_or_else(|| Expr::col(column).is_null(), |key| Expr::col(column).eq(key))
}
