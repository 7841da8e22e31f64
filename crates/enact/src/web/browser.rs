//! Responses for a browser that expects a page instead of JSON: redirects, and the app's own page
//! for a form that failed.

use std::fmt;

use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{StatusCode, Uri, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

use crate::base::error::call_error::CallError;
use crate::base::text::link::SameHostLink;

/// An HTML form submission that failed, with the error and the values that the user entered.
///
/// Enact passes this to the hook that you set with
/// [`Http::on_form_error`](super::Http::on_form_error), so that your app can show the form again.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use axum::body::Body;
/// use axum::http::Request;
/// use axum::response::Redirect;
/// use enact::http::{FailedForm, Http};
/// use tower::ServiceExt;
///
/// let http = Http::new().on_form_error(|form: FailedForm| async move {
///     Redirect::to(&format!("{}?error={}", form.back(), form.error().code()))
/// });
/// # let app = start_with(move |builder| builder.http(http.clone())).await;
/// # let router: axum::Router = app.actions().http();
///
/// // A browser submits a form, but its user has not signed in.
/// let request = Request::post("/actions/add-note")
///     .header("accept", "text/html")
///     .header("content-type", "application/x-www-form-urlencoded")
///     .body(Body::from("text=Tea"))?;
///
/// let response = router.oneshot(request).await?;
/// assert_eq!(response.headers()["location"], "/?error=unauthenticated");
/// # Ok(()) }
/// ```
pub struct FailedForm {
    pub(super) request: Parts,
    pub(super) error: CallError,
    pub(super) values: Map<String, Value>,
}

impl FailedForm {
    /// Returns the head of the request. Its extensions contain your app's session.
    pub fn request(&self) -> &Parts {
        &self.request
    }

    /// Returns the error, which has a message for each invalid field.
    pub fn error(&self) -> &CallError {
        &self.error
    }

    /// Returns the values that the user entered, so that you can fill the form in again.
    ///
    /// The values have not been validated, and they include any password. The map is empty if the
    /// request failed before Enact had read the form.
    #[doc(alias = "old_input")]
    pub fn values(&self) -> &Map<String, Value> {
        &self.values
    }

    /// Returns the path and query of the page that the form was on, according to the `Referer`
    /// header. Returns `/` if that header is missing or names another host.
    #[doc(alias = "referer")]
    #[doc(alias = "referrer")]
    pub fn back(&self) -> String {
        back(&self.request).unwrap_or_else(|| "/".to_owned())
    }
}

/// Leaves out the request's cookies and the form's values, which can be secret.
impl fmt::Debug for FailedForm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FailedForm")
            .field("path", &self.request.uri.path())
            .field("code", &self.error.code())
            .finish_non_exhaustive()
    }
}

/// Returns whether the request is a browser navigation, as opposed to a request from a script. A
/// navigation lists `text/html` first in its `Accept` header.
pub(crate) fn is_navigation(request: &Parts) -> bool {
    let accept = request.headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    accept.is_some_and(|accept| accept.trim_start().to_ascii_lowercase().starts_with("text/html"))
}

/// Returns a 303 redirect to `location`.
pub(crate) fn see_other(location: &str) -> Response {
    (StatusCode::SEE_OTHER, [(header::LOCATION, location)]).into_response()
}

/// Returns the URL of one of the app's sign-in pages, with the path to return to afterwards.
pub(crate) fn with_next(page: &str, next: &str) -> String {
    const ENCODED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'*').remove(b'-').remove(b'.').remove(b'_');

    let separator = if page.contains('?') { '&' } else { '?' };
    format!("{page}{separator}next={}", utf8_percent_encode(next, ENCODED))
}

/// Returns the path and query in the `Referer` header, if that is a page on this host.
pub(crate) fn back(request: &Parts) -> Option<String> {
    let referer: Uri = request.headers.get(header::REFERER)?.to_str().ok()?.parse().ok()?;
    (*referer.authority()? == *host(request)?).then_some(())?;

    let link = SameHostLink::parse(referer.path_and_query()?.as_str())?;
    Some(link.as_str().to_owned())
}

/// Returns the host and port that the request was sent to.
pub(crate) fn host(request: &Parts) -> Option<&str> {
    let authority = request.uri.authority().map(|authority| authority.as_str());
    authority.or_else(|| request.headers.get(header::HOST)?.to_str().ok())
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || matches!(host, "127.0.0.1" | "[::1]")
}
