//! The authorization endpoint, which validates a client's request and shows the consent page.

use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use uuid::Uuid;

use super::OAuthRequest;
use super::client::{Client, document_url};
use super::client_auth::unknown_client;
use super::offer::Offers;
use super::page::Consent;
use super::pending::{CONSENT_LIFETIME, PendingAuthorization, Subject};
use super::protocol::{OAuthError, Parameters, oauth_error};
use super::redirect::Redirect;
use super::scope::{self, AvailableScopes, RequestedScopes};
use super::secret::{SecretKind, add_duration};
use crate::base::error::call_error::ErrorCause;
use crate::base::error::refusal::Refusal;
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::web::authentication::RequiredAuth;
use crate::web::browser::see_other;

/// The parameters that tell a client that the user did not approve it.
pub(super) const ACCESS_DENIED: [(&str, &str); 1] = [("error", "access_denied")];

impl<A: App> OAuthRequest<'_, A> {
    /// Validates an authorization request, and responds with the consent page.
    ///
    /// Until the user has signed in, Enact fetches no metadata document and does not redirect the
    /// browser to a client.
    pub(super) async fn show_consent(&mut self) -> Result<Response> {
        let query = self.request().uri.query().unwrap_or_default();
        let parameters = Parameters::parse(query.as_bytes());
        let client_id = parameters.required("client_id").map_err(|_| unknown_client())?;

        // A registered client is looked up before the user is authenticated, because some clients
        // request this URL themselves to learn whether they must register again.
        let document = document_url(client_id);
        let registered = match document {
            Some(_) => None,
            None => Some(self.registered_client(client_id).await?.ok_or_else(unknown_client)?),
        };

        let caller = self.exchange.incoming.authenticate(RequiredAuth::User).await?.caller;
        self.visitor.identify(&self.server.runtime, &caller).await?;
        let user_key = self.count_attempt(&caller).await?;
        let client = match &document {
            Some(url) => self.client_from_document(url).await,
            None => registered,
        };
        let client = client.ok_or_else(unknown_client)?;
        let redirect = self.validate_redirect(&client, &parameters)?;

        // The redirect URI has been validated, so from here on an error may be sent to the client.
        let state = parameters.optional("state").unwrap_or_default();
        self.visitor.cancel_url = Some(self.client_url(&redirect, state, ACCESS_DENIED));

        let (challenge, offers) = match self.validate_request(&caller, &parameters).await {
            Ok(validated) => validated,
            Err(error) => {
                let Some(OAuthError { code, description }) = error.downcast_ref() else {
                    return Err(error);
                };
                let response_parameters = [("error", *code), ("error_description", description)];
                return Ok(see_other(&self.client_url(&redirect, state, response_parameters)));
            }
        };

        let has_checkboxes = !self.server.runtime.catalog.settings.scopes.is_empty();
        let pending = PendingAuthorization {
            id: Uuid::now_v7(),
            expires_at: add_duration(self.now(), CONSENT_LIFETIME),
            client_id: client_id.to_owned(),
            client_name: client.name.clone(),
            redirect: redirect.as_str().to_owned(),
            state: state.map(str::to_owned),
            challenge: challenge.to_owned(),
            code: Some(SecretKind::Code.generate()?),
            subject: Subject::new(&offers, has_checkboxes),
        };
        self.consent_page(Consent {
            client: client.name,
            publisher: document.and_then(|url| url.host_str().map(str::to_owned)),
            destination: redirect.destination(),
            permissions: self.describe_scopes(&offers.scopes),
            has_checkboxes,
            offers,
            request: pending.encrypt(&self.auth_server.consent_cipher, &user_key)?,
            csrf_token: self.exchange.web.csrf_token(caller.user().ok_or(ErrorCause::Denied)?)?,
        })
    }

    /// Counts the request against the user's rate limit, and returns the user's key. Fails unless
    /// the caller has a session, because a token must not be able to approve a client.
    pub(super) async fn count_attempt(&self, caller: &Caller<A>) -> Result<String> {
        let user_key = caller.session_user_key().ok_or(ErrorCause::Denied)?;
        let counter = format!("authorizations of {user_key}");
        self.auth_server.attempts.check(&self.server.runtime, counter).await?;
        Ok(user_key)
    }

    /// Returns the request's redirect URI, if the client registered it and the app allows it. A
    /// client that has registered only one redirect URI may omit the parameter.
    fn validate_redirect(&self, client: &Client, parameters: &Parameters) -> Result<Redirect> {
        let not_allowed = || refusal("enact-consent-unknown-redirect");

        let named = parameters.optional("redirect_uri").map_err(|_| not_allowed())?;
        let sole = client.redirects.first().filter(|_| client.redirects.len() == 1);
        let uri = named.or(sole.map(String::as_str)).ok_or_else(not_allowed)?;
        let redirect = Redirect::parse(uri).map_err(|_| not_allowed())?;

        let is_registered = client.redirects.iter().any(|registered| redirect.matches(registered));
        if !is_registered || !self.auth_server.settings.allows(&redirect) {
            return Err(not_allowed());
        }
        Ok(redirect)
    }

    /// Validates the remaining parameters of an authorization request. Returns the PKCE challenge,
    /// and the MCP URLs that the consent page offers.
    async fn validate_request<'p>(
        &self,
        caller: &Caller<A>,
        parameters: &'p Parameters,
    ) -> Result<(&'p str, Offers)> {
        parameters.optional("state")?;
        if parameters.required("response_type")? != "code" {
            return Err(oauth_error("unsupported_response_type", "response_type must be code."));
        }
        let challenge = code_challenge(parameters)?;
        let catalog = &self.server.runtime.catalog;
        let requested =
            RequestedScopes::parse(parameters.optional("scope")?, &catalog.settings.scopes);

        let Some(resource) = self.resource(parameters)? else {
            let offers = self.all_offers(caller, &requested).await?;
            return Ok((challenge, offers.ok_or_else(scope::unavailable)?));
        };

        let invalid_target =
            || oauth_error("invalid_target", "resource must be an MCP URL of this host.");
        let target =
            self.server.target_of(self.request(), Some(resource)).ok_or_else(invalid_target)?;
        let available = AvailableScopes::at(&target, catalog);
        let scopes = requested.select_from(&available).ok_or_else(scope::unavailable)?;
        Ok((challenge, Offers::only(self.offer(caller, &target, scopes).await?)))
    }

    /// Returns the URL at which the browser returns to the client. It has the given parameters, the
    /// client's `state` and the issuer (RFC 9207).
    pub(super) fn client_url<const N: usize>(
        &self,
        redirect: &Redirect,
        state: Option<&str>,
        response_parameters: [(&str, &str); N],
    ) -> String {
        let state = state.map(|state| ("state", state));
        let issuer = self.issuer();

        let query = response_parameters.into_iter().chain(state).chain([("iss", issuer.as_str())]);
        redirect.with(query)
    }
}

/// Returns the PKCE challenge, without the base64 padding that some clients leave on it. Fails
/// unless the challenge uses the `S256` method.
fn code_challenge(parameters: &Parameters) -> Result<&str> {
    let challenge = parameters.required("code_challenge")?.trim_end_matches('=');
    let is_sha256_digest =
        BASE64_URL_SAFE_NO_PAD.decode(challenge).is_ok_and(|bytes| bytes.len() == 32);

    let method = parameters.optional("code_challenge_method")?.unwrap_or("plain");
    if !method.eq_ignore_ascii_case("S256") || !is_sha256_digest {
        return Err(oauth_error("invalid_request", "code_challenge must be made with S256."));
    }
    Ok(challenge)
}

/// Returns an error with status 400, whose code and text are those of the given Fluent message.
pub(super) fn refusal(message_id: &'static str) -> Error {
    Refusal::new(message_id, message_id).status(400).into()
}
