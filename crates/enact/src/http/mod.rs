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

pub(crate) mod answer;
pub(crate) mod body;
pub(crate) mod browser;
pub(crate) mod budget;
mod changes;
mod csrf;
pub(crate) mod exchange;
mod extract;
pub(crate) mod form;
mod routes;
mod serve;
pub(crate) mod settings;
pub(crate) mod sign_in;
mod spreadsheet;

use std::any::TypeId;
use std::sync::Arc;

use axum::Router;
use axum::routing::MethodRouter;

pub use self::browser::FailedForm;
use self::csrf::Csrf;
pub use self::csrf::CsrfToken;
pub use self::extract::{OrGuest, WithCaller};
pub use self::routes::Endpoint;
pub use self::settings::Http;
use crate::actions::Actions;
use crate::builder::Builder;
use crate::feed::Feed;
use crate::kernel::action::Action;
use crate::kernel::app::App;
use crate::kernel::runtime::Runtime;
use crate::words::app_key::AppKey;
use crate::words::error::Result;
use crate::words::setup_error::SetupError;

/// The HTTP door.
pub(crate) struct Web<A: App> {
    pub(crate) runtime: Arc<Runtime<A>>,
    pub(crate) settings: Http,
    mounts: Vec<Mount>,
    csrf: Csrf,
    feed: Arc<Feed<A>>,
}

pub(crate) struct Mount {
    pub(crate) action: TypeId,
    pub(crate) path: String,
    methods: Box<dyn Fn(Endpoint) -> MethodRouter + Send + Sync>,
}

impl<A: App> Web<A> {
    pub(crate) fn new(
        runtime: Arc<Runtime<A>>,
        settings: Http,
        mounts: Vec<Mount>,
        key: &AppKey,
    ) -> Result<Self, SetupError> {
        let feed = Arc::new(Feed::new(runtime.clone(), key.sealer("enact feed cursors 1")?));
        Ok(Self { runtime, feed, csrf: Csrf::new(&settings, key)?, settings, mounts })
    }

    pub(crate) fn csrf_token(&self, user: &A::User) -> Result<CsrfToken> {
        self.csrf.token_for(&A::user_key(user).to_string())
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

impl<A: App> Actions<A> {
    /// The generated routes, the [mounted](Builder::mount) ones and those of copilots, to merge or
    /// nest in the app's router, inside its session layer.
    ///
    /// # Panics
    ///
    /// As axum does, if two mounts claim one path and method.
    pub fn http<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let router = routes::router(&self.web);
        #[cfg(feature = "agents")]
        let router = router.merge(crate::agent::router(&self.agents, &self.web));
        router.with_state(())
    }

    /// A new CSRF token for a person. Return it from the handler that signs them in, where it sets
    /// the `XSRF-TOKEN` cookie, and put its text in a form's `_token` field.
    pub fn csrf_token(&self, user: &A::User) -> Result<CsrfToken> {
        self.web.csrf_token(user)
    }
}
