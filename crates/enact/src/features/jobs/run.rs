//! Runs one job that a worker has leased: restores its caller, and starts its action or its other task.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tracing::Instrument;

use super::Worker;
use super::credential::Issuer;
use super::current_job::CurrentJob;
use super::extension::JobsExtension;
use super::kind::{JobKind, RunningJob};
use super::outcome::{Cause, JobOutcome};
use super::run_action::{ActionJob, must_not_repeat};
use super::status::Tracker;
use super::store::JobRow;
use super::stored_job::{StoredJob, Task};
use crate::base::error::Result;
use crate::base::trace::{OtelSpan, SpanKind};
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::progress::CallMonitor;
use crate::core::restrictions::Restrictions;
use crate::core::runtime::{Runtime, catch_panics};
use crate::db::Access;
use crate::db::transaction::Transaction;

/// How long a job waits for a node that can read it and has its action, as during a rolling
/// deployment.
pub(super) const MAX_WAIT_FOR_NEWER_NODE: Duration = Duration::from_hours(1);

/// How many workers may die while running one job. Without a limit, a job that crashes its worker
/// would do so for ever.
const MOST_LOST_WORKERS: i64 = 20;

/// Runs a leased job, and records the outcome in its row. A panic counts as a failure.
pub(super) async fn run_and_record_outcome<A: App>(
    actions: Actions<A>,
    settings: Worker,
    mut row: JobRow,
) {
    let stored = StoredJob::decrypt(&actions.runtime, &row);
    let consumer_span = consumer_span(&row, stored.as_ref().ok());
    let mut tracker = None;

    let running = async {
        let span = tracing::info_span!(target: "enact", "job", id = row.id, queue = row.queue);
        run(&actions, &settings, &mut row, stored, &mut tracker).instrument(span).await
    };
    let mut outcome = (consumer_span.around(catch_panics(running)).await)
        .unwrap_or_else(|error| JobOutcome::Failed(Cause::new(error.to_string()), Duration::ZERO));

    let entry = actions.runtime.catalog.named(&row.name);
    if entry.is_some_and(|entry| row.may_have_acted(entry.runs_in_transaction())) {
        outcome = outcome.after_a_lost_attempt();
    }

    // If this fails, the lease expires and a worker takes the job again.
    if let Err(error) = outcome.record(&actions.runtime, &settings, row, tracker.as_deref()).await {
        tracing::warn!(target: "enact", %error, "could not write down how a job ended");
    }
}

/// Creates the span that makes a job part of the trace of the call that queued it. The names are those of
/// OpenTelemetry's semantic conventions for messaging.
fn consumer_span(row: &JobRow, stored: Option<&StoredJob>) -> OtelSpan {
    let span = OtelSpan::new(SpanKind::Consumer, format_args!("process {}", row.queue));
    span.set("messaging.system", "enact");
    span.set("messaging.operation.name", "process");
    span.set("messaging.operation.type", "process");
    span.set("messaging.destination.name", &row.queue);
    span.set("messaging.message.id", &row.id);

    if let Some(trace) = stored.and_then(|stored| stored.trace.as_ref()) {
        span.continue_from(trace);
    }
    span
}

/// Restores a job's caller, and runs its task. If the job has a status, this sets `tracker` as soon as it
/// knows.
async fn run<A: App>(
    actions: &Actions<A>,
    settings: &Worker,
    row: &mut JobRow,
    decrypted: Result<StoredJob, String>,
    tracker: &mut Option<Arc<Tracker<A>>>,
) -> Result<JobOutcome> {
    let runtime = &actions.runtime;
    let millis_since_first_try = runtime.clock.now().timestamp_millis() - row.tried_at;
    let age = Duration::from_millis(millis_since_first_try.max(0).unsigned_abs());

    let stored = match decrypted {
        Ok(stored) => stored,
        Err(_) if age < MAX_WAIT_FOR_NEWER_NODE => return Ok(JobOutcome::Postponed),
        Err(cause) => return Ok(JobOutcome::dead(cause)),
    };
    // The encrypted copy can be as large as an upload, and is not needed again.
    row.sealed = String::new();

    let monitor = monitor_of(runtime, row, &stored);
    if stored.has_status {
        let tracker = tracker.insert(Arc::new(Tracker::new(runtime, &row.id, monitor.clone())));
        if let Err(error) = tracker.begin().await {
            tracing::warn!(target: "enact", %error, "a job could not begin");
            return Ok(JobOutcome::Postponed);
        }
    }

    if let Some(cause) = reason_not_to_run(runtime, settings, row, &stored).await? {
        return Ok(JobOutcome::dead(cause));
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
    let Some((mut caller, restrictions)) = stored.restore_caller::<A>(user) else {
        return unreadable();
    };

    Ok(match (stored.input(), stored.task, runtime.catalog.named(&stored.name)) {
        (Some(input), _, Some(entry)) => {
            caller.monitor = Some(monitor.clone());
            let (key, tracker) = (stored.key, tracker.clone());
            let job = ActionJob { entry, row, age, caller, input, key, monitor, tracker };
            Restrictions { in_job: true, ..restrictions }
                .scope(job.run(runtime, auth_transaction))
                .await
        }
        (_, Task::Other { kind, payload }, _)
            if let Some(kind) = runnable_kind(actions, &kind, &stored.name) =>
        {
            // An earlier attempt may have had effects, and nothing records which.
            if row.claims > 1 && !kind.is_safe_to_repeat {
                return Ok(JobOutcome::unknown());
            }
            drop(auth_transaction);

            let job = RunningJob { name: &stored.name, queue: &row.queue, caller, payload };
            match restrictions.scope((kind.run)(actions, job)).await {
                Ok(()) => JobOutcome::Completed(None),
                Err(error) if kind.is_safe_to_repeat => match error.downcast_ref() {
                    Some(call_error) => JobOutcome::of_error(call_error, false),
                    None => return Err(error),
                },
                Err(error) => JobOutcome::Dead(
                    error.downcast_ref().map_or_else(|| Cause::new(error.to_string()), Cause::of),
                ),
            }
        }
        _ if age < MAX_WAIT_FOR_NEWER_NODE => JobOutcome::Postponed,
        _ => JobOutcome::dead(format!("for an hour, no worker had `{}`", stored.name)),
    })
}

/// Returns the cause for which a job is dead before its caller is restored, if there is one.
async fn reason_not_to_run<A: App>(
    runtime: &Runtime<A>,
    settings: &Worker,
    row: &JobRow,
    stored: &StoredJob,
) -> Result<Option<String>> {
    if row.claims - row.failures > MOST_LOST_WORKERS {
        return Ok(Some(format!("{MOST_LOST_WORKERS} workers stopped while they held it")));
    }
    if !stored.surface_is_on(runtime) {
        return Ok(Some("the surface that queued it is switched off".to_owned()));
    }

    if let Some(credential) = stored.revocable_credential().filter(|_| settings.checks_credentials)
        && Issuer::find(runtime, credential).await?.is_none()
    {
        return Ok(Some("the credential that queued it is revoked or has expired".to_owned()));
    }
    Ok(None)
}

/// Creates the monitor through which the job's handler reaches the worker.
fn monitor_of<A: App>(runtime: &Runtime<A>, row: &JobRow, stored: &StoredJob) -> Arc<CallMonitor> {
    let entry = runtime.catalog.named(&stored.name);
    let mut monitor = CallMonitor::default();
    monitor.attachments.insert(CurrentJob {
        id: row.id.clone(),
        has_callers_key: stored.key.is_some(),
        can_start_again: entry.is_some_and(|entry| !must_not_repeat(entry)),
        questions: stored.has_status.then(Mutex::default),
        wakes_at: Mutex::default(),
    });
    Arc::new(monitor)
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
