//! What every door that speaks HTTP does with a request: the sign-in, the body, the check against
//! forgery, the budget and the answer.

pub(crate) mod authentication;
pub(crate) mod body;
pub(crate) mod browser;
pub(crate) mod content_type;
pub(crate) mod csrf;
mod disposition;
pub(crate) mod exchange;
pub(crate) mod form;
mod header_value;
pub(crate) mod precognition;
mod request_memory;
pub(crate) mod response;
pub(crate) mod routes;
pub(crate) mod settings;

use std::sync::Arc;

use axum::Router;
use axum::response::IntoResponse;
use http::request::Parts;
use http::{Uri, header};

use self::authentication::IncomingRequest;
use self::csrf::{Csrf, CsrfToken};
use self::request_memory::RequestMemory;
use self::routes::{PathPatterns, RouteSource, ServedPath};
pub(crate) use self::settings::Http;
use crate::base::crypto::app_key::AppKey;
use crate::base::error::Result;
use crate::base::error::call_error::Rejection;
use crate::base::error::setup_error::SetupError;
use crate::base::type_map::TypeMap;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::catalog::{CatalogEntry, CatalogSettings};
use crate::core::checked_app::CheckedApp;
use crate::core::extension::{Addresses, Extension, RuntimeAdditions};
use crate::core::finding::Finding;
use crate::core::runtime::{PublicHost, Runtime};

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(WebExtension::<A> { settings: Http::new(), routes: Vec::new() });
}

/// The app's HTTP settings, and the routes that features and surfaces have added.
struct WebExtension<A: App> {
    settings: Http,
    routes: Vec<RouteSource<A>>,
}

/// What every handler of an HTTP request needs.
pub(crate) struct Web<A: App> {
    pub(crate) runtime: Arc<Runtime<A>>,
    pub(crate) settings: Http,
    csrf: Csrf,
}

impl<A: App> Extension<A> for WebExtension<A> {
    fn configure(&self, settings: &mut CatalogSettings) {
        settings.prefixes = self.settings.prefixes::<A>();
    }

    fn check(&self, app: &CheckedApp<A>) -> Vec<Finding> {
        let errors = self.settings.config_errors::<A>();
        if errors.is_empty() {
            routes::clashes(&self.paths(app))
        } else {
            errors.into_iter().map(Finding::fatal).collect()
        }
    }

    fn production_warnings(&self, _: &CheckedApp<A>) -> Vec<String> {
        self.settings.production_warnings()
    }

    fn describe_addresses(
        &self,
        _: &CheckedApp<A>,
        _: &CatalogEntry<A>,
        addresses: &mut Addresses,
    ) {
        addresses.origin = self.settings.public_url.clone().unwrap_or_default();
    }

    fn prepare(
        &self,
        app: &CheckedApp<A>,
        _: &AppKey,
        additions: &mut RuntimeAdditions,
    ) -> Result<(), SetupError> {
        additions.state.insert(RequestMemory::new(&app.runtime.limits));
        additions.state.insert(PathPatterns::of(&self.paths(app)));
        if let Some(host) = self.settings.public_uri().as_ref().and_then(Uri::authority) {
            additions.state.insert(PublicHost(host.to_string()));
        }
        Ok(())
    }

    fn start(
        &self,
        runtime: &Arc<Runtime<A>>,
        key: &AppKey,
        services: &mut TypeMap,
    ) -> Result<(), SetupError> {
        let csrf = Csrf::new(&self.settings, key)?;
        services.insert(Arc::new(Web {
            runtime: runtime.clone(),
            settings: self.settings.clone(),
            csrf,
        }));
        Ok(())
    }
}

impl<A: App> WebExtension<A> {
    fn paths(&self, app: &CheckedApp<A>) -> Vec<ServedPath> {
        self.routes.iter().flat_map(|source| (source.paths)(app)).collect()
    }
}

impl<A: App> Builder<A> {
    /// The settings of the HTTP door.
    pub fn http(mut self, http: Http) -> Self {
        self.extensions.get_mut::<WebExtension<A>>().settings = http;
        self
    }

    /// Adds the routes of a feature or a surface.
    pub(crate) fn add_routes(&mut self, source: RouteSource<A>) {
        self.extensions.get_mut::<WebExtension<A>>().routes.push(source);
    }
}

impl<A: App> CheckedApp<A> {
    pub(crate) fn http_settings(&self) -> &Http {
        &self.extensions.get::<WebExtension<A>>().settings
    }
}

impl<A: App> Actions<A> {
    /// The generated routes, the [mounted](crate::Builder::mount) ones and those of copilots, to merge or
    /// nest in the app's router, inside its session layer.
    ///
    /// # Panics
    ///
    /// As axum does, if two mounts claim every method of one path. [`build`](crate::Builder::build)
    /// reports any other clash.
    pub fn http<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let sources = &self.extensions.get::<WebExtension<A>>().routes;
        let routers = sources.iter().filter_map(|source| source.router);
        let router = routers.fold(Router::new(), |all, router| all.merge(router(self)));
        answering_other_methods(router, &self.runtime).with_state(())
    }

    /// A new CSRF token for a person. Return it from the handler that signs them in, where it sets
    /// the `XSRF-TOKEN` cookie, and put its text in a form's `_token` field.
    pub fn csrf_token(&self, user: &A::User) -> Result<CsrfToken> {
        self.web().csrf_token(user)
    }

    pub(crate) fn web(&self) -> Arc<Web<A>> {
        self.services.require::<Arc<Web<A>>>().clone()
    }
}

impl<A: App> Web<A> {
    pub(crate) fn csrf_token(&self, user: &A::User) -> Result<CsrfToken> {
        self.csrf.token_for(&A::user_key(user).to_string())
    }
}

/// The router, with Enact's own answer to a method that a path does not take.
fn answering_other_methods<A: App>(router: Router, runtime: &Arc<Runtime<A>>) -> Router {
    let runtime = runtime.clone();
    router.method_not_allowed_fallback(async move |request: Parts| {
        let incoming = IncomingRequest::new(&runtime, request).await;
        let mut response = incoming.rejection(Rejection::Method).into_response();
        // axum then lists the methods that this path has.
        response.headers_mut().remove(header::ALLOW);
        response
    })
}
