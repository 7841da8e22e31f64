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

mod changes;
mod extract;
mod routes;
mod spreadsheet;

use std::any::TypeId;
use std::sync::Arc;

use axum::routing::MethodRouter;

pub use self::extract::{OrGuest, Rejected, WithCaller};
pub use self::routes::Endpoint;
pub(crate) use self::routes::paths;
use crate::builder::Builder;
use crate::feed::Feed;
use crate::kernel::action::Action;
use crate::kernel::app::App;
use crate::web::Web;
pub use crate::web::browser::FailedForm;
pub use crate::web::csrf::CsrfToken;
pub use crate::web::settings::Http;
use crate::words::app_key::AppKey;
pub use crate::words::link::SameHostLink;
use crate::words::setup_error::SetupError;

/// The HTTP door.
pub(crate) struct Routes<A: App> {
    pub(crate) web: Arc<Web<A>>,
    mounts: Vec<Mount>,
    feed: Arc<Feed<A>>,
}

pub(crate) struct Mount {
    pub(crate) action: TypeId,
    pub(crate) path: String,
    methods: Box<dyn Fn(Endpoint) -> MethodRouter + Send + Sync>,
}

impl<A: App> Routes<A> {
    pub(crate) fn new(web: Web<A>, mounts: Vec<Mount>, key: &AppKey) -> Result<Self, SetupError> {
        let feed = Feed::new(web.runtime.clone(), key.sealer("enact feed cursors 1")?);
        Ok(Self { web: Arc::new(web), mounts, feed: Arc::new(feed) })
    }
}

impl<A: App> Builder<A> {
    /// The settings of the HTTP door.
    pub fn http(self, http: Http) -> Self {
        Self { http, ..self }
    }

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
        self.mounts.push(Mount {
            action: TypeId::of::<T>(),
            path: path.to_owned(),
            methods: Box::new(methods),
        });
        self
    }
}
