//! Serves actions over HTTP, as axum routes.
//!
//! There are four ways to serve an action. The call goes through the same pipeline of checks in
//! each of them.
//!
//! | How you serve the action | Path | Who chooses the status and body |
//! |---|---|---|
//! | A generated route, with [`Declare::expose_web`](crate::Declare::expose_web) | `POST /actions/{name}`, or `POST /teams/{team}/actions/{name}` | Enact |
//! | A REST route, with [`Declare::get`](crate::Declare::get), `post`, `put`, `patch` or `delete` | A path that the action declares | Enact, with a status that the action can declare |
//! | A custom route, with [`Builder::mount`] | A path that you choose | Enact |
//! | Your own handler, which takes a [`Caller`](crate::Caller) | A path that you choose | Your handler |
//!
//! ```
//! # use example_notes::*;
//! # #[tokio::main] async fn main() -> enact::Result<()> {
//! # let app = start().await; let actions = app.actions().clone();
//! # let token = app.token(&USER, enact::Grants::of([enact::EffectKind::Read])).await;
//! use axum::Router;
//! use axum::body::{Body, to_bytes};
//! use axum::extract::State;
//! use axum::http::Request;
//! use axum::routing::get;
//! use enact::{Actions, CallError, Caller};
//! use tower::ServiceExt;
//!
//! async fn badge(
//!     State(actions): State<Actions<Notes>>,
//!     caller: Caller<Notes>,
//! ) -> Result<String, CallError> {
//!     Ok(format!("{} notes", actions.run(caller, CountNotes {}).await?))
//! }
//!
//! // `actions.http()` has the generated routes, the REST routes and the custom routes.
//! let router = Router::new().route("/badge", get(badge)).merge(actions.http()).with_state(actions);
//!
//! let request = Request::get("/badge").header("authorization", format!("Bearer {token}"));
//! let response = router.oneshot(request.body(Body::empty())?).await?;
//! assert_eq!(to_bytes(response.into_body(), 100).await?, "0 notes");
//! # Ok(()) }
//! ```
//!
//! The `Caller` extractor authenticates the request and runs the CSRF checks. It rejects an
//! anonymous caller with 401, so use [`OrGuest`] if your handler accepts anonymous callers. On a
//! `GET`, `HEAD` or `OPTIONS` request, the extracted caller can run only Reads. An HTML form has
//! its CSRF token in the body, so a handler for a form needs [`WithCaller`].

mod etag;
mod extract;
mod jobs;
mod location;
pub(crate) mod rest;
mod routes;
mod spreadsheet;
mod success;

use std::any::TypeId;

use axum::routing::MethodRouter;

use self::etag::{EtagSigner, Precondition};
pub use self::extract::{OrGuest, Rejected, WithCaller};
pub use self::rest::OnGet;
use self::rest::Rest;
pub use self::routes::Endpoint;
use crate::base::crypto::app_key::AppKey;
use crate::base::error::setup_error::SetupError;
pub use crate::base::text::link::SameHostLink;
use crate::core::action::Action;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::catalog::{CatalogEntry, CatalogSettings};
use crate::core::checked_app::CheckedApp;
use crate::core::extension::{Addresses, Extension, RuntimeAdditions};
use crate::core::finding::{Finding, Severity};
use crate::core::pipeline::RestoreHook;
pub use crate::web::browser::FailedForm;
pub use crate::web::csrf::CsrfToken;
pub use crate::web::problem::ProblemDetails;
use crate::web::routes::RouteSource;
pub use crate::web::settings::Http;
use crate::web::settings::path_error;

/// Adds the HTTP surface and its routes to a new builder.
pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(HttpExtension { mounts: Vec::new() });
    builder.add_routes(RouteSource { paths: routes::paths, router: Some(routes::router) });
    builder.add_routes(RouteSource { paths: jobs::paths, router: Some(jobs::router) });
}

/// The extension that serves the generated routes, the REST routes and the custom routes.
pub(crate) struct HttpExtension {
    /// The custom routes that the app has added with [`Builder::mount`].
    pub(crate) mounts: Vec<Mount>,
}

/// A custom route for one action.
pub(crate) struct Mount {
    pub(crate) action: TypeId,
    pub(crate) path: String,
    /// The app's function that chooses the route's methods, such as `axum::routing::get`.
    methods: Box<dyn Fn(Endpoint) -> MethodRouter + Send + Sync>,
}

impl<A: App> Extension<A> for HttpExtension {
    fn configure(&self, settings: &mut CatalogSettings) {
        settings.serves_routes = true;
        settings.mounts.extend(self.mounts.iter().map(|mount| (mount.action, mount.path.clone())));
    }

    fn check(&self, app: &CheckedApp<A>) -> Vec<Finding> {
        let mut errors: Vec<_> =
            self.mounts.iter().filter_map(|mount| path_error(&mount.path)).collect();
        errors.dedup();

        let of_actions = app.runtime.catalog.entries().flat_map(|entry| {
            let errors = Rest::of(entry).into_iter().flat_map(|rest| rest.config_errors(entry));
            let errors = errors.chain(jobs::config_error(entry));
            errors.map(|text| Finding::for_action(&entry.name, Severity::Fatal, &text))
        });
        errors.into_iter().map(Finding::fatal).chain(of_actions).collect()
    }

    fn describe_addresses(
        &self,
        app: &CheckedApp<A>,
        entry: &CatalogEntry<A>,
        addresses: &mut Addresses,
    ) {
        let prefix = &app.runtime.catalog.settings.prefixes[usize::from(entry.tenant_scoped)];
        addresses.generated_route = format!("{prefix}/actions/{}", entry.name);
    }

    fn prepare(
        &self,
        _: &CheckedApp<A>,
        key: &AppKey,
        additions: &mut RuntimeAdditions,
    ) -> Result<(), SetupError> {
        additions.state.insert(EtagSigner(key.signer("enact etags 1")?));
        additions.state.insert(RestoreHook::<A>(Precondition::restore));
        Ok(())
    }
}

impl<A: App> Builder<A> {
    /// Serves the action `T` on a custom route, at a path and with methods that you choose.
    ///
    /// The route works whether or not the action is exposed on any other surface. Use this
    /// for a route that needs middleware of its own. Otherwise prefer a
    /// [REST route](crate::Declare::get), which the action declares itself.
    ///
    /// Each parameter of `path` fills the input field of the same name, and Enact ignores any key
    /// of that name in the query string or the body. `methods` is an axum function such as `get` or
    /// `post`, or a closure that also adds layers. A `GET`, `HEAD` or `OPTIONS` request can run
    /// only a Read.
    ///
    /// ```
    /// # use example_notes::*;
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// use axum::body::Body;
    /// use axum::http::Request;
    /// use axum::routing::get;
    /// use enact::Builder;
    /// use tower::ServiceExt;
    ///
    /// fn add_routes(builder: Builder<Notes>) -> Builder<Notes> {
    ///     builder.mount::<CountNotes>("/notes/count", get)
    /// }
    /// # let app = start_with(add_routes).await;
    /// # let router: axum::Router = app.actions().http();
    /// # let token = app.token(&USER, enact::Grants::of([enact::EffectKind::Read])).await;
    ///
    /// let request = Request::get("/notes/count").header("authorization", format!("Bearer {token}"));
    /// let response = router.oneshot(request.body(Body::empty())?).await?;
    /// assert_eq!(response.status(), 200);
    /// # Ok(()) }
    /// ```
    #[doc(alias = "route")]
    #[doc(alias = "custom_route")]
    pub fn mount<T: Action<A>>(
        mut self,
        path: &str,
        methods: impl Fn(Endpoint) -> MethodRouter + Send + Sync + 'static,
    ) -> Self {
        self.extensions.get_mut::<HttpExtension>().mounts.push(Mount {
            action: TypeId::of::<T>(),
            path: path.to_owned(),
            methods: Box::new(methods),
        });
        self
    }
}
