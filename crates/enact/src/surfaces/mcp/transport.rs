//! Streamable HTTP, with no sessions and no streams: one POST, one JSON answer.
//!
//! The SDK's transport starts a service and several tasks for every request. That costs more than
//! the call itself, and loses the task-locals that carry a call's limits.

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
use super::methods::Sender;
use super::{Server, cors, message};
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::unreadable::Unreadable;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::fair_semaphore::Permit;
use crate::schema::json;
use crate::web::authentication::{self, IncomingRequest, RequiredAuth, SignedIn};
use crate::web::body::{Buffered, Format, Incoming};
use crate::web::content_type::Charset;
use crate::web::response;

pub(super) fn router<A: App>(server: &Arc<Server<A>>) -> Router {
    let mut router = server.places.iter().fold(Router::new(), |router, place| {
        let (server, served) = (server.clone(), place.clone());
        // A service claims its whole path, where a method router would share it with the app's.
        router.route_service(
            &place.path,
            tower::service_fn(move |request| serve(server.clone(), served.clone(), request)),
        )
    });

    // The protocol requires a server to refuse foreign pages, so only named ones get CORS headers.
    let allowed = &server.settings.allowed_origins;
    if !allowed.is_empty() {
        let origins = allowed.iter().filter_map(|origin| origin.parse().ok());
        router = router.route_layer(cors::allowing(AllowOrigin::list(origins)));
    }

    router
}

async fn serve<A: App>(
    server: Arc<Server<A>>,
    place: Arc<McpEndpoint>,
    request: axum::extract::Request,
) -> Result<Response, Infallible> {
    let (request, body) = request.into_parts();
    let mut incoming = IncomingRequest::new(&server.runtime, request).await;
    let target = incoming
        .hook(async {
            Ok(place.target(&server.runtime.app, incoming.parameter("tenant"), &incoming.request))
        })
        .await;
    let response = match target {
        Ok(target) => match exchange(&server, &mut incoming, &target, body).await {
            Ok(response) => response,
            Err(error) => challenged(turned_away(&error), &server, &incoming.request, &target),
        },
        Err(error) => turned_away(&error),
    };
    Ok(response::add_standard_headers(response, incoming.id))
}

async fn exchange<A: App>(
    server: &Arc<Server<A>>,
    incoming: &mut IncomingRequest<'_, A>,
    target: &Target<'_>,
    body: Body,
) -> Result<Response, CallError> {
    if !server.hosts.admit(&incoming.request, &server.settings.allowed_origins) {
        return Err(incoming.rejection(Rejection::ForeignHost));
    }
    #[cfg(feature = "oauth")]
    {
        incoming.token_verifier = server.check_of(&incoming.request, target);
    }
    let signed_in = incoming.authenticate(RequiredAuth::Token).await?;
    count_request(server, incoming, &signed_in.caller).await?;
    if incoming.request.method != Method::POST {
        return Err(incoming.rejection(Rejection::Method));
    }

    if Format::of(&incoming.request.headers) != Format::Json {
        return Err(incoming.error(ErrorCause::Unreadable(Unreadable::MediaType)));
    }

    // The tool's name is in the body, so that has to be read first. Its arguments are parsed last.
    let body = Incoming::new(body, &Format::Json, &server.runtime.limits);
    let (signed_in, Buffered { bytes, memory }) =
        incoming.receive(RequiredAuth::Token, signed_in, body).await?;
    let unreadable = |cause| incoming.error(ErrorCause::Unreadable(cause));
    let bytes = bytes.map_err(unreadable)?;
    Charset::of(&incoming.request.headers).check_text(&bytes).map_err(unreadable)?;
    let text = json::text(&bytes).map_err(unreadable)?;

    let reply = match batch::split(text, Some(&incoming.request.headers)) {
        None => reply_to_one(server, incoming, target, text, signed_in, memory).await?,
        Some(Err(error)) => Some((StatusCode::BAD_REQUEST, message::reply(None, Err(error)))),
        Some(Ok(elements)) => {
            // Each request signs in for itself, and must not wait for this one's connection.
            drop(signed_in);
            let replies = Box::pin(reply_to_batch(server, incoming, target, elements)).await;
            batch::join(&replies).map(|reply| (StatusCode::OK, reply))
        }
    };
    Ok(match reply {
        Some((status, reply)) => response::json(status, reply),
        None => StatusCode::ACCEPTED.into_response(),
    })
}

/// Counts one request against the person's rate limit.
async fn count_request<A: App>(
    server: &Server<A>,
    incoming: &IncomingRequest<'_, A>,
    caller: &Caller<A>,
) -> Result<(), CallError> {
    let person = caller.actor().unwrap_or_default();
    incoming.hook(server.budget.check(&server.runtime, format!("mcp {person}"))).await
}

async fn reply_to_one<A: App>(
    server: &Server<A>,
    incoming: &IncomingRequest<'_, A>,
    target: &Target<'_>,
    text: &str,
    signed_in: SignedIn<A>,
    memory: Vec<Permit>,
) -> Result<Option<(StatusCode, String)>, CallError> {
    let sender = Sender {
        caller: target.enter(signed_in.caller),
        place: Some(target.place),
        bearer: authentication::bearer(&incoming.request),
        begun: Some(signed_in.begun),
        memory,
    };
    let reply = server.reply_to(text, Some(&incoming.request.headers), sender).await;
    reply.map_err(|cause| incoming.error(ErrorCause::Unreadable(cause)))
}

/// Runs a batch's requests in order. Each is authenticated and counted as if it had come alone, so a
/// batch can neither outlast a revocation nor get around the rate limit.
async fn reply_to_batch<A: App>(
    server: &Server<A>,
    incoming: &mut IncomingRequest<'_, A>,
    target: &Target<'_>,
    elements: Vec<Element<'_>>,
) -> Vec<String> {
    let mut replies = Vec::new();
    // The HTTP request has been counted already, which pays for the first.
    let mut is_counted = true;

    for element in elements {
        let (id, text) = match element {
            Element::Request { id, text } => (id, text),
            Element::Refused(reply) => {
                replies.push(reply);
                continue;
            }
        };

        let replied = async {
            let signed_in = incoming.authenticate(RequiredAuth::Token).await?;
            if !std::mem::take(&mut is_counted) {
                count_request(server, incoming, &signed_in.caller).await?;
            }
            reply_to_one(server, incoming, target, text, signed_in, Vec::new()).await
        };
        match replied.await {
            Ok(reply) => replies.extend(reply.map(|(_, reply)| reply)),
            Err(error) => replies.push(message::reply(Some(id), Err(message::error_data(&error)))),
        }
    }
    replies
}

/// The answer to a request that never became a message.
fn turned_away(error: &CallError) -> Response {
    response::error_with(error, message::not_taken(error))
}

/// Tells a client without a valid token where to get one.
#[cfg_attr(not(feature = "oauth"), allow(unused_variables))]
fn challenged<A: App>(
    mut response: Response,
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
    let parameters = parameters.chain(server.directions(request, target));
    let challenge = format!("Bearer {}", parameters.collect::<Vec<_>>().join(", "));
    if let Ok(challenge) = HeaderValue::try_from(challenge.trim_end()) {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
    }
    response
}
