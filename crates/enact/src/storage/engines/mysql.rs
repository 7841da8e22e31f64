//! MySQL and MariaDB.

use std::io;
use std::time::Duration;

use enact_guard::Dialect;
use futures_util::future::BoxFuture;
use sea_query::MysqlQueryBuilder;
use sqlx::error::DatabaseError;
use sqlx::mysql::{MySqlDatabaseError, MySqlQueryResult};
use sqlx::{AssertSqlSafe, MySql, MySqlConnection, Pool, SqlSafeStr, Transaction};

use super::server;
use crate::storage::Access;
use crate::storage::engine::{Calls, Driver, Pools, Statement, Step};
use crate::storage::migrations::Version;

super::calls!(MySql, MysqlQueryBuilder);

impl Driver for MySql {
    const DIALECT: Dialect = Dialect::MySql;
    // Keys are binary, since every collation that both servers have ignores trailing spaces.
    const VERSIONS: &[Version] =
        &[Version { statements: include_str!("../migrations/1.mysql.sql"), oldest_user: 1 }];
    // A transaction's access mode is fixed when it begins.
    const FORBID_WRITES: Option<&str> = None;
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

    /// In a task of its own, since sqlx's `begin`, dropped midway, gives an open transaction back to
    /// the pool.
    fn begin(
        pool: &Pool<Self>,
        access: Access,
    ) -> BoxFuture<'_, sqlx::Result<Transaction<'static, Self>>> {
        let statement =
            if access == Access::Read { "START TRANSACTION READ ONLY" } else { "BEGIN" };
        let pool = pool.clone();
        let begun = tokio::spawn(async move { server::begin(&pool, statement).await });
        Box::pin(async { begun.await.map_err(io::Error::other)? })
    }

    /// Each server reads one of the two comments, and neither changes the session.
    fn fetch_within(
        connection: &mut MySqlConnection,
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
