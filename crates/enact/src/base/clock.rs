//! The clock from which Enact reads the current time.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use chrono::{DateTime, TimeDelta, Utc};

/// The system's time plus an offset, which only the `testing` module can change. Clones share the
/// offset.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    ahead_millis: Arc<AtomicI64>,
}

impl Clock {
    pub(crate) fn now(&self) -> DateTime<Utc> {
        Utc::now() + TimeDelta::milliseconds(self.ahead_millis.load(Ordering::Relaxed))
    }

    #[cfg(feature = "testing")]
    pub(crate) fn advance(&self, by: TimeDelta) {
        self.ahead_millis.fetch_add(by.num_milliseconds(), Ordering::Relaxed);
    }
}
