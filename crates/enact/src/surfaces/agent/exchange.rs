//! The record of one turn: the user's message, and all the model's replies and tool calls that
//! followed it.
//!
//! A copilot stores each record as encrypted JSON in the table `enact_exchanges`, so **the
//! serialized names of these types' fields and variants must not change**. The same record is
//! converted to the messages that the model is sent as history.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::approval::CallRequest;
use super::attachments::{AttachedFile, ShownFiles};
use super::details::{Reason, StoredDetails};
use super::failure::Failure;
use super::model::{Message, ToolCall};
use super::part::Status;
use crate::base::crypto::secret::hash;
use crate::base::error::call_error::{CallError, CallErrorKind};
use crate::base::error::{Error, Result};
use crate::base::translations::localizer::Localizer;
use crate::core::model_text::DATA_FOLLOWS;
use crate::db::engine::Engine;
use crate::features::conversations::contents::Contents;
use crate::features::forms::Elicitation;

/// The version of the stored JSON format.
const VERSION: u32 = 1;

/// The version of a record that has untrusted output. A node that would ignore that fact must refuse
/// to continue the conversation.
const UNTRUSTED_VERSION: u32 = 2;

/// The record of one turn.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Exchange {
    version: u32,
    /// The id of this record, which is also the id of the assistant's message in the browser.
    pub(super) id: String,
    /// The text of the user's message.
    #[serde(rename = "words")]
    pub(super) user_text: String,
    /// The files that the user attached to the message.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) attachments: Vec<AttachedFile>,
    /// Whether the attached files did not fit the model's context window. The model is then told
    /// only their names and ids.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) are_files_too_long: bool,
    /// The ids of images and PDFs that this turn had to leave out before the provider accepted it.
    /// They can belong to earlier turns.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) rejected_files: Vec<String>,
    pub(super) steps: Vec<Step>,
    /// Whether the turn ended in an error.
    pub(super) failed: bool,
    /// The reason why the turn failed, or [`Failure::Other`] if it did not fail.
    #[serde(default, skip_serializing_if = "Failure::is_other")]
    pub(super) failure: Failure,
    /// Whether the user stopped the turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) stopped: bool,
    /// A digest of the id that the browser gave the user's message. A request to edit the message
    /// names it by that id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) client_id_digest: Option<String>,
    /// The id of the oldest exchange that the model was sent, if the older ones did not fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) history_start: Option<String>,
    /// Whether the model has read untrusted output in this turn or in an earlier one. The fact outlasts
    /// that output, because the model's later replies can repeat it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_untrusted_output: bool,
    /// The summary of the conversation's start. Each turn hands it on to the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) summary: Option<Summary>,
}

/// What the model reads in place of a conversation's oldest turns.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Summary {
    /// This is empty if none of those turns may be sent to a model again.
    pub(super) text: String,
    /// The id of the newest exchange that the summary covers.
    pub(super) through: String,
}

/// One reply from the model, with the state of each of its tool calls.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Step {
    /// The text of the reply.
    #[serde(rename = "words")]
    pub(super) text: String,
    pub(super) calls: Vec<StoredCall>,
    /// The provider's own data, which is sent back with this reply. See
    /// [`Reply::carry`](super::Reply::carry).
    pub(super) carry: Value,
}

/// A tool call that the model made.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct StoredCall {
    /// The id that Enact gave the call.
    pub(super) id: String,
    pub(super) name: String,
    /// The arguments as the model wrote them, which may not be valid JSON.
    pub(super) arguments: String,
    /// Whether the user is shown a status row for this call. There is no row if the model was not
    /// offered the tool, or if the call repeats one that was carried over.
    pub(super) has_a_row: bool,
    pub(super) state: ToolCallState,
    /// Whether the call was carried over from a turn that the user replaced, by editing their
    /// message or asking for another response. Only calls that may have changed something are
    /// carried over.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_carried_over: bool,
    #[serde(default, skip_serializing_if = "StoredDetails::is_empty")]
    pub(super) details: StoredDetails,
    /// The call's approval request, until the request has ended and this record says how.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) approval: Option<CallRequest>,
}

/// How far a tool call has got.
///
/// Every state maps to a result that the model can read, so the history is valid no matter where a
/// turn was interrupted.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ToolCallState {
    /// The call has not started.
    NotRun,
    /// The call has started. This state is stored before any call that can change something, so
    /// that the outcome is reported as unknown after a crash.
    Running,
    /// The call is waiting for the user to answer a confirmation card or a form.
    Waiting {
        /// When the card or the form expires, in milliseconds since the Unix epoch.
        until: i64,
        on: WaitingOn,
    },
    Ended(CallOutcome),
}

/// What the user must answer before a waiting call can run.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum WaitingOn {
    /// The digest of a confirmation card. While the call waits, the card is built again each time
    /// that it is shown.
    Card(String),
    Form(Elicitation),
}

/// The outcome of a tool call that has ended.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct CallOutcome {
    pub(super) status: Status,
    /// The text that the model reads as the call's result.
    pub(super) result: String,
    /// The link that the action returned for the user.
    pub(super) link: Option<String>,
    /// The names of the deferred tools that were found, if the call was a tool search.
    pub(super) found: Vec<String>,
    /// Why the call did not complete, for the user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) reason: Option<Reason>,
}

impl Exchange {
    pub(super) fn new(user_text: &str) -> Self {
        Self {
            version: VERSION,
            id: new_id("msg"),
            user_text: user_text.to_owned(),
            attachments: Vec::new(),
            are_files_too_long: false,
            rejected_files: Vec::new(),
            steps: Vec::new(),
            failed: false,
            failure: Failure::Other,
            stopped: false,
            client_id_digest: None,
            history_start: None,
            has_untrusted_output: false,
            summary: None,
        }
    }

    /// Parses a stored record. Fails if the JSON is not valid or has another version.
    pub(super) fn from_json(body: &str) -> Result<Self> {
        let exchange = serde_json::from_str::<Self>(body)
            .ok()
            .filter(|it| matches!(it.version, VERSION | UNTRUSTED_VERSION));
        exchange.ok_or_else(|| {
            Error::other(format!(
                "a stored conversation is not of version {VERSION} or {UNTRUSTED_VERSION}. Upgrade this app"
            ))
        })
    }

    /// Loads the newest `limit` records of a conversation, oldest first.
    pub(super) async fn load<E: Engine>(
        contents: &Contents<'_, E>,
        limit: usize,
    ) -> Result<Vec<Self>> {
        contents.exchanges(limit).await?.iter().map(|json| Self::from_json(json)).collect()
    }

    /// Returns the JSON to store.
    pub(super) fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string(self)?)
    }

    /// Returns the size of the stored JSON in bytes.
    pub(super) fn size(&self) -> usize {
        self.to_json().map_or(0, |body| body.len())
    }

    /// Records that the turn's node died before the turn had ended.
    pub(super) fn mark_as_interrupted(&mut self) {
        self.failed = true;
        self.failure = Failure::Interrupted;
    }

    pub(super) fn mark_as_untrusted(&mut self) {
        self.has_untrusted_output = true;
        self.version = UNTRUSTED_VERSION;
    }

    /// Removes what is not sent as part of this turn, which must not count towards the size of a
    /// history.
    pub(super) fn without_details(mut self) -> Self {
        self.summary = None;
        for call in self.steps.iter_mut().flat_map(|step| &mut step.calls) {
            call.details = StoredDetails::default();
        }
        self
    }

    /// Returns the id that the user's message has in a transcript.
    pub(super) fn transcript_id(&self) -> String {
        format!("{}_user", self.id)
    }

    /// Records the id that the browser has for the user's message.
    pub(super) fn set_client_id(&mut self, id: Option<&str>) {
        // Another tab may still know the message by the id that it was first sent with.
        if let Some(id) = id.filter(|id| *id != self.transcript_id()) {
            self.client_id_digest = Some(hash(id));
        }
    }

    /// Returns whether `id` names the user's message or the assistant's response to it.
    pub(super) fn has_message_id(&self, id: &str) -> bool {
        self.id == id || self.transcript_id() == id || self.client_id_digest == Some(hash(id))
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &StoredCall> {
        self.steps.iter().flat_map(|step| &step.calls)
    }

    /// Returns the id of an approval request in which one of the calls is waiting.
    pub(super) fn awaited_request(&self) -> Option<Uuid> {
        let mut awaiting = self.calls().filter(|call| call.is_awaiting_approval());
        awaiting.find_map(|call| Some(call.approval?.id))
    }

    /// Returns the calls of the last step, which are the only calls that can be waiting.
    pub(super) fn last_calls(&mut self) -> &mut [StoredCall] {
        self.steps.last_mut().map_or(&mut [], |step| &mut step.calls)
    }

    /// Removes the data from the oldest tool results, so that the remaining results fit in
    /// `remaining_bytes`.
    ///
    /// Each result keeps the sentence that reports the call's outcome. The results of the newest
    /// `whole_steps` steps are never shortened.
    pub(super) fn abridge(
        &mut self,
        mut remaining_bytes: usize,
        whole_steps: usize,
        localizer: &Localizer,
    ) {
        for (age, step) in self.steps.iter_mut().rev().enumerate() {
            for call in &mut step.calls {
                let ToolCallState::Ended(CallOutcome { result, .. }) = &mut call.state else {
                    continue;
                };
                match result.split_once(DATA_FOLLOWS) {
                    Some((said, data)) if age >= whole_steps && data.len() > remaining_bytes => {
                        *result = format!("{said} {}", localizer.message("enact-model-left-out"));
                    }
                    _ => remaining_bytes = remaining_bytes.saturating_sub(result.len()),
                }
            }
        }
    }

    /// Returns this turn as messages for the model, without any reply that has neither text nor
    /// calls.
    pub(super) fn messages(
        &self,
        files: &ShownFiles,
        localizer: &Localizer,
    ) -> impl Iterator<Item = Message> {
        let replies =
            self.steps.iter().filter(|step| !step.text.trim().is_empty() || !step.calls.is_empty());
        let replies = replies.map(|step| Message::Model {
            words: step.text.clone(),
            calls: step.calls.iter().map(|call| call.to_tool_call(localizer)).collect(),
            carry: step.carry.clone(),
        });

        [files.user_message(self, localizer)].into_iter().chain(replies)
    }
}

impl Step {
    /// Returns whether any of this step's results has data that could be left out.
    pub(super) fn has_data(&self) -> bool {
        self.calls.iter().any(|call| {
            matches!(&call.state, ToolCallState::Ended(outcome) if outcome.result.contains(DATA_FOLLOWS))
        })
    }

    /// Removes the data from this step's results. The result of a successful call then tells the
    /// model to ask for less.
    pub(super) fn leave_out_data(&mut self, localizer: &Localizer) {
        for call in &mut self.calls {
            if let ToolCallState::Ended(outcome) = &mut call.state
                && let Some((summary, _)) = outcome.result.split_once(DATA_FOLLOWS)
            {
                outcome.result = match outcome.status {
                    Status::Done => localizer.message("enact-model-too-long"),
                    _ => summary.to_owned(),
                };
            }
        }
    }
}

impl StoredCall {
    pub(super) fn new(name: String, arguments: String) -> Self {
        // A provider rejects a whole history if it contains a tool name that is not valid.
        let is_valid_name = (1..=64).contains(&name.len())
            && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c));
        let name = if is_valid_name { name } else { "_unknown".to_owned() };

        Self {
            id: new_id("call"),
            name,
            arguments,
            has_a_row: false,
            state: ToolCallState::NotRun,
            is_carried_over: false,
            details: StoredDetails::default(),
            approval: None,
        }
    }

    /// Returns whether the call is stored in an approval request that is answered outside the
    /// conversation. Its state is `Ended`, because the turn does not wait for it.
    pub(super) fn is_awaiting_approval(&self) -> bool {
        matches!(&self.state, ToolCallState::Ended(it) if it.reason == Some(Reason::AwaitingApproval))
    }

    pub(super) fn is_waiting(&self) -> bool {
        matches!(self.state, ToolCallState::Waiting { .. })
    }

    /// Returns whether any card that the call had is no longer waiting for the user.
    pub(super) fn has_no_open_card(&self) -> bool {
        !self.is_waiting() && !self.is_awaiting_approval()
    }

    /// Returns whether the call has ended, and may or may not have taken effect.
    pub(super) fn has_unknown_outcome(&self) -> bool {
        matches!(&self.state, ToolCallState::Ended(it) if it.reason == Some(Reason::Unknown))
    }

    /// Ends a waiting call that got no answer. The model reads `result`. `now` is in milliseconds
    /// since the Unix epoch.
    pub(super) fn lapse(&mut self, status: Status, result: String, now: i64) {
        let ToolCallState::Waiting { until, .. } = self.state else { return };

        let reason = if now < until { Reason::NotAnswered } else { Reason::Expired };
        self.state = ToolCallState::Ended(CallOutcome::new(status, result).because(reason));
    }

    /// Returns the call together with the result that the model reads for its current state.
    pub(super) fn to_tool_call(&self, localizer: &Localizer) -> ToolCall {
        let mut result = match &self.state {
            ToolCallState::NotRun => localizer.message("enact-model-not-run"),
            ToolCallState::Running => localizer.message("enact-model-unknown"),
            ToolCallState::Waiting { .. } => localizer.message("enact-model-not-confirmed"),
            ToolCallState::Ended(outcome) => outcome.result.clone(),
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

    /// Returns whether the call has run or may have run, and so may have changed something.
    pub(super) fn may_have_run(&self) -> bool {
        match &self.state {
            ToolCallState::NotRun | ToolCallState::Waiting { .. } => false,
            ToolCallState::Running => true,
            ToolCallState::Ended(outcome) => {
                self.is_carried_over
                    || self.is_awaiting_approval()
                    || matches!(outcome.status, Status::Done | Status::Failed)
            }
        }
    }
}

/// Parses a model's arguments as a JSON object, which the model may have wrapped in a JSON string.
/// Returns an empty object if the model wrote anything else.
pub(super) fn arguments_as_object(arguments: &str) -> Map<String, Value> {
    let unwrapped = serde_json::from_str::<String>(arguments);
    serde_json::from_str(unwrapped.as_deref().unwrap_or(arguments)).unwrap_or_default()
}

impl CallOutcome {
    pub(super) fn new(status: Status, result: String) -> Self {
        Self { status, result, link: None, found: Vec::new(), reason: None }
    }

    /// Returns the outcome of a call that ended with `error`, or that completed if there is none.
    pub(super) fn of(error: Option<&CallError>, result: String) -> Self {
        let Some(error) = error else { return Self::new(Status::Done, result) };

        let status = match error.kind() {
            CallErrorKind::Failed => Status::Failed,
            // A new status would stop an older node from reading the conversation.
            CallErrorKind::AwaitingApproval => Status::Ended,
            _ => Status::Refused,
        };
        Self::new(status, result).because(Reason::of(error))
    }

    pub(super) fn because(self, reason: Reason) -> Self {
        Self { reason: Some(reason), ..self }
    }
}

/// Returns a unique id that starts with `kind`, such as `call_0193…`.
pub(super) fn new_id(kind: &str) -> String {
    format!("{kind}_{}", Uuid::now_v7().simple())
}
