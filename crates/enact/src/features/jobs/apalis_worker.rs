//! The apalis side of the relay: tickets go to its Redis backend, and its worker redeems them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use apalis::prelude::{BackendExt, TaskSink, WorkerBuilder, WorkerBuilderExt};
use apalis_redis::{Config, RedisStorage};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use super::extension::QueueState;
use super::store::{Lease, outbox};
use super::worker::{JOB_LEASE, POLL, renew_leases};
use super::{Worker, run};
use crate::base::error::Result;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::db::handle::Db;
use crate::db::{Access, is_conflict};
use crate::features::redis::Redis;

/// apalis's Redis backend does not wake its worker by itself.
const FETCH_EVERY: Duration = Duration::from_millis(50);

pub(super) struct Tickets<'a, A: App> {
    redis: &'a Redis,
    config: Config,
    pub(super) stopping: CancellationToken,
    desk: Arc<Desk<A>>,
}

struct Desk<A: App> {
    actions: Actions<A>,
    settings: Worker,
    running: TaskTracker,
    begun: AtomicU64,
}

impl<'a, A: App> Tickets<'a, A> {
    pub(super) fn new(actions: &Actions<A>, redis: &'a Redis, settings: &Worker) -> Self {
        // Workers that serve the same queues share a queue of apalis's.
        let mut queues = settings.queues.clone();
        queues.sort();
        let config = Config::default()
            .queue(redis.key(&format!("jobs:{}", queues.join("+"))))
            .batch_size(settings.concurrency)
            .heartbeat_interval(JOB_LEASE.renew_every)
            .missed_heartbeats(4)
            .lock_tasks(false)
            .emit_events(false);
        let desk = Desk {
            actions: actions.clone(),
            settings: settings.clone(),
            running: TaskTracker::new(),
            begun: 0.into(),
        };
        Self { redis, config, stopping: CancellationToken::new(), desk: Arc::new(desk) }
    }

    pub(super) async fn send(&self, ids: Vec<String>) -> Result<()> {
        Ok(self.backend()?.push_bulk(ids).await.inspect_err(|_| self.redis.reconnect())?)
    }

    /// How many tickets this worker has begun with, if it is through with them all.
    pub(super) fn begun_if_idle(&self) -> Option<u64> {
        let begun = self.desk.begun.load(Ordering::SeqCst);
        self.desk.running.is_empty().then_some(begun)
    }

    /// apalis keeps the tickets that are done, and its own clean-up leaves their ids.
    pub(super) async fn sweep(&self) -> Result<()> {
        let mut backend = self.backend()?;
        apalis_core::backend::Vacuum::vacuum(&mut backend).await?;
        let mut forget = redis::cmd("UNLINK");
        Ok(forget.arg(self.config.done_jobs_set()).exec_async(backend.get_connection()).await?)
    }

    /// Runs jobs until told to stop, and then finishes those that it holds.
    pub(super) async fn redeem(&self) {
        while !self.stopping.is_cancelled() {
            // An apalis worker ends with its first error.
            if let Err(error) = self.run_a_worker().await {
                tracing::warn!(target: "enact", %error, "could not take jobs from apalis");
                self.redis.reconnect();
                timeout(POLL, self.stopping.cancelled()).await.ok();
            }
        }
        self.desk.running.close();
        self.desk.running.wait().await;
    }

    async fn run_a_worker(&self) -> Result<()> {
        let (desk, stopping) = (self.desk.clone(), self.stopping.clone());
        let handle = move |id: String| {
            // In a task of its own, a job outlives the apalis worker.
            let job = desk.actions.runtime.tasks.track_future(desk.clone().run(id));
            let job = (!stopping.is_cancelled()).then(|| desk.running.spawn(job));
            async move {
                if let Some(job) = job {
                    job.await.ok();
                }
            }
        };
        let worker = WorkerBuilder::new(Uuid::now_v7().to_string())
            .backend(self.backend()?.poll_with_interval(FETCH_EVERY))
            .concurrency(self.desk.settings.concurrency)
            .build(handle);
        let stop = self.stopping.clone().cancelled_owned();
        let stop = async {
            stop.await;
            Ok::<(), std::io::Error>(())
        };
        Ok(worker.run_until(stop).await?)
    }

    fn backend(&self) -> Result<RedisStorage<String>> {
        Ok(RedisStorage::new(self.redis.connection()?).with_config(self.config.clone()))
    }
}

impl<A: App> Desk<A> {
    async fn run(self: Arc<Self>, job: String) {
        self.begun.fetch_add(1, Ordering::SeqCst);
        let (actions, lease) = (&self.actions, Lease { job, token: Uuid::now_v7().to_string() });
        let accepted = loop {
            let (db, now) =
                (Db::autocommit(actions.database(), Access::Write), actions.runtime.clock.now());
            let times = [now.timestamp_millis(), JOB_LEASE.expiry(now)];
            match outbox::accept(&db, &lease, times).await {
                Err(error) if is_conflict(&error) => {}
                accepted => break accepted,
            }
        };
        match accepted {
            Ok(Some(row)) => tokio::select! {
                () = run::to_its_end(actions.clone(), self.settings.clone(), row) => {}
                never = renew_leases(actions, || vec![lease.clone()]) => match never {},
            },
            Ok(None) => {}
            Err(error) => tracing::warn!(target: "enact", %error, "could not take a job"),
        }
        QueueState::of(&actions.runtime).job_queued.notify_one();
    }
}
