//! The steps that Enact's routes and its axum extractors both take with a request: authenticate the
//! caller, read the body, check for CSRF, find the tenant, and turn an error into a response.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::request::Parts;
use serde_json::{Map, Value};

use super::authentication::{Authenticated, IncomingRequest, RequiredAuth};
use super::body::{self, BufferedBody, Format, UnreadBody};
use super::browser::{self, FailedForm};
use super::content_type::Charset;
use super::csrf::{self, CsrfError, CsrfToken};
use super::{Web, precognition, problem, response};
use crate::base::error::Error;
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::unreadable::Unreadable;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::effect::EffectKind;
use crate::core::fair_semaphore::Permit;
use crate::core::pipeline::{self, ParseInput};
use crate::core::runtime::catch_panics;
use crate::core::surface::EntryPoint;
use crate::core::tenant::{self, Tenant};
use crate::db::Access;
use crate::db::transaction::Transaction;

/// One HTTP request, together with the state that is needed to build its error response.
pub(crate) struct HttpExchange<'a, A: App> {
    pub(crate) web: &'a Web<A>,
    pub(crate) incoming: IncomingRequest<'a, A>,
    format: Format,
    /// The fields of a browser's form, which the app's `on_form_error` hook receives.
    form_values: Map<String, Value>,
    /// A new CSRF token to send with the error response, if the request's token was missing or
    /// invalid.
    fresh_token: Option<CsrfToken>,
}

/// An authenticated request whose body has not been read yet.
pub(crate) struct UnreadRequest<A: App> {
    needs: RequiredAuth,
    authenticated: Authenticated<A>,
    pub(crate) body: UnreadBody,
    /// An unused transaction, present only if the body may be large. [`Self::caller_to_authorize`]
    /// swaps it for the authentication's transaction, which releases that transaction's connection.
    spare_transaction: Option<Transaction<A::Db>>,
}

/// An authenticated request whose body has been read, and which has passed the CSRF checks.
pub(crate) struct ReceivedRequest<A: App> {
    pub(crate) authenticated: Authenticated<A>,
    /// The input from the body only, without the query string.
    pub(crate) input: ParseInput,
    /// The raw body, for an axum extractor that parses the body itself.
    pub(crate) bytes: Result<Bytes, Unreadable>,
    /// The memory that is reserved for this request. Keep these permits for as long as the body or
    /// its parsed input is in memory.
    pub(crate) memory: Vec<Permit>,
}

impl<A: App> UnreadRequest<A> {
    /// Returns the caller if the body may be large, so that the route can run the access checks
    /// before it reads the body. Returns `None` if the body is small, or on a second call.
    pub(crate) fn caller_to_authorize(&mut self) -> Option<Caller<A>> {
        // The access checks need a database connection, and a request must never hold two.
        // Replacing the authentication's transaction releases its connection.
        self.authenticated.auth_transaction = self.spare_transaction.take()?.into();
        Some(self.authenticated.caller.clone())
    }
}

impl<'a, A: App> HttpExchange<'a, A> {
    pub(crate) async fn new(web: &'a Web<A>, request: Parts) -> Self {
        let format = Format::of(&request.headers);
        let incoming = IncomingRequest::new(&web.runtime, request).await;
        Self { web, incoming, format, form_values: Map::new(), fresh_token: None }
    }

    /// Authenticates the request and reads its body, for a route that has nothing to check between
    /// those two steps.
    pub(crate) async fn authenticate_and_read(
        &mut self,
        needs: RequiredAuth,
        body: Body,
    ) -> Result<ReceivedRequest<A>, CallError> {
        let unread = self.authenticate(needs, body).await?;
        self.read(unread).await
    }

    /// Authenticates the request without reading its body.
    ///
    /// If the body may be large, this also runs as much of the CSRF checks as the headers allow, so
    /// that a forged request is rejected before its body is read.
    pub(crate) async fn authenticate(
        &mut self,
        needs: RequiredAuth,
        body: Body,
    ) -> Result<UnreadRequest<A>, CallError> {
        let runtime = &self.web.runtime;
        let authenticated = self.incoming.authenticate(needs).await?;

        let body = UnreadBody::new(body, &self.format, &runtime.limits);
        if body.is_small() {
            return Ok(UnreadRequest { needs, authenticated, body, spare_transaction: None });
        }

        let checked =
            self.web.csrf.check(&self.incoming.request, &authenticated.caller, None).await;
        match checked {
            // A form can carry its token in the body, so `read` checks it again later.
            Err(CsrfError::Token) if self.format.is_a_form() => {}
            Err(_) => self.check_csrf(&authenticated.caller, None, None).await?,
            Ok(()) => {}
        }

        let spare_transaction = Some(Transaction::lazy(&runtime.database, Access::Read));
        Ok(UnreadRequest { needs, authenticated, body, spare_transaction })
    }

    /// Runs the membership check if the body may be large, so that Enact reads a large body only
    /// for a member of the tenant.
    ///
    /// This is for a route that does not run one particular action, and so has no action to
    /// authorize. `wants_a_tenant` is passed to [`Self::enter_tenant`].
    pub(crate) async fn require_membership(
        &self,
        unread: &mut UnreadRequest<A>,
        wants_a_tenant: bool,
    ) -> Result<(), CallError> {
        let Some(caller) = unread.caller_to_authorize() else { return Ok(()) };
        let caller = self.enter_tenant(caller, wants_a_tenant).await?;
        pipeline::enter(&self.web.runtime, EntryPoint::AppCode, caller, EffectKind::Read)
            .await
            .map(drop)
    }

    /// Reads the body, and then runs the CSRF checks.
    pub(crate) async fn read(
        &mut self,
        unread: UnreadRequest<A>,
    ) -> Result<ReceivedRequest<A>, CallError> {
        let UnreadRequest { needs, authenticated, body, .. } = unread;
        let (authenticated, BufferedBody { bytes, memory }) =
            self.incoming.receive(needs, authenticated, body).await?;

        let charset = Charset::of(&self.incoming.request.headers);
        if !self.format.is_a_form() {
            self.check_csrf(&authenticated.caller, None, None).await?;
            let input = body::json_input(&self.format, charset, bytes.clone());
            return Ok(ReceivedRequest { authenticated, input, bytes, memory });
        }

        // Unlike JSON, a form is parsed immediately, because its CSRF token is one of its fields.
        let mut input = match bytes.clone() {
            Ok(bytes) => {
                body::form_input(&self.format, charset, bytes, &self.web.runtime.limits).await
            }
            Err(unreadable) => Err(unreadable),
        };

        let token = input.as_mut().ok().and_then(|form| form.fields.shift_remove(csrf::FORM_FIELD));
        if let (Ok(input), true) = (&input, self.is_browser_form()) {
            self.form_values = input.fields.clone();
        }

        let token = token.as_ref().and_then(Value::as_str);
        let unreadable = input.as_ref().err();
        self.check_csrf(&authenticated.caller, token, unreadable.cloned()).await?;

        Ok(ReceivedRequest { authenticated, input: Box::new(move |_| input), bytes, memory })
    }

    /// Runs the CSRF checks, and returns the error for the caller if one of them fails.
    ///
    /// `form_token` is the form's `_token` field. `unreadable_form` is the reason why the form
    /// could not be read, if it could not.
    pub(crate) async fn check_csrf(
        &mut self,
        caller: &Caller<A>,
        form_token: Option<&str>,
        unreadable_form: Option<Unreadable>,
    ) -> Result<(), CallError> {
        let Err(csrf_error) = self.web.csrf.check(&self.incoming.request, caller, form_token).await
        else {
            return Ok(());
        };

        match (csrf_error, unreadable_form, caller.user()) {
            // The token may be in the form that could not be read, so report the form's error.
            (CsrfError::Token, Some(unreadable), _) => {
                return Err(self.incoming.error(ErrorCause::Unreadable(unreadable)));
            }
            // The cookie may have been lost, or signed with a retired key. Sending a new token with
            // the error lets the client's next request succeed.
            (CsrfError::Token, None, Some(user)) => {
                self.fresh_token = self.web.csrf_token(user).ok();
            }
            _ => {}
        }
        Err(self.incoming.rejection(Rejection::Csrf))
    }

    /// Returns the caller with the tenant that the request names, if it names one.
    ///
    /// The tenant's path parameter is used if the route has one. Otherwise, if `wants_a_tenant` is
    /// set, the app's [`Tenant::route_key_of`] reads the tenant from the request.
    pub(crate) async fn enter_tenant(
        &self,
        caller: Caller<A>,
        wants_a_tenant: bool,
    ) -> Result<Caller<A>, CallError> {
        let route_key = match tenant::route_parameter::<A>()
            .and_then(|name| self.incoming.parameter(name))
        {
            None if wants_a_tenant => {
                self.incoming
                    .run_hook(async {
                        Ok(A::Tenant::route_key_of(&self.web.runtime.app, &self.incoming.request))
                    })
                    .await?
            }
            in_path => in_path.map(str::to_owned),
        };

        Ok(match route_key {
            Some(route_key) => caller.in_tenant_named(route_key),
            None => caller,
        })
    }

    /// Turns a handler's result into the final response, with the standard headers.
    pub(crate) async fn respond(self, outcome: Result<Response, Error>) -> Response {
        match outcome.map_err(|error| self.incoming.to_call_error(error)) {
            Ok(response) => response::add_standard_headers(response, self.incoming.id),
            Err(error) => self.failure(error).await,
        }
    }

    /// Builds the response for an error.
    ///
    /// An anonymous browser is redirected to the sign-in page, and a browser's failed form goes to
    /// the `on_form_error` hook, if the app has set those. Any other request gets the JSON error
    /// body, except that a form whose call must wait for approval leads to the request's page.
    pub(crate) async fn failure(self, error: CallError) -> Response {
        self.incoming.count_rejection(&error);

        let settings = &self.web.settings;
        let id = self.incoming.id;
        let is_unauthenticated =
            matches!(error.cause(), ErrorCause::Rejected(Rejection::Unauthenticated));

        let response = match (&settings.sign_in_page, &settings.form_hook) {
            (Some(page), _)
                if is_unauthenticated && browser::is_navigation(&self.incoming.request) =>
            {
                browser::see_other(page)
            }
            _ if let Some(request) = error.approval().filter(|_| self.is_browser_form()) => {
                browser::see_other(request.url())
            }
            (_, Some(hook)) if self.is_browser_form() => {
                let form = FailedForm {
                    request: self.incoming.request.clone(),
                    error,
                    values: self.form_values,
                };
                let page = catch_panics(async { Ok(hook(form).await) }).await;
                page.map_err(|error| self.incoming.to_call_error(error)).into_response()
            }
            _ => problem::negotiate(error, settings, &self.incoming.request.headers),
        };

        response::add_standard_headers((self.fresh_token, response).into_response(), id)
    }

    /// Returns whether a browser submitted this request as an HTML form, and so expects a page or a
    /// redirect in response.
    pub(crate) fn is_browser_form(&self) -> bool {
        let request = &self.incoming.request;
        self.format.is_a_form()
            && !request.method.is_safe()
            && browser::is_navigation(request)
            && !precognition::is_requested(request)
    }
}
