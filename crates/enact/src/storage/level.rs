//! One level of a transaction: the transaction itself, or a savepoint within it.

use std::io;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use sqlx::{SqlSafeStr, Transaction};
use tokio::sync::OwnedMutexGuard;

use super::Access;
use super::database::Database;
use super::engine::{Engine, Statement};

pub(super) struct Level<E: Engine> {
    pub(super) database: Database<E>,
    pub(super) access: Access,
    pub(super) depth: usize,
    slot: Arc<tokio::sync::Mutex<Slot<E>>>,
    /// Why this level can no longer be kept.
    spoiled: OnceLock<String>,
    /// `None` once the level has ended.
    deferred: parking_lot::Mutex<Option<Vec<Deferred>>>,
}

/// Where a level keeps the connection. A nested level takes it away and gives it back only when
/// it ends in order, so one that is dropped midway leaves its parent nothing to commit.
pub(super) enum Slot<E: Engine> {
    NotBegun,
    Open(Transaction<'static, E>),
    Gone,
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
    pub(super) fn new(
        database: Database<E>,
        access: Access,
        depth: usize,
        slot: Slot<E>,
    ) -> Arc<Self> {
        Arc::new(Self {
            database,
            access,
            depth,
            slot: Arc::new(slot.into()),
            spoiled: OnceLock::new(),
            deferred: Some(Vec::new()).into(),
        })
    }

    /// Waits for the statement or nested call that is using the connection.
    pub(super) async fn lock(&self) -> sqlx::Result<OwnedMutexGuard<Slot<E>>> {
        if let Ok(slot) = self.slot.clone().try_lock_owned() {
            return Ok(slot);
        }
        let what = "another statement or nested call of the same transaction";
        self.database.bounded(what, self.slot.clone().lock_owned()).await
    }

    /// The open transaction in `slot`, begun now if this is its first use.
    pub(super) async fn open<'s>(
        &self,
        slot: &'s mut Slot<E>,
    ) -> sqlx::Result<&'s mut Transaction<'static, E>> {
        self.intact()?;
        if let Slot::NotBegun = slot {
            *slot = Slot::Open(self.database.begin(self.access).await?);
        }
        match slot {
            Slot::Open(transaction) => Ok(transaction),
            _ => Err(gone()),
        }
    }

    /// Runs one statement. An error spoils the level, as it would on PostgreSQL.
    pub(super) async fn run<T>(
        &self,
        statement: impl FnOnce(&mut E::Connection) -> BoxFuture<'_, sqlx::Result<T>>,
    ) -> sqlx::Result<T> {
        let spoil = |error: &sqlx::Error| self.spoil(format!("a statement failed ({error})"));
        // The lock is held until the level is spoiled, so that no commit can slip in between.
        let mut slot = self.lock().await.inspect_err(spoil)?;
        let transaction = self.open(&mut slot).await.inspect_err(spoil)?;
        statement(transaction).await.inspect_err(spoil)
    }

    pub(super) fn spoil(&self, reason: String) {
        self.spoiled.get_or_init(|| reason);
    }

    pub(super) fn intact(&self) -> sqlx::Result<()> {
        match self.spoiled.get() {
            Some(reason) => {
                Err(io::Error::other(format!("the transaction cannot go on, since {reason}"))
                    .into())
            }
            None => Ok(()),
        }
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

    pub(super) fn take_deferred(&self, undone: bool) -> Vec<Deferred> {
        let deferred = self.deferred.lock().take().into_iter().flatten();
        deferred.map(|work| Deferred { undone: work.undone || undone, ..work }).collect()
    }

    /// Gives the connection up as soon as nothing is using it, which rolls the transaction back.
    pub(super) fn abandon(&self) {
        let slot = self.slot.clone();
        match self.slot.try_lock() {
            Ok(mut free) => *free = Slot::Gone,
            Err(_) => spawn_if_running(async move { *slot.lock().await = Slot::Gone }),
        }
    }
}

pub(super) async fn send<E: Engine>(
    transaction: &mut Transaction<'static, E>,
    sql: impl SqlSafeStr,
) -> sqlx::Result<()> {
    E::fetch_many(transaction, Statement::plain(sql)).await.map(drop)
}

pub(super) fn gone() -> sqlx::Error {
    io::Error::other("the transaction has ended, or a nested call was dropped before its end")
        .into()
}

/// For `Drop`, which also runs while a runtime shuts down.
pub(super) fn spawn_if_running(work: impl Future<Output = ()> + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(work);
    }
}
