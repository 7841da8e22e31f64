//! What the engines that are reached over a network share.

use sqlx::pool::PoolOptions;
use sqlx::{Database, Pool, Transaction};

use crate::storage::database::DEFAULT_WAIT;
use crate::storage::engine::Pools;

/// The ping before each use of a connection is a round trip. [`begin`] does without it.
pub(super) fn open<E: Database>(url: &str) -> sqlx::Result<Pool<E>> {
    PoolOptions::new().acquire_timeout(DEFAULT_WAIT).test_before_acquire(false).connect_lazy(url)
}

pub(super) fn pools<E: Database>(own: &Pool<E>, keeps_statements: bool) -> Pools<E> {
    let aside = own.options().clone().min_connections(0).max_connections(2);
    let aside = aside.connect_lazy_with((*own.connect_options()).clone());
    Pools { reads: own.clone(), writes: own.clone(), aside, keeps_statements }
}

/// After a server restarts, every connection in the pool fails once. Nothing has run yet, so it is
/// safe to try the next.
pub(super) async fn begin<E: Database>(
    pool: &Pool<E>,
    statement: &'static str,
) -> sqlx::Result<Transaction<'static, E>> {
    for _maybe_stale in 0..pool.size() {
        match pool.begin_with(statement).await {
            Err(sqlx::Error::Io(_) | sqlx::Error::Database(_) | sqlx::Error::Tls(_)) => {}
            begun => return begun,
        }
    }
    pool.begin_with(statement).await
}
