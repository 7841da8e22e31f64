//! An extractor for routes that accept a browser session and reject tokens.

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use enact::{Actions, Caller, CallerKind};

use super::{Board, User, sign_in};

/// The user of a browser session. A caller with a token gets 403, because a token must not be able
/// to list the user's other teams or tokens, or to create a token with more grants.
pub(super) struct SessionUser(pub(super) User);

impl FromRequestParts<Actions<Board>> for SessionUser {
    type Rejection = Response;

    async fn from_request_parts(
        request: &mut Parts,
        actions: &Actions<Board>,
    ) -> Result<Self, Response> {
        let caller =
            Caller::<Board>::from_request_parts(request, actions).await.map_err(|rejected| {
                match rejected.into_response() {
                    // Enact sends a browser to the sign-in page, but does not say where it came from.
                    response if response.status().is_redirection() => {
                        sign_in::redirect_from(&actions.app().prefix, &request.uri)
                    }
                    response => response,
                }
            })?;

        let user = caller.user().filter(|_| caller.kind() == CallerKind::Session);
        user.cloned().map(Self).ok_or_else(|| StatusCode::FORBIDDEN.into_response())
    }
}
