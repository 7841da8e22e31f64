//! The response for an address at which the board has nothing.

use askama::Template;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use enact::Actions;

use super::{Board, Failure, page};
use crate::public_url::Prefix;

#[derive(Template)]
#[template(path = "not_found.html")]
struct NotFoundPage<'a> {
    prefix: &'a Prefix,
}

/// Responds with 404. A browser also gets a page that leads back to the board.
pub(super) async fn show(
    State(actions): State<Actions<Board>>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let prefix = &actions.app().prefix;
    let accept = headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());

    Ok(match accept.is_some_and(|types| types.contains("text/html")) {
        true => (StatusCode::NOT_FOUND, page(&NotFoundPage { prefix })?).into_response(),
        false => StatusCode::NOT_FOUND.into_response(),
    })
}
