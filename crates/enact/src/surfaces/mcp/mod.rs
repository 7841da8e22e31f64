//! Serves actions as Model Context Protocol (MCP) tools, over stateless Streamable HTTP.
//!
//! Merge [`Actions::mcp`] into your router, and configure the server with [`Mcp`]. The endpoint
//! `/mcp` serves account-level actions, which run in no tenant, and `/mcp/t/{tenant}` serves the
//! actions of one tenant.
//!
//! The server supports protocol version 2026-07-28. It also supports 2025-11-25, 2025-06-18 and
//! 2025-03-26, for clients that still begin with an `initialize` request.
//!
//! A client authenticates with a bearer token, and a session cookie is never accepted. With the
//! `oauth` feature, a client needs only the endpoint's URL, and gets its token through OAuth.

mod approval;
mod batch;
mod call;
mod cors;
mod elicitation;
mod endpoints;
mod extension;
mod hosts;
mod idempotency;
mod message;
mod methods;
#[cfg(feature = "oauth")]
pub(crate) mod oauth;
mod prompt;
mod prompts;
mod resources;
mod settings;
mod spans;
#[cfg(feature = "cli")]
pub(crate) mod stdio;
mod step_up;
mod tasks;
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
pub use self::prompt::Prompt;
use self::resources::Resources;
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
use crate::web::trace;

/// The running MCP server, which all endpoints and both transports (HTTP and stdio) share.
pub(crate) struct Server<A: App> {
    runtime: Arc<Runtime<A>>,
    settings: Mcp,
    hosts: Hosts,
    endpoints: Vec<Arc<McpEndpoint>>,
    /// The authorization server that issues clients' tokens, if the app has configured OAuth.
    #[cfg(feature = "oauth")]
    auth_server: Option<oauth::AuthServer>,
    /// The limit on each user's requests.
    rate_limiter: RateLimiter,
    /// Counts the polls for tasks, which do not use up the limit for other requests.
    poll_limiter: RateLimiter,
    /// Whether the call of any tool can become a task.
    has_tasks: bool,
    tools: Tools,
    resources: Resources<A>,
    has_prompts: bool,
    /// Encrypts the `requestState` that a client stores while its user fills in a form.
    request_state_cipher: Cipher,
}

impl<A: App> Server<A> {
    /// Builds the server at start-up. Fails if, for example, an allowed origin is malformed.
    pub(crate) fn new(
        runtime: Arc<Runtime<A>>,
        settings: Mcp,
        http: &Http,
        key: &AppKey,
    ) -> Result<Self, SetupError> {
        if let Some(origin) = settings.allowed_origins.iter().find(|it| !hosts::is_origin(it)) {
            return Err(SetupError::new(format!(
                "`Mcp::allow_origin` was given `{origin}`. Write an origin like `https://example.com`."
            )));
        }

        let tools = Tools::describe(&runtime.catalog, settings.structured_content)
            .map_err(|error| SetupError::new(error.to_string()))?;

        // `check` has already reported any resource that is declared wrongly.
        let (resources, _) = Resources::of(&runtime.catalog);
        let has_prompts = runtime.catalog.entries().any(|entry| entry.declaration.mcp_prompt);
        let has_tasks = runtime.catalog.entries().any(|entry| tasks::can_be_a_task(entry));

        Ok(Self {
            hosts: Hosts::new(&settings, http),
            endpoints: McpEndpoint::all(&settings, &runtime.catalog)
                .into_iter()
                .map(Arc::new)
                .collect(),
            #[cfg(feature = "oauth")]
            auth_server: settings
                .auth_server
                .as_ref()
                .map(|auth_server| auth_server.start(&settings.provider, key))
                .transpose()?,
            rate_limiter: RateLimiter::new(settings.budget),
            poll_limiter: RateLimiter::new(tasks::POLLS_PER_MINUTE),
            has_tasks,
            tools,
            resources,
            has_prompts,
            request_state_cipher: key.cipher("enact mcp request state 1")?,
            settings,
            runtime,
        })
    }
}

impl<A: App> Builder<A> {
    /// Sets the MCP server's settings, such as its name, paths and rate limit. See [`Mcp`] for an
    /// example.
    pub fn mcp(mut self, mcp: Mcp) -> Self {
        self.extensions.get_mut::<McpExtension>().settings = mcp;
        self
    }
}

impl<A: App> Actions<A> {
    /// Returns the routes of the MCP server, to merge into or nest in your app's router.
    ///
    /// ```
    /// # use example_notes::*;
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let app = start().await; let actions = app.actions();
    /// let router: axum::Router = axum::Router::new().merge(actions.mcp());
    /// assert!(router.has_routes());
    /// # Ok(()) }
    /// ```
    ///
    /// # Panics
    ///
    /// The routes handle every HTTP method. axum therefore panics at start-up, when you combine the
    /// routers, if your app has a route on the same path.
    pub fn mcp<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        trace::with_server_spans(transport::router(self.mcp_server())).with_state(())
    }

    fn mcp_server(&self) -> &Arc<Server<A>> {
        self.services.require()
    }
}
