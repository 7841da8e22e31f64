//! How many of datasets' questions run at once, so that slow ones leave connections for other calls.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

const FOR_ONE_TENANT: usize = 2;

pub(crate) struct Lanes {
    of_all: Arc<Semaphore>,
    of_each: Mutex<HashMap<String, Weak<Semaphore>>>,
}

/// A question's right to run, until it is dropped.
pub(crate) type Lane = [OwnedSemaphorePermit; 2];

impl Lanes {
    pub(crate) fn new(count: usize) -> Self {
        Self { of_all: Arc::new(Semaphore::new(count)), of_each: Mutex::default() }
    }

    /// A tenant's questions queue behind its own first, and so never fill the queue of all.
    pub(crate) async fn enter(&self, tenant: String) -> Result<Lane, AcquireError> {
        let own = self.of(tenant).acquire_owned().await?;
        Ok([own, self.of_all.clone().acquire_owned().await?])
    }

    fn of(&self, tenant: String) -> Arc<Semaphore> {
        let mut of_each = self.of_each.lock();
        of_each.get(&tenant).and_then(Weak::upgrade).unwrap_or_else(|| {
            let own = Arc::new(Semaphore::new(FOR_ONE_TENANT));
            of_each.retain(|_, others| others.strong_count() > 0);
            of_each.insert(tenant, Arc::downgrade(&own));
            own
        })
    }
}
