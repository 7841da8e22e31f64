//! The loop that takes jobs, holds them while they run, and lets go.

use std::collections::HashMap;
use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use parking_lot::Mutex;
use sea_query::{Expr, ExprTrait};
use tokio::task::{Id, JoinSet};
use tokio::time::{Instant, MissedTickBehavior, interval, interval_at};
use uuid::Uuid;

use super::{Worker, run};
use crate::actions::Actions;
use crate::kernel::app::App;
use crate::storage::db::Db;
use crate::storage::job_rows::{self, Lease};
use crate::storage::transaction::Transaction;
use crate::storage::{Access, is_a_lost_race};
use crate::words::error::Result;

/// How long after its worker's last sign of life a job can be taken by another.
pub(super) const HOLD: Duration = Duration::from_secs(20);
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
    if let Some(redis) = actions.runtime.redis.as_ref().filter(|_| settings.through_apalis) {
        return super::relay::work(actions, redis, settings, until, stop).await;
    }
    let held = Mutex::default();
    let shift = Shift { actions, settings, running: JoinSet::new(), held: &held };
    tokio::select! {
        outcome = shift.work(until, stop) => outcome,
        never = keep_holding(actions, || held.lock().values().cloned().collect()) => match never {},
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
                    Err(error) if is_a_lost_race(&error) => may_be_more = true,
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
                () = self.actions.runtime.queued.notified() => (may_be_more, has_waited) = (true, true),
                _ = polls.tick() => (may_be_more, has_waited) = (true, true),
            }
        }
    }

    /// Starts up to so many jobs, and counts them.
    async fn take(&mut self, most: usize) -> sqlx::Result<usize> {
        let (database, now) = (self.actions.database(), self.actions.runtime.clock.now());
        let mut due = job_rows::due(now.timestamp_millis(), &self.settings.queues);
        // An idle node takes no write lock.
        if self.running.is_empty()
            && !job_rows::exists(&Db::short(database, Access::Read), due.clone()).await?
        {
            return Ok(0);
        }
        // A long write can keep a worker from renewing its own holds in time.
        due = due
            .and(Expr::not(job_rows::with_ids(self.held.lock().values().map(|lease| &lease.job))));
        let (transaction, token) =
            (Transaction::lazy(database, Access::Write), Uuid::now_v7().to_string());
        let times = [now, now + HOLD].map(|time| time.timestamp_millis());
        let rows = job_rows::claim(&transaction.db(), due, most, &token, times).await?;
        transaction.keep().await?;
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

/// Renews the holds on some jobs, for as long as this is polled.
pub(super) async fn keep_holding<A: App>(
    actions: &Actions<A>,
    leases: impl Fn() -> Vec<Lease>,
) -> Infallible {
    let mut renewals = interval_at(Instant::now() + HOLD / 4, HOLD / 4);
    renewals.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        renewals.tick().await;
        let (aside, until) =
            (Transaction::aside(actions.database()), actions.runtime.clock.now() + HOLD);
        let renewed = job_rows::renew(&aside.db(), &leases(), until.timestamp_millis()).await;
        if let Err(error) = aside.end_as(renewed.map_err(Into::into)).await {
            tracing::warn!(target: "enact", %error, "could not hold the running jobs");
        }
    }
}
