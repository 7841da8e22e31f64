//! One job, from its row to what becomes of that row.

use std::time::Duration;

use tracing::Instrument;

use super::Worker;
use crate::actions::Actions;
use crate::kernel::app::App;
use crate::kernel::caller::Caller;
use crate::kernel::catalog::Entry;
use crate::kernel::effect::EffectKind;
use crate::kernel::frozen::{Frozen, Task};
use crate::kernel::job;
use crate::kernel::pipeline::{self, Call};
use crate::kernel::runtime::contained;
use crate::kernel::surface::Door;
use crate::schema::Dialect;
use crate::schema::input::Input;
use crate::storage::Access;
use crate::storage::db::Db;
use crate::storage::job_rows::{self, JobRow};
use crate::storage::transaction::Transaction;
use crate::words::call_error::{CallError, Rejection, Stop};
use crate::words::error::Result;
use crate::words::key_trouble::KeyTrouble;
use crate::words::shorten::shortened;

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
    /// It completed, was refused, or has nobody to run as.
    Ended,
    /// Nothing was tried.
    Later,
    Failed(String),
    Dead(String),
}

pub(super) async fn to_its_end<A: App>(actions: Actions<A>, settings: Worker, mut row: JobRow) {
    let span = tracing::info_span!(target: "enact", "job", id = row.id, queue = row.queue);
    let fate = contained(run(&actions, &row)).instrument(span).await;
    let (db, now) = (Db::short(actions.database(), Access::Write), actions.runtime.clock.now());
    let (wait, cause) = match fate.unwrap_or_else(|error| Fate::Failed(error.to_string())) {
        Fate::Deleted => return,
        Fate::Ended => return warn_of(job_rows::finish(&db, &row.lease()).await),
        Fate::Later => {
            row.claims -= 1;
            (LOOK_AGAIN, row.cause.take())
        }
        Fate::Failed(cause) if row.failures + 1 < settings.attempts.into() => {
            row.failures += 1;
            // An attempt whose worker was lost may have acted, and its key ages from then.
            if row.claims == row.failures {
                row.tried_at = 0;
            }
            let growth = 4_u32.saturating_pow(u32::try_from(row.failures - 1).unwrap_or(u32::MAX));
            (settings.back_off.saturating_mul(growth).min(LONGEST_BACK_OFF), Some(cause))
        }
        Fate::Failed(cause) | Fate::Dead(cause) => {
            tracing::error!(target: "enact", job = row.id, name = row.name, ?cause, "a job is dead");
            (row.failures, row.dead) = (row.failures + 1, true);
            (Duration::ZERO, Some(cause))
        }
    };
    (row.due_at, row.cause) =
        ((now + wait).timestamp_millis(), cause.map(|it| shortened(&it.replace('\0', " "), 1_000)));
    warn_of(job_rows::put_back(&db, &row).await);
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
    let frozen = match Frozen::open(runtime, row) {
        Ok(frozen) => frozen,
        Err(_) if age < PATIENCE => return Ok(Fate::Later),
        Err(cause) => return Ok(Fate::Dead(cause)),
    };
    if row.claims - row.failures > MOST_LOST_WORKERS {
        return Ok(Fate::Dead(format!("{MOST_LOST_WORKERS} workers stopped while they held it")));
    }
    let switches = runtime.catalog.switches;
    if (frozen.by_an_agent && !switches.agents) || (frozen.over_mcp && !switches.mcp) {
        return Ok(ended("the surface that queued it is switched off"));
    }
    let unreadable =
        || Ok(Fate::Dead("its caller's keys or grants no longer fit their types".to_owned()));
    let begun = Transaction::lazy(&runtime.database, Access::Read);
    if let Err(error) = begun.begin().await {
        tracing::warn!(target: "enact", %error, "a job could not begin");
        return Ok(Fate::Later);
    }
    let user = match frozen.user.as_deref().map(|key| key.parse().ok()) {
        None => None,
        Some(None) => return unreadable(),
        Some(Some(key)) => match begun.db().enclose(runtime.find_user(key)).await? {
            None => return Ok(ended("its person is gone")),
            found => found,
        },
    };
    let Some((caller, bounds)) = frozen.thaw::<A>(user) else { return unreadable() };
    Ok(match (frozen.task, runtime.catalog.named(&frozen.name)) {
        // The key that would say whether it ran has expired.
        (Task::Action(_), Some(entry))
            if row.claims > 1 && must_not_repeat(entry) && age >= runtime.limits.key_lifetime =>
        {
            Fate::Dead(UNKNOWN.to_owned())
        }
        (Task::Action(input), Some(entry)) => {
            let (call, deletes) =
                call(entry, caller, Input::new(input.clone(), Dialect::Code), row);
            let call = Call { begun: Some(begun), ..call };
            match bounds.around(pipeline::run(runtime, Some(entry), call)).await {
                Ok(_) if deletes => Fate::Deleted,
                Ok(_) => Fate::Ended,
                Err(error) => match job::fits(entry, &input, &runtime.limits) {
                    Ok(()) => judge(&error, must_not_repeat(entry)),
                    Err(stop) => Fate::Dead(misfit(&stop)),
                },
            }
        }
        #[cfg(feature = "agents")]
        (Task::Turn(words), _) if actions.agents.expect(&frozen.name).is_ok() => match row.claims {
            1 => {
                drop(begun);
                match bounds.around(actions.prompt(&frozen.name, caller, &words)).await {
                    Err(error) if matches!(error.stop(), Stop::Failed(_)) => {
                        Fate::Dead(cause_of(&error))
                    }
                    _ => Fate::Ended,
                }
            }
            _ => Fate::Dead(UNKNOWN.to_owned()),
        },
        _ if age < PATIENCE => Fate::Later,
        _ => Fate::Dead(format!("for an hour, no worker had `{}`", frozen.name)),
    })
}

/// A call that is one transaction deletes the job in it. Any other runs under the job's key.
fn call<A: App>(
    entry: &Entry<A>,
    caller: Caller<A>,
    input: Input,
    row: &JobRow,
) -> (Call<A>, bool) {
    let call = Call::new(Door::Own, caller, Ok(input));
    match entry.effect != EffectKind::Read && entry.holds_a_transaction() {
        true => (Call { lease: Some(row.lease()), ..call }, true),
        false => (Call { key: Some(format!("job {} {}", row.id, row.revivals)), ..call }, false),
    }
}

fn must_not_repeat<A: App>(entry: &Entry<A>) -> bool {
    !entry.holds_a_transaction() && !entry.declared.safe_to_retry
}

fn judge(error: &CallError, must_not_repeat: bool) -> Fate {
    match error.stop() {
        _ if error.may_have_acted() && must_not_repeat => {
            Fate::Dead(format!("{UNKNOWN}: {}", cause_of(error)))
        }
        Stop::Key(KeyTrouble::InProgress) | Stop::Rejected(Rejection::Overloaded) => Fate::Later,
        Stop::Key(_) => Fate::Dead(UNKNOWN.to_owned()),
        Stop::Failed(_) => Fate::Failed(cause_of(error)),
        _ => ended(error.code()),
    }
}

fn ended(why: &str) -> Fate {
    tracing::info!(target: "enact", why, "a job has ended without completing");
    Fate::Ended
}

fn cause_of(error: &CallError) -> String {
    match error.stop() {
        Stop::Failed(cause) => cause.to_string(),
        _ => error.code().to_owned(),
    }
}

fn misfit(stop: &Stop) -> String {
    let flaws = if let Stop::Invalid(flaws) = stop { &flaws[..] } else { &[] };
    let fields: Vec<_> =
        flaws.iter().map(|flaw| format!(" {} ({})", flaw.path.join("."), flaw.rule)).collect();
    format!("its input no longer fits the action:{}", fields.join(","))
}
