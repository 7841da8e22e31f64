//! axum extractors that authenticate the caller, for handlers that build their own responses.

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

/// An axum extractor for the authenticated caller together with a body extractor, such as
/// `Form<T>`.
///
/// Unlike the [`Caller`] extractor, this also finds a CSRF token in a form's `_token` field. It
/// rejects an anonymous caller with 401, and a request that fails the CSRF checks with 403.
///
/// The app's [`Limits`](crate::Limits) apply to the body. Enact reads the body for any user who has
/// signed in, because at this point there is no action that could authorize the user.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start().await; let actions = app.actions().clone();
/// # let token = app.token(&USER, enact::Grants::of([enact::EffectKind::Write])).await;
/// use axum::extract::State;
/// use axum::http::{Request, StatusCode};
/// use axum::routing::post;
/// use axum::{Form, Router};
/// use enact::http::WithCaller;
/// use enact::{Actions, CallError};
/// use tower::ServiceExt;
///
/// async fn add_note(
///     State(actions): State<Actions<Notes>>,
///     WithCaller(caller, Form(input)): WithCaller<Notes, Form<AddNote>>,
/// ) -> Result<StatusCode, CallError> {
///     actions.run(caller, input).await?;
///     Ok(StatusCode::CREATED)
/// }
///
/// let router = Router::new().route("/notes", post(add_note)).with_state(actions);
///
/// let request = Request::post("/notes")
///     .header("authorization", format!("Bearer {token}"))
///     .header("content-type", "application/x-www-form-urlencoded")
///     .body("text=Tea".to_owned())?;
/// assert_eq!(router.oneshot(request).await?.status(), StatusCode::CREATED);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct WithCaller<A: App, T>(pub Caller<A>, pub T);

/// An axum extractor for a caller who may be anonymous.
///
/// A request with an invalid bearer token is still rejected with 401. Unlike a caller from
/// [`Caller::guest`], the anonymous caller from this extractor has the request's language and id,
/// and on a `GET` request can run only Reads.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start().await; let actions = app.actions().clone();
/// use axum::Router;
/// use axum::body::{Body, to_bytes};
/// use axum::http::Request;
/// use axum::routing::get;
/// use enact::http::OrGuest;
/// use tower::ServiceExt;
///
/// async fn greet(OrGuest(caller): OrGuest<Notes>) -> &'static str {
///     if caller.user().is_some() { "Welcome back." } else { "Please sign in." }
/// }
///
/// let router = Router::new().route("/", get(greet)).with_state(actions);
///
/// let response = router.oneshot(Request::new(Body::empty())).await?;
/// assert_eq!(to_bytes(response.into_body(), 100).await?, "Please sign in.");
/// # Ok(()) }
/// ```
#[doc(alias = "anonymous")]
#[doc(alias = "OptionalCaller")]
#[derive(Debug)]
pub struct OrGuest<A: App>(pub Caller<A>);

/// The error response for a request that the [`Caller`], [`OrGuest`] or [`WithCaller`] extractor
/// rejected.
#[doc(alias = "Rejection")]
#[derive(Debug)]
pub struct Rejected(Box<Response>);

impl Rejected {
    fn new(response: impl IntoResponse) -> Self {
        Self(Box::new(response.into_response()))
    }
}

impl IntoResponse for Rejected {
    fn into_response(self) -> Response {
        *self.0
    }
}

/// Authenticates the request. Rejects an anonymous caller with 401, and a request that fails the
/// CSRF checks with 403.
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
        from_parts(&Actions::from_ref(state), request, RequiredAuth::Optional).await.map(Self)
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
        let mut exchange = HttpExchange::new(actions.web(), request).await;

        let received = async {
            let received = exchange.authenticate_and_read(RequiredAuth::User, body).await?;
            let bytes = received
                .bytes
                .map_err(|cause| exchange.incoming.error(ErrorCause::Unreadable(cause)))?;
            let caller = prepare_caller(&exchange, received.authenticated.caller).await?;
            Ok((caller, bytes, received.memory))
        };
        let (caller, bytes, _memory) = match received.await {
            Ok(received) => received,
            Err(error) => return Err(Rejected::new(exchange.failure(error).await)),
        };

        let request = Request::from_parts(exchange.incoming.request, bytes.into());
        match T::from_request(request, state).await {
            Ok(extracted) => Ok(Self(caller, extracted)),
            Err(rejection) => {
                // The handler will not run, so Enact must not warn that it ignored the token's
                // grants.
                caller.mark_grants_as_checked();
                Err(Rejected::new(rejection))
            }
        }
    }
}

/// Authenticates a request and runs the CSRF checks, without reading the body.
async fn from_parts<A: App>(
    actions: &Actions<A>,
    request: &Parts,
    needs: RequiredAuth,
) -> Result<Caller<A>, Rejected> {
    let mut exchange = HttpExchange::new(actions.web(), request.clone()).await;

    let caller = async {
        let caller = exchange.incoming.authenticate(needs).await?.caller;
        exchange.check_csrf(&caller, None, None).await?;
        prepare_caller(&exchange, caller).await
    };
    match caller.await {
        Ok(caller) => Ok(caller),
        Err(error) => Err(Rejected::new(exchange.failure(error).await)),
    }
}

/// Prepares an authenticated caller for the app's own handler. This adds the request's tenant, and
/// for a token, arranges a warning if the handler never checks the token's grants.
async fn prepare_caller<A: App>(
    exchange: &HttpExchange<'_, A>,
    caller: Caller<A>,
) -> Result<Caller<A>, CallError> {
    // The app's handler cannot do a dry run, so it would run a call that the client only meant to
    // check.
    if precognition::is_requested(&exchange.incoming.request) {
        return Err(exchange.incoming.rejection(Rejection::Precognition));
    }

    let mut caller = exchange.enter_tenant(caller, true).await?;
    if caller.kind == CallerKind::Token {
        // The warning names the route's pattern, because the actual path is untrusted text.
        let pattern = exchange.incoming.request.extensions.get::<MatchedPath>();
        let route = pattern.map_or("the fallback", MatchedPath::as_str).to_owned();
        let watch = GrantsWatch::new(route, exchange.web.runtime.warnings.clone());
        caller.grants_watch = Some(Arc::new(watch));
    }
    Ok(caller)
}
