//! The authorization endpoint, which shows the consent page and handles the user's decision.

use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::OAuthRequest;
use super::client::{Client, document_url};
use super::client_auth::unknown_client;
use super::offer::{Offer, Offers};
use super::page::Consent;
use super::protocol::{OAuthError, Parameters, oauth_error};
use super::redirect::Redirect;
use super::scope::{self, RequestedScopes};
use super::secret::{SecretKind, add_duration};
use crate::base::crypto::secret::hash;
use crate::base::error::call_error::ErrorCause;
use crate::base::error::refusal::Refusal;
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::db::Access;
use crate::db::handle::Db;
use crate::features::connections::store::{self, ConnectionRow, SecretRow};
use crate::web::authentication::RequiredAuth;
use crate::web::browser::see_other;
use crate::web::exchange::ReceivedRequest;

/// How long the user has to answer a consent page.
const CONSENT_LIFETIME: Duration = Duration::from_mins(30);

/// The authorization request that one consent page asks about. It is stored in a hidden field of
/// the page, encrypted so that only the user who was shown the page can submit it.
#[derive(Deserialize, Serialize)]
struct PendingAuthorization {
    /// The id of the connection that is created if the user approves.
    id: Uuid,
    /// When the page expires, in milliseconds since the Unix epoch.
    expires_at: i64,
    client_id: String,
    client_name: Option<String>,
    redirect: String,
    state: Option<String>,
    /// The PKCE code challenge.
    challenge: String,
    #[serde(flatten)]
    subject: Subject,
}

/// The MCP URL that the user is asked to approve, or the URLs among which the user must choose.
///
/// Nodes that run Enact's first release can deserialize only `One`. They treat a page with a choice
/// as expired, so they never ignore what the user chose.
#[derive(Deserialize, Serialize)]
#[serde(untagged)]
enum Subject {
    One(Offer),
    Choice(Offers),
}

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
        let user_key = self.count_attempt(&caller).await?;
        let client = match &document {
            Some(url) => self.client_from_document(url).await,
            None => registered,
        };
        let client = client.ok_or_else(unknown_client)?;
        let redirect = self.validate_redirect(&client, &parameters)?;

        // The redirect URI has been validated, so from here on an error may be sent to the client.
        let state = parameters.optional("state").unwrap_or_default();
        let (challenge, offers) = match self.validate_request(&caller, &parameters).await {
            Ok(validated) => validated,
            Err(error) => {
                let Some(OAuthError { code, description }) = error.downcast_ref() else {
                    return Err(error);
                };
                let response_parameters = [("error", *code), ("error_description", description)];
                return Ok(self.redirect_to_client(&redirect, state, response_parameters));
            }
        };

        let pending = PendingAuthorization {
            id: Uuid::now_v7(),
            expires_at: add_duration(self.now(), CONSENT_LIFETIME),
            client_id: client_id.to_owned(),
            client_name: client.name.clone(),
            redirect: redirect.as_str().to_owned(),
            state: state.map(str::to_owned),
            challenge: challenge.to_owned(),
            subject: match offers.sole() {
                Some(offer) => Subject::One(offer.clone()),
                None => Subject::Choice(offers.clone()),
            },
        };
        self.consent_page(Consent {
            client: client.name,
            publisher: document.and_then(|url| url.host_str().map(str::to_owned)),
            destination: redirect.destination(),
            offers,
            request: self
                .auth_server
                .consent_cipher
                .encrypt(&serde_json::to_vec(&pending)?, &user_key)?,
            csrf_token: self.exchange.web.csrf_token(caller.user().ok_or(ErrorCause::Denied)?)?,
        })
    }

    /// Handles the consent page's form. Redirects to the client with an authorization code if the
    /// user allowed the request, and with `access_denied` otherwise.
    pub(super) async fn submit_consent(&mut self, body: Body) -> Result<Response> {
        let ReceivedRequest { authenticated, input, memory: _memory, .. } =
            self.exchange.authenticate_and_read(RequiredAuth::User, body).await?;
        drop(authenticated.auth_transaction);
        let caller = authenticated.caller;
        let user_key = self.count_attempt(&caller).await?;

        let fields = input(&self.server.runtime.limits).map_err(ErrorCause::Unreadable)?.fields;
        let field = |name: &str| {
            let value = fields.get(name)?.as_str()?.trim();
            (!value.is_empty()).then_some(value)
        };

        let decrypted = field("request")
            .and_then(|encrypted| self.auth_server.consent_cipher.decrypt(encrypted, &user_key));
        let pending =
            decrypted.and_then(|bytes| serde_json::from_slice::<PendingAuthorization>(&bytes).ok());
        let pending = pending
            .filter(|pending| self.now() < pending.expires_at)
            .ok_or_else(stale_page_error)?;
        let redirect = Redirect::parse(&pending.redirect).map_err(|_| stale_page_error())?;
        let state = pending.state.as_deref();

        if field("decision") != Some("allow") {
            self.mark_as_answered(&pending).await?;
            return Ok(self.redirect_to_client(&redirect, state, [("error", "access_denied")]));
        }

        // The choice is checked before the page is marked as answered, so that a user who made an
        // invalid choice can go back and correct it.
        let chosen = match (&pending.subject, field("address")) {
            (Subject::One(offer), _) => self.recheck_offer(&caller, offer).await?,
            (Subject::Choice(offers), Some(typed)) if offers.is_incomplete => {
                self.check_typed_url(&caller, typed, &offers.scopes).await?
            }
            (Subject::Choice(offers), _) => {
                self.recheck_offer(&caller, selected(offers, field("resource"))?).await?
            }
        };
        self.mark_as_answered(&pending).await?;

        let now = self.now();
        let connection = ConnectionRow {
            id: pending.id.to_string(),
            user_key,
            client_id: pending.client_id,
            resource: chosen.resource,
            redirect: pending.redirect,
            scopes: chosen.scopes,
            client_name: pending.client_name,
            tenant_key: chosen.tenant_key,
            created_at: now,
            last_used_at: now,
            ends_at: add_duration(now, SecretKind::Code.lifetime()),
        };
        let code = self.create_connection(&connection, &pending.challenge).await?;
        Ok(self.redirect_to_client(&redirect, state, [("code", code.as_str())]))
    }

    /// Counts the request against the user's rate limit, and returns the user's key. Fails unless
    /// the caller has a session, because a token must not be able to approve a client.
    async fn count_attempt(&self, caller: &Caller<A>) -> Result<String> {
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
        let requested = RequestedScopes::parse(parameters.optional("scope")?);

        let Some(resource) = self.resource(parameters)? else {
            let offers = self.all_offers(caller, &requested).await?;
            return Ok((challenge, offers.ok_or_else(scope::unavailable)?));
        };

        let invalid_target =
            || oauth_error("invalid_target", "resource must be an MCP URL of this host.");
        let target =
            self.server.target_of(self.request(), Some(resource)).ok_or_else(invalid_target)?;
        let available = target.scopes(&self.server.runtime.catalog);
        let scopes = requested.select_from(available).ok_or_else(scope::unavailable)?;
        Ok((challenge, Offers::only(self.offer(caller, &target, scopes).await?)))
    }

    /// Checks that an offer is still valid. Since the page was shown, the user may have left the
    /// tenant, or the tenant's route key may have passed to another tenant.
    async fn recheck_offer(&self, caller: &Caller<A>, shown: &Offer) -> Result<Offer> {
        let target = self
            .server
            .target_of(self.request(), Some(&shown.resource))
            .ok_or_else(stale_page_error)?;
        let current = self.offer(caller, &target, shown.scopes.clone()).await?;

        if current.tenant_key != shown.tenant_key {
            return Err(stale_page_error());
        }
        Ok(current)
    }

    /// Checks an MCP URL that the user typed, and returns the offer for it. The offer has no scope
    /// beyond those in `shown`, which the page displayed.
    async fn check_typed_url(&self, caller: &Caller<A>, typed: &str, shown: &str) -> Result<Offer> {
        let target = self.typed_target(typed).ok_or_else(bad_choice_error)?;
        let available = target.scopes(&self.server.runtime.catalog);
        let scopes = RequestedScopes::parse(Some(shown))
            .select_from(available)
            .ok_or_else(bad_choice_error)?;

        match self.offer(caller, &target, scopes).await {
            Err(error) if matches!(error.cause(), ErrorCause::NotFound) => Err(bad_choice_error()),
            offer => Ok(offer?),
        }
    }

    /// Records that a consent page has been answered, by inserting a row with a unique key. Fails
    /// if the row exists, so that only the first answer counts.
    async fn mark_as_answered(&self, pending: &PendingAuthorization) -> Result<()> {
        let db = Db::autocommit(&self.server.runtime.database, Access::Write);
        let id = pending.id.to_string();

        // The row outlives the page, because a node whose clock is behind accepts the page for
        // longer.
        let expires_at = add_duration(pending.expires_at, CONSENT_LIFETIME);
        let row = SecretRow {
            kind: "answer".to_owned(),
            abilities: String::new(),
            challenge: None,
            expires_at,
            used_at: None,
        };

        match store::insert_secret(&db, hash(&id), "", row).await {
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {
                Err(stale_page_error())
            }
            inserted => Ok(inserted?),
        }
    }

    /// Redirects the browser to the client, with the given parameters, the client's `state` and the
    /// issuer (RFC 9207).
    fn redirect_to_client<const N: usize>(
        &self,
        redirect: &Redirect,
        state: Option<&str>,
        response_parameters: [(&str, &str); N],
    ) -> Response {
        let state = state.map(|state| ("state", state));
        let issuer = self.issuer();

        let query = response_parameters.into_iter().chain(state).chain([("iss", issuer.as_str())]);
        see_other(&redirect.with(query))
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

/// Returns the offer that the user selected.
///
/// A browser always sends a selection. A form without one comes from a script, and selects the
/// account-level URL, never a tenant's URL.
fn selected<'a>(offers: &'a Offers, resource: Option<&str>) -> Result<&'a Offer> {
    let is_selected = |offer: &&Offer| match resource {
        Some(resource) => offer.resource == resource,
        None => offer.tenant_key.is_none(),
    };
    offers.listed.iter().find(is_selected).ok_or_else(bad_choice_error)
}

fn stale_page_error() -> Error {
    refusal("enact-consent-stale")
}

fn bad_choice_error() -> Error {
    refusal("enact-consent-bad-choice")
}

/// Returns an error with status 400, whose code and text are those of the given Fluent message.
pub(super) fn refusal(message_id: &'static str) -> Error {
    Refusal::new(message_id, message_id).status(400).into()
}
