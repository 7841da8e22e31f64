//! SQLite: one writing connection, on which writers take turns, and a pool of read-only ones.

use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryStreamExt};
use sea_query::{SqliteQueryBuilder, TableCreateStatement};
use sea_query_sqlx::SqlxBinder;
use sqlx::sqlite::{
    SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteQueryResult, SqliteRow,
    SqliteStatement, SqliteSynchronous, SqliteTypeInfo,
};
use sqlx::{
    AssertSqlSafe, Describe, Executor, IntoArguments, Pool, Row, SqlSafeStr, SqlStr, Sqlite,
    SqliteConnection, Transaction,
};

use super::database::DEFAULT_WAIT;
use super::engine::{Driver, Engine, Pools, Statement, Step};

/// How long SQLite itself waits for a writer in another process or pool.
const BUSY_TIMEOUT: Duration = DEFAULT_WAIT;

/// `SQLITE_READONLY`.
const READ_ONLY: &str = "8";

impl Engine for Sqlite {}

impl Driver for Sqlite {
    const FORBID_WRITES: &'static str = "PRAGMA query_only = ON";
    const ALLOW_WRITES: &'static str = "PRAGMA query_only = OFF";

    fn open(url: &str) -> sqlx::Result<Pool<Self>> {
        if !url.starts_with("sqlite:") {
            return Err(configuration("a SQLite URL is `sqlite://PATH`"));
        }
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
            return Err(configuration(
                "SQLite must be a file, which readers and the writer open apart. In tests, use \
                 `enact::testing::TestApp`",
            ));
        }
        // A file's connection does not go stale, so the ping before each use buys nothing.
        let pool = own.options().clone().min_connections(0).test_before_acquire(false);
        let reads = options.clone().read_only(true).pragma("query_only", "ON");
        Ok(Pools {
            reads: pool.clone().connect_lazy_with(reads),
            writes: pool
                .max_connections(1)
                .connect_lazy_with(options.journal_mode(SqliteJournalMode::Wal)),
        })
    }

    fn begin_read(pool: &Pool<Self>) -> BoxFuture<'_, sqlx::Result<Transaction<'static, Self>>> {
        pool.begin().boxed()
    }

    /// Takes the write lock at once: a deferred transaction that later writes can fail without
    /// waiting for it.
    fn begin_write(pool: &Pool<Self>) -> BoxFuture<'_, sqlx::Result<Transaction<'static, Self>>> {
        Box::pin(async move {
            match pool.begin_with("BEGIN IMMEDIATE").await {
                // The connection was given up during a nested Read. Sending the pragma every time
                // would expire all prepared statements.
                Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(READ_ONLY) => {
                    pool.begin_with("PRAGMA query_only = OFF; BEGIN IMMEDIATE").await
                }
                begun => begun,
            }
        })
    }

    fn fetch_many(
        connection: &mut SqliteConnection,
        statement: Statement<Self>,
    ) -> BoxFuture<'_, sqlx::Result<Vec<Step<Self>>>> {
        connection.fetch_many(statement).try_collect().boxed()
    }

    fn fetch_optional(
        connection: &mut SqliteConnection,
        statement: Statement<Self>,
    ) -> BoxFuture<'_, sqlx::Result<Option<SqliteRow>>> {
        connection.fetch_optional(statement)
    }

    fn prepare(
        connection: &mut SqliteConnection,
        sql: SqlStr,
        parameters: Vec<SqliteTypeInfo>,
    ) -> BoxFuture<'_, sqlx::Result<SqliteStatement>> {
        async move { connection.prepare_with(sql, &parameters).await }.boxed()
    }

    fn describe(
        connection: &mut SqliteConnection,
        sql: SqlStr,
    ) -> BoxFuture<'_, sqlx::Result<Describe<Self>>> {
        connection.describe(sql)
    }

    fn build(query: &impl SqlxBinder) -> Statement<Self> {
        let (sql, values) = query.build_sqlx(SqliteQueryBuilder);
        let arguments = Some(IntoArguments::<Self>::into_arguments(values));
        Statement { sql: AssertSqlSafe(sql).into_sql_str(), arguments, persistent: true }
    }

    fn create_table(table: &TableCreateStatement) -> String {
        table.to_string(SqliteQueryBuilder)
    }

    fn text(row: &SqliteRow, column: usize) -> sqlx::Result<Option<String>> {
        row.try_get(column)
    }

    fn integer(row: &SqliteRow, column: usize) -> sqlx::Result<Option<i64>> {
        row.try_get(column)
    }

    fn rows_affected(result: &SqliteQueryResult) -> u64 {
        result.rows_affected()
    }
}

fn configuration(mistake: &str) -> sqlx::Error {
    sqlx::Error::Configuration(mistake.into())
}
