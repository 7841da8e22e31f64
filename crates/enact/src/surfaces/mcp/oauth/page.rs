//! Renders the pages that the user's browser gets: the consent page, and the notices that replace
//! it.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use http::request::Parts;
use http::{StatusCode, header};

use super::authorize::refusal;
use super::offer::Offers;
use super::protocol::{self, INVALID_CLIENT, OAuthError};
use super::{AUTHORIZE, OAuthRequest};
use crate::base::crypto::secret::new_secret;
use crate::base::error::call_error::{CallError, CallErrorKind, ErrorCause, Rejection};
use crate::base::error::{Error, Result};
use crate::base::text::control_characters::plain;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::caller::{Caller, CallerKind};
use crate::core::grants::ACTION_PREFIX;
use crate::core::runtime::Runtime;
use crate::web::browser::{is_navigation, see_other, with_next};
use crate::web::csrf::CsrfToken;

/// The pages' Content Security Policy. It has no `form-action`, because browsers would also apply
/// that directive to the redirect to the client that follows the form's submission.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
                      font-src 'self'; base-uri 'none'; frame-ancestors 'none'";

/// What a request has established so far about the person at the browser. A page uses it to name
/// their account, and to offer them a way forward after an error.
#[derive(Default)]
pub(super) struct Visitor {
    is_signed_in: bool,
    label: Option<String>,
    /// The URL that returns the browser to the client without an approval. It is set only after the
    /// client's redirect URI has been validated.
    pub(super) cancel_url: Option<String>,
}

impl Visitor {
    /// Records who is signed in. A caller with a token is not a person at a browser.
    pub(super) async fn identify<A: App>(
        &mut self,
        runtime: &Runtime<A>,
        caller: &Caller<A>,
    ) -> Result<()> {
        if let Some(user) = caller.user().filter(|_| caller.kind() == CallerKind::Session) {
            self.is_signed_in = true;
            self.label = runtime.user_label(user).await?.map(|label| plain(&label));
        }
        Ok(())
    }
}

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
    /// What each of the offered scopes allows.
    pub(super) permissions: Vec<Permission>,
    /// Whether the user can untick scopes.
    pub(super) has_checkboxes: bool,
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

/// One scope, as a consent page shows it.
pub(super) struct Permission {
    scope: String,
    /// The action's name, if the scope is for a single action.
    action: Option<String>,
    description: String,
}

/// A message that is shown in place of the consent page.
struct Notice<'a> {
    message: String,
    /// The URL of a new consent page for the same request, if that could help.
    restart_url: Option<String>,
    cancel_url: Option<&'a str>,
}

/// What a page has below its title.
enum Content<'a> {
    Consent {
        consent: Consent,
        /// The URL to which the form is sent.
        action: String,
        /// The nonce with which the Content Security Policy allows the page's script.
        nonce: String,
    },
    Notice(Notice<'a>),
}

/// The values for the template `consent.html`.
#[derive(Template)]
#[template(path = "consent.html")]
struct Page<'a> {
    localizer: Localizer,
    app: &'a str,
    home: String,
    title: String,
    stylesheet: Option<&'a str>,
    /// The label of the signed-in user.
    account: Option<&'a str>,
    /// The URL at which the user can sign in as someone else, and then get a new consent page.
    switch_url: Option<String>,
    content: Content<'a>,
}

impl Page<'_> {
    const STYLES: &'static str = include_str!("../../../../assets/page.css");
    const SCRIPT: &'static str = include_str!("../../../../assets/page.js");

    fn say(&self, name: &str) -> String {
        self.localizer.translate(&consent_message(name, self.app))
    }
}

impl<A: App> OAuthRequest<'_, A> {
    pub(super) fn consent_page(&self, consent: Consent) -> Result<Response> {
        // The form's URL repeats the client's request. Only the encrypted field is trusted, but an
        // error page can then offer to start again even if that field cannot be decrypted.
        let action = self
            .authorization_url()
            .unwrap_or_else(|| self.auth_server.settings.path_of(AUTHORIZE));

        let content = Content::Consent { consent, action, nonce: new_secret("")? };
        self.page(StatusCode::OK, "enact-consent-title", content)
    }

    /// Describes each scope of a space-separated list, in the user's language.
    pub(super) fn describe_scopes(&self, scopes: &str) -> Vec<Permission> {
        let runtime = &self.server.runtime;
        let localizer = self.exchange.incoming.localizer();

        let describe = |scope: &str| {
            let action = scope.strip_prefix(ACTION_PREFIX).and_then(|it| runtime.catalog.named(it));
            let description = match (action, runtime.catalog.settings.scopes.description(scope)) {
                (Some(entry), _) => {
                    first_sentence(entry.input.description.as_deref().unwrap_or_default())
                }
                (None, Some(description)) => localizer.translate(description),
                (None, None) => {
                    let effect = scope.trim_start_matches("actions:");
                    localizer.translate(&consent_message(effect, &runtime.name))
                }
            };

            let action = action.map(|entry| entry.name.to_string());
            Permission { scope: scope.to_owned(), action, description }
        };
        scopes.split(' ').map(describe).collect()
    }

    /// Returns the page that refuses a further answer to a consent page that the user has allowed.
    pub(super) fn already_connected_page(&self) -> Result<Response> {
        let message = self.exchange.incoming.localizer().message("enact-consent-already-allowed");
        let notice = Notice { message, restart_url: None, cancel_url: None };
        self.page(StatusCode::BAD_REQUEST, "enact-consent-connected", Content::Notice(notice))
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

        let error = incoming.to_call_error(error);
        let is_answer = !incoming.request.method.is_safe();
        if let Some(page) = &self.exchange.web.settings.sign_in_page
            && error.kind() == CallErrorKind::Unauthenticated
            && !is_answer
        {
            let current_path = incoming.request.uri.path_and_query().map_or("", |it| it.as_str());
            return see_other(&with_next(page, current_path));
        }

        // Repeating a request that was refused would only lead to the same page.
        let is_temporary =
            matches!(error.kind(), CallErrorKind::Failed | CallErrorKind::Unavailable);
        let notice = Notice {
            message: message_for(&error),
            restart_url: self.authorization_url().filter(|_| is_answer || is_temporary),
            cancel_url: self.visitor.cancel_url.as_deref(),
        };

        let page = self.page(error.status(), "enact-consent-failed", Content::Notice(notice));
        page.unwrap_or_else(|_| error.into_response())
    }

    /// Returns the path and query of the client's authorization request. Returns `None` for a form
    /// that was sent to the endpoint without them.
    fn authorization_url(&self) -> Option<String> {
        let query = self.request().uri.query().filter(|query| !query.is_empty())?;
        Some(format!("{}?{query}", self.auth_server.settings.path_of(AUTHORIZE)))
    }

    fn page(
        &self,
        status: StatusCode,
        title_id: &'static str,
        content: Content<'_>,
    ) -> Result<Response> {
        let policy = match &content {
            Content::Consent { nonce, .. } => {
                format!("{CONTENT_SECURITY_POLICY}; script-src 'nonce-{nonce}'")
            }
            Content::Notice(_) => CONTENT_SECURITY_POLICY.to_owned(),
        };

        let settings = &self.auth_server.settings;
        let switch_page =
            settings.switch_account_page.as_ref().filter(|_| self.visitor.is_signed_in);
        let switch_url =
            switch_page.zip(self.authorization_url()).map(|(page, next)| with_next(page, &next));

        let app = &self.server.runtime.name;
        let localizer = self.exchange.incoming.localizer();
        let page = Page {
            title: localizer.translate(&Sentence::built_in(title_id).with("app", app)),
            localizer,
            app,
            home: self.exchange.web.settings.home_path(),
            stylesheet: settings.stylesheet.as_deref(),
            account: self.visitor.label.as_deref(),
            switch_url,
            content,
        };

        let headers = [
            (header::CONTENT_SECURITY_POLICY, policy.as_str()),
            (header::X_FRAME_OPTIONS, "DENY"),
            (header::REFERRER_POLICY, "same-origin"),
        ];
        Ok((status, headers, Html(page.render()?)).into_response())
    }
}

/// Returns the message `enact-consent-{name}`.
fn consent_message(name: &str, app: &str) -> Sentence {
    Sentence::new(format!("enact-consent-{name}"), "").with("app", app)
}

/// Returns the first sentence of an action's description. The rest is usually advice for a model.
fn first_sentence(description: &str) -> String {
    let paragraph = description.split("\n\n").next().unwrap_or_default();

    let mut words = Vec::new();
    for word in paragraph.split_whitespace() {
        words.push(word);
        if word.ends_with(['.', '!', '?'])
            && !["e.g.", "i.e."].contains(&word.trim_start_matches('('))
        {
            break;
        }
    }
    words.join(" ")
}

/// Returns the text that explains an error on these pages. Some of Enact's general messages would
/// not tell the user what to do here.
fn message_for(error: &CallError) -> String {
    let id = match error.cause() {
        ErrorCause::NotFound => "enact-consent-no-access",
        ErrorCause::Rejected(Rejection::Csrf) => "enact-consent-other-account",
        ErrorCause::Rejected(Rejection::Unauthenticated) => "enact-consent-signed-out",
        _ => return error.message(),
    };
    error.localizer().message(id)
}

/// Returns whether a client made the request itself, instead of sending the user's browser.
fn wants_json(request: &Parts) -> bool {
    let accept = request.headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let accepts_json =
        accept.is_some_and(|it| it.to_ascii_lowercase().contains("application/json"));
    accepts_json && !is_navigation(request)
}
