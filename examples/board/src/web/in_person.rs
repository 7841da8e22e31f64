//! An extractor for the routes that are only a person's own.

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use enact::{Actions, Caller, CallerKind};

use super::{Board, User};

/// A person with a session. A token must not learn of other teams or tokens, nor make a wider one.
pub(super) struct InPerson(pub(super) User);

impl FromRequestParts<Actions<Board>> for InPerson {
    type Rejection = Response;

    async fn from_request_parts(
        request: &mut Parts,
        actions: &Actions<Board>,
    ) -> Result<Self, Response> {
        let caller = Caller::<Board>::from_request_parts(request, actions)
            .await
            .map_err(IntoResponse::into_response)?;
        let user = caller.user().filter(|_| caller.kind() == CallerKind::Session);
        user.cloned().map(Self).ok_or_else(|| StatusCode::FORBIDDEN.into_response())
    }
}
