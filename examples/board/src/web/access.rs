//! Routes with which a user manages their API tokens and their connected OAuth apps.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get};
use axum::{Json, Router};
use enact::mcp::Connection;
use enact::uuid::Uuid;
use enact::{Actions, EffectKind, Grants, NewToken, Token};
use serde::Deserialize;
use serde_json::{Value, json};

use super::session_user::SessionUser;
use super::{Board, Failure};

/// The body of a request to create a token.
#[derive(Deserialize)]
struct TokenRequest {
    name: String,
    #[serde(default)]
    writes: bool,
}

pub(super) fn routes() -> Router<Actions<Board>> {
    Router::new()
        .route("/tokens", get(list_tokens).post(mint_token))
        .route("/tokens/{id}", delete(revoke_token))
        .route("/connections", get(list_connections))
        .route("/connections/{id}", delete(revoke_connection))
}

async fn list_tokens(
    State(actions): State<Actions<Board>>,
    SessionUser(user): SessionUser,
) -> Result<Json<Value>, Failure> {
    let shown = |token: &Token| {
        json!({
            "id": token.id(),
            "name": token.name(),
            "writes": token.grants().allows(EffectKind::Write),
            "last_used_at": token.last_used_at(),
        })
    };
    Ok(Json(actions.tokens().list(user.id).await?.iter().map(shown).collect()))
}

async fn mint_token(
    State(actions): State<Actions<Board>>,
    SessionUser(user): SessionUser,
    Json(request): Json<TokenRequest>,
) -> Result<Response, Failure> {
    let name = request.name.trim();
    if !(1..=80).contains(&name.chars().count()) || name.contains(char::is_control) {
        let invalid =
            json!({ "message": "A name is one line of 1 to 80 characters.", "code": "invalid" });
        return Ok((StatusCode::UNPROCESSABLE_ENTITY, Json(invalid)).into_response());
    }
    let grants = Grants::of(
        [EffectKind::Read].into_iter().chain(request.writes.then_some(EffectKind::Write)),
    );
    let issued = actions.tokens().create(&user, NewToken::new(grants).named(name)).await?;
    Ok(Json(json!({ "secret": issued.secret() })).into_response())
}

async fn revoke_token(
    State(actions): State<Actions<Board>>,
    SessionUser(user): SessionUser,
    Path(id): Path<Uuid>,
) -> Result<StatusCode, Failure> {
    Ok(revocation_status(actions.tokens().revoke(user.id, id).await?))
}

async fn list_connections(
    State(actions): State<Actions<Board>>,
    SessionUser(user): SessionUser,
) -> Result<Json<Value>, Failure> {
    let shown = |connection: &Connection| {
        json!({
            "id": connection.id(),
            "name": connection.client_name(),
            "destination": connection.destination(),
            "url": connection.url(),
            "writes": connection.grants().allows(EffectKind::Write),
            "last_used_at": connection.last_used_at(),
        })
    };
    Ok(Json(actions.connections().list(user.id).await?.iter().map(shown).collect()))
}

async fn revoke_connection(
    State(actions): State<Actions<Board>>,
    SessionUser(user): SessionUser,
    Path(id): Path<Uuid>,
) -> Result<StatusCode, Failure> {
    Ok(revocation_status(actions.connections().revoke(user.id, id).await?))
}

fn revocation_status(was_there: bool) -> StatusCode {
    if was_there { StatusCode::NO_CONTENT } else { StatusCode::NOT_FOUND }
}
