//! The authorization endpoint: it shows the consent page, and takes the person's answer.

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
use super::secret::{Kind, after};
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
use crate::web::exchange::Received;

const TIME_TO_ANSWER: Duration = Duration::from_mins(30);

/// All that one consent page asks. It travels in the page, encrypted for the person who was shown it.
#[derive(Deserialize, Serialize)]
struct Asked {
    /// The id of the connection that an approval makes.
    id: Uuid,
    expires_at: i64,
    client_id: String,
    client_name: Option<String>,
    redirect: String,
    state: Option<String>,
    challenge: String,
    #[serde(flatten)]
    subject: Subject,
}

/// Nodes of the first release read only `One`. They treat a page with a choice as expired, and so never
/// ignore what the person chose.
#[derive(Deserialize, Serialize)]
#[serde(untagged)]
enum Subject {
    One(Offer),
    Choice(Offers),
}

impl<A: App> OAuthRequest<'_, A> {
    /// No document is fetched, and no browser is redirected to a client, until the person has signed in.
    pub(super) async fn ask(&mut self) -> Result<Response> {
        let query = self.request().uri.query().unwrap_or_default();
        let parameters = Parameters::parse(query.as_bytes());
        let client_id = parameters.required("client_id").map_err(|_| unknown_client())?;

        // Some clients request this URL themselves, to learn whether they must register again.
        let document = document_url(client_id);
        let registered = match document {
            Some(_) => None,
            None => Some(self.registered_client(client_id).await?.ok_or_else(unknown_client)?),
        };

        let caller = self.exchange.incoming.authenticate(RequiredAuth::User).await?.caller;
        let person = self.count_attempt(&caller).await?;
        let client = match &document {
            Some(url) => self.described_client(url).await,
            None => registered,
        };
        let client = client.ok_or_else(unknown_client)?;
        let redirect = self.redirect_of(&client, &parameters)?;

        // Only from here on may an error go back to the client.
        let state = parameters.optional("state").unwrap_or_default();
        let (challenge, offers) = match self.understand(&caller, &parameters).await {
            Ok(understood) => understood,
            Err(error) => {
                let Some(OAuthError { code, description }) = error.downcast_ref() else {
                    return Err(error);
                };
                let answer = [("error", *code), ("error_description", description)];
                return Ok(self.send_back(&redirect, state, answer));
            }
        };

        let asked = Asked {
            id: Uuid::now_v7(),
            expires_at: after(self.now(), TIME_TO_ANSWER),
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
            request: self.own.requests.encrypt(&serde_json::to_vec(&asked)?, &person)?,
            csrf_token: self.exchange.web.csrf_token(caller.user().ok_or(ErrorCause::Denied)?)?,
        })
    }

    pub(super) async fn answer(&mut self, body: Body) -> Result<Response> {
        let Received { signed_in, input, memory: _memory, .. } =
            self.exchange.authenticate_and_read(RequiredAuth::User, body).await?;
        drop(signed_in.begun);
        let caller = signed_in.caller;
        let person = self.count_attempt(&caller).await?;

        let fields = input(&self.server.runtime.limits).map_err(ErrorCause::Unreadable)?.fields;
        let field = |name: &str| {
            let value = fields.get(name)?.as_str()?.trim();
            (!value.is_empty()).then_some(value)
        };

        let opened = field("request").and_then(|sealed| self.own.requests.decrypt(sealed, &person));
        let asked = opened.and_then(|bytes| serde_json::from_slice::<Asked>(&bytes).ok());
        let asked = asked.filter(|asked| self.now() < asked.expires_at).ok_or_else(stale)?;
        let redirect = Redirect::parse(&asked.redirect).map_err(|_| stale())?;
        let state = asked.state.as_deref();

        if field("decision") != Some("allow") {
            self.take_the_one_answer(&asked).await?;
            return Ok(self.send_back(&redirect, state, [("error", "access_denied")]));
        }

        // A mistake in the choice does not use the page up, so the person can go back and correct it.
        let chosen = match (&asked.subject, field("address")) {
            (Subject::One(offer), _) => self.check_again(&caller, offer).await?,
            (Subject::Choice(offers), Some(typed)) if offers.is_incomplete => {
                self.check_typed(&caller, typed, &offers.scopes).await?
            }
            (Subject::Choice(offers), _) => {
                self.check_again(&caller, selected(offers, field("resource"))?).await?
            }
        };
        self.take_the_one_answer(&asked).await?;

        let now = self.now();
        let connection = ConnectionRow {
            id: asked.id.to_string(),
            user_key: person,
            client_id: asked.client_id,
            resource: chosen.resource,
            redirect: asked.redirect,
            scopes: chosen.scopes,
            client_name: asked.client_name,
            tenant_key: chosen.tenant_key,
            created_at: now,
            last_used_at: now,
            ends_at: after(now, Kind::Code.lifetime()),
        };
        let code = self.connect(&connection, &asked.challenge).await?;
        Ok(self.send_back(&redirect, state, [("code", code.as_str())]))
    }

    /// Counts the request against the person's rate limit, and returns their key. Only a session has
    /// one here, since no token may approve anything.
    async fn count_attempt(&self, caller: &Caller<A>) -> Result<String> {
        let person = caller.session_user_key().ok_or(ErrorCause::Denied)?;
        let counter = format!("authorizations of {person}");
        self.own.attempts.check(&self.server.runtime, counter).await?;
        Ok(person)
    }

    /// A client that has registered only one redirect need not name it.
    fn redirect_of(&self, client: &Client, parameters: &Parameters) -> Result<Redirect> {
        let not_allowed = || refusal("enact-consent-unknown-redirect");

        let named = parameters.optional("redirect_uri").map_err(|_| not_allowed())?;
        let sole = client.redirects.first().filter(|_| client.redirects.len() == 1);
        let uri = named.or(sole.map(String::as_str)).ok_or_else(not_allowed)?;
        let redirect = Redirect::parse(uri).map_err(|_| not_allowed())?;

        let is_registered = client.redirects.iter().any(|own| redirect.matches(own));
        if !is_registered || !self.own.settings.allows(&redirect) {
            return Err(not_allowed());
        }
        Ok(redirect)
    }

    /// Returns the PKCE challenge, and what the page offers.
    async fn understand<'p>(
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

        let foreign = || oauth_error("invalid_target", "resource must be an MCP URL of this host.");
        let target = self.server.target_of(self.request(), Some(resource)).ok_or_else(foreign)?;
        let available = target.scopes(&self.server.runtime.catalog);
        let scopes = requested.among(available).ok_or_else(scope::unavailable)?;
        Ok((challenge, Offers::only(self.offer(caller, &target, scopes).await?)))
    }

    /// Since the page was shown, the person may have left the tenant, or its route key may have passed
    /// to another one.
    async fn check_again(&self, caller: &Caller<A>, shown: &Offer) -> Result<Offer> {
        let target =
            self.server.target_of(self.request(), Some(&shown.resource)).ok_or_else(stale)?;
        let current = self.offer(caller, &target, shown.scopes.clone()).await?;

        if current.tenant_key != shown.tenant_key {
            return Err(stale());
        }
        Ok(current)
    }

    /// A typed URL gets no scope that the page did not show.
    async fn check_typed(&self, caller: &Caller<A>, typed: &str, shown: &str) -> Result<Offer> {
        let target = self.typed_target(typed).ok_or_else(bad_choice)?;
        let available = target.scopes(&self.server.runtime.catalog);
        let scopes = RequestedScopes::parse(Some(shown)).among(available).ok_or_else(bad_choice)?;

        match self.offer(caller, &target, scopes).await {
            Err(error) if matches!(error.stop(), ErrorCause::NotFound) => Err(bad_choice()),
            offer => Ok(offer?),
        }
    }

    /// A page's first answer takes a unique row, so that no second one counts.
    async fn take_the_one_answer(&self, asked: &Asked) -> Result<()> {
        let (db, id) =
            (Db::autocommit(&self.server.runtime.database, Access::Write), asked.id.to_string());
        // It outlasts the page on a node whose clock is behind.
        let expires_at = after(asked.expires_at, TIME_TO_ANSWER);
        let row = SecretRow {
            kind: "answer".to_owned(),
            abilities: String::new(),
            challenge: None,
            expires_at,
            used_at: None,
        };
        match store::insert_secret(&db, hash(&id), "", row).await {
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Err(stale()),
            taken => Ok(taken?),
        }
    }

    fn send_back<const N: usize>(
        &self,
        redirect: &Redirect,
        state: Option<&str>,
        answer: [(&str, &str); N],
    ) -> Response {
        let (state, issuer) = (state.map(|state| ("state", state)), self.issuer());
        see_other(&redirect.with(answer.into_iter().chain(state).chain([("iss", issuer.as_str())])))
    }
}

/// The PKCE challenge, without the padding that some clients leave on it.
fn code_challenge(parameters: &Parameters) -> Result<&str> {
    let challenge = parameters.required("code_challenge")?.trim_end_matches('=');
    let is_a_digest = BASE64_URL_SAFE_NO_PAD.decode(challenge).is_ok_and(|bytes| bytes.len() == 32);

    let method = parameters.optional("code_challenge_method")?.unwrap_or("plain");
    if !method.eq_ignore_ascii_case("S256") || !is_a_digest {
        return Err(oauth_error("invalid_request", "code_challenge must be made with S256."));
    }
    Ok(challenge)
}

/// The offer that the person selected. A browser always sends a selection. An answer without one comes
/// from a script, and is for the account's URL, never for a tenant's.
fn selected<'a>(offers: &'a Offers, resource: Option<&str>) -> Result<&'a Offer> {
    let is_selected = |offer: &&Offer| match resource {
        Some(resource) => offer.resource == resource,
        None => offer.tenant_key.is_none(),
    };
    offers.listed.iter().find(is_selected).ok_or_else(bad_choice)
}

fn stale() -> Error {
    refusal("enact-consent-stale")
}

fn bad_choice() -> Error {
    refusal("enact-consent-bad-choice")
}

pub(super) fn refusal(line: &'static str) -> Error {
    Refusal::new(line, line).status(400).into()
}
