//! The connection to the Redis server that an app's nodes share. Enact stores nothing in Redis that
//! has to survive a restart.

use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{Client, RedisError, RedisResult};

use crate::base::crypto::app_key::AppKey;
use crate::base::error::Result;
use crate::base::error::service_down::ServiceDown;
use crate::base::error::setup_error::SetupError;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::checked_app::CheckedApp;
use crate::core::extension::Extension;
use crate::core::extension::RuntimeAdditions;
use crate::core::finding::Finding;
use crate::core::runtime::Runtime;

/// How long Enact waits for Redis to accept a connection, and for each response.
const TIMEOUT: Option<Duration> = Some(Duration::from_secs(1));

/// A Redis client that connects on first use, and prefixes this app's keys.
pub(crate) struct Redis {
    client: Client,
    connection: Mutex<Option<ConnectionManager>>,
    /// The prefix of every Redis key. It is derived from the app's key, so that several apps can
    /// use one Redis server.
    prefix: String,
}

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(RedisExtension(None));
}

impl<A: App> Builder<A> {
    /// Sets the URL of a Redis server, through which the app's nodes share their rate limit counts.
    ///
    /// Without Redis, each process counts requests separately. While Redis cannot be reached,
    /// requests that have a rate limit fail.
    ///
    /// The URL has the form `redis://127.0.0.1:6379`. A `rediss://` URL needs the `redis-tls`
    /// feature. If the URL cannot be used, building the app fails.
    pub fn redis(mut self, url: &str) -> Self {
        self.extensions.get_mut::<RedisExtension>().0 = Some(client(url));
        self
    }
}

/// Holds the client for the URL that the app has set, or the reason why that URL cannot be used.
struct RedisExtension(Option<Result<Client, String>>);

impl<A: App> Extension<A> for RedisExtension {
    fn check(&self, _: &CheckedApp<A>) -> Vec<Finding> {
        match &self.0 {
            Some(Err(error)) => vec![Finding::fatal(error.clone())],
            _ => Vec::new(),
        }
    }

    fn prepare(
        &self,
        _: &CheckedApp<A>,
        key: &AppKey,
        additions: &mut RuntimeAdditions,
    ) -> Result<(), SetupError> {
        if let Some(Ok(client)) = &self.0 {
            additions.state.insert(Redis::new(client.clone(), key)?);
        }
        Ok(())
    }

    fn check_ready<'a>(&'a self, runtime: &'a Runtime<A>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            let Some(redis) = runtime.state.get::<Redis>() else { return Ok(()) };
            Ok(redis.ping().await.map_err(is_down)?)
        })
    }
}

/// Converts the error of a request to Redis.
pub(crate) fn is_down(cause: RedisError) -> ServiceDown {
    ServiceDown { service: "Redis", cause: cause.into() }
}

/// Returns whether the app has called [`Builder::redis`].
pub(crate) fn is_configured<A: App>(app: &CheckedApp<A>) -> bool {
    app.extensions.get::<RedisExtension>().0.is_some()
}

/// Creates a client for `url`, without connecting. The error does not repeat the URL, which can
/// contain a password.
fn client(url: &str) -> Result<Client, String> {
    let url = url.trim();
    let needs_tls = url.starts_with("rediss:");
    #[cfg(feature = "redis-tls")]
    if needs_tls {
        // rustls panics if it has to choose between two crypto providers. If the app has already
        // installed a provider, this call fails and leaves that provider in place.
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
    fn new(client: Client, key: &AppKey) -> Result<Self, SetupError> {
        let app = hex::encode(&key.signer("enact redis prefix 1")?.sign(b"")[..8]);
        Ok(Self { client, connection: Mutex::default(), prefix: format!("enact:{app}") })
    }

    /// Returns the Redis key for `name`, with this app's prefix.
    pub(crate) fn key(&self, name: &str) -> String {
        format!("{}:{name}", self.prefix)
    }

    /// Returns a handle to the shared connection, which connects on first use.
    pub(crate) fn connection(&self) -> RedisResult<ConnectionManager> {
        let mut current = self.connection.lock();
        if let Some(connection) = &*current {
            return Ok(connection.clone());
        }

        let settings = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_connection_timeout(TIMEOUT)
            .set_response_timeout(TIMEOUT);
        let connection = ConnectionManager::new_lazy_with_config(self.client.clone(), settings)?;
        Ok(current.insert(connection).clone())
    }

    async fn ping(&self) -> RedisResult<()> {
        let answered = redis::cmd("PING").exec_async(&mut self.connection()?).await;
        answered.inspect_err(|_| self.reconnect())
    }

    /// Makes the next use connect again. Call it after any error.
    ///
    /// The client reconnects by itself only when its socket breaks. After a failover the socket can
    /// stay open, to a server that is silent or that has become a read-only replica.
    pub(crate) fn reconnect(&self) {
        *self.connection.lock() = None;
    }
}
