//! What surrounds the steps of one call: its task, its span, its transaction and its event.

use std::mem;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::time::Instant;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::access_checks::Visit;
use super::hooks::ConcurrencyLimit;
use super::journaling::StartedEntry;
use super::tenant_lock::TenantLock;
use super::{Call, Done, Passed, Purpose, Sent, steps};
use crate::base::error::call_error::{CallError, CallErrorKind, Rejection, Stop};
use crate::base::error::{Error, Result};
use crate::base::text::json_text::JsonText;
use crate::base::text::link::SameHostLink;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::Entry;
use crate::core::catalog::type_erased::Handled;
use crate::core::effect::EffectKind;
use crate::core::event::{Event, EventStatus};
use crate::core::fair_semaphore::Permit;
use crate::core::runtime::{PublicHost, Runtime};
use crate::core::surface::{Door, Surface};
use crate::db::Access;
use crate::db::handle::Db;
use crate::db::time_limit::TimeLimit;
use crate::db::transaction::{Deferred, Enclosing, Transaction, is_a_commit_in_doubt};
use crate::schema::output::OutputForm;

/// Stops an action that runs itself without end.
const MOST_NESTED_CALLS: usize = 32;

pub(super) struct Passage<A: App> {
    pub(super) visit: Visit<A>,
    pub(super) reached: Reached,
    /// The transaction of the call around this one.
    enclosing: Option<Enclosing<A::Db>>,
    pub(super) transaction: Transaction<A::Db>,
    deadline: Instant,
    /// The shares of limited things that the call holds until its transaction has ended.
    pub(super) permits: Vec<Permit>,
    /// The lock that the call's write transaction must hold.
    pub(super) tenant_lock: Option<TenantLock>,
    /// The journal entry of a handler that holds no transaction, from when that handler starts.
    pub(super) started_entry: Option<StartedEntry>,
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
    /// That it may have had its effect: its handler ran outside a transaction and did not itself
    /// refuse, or its commit was not answered.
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
        let Call { door, caller, input, memory, fixed, key, confirmation, hook, begun } = call;
        let mut visit = Visit::new(runtime, door, caller);
        let Some(entry) = entry.cloned() else {
            let unknown = Error::not_found_because("no action of that name is served here");
            return Err(visit.judge(unknown, None).unlisted());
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
            deadline: deadline(&visit, &entry),
            visit,
            reached: Reached::Hidden,
            enclosing: enclosing.clone(),
            transaction,
            permits: memory,
            tenant_lock: None,
            started_entry: None,
        });
        let span = passage.span(&entry);
        // An `async fn` holds its arguments twice, and its future is copied on its way to the task.
        let sent = Box::new(Sent { input, fixed, key, confirmation, hook, purpose });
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
        if let Some(limit) = &entry.abilities.concurrency_limit
            && self.enclosing.is_none()
            && !rehearsal
        {
            Box::pin(self.acquire_permit(limit)).await?;
        }
        if entry.declared.locks_the_tenant && !rehearsal {
            return Box::pin(self.wait_for_its_turn(entry)).await;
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
            EffectKind::Read if let Some(via) = database.pool_for(entry.declared.is_analytical) => {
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

    /// Takes a permit of the action's concurrency limit. If none is free, the call releases its
    /// connection before it waits.
    async fn acquire_permit(&mut self, limit: &ConcurrencyLimit<A>) -> Result<()> {
        let runtime = self.visit.runtime.clone();
        let semaphore = (limit.semaphore)(&runtime);
        let owner = self.visit.tenant_key().or_else(|| self.visit.actor()).unwrap_or_default();

        let permit = match semaphore.acquire(owner.clone(), 1).now_or_never() {
            Some(permit) => permit,
            None => {
                self.begin_anew(Access::Read).keep().await?;
                let waited =
                    runtime.database.bounded("a permit", semaphore.acquire(owner, 1)).await;
                waited.map_err(|_| self.visit.voice.refusal(limit.refusal_code).status(429))?
            }
        };
        self.permits.push(permit?);
        Ok(())
    }

    pub(super) fn db(&self) -> Db<A::Db> {
        self.transaction.db()
    }

    pub(super) fn is_nested(&self) -> bool {
        self.enclosing.is_some()
    }

    pub(super) async fn begin_now(&mut self) -> Result<()> {
        match self.tenant_lock {
            Some(lock) => Box::pin(self.begin_with_the_lock(lock)).await,
            None => Ok(self.transaction.begin().await?),
        }
    }

    /// A job that cannot have a connection has not been tried, and so has not failed.
    pub(super) async fn begin_the_job(&mut self) -> Result<()> {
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
        sent: Box<Sent<A>>,
    ) -> Result<Passed<Done>, CallError> {
        let (started, purpose) = (Instant::now(), sent.purpose);
        let (runtime, deadline) = (self.visit.runtime.clone(), self.deadline);
        let outcome = match self.answer_with_a_fake(&entry, sent) {
            Ok(outcome) => outcome,
            Err(sent) => runtime.until(deadline, pin!(steps(&mut self, &entry, sent))).await,
        };

        let outcome = self.visit.blameless().and(outcome);
        let (transaction, permits) = (self.begin_anew(Access::Read), mem::take(&mut self.permits));
        let outcome = match outcome {
            // A rollback would first wait for any statement that is running.
            Err(error) if runtime.cancellation.is_cancelled() => {
                drop((transaction, permits));
                Err(error)
            }
            outcome => {
                let ending = transaction.end_and_release(outcome, permits);
                TimeLimit::Until(deadline).around(ending).await
            }
        };
        if let Some(entry) = self.started_entry.take() {
            Box::pin(self.record_its_end(entry)).await;
        }
        let outcome = outcome.and_then(|passed| match passed {
            Passed::Ran(handled) => self.done(&entry, handled).map(Passed::Ran),
            Passed::Checked(card) => Ok(Passed::Checked(card)),
        });
        let outcome = outcome.map_err(|error| self.error(&entry, error));
        let has_an_event = match purpose {
            Purpose::Run => true,
            Purpose::Preview | Purpose::Authorize { ahead_of_a_run: true } => outcome.is_err(),
            Purpose::Check | Purpose::Authorize { ahead_of_a_run: false } => false,
        };
        if has_an_event {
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

    /// Gives the input back, unless the testing kit has put a fake in the action's place.
    #[cfg(feature = "testing")]
    fn answer_with_a_fake(
        &mut self,
        entry: &Entry<A>,
        sent: Box<Sent<A>>,
    ) -> Result<Result<Passed<Handled>>, Box<Sent<A>>> {
        match (self.visit.runtime.fakes.of(entry), sent.purpose) {
            (Some(fake), Purpose::Run) => {
                self.reached = Reached::Listed;
                let answer = async { fake.answer(entry, &self.visit, *sent).map(Passed::Ran) };
                let answer = crate::core::runtime::contained(answer).now_or_never();
                Ok(answer.unwrap_or_else(|| Err(Error::other("a fake did not answer"))))
            }
            (Some(_), Purpose::Authorize { ahead_of_a_run: true }) => Ok(Ok(Passed::Checked(None))),
            _ => Err(sent),
        }
    }

    #[cfg(not(feature = "testing"))]
    fn answer_with_a_fake(
        &mut self,
        _: &Entry<A>,
        sent: Box<Sent<A>>,
    ) -> Result<Result<Passed<Handled>>, Box<Sent<A>>> {
        Err(sent)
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
        let link = link.and_then(|link| self.on_this_host(entry, &link));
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

    fn on_this_host(&self, entry: &Entry<A>, link: &str) -> Option<SameHostLink> {
        let Visit { runtime, caller, .. } = &self.visit;
        let of_the_request = caller.host.as_ref().and_then(|host| host.to_str().ok());
        let public_host = runtime.state.get().map(|PublicHost(host)| host.as_str());
        let hosts = public_host.into_iter().chain(of_the_request);
        let link = SameHostLink::parse_on(link, hosts);
        if link.is_none() {
            runtime.warnings.once(format!(
                "`{}`: its link was dropped, since it could lead to another host. Give a path, or a \
                 URL under `Http::public_url`.",
                entry.name
            ));
        }
        link
    }

    fn error(&self, entry: &Entry<A>, error: Error) -> CallError {
        let may_have_acted = self.reached == Reached::Acted
            || error.downcast_ref().is_some_and(is_a_commit_in_doubt);
        let mut judged = self.visit.judge(error, Some(entry));
        if may_have_acted && matches!(judged.stop(), Stop::Rejected(Rejection::Overloaded)) {
            // That answer would promise that nothing was done.
            let cause = "it was stopped by a shutdown or by overload, after its handler had begun";
            judged = self.visit.judge(Error::other(cause), Some(entry));
        }

        let stop = match judged.stop().clone() {
            stop @ (Stop::Failed(_) | Stop::Rejected(_)) => stop,
            _ if self.reached == Reached::Hidden => Stop::NotFound,
            stop => {
                entry.schema_at(&self.visit.door).for_models(stop, entry.declared.shares_messages)
            }
        };
        let error = self.visit.error(stop).with_reason(judged.reason().map(str::to_owned));
        match self.reached {
            Reached::Hidden | Reached::Seen => error.unlisted(),
            Reached::Listed | Reached::Acted => error.after_acting(may_have_acted),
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
pub(crate) fn turn_away<A: App>(
    runtime: &Arc<Runtime<A>>,
    caller: &Caller<A>,
    error: Error,
) -> CallError {
    Visit::new(runtime, Door::Own, caller.clone()).judge(error, None)
}

/// Must be called in the task that makes the call, where any surrounding call's deadline is in force.
fn deadline<A: App>(visit: &Visit<A>, entry: &Entry<A>) -> Instant {
    let (limits, now) = (&visit.runtime.limits, Instant::now());
    let own = entry.declared.time_limit.map(|time| now + time);
    if let TimeLimit::Until(outer) = TimeLimit::current() {
        return own.map_or(outer, |own| own.min(outer));
    }
    let mut default = match visit.caller.surface {
        Surface::Queue | Surface::Console => limits.job_time,
        _ => limits.call_time,
    };
    if let Some(extra_time) = entry.declared.extra_time {
        default += extra_time(limits);
    }
    own.unwrap_or(now + default)
}

fn access<A: App>(entry: &Entry<A>) -> Access {
    if entry.effect != EffectKind::Read && entry.holds_a_transaction() {
        Access::Write
    } else {
        Access::Read
    }
}
