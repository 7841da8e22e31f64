//! The table of jobs as an outbox for apalis.
//!
//! A ticket holds only a job's id. The row stays until the job ends, and one that no worker has
//! taken in time is offered again. So a ticket can be lost, or come twice, and no job can.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::Worker;
use super::apalis_worker::Tickets;
use super::extension::QueueState;
use super::store::{self, outbox};
use super::worker::{JOB_LEASE, POLL, Until};
use crate::base::error::Result;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;
use crate::db::{Access, is_conflict};
use crate::features::redis::Redis;

/// A backlog waits in the table. Only this many of its jobs are on offer at a time.
const MOST_OFFERS: usize = 256;
const SWEEP_EVERY: Duration = Duration::from_secs(10);

pub(super) async fn work<A: App>(
    actions: &Actions<A>,
    redis: &Redis,
    settings: &Worker,
    until: Until,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let tickets = Tickets::new(actions, redis, settings);
    let relaying = async {
        let _ends_the_worker = tickets.stopping.drop_guard_ref();
        tokio::select! {
            biased;
            () = stop => Ok(()),
            relayed = relay(actions, &tickets, settings, until) => relayed,
        }
    };
    tokio::join!(biased; relaying, tickets.redeem()).0
}

async fn relay<A: App>(
    actions: &Actions<A>,
    tickets: &Tickets<'_, A>,
    settings: &Worker,
    until: Until,
) -> Result<()> {
    let mut swept_at = Instant::now();
    loop {
        // A job that runs meanwhile can queue another.
        let before = tickets.begun_if_idle();
        match offer(actions, tickets, settings).await {
            Ok(0)
                if until == Until::Empty
                    && before.is_some()
                    && before == tickets.begun_if_idle() =>
            {
                return Ok(());
            }
            Ok(_) => {}
            Err(error) if error.downcast_ref().is_some_and(is_conflict) => continue,
            Err(error) if until == Until::Empty => return Err(error),
            Err(error) => tracing::warn!(target: "enact", %error, "could not hand jobs to apalis"),
        }
        if swept_at.elapsed() > SWEEP_EVERY {
            swept_at = Instant::now();
            // What it misses, the next sweep takes.
            tickets.sweep().await.ok();
        }
        timeout(POLL, QueueState::of(&actions.runtime).job_queued.notified()).await.ok();
    }
}

/// Offers what is due, as far as there is room, and counts the offers that then stand.
async fn offer<A: App>(
    actions: &Actions<A>,
    tickets: &Tickets<'_, A>,
    settings: &Worker,
) -> Result<usize> {
    let (database, now) = (actions.database(), actions.runtime.clock.now());
    // Another node's clock can be a little ahead.
    let [now, until, at_most] = [now, now + JOB_LEASE.duration, now + 2 * JOB_LEASE.duration]
        .map(|time| time.timestamp_millis());
    let (reader, due) = (Db::autocommit(database, Access::Read), store::due(now, &settings.queues));
    let standing = outbox::standing(&reader, &settings.queues, [now, at_most]).await?;
    if standing > MOST_OFFERS / 2 || !store::exists(&reader, due.clone()).await? {
        return Ok(standing);
    }
    let transaction = Transaction::lazy(database, Access::Write);
    let ids = outbox::offer(&transaction.db(), due, MOST_OFFERS - standing, until).await?;
    transaction.commit().await?;
    let offered = ids.len();
    tickets.send(ids).await?;
    Ok(standing + offered)
}
