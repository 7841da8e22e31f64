//! What the server answers to each method, whatever carries the messages.

use std::borrow::Cow;
use std::sync::Arc;

use http::{HeaderMap, StatusCode};
use rmcp::model::{
    CacheScope, DiscoverResult, ErrorCode, ErrorData, Implementation, InitializeResult,
    ProtocolVersion, ResultType, ServerCapabilities, ToolsCapability,
};
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::elicitation::Asked;
use super::endpoints::McpEndpoint;
use super::message::{Generation, Message, Params, VERSIONS, reply};
use super::{Server, view};
use crate::base::error::call_error::CallError;
use crate::base::error::unreadable::Unreadable;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::CatalogEntry;
use crate::core::effect::EffectKind;
use crate::core::fair_semaphore::Permit;
use crate::core::model_text::ModelText;
use crate::core::pipeline::{self, Call, CompletedCall, ParseInput};
use crate::core::surface::{EntryPoint, Surface};
use crate::db::transaction::Transaction;
use crate::features::forms::{self, Attempt};
use crate::schema::input::Input;
use crate::schema::output::OutputForm;
use crate::schema::{InputOrigin, json};

/// Who sends a message, and where.
pub(super) struct Sender<'a, A: App> {
    pub(super) caller: Caller<A>,
    /// Over stdio there is none.
    pub(super) place: Option<&'a McpEndpoint>,
    pub(super) bearer: Option<&'a str>,
    pub(super) begun: Option<Transaction<A::Db>>,
    /// What is set aside for the message.
    pub(super) memory: Vec<Permit>,
}

struct Request<'a, A: App> {
    params: Params<'a>,
    generation: Generation,
    sender: Sender<'a, A>,
}

impl<A: App> Request<'_, A> {
    fn can_show_a_form(&self) -> bool {
        self.generation == Generation::Stateless && self.params.can_show_a_form()
    }
}

/// A result is its JSON.
type Answer = Result<String, ErrorData>;

// The SDK's own types for these two results hold a `Value`, which would mean parsing JSON that is
// already serialised, only to serialise it again.

#[derive(Serialize)]
struct ToolList<'a> {
    tools: Vec<Cow<'a, RawValue>>,
}

#[derive(Serialize)]
struct Listed<T> {
    #[serde(flatten)]
    result: T,
    #[serde(flatten)]
    stateless: Option<Uncacheable>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Uncacheable {
    result_type: ResultType,
    ttl_ms: u64,
    cache_scope: CacheScope,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<ResultType>,
    content: [Text<'a>; 1],
    is_error: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
struct Text<'a> {
    text: &'a str,
}

impl<A: App> Server<A> {
    /// The reply to a message, if it wants one, and the status with which HTTP sends that.
    pub(super) async fn reply_to(
        &self,
        text: &str,
        headers: Option<&HeaderMap>,
        mut sender: Sender<'_, A>,
    ) -> Result<Option<(StatusCode, String)>, Unreadable> {
        let message = match Message::read(text) {
            Ok(message) => message,
            Err(not_a_message) => {
                serde_json::from_str::<IgnoredAny>(text)
                    .map_err(|error| json::malformed(&error))?;
                return Ok(Some((StatusCode::BAD_REQUEST, reply(None, Err(not_a_message)))));
            }
        };
        // A notification, or a response to a request that this server never makes.
        let (Some(id), Some(method)) = (message.id, &message.method) else { return Ok(None) };
        let understood = message
            .params()
            .and_then(|params| Ok((Generation::of(method, &params, headers)?, params)));
        let (generation, params) = match understood {
            Ok(understood) => understood,
            Err(error) => return Ok(Some((StatusCode::BAD_REQUEST, reply(Some(id), Err(error))))),
        };
        sender.caller.surface = Surface::Mcp;
        let answer = self.answer(method, Request { params, generation, sender }).await;
        let is_unknown =
            answer.as_ref().is_err_and(|error| error.code == ErrorCode::METHOD_NOT_FOUND);
        let status = match is_unknown && generation == Generation::Stateless {
            true => StatusCode::NOT_FOUND,
            false => StatusCode::OK,
        };
        Ok(Some((status, reply(Some(id), answer))))
    }

    async fn answer(&self, method: &str, request: Request<'_, A>) -> Answer {
        match (method, request.generation) {
            ("tools/call", _) => self.call(request).await,
            ("tools/list", _) => self.list(request).await,
            ("initialize", Generation::Initializing) => self.initialize(&request),
            ("server/discover", _) => encode(&DiscoverResult::from_server_info(
                VERSIONS.into(),
                self.about(&request.sender.caller),
            )),
            (_, generation)
                if self.tools.has_a_table
                    && let Some(found) = view::answer(method, &request.params, generation) =>
            {
                uncacheable(found?, generation)
            }
            ("ping", Generation::Initializing) => encode(&serde_json::Map::new()),
            _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)),
        }
    }

    fn initialize(&self, request: &Request<'_, A>) -> Answer {
        let missing = || ErrorData::invalid_params("`protocolVersion` is missing.", None);
        let asked = request.params.protocol_version.clone().ok_or_else(missing)?;
        let spoken = VERSIONS.contains(&asked) && asked.has_initialize();
        let version = if spoken { asked } else { ProtocolVersion::LATEST_WITH_INITIALIZE };
        encode(&self.about(&request.sender.caller).with_protocol_version(version))
    }

    /// Nothing here depends on the tenant, so it cannot tell a foreign one from an unknown one.
    fn about(&self, caller: &Caller<A>) -> InitializeResult {
        let mut capabilities = ServerCapabilities::default();
        capabilities.tools = Some(ToolsCapability::default());
        if self.tools.has_a_table {
            view::announce(&mut capabilities);
        }
        InitializeResult::new(capabilities)
            .with_server_info(Implementation::new(
                self.settings.name.as_ref().unwrap_or(&self.runtime.name),
                &self.settings.version,
            ))
            .with_instructions(
                self.runtime
                    .translations
                    .localizer(&caller.locales())
                    .message("enact-mcp-instructions"),
            )
    }

    async fn list(&self, request: Request<'_, A>) -> Answer {
        if request.params.cursor.as_ref().is_some_and(|cursor| !cursor.is_empty()) {
            return Err(ErrorData::invalid_params(
                "The list has one page, so there is no such cursor.",
                None,
            ));
        }
        let hint_in = request
            .can_show_a_form()
            .then(|| self.runtime.translations.localizer(&request.sender.caller.locales()));
        let Sender { caller, place, begun, .. } = request.sender;
        let listed = pipeline::list(&self.runtime, EntryPoint::Mcp, caller, begun).await;
        let listed = listed.map_err(|error| ErrorData::internal_error(error.message(), None))?;
        let here = listed.iter().filter(|entry| place.is_none_or(|place| place.has(entry)));
        let tools = here.filter_map(|entry| self.tools.get(entry, hint_in.as_ref())).collect();
        uncacheable(ToolList { tools }, request.generation)
    }

    async fn call(&self, request: Request<'_, A>) -> Answer {
        let can_show_a_form = request.can_show_a_form();
        let Request { params, generation, sender } = request;
        let Sender { caller, place, bearer, begun, memory } = sender;
        let (runtime, limits) = (&self.runtime, &self.runtime.limits);
        let missing = || ErrorData::invalid_params("`name` is missing.", None);
        let entry = runtime.catalog.named(params.name.as_deref().ok_or_else(missing)?);
        let entry = entry.filter(|entry| place.is_none_or(|place| place.has(entry)));
        let text = params.arguments();
        let Some(entry) = entry.filter(|entry| can_show_a_form && forms::form_of(entry).is_some())
        else {
            let call =
                Call { begun, memory, ..Call::unparsed(EntryPoint::Mcp, caller, unparsed(text)) };
            let outcome = pipeline::run(runtime, entry, call).await;
            return self.result(&outcome, entry, generation, |it| it);
        };

        drop(begun);
        if let Err(error) =
            pipeline::authorize(runtime, Some(entry), EntryPoint::Mcp, caller.clone(), true).await
        {
            return self.result(&Err(error), Some(entry), generation, |it| it);
        }
        let arguments = match json::arguments(text.as_bytes(), limits) {
            Ok(arguments) => arguments,
            Err(unreadable) => {
                let call = Call::new(EntryPoint::Mcp, caller, Err(unreadable));
                let outcome = pipeline::run(runtime, Some(entry), call).await;
                return self.result(&outcome, Some(entry), generation, |it| it);
            }
        };
        let attempt =
            Attempt { runtime, entry, entry_point: EntryPoint::Mcp, caller: &caller, fixed: &[] };
        let localizer = runtime.translations.localizer(&caller.locales());
        let (outcome, filled) = match self.ask(&attempt, arguments, &params, bearer).await? {
            Asked::InputRequired(result) => return encode(&result),
            Asked::Declined => {
                return tool_result(
                    &localizer.message("enact-model-declined"),
                    None,
                    true,
                    generation,
                );
            }
            Asked::Stopped(error) => (Err(error), None),
            Asked::Run(arguments, filled) => {
                let call = Call { memory, ..attempt.call(arguments) };
                (pipeline::run(runtime, Some(entry), call).await, filled)
            }
        };
        match filled {
            None => self.result(&outcome, Some(entry), generation, |it| it),
            Some(fields) => {
                self.result(&forms::redact(outcome), Some(entry), generation, |reading| {
                    forms::add_filled_fields(reading, &fields, &localizer)
                })
            }
        }
    }

    fn result(
        &self,
        outcome: &Result<CompletedCall, CallError>,
        entry: Option<&Arc<CatalogEntry<A>>>,
        generation: Generation,
        reword: impl FnOnce(ModelText) -> ModelText,
    ) -> Answer {
        if outcome.as_ref().is_err_and(|error| error.is_unlisted()) {
            return Err(ErrorData::invalid_params("Unknown tool", None));
        }
        let reading = reword(ModelText::of(outcome, &self.runtime.limits));
        let found =
            outcome.as_ref().ok().filter(|done| reading.whole && done.effect == EffectKind::Read);
        let structured = found.zip(entry).and_then(|(done, entry)| {
            let (json, is_a_table) = (done.json.get(), entry.output.is_a_table());
            match (self.settings.structured_content, entry.output.form) {
                (true, OutputForm::Other) => Some([r#""structuredContent":{"result":"#, json, "}"]),
                (true, _) => Some([r#""structuredContent":"#, json, ""]),
                // A client gives `_meta` to the table's view, and not to the model.
                (false, _) => is_a_table.then_some([r#""_meta":{"enact/table":"#, json, "}"]),
            }
        });
        tool_result(&reading.text, structured, !reading.whole, generation)
    }
}

/// A tool call's arguments, to be parsed once the caller is authorized.
fn unparsed(arguments: &str) -> ParseInput {
    let arguments = arguments.to_owned();
    Box::new(move |limits| {
        Ok(Input::new(json::arguments(arguments.as_bytes(), limits)?, InputOrigin::Model))
    })
}

/// `structured` is one more member of the result, as pieces of JSON that go in as they are.
fn tool_result(
    text: &str,
    structured: Option<[&str; 3]>,
    is_error: bool,
    generation: Generation,
) -> Answer {
    let result_type = (generation == Generation::Stateless).then_some(ResultType::COMPLETE);
    let result = encode(&ToolResult { result_type, content: [Text { text }], is_error })?;
    Ok(match (result.strip_suffix('}'), structured) {
        (Some(open), Some([before, json, after])) => [open, ",", before, json, after, "}"].concat(),
        _ => result,
    })
}

fn uncacheable(result: impl Serialize, generation: Generation) -> Answer {
    let hints = Uncacheable {
        result_type: ResultType::COMPLETE,
        ttl_ms: 0,
        cache_scope: CacheScope::Private,
    };
    encode(&Listed { result, stateless: (generation == Generation::Stateless).then_some(hints) })
}

fn encode(result: &impl Serialize) -> Answer {
    serde_json::to_string(result)
        .map_err(|_| ErrorData::internal_error("The result could not be serialised.", None))
}
