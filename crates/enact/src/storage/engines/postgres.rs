//! PostgreSQL. Nothing here outlives a transaction, so it also works through PgBouncer.

use std::time::Duration;

use enact_guard::Dialect;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use sea_query::PostgresQueryBuilder;
use sqlx::error::DatabaseError;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, PgConnection, Pool, Postgres, Transaction};

use super::server;
use crate::storage::Access;
use crate::storage::engine::{Calls, Driver, Pools, Statement, Step};
use crate::storage::migrations::Version;

super::calls!(Postgres, PostgresQueryBuilder);

impl Driver for Postgres {
    const DIALECT: Dialect = Dialect::Postgres;
    const VERSIONS: &[Version] =
        &[Version { statements: include_str!("../migrations/1.postgres.sql"), oldest_user: 1 }];
    const FORBID_WRITES: Option<&str> = Some("SET TRANSACTION READ ONLY");
    const BEGIN_ANEW: Option<&str> = Some("ROLLBACK; BEGIN");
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

    fn begin(
        pool: &Pool<Self>,
        access: Access,
    ) -> BoxFuture<'_, sqlx::Result<Transaction<'static, Self>>> {
        server::begin(pool, if access == Access::Read { "BEGIN READ ONLY" } else { "BEGIN" })
            .boxed()
    }

    /// The settings end with the Read's transaction or savepoint, which is always rolled back.
    fn fetch_within(
        connection: &mut PgConnection,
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

/// With no cache, sqlx loses a statement that names a custom type, unless it is told not to keep it.
fn has_a_statement_cache(options: &PgConnectOptions) -> bool {
    // The URL is the only place that shows the setting, and not every host or name fits in one.
    let plain = options.clone().host("localhost").username("user").database("name");
    let url = plain.to_url_lossy();
    !url.query_pairs().any(|(name, value)| name == "statement-cache-capacity" && value == "0")
}
