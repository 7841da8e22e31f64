//! Recognizes an outage of the database, both while a call waits for a connection and in an error.
//!
//! When its connection is refused, a sqlx pool keeps trying until its timeout. Without
//! [`OutageDetector`], every call would wait for that whole timeout during an outage.

use std::io;
use std::time::Duration;

use sqlx::{ConnectOptions, Connection, Pool};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::engine::Engine;
use super::transaction::is_commit_in_doubt;

/// How long a waiting call sleeps before each check on the server.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// How long the result of a connection attempt is reused. However many calls are waiting, the
/// server gets only one attempt in this time.
const ATTEMPT_MAX_AGE: Duration = Duration::from_secs(1);

/// How long the server's reason for rejecting a connection is used to explain a timeout. An older
/// reason may have nothing to do with the wait that has just ended.
const REJECTION_MAX_AGE: Duration = Duration::from_secs(3);

/// The beginnings of the SQLSTATEs with which a server says that it cannot be used now: a connection
/// error, too many connections, and a shutdown, crash or start-up.
const UNAVAILABLE_CODES: [&str; 5] = ["08", "53300", "57P01", "57P02", "57P03"];

/// PostgreSQL's `protocol_violation` counts as a connection error, but it is also the response to a query
/// that has too few bound values.
const PROTOCOL_VIOLATION: &str = "08P01";

/// Returns whether `error` means that the database could not be used, and not that something is wrong
/// with a statement. After such an error, the transaction is certainly not committed.
pub(crate) fn is_outage(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(_) => !is_commit_in_doubt(error),
        sqlx::Error::Tls(_)
        | sqlx::Error::Configuration(_)
        | sqlx::Error::PoolTimedOut
        | sqlx::Error::PoolClosed => true,
        sqlx::Error::Database(error) => error.code().is_some_and(|code| {
            code != PROTOCOL_VIOLATION
                && UNAVAILABLE_CODES.iter().any(|unavailable| code.starts_with(unavailable))
        }),
        _ => false,
    }
}

/// Returns the error for a transaction that could not get a connection.
pub(super) fn no_connection(cause: String) -> sqlx::Error {
    io::Error::new(io::ErrorKind::NotConnected, cause).into()
}

/// Returns the error for tables whose version this node cannot use.
pub(super) fn unusable_tables(cause: String) -> sqlx::Error {
    sqlx::Error::Configuration(cause.into())
}

/// Checks whether the server can be reached, on behalf of all the calls that wait for a connection.
#[derive(Default)]
pub(super) struct OutageDetector {
    last_attempt: Mutex<Option<Attempt>>,
    /// When the server last rejected a connection, and the reason that it gave.
    rejection: parking_lot::Mutex<Option<(Instant, String)>>,
}

/// One attempt to connect to the server.
struct Attempt {
    at: Instant,
    /// The I/O error, if the server could not be reached.
    failure: Option<String>,
}

impl OutageDetector {
    /// Waits until the pool's server is found to be unreachable, and returns an error that says so.
    /// The future never completes while the server can be reached.
    pub(super) async fn wait_for_outage<E: Engine>(&self, pool: &Pool<E>) -> sqlx::Error {
        loop {
            sleep(CHECK_INTERVAL).await;

            let mut last_attempt = self.last_attempt.lock().await;
            if last_attempt.as_ref().is_none_or(|attempt| attempt.at.elapsed() >= ATTEMPT_MAX_AGE) {
                *last_attempt = Some(Attempt { at: Instant::now(), failure: None });
                let failure = Box::pin(self.try_to_connect(pool)).await;
                *last_attempt = Some(Attempt { at: Instant::now(), failure });
            }

            if let Some(cause) = last_attempt.as_ref().and_then(|attempt| attempt.failure.as_ref())
            {
                return no_connection(format!("the database cannot be reached: {cause}"));
            }
        }
    }

    /// Replaces the error of a wait that has timed out with the server's own reason, such as "too
    /// many connections", if the server has given one recently.
    ///
    /// sqlx's pool tries again after such a rejection, and reports only the timeout.
    pub(super) fn explain(&self, timed_out: sqlx::Error) -> sqlx::Error {
        match &*self.rejection.lock() {
            Some((at, reason)) if at.elapsed() < REJECTION_MAX_AGE => {
                no_connection(format!("the database refuses new connections: {reason}"))
            }
            _ => timed_out,
        }
    }

    /// Opens a connection outside the pool, and returns the I/O error if the server is unreachable.
    ///
    /// A server that responds with an error, as it does while it starts, is not an outage. It may
    /// accept the connection soon, so calls keep waiting.
    async fn try_to_connect<E: Engine>(&self, pool: &Pool<E>) -> Option<String> {
        match pool.connect_options().connect().await {
            Ok(connection) => {
                *self.rejection.lock() = None;
                connection.close().await.ok();
            }
            Err(sqlx::Error::Io(cause)) => return Some(cause.to_string()),
            Err(rejection) => {
                *self.rejection.lock() = Some((Instant::now(), rejection.to_string()))
            }
        }
        None
    }
}
