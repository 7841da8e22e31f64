//! Dry runs over HTTP. A request with the header `Precognition: true` asks whether its input would
//! pass the checks, without running the action's handler.

use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{HeaderValue, StatusCode, header};

/// Returns whether the request asks for a dry run.
pub(crate) fn is_requested(request: &Parts) -> bool {
    let value = request.headers.get("precognition");
    value.is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"true"))
}

/// Returns the response for a dry run in which every check passed.
pub(crate) fn success_response() -> Response {
    (StatusCode::NO_CONTENT, [("precognition-success", "true")]).into_response()
}

/// Adds the precognition headers. A route that supports dry runs calls this on every response.
pub(crate) fn add_headers(mut response: Response, was_asked_for: bool) -> Response {
    if was_asked_for {
        response.headers_mut().insert("precognition", HeaderValue::from_static("true"));
    }
    response.headers_mut().append(header::VARY, HeaderValue::from_static("Precognition"));
    response
}
