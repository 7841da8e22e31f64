//! Actions as HTTP routes.
//!
//! There are three ways to serve an action, and all take the same pipeline:
//!
//! | Way | Path | Status and body |
//! |---|---|---|
//! | [`Declare::expose_web`](crate::Declare::expose_web) | `POST /actions/{name}`, or `POST /teams/{team}/actions/{name}` | Enact's |
//! | [`Builder::mount`] | the app's | Enact's |
//! | a handler that takes a [`Caller`](crate::Caller) | the app's | the app's |
//!
//! The `Caller` extractor signs the request in and checks it against forgery. It answers 401 for a
//! guest; take an [`OrGuest`] to admit one. On `GET`, `HEAD` and `OPTIONS`, that caller can
//! run only Reads. For a form, whose CSRF token is in its body, use [`WithCaller`].
//!
//! ```
//! # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
//! use axum::extract::State;
//! use axum::routing::get;
//! use enact::{Actions, CallError, Caller};
//!
//! async fn badge(
//!     State(actions): State<Actions<Notes>>,
//!     caller: Caller<Notes>,
//! ) -> Result<String, CallError> {
//!     Ok(format!("{} notes", actions.run(caller, CountNotes {}).await?))
//! }
//!
//! # fn app(actions: Actions<Notes>) -> axum::Router {
//! axum::Router::new().route("/badge", get(badge)).merge(actions.http()).with_state(actions)
//! # }
//! ```

mod extract;
mod routes;
mod spreadsheet;

use std::any::TypeId;

use axum::routing::MethodRouter;

pub use self::extract::{OrGuest, Rejected, WithCaller};
pub use self::routes::Endpoint;
pub use crate::base::text::link::SameHostLink;
use crate::core::action::Action;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::catalog::{CatalogEntry, CatalogSettings};
use crate::core::checked_app::CheckedApp;
use crate::core::extension::{Addresses, Extension};
use crate::core::finding::Finding;
pub use crate::web::browser::FailedForm;
pub use crate::web::csrf::CsrfToken;
use crate::web::routes::RouteSource;
pub use crate::web::settings::Http;
use crate::web::settings::path_error;

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(HttpExtension { mounts: Vec::new() });
    builder.add_routes(RouteSource { paths: routes::paths, router: Some(routes::router) });
}

pub(crate) struct HttpExtension {
    /// The custom routes that the app has added with [`Builder::mount`].
    pub(crate) mounts: Vec<Mount>,
}

pub(crate) struct Mount {
    pub(crate) action: TypeId,
    pub(crate) path: String,
    methods: Box<dyn Fn(Endpoint) -> MethodRouter + Send + Sync>,
}

impl<A: App> Extension<A> for HttpExtension {
    fn configure(&self, settings: &mut CatalogSettings) {
        settings.serves_routes = true;
        settings.mounts.extend(self.mounts.iter().map(|mount| (mount.action, mount.path.clone())));
    }

    fn check(&self, _: &CheckedApp<A>) -> Vec<Finding> {
        let mut errors: Vec<_> =
            self.mounts.iter().filter_map(|mount| path_error(&mount.path)).collect();
        errors.dedup();
        errors.into_iter().map(Finding::fatal).collect()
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
}

impl<A: App> Builder<A> {
    /// Serves the action `T` on a route of the app's own, whatever it exposes.
    ///
    /// Each parameter of `path` is fixed input: it fills the field of that name, and the request's
    /// own key of that name never counts. `methods` is `get`, `post` or the like, or a closure
    /// that also adds layers. On `GET`, `HEAD` and `OPTIONS` only a Read runs.
    ///
    /// ```
    /// # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
    /// # fn mount(builder: enact::Builder<Notes>) -> enact::Builder<Notes> {
    /// builder.add::<CountNotes>().mount::<CountNotes>("/notes/count", axum::routing::get)
    /// # }
    /// ```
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
