//! Putting work on the queue: a caller and its limits, frozen, beside the input.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::action::Action;
use super::app::App;
use super::bounds::{Binding, Bounds};
use super::caller::{Caller, CallerKind};
use super::catalog::Entry;
use super::catalog::review::{NAME_RULE, is_a_name};
use super::cx::Cx;
use super::effect::{EffectKind, Writes};
use super::facts::Facts;
use super::grants::Grants;
use super::pipeline::entry_and_input;
use super::runtime::Runtime;
use super::surface::{Door, Surface};
use super::tenant::Tenant;
use crate::schema::Dialect;
use crate::schema::input::Input;
use crate::storage::Access;
use crate::storage::db::Db;
use crate::storage::job_rows::{self, JobRow};
use crate::storage::transaction::Deferred;
use crate::words::call_error::{Rejection, Stop};
use crate::words::error::{Error, Result};
use crate::words::limits::Limits;

const VERSION: u32 = 1;
const LONGEST_DELAY: Duration = Duration::from_hours(100 * 366 * 24);

/// The context whose caller and limits a job keeps, and the handle that writes its row.
pub(crate) type Entered<'a, A> = BoxFuture<'a, Result<(Cx<A>, Db<<A as App>::Db>)>>;

/// A job that is queued when this is awaited, which gives its id.
#[must_use = "nothing is queued until this is awaited"]
pub struct Queueing<'a, A: App> {
    entered: Entered<'a, A>,
    task: Result<(String, Task)>,
    queue: String,
    delay: Duration,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    Action(Map<String, Value>),
    /// An agent's turn, with its words.
    Turn(String),
}

/// What a job's row keeps sealed.
#[derive(Deserialize, Serialize)]
pub(crate) struct Frozen {
    pub(crate) name: String,
    pub(crate) task: Task,
    pub(crate) user: Option<String>,
    tenant: Option<String>,
    kind: String,
    locale: String,
    facts: BTreeMap<String, String>,
    /// What was in force, which can be less than the credential's own grants.
    abilities: Vec<String>,
    binding: Option<String>,
    by_token: bool,
    credential: Option<Uuid>,
    pub(crate) by_an_agent: bool,
    pub(crate) over_mcp: bool,
    request_id: Uuid,
}

#[derive(Deserialize, Serialize)]
struct Versioned<T> {
    version: u32,
    job: T,
}

impl<A: App, E: Writes> Cx<A, E> {
    /// Runs an action later, through the whole pipeline, as this caller and within this call's limits.
    ///
    /// The job exists if and only if this call's transaction commits. Input that breaks the action's
    /// schema is invalid at once. No model-driven call can queue a Destructive or External action.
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

    pub(crate) fn of_an_action<T: Action<A> + Serialize>(
        runtime: &Runtime<A>,
        entered: Entered<'a, A>,
        action: &T,
    ) -> Self {
        let task = entry_and_input(runtime, action)
            .map(|(entry, input)| (entry.name.to_string(), Task::Action(input.fields)));
        Self::new(entered, task)
    }

    pub(crate) fn new(entered: Entered<'a, A>, task: Result<(String, Task)>) -> Self {
        Self { entered, task, queue: "default".to_owned(), delay: Duration::ZERO }
    }

    async fn push(self) -> Result<Uuid> {
        let ((name, task), (cx, db)) = (self.task?, self.entered.await?);
        let queue = queue_name(&self.queue).map_err(Error::other)?;
        let (runtime, bounds) = (cx.runtime(), cx.bounds_in_force());
        let entry = runtime.catalog.named(&name).filter(|_| matches!(task, Task::Action(_)));
        may_queue(entry, &bounds, cx.caller())?;
        if let (Some(entry), Task::Action(input)) = (entry, &task) {
            fits(entry, input, &runtime.limits)?;
        }
        let (id, now) = (Uuid::now_v7(), runtime.clock.now());
        let frozen = Frozen::new(name, task, &cx, bounds)?;
        let row = JobRow {
            id: id.to_string(),
            queue,
            name: frozen.name.clone(),
            user_key: frozen.user.clone(),
            tenant_key: frozen.tenant.clone(),
            sealed: runtime.jobs.seal(
                &serde_json::to_vec(&Versioned { version: VERSION, job: frozen })?,
                &id.to_string(),
            )?,
            queued_at: now.timestamp_millis(),
            due_at: (now + self.delay).timestamp_millis(),
            ..JobRow::default()
        };
        job_rows::insert(&db, row).await?;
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

fn may_queue<A: App>(
    entry: Option<&Arc<Entry<A>>>,
    bounds: &Bounds,
    caller: &Caller<A>,
) -> Result<()> {
    let effect = entry.map_or(EffectKind::Read, |entry| entry.effect);
    match () {
        () if bounds.access() == Access::Read => {
            Err(Error::other("nothing can be queued inside a Read or a check"))
        }
        () if caller.reads_only => Err(Stop::Rejected(Rejection::Method).into()),
        () if !bounds.effects.has(effect) || (bounds.model_driven() && !effect.is_for_models()) => {
            Err(Error::not_found())
        }
        () => Ok(()),
    }
}

/// Steps 6 and 7, which need no caller.
pub(crate) fn fits<A: App>(
    entry: &Entry<A>,
    input: &Map<String, Value>,
    limits: &Limits,
) -> Result<(), Stop> {
    let valid = entry.input.admit(
        Input::new(input.clone(), Dialect::Code),
        &[],
        entry.code.normalize,
        limits,
    )?;
    (entry.code.parse)(valid).map(drop)
}

async fn wake_the_worker<A: App>(runtime: Arc<Runtime<A>>, db: &Db<A::Db>) {
    let wake = Deferred::new(move |_| Box::pin(async move { runtime.queued.notify_one() }));
    match db.enclosing() {
        Some(enclosing) => enclosing.defer(wake).await,
        None => wake.run().await,
    }
}

impl Frozen {
    fn new<A: App>(name: String, task: Task, cx: &Cx<A>, bounds: Bounds) -> Result<Self> {
        let effects = EffectKind::ALL.into_iter().filter(|effect| bounds.effects.has(*effect));
        Ok(Self {
            name,
            task,
            user: cx.caller().user().map(|user| A::user_key(user).to_string()),
            tenant: cx.tenant().ok().map(|tenant| tenant.key().to_string()),
            kind: cx.caller().kind.as_str().to_owned(),
            locale: cx.locale().to_string(),
            facts: cx.caller().facts.0.clone(),
            abilities: effects.map(|effect| effect.ability().to_owned()).collect(),
            binding: match bounds.binding {
                Binding::Unbound => None,
                Binding::To(tenant) => Some(tenant.to_string()),
                Binding::Nowhere => return Err(Error::not_found()),
            },
            by_token: bounds.by_token,
            credential: bounds.credential,
            by_an_agent: bounds.by_an_agent,
            over_mcp: bounds.over_mcp,
            request_id: cx.request_id(),
        })
    }

    /// The error is the cause with which the job is kept as dead.
    pub(crate) fn open<A: App>(runtime: &Runtime<A>, row: &JobRow) -> Result<Self, String> {
        let bytes = runtime.jobs.open(&row.sealed, &row.id);
        let bytes = bytes.ok_or("it was sealed with a key that this app does not have. Add that key to ENACT_PREVIOUS_KEYS")?;
        let read = serde_json::from_slice::<Versioned<Self>>(&bytes)
            .ok()
            .filter(|it| it.version == VERSION);
        read.map(|it| it.job)
            .ok_or_else(|| format!("it is not a job of version {VERSION}. Upgrade this app"))
    }

    /// The caller, and the limits that are in force around all that the job does.
    pub(crate) fn thaw<A: App>(&self, user: Option<A::User>) -> Option<(Caller<A>, Bounds)> {
        let kind = CallerKind::ALL.into_iter().find(|kind| kind.as_str() == self.kind)?;
        let mut caller = Caller::<A>::new(kind, Surface::Queue, user)
            .with_locale(self.locale.parse().ok()?)
            .with_facts(Facts(self.facts.clone()));
        if let Some(tenant) = &self.tenant {
            caller = caller.in_tenant(tenant.parse().ok()?);
        }
        caller.grants =
            Grants { tenant: self.binding.clone(), ..Grants::parse(&self.abilities).ok()? };
        (caller.credential, caller.request_id) = (self.credential, Some(self.request_id));
        let bounds = Bounds {
            by_token: self.by_token,
            by_an_agent: self.by_an_agent,
            over_mcp: self.over_mcp,
            keyed: true,
            ..Bounds::of(&caller, &Door::Own)
        };
        Some((caller, bounds))
    }
}

impl<A: App> fmt::Debug for Queueing<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queueing")
            .field("queue", &self.queue)
            .field("delay", &self.delay)
            .finish_non_exhaustive()
    }
}
