//! A connection that Enact has taken from a pool, and how it gets back.
//!
//! sqlx returns a dropped connection to its pool by waiting, with no deadline, until the server has
//! finished whatever it was doing. An abandoned statement or a frozen server would keep that slot of
//! the pool for ever. Here a connection that is dropped in the middle of a statement is closed
//! instead, and any other gets a limited time to come back.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use futures_util::future::BoxFuture;
use sqlx::pool::PoolConnection;
use sqlx::{AssertSqlSafe, Pool, SqlSafeStr, SqlStr};
use sqlx_core::transaction::TransactionManager;
use tokio::time::{timeout, timeout_at};

use super::engine::{Engine, Statement};
use super::fault;
use super::level::spawn_if_running;
use super::time_limit::TimeLimit;

/// How long a server may take to roll a transaction back before its connection is closed.
pub(super) const RELEASE_TIME: Duration = Duration::from_secs(5);

tokio::task_local! {
    /// Set while this module takes a connection from a pool, or gives one back.
    static HAS_A_DEADLINE: ();
}

pub(crate) struct Pooled<E: Engine> {
    connection: PoolConnection<E>,
    /// What the engine needs in order to stop this connection's statement.
    pub(super) stopper: Option<E::Stopper>,
    /// Statements that undo what the transaction has changed in the session.
    pub(super) reset: Vec<String>,
    /// A statement has been sent, and its answer has not been read to the end.
    is_busy: bool,
}

impl<E: Engine> Pooled<E> {
    pub(super) async fn acquire(pool: &Pool<E>) -> sqlx::Result<Self> {
        let connection = HAS_A_DEADLINE.scope((), pool.acquire()).await?;
        Ok(Self { connection, stopper: None, reset: Vec::new(), is_busy: false })
    }

    /// Sends a statement, and waits for its answer until the current time limit.
    pub(super) async fn run<T>(
        &mut self,
        statement: impl FnOnce(&mut Self) -> BoxFuture<'_, sqlx::Result<T>>,
    ) -> sqlx::Result<T> {
        self.mark_as_busy()?;
        let answer = timeout_at(TimeLimit::current().deadline(), statement(self)).await;
        let answer = answer.map_err(|_| fault("a statement ran past its time limit"))?;
        self.mark_as_idle();
        answer
    }

    /// Sends SQL that has no parameters. It can be several statements.
    pub(super) async fn send(&mut self, sql: impl SqlSafeStr) -> sqlx::Result<()> {
        let statement = Statement::plain(sql);
        self.run(|connection| E::fetch_many(connection, statement)).await.map(drop)
    }

    /// Until [`mark_as_idle`](Self::mark_as_idle), dropping the connection stops its statement.
    pub(super) fn mark_as_busy(&mut self) -> sqlx::Result<()> {
        if self.is_busy {
            return Err(fault("an earlier statement on this connection was abandoned"));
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

    pub(super) async fn begin(&mut self, statement: Option<SqlStr>) -> sqlx::Result<()> {
        self.run(|connection| Box::pin(E::TransactionManager::begin(connection, statement))).await
    }

    pub(super) async fn commit(mut self) -> sqlx::Result<()> {
        self.run(|connection| Box::pin(E::TransactionManager::commit(connection))).await?;
        self.reset_the_session().await;
        Ok(())
    }

    pub(super) async fn rollback(mut self) -> sqlx::Result<()> {
        self.run(|connection| Box::pin(E::TransactionManager::rollback(connection))).await?;
        self.reset_the_session().await;
        Ok(())
    }

    /// The transaction has ended either way. If this fails, the connection is closed when dropped.
    async fn reset_the_session(&mut self) {
        if !self.reset.is_empty() && self.send(AssertSqlSafe(self.reset.join("; "))).await.is_ok() {
            self.reset.clear();
        }
    }
}

impl<E: Engine> Drop for Pooled<E> {
    fn drop(&mut self) {
        if self.is_busy
            && let Some(stopper) = self.stopper.take()
        {
            E::stop_statement(stopper);
        }
        if self.is_busy || !self.reset.is_empty() {
            // This closes the socket and frees the pool's slot, and waits for nothing.
            drop(self.connection.return_to_pool());
            return;
        }

        E::TransactionManager::start_rollback(&mut self.connection);
        let returning = HAS_A_DEADLINE.scope((), self.connection.return_to_pool());
        spawn_if_running(async move {
            timeout(RELEASE_TIME, returning).await.ok();
        });
    }
}

impl<E: Engine> Deref for Pooled<E> {
    type Target = E::Connection;

    fn deref(&self) -> &E::Connection {
        &self.connection
    }
}

impl<E: Engine> DerefMut for Pooled<E> {
    fn deref_mut(&mut self) -> &mut E::Connection {
        &mut self.connection
    }
}

/// For a pool's hooks: whether this module is the one that is using the pool, and not the app.
#[cfg(any(feature = "mysql", feature = "postgres"))]
pub(super) fn has_a_deadline() -> bool {
    HAS_A_DEADLINE.try_with(|()| ()).is_ok()
}
