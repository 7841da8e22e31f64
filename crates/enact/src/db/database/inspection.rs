//! Reads the database's catalog for the `check` and `table-sql` commands, which must change nothing.

use futures_util::future::BoxFuture;

use super::{Database, PoolKind};
use crate::db::Access;
use crate::db::engine::Engine;

impl<E: Engine> Database<E> {
    /// Lends a read-only connection to `work`, without creating or checking Enact's own tables.
    pub(crate) async fn inspect<T>(
        &self,
        work: impl FnOnce(&mut E::Connection) -> BoxFuture<'_, sqlx::Result<T>>,
    ) -> sqlx::Result<T> {
        let mut open = self.begin_unchecked(Access::Read, PoolKind::Primary).await?;
        open.connection.run(|connection| work(connection)).await
    }

    /// Works like [`inspect`](Self::inspect) on the main pool, and then on each pool that the app has
    /// provided for Reads.
    pub(crate) async fn inspect_every_pool<T>(
        &self,
        work: impl Fn(&mut E::Connection) -> BoxFuture<'_, sqlx::Result<T>>,
    ) -> sqlx::Result<Vec<T>> {
        let others = [false, true].map(|is_analytical| self.pool_for(is_analytical));

        let mut results = Vec::new();
        for pool_kind in [PoolKind::Primary].into_iter().chain(others.into_iter().flatten()) {
            let mut open = self.begin_unchecked(Access::Read, pool_kind).await?;
            results.push(open.connection.run(|connection| work(connection)).await?);
        }
        Ok(results)
    }
}
