//! Reports the length and the age of each queue as metrics.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

use super::new_job::DEFAULT_QUEUE;
use super::store::totals::{self, QueueTotals};
use crate::base::error::Result;
use crate::base::metrics;
use crate::core::app::App;
use crate::core::runtime::Runtime;
use crate::db::Access;
use crate::db::handle::Db;

/// How many queues get a label of their own. An app could make a queue's name from a caller's input, so
/// any further queues are added up under one label.
const MAX_NAMED_QUEUES: usize = 64;

/// The most queues that are read from the database.
const MAX_QUEUES: u64 = 10_000;

/// The labels that have been reported. Their gauges must go back to 0 when their queues are empty.
#[derive(Default)]
pub(super) struct QueueGauges(Mutex<BTreeSet<String>>);

impl QueueGauges {
    pub(super) async fn update<A: App>(&self, runtime: &Runtime<A>) -> Result<()> {
        let now = runtime.clock.now().timestamp_millis();
        let db = Db::autocommit(&runtime.database, Access::Read);

        self.report(totals::by_queue(&db, now, MAX_QUEUES).await?, now);
        Ok(())
    }

    fn report(&self, queues: Vec<QueueTotals>, now: i64) {
        let mut labels = self.0.lock();
        labels.insert(DEFAULT_QUEUE.to_owned());

        let mut by_label = BTreeMap::<String, QueueTotals>::new();
        for totals in &queues {
            let has_a_label = labels.contains(&totals.queue) || labels.len() < MAX_NAMED_QUEUES;
            let label = if has_a_label { &totals.queue } else { metrics::UNKNOWN };

            labels.insert(label.to_owned());
            add(by_label.entry(label.to_owned()).or_default(), totals);
        }

        for label in labels.iter() {
            let totals = by_label.remove(label).unwrap_or_default();
            metrics::JOBS.set([label, "due"], totals.due as f64);
            metrics::JOBS.set([label, "running"], totals.running as f64);
            metrics::JOBS.set([label, "delayed"], totals.delayed as f64);
            metrics::JOBS.set([label, "dead"], totals.dead as f64);

            let millis_due = totals.due_since.map_or(0, |since| now.saturating_sub(since));
            metrics::OLDEST_DUE_JOB.set([label], millis_due as f64 / 1000.0);
        }
    }
}

fn add(sum: &mut QueueTotals, more: &QueueTotals) {
    sum.due += more.due;
    sum.running += more.running;
    sum.delayed += more.delayed;
    sum.dead += more.dead;
    sum.due_since = sum.due_since.into_iter().chain(more.due_since).min();
}
