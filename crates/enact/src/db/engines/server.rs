//! What the engines that are reached over a network share.

use std::time::Duration;

use futures_util::future::BoxFuture;
use sqlx::pool::PoolOptions;
use sqlx::{Connection, Database, Pool};
use tokio::time::timeout;

use crate::db::database::DEFAULT_WAIT;
use crate::db::engine::{BeginOptions, Engine, Pools};
use crate::db::pooled::{self, Pooled, RELEASE_TIME};

/// The app's own queries get a connection that has been idle for longer only after a ping.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
const PING_TIME: Duration = Duration::from_secs(2);

/// Begins a transaction on a connection that has just been taken from its pool.
type Begin<E> =
    for<'c> fn(&'c mut Pooled<E>, &Pool<E>, BeginOptions) -> BoxFuture<'c, sqlx::Result<()>>;

/// A pool that does not ping before each use, which would be a round trip. [`begin`] notices a dead
/// connection without one.
///
/// The app's own queries share the pool and do not go through [`begin`]. The two hooks keep those
/// queries from losing the pool's slots to connections that no longer answer.
pub(super) fn open<E: Database>(url: &str) -> sqlx::Result<Pool<E>> {
    PoolOptions::<E>::new()
        .acquire_timeout(DEFAULT_WAIT)
        .test_before_acquire(false)
        .before_acquire(|connection, metadata| match metadata.idle_for < TRUSTED_FOR {
            true => Box::pin(async { Ok(true) }),
            false => Box::pin(ping_for_the_app(connection, PING_TIME)),
        })
        .after_release(|connection, _| Box::pin(ping_for_the_app(connection, RELEASE_TIME)))
        .connect_lazy(url)
}

/// An error makes the pool close the connection without a word to the server.
async fn ping_for_the_app(connection: &mut impl Connection, time: Duration) -> sqlx::Result<bool> {
    if !pooled::has_a_deadline() {
        timeout(time, connection.ping()).await.map_err(std::io::Error::from)??;
    }
    Ok(true)
}

pub(super) fn pools<E: Database>(own: &Pool<E>, keeps_statements: bool) -> Pools<E> {
    let auxiliary = own.options().clone().min_connections(0).max_connections(2);
    let auxiliary = auxiliary.connect_lazy_with((*own.connect_options()).clone());
    Pools { reads: own.clone(), writes: own.clone(), auxiliary, keeps_statements }
}

/// Begins a transaction on the first connection that works.
///
/// After a server restarts, every connection in the pool fails once. After a failover, they may all
/// be silent instead. Nothing has run yet, so in both cases it is safe to try another.
pub(super) async fn begin<E: Engine>(
    pool: &Pool<E>,
    options: BeginOptions,
    begin: Begin<E>,
) -> sqlx::Result<Pooled<E>> {
    for _maybe_stale in 0..pool.size() {
        let Some(mut connection) = acquire_unless_stuck(pool, options.ping_time).await? else {
            break;
        };
        match timeout(options.ping_time, begin(&mut connection, pool, options)).await {
            Ok(Err(sqlx::Error::Io(_) | sqlx::Error::Database(_) | sqlx::Error::Tls(_))) => {}
            Ok(begun) => return begun.map(|()| connection),
            Err(_silent) => {
                close_idle_connections(pool);
                break;
            }
        }
    }

    // The last attempt gets all the time that is left, since the server may only be slow.
    let mut connection = Pooled::acquire(pool).await?;
    begin(&mut connection, pool, options).await?;
    Ok(connection)
}

/// Gives `None` if the pool itself is stuck on a silent connection, as one is that pings before
/// each use. The sign of that is a long wait although other connections are idle.
async fn acquire_unless_stuck<E: Engine>(
    pool: &Pool<E>,
    ping_time: Duration,
) -> sqlx::Result<Option<Pooled<E>>> {
    let mut acquiring = std::pin::pin!(Pooled::acquire(pool));
    loop {
        match timeout(ping_time, &mut acquiring).await {
            Ok(acquired) => return acquired.map(Some),
            Err(_) if close_idle_connections(pool) > 0 => return Ok(None),
            Err(_) => {}
        }
    }
}

/// When one connection is silent the others probably are too, and a new one costs less than a wait.
fn close_idle_connections<E: Database>(pool: &Pool<E>) -> usize {
    let idle = (0..pool.num_idle()).map_while(|_| pool.try_acquire());
    let closed = idle.map(|connection| drop(connection.detach())).count();
    if closed > 0 {
        tracing::warn!(target: "enact", closed, "a connection did not answer, so the idle ones were closed");
    }
    closed
}
