//! One JSON-RPC message, and the protocol generation that it speaks.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderMap;
use rmcp::model::{ErrorCode, ErrorData, ProtocolVersion};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::unreadable::Unreadable;

/// Newest first.
pub(super) const VERSIONS: [ProtocolVersion; 4] = [
    ProtocolVersion::V_2026_07_28,
    ProtocolVersion::V_2025_11_25,
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_03_26,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Generation {
    /// Up to 2025-11-25: the client says who it is once, in `initialize`.
    Initializing,
    /// From 2026-07-28: each request says so itself, and repeats its method in a header.
    Stateless,
}

/// Whatever may be deep or large is kept as text until the step that has limits for it.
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

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Params<'a> {
    pub(super) name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    pub(super) uri: Option<String>,
    pub(super) cursor: Option<String>,
    pub(super) protocol_version: Option<ProtocolVersion>,
    #[serde(borrow)]
    pub(super) input_responses: Option<&'a RawValue>,
    pub(super) request_state: Option<String>,
    #[serde(borrow, rename = "_meta")]
    meta: Option<Meta<'a>>,
}

/// With `default`, serde also reads it from `[]`, which is how PHP and Lua write an empty object.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<ProtocolVersion>,
    #[serde(borrow, rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Option<&'a RawValue>,
}

impl<'a> Message<'a> {
    /// `text` is known to be JSON.
    pub(super) fn read(text: &'a str) -> Result<Self, ErrorData> {
        let is_an_id = |id: &RawValue| {
            id.get().starts_with(|c: char| c == '"' || c == '-' || c.is_ascii_digit())
        };
        let message = serde_json::from_str::<Self>(text).ok().filter(|_| is_an_object(text));
        message
            .filter(|it| it.jsonrpc == "2.0" && it.id.is_none_or(is_an_id))
            .ok_or_else(|| ErrorData::invalid_request("This is not a JSON-RPC 2.0 message.", None))
    }

    pub(super) fn params(&self) -> Result<Params<'a>, ErrorData> {
        let Some(params) = unless_empty(self.params) else { return Ok(Params::default()) };
        let read = serde_json::from_str(params).ok().filter(|_| is_an_object(params));
        read.ok_or_else(|| {
            ErrorData::invalid_params(
                "`params` is not an object with members of the right types.",
                None,
            )
        })
    }
}

impl<'a> Params<'a> {
    /// A tool call's arguments as JSON text, which is empty if there are none.
    pub(super) fn arguments(&self) -> &'a str {
        unless_empty(self.arguments).unwrap_or_default()
    }

    /// An `elicitation` that names no mode means forms.
    pub(super) fn can_show_a_form(&self) -> bool {
        /// Not a `Value`, which a caller who may run nothing could make many times its size.
        #[derive(Deserialize)]
        struct Capabilities<'a> {
            #[serde(borrow)]
            elicitation: HashMap<Cow<'a, str>, &'a RawValue>,
        }

        let capabilities = self.meta.as_ref().and_then(|meta| meta.capabilities);
        let capabilities = capabilities.and_then(|it| serde_json::from_str(it.get()).ok());
        capabilities.is_some_and(|Capabilities { elicitation: modes }| {
            modes.is_empty() || modes.get("form").is_some_and(|form| is_an_object(form.get()))
        })
    }
}

impl Generation {
    /// The generation of a request, if its body agrees with its headers, where it has any.
    pub(super) fn of(
        method: &str,
        params: &Params<'_>,
        headers: Option<&HeaderMap>,
    ) -> Result<Self, ErrorData> {
        let in_body = params.meta.as_ref().and_then(|meta| meta.version.as_ref());
        if method == "initialize" && in_body.is_none_or(ProtocolVersion::has_initialize) {
            return Ok(Self::Initializing);
        }
        let in_header = match headers {
            Some(headers) => version_header(headers)?,
            None => in_body.map(ProtocolVersion::as_str),
        };
        if in_body.is_some_and(|version| in_header != Some(version.as_str())) {
            return Err(mismatch("MCP-Protocol-Version"));
        }
        let version = match in_header {
            // Clients from before the header was defined send none.
            None => ProtocolVersion::V_2025_03_26,
            Some(asked) => VERSIONS
                .into_iter()
                .find(|known| known.as_str() == asked)
                .ok_or_else(|| unsupported(asked))?,
        };
        if version.has_initialize() && method != "server/discover" {
            return Ok(Self::Initializing);
        }
        let capabilities = params.meta.as_ref().and_then(|meta| meta.capabilities);
        if in_body.is_none() || !capabilities.is_some_and(|it| is_an_object(it.get())) {
            let missing = "`_meta` must hold io.modelcontextprotocol/protocolVersion and \
                           io.modelcontextprotocol/clientCapabilities.";
            return Err(ErrorData::invalid_params(missing, None));
        }
        let Some(headers) = headers else { return Ok(Self::Stateless) };
        // A gateway may route or authorise by these headers, so they must say what the body does.
        if sole_header(headers, "Mcp-Method")? != Some(method) {
            return Err(mismatch("Mcp-Method"));
        }
        let named = match method {
            "tools/call" => &params.name,
            "resources/read" => &params.uri,
            _ => return Ok(Self::Stateless),
        };
        if sole_header(headers, "Mcp-Name")?.and_then(decoded) != *named {
            return Err(mismatch("Mcp-Name"));
        }
        Ok(Self::Stateless)
    }
}

pub(super) fn reply(id: Option<&RawValue>, answer: Result<String, ErrorData>) -> String {
    let id = id.map_or("null", RawValue::get);
    match answer {
        Ok(result) => [r#"{"jsonrpc":"2.0","id":"#, id, r#","result":"#, &result, "}"].concat(),
        Err(error) => {
            format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#, serde_json::json!(error))
        }
    }
}

/// The reply to what never became a message.
pub(super) fn not_taken(error: &CallError) -> String {
    reply(None, Err(error_data(error)))
}

/// The JSON-RPC error for a request that was stopped before its method ran.
pub(super) fn error_data(error: &CallError) -> ErrorData {
    let code = match error.stop() {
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

/// An empty header counts as a missing one.
pub(super) fn version_header(headers: &HeaderMap) -> Result<Option<&str>, ErrorData> {
    Ok(sole_header(headers, "MCP-Protocol-Version")?.filter(|version| !version.is_empty()))
}

fn sole_header<'h>(headers: &'h HeaderMap, name: &str) -> Result<Option<&'h str>, ErrorData> {
    let mut values = headers.get_all(name).iter();
    match (values.next().map(|value| value.to_str()), values.next()) {
        (Some(Err(_)), _) | (_, Some(_)) => Err(mismatch(name)),
        (value, None) => Ok(value.and_then(Result::ok)),
    }
}

/// A header's value, which the protocol lets a client wrap as `=?base64?…?=`.
fn decoded(value: &str) -> Option<String> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(wrapped) => String::from_utf8(BASE64_STANDARD.decode(wrapped).ok()?).ok(),
        None => Some(value.to_owned()),
    }
}

fn mismatch(header: &str) -> ErrorData {
    ErrorData::header_mismatch(
        format!("The {header} header must come once, and agree with the body."),
        None,
    )
}

fn unsupported(asked: &str) -> ErrorData {
    let data = serde_json::json!({ "requested": asked, "supported": VERSIONS });
    ErrorData::new(
        ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
        "Unsupported protocol version",
        Some(data),
    )
}

/// PHP and Lua write an empty object as `[]`.
fn unless_empty(json: Option<&RawValue>) -> Option<&str> {
    let is_empty = |json: &str| json.bytes().filter(|it| !it.is_ascii_whitespace()).eq(*b"[]");
    json.map(RawValue::get).filter(|json| !is_empty(json))
}

/// serde reads a struct from an array too.
fn is_an_object(json: &str) -> bool {
    json.trim_start().starts_with('{')
}

fn even_if_null<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}
