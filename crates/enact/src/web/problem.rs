//! Errors in the format of RFC 9457, "Problem Details for HTTP APIs".

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, HeaderValue, header};
use serde_json::{Map, Value};

use super::{Http, accept, response};
use crate::base::error::call_error::CallError;

pub(crate) const MEDIA_TYPE: &str = "application/problem+json";

/// A [`CallError`] that is sent as problem details (RFC 9457). Return this from a handler of your
/// own.
///
/// Enact's routes send this format if the client asks for it, or if the app has called
/// [`Http::problem_details`].
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start().await; let actions = app.actions();
/// use axum::response::IntoResponse;
/// use enact::Caller;
/// use enact::http::ProblemDetails;
///
/// let empty = AddNote { text: String::new() };
/// let error = actions.run(Caller::session(USER), empty).await.unwrap_err();
///
/// let response = ProblemDetails::from(error).into_response();
/// assert_eq!(response.status(), 422);
/// assert_eq!(response.headers()["content-type"], "application/problem+json");
/// # Ok(()) }
/// ```
///
/// | Member | Value |
/// |---|---|
/// | `type` | Always `about:blank`. Use `code` to tell errors apart. |
/// | `title`, `status` | The HTTP status, as its standard phrase and as a number |
/// | `detail` | The error's message, in the caller's language |
/// | `instance` | `urn:uuid:` followed by the request's id |
/// | `message`, `code`, `errors`, `details`, `listing` | The same as in Enact's usual error body, so a client that reads that body also reads this one |
#[doc(alias = "rfc9457", alias = "rfc7807")]
#[derive(Debug)]
pub struct ProblemDetails(CallError);

impl From<CallError> for ProblemDetails {
    fn from(error: CallError) -> Self {
        Self(error)
    }
}

impl IntoResponse for ProblemDetails {
    fn into_response(self) -> Response {
        let Self(error) = self;
        if error.approval().is_some() {
            // A call that is waiting for approval has been accepted, so it is not a problem.
            return error.into_response();
        }
        let status = error.status();

        let mut body = Map::new();
        body.insert("type".to_owned(), "about:blank".into());
        body.extend(status.canonical_reason().map(|phrase| ("title".to_owned(), phrase.into())));
        body.insert("status".to_owned(), status.as_u16().into());
        body.insert("detail".to_owned(), error.message().into());
        body.insert("instance".to_owned(), error.request_id().urn().to_string().into());
        body.extend(response::error_members(&error));

        let mut response = response::error_with_body(&error, Value::from(body).to_string());
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
        response::add_standard_headers(response, error.request_id())
    }
}

/// Returns the response for an error, in the format that the app or the request has chosen.
pub(super) fn negotiate(error: CallError, settings: &Http, request: &HeaderMap) -> Response {
    match settings.problem_details || accept::prefers(request, MEDIA_TYPE) {
        true => ProblemDetails(error).into_response(),
        false => error.into_response(),
    }
}
