//! Connection handling for the engines that are reached over a network, PostgreSQL and MySQL.

use std::time::Duration;

use futures_util::future::BoxFuture;
use sqlx::pool::PoolOptions;
use sqlx::{Connection, Database, Pool};
use tokio::time::timeout;

use crate::db::database::DEFAULT_WAIT;
use crate::db::engine::{BeginOptions, Engine, Pools};
use crate::db::pooled::{self, PooledConnection, RELEASE_TIMEOUT};

/// A connection that has been idle for this long is pinged before the app's own queries use it.
const PING_AFTER_IDLE: Duration = Duration::from_secs(1);
/// How long a connection has to respond to that ping.
const PING_TIMEOUT: Duration = Duration::from_secs(2);

/// Begins a transaction on a connection that has just been taken from its pool.
type Begin<E> = for<'c> fn(
    &'c mut PooledConnection<E>,
    &Pool<E>,
    BeginOptions<'c>,
) -> BoxFuture<'c, sqlx::Result<()>>;

/// Creates a pool that does not ping before each use, because a ping costs a round trip. [`begin`]
/// detects a dead connection without one.
///
/// The app's own queries share the pool and do not go through [`begin`]. The two hooks stop those
/// queries from filling the pool with connections that no longer respond.
pub(super) fn open<E: Database>(url: &str) -> sqlx::Result<Pool<E>> {
    PoolOptions::<E>::new()
        .acquire_timeout(DEFAULT_WAIT)
        .test_before_acquire(false)
        .before_acquire(|connection, metadata| match metadata.idle_for < PING_AFTER_IDLE {
            true => Box::pin(async { Ok(true) }),
            false => Box::pin(ping_if_used_by_app(connection, PING_TIMEOUT)),
        })
        .after_release(|connection, _| Box::pin(ping_if_used_by_app(connection, RELEASE_TIMEOUT)))
        .connect_lazy(url)
}

/// Pings a connection with a timeout, if the app's own code is using the pool. An error makes the
/// pool close the connection without waiting for the server.
async fn ping_if_used_by_app(
    connection: &mut impl Connection,
    time: Duration,
) -> sqlx::Result<bool> {
    if !pooled::is_managed_by_enact() {
        timeout(time, connection.ping()).await.map_err(std::io::Error::from)??;
    }
    Ok(true)
}

/// Uses the app's pool for both reads and writes, and creates an auxiliary pool of two connections
/// with the same options.
pub(super) fn pools<E: Database>(app_pool: &Pool<E>, reuses_statements: bool) -> Pools<E> {
    let auxiliary = app_pool.options().clone().min_connections(0).max_connections(2);
    let auxiliary = auxiliary.connect_lazy_with((*app_pool.connect_options()).clone());
    Pools {
        reads: app_pool.clone(),
        writes: app_pool.clone(),
        auxiliary,
        side_file: None,
        reuses_statements,
    }
}

/// Begins a transaction on the first connection that works.
///
/// After a server restarts, every connection in the pool fails once. After a failover, the
/// connections may all stop responding instead. No statement has run yet, so in both cases it is
/// safe to try another connection.
pub(super) async fn begin<E: Engine>(
    pool: &Pool<E>,
    options: BeginOptions<'_>,
    begin: Begin<E>,
) -> sqlx::Result<PooledConnection<E>> {
    for _maybe_stale in 0..pool.size() {
        let Some(mut connection) = acquire_unless_stuck(pool, options.ping_timeout).await? else {
            break;
        };
        match timeout(options.ping_timeout, begin(&mut connection, pool, options)).await {
            Ok(Err(sqlx::Error::Io(_) | sqlx::Error::Database(_) | sqlx::Error::Tls(_))) => {}
            Ok(begun) => return begun.map(|()| connection),
            Err(_timed_out) => {
                close_idle_connections(pool);
                break;
            }
        }
    }

    // The last attempt gets all the time that is left, since the server may only be slow.
    let mut connection = PooledConnection::acquire(pool).await?;
    begin(&mut connection, pool, options).await?;
    Ok(connection)
}

/// Takes a connection from the pool, or returns `None` if the pool is stuck on a connection that
/// does not respond.
///
/// That can happen to a pool that pings before each use. The symptom is a long wait even though
/// other connections are idle.
async fn acquire_unless_stuck<E: Engine>(
    pool: &Pool<E>,
    ping_timeout: Duration,
) -> sqlx::Result<Option<PooledConnection<E>>> {
    let mut acquiring = std::pin::pin!(PooledConnection::acquire(pool));
    loop {
        match timeout(ping_timeout, &mut acquiring).await {
            Ok(acquired) => return acquired.map(Some),
            Err(_) if close_idle_connections(pool) > 0 => return Ok(None),
            Err(_) => {}
        }
    }
}

/// Closes the pool's idle connections, and returns how many there were.
///
/// When one connection stops responding, the others have probably stopped too. Opening new
/// connections is quicker than waiting for each of them to time out.
fn close_idle_connections<E: Database>(pool: &Pool<E>) -> usize {
    let idle = (0..pool.num_idle()).map_while(|_| pool.try_acquire());
    let closed = idle.map(|connection| drop(connection.detach())).count();
    if closed > 0 {
        tracing::warn!(target: "enact", closed, "a connection did not answer, so the idle ones were closed");
    }
    closed
}
