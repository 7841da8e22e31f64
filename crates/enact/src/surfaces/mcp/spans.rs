//! The span of an MCP request, as OpenTelemetry's semantic conventions for MCP describe it.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Server;
use super::methods::{MethodResult, Request};
use crate::base::text::shorten::shortened;
use crate::base::trace::{OtelSpan, SpanKind};
use crate::core::app::App;

/// The methods that a span may name. Any other is a client's own text.
const KNOWN_METHODS: [&str; 14] = [
    "tools/call",
    "tools/list",
    "initialize",
    "server/discover",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "prompts/list",
    "prompts/get",
    "completion/complete",
    "tasks/get",
    "tasks/update",
    "tasks/cancel",
    "ping",
];

/// The length to which a request's id is shortened.
const MAX_ID_CHARACTERS: usize = 64;

impl<A: App> Server<A> {
    /// Creates a request's span. Its parent is the span that `_meta` names, if it names one, because
    /// one HTTP request can carry messages from several traces.
    pub(super) fn span_of(
        &self,
        method: &str,
        id: &RawValue,
        request: &Request<'_, A>,
    ) -> OtelSpan {
        let method = if KNOWN_METHODS.contains(&method) { method } else { "_OTHER" };
        let action = request.params.name.as_deref().and_then(|it| self.runtime.catalog.named(it));

        let target = match method {
            "tools/call" => action.map(|action| ("gen_ai.tool.name", &action.name)),
            "prompts/get" => action.map(|action| ("gen_ai.prompt.name", &action.name)),
            _ => None,
        };
        let span = match target {
            Some((_, name)) => OtelSpan::new(SpanKind::Server, format_args!("{method} {name}")),
            None => OtelSpan::new(SpanKind::Server, format_args!("{method}")),
        };
        if !span.is_enabled() {
            return span;
        }

        span.set("mcp.method.name", method);
        span.set("jsonrpc.request.id", &shortened(id.get().trim_matches('"'), MAX_ID_CHARACTERS));
        span.set(
            "network.transport",
            if request.context.endpoint.is_some() { "tcp" } else { "pipe" },
        );
        if let Some((attribute, name)) = target {
            span.set(attribute, name);
        }
        if method == "tools/call" {
            span.set("gen_ai.operation.name", "execute_tool");
        }

        if let Some(remote) = request.params.trace_context() {
            span.continue_from(&remote);
        }
        span
    }
}

/// Marks a request's span as failed if the result is a JSON-RPC error or a tool's error.
pub(super) fn record_result(span: &OtelSpan, result: &MethodResult) {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct ToolResult {
        is_error: bool,
    }

    match result {
        _ if !span.is_enabled() => {}
        Ok(json) => {
            if serde_json::from_str(json).is_ok_and(|result: ToolResult| result.is_error) {
                span.fail("tool_error");
            }
        }
        Err(error) => {
            let code = error.code.0.to_string();
            span.set("rpc.response.status_code", &code);
            span.fail(&code);
        }
    }
}
