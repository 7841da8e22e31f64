//! Parses one JSON-RPC message, checks its protocol version and headers, and builds its reply.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderMap;
use rmcp::model::{ErrorCode, ErrorData, ProtocolVersion, TASKS_EXTENSION_ID};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::prompts::{PartialArgument, Reference};
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::unreadable::Unreadable;
use crate::base::trace::TraceContext;

/// The protocol versions that the server supports, newest first.
pub(super) const VERSIONS: [ProtocolVersion; 4] = [
    ProtocolVersion::V_2026_07_28,
    ProtocolVersion::V_2025_11_25,
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_03_26,
];

/// How a client tells the server its protocol version and its capabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lifecycle {
    /// In protocol versions up to 2025-11-25, the client sends them once, in `initialize`.
    Handshake,
    /// From protocol version 2026-07-28, the client sends them in each request's `_meta`, and
    /// repeats the request's method in a header.
    Stateless,
}

/// A JSON-RPC request, notification or response.
///
/// Any member that may be large or deeply nested stays as raw JSON until it reaches the code that
/// enforces the limits on it.
#[derive(Deserialize)]
pub(super) struct Message<'a> {
    #[serde(borrow)]
    jsonrpc: Cow<'a, str>,
    #[serde(borrow, default, deserialize_with = "even_if_null")]
    pub(super) id: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(super) method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

/// The members of `params` that the server reads, for all methods together.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Params<'a> {
    pub(super) name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    pub(super) uri: Option<String>,
    pub(super) cursor: Option<String>,
    pub(super) task_id: Option<String>,
    pub(super) protocol_version: Option<ProtocolVersion>,
    #[serde(borrow)]
    pub(super) input_responses: Option<&'a RawValue>,
    pub(super) request_state: Option<String>,
    #[serde(rename = "ref")]
    pub(super) reference: Option<Reference>,
    pub(super) argument: Option<PartialArgument>,
    #[serde(borrow, rename = "_meta")]
    meta: Option<Meta<'a>>,
}

/// The `_meta` member of a request's `params`.
///
/// `#[serde(default)]` lets serde also read this from `[]`, which is how PHP and Lua write an empty
/// object.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<ProtocolVersion>,
    #[serde(borrow, rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Option<&'a RawValue>,
    #[serde(borrow, rename = "enact/idempotency-key")]
    idempotency_key: Option<&'a RawValue>,
    #[serde(borrow)]
    traceparent: Option<&'a RawValue>,
    #[serde(borrow)]
    tracestate: Option<&'a RawValue>,
}

impl<'a> Message<'a> {
    /// Parses `text` as a JSON-RPC 2.0 message. The error does not distinguish malformed JSON from
    /// JSON that is not a message.
    pub(super) fn parse(text: &'a str) -> Result<Self, ErrorData> {
        let is_valid_id = |id: &RawValue| {
            id.get().starts_with(|c: char| c == '"' || c == '-' || c.is_ascii_digit())
        };

        let message = serde_json::from_str::<Self>(text).ok().filter(|_| is_object(text));
        message
            .filter(|it| it.jsonrpc == "2.0" && it.id.is_none_or(is_valid_id))
            .ok_or_else(|| ErrorData::invalid_request("This is not a JSON-RPC 2.0 message.", None))
    }

    /// Parses the message's `params`, which may be missing.
    pub(super) fn params(&self) -> Result<Params<'a>, ErrorData> {
        let Some(params) = unless_empty_array(self.params) else { return Ok(Params::default()) };

        let parsed = serde_json::from_str(params).ok().filter(|_| is_object(params));
        parsed.ok_or_else(|| {
            ErrorData::invalid_params(
                "`params` is not an object with members of the right types.",
                None,
            )
        })
    }
}

impl<'a> Params<'a> {
    /// Returns a tool call's arguments as JSON text, which is empty if the call has none.
    pub(super) fn arguments(&self) -> &'a str {
        unless_empty_array(self.arguments).unwrap_or_default()
    }

    /// Returns the JSON of the idempotency key in `_meta`, if there is one.
    pub(super) fn idempotency_key(&self) -> Option<&'a RawValue> {
        self.meta.as_ref()?.idempotency_key
    }

    /// Returns the trace context in `_meta`. A value that is not a string is ignored, because a mistake
    /// in a client's tracing must not fail its request.
    pub(super) fn trace_context(&self) -> Option<TraceContext> {
        let Meta { traceparent, tracestate, .. } = self.meta.as_ref()?;
        let text = |value: &Option<&RawValue>| serde_json::from_str::<String>((*value)?.get()).ok();

        TraceContext::new(&text(traceparent)?, &text(tracestate).unwrap_or_default())
    }

    /// Returns whether the client supports elicitation in form mode. An `elicitation` capability
    /// that names no mode means form mode.
    pub(super) fn supports_forms(&self) -> bool {
        self.elicitation_modes().is_some_and(|modes| {
            modes.is_empty() || modes.get("form").is_some_and(|form| is_object(form.get()))
        })
    }

    /// Returns whether the client supports elicitation in URL mode.
    pub(super) fn can_open_urls(&self) -> bool {
        let modes = self.elicitation_modes();
        modes.is_some_and(|modes| modes.get("url").is_some_and(|url| is_object(url.get())))
    }

    /// Returns the client's `elicitation` capability, if it has one.
    fn elicitation_modes(&self) -> Option<HashMap<Cow<'_, str>, &RawValue>> {
        /// The part of the client's capabilities that is needed. Parsing into a `Value` would let a
        /// caller who may run no action allocate many times the size of the request.
        #[derive(Deserialize)]
        struct Capabilities<'a> {
            #[serde(borrow)]
            elicitation: HashMap<Cow<'a, str>, &'a RawValue>,
        }

        let capabilities = self.meta.as_ref()?.capabilities?;
        Some(serde_json::from_str::<Capabilities<'_>>(capabilities.get()).ok()?.elicitation)
    }

    /// Returns whether the client has declared the tasks extension for this request.
    pub(super) fn supports_tasks(&self) -> bool {
        #[derive(Deserialize)]
        struct Capabilities<'a> {
            #[serde(borrow)]
            extensions: HashMap<Cow<'a, str>, &'a RawValue>,
        }

        let capabilities = self.meta.as_ref().and_then(|meta| meta.capabilities);
        let parsed =
            capabilities.and_then(|it| serde_json::from_str::<Capabilities<'_>>(it.get()).ok());
        parsed.is_some_and(|it| {
            it.extensions.get(TASKS_EXTENSION_ID).is_some_and(|it| is_object(it.get()))
        })
    }
}

/// The method with which a client polls for a task.
const POLL_METHOD: &str = "tasks/get";

/// Returns whether a request's headers say that it polls for a task. The rate limit has to go by the
/// headers, because it is checked before the body is read.
pub(super) fn says_it_polls(headers: &HeaderMap) -> bool {
    headers.get("mcp-method").is_some_and(|method| method == POLL_METHOD)
}

impl Lifecycle {
    /// Returns the lifecycle that a request uses, after checking that its protocol version is
    /// supported and that its headers agree with its body. `headers` is `None` over stdio.
    pub(super) fn of(
        method: &str,
        params: &Params<'_>,
        headers: Option<&HeaderMap>,
    ) -> Result<Self, ErrorData> {
        // Such a request has been counted as a poll, so it must be one in every protocol version.
        if method != POLL_METHOD && headers.is_some_and(says_it_polls) {
            return Err(header_mismatch_error("Mcp-Method"));
        }

        let body_version = params.meta.as_ref().and_then(|meta| meta.version.as_ref());
        if method == "initialize" && body_version.is_none_or(ProtocolVersion::has_initialize) {
            return Ok(Self::Handshake);
        }

        let header_version = match headers {
            Some(headers) => version_header(headers)?,
            None => body_version.map(ProtocolVersion::as_str),
        };
        if body_version.is_some_and(|version| header_version != Some(version.as_str())) {
            return Err(header_mismatch_error("MCP-Protocol-Version"));
        }

        let version = match header_version {
            // Clients that predate the `MCP-Protocol-Version` header do not send it.
            None => ProtocolVersion::V_2025_03_26,
            Some(requested) => VERSIONS
                .into_iter()
                .find(|known| known.as_str() == requested)
                .ok_or_else(|| unsupported_version_error(requested))?,
        };
        if version.has_initialize() && method != "server/discover" {
            return Ok(Self::Handshake);
        }

        let capabilities = params.meta.as_ref().and_then(|meta| meta.capabilities);
        if body_version.is_none() || !capabilities.is_some_and(|it| is_object(it.get())) {
            let missing = "`_meta` must hold io.modelcontextprotocol/protocolVersion and \
                           io.modelcontextprotocol/clientCapabilities.";
            return Err(ErrorData::invalid_params(missing, None));
        }

        let Some(headers) = headers else { return Ok(Self::Stateless) };

        // A gateway may route or authorize requests by these headers, so they must match the body.
        if single_header(headers, "Mcp-Method")? != Some(method) {
            return Err(header_mismatch_error("Mcp-Method"));
        }

        let name_in_body = match method {
            "tools/call" | "prompts/get" => &params.name,
            "resources/read" => &params.uri,
            "tasks/get" | "tasks/update" | "tasks/cancel" => &params.task_id,
            _ => return Ok(Self::Stateless),
        };
        if single_header(headers, "Mcp-Name")?.and_then(decode_header_value) != *name_in_body {
            return Err(header_mismatch_error("Mcp-Name"));
        }
        Ok(Self::Stateless)
    }
}

/// Builds a JSON-RPC response from an error, or from a result that is already serialized.
pub(super) fn reply(id: Option<&RawValue>, outcome: Result<String, ErrorData>) -> String {
    let id = id.map_or("null", RawValue::get);
    match outcome {
        Ok(result) => [r#"{"jsonrpc":"2.0","id":"#, id, r#","result":"#, &result, "}"].concat(),
        Err(error) => {
            format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#, serde_json::json!(error))
        }
    }
}

/// Builds the reply to input that was rejected before it was read as a message. Its id is `null`.
pub(super) fn rejection_reply(error: &CallError) -> String {
    reply(None, Err(error_data(error)))
}

/// Returns the JSON-RPC error for a request that was stopped before its method ran.
pub(super) fn error_data(error: &CallError) -> ErrorData {
    let code = match error.cause() {
        ErrorCause::Unreadable(Unreadable::Json { .. } | Unreadable::NotUtf8) => {
            ErrorCode::PARSE_ERROR
        }
        ErrorCause::Failed(_) | ErrorCause::Rejected(Rejection::Overloaded) => {
            ErrorCode::INTERNAL_ERROR
        }
        _ => ErrorCode::INVALID_REQUEST,
    };
    ErrorData::new(code, error.message(), Some(serde_json::json!({ "code": error.code() })))
}

/// Returns the `MCP-Protocol-Version` header. An empty header counts as a missing one.
pub(super) fn version_header(headers: &HeaderMap) -> Result<Option<&str>, ErrorData> {
    Ok(single_header(headers, "MCP-Protocol-Version")?.filter(|version| !version.is_empty()))
}

/// Returns a header's value. Fails if the header is repeated or is not visible ASCII.
fn single_header<'h>(headers: &'h HeaderMap, name: &str) -> Result<Option<&'h str>, ErrorData> {
    let mut values = headers.get_all(name).iter();
    match (values.next().map(|value| value.to_str()), values.next()) {
        (Some(Err(_)), _) | (_, Some(_)) => Err(header_mismatch_error(name)),
        (value, None) => Ok(value.and_then(Result::ok)),
    }
}

/// Decodes a header's value, which the protocol lets a client wrap as `=?base64?…?=`.
fn decode_header_value(value: &str) -> Option<String> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(wrapped) => String::from_utf8(BASE64_STANDARD.decode(wrapped).ok()?).ok(),
        None => Some(value.to_owned()),
    }
}

fn header_mismatch_error(header: &str) -> ErrorData {
    ErrorData::header_mismatch(
        format!("The {header} header must come once, and agree with the body."),
        None,
    )
}

fn unsupported_version_error(requested: &str) -> ErrorData {
    let data = serde_json::json!({ "requested": requested, "supported": VERSIONS });
    ErrorData::new(
        ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
        "Unsupported protocol version",
        Some(data),
    )
}

/// Returns the JSON text unless it is `[]`, which is how PHP and Lua write an empty object.
fn unless_empty_array(json: Option<&RawValue>) -> Option<&str> {
    let is_empty = |json: &str| json.bytes().filter(|it| !it.is_ascii_whitespace()).eq(*b"[]");
    json.map(RawValue::get).filter(|json| !is_empty(json))
}

/// Returns whether `json` is an object. This check is needed because serde also reads a struct from
/// an array.
fn is_object(json: &str) -> bool {
    json.trim_start().starts_with('{')
}

/// Deserializes `null` as `Some`, so that a message with `"id": null` is not taken for a
/// notification.
fn even_if_null<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}
