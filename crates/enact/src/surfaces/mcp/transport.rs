//! The Streamable HTTP transport, without sessions or streams. Each POST gets one JSON response.
//!
//! Enact does not use the transport of the MCP SDK (`rmcp`), which starts a service and several
//! tasks for every request. That costs more than the call itself, and loses the task-local values
//! that carry a call's restrictions.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode, header};
use tower_http::cors::AllowOrigin;

use super::batch::{self, Element};
use super::endpoints::{McpEndpoint, Target};
use super::methods::{MessageContext, Reply};
use super::{Server, cors, message};
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::unreadable::Unreadable;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::surface::Surface;
use crate::schema::json;
use crate::web::authentication::{self, Authenticated, IncomingRequest, RequiredAuth};
use crate::web::body::{BufferedBody, Format, UnreadBody};
use crate::web::content_type::Charset;
use crate::web::response;

/// Returns a router that has a route for each MCP endpoint.
pub(super) fn router<A: App>(server: &Arc<Server<A>>) -> Router {
    let mut router = server.endpoints.iter().fold(Router::new(), |router, endpoint| {
        let server = server.clone();
        let served = endpoint.clone();

        // A service claims every method of its path. A method router would share the path with the
        // app's own routes.
        router.route_service(
            &endpoint.path,
            tower::service_fn(move |request| serve(server.clone(), served.clone(), request)),
        )
    });

    // The protocol requires a server to refuse pages from other origins, so only the origins that
    // the app has named get CORS headers.
    let allowed = &server.settings.allowed_origins;
    if !allowed.is_empty() {
        let origins = allowed.iter().filter_map(|origin| origin.parse().ok());
        router = router.route_layer(cors::allowing(AllowOrigin::list(origins)));
    }

    router
}

/// Responds to one HTTP request, and converts any error into a JSON-RPC error response.
async fn serve<A: App>(
    server: Arc<Server<A>>,
    endpoint: Arc<McpEndpoint>,
    request: axum::extract::Request,
) -> Result<Response, Infallible> {
    let (request, body) = request.into_parts();
    let mut incoming = IncomingRequest::new(&server.runtime, request).await;
    incoming.surface = Surface::Mcp;

    let target = incoming
        .run_hook(async {
            Ok(endpoint.target(
                &server.runtime.app,
                incoming.parameter("tenant"),
                &incoming.request,
            ))
        })
        .await;

    let response = match target {
        Ok(target) => match handle_request(&server, &mut incoming, &target, body).await {
            Ok(response) => response,
            Err(error) => add_bearer_challenge(
                rejection_response(&incoming, &error),
                &server,
                &incoming.request,
                &target,
            ),
        },
        Err(error) => rejection_response(&incoming, &error),
    };
    Ok(response::add_standard_headers(response, incoming.id))
}

/// Checks the request's host, token, rate limit, method and media type, and then runs the message
/// or the batch in its body.
async fn handle_request<A: App>(
    server: &Arc<Server<A>>,
    incoming: &mut IncomingRequest<'_, A>,
    target: &Target<'_>,
    body: Body,
) -> Result<Response, CallError> {
    if !server.hosts.allows(&incoming.request, &server.settings.allowed_origins) {
        return Err(incoming.rejection(Rejection::ForeignHost));
    }

    #[cfg(feature = "oauth")]
    {
        incoming.token_verifier = server.token_verifier(&incoming.request, target);
    }
    let authenticated = incoming.authenticate(RequiredAuth::Token).await?;
    count_request(server, incoming, &authenticated.caller).await?;
    if incoming.request.method != Method::POST {
        return Err(incoming.rejection(Rejection::Method));
    }

    if Format::of(&incoming.request.headers) != Format::Json {
        return Err(incoming.error(ErrorCause::Unreadable(Unreadable::MediaType)));
    }

    // The tool's name is in the body, so the body must be read before the access checks can run.
    // The tool's arguments are parsed only after those checks.
    let body = UnreadBody::new(body, &Format::Json, &server.runtime.limits);
    let (authenticated, BufferedBody { bytes, memory }) =
        incoming.receive(RequiredAuth::Token, authenticated, body).await?;

    let unreadable = |cause| incoming.error(ErrorCause::Unreadable(cause));
    let bytes = bytes.map_err(unreadable)?;
    Charset::of(&incoming.request.headers).check_text(&bytes).map_err(unreadable)?;
    let text = json::text(&bytes).map_err(unreadable)?;

    let reply = match batch::split(text, Some(&incoming.request.headers)) {
        None => {
            let context = MessageContext {
                memory,
                can_step_up: incoming.token_verifier.is_some(),
                ..message_context(incoming, target, authenticated)
            };
            reply_to_one(server, incoming, text, context).await?
        }
        Some(Err(error)) => {
            Some(Reply::new(StatusCode::BAD_REQUEST, message::reply(None, Err(error))))
        }
        Some(Ok(elements)) => {
            // Each request in the batch is authenticated separately, and must not wait for the
            // database connection that `authenticated` holds.
            drop(authenticated);
            let replies = Box::pin(reply_to_batch(server, incoming, target, elements)).await;
            batch::join(&replies).map(|text| Reply::new(StatusCode::OK, text))
        }
    };

    let Some(reply) = reply else { return Ok(StatusCode::ACCEPTED.into_response()) };
    let response = response::json(reply.status, reply.text);

    #[cfg(feature = "oauth")]
    if let Some(grants) = &reply.needed_grants {
        let parameters = server.insufficient_scope_parameters(&incoming.request, target, grants);
        return Ok(with_challenge(response, &parameters));
    }
    Ok(response)
}

/// Counts one request against the user's rate limit. Polls for a task have a limit of their own.
async fn count_request<A: App>(
    server: &Server<A>,
    incoming: &IncomingRequest<'_, A>,
    caller: &Caller<A>,
) -> Result<(), CallError> {
    let user_key = caller.actor().unwrap_or_default();
    let (limiter, key) = match server.has_tasks && message::says_it_polls(&incoming.request.headers)
    {
        true => (&server.poll_limiter, format!("mcp-polls {user_key}")),
        false => (&server.rate_limiter, format!("mcp {user_key}")),
    };
    incoming.run_hook(limiter.check(&server.runtime, key)).await
}

fn message_context<'a, A: App>(
    incoming: &'a IncomingRequest<'_, A>,
    target: &Target<'a>,
    authenticated: Authenticated<A>,
) -> MessageContext<'a, A> {
    MessageContext {
        caller: target.apply_tenant(authenticated.caller),
        endpoint: Some(target.endpoint),
        bearer: authentication::bearer(&incoming.request),
        can_step_up: false,
        auth_transaction: Some(authenticated.auth_transaction),
        memory: Vec::new(),
    }
}

/// Runs one JSON-RPC message, and returns its reply. Returns `None` if the message needs no reply.
async fn reply_to_one<A: App>(
    server: &Server<A>,
    incoming: &IncomingRequest<'_, A>,
    text: &str,
    context: MessageContext<'_, A>,
) -> Result<Option<Reply>, CallError> {
    let reply = server.reply_to(text, Some(&incoming.request.headers), context).await;
    reply.map_err(|cause| incoming.error(ErrorCause::Unreadable(cause)))
}

/// Runs a batch's requests in order. Each request is authenticated and counted as if it had arrived
/// alone, so a batch can neither outlast the revocation of its token nor bypass the rate limit.
///
/// A batch never asks for another scope, because the client would then send all of its requests
/// again, including those that have run.
async fn reply_to_batch<A: App>(
    server: &Server<A>,
    incoming: &mut IncomingRequest<'_, A>,
    target: &Target<'_>,
    elements: Vec<Element<'_>>,
) -> Vec<String> {
    let mut replies = Vec::new();

    // The HTTP request has been counted already, and that count covers the batch's first request.
    let mut is_counted = true;

    for element in elements {
        let (id, text) = match element {
            Element::Request { id, text } => (id, text),
            Element::Invalid(reply) => {
                replies.push(reply);
                continue;
            }
        };

        let replied = async {
            let authenticated = incoming.authenticate(RequiredAuth::Token).await?;
            if !std::mem::take(&mut is_counted) {
                count_request(server, incoming, &authenticated.caller).await?;
            }
            let context = message_context(incoming, target, authenticated);
            reply_to_one(server, incoming, text, context).await
        };
        match replied.await {
            Ok(reply) => replies.extend(reply.map(|reply| reply.text)),
            Err(error) => {
                incoming.count_rejection(&error);
                replies.push(message::reply(Some(id), Err(message::error_data(&error))));
            }
        }
    }
    replies
}

/// Builds the response to a request that was rejected before its body was read as a message.
fn rejection_response<A: App>(incoming: &IncomingRequest<'_, A>, error: &CallError) -> Response {
    // A client may open a stream with `GET`, and the protocol lets a server refuse that.
    if !matches!(error.cause(), ErrorCause::Rejected(Rejection::Method)) {
        incoming.count_rejection(error);
    }
    response::error_with_body(error, message::rejection_reply(error))
}

/// Adds a `WWW-Authenticate` header to a 401 response, which tells the client where to get a token.
#[cfg_attr(not(feature = "oauth"), allow(unused_variables))]
fn add_bearer_challenge<A: App>(
    response: Response,
    server: &Server<A>,
    request: &Parts,
    target: &Target<'_>,
) -> Response {
    if response.status() != StatusCode::UNAUTHORIZED {
        return response;
    }

    let parameters =
        authentication::bearer(request).map(|_| r#"error="invalid_token""#.to_owned()).into_iter();
    #[cfg(feature = "oauth")]
    let parameters = parameters.chain(server.challenge_parameters(request, target));

    with_challenge(response, &parameters.collect::<Vec<_>>())
}

/// Adds a `WWW-Authenticate` header that has the scheme `Bearer` and these parameters.
fn with_challenge(mut response: Response, parameters: &[String]) -> Response {
    let challenge = format!("Bearer {}", parameters.join(", "));
    if let Ok(challenge) = HeaderValue::try_from(challenge.trim_end()) {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
    }
    response
}
