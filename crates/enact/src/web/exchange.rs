//! What Enact's routes and its extractors both do with a request.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::request::Parts;
use serde_json::{Map, Value};

use super::body::{self, Format};
use super::browser::{self, FailedForm};
use super::csrf::{self, CsrfToken, Suspicion};
use super::sign_in::{Arrival, Needs, SignedIn};
use super::{Web, answer, precognition};
use crate::kernel::app::App;
use crate::kernel::caller::Caller;
use crate::kernel::tenant::{self, Tenant};
use crate::schema::input::Input;
use crate::words::call_error::{CallError, Rejection, Stop};
use crate::words::error::Error;
use crate::words::unreadable::Unreadable;

/// One request, and what must be remembered of it to answer a failure.
pub(crate) struct Exchange<'a, A: App> {
    pub(crate) web: &'a Web<A>,
    pub(crate) arrival: Arrival<'a, A>,
    format: Format,
    typed: Map<String, Value>,
    fresh_token: Option<CsrfToken>,
}

pub(crate) struct Received<A: App> {
    pub(crate) signed_in: SignedIn<A>,
    pub(crate) input: Result<Input, Unreadable>,
    pub(crate) bytes: Result<Bytes, Unreadable>,
}

impl<'a, A: App> Exchange<'a, A> {
    pub(crate) async fn new(web: &'a Web<A>, request: Parts) -> Self {
        let format = Format::of(&request.headers);
        let arrival = Arrival::new(&web.runtime, request).await;
        Self { web, arrival, format, typed: Map::new(), fresh_token: None }
    }

    /// Signs in, reads the body, and checks the request against forgery, in that order.
    pub(crate) async fn sign_in_and_read(
        &mut self,
        needs: Needs,
        body: Body,
    ) -> Result<Received<A>, CallError> {
        let limits = &self.web.runtime.limits;
        let (signed_in, bytes) =
            self.arrival.sign_in_then(needs, body::receive(body, &self.format, limits)).await?;
        let mut input = match bytes.clone() {
            Ok(bytes) => body::input(&self.arrival.request, &self.format, bytes, limits).await,
            Err(unreadable) => Err(unreadable),
        };
        let in_form = match &mut input {
            Ok(input) if self.format.is_a_form() => input.fields.shift_remove(csrf::FORM_FIELD),
            _ => None,
        };
        if let (Ok(input), true) = (&input, self.is_a_browsers_form()) {
            self.typed = input.fields.clone();
        }
        let unreadable_form = input.as_ref().err().filter(|_| self.format.is_a_form()).cloned();
        self.refuse_forgery(
            &signed_in.caller,
            in_form.as_ref().and_then(Value::as_str),
            unreadable_form,
        )
        .await?;
        Ok(Received { signed_in, input, bytes })
    }

    pub(crate) async fn refuse_forgery(
        &mut self,
        caller: &Caller<A>,
        in_form: Option<&str>,
        unreadable_form: Option<Unreadable>,
    ) -> Result<(), CallError> {
        let Err(suspicion) = self.web.csrf.check(&self.arrival.request, caller, in_form).await
        else {
            return Ok(());
        };
        match (suspicion, unreadable_form, caller.user()) {
            // The token may well be in the form, so the form's fault is the one to name.
            (Suspicion::Token, Some(unreadable), _) => {
                return Err(self.arrival.error(Stop::Unreadable(unreadable)));
            }
            // A lost cookie, or one from a retired key, mends itself.
            (Suspicion::Token, None, Some(user)) => {
                self.fresh_token = self.web.csrf_token(user).ok();
            }
            _ => {}
        }
        Err(self.arrival.rejection(Rejection::Csrf))
    }

    /// Puts the caller in the tenant that the path names, or if one is `wanted`, that the app reads.
    pub(crate) async fn enter_tenant(
        &self,
        caller: Caller<A>,
        wanted: bool,
    ) -> Result<Caller<A>, CallError> {
        let route_key = match tenant::parameter::<A>().and_then(|name| self.arrival.parameter(name))
        {
            None if wanted => {
                self.arrival
                    .hook(async {
                        Ok(A::Tenant::route_key_of(&self.web.runtime.app, &self.arrival.request))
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
        let (arrival, id) = (&self.arrival, self.arrival.id);
        match outcome.map_err(|error| arrival.error(arrival.runtime.judge(error, id))) {
            Ok(response) => answer::stamp(response, id),
            Err(error) => self.failure(error).await,
        }
    }

    pub(crate) async fn failure(self, error: CallError) -> Response {
        let (settings, id) = (&self.web.settings, self.arrival.id);
        let is_a_guest = matches!(error.stop(), Stop::Rejected(Rejection::Unauthenticated));
        let response = match (&settings.sign_in_page, &settings.form_hook) {
            (Some(page), _) if is_a_guest && browser::wants_a_page(&self.arrival.request) => {
                browser::see_other(page)
            }
            (_, Some(hook)) if self.is_a_browsers_form() => {
                let form =
                    FailedForm { request: self.arrival.request.clone(), error, values: self.typed };
                self.arrival.hook(async { Ok(hook(form).await) }).await.into_response()
            }
            _ => error.into_response(),
        };
        answer::stamp((self.fresh_token, response).into_response(), id)
    }

    pub(crate) fn is_a_browsers_form(&self) -> bool {
        let request = &self.arrival.request;
        self.format.is_a_form()
            && !request.method.is_safe()
            && browser::wants_a_page(request)
            && !precognition::is_asked_for(request)
    }
}
