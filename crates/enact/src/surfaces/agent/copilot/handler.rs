//! Handles a request to one of a copilot's routes: authenticates it, applies the rate limits, and
//! passes it to the caller's conversation.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{OriginalUri, Request};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::StatusCode;
use http::request::Parts;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::conversation::Conversation;
use super::list::text_in;
use super::request::ChatInput;
use super::routes::{CONVERSATION_ID, Endpoint, FILE_ID};
use super::{Copilot, page, sent_files};
use crate::base::error::call_error::{ErrorCause, Rejection};
use crate::base::error::refusal::Refusal;
use crate::base::error::unreadable::Unreadable;
use crate::base::error::{Error, Result};
use crate::base::translations::sentence::Sentence;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::caller::{Caller, CallerKind, NamedTenant};
use crate::core::download::Download;
use crate::core::fair_semaphore::Permit;
use crate::core::surface::Surface;
use crate::core::tenant;
use crate::features::conversations::encryption::UNREADABLE;
use crate::features::rate_limit::RateLimiter;
use crate::surfaces::agent::attachments;
use crate::web::authentication::RequiredAuth;
use crate::web::body::Format;
use crate::web::exchange::{HttpExchange, ReceivedRequest};
use crate::web::{Web, download, form, precognition, response};

/// The query parameter with which a browser asks for the details of calls and turns.
const DETAILS: &str = "details=true";
/// The query parameter, or the field of a body, that names a conversation.
const CONVERSATION: &str = "conversation";

type Fields = Map<String, Value>;

/// The state that the routes of one copilot share.
pub(super) struct CopilotHandler<A: App> {
    pub(super) web: Arc<Web<A>>,
    pub(super) actions: Actions<A>,
    pub(super) copilot: Arc<Copilot<A>>,
}

/// An authenticated request whose body has been read.
struct CopilotRequest<A: App> {
    caller: Caller<A>,
    /// The error is reported only to a caller who may use the copilot, and only if the route needs
    /// a body.
    body: Result<Fields, Unreadable>,
    /// The memory that is reserved for the body.
    _memory: Vec<Permit>,
}

impl<A: App> CopilotHandler<A> {
    pub(super) async fn serve(&self, endpoint: Endpoint, request: Request) -> Response {
        let (request, body) = request.into_parts();
        let is_dry_run = precognition::is_requested(&request);
        let mut exchange = HttpExchange::new(&self.web, request).await;
        exchange.incoming.surface = Surface::Agent;

        let outcome = self.handle(endpoint, &mut exchange, body, is_dry_run).await;
        let outcome = outcome.map_err(|error| self.add_details(error));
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
        let copilot = &self.copilot;
        let CopilotRequest { caller, body, _memory } =
            self.receive(endpoint, exchange, body).await?;
        let body = body.map_err(ErrorCause::Unreadable);
        let chat_input = body.as_ref().map_err(Clone::clone).and_then(|body| {
            ChatInput::read(body, copilot.max_characters, copilot.accepts_attachments)
        });

        // A token cannot use a copilot. Only a message or an answer can be sent as a dry run.
        let rejection = match (caller.kind, &chat_input) {
            (CallerKind::Session | CallerKind::Guest, _) => {
                (is_dry_run && endpoint != Endpoint::Turn).then_some(Rejection::Precognition)
            }
            (_, Ok(ChatInput::Answers(_))) => Some(Rejection::NotWaiting),
            _ => Some(Rejection::SessionRequired),
        };
        rejection.map_or(Ok(()), |rejection| Err(ErrorCause::Rejected(rejection)))?;

        let (mut conversation, page) =
            self.open(endpoint, exchange, caller, body.as_ref().ok()).await?;
        let request = &exchange.incoming.request;
        let no_content = StatusCode::NO_CONTENT.into_response();

        Ok(match endpoint {
            Endpoint::Turn => {
                let prepared = conversation.prepare_turn(chat_input?).await?;
                if is_dry_run {
                    return Ok(precognition::success_response());
                }

                let page = page.map(|page| conversation.toolbox.localizer.translate(&page));
                conversation.toolbox.instructions.extend(page);

                let with_details = conversation.with_details;
                self.stream_response(conversation.start(prepared).await?.frames(with_details))
            }
            Endpoint::Transcript => json_response(
                StatusCode::OK,
                &conversation.transcript(requested_path(request)).await?,
            )?,
            Endpoint::Resume => conversation
                .resume()
                .await?
                .map_or(no_content, |frames| self.stream_response(frames)),
            Endpoint::Stop => conversation.stop().await.map(|()| no_content)?,
            Endpoint::Delete => conversation.delete().await.map(|()| no_content)?,
            Endpoint::List => {
                let query = self.query_of(request)?;
                let found =
                    conversation.list(text_in(&query, "search")?.unwrap_or_default()).await?;
                json_response(StatusCode::OK, &json!({ "conversations": found }))?
            }
            Endpoint::Create => {
                json_response(StatusCode::CREATED, &conversation.create(&body?).await?)?
            }
            Endpoint::Rename => json_response(StatusCode::OK, &conversation.rename(&body?).await?)?,
            Endpoint::Download => self.download(&conversation, exchange).await?,
        })
    }

    /// Authenticates the request and reads its body.
    async fn receive(
        &self,
        endpoint: Endpoint,
        exchange: &mut HttpExchange<'_, A>,
        body: Body,
    ) -> Result<CopilotRequest<A>> {
        let required_auth =
            if self.copilot.guest.is_some() { RequiredAuth::Optional } else { RequiredAuth::User };
        let mut unread = exchange.authenticate(required_auth, body).await?;
        exchange.require_membership(&mut unread, true).await?;

        let usual_limits = &self.web.runtime.limits;
        let is_json = Format::of(&exchange.incoming.request.headers) == Format::Json;
        let mut limits = usual_limits.clone();
        if endpoint == Endpoint::Turn && is_json && self.copilot.accepts_attachments {
            let file_bytes = sent_files::max_total_bytes(usual_limits);
            limits.body_bytes = unread.body.allow_inline_files(file_bytes, usual_limits);
        }

        let ReceivedRequest { authenticated, input, bytes, memory } = exchange.read(unread).await?;
        drop(authenticated.auth_transaction);

        let has_no_fields =
            endpoint == Endpoint::Create && bytes.as_ref().is_ok_and(Bytes::is_empty);
        let limit = usual_limits.body_bytes;
        let body = match bytes {
            Ok(bytes) if has_too_much_structure(&bytes, limit) => {
                Err(Unreadable::TooLarge { limit })
            }
            _ => input(&limits).and_then(|input| match is_json || has_no_fields {
                true => Ok(input.fields),
                false => Err(Unreadable::MediaType),
            }),
        };
        Ok(CopilotRequest { caller: authenticated.caller, body, _memory: memory })
    }

    /// Applies the rate limits, and opens the conversation that the request names. Also returns the
    /// instruction that says which page the user is on, if there is one.
    async fn open(
        &self,
        endpoint: Endpoint,
        exchange: &HttpExchange<'_, A>,
        caller: Caller<A>,
        body: Option<&Fields>,
    ) -> Result<(Conversation<A>, Option<Sentence>)> {
        let Self { web, actions, copilot } = self;
        let incoming = &exchange.incoming;

        let guest = self.guest_session_id(exchange, &caller).await?;
        let who = match caller.actor() {
            Some(person) => format!("person {person}"),
            None => format!("guest {}", guest.as_deref().unwrap_or_default()),
        };
        self.check_rate_limit(&copilot.user_rate_limit, endpoint, &who).await?;

        incoming.parameters.as_ref().ok_or_else(Error::not_found)?;
        let caller = exchange.enter_tenant(caller, true).await?;
        let page = body.and_then(|body| self.page_instruction(body, &caller));
        let subject = copilot.subject.as_ref().and_then(|it| incoming.parameter(it.parameter));

        let agents = actions.agents();
        let mut conversation =
            Conversation::open(&web.runtime, agents, copilot, caller, guest.as_deref(), subject)
                .await?;

        let query = incoming.request.uri.query().unwrap_or_default();
        conversation.with_details = query.split('&').any(|parameter| parameter == DETAILS);

        if guest.is_some() {
            let tenant_key = conversation.toolbox.tenant_key.as_deref().unwrap_or_default();
            let all_guests = format!("guests of {tenant_key}");
            self.check_rate_limit(&copilot.guest_rate_limit, endpoint, &all_guests).await?;
        }

        if let Some(id) = self.named_conversation(exchange, body)? {
            conversation.select(&id).await?;
        }
        Ok((conversation, page))
    }

    /// Returns the id of the conversation that the request names in its path, its query string or
    /// its body.
    fn named_conversation(
        &self,
        exchange: &HttpExchange<'_, A>,
        body: Option<&Fields>,
    ) -> Result<Option<String>> {
        if !self.copilot.has_list {
            return Ok(None);
        }
        if let Some(id) = exchange.incoming.parameter(CONVERSATION_ID) {
            return Ok(Some(id.to_owned()));
        }

        let query = self.query_of(&exchange.incoming.request)?;
        let in_body = body.map(|body| text_in(body, CONVERSATION)).transpose()?.flatten();
        match (text_in(&query, CONVERSATION)?, in_body) {
            (Some(one), Some(other)) if one != other => {
                Err(ErrorCause::Unreadable(Unreadable::KeyInQueryAndBody).into())
            }
            (in_query, in_body) => Ok(in_query.or(in_body).map(str::to_owned)),
        }
    }

    fn query_of(&self, request: &Parts) -> Result<Fields> {
        let query = request.uri.query().unwrap_or_default();
        let parsed = form::url_encoded(query.as_bytes(), &self.web.runtime.limits);
        Ok(parsed.map_err(ErrorCause::Unreadable)?.fields)
    }

    /// Responds with one of the conversation's attached files.
    async fn download(
        &self,
        conversation: &Conversation<A>,
        exchange: &HttpExchange<'_, A>,
    ) -> Result<Response> {
        let id = exchange.incoming.parameter(FILE_ID).filter(|id| attachments::is_an_id(id));
        let id = id.ok_or_else(Error::not_found)?;

        let file = conversation.contents_in(&conversation.reader()).attachment(id).await?;
        let file = file.ok_or_else(Error::not_found)?;

        let file =
            Download::new(file.name(), file.content_type().unwrap_or_default(), file.bytes());
        Ok(download::response(file, self.web.runtime.limits.call_time, exchange.incoming.id))
    }

    /// Tells a page that cannot load a conversation whether the user has others to turn to.
    fn add_details(&self, error: Error) -> Error {
        match error.downcast_ref::<Refusal>().filter(|refusal| refusal.sentence.id == UNREADABLE) {
            Some(refusal) => {
                refusal.clone().details(json!({ "conversations": self.copilot.has_list })).into()
            }
            None => error,
        }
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
    /// start a turn and downloads are each counted separately from the others.
    async fn check_rate_limit(
        &self,
        limiter: &RateLimiter,
        endpoint: Endpoint,
        who: &str,
    ) -> Result<()> {
        let on = match endpoint {
            Endpoint::Turn => "turns",
            Endpoint::Download => "downloads",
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

/// Returns whether a body has more objects, lists and members than one of `limit` bytes could have.
///
/// A body with files may be larger than `limit`, but it must not use that room for JSON that would
/// take many times its size in memory.
fn has_too_much_structure(body: &[u8], limit: usize) -> bool {
    body.len() > limit && body.iter().filter(|byte| b"{[,".contains(byte)).count() > limit / 2
}

/// Returns the request's path, with the prefix under which the app has nested Enact's router.
fn requested_path(request: &Parts) -> &str {
    let uri = request.extensions.get().map_or(&request.uri, |OriginalUri(original)| original);
    uri.path().trim_end_matches('/')
}

fn json_response(status: StatusCode, body: &impl Serialize) -> Result<Response> {
    Ok(response::json(status, serde_json::to_string(body)?))
}
