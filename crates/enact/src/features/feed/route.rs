//! The change feed's HTTP route, which a page polls with `POST` or streams with `GET`.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use futures_util::StreamExt;
use http::{Method, StatusCode};
use serde_json::Value;
use tokio::time::timeout;

use super::reader::{Audience, Feed};
use crate::base::crypto::app_key::AppKey;
use crate::base::error::call_error::ErrorCause;
use crate::base::error::setup_error::SetupError;
use crate::base::error::{Error, Result};
use crate::base::type_map::TypeMap;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::checked_app::CheckedApp;
use crate::core::effect::EffectKind;
use crate::core::extension::Extension;
use crate::core::pipeline;
use crate::core::runtime::Runtime;
use crate::core::surface::EntryPoint;
use crate::web::authentication::RequiredAuth;
use crate::web::exchange::{HttpExchange, ReceivedRequest};
use crate::web::routes::{Owner, Placement, RouteSource, ServedPath};
use crate::web::{body, response};

const OWNER: Owner = Owner::new("the change feed", Placement::SharedRouter);

/// How long a stream stays open. The client then reconnects, which makes Enact check its session
/// and its membership again.
const MAX_STREAM_DURATION: Duration = Duration::from_mins(1);

pub(super) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(FeedRoute);
    builder.add_routes(RouteSource { paths, router: Some(router) });
}

/// Creates the node's [`Feed`] when the app starts.
struct FeedRoute;

impl<A: App> Extension<A> for FeedRoute {
    fn start(
        &self,
        runtime: &Arc<Runtime<A>>,
        key: &AppKey,
        services: &mut TypeMap,
    ) -> Result<(), SetupError> {
        let feed = Feed::new(runtime.clone(), key.cipher("enact feed cursors 1")?);
        services.insert(Arc::new(feed));
        Ok(())
    }
}

fn path(prefix: &str) -> String {
    format!("{prefix}/actions/_changes")
}

/// Lists the feed's paths, so that the app can be checked for conflicting routes.
fn paths<A: App>(app: &CheckedApp<A>) -> Vec<ServedPath> {
    let prefixes = app.http_settings().distinct_prefixes::<A>();
    let served =
        |prefix: &String| ServedPath::new(OWNER, path(prefix), &[Method::GET, Method::POST]);
    prefixes.iter().map(served).collect()
}

/// Serves the feed under the tenant prefix, and also under the account prefix if that differs.
fn router<A: App>(actions: &Actions<A>) -> Router {
    let [account, tenant] = actions.web().settings.prefixes::<A>();
    let router = Router::new().route(&path(&tenant), route(actions, true));
    if account == tenant { router } else { router.route(&path(&account), route(actions, false)) }
}

fn route<A: App>(actions: &Actions<A>, for_tenants: bool) -> MethodRouter {
    let web = actions.web().clone();
    let feed = actions.services.require::<Arc<Feed<A>>>().clone();
    let serve = move |request: Request| async move {
        let (request, body) = request.into_parts();
        let mut exchange = HttpExchange::new(&web, request).await;
        let outcome = changes(&mut exchange, &feed, for_tenants, body).await;
        exchange.respond(outcome).await
    };
    get(serve.clone()).post(serve)
}

/// Authenticates a request, and responds with JSON to a `POST` or with server-sent events to a
/// `GET`.
async fn changes<A: App>(
    exchange: &mut HttpExchange<'_, A>,
    feed: &Arc<Feed<A>>,
    for_tenants: bool,
    body: Body,
) -> Result<Response> {
    let mut unread = exchange.authenticate(RequiredAuth::User, body).await?;
    exchange.require_membership(&mut unread, for_tenants).await?;
    let ReceivedRequest { authenticated, input, memory: _memory, .. } =
        exchange.read(unread).await?;
    drop(authenticated.auth_transaction);

    let user_key = authenticated.caller.session_user_key();
    if user_key.is_none() || exchange.incoming.parameters.is_none() {
        return Err(Error::not_found_because("the change feed answers only a session"));
    }

    let web = exchange.web;
    let caller = exchange.enter_tenant(authenticated.caller, for_tenants).await?;
    let cx = pipeline::enter(&web.runtime, EntryPoint::AppCode, caller, EffectKind::Read).await?;
    let audience = Audience::of::<A>(cx.tenant_key(), user_key)
        .ok_or_else(|| Error::not_found_because("the call has neither a tenant nor a person"))?;

    let request = &exchange.incoming.request;
    let input =
        body::with_query(input, request)(&web.runtime.limits).map_err(ErrorCause::Unreadable)?;
    // A value that is not a string is treated as a cursor that cannot be read.
    let since = input
        .fields
        .get("since")
        .filter(|since| !since.is_null())
        .map(|since| Value::as_str(since).unwrap_or(""));

    if !request.method.is_safe() {
        return Ok(response::json(
            StatusCode::OK,
            serde_json::to_string(&feed.changes_since(&audience, since).await?)?,
        ));
    }

    let last_event = request.headers.get("last-event-id").map(|id| id.to_str().unwrap_or(""));
    let runtime = web.runtime.clone();
    let end = async move { timeout(MAX_STREAM_DURATION, runtime.finishing.notified()).await };
    let changes = feed.subscribe(audience, last_event.or(since)).await?.take_until(end);
    let events = changes.map(|changes| Event::default().id(&changes.cursor).json_data(&changes));
    Ok((response::UNBUFFERED, Sse::new(events).keep_alive(KeepAlive::new())).into_response())
}
