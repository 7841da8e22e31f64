//! Limits the total memory that the bodies of all concurrent requests can use.

use crate::base::limits::Limits;
use crate::core::fair_semaphore::{FairSemaphore, Permit};

/// Memory is counted in units of this many bytes.
const UNIT: usize = 1024;

/// The number of users who together can use up all of the memory. One user gets at most one share.
const SHARES: usize = 4;

/// The memory for request bodies, split into one half for raw bytes and one half for parsed input.
///
/// A request always reserves from `raw` first and from `parsed` second. Because of this fixed
/// order, two requests cannot deadlock by each waiting for memory that the other has reserved.
pub(crate) struct RequestMemory {
    raw: FairSemaphore,
    parsed: FairSemaphore,
}

impl RequestMemory {
    pub(crate) fn new(limits: &Limits) -> Self {
        let total = units(limits.request_memory / 2);
        let largest_body = units(limits.upload_bytes.saturating_add(limits.body_bytes));
        // A share must have room for the largest body that the limits allow.
        let share = (total / SHARES as u32).max(largest_body);

        let half = || FairSemaphore::new(total.max(share) as usize, share);
        Self { raw: half(), parsed: half() }
    }

    /// Waits until `owner` can reserve memory for a raw body of this size.
    pub(crate) async fn reserve_for_body(&self, owner: &str, bytes: usize) -> Option<Permit> {
        self.raw.acquire(owner.to_owned(), units(bytes)).await.ok()
    }

    /// Returns whether another request is waiting for the memory that the permit `body` reserves.
    pub(crate) fn is_blocking_others(&self, body: &Permit) -> bool {
        self.raw.is_blocking_others(body)
    }

    /// Waits until `owner` can reserve this much memory for the input that is parsed from a body.
    pub(crate) async fn reserve_for_input(&self, owner: &str, bytes: usize) -> Option<Permit> {
        self.parsed.acquire(owner.to_owned(), units(bytes)).await.ok()
    }
}

/// Converts bytes to units of [`UNIT`] bytes, rounding up.
fn units(bytes: usize) -> u32 {
    bytes.div_ceil(UNIT).try_into().unwrap_or(u32::MAX)
}
