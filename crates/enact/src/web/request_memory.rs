//! The memory that the bodies of all requests share.

use crate::base::limits::Limits;
use crate::core::fair_semaphore::{FairSemaphore, Permit};

/// Memory is counted in units of this many bytes.
const UNIT: usize = 1024;

/// How many people it takes to use all of it.
const SHARES: usize = 4;

/// A request takes from `raw` and then from `parsed`, never the other way round, so two requests
/// cannot each wait for what the other holds.
pub(crate) struct RequestMemory {
    raw: FairSemaphore,
    parsed: FairSemaphore,
}

impl RequestMemory {
    pub(crate) fn new(limits: &Limits) -> Self {
        let total = units(limits.request_memory / 2);
        let largest_body = units(limits.upload_bytes.saturating_add(limits.body_bytes));
        let share = (total / SHARES as u32).max(largest_body);
        let half = || FairSemaphore::new(total.max(share) as usize, share);
        Self { raw: half(), parsed: half() }
    }

    /// Waits until there is room for a body of this size.
    pub(crate) async fn for_a_body(&self, owner: &str, bytes: usize) -> Option<Permit> {
        self.raw.acquire(owner.to_owned(), units(bytes)).await.ok()
    }

    /// Whether another body waits for the room that this one has.
    pub(crate) fn is_blocking_others(&self, body: &Permit) -> bool {
        self.raw.is_blocking_others(body)
    }

    /// Waits until there is room for what is parsed from a body.
    pub(crate) async fn for_its_input(&self, owner: &str, bytes: usize) -> Option<Permit> {
        self.parsed.acquire(owner.to_owned(), units(bytes)).await.ok()
    }
}

fn units(bytes: usize) -> u32 {
    bytes.div_ceil(UNIT).try_into().unwrap_or(u32::MAX)
}
