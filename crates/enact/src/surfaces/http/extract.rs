//! The caller, for a handler that keeps its own status and body.

use std::sync::Arc;

use axum::extract::{FromRef, FromRequest, FromRequestParts, MatchedPath, Request};
use axum::response::{IntoResponse, Response};
use http::request::Parts;

use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::caller::{Caller, CallerKind};
use crate::core::warnings::GrantsWatch;
use crate::web::authentication::RequiredAuth;
use crate::web::exchange::HttpExchange;
use crate::web::precognition;

/// Extracts the caller together with an extractor of the body, such as `Form<T>`.
///
/// Unlike [`Caller`] alone, it also finds a CSRF token in a form's `_token` field. The body is held
/// to the app's [`Limits`](crate::Limits). It is read for anyone who has signed in, since no action has
/// been named yet that could authorize them.
///
/// ```
/// # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
/// use axum::Form;
/// use enact::http::WithCaller;
///
/// async fn count(WithCaller(caller, Form(input)): WithCaller<Notes, Form<CountNotes>>) {}
/// # let _: axum::routing::MethodRouter<enact::Actions<Notes>> = axum::routing::post(count);
/// ```
#[derive(Debug)]
pub struct WithCaller<A: App, T>(pub Caller<A>, pub T);

/// Extracts the caller, who may be a guest. A bad bearer token is still rejected with 401.
///
/// Unlike one from [`Caller::guest`], this guest has the request's language and id, and on `GET`
/// can run only Reads.
#[derive(Debug)]
pub struct OrGuest<A: App>(pub Caller<A>);

/// The answer to a request that one of these extractors has turned away.
#[derive(Debug)]
pub struct Rejected(Box<Response>);

impl Rejected {
    fn new(answer: impl IntoResponse) -> Self {
        Self(Box::new(answer.into_response()))
    }
}

impl IntoResponse for Rejected {
    fn into_response(self) -> Response {
        *self.0
    }
}

/// Rejects a guest with 401, and a request that may be forged with 403.
impl<A: App, S: Sync> FromRequestParts<S> for Caller<A>
where
    Actions<A>: FromRef<S>,
{
    type Rejection = Rejected;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Rejected> {
        from_parts(&Actions::from_ref(state), request, RequiredAuth::User).await
    }
}

impl<A: App, S: Sync> FromRequestParts<S> for OrGuest<A>
where
    Actions<A>: FromRef<S>,
{
    type Rejection = Rejected;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Rejected> {
        from_parts(&Actions::from_ref(state), request, RequiredAuth::Nothing).await.map(Self)
    }
}

impl<A: App, S: Sync, T: FromRequest<S>> FromRequest<S> for WithCaller<A, T>
where
    Actions<A>: FromRef<S>,
{
    type Rejection = Rejected;

    async fn from_request(request: Request, state: &S) -> Result<Self, Rejected> {
        let actions = Actions::<A>::from_ref(state);
        let (request, body) = request.into_parts();
        let web = actions.web();
        let mut exchange = HttpExchange::new(&web, request).await;
        let received = async {
            let received = exchange.authenticate_and_read(RequiredAuth::User, body).await?;
            let bytes = received
                .bytes
                .map_err(|cause| exchange.incoming.error(ErrorCause::Unreadable(cause)))?;
            Ok((for_a_handler(&exchange, received.signed_in.caller).await?, bytes, received.memory))
        };
        let (caller, bytes, _memory) = match received.await {
            Ok(received) => received,
            Err(error) => return Err(Rejected::new(exchange.failure(error).await)),
        };
        let request = Request::from_parts(exchange.incoming.request, bytes.into());
        match T::from_request(request, state).await {
            Ok(extracted) => Ok(Self(caller, extracted)),
            Err(rejection) => {
                // No handler gets this caller.
                caller.mark_grants_as_checked();
                Err(Rejected::new(rejection))
            }
        }
    }
}

async fn from_parts<A: App>(
    actions: &Actions<A>,
    request: &Parts,
    needs: RequiredAuth,
) -> Result<Caller<A>, Rejected> {
    let web = actions.web();
    let mut exchange = HttpExchange::new(&web, request.clone()).await;
    let caller = async {
        let caller = exchange.incoming.authenticate(needs).await?.caller;
        exchange.refuse_forgery(&caller, None, None).await?;
        for_a_handler(&exchange, caller).await
    };
    match caller.await {
        Ok(caller) => Ok(caller),
        Err(error) => Err(Rejected::new(exchange.failure(error).await)),
    }
}

async fn for_a_handler<A: App>(
    exchange: &HttpExchange<'_, A>,
    caller: Caller<A>,
) -> Result<Caller<A>, CallError> {
    // The handler would run for real what the client only meant to check.
    if precognition::is_asked_for(&exchange.incoming.request) {
        return Err(exchange.incoming.rejection(Rejection::Precognition));
    }
    let mut caller = exchange.enter_tenant(caller, true).await?;
    if caller.kind == CallerKind::Token {
        // The route's pattern, since the path itself is the caller's text.
        let pattern = exchange.incoming.request.extensions.get::<MatchedPath>();
        let route = pattern.map_or("the fallback", MatchedPath::as_str).to_owned();
        let watch = GrantsWatch::new(route, exchange.web.runtime.warnings.clone());
        caller.grants_watch = Some(Arc::new(watch));
    }
    Ok(caller)
}
