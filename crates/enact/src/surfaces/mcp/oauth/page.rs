//! Renders the pages that the user's browser gets: the consent page, and the error page that
//! replaces it.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use http::request::Parts;
use http::{StatusCode, header};
use url::form_urlencoded;

use super::OAuthRequest;
use super::authorize::refusal;
use super::offer::Offers;
use super::protocol::{self, INVALID_CLIENT, OAuthError};
use crate::base::error::call_error::{ErrorCause, Rejection};
use crate::base::error::{Error, Result};
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::web::browser::{is_navigation, see_other};
use crate::web::csrf::CsrfToken;

/// The pages' Content Security Policy. It has no `form-action`, because browsers would also apply
/// that directive to the redirect to the client that follows the form's submission.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
                      font-src 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The contents of a consent page.
pub(super) struct Consent {
    /// The name that the client gives itself.
    pub(super) client: Option<String>,
    /// The host of the client's metadata document. A client can make up its name, but not this
    /// host.
    pub(super) publisher: Option<String>,
    /// The scheme and host of the redirect URI.
    pub(super) destination: String,
    pub(super) offers: Offers,
    /// The encrypted authorization request, which the form sends back.
    pub(super) request: String,
    pub(super) csrf_token: CsrfToken,
}

impl Consent {
    /// Returns the tenant's name, if the page offers only one URL and that URL is a tenant's.
    fn tenant(&self) -> Option<&str> {
        self.offers.sole()?.label.as_deref()
    }
}

/// The template of both the consent page and the error page.
#[derive(Template)]
#[template(path = "consent.html")]
struct Page<'a> {
    localizer: Localizer,
    title: String,
    stylesheet: Option<&'a str>,
    /// The contents of the consent page, or the error message to show instead.
    consent: Result<Consent, String>,
}

impl Page<'_> {
    /// Translates the message `enact-consent-{name}`. `name` may be a scope, whose `actions:`
    /// prefix is dropped.
    fn say(&self, name: &str) -> String {
        self.localizer.translate(&Sentence::new(
            format!("enact-consent-{}", name.trim_start_matches("actions:")),
            "",
        ))
    }
}

impl<A: App> OAuthRequest<'_, A> {
    pub(super) fn consent_page(&self, consent: Consent) -> Result<Response> {
        let title =
            Sentence::built_in("enact-consent-title").with("app", &self.server.runtime.name);
        self.page(StatusCode::OK, &title, Ok(consent))
    }

    /// Converts an error at the authorization endpoint into a response.
    ///
    /// The response is normally an error page. A user who has not signed in is redirected to the
    /// sign-in page instead, and an unknown client that accepts JSON gets `invalid_client`.
    pub(super) fn error_page(&self, mut error: Error) -> Response {
        let incoming = &self.exchange.incoming;
        if let Some(oauth_error @ OAuthError { code: INVALID_CLIENT, .. }) = error.downcast_ref() {
            if wants_json(&incoming.request) {
                return protocol::json_error(StatusCode::BAD_REQUEST, oauth_error);
            }
            error = refusal("enact-consent-unknown-client");
        }

        let error = incoming.error(incoming.runtime.classify_error(error, incoming.id));
        let is_anonymous =
            matches!(error.cause(), ErrorCause::Rejected(Rejection::Unauthenticated));
        if let (Some(page), true) = (
            &self.exchange.web.settings.sign_in_page,
            is_anonymous && incoming.request.method.is_safe(),
        ) {
            let current_path = incoming.request.uri.path_and_query().map_or("", |it| it.as_str());
            let next = form_urlencoded::Serializer::new(String::new())
                .append_pair("next", current_path)
                .finish();
            let separator = if page.contains('?') { '&' } else { '?' };
            return see_other(&format!("{page}{}{next}", separator));
        }

        let page = self.page(
            error.status(),
            &Sentence::built_in("enact-consent-failed"),
            Err(error.message()),
        );
        page.unwrap_or_else(|_| error.into_response())
    }

    fn page(
        &self,
        status: StatusCode,
        title: &Sentence,
        consent: Result<Consent, String>,
    ) -> Result<Response> {
        let localizer = self.exchange.incoming.localizer();
        let page = Page {
            title: localizer.translate(title),
            localizer,
            stylesheet: self.auth_server.settings.stylesheet.as_deref(),
            consent,
        };

        let headers = [
            (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
            (header::X_FRAME_OPTIONS, "DENY"),
            (header::REFERRER_POLICY, "same-origin"),
        ];
        Ok((status, headers, Html(page.render()?)).into_response())
    }
}

/// Returns whether a client made the request itself, instead of sending the user's browser.
fn wants_json(request: &Parts) -> bool {
    let accept = request.headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let accepts_json =
        accept.is_some_and(|it| it.to_ascii_lowercase().contains("application/json"));
    accepts_json && !is_navigation(request)
}
