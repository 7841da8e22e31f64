//! Runs the call that the console's form describes, and formats its outcome for the page.

use std::sync::Arc;

use serde_json::Value;

use super::form::FormValues;
use crate::base::error::call_error::CallError;
use crate::core::app::App;
use crate::core::model_text::ModelText;
use crate::core::pipeline::{self, Call};
use crate::core::runtime::Runtime;

/// The JSON-RPC error with which the MCP server answers a call to a tool that it does not offer.
const UNKNOWN_TOOL: &str = r#"{"code":-32602,"message":"Unknown tool"}"#;

/// The result of a call, formatted for the page.
pub(super) struct Outcome {
    /// What the caller gets: the text that a model reads, or an error of the protocol.
    pub(super) reply: String,
    /// Whether `reply` is a JSON-RPC error, which goes to the MCP client and is not a tool result.
    pub(super) is_protocol_error: bool,
    /// The check that answered "not found" or "denied", and why. No real caller is told this.
    pub(super) failed_check: Option<String>,
    /// The call's output, or everything else that is known about its error.
    pub(super) detail: String,
    pub(super) is_table: bool,
}

impl Outcome {
    /// Runs the chosen action. This is a real call, and whatever it writes is committed. An error
    /// is a message that says why there was no call.
    pub(super) async fn of<A: App>(
        runtime: &Arc<Runtime<A>>,
        choice: &FormValues,
    ) -> Result<Self, String> {
        let (caller, entry_point) = choice.caller(runtime).await?;
        let entry = runtime.catalog.named(&choice.action);

        let call = Call::from_json(entry_point.clone(), caller, choice.input.clone());
        let result = pipeline::run(runtime, entry, call).await;
        let error = result.as_ref().err();

        let is_protocol_error = entry_point.is_mcp() && error.is_some_and(CallError::is_unlisted);
        let reply = if is_protocol_error {
            UNKNOWN_TOOL.to_owned()
        } else if entry_point.is_for_models() {
            ModelText::of_tool_call(&result, &runtime.limits).text
        } else {
            ModelText::of(&result, &runtime.limits).text
        };

        let detail = match &result {
            Ok(completed) => serde_json::from_str::<Value>(completed.json.get())
                .map(|output| format!("{output:#}"))
                .unwrap_or_default(),
            Err(error) => describe_error(error),
        };

        Ok(Self {
            reply,
            is_protocol_error,
            failed_check: error.and_then(CallError::reason).map(str::to_owned),
            detail,
            is_table: result.is_ok() && entry.is_some_and(|entry| entry.output.is_table()),
        })
    }
}

/// Describes an error for the developer: its message and code, each invalid field, and its cause.
pub(super) fn describe_error(error: &CallError) -> String {
    let violations = error
        .violations()
        .into_iter()
        .map(|violation| format!("{}: {}", violation.field(), violation.message()));
    let cause = std::error::Error::source(error).map(ToString::to_string);
    let lines = [format!("{} ({})", error.message(), error.code())]
        .into_iter()
        .chain(violations)
        .chain(cause);
    lines.collect::<Vec<_>>().join("\n")
}
