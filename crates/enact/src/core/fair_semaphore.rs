//! A semaphore that all callers share, of which each owner (a tenant or a user) can take only a
//! part.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

/// A shared limit with a smaller limit for each owner, so that one owner cannot starve the others.
pub(crate) struct FairSemaphore {
    global: Arc<Semaphore>,
    /// The greatest amount that one owner can have at a time.
    share: u32,
    /// The semaphore of each owner. It lives only while that owner has a permit or is waiting for
    /// one.
    per_owner: Mutex<HashMap<String, Weak<Semaphore>>>,
    /// A counter of the waiting callers, each of which keeps a clone.
    waiting: Arc<()>,
}

/// An amount taken from both the owner's share and the shared limit. Dropping it returns the
/// amount.
pub(crate) type Permit = [OwnedSemaphorePermit; 2];

impl FairSemaphore {
    /// Creates a limit of `total`, of which one owner can take at most `share`.
    pub(crate) fn new(total: usize, share: u32) -> Self {
        let global = Arc::new(Semaphore::new(total.min(Semaphore::MAX_PERMITS)));
        Self { global, share, per_owner: Mutex::default(), waiting: Arc::default() }
    }

    /// Creates a semaphore that acts as one mutex for each owner, with no shared limit.
    pub(crate) fn mutex_per_owner() -> Self {
        Self::new(usize::MAX, 1)
    }

    /// Waits until `owner` can take `amount`, or their whole share if `amount` is larger than that.
    ///
    /// An owner first waits behind their own requests, and so can never fill the shared queue.
    pub(crate) async fn acquire(&self, owner: String, amount: u32) -> Result<Permit, AcquireError> {
        let amount = amount.min(self.share);
        let _counted_as_waiting = self.waiting.clone();

        let own = self.semaphore_of(owner).acquire_many_owned(amount).await?;
        Ok([own, self.global.clone().acquire_many_owned(amount).await?])
    }

    /// Returns `true` if a caller is waiting while either the shared limit or the share that
    /// `permit` belongs to is used up.
    pub(crate) fn is_blocking_others(&self, permit: &Permit) -> bool {
        // A Tokio semaphore reserves all its free permits for the first waiter, so it has none
        // available whenever a caller is queued on it.
        let is_used_up = permit.iter().any(|part| part.semaphore().available_permits() == 0);
        is_used_up && Arc::strong_count(&self.waiting) > 1
    }

    /// Returns the owner's semaphore, and creates it if necessary.
    fn semaphore_of(&self, owner: String) -> Arc<Semaphore> {
        let mut per_owner = self.per_owner.lock();
        per_owner.get(&owner).and_then(Weak::upgrade).unwrap_or_else(|| {
            let own = Arc::new(Semaphore::new(self.share as usize));
            per_owner.retain(|_, others| others.strong_count() > 0);
            per_owner.insert(owner, Arc::downgrade(&own));
            own
        })
    }
}
