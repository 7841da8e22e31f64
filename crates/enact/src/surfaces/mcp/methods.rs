//! Implements the MCP methods, such as `tools/list` and `tools/call`, for both transports.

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
use serde_json::{Value, json};

use super::call::CallEnd;
use super::endpoints::McpEndpoint;
use super::message::{Lifecycle, Message, Params, VERSIONS, reply};
use super::{Server, spans, tasks, view};
use crate::base::error::call_error::{CallError, CallErrorKind, ErrorCause};
use crate::base::error::idempotency_error::IdempotencyError;
use crate::base::error::unreadable::Unreadable;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::auth_transaction::AuthTransaction;
use crate::core::caller::Caller;
use crate::core::catalog::CatalogEntry;
use crate::core::fair_semaphore::Permit;
use crate::core::grants::Grants;
use crate::core::model_text::ModelText;
use crate::core::pipeline::{self, CompletedCall};
use crate::core::surface::{EntryPoint, Surface};
use crate::features::forms;
use crate::schema::json;
use crate::schema::output::OutputKind;

/// Who sent a message, where it arrived, and the resources that the transport has reserved for it.
pub(super) struct MessageContext<'a, A: App> {
    pub(super) caller: Caller<A>,
    /// The endpoint that received the message. This is `None` over stdio.
    pub(super) endpoint: Option<&'a McpEndpoint>,
    pub(super) bearer: Option<&'a str>,
    /// Whether the client can be told to get a token with another scope, and to send the message
    /// again.
    pub(super) can_step_up: bool,
    /// The transaction that authentication began, which the call can reuse.
    pub(super) auth_transaction: Option<AuthTransaction<A>>,
    /// The permits for the memory that the message's body occupies.
    pub(super) memory: Vec<Permit>,
}

impl<A: App> MessageContext<'_, A> {
    /// Returns `false` if the endpoint is limited to a list of actions that does not have `entry`.
    pub(super) fn includes(&self, entry: &CatalogEntry<A>) -> bool {
        self.endpoint.is_none_or(|endpoint| endpoint.includes(entry))
    }
}

/// A JSON-RPC request whose protocol version and headers have been checked.
pub(super) struct Request<'a, A: App> {
    pub(super) params: Params<'a>,
    pub(super) lifecycle: Lifecycle,
    pub(super) context: MessageContext<'a, A>,
}

impl<A: App> Request<'_, A> {
    pub(super) fn supports_forms(&self) -> bool {
        self.lifecycle == Lifecycle::Stateless && self.params.supports_forms()
    }

    pub(super) fn supports_tasks(&self) -> bool {
        self.lifecycle == Lifecycle::Stateless && self.params.supports_tasks()
    }

    pub(super) fn can_open_urls(&self) -> bool {
        self.lifecycle == Lifecycle::Stateless && self.params.can_open_urls()
    }
}

/// The reply to one message.
pub(super) struct Reply {
    pub(super) text: String,
    /// The status that the HTTP transport should send.
    pub(super) status: StatusCode,
    /// The grants to ask the user for, if the message failed only because the token lacks a scope.
    pub(super) needed_grants: Option<Grants>,
}

impl Reply {
    pub(super) fn new(status: StatusCode, text: String) -> Self {
        Self { text, status, needed_grants: None }
    }
}

/// A method's result as serialized JSON, or a JSON-RPC error.
pub(super) type MethodResult = Result<String, ErrorData>;

// `ToolList` and `ToolResult` replace the MCP SDK's types for the same results. The SDK's types
// contain a `Value`, so JSON that is already serialized would have to be parsed and serialized
// again.

/// The result of `tools/list`.
#[derive(Serialize)]
struct ToolList<'a> {
    tools: Vec<Cow<'a, RawValue>>,
}

/// A result, with the caching fields that only the stateless lifecycle has.
#[derive(Serialize)]
struct WithCacheHints<T> {
    #[serde(flatten)]
    result: T,
    #[serde(flatten)]
    stateless: Option<CacheHints>,
}

/// The fields that tell a client how long it may cache a result, and for whom.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CacheHints {
    result_type: ResultType,
    ttl_ms: u64,
    cache_scope: CacheScope,
}

/// The result of `tools/call`, without its structured content.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<ResultType>,
    content: [TextContent<'a>; 1],
    is_error: bool,
}

/// A content block of the type `text`.
#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
struct TextContent<'a> {
    text: &'a str,
}

impl<A: App> Server<A> {
    /// Runs one message, and returns its reply. Returns `None` if the message needs no reply, and
    /// fails if `text` is not JSON.
    pub(super) async fn reply_to(
        &self,
        text: &str,
        headers: Option<&HeaderMap>,
        mut context: MessageContext<'_, A>,
    ) -> Result<Option<Reply>, Unreadable> {
        let message = match Message::parse(text) {
            Ok(message) => message,
            Err(invalid_message) => {
                serde_json::from_str::<IgnoredAny>(text)
                    .map_err(|error| json::malformed(&error))?;
                let text = reply(None, Err(invalid_message));
                return Ok(Some(Reply::new(StatusCode::BAD_REQUEST, text)));
            }
        };

        // A message that lacks an id or a method is a notification or a response. Neither needs a
        // reply, and this server never sends a request that would expect a response.
        let (Some(id), Some(method)) = (message.id, &message.method) else { return Ok(None) };

        let parsed = message
            .params()
            .and_then(|params| Ok((Lifecycle::of(method, &params, headers)?, params)));
        let (lifecycle, params) = match parsed {
            Ok(parsed) => parsed,
            Err(error) => {
                return Ok(Some(Reply::new(StatusCode::BAD_REQUEST, reply(Some(id), Err(error)))));
            }
        };

        context.caller.surface = Surface::Mcp;
        let request = Request { params, lifecycle, context };
        let step_up = (method == "tools/call").then(|| self.step_up_for(&request)).flatten();

        let span = self.span_of(method, id, &request);
        let result = span.around(self.run_method(method, request)).await;
        spans::record_result(&span, &result);

        if let Some(step_up) = step_up
            && result
                .as_ref()
                .is_err_and(|error| error.code != ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY)
            && Box::pin(step_up.would_help(self)).await
        {
            let message = format!("This tool needs the scope `{}`.", step_up.scope);
            return Ok(Some(Reply {
                text: reply(Some(id), Err(ErrorData::invalid_request(message, None))),
                status: StatusCode::FORBIDDEN,
                needed_grants: Some(step_up.into_grants()),
            }));
        }

        let status = match (result.as_ref().map_err(|error| error.code), lifecycle) {
            (Err(ErrorCode::METHOD_NOT_FOUND), Lifecycle::Stateless) => StatusCode::NOT_FOUND,
            (Err(ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY), Lifecycle::Stateless) => {
                StatusCode::BAD_REQUEST
            }
            _ => StatusCode::OK,
        };
        Ok(Some(Reply::new(status, reply(Some(id), result))))
    }

    async fn run_method(&self, method: &str, request: Request<'_, A>) -> MethodResult {
        let has_resources = self.tools.has_table || !self.resources.is_empty;

        match (method, request.lifecycle) {
            ("tools/call", _) => self.call_tool(request).await,
            ("tools/list", _) => self.list_tools(request).await,
            ("initialize", Lifecycle::Handshake) => self.initialize(&request),
            ("server/discover", _) => encode(&DiscoverResult::from_server_info(
                VERSIONS.into(),
                self.server_info(&request.context.caller),
            )),
            ("resources/list", _) if has_resources => self.list_resources(request).await,
            ("resources/templates/list", _) if has_resources => {
                self.list_resource_templates(request).await
            }
            ("resources/read", _) if has_resources => self.read_resource(request).await,
            ("prompts/list", _) if self.has_prompts => self.list_prompts(request).await,
            ("prompts/get", _) if self.has_prompts => self.get_prompt(request).await,
            ("completion/complete", _) if self.has_completions() => self.complete(request).await,
            ("tasks/get" | "tasks/update" | "tasks/cancel", Lifecycle::Stateless)
                if self.has_tasks =>
            {
                Box::pin(self.run_task_method(method, request)).await
            }
            ("ping", Lifecycle::Handshake) => encode(&serde_json::Map::new()),
            _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)),
        }
    }

    /// Handles `initialize`. If the server cannot use the protocol version that the client
    /// requested, it offers the newest version that has this method.
    fn initialize(&self, request: &Request<'_, A>) -> MethodResult {
        let missing = || ErrorData::invalid_params("`protocolVersion` is missing.", None);
        let requested = request.params.protocol_version.clone().ok_or_else(missing)?;

        let is_supported = VERSIONS.contains(&requested) && requested.has_initialize();
        let version =
            if is_supported { requested } else { ProtocolVersion::LATEST_WITH_INITIALIZE };
        encode(&self.server_info(&request.context.caller).with_protocol_version(version))
    }

    /// Returns the server's name, capabilities and instructions. None of these depend on the
    /// tenant, so a caller cannot use them to tell another user's tenant from one that does not
    /// exist.
    fn server_info(&self, caller: &Caller<A>) -> InitializeResult {
        let mut capabilities = ServerCapabilities::default();
        capabilities.tools = Some(ToolsCapability::default());
        if self.tools.has_table {
            view::add_capabilities(&mut capabilities);
        }
        if self.has_tasks {
            tasks::add_capability(&mut capabilities);
        }
        if !self.resources.is_empty {
            capabilities.resources = Some(Default::default());
        }
        capabilities.prompts = self.has_prompts.then(Default::default);
        capabilities.completions = self.has_completions().then(Default::default);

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

    /// Returns whether the server has anything whose arguments a client could ask to complete.
    fn has_completions(&self) -> bool {
        self.has_prompts || !self.resources.is_empty
    }

    /// Returns the endpoint's actions that are exposed at `entry_point`, and whose access checks the
    /// caller passes.
    pub(super) async fn listed(
        &self,
        entry_point: EntryPoint,
        request: Request<'_, A>,
    ) -> Result<Vec<Arc<CatalogEntry<A>>>, ErrorData> {
        if request.params.cursor.as_ref().is_some_and(|cursor| !cursor.is_empty()) {
            return Err(ErrorData::invalid_params(
                "The list has one page, so there is no such cursor.",
                None,
            ));
        }

        let MessageContext { caller, endpoint, auth_transaction, .. } = request.context;
        let listed = pipeline::list(&self.runtime, entry_point, caller, auth_transaction).await;
        let mut listed = listed.map_err(|error| match error.kind() {
            CallErrorKind::Refused => ErrorData::invalid_request(error.message(), None),
            _ => ErrorData::internal_error(error.message(), None),
        })?;

        listed.retain(|entry| endpoint.is_none_or(|endpoint| endpoint.includes(entry)));
        Ok(listed)
    }

    /// Returns the JSON-RPC error for a resource or a prompt whose call did not complete.
    pub(super) fn content_error(&self, error: CallError) -> ErrorData {
        let code = match error.kind() {
            CallErrorKind::Failed | CallErrorKind::Unavailable => ErrorCode::INTERNAL_ERROR,
            _ => ErrorCode::INVALID_PARAMS,
        };
        ErrorData::new(code, ModelText::of(&Err(error), &self.runtime.limits).text, None)
    }

    /// Returns the JSON-RPC error for a resource or a prompt that exceeds the size limit.
    pub(super) fn too_large(&self, localizer: &Localizer) -> ErrorData {
        let limit = self.runtime.limits.mcp_content_bytes;
        let sentence = Sentence::built_in("enact-mcp-content-too-large").with("limit", limit);
        ErrorData::internal_error(localizer.translate(&sentence), None)
    }

    /// Handles `tools/list`.
    async fn list_tools(&self, request: Request<'_, A>) -> MethodResult {
        let lifecycle = request.lifecycle;
        let form_hint_localizer = request
            .supports_forms()
            .then(|| self.runtime.translations.localizer(&request.context.caller.locales()));

        let listed = self.listed(EntryPoint::Mcp, request).await?;
        let tools =
            listed.iter().filter_map(|entry| self.tools.get(entry, form_hint_localizer.as_ref()));
        encode_uncacheable(ToolList { tools: tools.collect() }, lifecycle)
    }

    /// Handles `tools/call`.
    async fn call_tool(&self, request: Request<'_, A>) -> MethodResult {
        let lifecycle = request.lifecycle;
        let entry = self.named_action(&request)?;

        let end = match entry.filter(|entry| self.runtime.may_park_mcp_call(entry)) {
            Some(entry) => Box::pin(self.call_and_await_approval(entry, request)).await?,
            None => self.call(EntryPoint::Mcp, entry, request).await?,
        };

        match end {
            CallEnd::InputRequired(result) => encode(&result),
            CallEnd::Queued(job) => encode(&tasks::created(job, self.runtime.clock.now())),
            CallEnd::Declined(text) => tool_result(&text, None, true, lifecycle),
            CallEnd::Ran { outcome, filled } => {
                let is_replay = outcome.as_ref().is_ok_and(CompletedCall::is_replay);
                let remark = is_replay.then_some("enact-model-replayed");
                self.call_result(&outcome, entry, lifecycle, filled.as_deref(), remark)
            }
            CallEnd::FromApprovalRequest { outcome, filled } => {
                let has_ended =
                    outcome.as_ref().err().is_none_or(|error| error.approval().is_none());
                let remark = has_ended.then_some("enact-model-approval-result");
                self.call_result(&outcome, entry, lifecycle, filled.as_deref(), remark)
            }
        }
    }

    /// Converts a call's outcome into a tool result. `filled` has the names of any fields that the
    /// user filled in, and `remark` is the id of a message to add for the model.
    ///
    /// A call that failed the access checks gets the same error as a call to a tool that does not
    /// exist.
    pub(super) fn call_result(
        &self,
        outcome: &Result<CompletedCall, CallError>,
        entry: Option<&Arc<CatalogEntry<A>>>,
        lifecycle: Lifecycle,
        filled: Option<&[String]>,
        remark: Option<&'static str>,
    ) -> MethodResult {
        if outcome.as_ref().is_err_and(|error| error.is_unlisted()) {
            return Err(ErrorData::invalid_params("Unknown tool", None));
        }

        let limits = &self.runtime.limits;
        let localizer = outcome.as_ref().map_or_else(CallError::localizer, |it| &it.localizer);

        let mut model_text = ModelText::of(outcome, limits);
        if outcome.as_ref().is_err_and(|error| error.approval().is_some()) {
            // The text ends with the link, which must stay apart from any words that follow it.
            let how_to_continue = localizer.message("enact-mcp-approval-repeat");
            return tool_result(
                &format!("{}\n{how_to_continue}", model_text.text),
                None,
                true,
                lifecycle,
            );
        }

        if let Some(fields) = filled {
            model_text = forms::add_filled_fields(model_text, fields, localizer);
        }
        if let Some(remark) = remark {
            model_text = model_text.with_remark(&localizer.message(remark));
        }

        if let Err(ErrorCause::Key(IdempotencyError::Reused)) =
            outcome.as_ref().map_err(CallError::cause)
        {
            model_text = model_text.with_remark(&localizer.message("enact-model-key-reused"));
        }

        let with_output = outcome.as_ref().ok().filter(|completed| {
            completed.shows_output && completed.json.get().len() <= limits.model_output_bytes
        });
        let structured = with_output.zip(entry).and_then(|(completed, entry)| {
            let (json, is_table) = (completed.json.get(), entry.output.is_table());
            match (self.settings.structured_content, entry.output.form) {
                (true, OutputKind::Other) => Some([r#""structuredContent":{"result":"#, json, "}"]),
                (true, _) => Some([r#""structuredContent":"#, json, ""]),
                // A client passes `_meta` to the table view, but does not show it to the model.
                (false, _) => is_table.then_some([r#""_meta":{"enact/table":"#, json, "}"]),
            }
        });

        tool_result(&model_text.text, structured, !model_text.is_complete, lifecycle)
    }
}

/// Serializes a tool result that has one text block. `structured` is a further member of the
/// result, given as three fragments of JSON that are concatenated without being parsed.
fn tool_result(
    text: &str,
    structured: Option<[&str; 3]>,
    is_error: bool,
    lifecycle: Lifecycle,
) -> MethodResult {
    let result_type = (lifecycle == Lifecycle::Stateless).then_some(ResultType::COMPLETE);
    let result = encode(&ToolResult { result_type, content: [TextContent { text }], is_error })?;
    Ok(match (result.strip_suffix('}'), structured) {
        (Some(open), Some([before, json, after])) => [open, ",", before, json, after, "}"].concat(),
        _ => result,
    })
}

/// Serializes a result. In the stateless lifecycle, the result also tells the client not to cache
/// it.
pub(super) fn encode_uncacheable(result: impl Serialize, lifecycle: Lifecycle) -> MethodResult {
    let hints = CacheHints {
        result_type: ResultType::COMPLETE,
        ttl_ms: 0,
        cache_scope: CacheScope::Private,
    };
    encode(&WithCacheHints {
        result,
        stateless: (lifecycle == Lifecycle::Stateless).then_some(hints),
    })
}

/// Serializes a result, which must be a JSON object. In the stateless lifecycle, the result also says
/// that it is complete.
pub(super) fn encode_complete(mut result: Value, lifecycle: Lifecycle) -> MethodResult {
    if let (Lifecycle::Stateless, Some(members)) = (lifecycle, result.as_object_mut()) {
        members.insert("resultType".to_owned(), json!(ResultType::COMPLETE));
    }
    encode(&result)
}

pub(super) fn encode(result: &impl Serialize) -> MethodResult {
    serde_json::to_string(result)
        .map_err(|_| ErrorData::internal_error("The result could not be serialised.", None))
}
