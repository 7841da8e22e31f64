//! What a person's browser is shown: the consent page, or why there is none.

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
use crate::web::browser::{see_other, wants_a_page};
use crate::web::csrf::CsrfToken;

/// It has no `form-action`, since browsers hold the redirect after a form against that.
const POLICY: &str = "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
                      font-src 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(super) struct Consent {
    pub(super) client: Option<String>,
    /// The host of the client's document, which unlike its name it cannot make up.
    pub(super) publisher: Option<String>,
    pub(super) destination: String,
    pub(super) offers: Offers,
    pub(super) request: String,
    pub(super) csrf_token: CsrfToken,
}

impl Consent {
    /// The tenant's name, if the person has no choice to make.
    fn tenant(&self) -> Option<&str> {
        self.offers.sole()?.label.as_deref()
    }
}

#[derive(Template)]
#[template(path = "consent.html")]
struct Page<'a> {
    localizer: Localizer,
    title: String,
    stylesheet: Option<&'a str>,
    /// Or else what went wrong.
    consent: Result<Consent, String>,
}

impl Page<'_> {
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

    pub(super) fn error_page(&self, mut error: Error) -> Response {
        let incoming = &self.exchange.incoming;
        if let Some(oauth_error @ OAuthError { code: INVALID_CLIENT, .. }) = error.downcast_ref() {
            if wants_json(&incoming.request) {
                return protocol::json_error(StatusCode::BAD_REQUEST, oauth_error);
            }
            error = refusal("enact-consent-unknown-client");
        }

        let error = incoming.error(incoming.runtime.classify_error(error, incoming.id));
        let is_a_guest = matches!(error.stop(), ErrorCause::Rejected(Rejection::Unauthenticated));
        if let (Some(page), true) = (
            &self.exchange.web.settings.sign_in_page,
            is_a_guest && incoming.request.method.is_safe(),
        ) {
            let here = incoming.request.uri.path_and_query().map_or("", |it| it.as_str());
            let next =
                form_urlencoded::Serializer::new(String::new()).append_pair("next", here).finish();
            return see_other(&format!(
                "{page}{}{next}",
                if page.contains('?') { '&' } else { '?' }
            ));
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
            stylesheet: self.own.settings.stylesheet.as_deref(),
            consent,
        };
        let headers = [
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_FRAME_OPTIONS, "DENY"),
            (header::REFERRER_POLICY, "same-origin"),
        ];
        Ok((status, headers, Html(page.render()?)).into_response())
    }
}

/// Whether a client made the request itself, instead of sending the person's browser.
fn wants_json(request: &Parts) -> bool {
    let accept = request.headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let accepts_json =
        accept.is_some_and(|it| it.to_ascii_lowercase().contains("application/json"));
    accepts_json && !wants_a_page(request)
}
