//! The driver for PostgreSQL. It leaves no state on a connection after a transaction ends, so it
//! also works through PgBouncer.

use std::time::Duration;

use enact_guard::Dialect;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use sea_query::PostgresQueryBuilder;
use sqlx::encode::IsNull;
use sqlx::error::{BoxDynError, DatabaseError};
use sqlx::postgres::types::Oid;
use sqlx::postgres::{PgArgumentBuffer, PgConnectOptions, PgDatabaseError, PgRow, PgTypeInfo};
use sqlx::{
    Arguments, AssertSqlSafe, ConnectOptions, Encode, Pool, Postgres, Row, SqlSafeStr, Type,
    ValueRef,
};
use tokio::sync::mpsc;

use super::server;
use crate::db::engine::{BeginOptions, Driver, Pools, ServerSettings, SqlxOperations, Statement};
use crate::db::exact_value::ExactValue;
use crate::db::lock::LockId;
use crate::db::pooled::PooledConnection;
use crate::db::{Access, internal_error};

/// SQL that makes the server check for a disconnected client while a statement runs. Without it,
/// the server continues a statement after its client has gone.
const DETECT_CLOSED_SOCKET: &str = "SET LOCAL client_connection_check_interval = 500";

/// Enough room for a `BEGIN` with all of its settings, unless the tenant's key is long.
const USUAL_BEGIN_BYTES: usize = 256;

super::impl_engine!(Postgres, PostgresQueryBuilder);

impl Driver for Postgres {
    /// Closing the socket is enough to stop a statement, because of [`DETECT_CLOSED_SOCKET`].
    type StopHandle = ();

    const DIALECT: Dialect = Dialect::Postgres;
    const FORBID_WRITES: Option<&str> = Some("SET TRANSACTION READ ONLY");
    const READ_COMMITTED: Option<&str> = Some("SET TRANSACTION ISOLATION LEVEL READ COMMITTED");
    const DETECT_SNAPSHOT_ISOLATION: Option<&str> = Some(
        "SELECT 1 WHERE current_setting('transaction_isolation') \
         IN ('repeatable read', 'serializable')",
    );
    // An INSERT takes this table lock before it generates an id, and holds the lock until its row
    // is visible.
    const LIST_JOURNAL_WRITERS: Option<&str> = Some(
        "SELECT virtualtransaction FROM pg_locks \
         WHERE relation = 'enact_journal'::regclass AND mode = 'RowExclusiveLock' \
         AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
    );
    // The lock's number is "enact" in ASCII. At a stricter isolation level, a node that had waited
    // for the lock would not see the migrations that the previous holder applied.
    const LOCK_MIGRATIONS: Option<&str> = Some(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(435643573108)",
    );

    fn open(url: &str) -> sqlx::Result<Pool<Self>> {
        super::expect_scheme(url, &["postgres", "postgresql"], "postgres://USER@HOST/DATABASE")?;
        server::open(url)
    }

    fn pools(app_pool: &Pool<Self>) -> sqlx::Result<Pools<Self>> {
        Ok(server::pools(app_pool, has_statement_cache(&app_pool.connect_options())))
    }

    fn inspect(
        connection: &mut PooledConnection<Self>,
    ) -> BoxFuture<'_, sqlx::Result<ServerSettings>> {
        Box::pin(async move {
            let setting = Statement::plain(
                "SELECT setting::bigint FROM pg_settings \
                 WHERE name = 'idle_in_transaction_session_timeout' AND setting <> '0'",
            );
            let row =
                connection.run(|connection| Self::fetch_optional(connection, setting)).await?;
            let millis = row.map(|row| Self::integer(&row, 0)).transpose()?.flatten();
            let idle_limit = millis.map(|millis| Duration::from_millis(millis.unsigned_abs()));

            // The setting was added in PostgreSQL 14, and a server on Windows rejects it.
            let detects_closed_socket = match connection.send(DETECT_CLOSED_SOCKET).await {
                Ok(()) => true,
                Err(sqlx::Error::Database(_)) => false,
                Err(error) => return Err(error),
            };
            Ok(ServerSettings { detects_closed_socket, idle_limit })
        })
    }

    fn begin<'a>(
        pool: &'a Pool<Self>,
        options: BeginOptions<'a>,
    ) -> BoxFuture<'a, sqlx::Result<PooledConnection<Self>>> {
        let begun = server::begin(pool, options, |connection, _, options| {
            connection.begin(Some(AssertSqlSafe(begin_sql(options)).into_sql_str())).boxed()
        });
        begun.boxed()
    }

    fn rollback_and_begin_sql(options: BeginOptions<'_>) -> Option<String> {
        Some(["ROLLBACK; ", &begin_sql(options)].concat())
    }

    fn stop_statement((): &()) {}

    fn try_lock(
        connection: &mut PooledConnection<Self>,
        lock: LockId,
    ) -> BoxFuture<'_, sqlx::Result<bool>> {
        let sql = format!("SELECT 1 WHERE pg_try_advisory_xact_lock({})", lock.0);
        let statement = Statement::plain(AssertSqlSafe(sql));
        Box::pin(async move { Ok(Self::fetch_optional(connection, statement).await?.is_some()) })
    }

    /// Sets the limit with `SET LOCAL`. The settings last only until the end of the Read's
    /// transaction or savepoint, which is always rolled back.
    fn fetch_with_timeout(
        connection: &mut PooledConnection<Self>,
        select: Statement<Self>,
        limit: Duration,
        rows: mpsc::Sender<Self::Row>,
    ) -> BoxFuture<'_, sqlx::Result<()>> {
        Box::pin(async move {
            // JIT is turned off because compiling each branch of a dataset's query takes as long as
            // running it.
            let set =
                format!("SET LOCAL statement_timeout = {}; SET LOCAL jit = off", limit.as_millis());
            Self::fetch_many(connection, Statement::plain(AssertSqlSafe(set))).await?;
            Self::send_rows(connection, select, rows).await
        })
    }

    fn exact_value(row: &PgRow, column: usize) -> sqlx::Result<ExactValue> {
        let value = row.try_get_raw(column)?;
        if value.is_null() {
            return Ok(ExactValue::Null);
        }

        let oid = value.type_info().oid();
        let Oid(oid) = oid.ok_or_else(|| internal_error("a column's type has no OID"))?;
        Ok(ExactValue::Postgres(oid, value.as_bytes().map_err(sqlx::Error::Decode)?.to_vec()))
    }

    fn bind_exact_value(statement: &mut Statement<Self>, value: &ExactValue) -> sqlx::Result<()> {
        let ExactValue::Postgres(oid, bytes) = value else { return Ok(()) };

        let arguments = statement.arguments.get_or_insert_default();
        arguments.add(BinaryValue(Oid(*oid), bytes)).map_err(sqlx::Error::Encode)
    }

    /// Recognizes PostgreSQL's `query_canceled`.
    fn is_statement_timeout(error: &dyn DatabaseError) -> bool {
        error.code().as_deref() == Some("57014")
    }

    /// A missing privilege has the same SQLSTATE, and the message depends on the server's language.
    /// The name of the server's function tells the two apart.
    fn is_policy_violation(error: &dyn DatabaseError) -> bool {
        error.try_downcast_ref::<PgDatabaseError>().is_some_and(|error| {
            error.code() == "42501" && error.routine() == Some("ExecWithCheckOptions")
        })
    }
}

/// Builds the SQL that begins a transaction. The settings are sent together with the `BEGIN`, so
/// they need no extra round trip.
fn begin_sql(
    BeginOptions { access, idle_limit, server, variables, .. }: BeginOptions<'_>,
) -> String {
    let mut sql = String::with_capacity(USUAL_BEGIN_BYTES);
    match access {
        Access::Read => sql.push_str("BEGIN READ ONLY"),
        Access::Write => {
            let limit =
                server.idle_limit.map_or(idle_limit, |configured| configured.min(idle_limit));
            sql.push_str("BEGIN; SET LOCAL idle_in_transaction_session_timeout = ");
            sql.push_str(&limit.as_millis().to_string());
        }
    }

    if server.detects_closed_socket {
        sql.extend(["; ", DETECT_CLOSED_SOCKET]);
    }
    variables.append_to(Dialect::Postgres, &mut sql);
    sql
}

/// Returns whether sqlx's statement cache is on for these options.
///
/// When the cache is off, statements must be marked as not persistent. Otherwise sqlx loses a
/// prepared statement that refers to a custom type.
fn has_statement_cache(options: &PgConnectOptions) -> bool {
    // sqlx exposes the setting only through the URL. Not every host or name can be written in a
    // URL, so those are replaced with placeholders first.
    let plain = options.clone().host("localhost").username("user").database("name");
    let url = plain.to_url_lossy();
    !url.query_pairs().any(|(name, value)| name == "statement-cache-capacity" && value == "0")
}

/// A value of any type, in the binary format in which the server sent it.
struct BinaryValue<'a>(Oid, &'a [u8]);

impl Type<Postgres> for BinaryValue<'_> {
    /// sqlx does not use this, because [`Encode::produces`] gives each value's own type.
    fn type_info() -> PgTypeInfo {
        <&[u8] as Type<Postgres>>::type_info()
    }
}

impl Encode<'_, Postgres> for BinaryValue<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        buffer.extend_from_slice(self.1);
        Ok(IsNull::No)
    }

    fn produces(&self) -> Option<PgTypeInfo> {
        Some(PgTypeInfo::with_oid(self.0))
    }
}
