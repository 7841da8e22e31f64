//! Named locks that a transaction holds until it ends.
//!
//! Enact never waits for a lock inside the database. Each waiting call would hold a connection, and
//! a few such calls would use up the whole pool. Instead, a call tries to take the lock, returns
//! its connection if the lock is taken, pauses, and tries again.

use std::time::Duration;

use sha2::{Digest, Sha256};
use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_millis(5);

/// The number by which the database server knows a lock.
///
/// Nodes of different versions must agree on it, so the way that it is derived can never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LockId(pub(crate) i64);

impl LockId {
    /// Derives a lock's id from the first eight bytes of a hash of its name.
    pub(crate) fn named(name: &str) -> Self {
        let digest: [u8; 32] = Sha256::digest(format!("enact {name}")).into();
        Self(i64::from_be_bytes(std::array::from_fn(|index| digest[index])))
    }
}

/// The exponential back-off between attempts to take a lock.
pub(crate) struct LockBackOff {
    pause: Duration,
    longest_pause: Duration,
    deadline: Instant,
}

impl LockBackOff {
    pub(crate) fn until(deadline: Instant, longest_pause: Duration) -> Self {
        Self { pause: FIRST_PAUSE, longest_pause, deadline }
    }

    /// Sleeps, and then returns whether there is time for another attempt. Each pause is twice as
    /// long as the one before, up to `longest_pause`.
    pub(crate) async fn pause(&mut self) -> bool {
        tokio::time::sleep_until(self.deadline.min(Instant::now() + self.pause)).await;
        self.pause = (self.pause * 2).min(self.longest_pause);
        Instant::now() < self.deadline
    }
}
