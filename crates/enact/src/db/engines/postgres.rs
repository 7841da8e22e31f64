//! PostgreSQL. Nothing here outlives a transaction, so it also works through PgBouncer.

use std::time::Duration;

use enact_guard::Dialect;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use sea_query::PostgresQueryBuilder;
use sqlx::error::DatabaseError;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Pool, Postgres, SqlSafeStr};

use super::server;
use crate::db::Access;
use crate::db::engine::{BeginOptions, Calls, Driver, Pools, ServerSettings, Statement, Step};
use crate::db::lock::LockId;
use crate::db::pooled::Pooled;

/// Without this, the server goes on with a statement after its client has disconnected.
const WATCH_THE_SOCKET: &str = "SET LOCAL client_connection_check_interval = 500";

super::calls!(Postgres, PostgresQueryBuilder);

impl Driver for Postgres {
    /// Closing the socket is enough, because of [`WATCH_THE_SOCKET`].
    type Stopper = ();

    const DIALECT: Dialect = Dialect::Postgres;
    const FORBID_WRITES: Option<&str> = Some("SET TRANSACTION READ ONLY");
    const READ_COMMITTED: Option<&str> = Some("SET TRANSACTION ISOLATION LEVEL READ COMMITTED");
    const DETECT_SNAPSHOT_ISOLATION: Option<&str> = Some(
        "SELECT 1 WHERE current_setting('transaction_isolation') \
         IN ('repeatable read', 'serializable')",
    );
    // An INSERT takes this lock before it draws an id, and keeps it until its row is visible.
    const LIST_JOURNAL_WRITERS: Option<&str> = Some(
        "SELECT virtualtransaction FROM pg_locks \
         WHERE relation = 'enact_journal'::regclass AND mode = 'RowExclusiveLock' \
         AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
    );
    // The number is "enact" in ASCII. At a stricter level, a node that waited for the lock would
    // not see what the one before it did.
    const LOCK_MIGRATIONS: Option<&str> = Some(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(435643573108)",
    );

    fn open(url: &str) -> sqlx::Result<Pool<Self>> {
        super::expect_scheme(url, &["postgres", "postgresql"], "postgres://USER@HOST/DATABASE")?;
        server::open(url)
    }

    fn pools(own: &Pool<Self>) -> sqlx::Result<Pools<Self>> {
        Ok(server::pools(own, has_a_statement_cache(&own.connect_options())))
    }

    fn inspect(connection: &mut Pooled<Self>) -> BoxFuture<'_, sqlx::Result<ServerSettings>> {
        Box::pin(async move {
            let setting = Statement::plain(
                "SELECT setting::bigint FROM pg_settings \
                 WHERE name = 'idle_in_transaction_session_timeout' AND setting <> '0'",
            );
            let row = connection.run(|it| Self::fetch_optional(it, setting)).await?;
            let millis = row.map(|row| Self::integer(&row, 0)).transpose()?.flatten();
            let idle_limit = millis.map(|millis| Duration::from_millis(millis.unsigned_abs()));

            // The setting came with PostgreSQL 14, and a server on Windows refuses it.
            let notices_a_closed_socket = match connection.send(WATCH_THE_SOCKET).await {
                Ok(()) => true,
                Err(sqlx::Error::Database(_)) => false,
                Err(error) => return Err(error),
            };
            Ok(ServerSettings { notices_a_closed_socket, idle_limit })
        })
    }

    fn begin(
        pool: &Pool<Self>,
        options: BeginOptions,
    ) -> BoxFuture<'_, sqlx::Result<Pooled<Self>>> {
        let begun = server::begin(pool, options, |connection, _, options| {
            connection.begin(Some(AssertSqlSafe(begin_sql(options)).into_sql_str())).boxed()
        });
        begun.boxed()
    }

    fn begin_anew(options: BeginOptions) -> Option<String> {
        Some(format!("ROLLBACK; {}", begin_sql(options)))
    }

    fn stop_statement((): ()) {}

    fn try_lock(connection: &mut Pooled<Self>, lock: LockId) -> BoxFuture<'_, sqlx::Result<bool>> {
        let sql = format!("SELECT 1 WHERE pg_try_advisory_xact_lock({})", lock.0);
        let statement = Statement::plain(AssertSqlSafe(sql));
        Box::pin(async move { Ok(Self::fetch_optional(connection, statement).await?.is_some()) })
    }

    /// The settings end with the Read's transaction or savepoint, which is always rolled back.
    fn fetch_within(
        connection: &mut Pooled<Self>,
        select: Statement<Self>,
        limit: Duration,
    ) -> BoxFuture<'_, sqlx::Result<Vec<Step<Self>>>> {
        Box::pin(async move {
            // Compiling each branch of a dataset's query takes as long as running it.
            let set =
                format!("SET LOCAL statement_timeout = {}; SET LOCAL jit = off", limit.as_millis());
            Self::fetch_many(connection, Statement::plain(AssertSqlSafe(set))).await?;
            Self::fetch_many(connection, select).await
        })
    }

    /// `query_canceled`.
    fn ran_out_of_time(error: &dyn DatabaseError) -> bool {
        error.code().as_deref() == Some("57014")
    }
}

/// The settings travel with the `BEGIN`, so they cost no round trip.
fn begin_sql(BeginOptions { access, idle_limit, server, .. }: BeginOptions) -> String {
    let mut sql = match access {
        Access::Read => "BEGIN READ ONLY".to_owned(),
        Access::Write => {
            let limit = server.idle_limit.map_or(idle_limit, |own| own.min(idle_limit));
            format!("BEGIN; SET LOCAL idle_in_transaction_session_timeout = {}", limit.as_millis())
        }
    };
    if server.notices_a_closed_socket {
        sql.extend(["; ", WATCH_THE_SOCKET]);
    }
    sql
}

/// With no cache, sqlx loses a statement that names a custom type, unless it is told not to keep it.
fn has_a_statement_cache(options: &PgConnectOptions) -> bool {
    // The URL is the only place that shows the setting, and not every host or name fits in one.
    let plain = options.clone().host("localhost").username("user").database("name");
    let url = plain.to_url_lossy();
    !url.query_pairs().any(|(name, value)| name == "statement-cache-capacity" && value == "0")
}
