//! Authenticates an HTTP request, by turning its bearer token or session into a [`Caller`]. Every
//! HTTP-based surface uses this.

use std::borrow::Cow;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use axum::extract::{FromRequestParts, RawPathParams};
use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use http::header;
use http::request::Parts;
use percent_encoding::percent_decode;
use uuid::Uuid;

use super::body::{BufferedBody, UnreadBody};
use super::load_shedding::{Counted, LoadShedder};
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::service_down::ServiceDown;
use crate::base::error::{Error, Result};
use crate::base::metrics;
use crate::base::translations::locale::Locale;
use crate::base::translations::localizer::Localizer;
use crate::core::app::App;
use crate::core::auth_transaction::{AuthTransaction, UserLookup};
use crate::core::caller::Caller;
use crate::core::credential::Credential;
use crate::core::restrictions::Restrictions;
use crate::core::runtime::{Runtime, catch_panics};
use crate::core::surface::Surface;
use crate::core::tenant::Tenant;
use crate::core::tokens::{self, Tokens};
use crate::db::Access;
use crate::db::transaction::Transaction;

/// The header in which a page names the user for whom it was made, by their percent-encoded key.
const EXPECTED_USER: &str = "x-expected-user";

/// The head of an HTTP request, with what is needed to authenticate it and to localize its errors.
pub(crate) struct IncomingRequest<'a, A: App> {
    pub(crate) runtime: &'a Arc<Runtime<A>>,
    pub(crate) request: Parts,
    /// The request id, which is sent back in the `X-Request-Id` header.
    pub(crate) id: Uuid,
    /// The route's path parameters. This is `None` if a parameter is not UTF-8, in which case the
    /// path cannot name anything that exists.
    pub(crate) parameters: Option<Vec<(String, String)>>,
    /// The languages for the response, in order of preference. These come from `Accept-Language` at
    /// first. After authentication, the user's own language comes before them.
    locales: Vec<Locale>,
    /// A replacement for the usual token look-up. A surface sets this when it recognizes the
    /// request's bearer token as a kind that only that surface accepts.
    pub(crate) token_verifier: Option<TokenVerifier<A>>,
    /// The surface and the action under which a rejection of this request appears in the metrics.
    pub(crate) surface: Surface,
    pub(crate) action: Option<&'a str>,
    /// Counts this request as in progress, once load shedding has admitted it.
    admission: Option<Counted<'a>>,
}

/// A function that returns the caller for one request's bearer token, or `None` if the token is not
/// valid.
pub(crate) type TokenVerifier<A> = Box<
    dyn for<'a> Fn(&'a UserLookup<A>) -> BoxFuture<'a, Result<Option<Caller<A>>>> + Send + Sync,
>;

/// The weakest credential that a route accepts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RequiredAuth {
    /// The route accepts anonymous callers.
    Optional,
    /// The route needs a user, with either a session or a token.
    User,
    /// The route needs a token, and ignores sessions.
    Token,
}

/// The result of authenticating a request.
pub(crate) struct Authenticated<A: App> {
    pub(crate) caller: Caller<A>,
    /// The read transaction that authentication used, which the call can continue to use.
    pub(crate) auth_transaction: AuthTransaction<A>,
}

impl<'a, A: App> IncomingRequest<'a, A> {
    pub(crate) async fn new(runtime: &'a Arc<Runtime<A>>, mut request: Parts) -> Self {
        let parameters = RawPathParams::from_request_parts(&mut request, &()).await.ok();
        let parameters = parameters
            .map(|all| all.iter().map(|(name, value)| (name.into(), value.into())).collect());

        let locales = accepted_locales(&request);
        Self {
            runtime,
            request,
            id: Uuid::now_v7(),
            parameters,
            locales,
            token_verifier: None,
            surface: Surface::Http,
            action: None,
            admission: None,
        }
    }

    /// Returns the value of a path parameter. If nested routers repeat the name, the last one wins.
    pub(crate) fn parameter(&self, name: &str) -> Option<&str> {
        let mut parameters = self.parameters.iter().flatten();
        parameters.rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Creates an error that has this request's id and language.
    pub(crate) fn error(&self, stop: ErrorCause) -> CallError {
        CallError::new(stop, self.localizer(), self.id)
    }

    /// Converts an internal error to the error that the caller sees. An unexpected failure is also
    /// logged.
    pub(crate) fn to_call_error(&self, error: Error) -> CallError {
        if let Some(earlier) = error.downcast_ref::<CallError>() {
            let error = self.error(earlier.cause().clone());
            return error.with_outage(earlier.outage()).with_counted(earlier.is_counted());
        }

        match self.request.method.is_safe() || error.downcast_ref::<ServiceDown>().is_some() {
            true => self.error_before_any_change(error),
            false => self.error(self.runtime.classify_error(error, self.id)),
        }
    }

    /// Works like [`to_call_error`](Self::to_call_error), for a request that has certainly not changed
    /// anything yet. Only such a request can report an outage.
    pub(crate) fn error_before_any_change(&self, error: Error) -> CallError {
        self.runtime.mark_if_outage(self.error(self.runtime.classify_error(error, self.id)))
    }

    /// Counts a request that has ended with `error`, unless the pipeline has counted it.
    ///
    /// A route that runs no action, such as the change feed, counts only the errors that it has in common
    /// with the routes of actions.
    pub(crate) fn count_rejection(&self, error: &CallError) {
        let is_about_the_request =
            matches!(error.cause(), ErrorCause::Rejected(_) | ErrorCause::Failed(_));

        if !error.is_counted() && (self.action.is_some() || is_about_the_request) {
            let action = self.action.unwrap_or(metrics::UNKNOWN);
            metrics::CALLS.add([action, self.surface.as_str(), error.outcome_label()], 1);
        }
    }

    pub(crate) fn localizer(&self) -> Localizer {
        self.runtime.translations.localizer(&self.locales)
    }

    pub(crate) fn rejection(&self, rejection: Rejection) -> CallError {
        self.error(ErrorCause::Rejected(rejection))
    }

    /// Runs one of the app's hooks, and treats its errors and panics like those of an action. The request
    /// must not have changed anything yet.
    pub(crate) fn run_hook<T>(
        &self,
        hook: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T, CallError>> {
        catch_panics(hook).map_err(|error| self.error_before_any_change(error))
    }

    /// Finds the request's caller, or fails if the request lacks the credential that `needs` asks
    /// for.
    ///
    /// Also rejects the request if too many calls are already waiting for a database connection.
    pub(crate) async fn authenticate(
        &mut self,
        needs: RequiredAuth,
    ) -> Result<Authenticated<A>, CallError> {
        // Load is shed only at this point, so that an accepted call is never dropped halfway
        // through.
        self.admission = Some(self.admit().await?);

        let transaction = Transaction::lazy(&self.runtime.database, Access::Read);
        if let Some(route_key) = self.tenant_in_path() {
            transaction.guess_tenant(route_key);
        }

        let db = transaction.db().across_tenants().innermost();
        let users = UserLookup::new(db.duplicate(), self.tenant_in_path());
        let lookup =
            Restrictions::current().reading().scope(db.scope(self.find_caller(&users, needs)));
        let mut caller = self.run_hook(self.runtime.with_call_deadline(pin!(lookup))).await?;

        caller.host = self.request.headers.get(header::HOST).cloned();
        caller.accepted_locales = accepted_locales(&self.request);
        caller.has_safe_method = self.request.method.is_safe();
        caller.request_id = Some(self.id);
        self.locales = caller.locales();

        let auth_transaction = AuthTransaction { transaction, member: users.into_member() };
        Ok(Authenticated { caller, auth_transaction })
    }

    /// Fails if the server is too busy for another request to this request's tenant.
    async fn admit(&self) -> Result<Counted<'a>, CallError> {
        let runtime = self.runtime;
        let tenant = match self.tenant_in_path() {
            Some(route_key) => Some(Cow::Borrowed(route_key)),
            // If the hook panics, the step that needs the tenant reports that.
            None => {
                catch_panics(async { Ok(A::Tenant::route_key_of(&runtime.app, &self.request)) })
                    .await
                    .unwrap_or_default()
                    .map(Cow::Owned)
            }
        };

        let shedder: &LoadShedder = runtime.state.require();
        let admission = shedder.admit(tenant.as_deref(), runtime.database.waiting_calls()).await;
        admission.ok_or_else(|| self.rejection(Rejection::Overloaded))
    }

    /// Returns the tenant's route key, if the path has one.
    fn tenant_in_path(&self) -> Option<&str> {
        // The parameter is called `tenant` in the default paths of MCP.
        let names = [<A::Tenant as Tenant<A>>::NAME, "tenant"];
        names.into_iter().find_map(|name| self.parameter(name))
    }

    /// Reads the body of an authenticated request.
    ///
    /// If the body has not fully arrived, this releases the database connection while it waits. It
    /// then authenticates the request again, so that a client cannot use a slow body to keep a
    /// credential working after it has been revoked.
    pub(crate) async fn receive(
        &mut self,
        needs: RequiredAuth,
        authenticated: Authenticated<A>,
        body: UnreadBody,
    ) -> Result<(Authenticated<A>, BufferedBody), CallError> {
        let runtime = self.runtime;
        // All anonymous callers use one share of the memory, because one client could pose as any
        // number of them.
        let owner = authenticated.caller.actor().unwrap_or_default();

        let mut receiving =
            pin!(body.receive_within(runtime.state.require(), &owner, &runtime.limits));
        if let Poll::Ready(received) = futures_util::poll!(&mut receiving) {
            return Ok((authenticated, received.map_err(|rejection| self.rejection(rejection))?));
        }

        drop(authenticated);
        let buffered = receiving.await.map_err(|rejection| self.rejection(rejection))?;
        Ok((self.authenticate(needs).await?, buffered))
    }

    /// Warns if one of the app's own credentials names a scope that does not exist. That may be a
    /// misspelt restriction, such as `team:7` for `tenant:7`.
    fn warn_about_unknown_abilities(&self, caller: &Caller<A>) {
        let catalog = &self.runtime.catalog;
        if let Some(unknown) = catalog.unknown_ability_in(&caller.grants) {
            self.runtime.warnings.once(format!(
                "`App::credential` returned an ability that neither allows nor restricts anything: {}",
                catalog.describe_unknown_ability(unknown)
            ));
        }
    }

    /// Looks the caller up by token or by the app's own credential, and otherwise by session.
    async fn find_caller(&self, users: &UserLookup<A>, needs: RequiredAuth) -> Result<Caller<A>> {
        let (app, request, db) = (&self.runtime.app, &self.request, &users.db);
        let bearer = bearer(request);
        let credential = match bearer.filter(|secret| tokens::has_enact_prefix(secret)) {
            _ if let Some(check) = &self.token_verifier => check(users).await?,
            Some(secret) => {
                Tokens::new(self.runtime, db.duplicate()).authenticate(secret, users).await?
            }
            None => {
                let credential = app.credential(db, request).await?.map(Credential::into_caller);
                credential.inspect(|caller| self.warn_about_unknown_abilities(caller))
            }
        };

        let unauthenticated = ErrorCause::Rejected(Rejection::Unauthenticated);
        let caller = match credential {
            Some(caller) => caller,
            // A request with an invalid token must not fall back to its session cookie, or to being
            // an anonymous caller.
            None if bearer.is_some() || needs == RequiredAuth::Token => {
                return Err(unauthenticated.into());
            }
            None => app.session(db, request).await?.map_or_else(Caller::guest, Caller::session),
        };
        check_expected_user(request, caller.actor()).map_err(ErrorCause::Rejected)?;

        match caller.user.clone() {
            Some(user) => Ok(caller.with_facts(app.facts(db, request, &user).await?)),
            None if needs == RequiredAuth::Optional => {
                Ok(caller.with_guest_id(&app.guest_id(request).unwrap_or_default()))
            }
            None => Err(unauthenticated.into()),
        }
    }
}

/// Rejects a request that expects another user than the one whose key is `user_key`.
///
/// All tabs of a browser share one session cookie. After another user has signed in, only this
/// header shows that an old tab is still the first user's page.
fn check_expected_user(request: &Parts, user_key: Option<String>) -> Result<(), Rejection> {
    for expected in request.headers.get_all(EXPECTED_USER) {
        let user_key = user_key.as_ref().ok_or(Rejection::Unauthenticated)?;
        if !percent_decode(expected.as_bytes()).eq(user_key.bytes()) {
            return Err(Rejection::UserChanged);
        }
    }
    Ok(())
}

/// Returns the request's bearer token. A token that is not UTF-8 is returned as the empty string,
/// so that it counts as invalid and not as missing.
pub(crate) fn bearer(request: &Parts) -> Option<&str> {
    request.headers.get_all(header::AUTHORIZATION).iter().find_map(|value| {
        let (scheme, token) = value.as_bytes().trim_ascii().split_at_checked("bearer".len())?;
        scheme.eq_ignore_ascii_case(b"bearer").then(|| str::from_utf8(token).unwrap_or("").trim())
    })
}

/// Returns the languages in the request's `Accept-Language` header.
fn accepted_locales(request: &Parts) -> Vec<Locale> {
    let header = request.headers.get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok());
    header.map(Locale::accepted).unwrap_or_default()
}
