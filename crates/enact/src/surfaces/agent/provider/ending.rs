//! Classifies the stop reason that a provider gives for a reply.

/// Words in the stop reasons of a reply that a model or a filter has refused.
const REFUSALS: [&str; 12] = [
    "refusal",
    "filter",
    "safety",
    "recitation",
    "blocklist",
    "prohibited",
    "spii",
    "sensitive",
    "guardrail",
    "language",
    "escalation",
    "armor",
];

/// Words in the stop reasons of a reply that has broken off.
const FAILURES: [&str; 9] =
    ["error", "abort", "cancel", "fail", "malformed", "missing", "timeout", "deadline", "disabled"];

/// The meaning of a provider's stop reason.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Complete,
    ToolCalls,
    TokenLimit,
    ContextFull,
    Refused,
    Failed,
    /// The stream ended in good order, but with no reason or with one that is not known.
    Unknown,
}

impl Ending {
    /// Classifies a stop reason. Gateways pass on the reasons of the API behind them, so one table
    /// serves all the APIs.
    pub(super) fn of(reason: &str) -> Self {
        match reason.to_lowercase().as_str() {
            "stop" | "end_turn" | "stop_sequence" | "completed" | "eos" | "eos_token" => {
                Self::Complete
            }
            "tool_calls" | "tool_use" | "function_call" => Self::ToolCalls,
            "length" | "model_length" | "max_tokens" | "max_output_tokens" | "max_messages"
            | "continuation" => Self::TokenLimit,
            "model_context_window_exceeded" => Self::ContextFull,
            "other"
            | "incomplete"
            | "pause_turn"
            | "steered"
            | "unexpected_tool_call"
            | "too_many_tool_calls"
            | "insufficient_system_resource" => Self::Failed,
            reason if REFUSALS.iter().any(|word| reason.contains(word)) => Self::Refused,
            reason if FAILURES.iter().any(|word| reason.contains(word)) => Self::Failed,
            _ => Self::Unknown,
        }
    }
}
