//! The driver for MySQL and MariaDB.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{NaiveDate, NaiveDateTime};
use enact_guard::Dialect;
use futures_util::future::BoxFuture;
use sea_query::MysqlQueryBuilder;
use sqlx::error::DatabaseError;
use sqlx::mysql::types::MySqlTime;
use sqlx::mysql::{
    MySqlConnectOptions, MySqlConnection, MySqlDatabaseError, MySqlQueryResult, MySqlRow,
    MySqlTypeInfo,
};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, MySql, Pool, Row, SqlSafeStr, TypeInfo, ValueRef,
};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::server;
use crate::base::task::spawn_if_running;
use crate::db::Access;
use crate::db::database::DEFAULT_WAIT;
use crate::db::engine::{BeginOptions, Driver, Pools, SqlxOperations, Statement};
use crate::db::exact_value::ExactValue;
use crate::db::lock::LockId;
use crate::db::pooled::PooledConnection;
use crate::db::variables::Variables;

super::impl_engine!(MySql, MysqlQueryBuilder);

/// Identifies one connection on its server, so that another connection can kill it.
#[derive(Clone)]
pub(crate) struct Session {
    options: Arc<MySqlConnectOptions>,
    connection_id: u64,
    /// The server's id. After a failover, the same address leads to another server, where
    /// `connection_id` belongs to a different connection.
    server_id: u64,
    /// When the ids were read. A server that has restarted since then reuses its connection ids.
    seen_at: Instant,
}

impl Driver for MySql {
    type StopHandle = Session;

    const DIALECT: Dialect = Dialect::MySql;
    // MySQL cannot change a transaction's access mode after the transaction has begun.
    const FORBID_WRITES: Option<&str> = None;
    // MariaDB turns this variable on by default from 11.6.2. MySQL has no such variable, so the
    // query returns no row there.
    const DETECT_SNAPSHOT_ISOLATION: Option<&str> = Some(
        "SHOW SESSION VARIABLES WHERE Variable_name = 'innodb_snapshot_isolation' AND Value = 'ON'",
    );
    // DDL commits implicitly, so the lock must belong to the session and not to the transaction.
    // All of a server's databases share lock names, so the name includes a hash of the database's.
    const LOCK_MIGRATIONS: Option<&str> =
        Some("DO GET_LOCK(CONCAT('enact ', CRC32(DATABASE())), 86400)");
    const UNLOCK_MIGRATIONS: Option<&str> =
        Some("DO RELEASE_LOCK(CONCAT('enact ', CRC32(DATABASE())))");

    fn open(url: &str) -> sqlx::Result<Pool<Self>> {
        super::expect_scheme(url, &["mysql", "mariadb"], "mysql://USER@HOST/DATABASE")?;
        server::open(url)
    }

    fn pools(app_pool: &Pool<Self>) -> sqlx::Result<Pools<Self>> {
        Ok(server::pools(app_pool, true))
    }

    fn begin<'a>(
        pool: &'a Pool<Self>,
        options: BeginOptions<'a>,
    ) -> BoxFuture<'a, sqlx::Result<PooledConnection<Self>>> {
        Box::pin(server::begin(pool, options, |connection, pool, options| {
            Box::pin(begin(connection, pool.connect_options(), options))
        }))
    }

    /// Kills the session, because the server does not notice a closed socket while a statement
    /// runs.
    fn stop_statement(session: &Session) {
        let session = session.clone();
        spawn_if_running(async move {
            match timeout(DEFAULT_WAIT, kill(session)).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => {
                    tracing::debug!(target: "enact", %error, "could not stop an abandoned statement");
                }
                Err(_) => tracing::debug!(target: "enact", "the server did not answer a KILL"),
            }
        });
    }

    /// Takes a `GET_LOCK` lock. Such a lock belongs to the session, so it is released explicitly
    /// after the transaction. Its name includes the database, because all of a server's databases
    /// share lock names.
    fn try_lock(
        connection: &mut PooledConnection<Self>,
        lock: LockId,
    ) -> BoxFuture<'_, sqlx::Result<bool>> {
        Box::pin(async move {
            let name = format!("CONCAT('enact ', CRC32(DATABASE()), ' {}')", lock.0);
            connection.reset_statements.push(format!("DO RELEASE_LOCK({name})"));

            let get_lock = Statement::plain(AssertSqlSafe(format!("SELECT GET_LOCK({name}, 0)")));
            let row = Self::fetch_optional(connection, get_lock).await?;
            Ok(row.map(|row| Self::integer(&row, 0)).transpose()? == Some(Some(1)))
        })
    }

    /// Sets the limit with two SQL comments, one for MariaDB and one for MySQL. Each server ignores
    /// the other's comment, and neither comment changes the session.
    fn fetch_with_timeout(
        connection: &mut PooledConnection<Self>,
        select: Statement<Self>,
        limit: Duration,
        rows: mpsc::Sender<Self::Row>,
    ) -> BoxFuture<'_, sqlx::Result<()>> {
        let for_mariadb =
            format!("/*M! SET STATEMENT max_statement_time = {:.3} FOR */", limit.as_secs_f64());
        let for_mysql = format!("SELECT /*+ MAX_EXECUTION_TIME({}) */", limit.as_millis());
        let sql = select.sql.as_str().replacen("SELECT", &format!("{for_mariadb} {for_mysql}"), 1);
        let select = Statement { sql: AssertSqlSafe(sql).into_sql_str(), ..select };
        Self::send_rows(connection, select, rows)
    }

    fn exact_value(row: &MySqlRow, column: usize) -> sqlx::Result<ExactValue> {
        let value = row.try_get_raw(column)?;
        if value.is_null() {
            return Ok(ExactValue::Null);
        }

        let type_info = value.type_info();
        let read_as_its_type = || -> sqlx::Result<Option<ExactValue>> {
            Ok(Some(match type_info.name() {
                _ if is_enum_or_set(&type_info) => return Ok(None),
                name if name.ends_with("INT UNSIGNED") || name == "YEAR" => {
                    ExactValue::Unsigned(row.try_get_unchecked(column)?)
                }
                name if name.ends_with("INT") || name == "BOOLEAN" => {
                    ExactValue::Integer(row.try_get_unchecked(column)?)
                }
                "FLOAT" | "DOUBLE" => {
                    ExactValue::Float(row.try_get_unchecked::<f64, _>(column)?.to_bits())
                }
                "DECIMAL" => ExactValue::Decimal(row.try_get_unchecked(column)?),
                "DATE" => {
                    ExactValue::Text(row.try_get_unchecked::<NaiveDate, _>(column)?.to_string())
                }
                "DATETIME" | "TIMESTAMP" => {
                    ExactValue::Text(row.try_get_unchecked::<NaiveDateTime, _>(column)?.to_string())
                }
                "TIME" => {
                    ExactValue::Text(row.try_get_unchecked::<MySqlTime, _>(column)?.to_string())
                }
                name if name.ends_with("CHAR") => ExactValue::Text(row.try_get_unchecked(column)?),
                name if name.ends_with("BINARY") => {
                    ExactValue::Bytes(row.try_get_unchecked(column)?)
                }
                // This includes `TEXT` and `BLOB`, which MySQL sorts by only a prefix.
                _ => return Ok(None),
            }))
        };

        // MySQL can store a value that is not valid for its type, such as a date in the month 0.
        match read_as_its_type() {
            Ok(Some(value)) => Ok(value),
            Ok(None) | Err(_) => Ok(ExactValue::Unordered(row.try_get_unchecked(column)?)),
        }
    }

    /// Recognizes MariaDB's `ER_STATEMENT_TIMEOUT` and MySQL's `ER_QUERY_TIMEOUT`.
    fn is_statement_timeout(error: &dyn DatabaseError) -> bool {
        let error = error.try_downcast_ref::<MySqlDatabaseError>();
        error.is_some_and(|error| matches!(error.number(), 1969 | 3024))
    }

    fn inserted_id(result: &MySqlQueryResult) -> Option<i64> {
        result.last_insert_id().try_into().ok()
    }
}

/// Records the connection's [`Session`], and then begins a transaction.
async fn begin(
    connection: &mut PooledConnection<MySql>,
    connect_options: Arc<MySqlConnectOptions>,
    options: BeginOptions<'_>,
) -> sqlx::Result<()> {
    let session_query = Statement::plain("SELECT CONNECTION_ID(), @@server_id, @@wait_timeout");
    let row = connection.run(|connection| MySql::fetch_optional(connection, session_query)).await?;
    let row = row.ok_or(sqlx::Error::RowNotFound)?;
    let [connection_id, server_id, wait_timeout] =
        [0, 1, 2].map(|column: usize| row.try_get_unchecked::<u64, _>(column));
    connection.stop_handle = Some(Session {
        options: connect_options,
        connection_id: connection_id?,
        server_id: server_id?,
        seen_at: Instant::now(),
    });

    if options.access == Access::Read {
        return connection.begin(Some("START TRANSACTION READ ONLY".into_sql_str())).await;
    }

    // MySQL has no time limit just for idle transactions, so the session's idle limit is lowered
    // until the transaction ends.
    let usual = wait_timeout?;
    let lowered = usual.min(options.idle_limit.as_secs() + 1);
    connection.reset_statements.push(format!("SET SESSION wait_timeout = {usual}"));
    if options.rules.is_some() {
        connection.reset_statements.push(Variables::default().assignment(Dialect::MySql, None));
    }

    let mut sql = format!("SET SESSION wait_timeout = {lowered}");
    options.variables.append_to(Dialect::MySql, &mut sql);
    sql.push_str("; BEGIN");
    connection.begin(Some(AssertSqlSafe(sql).into_sql_str())).await
}

/// Kills a session from a new connection, because the pool may have no connection to spare.
async fn kill(session: Session) -> sqlx::Result<()> {
    let mut other = session.options.connect().await?;
    if is_same_server(&mut other, &session).await? {
        let kill = format!("KILL CONNECTION {}", session.connection_id);
        MySql::fetch_many(&mut other, Statement::plain(AssertSqlSafe(kill))).await?;
    }
    other.close().await
}

/// Returns whether `other` is connected to the server of `session`, and that server has not
/// restarted since the session was recorded.
async fn is_same_server(other: &mut MySqlConnection, session: &Session) -> sqlx::Result<bool> {
    let server_id = session.server_id;
    let seconds = session.seen_at.elapsed().as_secs();
    let sql = format!(
        "SHOW GLOBAL STATUS WHERE Variable_name = 'Uptime' AND Value >= {seconds} \
         AND @@server_id = {server_id}"
    );
    Ok(MySql::fetch_optional(other, Statement::plain(AssertSqlSafe(sql))).await?.is_some())
}

/// Returns whether a column is an `ENUM` or a `SET`, which MySQL sorts by its members' numbers but
/// compares as text.
///
/// The server marks these types only with flags on a `CHAR` or `BINARY` column, and sqlx shows the
/// flags only in its `Debug` output. A test of lists fails if that output changes.
fn is_enum_or_set(type_info: &MySqlTypeInfo) -> bool {
    let has_flag = || {
        let description = format!("{type_info:?}");
        description.split(['(', ')', ' ']).any(|word| matches!(word, "ENUM" | "SET"))
    };
    matches!(type_info.name(), "CHAR" | "BINARY") && has_flag()
}
