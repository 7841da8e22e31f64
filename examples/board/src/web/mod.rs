//! The board's router, which merges the board's own routes with Enact's.

mod access;
pub(crate) mod home;
mod not_found;
mod session_info;
mod session_user;
pub(crate) mod sessions;
mod sign_in;
mod single_page;

use askama::Template;
use axum::extract::RawQuery;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
use enact::Actions;
use tower_http::csrf::CsrfLayer;

use super::app::{Board, Role, Team, User};
use super::{Engine, actions, tour};
use crate::public_url::Prefix;
use crate::settings::Settings;

/// Returns a router with every route that the board serves.
pub fn router(actions: &Actions<Board>, settings: &Settings) -> Router {
    let public_url = settings.public_url();
    let prefix = public_url.prefix();

    under(prefix, session_routes(actions, settings))
        // OAuth's discovery documents must be at the root of the host. Its other routes already have
        // the prefix, from `OAuth::issuer_path`.
        .merge(actions.oauth())
        .layer(sessions::layer(actions.database().pool(), &public_url))
        .layer(middleware::map_response(sessions::protect_cookie))
        .merge(under(prefix, actions.mcp()))
        .merge(redirect_to_home(prefix))
        // A reverse proxy forwards only the prefix, and these routes are not for the public.
        .merge(actions.health())
        .merge(actions.console())
        .fallback(not_found::show)
        .with_state(actions.clone())
}

/// Returns the routes that a browser uses with its session.
fn session_routes(actions: &Actions<Board>, settings: &Settings) -> Router<Actions<Board>> {
    let with_page = match single_page::routes(&settings.page) {
        Some(page) => page.merge(actions.http()),
        None => home::add_to(actions.http()),
    };

    with_page
        // A CSRF token is tied to a user, and nobody is signed in yet. So this route can check only
        // the request's origin.
        .route("/login", get(sign_in::show).post(sign_in::submit).layer(CsrfLayer::new()))
        .route("/logout", post(sign_in::sign_out))
        .merge(session_info::routes(settings))
        .merge(access::routes())
}

/// Nests `routes` under the prefix, so that their `/` is served at a path such as `/board/`.
fn under(prefix: &Prefix, routes: Router<Actions<Board>>) -> Router<Actions<Board>> {
    match prefix.as_str() {
        // axum does not allow nesting at the root.
        "" => routes,
        _ => Router::new().nest(&prefix.join("/"), routes),
    }
}

/// Redirects `/board` to `/board/`. The React page needs the slash, because it loads its assets from
/// relative URLs.
fn redirect_to_home(prefix: &Prefix) -> Router<Actions<Board>> {
    if prefix.as_str().is_empty() {
        return Router::new();
    }

    let home = prefix.join("/");
    let redirect = async move |RawQuery(query): RawQuery| match query {
        Some(query) => Redirect::to(&format!("{home}?{query}")),
        None => Redirect::to(&home),
    };
    Router::new().route(prefix.as_str(), get(redirect))
}

/// An error from one of the board's own handlers. The cause is logged, and the client gets a 500
/// response with no details.
#[derive(Debug)]
pub(crate) struct Failure(enact::Error);

impl<E: Into<enact::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        tracing::error!(cause = ?self.0.to_string(), "a page failed");
        (StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong on our side.").into_response()
    }
}

fn page(template: &impl Template) -> Result<Response, Failure> {
    let policy =
        "default-src 'none'; connect-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'";
    let headers = [(header::CONTENT_SECURITY_POLICY, policy), (header::CACHE_CONTROL, "no-store")];
    Ok((headers, Html(template.render()?)).into_response())
}
