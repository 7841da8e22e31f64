//! A person's words and all that the model did about them, as it is stored and as it is sent again.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::model::{Message, ToolCall};
use super::part::Status;
use crate::forms::Elicitation;
use crate::kernel::reading::DATA_FOLLOWS;
use crate::words::error::{Error, Result};
use crate::words::lines::Voice;

const VERSION: u32 = 1;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Exchange {
    version: u32,
    /// Also the id of the assistant's message.
    pub(super) id: String,
    pub(super) words: String,
    pub(super) steps: Vec<Step>,
    /// Its turn ended in an error.
    pub(super) failed: bool,
}

/// One reply of the model's.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Step {
    pub(super) words: String,
    pub(super) calls: Vec<StoredCall>,
    pub(super) carry: Value,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct StoredCall {
    pub(super) id: String,
    pub(super) name: String,
    /// As the model wrote them.
    pub(super) arguments: String,
    /// The model was offered this tool, so the person may be told of the call.
    pub(super) has_a_row: bool,
    pub(super) state: State,
}

/// Every state has a result for the model, so a history is whole wherever its turn was cut off.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    NotRun,
    /// Stored before a call that can change something.
    Running,
    Waiting {
        until: i64,
        on: Pause,
    },
    Ended(Ending),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Pause {
    /// Only its digest. The card itself is built anew for each time that it is shown.
    Card(String),
    Form(Elicitation),
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Ending {
    pub(super) status: Status,
    /// What the model reads.
    pub(super) result: String,
    pub(super) link: Option<String>,
    /// The deferred tools that a search found.
    pub(super) found: Vec<String>,
}

impl Exchange {
    pub(super) fn new(words: &str) -> Self {
        Self {
            version: VERSION,
            id: new_id("msg"),
            words: words.to_owned(),
            steps: Vec::new(),
            failed: false,
        }
    }

    pub(super) fn read(body: &str) -> Result<Self> {
        let exchange = serde_json::from_str::<Self>(body).ok().filter(|it| it.version == VERSION);
        exchange.ok_or_else(|| {
            Error::other(format!(
                "a stored conversation is not of version {VERSION}. Upgrade this app"
            ))
        })
    }

    pub(super) fn body(&self) -> Result<String> {
        Ok(serde_json::to_string(self)?)
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &StoredCall> {
        self.steps.iter().flat_map(|step| &step.calls)
    }

    /// Only those of the last step can be waiting.
    pub(super) fn last_calls(&mut self) -> &mut [StoredCall] {
        self.steps.last_mut().map_or(&mut [], |step| &mut step.calls)
    }

    /// Leaves out the data of its oldest results, until the rest have at most so many bytes. What
    /// each says of its call's outcome stays, and the newest step is whole.
    pub(super) fn abridge(&mut self, mut room: usize, voice: &Voice) {
        for (age, step) in self.steps.iter_mut().rev().enumerate() {
            for call in &mut step.calls {
                let State::Ended(Ending { result, .. }) = &mut call.state else { continue };
                match result.split_once(DATA_FOLLOWS) {
                    Some((said, data)) if age > 0 && data.len() > room => {
                        *result = format!("{said} {}", voice.line("enact-model-left-out"));
                    }
                    _ => room = room.saturating_sub(result.len()),
                }
            }
        }
    }

    pub(super) fn messages(&self, voice: &Voice) -> impl Iterator<Item = Message> {
        let replies = self
            .steps
            .iter()
            .filter(|step| !step.words.trim().is_empty() || !step.calls.is_empty());
        let replies = replies.map(|step| Message::Model {
            words: step.words.clone(),
            calls: step.calls.iter().map(|call| call.for_the_model(voice)).collect(),
            carry: step.carry.clone(),
        });
        [Message::Person { words: self.words.clone() }].into_iter().chain(replies)
    }
}

impl StoredCall {
    pub(super) fn new(name: String, arguments: String) -> Self {
        // A provider refuses a history in which a tool has a name that none could have.
        let is_a_name = (1..=64).contains(&name.len())
            && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c));
        let name = if is_a_name { name } else { "_unknown".to_owned() };
        Self { id: new_id("call"), name, arguments, has_a_row: false, state: State::NotRun }
    }

    pub(super) fn is_waiting(&self) -> bool {
        matches!(self.state, State::Waiting { .. })
    }

    fn for_the_model(&self, voice: &Voice) -> ToolCall {
        let result = match &self.state {
            State::NotRun => voice.line("enact-model-not-run"),
            State::Running => voice.line("enact-model-unknown"),
            State::Waiting { .. } => voice.line("enact-model-not-confirmed"),
            State::Ended(ending) => ending.result.clone(),
        };
        let arguments = serde_json::from_str(&self.arguments).ok().filter(Value::is_object);
        ToolCall {
            id: self.id.clone(),
            name: self.name.clone(),
            arguments: arguments.unwrap_or(json!({})),
            result,
        }
    }
}

impl Ending {
    pub(super) fn new(status: Status, result: String) -> Self {
        Self { status, result, link: None, found: Vec::new() }
    }
}

pub(super) fn new_id(kind: &str) -> String {
    format!("{kind}_{}", Uuid::now_v7().simple())
}
