//! A person's words and all that the model did about them, as it is stored and as it is sent again.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::failure::Failure;
use super::model::{Message, ToolCall};
use super::part::Status;
use crate::base::crypto::secret::hash;
use crate::base::error::{Error, Result};
use crate::base::translations::localizer::Localizer;
use crate::core::model_text::DATA_FOLLOWS;
use crate::features::forms::Elicitation;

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
    /// Why it failed, if it did.
    #[serde(default, skip_serializing_if = "Failure::is_other")]
    pub(super) failure: Failure,
    /// A digest of the id that the browser gave the person's message, by which it can be edited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) client_id_digest: Option<String>,
    /// The id of the oldest exchange that the model was sent, if the older ones did not fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) history_start: Option<String>,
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
    /// It was made before the person edited their message or asked for another answer, and it may
    /// have changed something.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_carried_over: bool,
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
            failure: Failure::Other,
            client_id_digest: None,
            history_start: None,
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

    /// How many bytes it has when it is stored.
    pub(super) fn size(&self) -> usize {
        self.body().map_or(0, |body| body.len())
    }

    /// The id of the person's message in a transcript.
    pub(super) fn transcript_id(&self) -> String {
        format!("{}_user", self.id)
    }

    /// Records the id that the browser has for the person's message.
    pub(super) fn set_client_id(&mut self, id: Option<&str>) {
        // Another tab may still know the message by the id that it was first sent with.
        if let Some(id) = id.filter(|id| *id != self.transcript_id()) {
            self.client_id_digest = Some(hash(id));
        }
    }

    /// Whether `id` names the person's message or the answer to it.
    pub(super) fn has_message_id(&self, id: &str) -> bool {
        self.id == id || self.transcript_id() == id || self.client_id_digest == Some(hash(id))
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &StoredCall> {
        self.steps.iter().flat_map(|step| &step.calls)
    }

    /// Only those of the last step can be waiting.
    pub(super) fn last_calls(&mut self) -> &mut [StoredCall] {
        self.steps.last_mut().map_or(&mut [], |step| &mut step.calls)
    }

    /// Leaves out the data of its oldest results, until the rest have at most so many bytes. What
    /// each says of its call's outcome stays, and so do the newest `whole_steps` steps.
    pub(super) fn abridge(&mut self, mut room: usize, whole_steps: usize, localizer: &Localizer) {
        for (age, step) in self.steps.iter_mut().rev().enumerate() {
            for call in &mut step.calls {
                let State::Ended(Ending { result, .. }) = &mut call.state else { continue };
                match result.split_once(DATA_FOLLOWS) {
                    Some((said, data)) if age >= whole_steps && data.len() > room => {
                        *result = format!("{said} {}", localizer.message("enact-model-left-out"));
                    }
                    _ => room = room.saturating_sub(result.len()),
                }
            }
        }
    }

    pub(super) fn messages(&self, localizer: &Localizer) -> impl Iterator<Item = Message> {
        let replies = self
            .steps
            .iter()
            .filter(|step| !step.words.trim().is_empty() || !step.calls.is_empty());
        let replies = replies.map(|step| Message::Model {
            words: step.words.clone(),
            calls: step.calls.iter().map(|call| call.for_the_model(localizer)).collect(),
            carry: step.carry.clone(),
        });
        [Message::Person { words: self.words.clone() }].into_iter().chain(replies)
    }
}

impl Step {
    pub(super) fn has_data(&self) -> bool {
        self.calls.iter().any(|call| {
            matches!(&call.state, State::Ended(ending) if ending.result.contains(DATA_FOLLOWS))
        })
    }

    /// Leaves out the data of its results, and tells the model to ask for less.
    pub(super) fn leave_out_data(&mut self, localizer: &Localizer) {
        for call in &mut self.calls {
            if let State::Ended(ending) = &mut call.state
                && let Some((outcome, _)) = ending.result.split_once(DATA_FOLLOWS)
            {
                ending.result = match ending.status {
                    Status::Done => localizer.message("enact-model-too-long"),
                    _ => outcome.to_owned(),
                };
            }
        }
    }
}

impl StoredCall {
    pub(super) fn new(name: String, arguments: String) -> Self {
        // A provider refuses a history in which a tool has a name that none could have.
        let is_a_name = (1..=64).contains(&name.len())
            && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c));
        let name = if is_a_name { name } else { "_unknown".to_owned() };
        Self {
            id: new_id("call"),
            name,
            arguments,
            has_a_row: false,
            state: State::NotRun,
            is_carried_over: false,
        }
    }

    pub(super) fn is_waiting(&self) -> bool {
        matches!(self.state, State::Waiting { .. })
    }

    fn for_the_model(&self, localizer: &Localizer) -> ToolCall {
        let mut result = match &self.state {
            State::NotRun => localizer.message("enact-model-not-run"),
            State::Running => localizer.message("enact-model-unknown"),
            State::Waiting { .. } => localizer.message("enact-model-not-confirmed"),
            State::Ended(ending) => ending.result.clone(),
        };
        if self.is_carried_over {
            result = format!("{} {result}", localizer.message("enact-model-turn-replaced"));
        }
        ToolCall {
            id: self.id.clone(),
            name: self.name.clone(),
            arguments: arguments_as_object(&self.arguments).into(),
            result,
        }
    }

    /// Whether it has run or may have, so that it may have changed something.
    pub(super) fn may_have_run(&self) -> bool {
        match &self.state {
            State::NotRun | State::Waiting { .. } => false,
            State::Running => true,
            State::Ended(ending) => {
                self.is_carried_over || matches!(ending.status, Status::Done | Status::Failed)
            }
        }
    }
}

/// Empty if the model wrote anything but an object, which it may have wrapped in a string.
pub(super) fn arguments_as_object(arguments: &str) -> Map<String, Value> {
    let unwrapped = serde_json::from_str::<String>(arguments);
    serde_json::from_str(unwrapped.as_deref().unwrap_or(arguments)).unwrap_or_default()
}

impl Ending {
    pub(super) fn new(status: Status, result: String) -> Self {
        Self { status, result, link: None, found: Vec::new() }
    }
}

pub(super) fn new_id(kind: &str) -> String {
    format!("{kind}_{}", Uuid::now_v7().simple())
}
