//! The little that is read of the body that `useChat` sends.

use serde_json::{Map, Value};

use crate::base::error::call_error::ErrorCause;
use crate::base::error::violation::FieldError;
use crate::base::text::shorten::shortened;
use crate::base::translations::sentence::Sentence;

const MOST_CHARACTERS_OF_A_REASON: usize = 500;

pub(crate) enum ChatInput {
    Message(SentMessage),
    /// At least one.
    Answers(Vec<SentAnswer>),
}

pub(crate) struct SentMessage {
    pub(crate) text: String,
    /// The id that the browser has for it.
    pub(super) id: Option<String>,
    /// The id of the message before it in the request, if the request has one.
    pub(super) previous_id: Option<String>,
    pub(super) intent: Intent,
}

/// Which of `useChat`'s methods sent a message.
pub(super) enum Intent {
    /// `sendMessage({ text })`.
    New,
    /// `sendMessage({ text, messageId })`, with that id.
    Edit(String),
    /// `regenerate()`, with the id of the question or the answer if one was named.
    Regenerate(Option<String>),
}

pub(crate) struct SentAnswer {
    pub(super) id: String,
    pub(super) approved: bool,
    pub(super) reason: Option<String>,
    pub(super) elicitation: Value,
}

impl ChatInput {
    pub(crate) fn read(
        body: &Map<String, Value>,
        most_characters: usize,
    ) -> Result<Self, ErrorCause> {
        let invalid = |rule, sentence| {
            ErrorCause::Invalid(vec![FieldError::new(vec!["messages".to_owned()], rule, sentence)])
        };
        let messages = body.get("messages").and_then(Value::as_array);
        let mut newest_first = messages.into_iter().flatten().rev();
        let last = newest_first.next().unwrap_or(&Value::Null);
        let parts = last["parts"].as_array().into_iter().flatten();
        let said = match last["role"].as_str() {
            Some("user") => {
                let texts = parts
                    .filter(|part| part["type"] == "text")
                    .filter_map(|part| part["text"].as_str());
                let words = texts.collect::<Vec<_>>().join("\n");
                if words.chars().nth(most_characters).is_some() {
                    let sentence =
                        Sentence::built_in("enact-field-max-length").with("limit", most_characters);
                    return Err(invalid("maxLength", sentence));
                }
                (!words.trim().is_empty()).then(|| {
                    Self::Message(SentMessage {
                        text: words,
                        id: id_in(&last["id"]),
                        previous_id: newest_first.next().and_then(|it| id_in(&it["id"])),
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
        said.ok_or_else(|| invalid("message", Sentence::built_in("enact-field-message")))
    }
}

impl Intent {
    fn read(body: &Map<String, Value>) -> Self {
        let regenerates = body.get("trigger").is_some_and(|it| it == "regenerate-message");
        match body.get("messageId").and_then(id_in) {
            id if regenerates => Self::Regenerate(id),
            Some(id) => Self::Edit(id),
            None => Self::New,
        }
    }
}

fn id_in(value: &Value) -> Option<String> {
    value.as_str().filter(|id| !id.is_empty()).map(str::to_owned)
}

impl SentAnswer {
    fn read(part: &Value) -> Option<Self> {
        let approval = part.get("approval").filter(|_| part["state"] == "approval-responded")?;
        let reason = approval["reason"].as_str().filter(|reason| !reason.trim().is_empty());
        Some(Self {
            id: approval["id"].as_str()?.to_owned(),
            approved: approval["approved"].as_bool()?,
            reason: reason.map(|reason| shortened(reason, MOST_CHARACTERS_OF_A_REASON)),
            elicitation: part["elicitation"].clone(),
        })
    }
}
