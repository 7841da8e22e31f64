//! The authorization endpoint: it asks the person, and takes their answer.

use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::Visit;
use super::client::document_url;
use super::connection::atomically;
use super::page::Consent;
use super::protocol::{Parameters, Rebuff, rebuff};
use super::redirect::Redirect;
use super::secret::{Kind, after};
use crate::kernel::app::App;
use crate::kernel::caller::Caller;
use crate::kernel::cx::Cx;
use crate::kernel::effect::EffectKind;
use crate::kernel::pipeline;
use crate::kernel::surface::Door;
use crate::kernel::tenant::Tenant;
use crate::mcp::places::Target;
use crate::storage::connection_rows::{self, ConnectionRow, SecretRow};
use crate::storage::db::Db;
use crate::storage::{Access, client_rows};
use crate::web::browser::see_other;
use crate::web::exchange::Received;
use crate::web::sign_in::Needs;
use crate::words::call_error::Stop;
use crate::words::error::{Error, Result};
use crate::words::refusal::Refusal;
use crate::words::secret::hash;

const TIME_TO_ANSWER: Duration = Duration::from_mins(30);
/// How long a client stays registered after its last approval.
const APPROVED: Duration = Duration::from_hours(2 * 366 * 24);

/// All that one consent page asks. The page holds it, sealed for its person.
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
    resource: String,
    tenant_key: Option<String>,
    scopes: String,
}

impl<A: App> Visit<'_, A> {
    /// The person signs in first, so that no stranger can have a document fetched or a browser sent on.
    pub(super) async fn ask(&mut self) -> Result<Response> {
        let caller = self.exchange.arrival.sign_in(Needs::Person).await?.caller;
        let person = person_of(&caller)?;
        self.own
            .attempts
            .spend(&self.server.runtime, format!("authorizations of {person}"))
            .await?;
        let parameters =
            Parameters::parse(self.request().uri.query().unwrap_or_default().as_bytes());

        let (unknown, elsewhere) = (
            || refusal("enact-consent-unknown-client"),
            || refusal("enact-consent-unknown-redirect"),
        );
        let client_id = parameters.required("client_id").map_err(|_| unknown())?;
        let client = self.client(client_id).await?.ok_or_else(unknown)?;
        let sole = Some(&client.redirects).filter(|all| all.len() == 1).and_then(|all| all.first());
        let redirect = parameters
            .optional("redirect_uri")
            .map_err(|_| elsewhere())?
            .or(sole.map(String::as_str));
        let redirect = redirect.and_then(|uri| Redirect::parse(uri).ok());
        let is_its_own = |it: &Redirect| client.redirects.iter().any(|own| it.matches(own));
        let redirect = redirect
            .filter(|it| is_its_own(it) && self.own.settings.allows(it))
            .ok_or_else(elsewhere)?;

        // Only from here on may an error go back to the client.
        let state = parameters.optional("state").unwrap_or_default();
        let (challenge, target, scopes) = match self.understand(&parameters) {
            Ok(understood) => understood,
            Err(error) => {
                let Some(Rebuff { code, description }) = error.downcast_ref() else {
                    return Err(error);
                };
                return Ok(self.send_back(
                    &redirect,
                    state,
                    [("error", *code), ("error_description", description)],
                ));
            }
        };
        let cx = self.enter(caller, &target, &scopes).await?;
        let asked = Asked {
            id: Uuid::now_v7(),
            expires_at: after(self.now(), TIME_TO_ANSWER),
            client_id: client_id.to_owned(),
            client_name: client.name.clone(),
            redirect: redirect.as_str().to_owned(),
            state: state.map(str::to_owned),
            challenge: challenge.to_owned(),
            resource: self.server.url_of(self.request(), &target),
            tenant_key: cx.tenant_key(),
            scopes: scopes.clone(),
        };
        self.consent_page(Consent {
            client: client.name,
            publisher: document_url(client_id).and_then(|url| url.host_str().map(str::to_owned)),
            tenant: cx.tenant().ok().and_then(|tenant| tenant.label()).or(target.route_key),
            destination: redirect.destination(),
            scopes,
            request: self.own.requests.seal(&serde_json::to_vec(&asked)?, &person)?,
            csrf_token: self.exchange.web.csrf_token(cx.user()?)?,
        })
    }

    pub(super) async fn answer(&mut self, body: Body) -> Result<Response> {
        let Received { signed_in, input, memory: _memory, .. } =
            self.exchange.sign_in_and_read(Needs::Person, body).await?;
        drop(signed_in.begun);
        let (person, fields) = (
            person_of(&signed_in.caller)?,
            input(&self.server.runtime.limits).map_err(Stop::Unreadable)?.fields,
        );
        self.own
            .attempts
            .spend(&self.server.runtime, format!("authorizations of {person}"))
            .await?;
        let field = |name| fields.get(name).and_then(|value| value.as_str());
        let opened = field("request").and_then(|sealed| self.own.requests.open(sealed, &person));
        let asked = opened.and_then(|bytes| serde_json::from_slice::<Asked>(&bytes).ok());
        let asked = asked.filter(|asked| self.now() < asked.expires_at).ok_or_else(stale)?;
        let (redirect, state) =
            (Redirect::parse(&asked.redirect).map_err(|_| stale())?, asked.state.as_deref());

        self.take_the_one_answer(&asked).await?;
        if field("decision") != Some("allow") {
            return Ok(self.send_back(&redirect, state, [("error", "access_denied")]));
        }
        let target =
            self.server.target_of(self.request(), Some(&asked.resource)).ok_or_else(stale)?;
        if self.enter(signed_in.caller, &target, &asked.scopes).await?.tenant_key()
            != asked.tenant_key
        {
            return Err(stale());
        }
        let code = self.connect(&asked, person).await?;
        Ok(self.send_back(&redirect, state, [("code", code.as_str())]))
    }

    /// The PKCE challenge, the MCP URL and the scopes.
    fn understand<'p>(&self, parameters: &'p Parameters) -> Result<(&'p str, Target<'_>, String)> {
        parameters.optional("state")?;
        if parameters.required("response_type")? != "code" {
            return Err(rebuff("unsupported_response_type", "response_type must be code."));
        }
        let challenge = parameters.required("code_challenge")?;
        let is_a_digest =
            BASE64_URL_SAFE_NO_PAD.decode(challenge).is_ok_and(|bytes| bytes.len() == 32);
        if parameters.optional("code_challenge_method")? != Some("S256") || !is_a_digest {
            return Err(rebuff("invalid_request", "code_challenge must be made with S256."));
        }
        let target = self.server.target_of(self.request(), parameters.optional("resource")?);
        let target = target
            .ok_or_else(|| rebuff("invalid_target", "resource must be an MCP URL of this host."))?;
        let scopes =
            narrowed(target.scopes(&self.server.runtime.catalog), parameters.optional("scope")?)?;
        Ok((challenge, target, scopes))
    }

    /// A tenant that is unknown and one that is not the person's are both not found.
    async fn enter(&self, caller: Caller<A>, target: &Target<'_>, scopes: &str) -> Result<Cx<A>> {
        let effect = if scopes.contains(EffectKind::Read.ability()) {
            EffectKind::Read
        } else {
            EffectKind::Write
        };
        Ok(pipeline::enter(&self.server.runtime, Door::Own, target.enter(caller), effect).await?)
    }

    /// A page's first answer takes a unique row, so that no second one counts.
    async fn take_the_one_answer(&self, asked: &Asked) -> Result<()> {
        let (db, id) =
            (Db::short(&self.server.runtime.database, Access::Write), asked.id.to_string());
        // It outlasts the page on a node whose clock is behind.
        let expires_at = after(asked.expires_at, TIME_TO_ANSWER);
        let row = SecretRow {
            kind: "answer".to_owned(),
            abilities: String::new(),
            challenge: None,
            expires_at,
            used_at: None,
        };
        match connection_rows::insert_secret(&db, hash(&id), "", row).await {
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Err(stale()),
            taken => Ok(taken?),
        }
    }

    /// Puts a new connection in the place of the old, and gives its code.
    async fn connect(&self, asked: &Asked, user_key: String) -> Result<String> {
        let (now, per_url) = (self.now(), self.own.settings.connection_per_url);
        let slot = &hash(
            &json!([user_key, asked.client_id, per_url.then_some(&asked.resource)]).to_string(),
        );
        let row = &ConnectionRow {
            id: asked.id.to_string(),
            user_key,
            client_id: asked.client_id.clone(),
            resource: asked.resource.clone(),
            redirect: asked.redirect.clone(),
            scopes: asked.scopes.clone(),
            client_name: asked.client_name.clone(),
            tenant_key: asked.tenant_key.clone(),
            created_at: now,
            last_used_at: now,
            ends_at: after(now, Kind::Code.lifetime()),
        };
        let connecting = atomically(&self.server.runtime, |db| async move {
            connection_rows::delete(&db, connection_rows::replaced_by(row, per_url)).await?;
            connection_rows::insert(&db, slot.clone(), row.clone()).await?;
            client_rows::keep_until(&db, &row.client_id, after(now, APPROVED)).await?;
            Kind::Code.issue(&db, &row.id, &row.scopes, Some(&asked.challenge), now).await
        });
        connecting.await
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

/// Those of the `available` scopes that were asked for, or all when none was.
///
/// Clients add scopes of their own accord, such as `offline_access`, so others are passed over.
pub(super) fn narrowed(mut available: Vec<&str>, asked: Option<&str>) -> Result<String> {
    let asked: Vec<_> =
        asked.unwrap_or_default().split_whitespace().filter(|it| *it != "offline_access").collect();
    available.retain(|scope| asked.is_empty() || asked.contains(scope));
    match available.is_empty() {
        true => Err(rebuff("invalid_scope", "None of these scopes can be had here.")),
        false => Ok(available.join(" ")),
    }
}

/// The key of a session's person. No token can approve anything.
fn person_of<A: App>(caller: &Caller<A>) -> Result<String> {
    Ok(caller.actor_of_a_session().ok_or(Stop::Denied)?)
}

fn stale() -> Error {
    refusal("enact-consent-stale")
}

fn refusal(line: &'static str) -> Error {
    Refusal::new(line, line).status(400).into()
}
