//! Builds HTTP responses, and maps each kind of [`CallError`] to a status, headers and a JSON body.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{self, HeaderName, HeaderValue};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::idempotency_error::IdempotencyError;
use crate::base::error::unreadable::Unreadable;

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// The value of `Retry-After` during an outage.
pub(super) const OUTAGE_RETRY_SECONDS: u16 = 5;

/// The headers that tell a proxy to forward an event stream immediately, without buffering it.
pub(crate) const UNBUFFERED: [(&str, &str); 2] =
    [("cache-control", "no-cache, no-transform"), ("x-accel-buffering", "no")];

/// Returns a response whose body is already serialized JSON.
pub(crate) fn json(status: StatusCode, body: impl Into<Body>) -> Response {
    let json = HeaderValue::from_static("application/json");
    (status, [(header::CONTENT_TYPE, json)], body.into()).into_response()
}

/// Adds the headers that every response has: `X-Request-Id`, `X-Content-Type-Options`, and
/// `Cache-Control` unless the response already has that header.
pub(crate) fn add_standard_headers(mut response: Response, request_id: Uuid) -> Response {
    let headers = response.headers_mut();
    if let Ok(id) =
        HeaderValue::from_str(request_id.hyphenated().encode_lower(&mut Uuid::encode_buffer()))
    {
        headers.insert(REQUEST_ID, id);
    }

    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

/// Returns a response that has the error's status and headers, and `body` as its JSON body.
pub(crate) fn error_with_body(error: &CallError, body: String) -> Response {
    let mut response = json(error.status(), body);

    let header = match error.cause() {
        ErrorCause::Rejected(Rejection::Unauthenticated) => {
            (header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
        }
        ErrorCause::Rejected(Rejection::Method) => {
            (header::ALLOW, HeaderValue::from_static("POST"))
        }
        ErrorCause::Rejected(Rejection::RateLimited { seconds }) => {
            (header::RETRY_AFTER, (*seconds).into())
        }
        ErrorCause::Rejected(Rejection::Overloaded) => (header::RETRY_AFTER, 1.into()),
        _ if error.is_reported_outage() => (header::RETRY_AFTER, OUTAGE_RETRY_SECONDS.into()),
        ErrorCause::AwaitingApproval(request) if let Ok(url) = request.url().try_into() => {
            (header::LOCATION, url)
        }
        _ if let Some(wait) = error.retryable().and_then(|refusal| refusal.retry_after) => (
            header::RETRY_AFTER,
            wait.as_secs().saturating_add((wait.subsec_nanos() > 0).into()).into(),
        ),
        _ => return response,
    };

    response.headers_mut().insert(header.0, header.1);
    response
}

impl CallError {
    /// Returns the HTTP status that Enact's routes send for this error.
    #[doc(alias = "status_code")]
    pub fn status(&self) -> StatusCode {
        match self.cause() {
            ErrorCause::NotFound => StatusCode::NOT_FOUND,
            ErrorCause::Denied
            | ErrorCause::Rejected(
                Rejection::Csrf
                | Rejection::UserChanged
                | Rejection::ForeignHost
                | Rejection::SessionRequired,
            ) => StatusCode::FORBIDDEN,
            ErrorCause::Rejected(Rejection::Unauthenticated) => StatusCode::UNAUTHORIZED,
            ErrorCause::Rejected(
                Rejection::TurnRunning | Rejection::NotWaiting | Rejection::Cancelled,
            ) => StatusCode::CONFLICT,
            ErrorCause::Rejected(Rejection::Overloaded | Rejection::Paused) => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            ErrorCause::Rejected(Rejection::Method) => StatusCode::METHOD_NOT_ALLOWED,
            ErrorCause::Rejected(Rejection::RateLimited { .. }) => StatusCode::TOO_MANY_REQUESTS,
            ErrorCause::Unreadable(
                Unreadable::TooLarge { .. }
                | Unreadable::TooManyKeys { .. }
                | Unreadable::UploadTooLarge { .. },
            ) => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorCause::Unreadable(Unreadable::MediaType | Unreadable::Charset) => {
                StatusCode::UNSUPPORTED_MEDIA_TYPE
            }
            ErrorCause::Unreadable(Unreadable::TooSlow { .. }) => StatusCode::REQUEST_TIMEOUT,
            ErrorCause::Unreadable(_) | ErrorCause::Rejected(Rejection::Precognition) => {
                StatusCode::BAD_REQUEST
            }
            ErrorCause::Invalid(_) | ErrorCause::Key(IdempotencyError::Reused) => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            ErrorCause::Key(IdempotencyError::Required) => StatusCode::PRECONDITION_REQUIRED,
            ErrorCause::Key(IdempotencyError::Malformed) => StatusCode::BAD_REQUEST,
            ErrorCause::Key(
                IdempotencyError::InProgress
                | IdempotencyError::OutcomeUnknown
                | IdempotencyError::UsedByAnonymousCaller,
            ) => StatusCode::CONFLICT,
            ErrorCause::Refused(refusal) => match refusal.status.map(StatusCode::from_u16) {
                Some(Ok(status)) => status,
                _ if self.retryable().is_some() => StatusCode::SERVICE_UNAVAILABLE,
                _ if refusal.field.is_some() => StatusCode::UNPROCESSABLE_ENTITY,
                _ => StatusCode::CONFLICT,
            },
            ErrorCause::Failed(_) if self.is_reported_outage() => StatusCode::SERVICE_UNAVAILABLE,
            ErrorCause::Failed(_) => StatusCode::INTERNAL_SERVER_ERROR,
            ErrorCause::AwaitingApproval(_) => StatusCode::ACCEPTED,
        }
    }
}

/// Produces the same status, headers and JSON body as Enact's own routes send for the error.
impl IntoResponse for CallError {
    fn into_response(self) -> Response {
        let body = Value::from(error_members(&self)).to_string();
        add_standard_headers(error_with_body(&self, body), self.request_id())
    }
}

/// Returns the members of an error's JSON body.
pub(crate) fn error_members(error: &CallError) -> Map<String, Value> {
    let mut body = Map::new();
    body.insert("message".to_owned(), error.message().into());
    body.insert("code".to_owned(), error.code().into());

    let mut errors = Map::new();
    for violation in error.violations() {
        if let Value::Array(messages) = errors.entry(violation.field).or_insert_with(|| json!([])) {
            messages.push(violation.message.into());
        }
    }
    if !errors.is_empty() {
        body.insert("errors".to_owned(), errors.into());
    }

    if error.is_resumable() {
        body.insert("resumable".to_owned(), true.into());
    }

    if let Some(request) = error.approval() {
        let approval =
            json!({ "id": request.id(), "url": request.url(), "expires_at": request.expires_at() });
        body.insert("approval".to_owned(), approval);
    }

    if let ErrorCause::Refused(refusal) = error.cause() {
        if refusal.field.is_none() || refusal.details.is_some() {
            body.insert("details".to_owned(), refusal.details.clone().unwrap_or_else(|| json!({})));
        }
        body.extend(error.listing().map(|listing| ("listing".to_owned(), listing.into())));
    }
    body
}
