//! Begins and ends transactions and savepoints, and decides whether their work is committed.

use std::sync::Arc;
use std::{fmt, io, mem};

use sqlx::AssertSqlSafe;
use tokio::sync::OwnedMutexGuard;

use super::Access;
use super::database::{Database, PoolKind};
use super::engine::Engine;
use super::group_commit::{NotCommitted, Pace};
use super::handle::Db;
use super::level::{ConnectionSlot, Level, transaction_gone_error};
pub(crate) use super::level::{Deferred, Owner};
use super::lock::LockId;
use super::open_transaction::OpenTransaction;
use super::shares::ShareKey;
use super::side_effects::{ChangeSet, SideEffects};
use super::time_limit::TimeLimit;
use crate::base::error::Result;
use crate::base::task::{spawn, spawn_if_running};

/// A transaction, or a savepoint in one. Dropping either kind before it has ended rolls back the
/// whole transaction.
pub(crate) struct Transaction<E: Engine> {
    pub(super) level: Arc<Level<E>>,
    parent: Option<Parent<E>>,
}

/// The level that encloses a savepoint. It stays locked until the savepoint ends, because otherwise
/// a sibling that rolls back to its own savepoint could undo this savepoint's work too.
struct Parent<E: Engine> {
    level: Arc<Level<E>>,
    slot: OwnedMutexGuard<ConnectionSlot<E>>,
}

/// The transaction that surrounds the running code. A call made from that code joins it.
pub(crate) struct EnclosingTransaction<E: Engine>(pub(super) Arc<Level<E>>);

impl<E: Engine> Transaction<E> {
    /// Creates a transaction that begins with its first statement, so that an unused transaction
    /// costs nothing.
    pub(crate) fn lazy(database: &Database<E>, access: Access) -> Self {
        Self::on_pool(database, access, PoolKind::Primary)
    }

    /// Creates a [`lazy`](Self::lazy) transaction on the given pool.
    pub(crate) fn on_pool(database: &Database<E>, access: Access, pool_kind: PoolKind) -> Self {
        Self { level: Arc::new(Level::root(database, access, pool_kind)), parent: None }
    }

    /// Creates a write transaction on the auxiliary pool. This is for work such as renewing a
    /// lease, which must not wait for a pool that slow calls have filled.
    pub(crate) fn auxiliary(database: &Database<E>) -> Self {
        Self::on_pool(database, Access::Write, PoolKind::Auxiliary)
    }

    /// Creates a savepoint in `enclosing`, or a new transaction if `enclosing` is `None`.
    pub(crate) async fn within(
        enclosing: Option<&EnclosingTransaction<E>>,
        database: &Database<E>,
        access: Access,
    ) -> sqlx::Result<Self> {
        let Some(EnclosingTransaction(parent)) = enclosing else {
            return Ok(Self::lazy(database, access));
        };

        let mut slot = parent.lock().await?;
        let level = Arc::new(Box::pin(parent.nest(&mut slot, access)).await?);
        Ok(Self { level, parent: Some(Parent { level: parent.clone(), slot }) })
    }

    /// Returns a handle whose statements run in this transaction.
    pub(crate) fn db(&self) -> Db<E> {
        Db::on(self.level.clone())
    }

    /// Names the call that owns this transaction or savepoint. A transaction that has not begun yet
    /// sends that call's variables together with its `BEGIN`.
    pub(crate) fn set_owner(&self, owner: Owner) {
        self.level.owner.get_or_init(|| owner);
    }

    /// Names the tenant for whom a transaction that has not begun will take its connection.
    pub(crate) fn with_share_key(self, key: Option<&ShareKey>) -> Self {
        if let Some(key) = key {
            self.level.share_key.get_or_init(|| key.clone());
        }
        self
    }

    /// Lets a write transaction that has not begun share its commit, if the app groups commits. `pace`
    /// must be the same for all the transactions that do the same work.
    pub(crate) fn allow_group_commit(&self, pace: &Arc<Pace>) {
        self.level.pace.get_or_init(|| pace.clone());
    }

    /// Makes an outermost read transaction count against a tenant's share of the pool from now on.
    ///
    /// If the tenant has no share left, the transaction gives its connection up. Its next statement
    /// then waits for a share, and begins the transaction again.
    pub(crate) async fn charge_to(&self, key: &ShareKey) -> sqlx::Result<()> {
        let Level { database, access, pool_kind, share_key, .. } = &*self.level;
        share_key.get_or_init(|| key.clone());

        let mut slot = self.level.lock().await?;
        if let ConnectionSlot::Open(open) = &mut *slot
            && open.connection.share.is_none()
            && let Some(shares) = database.shares_of(*access, *pool_kind)
        {
            match shares.try_take(key) {
                Some(share) => open.connection.share = Some(share),
                None => *slot = ConnectionSlot::NotBegun,
            }
        }
        Ok(())
    }

    /// Makes a read transaction that has not begun start with the tenant that `route_key` probably
    /// names.
    pub(crate) fn guess_tenant(&self, route_key: &str) {
        let guesses = self.level.database.table_rules().and_then(|it| it.tenant_guesses.as_ref());
        if let Some(tenant) = guesses.and_then(|guesses| guesses.get(route_key)) {
            self.set_owner(Owner { tenant: Some(tenant), change_set: None });
        }
    }

    /// Returns the side effects that have been noted in this level, and forgets them.
    pub(crate) fn take_side_effects(&self) -> SideEffects {
        mem::take(&mut self.level.side_effects.lock())
    }

    /// Begins the transaction now, instead of at its first statement.
    pub(crate) async fn begin(&self) -> sqlx::Result<()> {
        self.level.open(&mut *self.level.lock().await?).await.map(drop)
    }

    /// Tries to take a named lock until the outermost transaction ends. Returns whether the
    /// transaction now holds the lock.
    pub(crate) async fn try_lock(&self, lock: LockId) -> sqlx::Result<bool> {
        let mut slot = self.level.lock().await?;
        let open = self.level.open(&mut slot).await?;

        let is_held = open.locks.contains(&lock)
            || open.connection.run(|connection| E::try_lock(connection, lock)).await?;
        open.locks.extend(is_held.then_some(lock));
        Ok(is_held)
    }

    /// Returns whether this transaction, or the transaction that it is a savepoint of, holds a
    /// named lock.
    pub(crate) async fn holds(&self, lock: LockId) -> sqlx::Result<bool> {
        let slot = self.level.lock().await?;
        Ok(matches!(&*slot, ConnectionSlot::Open(open) if open.locks.contains(&lock)))
    }

    /// Switches a new transaction to `READ COMMITTED`, so that it sees everything that was
    /// committed before it took a lock. At a stricter isolation level, PostgreSQL would take its
    /// snapshot just before the lock.
    pub(crate) async fn use_read_committed(&self) -> sqlx::Result<()> {
        let mut slot = self.level.lock().await?;
        self.level.open(&mut slot).await?.send(E::READ_COMMITTED).await
    }

    /// Checks that this transaction can still be committed, which it cannot after a failed
    /// statement.
    pub(crate) fn check_not_poisoned(&self) -> sqlx::Result<()> {
        self.level.check_not_poisoned()
    }

    /// Ends this outermost read transaction, and returns a write transaction.
    ///
    /// If the engine allows it, the new transaction reuses the connection, which saves a round trip
    /// and a second wait for the pool.
    pub(crate) async fn into_write_transaction(self, owner: Owner) -> sqlx::Result<Self> {
        let next = Self::lazy(&self.level.database, Access::Write);
        let next = next.with_share_key(self.level.share_key.get());
        next.set_owner(owner);

        let variables = next.level.variables_of_owner();
        let options = self.level.database.begin_options(Access::Write, &variables);
        if let Some(sql) = E::rollback_and_begin_sql(options) {
            let mut slot = self.level.lock().await?;
            self.check_not_poisoned()?;

            // Deferred work runs when the read transaction ends, and may need a connection itself.
            // The connection is therefore reused only if there is no such work.
            if !self.level.has_deferred()
                && let ConnectionSlot::Open(_) = *slot
                && let ConnectionSlot::Open(mut open) =
                    mem::replace(&mut *slot, ConnectionSlot::NotBegun)
            {
                open.send(Some(AssertSqlSafe(sql))).await?;
                let open = Box::new(OpenTransaction::new(open.connection, variables));
                *next.level.lock().await? = ConnectionSlot::Open(open);
            }
        }

        self.commit().await.map(|()| next)
    }

    /// Commits the transaction or releases the savepoint. A read-only level is always rolled back
    /// instead.
    pub(crate) async fn commit(self) -> sqlx::Result<()> {
        self.end(true, ()).await
    }

    /// Rolls back the transaction or the savepoint. If that fails, the connection is dropped, which
    /// also undoes the work.
    pub(crate) async fn roll_back(self) {
        self.end(false, ()).await.ok();
    }

    /// Commits if `outcome` is `Ok`, and rolls back otherwise. Returns `outcome`, unless the commit
    /// fails.
    pub(crate) async fn commit_or_roll_back<T>(self, outcome: Result<T>) -> Result<T> {
        self.end_and_release(outcome, ()).await
    }

    /// Works like [`commit_or_roll_back`](Self::commit_or_roll_back), and drops `held` as soon as
    /// the transaction has ended. Deferred work runs after that, so it can acquire whatever `held`
    /// was holding, such as a permit.
    pub(crate) async fn end_and_release<T>(self, outcome: Result<T>, held: impl Send) -> Result<T> {
        match (self.end(outcome.is_ok(), held).await, outcome) {
            (Err(error), Ok(_)) => Err(error.into()),
            // A refusal may rest on the work of a group, which has now been undone.
            (Err(error), Err(_)) if wraps::<NotCommitted>(&error) => Err(error.into()),
            (_, outcome) => outcome,
        }
    }

    /// Commits or rolls back, drops `held`, and then runs the deferred work that is due.
    async fn end(mut self, wants_commit: bool, held: impl Send) -> sqlx::Result<()> {
        let ended = self.send_commit_or_rollback(wants_commit).await;
        drop(held);

        let deferred = self.pass_deferred_to_parent(!wants_commit || ended.is_err());
        drop(self);

        if !deferred.is_empty() {
            // A separate task has none of the task-locals of the call that deferred the work.
            spawn(run_all(deferred)).await.ok();
        }
        ended
    }

    /// Sends the statements that end this level. A savepoint then returns the connection to its
    /// parent. Fails if the level was poisoned, in which case it is rolled back.
    async fn send_commit_or_rollback(&mut self, wants_commit: bool) -> sqlx::Result<()> {
        let slot = mem::replace(&mut *self.level.lock().await?, ConnectionSlot::Gone);
        let not_poisoned = self.level.check_not_poisoned();
        let commit = wants_commit && not_poisoned.is_ok() && self.level.access == Access::Write;

        match (slot, &mut self.parent) {
            (ConnectionSlot::NotBegun, _) => {}
            (ConnectionSlot::Gone, _) => return Err(transaction_gone_error()),
            (ConnectionSlot::Open(open), None) if commit => {
                Box::pin(commit_with_time_limit(*open, &self.level.database)).await?;
            }
            (ConnectionSlot::Open(open), None) if self.level.access == Access::Write => {
                let limit = TimeLimit::EachStatement(self.level.database.wait());
                Box::pin(limit.scope(open.connection.rollback())).await?;
            }
            // Dropping the connection sends the rollback, and no caller needs to wait for the
            // rollback of a Read.
            (ConnectionSlot::Open(_), None) => {}
            (ConnectionSlot::Open(mut open), Some(parent)) => {
                // A nested call that has used up its own time must still leave its parent intact.
                let level = &self.level;
                let limit = time_limit_for_ending(&self.level.database);
                let end_savepoint = async {
                    if !commit {
                        open.roll_back_to_savepoint(level.depth).await?;
                    }
                    open.release_savepoint(level.depth).await?;
                    if level.read_only_from == Some(level.depth) {
                        open.send(E::ALLOW_WRITES).await?;
                    }
                    Ok::<_, sqlx::Error>(())
                };
                Box::pin(limit.scope(end_savepoint)).await?;
                *parent.slot = ConnectionSlot::Open(open);

                if commit {
                    let side_effects = mem::take(&mut *self.level.side_effects.lock());
                    parent.level.side_effects.lock().add(side_effects);
                }
            }
        }

        not_poisoned
    }

    /// Passes the deferred work to the enclosing level. Returns the work that must run now, because
    /// no open level encloses this one.
    fn pass_deferred_to_parent(&self, rolled_back: bool) -> Vec<Deferred> {
        let deferred = self.level.take_deferred(rolled_back);
        match &self.parent {
            Some(parent) => parent.level.defer(deferred),
            None => deferred,
        }
    }
}

impl<E: Engine> Drop for Transaction<E> {
    fn drop(&mut self) {
        self.level.abandon();
        let deferred = self.pass_deferred_to_parent(true);
        if !deferred.is_empty() {
            spawn_if_running(run_all(deferred));
        }
    }
}

impl<E: Engine> EnclosingTransaction<E> {
    /// Returns whether the transaction is on the main database, and not on a replica or on the
    /// analytics pool.
    pub(crate) fn is_on_primary(&self) -> bool {
        matches!(self.0.pool_kind, PoolKind::Primary | PoolKind::Auxiliary)
    }

    /// Returns the change set in which the transaction's changes are recorded, if they are.
    pub(crate) fn change_set(&self) -> Option<&ChangeSet> {
        self.0.change_set()
    }

    /// Runs `work` after the outermost transaction has ended.
    pub(crate) async fn defer(&self, work: Deferred) {
        run_all(self.0.defer(vec![work])).await;
    }

    /// Awaits a nested call that writes. If this future is dropped before the call ends, the outer
    /// code cannot know whether the write happened, so the transaction is poisoned.
    pub(crate) async fn await_nested_write<T>(&self, nested: impl Future<Output = T>) -> T {
        struct PoisonOnDrop<'a, E: Engine>(Option<&'a Level<E>>);
        impl<E: Engine> Drop for PoisonOnDrop<'_, E> {
            fn drop(&mut self) {
                if let Some(level) = self.0 {
                    level.poison("a nested call was dropped before its end".to_owned());
                }
            }
        }

        let mut poison_guard = PoisonOnDrop(Some(&*self.0));
        let output = nested.await;
        poison_guard.0 = None;
        output
    }
}

impl<E: Engine> Clone for EnclosingTransaction<E> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// The error for a commit that was sent but got no response. The commit may or may not have
/// happened.
#[derive(Debug)]
struct CommitInDoubt(sqlx::Error);

impl fmt::Display for CommitInDoubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the commit was not answered, so its outcome is unknown ({})", self.0)
    }
}

impl std::error::Error for CommitInDoubt {}

/// Returns whether `error` comes from a commit whose outcome is unknown.
pub(crate) fn is_commit_in_doubt(error: &sqlx::Error) -> bool {
    wraps::<CommitInDoubt>(error)
}

/// `sqlx::Error` has no variant for another library's errors, so Enact's own are wrapped as I/O errors.
fn wraps<T: std::error::Error + 'static>(error: &sqlx::Error) -> bool {
    let sqlx::Error::Io(error) = error else { return false };
    error.get_ref().is_some_and(|cause| cause.is::<T>())
}

/// Returns the time limit for a commit or a rollback. Work that finishes just before its deadline,
/// or after it, still gets at least [`Database::wait`] for this.
fn time_limit_for_ending<E: Engine>(database: &Database<E>) -> TimeLimit {
    TimeLimit::EachStatement(TimeLimit::current().remaining().max(database.wait()))
}

/// Commits within [`time_limit_for_ending`]. Any failure other than an error from the server
/// becomes a [`CommitInDoubt`].
async fn commit_with_time_limit<E: Engine>(
    open: OpenTransaction<E>,
    database: &Database<E>,
) -> sqlx::Result<()> {
    match time_limit_for_ending(database).scope(open.connection.commit()).await {
        known_outcome @ (Ok(()) | Err(sqlx::Error::Database(_))) => known_outcome,
        Err(error) if wraps::<NotCommitted>(&error) => Err(error),
        Err(error) => Err(io::Error::other(CommitInDoubt(error)).into()),
    }
}

async fn run_all(deferred: Vec<Deferred>) {
    for work in deferred {
        work.run().await;
    }
}
