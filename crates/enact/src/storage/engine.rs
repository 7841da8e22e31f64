use std::time::Duration;

use enact_guard::Dialect;
use futures_util::future::BoxFuture;
use sea_query::QueryStatementWriter;
use sqlx::error::{BoxDynError, DatabaseError};
use sqlx::{Describe, Either, Execute, Pool, SqlSafeStr, SqlStr, Transaction};

use super::Access;
use super::migrations::Version;

/// A database that Enact can run on. This trait is sealed.
///
/// | Engine | Feature |
/// |---|---|
/// | `sqlx::Sqlite` | `sqlite` |
/// | `sqlx::Postgres` | `postgres` |
/// | `sqlx::MySql`, for MySQL and MariaDB | `mysql` |
#[diagnostic::on_unimplemented(
    message = "Enact cannot run on `{Self}`",
    note = "use `sqlx::Sqlite`, `sqlx::Postgres` or `sqlx::MySql`, with Enact's feature of that name"
)]
#[allow(private_bounds, reason = "it seals the trait")]
pub trait Engine: sqlx::Database + Driver {}

/// What differs between engines.
pub(crate) trait Driver: Calls {
    const DIALECT: Dialect;
    /// Every version of Enact's tables, from version 1.
    const VERSIONS: &'static [Version];
    /// Makes a savepoint in a write transaction read-only, for a nested Read.
    const FORBID_WRITES: Option<&'static str>;
    /// Undoes that, where the rollback to the savepoint does not.
    const ALLOW_WRITES: Option<&'static str> = None;
    /// Turns a Read's transaction into a new one that writes, where one pool serves both.
    const BEGIN_ANEW: Option<&'static str> = None;
    /// Keeps other nodes out while a write transaction migrates.
    const LOCK_MIGRATIONS: Option<&'static str> = None;
    /// Lets them in again, where the transaction's end does not.
    const UNLOCK_MIGRATIONS: Option<&'static str> = None;

    /// A pool for `url` that has not connected yet.
    fn open(url: &str) -> sqlx::Result<Pool<Self>>;

    /// The pools that calls use, given the app's own.
    fn pools(own: &Pool<Self>) -> sqlx::Result<Pools<Self>>;

    fn begin(
        pool: &Pool<Self>,
        access: Access,
    ) -> BoxFuture<'_, sqlx::Result<Transaction<'static, Self>>>;

    /// Runs a `SELECT` in a Read's transaction, and has the engine itself stop it after `limit`.
    fn fetch_within(
        connection: &mut Self::Connection,
        select: Statement<Self>,
        limit: Duration,
    ) -> BoxFuture<'_, sqlx::Result<Vec<Step<Self>>>>;

    /// Whether this is how a query ends that [`fetch_within`](Self::fetch_within) had stopped.
    fn ran_out_of_time(error: &dyn DatabaseError) -> bool;

    /// The key of an inserted row, on an engine that does not return it as a row.
    fn inserted_id(_: &Self::QueryResult) -> Option<i64> {
        None
    }
}

/// The calls whose bounds sqlx can state only for one driver at a time.
pub(crate) trait Calls: sqlx::Database<Connection: Sync> {
    fn fetch_many(
        connection: &mut Self::Connection,
        statement: Statement<Self>,
    ) -> BoxFuture<'_, sqlx::Result<Vec<Step<Self>>>>;

    fn fetch_optional(
        connection: &mut Self::Connection,
        statement: Statement<Self>,
    ) -> BoxFuture<'_, sqlx::Result<Option<Self::Row>>>;

    fn prepare<'c>(
        connection: &'c mut Self::Connection,
        sql: SqlStr,
        parameters: Vec<Self::TypeInfo>,
    ) -> BoxFuture<'c, sqlx::Result<Self::Statement>>;

    fn describe(
        connection: &mut Self::Connection,
        sql: SqlStr,
    ) -> BoxFuture<'_, sqlx::Result<Describe<Self>>>;

    fn build(query: &impl QueryStatementWriter) -> Statement<Self>;

    fn arguments(values: sea_query::Values) -> Self::Arguments;

    fn text(row: &Self::Row, column: usize) -> sqlx::Result<Option<String>>;

    fn integer(row: &Self::Row, column: usize) -> sqlx::Result<Option<i64>>;

    fn rows_affected(result: &Self::QueryResult) -> u64;
}

#[derive(Debug)]
pub(crate) struct Pools<E: sqlx::Database> {
    pub(super) reads: Pool<E>,
    pub(super) writes: Pool<E>,
    /// For signs of life, and for a Read's write to a listed table. If that came from `reads`, Reads
    /// that each hold one connection could all wait for a second.
    pub(super) aside: Pool<E>,
    /// Whether a prepared statement can be used again in a later transaction.
    pub(super) keeps_statements: bool,
}

/// A row, or the end of a statement.
pub(crate) type Step<E> = Either<<E as sqlx::Database>::QueryResult, <E as sqlx::Database>::Row>;

/// A query that borrows nothing, so it can outlive the future that asked for it.
pub(crate) struct Statement<E: sqlx::Database> {
    pub(crate) sql: SqlStr,
    pub(super) arguments: Option<E::Arguments>,
    pub(super) persistent: bool,
}

impl<E: sqlx::Database> Statement<E> {
    pub(super) fn own<'q>(mut query: impl Execute<'q, E>) -> sqlx::Result<Self> {
        let arguments = query.take_arguments().map_err(sqlx::Error::Encode)?;
        let persistent = query.persistent();
        Ok(Self { sql: query.sql(), arguments, persistent })
    }

    /// How many values it binds.
    pub(crate) fn values(&self) -> usize {
        self.arguments.as_ref().map_or(0, sqlx::Arguments::len)
    }

    pub(crate) fn plain(sql: impl SqlSafeStr) -> Self {
        Self { sql: sql.into_sql_str(), arguments: None, persistent: false }
    }
}

impl<E: sqlx::Database> Execute<'_, E> for Statement<E> {
    fn sql(self) -> SqlStr {
        self.sql
    }

    fn statement(&self) -> Option<&E::Statement> {
        None
    }

    fn take_arguments(&mut self) -> Result<Option<E::Arguments>, BoxDynError> {
        Ok(self.arguments.take())
    }

    fn persistent(&self) -> bool {
        self.persistent
    }
}

/// A value of a column that is never null.
pub(super) fn present<T>(value: sqlx::Result<Option<T>>) -> sqlx::Result<T> {
    value?.ok_or_else(|| sqlx::Error::Decode(sqlx::error::UnexpectedNullError.into()))
}
