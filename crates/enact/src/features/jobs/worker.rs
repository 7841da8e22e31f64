//! The loop that takes jobs, holds them while they run, and lets go.

use std::collections::HashMap;
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use parking_lot::Mutex;
use sea_query::{Expr, ExprTrait};
use tokio::task::{Id, JoinSet};
use tokio::time::{MissedTickBehavior, interval};
use uuid::Uuid;

use super::extension::QueueState;
use super::store::{self, Lease};
use super::{Worker, run};
use crate::base::error::Result;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::db::handle::Db;
use crate::db::lease::LeaseTerms;
use crate::db::transaction::Transaction;
use crate::db::{Access, is_conflict};

/// A worker has a lease on each job that it runs. Once that expires, another worker can take the job.
pub(super) const JOB_LEASE: LeaseTerms = LeaseTerms {
    subject: "the running jobs",
    duration: Duration::from_secs(20),
    renew_every: Duration::from_secs(5),
};
/// How often it looks for jobs that other nodes have queued, or whose time has come.
pub(super) const POLL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Until {
    Stopped,
    /// Until no job is due and none is running here.
    Empty,
}

struct Shift<'a, A: App> {
    actions: &'a Actions<A>,
    settings: &'a Worker,
    running: JoinSet<()>,
    held: &'a Mutex<HashMap<Id, Lease>>,
}

/// Only a worker that runs until the queue is empty gives up on an error. Any other logs it and goes on.
pub(crate) async fn work<A: App>(
    actions: &Actions<A>,
    settings: &Worker,
    until: Until,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    #[cfg(feature = "apalis")]
    if let Some(redis) = actions.runtime.state.get().filter(|_| settings.through_apalis) {
        return super::apalis_outbox::work(actions, redis, settings, until, stop).await;
    }
    let held = Mutex::default();
    let shift = Shift { actions, settings, running: JoinSet::new(), held: &held };
    tokio::select! {
        outcome = shift.work(until, stop) => outcome,
        never = renew_leases(actions, || held.lock().values().cloned().collect()) => match never {},
    }
}

impl<A: App> Shift<'_, A> {
    async fn work(mut self, until: Until, stop: impl Future<Output = ()>) -> Result<()> {
        let (mut stop, mut polls, concurrency) =
            (pin!(stop), interval(POLL), self.settings.concurrency);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut outcome, mut is_stopping, mut may_be_more, mut has_waited) =
            (Ok(()), false, true, true);
        loop {
            let free = concurrency - self.running.len();
            // Taking several at a time spares a commit for each.
            if !is_stopping && may_be_more && free > 0 && (has_waited || 2 * free >= concurrency) {
                (may_be_more, has_waited) = (false, false);
                match self.take(free).await {
                    Ok(taken) => may_be_more = taken > 0,
                    Err(error) if is_conflict(&error) => may_be_more = true,
                    // Its own jobs can have every connection.
                    Err(error) if until == Until::Empty && self.running.is_empty() => {
                        (outcome, is_stopping) = (Err(error.into()), true)
                    }
                    Err(error) => {
                        tracing::warn!(target: "enact", %error, "could not look for jobs")
                    }
                }
            }
            if self.running.is_empty() && (is_stopping || (until == Until::Empty && !may_be_more)) {
                return outcome;
            }
            tokio::select! {
                biased;
                () = &mut stop, if !is_stopping => is_stopping = true,
                Some(ended) = self.running.join_next_with_id() => {
                    self.held.lock().remove(&ended.map_or_else(|lost| lost.id(), |(id, ())| id));
                    may_be_more = true;
                }
                () = QueueState::of(&self.actions.runtime).job_queued.notified() => (may_be_more, has_waited) = (true, true),
                _ = polls.tick() => (may_be_more, has_waited) = (true, true),
            }
        }
    }

    /// Starts up to so many jobs, and counts them.
    async fn take(&mut self, most: usize) -> sqlx::Result<usize> {
        let (database, now) = (self.actions.database(), self.actions.runtime.clock.now());
        let mut due = store::due(now.timestamp_millis(), &self.settings.queues);
        // An idle node takes no write lock.
        if self.running.is_empty()
            && !store::exists(&Db::autocommit(database, Access::Read), due.clone()).await?
        {
            return Ok(0);
        }
        // A long write can keep a worker from renewing its own holds in time.
        due =
            due.and(Expr::not(store::with_ids(self.held.lock().values().map(|lease| &lease.job))));
        let (transaction, token) =
            (Transaction::lazy(database, Access::Write), Uuid::now_v7().to_string());
        let times = [now.timestamp_millis(), JOB_LEASE.expiry(now)];
        let rows = store::claim(&transaction.db(), due, most, &token, times).await?;
        transaction.commit().await?;
        for row in &rows {
            let job = run::to_its_end(self.actions.clone(), self.settings.clone(), row.clone());
            self.held.lock().insert(
                self.running.spawn(self.actions.runtime.tasks.track_future(job)).id(),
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
