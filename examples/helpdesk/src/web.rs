//! The helpdesk's router, which merges the helpdesk's own routes with Enact's.

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use enact::Actions;
use enact::http::SameHostLink;
use sea_orm::{DatabaseConnection, DatabaseTransaction};
use serde::Deserialize;
use uuid::Uuid;

use crate::app::Helpdesk;
use crate::entities::{Message, Ticket};
use crate::{services, sessions, tenancy};

/// Returns a router with every route. The same router serves every organisation's subdomain.
pub fn router(actions: &Actions<Helpdesk>) -> Router {
    Router::new()
        .route("/sign-in", get(sign_in))
        .route("/support", get(support))
        .route("/tickets", get(tickets))
        .route("/tickets/{ticket}", get(ticket))
        .layer(Extension(actions.clone()))
        .with_state(actions.database().pool().clone().into())
        .merge(actions.http())
        .merge(actions.mcp())
        .merge(actions.oauth())
}

#[derive(Deserialize)]
struct SignIn {
    link: Option<Uuid>,
    next: Option<String>,
}

async fn sign_in(
    State(db): State<DatabaseConnection>,
    Extension(actions): Extension<Actions<Helpdesk>>,
    Query(query): Query<SignIn>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    if let Some(link) = query.link {
        let session = sessions::redeem(&db, link).await?.ok_or(UNAUTHORIZED)?;
        let cookie = sessions::set_cookie("session", session);
        return Ok((cookie, Redirect::to("/sign-in")).into_response());
    }
    let Some(user) = sessions::user(&db, &headers).await? else {
        return Ok("Open your sign-in link in another tab, then reload this one.".into_response());
    };
    let csrf = actions.csrf_token(&user)?;
    Ok(match query.next.as_deref().and_then(SameHostLink::parse) {
        Some(next) => (csrf, Redirect::to(next.as_str())).into_response(),
        None => (csrf, "You are signed in.").into_response(),
    })
}

/// Sets a cookie that identifies an anonymous visitor, so that the support bot can find their
/// conversation.
async fn support(headers: HeaderMap) -> impl IntoResponse {
    let guest = sessions::read_cookie(&headers, "guest").unwrap_or_else(Uuid::new_v4);
    sessions::set_cookie("guest", guest)
}

async fn tickets(
    State(db): State<DatabaseConnection>,
    headers: HeaderMap,
) -> Result<Json<Vec<Ticket>>, Failure> {
    Ok(Json(services::list_tickets(&enter(&db, &headers).await?, false).await?))
}

async fn ticket(
    State(db): State<DatabaseConnection>,
    Path(id): Path<Uuid>,
    headers: HeaderMap,
) -> Result<Json<(Ticket, Vec<Message>)>, Failure> {
    services::read_ticket(&enter(&db, &headers).await?, id).await?.map(Json).ok_or(NOT_FOUND)
}

/// Begins a transaction for the organisation that the subdomain names, after checking that the
/// signed-in user belongs to that organisation.
async fn enter(
    db: &DatabaseConnection,
    headers: &HeaderMap,
) -> Result<DatabaseTransaction, Failure> {
    let user = sessions::user(db, headers).await?.ok_or(UNAUTHORIZED)?;
    let organisation = tenancy::find(db, tenancy::subdomain(headers).ok_or(NOT_FOUND)?).await?;
    let own = organisation.filter(|organisation| organisation.id == user.organisation_id);
    Ok(tenancy::begin(db, own.ok_or(NOT_FOUND)?.id).await?)
}

struct Failure(StatusCode);

const UNAUTHORIZED: Failure = Failure(StatusCode::UNAUTHORIZED);
const NOT_FOUND: Failure = Failure(StatusCode::NOT_FOUND);

impl<E: std::fmt::Display> From<E> for Failure {
    fn from(error: E) -> Self {
        tracing::error!("{error:#}");
        Self(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        self.0.into_response()
    }
}
