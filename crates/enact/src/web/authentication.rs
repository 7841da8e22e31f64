//! From a request's credential to a caller, for every door that speaks HTTP.

use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use axum::extract::{FromRequestParts, RawPathParams};
use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use http::header;
use http::request::Parts;
use uuid::Uuid;

use super::body::{Buffered, Incoming};
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::{Error, Result};
use crate::base::translations::locale::Locale;
use crate::base::translations::localizer::Localizer;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::credential::Credential;
use crate::core::restrictions::Restrictions;
use crate::core::runtime::{Runtime, catch_panics};
use crate::core::tokens::{self, Tokens};
use crate::db::Access;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;

/// Clients that try again at once would otherwise take the processor from the calls that were let in.
const BEFORE_SHEDDING: Duration = Duration::from_millis(200);

/// One request at one door.
pub(crate) struct IncomingRequest<'a, A: App> {
    pub(crate) runtime: &'a Arc<Runtime<A>>,
    pub(crate) request: Parts,
    pub(crate) id: Uuid,
    /// The path's parameters, or `None` if one is not UTF-8 and so names nothing.
    pub(crate) parameters: Option<Vec<(String, String)>>,
    /// The languages to answer in: the request's, and once they are known, the person's first.
    locales: Vec<Locale>,
    /// Set by a door that knows the request's bearer token to be of a kind that only it takes.
    pub(crate) token_verifier: Option<TokenVerifier<A>>,
}

pub(crate) type TokenVerifier<A> =
    Box<dyn Fn(Db<<A as App>::Db>) -> BoxFuture<'static, Result<Option<Caller<A>>>> + Send + Sync>;

/// The weakest credential that a route takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RequiredAuth {
    Nothing,
    User,
    Token,
}

pub(crate) struct SignedIn<A: App> {
    pub(crate) caller: Caller<A>,
    /// The transaction of the look-ups, which the call can go on with.
    pub(crate) begun: Transaction<A::Db>,
}

impl<'a, A: App> IncomingRequest<'a, A> {
    pub(crate) async fn new(runtime: &'a Arc<Runtime<A>>, mut request: Parts) -> Self {
        let parameters = RawPathParams::from_request_parts(&mut request, &()).await.ok();
        let parameters = parameters
            .map(|all| all.iter().map(|(name, value)| (name.into(), value.into())).collect());
        let locales = accepted(&request);
        Self { runtime, request, id: Uuid::now_v7(), parameters, locales, token_verifier: None }
    }

    pub(crate) fn parameter(&self, name: &str) -> Option<&str> {
        let mut parameters = self.parameters.iter().flatten();
        parameters.rfind(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub(crate) fn error(&self, stop: ErrorCause) -> CallError {
        CallError::new(stop, self.localizer(), self.id)
    }

    /// What an error means for the caller. A failure is reported.
    pub(crate) fn to_call_error(&self, error: Error) -> CallError {
        self.error(self.runtime.classify_error(error, self.id))
    }

    pub(crate) fn localizer(&self) -> Localizer {
        self.runtime.translations.localizer(&self.locales)
    }

    pub(crate) fn rejection(&self, rejection: Rejection) -> CallError {
        self.error(ErrorCause::Rejected(rejection))
    }

    /// Runs a hook of the app's, whose errors and panics are answered as an action's are.
    pub(crate) fn hook<T>(
        &self,
        hook: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T, CallError>> {
        catch_panics(hook).map_err(|error| self.to_call_error(error))
    }

    pub(crate) async fn authenticate(
        &mut self,
        needs: RequiredAuth,
    ) -> Result<SignedIn<A>, CallError> {
        // Only here, so that a call which has been let in is never dropped midway.
        if self.runtime.database.waiting() >= self.runtime.limits.waiting {
            tokio::time::sleep(BEFORE_SHEDDING).await;
            return Err(self.rejection(Rejection::Overloaded));
        }
        let begun = Transaction::lazy(&self.runtime.database, Access::Read);
        let db = begun.db().innermost();
        let finding =
            Restrictions::current().reading().scope(db.duplicate().scope(self.caller(&db, needs)));
        let mut caller = self.hook(self.runtime.with_call_deadline(pin!(finding))).await?;
        caller.host = self.request.headers.get(header::HOST).cloned();
        caller.accepts = accepted(&self.request);
        caller.reads_only = self.request.method.is_safe();
        caller.request_id = Some(self.id);
        self.locales = caller.locales();
        Ok(SignedIn { caller, begun })
    }

    /// Reads the body of a request that has signed in.
    ///
    /// A body that has not arrived yet is awaited with no connection held. The credential is then
    /// checked again, so that a slow body cannot outlast a revocation.
    pub(crate) async fn receive(
        &mut self,
        needs: RequiredAuth,
        signed_in: SignedIn<A>,
        body: Incoming,
    ) -> Result<(SignedIn<A>, Buffered), CallError> {
        let runtime = self.runtime;
        // Guests share one part of the memory, since anyone can be any number of them.
        let owner = signed_in.caller.actor().unwrap_or_default();
        let mut receiving =
            pin!(body.receive_within(runtime.state.require(), &owner, &runtime.limits));
        if let Poll::Ready(received) = futures_util::poll!(&mut receiving) {
            return Ok((signed_in, received.map_err(|no_room| self.rejection(no_room))?));
        }

        drop(signed_in);
        let buffered = receiving.await.map_err(|no_room| self.rejection(no_room))?;
        Ok((self.authenticate(needs).await?, buffered))
    }

    async fn caller(&self, db: &Db<A::Db>, needs: RequiredAuth) -> Result<Caller<A>> {
        let (app, request) = (&self.runtime.app, &self.request);
        let bearer = bearer(request);
        let credential = match bearer.filter(|secret| tokens::is_ours(secret)) {
            _ if let Some(check) = &self.token_verifier => check(db.duplicate()).await?,
            Some(secret) => Tokens::new(self.runtime, db.duplicate()).authenticate(secret).await?,
            None => app.credential(db, request).await?.map(Credential::into_caller),
        };
        let unauthenticated = ErrorCause::Rejected(Rejection::Unauthenticated);
        let caller = match credential {
            Some(caller) => caller,
            // A bad token must not be answered with the rights of a cookie, or as a guest.
            None if bearer.is_some() || needs == RequiredAuth::Token => {
                return Err(unauthenticated.into());
            }
            None => app.session(db, request).await?.map_or_else(Caller::guest, Caller::session),
        };
        match caller.user.clone() {
            Some(user) => Ok(caller.with_facts(app.facts(db, request, &user).await?)),
            None if needs == RequiredAuth::Nothing => {
                Ok(caller.with_guest_id(&app.guest_id(request).unwrap_or_default()))
            }
            None => Err(unauthenticated.into()),
        }
    }
}

/// The request's bearer token. One that is not even text counts as a bad one.
pub(crate) fn bearer(request: &Parts) -> Option<&str> {
    request.headers.get_all(header::AUTHORIZATION).iter().find_map(|value| {
        let (scheme, token) = value.as_bytes().trim_ascii().split_at_checked("bearer".len())?;
        scheme.eq_ignore_ascii_case(b"bearer").then(|| str::from_utf8(token).unwrap_or("").trim())
    })
}

fn accepted(request: &Parts) -> Vec<Locale> {
    let header = request.headers.get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok());
    header.map(Locale::accepted).unwrap_or_default()
}
