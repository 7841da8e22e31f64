//! Collects a reply from its stream, in the same form for every API.

use serde_json::Value;

use super::ending::Ending;
use super::errors;
use super::json::{Fields, is_json, size_of_fields};
use super::replay::{Replay, StoredPart};
use crate::base::error::Result;
use crate::base::text::shorten::shortened;
use crate::surfaces::agent::failure::Failure;
use crate::surfaces::agent::model::{
    ContextOverflow, MAX_CALLS, MAX_REPLY_BYTES, Message, Reply, StopReason, Tokens, UNREADABLE,
    Words,
};
use crate::surfaces::agent::model_request::{too_long, too_many_calls};

/// Bounds the memory for a reply's arguments and reasoning while it streams. It is loose, because
/// some APIs send them twice. The exact limits are checked on the finished reply.
const MAX_COLLECTED_BYTES: usize = 4 * MAX_REPLY_BYTES;
const MAX_PARTS: usize = 1_000;

/// One part of a reply, in the order in which the provider sent them.
pub(super) enum Part {
    /// Text that has already been streamed to the user, so only its length in bytes is recorded.
    Text {
        bytes: usize,
        fields: Fields,
    },
    Call(Call),
    /// The model's reasoning, in the provider's own format.
    Reasoning(Value),
}

/// A tool call as the provider sent it.
#[derive(Clone, Default)]
pub(super) struct Call {
    /// The provider's id for the call, which is empty if the provider gave none.
    pub(super) id: String,
    pub(super) name: String,
    pub(super) arguments: String,
    pub(super) fields: Fields,
}

/// A reply that is being collected from its stream.
pub(super) struct Output<'a> {
    words: &'a mut Words,
    parts: Vec<Part>,
    collected_bytes: usize,
    /// The reason why the reply stopped, as the provider named it.
    stop_reason: Option<String>,
    pub(super) tokens: Tokens,
    /// Whether the provider has marked the end of its stream.
    pub(super) has_ended: bool,
    /// Whether the provider has marked some of the text as a refusal.
    pub(super) is_refusal: bool,
    /// Whether arguments arrived that could not be matched to a call.
    pub(super) has_stray_arguments: bool,
}

impl<'a> Output<'a> {
    pub(super) fn new(words: &'a mut Words) -> Self {
        // A failed try may have left white space, which is part of the reply's text.
        let earlier_text = Part::Text { bytes: words.text.len(), fields: Fields::new() };
        Self {
            parts: if words.text.is_empty() { Vec::new() } else { vec![earlier_text] },
            words,
            collected_bytes: 0,
            stop_reason: None,
            tokens: Tokens::default(),
            has_ended: false,
            is_refusal: false,
            has_stray_arguments: false,
        }
    }

    /// Returns a number that grows whenever something is added to the reply.
    pub(super) fn size(&self) -> usize {
        self.words.text.len() + self.collected_bytes
    }

    pub(super) fn has_text(&self) -> bool {
        !self.words.is_blank()
    }

    /// Shows text to the user, without recording a part for it.
    pub(super) fn show(&mut self, text: &str) -> Result<()> {
        self.words.say(text);
        if self.words.over_limit.is_cancelled() { Err(too_long()) } else { Ok(()) }
    }

    /// Shows text to the user, and adds it to the last part if that is plain text too.
    pub(super) fn add_text(&mut self, text: &str) -> Result<()> {
        self.show(text)?;
        match self.parts.last_mut() {
            Some(Part::Text { bytes, fields }) if fields.is_empty() => *bytes += text.len(),
            _ if text.is_empty() => {}
            _ => drop(self.add(Part::Text { bytes: text.len(), fields: Fields::new() })?),
        }
        Ok(())
    }

    /// Adds a part, and returns its position.
    pub(super) fn add(&mut self, part: Part) -> Result<usize> {
        self.count(match &part {
            Part::Text { fields, .. } => size_of_fields(fields),
            Part::Call(call) => call.size(),
            Part::Reasoning(reasoning) => reasoning.to_string().len(),
        })?;
        self.parts.push(part);

        if self.calls().count() > MAX_CALLS {
            return Err(too_many_calls());
        }
        if self.parts.len() > MAX_PARTS {
            return Err(too_long());
        }
        Ok(self.parts.len() - 1)
    }

    pub(super) fn part_mut(&mut self, position: usize) -> Option<&mut Part> {
        self.parts.get_mut(position)
    }

    /// Counts bytes that a reader keeps, and fails when the reply has too many.
    pub(super) fn count(&mut self, bytes: usize) -> Result<()> {
        self.collected_bytes += bytes;
        if self.collected_bytes > MAX_COLLECTED_BYTES { Err(too_long()) } else { Ok(()) }
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.parts.iter().filter_map(|part| match part {
            Part::Call(call) => Some(call),
            _ => None,
        })
    }

    /// Records why the reply stopped, if `reason` says. A later, normal reason does not hide an
    /// earlier problem.
    pub(super) fn set_stop_reason(&mut self, reason: &Value) {
        const MAX_CHARACTERS: usize = 100;
        let can_change =
            matches!(self.ending(), Ending::Complete | Ending::ToolCalls | Ending::Unknown);
        if can_change && let Some(reason) = reason.as_str().filter(|it| !it.is_empty()) {
            self.stop_reason = Some(shortened(reason, MAX_CHARACTERS));
        }
    }

    pub(super) fn has_stop_reason(&self) -> bool {
        self.stop_reason.is_some()
    }

    /// Returns the finished reply. Fails if the stream ended in a way that makes the reply
    /// unusable.
    pub(super) fn into_reply(mut self, replay: &Replay<'_>) -> Result<Reply> {
        let stop_reason = self.check_ending(replay)?;
        if stop_reason != StopReason::Complete {
            let reason = self.stop_reason.as_deref();
            tracing::warn!(target: "enact", ?reason, "the model's reply is incomplete");
        }

        // A call with no arguments is valid for many tools. If some arguments went astray, they may
        // have been this call's, and it must not run without them.
        let is_garbled = |call: &Call| {
            !call.lacks_arguments() && (call.name.is_empty() || !is_json(&call.arguments))
        };
        let distrusts_empty_calls = self.has_stray_arguments || self.calls().any(is_garbled);

        let mut reply = Reply::new().stop_reason(stop_reason);
        reply.tokens = self.tokens;
        let mut stored = Vec::new();
        for part in std::mem::take(&mut self.parts) {
            stored.push(match part {
                Part::Text { bytes, fields } => StoredPart::Text { bytes, fields },
                Part::Reasoning(reasoning) => StoredPart::Reasoning(reasoning),
                Part::Call(call) => {
                    let is_unreadable = distrusts_empty_calls && call.lacks_arguments();
                    let arguments = if is_unreadable { UNREADABLE } else { &call.arguments };
                    reply = reply.call(call.name.trim(), arguments);
                    StoredPart::Call { id: call.id, fields: call.fields }
                }
            });
        }
        Ok(reply.carry(replay.carry(stored)?))
    }

    /// Fails unless the reply has ended in a way that lets it be used.
    fn check_ending(&self, replay: &Replay<'_>) -> Result<StopReason> {
        let last_call = self.calls().last();
        let is_empty = self.words.is_blank() && last_call.is_none();
        // After a tool's result, a model may well have nothing to add.
        let owes_an_answer = matches!(replay.prompt.messages.last(), Some(Message::Person { .. }));
        let reason = self.stop_reason.as_deref().unwrap_or_default();

        match self.ending() {
            _ if self.stop_reason.is_none() && !self.has_ended => Err(errors::stream_stopped()),
            _ if self.is_refusal => Ok(StopReason::Refused),
            Ending::Refused => Ok(StopReason::Refused),
            Ending::ContextFull if !self.has_text() => {
                Err(ContextOverflow::new(format!("the reply ended with {reason:?}")).into())
            }
            Ending::TokenLimit | Ending::ContextFull => Ok(StopReason::TokenLimit),
            Ending::Failed => Err(errors::transient(format!("its reply ended with {reason:?}"))),
            Ending::ToolCalls if last_call.is_none() => {
                Err(errors::transient("its reply ended for tool calls, and none could be read"))
            }
            // A gateway can close a stream in good order after the server behind it has failed.
            Ending::Unknown if last_call.is_some_and(|call| call.arguments.is_empty()) => {
                Err(errors::stream_stopped())
            }
            // Some servers answer a prompt that is too long in this way.
            _ if is_empty && owes_an_answer => {
                Err(Failure::Rejected.because("the model's reply is empty"))
            }
            Ending::Complete | Ending::ToolCalls | Ending::Unknown => Ok(StopReason::Complete),
        }
    }

    fn ending(&self) -> Ending {
        Ending::of(self.stop_reason.as_deref().unwrap_or_default())
    }
}

impl Drop for Output<'_> {
    /// The provider also charges for a reply that has failed or was abandoned.
    fn drop(&mut self) {
        let is_whole = self.has_ended || self.has_stop_reason();
        self.words.report_cost(self.tokens, self.collected_bytes, is_whole);
    }
}

impl Call {
    /// Returns whether the call has no arguments at all, or only an empty object that may be a
    /// placeholder.
    pub(super) fn lacks_arguments(&self) -> bool {
        matches!(self.arguments.trim(), "" | "{}")
    }

    pub(super) fn size(&self) -> usize {
        self.id.len() + self.name.len() + self.arguments.len() + size_of_fields(&self.fields)
    }
}
