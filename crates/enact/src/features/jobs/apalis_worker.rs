//! The apalis side of the relay. It pushes job ids to apalis's Redis backend, and runs an apalis
//! worker that leases and runs the job for each id.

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
use super::worker::{JOB_LEASE, POLL_INTERVAL, renew_leases};
use super::{Worker, run};
use crate::base::error::Result;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::db::handle::Db;
use crate::db::{Access, is_conflict};
use crate::features::redis::Redis;

/// How often the worker polls Redis. apalis's Redis backend does not wake its worker by itself.
const FETCH_INTERVAL: Duration = Duration::from_millis(50);

/// An apalis queue of job ids, and this node's worker on that queue.
pub(super) struct ApalisQueue<'a, A: App> {
    redis: &'a Redis,
    config: Config,
    /// Cancelled to make the worker stop taking jobs.
    pub(super) stopping: CancellationToken,
    runner: Arc<JobRunner<A>>,
}

/// Runs the jobs whose ids apalis delivers, and tracks them across restarts of the apalis worker.
struct JobRunner<A: App> {
    actions: Actions<A>,
    settings: Worker,
    running: TaskTracker,
    /// The number of job ids that this worker has started to process.
    started: AtomicU64,
}

impl<'a, A: App> ApalisQueue<'a, A> {
    pub(super) fn new(actions: &Actions<A>, redis: &'a Redis, settings: &Worker) -> Self {
        // Workers that serve the same set of Enact queues share one apalis queue.
        let mut queues = settings.queues.clone();
        queues.sort();
        let config = Config::default()
            .queue(redis.key(&format!("jobs:{}", queues.join("+"))))
            .batch_size(settings.concurrency)
            .heartbeat_interval(JOB_LEASE.renew_every)
            .missed_heartbeats(4)
            .lock_tasks(false)
            .emit_events(false);

        let runner = JobRunner {
            actions: actions.clone(),
            settings: settings.clone(),
            running: TaskTracker::new(),
            started: 0.into(),
        };
        Self { redis, config, stopping: CancellationToken::new(), runner: Arc::new(runner) }
    }

    /// Pushes job ids to the apalis queue.
    pub(super) async fn send(&self, ids: Vec<String>) -> Result<()> {
        Ok(self.backend()?.push_bulk(ids).await.inspect_err(|_| self.redis.reconnect())?)
    }

    /// Returns how many job ids this worker has started to process, or `None` if it is still busy
    /// with any of them.
    pub(super) fn started_count_if_idle(&self) -> Option<u64> {
        let started = self.runner.started.load(Ordering::SeqCst);
        self.runner.running.is_empty().then_some(started)
    }

    /// Removes finished tasks from Redis. apalis stores them, and its own clean-up leaves their ids
    /// behind.
    pub(super) async fn remove_finished_tasks(&self) -> Result<()> {
        let mut backend = self.backend()?;
        apalis_core::backend::Vacuum::vacuum(&mut backend).await?;

        let mut unlink = redis::cmd("UNLINK");
        Ok(unlink.arg(self.config.done_jobs_set()).exec_async(backend.get_connection()).await?)
    }

    /// Runs jobs until `stopping` is cancelled, and then waits for the jobs that are running.
    pub(super) async fn run_jobs(&self) {
        while !self.stopping.is_cancelled() {
            // An apalis worker ends at its first error, so the loop starts a new one.
            if let Err(error) = self.run_apalis_worker().await {
                tracing::warn!(target: "enact", %error, "could not take jobs from apalis");
                self.redis.reconnect();
                timeout(POLL_INTERVAL, self.stopping.cancelled()).await.ok();
            }
        }

        self.runner.running.close();
        self.runner.running.wait().await;
    }

    /// Runs one apalis worker until it fails or `stopping` is cancelled.
    async fn run_apalis_worker(&self) -> Result<()> {
        let runner = self.runner.clone();
        let stopping = self.stopping.clone();
        let handle = move |id: String| {
            // Each job gets a separate Tokio task, so that it continues if the apalis worker ends.
            let job = runner.actions.runtime.tasks.track_future(runner.clone().run(id));
            let job = (!stopping.is_cancelled()).then(|| runner.running.spawn(job));
            async move {
                if let Some(job) = job {
                    job.await.ok();
                }
            }
        };

        let worker = WorkerBuilder::new(Uuid::now_v7().to_string())
            .backend(self.backend()?.poll_with_interval(FETCH_INTERVAL))
            .concurrency(self.runner.settings.concurrency)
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

impl<A: App> JobRunner<A> {
    /// Leases the job with this id and runs it, unless another worker has already taken it.
    async fn run(self: Arc<Self>, job: String) {
        self.started.fetch_add(1, Ordering::SeqCst);
        let actions = &self.actions;
        let lease = Lease { job, token: Uuid::now_v7().to_string() };
        let accepted = loop {
            let db = Db::autocommit(actions.database(), Access::Write);
            let now = actions.runtime.clock.now();
            let times = [now.timestamp_millis(), JOB_LEASE.expiry(now)];
            match outbox::accept(&db, &lease, times).await {
                Err(error) if is_conflict(&error) => {}
                accepted => break accepted,
            }
        };

        match accepted {
            Ok(Some(row)) => tokio::select! {
                () = run::run_and_record_outcome(actions.clone(), self.settings.clone(), row) => {}
                never = renew_leases(actions, || vec![lease.clone()]) => match never {},
            },
            Ok(None) => {}
            Err(error) => tracing::warn!(target: "enact", %error, "could not take a job"),
        }

        QueueState::of(&actions.runtime).job_queued.notify_one();
    }
}
