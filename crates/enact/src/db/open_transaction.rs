//! A transaction that has begun, and the savepoints in it.

use std::sync::{Arc, LazyLock};

use sqlx::{AssertSqlSafe, SqlSafeStr};
use uuid::Uuid;

use super::context::DbContext;
use super::engine::Engine;
use super::lock::LockId;
use super::pooled::Pooled;

/// The guard lets a Read release savepoints and make them. It cannot do so to one of Enact's, and
/// keep what the engine should have undone, without knowing its name.
static SAVEPOINT: LazyLock<String> = LazyLock::new(|| format!("enact_{}", Uuid::now_v7().simple()));

pub(super) struct OpenTransaction<E: Engine> {
    pub(super) connection: Pooled<E>,
    /// The named locks that the transaction holds.
    pub(super) locks: Vec<LockId>,
    /// The call whose `begin` hook ran last, if what that set is known to hold still.
    pub(super) begun_for: Option<Arc<DbContext<E>>>,
}

impl<E: Engine> OpenTransaction<E> {
    pub(super) fn new(connection: Pooled<E>) -> Self {
        Self { connection, locks: Vec::new(), begun_for: None }
    }

    /// The connection, after the app's `begin` hook has run on it for this call.
    pub(super) async fn connection(
        &mut self,
        context: Option<&Arc<DbContext<E>>>,
    ) -> sqlx::Result<&mut Pooled<E>> {
        if let Some(context) = context.filter(|context| !self.is_begun_for(context)) {
            self.begun_for = None;
            let hook = context.clone();
            self.connection.run(|it| Box::pin(async move { hook.begin(it).await })).await?;
            self.begun_for = Some(context.clone());
        }
        Ok(&mut self.connection)
    }

    pub(super) fn is_begun_for(&self, context: &Arc<DbContext<E>>) -> bool {
        self.begun_for.as_ref().is_some_and(|last| Arc::ptr_eq(last, context))
    }

    // sqlx's own nested `begin`, dropped midway, rolls back more than its own part.

    pub(super) async fn save(&mut self, depth: usize) -> sqlx::Result<()> {
        self.savepoint("SAVEPOINT", depth).await
    }

    pub(super) async fn release(&mut self, depth: usize) -> sqlx::Result<()> {
        self.savepoint("RELEASE SAVEPOINT", depth).await
    }

    pub(super) async fn rewind(&mut self, depth: usize) -> sqlx::Result<()> {
        // Some engines take back what the hook set, and some do not.
        self.begun_for = None;
        self.savepoint("ROLLBACK TO SAVEPOINT", depth).await
    }

    pub(super) async fn send(&mut self, sql: Option<impl SqlSafeStr>) -> sqlx::Result<()> {
        let Some(sql) = sql else { return Ok(()) };
        self.connection.send(sql).await
    }

    async fn savepoint(&mut self, verb: &str, depth: usize) -> sqlx::Result<()> {
        self.send(Some(AssertSqlSafe(format!("{verb} {}_{depth}", *SAVEPOINT)))).await
    }
}
