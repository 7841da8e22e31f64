//! Routes for signing in and out. Enact leaves these to the app.

use askama::Template;
use askama::filters::urlencode_strict;
use axum::extract::{FromRequest, Query, Request, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::{Extension, Form, Json};
use enact::Actions;
use enact::http::{SameHostLink, WithCaller};
use serde::Deserialize;
use serde_json::json;
use sqlx::{FromRow, Pool};
use tower_sessions::Session;

use super::sessions::ChangesCookie;
use super::{Board, Engine, Failure, User, page, sessions};
use crate::password;
use crate::public_url::Prefix;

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

/// The query string that says where to redirect after signing in, such as back to the OAuth consent
/// page.
#[derive(Deserialize)]
pub(super) struct NextPage {
    next: Option<String>,
}

#[derive(FromRow)]
struct Account {
    #[sqlx(flatten)]
    user: User,
    password_hash: String,
}

/// Redirects to the sign-in page, which then leads back to `wanted`. That is the URI as a nested
/// route sees it, without the prefix.
pub(super) fn redirect_from(prefix: &Prefix, wanted: &Uri) -> Response {
    let location = match wanted.path_and_query().map(|path| path.as_str()) {
        None | Some("/") => prefix.join("/login"),
        Some(path) => {
            let Ok(next) = urlencode_strict(prefix.join(path));
            format!("{prefix}/login?next={next}")
        }
    };
    Redirect::to(&location).into_response()
}

/// Shows the form even to a user who is signed in, so that they can switch to another account.
pub(super) async fn show() -> Result<Response, Failure> {
    page(&SignInPage { email: "", error: None })
}

/// Signs a user in. The email and password can come from the page's form or from a JSON body.
pub(super) async fn submit(
    State(actions): State<Actions<Board>>,
    session: Session,
    Query(next_page): Query<NextPage>,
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

    let Some(user) = authenticate(actions.database().pool(), &email, password).await? else {
        let body = match is_json {
            true => Json(json!({ "message": WRONG, "code": "wrong-credentials" })).into_response(),
            false => page(&SignInPage { email: &email, error: Some(WRONG) })?,
        };
        return Ok((StatusCode::UNAUTHORIZED, body).into_response());
    };
    // Change the session id to prevent session fixation: an id that an attacker planted before the
    // sign-in stops working.
    session.cycle_id().await?;
    // The session may have been another user's, and may still have the text of their form.
    session.clear().await;
    session.insert(sessions::USER_ID, user.id).await?;
    let csrf_token = actions.csrf_token(&user)?;

    // The React page watches this cookie, so that another user's open tabs leave at once.
    let prefix = &actions.app().prefix;
    let user_cookie =
        format!("board_user={}; Path={}; SameSite=Lax", user.id, prefix.cookie_path());
    let user_cookie = AppendHeaders([(header::SET_COOKIE, user_cookie)]);

    let response = match is_json {
        true => (csrf_token, Json(json!({ "name": user.name }))).into_response(),
        false => (csrf_token, user_cookie, Redirect::to(&next_page.path(prefix))).into_response(),
    };
    Ok((Extension(ChangesCookie), response).into_response())
}

pub(super) async fn sign_out(
    State(actions): State<Actions<Board>>,
    session: Session,
    _: WithCaller<Board, axum::body::Bytes>,
) -> Result<Response, Failure> {
    session.flush().await?;

    let sign_in_page = actions.app().prefix.join("/login");
    Ok((Extension(ChangesCookie), Redirect::to(&sign_in_page)).into_response())
}

impl NextPage {
    /// Returns the path to redirect to. Anything but a path on this host becomes the home page, so
    /// that a crafted link cannot send the user to another site.
    fn path(&self, prefix: &Prefix) -> String {
        let link = self.next.as_deref().and_then(SameHostLink::parse);
        link.map_or_else(|| prefix.join("/"), |link| link.as_str().to_owned())
    }
}

/// Returns the user who has this email and password, or `None` if they do not match an account.
async fn authenticate(
    pool: &Pool<Engine>,
    email: &str,
    password: String,
) -> Result<Option<User>, Failure> {
    // PostgreSQL rejects text that contains a NUL. No address has one, so replacing it is safe.
    let email = email.trim().replace('\0', "\u{fffd}");
    let account =
        sqlx::query_as("select id, name, password_hash from users where lower(email) = lower($1)");
    let account: Option<Account> = account.bind(email).fetch_optional(pool).await?;
    let (user, stored) = account.map(|it| (it.user, it.password_hash)).unzip();
    let matches = password::verify(password, stored.unwrap_or_default()).await?;
    Ok(user.filter(|_| matches))
}
