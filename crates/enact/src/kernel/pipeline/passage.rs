//! What surrounds the steps of one call: its task, its span, its transaction and its event.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::admit::Visit;
use super::{Call, Done, Passed, Purpose, Sent, steps};
use crate::kernel::app::App;
use crate::kernel::caller::Caller;
use crate::kernel::catalog::Entry;
use crate::kernel::catalog::code::Handled;
use crate::kernel::effect::EffectKind;
use crate::kernel::event::{Event, EventStatus};
use crate::kernel::lanes::Lane;
use crate::kernel::runtime::{Runtime, contained};
use crate::kernel::surface::{Door, Surface};
use crate::schema::output::OutputForm;
use crate::storage::Access;
use crate::storage::db::Db;
use crate::storage::transaction::{Deferred, Enclosing, Transaction};
use crate::words::call_error::{CallError, CallErrorKind, Rejection, Stop};
use crate::words::error::{Error, Result};
use crate::words::json_text::JsonText;
use crate::words::link::SameHostLink;

/// Stops an action that runs itself without end.
const MOST_NESTED_CALLS: usize = 32;

pub(super) struct Passage<A: App> {
    pub(super) visit: Visit<A>,
    pub(super) reached: Reached,
    /// The transaction of the call around this one.
    enclosing: Option<Enclosing<A::Db>>,
    transaction: Transaction<A::Db>,
    lane: Option<Lane>,
}

/// How much the caller may know of the action so far.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reached {
    /// Not even that it exists.
    Hidden,
    /// That it exists.
    Seen,
    /// That it is on their tool list.
    Listed,
    /// That its handler ran outside a transaction, and did not itself refuse.
    Acted,
}

impl<A: App> Passage<A> {
    /// Takes a call through the steps in a task of its own. So a client that hangs up cannot cut
    /// it short, and a nested call lets go of the connection even if nobody polls its future.
    pub(super) async fn conduct<T>(
        runtime: &Arc<Runtime<A>>,
        entry: Option<&Arc<Entry<A>>>,
        call: Call<A>,
        purpose: Purpose,
        take: impl FnOnce(Passed<Done>) -> Result<T>,
    ) -> Result<T, CallError> {
        let Call { door, caller, input, fixed, key, confirmation, lease, begun } = call;
        let mut visit = Visit::new(runtime, door, caller);
        let Some(entry) = entry.cloned() else {
            return Err(visit.error(Stop::NotFound).unlisted());
        };
        let (voice, request_id, writes) =
            (visit.voice.clone(), visit.request_id, entry.effect != EffectKind::Read);
        if key.is_some() && writes {
            // A handler that is tried again would run its nested calls again.
            visit.bounds.keyed = entry.holds_a_transaction() || !entry.declared.safe_to_retry;
        }
        let failed =
            |error| CallError::new(runtime.judge(error, request_id), voice.clone(), request_id);

        let enclosing = Db::short(&runtime.database, Access::Read).enclosing();
        let transaction =
            begun.unwrap_or_else(|| Transaction::lazy(&runtime.database, Access::Read));
        let passage = Box::new(Self {
            visit,
            reached: Reached::Hidden,
            enclosing: enclosing.clone(),
            transaction,
            lane: None,
        });
        let span = passage.span(&entry);
        // An `async fn` holds its arguments twice, and its future is copied on its way to the task.
        let sent = Box::new(Sent { input, fixed, key, confirmation, lease, purpose });
        let task = runtime.tasks.spawn(passage.pass(entry, sent).boxed().instrument(span));
        let outcome = match enclosing.filter(|_| writes) {
            Some(enclosing) => enclosing.see_through(task).await,
            None => task.await,
        };
        take(outcome.map_err(|lost| failed(lost.into()))??).map_err(failed)
    }

    /// A nested call gets a savepoint. Any other starts with a read transaction, whatever its
    /// effect, so that no write lock is taken for a call that is turned away.
    pub(super) async fn join_or_begin(&mut self, entry: &Entry<A>) -> Result<Db<A::Db>> {
        let Entry { name, effect, .. } = entry;
        let mistake = match &self.visit.bounds {
            bounds if bounds.reading && *effect != EffectKind::Read => "inside a Read or a check",
            bounds if bounds.depth > MOST_NESTED_CALLS => "inside so many other calls",
            _ if self.enclosing.is_some() && !entry.holds_a_transaction() => "inside a transaction",
            _ => {
                // A replica can be behind a revocation, so there the savepoint waits for step 8.
                if self.enclosing.as_ref().is_some_and(Enclosing::is_on_the_primary) {
                    self.start_over(access(entry)).await?;
                }
                return Ok(self.transaction.db());
            }
        };
        Err(Error::other(format!("`{name}` ({effect}) cannot run {mistake}")))
    }

    /// From step 8 on, a Write or a Destructive action is one write transaction, and a Read is in
    /// the pool that the app has given to Reads or to datasets.
    pub(super) async fn begin_the_work(&mut self, entry: &Entry<A>, rehearsal: bool) -> Result<()> {
        if entry.declared.is_a_dataset && self.enclosing.is_none() && !rehearsal {
            Box::pin(self.take_a_lane()).await?;
        }
        let database = &self.visit.runtime.database;
        let work = match entry.effect {
            _ if rehearsal => return Ok(()),
            _ if let Some(enclosing) = &self.enclosing => match enclosing.is_on_the_primary() {
                true => return Ok(()),
                false => {
                    self.begin_anew(Access::Read).keep().await?;
                    return self.start_over(Access::Read).await;
                }
            },
            EffectKind::Read if let Some(via) = database.pool_for(entry.declared.is_a_dataset) => {
                Transaction::via(database, Access::Read, via)
            }
            _ if access(entry) == Access::Write => {
                self.transaction = Box::pin(self.begin_anew(Access::Read).then_write()).await?;
                return Ok(());
            }
            _ => return Ok(()),
        };
        Ok(mem::replace(&mut self.transaction, work).keep().await?)
    }

    /// If there is none at once, the question waits with no connection held.
    async fn take_a_lane(&mut self) -> Result<()> {
        let runtime = self.visit.runtime.clone();
        let whose = self.visit.tenant_key().or_else(|| self.visit.actor()).unwrap_or_default();
        let lane = match runtime.lanes.enter(whose.clone()).now_or_never() {
            Some(lane) => lane,
            None => {
                self.begin_anew(Access::Read).keep().await?;
                let waited = runtime.database.bounded("a lane", runtime.lanes.enter(whose)).await;
                waited.map_err(|_| self.visit.voice.refusal("dataset-busy").status(429))?
            }
        };
        self.lane = Some(lane?);
        Ok(())
    }

    pub(super) fn db(&self) -> Db<A::Db> {
        self.transaction.db()
    }

    pub(super) async fn begin_now(&self) -> Result<()> {
        Ok(self.transaction.begin().await?)
    }

    /// A job that cannot have a connection has not been tried, and so has not failed.
    pub(super) async fn begin_the_job(&self) -> Result<()> {
        if (self.visit.caller.surface, self.visit.bounds.depth) == (Surface::Queue, 1)
            && let Err(error) = Box::pin(self.begin_now()).await
        {
            tracing::warn!(target: "enact", %error, "a job could not begin");
            return Err(Stop::Rejected(Rejection::Overloaded).into());
        }
        Ok(())
    }

    /// Takes the transaction out, and leaves one that has not begun.
    pub(super) fn begin_anew(&mut self, access: Access) -> Transaction<A::Db> {
        mem::replace(&mut self.transaction, Transaction::lazy(&self.visit.runtime.database, access))
    }

    /// Undoes what this call has done, and goes on in the same place.
    pub(super) async fn start_over(&mut self, access: Access) -> Result<()> {
        self.begin_anew(access).undo().await;
        let database = &self.visit.runtime.database;
        self.transaction = Transaction::within(self.enclosing.as_ref(), database, access).await?;
        Ok(())
    }

    async fn pass(
        mut self: Box<Self>,
        entry: Arc<Entry<A>>,
        sent: Box<Sent>,
    ) -> Result<Passed<Done>, CallError> {
        let (started, purpose) = (Instant::now(), sent.purpose);
        #[cfg(feature = "testing")]
        let outcome = match self.visit.runtime.fakes.of(&entry).filter(|_| purpose == Purpose::Run)
        {
            Some(fake) => {
                self.reached = Reached::Listed;
                contained(async { fake.answer(&entry, &self.visit, *sent).map(Passed::Ran) }).await
            }
            None => contained(steps(&mut self, &entry, sent)).await,
        };
        #[cfg(not(feature = "testing"))]
        let outcome = contained(steps(&mut self, &entry, sent)).await;

        let outcome = self.visit.blameless().and(outcome);
        let outcome = self.begin_anew(Access::Read).end_as(outcome).await;
        self.lane = None;
        let outcome = outcome.and_then(|passed| match passed {
            Passed::Ran(handled) => self.done(&entry, handled).map(Passed::Ran),
            Passed::Checked(card) => Ok(Passed::Checked(card)),
        });
        let outcome = outcome.map_err(|error| self.error(&entry, error));
        if purpose == Purpose::Run || (purpose == Purpose::Preview && outcome.is_err()) {
            let status = match outcome.as_ref().map_err(CallError::kind) {
                Ok(Passed::Ran(done)) if done.is_a_replay() => EventStatus::Replayed,
                Ok(_) => EventStatus::Completed,
                Err(CallErrorKind::Failed) => EventStatus::Failed,
                Err(_) => EventStatus::Refused,
            };
            self.announce(&entry, status, started).await;
        }
        outcome
    }

    fn done(
        &self,
        entry: &Entry<A>,
        Handled { output, json, sentence, link, resolved_input }: Handled,
    ) -> Result<Done> {
        let json = if entry.output.form == OutputForm::Nothing {
            JsonText::of(&serde_json::Map::new())?
        } else {
            json
        };
        let link = link.as_deref().and_then(SameHostLink::parse);
        Ok(Done {
            effect: entry.effect,
            output,
            json,
            sentence,
            link,
            resolved_input,
            voice: self.visit.voice.clone(),
        })
    }

    fn error(&self, entry: &Entry<A>, error: Error) -> CallError {
        let stop = match self.visit.runtime.judge(error, self.visit.request_id) {
            stop @ (Stop::Failed(_) | Stop::Rejected(_)) => stop,
            _ if self.reached == Reached::Hidden => Stop::NotFound,
            stop => {
                entry.schema_at(&self.visit.door).for_models(stop, entry.declared.shares_messages)
            }
        };
        let error = self.visit.error(stop);
        match self.reached {
            Reached::Hidden | Reached::Seen => error.unlisted(),
            reached => error.after_acting(reached == Reached::Acted),
        }
    }

    /// Step 11. A nested call's event waits for the outermost transaction to end.
    async fn announce(&self, entry: &Entry<A>, status: EventStatus, started: Instant) {
        let Visit { runtime, caller, bounds, request_id, .. } = &self.visit;
        let span = Span::current();
        if runtime.listeners.is_empty() && span.is_disabled() {
            return;
        }
        let mut event = Event {
            status,
            action: entry.name.clone(),
            effect: entry.effect,
            surface: caller.surface,
            model_driven: bounds.model_driven(),
            actor: self.visit.actor(),
            tenant: self.visit.tenant_key(),
            touches: entry.touches.clone(),
            request_id: *request_id,
            duration: started.elapsed(),
        };
        let runtime = runtime.clone();
        let tell = Deferred::new(move |undone| {
            if undone && event.status == EventStatus::Completed {
                event.status = EventStatus::Refused;
            }
            span.record("tenant", event.tenant());
            span.record("status", event.status.as_str());
            span.record("duration_ms", event.duration.as_secs_f64() * 1e3);
            async move { runtime.announce(event).await }.boxed()
        });
        match &self.enclosing {
            Some(enclosing) => enclosing.defer(tell).await,
            None => tell.run().await,
        }
    }

    fn span(&self, entry: &Entry<A>) -> Span {
        let Visit { caller, bounds, request_id, .. } = &self.visit;
        tracing::info_span!(
            target: "enact",
            "action",
            action = &*entry.name,
            effect = entry.effect.as_str(),
            surface = caller.surface.as_str(),
            model_driven = bounds.model_driven(),
            actor = self.visit.actor(),
            tenant = Empty,
            %request_id,
            status = Empty,
            duration_ms = Empty,
        )
    }
}

/// The answer to a call that cannot even be put to the pipeline.
pub(super) fn turn_away<A: App>(
    runtime: &Arc<Runtime<A>>,
    caller: &Caller<A>,
    error: Error,
) -> CallError {
    let visit = Visit::new(runtime, Door::Own, caller.clone());
    visit.error(runtime.judge(error, visit.request_id))
}

fn access<A: App>(entry: &Entry<A>) -> Access {
    if entry.effect != EffectKind::Read && entry.holds_a_transaction() {
        Access::Write
    } else {
        Access::Read
    }
}
