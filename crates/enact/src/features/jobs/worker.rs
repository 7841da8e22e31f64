//! The worker loop, which leases due jobs, runs them, and renews their leases while they run.

use std::collections::HashMap;
use std::convert::Infallible;
use std::iter;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, try_join_all};
use parking_lot::Mutex;
use sea_query::{Expr, ExprTrait};
use tokio::task::{Id, JoinError, JoinSet};
use tokio::time::{MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::extension::{JobsExtension, QueueState};
use super::picker::{Picker, Room};
use super::store::{self, Content, Lease};
use super::{Worker, run};
use crate::base::error::Result;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::db::group_commit::Pace;
use crate::db::handle::Db;
use crate::db::lease::LeaseTerms;
use crate::db::transaction::Transaction;
use crate::db::{Access, is_conflict};

/// The lease that a worker has on each job that it runs. Once the lease expires, another worker can
/// take the job.
pub(super) const JOB_LEASE: LeaseTerms = LeaseTerms {
    subject: "the running jobs",
    duration: Duration::from_secs(20),
    renew_every: Duration::from_secs(5),
};

/// How often a worker looks for jobs that other nodes have queued, or that have become due.
pub(super) const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// When a worker returns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Until {
    /// The worker runs until it is told to stop.
    Stopped,
    /// The worker runs until no job is due and all of its own jobs have finished.
    Empty,
}

/// Something that queues jobs beside each worker, such as the app's schedules.
///
/// With [`Until::Empty`], it queues the jobs that are due now and returns. Otherwise it goes on until
/// its future is dropped.
pub(crate) type Producer<A> = for<'a> fn(&'a Actions<A>, Until) -> BoxFuture<'a, Result<()>>;

/// The state of one running worker.
struct WorkerLoop<'a, A: App> {
    actions: &'a Actions<A>,
    settings: &'a Worker,
    picker: Picker,
    /// Whether the transactions that lease jobs have been quick.
    pace: Arc<Pace>,
    running: JoinSet<()>,
    /// The lease of each running job, by the id of its Tokio task.
    leases: &'a Mutex<HashMap<Id, Lease>>,
}

/// Runs jobs until `stop` completes or `until` is met, and then waits for the jobs that are
/// running.
///
/// Only a worker that runs until the queue is empty returns an error. Any other worker logs the
/// error and continues.
pub(crate) async fn work<A: App>(
    actions: &Actions<A>,
    settings: &Worker,
    until: Until,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let producers = JobsExtension::of(actions).producers.iter();
    let producing = try_join_all(producers.map(|produce| produce(actions, until)));
    if until == Until::Empty {
        producing.await?;
        return run_jobs(actions, settings, until, stop).await;
    }

    let produce_until_stopped = async {
        let producing = async {
            producing.await.ok();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = stop => {}
            () = producing => {}
        }
    };

    // The producers are polled beside the worker and not by it, because the worker does not poll its
    // `stop` while it waits for a connection that a producer may be holding.
    let stopped = CancellationToken::new();
    let signal_stop = async {
        produce_until_stopped.await;
        stopped.cancel();
    };
    tokio::join!(biased; signal_stop, run_jobs(actions, settings, until, stopped.cancelled())).1
}

async fn run_jobs<A: App>(
    actions: &Actions<A>,
    settings: &Worker,
    until: Until,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    #[cfg(feature = "apalis")]
    if let Some(redis) = actions.runtime.state.get().filter(|_| settings.through_apalis) {
        return super::apalis_outbox::work(actions, redis, settings, until, stop).await;
    }

    let leases = Mutex::default();
    let picker = Picker::new(Content::Included);
    let worker_loop = WorkerLoop {
        actions,
        settings,
        picker,
        pace: Arc::default(),
        running: JoinSet::new(),
        leases: &leases,
    };
    tokio::select! {
        outcome = worker_loop.work(until, stop) => outcome,
        never = renew_leases(actions, || leases.lock().values().cloned().collect()) => {
            match never {}
        }
    }
}

impl<A: App> WorkerLoop<'_, A> {
    /// Starts due jobs whenever there is room for them, until the worker has to stop.
    async fn work(mut self, until: Until, stop: impl Future<Output = ()>) -> Result<()> {
        let mut stop = pin!(stop);
        let mut polls = interval(POLL_INTERVAL);
        let concurrency = self.settings.concurrency;
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);

        let mut outcome = Ok(());
        let mut is_stopping = false;
        // Whether the table may hold due jobs that this worker has not seen.
        let mut may_have_due_jobs = true;
        // Whether a poll or a newly queued job has woken the worker since it last took jobs.
        let mut was_woken = true;

        loop {
            let free_slots = concurrency - self.running.len();
            // Leasing several jobs at once saves a commit for each. After a job ends, the worker
            // therefore waits until half of its slots are free, or until it is woken.
            if !is_stopping
                && may_have_due_jobs
                && free_slots > 0
                && (was_woken || 2 * free_slots >= concurrency)
            {
                may_have_due_jobs = false;
                was_woken = false;
                match self.start_due_jobs(free_slots).await {
                    Ok(started) => may_have_due_jobs = started > 0,
                    Err(error) if is_conflict(&error) => may_have_due_jobs = true,
                    // While jobs are running, they may be using every connection, so an error ends
                    // the worker only if it is idle.
                    Err(error) if until == Until::Empty && self.running.is_empty() => {
                        outcome = Err(error.into());
                        is_stopping = true;
                    }
                    Err(error) => {
                        tracing::warn!(target: "enact", %error, "could not look for jobs")
                    }
                }
            }

            if self.running.is_empty()
                && (is_stopping || (until == Until::Empty && !may_have_due_jobs))
            {
                return outcome;
            }

            tokio::select! {
                biased;
                () = &mut stop, if !is_stopping => is_stopping = true,
                Some(ended) = self.running.join_next_with_id() => {
                    self.free_slots_of_ended_jobs(ended);
                    may_have_due_jobs = true;
                }
                () = QueueState::of(&self.actions.runtime).job_queued.notified() => {
                    may_have_due_jobs = true;
                    was_woken = true;
                }
                _ = polls.tick() => {
                    may_have_due_jobs = true;
                    was_woken = true;
                }
            }
        }
    }

    /// Forgets the lease of the job that has ended, and of every other job that has ended by now. Their
    /// slots can then be filled in one transaction.
    fn free_slots_of_ended_jobs(&mut self, first: Result<(Id, ()), JoinError>) {
        let others = iter::from_fn(|| self.running.try_join_next_with_id());

        for ended in iter::once(first).chain(others) {
            let task_id = ended.map_or_else(|error| error.id(), |(id, ())| id);
            self.leases.lock().remove(&task_id);
        }
    }

    /// Leases and starts up to `limit` due jobs, and returns how many it started.
    async fn start_due_jobs(&mut self, limit: usize) -> sqlx::Result<usize> {
        let database = self.actions.database();
        let now = self.actions.runtime.clock.now();
        let mut due = store::due(now.timestamp_millis(), &self.settings.queues);

        // An idle worker checks with a read first, so that it takes no write lock when no job is
        // due.
        if self.running.is_empty()
            && !store::exists(&Db::autocommit(database, Access::Read), due.clone()).await?
        {
            return Ok(0);
        }

        // A long write can stop a worker from renewing its leases in time. Its running jobs then
        // look due, and it must not start them a second time.
        due = due
            .and(Expr::not(store::with_ids(self.leases.lock().values().map(|lease| &lease.job))));

        let transaction = Transaction::lazy(database, Access::Write);
        transaction.allow_group_commit(&self.pace);

        let limits = &QueueState::of(&self.actions.runtime).concurrency_limits;
        let room = Room { due, now: now.timestamp_millis(), slots: limit, limits };
        let rows = self.picker.pick(&transaction, room).await?;

        let token = Uuid::now_v7().to_string();
        let times = [now.timestamp_millis(), JOB_LEASE.expiry(now)];
        let rows = store::claim(&transaction.db(), rows, &token, times).await?;
        transaction.commit().await?;

        for row in &rows {
            let job = run::run_and_record_outcome(
                self.actions.clone(),
                self.settings.clone(),
                row.clone(),
            );
            self.leases.lock().insert(
                self.running.spawn(self.actions.runtime.tasks.track_future(job).boxed()).id(),
                row.lease(),
            );
        }
        Ok(rows.len())
    }
}

/// Renews the leases on the jobs that `running` lists, until this future is dropped.
pub(super) async fn renew_leases<A: App>(
    actions: &Actions<A>,
    running: impl Fn() -> Vec<Lease>,
) -> Infallible {
    let renew = |db: Db<A::Db>, expiry| {
        let leases = running();
        async move { store::renew(&db, &leases, expiry).await }
    };
    JOB_LEASE.keep_renewing(actions.database(), &actions.runtime.clock, renew).await
}
