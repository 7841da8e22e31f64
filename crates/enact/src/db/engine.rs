//! The traits that hide the differences between SQLite, PostgreSQL and MySQL. Their implementations
//! are in `engines`.

use std::time::Duration;

use enact_guard::Dialect;
use futures_util::future::BoxFuture;
use sea_query::{QueryStatementWriter, Value};
use sqlx::error::{BoxDynError, DatabaseError};
use sqlx::{AssertSqlSafe, Describe, Either, Execute, Pool, SqlSafeStr, SqlStr};
use tokio::sync::mpsc;

use super::Access;
use super::exact_value::ExactValue;
use super::lock::LockId;
use super::pooled::PooledConnection;
use super::row::FromAnyRow;
use super::table_rules::TableRules;
use super::variables::Variables;

/// A database engine that Enact can run on: SQLite, PostgreSQL, or MySQL and MariaDB.
///
/// Your app chooses its engine with [`App::Db`](crate::App::Db). This trait is sealed, so you
/// cannot implement it for other types.
///
/// | Engine | Cargo feature |
/// |---|---|
/// | `sqlx::Sqlite` | `sqlite` |
/// | `sqlx::Postgres` | `postgres` |
/// | `sqlx::MySql`, for MySQL and MariaDB | `mysql` |
///
/// Use the trait as a bound in code that works with any engine:
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start().await; let actions = app.actions();
/// use enact::{Database, Engine};
///
/// fn engine_name<E: Engine>(_: &Database<E>) -> &'static str {
///     E::NAME
/// }
///
/// assert_eq!(engine_name(actions.database()), "SQLite");
/// # Ok(()) }
/// ```
#[doc(alias = "Backend", alias = "Driver")]
#[diagnostic::on_unimplemented(
    message = "Enact cannot run on `{Self}`",
    note = "use `sqlx::Sqlite`, `sqlx::Postgres` or `sqlx::MySql`, with Enact's feature of that name"
)]
#[allow(private_bounds, reason = "it seals the trait")]
pub trait Engine: sqlx::Database + Driver {}

/// The SQL and the behaviour that differ between engines.
///
/// A SQL constant is `None` if the engine does not need that statement or has no equivalent.
pub(crate) trait Driver: SqlxOperations {
    /// What the engine needs in order to stop the statement that one connection is running.
    type StopHandle: Send + Sync;

    const DIALECT: Dialect;
    /// SQL that makes a savepoint in a write transaction read-only, for a nested Read.
    const FORBID_WRITES: Option<&'static str>;
    /// SQL that undoes `FORBID_WRITES`, if rolling back to the savepoint does not undo it.
    const ALLOW_WRITES: Option<&'static str> = None;
    /// SQL that makes each statement of a new transaction see everything that was committed before
    /// that statement.
    const READ_COMMITTED: Option<&'static str> = None;
    /// A query that returns a row if the open transaction uses snapshot isolation. Such a
    /// transaction fails to change a row that another transaction has changed since it began.
    const DETECT_SNAPSHOT_ISOLATION: Option<&'static str> = None;
    /// A query for the open transactions that may have written to the journal, with one transaction
    /// id in each row.
    const LIST_JOURNAL_WRITERS: Option<&'static str> = None;
    /// SQL that takes a lock, so that other nodes wait while a write transaction runs migrations.
    const LOCK_MIGRATIONS: Option<&'static str> = None;
    /// SQL that releases the migration lock, if the end of the transaction does not release it.
    const UNLOCK_MIGRATIONS: Option<&'static str> = None;

    /// Creates a pool for `url`, without connecting yet.
    fn open(url: &str) -> sqlx::Result<Pool<Self>>;

    /// Derives the pools that calls use from the app's own pool.
    fn pools(app_pool: &Pool<Self>) -> sqlx::Result<Pools<Self>>;

    /// Asks the server for the settings that [`begin`](Self::begin) depends on.
    ///
    /// Enact calls this once, and does not use the transaction of `connection` afterwards.
    fn inspect(
        _connection: &mut PooledConnection<Self>,
    ) -> BoxFuture<'_, sqlx::Result<ServerSettings>>
    where
        Self: Engine,
    {
        Box::pin(async { Ok(ServerSettings::default()) })
    }

    /// Takes a connection from `pool`, and begins a transaction on it.
    fn begin<'a>(
        pool: &'a Pool<Self>,
        options: BeginOptions<'a>,
    ) -> BoxFuture<'a, sqlx::Result<PooledConnection<Self>>>
    where
        Self: Engine;

    /// Returns SQL that rolls back a Read's transaction and begins a new one on the same
    /// connection. Returns `None` if the engine does not reuse a connection in this way, which
    /// requires that reads and writes share one pool.
    fn rollback_and_begin_sql(_: BeginOptions<'_>) -> Option<String> {
        None
    }

    /// Stops the statement of a connection that is about to be closed. An implementation must not
    /// block, because this is called from `Drop`.
    fn stop_statement(stop_handle: &Self::StopHandle);

    /// Undoes [`stop_statement`](Self::stop_statement). Only an engine that groups commits needs this.
    fn allow_statements(_: &Self::StopHandle) {}

    /// Prepares a connection on which a [group](super::group_commit) has an open transaction for the next
    /// member. After an error, the member begins a transaction of its own instead.
    fn continue_transaction<'a>(
        _connection: &'a mut PooledConnection<Self>,
        _options: BeginOptions<'a>,
    ) -> BoxFuture<'a, sqlx::Result<()>>
    where
        Self: Engine,
    {
        Box::pin(async { Ok(()) })
    }

    /// Tries to take a lock until the write transaction ends, and returns whether it got the lock.
    /// This never waits for the lock.
    fn try_lock(
        connection: &mut PooledConnection<Self>,
        lock: LockId,
    ) -> BoxFuture<'_, sqlx::Result<bool>>
    where
        Self: Engine;

    /// Runs a `SELECT` in a Read's transaction, as [`send_rows`](SqlxOperations::send_rows) does, and
    /// tells the engine to stop it after `limit`.
    fn fetch_with_timeout(
        connection: &mut PooledConnection<Self>,
        select: Statement<Self>,
        limit: Duration,
        rows: mpsc::Sender<Self::Row>,
    ) -> BoxFuture<'_, sqlx::Result<()>>
    where
        Self: Engine;

    /// Returns whether `error` means that the engine stopped a query at the limit that
    /// [`fetch_with_timeout`](Self::fetch_with_timeout) set.
    fn is_statement_timeout(error: &dyn DatabaseError) -> bool;

    /// Returns whether `error` means that a row-level security policy has rejected a write.
    fn is_policy_violation(_error: &dyn DatabaseError) -> bool {
        false
    }

    /// Tries to change a query on a read connection so that it is confined to `tenant` without the
    /// variables. Returns whether that was possible.
    fn confine_query(_: &TableRules, _query: &mut Statement<Self>, _tenant: &Value) -> bool {
        false
    }

    /// Reads a column of any type by its position. The row must come from a prepared statement.
    fn exact_value(row: &Self::Row, column: usize) -> sqlx::Result<ExactValue>;

    /// Adds `value` as a statement's next argument, if it is one that SeaQuery cannot bind.
    fn bind_exact_value(_: &mut Statement<Self>, _value: &ExactValue) -> sqlx::Result<()> {
        Ok(())
    }

    /// Returns the key of an inserted row, on an engine that does not return the key as a row.
    fn inserted_id(_: &Self::QueryResult) -> Option<i64> {
        None
    }
}

/// The settings with which one transaction begins.
#[derive(Clone, Copy)]
pub(crate) struct BeginOptions<'a> {
    pub(super) access: Access,
    /// The values that the variables have from the start.
    pub(super) variables: &'a Variables,
    /// The app's table rules, unless it has none or they do not apply to this transaction.
    pub(super) rules: Option<&'a TableRules>,
    /// Whether any copy of the database has table rules. All copies share their connections.
    pub(super) has_had_rules: bool,
    /// Whether the pool is one that the app has provided for Reads, and may also use itself.
    pub(super) is_on_app_pool: bool,
    /// How long the server lets a write transaction sit idle before it ends the transaction. This
    /// releases the locks of a process that is frozen or cut off from the network.
    pub(super) idle_limit: Duration,
    /// How long a connection has to respond before Enact treats it as dead.
    pub(super) ping_timeout: Duration,
    pub(super) server: ServerSettings,
}

/// What Enact has learned about the database server.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ServerSettings {
    /// Whether the server can be told to stop a statement whose client has disconnected.
    pub(super) detects_closed_socket: bool,
    /// The app's own limit on idle transactions, which Enact must not lengthen.
    pub(super) idle_limit: Option<Duration>,
}

/// The sqlx operations that generic code cannot call directly, because their trait bounds can be
/// stated only for a concrete driver. The `impl_engine!` macro implements them for each engine.
pub(crate) trait SqlxOperations: sqlx::Database<Connection: Sync> {
    /// Runs a statement, and collects all of its rows and results.
    fn fetch_many(
        connection: &mut Self::Connection,
        statement: Statement<Self>,
    ) -> BoxFuture<'_, sqlx::Result<Vec<ResultOrRow<Self>>>>;

    /// Runs a statement to its end, and sends each row to `rows` for as long as that has a receiver.
    fn send_rows(
        connection: &mut Self::Connection,
        statement: Statement<Self>,
        rows: mpsc::Sender<Self::Row>,
    ) -> BoxFuture<'_, sqlx::Result<()>>;

    /// Runs a statement to its end, and returns its first row.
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

    /// Renders a SeaQuery query as a statement in this engine's dialect.
    fn build(query: &impl QueryStatementWriter) -> Statement<Self>;

    /// Renders a SeaQuery query with its values written into the SQL.
    fn inline(query: &impl QueryStatementWriter) -> String;

    /// Converts SeaQuery values into this engine's bind arguments.
    fn arguments(values: sea_query::Values) -> Self::Arguments;

    /// Reads a row into a struct that derives `sqlx::FromRow`.
    fn decode<T: FromAnyRow>(row: &Self::Row) -> sqlx::Result<T>;

    /// Reads a nullable text column by its position.
    fn text(row: &Self::Row, column: usize) -> sqlx::Result<Option<String>>;

    /// Reads a nullable integer column by its position.
    fn integer(row: &Self::Row, column: usize) -> sqlx::Result<Option<i64>>;

    fn rows_affected(result: &Self::QueryResult) -> u64;
}

/// The pools from which Enact takes its connections. Several fields can refer to the same pool.
#[derive(Debug)]
pub(crate) struct Pools<E: sqlx::Database> {
    pub(super) reads: Pool<E>,
    pub(super) writes: Pool<E>,
    /// The pool for lease renewals, and for a Read's write to a table that the app has listed as
    /// writable. If such a write used `reads`, Reads that each hold one connection could all wait
    /// for a second connection, and deadlock.
    pub(super) auxiliary: Pool<E>,
    /// The pool for SQLite's second file, which is created on first use. A server needs none.
    pub(super) side_file: Option<Pool<E>>,
    /// Whether a prepared statement can be used again in a later transaction.
    pub(super) reuses_statements: bool,
}

/// One item of a query's output: either the result that ends a statement, or a row.
pub(crate) type ResultOrRow<E> =
    Either<<E as sqlx::Database>::QueryResult, <E as sqlx::Database>::Row>;

/// A query that owns its SQL and its arguments, so it can outlive the future that created it.
pub(crate) struct Statement<E: sqlx::Database> {
    pub(crate) sql: SqlStr,
    pub(super) arguments: Option<E::Arguments>,
    /// Whether sqlx may cache the prepared statement on the connection.
    pub(super) persistent: bool,
}

impl<E: sqlx::Database> Statement<E> {
    /// Takes the SQL and the arguments out of a sqlx query.
    pub(super) fn from_query<'q>(mut query: impl Execute<'q, E>) -> sqlx::Result<Self> {
        let arguments = query.take_arguments().map_err(sqlx::Error::Encode)?;
        let persistent = query.persistent();
        Ok(Self { sql: query.sql(), arguments, persistent })
    }

    /// Returns the number of values that the statement binds.
    pub(crate) fn values(&self) -> usize {
        self.arguments.as_ref().map_or(0, sqlx::Arguments::len)
    }

    /// Adds a `LIMIT` to a `SELECT`. The number is part of the SQL, because SQLite would plan the
    /// query again each time that a limit was bound to it.
    pub(crate) fn with_limit(self, rows: usize) -> Self {
        let sql = AssertSqlSafe(format!("{} LIMIT {rows}", self.sql.as_str())).into_sql_str();
        Self { sql, ..self }
    }

    /// Creates a statement from SQL that Enact has built, and the values of its parameters.
    pub(crate) fn with_values(sql: impl SqlSafeStr, values: Vec<Value>) -> Self
    where
        E: Engine,
    {
        let arguments = Some(E::arguments(sea_query::Values(values)));
        Self { sql: sql.into_sql_str(), arguments, persistent: true }
    }

    /// Keeps a statement that is rarely repeated out of the connection's cache.
    pub(crate) fn uncached(self) -> Self {
        Self { persistent: false, ..self }
    }

    /// Creates a statement that has no arguments and is not prepared.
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

/// Unwraps the value of a column that is never null. A null becomes a decoding error.
pub(crate) fn not_null<T>(value: sqlx::Result<Option<T>>) -> sqlx::Result<T> {
    value?.ok_or_else(|| sqlx::Error::Decode(sqlx::error::UnexpectedNullError.into()))
}
