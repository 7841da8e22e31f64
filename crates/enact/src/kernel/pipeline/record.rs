//! A call's row in the journal, whose unique key makes a keyed call run once.
//!
//! A call that is one transaction writes its row in that transaction. Any other commits a row before
//! its handler starts, and says there how it ended.

use std::convert::Infallible;
use std::time::Duration;

use uuid::Uuid;

use super::key::{Earlier, Holder, Key};
use super::passage::{Passage, Reached};
use super::work::Confirmed;
use crate::kernel::app::App;
use crate::kernel::catalog::Entry;
use crate::kernel::catalog::code::Handled;
use crate::kernel::effect::EffectKind;
use crate::kernel::journal::EntryStatus;
use crate::kernel::runtime::{Runtime, contained, report};
use crate::storage::db::Db;
use crate::storage::engine::Engine;
use crate::storage::job_rows::{self, Lease};
use crate::storage::journal_rows::{self, Change, JournalRow, with_ids};
use crate::storage::transaction::Transaction;
use crate::storage::{Access, is_a_lost_race};
use crate::words::call_error::Stop;
use crate::words::error::{Error, Result};
use crate::words::key_trouble::KeyTrouble;

/// How long after its last sign of life a call that holds no transaction counts as running.
const HOLD: Duration = Duration::from_secs(30);

/// Once against no row, once against the row that was in the way, and once more after a race.
const CLAIMS: usize = 3;

/// The proof that no earlier call stands in this one's way.
pub(super) struct First(Option<Box<(Key, Place)>>);

enum Place {
    /// The id of the row that this call's transaction has written.
    Claimed(i64),
    /// To be claimed just before the handler, from any row that still has the key.
    Free(Option<Box<Holder>>),
}

struct Written {
    id: i64,
    operation_id: Option<String>,
}

impl<A: App> Passage<A> {
    /// Before step 8: a repeat gets the first reply, and any other call goes on.
    pub(super) async fn first_or_repeat(
        &mut self,
        entry: &Entry<A>,
        key_and_input: Option<(String, String)>,
    ) -> Result<Result<First, Handled>> {
        let Some((key, input)) = key_and_input else { return Ok(Ok(First(None))) };
        Box::pin(self.take_the_key(entry, key, input)).await
    }

    async fn take_the_key(
        &mut self,
        entry: &Entry<A>,
        key: String,
        input: String,
    ) -> Result<Result<First, Handled>> {
        let row = self.row(entry, EntryStatus::Completed, "{}".to_owned())?;
        let key = Key::new(&row, &key, input);
        let place = match entry.holds_a_transaction() {
            true => self.claim(entry, &key, row, None).await?.map(|row| Place::Claimed(row.id)),
            false => match key.look_up(&self.visit, entry, &self.db()).await? {
                Earlier::Replay(reply) => Err(reply),
                Earlier::Free(holder) => Ok(Place::Free(holder)),
            },
        };
        Ok(place.map(|place| First(Some(Box::new((key, place))))))
    }

    /// Step 10, and its row.
    pub(super) async fn handle(
        &mut self,
        entry: &Entry<A>,
        allowed: Confirmed<'_, A>,
        first: First,
    ) -> Result<Handled> {
        match entry.effect {
            EffectKind::Read => allowed.handle(self.db()).await,
            // Boxed, so that a Read's future is small.
            _ => Box::pin(self.handle_and_record(entry, allowed, first)).await,
        }
    }

    async fn handle_and_record(
        &mut self,
        entry: &Entry<A>,
        allowed: Confirmed<'_, A>,
        First(keyed): First,
    ) -> Result<Handled> {
        let (db, records, confirmed) = (self.db(), allowed.records(), allowed.had_a_card());
        match keyed.map(|it| *it) {
            Some((key, Place::Free(holder))) => {
                self.attempt(entry, allowed, Some(key), holder).await
            }
            None if !entry.holds_a_transaction() => self.attempt(entry, allowed, None, None).await,
            Some((key, Place::Claimed(id))) => {
                let handled = allowed.handle(db.duplicate()).await?;
                let reply = key.seal(&self.visit, Some(&handled))?;
                journal_rows::complete(&db, id, records, confirmed, reply).await?;
                Ok(handled)
            }
            None => {
                let handled = allowed.handle(db.duplicate()).await?;
                let row = self.row(entry, EntryStatus::Completed, records)?;
                journal_rows::insert(&db, JournalRow { confirmed, ..row }).await?;
                Ok(handled)
            }
        }
    }

    /// Deletes a job together with its work, so that the work is committed once.
    pub(super) async fn end_the_job(&self, lease: Option<Lease>) -> Result<()> {
        match lease {
            Some(lease) if !Box::pin(job_rows::finish(&self.db(), &lease)).await? => {
                Err(Error::other("another worker has taken the job"))
            }
            _ => Ok(()),
        }
    }

    /// Runs a handler that holds no transaction.
    async fn attempt(
        &mut self,
        entry: &Entry<A>,
        allowed: Confirmed<'_, A>,
        key: Option<Key>,
        holder: Option<Box<Holder>>,
    ) -> Result<Handled> {
        let runtime = self.visit.runtime.clone();
        self.visit.blameless()?;
        self.begin_anew(Access::Write).keep().await?;
        self.begin_the_job().await?;
        let mut row = self.row(entry, EntryStatus::Started, allowed.records())?;
        (row.operation_id, row.confirmed) =
            (Some(Uuid::now_v7().to_string()), allowed.had_a_card());
        let Written { id, operation_id } = match &key {
            None => write(&self.db(), row).await?,
            Some(key) => {
                (row.sealed, row.held_until) =
                    (Some(key.seal(&self.visit, None)?), Some(hold(&runtime)));
                match self.claim(entry, key, row, holder).await? {
                    Ok(written) => written,
                    Err(reply) => return Ok(reply),
                }
            }
        };
        let allowed = allowed.still_in(self.db()).await?;
        self.begin_anew(Access::Read).keep().await?;

        let db = Db::short(&runtime.database, Access::Write);
        let allowed = allowed.for_operation(operation_id.unwrap_or_default().parse()?);
        let outcome = tokio::select! {
            outcome = contained(allowed.handle(db.duplicate())) => self.visit.blameless().and(outcome),
            never = keep_holding(&runtime, id), if key.is_some() => match never {},
        };
        if !outcome.as_ref().is_err_and(Error::is_a_refusal) {
            self.reached = Reached::Acted;
        }
        // The handler has had its effect, so a failure to write that down must not hide it. The row
        // then stays started, and its outcome unknown.
        let ended = match self.ending(&outcome, key) {
            Ok(ending) => {
                journal_rows::update(&db, with_ids([id]), ending).await.map_err(Into::into)
            }
            Err(error) => Err(error),
        };
        if let Err(error) = ended {
            report(&error, self.visit.request_id);
        }
        outcome
    }

    fn ending(&self, outcome: &Result<Handled>, key: Option<Key>) -> Result<Vec<Change>> {
        let status = |status: EntryStatus| Change::Status(status.as_str());
        Ok(match (outcome, key) {
            (Ok(handled), Some(key)) => {
                vec![
                    status(EntryStatus::Completed),
                    Change::Sealed(key.seal(&self.visit, Some(handled))?),
                ]
            }
            (Ok(_), None) => vec![status(EntryStatus::Completed)],
            (Err(error), _) if error.is_a_refusal() => {
                vec![status(EntryStatus::Refused), Change::FreeTheKey]
            }
            (Err(_), _) => vec![status(EntryStatus::Failed)],
        })
    }

    /// Writes `row` under `key` in the open write transaction, or gives the reply of the call that
    /// has the key.
    async fn claim(
        &mut self,
        entry: &Entry<A>,
        key: &Key,
        row: JournalRow,
        mut holder: Option<Box<Holder>>,
    ) -> Result<Result<Written, Handled>> {
        let database = self.visit.runtime.database.clone();
        for _ in 0..CLAIMS {
            self.begin_now().await?;
            let (db, row) =
                (self.db(), JournalRow { key_hash: Some(key.hash.clone()), ..row.clone() });
            // A server makes this wait for any open transaction that has written the same key.
            match database.bounded("a call with the same key", take(&db, row, holder)).await {
                Ok(Ok(Some(written))) => return Ok(Ok(written)),
                Ok(Err(error)) if !is_a_lost_race(&error) => return Err(error.into()),
                Ok(_) => {}
                Err(_) => {
                    drop(self.begin_anew(Access::Read));
                    break;
                }
            }
            self.start_over(Access::Read).await?;
            match key.look_up(&self.visit, entry, &self.db()).await? {
                Earlier::Replay(reply) => return Ok(Err(reply)),
                Earlier::Free(found) => holder = found,
            }
            self.start_over(Access::Write).await?;
        }
        Err(Stop::Key(KeyTrouble::InProgress).into())
    }

    fn row(&self, entry: &Entry<A>, status: EntryStatus, records: String) -> Result<JournalRow> {
        let visit = &self.visit;
        Ok(JournalRow {
            at: visit.runtime.clock.now().timestamp_millis(),
            status: status.as_str().to_owned(),
            action: entry.name.to_string(),
            effect: entry.effect.as_str().to_owned(),
            surface: visit.caller.surface.as_str().to_owned(),
            model_driven: visit.bounds.model_driven(),
            confirmed: false,
            user_key: visit.actor(),
            // What a person does to their own account is no tenant's business, wherever they did it.
            tenant_key: visit.tenant_key().filter(|_| entry.tenant_scoped),
            credential_id: visit.bounds.credential.as_deref().map(str::to_owned),
            request_id: visit.request_id.to_string(),
            operation_id: None,
            records,
            touches: serde_json::to_string(&*entry.touches)?,
            key_hash: None,
            sealed: None,
            held_until: None,
        })
    }
}

/// Moves a key from its holder to a new row. `None` if another call got to the holder first.
async fn take<E: Engine>(
    db: &Db<E>,
    mut row: JournalRow,
    holder: Option<Box<Holder>>,
) -> sqlx::Result<Option<Written>> {
    if let Some(holder) = holder {
        let unchanged = journal_rows::unchanged(holder.id, &holder.row);
        if journal_rows::update(db, unchanged, vec![Change::FreeTheKey]).await? == 0 {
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
    Ok(Written { id: journal_rows::insert(db, row).await?, operation_id })
}

fn hold<A: App>(runtime: &Runtime<A>) -> i64 {
    (runtime.clock.now() + HOLD).timestamp_millis()
}

/// Shows other nodes that the row's call is alive, for as long as this is polled.
async fn keep_holding<A: App>(runtime: &Runtime<A>, id: i64) -> Infallible {
    loop {
        tokio::time::sleep(HOLD / 6).await;
        let (aside, until) = (Transaction::aside(&runtime.database), hold(runtime));
        let held =
            journal_rows::update(&aside.db(), with_ids([id]), vec![Change::HeldUntil(until)]).await;
        if let Err(error) = aside.end_as(held.map_err(Error::from)).await {
            tracing::warn!(target: "enact", %error, "could not hold an idempotency key");
        }
    }
}
