//! The parts of the stream that a copilot sends to the browser.
//!
//! Everything in the stream is one of these types, so data that has no field here, such as a tool's
//! input, cannot reach the browser. The serialized names are a wire format, which
//! `docs/reference/copilot-stream.md` describes.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::details::CallDetails;
use super::exchange::{StoredCall, ToolCallState};
use crate::base::error::{Error, Result};
use crate::base::text::key_pattern::to_label;
use crate::base::translations::localizer::Localizer;
use crate::core::app::App;
use crate::core::card::RenderedCard;
use crate::core::catalog::CatalogEntry;
use crate::features::forms::Elicitation;
use crate::features::table::data::TableData;

/// A chunk of the AI SDK's UI message stream.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub(super) enum Part {
    Start {
        message_id: String,
    },
    StartStep,
    FinishStep,
    Finish {
        finish_reason: &'static str,
    },
    TextStart {
        id: String,
    },
    TextDelta {
        id: String,
        delta: String,
    },
    TextEnd {
        id: String,
    },
    /// Announces a call that will wait for the user. `useChat` needs this before an approval
    /// request.
    ToolInputAvailable {
        tool_call_id: String,
        tool_name: String,
        input: EmptyObject,
    },
    /// Tells `useChat` that a call is waiting for the user's answer.
    ToolApprovalRequest {
        approval_id: String,
        tool_call_id: String,
    },
    /// Tells `useChat` that an answered call has an outcome.
    ToolOutputAvailable {
        tool_call_id: String,
        output: EmptyObject,
    },
    /// Tells `useChat` that a waiting call was declined, or that the turn ended before it ran.
    ToolOutputDenied {
        tool_call_id: String,
    },
    /// The status row of a tool call.
    DataAction {
        id: String,
        data: StatusRow,
    },
    /// A confirmation card.
    DataApproval {
        id: String,
        data: CardData,
    },
    /// A form.
    DataElicitation {
        id: String,
        data: FormData,
    },
    /// A table that an action returned.
    DataView {
        id: String,
        data: View,
    },
    /// The details of a tool call, for a browser that has asked for them.
    DataEnactCall {
        id: String,
        data: CallDetails,
    },
    /// The reason why a turn did not finish, for a browser that has asked for details.
    DataEnactTurn {
        id: String,
        data: TurnNotice,
    },
    Error {
        error_text: String,
    },
    /// A part that the app has added, which has its own `type` field.
    #[serde(untagged)]
    Custom(DataPart),
}

/// Serializes as `{}`. It is sent wherever the protocol expects a tool's input or output.
#[derive(Serialize)]
pub(super) struct EmptyObject {}

/// The status of a tool call, which is both stored and sent to the browser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Running,
    Done,
    Refused,
    Failed,
    /// The user did not approve the call.
    Declined,
    /// The turn ended before the call did.
    Ended,
}

/// The data of a `data-action` part, which reports a call's progress without its input or output.
#[derive(Serialize)]
pub(super) struct StatusRow {
    action: String,
    label: String,
    status: Status,
    /// This is `unknown` if the call may have taken effect although it did not complete, and
    /// `awaiting-approval` if the call is stored in an approval request. It is `awaiting-confirmation`
    /// if the call was rolled back in order to show a card.
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    effect: Option<&'static str>,
    /// The change feed keys that the call invalidated. They are present only after a success.
    #[serde(skip_serializing_if = "Option::is_none")]
    touches: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<String>,
    /// Whether the page should navigate to `link`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) follow: bool,
}

/// The data of a `data-enact-turn` part.
#[derive(Serialize)]
pub(super) struct TurnNotice {
    pub(super) reason: &'static str,
    /// The reason as a sentence for the user.
    pub(super) note: String,
}

/// The data of a `data-approval` part, which shows a confirmation card.
#[derive(Serialize)]
pub(super) struct CardData {
    action: String,
    effect: &'static str,
    #[serde(flatten)]
    card: RenderedCard,
}

/// The data of a `data-elicitation` part, which shows a form.
#[derive(Serialize)]
pub(super) struct FormData {
    pub(super) action: String,
    /// The form's message and schema, in the format of MCP's `elicitation/create` parameters.
    pub(super) params: Value,
    /// The names of the fields that take several lines of text.
    multiline: Vec<String>,
    labels: FormLabels,
}

/// The text of a form's buttons.
#[derive(Serialize)]
struct FormLabels {
    accept: String,
    decline: String,
    cancel: String,
}

/// The data of a `data-view` part, which shows a table.
#[derive(Serialize)]
pub(super) struct View {
    pub(super) action: String,
    pub(super) table: TableData,
    /// When the call returned the table.
    pub(super) at: DateTime<Utc>,
    /// The id with which the page can refresh the table, if the table can be refreshed.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub(super) reference: Option<String>,
}

/// Your app's own data in a copilot's stream, such as the user's remaining credit.
/// [`Copilot::after_turn`](super::Copilot::after_turn) adds such parts.
///
/// ```
/// use enact::agent::DataPart;
/// use serde_json::json;
///
/// let part = DataPart::new("credit", "balance", json!({ "left": 40 }))?;
///
/// assert_eq!(
///     serde_json::to_value(&part)?,
///     json!({ "type": "data-credit", "id": "balance", "data": { "left": 40 } }),
/// );
/// # Ok::<(), enact::Error>(())
/// ```
#[derive(Clone, Debug, Serialize)]
pub struct DataPart {
    r#type: String,
    id: String,
    data: Value,
}

impl DataPart {
    /// Creates a part of the type `data-{name}`. In the browser, the part replaces an earlier one
    /// that has the same `id`.
    ///
    /// # Errors
    ///
    /// Fails if `name` is `action`, `approval`, `elicitation`, `view`, `enact-call` or
    /// `enact-turn`, because Enact's own parts have those names.
    pub fn new(name: &str, id: impl Into<String>, data: Value) -> Result<Self> {
        match ["action", "approval", "elicitation", "view", "enact-call", "enact-turn"]
            .contains(&name)
        {
            true => Err(Error::other(format!(
                "`data-{name}` is one of Enact's own parts. Choose another name"
            ))),
            false => Ok(Self { r#type: format!("data-{name}"), id: id.into(), data }),
        }
    }
}

impl Part {
    /// Returns the last part of a stream whose turn has either finished or is waiting for the user.
    pub(super) fn finish(is_waiting: bool) -> Self {
        Self::Finish { finish_reason: if is_waiting { "tool-calls" } else { "stop" } }
    }

    /// Returns whether this part is sent only to a browser that has asked for details.
    pub(super) fn is_a_detail(&self) -> bool {
        matches!(self, Self::DataEnactCall { .. } | Self::DataEnactTurn { .. })
    }

    /// Returns the id of the approval request, if this part is a card whose call is stored in one.
    pub(super) fn request(&self) -> Option<Uuid> {
        match self {
            Self::DataApproval { data, .. } => data.card.request,
            _ => None,
        }
    }

    /// Returns a call's status row. Returns `None` if the call has not started, is waiting, or must
    /// not be shown to the user. `entry` is `None` for a custom tool.
    pub(super) fn status_row<A: App>(
        call: &StoredCall,
        entry: Option<&CatalogEntry<A>>,
        localizer: &Localizer,
    ) -> Option<Self> {
        let (status, link) = match &call.state {
            _ if !call.has_a_row => return None,
            ToolCallState::NotRun | ToolCallState::Waiting { .. } => return None,
            ToolCallState::Running => (Status::Running, None),
            ToolCallState::Ended(outcome) => (outcome.status, outcome.link.clone()),
        };

        let labels = entry.and_then(|entry| entry.declaration.labels.as_ref());
        let label = labels.map(|[running, done]| {
            localizer.translate(if status == Status::Done { done } else { running })
        });

        let data = StatusRow {
            action: call.name.clone(),
            label: label.unwrap_or_else(|| to_label(&call.name)),
            status,
            outcome: match () {
                () if call.has_unknown_outcome() => Some("unknown"),
                () if call.is_awaiting_approval() => Some("awaiting-approval"),
                () => None,
            },
            effect: entry.map(|entry| entry.effect.as_str()),
            touches: entry.filter(|_| status == Status::Done).map(|entry| entry.touches.to_vec()),
            follow: link.is_some() && entry.is_some_and(|entry| entry.declaration.follows_link),
            link,
        };
        Some(Self::DataAction { id: call.id.clone(), data })
    }

    /// Returns the row that replaces the running row of a call which has turned out to need a card.
    pub(super) fn into_row_of_waiting_call(mut self) -> Self {
        if let Self::DataAction { data, .. } = &mut self {
            data.status = Status::Ended;
            data.outcome = Some("awaiting-confirmation");
        }
        self
    }

    /// Returns the two parts that `useChat` needs before it can send an answer to a waiting call.
    pub(super) fn approval_request(call: &StoredCall) -> [Self; 2] {
        let id = || call.id.clone();
        [
            Self::ToolInputAvailable {
                tool_call_id: id(),
                tool_name: call.name.clone(),
                input: EmptyObject {},
            },
            Self::ToolApprovalRequest { approval_id: id(), tool_call_id: id() },
        ]
    }

    pub(super) fn card<A: App>(
        call: &StoredCall,
        entry: &CatalogEntry<A>,
        card: RenderedCard,
    ) -> Self {
        let data = CardData { action: call.name.clone(), effect: entry.effect.as_str(), card };
        Self::DataApproval { id: call.id.clone(), data }
    }

    pub(super) fn form(call: &StoredCall, form: &Elicitation, localizer: &Localizer) -> Self {
        let labels = FormLabels {
            accept: localizer.message("enact-form-accept"),
            decline: localizer.message("enact-form-decline"),
            cancel: localizer.message("enact-form-cancel"),
        };
        let data = FormData {
            action: call.name.clone(),
            params: form.params(),
            multiline: form.multi_line.clone(),
            labels,
        };
        Self::DataElicitation { id: call.id.clone(), data }
    }
}
