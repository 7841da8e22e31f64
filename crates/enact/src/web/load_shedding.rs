//! Rejects requests while too many calls are waiting for a database connection.
//!
//! This happens before authentication, so a rejection costs no query. The tenant is not known yet, but
//! its name in the request is. That is enough to reject the requests for the tenant that has filled the
//! queue, and to let the others through.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::base::limits::Limits;

/// The number of counters among which tenants are spread. A fixed number needs no lock, and cannot be
/// made to grow with made-up names. Two tenants that share a counter count as one.
const COUNTERS: usize = 1024;

/// A tenant is still served while it has fewer requests in progress than the limit on waiting calls
/// divided by this number.
const FAIR_FRACTION: usize = 16;

/// A rejection is delayed by this much for each other rejection that is being delayed. Clients that
/// retry at once would otherwise take CPU time away from the calls that the server has accepted.
const DELAY_PER_REJECTION: Duration = Duration::from_millis(1);
const SHORTEST_DELAY: Duration = Duration::from_millis(200);
const LONGEST_DELAY: Duration = Duration::from_secs(1);

pub(super) struct LoadShedder {
    /// The value of `Limits::waiting`.
    limit: usize,
    /// The number of requests in progress, by the hash of the tenant's name.
    in_progress: Vec<AtomicUsize>,
    hasher: RandomState,
    being_rejected: AtomicUsize,
}

/// Adds one to a counter until it is dropped.
pub(super) struct Counted<'a>(&'a AtomicUsize);

impl LoadShedder {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            limit: limits.waiting,
            in_progress: (0..COUNTERS).map(|_| AtomicUsize::new(0)).collect(),
            hasher: RandomState::new(),
            being_rejected: AtomicUsize::new(0),
        }
    }

    /// Admits a request that names `tenant`, or returns `None` after a delay. Keep the result until the
    /// request has been answered.
    pub(super) async fn admit(
        &self,
        tenant: Option<&str>,
        waiting_calls: usize,
    ) -> Option<Counted<'_>> {
        let counter = &self.in_progress[self.hasher.hash_one(tenant) as usize % COUNTERS];

        let is_quiet = counter.load(Ordering::Relaxed) < self.limit / FAIR_FRACTION;
        let limit = if is_quiet { self.limit.saturating_mul(2) } else { self.limit };
        if waiting_calls < limit {
            return Some(Counted::new(counter));
        }

        let others = u32::try_from(self.being_rejected.load(Ordering::Relaxed)).unwrap_or(u32::MAX);
        let _counted = Counted::new(&self.being_rejected);
        tokio::time::sleep((DELAY_PER_REJECTION * others).clamp(SHORTEST_DELAY, LONGEST_DELAY))
            .await;
        None
    }
}

impl<'a> Counted<'a> {
    fn new(counter: &'a AtomicUsize) -> Self {
        counter.fetch_add(1, Ordering::Relaxed);
        Self(counter)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
