//! SQLite: one writing connection, on which writers take turns, and a pool of read-only ones.

use std::sync::Arc;
use std::time::{Duration, Instant};

use enact_guard::Dialect;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use sea_query::SqliteQueryBuilder;
use sqlx::error::DatabaseError;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Pool, SqlSafeStr, Sqlite};

use crate::db::database::DEFAULT_WAIT;
use crate::db::engine::{BeginOptions, Calls, Driver, Pools, Statement, Step};
use crate::db::lock::LockId;
use crate::db::pooled::Pooled;
use crate::db::{Access, fault};

/// How long SQLite itself waits for a writer in another process or pool.
const BUSY_TIMEOUT: Duration = DEFAULT_WAIT;

/// `SQLITE_READONLY`.
const READ_ONLY: &str = "8";

/// `SQLITE_INTERRUPT`.
const INTERRUPTED: &str = "9";

/// How many steps of its virtual machine SQLite takes between two looks at the clock.
const STEPS_BETWEEN_LOOKS: i32 = 10_000;

super::calls!(Sqlite, SqliteQueryBuilder, with_backticks);

impl Driver for Sqlite {
    /// The time from which the connection's progress handler interrupts its statements.
    type Stopper = Arc<Mutex<Option<Instant>>>;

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

    fn pools(own: &Pool<Self>) -> sqlx::Result<Pools<Self>> {
        let options = SqliteConnectOptions::clone(&own.connect_options());
        let file = options.get_filename().to_string_lossy();
        if file.is_empty() || file == ":memory:" || file.starts_with("file:sqlx-in-memory") {
            return Err(fault(
                "SQLite must be a file, which readers and the writer open apart. In tests, use \
                 `enact::testing::TestApp`",
            ));
        }
        // A file's connection does not go stale, so the ping before each use buys nothing.
        let pool = own.options().clone().min_connections(0).test_before_acquire(false);
        let reads = options.clone().read_only(true).pragma("query_only", "ON");
        let reads = pool.clone().connect_lazy_with(reads);
        let writes = options.journal_mode(SqliteJournalMode::Wal);
        let writes = pool.max_connections(1).connect_lazy_with(writes);
        Ok(Pools { reads, auxiliary: writes.clone(), writes, keeps_statements: true })
    }

    /// A write takes its lock at once: a deferred transaction that later writes can fail without
    /// waiting for it.
    fn begin(
        pool: &Pool<Self>,
        options: BeginOptions,
    ) -> BoxFuture<'_, sqlx::Result<Pooled<Self>>> {
        Box::pin(async move {
            let mut connection = Pooled::acquire(pool).await?;

            let stop_at = Self::Stopper::default();
            connection.stopper = Some(stop_at.clone());
            let may_go_on = move || stop_at.lock().is_none_or(|time| Instant::now() < time);
            connection.lock_handle().await?.set_progress_handler(STEPS_BETWEEN_LOOKS, may_go_on);

            let sql = (options.access == Access::Write).then(|| "BEGIN IMMEDIATE".into_sql_str());
            match connection.begin(sql).await {
                // The connection was given up during a nested Read. Sending the pragma every time
                // would expire all prepared statements.
                Err(sqlx::Error::Database(error))
                    if options.access == Access::Write
                        && error.code().as_deref() == Some(READ_ONLY) =>
                {
                    let sql = "PRAGMA query_only = OFF; BEGIN IMMEDIATE".into_sql_str();
                    connection.begin(Some(sql)).await?;
                }
                begun => begun?,
            }
            Ok(connection)
        })
    }

    fn stop_statement(stop_at: Self::Stopper) {
        *stop_at.lock() = Some(Instant::now());
    }

    /// A write transaction already keeps every other writer out.
    fn try_lock(_: &mut Pooled<Self>, _: LockId) -> BoxFuture<'_, sqlx::Result<bool>> {
        Box::pin(async { Ok(true) })
    }

    fn fetch_within(
        connection: &mut Pooled<Self>,
        select: Statement<Self>,
        limit: Duration,
    ) -> BoxFuture<'_, sqlx::Result<Vec<Step<Self>>>> {
        Box::pin(async move {
            let stop_at = connection.stopper.clone().unwrap_or_default();
            *stop_at.lock() = Some(Instant::now() + limit);
            let steps = Self::fetch_many(connection, select).await;
            *stop_at.lock() = None;
            steps
        })
    }

    fn ran_out_of_time(error: &dyn DatabaseError) -> bool {
        error.code().as_deref() == Some(INTERRUPTED)
    }
}

/// SQLite takes a name in double quotes for a string if there is no such column, so that a misspelt
/// `"delted" <> 1` in a scope would let every row in. A name in backticks must exist.
fn with_backticks(sql: &str) -> String {
    let (mut respelt, mut rest) = (String::with_capacity(sql.len()), sql);
    while let Some((before, quoted)) = rest.find(['"', '\'']).map(|at| rest.split_at(at)) {
        let (quote, inside) = quoted.split_at(1);
        let Some((inside, after)) = inside.split_once(quote) else { break };
        let holds_a_quote = inside.contains('`')
            || after.starts_with('"')
            || (before.is_empty() && respelt.ends_with('"'));
        let quote = if quote == "\"" && !holds_a_quote { "`" } else { quote };
        respelt.extend([before, quote, inside, quote]);
        rest = after;
    }
    respelt + rest
}
