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

use super::Server;
use super::message;
use super::methods::Sender;
use super::places::{Place, Target};
use crate::kernel::app::App;
use crate::schema::json;
use crate::web::answer;
use crate::web::body::{Buffered, Format, Incoming};
use crate::web::sign_in::{self, Arrival, Needs, SignedIn};
use crate::words::call_error::{CallError, Rejection, Stop};
use crate::words::unreadable::Unreadable;

pub(super) fn router<A: App>(server: &Arc<Server<A>>) -> Router {
    server.places.iter().fold(Router::new(), |router, place| {
        let (server, served) = (server.clone(), place.clone());
        // A service claims its whole path, where a method router would share it with the app's.
        router.route_service(
            &place.path,
            tower::service_fn(move |request| serve(server.clone(), served.clone(), request)),
        )
    })
}

async fn serve<A: App>(
    server: Arc<Server<A>>,
    place: Arc<Place>,
    request: axum::extract::Request,
) -> Result<Response, Infallible> {
    let (request, body) = request.into_parts();
    let mut arrival = Arrival::new(&server.runtime, request).await;
    let target = arrival
        .hook(async {
            Ok(place.target(&server.runtime.app, arrival.parameter("tenant"), &arrival.request))
        })
        .await;
    let response = match target {
        Ok(target) => match exchange(&server, &mut arrival, &target, body).await {
            Ok(response) => response,
            Err(error) => challenged(turned_away(&error), &server, &arrival.request, &target),
        },
        Err(error) => turned_away(&error),
    };
    Ok(answer::stamp(response, arrival.id))
}

async fn exchange<A: App>(
    server: &Arc<Server<A>>,
    arrival: &mut Arrival<'_, A>,
    target: &Target<'_>,
    body: Body,
) -> Result<Response, CallError> {
    if !server.hosts.admit(&arrival.request) {
        return Err(arrival.rejection(Rejection::ForeignHost));
    }
    #[cfg(feature = "oauth")]
    {
        arrival.door_check = server.check_of(&arrival.request, target);
    }
    let signed_in = arrival.sign_in(Needs::Token).await?;
    let person = signed_in.caller.actor().unwrap_or_default();
    arrival.hook(server.budget.spend(&server.runtime, format!("mcp {person}"))).await?;
    if arrival.request.method != Method::POST {
        return Err(arrival.rejection(Rejection::Method));
    }

    if Format::of(&arrival.request.headers) != Format::Json {
        return Err(arrival.error(Stop::Unreadable(Unreadable::MediaType)));
    }

    // The tool's name is in the body, so that has to be read first. Its arguments are parsed last.
    let body = Incoming::new(body, &Format::Json, &server.runtime.limits);
    let (SignedIn { caller, begun }, Buffered { bytes, memory }) =
        arrival.receive(Needs::Token, signed_in, body).await?;
    let unreadable = |cause| arrival.error(Stop::Unreadable(cause));
    let bytes = bytes.map_err(unreadable)?;
    let text = json::text(&bytes).map_err(unreadable)?;
    let (bearer, headers) = (sign_in::bearer(&arrival.request), Some(&arrival.request.headers));
    let sender = Sender {
        caller: target.enter(caller),
        place: Some(target.place),
        bearer,
        begun: Some(begun),
        memory,
    };
    Ok(match server.reply_to(text, headers, sender).await.map_err(unreadable)? {
        Some((status, reply)) => answer::json(status, reply),
        None => StatusCode::ACCEPTED.into_response(),
    })
}

/// The answer to a request that never became a message.
fn turned_away(error: &CallError) -> Response {
    answer::error_with(error, message::not_taken(error))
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
        sign_in::bearer(request).map(|_| r#"error="invalid_token""#.to_owned()).into_iter();
    #[cfg(feature = "oauth")]
    let parameters = parameters.chain(server.directions(request, target));
    let challenge = format!("Bearer {}", parameters.collect::<Vec<_>>().join(", "));
    if let Ok(challenge) = HeaderValue::try_from(challenge.trim_end()) {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
    }
    response
}
