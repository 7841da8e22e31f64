//! Routes with which a user manages their API tokens and their connected OAuth apps.

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get};
use axum::{Json, Router};
use enact::mcp::Connection;
use enact::uuid::Uuid;
use enact::{Actions, EffectKind, Grants, NewToken, Token};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tower_sessions::Session;

use super::actions::SCOPES;
use super::session_user::SessionUser;
use super::{Board, Failure};

const LAST_CREATED: &str = "last_created_token";

/// The body of a request to create a token.
#[derive(Deserialize)]
struct TokenRequest {
    name: String,
    /// Whether the token may run every Read and every Write.
    #[serde(default)]
    writes: bool,
    /// The scopes that the token has. Without this field, it may run every Read.
    scopes: Option<Vec<String>>,
}

impl TokenRequest {
    /// Returns a message if the scopes are not one or more of the board's own.
    ///
    /// `Grants::parse` also accepts abilities such as `*`, which this route must not hand out.
    fn problem_with_scopes(&self) -> Option<String> {
        let known = SCOPES.map(|(name, _)| name);
        let scopes = self.scopes.as_ref()?;

        let problem = match scopes.iter().find(|scope| !known.contains(&scope.as_str())) {
            Some(unknown) => format!("{unknown:?} is not a scope."),
            None if scopes.is_empty() && !self.writes => "Choose at least one scope.".to_owned(),
            None => return None,
        };
        Some(format!("{problem} The scopes are {}.", known.join(", ")))
    }

    fn abilities(&self) -> Vec<&str> {
        let mut abilities = match (self.writes, &self.scopes) {
            (true, _) => vec!["actions:read", "actions:write"],
            (false, None) => vec!["actions:read"],
            (false, Some(_)) => Vec::new(),
        };
        abilities.extend(self.scopes.iter().flatten().map(String::as_str));
        abilities
    }
}

/// The token that a session created last, and the idempotency key of the request that created it.
#[derive(Deserialize, Serialize)]
struct LastCreated {
    key: String,
    token: Uuid,
}

pub(super) fn routes() -> Router<Actions<Board>> {
    Router::new()
        .route("/scopes", get(list_scopes))
        .route("/tokens", get(list_tokens).post(mint_token))
        .route("/tokens/{id}", delete(revoke_token))
        .route("/connections", get(list_connections))
        .route("/connections/{id}", delete(revoke_connection))
}

async fn list_scopes(_: SessionUser) -> Json<Value> {
    let scopes = SCOPES.map(|(name, text)| json!({ "name": name, "description": text }));
    Json(json!(scopes))
}

async fn list_tokens(
    State(actions): State<Actions<Board>>,
    SessionUser(user): SessionUser,
) -> Result<Json<Value>, Failure> {
    Ok(Json(actions.tokens().list(user.id).await?.iter().map(describe_token).collect()))
}

async fn mint_token(
    State(actions): State<Actions<Board>>,
    SessionUser(user): SessionUser,
    session: Session,
    headers: HeaderMap,
    Json(request): Json<TokenRequest>,
) -> Result<Response, Failure> {
    let name = request.name.trim();
    if !(1..=80).contains(&name.chars().count()) || name.contains(char::is_control) {
        let invalid =
            json!({ "message": "A name is one line of 1 to 80 characters.", "code": "invalid" });
        return Ok((StatusCode::UNPROCESSABLE_ENTITY, Json(invalid)).into_response());
    }

    if let Some(message) = request.problem_with_scopes() {
        let errors = json!({ "scopes": [message] });
        let invalid = json!({ "message": message, "code": "invalid", "errors": errors });
        return Ok((StatusCode::UNPROCESSABLE_ENTITY, Json(invalid)).into_response());
    }

    // A repeated key means that the page never got the first reply. A secret is not stored and so
    // cannot be sent again. Instead, the new token replaces the one whose secret was lost.
    let key = headers.get("idempotency-key").and_then(|key| key.to_str().ok());
    let last: Option<LastCreated> = session.get(LAST_CREATED).await?;
    if let Some(lost) = last.filter(|last| Some(last.key.as_str()) == key) {
        actions.tokens().revoke(user.id, lost.token).await?;
    }

    let grants = Grants::parse(request.abilities())?;
    let issued = actions.tokens().create(&user, NewToken::new(grants).named(name)).await?;
    if let Some(key) = key {
        let created = LastCreated { key: key.to_owned(), token: issued.token().id() };
        session.insert(LAST_CREATED, created).await?;
    }

    let reply = json!({ "secret": issued.secret(), "token": describe_token(issued.token()) });
    Ok(Json(reply).into_response())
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
    Ok(Json(actions.connections().list(user.id).await?.iter().map(describe_connection).collect()))
}

async fn revoke_connection(
    State(actions): State<Actions<Board>>,
    SessionUser(user): SessionUser,
    Path(id): Path<Uuid>,
) -> Result<StatusCode, Failure> {
    Ok(revocation_status(actions.connections().revoke(user.id, id).await?))
}

fn describe_token(token: &Token) -> Value {
    json!({
        "id": token.id(),
        "name": token.name(),
        "tenant": token.grants().tenant(),
        "reads": token.grants().allows(EffectKind::Read),
        "writes": token.grants().allows(EffectKind::Write),
        "scopes": Vec::from_iter(token.grants().scopes()),
        "last_used_at": token.last_used_at(),
    })
}

fn describe_connection(connection: &Connection) -> Value {
    json!({
        "id": connection.id(),
        "name": connection.client_name(),
        "destination": connection.destination(),
        "url": connection.url(),
        "tenant": connection.grants().tenant(),
        "reads": connection.grants().allows(EffectKind::Read),
        "writes": connection.grants().allows(EffectKind::Write),
        "scopes": Vec::from_iter(connection.grants().scopes()),
        "last_used_at": connection.is_used().then(|| connection.last_used_at()),
    })
}

fn revocation_status(was_there: bool) -> StatusCode {
    if was_there { StatusCode::NO_CONTENT } else { StatusCode::NOT_FOUND }
}
