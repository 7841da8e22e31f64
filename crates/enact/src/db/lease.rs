//! Leases, which let one node own a piece of work for as long as that node is alive.
//!
//! A lease is an expiry time in a row. The node that does the work moves the time forward at
//! intervals. If the node dies, the time passes and another node can take over. Running jobs,
//! copilot turns and the idempotency keys of handlers without a transaction all work this way.

use std::convert::Infallible;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use super::database::Database;
use super::engine::Engine;
use super::handle::Db;
use super::transaction::Transaction;
use crate::base::clock::Clock;
use crate::base::error::Error;

/// The timing of one kind of lease.
#[derive(Clone, Copy)]
pub(crate) struct LeaseTerms {
    /// What is leased, for the log, such as "a conversation".
    pub(crate) subject: &'static str,
    /// How long the lease lasts after its last renewal.
    pub(crate) duration: Duration,
    /// How often the lease is renewed. This must be several times shorter than `duration`, so that
    /// one failed renewal does not lose the lease.
    pub(crate) renew_every: Duration,
}

impl LeaseTerms {
    /// Returns when a lease that is taken or renewed at `now` expires, in milliseconds since the
    /// Unix epoch.
    pub(crate) fn expiry(self, now: DateTime<Utc>) -> i64 {
        (now + self.duration).timestamp_millis()
    }

    /// Renews a lease until this future is dropped. Run it beside the work with `tokio::select!`.
    ///
    /// `renew` gets the new expiry and a write transaction, which begins only if it is used. The
    /// transaction comes from the auxiliary pool, so it does not wait behind slow calls that have
    /// filled the main pool. A failed renewal is logged, and is tried again at the next interval.
    pub(crate) async fn keep_renewing<E: Engine, F: Future<Output = sqlx::Result<()>>>(
        self,
        database: &Database<E>,
        clock: &Clock,
        renew: impl Fn(Db<E>, i64) -> F,
    ) -> Infallible {
        let mut renewals = interval_at(Instant::now() + self.renew_every, self.renew_every);
        renewals.set_missed_tick_behavior(MissedTickBehavior::Delay);

        loop {
            renewals.tick().await;

            let transaction = Transaction::auxiliary(database);
            let renewed = renew(transaction.db(), self.expiry(clock.now())).await;
            if let Err(error) = transaction.commit_or_roll_back(renewed.map_err(Error::from)).await
            {
                let subject = self.subject;
                tracing::warn!(target: "enact", %error, "could not renew the lease on {subject}");
            }
        }
    }
}
