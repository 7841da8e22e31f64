//! The Redis that an app's nodes share. It holds nothing that cannot be lost.

use std::time::Duration;

use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{Client, RedisResult};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

use crate::words::app_key::AppKey;
use crate::words::setup_error::SetupError;

const PATIENCE: Option<Duration> = Some(Duration::from_secs(1));

pub(crate) struct Redis {
    client: Client,
    connection: OnceCell<ConnectionManager>,
    /// Derived from the app's key, so that apps on one Redis keep apart.
    prefix: String,
}

/// The error does not repeat the URL, which can hold a password.
pub(crate) fn client(url: &str) -> Result<Client, String> {
    Client::open(url.trim()).map_err(|error| {
        format!("The Redis URL cannot be used ({error}). Write one like `redis://127.0.0.1:6379`.")
    })
}

impl Redis {
    pub(crate) fn new(client: Client, key: &AppKey) -> Result<Self, SetupError> {
        let app = hex::encode(&key.signer("enact redis prefix 1")?.sign(b"")[..8]);
        Ok(Self { client, connection: OnceCell::new(), prefix: format!("enact:{app}") })
    }

    pub(crate) fn key(&self, name: &str) -> String {
        format!("{}:{name}", self.prefix)
    }

    /// A handle that connects on first use, and again after each failure.
    pub(crate) async fn connection(&self) -> RedisResult<ConnectionManager> {
        let settings = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(PATIENCE)
            .set_response_timeout(PATIENCE);
        let open = async || ConnectionManager::new_lazy_with_config(self.client.clone(), settings);
        self.connection.get_or_try_init(open).await.cloned()
    }

    /// Counts one more in a window that starts with its first. Gives the count and the time left.
    pub(crate) async fn count(&self, name: &str, window: Duration) -> RedisResult<(u64, Duration)> {
        // A name can hold the id of a guest's session.
        let key = self.key(&format!("budget:{}", hex::encode(Sha256::digest(name))));
        let mut count = redis::pipe();
        count.atomic().cmd("SET").arg(&key).arg(0).arg("NX").arg("EX").arg(window.as_secs());
        count.ignore().incr(&key, 1).pttl(&key);
        let mut connection = self.connection().await?;
        let (counted, millis) = match count.query_async(&mut connection).await {
            // The first use after a restart is what finds the old connection dead.
            Err(error) if error.is_io_error() && !error.is_timeout() => {
                count.query_async(&mut connection).await?
            }
            counted => counted?,
        };
        Ok((counted, Duration::from_millis(millis)))
    }
}
