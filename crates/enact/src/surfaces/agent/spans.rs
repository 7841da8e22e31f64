//! The spans of a turn, of its requests to a model and of its tool calls, as OpenTelemetry's semantic
//! conventions for generative AI describe them. No span has a message, an argument or a result.

use super::failure::Failure;
use super::model::{Busy, Reply, StopReason};
use crate::base::error::{Error, Result};
use crate::base::metrics::UNKNOWN;
use crate::base::trace::{OtelSpan, SpanKind};

pub(super) fn of_turn(agent: &str) -> OtelSpan {
    let span = OtelSpan::new(SpanKind::Internal, format_args!("invoke_agent {agent}"));
    span.set("gen_ai.operation.name", "invoke_agent");
    span.set("gen_ai.agent.name", agent);
    span
}

/// `tool` is `None` if the model has named a tool that does not exist.
pub(super) fn of_tool_call(tool: Option<&str>, call_id: &str) -> OtelSpan {
    let tool = tool.unwrap_or(UNKNOWN);

    let span = OtelSpan::new(SpanKind::Internal, format_args!("execute_tool {tool}"));
    span.set("gen_ai.operation.name", "execute_tool");
    span.set("gen_ai.tool.name", tool);
    span.set("gen_ai.tool.call.id", call_id);
    span
}

pub(super) fn of_request(model: &str) -> OtelSpan {
    // A tenant may have typed the model's name, and spans can appear in the log.
    let span = OtelSpan::new(SpanKind::Client, format_args!("chat {}", model.escape_debug()));
    span.set("gen_ai.operation.name", "chat");
    span.set("gen_ai.request.model", model);
    span
}

/// Adds the result of a request to its span.
pub(super) fn record_reply(span: &OtelSpan, replied: &Result<Reply>) {
    let reply = match replied {
        Ok(reply) => reply,
        Err(error) => return span.fail(error_type(error)),
    };

    let finish_reason = match reply.stop_reason {
        StopReason::Complete if reply.calls.is_empty() => "stop",
        StopReason::Complete => "tool_call",
        StopReason::TokenLimit => "length",
        StopReason::Refused => "content_filter",
    };
    span.set_list("gen_ai.response.finish_reasons", finish_reason);

    let counts = [
        ("gen_ai.usage.input_tokens", reply.tokens.input),
        ("gen_ai.usage.output_tokens", reply.tokens.output),
        ("gen_ai.usage.cache_read.input_tokens", reply.tokens.cache_read),
        ("gen_ai.usage.cache_write.input_tokens", reply.tokens.cache_write),
    ];
    // A count of 0 means that the provider has not reported one.
    for (attribute, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
        span.set_number(attribute, count);
    }
}

/// Returns the value of `error.type` for a request or a turn that has failed.
pub(super) fn error_type(error: &Error) -> &'static str {
    match Failure::of(error) {
        _ if error.downcast_ref::<Busy>().is_some() => "busy",
        Failure::Refused => "refused",
        Failure::TokenLimit => "token_limit",
        Failure::ContextOverflow => "context_overflow",
        Failure::Rejected | Failure::Attachment => "rejected",
        Failure::OverBudget => "over_budget",
        Failure::Interrupted | Failure::Other => "_OTHER",
    }
}
