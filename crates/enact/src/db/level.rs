//! One level of a transaction, which is either the transaction itself or a savepoint within it.
//!
//! All the levels of a transaction use one connection, and only the innermost level has it.

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use enact_guard::Dialect;
use futures_util::future::BoxFuture;
use tokio::sync::{Notify, OwnedMutexGuard};

use super::context::{Confinement, Sender};
use super::database::{Database, PoolKind, Requester};
use super::engine::Engine;
use super::group_commit::Pace;
use super::open_transaction::OpenTransaction;
use super::pooled::PooledConnection;
use super::shares::ShareKey;
use super::side_effects::{ChangeSet, SideEffects};
use super::variables::Variables;
use super::{Access, internal_error};
use crate::base::task::spawn_if_running;

/// The state that a [`Transaction`](super::transaction::Transaction) shares with its handles.
pub(super) struct Level<E: Engine> {
    pub(super) database: Database<E>,
    pub(super) access: Access,
    /// The number of savepoints down to this level. The transaction itself has depth 0.
    pub(super) depth: usize,
    pub(super) pool_kind: PoolKind,
    /// For a Read's level inside a write transaction, the depth of the first read-only savepoint.
    pub(super) read_only_from: Option<usize>,
    /// The call that owns this level, if it has been named.
    pub(super) owner: OnceLock<Owner>,
    /// Whose share of the pool the transaction counts against, if that has been named. Otherwise its
    /// first statement decides.
    pub(super) share_key: OnceLock<ShareKey>,
    /// This is set if the transaction may share its commit with others.
    pub(super) pace: OnceLock<Arc<Pace>>,
    /// Counts the statements and the nested calls, so that anyone can tell whether there has been one.
    pub(super) uses: AtomicUsize,
    /// The change set of the levels around this one.
    outer_change_set: Option<ChangeSet>,
    /// What has been done in this level, and in the savepoints that were released into it.
    pub(super) side_effects: parking_lot::Mutex<SideEffects>,
    /// The connection. Statements and nested calls take turns by locking this mutex.
    slot: Arc<tokio::sync::Mutex<ConnectionSlot<E>>>,
    /// The reason why this level can no longer be committed, if there is one.
    poisoned: OnceLock<String>,
    /// Tells a running statement that its transaction has been dropped.
    abandoned: Notify,
    /// The work that waits for the transaction to end. This is `None` once the level has ended.
    deferred: parking_lot::Mutex<Option<Vec<Deferred>>>,
}

/// What the app's table rules need to know about the call that owns a transaction.
#[derive(Clone, Default)]
pub(crate) struct Owner {
    /// The tenant to which the call is confined, as a SQL literal.
    pub(crate) tenant: Option<Arc<str>>,
    pub(crate) change_set: Option<ChangeSet>,
}

/// The place where a level holds its connection.
///
/// A nested level takes the connection out of its parent's slot, and puts it back only if the
/// nested level ends normally. A nested level that is dropped midway therefore leaves its parent
/// with nothing to commit.
pub(super) enum ConnectionSlot<E: Engine> {
    /// The transaction has had no statement yet, so it has no connection.
    NotBegun,
    Open(Box<OpenTransaction<E>>),
    /// A nested level has the connection, or the connection has been released.
    Gone,
}

/// A closure that sends one statement on a connection.
pub(super) trait SendStatement<E: Engine, T>:
    FnOnce(&mut PooledConnection<E>) -> BoxFuture<'_, sqlx::Result<T>> + Send + 'static
{
}

impl<E: Engine, T, F> SendStatement<E, T> for F where
    F: FnOnce(&mut PooledConnection<E>) -> BoxFuture<'_, sqlx::Result<T>> + Send + 'static
{
}

/// Work that runs after the outermost transaction has ended. Its closure receives `true` if the
/// level that deferred it was rolled back.
pub(crate) struct Deferred {
    pub(super) rolled_back: bool,
    work: Box<dyn FnOnce(bool) -> BoxFuture<'static, ()> + Send>,
}

impl Deferred {
    pub(crate) fn new(work: impl FnOnce(bool) -> BoxFuture<'static, ()> + Send + 'static) -> Self {
        Self { rolled_back: false, work: Box::new(work) }
    }

    pub(crate) async fn run(self) {
        (self.work)(self.rolled_back).await;
    }
}

impl<E: Engine> Level<E> {
    /// Creates the outermost level. The transaction begins with its first statement.
    pub(super) fn root(database: &Database<E>, access: Access, pool_kind: PoolKind) -> Self {
        Self {
            database: database.clone(),
            access,
            depth: 0,
            pool_kind,
            read_only_from: None,
            owner: OnceLock::new(),
            share_key: OnceLock::new(),
            pace: OnceLock::new(),
            uses: AtomicUsize::new(0),
            outer_change_set: None,
            side_effects: Default::default(),
            slot: Arc::new(ConnectionSlot::NotBegun.into()),
            poisoned: OnceLock::new(),
            abandoned: Notify::new(),
            deferred: Some(Vec::new()).into(),
        }
    }

    /// Creates a savepoint in this level. The new level takes the connection out of `slot`.
    pub(super) async fn nest(
        &self,
        slot: &mut ConnectionSlot<E>,
        access: Access,
    ) -> sqlx::Result<Self> {
        let mut open = self.take(slot).await?;
        let depth = self.depth + 1;
        let mut read_only_from = self.read_only_from;

        open.create_savepoint(depth).await?;
        if (self.access, access) == (Access::Write, Access::Read) {
            open.send(E::FORBID_WRITES).await?;
            read_only_from = Some(depth);
        }

        let slot = Arc::new(ConnectionSlot::Open(open).into());
        Ok(Self {
            depth,
            read_only_from,
            outer_change_set: self.change_set().cloned(),
            slot,
            ..Self::root(&self.database, access, self.pool_kind)
        })
    }

    pub(super) fn count_use(&self) {
        self.uses.fetch_add(1, Ordering::Relaxed);
    }

    /// Locks the slot, after waiting for any statement or nested call that is using the connection.
    pub(super) async fn lock(&self) -> sqlx::Result<OwnedMutexGuard<ConnectionSlot<E>>> {
        self.count_use();
        if let Ok(slot) = self.slot.clone().try_lock_owned() {
            return Ok(slot);
        }

        let what = "another statement or nested call of the same transaction";
        Box::pin(self.database.with_wait_limit(what, self.slot.clone().lock_owned())).await
    }

    /// Returns the open transaction in `slot`, and begins it if this is its first use.
    pub(super) async fn open<'s>(
        &self,
        slot: &'s mut ConnectionSlot<E>,
    ) -> sqlx::Result<&'s mut OpenTransaction<E>> {
        self.open_for(slot, None).await
    }

    /// Returns the change set in which this level's changes are recorded, if they are.
    pub(super) fn change_set(&self) -> Option<&ChangeSet> {
        let own = self.owner.get().and_then(|owner| owner.change_set.as_ref());
        own.or(self.outer_change_set.as_ref())
    }

    /// Returns the variables that the level's own call needs.
    pub(super) fn variables_of_owner(&self) -> Variables {
        let tenant = self.owner.get().and_then(|owner| owner.tenant.clone());
        Variables { tenant, change_set: self.change_set().map(|set| set.id) }
    }

    /// Returns the connection, ready for a statement from `sender`. The app's `begin` hook has run
    /// for the statement's call, and the variables describe that call.
    pub(super) async fn connection_for<'o>(
        &self,
        open: &'o mut OpenTransaction<E>,
        sender: &Sender<'_, E>,
        access: Access,
    ) -> sqlx::Result<&'o mut PooledConnection<E>> {
        open.connection(sender.context).await?;
        if let Some((variables, rules)) =
            self.variables_for(sender, access).zip(self.database.table_rules())
            && !(rules.are_verified() && open.has_variables(&variables))
        {
            Box::pin(open.set_variables(variables, rules)).await?;
        }
        Ok(&mut open.connection)
    }

    /// Returns the variables that a statement needs, or `None` if their values make no difference
    /// to it.
    fn variables_for(&self, sender: &Sender<'_, E>, access: Access) -> Option<Variables> {
        self.database.table_rules()?;

        // Only PostgreSQL and the read connections of SQLite can confine a read.
        let have_an_effect = match E::DIALECT {
            Dialect::Postgres => true,
            Dialect::Sqlite => access == Access::Write || self.read_only_from.is_none(),
            _ => access == Access::Write,
        };
        let needs_no_tenant =
            matches!(sender.confinement, Confinement::Lifted | Confinement::SelfConfined);
        let is_enacts_own = sender.context.is_none() && !needs_no_tenant;
        if !have_an_effect || is_enacts_own || sender.confinement == Confinement::Exempt {
            return None;
        }

        let confined = sender.context.filter(|_| !needs_no_tenant);
        let without_transaction = || sender.context?.change_set.get().copied();
        Some(Variables {
            tenant: confined.and_then(|context| context.tenant.clone()),
            change_set: self.change_set().map(|set| set.id).or_else(without_transaction),
        })
    }

    /// Works like [`open`](Self::open). A transaction that begins now starts with the variables that
    /// the statement from `sender` needs.
    async fn open_for<'s>(
        &self,
        slot: &'s mut ConnectionSlot<E>,
        sender: Option<&Sender<'_, E>>,
    ) -> sqlx::Result<&'s mut OpenTransaction<E>> {
        self.check_not_poisoned()?;
        if let ConnectionSlot::NotBegun = slot {
            let variables = sender.and_then(|sender| self.variables_for(sender, self.access));
            let variables = variables.unwrap_or_else(|| self.variables_of_owner());
            let share_key = self.share_key.get().or_else(|| sender?.context?.share_key.as_ref());

            // Without the box, every statement's future would contain this large future, and would
            // be more expensive to move.
            let requester = Requester { share_key, pace: self.pace.get() };
            let begun = self.database.begin(self.access, self.pool_kind, variables, requester);
            *slot = ConnectionSlot::Open(Box::new(Box::pin(begun).await?));
        }

        match slot {
            ConnectionSlot::Open(open) => Ok(open),
            _ => Err(transaction_gone_error()),
        }
    }

    /// Runs one statement. An error poisons the level on every engine, as it would on PostgreSQL.
    pub(super) async fn run<T>(
        &self,
        sender: &Sender<'_, E>,
        statement: impl SendStatement<E, T>,
    ) -> sqlx::Result<T> {
        let poison = |error: &sqlx::Error| self.poison_with(error);

        // The lock is held until an error has poisoned the level, so that no commit can happen
        // between the failure and the poisoning.
        let mut slot = self.lock().await.inspect_err(poison)?;
        let open = self.open_for(&mut slot, Some(sender)).await.inspect_err(poison)?;
        let sending =
            async { self.connection_for(open, sender, self.access).await?.run(statement).await };

        let outcome = tokio::select! {
            biased;
            outcome = sending => outcome,
            () = self.abandoned.notified() => Err(transaction_gone_error()),
        };

        if open.connection.is_busy() {
            // The statement was abandoned or timed out. Dropping the connection stops it.
            *slot = ConnectionSlot::Gone;
        }
        outcome.inspect_err(poison)
    }

    /// Runs a nested Read's write to a listed table in the surrounding write transaction, so that
    /// rolling back the Read does not undo it.
    ///
    /// `first` is the depth of the Read's first savepoint. The Read's savepoints contain no changes
    /// that must survive, so this rolls them back, runs the statement, and creates them again.
    pub(super) async fn run_in_outer_write<T>(
        &self,
        first: usize,
        sender: &Sender<'_, E>,
        statement: impl SendStatement<E, T>,
    ) -> sqlx::Result<T> {
        let mut slot = self.lock().await?;
        let mut open = self.take(&mut slot).await?;

        open.roll_back_to_savepoint(first).await?;
        open.send(E::ALLOW_WRITES).await?;

        let connection = self.connection_for(&mut open, sender, Access::Write).await?;
        let outcome = connection.run(statement).await;
        if outcome.is_ok() {
            open.release_savepoint(first).await?;
            open.create_savepoint(first).await?;
        } else {
            open.roll_back_to_savepoint(first).await?;
        }

        open.send(E::FORBID_WRITES).await?;
        for depth in first + 1..=self.depth {
            open.create_savepoint(depth).await?;
        }

        *slot = ConnectionSlot::Open(open);
        outcome
    }

    /// Takes the open transaction out of `slot`, and begins it first if necessary.
    async fn take(&self, slot: &mut ConnectionSlot<E>) -> sqlx::Result<Box<OpenTransaction<E>>> {
        self.open(slot).await?;
        match mem::replace(slot, ConnectionSlot::Gone) {
            ConnectionSlot::Open(open) => Ok(open),
            _ => Err(transaction_gone_error()),
        }
    }

    fn poison_with(&self, error: &sqlx::Error) {
        self.poison(format!("a statement failed ({error})"));
    }

    /// Makes every later statement and the commit of this level fail. The first reason is recorded.
    pub(super) fn poison(&self, reason: String) {
        self.poisoned.get_or_init(|| reason);
    }

    pub(super) fn check_not_poisoned(&self) -> sqlx::Result<()> {
        let to_error =
            |reason| internal_error(format!("the transaction cannot go on, since {reason}"));
        self.poisoned.get().map_or(Ok(()), |reason| Err(to_error(reason)))
    }

    /// Stores `work` until this level ends. If the level has already ended, this returns the work,
    /// marked as rolled back, for the caller to run.
    pub(super) fn defer(&self, work: Vec<Deferred>) -> Vec<Deferred> {
        match &mut *self.deferred.lock() {
            Some(deferred) => {
                deferred.extend(work);
                Vec::new()
            }
            None => work.into_iter().map(|work| Deferred { rolled_back: true, ..work }).collect(),
        }
    }

    pub(super) fn has_deferred(&self) -> bool {
        self.deferred.lock().as_ref().is_some_and(|deferred| !deferred.is_empty())
    }

    /// Takes the deferred work from a level that is ending. If `rolled_back` is true, all of the
    /// work is marked as rolled back.
    pub(super) fn take_deferred(&self, rolled_back: bool) -> Vec<Deferred> {
        let deferred = self.deferred.lock().take().into_iter().flatten();
        deferred
            .map(|work| Deferred { rolled_back: work.rolled_back || rolled_back, ..work })
            .collect()
    }

    /// Stops any running statement and drops the connection, which rolls the transaction back.
    pub(super) fn abandon(&self) {
        let slot = self.slot.clone();
        match self.slot.try_lock() {
            Ok(mut free) => *free = ConnectionSlot::Gone,
            Err(_) => {
                self.abandoned.notify_one();
                spawn_if_running(async move { *slot.lock().await = ConnectionSlot::Gone });
            }
        }
    }
}

/// Returns the error for using a level that no longer has its connection.
pub(super) fn transaction_gone_error() -> sqlx::Error {
    internal_error("the transaction has ended, or a nested call was dropped before its end")
}
