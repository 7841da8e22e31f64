//! A transaction that has begun, and the savepoints in it.

use std::sync::{Arc, LazyLock};

use sqlx::{AssertSqlSafe, SqlSafeStr, Transaction};
use uuid::Uuid;

use super::behalf::Behalf;
use super::engine::{Engine, Statement};

/// The guard lets a Read release savepoints and make them. It cannot do so to one of Enact's, and
/// keep what the engine should have undone, without knowing its name.
static SAVEPOINT: LazyLock<String> = LazyLock::new(|| format!("enact_{}", Uuid::now_v7().simple()));

pub(super) struct Open<E: Engine> {
    pub(super) transaction: Transaction<'static, E>,
    /// The call whose `begin` hook ran last, if what that set is known to hold still.
    pub(super) begun_for: Option<Arc<Behalf<E>>>,
}

impl<E: Engine> Open<E> {
    pub(super) fn new(transaction: Transaction<'static, E>) -> Self {
        Self { transaction, begun_for: None }
    }

    /// The connection, after the app's `begin` hook has run on it for this call.
    pub(super) async fn connection(
        &mut self,
        behalf: Option<&Arc<Behalf<E>>>,
    ) -> sqlx::Result<&mut E::Connection> {
        if let Some(behalf) = behalf.filter(|behalf| !self.is_begun_for(behalf)) {
            self.begun_for = None;
            behalf.begin(&mut self.transaction).await?;
            self.begun_for = Some(behalf.clone());
        }
        Ok(&mut self.transaction)
    }

    pub(super) fn is_begun_for(&self, behalf: &Arc<Behalf<E>>) -> bool {
        self.begun_for.as_ref().is_some_and(|last| Arc::ptr_eq(last, behalf))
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
        let Some(statement) = sql.map(Statement::plain) else { return Ok(()) };
        E::fetch_many(&mut self.transaction, statement).await.map(drop)
    }

    async fn savepoint(&mut self, verb: &str, depth: usize) -> sqlx::Result<()> {
        self.send(Some(AssertSqlSafe(format!("{verb} {}_{depth}", *SAVEPOINT)))).await
    }
}
