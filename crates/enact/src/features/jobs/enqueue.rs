//! Putting work on the queue.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::{Map, Value};
use uuid::Uuid;

use super::extension::QueueState;
use super::store::{self, JobRow};
use super::stored_job::{StoredJob, Task};
use crate::base::error::call_error::{ErrorCause, Rejection};
use crate::base::error::{Error, Result};
use crate::base::limits::Limits;
use crate::core::action::Action;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::catalog::validation::{NAME_RULE, is_a_name};
use crate::core::cx::Cx;
use crate::core::effect::{EffectKind, Writes};
use crate::core::pipeline::{could_run, entry_and_input};
use crate::core::runtime::Runtime;
use crate::db::Access;
use crate::db::handle::Db;
use crate::db::transaction::Deferred;
use crate::schema::InputOrigin;
use crate::schema::input::Input;

const LONGEST_DELAY: Duration = Duration::from_hours(100 * 366 * 24);

/// The context whose caller and limits a job keeps, and the handle that writes its row.
pub(crate) type Entered<'a, A> = BoxFuture<'a, Result<(Cx<A>, Db<<A as App>::Db>)>>;

/// A job that is queued when this is awaited, which gives its id.
#[must_use = "nothing is queued until this is awaited"]
pub struct Queueing<'a, A: App> {
    entered: Entered<'a, A>,
    /// What error messages call the job.
    description: &'static str,
    /// The job's name and its task.
    task: Result<(String, Task)>,
    queue: String,
    delay: Duration,
    as_system: bool,
}

impl<A: App, E: Writes> Cx<A, E> {
    /// Runs an action later, through the whole pipeline, as this caller and within this call's limits.
    ///
    /// The job exists if and only if this call's transaction commits. Input that breaks the action's
    /// schema is invalid at once, and an action that this caller could never run is not found. So a
    /// model-driven call can queue a Destructive or External action only as the declared
    /// [follow-up](crate::Declare::follow_up) of a call that the person has confirmed.
    ///
    /// ```
    /// # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
    /// # async fn handle(cx: &enact::Cx<Notes, enact::Write>) -> enact::Result<()> {
    /// cx.queue(CountNotes {}).after(std::time::Duration::from_secs(60)).on("reports").await?;
    /// # Ok(()) }
    /// ```
    pub fn queue<T: Action<A> + Serialize>(&self, action: T) -> Queueing<'_, A> {
        let entered = async { Ok((self.with_db(self.db().duplicate()), self.db().innermost())) };
        Queueing::of_an_action(self.runtime(), Box::pin(entered), &action)
    }
}

impl<'a, A: App> Queueing<'a, A> {
    /// Runs it no sooner than this from now.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay: delay.min(LONGEST_DELAY), ..self }
    }

    /// Puts it on the queue of this name, in place of `default`.
    pub fn on(self, queue: impl Into<String>) -> Self {
        Self { queue: queue.into(), ..self }
    }

    /// Runs the job as the system, on behalf of the person who is calling now.
    ///
    /// Use it for work that has been decided, and must happen even if that person loses their role or
    /// leaves the tenant, such as paying a refund that they have approved. The job has no
    /// [`Cx::user`] and no membership, so its action's `authorize` must accept
    /// [`CallerKind::System`](crate::CallerKind::System). The journal and
    /// [`Caller::on_behalf_of`](crate::Caller::on_behalf_of) name the person, until
    /// [`forget_user`](crate::Actions::forget_user) erases them. The job is kept after that.
    ///
    /// The job keeps this call's tenant and grants. In a model-driven call it is not found, unless the
    /// running action declares it as a [follow-up](crate::Declare::follow_up). An agent's turn cannot be
    /// queued as the system.
    pub fn as_system(self) -> Self {
        Self { as_system: true, ..self }
    }

    pub(crate) fn of_an_action<T: Action<A> + Serialize>(
        runtime: &Runtime<A>,
        entered: Entered<'a, A>,
        action: &T,
    ) -> Self {
        let task = entry_and_input(runtime, action)
            .map(|(entry, input)| (entry.name.to_string(), Task::Action(input.fields)));
        Self::new(entered, "an action", task)
    }

    pub(crate) fn new(
        entered: Entered<'a, A>,
        description: &'static str,
        task: Result<(String, Task)>,
    ) -> Self {
        Self {
            entered,
            description,
            task,
            queue: "default".to_owned(),
            delay: Duration::ZERO,
            as_system: false,
        }
    }

    async fn push(self) -> Result<Uuid> {
        let ((name, mut task), (cx, db)) = (self.task?, self.entered.await?);
        let queue = queue_name(&self.queue).map_err(Error::other)?;
        let (runtime, restrictions) = (cx.runtime(), cx.current_restrictions());
        if restrictions.access() == Access::Read {
            return Err(Error::other("nothing can be queued inside a Read or a check"));
        }
        if cx.caller().reads_only {
            return Err(ErrorCause::Rejected(Rejection::Method).into());
        }
        let mut caller = cx.same_caller();
        if self.as_system {
            caller = caller.into_system();
        }
        let follow_up = match (&mut task, runtime.catalog.named(&name)) {
            (Task::Action(input), Some(entry)) => {
                let inherited = could_run(&cx, caller.clone(), entry).await?;
                if self.as_system && restrictions.model_driven() && inherited.is_none() {
                    return Err(Error::not_found_because(
                        "a model can queue a job as the system only if the running action declares it \
                         with `.follow_up::<T>()`",
                    ));
                }
                fits(entry, input, &runtime.limits)?;
                // A key that is left must be one that a worker has to know.
                entry.input.strip(input, &runtime.limits).map_err(ErrorCause::Unreadable)?;
                inherited.filter(|_| {
                    restrictions.model_driven() || !restrictions.effects.has(entry.effect)
                })
            }
            _ if self.as_system => {
                return Err(Error::other(format!(
                    "{} cannot be queued as the system",
                    self.description
                )));
            }
            _ if restrictions.effects.has(EffectKind::Read) => None,
            _ => {
                let reason = format!("{} needs the grant to read", self.description);
                return Err(Error::not_found_because(reason));
            }
        };
        let (id, now) = (Uuid::now_v7(), runtime.clock.now());
        let stored = StoredJob::new(name, task, &cx, &caller, follow_up)?;
        let row = JobRow {
            id: id.to_string(),
            queue,
            name: stored.name.clone(),
            user_key: stored.user.clone().or_else(|| stored.on_behalf_of.clone()),
            tenant_key: stored.tenant.clone(),
            sealed: stored.encrypt(runtime, &id.to_string())?,
            queued_at: now.timestamp_millis(),
            due_at: (now + self.delay).timestamp_millis(),
            ..JobRow::default()
        };
        store::insert(&db, row).await?;
        wake_the_worker(runtime.clone(), &db).await;
        Ok(id)
    }
}

impl<'a, A: App> IntoFuture for Queueing<'a, A> {
    type Output = Result<Uuid>;
    type IntoFuture = BoxFuture<'a, Result<Uuid>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.push())
    }
}

pub(crate) fn queue_name(name: &str) -> Result<String, String> {
    match is_a_name(name) {
        true => Ok(name.to_owned()),
        false => Err(format!("{name:?} is not a queue's name, which is {NAME_RULE}.")),
    }
}

/// Steps 6 and 7, which need no caller.
pub(crate) fn fits<A: App>(
    entry: &CatalogEntry<A>,
    input: &Map<String, Value>,
    limits: &Limits,
) -> Result<(), ErrorCause> {
    let valid = entry.input.strip_and_validate(
        Input::new(input.clone(), InputOrigin::Code),
        &[],
        entry.code.normalize,
        limits,
    )?;
    (entry.code.parse)(valid).map(drop)
}

async fn wake_the_worker<A: App>(runtime: Arc<Runtime<A>>, db: &Db<A::Db>) {
    let wake = Deferred::new(move |_| {
        Box::pin(async move { QueueState::of(&runtime).job_queued.notify_one() })
    });
    match db.enclosing() {
        Some(enclosing) => enclosing.defer(wake).await,
        None => wake.run().await,
    }
}

impl<A: App> fmt::Debug for Queueing<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queueing")
            .field("queue", &self.queue)
            .field("delay", &self.delay)
            .field("as_system", &self.as_system)
            .finish_non_exhaustive()
    }
}
