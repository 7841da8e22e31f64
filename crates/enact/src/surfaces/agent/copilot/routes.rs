//! The HTTP routes of an app's copilots, which authenticate and rate-limit each request and then
//! pass it to the caller's conversation.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::{Stream, StreamExt, stream};
use http::{Method, StatusCode};
use serde_json::{Map, Value};

use super::conversation::Conversation;
use super::request::ChatInput;
use super::{Copilot, page, views};
use crate::base::error::call_error::{ErrorCause, Rejection};
use crate::base::error::unreadable::Unreadable;
use crate::base::error::{Error, Result};
use crate::base::translations::sentence::Sentence;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::caller::{Caller, CallerKind, NamedTenant};
use crate::core::checked_app::CheckedApp;
use crate::core::tenant;
use crate::features::rate_limit::RateLimiter;
use crate::surfaces::agent::Agents;
use crate::web::authentication::RequiredAuth;
use crate::web::body::Format;
use crate::web::exchange::{HttpExchange, ReceivedRequest};
use crate::web::routes::{Owner, Placement, ServedPath};
use crate::web::{Web, precognition, response};

/// How these routes are described when their paths are checked against the app's other routes.
const OWNER: Owner = Owner::new("a copilot", Placement::SharedRouter);

/// The name of the path parameter that identifies the table to refresh.
const REFERENCE: &str = "enact_view";
/// The path below a copilot that replays a running turn. `useChat` puts its chat id in the first
/// segment, which is ignored.
const RESUME: &str = "{enact_chat}/stream";
const STOP: &str = "stop";
/// The query parameter with which a browser asks for the details of calls and turns.
const DETAILS: &str = "details=true";

/// Which of a copilot's routes a request is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Endpoint {
    Turn,
    Transcript,
    Delete,
    Resume,
    Stop,
}

/// The state that the handlers of one copilot share.
struct CopilotHandler<A: App> {
    web: Arc<Web<A>>,
    actions: Actions<A>,
    copilot: Arc<Copilot<A>>,
}

/// Returns the routes of every copilot, and the routes that refresh tables if the app has any
/// copilot.
pub(crate) fn router<A: App>(actions: &Actions<A>) -> Router {
    let agents = actions.agents();
    let web = actions.web();

    let mut router = Router::new();
    for copilot in &agents.copilots {
        let handler = Arc::new(CopilotHandler {
            web: web.clone(),
            actions: actions.clone(),
            copilot: copilot.clone(),
        });
        let handler_for = |endpoint| {
            let handler = handler.clone();
            move |request: Request| async move { handler.serve(endpoint, request).await }
        };
        router = router
            .route(
                &copilot.path,
                post(handler_for(Endpoint::Turn))
                    .get(handler_for(Endpoint::Transcript))
                    .delete(handler_for(Endpoint::Delete)),
            )
            .route(&subpath(copilot, RESUME), get(handler_for(Endpoint::Resume)))
            .route(&subpath(copilot, STOP), post(handler_for(Endpoint::Stop)));
    }

    let prefixes = web.settings.distinct_prefixes::<A>();
    let tenant_prefix = prefixes.last().cloned();
    for prefix in prefixes.into_iter().filter(|_| !agents.copilots.is_empty()) {
        let web = web.clone();
        let in_a_tenant = Some(&prefix) == tenant_prefix.as_ref();
        let refresh =
            move |request: Request| async move { refresh(&web, in_a_tenant, request).await };
        router = router.route(&refresh_path(&prefix), post(refresh));
    }
    router
}

/// Returns the paths and methods that [`router`] serves.
pub(crate) fn paths<A: App>(app: &CheckedApp<A>) -> Vec<ServedPath> {
    let agents = app.extensions.get::<Agents<A>>();
    let settings = app.http_settings();
    let served = |path, methods: &[Method]| ServedPath::new(OWNER, path, methods);

    let mut paths = Vec::new();
    for copilot in &agents.copilots {
        paths.push(served(copilot.path.clone(), &[Method::GET, Method::POST, Method::DELETE]));
        paths.push(served(subpath(copilot, RESUME), &[Method::GET]));
        paths.push(served(subpath(copilot, STOP), &[Method::POST]));
    }

    let prefixes = settings.distinct_prefixes::<A>();
    for prefix in prefixes.iter().filter(|_| !agents.copilots.is_empty()) {
        paths.push(served(refresh_path(prefix), &[Method::POST]));
    }
    paths
}

/// Appends `rest` to a copilot's path.
fn subpath<A: App>(copilot: &Copilot<A>, rest: &str) -> String {
    format!("{}/{rest}", copilot.path.trim_end_matches('/'))
}

fn refresh_path(prefix: &str) -> String {
    format!("{prefix}/actions/_views/{{{REFERENCE}}}")
}

/// Handles a request to refresh a table that a conversation has shown.
async fn refresh<A: App>(web: &Web<A>, in_a_tenant: bool, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let mut exchange = HttpExchange::new(web, request).await;
    let refreshed = async {
        let mut unread = exchange.authenticate(RequiredAuth::User, body).await?;
        exchange.require_membership(&mut unread, in_a_tenant).await?;
        let caller = exchange.read(unread).await?.authenticated.caller;
        let caller = exchange.enter_tenant(caller, in_a_tenant).await?;

        let reference = exchange.incoming.parameter(REFERENCE).ok_or_else(Error::not_found)?;
        let done = views::refresh(&web.runtime, caller, reference).await?;
        Ok(response::json(StatusCode::OK, String::from(done.json)))
    };

    let refreshed = refreshed.await;
    exchange.respond(refreshed).await
}

impl<A: App> CopilotHandler<A> {
    async fn serve(&self, endpoint: Endpoint, request: Request) -> Response {
        let (request, body) = request.into_parts();
        let is_dry_run = precognition::is_requested(&request);
        let mut exchange = HttpExchange::new(&self.web, request).await;
        let outcome = self.handle(endpoint, &mut exchange, body, is_dry_run).await;
        precognition::add_headers(exchange.respond(outcome).await, is_dry_run)
    }

    /// Checks a request, opens the caller's conversation and performs the requested operation. A
    /// dry run, which is a Precognition request, stops after the checks.
    async fn handle(
        &self,
        endpoint: Endpoint,
        exchange: &mut HttpExchange<'_, A>,
        body: Body,
        is_dry_run: bool,
    ) -> Result<Response> {
        let runtime = &self.web.runtime;
        let copilot = &self.copilot;

        let required_auth =
            if copilot.guest.is_some() { RequiredAuth::Optional } else { RequiredAuth::User };
        let mut unread = exchange.authenticate(required_auth, body).await?;
        exchange.require_membership(&mut unread, true).await?;
        let ReceivedRequest { authenticated, input, memory: _memory, .. } =
            exchange.read(unread).await?;
        drop(authenticated.auth_transaction);

        let is_json = Format::of(&exchange.incoming.request.headers) == Format::Json;
        let body = input(&runtime.limits)
            .and_then(|input| if is_json { Ok(input.fields) } else { Err(Unreadable::MediaType) });
        let chat_input = body
            .as_ref()
            .map_err(|cause| ErrorCause::Unreadable(cause.clone()))
            .and_then(|body| ChatInput::read(body, copilot.max_characters));

        // A token cannot use a copilot. Only a message or an answer can be sent as a dry run.
        let rejection = match (authenticated.caller.kind, &chat_input) {
            (CallerKind::Session | CallerKind::Guest, _) => {
                (is_dry_run && endpoint != Endpoint::Turn).then_some(Rejection::Precognition)
            }
            (_, Ok(ChatInput::Answers(_))) => Some(Rejection::NotWaiting),
            _ => Some(Rejection::SessionRequired),
        };
        rejection.map_or(Ok(()), |rejection| Err(ErrorCause::Rejected(rejection)))?;

        let guest = self.guest_session_id(exchange, &authenticated.caller).await?;
        let who = match authenticated.caller.actor() {
            Some(person) => format!("person {person}"),
            None => format!("guest {}", guest.as_deref().unwrap_or_default()),
        };
        self.check_rate_limit(&copilot.user_rate_limit, endpoint, &who).await?;

        exchange.incoming.parameters.as_ref().ok_or_else(Error::not_found)?;
        let caller = exchange.enter_tenant(authenticated.caller, true).await?;
        let page = body.as_ref().ok().and_then(|body| self.page_instruction(body, &caller));
        let subject = copilot
            .subject
            .as_ref()
            .and_then(|subject| exchange.incoming.parameter(subject.parameter));
        let mut conversation = Conversation::open(
            runtime,
            self.actions.agents(),
            copilot,
            caller,
            guest.as_deref(),
            subject,
        )
        .await?;

        let query = exchange.incoming.request.uri.query().unwrap_or_default();
        let with_details = query.split('&').any(|parameter| parameter == DETAILS);
        conversation.with_details = with_details;

        if guest.is_some() {
            let all_guests = format!(
                "guests of {}",
                conversation.toolbox.tenant_key.as_deref().unwrap_or_default()
            );
            self.check_rate_limit(&copilot.guest_rate_limit, endpoint, &all_guests).await?;
        }

        let no_content = StatusCode::NO_CONTENT.into_response();
        Ok(match endpoint {
            Endpoint::Turn => {
                let prepared = conversation.prepare_turn(chat_input?).await?;
                if is_dry_run {
                    return Ok(precognition::success_response());
                }

                let page = page.map(|page| conversation.toolbox.localizer.translate(&page));
                conversation.toolbox.instructions.extend(page);
                self.stream_response(conversation.start(prepared).await?.frames(with_details))
            }
            Endpoint::Transcript => response::json(
                StatusCode::OK,
                serde_json::to_string(&conversation.transcript().await?)?,
            ),
            Endpoint::Resume => conversation
                .resume()
                .await?
                .map_or(no_content, |frames| self.stream_response(frames)),
            Endpoint::Stop => conversation.stop().await.map(|()| no_content)?,
            Endpoint::Delete => conversation.delete().await.map(|()| no_content)?,
        })
    }

    /// Returns an anonymous caller's session id, or `None` if the caller is a user. Fails if an
    /// anonymous caller has no session.
    async fn guest_session_id(
        &self,
        exchange: &HttpExchange<'_, A>,
        caller: &Caller<A>,
    ) -> Result<Option<String>> {
        let Some(session) = self.copilot.guest.as_ref().filter(|_| caller.user().is_none()) else {
            return Ok(None);
        };

        let id =
            exchange.incoming.run_hook(async { Ok(session(&exchange.incoming.request)) }).await?;
        Ok(Some(
            id.filter(|id| !id.trim().is_empty())
                .ok_or(ErrorCause::Rejected(Rejection::Unauthenticated))?,
        ))
    }

    /// Counts a request against a rate limit, and fails if the limit is exceeded. Requests that
    /// start a turn are counted separately from the others.
    async fn check_rate_limit(
        &self,
        limiter: &RateLimiter,
        endpoint: Endpoint,
        who: &str,
    ) -> Result<()> {
        let on = match endpoint {
            Endpoint::Turn => "turns",
            // A user must always be able to stop what they have started.
            Endpoint::Stop => return Ok(()),
            _ => "other",
        };
        limiter.check(&self.web.runtime, format!("{} {on} {who}", self.copilot.path)).await
    }

    /// Returns the instruction that tells the model which page the user is on, if the body names a
    /// declared page.
    fn page_instruction(&self, body: &Map<String, Value>, caller: &Caller<A>) -> Option<Sentence> {
        let route_key = match &caller.tenant {
            Some(NamedTenant::RouteKey(route_key)) => Some(route_key.as_str()),
            _ => None,
        };
        page::instruction(
            &self.copilot.pages,
            body.get("page")?,
            tenant::route_parameter::<A>().map(|name| (name, route_key)),
        )
    }

    /// Returns a response that sends `frames` as server-sent events, followed by `[DONE]`.
    fn stream_response(&self, frames: impl Stream<Item = String> + Send + 'static) -> Response {
        let frames = frames.chain(stream::iter(["[DONE]".to_owned()]));
        let events = frames.map(|frame| Ok::<_, Infallible>(Event::default().data(frame)));
        let protocol = [("x-vercel-ai-ui-message-stream", "v1")];
        (
            response::UNBUFFERED,
            protocol,
            Sse::new(events).keep_alive(KeepAlive::new().interval(self.copilot.keep_alive)),
        )
            .into_response()
    }
}
