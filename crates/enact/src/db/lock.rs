//! Named locks that a transaction holds until it ends.
//!
//! Enact never waits for one inside the database. Each waiting call would hold a connection, and a few
//! of them would take the whole pool. It tries, gives the connection back, pauses, and tries again.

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
    pub(crate) fn named(name: &str) -> Self {
        let digest: [u8; 32] = Sha256::digest(format!("enact {name}")).into();
        Self(i64::from_be_bytes(std::array::from_fn(|index| digest[index])))
    }
}

/// The pauses between the tries for a lock.
pub(crate) struct Retries {
    pause: Duration,
    longest_pause: Duration,
    deadline: Instant,
}

impl Retries {
    pub(crate) fn until(deadline: Instant, longest_pause: Duration) -> Self {
        Self { pause: FIRST_PAUSE, longest_pause, deadline }
    }

    /// Pauses a little longer each time, and says whether there is time for another try.
    pub(crate) async fn pause(&mut self) -> bool {
        tokio::time::sleep_until(self.deadline.min(Instant::now() + self.pause)).await;
        self.pause = (self.pause * 2).min(self.longest_pause);
        Instant::now() < self.deadline
    }
}
