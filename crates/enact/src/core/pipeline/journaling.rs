//! A call's row in the journal, whose unique key makes a keyed call run once.
//!
//! A call that is one transaction writes its row in that transaction. Any other commits a row before
//! its handler starts, and says there how it ended.

use std::convert::Infallible;
use std::time::Duration;

use enact_guard::Dialect;
use tokio::time::Instant;
use uuid::Uuid;

use super::idempotency::{Earlier, Holder, Key};
use super::input_checks::Confirmed;
use super::runner::{CallRunner, Visibility};
use crate::base::error::call_error::ErrorCause;
use crate::base::error::idempotency_error::IdempotencyError;
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::catalog::type_erased::HandlerOutput;
use crate::core::effect::EffectKind;
use crate::core::journal::EntryStatus;
use crate::core::journal::store::{self as journal_store, Change, JournalRow, with_ids};
use crate::core::runtime::{Runtime, catch_panics, log_failure};
use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::db::lease::LeaseTerms;
use crate::db::lock::{LockId, Retries};
use crate::db::time_limit::TimeLimit;
use crate::db::transaction::Transaction;
use crate::db::{Access, is_conflict};

/// A handler that runs without a transaction has a lease on its idempotency key. While the lease
/// lasts, a retry is told that the call is still in progress.
const KEY_LEASE: LeaseTerms = LeaseTerms {
    subject: "an idempotency key",
    duration: Duration::from_secs(30),
    renew_every: Duration::from_secs(5),
};

/// The longest pause of a repeat that waits for the call which has its key.
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// The proof that no earlier call stands in this one's way.
pub(super) struct First(Option<Box<(Key, Place)>>);

enum Place {
    /// The id of the row that this call's transaction has written.
    Claimed(i64),
    /// To be claimed just before the handler, from any row that still has the key.
    Free(Option<Box<Holder>>),
}

/// A journal entry that says that its handler has started, and what it must say once the call has ended.
pub(super) struct StartedEntry {
    id: i64,
    ending: Vec<Change>,
}

struct Written {
    id: i64,
    operation_id: Option<String>,
}

impl<A: App> CallRunner<A> {
    /// Before step 8: a repeat gets the first reply, and any other call goes on.
    pub(super) async fn first_or_repeat(
        &mut self,
        entry: &CatalogEntry<A>,
        key_and_input: Option<(String, String)>,
    ) -> Result<Result<First, HandlerOutput>> {
        let Some((key, input)) = key_and_input else { return Ok(Ok(First(None))) };
        Box::pin(self.take_the_key(entry, key, input)).await
    }

    async fn take_the_key(
        &mut self,
        entry: &CatalogEntry<A>,
        key: String,
        input: String,
    ) -> Result<Result<First, HandlerOutput>> {
        let row = self.row(entry, EntryStatus::Completed, "{}".to_owned())?;
        let key = Key::new(&row, &self.state.caller, &key, input);
        let place = match entry.runs_in_transaction() {
            true => self.claim(entry, &key, row, None).await?.map(|row| Place::Claimed(row.id)),
            false => match key.look_up(&self.state, entry, &self.db()).await? {
                Earlier::Replay(reply) => Err(reply),
                Earlier::Free(holder) => Ok(Place::Free(holder)),
            },
        };
        Ok(place.map(|place| First(Some(Box::new((key, place))))))
    }

    /// Step 10, and its row.
    pub(super) async fn handle(
        &mut self,
        entry: &CatalogEntry<A>,
        allowed: Confirmed<'_, A>,
        first: First,
    ) -> Result<HandlerOutput> {
        match entry.effect {
            EffectKind::Read => allowed.handle(self.db()).await,
            // Boxed, so that a Read's future is small.
            _ => Box::pin(self.handle_and_record(entry, allowed, first)).await,
        }
    }

    async fn handle_and_record(
        &mut self,
        entry: &CatalogEntry<A>,
        allowed: Confirmed<'_, A>,
        First(keyed): First,
    ) -> Result<HandlerOutput> {
        let (db, records, confirmed) = (self.db(), allowed.records(), allowed.had_a_card());
        match keyed.map(|it| *it) {
            Some((key, Place::Free(holder))) => {
                self.attempt(entry, allowed, Some(key), holder).await
            }
            None if !entry.runs_in_transaction() => self.attempt(entry, allowed, None, None).await,
            Some((key, Place::Claimed(id))) => {
                let handled = allowed.handle(db.duplicate()).await?;
                let reply = key.encrypt(&self.state, Some(&handled))?;
                journal_store::complete(&db, id, records, confirmed, reply).await?;
                Ok(handled)
            }
            None => {
                let handled = allowed.handle(db.duplicate()).await?;
                let row = self.row(entry, EntryStatus::Completed, records)?;
                journal_store::insert(&db, JournalRow { confirmed, ..row }).await?;
                Ok(handled)
            }
        }
    }

    /// Runs a handler that holds no transaction.
    async fn attempt(
        &mut self,
        entry: &CatalogEntry<A>,
        allowed: Confirmed<'_, A>,
        key: Option<Key>,
        holder: Option<Box<Holder>>,
    ) -> Result<HandlerOutput> {
        let runtime = self.state.runtime.clone();
        self.state.check_no_refused_statement()?;
        self.begin_anew(Access::Write).commit().await?;
        self.begin_the_job().await?;
        let mut row = self.row(entry, EntryStatus::Started, allowed.records())?;
        (row.operation_id, row.confirmed) =
            (Some(Uuid::now_v7().to_string()), allowed.had_a_card());
        let Written { id, operation_id } = match &key {
            None => write(&self.db(), row).await?,
            Some(key) => {
                (row.sealed, row.held_until) = (
                    Some(key.encrypt(&self.state, None)?),
                    Some(KEY_LEASE.expiry(runtime.clock.now())),
                );
                match self.claim(entry, key, row, holder).await? {
                    Ok(written) => written,
                    Err(reply) => return Ok(reply),
                }
            }
        };
        let allowed = allowed.still_in(self.db()).await?;
        self.begin_anew(Access::Read).commit().await?;

        let db = Db::autocommit(&runtime.database, Access::Write);
        let allowed = allowed.for_operation(operation_id.unwrap_or_default().parse()?);
        let if_it_is_dropped = vec![Change::Status(EntryStatus::Failed.as_str())];
        self.started_entry = Some(StartedEntry { id, ending: if_it_is_dropped });
        self.visibility = Visibility::Acted;
        let outcome = tokio::select! {
            outcome = catch_panics(allowed.handle(db.duplicate())) => self.state.check_no_refused_statement().and(outcome),
            never = renew_key_lease(&runtime, id), if key.is_some() => match never {},
        };
        if outcome.as_ref().is_err_and(Error::is_a_refusal) {
            self.visibility = Visibility::Listed;
        }
        let ending = self.ending(&outcome, key);
        let ending = ending.inspect_err(|error| log_failure(error, self.state.request_id)).ok();
        self.started_entry = ending.map(|ending| StartedEntry { id, ending });
        outcome
    }

    /// Writes down how a handler that holds no transaction has ended.
    ///
    /// The handler has had its effect, so neither the call's time limit nor a failure here may hide its
    /// outcome from the caller. After a failure the entry stays started, and a retry learns nothing.
    pub(super) async fn record_its_end(&self, StartedEntry { id, ending }: StartedEntry) {
        let database = &self.state.runtime.database;
        let db = Db::autocommit(database, Access::Write);
        let recording = journal_store::update(&db, with_ids([id]), ending);
        if let Err(error) = TimeLimit::EachStatement(database.wait()).scope(recording).await {
            log_failure(&error.into(), self.state.request_id);
        }
    }

    fn ending(&self, outcome: &Result<HandlerOutput>, key: Option<Key>) -> Result<Vec<Change>> {
        let status = |status: EntryStatus| Change::Status(status.as_str());
        Ok(match (outcome, key) {
            (Ok(handled), Some(key)) => {
                vec![
                    status(EntryStatus::Completed),
                    Change::Sealed(key.encrypt(&self.state, Some(handled))?),
                ]
            }
            (Ok(_), None) => vec![status(EntryStatus::Completed)],
            (Err(error), _) if error.is_a_refusal() => {
                vec![status(EntryStatus::Refused), Change::ReleaseKey]
            }
            (Err(_), _) => vec![status(EntryStatus::Failed)],
        })
    }

    /// Writes `row` under `key` in the open write transaction, or gives the reply of the call that
    /// has the key.
    async fn claim(
        &mut self,
        entry: &CatalogEntry<A>,
        key: &Key,
        row: JournalRow,
        mut holder: Option<Box<Holder>>,
    ) -> Result<Result<Written, HandlerOutput>> {
        let database = self.state.runtime.database.clone();
        let mut retries = Retries::until(Instant::now() + database.wait(), LONGEST_PAUSE);
        // A nested call has the connection of the call around it, and so may as well wait with it.
        let lock = (!self.is_nested()).then(|| LockId::named(&format!("key {}", key.hash)));
        loop {
            self.begin_now().await?;
            let row = JournalRow { key_hash: Some(key.hash.clone()), ..row.clone() };
            // Without the lock, a server makes this wait for any open transaction with the same key.
            let taking = take(&self.transaction, row, holder, lock);
            let limit = TimeLimit::current().remaining().min(database.wait());
            let give_up_at = Instant::now() + limit;
            match TimeLimit::Until(give_up_at).scope(taking).await {
                Ok(Some(written)) => return Ok(Ok(written)),
                Err(_) if Instant::now() >= give_up_at => break,
                Err(error) if !is_conflict(&error) => return Err(error.into()),
                Ok(None) | Err(_) => {}
            }

            self.start_over(Access::Read).await?;
            match key.look_up(&self.state, entry, &self.db()).await? {
                Earlier::Replay(reply) => return Ok(Err(reply)),
                Earlier::Free(found) => holder = found,
            }
            self.start_over(Access::Write).await?;
            if !retries.pause().await {
                break;
            }
        }
        Err(ErrorCause::Key(IdempotencyError::InProgress).into())
    }

    fn row(
        &self,
        entry: &CatalogEntry<A>,
        status: EntryStatus,
        records: String,
    ) -> Result<JournalRow> {
        let state = &self.state;
        Ok(JournalRow {
            at: state.runtime.clock.now().timestamp_millis(),
            status: status.as_str().to_owned(),
            action: entry.name.to_string(),
            effect: entry.effect.as_str().to_owned(),
            surface: state.caller.surface.as_str().to_owned(),
            model_driven: state.restrictions.model_driven(),
            confirmed: false,
            user_key: state.actor(),
            // What a person does to their own account is no tenant's business, wherever they did it.
            tenant_key: state.tenant_key().filter(|_| entry.tenant_scoped),
            credential_id: state.restrictions.credential.as_deref().map(str::to_owned),
            request_id: state.request_id.to_string(),
            operation_id: None,
            records,
            touches: serde_json::to_string(&*entry.touches)?,
            key_hash: None,
            sealed: None,
            held_until: None,
        })
    }
}

/// Moves a key from its holder to a new row. `None` if another call has the key's lock, or got to the
/// holder first.
async fn take<E: Engine>(
    transaction: &Transaction<E>,
    mut row: JournalRow,
    holder: Option<Box<Holder>>,
    lock: Option<LockId>,
) -> sqlx::Result<Option<Written>> {
    let db = &transaction.db();
    match lock {
        Some(lock) if E::DIALECT == Dialect::Postgres && holder.is_none() => {
            let operation_id = row.operation_id.clone();
            let id = journal_store::insert_unless_locked(db, row, lock).await?;
            return Ok(id.map(|id| Written { id, operation_id }));
        }
        Some(lock) if !transaction.try_lock(lock).await? => return Ok(None),
        _ => {}
    }
    if let Some(holder) = holder {
        let unchanged = journal_store::unchanged(holder.id, &holder.row);
        if journal_store::update(db, unchanged, vec![Change::ReleaseKey]).await? == 0 {
            return Ok(None);
        }
        if holder.is_retried {
            row.operation_id = holder.row.operation_id;
        }
    }
    write(db, row).await.map(Some)
}

async fn write<E: Engine>(db: &Db<E>, row: JournalRow) -> sqlx::Result<Written> {
    let operation_id = row.operation_id.clone();
    Ok(Written { id: journal_store::insert(db, row).await?, operation_id })
}

/// Renews the lease on the idempotency key in the journal row `id`, until this future is dropped.
async fn renew_key_lease<A: App>(runtime: &Runtime<A>, id: i64) -> Infallible {
    let renew = |db: Db<A::Db>, expiry| async move {
        journal_store::update(&db, with_ids([id]), vec![Change::HeldUntil(expiry)]).await.map(drop)
    };
    KEY_LEASE.keep_renewing(&runtime.database, &runtime.clock, renew).await
}
