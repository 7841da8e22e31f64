//! One level of a transaction: the transaction itself, or a savepoint within it.

use std::mem;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use tokio::sync::{Notify, OwnedMutexGuard};

use super::context::DbContext;
use super::database::{Database, PoolKind};
use super::engine::Engine;
use super::open_transaction::OpenTransaction;
use super::pooled::Pooled;
use super::{Access, fault};

pub(super) struct Level<E: Engine> {
    pub(super) database: Database<E>,
    pub(super) access: Access,
    pub(super) depth: usize,
    pub(super) via: PoolKind,
    /// For a Read's level in a write transaction, the depth from which on it is read-only.
    pub(super) read_only_from: Option<usize>,
    slot: Arc<tokio::sync::Mutex<Slot<E>>>,
    /// Why this level can no longer be kept.
    poisoned: OnceLock<String>,
    /// Tells a running statement that its transaction has been dropped.
    abandoned: Notify,
    /// `None` once the level has ended.
    deferred: parking_lot::Mutex<Option<Vec<Deferred>>>,
}

/// Where a level keeps the connection. A nested level takes it away and gives it back only when
/// it ends in order, so one that is dropped midway leaves its parent nothing to commit.
pub(super) enum Slot<E: Engine> {
    NotBegun,
    Open(OpenTransaction<E>),
    Gone,
}

/// What sends one statement.
pub(super) trait Sender<E: Engine, T>:
    FnOnce(&mut Pooled<E>) -> BoxFuture<'_, sqlx::Result<T>> + Send + 'static
{
}

impl<E: Engine, T, F> Sender<E, T> for F where
    F: FnOnce(&mut Pooled<E>) -> BoxFuture<'_, sqlx::Result<T>> + Send + 'static
{
}

/// Work that waits for the outermost transaction to end, and is told if its part was undone.
pub(crate) struct Deferred {
    pub(super) undone: bool,
    work: Box<dyn FnOnce(bool) -> BoxFuture<'static, ()> + Send>,
}

impl Deferred {
    pub(crate) fn new(work: impl FnOnce(bool) -> BoxFuture<'static, ()> + Send + 'static) -> Self {
        Self { undone: false, work: Box::new(work) }
    }

    pub(crate) async fn run(self) {
        (self.work)(self.undone).await;
    }
}

impl<E: Engine> Level<E> {
    /// The outermost level, which begins with its first statement.
    pub(super) fn root(database: &Database<E>, access: Access, via: PoolKind) -> Self {
        Self {
            database: database.clone(),
            access,
            depth: 0,
            via,
            read_only_from: None,
            slot: Arc::new(Slot::NotBegun.into()),
            poisoned: OnceLock::new(),
            abandoned: Notify::new(),
            deferred: Some(Vec::new()).into(),
        }
    }

    /// A savepoint in this level, which takes its connection out of `slot`.
    pub(super) async fn nest(&self, slot: &mut Slot<E>, access: Access) -> sqlx::Result<Self> {
        let (mut open, depth) = (self.take(slot).await?, self.depth + 1);
        let mut read_only_from = self.read_only_from;
        open.save(depth).await?;
        if (self.access, access) == (Access::Write, Access::Read) {
            open.send(E::FORBID_WRITES).await?;
            read_only_from = Some(depth);
        }
        let slot = Arc::new(Slot::Open(open).into());
        Ok(Self { depth, read_only_from, slot, ..Self::root(&self.database, access, self.via) })
    }

    /// Waits for the statement or nested call that is using the connection.
    pub(super) async fn lock(&self) -> sqlx::Result<OwnedMutexGuard<Slot<E>>> {
        if let Ok(slot) = self.slot.clone().try_lock_owned() {
            return Ok(slot);
        }
        let what = "another statement or nested call of the same transaction";
        Box::pin(self.database.with_wait_limit(what, self.slot.clone().lock_owned())).await
    }

    /// The open transaction in `slot`, begun now if this is its first use.
    pub(super) async fn open<'s>(
        &self,
        slot: &'s mut Slot<E>,
    ) -> sqlx::Result<&'s mut OpenTransaction<E>> {
        self.check_not_poisoned()?;
        if let Slot::NotBegun = slot {
            // Boxed, or every statement's future would have room for it, and be copied with it.
            *slot = Slot::Open(Box::pin(self.database.begin(self.access, self.via)).await?);
        }
        match slot {
            Slot::Open(open) => Ok(open),
            _ => Err(gone()),
        }
    }

    /// Runs one statement. An error spoils the level, as it would on PostgreSQL.
    pub(super) async fn run<T>(
        &self,
        context: Option<&Arc<DbContext<E>>>,
        statement: impl Sender<E, T>,
    ) -> sqlx::Result<T> {
        let poison = |error: &sqlx::Error| self.poison_with(error);
        // The lock is held until the level is spoiled, so that no commit can slip in between.
        let mut slot = self.lock().await.inspect_err(poison)?;
        let open = self.open(&mut slot).await.inspect_err(poison)?;
        let outcome = tokio::select! {
            biased;
            outcome = async { open.connection(context).await?.run(statement).await } => outcome,
            () = self.abandoned.notified() => Err(gone()),
        };
        if open.connection.is_busy() {
            // Nobody waits for the statement any longer, and giving the connection up is what stops it.
            *slot = Slot::Gone;
        }
        outcome.inspect_err(poison)
    }

    /// Runs one statement in the write transaction around this Read's level, whose savepoints start
    /// at `first`. They hold nothing to keep, so they are given up and made again after it.
    pub(super) async fn run_beneath<T>(
        &self,
        first: usize,
        context: Option<&Arc<DbContext<E>>>,
        statement: impl Sender<E, T>,
    ) -> sqlx::Result<T> {
        let mut slot = self.lock().await?;
        let mut open = self.take(&mut slot).await?;
        open.rewind(first).await?;
        open.send(E::ALLOW_WRITES).await?;
        let outcome = open.connection(context).await?.run(statement).await;
        if outcome.is_ok() {
            open.release(first).await?;
            open.save(first).await?;
        } else {
            open.rewind(first).await?;
        }
        open.send(E::FORBID_WRITES).await?;
        for depth in first + 1..=self.depth {
            open.save(depth).await?;
        }
        *slot = Slot::Open(open);
        outcome
    }

    async fn take(&self, slot: &mut Slot<E>) -> sqlx::Result<OpenTransaction<E>> {
        self.open(slot).await?;
        match mem::replace(slot, Slot::Gone) {
            Slot::Open(open) => Ok(open),
            _ => Err(gone()),
        }
    }

    fn poison_with(&self, error: &sqlx::Error) {
        self.poison(format!("a statement failed ({error})"));
    }

    pub(super) fn poison(&self, reason: String) {
        self.poisoned.get_or_init(|| reason);
    }

    pub(super) fn check_not_poisoned(&self) -> sqlx::Result<()> {
        let cannot_go_on = |reason| fault(format!("the transaction cannot go on, since {reason}"));
        self.poisoned.get().map_or(Ok(()), |reason| Err(cannot_go_on(reason)))
    }

    /// Keeps `work` until this level ends, or gives it back if the level is over.
    pub(super) fn defer(&self, work: Vec<Deferred>) -> Vec<Deferred> {
        match &mut *self.deferred.lock() {
            Some(deferred) => {
                deferred.extend(work);
                Vec::new()
            }
            None => work.into_iter().map(|work| Deferred { undone: true, ..work }).collect(),
        }
    }

    pub(super) fn has_deferred(&self) -> bool {
        self.deferred.lock().as_ref().is_some_and(|deferred| !deferred.is_empty())
    }

    pub(super) fn take_deferred(&self, undone: bool) -> Vec<Deferred> {
        let deferred = self.deferred.lock().take().into_iter().flatten();
        deferred.map(|work| Deferred { undone: work.undone || undone, ..work }).collect()
    }

    /// Stops any running statement and gives the connection up, which rolls the transaction back.
    pub(super) fn abandon(&self) {
        let slot = self.slot.clone();
        match self.slot.try_lock() {
            Ok(mut free) => *free = Slot::Gone,
            Err(_) => {
                self.abandoned.notify_one();
                spawn_if_running(async move { *slot.lock().await = Slot::Gone });
            }
        }
    }
}

pub(super) fn gone() -> sqlx::Error {
    fault("the transaction has ended, or a nested call was dropped before its end")
}

/// For `Drop`, which also runs while a runtime shuts down.
pub(super) fn spawn_if_running(work: impl Future<Output = ()> + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(work);
    }
}
