//! A copilot's requests and responses.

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
use crate::web::exchange::{HttpExchange, Received};
use crate::web::routes::{Owner, Placement, ServedPath};
use crate::web::{Web, precognition, response};

const OWNER: Owner = Owner::new("a copilot", Placement::SharedRouter);

const REFERENCE: &str = "enact_view";
const RESUME: &str = "{enact_chat}/stream";
const STOP: &str = "stop";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Asked {
    Turn,
    Transcript,
    Delete,
    Resume,
    Stop,
}

struct Route<A: App> {
    web: Arc<Web<A>>,
    actions: Actions<A>,
    copilot: Arc<Copilot<A>>,
}

pub(crate) fn router<A: App>(actions: &Actions<A>) -> Router {
    let (agents, web) = (actions.agents(), actions.web());
    let mut router = Router::new();
    for copilot in &agents.copilots {
        let route = Arc::new(Route {
            web: web.clone(),
            actions: actions.clone(),
            copilot: copilot.clone(),
        });
        let serving = |asked| {
            let route = route.clone();
            move |request: Request| async move { route.serve(asked, request).await }
        };
        router = router
            .route(
                &copilot.path,
                post(serving(Asked::Turn))
                    .get(serving(Asked::Transcript))
                    .delete(serving(Asked::Delete)),
            )
            .route(&below(copilot, RESUME), get(serving(Asked::Resume)))
            .route(&below(copilot, STOP), post(serving(Asked::Stop)));
    }
    let prefixes = web.settings.distinct_prefixes::<A>();
    let for_tenants = prefixes.last().cloned();
    for prefix in prefixes.into_iter().filter(|_| !agents.copilots.is_empty()) {
        let (web, in_a_tenant) = (web.clone(), Some(&prefix) == for_tenants.as_ref());
        let refresh =
            move |request: Request| async move { refresh(&web, in_a_tenant, request).await };
        router = router.route(&refresh_path(&prefix), post(refresh));
    }
    router
}

/// The paths of [`router`].
pub(crate) fn paths<A: App>(app: &CheckedApp<A>) -> Vec<ServedPath> {
    let (agents, settings) = (app.extensions.get::<Agents<A>>(), app.http_settings());
    let served = |path, methods: &[Method]| ServedPath::new(OWNER, path, methods);
    let mut paths = Vec::new();
    for copilot in &agents.copilots {
        paths.push(served(copilot.path.clone(), &[Method::GET, Method::POST, Method::DELETE]));
        paths.push(served(below(copilot, RESUME), &[Method::GET]));
        paths.push(served(below(copilot, STOP), &[Method::POST]));
    }
    let prefixes = settings.distinct_prefixes::<A>();
    for prefix in prefixes.iter().filter(|_| !agents.copilots.is_empty()) {
        paths.push(served(refresh_path(prefix), &[Method::POST]));
    }
    paths
}

fn below<A: App>(copilot: &Copilot<A>, rest: &str) -> String {
    format!("{}/{rest}", copilot.path.trim_end_matches('/'))
}

fn refresh_path(prefix: &str) -> String {
    format!("{prefix}/actions/_views/{{{REFERENCE}}}")
}

async fn refresh<A: App>(web: &Web<A>, in_a_tenant: bool, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let mut exchange = HttpExchange::new(web, request).await;
    let refreshed = async {
        let mut unread = exchange.authenticate(RequiredAuth::User, body).await?;
        exchange.require_membership(&mut unread, in_a_tenant).await?;
        let caller = exchange.read(unread).await?.signed_in.caller;
        let caller = exchange.enter_tenant(caller, in_a_tenant).await?;
        let reference = exchange.incoming.parameter(REFERENCE).ok_or_else(Error::not_found)?;
        let done = views::refresh(&web.runtime, caller, reference).await?;
        Ok(response::json(StatusCode::OK, String::from(done.json)))
    };
    let refreshed = refreshed.await;
    exchange.respond(refreshed).await
}

impl<A: App> Route<A> {
    async fn serve(&self, asked: Asked, request: Request) -> Response {
        let (request, body) = request.into_parts();
        let is_dry_run = precognition::is_asked_for(&request);
        let mut exchange = HttpExchange::new(&self.web, request).await;
        let outcome = self.answer(asked, &mut exchange, body, is_dry_run).await;
        precognition::mark(exchange.respond(outcome).await, is_dry_run)
    }

    async fn answer(
        &self,
        asked: Asked,
        exchange: &mut HttpExchange<'_, A>,
        body: Body,
        is_dry_run: bool,
    ) -> Result<Response> {
        let (runtime, copilot) = (&self.web.runtime, &self.copilot);
        let needs =
            if copilot.guest.is_some() { RequiredAuth::Nothing } else { RequiredAuth::User };
        let mut unread = exchange.authenticate(needs, body).await?;
        exchange.require_membership(&mut unread, true).await?;
        let Received { signed_in, input, memory: _memory, .. } = exchange.read(unread).await?;
        drop(signed_in.begun);
        let is_json = Format::of(&exchange.incoming.request.headers) == Format::Json;
        let body = input(&runtime.limits)
            .and_then(|input| if is_json { Ok(input.fields) } else { Err(Unreadable::MediaType) });
        let said = body
            .as_ref()
            .map_err(|cause| ErrorCause::Unreadable(cause.clone()))
            .and_then(|body| ChatInput::read(body, copilot.max_characters));
        let rejection = match (signed_in.caller.kind, &said) {
            (CallerKind::Session | CallerKind::Guest, _) => {
                (is_dry_run && asked != Asked::Turn).then_some(Rejection::Precognition)
            }
            (_, Ok(ChatInput::Answers(_))) => Some(Rejection::NotWaiting),
            _ => Some(Rejection::SessionRequired),
        };
        rejection.map_or(Ok(()), |rejection| Err(ErrorCause::Rejected(rejection)))?;

        let guest = self.guest(exchange, &signed_in.caller).await?;
        let who = match signed_in.caller.actor() {
            Some(person) => format!("person {person}"),
            None => format!("guest {}", guest.as_deref().unwrap_or_default()),
        };
        self.spend(&copilot.budget, asked, &who).await?;
        exchange.incoming.parameters.as_ref().ok_or_else(Error::not_found)?;
        let caller = exchange.enter_tenant(signed_in.caller, true).await?;
        let page = body.as_ref().ok().and_then(|body| self.page(body, &caller));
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
        if guest.is_some() {
            let all = format!(
                "guests of {}",
                conversation.toolbox.tenant_key.as_deref().unwrap_or_default()
            );
            self.spend(&copilot.guest_rate_limit, asked, &all).await?;
        }

        let no_content = StatusCode::NO_CONTENT.into_response();
        Ok(match asked {
            Asked::Turn => {
                let ready = conversation.check(said?).await?;
                if is_dry_run {
                    return Ok(precognition::passed());
                }
                let page = page.map(|page| conversation.toolbox.localizer.translate(&page));
                conversation.toolbox.instructions.extend(page);
                self.stream(conversation.start(ready).await?.frames())
            }
            Asked::Transcript => response::json(
                StatusCode::OK,
                serde_json::to_string(&conversation.transcript().await?)?,
            ),
            Asked::Resume => {
                conversation.resume().await?.map_or(no_content, |frames| self.stream(frames))
            }
            Asked::Stop => conversation.stop().await.map(|()| no_content)?,
            Asked::Delete => conversation.delete().await.map(|()| no_content)?,
        })
    }

    /// The id of a guest's session.
    async fn guest(
        &self,
        exchange: &HttpExchange<'_, A>,
        caller: &Caller<A>,
    ) -> Result<Option<String>> {
        let Some(session) = self.copilot.guest.as_ref().filter(|_| caller.user().is_none()) else {
            return Ok(None);
        };
        let id = exchange.incoming.hook(async { Ok(session(&exchange.incoming.request)) }).await?;
        Ok(Some(
            id.filter(|id| !id.trim().is_empty())
                .ok_or(ErrorCause::Rejected(Rejection::Unauthenticated))?,
        ))
    }

    async fn spend(&self, budget: &RateLimiter, asked: Asked, who: &str) -> Result<()> {
        let on = match asked {
            Asked::Turn => "turns",
            // A person must always be able to stop what they have started.
            Asked::Stop => return Ok(()),
            _ => "other",
        };
        budget.check(&self.web.runtime, format!("{} {on} {who}", self.copilot.path)).await
    }

    fn page(&self, body: &Map<String, Value>, caller: &Caller<A>) -> Option<Sentence> {
        let route_key = match &caller.tenant {
            Some(NamedTenant::RouteKey(route_key)) => Some(route_key.as_str()),
            _ => None,
        };
        page::context(
            &self.copilot.pages,
            body.get("page")?,
            tenant::parameter::<A>().map(|name| (name, route_key)),
        )
    }

    fn stream(&self, frames: impl Stream<Item = String> + Send + 'static) -> Response {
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
