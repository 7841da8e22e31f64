//! What surrounds the steps of one call: its task, its span, its transaction and its event.

use std::mem;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::time::Instant;
use tracing::field::Empty;
use tracing::{Instrument, Span};

use super::access_checks::CallState;
use super::hooks::ConcurrencyLimit;
use super::journaling::StartedEntry;
use super::tenant_lock::TenantLock;
use super::{Call, CompletedCall, Passed, Purpose, Submission, steps};
use crate::base::error::call_error::{CallError, CallErrorKind, ErrorCause, Rejection};
use crate::base::error::{Error, Result};
use crate::base::text::json_text::JsonText;
use crate::base::text::link::SameHostLink;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::CatalogEntry;
use crate::core::catalog::type_erased::HandlerOutput;
use crate::core::effect::EffectKind;
use crate::core::event::{Event, EventStatus};
use crate::core::fair_semaphore::Permit;
use crate::core::runtime::{PublicHost, Runtime};
use crate::core::surface::{EntryPoint, Surface};
use crate::db::Access;
use crate::db::handle::Db;
use crate::db::time_limit::TimeLimit;
use crate::db::transaction::{Deferred, Enclosing, Transaction, is_a_commit_in_doubt};
use crate::schema::output::OutputForm;

/// Stops an action that runs itself without end.
const MOST_NESTED_CALLS: usize = 32;

pub(super) struct CallRunner<A: App> {
    pub(super) state: CallState<A>,
    pub(super) visibility: Visibility,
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
pub(super) enum Visibility {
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

impl<A: App> CallRunner<A> {
    /// Takes a call through the steps in a task of its own. So a client that hangs up cannot cut
    /// it short, and a nested call lets go of the connection even if nobody polls its future.
    pub(super) async fn execute<T>(
        runtime: &Arc<Runtime<A>>,
        entry: Option<&Arc<CatalogEntry<A>>>,
        call: Call<A>,
        purpose: Purpose,
        take: impl FnOnce(Passed<CompletedCall>) -> Result<T>,
    ) -> Result<T, CallError> {
        let Call { entry_point, caller, input, memory, fixed, key, confirmation, hook, begun } =
            call;
        let mut state = CallState::new(runtime, entry_point, caller);
        let Some(entry) = entry.cloned() else {
            let unknown = Error::not_found_because("no action of that name is served here");
            return Err(state.to_call_error(unknown, None).unlisted());
        };
        let (localizer, request_id, writes) =
            (state.localizer.clone(), state.request_id, entry.effect != EffectKind::Read);
        if key.is_some() && writes {
            // A handler that is tried again would run its nested calls again.
            state.restrictions.keyed =
                entry.runs_in_transaction() || !entry.declaration.safe_to_retry;
        }
        let failed = |error| {
            CallError::new(runtime.classify_error(error, request_id), localizer.clone(), request_id)
        };

        let enclosing = Db::autocommit(&runtime.database, Access::Read).enclosing();
        let transaction =
            begun.unwrap_or_else(|| Transaction::lazy(&runtime.database, Access::Read));
        let runner = Box::new(Self {
            deadline: deadline(&state, &entry),
            state,
            visibility: Visibility::Hidden,
            enclosing: enclosing.clone(),
            transaction,
            permits: memory,
            tenant_lock: None,
            started_entry: None,
        });
        let span = runner.span(&entry);
        // An `async fn` holds its arguments twice, and its future is copied on its way to the task.
        let sent = Box::new(Submission { input, fixed, key, confirmation, hook, purpose });
        let task = runtime.tasks.spawn(runner.pass(entry, sent).boxed().instrument(span));
        let outcome = match enclosing.filter(|_| writes) {
            Some(enclosing) => enclosing.await_nested_write(task).await,
            None => task.await,
        };
        take(outcome.map_err(|lost| failed(lost.into()))??).map_err(failed)
    }

    /// A nested call gets a savepoint. Any other starts with a read transaction, whatever its
    /// effect, so that no write lock is taken for a call that is turned away.
    pub(super) async fn join_or_begin(&mut self, entry: &CatalogEntry<A>) -> Result<Db<A::Db>> {
        let CatalogEntry { name, effect, .. } = entry;
        let mistake = match &self.state.restrictions {
            restrictions if restrictions.reading && *effect != EffectKind::Read => {
                "inside a Read or a check"
            }
            restrictions if restrictions.depth > MOST_NESTED_CALLS => "inside so many other calls",
            _ if self.enclosing.is_some() && !entry.runs_in_transaction() => "inside a transaction",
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
    pub(super) async fn begin_the_work(
        &mut self,
        entry: &CatalogEntry<A>,
        is_dry_run: bool,
    ) -> Result<()> {
        if let Some(limit) = &entry.hooks.concurrency_limit
            && self.enclosing.is_none()
            && !is_dry_run
        {
            Box::pin(self.acquire_permit(limit)).await?;
        }
        if entry.declaration.locks_the_tenant && !is_dry_run {
            return Box::pin(self.wait_for_its_turn(entry)).await;
        }
        let database = &self.state.runtime.database;
        let work = match entry.effect {
            _ if is_dry_run => return Ok(()),
            _ if let Some(enclosing) = &self.enclosing => match enclosing.is_on_the_primary() {
                true => return Ok(()),
                false => {
                    self.begin_anew(Access::Read).commit().await?;
                    return self.start_over(Access::Read).await;
                }
            },
            EffectKind::Read
                if let Some(via) = database.pool_for(entry.declaration.is_analytical) =>
            {
                Transaction::via(database, Access::Read, via)
            }
            _ if access(entry) == Access::Write => {
                self.transaction = Box::pin(self.begin_anew(Access::Read).then_write()).await?;
                return Ok(());
            }
            _ => return Ok(()),
        };
        Ok(mem::replace(&mut self.transaction, work).commit().await?)
    }

    /// Takes a permit of the action's concurrency limit. If none is free, the call releases its
    /// connection before it waits.
    async fn acquire_permit(&mut self, limit: &ConcurrencyLimit<A>) -> Result<()> {
        let runtime = self.state.runtime.clone();
        let semaphore = (limit.semaphore)(&runtime);
        let owner = self.state.tenant_key().or_else(|| self.state.actor()).unwrap_or_default();

        let permit = match semaphore.acquire(owner.clone(), 1).now_or_never() {
            Some(permit) => permit,
            None => {
                self.begin_anew(Access::Read).commit().await?;
                let waited =
                    runtime.database.with_wait_limit("a permit", semaphore.acquire(owner, 1)).await;
                waited.map_err(|_| self.state.localizer.refusal(limit.refusal_code).status(429))?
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
        if (self.state.caller.surface, self.state.restrictions.depth) == (Surface::Queue, 1)
            && let Err(error) = Box::pin(self.begin_now()).await
        {
            tracing::warn!(target: "enact", %error, "a job could not begin");
            return Err(ErrorCause::Rejected(Rejection::Overloaded).into());
        }
        Ok(())
    }

    /// Takes the transaction out, and leaves one that has not begun.
    pub(super) fn begin_anew(&mut self, access: Access) -> Transaction<A::Db> {
        mem::replace(&mut self.transaction, Transaction::lazy(&self.state.runtime.database, access))
    }

    /// Undoes what this call has done, and goes on in the same place.
    pub(super) async fn start_over(&mut self, access: Access) -> Result<()> {
        self.begin_anew(access).roll_back().await;
        let database = &self.state.runtime.database;
        self.transaction = Transaction::within(self.enclosing.as_ref(), database, access).await?;
        Ok(())
    }

    async fn pass(
        mut self: Box<Self>,
        entry: Arc<CatalogEntry<A>>,
        sent: Box<Submission<A>>,
    ) -> Result<Passed<CompletedCall>, CallError> {
        let (started, purpose) = (Instant::now(), sent.purpose);
        let (runtime, deadline) = (self.state.runtime.clone(), self.deadline);
        let outcome = match self.answer_with_a_fake(&entry, sent) {
            Ok(outcome) => outcome,
            Err(sent) => runtime.run_until(deadline, pin!(steps(&mut self, &entry, sent))).await,
        };

        let outcome = self.state.check_no_refused_statement().and(outcome);
        let (transaction, permits) = (self.begin_anew(Access::Read), mem::take(&mut self.permits));
        let outcome = match outcome {
            // A rollback would first wait for any statement that is running.
            Err(error) if runtime.cancellation.is_cancelled() => {
                drop((transaction, permits));
                Err(error)
            }
            outcome => {
                let ending = transaction.end_and_release(outcome, permits);
                TimeLimit::Until(deadline).scope(ending).await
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
        entry: &CatalogEntry<A>,
        sent: Box<Submission<A>>,
    ) -> Result<Result<Passed<HandlerOutput>>, Box<Submission<A>>> {
        match (self.state.runtime.fakes.of(entry), sent.purpose) {
            (Some(fake), Purpose::Run) => {
                self.visibility = Visibility::Listed;
                let answer = async { fake.answer(entry, &self.state, *sent).map(Passed::Ran) };
                let answer = crate::core::runtime::catch_panics(answer).now_or_never();
                Ok(answer.unwrap_or_else(|| Err(Error::other("a fake did not answer"))))
            }
            (Some(_), Purpose::Authorize { ahead_of_a_run: true }) => Ok(Ok(Passed::Checked(None))),
            _ => Err(sent),
        }
    }

    #[cfg(not(feature = "testing"))]
    fn answer_with_a_fake(
        &mut self,
        _: &CatalogEntry<A>,
        sent: Box<Submission<A>>,
    ) -> Result<Result<Passed<HandlerOutput>>, Box<Submission<A>>> {
        Err(sent)
    }

    fn done(
        &self,
        entry: &CatalogEntry<A>,
        HandlerOutput { output, json, sentence, link, resolved_input }: HandlerOutput,
    ) -> Result<CompletedCall> {
        let json = if entry.output.form == OutputForm::Nothing {
            JsonText::of(&serde_json::Map::new())?
        } else {
            json
        };
        let link = link.and_then(|link| self.on_this_host(entry, &link));
        Ok(CompletedCall {
            effect: entry.effect,
            output,
            json,
            sentence,
            link,
            resolved_input,
            localizer: self.state.localizer.clone(),
        })
    }

    fn on_this_host(&self, entry: &CatalogEntry<A>, link: &str) -> Option<SameHostLink> {
        let CallState { runtime, caller, .. } = &self.state;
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

    fn error(&self, entry: &CatalogEntry<A>, error: Error) -> CallError {
        let outcome_is_unknown = self.visibility == Visibility::Acted
            || error.downcast_ref().is_some_and(is_a_commit_in_doubt);
        let mut judged = self.state.to_call_error(error, Some(entry));
        if outcome_is_unknown
            && matches!(judged.stop(), ErrorCause::Rejected(Rejection::Overloaded))
        {
            // That answer would promise that nothing was done.
            let cause = "it was stopped by a shutdown or by overload, after its handler had begun";
            judged = self.state.to_call_error(Error::other(cause), Some(entry));
        }

        let stop = match judged.stop().clone() {
            stop @ (ErrorCause::Failed(_) | ErrorCause::Rejected(_)) => stop,
            _ if self.visibility == Visibility::Hidden => ErrorCause::NotFound,
            stop => entry
                .schema_at(&self.state.entry_point)
                .for_models(stop, entry.declaration.shares_messages),
        };
        let error = self.state.error(stop).with_reason(judged.reason().map(str::to_owned));
        match self.visibility {
            Visibility::Hidden | Visibility::Seen => error.unlisted(),
            Visibility::Listed | Visibility::Acted => {
                error.with_unknown_outcome(outcome_is_unknown)
            }
        }
    }

    /// Step 11. A nested call's event waits for the outermost transaction to end.
    async fn announce(&self, entry: &CatalogEntry<A>, status: EventStatus, started: Instant) {
        let CallState { runtime, caller, restrictions, request_id, .. } = &self.state;
        let span = Span::current();
        if runtime.listeners.is_empty() && span.is_disabled() {
            return;
        }
        let mut event = Event {
            status,
            action: entry.name.clone(),
            effect: entry.effect,
            surface: caller.surface,
            model_driven: restrictions.model_driven(),
            actor: self.state.actor(),
            tenant: self.state.tenant_key(),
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
            async move { runtime.emit_event(event).await }.boxed()
        });
        match &self.enclosing {
            Some(enclosing) => enclosing.defer(tell).await,
            None => tell.run().await,
        }
    }

    fn span(&self, entry: &CatalogEntry<A>) -> Span {
        let CallState { caller, restrictions, request_id, .. } = &self.state;
        tracing::info_span!(
            target: "enact",
            "action",
            action = &*entry.name,
            effect = entry.effect.as_str(),
            surface = caller.surface.as_str(),
            model_driven = restrictions.model_driven(),
            actor = self.state.actor(),
            tenant = Empty,
            %request_id,
            status = Empty,
            duration_ms = Empty,
        )
    }
}

/// The answer to a call that cannot even be put to the pipeline.
pub(crate) fn reject<A: App>(
    runtime: &Arc<Runtime<A>>,
    caller: &Caller<A>,
    error: Error,
) -> CallError {
    CallState::new(runtime, EntryPoint::AppCode, caller.clone()).to_call_error(error, None)
}

/// Must be called in the task that makes the call, where any surrounding call's deadline is in force.
fn deadline<A: App>(state: &CallState<A>, entry: &CatalogEntry<A>) -> Instant {
    let (limits, now) = (&state.runtime.limits, Instant::now());
    let own = entry.declaration.time_limit.map(|time| now + time);
    if let TimeLimit::Until(outer) = TimeLimit::current() {
        return own.map_or(outer, |own| own.min(outer));
    }
    let mut default = match state.caller.surface {
        Surface::Queue | Surface::Console => limits.job_time,
        _ => limits.call_time,
    };
    if let Some(extra_time) = entry.declaration.extra_time {
        default += extra_time(limits);
    }
    own.unwrap_or(now + default)
}

fn access<A: App>(entry: &CatalogEntry<A>) -> Access {
    if entry.effect != EffectKind::Read && entry.runs_in_transaction() {
        Access::Write
    } else {
        Access::Read
    }
}
