//! A transaction that has begun on a connection, and the savepoints in it.

use std::sync::{Arc, LazyLock};

use sqlx::{AssertSqlSafe, SqlSafeStr};
use uuid::Uuid;

use super::context::DbContext;
use super::engine::Engine;
use super::lock::LockId;
use super::pooled::PooledConnection;
use super::table_rules::TableRules;
use super::variables::Variables;

/// The prefix of the names of Enact's savepoints, which differs in each process.
///
/// The guard lets a Read create and release savepoints. If a Read knew the name of one of Enact's,
/// it could release and recreate that savepoint, and so preserve changes that the rollback should
/// undo.
static SAVEPOINT_PREFIX: LazyLock<String> =
    LazyLock::new(|| format!("enact_{}", Uuid::now_v7().simple()));

/// A connection on which a transaction has begun.
pub(super) struct OpenTransaction<E: Engine> {
    pub(super) connection: PooledConnection<E>,
    /// The named locks that the transaction holds.
    pub(super) locks: Vec<LockId>,
    /// The call for which the app's `begin` hook ran last. This is `None` if the values that the
    /// hook set may no longer be in effect.
    pub(super) hook_ran_for: Option<Arc<DbContext<E>>>,
    /// The values of the variables. This is `None` if a rollback may have changed them.
    variables: Option<Variables>,
    /// Whether the variables have been set since the transaction began.
    have_variables_changed: bool,
}

impl<E: Engine> OpenTransaction<E> {
    /// Wraps a connection whose transaction has just begun with these `variables`.
    pub(super) fn new(connection: PooledConnection<E>, variables: Variables) -> Self {
        Self {
            connection,
            locks: Vec::new(),
            hook_ran_for: None,
            variables: Some(variables),
            have_variables_changed: false,
        }
    }

    pub(super) fn has_variables(&self, variables: &Variables) -> bool {
        self.variables.as_ref() == Some(variables)
    }

    /// Gives the variables these values, unless they already have them.
    ///
    /// The first time that a call relies on `rules`, this also checks that they are in force.
    pub(super) async fn set_variables(
        &mut self,
        variables: Variables,
        rules: &Arc<TableRules>,
    ) -> sqlx::Result<()> {
        if !variables.are_empty() && !rules.are_verified() {
            let rules = rules.clone();
            self.connection
                .run(|connection| Box::pin(async move { rules.verify::<E>(connection).await }))
                .await?;
        }

        if !self.has_variables(&variables) {
            let sql = variables.assignment(E::DIALECT, self.variables.take().as_ref());
            self.have_variables_changed = true;
            self.connection.send(AssertSqlSafe(sql)).await?;
            self.variables = Some(variables);
        }
        Ok(())
    }

    /// Returns the connection, after making sure that the app's `begin` hook has run for this call.
    pub(super) async fn connection(
        &mut self,
        context: Option<&Arc<DbContext<E>>>,
    ) -> sqlx::Result<&mut PooledConnection<E>> {
        if let Some(context) = context.filter(|context| !self.has_run_hook_for(context)) {
            self.hook_ran_for = None;
            let hook = context.clone();
            self.connection
                .run(|connection| Box::pin(async move { hook.begin(connection).await }))
                .await?;
            self.hook_ran_for = Some(context.clone());
        }
        Ok(&mut self.connection)
    }

    pub(super) fn has_run_hook_for(&self, context: &Arc<DbContext<E>>) -> bool {
        self.hook_ran_for.as_ref().is_some_and(|last| Arc::ptr_eq(last, context))
    }

    // Enact sends the savepoint statements itself. If the future of sqlx's nested `begin` is
    // dropped midway, sqlx rolls back more than that one savepoint.

    pub(super) async fn create_savepoint(&mut self, depth: usize) -> sqlx::Result<()> {
        self.send_savepoint_statement("SAVEPOINT", depth).await
    }

    pub(super) async fn release_savepoint(&mut self, depth: usize) -> sqlx::Result<()> {
        self.send_savepoint_statement("RELEASE SAVEPOINT", depth).await
    }

    pub(super) async fn roll_back_to_savepoint(&mut self, depth: usize) -> sqlx::Result<()> {
        // Some engines undo what the hook set and some do not, so the hook has to run again.
        self.hook_ran_for = None;
        if self.have_variables_changed {
            self.variables = None;
        }
        self.send_savepoint_statement("ROLLBACK TO SAVEPOINT", depth).await
    }

    /// Sends `sql` if there is any. This suits the optional SQL constants of an engine.
    pub(super) async fn send(&mut self, sql: Option<impl SqlSafeStr>) -> sqlx::Result<()> {
        let Some(sql) = sql else { return Ok(()) };
        self.connection.send(sql).await
    }

    /// Sends a statement about the savepoint at `depth`.
    async fn send_savepoint_statement(&mut self, verb: &str, depth: usize) -> sqlx::Result<()> {
        self.send(Some(AssertSqlSafe(format!("{verb} {}_{depth}", *SAVEPOINT_PREFIX)))).await
    }
}
