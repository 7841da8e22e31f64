//! What Enact's routes and its extractors both do with a request.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::request::Parts;
use serde_json::{Map, Value};

use super::authentication::{IncomingRequest, RequiredAuth, SignedIn};
use super::body::{self, Buffered, Format, Incoming};
use super::browser::{self, FailedForm};
use super::content_type::Charset;
use super::csrf::{self, CsrfError, CsrfToken};
use super::{Web, precognition, response};
use crate::base::error::Error;
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::unreadable::Unreadable;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::effect::EffectKind;
use crate::core::fair_semaphore::Permit;
use crate::core::pipeline::{self, ParseInput};
use crate::core::surface::EntryPoint;
use crate::core::tenant::{self, Tenant};
use crate::db::Access;
use crate::db::transaction::Transaction;

/// One request, and what must be remembered of it to answer a failure.
pub(crate) struct HttpExchange<'a, A: App> {
    pub(crate) web: &'a Web<A>,
    pub(crate) incoming: IncomingRequest<'a, A>,
    format: Format,
    typed: Map<String, Value>,
    fresh_token: Option<CsrfToken>,
}

/// A request that has signed in, and whose body has not been read.
pub(crate) struct Unread<A: App> {
    needs: RequiredAuth,
    signed_in: SignedIn<A>,
    body: Incoming,
    /// Stands in for the transaction of the sign-in, once that has given its connection back.
    spare: Option<Transaction<A::Db>>,
}

pub(crate) struct Received<A: App> {
    pub(crate) signed_in: SignedIn<A>,
    /// That of the body alone.
    pub(crate) input: ParseInput,
    /// The body, for an extractor that reads it again.
    pub(crate) bytes: Result<Bytes, Unreadable>,
    /// To be kept for as long as the body or its input is.
    pub(crate) memory: Vec<Permit>,
}

impl<A: App> Unread<A> {
    /// The caller, if the body may be large. The route then checks them before it is read.
    pub(crate) fn caller_to_authorize(&mut self) -> Option<Caller<A>> {
        // That check needs a connection, and a request must never hold two.
        self.signed_in.begun = self.spare.take()?;
        Some(self.signed_in.caller.clone())
    }
}

impl<'a, A: App> HttpExchange<'a, A> {
    pub(crate) async fn new(web: &'a Web<A>, request: Parts) -> Self {
        let format = Format::of(&request.headers);
        let incoming = IncomingRequest::new(&web.runtime, request).await;
        Self { web, incoming, format, typed: Map::new(), fresh_token: None }
    }

    /// For a route that has nothing to check before it reads the body.
    pub(crate) async fn authenticate_and_read(
        &mut self,
        needs: RequiredAuth,
        body: Body,
    ) -> Result<Received<A>, CallError> {
        let unread = self.authenticate(needs, body).await?;
        self.read(unread).await
    }

    /// Signs in. Ahead of a large body, it also checks against forgery as far as the headers allow.
    pub(crate) async fn authenticate(
        &mut self,
        needs: RequiredAuth,
        body: Body,
    ) -> Result<Unread<A>, CallError> {
        let runtime = &self.web.runtime;
        let signed_in = self.incoming.authenticate(needs).await?;
        let body = Incoming::new(body, &self.format, &runtime.limits);
        if body.is_small() {
            return Ok(Unread { needs, signed_in, body, spare: None });
        }

        let checked = self.web.csrf.check(&self.incoming.request, &signed_in.caller, None).await;
        match checked {
            Err(CsrfError::Token) if self.format.is_a_form() => {}
            Err(_) => self.refuse_forgery(&signed_in.caller, None, None).await?,
            Ok(()) => {}
        }
        let spare = Some(Transaction::lazy(&runtime.database, Access::Read));
        Ok(Unread { needs, signed_in, body, spare })
    }

    /// For a route that runs no one action: reads a large body only for a member of the tenant.
    pub(crate) async fn require_membership(
        &self,
        unread: &mut Unread<A>,
        wants_a_tenant: bool,
    ) -> Result<(), CallError> {
        let Some(caller) = unread.caller_to_authorize() else { return Ok(()) };
        let caller = self.enter_tenant(caller, wants_a_tenant).await?;
        pipeline::enter(&self.web.runtime, EntryPoint::AppCode, caller, EffectKind::Read)
            .await
            .map(drop)
    }

    /// Reads the body, and then checks the request against forgery.
    pub(crate) async fn read(&mut self, unread: Unread<A>) -> Result<Received<A>, CallError> {
        let Unread { needs, signed_in, body, .. } = unread;
        let (signed_in, Buffered { bytes, memory }) =
            self.incoming.receive(needs, signed_in, body).await?;
        let charset = Charset::of(&self.incoming.request.headers);
        if !self.format.is_a_form() {
            self.refuse_forgery(&signed_in.caller, None, None).await?;
            let input = body::json_input(&self.format, charset, bytes.clone());
            return Ok(Received { signed_in, input, bytes, memory });
        }

        // A form is parsed now, since its CSRF token is one of its fields.
        let mut input = match bytes.clone() {
            Ok(bytes) => {
                body::form_input(&self.format, charset, bytes, &self.web.runtime.limits).await
            }
            Err(unreadable) => Err(unreadable),
        };
        let token = input.as_mut().ok().and_then(|it| it.fields.shift_remove(csrf::FORM_FIELD));
        if let (Ok(input), true) = (&input, self.is_a_browsers_form()) {
            self.typed = input.fields.clone();
        }
        let (token, unreadable) = (token.as_ref().and_then(Value::as_str), input.as_ref().err());
        self.refuse_forgery(&signed_in.caller, token, unreadable.cloned()).await?;
        Ok(Received { signed_in, input: Box::new(move |_| input), bytes, memory })
    }

    pub(crate) async fn refuse_forgery(
        &mut self,
        caller: &Caller<A>,
        in_form: Option<&str>,
        unreadable_form: Option<Unreadable>,
    ) -> Result<(), CallError> {
        let Err(suspicion) = self.web.csrf.check(&self.incoming.request, caller, in_form).await
        else {
            return Ok(());
        };
        match (suspicion, unreadable_form, caller.user()) {
            // The token may well be in the form, so the form's fault is the one to name.
            (CsrfError::Token, Some(unreadable), _) => {
                return Err(self.incoming.error(ErrorCause::Unreadable(unreadable)));
            }
            // A lost cookie, or one from a retired key, mends itself.
            (CsrfError::Token, None, Some(user)) => {
                self.fresh_token = self.web.csrf_token(user).ok();
            }
            _ => {}
        }
        Err(self.incoming.rejection(Rejection::Csrf))
    }

    /// Puts the caller in the tenant that the path names, or if one is `wanted`, that the app reads.
    pub(crate) async fn enter_tenant(
        &self,
        caller: Caller<A>,
        wanted: bool,
    ) -> Result<Caller<A>, CallError> {
        let route_key = match tenant::parameter::<A>()
            .and_then(|name| self.incoming.parameter(name))
        {
            None if wanted => {
                self.incoming
                    .hook(async {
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

    pub(crate) async fn respond(self, outcome: Result<Response, Error>) -> Response {
        match outcome.map_err(|error| self.incoming.to_call_error(error)) {
            Ok(response) => response::add_standard_headers(response, self.incoming.id),
            Err(error) => self.failure(error).await,
        }
    }

    pub(crate) async fn failure(self, error: CallError) -> Response {
        let (settings, id) = (&self.web.settings, self.incoming.id);
        let is_a_guest = matches!(error.stop(), ErrorCause::Rejected(Rejection::Unauthenticated));
        let response = match (&settings.sign_in_page, &settings.form_hook) {
            (Some(page), _) if is_a_guest && browser::wants_a_page(&self.incoming.request) => {
                browser::see_other(page)
            }
            (_, Some(hook)) if self.is_a_browsers_form() => {
                let form = FailedForm {
                    request: self.incoming.request.clone(),
                    error,
                    values: self.typed,
                };
                self.incoming.hook(async { Ok(hook(form).await) }).await.into_response()
            }
            _ => error.into_response(),
        };
        response::add_standard_headers((self.fresh_token, response).into_response(), id)
    }

    pub(crate) fn is_a_browsers_form(&self) -> bool {
        let request = &self.incoming.request;
        self.format.is_a_form()
            && !request.method.is_safe()
            && browser::wants_a_page(request)
            && !precognition::is_asked_for(request)
    }
}
