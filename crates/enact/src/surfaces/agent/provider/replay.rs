//! Turns a prompt into a history that every API accepts, whatever happened in earlier turns.
//!
//! The strictest servers want each user message answered by an assistant message without calls,
//! every call to have a unique id of a shape that they know, and their own reasoning back
//! unchanged. The result depends only on the messages so far, so appending a message never changes
//! how the earlier ones are sent, and the provider's prompt cache stays valid.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::json::Fields;
use super::settings::{Api, Settings};
use crate::base::crypto::secret::hash;
use crate::base::error::Result;
use crate::schema::upload::Upload;
use crate::surfaces::agent::model::{Message, Prompt, ToolCall, ToolSpec};

/// The text that stands in for the reply of a turn that failed, was stopped, or was left waiting
/// for the user.
const NO_ANSWER: &str = "(This reply was interrupted.)";

/// Mistral's models accept only ids of nine letters and digits, and every other API accepts those.
const GENERATED_ID_LENGTH: usize = 9;

/// The data that is stored with a reply, so that the reply can be sent back to the provider as it
/// came. The field names are a stored format.
#[derive(Deserialize, Serialize)]
struct Carry {
    /// A digest of the API, the URL and the model. Another server could not use the rest.
    source: String,
    parts: Vec<StoredPart>,
    /// How many of the messages before this reply were sent with their reasoning, if not all were.
    /// Reasoning that has been left out once must stay out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reasoning_window: Option<usize>,
    /// A digest of the prompt that this reply answered, for an API that ties reasoning to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    prefix: Option<String>,
    /// Whether Enact generates call ids, because the server does not accept the ids that it issues.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    generates_ids: bool,
    /// Whether reasoning is left out, because the server does not accept the reasoning that it
    /// sends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    omits_reasoning: bool,
}

/// One part of a reply. The text and the calls themselves are stored with the step.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredPart {
    Text {
        bytes: usize,
        #[serde(default, skip_serializing_if = "Fields::is_empty")]
        fields: Fields,
    },
    Call {
        id: String,
        #[serde(default, skip_serializing_if = "Fields::is_empty")]
        fields: Fields,
    },
    Reasoning(Value),
}

/// Something that can be left out of a request if the server rejects it.
#[derive(Clone, Copy)]
pub(super) enum Optional {
    /// The reasoning and the signatures that are in the history now, which have become invalid.
    ReasoningSoFar,
    /// All reasoning from now on, which the server sends but does not take back.
    Reasoning,
    /// The provider's own call ids.
    CallIds,
}

/// A message of the history, ready to be written in an API's format.
pub(super) enum SentMessage<'a> {
    /// A user's text, with the images and PDFs that they attached.
    User(&'a str, &'a [Upload]),
    /// A reply, which has at least one part. The results of its calls must be sent right after it.
    Assistant(Vec<SentPart<'a>>),
}

/// One part of an earlier reply, ready to be written in an API's format.
pub(super) enum SentPart<'a> {
    /// The text is blank only if there are fields.
    Text {
        text: &'a str,
        fields: Fields,
    },
    Call(SentCall<'a>),
    Reasoning(&'a Value),
}

/// An earlier tool call, with the id under which it is sent.
pub(super) struct SentCall<'a> {
    /// An id that no other call in the request has.
    pub(super) id: String,
    /// Whether Enact generated the id, because the provider issued none or its id cannot be used.
    pub(super) id_is_generated: bool,
    pub(super) call: &'a ToolCall,
    pub(super) fields: Fields,
}

/// A prompt, together with the decisions on how its history is sent to one provider.
pub(super) struct Replay<'a> {
    pub(super) prompt: &'a Prompt,
    source: String,
    /// Whether the API rejects reasoning once anything that came before the reasoning has changed.
    checks_prefix: bool,
    /// For each of the prompt's messages, what this provider stored with it.
    carries: Vec<Option<Carry>>,
    /// The position of the first message that is sent with its reasoning.
    reasoning_from: usize,
    generates_ids: bool,
    omits_reasoning: bool,
}

impl<'a> Replay<'a> {
    pub(super) fn new(prompt: &'a Prompt, settings: &Settings) -> Self {
        let api = settings.api();
        let base_url = settings.url.split('?').next().unwrap_or_default().trim_end_matches('/');
        let source = digest(&json!([format!("{api:?}"), base_url, settings.model]));

        let own_carry = |message: &Message| match message {
            Message::Model { carry, .. } => {
                Carry::deserialize(carry).ok().filter(|carry| carry.source == source)
            }
            Message::Person { .. } => None,
        };
        let mut replay = Self {
            prompt,
            carries: prompt.messages.iter().map(own_carry).collect(),
            source,
            checks_prefix: api == Api::Anthropic,
            reasoning_from: 0,
            generates_ids: false,
            omits_reasoning: false,
        };
        replay.follow_the_newest_reply();
        replay
    }

    /// Leaves something out of the request from now on. Returns whether that changes the request.
    pub(super) fn leave_out(&mut self, part: Optional) -> bool {
        match part {
            Optional::ReasoningSoFar | Optional::Reasoning => {
                let had_reasoning = self.parts_from(self.reasoning_from).any(|part| match part {
                    StoredPart::Text { fields, .. } | StoredPart::Call { fields, .. } => {
                        !fields.is_empty()
                    }
                    StoredPart::Reasoning(_) => true,
                });
                self.reasoning_from = self.carries.len();
                self.omits_reasoning |= had_reasoning && matches!(part, Optional::Reasoning);
                had_reasoning
            }
            Optional::CallIds => {
                let had_own_ids = !self.generates_ids
                    && self.parts_from(0).any(|part| matches!(part, StoredPart::Call { .. }));
                self.generates_ids = true;
                had_own_ids
            }
        }
    }

    /// Returns the history to send. A placeholder reply is inserted before a user's message if the
    /// previous turn has no final reply.
    pub(super) fn messages(&self) -> Vec<SentMessage<'_>> {
        let mut sent = Vec::new();
        let mut ids = CallIds::default();
        let mut is_unanswered = false;

        for (position, message) in self.prompt.messages.iter().enumerate() {
            match message {
                Message::Person { words, files } => {
                    if is_unanswered {
                        let text = SentPart::Text { text: NO_ANSWER, fields: Fields::new() };
                        sent.push(SentMessage::Assistant(vec![text]));
                    }
                    sent.push(SentMessage::User(words, files));
                    is_unanswered = true;
                }
                Message::Model { words, calls, .. } => {
                    sent.push(SentMessage::Assistant(self.parts(position, words, calls, &mut ids)));
                    is_unanswered = !calls.is_empty();
                }
            }
        }
        sent
    }

    /// Returns the data to store with the reply to this prompt.
    pub(super) fn carry(&self, parts: Vec<StoredPart>) -> Result<Value> {
        let length = self.carries.len();
        let carry = Carry {
            source: self.source.clone(),
            parts,
            reasoning_window: (self.reasoning_from > 0).then(|| length - self.reasoning_from),
            prefix: self.checks_prefix.then(|| self.prefix(length)),
            generates_ids: self.generates_ids,
            omits_reasoning: self.omits_reasoning,
        };
        Ok(serde_json::to_value(carry)?)
    }

    /// Sends the history in the way that was accepted last time, if that is still valid.
    fn follow_the_newest_reply(&mut self) {
        let mut replies = self.carries.iter().enumerate().rev();
        let Some((position, carry)) = replies.find_map(|(at, carry)| Some((at, carry.as_ref()?)))
        else {
            return;
        };
        self.generates_ids = carry.generates_ids;
        self.omits_reasoning = carry.omits_reasoning;

        // Anthropic rejects a thinking block once the system prompt, the tools or an earlier
        // message has changed, and accepts a history with no such blocks. The newest reply's prefix
        // covers every older one's, so one comparison decides for them all.
        let is_unchanged = || {
            let is_whole = matches!(
                self.prompt.messages.get(position),
                Some(Message::Model { words, .. }) if carry.split(words).is_some()
            );
            is_whole && carry.prefix == Some(self.prefix(position))
        };
        self.reasoning_from = if self.omits_reasoning || (self.checks_prefix && !is_unchanged()) {
            self.carries.len()
        } else {
            carry.reasoning_window.map_or(0, |window| position.saturating_sub(window))
        };
    }

    /// Returns a digest of the instructions, the tools and the first `length` messages.
    fn prefix(&self, length: usize) -> String {
        let tool = |tool: &ToolSpec| json!([tool.name, tool.description, tool.schema]);
        let call = |call: &ToolCall| json!([call.id, call.name, call.arguments, call.result]);
        let message = |message: &Message| match message {
            Message::Person { words, files } if files.is_empty() => json!(words),
            Message::Person { words, files } => {
                json!([words, files.iter().map(Upload::reference).collect::<Vec<_>>()])
            }
            Message::Model { words, calls, .. } => {
                json!([words, calls.iter().map(call).collect::<Value>()])
            }
        };
        let tools: Value = self.prompt.tools.iter().map(tool).collect();
        let messages: Value = self.prompt.messages.iter().take(length).map(message).collect();
        digest(&json!([self.prompt.instructions, tools, messages]))
    }

    fn parts_from(&self, position: usize) -> impl Iterator<Item = &StoredPart> {
        self.carries.iter().skip(position).flatten().flat_map(|carry| &carry.parts)
    }

    /// Returns the parts of one reply, in the order in which the provider sent them.
    fn parts<'s>(
        &'s self,
        position: usize,
        words: &'s str,
        calls: &'s [ToolCall],
        ids: &mut CallIds,
    ) -> Vec<SentPart<'s>> {
        let carry = self.carries.get(position).and_then(Option::as_ref);
        let with_reasoning = position >= self.reasoning_from;
        let kept = |fields: &Fields| if with_reasoning { fields.clone() } else { Fields::new() };
        let mut sent_call = |call, own_id: &str, fields| {
            let id_is_generated = own_id.is_empty() || self.generates_ids;
            let id = if id_is_generated { generated_id(call) } else { own_id.to_owned() };
            SentPart::Call(SentCall { id: ids.unique(id), id_is_generated, call, fields })
        };

        let mut parts = Vec::new();
        let texts = carry.and_then(|carry| carry.split(words));
        if texts.is_none() {
            parts.push(SentPart::Text { text: words, fields: Fields::new() });
        }
        let (mut texts, mut calls) = (texts.into_iter().flatten(), calls.iter());

        for stored in carry.iter().flat_map(|carry| &carry.parts) {
            parts.extend(match stored {
                StoredPart::Text { fields, .. } => {
                    texts.next().map(|text| SentPart::Text { text, fields: kept(fields) })
                }
                StoredPart::Call { id, fields } => {
                    calls.next().map(|call| sent_call(call, id, kept(fields)))
                }
                StoredPart::Reasoning(value) => {
                    with_reasoning.then_some(SentPart::Reasoning(value))
                }
            });
        }
        parts.extend(calls.map(|call| sent_call(call, "", Fields::new())));

        // Anthropic rejects blank text.
        parts.retain(|part| {
            !matches!(part, SentPart::Text { text, fields } if text.trim().is_empty() && fields.is_empty())
        });
        parts
    }
}

impl Carry {
    /// Divides a reply's text among its text parts. Returns `None` if it is not the original text.
    fn split<'w>(&self, mut words: &'w str) -> Option<Vec<&'w str>> {
        let mut texts = Vec::new();
        for part in &self.parts {
            if let StoredPart::Text { bytes, .. } = part {
                let (text, rest) = words.split_at_checked(*bytes)?;
                texts.push(text);
                words = rest;
            }
        }
        words.is_empty().then_some(texts)
    }
}

/// Returns the calls among an assistant message's parts.
pub(super) fn calls_in<'p, 'a>(
    parts: &'p [SentPart<'a>],
) -> impl Iterator<Item = &'p SentCall<'a>> {
    parts.iter().filter_map(|part| match part {
        SentPart::Call(call) => Some(call),
        _ => None,
    })
}

/// The call ids that a request has used so far.
#[derive(Default)]
struct CallIds {
    used: HashSet<String>,
    counter: usize,
}

impl CallIds {
    /// Returns `id`. If the server has reused it, a number replaces its last characters, which
    /// keeps the shape that the server knows: `call_0` becomes `call_1`.
    fn unique(&mut self, id: String) -> String {
        let mut candidate = id.clone();
        while !self.used.insert(candidate.clone()) {
            self.counter += 1;
            let number = self.counter.to_string();
            let mut stem = id.as_str();
            for _ in 0..number.len() {
                stem = stem.strip_suffix(|c: char| c.is_ascii_alphanumeric()).unwrap_or(stem);
            }
            candidate = format!("{stem}{number}");
        }
        candidate
    }
}

fn generated_id(call: &ToolCall) -> String {
    digest(&json!(call.id)).chars().take(GENERATED_ID_LENGTH).collect()
}

/// Returns a digest that is used to detect a change. Nothing relies on it for security, so 16
/// digits are enough.
fn digest(value: &Value) -> String {
    hash(&value.to_string()).chars().take(16).collect()
}
