//! What the server answers to each method, whatever carries the messages.

use std::sync::Arc;

use rmcp::model::{
    CacheScope, DiscoverResult, ErrorCode, ErrorData, Implementation, InitializeResult,
    ProtocolVersion, ResultType, ServerCapabilities, ToolsCapability,
};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::Server;
use super::asking::Asked;
use super::message::{Generation, Params, VERSIONS};
use crate::forms::{self, Attempt};
use crate::kernel::app::App;
use crate::kernel::caller::Caller;
use crate::kernel::catalog::Entry;
use crate::kernel::effect::EffectKind;
use crate::kernel::pipeline::{self, Call, Done};
use crate::kernel::reading::Reading;
use crate::kernel::surface::{Door, Surface};
use crate::schema::input::Input;
use crate::schema::output::OutputForm;
use crate::schema::{Dialect, json};
use crate::storage::transaction::Transaction;
use crate::words::call_error::CallError;

pub(super) struct Request<'a, A: App> {
    pub(super) method: &'a str,
    pub(super) params: Params<'a>,
    pub(super) generation: Generation,
    pub(super) caller: Caller<A>,
    pub(super) bearer: Option<&'a str>,
    pub(super) begun: Option<Transaction<A::Db>>,
}

type Answer = Result<Box<RawValue>, ErrorData>;

// The SDK's own types for these two results hold a `Value`, which would mean parsing JSON that is
// already serialised, only to serialise it again.

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolList<'a> {
    tools: Vec<&'a RawValue>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<Structured<'a>>,
    is_error: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
struct Text<'a> {
    text: &'a str,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Structured<'a> {
    Object(&'a RawValue),
    Wrapped { result: &'a RawValue },
}

impl<A: App> Server<A> {
    pub(super) async fn answer(&self, mut request: Request<'_, A>) -> Answer {
        request.caller.surface = Surface::Mcp;
        match (request.method, request.generation) {
            ("tools/call", _) => self.call(request).await,
            ("tools/list", _) => self.list(request).await,
            ("initialize", _) => self.initialize(&request),
            ("server/discover", _) => encode(&DiscoverResult::from_server_info(
                VERSIONS.into(),
                self.about(&request.caller),
            )),
            ("ping", Generation::Initializing) => encode(&serde_json::Map::new()),
            _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)),
        }
    }

    fn initialize(&self, request: &Request<'_, A>) -> Answer {
        let missing = || ErrorData::invalid_params("`protocolVersion` is missing.", None);
        let asked = request.params.protocol_version.clone().ok_or_else(missing)?;
        let spoken = VERSIONS.contains(&asked) && asked.has_initialize();
        let version = if spoken { asked } else { ProtocolVersion::LATEST_WITH_INITIALIZE };
        encode(&self.about(&request.caller).with_protocol_version(version))
    }

    /// Nothing here depends on the tenant, so it cannot tell a foreign one from an unknown one.
    fn about(&self, caller: &Caller<A>) -> InitializeResult {
        let mut capabilities = ServerCapabilities::default();
        capabilities.tools = Some(ToolsCapability::default());
        InitializeResult::new(capabilities)
            .with_server_info(Implementation::new(&self.settings.name, &self.settings.version))
            .with_instructions(
                self.runtime.lines.voice(&caller.locales()).line("enact-mcp-instructions"),
            )
    }

    async fn list(&self, request: Request<'_, A>) -> Answer {
        if request.params.cursor.is_some_and(|cursor| !cursor.is_empty()) {
            return Err(ErrorData::invalid_params(
                "The list has one page, so there is no such cursor.",
                None,
            ));
        }
        let listed = pipeline::list(&self.runtime, Door::Mcp, request.caller, request.begun).await;
        let listed = listed.map_err(|error| ErrorData::internal_error(error.message(), None))?;
        let uncacheable = Uncacheable {
            result_type: ResultType::COMPLETE,
            ttl_ms: 0,
            cache_scope: CacheScope::Private,
        };
        encode(&ToolList {
            tools: listed.iter().filter_map(|entry| self.tools.get(&entry.name)).collect(),
            stateless: (request.generation == Generation::Stateless).then_some(uncacheable),
        })
    }

    async fn call(&self, request: Request<'_, A>) -> Answer {
        let Request { params, generation, caller, bearer, begun, .. } = request;
        let (runtime, limits) = (&self.runtime, &self.runtime.limits);
        let missing = || ErrorData::invalid_params("`name` is missing.", None);
        let entry = runtime.catalog.named(params.name.as_deref().ok_or_else(missing)?);
        let arguments =
            json::arguments(params.arguments.map_or("", RawValue::get).as_bytes(), limits);
        let asks = |entry: &&Arc<Entry<A>>| {
            entry.abilities.form.is_some()
                && generation == Generation::Stateless
                && params.can_show_a_form()
        };
        let (entry, arguments) = match (entry.filter(asks), arguments) {
            (Some(entry), Ok(arguments)) => (entry, arguments),
            (_, arguments) => {
                let input = arguments.map(|fields| Input::new(fields, Dialect::Model));
                let call = Call { begun, ..Call::new(Door::Mcp, caller, input) };
                return self.result(
                    &pipeline::run(runtime, entry, call).await,
                    entry,
                    generation,
                    |it| it,
                );
            }
        };

        drop(begun);
        let attempt = Attempt { runtime, entry, door: Door::Mcp, caller: &caller, fixed: &[] };
        let voice = runtime.lines.voice(&caller.locales());
        let (outcome, filled) = match self.ask(&attempt, arguments, &params, bearer).await? {
            Asked::InputRequired(result) => return encode(&result),
            Asked::Declined => {
                return tool_result(&voice.line("enact-model-declined"), None, true, generation);
            }
            Asked::Stopped(error) => (Err(error), None),
            Asked::Run(arguments, filled) => {
                (pipeline::run(runtime, Some(entry), attempt.call(arguments)).await, filled)
            }
        };
        match filled {
            None => self.result(&outcome, Some(entry), generation, |it| it),
            Some(fields) => {
                self.result(&forms::discreet(outcome), Some(entry), generation, |reading| {
                    forms::with_the_fields(reading, &fields, &voice)
                })
            }
        }
    }

    fn result(
        &self,
        outcome: &Result<Done, CallError>,
        entry: Option<&Arc<Entry<A>>>,
        generation: Generation,
        reword: impl FnOnce(Reading) -> Reading,
    ) -> Answer {
        if outcome.as_ref().is_err_and(|error| error.is_unlisted()) {
            return Err(ErrorData::invalid_params("Unknown tool", None));
        }
        let reading = reword(Reading::of(outcome, &self.runtime.limits));
        let found =
            outcome.as_ref().ok().filter(|done| reading.whole && done.effect == EffectKind::Read);
        let structured = found.zip(entry).map(|(done, entry)| match entry.output.form {
            OutputForm::Other => Structured::Wrapped { result: &done.json },
            OutputForm::Object | OutputForm::Nothing => Structured::Object(&done.json),
        });
        tool_result(&reading.text, structured, !reading.whole, generation)
    }
}

fn tool_result(
    text: &str,
    structured_content: Option<Structured<'_>>,
    is_error: bool,
    generation: Generation,
) -> Answer {
    let result_type = (generation == Generation::Stateless).then_some(ResultType::COMPLETE);
    encode(&ToolResult { result_type, content: [Text { text }], structured_content, is_error })
}

fn encode(result: &impl Serialize) -> Answer {
    to_raw_value(result)
        .map_err(|_| ErrorData::internal_error("The result could not be serialised.", None))
}
