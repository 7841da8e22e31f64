//! Actions as MCP tools, over stateless Streamable HTTP.
//!
//! The server speaks protocol 2026-07-28, and 2025-11-25, 2025-06-18 and 2025-03-26 for clients that
//! still `initialize`. It takes a bearer token and never a session. `/mcp` serves account-level actions,
//! and `/mcp/t/{tenant}` tenant-scoped ones. With the `oauth` feature, a client needs nothing but that
//! URL.

mod batch;
mod cors;
mod elicitation;
mod endpoints;
mod extension;
mod hosts;
mod message;
mod methods;
#[cfg(feature = "oauth")]
pub(crate) mod oauth;
mod settings;
#[cfg(feature = "cli")]
pub(crate) mod stdio;
mod tools;
mod transport;
mod view;

use std::sync::Arc;

use axum::Router;

use self::endpoints::McpEndpoint;
use self::extension::McpExtension;
pub(crate) use self::extension::install;
use self::hosts::Hosts;
#[cfg(feature = "oauth")]
pub use self::oauth::{Connection, Connections, OAuth};
pub use self::settings::Mcp;
use self::tools::Tools;
use crate::base::crypto::app_key::AppKey;
use crate::base::crypto::cipher::Cipher;
use crate::base::error::setup_error::SetupError;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::runtime::Runtime;
use crate::features::rate_limit::RateLimiter;
use crate::web::Http;

/// The MCP door.
pub(crate) struct Server<A: App> {
    runtime: Arc<Runtime<A>>,
    settings: Mcp,
    hosts: Hosts,
    places: Vec<Arc<McpEndpoint>>,
    #[cfg(feature = "oauth")]
    authority: Option<oauth::Running>,
    budget: RateLimiter,
    tools: Tools,
    /// Seals what a client holds while a form waits.
    states: Cipher,
}

impl<A: App> Server<A> {
    pub(crate) fn new(
        runtime: Arc<Runtime<A>>,
        settings: Mcp,
        http: &Http,
        key: &AppKey,
    ) -> Result<Self, SetupError> {
        if let Some(origin) = settings.allowed_origins.iter().find(|it| !hosts::is_an_origin(it)) {
            return Err(SetupError::new(format!(
                "`Mcp::allow_origin` was given `{origin}`. Write an origin like `https://example.com`."
            )));
        }
        let tools = Tools::describe(&runtime.catalog, settings.structured_content)
            .map_err(|error| SetupError::new(error.to_string()))?;
        Ok(Self {
            hosts: Hosts::new(&settings, http),
            places: McpEndpoint::all(&settings, &runtime.catalog)
                .into_iter()
                .map(Arc::new)
                .collect(),
            #[cfg(feature = "oauth")]
            authority: settings
                .authority
                .as_ref()
                .map(|it| it.start(&settings.provider, key))
                .transpose()?,
            budget: RateLimiter::new(settings.budget),
            tools,
            states: key.cipher("enact mcp request state 1")?,
            settings,
            runtime,
        })
    }
}

impl<A: App> Builder<A> {
    /// The settings of the MCP door.
    pub fn mcp(mut self, mcp: Mcp) -> Self {
        self.extensions.get_mut::<McpExtension>().settings = mcp;
        self
    }
}

impl<A: App> Actions<A> {
    /// The MCP server's routes, to merge or nest in the app's router.
    ///
    /// They take every method, so axum panics at start-up if the app has a route on the same path.
    pub fn mcp<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        transport::router(self.mcp_server()).with_state(())
    }

    fn mcp_server(&self) -> &Arc<Server<A>> {
        self.services.require()
    }
}
