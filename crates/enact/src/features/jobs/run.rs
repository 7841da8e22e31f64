//! Runs one job that a worker has leased, and then deletes the job, reschedules it or marks it as
//! dead.

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};
use tracing::Instrument;

use super::Worker;
use super::enqueue;
use super::extension::JobsExtension;
use super::kind::{JobKind, RunningJob};
use super::store::{self, JobRow, Lease};
use super::stored_job::{StoredJob, Task};
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::idempotency_error::IdempotencyError;
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::base::text::shorten::shortened;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::CatalogEntry;
use crate::core::effect::EffectKind;
use crate::core::pipeline::{self, Call, StoredResponse, TransactionHook};
use crate::core::runtime::catch_panics;
use crate::core::surface::EntryPoint;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;
use crate::db::{Access, is_conflict};
use crate::schema::InputOrigin;
use crate::schema::input::Input;

/// How long a job waits for a node that can read it and has its action, as during a rolling
/// deployment.
const MAX_WAIT_FOR_NEWER_NODE: Duration = Duration::from_hours(1);

/// How long a job waits after it has been postponed.
const POSTPONE_DELAY: Duration = Duration::from_secs(10);

const MAX_BACK_OFF: Duration = Duration::from_hours(24);

/// How many workers may die while running one job. Without a limit, a job that crashes its worker
/// would do so for ever.
const MOST_LOST_WORKERS: i64 = 20;

/// The cause for a job that may already have had an effect, and is not safe to repeat.
const UNKNOWN: &str = "its outcome is unknown, so it is not run again by itself";

/// The result of one attempt to run a job, which decides what happens to the job's row.
enum JobOutcome {
    /// The job completed, and its own transaction has deleted its row.
    Deleted,
    /// The job completed, and its row still has to be deleted.
    Completed,
    /// The job did not start. It is tried again later, and this does not count as a failure.
    Postponed,
    /// The job failed, and may succeed if it is tried again. The duration is the minimum wait.
    Failed(Cause, Duration),
    /// The job must not be tried again automatically.
    Dead(Cause),
}

/// The reason why a job did not complete.
struct Cause {
    /// The part of the cause that is written to the log.
    summary: String,
    /// A refusal's message. It can quote the job's input, so the `jobs` command shows it but the
    /// log does not.
    message: Option<String>,
}

impl JobOutcome {
    fn dead(summary: impl Into<String>) -> Self {
        Self::Dead(Cause::new(summary))
    }
}

impl Cause {
    fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), message: None }
    }

    /// Returns the text that is stored in the job's row, which includes any refusal's message.
    fn into_full_text(self) -> String {
        match self.message {
            Some(message) => format!("{}: {message}", self.summary),
            None => self.summary,
        }
    }
}

/// Runs a leased job, and records the outcome in its row. A panic counts as a failure.
pub(super) async fn run_and_record_outcome<A: App>(
    actions: Actions<A>,
    settings: Worker,
    mut row: JobRow,
) {
    let span = tracing::info_span!(target: "enact", "job", id = row.id, queue = row.queue);
    let outcome = catch_panics(run(&actions, &row)).instrument(span).await;

    let db = Db::autocommit(actions.database(), Access::Write);
    let now = actions.runtime.clock.now();
    let outcome = outcome
        .unwrap_or_else(|error| JobOutcome::Failed(Cause::new(error.to_string()), Duration::ZERO));

    let (wait, cause) = match outcome {
        JobOutcome::Deleted => return,
        JobOutcome::Completed => return warn_on_error(store::finish(&db, &row.lease()).await),
        JobOutcome::Postponed => {
            row.claims -= 1;
            (POSTPONE_DELAY, row.cause.take())
        }
        JobOutcome::Failed(cause, min_wait) if row.failures + 1 < settings.attempts.into() => {
            row.failures += 1;
            // If a worker died during an earlier attempt, that attempt may have had an effect. The
            // age of the job's idempotency key counts from that attempt, so `tried_at` is reset
            // only if every attempt ended in a recorded failure.
            if row.claims == row.failures {
                row.tried_at = 0;
            }

            let growth = 4_u32.saturating_pow(u32::try_from(row.failures - 1).unwrap_or(u32::MAX));
            let back_off = settings.back_off.saturating_mul(growth);
            (back_off.max(min_wait).min(MAX_BACK_OFF), Some(cause.into_full_text()))
        }
        JobOutcome::Failed(cause, _) | JobOutcome::Dead(cause) => {
            let (job, name, tenant) = (&row.id, &row.name, row.tenant_key.as_deref());
            tracing::error!(target: "enact", job, name, tenant, cause = ?cause.summary, "a job is dead");
            row.failures += 1;
            row.dead = true;
            (Duration::ZERO, Some(cause.into_full_text()))
        }
    };

    row.due_at = (now + wait).timestamp_millis();
    row.cause = cause.map(|text| shortened(&text.replace('\0', " "), 1_000));
    warn_on_error(store::release(&db, &row).await);
}

/// Logs a failure to record a job's outcome. The lease then expires, and a worker takes the job
/// again.
fn warn_on_error<T>(written: sqlx::Result<T>) {
    if let Err(error) = written {
        tracing::warn!(target: "enact", %error, "could not write down how a job ended");
    }
}

/// Decrypts a job, restores its caller, and runs its task.
async fn run<A: App>(actions: &Actions<A>, row: &JobRow) -> Result<JobOutcome> {
    let runtime = &actions.runtime;
    let millis_since_first_try = runtime.clock.now().timestamp_millis() - row.tried_at;
    let age = Duration::from_millis(millis_since_first_try.max(0).unsigned_abs());

    let stored = match StoredJob::decrypt(runtime, row) {
        Ok(stored) => stored,
        Err(_) if age < MAX_WAIT_FOR_NEWER_NODE => return Ok(JobOutcome::Postponed),
        Err(cause) => return Ok(JobOutcome::dead(cause)),
    };

    if row.claims - row.failures > MOST_LOST_WORKERS {
        return Ok(JobOutcome::dead(format!(
            "{MOST_LOST_WORKERS} workers stopped while they held it"
        )));
    }
    if !stored.surface_is_on(runtime) {
        return Ok(JobOutcome::dead("the surface that queued it is switched off"));
    }

    let unreadable =
        || Ok(JobOutcome::dead("its caller's keys or grants no longer fit their types"));
    let auth_transaction = Transaction::lazy(&runtime.database, Access::Read);
    if let Err(error) = auth_transaction.begin().await {
        tracing::warn!(target: "enact", %error, "a job could not begin");
        return Ok(JobOutcome::Postponed);
    }

    let user = match stored.user.as_deref().map(|key| key.parse().ok()) {
        None => None,
        Some(None) => return unreadable(),
        Some(Some(key)) => match auth_transaction.db().scope(runtime.find_user(key)).await {
            Ok(None) => return Ok(JobOutcome::dead("its person no longer exists")),
            Err(_) if runtime.cancellation.is_cancelled() => return Ok(JobOutcome::Postponed),
            found => found?,
        },
    };
    let Some((caller, restrictions)) = stored.restore_caller::<A>(user) else {
        return unreadable();
    };

    Ok(match (stored.task, runtime.catalog.named(&stored.name)) {
        // The idempotency key that would show whether an earlier attempt ran has expired.
        (Task::Action(_), Some(entry))
            if row.claims > 1 && must_not_repeat(entry) && age >= runtime.limits.key_lifetime =>
        {
            JobOutcome::dead(UNKNOWN)
        }
        (Task::Action(input), Some(entry))
            if let Some(outcome) =
                outcome_of_mismatched_input(entry, &input, age, &runtime.limits) =>
        {
            outcome
        }
        (Task::Action(input), Some(entry)) => {
            let (call, deletes_job) =
                build_call(entry, caller, Input::new(input, InputOrigin::Code), row);
            let call = Call { auth_transaction: Some(auth_transaction), ..call };
            match restrictions.scope(pipeline::run(runtime, Some(entry), call)).await {
                Ok(_) if deletes_job => JobOutcome::Deleted,
                Ok(_) => JobOutcome::Completed,
                Err(error) => outcome_of_error(&error, must_not_repeat(entry)),
            }
        }
        (Task::Other { kind, payload }, _)
            if let Some(kind) = runnable_kind(actions, &kind, &stored.name) =>
        {
            // An earlier attempt may have had effects, and nothing records which.
            if row.claims > 1 && !kind.is_safe_to_repeat {
                return Ok(JobOutcome::dead(UNKNOWN));
            }
            drop(auth_transaction);

            let job = RunningJob { name: &stored.name, queue: &row.queue, caller, payload };
            match restrictions.scope((kind.run)(actions, job)).await {
                Ok(()) => JobOutcome::Completed,
                Err(error) if kind.is_safe_to_repeat => match error.downcast_ref() {
                    Some(call_error) => outcome_of_error(call_error, false),
                    None => return Err(error),
                },
                Err(error) => JobOutcome::Dead(
                    error.downcast_ref().map_or_else(|| Cause::new(error.to_string()), cause_of),
                ),
            }
        }
        _ if age < MAX_WAIT_FOR_NEWER_NODE => JobOutcome::Postponed,
        _ => JobOutcome::dead(format!("for an hour, no worker had `{}`", stored.name)),
    })
}

/// Returns the registered job kind with this id, if this node can run that kind's job called
/// `name`.
fn runnable_kind<'a, A: App>(
    actions: &'a Actions<A>,
    id: &str,
    name: &str,
) -> Option<&'a JobKind<A>> {
    let kinds = &JobsExtension::of(actions).kinds;
    kinds.iter().find(|kind| kind.id == id && (kind.can_run)(actions, name))
}

/// Deletes a job in the transaction of its action, so that the action's work is committed only
/// once.
struct DeleteJob(Lease);

impl<A: App> TransactionHook<A> for DeleteJob {
    /// Makes sure that the row can still be deleted, however long the handler takes.
    fn after_begin<'a>(&'a self, db: &'a Db<A::Db>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            match store::lock_under_snapshot_isolation(db, &self.0).await {
                Err(error) if is_conflict(&error) => {
                    Err(ErrorCause::Rejected(Rejection::Overloaded).into())
                }
                locked => Ok(locked?),
            }
        })
    }

    fn before_commit<'a>(
        &'a self,
        db: &'a Db<A::Db>,
        _: &'a StoredResponse<'a>,
    ) -> BoxFuture<'a, Result<()>> {
        TransactionHook::<A>::before_parking(self, db)
    }

    /// A job whose call must wait for approval is done, because the approval request takes it over.
    fn before_parking<'a>(&'a self, db: &'a Db<A::Db>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            match store::finish(db, &self.0).await? {
                true => Ok(()),
                false => Err(Error::other("another worker has taken the job")),
            }
        })
    }

    fn operation(&self) -> Option<&str> {
        Some(&self.0.job)
    }
}

/// Builds the pipeline call for a job, and also returns whether that call deletes the job's row.
///
/// An action that writes in a single transaction deletes the job in that transaction. Any other
/// action runs with an idempotency key that is derived from the job.
fn build_call<A: App>(
    entry: &CatalogEntry<A>,
    caller: Caller<A>,
    input: Input,
    row: &JobRow,
) -> (Call<A>, bool) {
    let call = Call::new(EntryPoint::AppCode, caller, Ok(input));
    match entry.effect != EffectKind::Read && entry.runs_in_transaction() {
        true => (Call { hook: Some(Box::new(DeleteJob(row.lease()))), ..call }, true),
        false => (Call { key: Some(format!("job {} {}", row.id, row.revivals)), ..call }, false),
    }
}

/// Returns the outcome for a job whose input does not match this node's version of the action, or
/// `None` if the input matches.
///
/// A field or an enum value that this node does not know may have been added by a newer node, so
/// the job waits for such a node. Stripping the field would change what the job does. For example,
/// a filter that is left out matches everything.
fn outcome_of_mismatched_input<A: App>(
    entry: &CatalogEntry<A>,
    input: &Map<String, Value>,
    age: Duration,
    limits: &Limits,
) -> Option<JobOutcome> {
    let unknown_field = entry.input.strip(&mut input.clone(), limits).ok().flatten();
    let schema_error = enqueue::check_input_schema(entry, input, limits).err();
    let has_unknown_value = matches!(&schema_error, Some(ErrorCause::Invalid(field_errors))
        if field_errors.iter().any(|field_error| matches!(&*field_error.rule, "enum" | "const" | "anyOf")));
    if (unknown_field.is_some() || has_unknown_value) && age < MAX_WAIT_FOR_NEWER_NODE {
        return Some(JobOutcome::Postponed);
    }

    let causes = [
        unknown_field.map(|field| format!("for an hour, no worker knew its field `{field}`")),
        schema_error
            .map(|cause| format!("its input no longer fits the action:{}", invalid_fields(&cause))),
    ];
    causes
        .into_iter()
        .flatten()
        .reduce(|one, other| format!("{one}, and {other}"))
        .map(JobOutcome::dead)
}

/// Returns whether running the action a second time could repeat its effect.
fn must_not_repeat<A: App>(entry: &CatalogEntry<A>) -> bool {
    !entry.runs_in_transaction() && !entry.declaration.safe_to_retry
}

/// Decides whether a job whose call returned `error` is postponed, retried or marked as dead.
fn outcome_of_error(error: &CallError, must_not_repeat: bool) -> JobOutcome {
    match error.cause() {
        _ if error.outcome_is_unknown() && must_not_repeat => {
            let cause = cause_of(error);
            JobOutcome::Dead(Cause { summary: format!("{UNKNOWN}: {}", cause.summary), ..cause })
        }
        ErrorCause::Key(IdempotencyError::InProgress)
        | ErrorCause::Rejected(Rejection::Overloaded) => JobOutcome::Postponed,
        ErrorCause::AwaitingApproval(_) => JobOutcome::Completed,
        ErrorCause::Key(_) => JobOutcome::dead(UNKNOWN),
        ErrorCause::Failed(_) => JobOutcome::Failed(cause_of(error), Duration::ZERO),
        ErrorCause::Refused(refusal) if refusal.is_retryable => {
            JobOutcome::Failed(cause_of(error), refusal.retry_after.unwrap_or_default())
        }
        _ => JobOutcome::Dead(cause_of(error)),
    }
}

/// Describes `error` for the `jobs` command. The text is for an operator, so it includes the
/// internal reason that a caller is never told.
fn cause_of(error: &CallError) -> Cause {
    match (error.cause(), error.reason()) {
        (ErrorCause::Failed(cause), _) => Cause::new(cause.to_string()),
        (ErrorCause::Refused(refusal), _) => Cause {
            summary: format!("refused ({})", error.code()),
            message: Some(refusal.to_string()),
        },
        (cause @ ErrorCause::Invalid(_), _) => {
            Cause::new(format!("invalid:{}", invalid_fields(cause)))
        }
        (_, Some(reason)) => Cause::new(format!("{} ({reason})", error.code())),
        (_, None) => Cause::new(error.code()),
    }
}

/// Lists the path and the broken rule of each invalid field, without the field's value.
fn invalid_fields(cause: &ErrorCause) -> String {
    let field_errors =
        if let ErrorCause::Invalid(field_errors) = cause { &field_errors[..] } else { &[] };
    let fields: Vec<_> = field_errors
        .iter()
        .map(|field_error| format!(" {} ({})", field_error.path.join("."), field_error.rule))
        .collect();
    fields.join(",")
}
