//! A limit that all callers share, of which each tenant or person can take only a part.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

pub(crate) struct FairSemaphore {
    for_all: Arc<Semaphore>,
    /// How much one owner may hold.
    share: u32,
    for_each: Mutex<HashMap<String, Weak<Semaphore>>>,
    /// Each caller that waits holds a clone.
    waiting: Arc<()>,
}

/// A part of the limit, which is given back when this is dropped.
pub(crate) type Permit = [OwnedSemaphorePermit; 2];

impl FairSemaphore {
    pub(crate) fn new(total: usize, share: u32) -> Self {
        let for_all = Arc::new(Semaphore::new(total.min(Semaphore::MAX_PERMITS)));
        Self { for_all, share, for_each: Mutex::default(), waiting: Arc::default() }
    }

    /// A mutex for each owner.
    pub(crate) fn one_each() -> Self {
        Self::new(usize::MAX, 1)
    }

    /// Waits for `amount`, or for a whole share if that is less.
    ///
    /// An owner queues behind their own requests first, and so never fills the queue that all share.
    pub(crate) async fn acquire(&self, owner: String, amount: u32) -> Result<Permit, AcquireError> {
        let (amount, _counted) = (amount.min(self.share), self.waiting.clone());
        let own = self.of(owner).acquire_many_owned(amount).await?;
        Ok([own, self.for_all.clone().acquire_many_owned(amount).await?])
    }

    /// Whether someone waits while the limit, or the share that `permit` is a part of, is used up.
    pub(crate) fn is_blocking_others(&self, permit: &Permit) -> bool {
        // A semaphore sets all that is free aside for the first in its queue.
        let is_used_up = permit.iter().any(|part| part.semaphore().available_permits() == 0);
        is_used_up && Arc::strong_count(&self.waiting) > 1
    }

    fn of(&self, owner: String) -> Arc<Semaphore> {
        let mut for_each = self.for_each.lock();
        for_each.get(&owner).and_then(Weak::upgrade).unwrap_or_else(|| {
            let own = Arc::new(Semaphore::new(self.share as usize));
            for_each.retain(|_, others| others.strong_count() > 0);
            for_each.insert(owner, Arc::downgrade(&own));
            own
        })
    }
}
