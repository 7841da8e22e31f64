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
/// An older refusal says nothing about why a wait has just ended.
const REFUSAL_COUNTS_FOR: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Outage {
    last: Mutex<Option<Attempt>>,
    /// What the server last said in place of letting a connection in, and when.
    refusal: parking_lot::Mutex<Option<(Instant, String)>>,
}

struct Attempt {
    at: Instant,
    failure: Option<String>,
}

impl Outage {
    /// Ends only if the pool's server cannot be reached.
    pub(super) async fn noticed<E: Engine>(&self, pool: &Pool<E>) -> sqlx::Error {
        loop {
            sleep(LOOK_AFTER).await;
            let mut last = self.last.lock().await;
            if last.as_ref().is_none_or(|last| last.at.elapsed() >= FRESH_FOR) {
                *last = Some(Attempt { at: Instant::now(), failure: None });
                let failure = Box::pin(self.reach(pool)).await;
                *last = Some(Attempt { at: Instant::now(), failure });
            }
            if let Some(cause) = last.as_ref().and_then(|last| last.failure.as_ref()) {
                return fault(format!("the database cannot be reached: {cause}"));
            }
        }
    }

    /// Adds the server's own reason, such as "too many connections", to the error of a wait that
    /// has timed out. sqlx's pool tries again after such an answer, and reports only the timeout.
    pub(super) fn explain(&self, timed_out: sqlx::Error) -> sqlx::Error {
        match &*self.refusal.lock() {
            Some((at, reason)) if at.elapsed() < REFUSAL_COUNTS_FOR => {
                fault(format!("the database refuses new connections: {reason}"))
            }
            _ => timed_out,
        }
    }

    /// A server that answers with an error, as one that is starting does, is worth the wait.
    async fn reach<E: Engine>(&self, pool: &Pool<E>) -> Option<String> {
        match pool.connect_options().connect().await {
            Ok(connection) => {
                *self.refusal.lock() = None;
                connection.close().await.ok();
            }
            Err(sqlx::Error::Io(cause)) => return Some(cause.to_string()),
            Err(refusal) => *self.refusal.lock() = Some((Instant::now(), refusal.to_string())),
        }
        None
    }
}
