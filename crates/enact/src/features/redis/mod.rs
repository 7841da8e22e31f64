//! The Redis that an app's nodes share. It holds nothing that cannot be lost.

use std::time::Duration;

use parking_lot::Mutex;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::{Client, RedisResult};

use crate::base::crypto::app_key::AppKey;
use crate::base::error::setup_error::SetupError;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::checked_app::CheckedApp;
use crate::core::extension::Extension;
use crate::core::extension::RuntimeAdditions;
use crate::core::finding::Finding;

const PATIENCE: Option<Duration> = Some(Duration::from_secs(1));

pub(crate) struct Redis {
    client: Client,
    connection: Mutex<Option<ConnectionManager>>,
    /// Derived from the app's key, so that apps on one Redis keep apart.
    prefix: String,
}

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(RedisExtension(None));
}

impl<A: App> Builder<A> {
    /// The Redis through which nodes share each person's rate budgets, such as
    /// `redis://127.0.0.1:6379`. While it cannot be reached, requests that have a budget fail.
    pub fn redis(mut self, url: &str) -> Self {
        self.extensions.get_mut::<RedisExtension>().0 = Some(client(url));
        self
    }
}

/// The client for the URL that the app has set, or what is wrong with that URL.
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
}

/// Whether the app has called [`Builder::redis`].
pub(crate) fn is_configured<A: App>(app: &CheckedApp<A>) -> bool {
    app.extensions.get::<RedisExtension>().0.is_some()
}

/// The error does not repeat the URL, which can hold a password.
fn client(url: &str) -> Result<Client, String> {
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
    fn new(client: Client, key: &AppKey) -> Result<Self, SetupError> {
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
}
