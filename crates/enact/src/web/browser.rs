//! What a browser gets in place of JSON: redirects, and the app's own page for a failed form.

use std::fmt;

use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{StatusCode, Uri, header};
use serde_json::{Map, Value};

use crate::base::error::call_error::CallError;
use crate::base::text::link::SameHostLink;

/// A browser's form that did not go through, for [`Http::on_form_error`](super::Http::on_form_error).
pub struct FailedForm {
    pub(super) request: Parts,
    pub(super) error: CallError,
    pub(super) values: Map<String, Value>,
}

impl FailedForm {
    /// The request, whose extensions hold the app's session.
    pub fn request(&self) -> &Parts {
        &self.request
    }

    /// What went wrong, with a message for each field.
    pub fn error(&self) -> &CallError {
        &self.error
    }

    /// What the person typed, unchecked and with any password, to fill the form in again.
    pub fn values(&self) -> &Map<String, Value> {
        &self.values
    }

    /// The path of the page that the form was on, or `/` if that is not a page of this host.
    pub fn back(&self) -> String {
        back(&self.request)
    }
}

/// It shows neither the cookies nor what was typed.
impl fmt::Debug for FailedForm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FailedForm")
            .field("path", &self.request.uri.path())
            .field("code", &self.error.code())
            .finish_non_exhaustive()
    }
}

/// Whether the request is a browser's own navigation, and not a script's.
pub(crate) fn wants_a_page(request: &Parts) -> bool {
    let accept = request.headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    accept.is_some_and(|accept| accept.trim_start().to_ascii_lowercase().starts_with("text/html"))
}

pub(crate) fn see_other(location: &str) -> Response {
    (StatusCode::SEE_OTHER, [(header::LOCATION, location)]).into_response()
}

pub(crate) fn back(request: &Parts) -> String {
    let on_this_host = || {
        let referer: Uri = request.headers.get(header::REFERER)?.to_str().ok()?.parse().ok()?;
        (*referer.authority()? == *host(request)?).then_some(())?;
        SameHostLink::parse(referer.path_and_query()?.as_str())
    };
    on_this_host().map_or_else(|| "/".to_owned(), |link| link.as_str().to_owned())
}

/// The host and port that the request was sent to.
pub(crate) fn host(request: &Parts) -> Option<&str> {
    let authority = request.uri.authority().map(|authority| authority.as_str());
    authority.or_else(|| request.headers.get(header::HOST)?.to_str().ok())
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || matches!(host, "127.0.0.1" | "[::1]")
}
