//! The change feed's route: polled with `POST`, or streamed with `GET`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use futures_util::StreamExt;
use http::StatusCode;
use serde_json::Value;
use tokio::time::timeout;

use super::Routes;
use crate::feed::{Audience, Feed};
use crate::kernel::app::App;
use crate::kernel::effect::EffectKind;
use crate::kernel::pipeline;
use crate::kernel::surface::Door;
use crate::web::exchange::{Exchange, Received};
use crate::web::sign_in::Needs;
use crate::web::{answer, body};
use crate::words::call_error::Stop;
use crate::words::error::{Error, Result};

/// The reconnect then takes the sign-in and membership again.
const LONGEST_STREAM: Duration = Duration::from_mins(1);

pub(super) fn route<A: App>(routes: &Routes<A>, for_tenants: bool) -> MethodRouter {
    let (web, feed) = (routes.web.clone(), routes.feed.clone());
    let serve = move |request: Request| async move {
        let (request, body) = request.into_parts();
        let mut exchange = Exchange::new(&web, request).await;
        let outcome = changes(&mut exchange, &feed, for_tenants, body).await;
        exchange.respond(outcome).await
    };
    get(serve.clone()).post(serve)
}

async fn changes<A: App>(
    exchange: &mut Exchange<'_, A>,
    feed: &Arc<Feed<A>>,
    for_tenants: bool,
    body: Body,
) -> Result<Response> {
    let mut unread = exchange.sign_in(Needs::Person, body).await?;
    exchange.require_membership(&mut unread, for_tenants).await?;
    let Received { signed_in, input, memory: _memory, .. } = exchange.read(unread).await?;
    drop(signed_in.begun);
    let user_key = signed_in.caller.actor_of_a_session();
    if user_key.is_none() || exchange.arrival.parameters.is_none() {
        return Err(Error::not_found_because("the change feed answers only a session"));
    }
    let (web, caller) = (exchange.web, exchange.enter_tenant(signed_in.caller, for_tenants).await?);
    let cx = pipeline::enter(&web.runtime, Door::Own, caller, EffectKind::Read).await?;
    let audience = Audience::of::<A>(cx.tenant_key(), user_key)
        .ok_or_else(|| Error::not_found_because("the call has neither a tenant nor a person"))?;

    let request = &exchange.arrival.request;
    let input =
        body::with_the_query(input, request)(&web.runtime.limits).map_err(Stop::Unreadable)?;
    // One that is not even text is a cursor that cannot be read.
    let since = input
        .fields
        .get("since")
        .filter(|since| !since.is_null())
        .map(|since| Value::as_str(since).unwrap_or(""));
    if !request.method.is_safe() {
        return Ok(answer::json(
            StatusCode::OK,
            serde_json::to_string(&feed.since(&audience, since).await?)?,
        ));
    }
    let last_event = request.headers.get("last-event-id").map(|id| id.to_str().unwrap_or(""));
    let runtime = web.runtime.clone();
    let end = async move { timeout(LONGEST_STREAM, runtime.finishing.notified()).await };
    let changes = feed.follow(audience, last_event.or(since)).await?.take_until(end);
    let events = changes.map(|changes| Event::default().id(&changes.cursor).json_data(&changes));
    Ok((answer::UNBUFFERED, Sse::new(events).keep_alive(KeepAlive::new())).into_response())
}
