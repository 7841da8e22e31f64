//! One job, from its row to what becomes of that row.

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};
use tracing::Instrument;

use super::Worker;
use super::enqueue;
use super::extension::JobsExtension;
use super::kind::JobKind;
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
use crate::core::pipeline::{self, Call, TransactionHook};
use crate::core::runtime::catch_panics;
use crate::core::surface::EntryPoint;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;
use crate::db::{Access, is_conflict};
use crate::schema::InputOrigin;
use crate::schema::input::Input;

/// How long a job waits for a node that can read it and has its action, as during a rolling deploy.
const PATIENCE: Duration = Duration::from_hours(1);
const LOOK_AGAIN: Duration = Duration::from_secs(10);
const LONGEST_BACK_OFF: Duration = Duration::from_hours(24);
/// A job that takes its worker down with it must not do so for ever.
const MOST_LOST_WORKERS: i64 = 20;
const UNKNOWN: &str = "its outcome is unknown, so it is not run again by itself";

enum Fate {
    /// Its own transaction has deleted its row.
    Deleted,
    /// It completed, and its row is still to be deleted.
    Completed,
    /// Nothing was tried.
    Later,
    /// It may work if it is tried again, though no sooner than this.
    Failed(Cause, Duration),
    Dead(Cause),
}

/// Why a job did not complete.
struct Cause {
    summary: String,
    /// A refusal's message can quote the job's input, so `jobs` shows it and the log does not.
    message: Option<String>,
}

impl Fate {
    fn dead(summary: impl Into<String>) -> Self {
        Self::Dead(Cause::new(summary))
    }
}

impl Cause {
    fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), message: None }
    }

    fn in_full(self) -> String {
        match self.message {
            Some(message) => format!("{}: {message}", self.summary),
            None => self.summary,
        }
    }
}

pub(super) async fn to_its_end<A: App>(actions: Actions<A>, settings: Worker, mut row: JobRow) {
    let span = tracing::info_span!(target: "enact", "job", id = row.id, queue = row.queue);
    let fate = catch_panics(run(&actions, &row)).instrument(span).await;
    let (db, now) =
        (Db::autocommit(actions.database(), Access::Write), actions.runtime.clock.now());
    let (wait, cause) = match fate
        .unwrap_or_else(|error| Fate::Failed(Cause::new(error.to_string()), Duration::ZERO))
    {
        Fate::Deleted => return,
        Fate::Completed => return warn_of(store::finish(&db, &row.lease()).await),
        Fate::Later => {
            row.claims -= 1;
            (LOOK_AGAIN, row.cause.take())
        }
        Fate::Failed(cause, at_least) if row.failures + 1 < settings.attempts.into() => {
            row.failures += 1;
            // An attempt whose worker was lost may have acted, and its key ages from then.
            if row.claims == row.failures {
                row.tried_at = 0;
            }
            let growth = 4_u32.saturating_pow(u32::try_from(row.failures - 1).unwrap_or(u32::MAX));
            let back_off = settings.back_off.saturating_mul(growth);
            (back_off.max(at_least).min(LONGEST_BACK_OFF), Some(cause.in_full()))
        }
        Fate::Failed(cause, _) | Fate::Dead(cause) => {
            let (job, name, tenant) = (&row.id, &row.name, row.tenant_key.as_deref());
            tracing::error!(target: "enact", job, name, tenant, cause = ?cause.summary, "a job is dead");
            (row.failures, row.dead) = (row.failures + 1, true);
            (Duration::ZERO, Some(cause.in_full()))
        }
    };
    (row.due_at, row.cause) =
        ((now + wait).timestamp_millis(), cause.map(|it| shortened(&it.replace('\0', " "), 1_000)));
    warn_of(store::put_back(&db, &row).await);
}

/// The hold then lapses, and the job is taken up again.
fn warn_of<T>(written: sqlx::Result<T>) {
    if let Err(error) = written {
        tracing::warn!(target: "enact", %error, "could not write down how a job ended");
    }
}

async fn run<A: App>(actions: &Actions<A>, row: &JobRow) -> Result<Fate> {
    let runtime = &actions.runtime;
    let age = Duration::from_millis(
        (runtime.clock.now().timestamp_millis() - row.tried_at).max(0).unsigned_abs(),
    );
    let stored = match StoredJob::open(runtime, row) {
        Ok(stored) => stored,
        Err(_) if age < PATIENCE => return Ok(Fate::Later),
        Err(cause) => return Ok(Fate::dead(cause)),
    };
    if row.claims - row.failures > MOST_LOST_WORKERS {
        return Ok(Fate::dead(format!("{MOST_LOST_WORKERS} workers stopped while they held it")));
    }
    let switches = runtime.catalog.switches;
    if (stored.by_an_agent && !switches.agents) || (stored.over_mcp && !switches.mcp) {
        return Ok(Fate::dead("the surface that queued it is switched off"));
    }
    let unreadable = || Ok(Fate::dead("its caller's keys or grants no longer fit their types"));
    let begun = Transaction::lazy(&runtime.database, Access::Read);
    if let Err(error) = begun.begin().await {
        tracing::warn!(target: "enact", %error, "a job could not begin");
        return Ok(Fate::Later);
    }
    let user = match stored.user.as_deref().map(|key| key.parse().ok()) {
        None => None,
        Some(None) => return unreadable(),
        Some(Some(key)) => match begun.db().scope(runtime.find_user(key)).await {
            Ok(None) => return Ok(Fate::dead("its person no longer exists")),
            Err(_) if runtime.cancellation.is_cancelled() => return Ok(Fate::Later),
            found => found?,
        },
    };
    let Some((caller, restrictions)) = stored.restore_caller::<A>(user) else {
        return unreadable();
    };
    Ok(match (stored.task, runtime.catalog.named(&stored.name)) {
        // The key that would say whether it ran has expired.
        (Task::Action(_), Some(entry))
            if row.claims > 1 && must_not_repeat(entry) && age >= runtime.limits.key_lifetime =>
        {
            Fate::dead(UNKNOWN)
        }
        (Task::Action(input), Some(entry))
            if let Some(fate) = if_it_does_not_fit(entry, &input, age, &runtime.limits) =>
        {
            fate
        }
        (Task::Action(input), Some(entry)) => {
            let (call, deletes) = call(entry, caller, Input::new(input, InputOrigin::Code), row);
            let call = Call { begun: Some(begun), ..call };
            match restrictions.scope(pipeline::run(runtime, Some(entry), call)).await {
                Ok(_) if deletes => Fate::Deleted,
                Ok(_) => Fate::Completed,
                Err(error) => judge(&error, must_not_repeat(entry)),
            }
        }
        (Task::Other { kind, payload }, _)
            if let Some(kind) = runnable_kind(actions, &kind, &stored.name) =>
        {
            // An earlier attempt may have had effects, and nothing records which.
            if row.claims > 1 {
                return Ok(Fate::dead(UNKNOWN));
            }
            drop(begun);
            match restrictions.scope((kind.run)(actions, &stored.name, caller, payload)).await {
                Ok(()) => Fate::Completed,
                Err(error) => Fate::Dead(
                    error.downcast_ref().map_or_else(|| Cause::new(error.to_string()), cause_of),
                ),
            }
        }
        _ if age < PATIENCE => Fate::Later,
        _ => Fate::dead(format!("for an hour, no worker had `{}`", stored.name)),
    })
}

/// The registered kind with this id, if this node can run its job of this name.
fn runnable_kind<'a, A: App>(
    actions: &'a Actions<A>,
    id: &str,
    name: &str,
) -> Option<&'a JobKind<A>> {
    let kinds = &JobsExtension::of(actions).kinds;
    kinds.iter().find(|kind| kind.id == id && (kind.can_run)(actions, name))
}

/// Deletes a job in the transaction of its action, so that the action's work is committed only once.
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

    fn before_commit<'a>(&'a self, db: &'a Db<A::Db>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            match store::finish(db, &self.0).await? {
                true => Ok(()),
                false => Err(Error::other("another worker has taken the job")),
            }
        })
    }
}

/// A call that is one transaction deletes the job in it. Any other runs under the job's key.
fn call<A: App>(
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

/// What becomes of a job whose input is not one of this node's action.
///
/// A field or an enum's value that this node does not know may be one that a newer node has added, so
/// the job waits for such a node. Stripping the field would change what the job does: a filter that is
/// left out matches everything.
fn if_it_does_not_fit<A: App>(
    entry: &CatalogEntry<A>,
    input: &Map<String, Value>,
    age: Duration,
    limits: &Limits,
) -> Option<Fate> {
    let unknown_field = entry.input.strip(&mut input.clone(), limits).ok().flatten();
    let unfit = enqueue::fits(entry, input, limits).err();
    let has_an_unknown_value = matches!(&unfit, Some(ErrorCause::Invalid(field_errors))
        if field_errors.iter().any(|field_error| matches!(&*field_error.rule, "enum" | "const" | "anyOf")));
    if (unknown_field.is_some() || has_an_unknown_value) && age < PATIENCE {
        return Some(Fate::Later);
    }

    let causes = [
        unknown_field.map(|field| format!("for an hour, no worker knew its field `{field}`")),
        unfit.map(|stop| format!("its input no longer fits the action:{}", invalid_fields(&stop))),
    ];
    causes.into_iter().flatten().reduce(|one, other| format!("{one}, and {other}")).map(Fate::dead)
}

fn must_not_repeat<A: App>(entry: &CatalogEntry<A>) -> bool {
    !entry.runs_in_transaction() && !entry.declaration.safe_to_retry
}

fn judge(error: &CallError, must_not_repeat: bool) -> Fate {
    match error.stop() {
        _ if error.outcome_is_unknown() && must_not_repeat => {
            let cause = cause_of(error);
            Fate::Dead(Cause { summary: format!("{UNKNOWN}: {}", cause.summary), ..cause })
        }
        ErrorCause::Key(IdempotencyError::InProgress)
        | ErrorCause::Rejected(Rejection::Overloaded) => Fate::Later,
        ErrorCause::Key(_) => Fate::dead(UNKNOWN),
        ErrorCause::Failed(_) => Fate::Failed(cause_of(error), Duration::ZERO),
        ErrorCause::Refused(refusal) if refusal.is_retryable => {
            Fate::Failed(cause_of(error), refusal.retry_after.unwrap_or_default())
        }
        _ => Fate::Dead(cause_of(error)),
    }
}

/// What `jobs` shows. It is for an operator, so it has the reason that a caller is never told.
fn cause_of(error: &CallError) -> Cause {
    match (error.stop(), error.reason()) {
        (ErrorCause::Failed(cause), _) => Cause::new(cause.to_string()),
        (ErrorCause::Refused(refusal), _) => Cause {
            summary: format!("refused ({})", error.code()),
            message: Some(refusal.to_string()),
        },
        (stop @ ErrorCause::Invalid(_), _) => {
            Cause::new(format!("invalid:{}", invalid_fields(stop)))
        }
        (_, Some(reason)) => Cause::new(format!("{} ({reason})", error.code())),
        (_, None) => Cause::new(error.code()),
    }
}

fn invalid_fields(stop: &ErrorCause) -> String {
    let field_errors =
        if let ErrorCause::Invalid(field_errors) = stop { &field_errors[..] } else { &[] };
    let fields: Vec<_> = field_errors
        .iter()
        .map(|field_error| format!(" {} ({})", field_error.path.join("."), field_error.rule))
        .collect();
    fields.join(",")
}
