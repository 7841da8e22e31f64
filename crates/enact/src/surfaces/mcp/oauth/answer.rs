//! Handles the user's answer to a consent page. Only the first answer to a page counts.

use axum::body::Body;
use axum::response::Response;
use sea_query::ExprTrait;
use serde_json::Value;

use super::OAuthRequest;
use super::authorize::{ACCESS_DENIED, refusal};
use super::connection::with_retrying_transaction;
use super::offer::{Offer, Offers};
use super::pending::{CONSENT_LIFETIME, PendingAuthorization, Subject};
use super::redirect::Redirect;
use super::scope::{self, AvailableScopes};
use super::secret::{SecretKind, add_duration};
use crate::base::crypto::secret::hash;
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::db::Access;
use crate::db::handle::Db;
use crate::features::connections::store::{self, ConnectionRow, SecretRow, ended_by, with_id};
use crate::web::authentication::RequiredAuth;
use crate::web::browser::{is_navigation, see_other};
use crate::web::exchange::ReceivedRequest;

/// The value of the Allow button on a page that has checkboxes.
///
/// A browser sends nothing for an unticked box. This value tells a form in which every box was
/// unticked from a form that never had any, whose decision is `allow`.
const ALLOW_TICKED: &str = "allow-ticked";

/// A submitted consent form, which was shown to the same user who submitted it.
struct Answer<A: App> {
    caller: Caller<A>,
    user_key: String,
    pending: PendingAuthorization,
    redirect: Redirect,
    is_allowed: bool,
    /// The MCP URL that the user selected from the page's list.
    resource: Option<String>,
    /// The MCP URL or the route key that the user typed.
    address: Option<String>,
    /// The scopes that the user left ticked, or `None` if the form had no checkboxes.
    ticked: Option<Vec<String>>,
}

impl<A: App> Answer<A> {
    /// Returns the `offered` scopes that the user has not unticked. Fails if there are none.
    fn approved_among(&self, offered: &str) -> Result<String> {
        let is_ticked = |scope: &&str| {
            self.ticked.as_ref().is_none_or(|ticked| ticked.iter().any(|it| it == scope))
        };
        scope::join(offered.split(' ').filter(is_ticked))
            .ok_or_else(|| refusal("enact-consent-nothing-ticked"))
    }
}

impl<A: App> OAuthRequest<'_, A> {
    /// Handles the consent page's form. Redirects to the client with an authorization code if the
    /// user allowed the request, and with `access_denied` otherwise.
    pub(super) async fn submit_consent(&mut self, body: Body) -> Result<Response> {
        let answer = self.read_answer(body).await?;
        let Answer { pending, redirect, .. } = &answer;
        let state = pending.state.as_deref();

        let denial_url = self.client_url(redirect, state, ACCESS_DENIED);
        self.visitor.cancel_url = Some(denial_url.clone());

        // This comes first, so that no later check reports a failure for an app that is connected.
        if let Some(connection) = self.connection_from(pending).await? {
            return self.respond_when_connected(&answer, &connection).await;
        }
        if self.now() >= pending.expires_at {
            return Err(stale_page_error());
        }

        if !answer.is_allowed {
            self.deny(pending).await?;
        } else if let Some(code) = self.allow(&answer).await? {
            return Ok(see_other(&self.client_url(redirect, state, [("code", &code)])));
        }

        // A simultaneous answer may have created the connection in the meantime.
        match self.connection_from(pending).await? {
            Some(connection) => self.respond_when_connected(&answer, &connection).await,
            None if answer.is_allowed => Err(stale_page_error()),
            None => Ok(see_other(&denial_url)),
        }
    }

    /// Authenticates the request and reads its form. Fails unless the form is from a page that was
    /// shown to the signed-in user.
    async fn read_answer(&mut self, body: Body) -> Result<Answer<A>> {
        let received = self.exchange.authenticate_and_read(RequiredAuth::User, body).await;
        let ReceivedRequest { authenticated, input, memory: _memory, .. } = match received {
            Ok(received) => received,
            Err(error) => return Err(self.identify_after(error).await.into()),
        };
        drop(authenticated.auth_transaction);

        let caller = authenticated.caller;
        self.visitor.identify(&self.server.runtime, &caller).await?;
        let user_key = self.count_attempt(&caller).await?;

        let fields = input(&self.server.runtime.limits).map_err(ErrorCause::Unreadable)?.fields;
        let field = |name: &str| {
            let value = fields.get(name)?.as_str()?.trim();
            (!value.is_empty()).then_some(value)
        };

        let cipher = &self.auth_server.consent_cipher;
        let pending = field("request")
            .and_then(|encrypted| PendingAuthorization::decrypt(encrypted, cipher, &user_key))
            .ok_or_else(|| refusal("enact-consent-other-account"))?;

        let decision = field("decision");
        let ticked = match fields.get("scope") {
            Some(sent) => Some(texts_of(sent)),
            None => (decision == Some(ALLOW_TICKED)).then(Vec::new),
        };

        Ok(Answer {
            redirect: Redirect::parse(&pending.redirect).map_err(|_| stale_page_error())?,
            is_allowed: matches!(decision, Some("allow" | ALLOW_TICKED)),
            ticked,
            resource: field("resource").map(str::to_owned),
            address: field("address").map(str::to_owned),
            caller,
            user_key,
            pending,
        })
    }

    /// Finds out who is signed in if `error` is a failed CSRF check, so that the error page can name
    /// them. That check is the first to fail when a page was shown to another user.
    async fn identify_after(&mut self, error: CallError) -> CallError {
        if matches!(error.cause(), ErrorCause::Rejected(Rejection::Csrf))
            && let Ok(current) = self.exchange.incoming.authenticate(RequiredAuth::User).await
        {
            drop(current.auth_transaction);
            // The page has to report the first error, and can do so without the account's label.
            self.visitor.identify(&self.server.runtime, &current.caller).await.ok();
        }
        error
    }

    /// Creates the connection, and returns its authorization code. Returns `None` if the page has
    /// already been answered.
    async fn allow(&self, answer: &Answer<A>) -> Result<Option<String>> {
        let pending = &answer.pending;

        // The choice is checked before the page is marked as answered, so that a user who made an
        // invalid choice can go back and correct it.
        let chosen = self.chosen_offer(answer).await?;

        let now = self.now();
        let connection = &ConnectionRow {
            id: pending.id.to_string(),
            user_key: answer.user_key.clone(),
            client_id: pending.client_id.clone(),
            resource: chosen.resource,
            redirect: pending.redirect.clone(),
            scopes: chosen.scopes,
            client_name: pending.client_name.clone(),
            tenant_key: chosen.tenant_key,
            created_at: now,
            last_used_at: now,
            ends_at: add_duration(now, SecretKind::Code.lifetime()),
        };
        let code = &pending.code.clone().map_or_else(|| SecretKind::Code.generate(), Ok)?;

        // The second click of a double click aborts the first request at any point. With one
        // transaction, the second request finds either no answer or a complete connection.
        let connecting = with_retrying_transaction(&self.server.runtime, |db| async move {
            if !mark_as_answered::<A>(&db, pending).await? {
                return Ok(None);
            }
            self.create_connection(&db, connection, code, &pending.challenge).await?;
            Ok(Some(code.clone()))
        });
        connecting.await
    }

    /// Marks the page as answered, so that it can no longer be allowed.
    async fn deny(&self, pending: &PendingAuthorization) -> Result<()> {
        let denying = with_retrying_transaction(&self.server.runtime, |db| async move {
            mark_as_answered::<A>(&db, pending).await.map(drop)
        });
        denying.await
    }

    /// Returns the connection that an earlier answer to this page created, unless it has ended.
    async fn connection_from(
        &self,
        pending: &PendingAuthorization,
    ) -> Result<Option<ConnectionRow>> {
        let db = Db::autocommit(&self.server.runtime.database, Access::Read);
        let is_active = with_id(&pending.id.to_string()).and(ended_by(self.now()).not());
        Ok(store::list(&db, is_active).await?.pop())
    }

    /// Responds to a further answer to a page that has already created `connection`. This stores
    /// nothing.
    ///
    /// A browser that submits a form twice discards the first response, so the client may never
    /// have got its code. If the browser repeats the same answer while the code is unused, it gets
    /// the same redirect again.
    async fn respond_when_connected(
        &self,
        answer: &Answer<A>,
        connection: &ConnectionRow,
    ) -> Result<Response> {
        let Answer { pending, redirect, .. } = answer;
        let is_connected =
            |it: Offer| it.resource == connection.resource && it.scopes == connection.scopes;
        let is_same_answer =
            answer.is_allowed && self.chosen_offer(answer).await.is_ok_and(is_connected);

        if let Some(code) = &pending.code
            && is_same_answer
            && is_navigation(self.request())
            && self.is_unused(code).await?
        {
            let state = pending.state.as_deref();
            return Ok(see_other(&self.client_url(redirect, state, [("code", code)])));
        }
        self.already_connected_page()
    }

    /// Returns whether an authorization code is stored, and has not been exchanged for tokens.
    async fn is_unused(&self, code: &str) -> Result<bool> {
        let db = Db::autocommit(&self.server.runtime.database, Access::Read);
        let found = SecretKind::Code.find(&db, code).await?;
        Ok(found.is_some_and(|found| found.secret.used_at.is_none()))
    }

    /// Returns the offer that the user chose, with only the scopes that they left ticked, if the user
    /// may still connect a client to it.
    async fn chosen_offer(&self, answer: &Answer<A>) -> Result<Offer> {
        let offers = match &answer.pending.subject {
            Subject::One(offer) => return self.recheck_offer(answer, offer).await,
            Subject::Choice(offers) | Subject::WithCheckboxes { with_checkboxes: offers } => offers,
        };

        match (offers.sole(), &answer.address) {
            (Some(offer), _) => self.recheck_offer(answer, offer).await,
            (None, Some(typed)) if offers.is_incomplete => {
                self.check_typed_url(answer, typed, &offers.scopes).await
            }
            (None, _) => {
                self.recheck_offer(answer, selected(offers, answer.resource.as_deref())?).await
            }
        }
    }

    /// Checks that an offer is still valid. Since the page was shown, the user may have left the
    /// tenant, or the tenant's route key may have passed to another tenant.
    async fn recheck_offer(&self, answer: &Answer<A>, shown: &Offer) -> Result<Offer> {
        let target = self
            .server
            .target_of(self.request(), Some(&shown.resource))
            .ok_or_else(stale_page_error)?;
        let scopes = answer.approved_among(&shown.scopes)?;
        let current = self.offer(&answer.caller, &target, scopes).await?;

        if current.tenant_key != shown.tenant_key {
            return Err(stale_page_error());
        }
        Ok(current)
    }

    /// Checks an MCP URL that the user typed, and returns the offer for it. The offer has no scope
    /// beyond those in `shown`, which the page displayed.
    async fn check_typed_url(&self, answer: &Answer<A>, typed: &str, shown: &str) -> Result<Offer> {
        let catalog = &self.server.runtime.catalog;
        let target = self.typed_target(typed).ok_or_else(bad_choice_error)?;
        let offered =
            AvailableScopes::at(&target, catalog).among(shown).ok_or_else(bad_choice_error)?;

        match self.offer(&answer.caller, &target, answer.approved_among(&offered)?).await {
            Err(error) if matches!(error.cause(), ErrorCause::NotFound) => Err(bad_choice_error()),
            offer => Ok(offer?),
        }
    }
}

/// Records that a consent page has been answered, and returns `false` if it had been already.
///
/// The record is a row with a unique key. Of two simultaneous answers, one therefore fails with a
/// conflict, and finds the row when its transaction is retried.
async fn mark_as_answered<A: App>(db: &Db<A::Db>, pending: &PendingAuthorization) -> Result<bool> {
    let key = hash(&pending.id.to_string());
    if store::has_secret(db, &key).await? {
        return Ok(false);
    }

    let row = SecretRow {
        kind: "answer".to_owned(),
        abilities: String::new(),
        challenge: None,
        // The row outlives the page, because a node whose clock is behind accepts the page for
        // longer.
        expires_at: add_duration(pending.expires_at, CONSENT_LIFETIME),
        used_at: None,
    };
    store::insert_secret(db, key, "", row).await?;
    Ok(true)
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

/// Returns the values of a form's field, which is a list only if the form has it several times.
fn texts_of(field: &Value) -> Vec<String> {
    let values = field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice);
    values.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn stale_page_error() -> Error {
    refusal("enact-consent-stale")
}

fn bad_choice_error() -> Error {
    refusal("enact-consent-bad-choice")
}
