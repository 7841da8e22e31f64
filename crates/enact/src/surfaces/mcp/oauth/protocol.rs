//! Reads the parameters of OAuth requests, and builds OAuth error responses (RFC 6749).

use std::fmt;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{StatusCode, header};
use serde_json::json;
use url::form_urlencoded;

use super::OAuthRequest;
use crate::base::error::call_error::{ErrorCause, Rejection};
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::web::authentication::IncomingRequest;
use crate::web::body::{Format, UnreadBody};
use crate::web::content_type::Charset;
use crate::web::response;

pub(super) const INVALID_CLIENT: &str = "invalid_client";

/// The largest request body that the registration, token and revocation endpoints accept.
const MAX_BYTES: usize = 16 * 1024;

/// An error response as RFC 6749 defines it. The description must be ASCII, and must not quote
/// anything from the request.
#[derive(Clone, Debug)]
pub(super) struct OAuthError {
    pub(super) code: &'static str,
    pub(super) description: String,
}

/// The parameters in a query string or in a form-encoded body.
pub(super) struct Parameters(Vec<(String, String)>);

pub(super) fn oauth_error(code: &'static str, description: impl Into<String>) -> Error {
    OAuthError { code, description: description.into() }.into()
}

impl Parameters {
    pub(super) fn parse(encoded: &[u8]) -> Self {
        // RFC 6749 treats a parameter without a value as if it had been omitted.
        Self(
            form_urlencoded::parse(encoded)
                .into_owned()
                .filter(|(_, value)| !value.is_empty())
                .collect(),
        )
    }

    /// Returns a parameter's value. Fails if the parameter is repeated with a different value.
    /// Values of `resource` may differ in their trailing slashes.
    pub(super) fn optional(&self, name: &str) -> Result<Option<&str>> {
        let mut values =
            self.0.iter().filter(|(key, _)| key == name).map(|(_, value)| value.as_str());
        let first = values.next();
        let differs = |value: &&str| match first {
            Some(first) if name == "resource" => {
                value.trim_end_matches('/') != first.trim_end_matches('/')
            }
            _ => Some(*value) != first,
        };

        match values.find(differs) {
            None => Ok(first),
            _ if name == "resource" => {
                Err(oauth_error("invalid_target", "A token is for one resource."))
            }
            _ => Err(oauth_error("invalid_request", format!("{name} must come once."))),
        }
    }

    pub(super) fn required(&self, name: &str) -> Result<&str> {
        self.optional(name)?
            .ok_or_else(|| oauth_error("invalid_request", format!("{name} is missing.")))
    }
}

impl<A: App> OAuthRequest<'_, A> {
    /// Reads the request's body, which must have the given format. A body that has another format
    /// or cannot be read results in an OAuth error with `code`.
    pub(super) async fn read_body(
        &self,
        body: axum::body::Body,
        format: Format,
        code: &'static str,
    ) -> Result<Bytes> {
        if Format::of(&self.request().headers) != format {
            let media = if format == Format::Json { "json" } else { "x-www-form-urlencoded" };
            return Err(oauth_error(code, format!("The body must be application/{media}.")));
        }

        let limits = self.server.runtime.limits.clone().body_bytes(MAX_BYTES);
        let received = UnreadBody::new(body, &format, &limits).receive(&limits).await;
        let bytes = received.map_err(|_| {
            oauth_error(code, format!("The body must arrive whole, in at most {MAX_BYTES} bytes."))
        })?;

        let charset = Charset::of(&self.request().headers);
        let checked = match format {
            Format::Json => charset.check_text(&bytes),
            _ => charset.check_form(&bytes),
        };
        checked.map_err(|_| {
            oauth_error(code, "The body is not ASCII, so its Content-Type must have charset=utf-8.")
        })?;
        Ok(bytes)
    }
}

pub(super) fn json_error(
    status: StatusCode,
    OAuthError { code, description }: &OAuthError,
) -> Response {
    response::json(status, json!({ "error": code, "error_description": description }).to_string())
}

/// Converts any error into an OAuth error response in JSON.
pub(super) fn error_response<A: App>(incoming: &IncomingRequest<'_, A>, error: Error) -> Response {
    match error.downcast_ref() {
        Some(oauth_error @ OAuthError { code: INVALID_CLIENT, .. }) => {
            let challenge = [(header::WWW_AUTHENTICATE, r#"Basic realm="OAuth clients""#)];
            return (challenge, json_error(StatusCode::UNAUTHORIZED, oauth_error)).into_response();
        }
        Some(oauth_error) => return json_error(StatusCode::BAD_REQUEST, oauth_error),
        None => {}
    }

    // Each endpoint writes only as its last step, and a commit that got no answer is not an outage.
    let error = incoming.error_before_any_change(error);
    let code = match error.cause() {
        _ if error.is_reported_outage() => "temporarily_unavailable",
        ErrorCause::Failed(_) => "server_error",
        ErrorCause::Rejected(Rejection::RateLimited { .. } | Rejection::Overloaded) => {
            "temporarily_unavailable"
        }
        _ => "invalid_request",
    };
    response::error_with_body(
        &error,
        json!({ "error": code, "error_description": error.code() }).to_string(),
    )
}

impl fmt::Display for OAuthError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.description)
    }
}

impl std::error::Error for OAuthError {}
