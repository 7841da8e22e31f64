//! The job queue, which runs actions later, through the same pipeline as any other call.
//!
//! A job is a row that is written in the transaction of the call that queues it (`enqueue`). A worker
//! takes a lease on the row (`worker`), and then restores the caller and runs the action (`run`).

#[cfg(feature = "apalis")]
mod apalis_outbox;
#[cfg(feature = "apalis")]
mod apalis_worker;
#[cfg(feature = "cli")]
pub(crate) mod commands;
mod enqueue;
mod extension;
mod forget;
mod kind;
mod run;
pub(crate) mod store;
mod stored_job;
mod worker;

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use uuid::Uuid;

pub use self::enqueue::Queueing;
use self::enqueue::{Entered, queue_name};
use self::extension::JobsExtension;
pub(crate) use self::extension::install;
#[allow(unused_imports, reason = "a build may have no surface with jobs of its own")]
pub(crate) use self::kind::JobKind;

use self::worker::{Until, work};
use crate::base::error::Result;
use crate::core::action::Action;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::caller::Caller;
use crate::core::effect::{Effect, EffectKind};
use crate::core::pipeline;
use crate::core::surface::EntryPoint;
use crate::db::Access;
use crate::db::handle::Db;

/// How jobs are run. [`Builder::worker`] sets it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Worker {
    pub(crate) in_the_server: bool,
    pub(crate) queues: Vec<String>,
    #[cfg(feature = "apalis")]
    pub(crate) through_apalis: bool,
    concurrency: usize,
    attempts: u32,
    back_off: Duration,
}

/// A job that is waiting, running or dead. It holds none of its input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Job {
    /// What queueing it gave.
    pub id: Uuid,
    /// The name of its action, or of the agent whose turn it is.
    pub name: String,
    /// The name of its queue.
    pub queue: String,
    /// The person's primary key.
    pub actor: Option<String>,
    /// The tenant's primary key.
    pub tenant: Option<String>,
    /// When it was queued.
    pub queued_at: DateTime<Utc>,
    /// When a worker may next take it, or when it died.
    pub due_at: DateTime<Utc>,
    /// How often it has failed.
    pub failures: u64,
    /// It will not run again unless it is [retried](Actions::retry_job).
    pub dead: bool,
    /// Why it last failed, or was refused or denied.
    pub cause: Option<String>,
}

impl Default for Worker {
    fn default() -> Self {
        Self {
            in_the_server: true,
            queues: Vec::new(),
            #[cfg(feature = "apalis")]
            through_apalis: false,
            concurrency: 8,
            attempts: 5,
            back_off: Duration::from_secs(10),
        }
    }
}

impl Worker {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// With `false`, the server runs no jobs, and leaves them to the `work` command.
    pub fn in_the_server(self, on: bool) -> Self {
        Self { in_the_server: on, ..self }
    }

    /// Takes jobs only from the queues that are named so. By default it takes them from all.
    pub fn queue(mut self, name: impl Into<String>) -> Self {
        self.queues.push(name.into());
        self
    }

    /// With `true`, jobs that are due are handed out through apalis, on the app's
    /// [Redis](Builder::redis). They stay in their table until they end, so none is lost with Redis.
    #[cfg(feature = "apalis")]
    pub fn through_apalis(self, on: bool) -> Self {
        Self { through_apalis: on, ..self }
    }

    /// How many jobs run at once, from 1 to 200. The default is 8.
    pub fn concurrency(self, jobs: usize) -> Self {
        Self { concurrency: jobs.clamp(1, 200), ..self }
    }

    /// How often a job is tried before it is dead. The default is 5.
    pub fn attempts(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    /// The wait after a job's first failure, which grows fourfold each time up to a day. The default
    /// is 10 seconds.
    pub fn back_off(self, back_off: Duration) -> Self {
        Self { back_off, ..self }
    }

    pub(crate) fn config_errors(&self) -> impl Iterator<Item = String> {
        self.queues.iter().filter_map(|name| queue_name(name).err())
    }
}

impl<A: App> Builder<A> {
    /// How jobs are run.
    pub fn worker(mut self, worker: Worker) -> Self {
        self.extensions.get_mut::<JobsExtension<A>>().worker = worker;
        self
    }
}

impl<A: App> Actions<A> {
    /// Queues an action as `caller`. Inside a call it is as [`Cx::queue`](crate::Cx::queue) is.
    pub fn queue<T: Action<A> + Serialize>(&self, caller: Caller<A>, action: T) -> Queueing<'_, A> {
        Queueing::of_an_action(&self.runtime, self.enter(caller, T::Effect::KIND), &action)
    }

    /// Runs jobs until `stop` is ready, and then finishes those that it holds.
    ///
    /// `serve` and the `work` command do this. It is for an app that runs its own server. To put a
    /// deadline on the jobs that it still holds, call [`shut_down`](Self::shut_down) beside it.
    pub async fn work(&self, stop: impl Future<Output = ()>) {
        work(self, &JobsExtension::of(self).worker, Until::Stopped, stop).await.ok();
    }

    /// Up to `limit` jobs: the dead ones, and then the others as they are due.
    pub async fn jobs(&self, limit: u32) -> Result<Vec<Job>> {
        let rows = store::list(&Db::autocommit(self.database(), Access::Read), limit).await?;
        let time = |millis| DateTime::from_timestamp_millis(millis).unwrap_or_default();
        let job = |row: store::JobRow| {
            Ok(Job {
                id: row.id.parse()?,
                name: row.name,
                queue: row.queue,
                actor: row.user_key,
                tenant: row.tenant_key,
                queued_at: time(row.queued_at),
                due_at: time(row.due_at),
                failures: row.failures.unsigned_abs(),
                dead: row.dead,
                cause: row.cause,
            })
        };
        rows.into_iter().map(job).collect()
    }

    /// Queues a dead job again, and says whether there was one. An External job then runs as a new
    /// operation, so first find out whether the old one took effect.
    pub async fn retry_job(&self, id: Uuid) -> Result<bool> {
        let (db, now) = (Db::autocommit(self.database(), Access::Write), self.runtime.clock.now());
        Ok(store::revive(&db, &id.to_string(), now.timestamp_millis()).await?)
    }

    fn enter(&self, caller: Caller<A>, effect: EffectKind) -> Entered<'_, A> {
        Box::pin(async move {
            let cx = pipeline::enter(&self.runtime, EntryPoint::AppCode, caller, effect).await?;
            Ok((cx, Db::autocommit(self.database(), Access::Write).innermost()))
        })
    }
}
