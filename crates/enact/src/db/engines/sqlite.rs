//! The driver for SQLite. Writers take turns on a single connection, and Reads use a pool of
//! read-only connections.

use std::sync::Arc;
use std::time::{Duration, Instant};

use enact_guard::Dialect;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use sea_query::{SqliteQueryBuilder, Value};
use sqlx::error::DatabaseError;
use sqlx::sqlite::{
    SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteRow, SqliteSynchronous,
};
use sqlx::{Arguments, AssertSqlSafe, Pool, Row, SqlSafeStr, Sqlite, TypeInfo, ValueRef};
use tokio::sync::mpsc;

use super::sqlite_rules;
use crate::db::database::DEFAULT_WAIT;
use crate::db::engine::{BeginOptions, Driver, Pools, SqlxOperations, Statement};
use crate::db::exact_value::ExactValue;
use crate::db::lock::LockId;
use crate::db::pooled::PooledConnection;
use crate::db::table_rules::TableRules;
use crate::db::table_rules::confined_query::ConfinedQuery;
use crate::db::{Access, internal_error};

/// How long SQLite itself waits for a writer in another process or pool.
const BUSY_TIMEOUT: Duration = DEFAULT_WAIT;

/// `SQLITE_READONLY`.
const READ_ONLY: &str = "8";

/// `SQLITE_INTERRUPT`.
const INTERRUPTED: &str = "9";

/// How many virtual machine instructions SQLite runs between two checks of a statement's deadline.
const INSTRUCTIONS_PER_CHECK: i32 = 10_000;

super::impl_engine!(Sqlite, SqliteQueryBuilder, with_backticks);

impl Driver for Sqlite {
    /// The time from which the connection's progress handler interrupts its statements.
    type StopHandle = Arc<Mutex<Option<Instant>>>;

    const DIALECT: Dialect = Dialect::Sqlite;
    const FORBID_WRITES: Option<&str> = Some("PRAGMA query_only = ON");
    const ALLOW_WRITES: Option<&str> = Some("PRAGMA query_only = OFF");

    fn open(url: &str) -> sqlx::Result<Pool<Self>> {
        super::expect_scheme(url, &["sqlite"], "sqlite://PATH")?;
        let options = (url.parse::<SqliteConnectOptions>()?)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(BUSY_TIMEOUT);
        Ok(SqlitePoolOptions::new().acquire_timeout(DEFAULT_WAIT).connect_lazy_with(options))
    }

    fn pools(app_pool: &Pool<Self>) -> sqlx::Result<Pools<Self>> {
        let options = SqliteConnectOptions::clone(&app_pool.connect_options());
        let file = options.get_filename().to_string_lossy();
        if file.is_empty() || file == ":memory:" || file.starts_with("file:sqlx-in-memory") {
            return Err(internal_error(
                "SQLite must be a file, which readers and the writer open apart. In tests, use \
                 `enact::testing::TestApp`",
            ));
        }

        // A connection to a file does not go stale, so a ping before each use is unnecessary.
        let pool = app_pool.options().clone().min_connections(0).test_before_acquire(false);
        let reads = options.clone().read_only(true).pragma("query_only", "ON");
        let reads = pool.clone().connect_lazy_with(reads);
        let side_file = Some(side_file_pool(options.clone()));
        let writes = options.journal_mode(SqliteJournalMode::Wal);
        let writes = pool.max_connections(1).connect_lazy_with(writes);
        Ok(Pools { reads, auxiliary: writes.clone(), writes, side_file, reuses_statements: true })
    }

    /// Begins a write transaction with `BEGIN IMMEDIATE`, which takes the write lock at once. A
    /// deferred transaction that writes later can fail without waiting for the lock.
    fn begin<'a>(
        pool: &'a Pool<Self>,
        options: BeginOptions<'a>,
    ) -> BoxFuture<'a, sqlx::Result<PooledConnection<Self>>> {
        Box::pin(async move {
            if let Some(rules) = options.rules {
                return Box::pin(begin_under_rules(pool, rules, options)).await;
            }

            let mut connection = acquire(pool).await?;
            let sql = (options.access == Access::Write).then(|| "BEGIN IMMEDIATE".into_sql_str());
            match connection.begin(sql).await {
                // The connection was dropped during a nested Read, so `query_only` is still on. The
                // pragma is sent only in this case, because it expires all prepared statements.
                Err(sqlx::Error::Database(error))
                    if options.access == Access::Write
                        && error.code().as_deref() == Some(READ_ONLY) =>
                {
                    let sql = "PRAGMA query_only = OFF; BEGIN IMMEDIATE".into_sql_str();
                    connection.begin(Some(sql)).await?;
                }
                begun => begun?,
            }

            if options.access == Access::Write && options.has_had_rules {
                sqlite_rules::clear_variables(&mut connection).await?;
            }
            Ok(connection)
        })
    }

    fn stop_statement(stop_at: &Self::StopHandle) {
        *stop_at.lock() = Some(Instant::now());
    }

    fn allow_statements(stop_at: &Self::StopHandle) {
        *stop_at.lock() = None;
    }

    fn continue_transaction<'a>(
        connection: &'a mut PooledConnection<Self>,
        options: BeginOptions<'a>,
    ) -> BoxFuture<'a, sqlx::Result<()>> {
        Box::pin(async move {
            let Some(rules) = options.rules else { return Ok(()) };
            connection.send(AssertSqlSafe(sqlite_rules::variables_of_write(rules, &options))).await
        })
    }

    /// Always succeeds, because a SQLite write transaction already excludes every other writer.
    fn try_lock(_: &mut PooledConnection<Self>, _: LockId) -> BoxFuture<'_, sqlx::Result<bool>> {
        Box::pin(async { Ok(true) })
    }

    fn fetch_with_timeout(
        connection: &mut PooledConnection<Self>,
        select: Statement<Self>,
        limit: Duration,
        rows: mpsc::Sender<Self::Row>,
    ) -> BoxFuture<'_, sqlx::Result<()>> {
        Box::pin(async move {
            let stop_at = connection.stop_handle.clone().unwrap_or_default();
            *stop_at.lock() = Some(Instant::now() + limit);
            let outcome = Self::send_rows(connection, select, rows).await;
            *stop_at.lock() = None;
            outcome
        })
    }

    fn confine_query(rules: &TableRules, query: &mut Statement<Self>, tenant: &Value) -> bool {
        match rules.confine(query.sql.as_str(), query.values()) {
            ConfinedQuery::Unchanged => true,
            ConfinedQuery::Extended(sql) if bind_tenant(query, tenant) => {
                query.sql = AssertSqlSafe(sql).into_sql_str();
                true
            }
            ConfinedQuery::Extended(_) | ConfinedQuery::ByViews => false,
        }
    }

    fn exact_value(row: &SqliteRow, column: usize) -> sqlx::Result<ExactValue> {
        let value = row.try_get_raw(column)?;
        if value.is_null() {
            return Ok(ExactValue::Null);
        }

        // This is the type of the value itself, which can differ from the type of its column.
        Ok(match value.type_info().name() {
            "INTEGER" => ExactValue::Integer(row.try_get_unchecked(column)?),
            "REAL" => ExactValue::Float(row.try_get_unchecked::<f64, _>(column)?.to_bits()),
            "TEXT" => ExactValue::Text(row.try_get_unchecked(column)?),
            _ => ExactValue::Bytes(row.try_get_unchecked(column)?),
        })
    }

    fn is_statement_timeout(error: &dyn DatabaseError) -> bool {
        error.code().as_deref() == Some(INTERRUPTED)
    }
}

/// Takes a connection from `pool`, and makes its statements stoppable.
async fn acquire(pool: &Pool<Sqlite>) -> sqlx::Result<PooledConnection<Sqlite>> {
    let mut connection = PooledConnection::acquire(pool).await?;

    let stop_at = <Sqlite as Driver>::StopHandle::default();
    connection.stop_handle = Some(stop_at.clone());
    let should_continue = move || stop_at.lock().is_none_or(|time| Instant::now() < time);
    connection.lock_handle().await?.set_progress_handler(INSTRUCTIONS_PER_CHECK, should_continue);
    Ok(connection)
}

/// Begins a transaction on a connection that has the triggers or views for `rules`. Each connection
/// whose triggers are out of date is closed, so that the pool opens a new one.
async fn begin_under_rules(
    pool: &Pool<Sqlite>,
    rules: &TableRules,
    options: BeginOptions<'_>,
) -> sqlx::Result<PooledConnection<Sqlite>> {
    for _ in 0..pool.size() + 3 {
        let mut connection = acquire(pool).await?;
        if sqlite_rules::begin(&mut connection, rules, &options).await? {
            return Ok(connection);
        }
    }
    Err(internal_error("the database is read-only, or its schema keeps changing"))
}

/// Adds a tenant's key to the values of `query`. Returns whether that was possible.
fn bind_tenant(query: &mut Statement<Sqlite>, tenant: &Value) -> bool {
    let arguments = query.arguments.get_or_insert_default();
    match tenant {
        Value::Int(key) => arguments.add(key).is_ok(),
        Value::BigInt(key) => arguments.add(key).is_ok(),
        Value::Uuid(key) => arguments.add(key).is_ok(),
        Value::String(key) => arguments.add(key).is_ok(),
        _ => false,
    }
}

/// Creates the pool for the second file, which is named after the main one, as in `app.db-progress`.
///
/// The pool has none of the app's hooks, because they may expect the app's tables. The file has a
/// rollback journal, because processes that switch a new file to a write-ahead log at the same moment
/// can fail without waiting for each other.
fn side_file_pool(options: SqliteConnectOptions) -> Pool<Sqlite> {
    let mut path = options.get_filename().as_os_str().to_owned();
    path.push("-progress");

    let options = options.filename(path).create_if_missing(true).busy_timeout(BUSY_TIMEOUT);
    let pool = SqlitePoolOptions::new().max_connections(1).test_before_acquire(false);
    pool.connect_lazy_with(options.journal_mode(SqliteJournalMode::Delete))
}

/// Rewrites double-quoted names in `sql` to use backticks. String literals, and names that contain
/// a quote character, are left unchanged.
///
/// SQLite treats a double-quoted name as a string if there is no such column. A misspelt
/// `"delted" <> 1` in a scope would therefore match every row. A name in backticks must exist.
fn with_backticks(sql: &str) -> String {
    let mut rewritten = String::with_capacity(sql.len());
    let mut rest = sql;
    while let Some((before, quoted)) = rest.find(['"', '\'']).map(|at| rest.split_at(at)) {
        let (quote, inside) = quoted.split_at(1);
        let Some((inside, after)) = inside.split_once(quote) else { break };

        let contains_quote = inside.contains('`')
            || after.starts_with('"')
            || (before.is_empty() && rewritten.ends_with('"'));
        let quote = if quote == "\"" && !contains_quote { "`" } else { quote };

        rewritten.extend([before, quote, inside, quote]);
        rest = after;
    }

    rewritten + rest
}
