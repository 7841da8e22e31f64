//! Parses the request body that `useChat` sends.
//!
//! The server stores the conversation, so only the last message in the body is used, together with
//! the ids that show whether it replaces an earlier message.

use serde_json::{Map, Value};

use crate::base::error::call_error::ErrorCause;
use crate::base::error::violation::FieldError;
use crate::base::text::shorten::shortened;
use crate::base::translations::sentence::Sentence;

/// The length to which the user's reason for declining a call is shortened.
const MAX_REASON_CHARACTERS: usize = 500;

/// What the user has sent to a copilot.
pub(crate) enum ChatInput {
    Message(SentMessage),
    /// Answers to confirmation cards and forms. There is always at least one.
    Answers(Vec<SentAnswer>),
}

/// A message that the user has written.
pub(crate) struct SentMessage {
    pub(crate) text: String,
    pub(crate) files: Vec<SentFile>,
    /// The id that the browser has for this message.
    pub(super) id: Option<String>,
    /// The id of the preceding message in the request, if the request has one.
    pub(super) previous_id: Option<String>,
    pub(super) intent: Intent,
}

/// A `file` part of a user's message, before any check.
pub(crate) struct SentFile {
    pub(super) name: String,
    pub(super) media_type: String,
    /// A `data:` URL that has the content, or the URL that a transcript gave for a stored file.
    pub(super) url: String,
}

/// Which of `useChat`'s methods sent a message.
pub(super) enum Intent {
    /// A new message, from `sendMessage({ text })`.
    New,
    /// An edit of the message with this id, from `sendMessage({ text, messageId })`.
    Edit(String),
    /// A request for another response, from `regenerate()`. It has the id of the user's message or
    /// of the response, if the request named either.
    Regenerate(Option<String>),
}

/// The user's answer to one confirmation card or form.
pub(crate) struct SentAnswer {
    /// The id of the waiting call.
    pub(super) id: String,
    pub(super) approved: bool,
    /// The user's reason for declining, which the model reads.
    pub(super) reason: Option<String>,
    /// The answer to a form, in the format of an MCP elicitation result. This is null if the
    /// request has none.
    pub(super) elicitation: Value,
}

impl ChatInput {
    /// Parses the last message in `body`. Fails if that message is empty, or if its text is longer
    /// than `max_characters`. Files are ignored unless `reads_files` is `true`.
    pub(crate) fn read(
        body: &Map<String, Value>,
        max_characters: usize,
        reads_files: bool,
    ) -> Result<Self, ErrorCause> {
        let invalid = |rule, sentence| {
            ErrorCause::Invalid(vec![FieldError::new(vec!["messages".to_owned()], rule, sentence)])
        };

        let messages = body.get("messages").and_then(Value::as_array);
        let mut newest_first = messages.into_iter().flatten().rev();
        let last = newest_first.next().unwrap_or(&Value::Null);
        let parts = last["parts"].as_array().into_iter().flatten();

        let input = match last["role"].as_str() {
            Some("user") => {
                let files = parts.clone().filter(|part| reads_files && part["type"] == "file");
                let files: Vec<_> = files.map(SentFile::read).collect();

                let texts = parts
                    .filter(|part| part["type"] == "text")
                    .filter_map(|part| part["text"].as_str());
                let text = texts.collect::<Vec<_>>().join("\n");
                if text.chars().nth(max_characters).is_some() {
                    let sentence =
                        Sentence::built_in("enact-field-max-length").with("limit", max_characters);
                    return Err(invalid("maxLength", sentence));
                }

                (!text.trim().is_empty() || !files.is_empty()).then(|| {
                    Self::Message(SentMessage {
                        text,
                        files,
                        id: non_empty_id(&last["id"]),
                        previous_id: newest_first.next().and_then(|it| non_empty_id(&it["id"])),
                        intent: Intent::read(body),
                    })
                })
            }
            Some("assistant") => {
                let answers: Vec<_> = parts.filter_map(SentAnswer::read).collect();
                (!answers.is_empty()).then_some(Self::Answers(answers))
            }
            _ => None,
        };
        input.ok_or_else(|| invalid("message", Sentence::built_in("enact-field-message")))
    }
}

impl SentFile {
    fn read(part: &Value) -> Self {
        let text = |field: &str| part[field].as_str().unwrap_or_default().to_owned();
        Self { name: text("filename"), media_type: text("mediaType"), url: text("url") }
    }

    /// Returns whether this part is a link to the stored file that has this id.
    pub(super) fn links_to(&self, id: &str) -> bool {
        let path = self.url.split('?').next().unwrap_or_default();
        path.strip_suffix(id).is_some_and(|start| start.ends_with("/attachments/"))
    }
}

impl Intent {
    fn read(body: &Map<String, Value>) -> Self {
        let regenerates = body.get("trigger").is_some_and(|it| it == "regenerate-message");
        match body.get("messageId").and_then(non_empty_id) {
            id if regenerates => Self::Regenerate(id),
            Some(id) => Self::Edit(id),
            None => Self::New,
        }
    }
}

/// Returns `value` as an id, if it is a string that is not empty.
fn non_empty_id(value: &Value) -> Option<String> {
    value.as_str().filter(|id| !id.is_empty()).map(str::to_owned)
}

impl SentAnswer {
    /// Parses one part of an assistant's message. Returns `None` if the part is not an answer.
    fn read(part: &Value) -> Option<Self> {
        let approval = part.get("approval").filter(|_| part["state"] == "approval-responded")?;
        let reason = approval["reason"].as_str().filter(|reason| !reason.trim().is_empty());
        Some(Self {
            id: approval["id"].as_str()?.to_owned(),
            approved: approval["approved"].as_bool()?,
            reason: reason.map(|reason| shortened(reason, MAX_REASON_CHARACTERS)),
            elicitation: part["elicitation"].clone(),
        })
    }
}
