//! OAuth for MCP: a narrow authorization server of Enact's own, or the app's identity provider.

mod address;
mod approval;
mod authorize;
mod client;
mod client_auth;
mod client_id;
mod connection;
mod discovery;
mod fetch;
mod offer;
mod page;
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
use futures_util::FutureExt;
use http::Method;
use http::request::Parts;
use tower_http::cors::AllowOrigin;

pub use self::connection::{Connection, Connections};
use self::fetch::Fetcher;
use self::provider::Provider;
use self::secret::Kind;
pub use self::settings::OAuth;
pub(super) use self::settings::{Authority, ProviderOptions};
use super::endpoints::Target;
use super::{Server, cors};
use crate::base::crypto::cipher::Cipher;
use crate::base::error::call_error::{ErrorCause, Rejection};
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::runtime::catch_panics;
use crate::core::tokens;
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

pub(super) enum Running {
    Own(Arc<Own>),
    Provider(Arc<Provider>),
}

pub(super) struct Own {
    settings: OAuth,
    /// Seals what a consent page asks.
    requests: Cipher,
    documents: Fetcher,
    registrations_of_one: RateLimiter,
    registrations_of_all: RateLimiter,
    /// For a person's authorizations, and for a connection's new tokens.
    attempts: RateLimiter,
}

/// One request to the authorization server.
struct OAuthRequest<'a, A: App> {
    server: &'a Server<A>,
    own: &'a Own,
    exchange: HttpExchange<'a, A>,
}

#[derive(Clone, Copy)]
enum Endpoint {
    Describe,
    Register,
    Ask,
    Answer,
    Token,
    Revoke,
}

impl Authority {
    /// The paths of [`Actions::oauth`].
    pub(super) fn served_paths(&self) -> Vec<ServedPath> {
        let served =
            |path: &str, methods: &[Method]| ServedPath::new(OWNER, path.to_owned(), methods);
        let mut paths = vec![
            served(RESOURCE_DOCUMENT, &[Method::GET]),
            served(&format!("{RESOURCE_DOCUMENT}/{{*path}}"), &[Method::GET]),
        ];
        if let Self::Own(_) = self {
            paths.push(served(SERVER_DOCUMENT, &[Method::GET]));
            paths.push(served(AUTHORIZE, &[Method::GET, Method::POST]));
            paths.extend([REGISTER, TOKEN, REVOKE].map(|path| served(path, &[Method::POST])));
        }
        paths
    }
}

impl<A: App> Actions<A> {
    /// OAuth's routes, under `/.well-known` and `/oauth`. Merge them at the root of the app's router,
    /// inside its session layer, even where MCP is nested.
    ///
    /// There are none without [`Mcp::oauth`](super::Mcp::oauth) or
    /// [`Mcp::identity_provider`](super::Mcp::identity_provider).
    pub fn oauth<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let Some(authority) = &self.mcp_server().authority else { return Router::new() };

        let server = self.mcp_server().clone();
        let describe = get(async move |request: Parts| server.describe_the_resource(request).await);
        let describe = public(describe);
        let mut router = Router::new()
            .route(RESOURCE_DOCUMENT, describe.clone())
            .route(&format!("{RESOURCE_DOCUMENT}/{{*path}}"), describe);

        if let Running::Own(own) = authority {
            let at = |endpoint| {
                let (server, own, web) = (self.mcp_server().clone(), own.clone(), self.web());
                move |request: Request| async move {
                    serve(&server, &own, &web, endpoint, request).await
                }
            };
            router = router
                .route(SERVER_DOCUMENT, public(get(at(Endpoint::Describe))))
                .route(REGISTER, public(post(at(Endpoint::Register))))
                .route(AUTHORIZE, get(at(Endpoint::Ask)).post(at(Endpoint::Answer)))
                .route(TOKEN, public(post(at(Endpoint::Token))))
                .route(REVOKE, public(post(at(Endpoint::Revoke))));
        }

        router.with_state(())
    }

    /// The clients that people have connected.
    pub fn connections(&self) -> Connections<A> {
        Connections(self.runtime.clone())
    }
}

/// Opens a route to pages of every origin. That is safe for one that never reads the session.
fn public(route: MethodRouter) -> MethodRouter {
    route.layer(cors::allowing(AllowOrigin::any()))
}

async fn serve<A: App>(
    server: &Server<A>,
    own: &Own,
    web: &Web<A>,
    endpoint: Endpoint,
    request: Request,
) -> Response {
    let (request, body) = request.into_parts();
    let is_admitted = match endpoint {
        Endpoint::Ask | Endpoint::Answer => server.hosts.admit(&request, &[]),
        Endpoint::Describe | Endpoint::Register | Endpoint::Token | Endpoint::Revoke => {
            server.hosts.own_host(&request).is_some()
        }
    };
    let mut visit = OAuthRequest { server, own, exchange: HttpExchange::new(web, request).await };
    let outcome = catch_panics(async {
        match endpoint {
            _ if !is_admitted => Err(ErrorCause::Rejected(Rejection::ForeignHost).into()),
            Endpoint::Describe => Ok(visit.describe_the_server()),
            Endpoint::Register => visit.register(body).await,
            Endpoint::Ask => visit.ask().await,
            Endpoint::Answer => visit.answer(body).await,
            Endpoint::Token => visit.token(body).await,
            Endpoint::Revoke => visit.revoke(body).await,
        }
    });
    let response = match (outcome.await, endpoint) {
        (Ok(response), _) => response,
        (Err(error), Endpoint::Ask | Endpoint::Answer) => visit.error_page(error),
        (Err(error), _) => protocol::error_response(&visit.exchange.incoming, error),
    };
    response::add_standard_headers(response, visit.exchange.incoming.id)
}

impl<A: App> Server<A> {
    /// The check of a bearer token that OAuth gave, which is good at one URL only.
    pub(super) fn check_of(
        self: &Arc<Self>,
        request: &Parts,
        target: &Target<'_>,
    ) -> Option<TokenVerifier<A>> {
        let (authority, bearer) = (self.authority.as_ref()?, authentication::bearer(request)?);
        let held =
            || Arc::new((self.runtime.clone(), bearer.to_owned(), self.url_of(request, target)));
        match authority {
            Running::Own(_) if bearer.starts_with(Kind::Access.prefix()) => {
                let (held, in_a_tenant) = (held(), target.is_a_tenants());
                Some(Box::new(move |db| {
                    let held = held.clone();
                    async move { connection::caller(&held.0, &db, &held.1, &held.2, in_a_tenant).await }.boxed()
                }))
            }
            Running::Provider(provider)
                if !tokens::is_ours(bearer) && provider::is_a_jwt(bearer) =>
            {
                let (held, provider) = (held(), provider.clone());
                let tenant = target.enter(Caller::<A>::guest()).tenant;
                Some(Box::new(move |db| {
                    let (held, provider, tenant) = (held.clone(), provider.clone(), tenant.clone());
                    async move { provider.caller(&held.0, &db, &held.1, &held.2, tenant).await }
                        .boxed()
                }))
            }
            _ => None,
        }
    }
}

impl<A: App> OAuthRequest<'_, A> {
    fn request(&self) -> &Parts {
        &self.exchange.incoming.request
    }

    /// Each of the app's hosts is an issuer, since a session can belong to one host.
    fn issuer(&self) -> String {
        self.server.hosts.origin(self.request())
    }

    /// In milliseconds since the Unix epoch, as the tables have it.
    fn now(&self) -> i64 {
        self.server.runtime.clock.now().timestamp_millis()
    }
}
