//! Tells a server that is down from a pool that is busy.
//!
//! A sqlx pool that is refused tries again until its timeout, so without this every call would
//! wait out the whole of it.

use std::time::Duration;

use sqlx::{ConnectOptions, Connection, Pool};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::engine::Engine;
use super::fault;

const LOOK_AFTER: Duration = Duration::from_millis(250);
/// However many calls wait, the server gets one attempt in this time.
const FRESH_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Outage(Mutex<Option<Attempt>>);

struct Attempt {
    at: Instant,
    failure: Option<String>,
}

impl Outage {
    /// Ends only if the pool's server cannot be reached.
    pub(super) async fn noticed<E: Engine>(&self, pool: &Pool<E>) -> sqlx::Error {
        loop {
            sleep(LOOK_AFTER).await;
            let mut last = self.0.lock().await;
            if last.as_ref().is_none_or(|last| last.at.elapsed() >= FRESH_FOR) {
                *last = Some(Attempt { at: Instant::now(), failure: None });
                let failure = Box::pin(reach(pool)).await;
                *last = Some(Attempt { at: Instant::now(), failure });
            }
            if let Some(cause) = last.as_ref().and_then(|last| last.failure.as_ref()) {
                return fault(format!("the database cannot be reached: {cause}"));
            }
        }
    }
}

/// A server that answers with an error, as one that is starting does, is worth the wait.
async fn reach<E: Engine>(pool: &Pool<E>) -> Option<String> {
    match pool.connect_options().connect().await {
        Ok(connection) => connection.close().await.ok().and(None),
        Err(sqlx::Error::Io(cause)) => Some(cause.to_string()),
        Err(_) => None,
    }
}
