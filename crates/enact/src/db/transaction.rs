//! Who begins and ends a level, and so answers for what it keeps.

use std::sync::Arc;
use std::{fmt, io, mem};

use sqlx::AssertSqlSafe;
use tokio::sync::OwnedMutexGuard;

use super::Access;
use super::database::{Database, PoolKind};
use super::engine::Engine;
use super::handle::Db;
pub(crate) use super::level::Deferred;
use super::level::{Level, Slot, gone, spawn_if_running};
use super::lock::LockId;
use super::open_transaction::OpenTransaction;
use super::time_limit::TimeLimit;
use crate::base::error::Result;

/// A transaction, or a savepoint in one. Dropping it rolls back the whole transaction.
pub(crate) struct Transaction<E: Engine> {
    pub(super) level: Arc<Level<E>>,
    parent: Option<Parent<E>>,
}

/// The enclosing level, locked until this one ends. Otherwise a sibling's rollback to its own
/// savepoint could take this level's work with it.
struct Parent<E: Engine> {
    level: Arc<Level<E>>,
    slot: OwnedMutexGuard<Slot<E>>,
}

/// The transaction that surrounds some code, which a call made there joins.
pub(crate) struct Enclosing<E: Engine>(pub(super) Arc<Level<E>>);

impl<E: Engine> Transaction<E> {
    /// A transaction that begins with its first statement, so that an unused one costs nothing.
    pub(crate) fn lazy(database: &Database<E>, access: Access) -> Self {
        Self::via(database, access, PoolKind::Primary)
    }

    /// Such a transaction in another pool.
    pub(crate) fn via(database: &Database<E>, access: Access, via: PoolKind) -> Self {
        Self { level: Arc::new(Level::root(database, access, via)), parent: None }
    }

    /// For a sign of life, which must not wait for a pool that slow calls have filled.
    pub(crate) fn auxiliary(database: &Database<E>) -> Self {
        Self::via(database, Access::Write, PoolKind::Auxiliary)
    }

    /// A savepoint in `enclosing`, or else a new transaction.
    pub(crate) async fn within(
        enclosing: Option<&Enclosing<E>>,
        database: &Database<E>,
        access: Access,
    ) -> sqlx::Result<Self> {
        let Some(Enclosing(parent)) = enclosing else { return Ok(Self::lazy(database, access)) };
        let mut slot = parent.lock().await?;
        let level = Arc::new(Box::pin(parent.nest(&mut slot, access)).await?);
        Ok(Self { level, parent: Some(Parent { level: parent.clone(), slot }) })
    }

    pub(crate) fn db(&self) -> Db<E> {
        Db::on(self.level.clone())
    }

    /// Begins now, and not with the first statement.
    pub(crate) async fn begin(&self) -> sqlx::Result<()> {
        self.level.open(&mut *self.level.lock().await?).await.map(drop)
    }

    /// Takes a named lock until the outermost transaction ends, and says whether it was free.
    pub(crate) async fn try_lock(&self, lock: LockId) -> sqlx::Result<bool> {
        let mut slot = self.level.lock().await?;
        let open = self.level.open(&mut slot).await?;
        let is_held =
            open.locks.contains(&lock) || open.connection.run(|it| E::try_lock(it, lock)).await?;
        open.locks.extend(is_held.then_some(lock));
        Ok(is_held)
    }

    /// Whether this transaction, or the one that it is a savepoint of, holds a named lock.
    pub(crate) async fn holds(&self, lock: LockId) -> sqlx::Result<bool> {
        let slot = self.level.lock().await?;
        Ok(matches!(&*slot, Slot::Open(open) if open.locks.contains(&lock)))
    }

    /// Lets a new transaction see what others commit until it has taken a lock. At a stricter level
    /// PostgreSQL would take its snapshot just before the lock.
    pub(crate) async fn use_read_committed(&self) -> sqlx::Result<()> {
        let mut slot = self.level.lock().await?;
        self.level.open(&mut slot).await?.send(E::READ_COMMITTED).await
    }

    /// Whether this can still be kept: no statement has failed in it.
    pub(crate) fn check_not_poisoned(&self) -> sqlx::Result<()> {
        self.level.check_not_poisoned()
    }

    /// Ends the outermost read transaction, and gives one that writes. Where the engine can, that
    /// has the same connection, which spares a round trip and a second wait for the pool.
    pub(crate) async fn then_write(self) -> sqlx::Result<Self> {
        let next = Self::lazy(&self.level.database, Access::Write);
        if let Some(begin_anew) = E::begin_anew(self.level.database.begin_options(Access::Write)) {
            let mut slot = self.level.lock().await?;
            self.check_not_poisoned()?;
            // Deferred work runs as this ends, and may need a connection itself.
            if !self.level.has_deferred()
                && let Slot::Open(_) = *slot
                && let Slot::Open(mut open) = mem::replace(&mut *slot, Slot::NotBegun)
            {
                open.begun_for = None;
                open.send(Some(AssertSqlSafe(begin_anew))).await?;
                *next.level.lock().await? = Slot::Open(open);
            }
        }
        self.commit().await.map(|()| next)
    }

    /// Ends with the work kept. A Read's level is rolled back all the same.
    pub(crate) async fn commit(self) -> sqlx::Result<()> {
        self.end(true, ()).await
    }

    /// Ends with the work undone. If that fails, the connection is given up, which undoes it too.
    pub(crate) async fn roll_back(self) {
        self.end(false, ()).await.ok();
    }

    /// Keeps the work if its outcome is good, and undoes it otherwise.
    pub(crate) async fn commit_or_roll_back<T>(self, outcome: Result<T>) -> Result<T> {
        self.end_and_release(outcome, ()).await
    }

    /// Like [`commit_or_roll_back`](Self::commit_or_roll_back), and drops `held` as soon as the transaction has ended. Deferred
    /// work runs after that, and so can take what was held.
    pub(crate) async fn end_and_release<T>(self, outcome: Result<T>, held: impl Send) -> Result<T> {
        let ended = self.end(outcome.is_ok(), held).await;
        let output = outcome?;
        ended?;
        Ok(output)
    }

    async fn end(mut self, keep: bool, held: impl Send) -> sqlx::Result<()> {
        let ended = self.settle(keep).await;
        drop(held);
        let deferred = self.hand_up_deferred(!keep || ended.is_err());
        drop(self);
        if !deferred.is_empty() {
            // A task of its own has none of the task-locals of the call that deferred the work.
            tokio::spawn(run_all(deferred)).await.ok();
        }
        ended
    }

    async fn settle(&mut self, keep: bool) -> sqlx::Result<()> {
        let slot = mem::replace(&mut *self.level.lock().await?, Slot::Gone);
        let check_not_poisoned = self.level.check_not_poisoned();
        let commit = keep && check_not_poisoned.is_ok() && self.level.access == Access::Write;
        match (slot, &mut self.parent) {
            (Slot::NotBegun, _) => {}
            (Slot::Gone, _) => return Err(gone()),
            (Slot::Open(open), None) if commit => {
                Box::pin(commit_in_time(open, &self.level.database)).await?;
            }
            (Slot::Open(open), None) if self.level.access == Access::Write => {
                let limit = TimeLimit::EachStatement(self.level.database.wait());
                Box::pin(limit.scope(open.connection.rollback())).await?;
            }
            // Dropping it sends the rollback, and no caller needs to wait for a Read's.
            (Slot::Open(_), None) => {}
            (Slot::Open(mut open), Some(parent)) => {
                // A nested call that has used up its own time must still leave its parent intact.
                let (level, limit) = (&self.level, time_to_end(&self.level.database));
                let leaving = async {
                    if !commit {
                        open.rewind(level.depth).await?;
                    }
                    open.release(level.depth).await?;
                    if level.read_only_from == Some(level.depth) {
                        open.send(E::ALLOW_WRITES).await?;
                    }
                    Ok::<_, sqlx::Error>(())
                };
                Box::pin(limit.scope(leaving)).await?;
                *parent.slot = Slot::Open(open);
            }
        }
        check_not_poisoned
    }

    /// Passes the deferred work to the enclosing level, and returns what has none to wait for.
    fn hand_up_deferred(&self, undone: bool) -> Vec<Deferred> {
        let deferred = self.level.take_deferred(undone);
        match &self.parent {
            Some(parent) => parent.level.defer(deferred),
            None => deferred,
        }
    }
}

impl<E: Engine> Drop for Transaction<E> {
    fn drop(&mut self) {
        self.level.abandon();
        let deferred = self.hand_up_deferred(true);
        if !deferred.is_empty() {
            spawn_if_running(run_all(deferred));
        }
    }
}

impl<E: Engine> Enclosing<E> {
    pub(crate) fn is_on_the_primary(&self) -> bool {
        matches!(self.0.via, PoolKind::Primary | PoolKind::Auxiliary)
    }

    /// Runs `work` after the outermost transaction has ended.
    pub(crate) async fn defer(&self, work: Deferred) {
        run_all(self.0.defer(vec![work])).await;
    }

    /// Awaits a nested write. If this future is dropped first, its owner cannot know whether the
    /// write happened, so the transaction can no longer be kept.
    pub(crate) async fn await_nested_write<T>(&self, nested: impl Future<Output = T>) -> T {
        struct PoisonOnDrop<'a, E: Engine>(Option<&'a Level<E>>);
        impl<E: Engine> Drop for PoisonOnDrop<'_, E> {
            fn drop(&mut self) {
                if let Some(level) = self.0 {
                    level.poison("a nested call was dropped before its end".to_owned());
                }
            }
        }
        let mut if_dropped = PoisonOnDrop(Some(&*self.0));
        let output = nested.await;
        if_dropped.0 = None;
        output
    }
}

impl<E: Engine> Clone for Enclosing<E> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// A commit that was sent and never answered. It may or may not have happened.
#[derive(Debug)]
struct CommitInDoubt(sqlx::Error);

impl fmt::Display for CommitInDoubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the commit was not answered, so its outcome is unknown ({})", self.0)
    }
}

impl std::error::Error for CommitInDoubt {}

pub(crate) fn is_a_commit_in_doubt(error: &sqlx::Error) -> bool {
    let sqlx::Error::Io(error) = error else { return false };
    error.get_ref().is_some_and(|cause| cause.is::<CommitInDoubt>())
}

/// Work that ends just before its deadline, or after it, still gets time to be kept or undone.
fn time_to_end<E: Engine>(database: &Database<E>) -> TimeLimit {
    TimeLimit::EachStatement(TimeLimit::current().remaining().max(database.wait()))
}

async fn commit_in_time<E: Engine>(
    open: OpenTransaction<E>,
    database: &Database<E>,
) -> sqlx::Result<()> {
    match time_to_end(database).scope(open.connection.commit()).await {
        answered @ (Ok(()) | Err(sqlx::Error::Database(_))) => answered,
        Err(error) => Err(io::Error::other(CommitInDoubt(error)).into()),
    }
}

async fn run_all(deferred: Vec<Deferred>) {
    for work in deferred {
        work.run().await;
    }
}
