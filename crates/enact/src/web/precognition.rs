//! Requests that ask only whether their input would pass.

use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{HeaderValue, StatusCode, header};

pub(crate) fn is_asked_for(request: &Parts) -> bool {
    let value = request.headers.get("precognition");
    value.is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"true"))
}

pub(crate) fn passed() -> Response {
    (StatusCode::NO_CONTENT, [("precognition-success", "true")]).into_response()
}

/// Any answer of a route that takes such requests.
pub(crate) fn mark(mut response: Response, was_asked_for: bool) -> Response {
    if was_asked_for {
        response.headers_mut().insert("precognition", HeaderValue::from_static("true"));
    }
    response.headers_mut().append(header::VARY, HeaderValue::from_static("Precognition"));
    response
}
