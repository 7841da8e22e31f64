use axum::Router;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::post;
use enact::{Actions, Parts};

use crate::app::{Invoicing, User};

fn is_development() -> bool {
    cfg!(debug_assertions) && std::env::var_os("ENACT_ENV").is_none_or(|name| name == "development")
}

/// Returns the user whom the request's cookie names. The cookie proves nothing.
pub fn user_id(request: &Parts) -> Option<String> {
    if !is_development() {
        return None;
    }

    let cookies = request.headers.get(header::COOKIE)?.to_str().ok()?;
    cookies.split("; ").find_map(|cookie| cookie.strip_prefix("dev_user=")).map(str::to_owned)
}

pub fn routes(actions: &Actions<Invoicing>) -> Router {
    if !is_development() {
        return Router::new();
    }

    Router::new().route("/dev/sign-in/{user}", post(sign_in)).with_state(actions.clone())
}

async fn sign_in(
    State(actions): State<Actions<Invoicing>>,
    Path(id): Path<String>,
) -> Result<impl IntoResponse, StatusCode> {
    let cookie = format!("dev_user={id}; Path=/; HttpOnly; SameSite=Lax");

    // A real sign-in returns this too. It sets the `XSRF-TOKEN` cookie.
    let csrf_token = actions.csrf_token(&User { id }).or(Err(StatusCode::INTERNAL_SERVER_ERROR))?;

    Ok(([(header::SET_COOKIE, cookie)], csrf_token, "Signed in.\n"))
}
