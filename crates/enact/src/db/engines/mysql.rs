//! MySQL and MariaDB.

use std::sync::Arc;
use std::time::{Duration, Instant};

use enact_guard::Dialect;
use futures_util::future::BoxFuture;
use sea_query::MysqlQueryBuilder;
use sqlx::error::DatabaseError;
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlDatabaseError, MySqlQueryResult};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, MySql, Pool, Row, SqlSafeStr};
use tokio::time::timeout;

use super::server;
use crate::db::Access;
use crate::db::database::DEFAULT_WAIT;
use crate::db::engine::{BeginOptions, Calls, Driver, Pools, Statement, Step};
use crate::db::level::spawn_if_running;
use crate::db::lock::LockId;
use crate::db::pooled::Pooled;

super::calls!(MySql, MysqlQueryBuilder);

/// One connection, as its server knows it.
pub(crate) struct Session {
    options: Arc<MySqlConnectOptions>,
    connection_id: u64,
    /// After a failover the same address leads to another server, where the id is someone else's.
    server_id: u64,
    /// A server that has restarted since then gives the same ids out again.
    seen_at: Instant,
}

impl Driver for MySql {
    type Stopper = Session;

    const DIALECT: Dialect = Dialect::MySql;
    // A transaction's access mode is fixed when it begins.
    const FORBID_WRITES: Option<&str> = None;
    // MariaDB turns this on by default from 11.6.2. MySQL has no such variable, and gives no row.
    const DETECT_SNAPSHOT_ISOLATION: Option<&str> = Some(
        "SHOW SESSION VARIABLES WHERE Variable_name = 'innodb_snapshot_isolation' AND Value = 'ON'",
    );
    // DDL commits by itself, so the lock must be the session's. Its name is the server's to share.
    const LOCK_MIGRATIONS: Option<&str> =
        Some("DO GET_LOCK(CONCAT('enact ', CRC32(DATABASE())), 86400)");
    const UNLOCK_MIGRATIONS: Option<&str> =
        Some("DO RELEASE_LOCK(CONCAT('enact ', CRC32(DATABASE())))");

    fn open(url: &str) -> sqlx::Result<Pool<Self>> {
        super::expect_scheme(url, &["mysql", "mariadb"], "mysql://USER@HOST/DATABASE")?;
        server::open(url)
    }

    fn pools(own: &Pool<Self>) -> sqlx::Result<Pools<Self>> {
        Ok(server::pools(own, true))
    }

    fn begin(
        pool: &Pool<Self>,
        options: BeginOptions,
    ) -> BoxFuture<'_, sqlx::Result<Pooled<Self>>> {
        Box::pin(server::begin(pool, options, |connection, pool, options| {
            Box::pin(begin(connection, pool.connect_options(), options))
        }))
    }

    /// The server does not notice a closed socket while a statement runs, so it has to be told.
    fn stop_statement(session: Session) {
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

    /// These locks belong to the session, and all of a server's databases share their names.
    fn try_lock(connection: &mut Pooled<Self>, lock: LockId) -> BoxFuture<'_, sqlx::Result<bool>> {
        Box::pin(async move {
            let name = format!("CONCAT('enact ', CRC32(DATABASE()), ' {}')", lock.0);
            connection.reset.push(format!("DO RELEASE_LOCK({name})"));
            let take = Statement::plain(AssertSqlSafe(format!("SELECT GET_LOCK({name}, 0)")));
            let row = Self::fetch_optional(connection, take).await?;
            Ok(row.map(|row| Self::integer(&row, 0)).transpose()? == Some(Some(1)))
        })
    }

    /// Each server reads one of the two comments, and neither changes the session.
    fn fetch_within(
        connection: &mut Pooled<Self>,
        select: Statement<Self>,
        limit: Duration,
    ) -> BoxFuture<'_, sqlx::Result<Vec<Step<Self>>>> {
        let for_mariadb =
            format!("/*M! SET STATEMENT max_statement_time = {:.3} FOR */", limit.as_secs_f64());
        let for_mysql = format!("SELECT /*+ MAX_EXECUTION_TIME({}) */", limit.as_millis());
        let sql = select.sql.as_str().replacen("SELECT", &format!("{for_mariadb} {for_mysql}"), 1);
        Self::fetch_many(connection, Statement { sql: AssertSqlSafe(sql).into_sql_str(), ..select })
    }

    /// MariaDB's `ER_STATEMENT_TIMEOUT` and MySQL's `ER_QUERY_TIMEOUT`.
    fn ran_out_of_time(error: &dyn DatabaseError) -> bool {
        let error = error.try_downcast_ref::<MySqlDatabaseError>();
        error.is_some_and(|error| matches!(error.number(), 1969 | 3024))
    }

    fn inserted_id(result: &MySqlQueryResult) -> Option<i64> {
        result.last_insert_id().try_into().ok()
    }
}

async fn begin(
    connection: &mut Pooled<MySql>,
    connect_options: Arc<MySqlConnectOptions>,
    options: BeginOptions,
) -> sqlx::Result<()> {
    let about = Statement::plain("SELECT CONNECTION_ID(), @@server_id, @@wait_timeout");
    let row = connection.run(|it| MySql::fetch_optional(it, about)).await?;
    let row = row.ok_or(sqlx::Error::RowNotFound)?;
    let [connection_id, server_id, wait_timeout] =
        [0, 1, 2].map(|column: usize| row.try_get_unchecked::<u64, _>(column));
    connection.stopper = Some(Session {
        options: connect_options,
        connection_id: connection_id?,
        server_id: server_id?,
        seen_at: Instant::now(),
    });
    if options.access == Access::Read {
        return connection.begin(Some("START TRANSACTION READ ONLY".into_sql_str())).await;
    }

    // MySQL has no limit for idle transactions alone, so the session's limit is lowered for a while.
    let usual = wait_timeout?;
    let lowered = usual.min(options.idle_limit.as_secs() + 1);
    connection.reset.push(format!("SET SESSION wait_timeout = {usual}"));
    let sql = format!("SET SESSION wait_timeout = {lowered}; BEGIN");
    connection.begin(Some(AssertSqlSafe(sql).into_sql_str())).await
}

/// Ends a session from a new connection, since the pool may have none to spare.
async fn kill(session: Session) -> sqlx::Result<()> {
    let mut other = session.options.connect().await?;
    if is_the_same_server(&mut other, &session).await? {
        let kill = format!("KILL CONNECTION {}", session.connection_id);
        MySql::fetch_many(&mut other, Statement::plain(AssertSqlSafe(kill))).await?;
    }
    other.close().await
}

async fn is_the_same_server(other: &mut MySqlConnection, session: &Session) -> sqlx::Result<bool> {
    let (server_id, seconds) = (session.server_id, session.seen_at.elapsed().as_secs());
    let sql = format!(
        "SHOW GLOBAL STATUS WHERE Variable_name = 'Uptime' AND Value >= {seconds} \
         AND @@server_id = {server_id}"
    );
    Ok(MySql::fetch_optional(other, Statement::plain(AssertSqlSafe(sql))).await?.is_some())
}
