//! A connection that Enact has taken from a pool, and the rules for returning it.
//!
//! Before sqlx returns a dropped connection to its pool, it waits with no deadline until the server
//! has finished whatever it was doing. An abandoned statement or a frozen server would therefore
//! occupy that slot of the pool for ever. Enact instead closes a connection that is dropped in the
//! middle of a statement, and gives any other connection a limited time to return.

use std::mem;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use futures_util::future::BoxFuture;
use sqlx::pool::PoolConnection;
use sqlx::{AssertSqlSafe, Pool, SqlSafeStr, SqlStr};
use sqlx_core::transaction::TransactionManager;
use tokio::time::{timeout, timeout_at};

use super::engine::{Engine, Statement};
use super::group_commit::{Group, Turn};
use super::internal_error;
use super::shares::Share;
use super::time_limit::TimeLimit;
use crate::base::task::spawn_if_running;

/// How long a server may take to roll a transaction back before its connection is closed.
pub(super) const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

tokio::task_local! {
    /// Set while this module takes a connection from a pool, or returns one to it.
    static MANAGED_BY_ENACT: ();
}

/// A pool's connection whose statements have a time limit, and which is safe to drop at any point.
pub(crate) struct PooledConnection<E: Engine> {
    /// This is `None` only once `drop` has taken it.
    connection: Option<PoolConnection<E>>,
    /// What the engine needs in order to stop this connection's statement.
    pub(super) stop_handle: Option<E::StopHandle>,
    /// Statements that undo what the transaction has changed in the session.
    pub(super) reset_statements: Vec<String>,
    /// Whether the connection is closed when it is dropped, and does not return to its pool.
    pub(super) is_discarded: bool,
    /// Whether a statement has been sent whose result has not been read to the end.
    is_busy: bool,
    /// The share of the pool that this connection uses up, if it is working for a tenant.
    pub(super) share: Option<Share>,
    /// The earlier transactions whose work is waiting on this connection for a shared commit.
    pub(super) group: Option<Group>,
    /// This is set if the current transaction may share its commit.
    pub(super) turn: Option<Turn<E>>,
}

impl<E: Engine> PooledConnection<E> {
    pub(super) async fn acquire(pool: &Pool<E>) -> sqlx::Result<Self> {
        let connection = MANAGED_BY_ENACT.scope((), pool.acquire()).await?;
        Ok(Self::new(Some(connection)))
    }

    fn new(connection: Option<PoolConnection<E>>) -> Self {
        Self {
            connection,
            stop_handle: None,
            reset_statements: Vec::new(),
            is_discarded: false,
            is_busy: false,
            share: None,
            group: None,
            turn: None,
        }
    }

    /// Sends a statement, and waits for its result until the current [`TimeLimit`] is reached.
    ///
    /// After a timeout the connection stays marked as busy, so it cannot be used again.
    pub(super) async fn run<T>(
        &mut self,
        statement: impl FnOnce(&mut Self) -> BoxFuture<'_, sqlx::Result<T>>,
    ) -> sqlx::Result<T> {
        self.mark_as_busy()?;

        let result = timeout_at(TimeLimit::current().deadline(), statement(self)).await;
        let result = result.map_err(|_| internal_error("a statement ran past its time limit"))?;

        self.mark_as_idle();
        result
    }

    /// Sends SQL that has no parameters, and discards its results. The SQL can contain several
    /// statements.
    pub(super) async fn send(&mut self, sql: impl SqlSafeStr) -> sqlx::Result<()> {
        let statement = Statement::plain(sql);
        self.run(|connection| E::fetch_many(connection, statement)).await.map(drop)
    }

    /// Records that a statement is running. Until [`mark_as_idle`](Self::mark_as_idle) is called,
    /// dropping the connection stops that statement.
    ///
    /// Fails if an earlier statement was abandoned before its end.
    pub(super) fn mark_as_busy(&mut self) -> sqlx::Result<()> {
        if self.is_busy {
            return Err(internal_error("an earlier statement on this connection was abandoned"));
        }
        self.is_busy = true;
        Ok(())
    }

    pub(super) fn mark_as_idle(&mut self) {
        self.is_busy = false;
    }

    pub(super) fn is_busy(&self) -> bool {
        self.is_busy
    }

    /// Begins a transaction with `statement`, or with sqlx's default `BEGIN` if there is none.
    pub(super) async fn begin(&mut self, statement: Option<SqlStr>) -> sqlx::Result<()> {
        self.run(|connection| Box::pin(E::TransactionManager::begin(connection, statement))).await
    }

    pub(super) async fn commit(mut self) -> sqlx::Result<()> {
        if self.commits_in_a_group().await? {
            return self.end_in_group(true).await;
        }

        // The time that the disk takes says nothing about the action's pace.
        self.turn = None;
        self.run(|connection| Box::pin(E::TransactionManager::commit(connection))).await?;
        self.reset_session().await;
        Ok(())
    }

    pub(super) async fn rollback(mut self) -> sqlx::Result<()> {
        if self.group.is_some() {
            return self.end_in_group(false).await;
        }

        self.run(|connection| Box::pin(E::TransactionManager::rollback(connection))).await?;
        self.reset_session().await;
        Ok(())
    }

    /// Undoes the transaction's changes to the session.
    ///
    /// A failure is not returned, because the transaction has already ended. The statements then
    /// stay in `reset_statements`, which makes `drop` close the connection.
    async fn reset_session(&mut self) {
        if !self.reset_statements.is_empty()
            && self.send(AssertSqlSafe(self.reset_statements.join("; "))).await.is_ok()
        {
            self.reset_statements.clear();
        }
    }
}

impl<E: Engine> Drop for PooledConnection<E> {
    fn drop(&mut self) {
        self.turn = None;
        if let Some(group) = self.group.take() {
            return group.commit(mem::replace(self, Self::new(None)));
        }

        let Some(mut connection) = self.connection.take() else { return };
        if self.is_busy
            && let Some(stop_handle) = &self.stop_handle
        {
            E::stop_statement(stop_handle);
        }

        if self.is_busy || self.is_discarded || !self.reset_statements.is_empty() {
            // Dropping this future without polling it closes the socket and frees the pool's slot,
            // without waiting for the server.
            drop(connection.return_to_pool());
            return;
        }

        E::TransactionManager::start_rollback(&mut connection);
        let returning = MANAGED_BY_ENACT.scope((), connection.return_to_pool());
        spawn_if_running(async move {
            timeout(RELEASE_TIMEOUT, returning).await.ok();
        });
    }
}

#[allow(clippy::expect_used, reason = "nothing can use a value after it has been dropped")]
impl<E: Engine> Deref for PooledConnection<E> {
    type Target = E::Connection;

    fn deref(&self) -> &E::Connection {
        self.connection.as_ref().expect("only `drop` takes the connection")
    }
}

#[allow(clippy::expect_used, reason = "nothing can use a value after it has been dropped")]
impl<E: Engine> DerefMut for PooledConnection<E> {
    fn deref_mut(&mut self) -> &mut E::Connection {
        self.connection.as_mut().expect("only `drop` takes the connection")
    }
}

/// Returns whether this module, and not the app, is the code that is using the pool. The pool's
/// hooks skip their ping in that case, because Enact applies deadlines of its own.
#[cfg(any(feature = "mysql", feature = "postgres"))]
pub(super) fn is_managed_by_enact() -> bool {
    MANAGED_BY_ENACT.try_with(|()| ()).is_ok()
}
