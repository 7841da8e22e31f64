use std::time::Duration;

use enact_guard::Dialect;
use futures_util::future::BoxFuture;
use sea_query::QueryStatementWriter;
use sqlx::error::{BoxDynError, DatabaseError};
use sqlx::{Describe, Either, Execute, Pool, SqlSafeStr, SqlStr};

use super::Access;
use super::lock::LockId;
use super::pooled::Pooled;
use super::row::FromAnyRow;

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
    /// What it takes to stop the statement that one connection is running.
    type Stopper: Send + Sync;

    const DIALECT: Dialect;
    /// Makes a savepoint in a write transaction read-only, for a nested Read.
    const FORBID_WRITES: Option<&'static str>;
    /// Undoes that, where the rollback to the savepoint does not.
    const ALLOW_WRITES: Option<&'static str> = None;
    /// Makes each statement of a new transaction see all that was committed before that statement.
    const READ_COMMITTED: Option<&'static str> = None;
    /// Gives a row if the open transaction would fail to change a row that another transaction has
    /// changed since it began.
    const DETECT_SNAPSHOT_ISOLATION: Option<&'static str> = None;
    /// Lists the open transactions that may have written to the journal, one id in each row.
    const LIST_JOURNAL_WRITERS: Option<&'static str> = None;
    /// Keeps other nodes out while a write transaction migrates.
    const LOCK_MIGRATIONS: Option<&'static str> = None;
    /// Lets them in again, where the transaction's end does not.
    const UNLOCK_MIGRATIONS: Option<&'static str> = None;

    /// A pool for `url` that has not connected yet.
    fn open(url: &str) -> sqlx::Result<Pool<Self>>;

    /// The pools that calls use, given the app's own.
    fn pools(own: &Pool<Self>) -> sqlx::Result<Pools<Self>>;

    /// Asks the server, once, what [`begin`](Self::begin) needs to know. The transaction of
    /// `connection` is not used afterwards.
    fn inspect(_connection: &mut Pooled<Self>) -> BoxFuture<'_, sqlx::Result<ServerSettings>>
    where
        Self: Engine,
    {
        Box::pin(async { Ok(ServerSettings::default()) })
    }

    /// Takes a connection from `pool`, and begins a transaction on it.
    fn begin(pool: &Pool<Self>, options: BeginOptions) -> BoxFuture<'_, sqlx::Result<Pooled<Self>>>
    where
        Self: Engine;

    /// SQL that ends a Read's transaction and begins this one, where one pool serves both.
    fn begin_anew(_: BeginOptions) -> Option<String> {
        None
    }

    /// Stops the statement of a connection that is about to be closed. It must not wait.
    fn stop_statement(stopper: Self::Stopper);

    /// Takes a lock until the write transaction ends, and says whether it was free. It never waits.
    fn try_lock(connection: &mut Pooled<Self>, lock: LockId) -> BoxFuture<'_, sqlx::Result<bool>>
    where
        Self: Engine;

    /// Runs a `SELECT` in a Read's transaction, and has the engine itself stop it after `limit`.
    fn fetch_within(
        connection: &mut Pooled<Self>,
        select: Statement<Self>,
        limit: Duration,
    ) -> BoxFuture<'_, sqlx::Result<Vec<Step<Self>>>>
    where
        Self: Engine;

    /// Whether this is how a query ends that [`fetch_within`](Self::fetch_within) had stopped.
    fn ran_out_of_time(error: &dyn DatabaseError) -> bool;

    /// The key of an inserted row, on an engine that does not return it as a row.
    fn inserted_id(_: &Self::QueryResult) -> Option<i64> {
        None
    }
}

/// How to begin one transaction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BeginOptions {
    pub(super) access: Access,
    /// If a write transaction hears nothing from this process for so long, the server ends it. That
    /// releases the locks of a process that is frozen or cut off.
    pub(super) idle_limit: Duration,
    /// A connection that does not answer within this time is taken for dead.
    pub(super) ping_time: Duration,
    pub(super) server: ServerSettings,
}

/// What Enact has learned about the database server.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ServerSettings {
    /// The server can be told to stop a statement whose client has disconnected.
    pub(super) notices_a_closed_socket: bool,
    /// The app's own limit on idle transactions, which Enact must not lengthen.
    pub(super) idle_limit: Option<Duration>,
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

    /// Reads a row into a struct that derives `sqlx::FromRow`.
    fn decode<T: FromAnyRow>(row: &Self::Row) -> sqlx::Result<T>;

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
    pub(super) auxiliary: Pool<E>,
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
pub(crate) fn present<T>(value: sqlx::Result<Option<T>>) -> sqlx::Result<T> {
    value?.ok_or_else(|| sqlx::Error::Decode(sqlx::error::UnexpectedNullError.into()))
}
