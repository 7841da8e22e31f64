//! OAuth for MCP clients.
//!
//! Clients get their tokens either from Enact's built-in authorization server, which implements
//! only what MCP needs, or from the app's identity provider. This file has the routes, and chooses
//! how a bearer token is verified.

mod address;
mod answer;
mod approval;
mod authorize;
mod client;
mod client_auth;
mod client_id;
mod connection;
mod discovery;
mod fetch;
mod last_use;
mod offer;
mod page;
mod pending;
mod protocol;
mod provider;
pub(crate) mod redirect;
mod scope;
mod secret;
mod settings;
mod token;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use enact_guard::Dialect;
use futures_util::FutureExt;
use http::Method;
use http::request::Parts;
use tower_http::cors::AllowOrigin;

pub use self::connection::{Connection, Connections};
use self::fetch::Fetcher;
use self::page::Visitor;
use self::provider::Provider;
use self::secret::SecretKind;
pub use self::settings::OAuth;
pub(super) use self::settings::{AuthServerSettings, ProviderOptions};
use super::endpoints::Target;
use super::{Server, cors};
use crate::base::crypto::cipher::Cipher;
use crate::base::error::call_error::{ErrorCause, Rejection};
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::Catalog;
use crate::core::runtime::catch_panics;
use crate::core::tokens;
use crate::db::engine::Driver;
use crate::db::migrations::Migrations;
use crate::features::connections::store::LONG_SCOPE_LISTS;
use crate::features::rate_limit::RateLimiter;
use crate::web::authentication::{self, TokenVerifier};
use crate::web::exchange::HttpExchange;
use crate::web::routes::{Owner, Placement, ServedPath};
use crate::web::{Web, response};

const OWNER: Owner = Owner::new("OAuth", Placement::OwnRouter);

const AUTHORIZE: &str = "/oauth/authorize";
const TOKEN: &str = "/oauth/token";
const REGISTER: &str = "/oauth/register";
const REVOKE: &str = "/oauth/revoke";
const SERVER_DOCUMENT: &str = "/.well-known/oauth-authorization-server";
const RESOURCE_DOCUMENT: &str = "/.well-known/oauth-protected-resource";

/// The authorization server that issues the tokens of MCP clients.
pub(super) enum AuthServer {
    BuiltIn(Arc<BuiltInServer>),
    Provider(Arc<Provider>),
}

/// The state of Enact's built-in authorization server.
pub(super) struct BuiltInServer {
    settings: OAuth,
    /// Encrypts the authorization request that a consent page carries in a hidden field.
    consent_cipher: Cipher,
    /// Fetches the metadata document of a client whose id is a URL.
    document_fetcher: Fetcher,
    registrations_per_address: RateLimiter,
    registrations_in_total: RateLimiter,
    /// The rate limit on each user's authorization requests, and on each connection's token
    /// requests.
    attempts: RateLimiter,
}

/// One HTTP request to the built-in authorization server.
struct OAuthRequest<'a, A: App> {
    server: &'a Server<A>,
    auth_server: &'a BuiltInServer,
    exchange: HttpExchange<'a, A>,
    visitor: Visitor,
}

/// The endpoints of the built-in authorization server.
#[derive(Clone, Copy)]
enum Endpoint {
    ServerMetadata,
    Register,
    /// A GET request to the authorization endpoint.
    ShowConsent,
    /// A POST request to the authorization endpoint, from the consent page's form.
    SubmitConsent,
    Token,
    Revoke,
}

impl AuthServerSettings {
    /// Returns the paths that [`Actions::oauth`] serves.
    pub(super) fn served_paths(&self) -> Vec<ServedPath> {
        let served =
            |path: &str, methods: &[Method]| ServedPath::new(OWNER, path.to_owned(), methods);
        let mut paths = vec![
            served(RESOURCE_DOCUMENT, &[Method::GET]),
            served(&format!("{RESOURCE_DOCUMENT}/{{*path}}"), &[Method::GET]),
        ];

        if let Self::BuiltIn(oauth) = self {
            paths.push(served(&oauth.metadata_path(), &[Method::GET]));
            paths.push(served(&oauth.path_of(AUTHORIZE), &[Method::GET, Method::POST]));
            paths.extend(
                [REGISTER, TOKEN, REVOKE].map(|path| served(&oauth.path_of(path), &[Method::POST])),
            );
        }
        paths
    }

    /// Returns the migration that makes room for long lists of scopes, if the app needs it.
    pub(super) fn migrations<A: App>(&self, catalog: &Catalog<A>) -> Option<Migrations> {
        let stores_scopes = matches!(self, Self::BuiltIn(_)) && !catalog.settings.scopes.is_empty();
        let limits_lengths = A::Db::DIALECT != Dialect::Sqlite;
        (stores_scopes && limits_lengths).then_some(LONG_SCOPE_LISTS)
    }
}

impl<A: App> Actions<A> {
    /// Returns the OAuth routes, whose paths start with `/.well-known` and `/oauth`.
    /// [`OAuth::issuer_path`] moves the latter under a prefix.
    ///
    /// Merge them at the root of your app's router, even if you nest the MCP routes under a prefix.
    /// They must be inside your session layer, because the consent page needs the signed-in user.
    ///
    /// The router is empty unless you have called [`Mcp::oauth`](super::Mcp::oauth) or
    /// [`Mcp::identity_provider`](super::Mcp::identity_provider). See [`OAuth`] for an example.
    pub fn oauth<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let Some(auth_server) = &self.mcp_server().auth_server else { return Router::new() };

        let server = self.mcp_server().clone();
        let metadata_route =
            get(async move |request: Parts| server.resource_metadata(request).await);
        let metadata_route = allow_any_origin(metadata_route);
        let mut router = Router::new()
            .route(RESOURCE_DOCUMENT, metadata_route.clone())
            .route(&format!("{RESOURCE_DOCUMENT}/{{*path}}"), metadata_route);

        if let AuthServer::BuiltIn(built_in) = auth_server {
            let handler_for = |endpoint| {
                let server = self.mcp_server().clone();
                let built_in = built_in.clone();
                let web = self.web().clone();
                move |request: Request| async move {
                    serve(&server, &built_in, &web, endpoint, request).await
                }
            };
            let settings = &built_in.settings;
            router = router
                .route(
                    &settings.metadata_path(),
                    allow_any_origin(get(handler_for(Endpoint::ServerMetadata))),
                )
                .route(
                    &settings.path_of(REGISTER),
                    allow_any_origin(post(handler_for(Endpoint::Register))),
                )
                .route(
                    &settings.path_of(AUTHORIZE),
                    get(handler_for(Endpoint::ShowConsent))
                        .post(handler_for(Endpoint::SubmitConsent)),
                )
                .route(
                    &settings.path_of(TOKEN),
                    allow_any_origin(post(handler_for(Endpoint::Token))),
                )
                .route(
                    &settings.path_of(REVOKE),
                    allow_any_origin(post(handler_for(Endpoint::Revoke))),
                );
        }

        router.with_state(())
    }

    /// Returns a handle with which you list and revoke the MCP clients that users have connected
    /// through OAuth.
    pub fn connections(&self) -> Connections<A> {
        Connections(self.runtime.clone())
    }
}

/// Lets pages on every origin call a route. This is safe only for a route that never reads the
/// session.
fn allow_any_origin(route: MethodRouter) -> MethodRouter {
    route.layer(cors::allowing(AllowOrigin::any()))
}

/// Checks the request's host and runs the endpoint. An error becomes an HTML page at the
/// authorization endpoint, and a JSON response at the other endpoints.
async fn serve<A: App>(
    server: &Server<A>,
    built_in: &BuiltInServer,
    web: &Web<A>,
    endpoint: Endpoint,
    request: Request,
) -> Response {
    let (request, body) = request.into_parts();
    let is_host_allowed = match endpoint {
        Endpoint::ShowConsent | Endpoint::SubmitConsent => server.hosts.allows(&request, &[]),
        Endpoint::ServerMetadata | Endpoint::Register | Endpoint::Token | Endpoint::Revoke => {
            server.hosts.own_host(&request).is_some()
        }
    };

    let mut oauth_request = OAuthRequest {
        server,
        auth_server: built_in,
        exchange: HttpExchange::new(web, request).await,
        visitor: Visitor::default(),
    };
    let outcome = catch_panics(async {
        match endpoint {
            _ if !is_host_allowed => Err(ErrorCause::Rejected(Rejection::ForeignHost).into()),
            Endpoint::ServerMetadata => Ok(oauth_request.server_metadata()),
            Endpoint::Register => oauth_request.register(body).await,
            Endpoint::ShowConsent => oauth_request.show_consent().await,
            Endpoint::SubmitConsent => oauth_request.submit_consent(body).await,
            Endpoint::Token => oauth_request.token(body).await,
            Endpoint::Revoke => oauth_request.revoke(body).await,
        }
    });

    let response = match (outcome.await, endpoint) {
        (Ok(response), _) => response,
        (Err(error), Endpoint::ShowConsent | Endpoint::SubmitConsent) => {
            oauth_request.error_page(error)
        }
        (Err(error), _) => protocol::error_response(&oauth_request.exchange.incoming, error),
    };
    response::add_standard_headers(response, oauth_request.exchange.incoming.id)
}

impl<A: App> Server<A> {
    /// Returns the function that verifies the request's OAuth access token for the MCP URL of
    /// `target`. Such a token is valid only at the URL for which it was issued.
    ///
    /// Returns `None` if the request has no bearer token, or if the token does not have the format
    /// that the authorization server uses.
    pub(super) fn token_verifier(
        self: &Arc<Self>,
        request: &Parts,
        target: &Target<'_>,
    ) -> Option<TokenVerifier<A>> {
        let auth_server = self.auth_server.as_ref()?;
        let bearer = authentication::bearer(request)?;
        let captured =
            || Arc::new((self.runtime.clone(), bearer.to_owned(), self.url_of(request, target)));

        match auth_server {
            AuthServer::BuiltIn(_) if bearer.starts_with(SecretKind::Access.prefix()) => {
                let captured = captured();
                let is_tenant_scoped = target.is_tenant_scoped();
                Some(Box::new(move |users| {
                    let captured = captured.clone();
                    async move {
                        let (runtime, token, url) = &*captured;
                        connection::verify_access_token(
                            runtime,
                            users,
                            token,
                            url,
                            is_tenant_scoped,
                        )
                        .await
                    }
                    .boxed()
                }))
            }
            AuthServer::Provider(provider)
                if !tokens::has_enact_prefix(bearer) && provider::is_jwt(bearer) =>
            {
                let captured = captured();
                let provider = provider.clone();
                let tenant = target.apply_tenant(Caller::<A>::guest()).tenant;
                Some(Box::new(move |users| {
                    let captured = captured.clone();
                    let provider = provider.clone();
                    let tenant = tenant.clone();
                    async move {
                        let (runtime, token, url) = &*captured;
                        provider.verify_token(runtime, &users.db, token, url, tenant).await
                    }
                    .boxed()
                }))
            }
            _ => None,
        }
    }
}

impl BuiltInServer {
    /// Returns the issuer identifier for the origin that a client used. Each of the app's hosts is a
    /// separate issuer, because a session may be valid on only one host.
    fn issuer(&self, origin: &str) -> String {
        format!("{origin}{}", self.settings.issuer_path)
    }
}

impl<A: App> OAuthRequest<'_, A> {
    fn request(&self) -> &Parts {
        &self.exchange.incoming.request
    }

    fn issuer(&self) -> String {
        self.auth_server.issuer(&self.server.hosts.origin(self.request()))
    }

    /// Returns the time in milliseconds since the Unix epoch, which is how the OAuth tables store
    /// it.
    fn now(&self) -> i64 {
        self.server.runtime.clock.now().timestamp_millis()
    }
}
