//! The Redis that an app's nodes share. It holds nothing that cannot be lost.

use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{Client, RedisResult};
use sha2::{Digest, Sha256};

use crate::words::app_key::AppKey;
use crate::words::setup_error::SetupError;

const PATIENCE: Option<Duration> = Some(Duration::from_secs(1));

pub(crate) struct Redis {
    client: Client,
    connection: Mutex<Option<ConnectionManager>>,
    /// Derived from the app's key, so that apps on one Redis keep apart.
    prefix: String,
}

/// The error does not repeat the URL, which can hold a password.
pub(crate) fn client(url: &str) -> Result<Client, String> {
    let url = url.trim();
    let needs_tls = url.starts_with("rediss:");
    #[cfg(feature = "redis-tls")]
    if needs_tls {
        // rustls panics if it has to choose between two providers. One that the app has installed stays.
        rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    }
    Client::open(url).map_err(|error| {
        let fix = match needs_tls && !cfg!(feature = "redis-tls") {
            true => "For `rediss://`, turn on Enact's `redis-tls` feature",
            false => "Write one like `redis://127.0.0.1:6379`",
        };
        format!("The Redis URL cannot be used ({error}). {fix}.")
    })
}

impl Redis {
    pub(crate) fn new(client: Client, key: &AppKey) -> Result<Self, SetupError> {
        let app = hex::encode(&key.signer("enact redis prefix 1")?.sign(b"")[..8]);
        Ok(Self { client, connection: Mutex::default(), prefix: format!("enact:{app}") })
    }

    pub(crate) fn key(&self, name: &str) -> String {
        format!("{}:{name}", self.prefix)
    }

    /// A handle that connects on first use.
    pub(crate) fn connection(&self) -> RedisResult<ConnectionManager> {
        let mut current = self.connection.lock();
        if let Some(connection) = &*current {
            return Ok(connection.clone());
        }
        let settings = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(PATIENCE)
            .set_response_timeout(PATIENCE);
        let connection = ConnectionManager::new_lazy_with_config(self.client.clone(), settings)?;
        Ok(current.insert(connection).clone())
    }

    /// Makes the next use connect again. Call it after any error.
    ///
    /// The client reconnects by itself only when its socket breaks. After a failover the socket can
    /// stay open, to a server that is silent or that has become a read-only replica.
    pub(crate) fn reconnect(&self) {
        *self.connection.lock() = None;
    }

    /// Counts one more in a window that starts with its first. Gives the count and the time left.
    pub(crate) async fn count(&self, name: &str, window: Duration) -> RedisResult<(u64, Duration)> {
        // A name can hold the id of a guest's session.
        let key = self.key(&format!("budget:{}", hex::encode(Sha256::digest(name))));
        let mut count = redis::pipe();
        count.atomic().cmd("SET").arg(&key).arg(0).arg("NX").arg("EX").arg(window.as_secs());
        count.ignore().incr(&key, 1).pttl(&key);
        let attempt = async || {
            let counted: RedisResult<(u64, u64)> = count.query_async(&mut self.connection()?).await;
            counted.inspect_err(|_| self.reconnect())
        };
        let (counted, millis) = match attempt().await {
            // The first use after a restart or a failover is what finds the old connection useless.
            Err(error) if !error.is_timeout() => attempt().await?,
            counted => counted?,
        };
        Ok((counted, Duration::from_millis(millis)))
    }
}
