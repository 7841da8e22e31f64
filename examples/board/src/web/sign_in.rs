//! Signing in and out, which is the app's business and not Enact's.

use askama::Template;
use axum::extract::{FromRequest, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Form, Json};
use enact::Actions;
use enact::http::{SameHostLink, WithCaller};
use serde::Deserialize;
use serde_json::json;
use sqlx::{FromRow, Pool};
use tower_sessions::Session;

use super::{Board, Engine, Failure, User, page, sessions};
use crate::password;

const WRONG: &str = "That email and password do not match.";

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    email: &'a str,
    error: Option<&'a str>,
}

#[derive(Deserialize)]
struct Credentials {
    email: String,
    password: String,
}

/// Where to go after signing in, as back to a consent page.
#[derive(Deserialize)]
pub(super) struct Onward {
    next: Option<String>,
}

#[derive(FromRow)]
struct Account {
    #[sqlx(flatten)]
    user: User,
    password_hash: String,
}

pub(super) async fn show() -> Result<Response, Failure> {
    page(&SignInPage { email: "", error: None })
}

/// Takes the page's form, or the same two fields as JSON.
pub(super) async fn submit(
    State(actions): State<Actions<Board>>,
    session: Session,
    Query(onward): Query<Onward>,
    request: Request,
) -> Result<Response, Failure> {
    let content_type = request.headers().get(header::CONTENT_TYPE);
    let is_json =
        content_type.is_some_and(|value| value.as_bytes().starts_with(b"application/json"));
    let credentials = match is_json {
        true => Json::from_request(request, &())
            .await
            .map(|Json(it)| it)
            .map_err(IntoResponse::into_response),
        false => Form::from_request(request, &())
            .await
            .map(|Form(it)| it)
            .map_err(IntoResponse::into_response),
    };
    let Credentials { email, password } = match credentials {
        Ok(credentials) => credentials,
        Err(rejection) => return Ok(rejection),
    };

    let Some(user) = verified(actions.database().pool(), &email, password).await? else {
        let body = match is_json {
            true => Json(json!({ "message": WRONG, "code": "wrong-credentials" })).into_response(),
            false => page(&SignInPage { email: &email, error: Some(WRONG) })?,
        };
        return Ok((StatusCode::UNAUTHORIZED, body).into_response());
    };
    // A new id, so that one planted before the sign-in is worth nothing.
    session.cycle_id().await?;
    session.insert(sessions::USER_ID, user.id).await?;
    let csrf_token = actions.csrf_token(&user)?;
    Ok(match is_json {
        true => (csrf_token, Json(json!({ "name": user.name }))).into_response(),
        false => (csrf_token, Redirect::to(&onward.path())).into_response(),
    })
}

pub(super) async fn sign_out(
    session: Session,
    _: WithCaller<Board, axum::body::Bytes>,
) -> Result<Redirect, Failure> {
    session.flush().await?;
    Ok(Redirect::to("/login"))
}

impl Onward {
    /// Only a path of this host, so that a link cannot send a person on to another site.
    fn path(&self) -> String {
        let link = self.next.as_deref().and_then(SameHostLink::parse);
        link.as_ref().map_or("/", SameHostLink::as_str).to_owned()
    }
}

async fn verified(
    pool: &Pool<Engine>,
    email: &str,
    password: String,
) -> Result<Option<User>, Failure> {
    // PostgreSQL fails on a NUL, and no address has one.
    let email = email.trim().replace('\0', "\u{fffd}");
    let account =
        sqlx::query_as("select id, name, password_hash from users where lower(email) = lower($1)");
    let account: Option<Account> = account.bind(email).fetch_optional(pool).await?;
    let (user, stored) = account.map(|it| (it.user, it.password_hash)).unzip();
    let matches = password::verify(password, stored.unwrap_or_default()).await?;
    Ok(user.filter(|_| matches))
}
