//! All that a copilot can send to a browser. What has no place in these types cannot get there.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::exchange::{State, StoredCall};
use super::failure::Failure;
use crate::base::error::{Error, Result};
use crate::base::text::key_pattern::as_a_label;
use crate::base::translations::localizer::Localizer;
use crate::core::app::App;
use crate::core::card::ShownCard;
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
    ToolInputAvailable {
        tool_call_id: String,
        tool_name: String,
        input: Nothing,
    },
    ToolApprovalRequest {
        approval_id: String,
        tool_call_id: String,
    },
    ToolOutputAvailable {
        tool_call_id: String,
        output: Nothing,
    },
    ToolOutputDenied {
        tool_call_id: String,
    },
    DataAction {
        id: String,
        data: Row,
    },
    DataApproval {
        id: String,
        data: Approval,
    },
    DataElicitation {
        id: String,
        data: Asking,
    },
    DataView {
        id: String,
        data: View,
    },
    Error {
        error_text: String,
    },
    #[serde(untagged)]
    Own(DataPart),
}

/// `{}`, where the protocol has a place for a tool's input or output.
#[derive(Serialize)]
pub(super) struct Nothing {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Running,
    Done,
    Refused,
    Failed,
    Declined,
    /// The turn ended first.
    Ended,
}

#[derive(Serialize)]
pub(super) struct Row {
    action: String,
    label: String,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    effect: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    touches: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    follow: bool,
}

#[derive(Serialize)]
pub(super) struct Approval {
    action: String,
    effect: &'static str,
    #[serde(flatten)]
    card: ShownCard,
}

#[derive(Serialize)]
pub(super) struct Asking {
    action: String,
    params: Value,
    multiline: Vec<String>,
    labels: FormLabels,
}

#[derive(Serialize)]
struct FormLabels {
    accept: String,
    decline: String,
    cancel: String,
}

#[derive(Serialize)]
pub(super) struct View {
    pub(super) action: String,
    pub(super) table: TableData,
    pub(super) at: DateTime<Utc>,
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub(super) reference: Option<String>,
}

/// A part of the app's own in a copilot's stream. See [`Copilot::after_turn`](super::Copilot::after_turn).
#[derive(Clone, Debug, Serialize)]
pub struct DataPart {
    r#type: String,
    id: String,
    data: Value,
}

impl DataPart {
    /// The part `data-{name}`, which replaces an earlier one with the same `id`.
    ///
    /// It fails for the names of Enact's own: `action`, `approval`, `elicitation` and `view`.
    pub fn new(name: &str, id: impl Into<String>, data: Value) -> Result<Self> {
        match ["action", "approval", "elicitation", "view"].contains(&name) {
            true => Err(Error::other(format!(
                "`data-{name}` is one of Enact's own parts. Choose another name"
            ))),
            false => Ok(Self { r#type: format!("data-{name}"), id: id.into(), data }),
        }
    }
}

impl Part {
    pub(super) fn finish(is_waiting: bool) -> Self {
        Self::Finish { finish_reason: if is_waiting { "tool-calls" } else { "stop" } }
    }

    pub(super) fn failure(failure: Failure, localizer: &Localizer) -> Self {
        Self::Error { error_text: failure.message(localizer) }
    }

    /// A call's row, unless it is waiting or the person is not to know of it. A hand-written tool
    /// has no `entry`.
    pub(super) fn row<A: App>(
        call: &StoredCall,
        entry: Option<&CatalogEntry<A>>,
        localizer: &Localizer,
    ) -> Option<Self> {
        let (status, link) = match &call.state {
            _ if !call.has_a_row => return None,
            State::NotRun | State::Waiting { .. } => return None,
            State::Running => (Status::Running, None),
            State::Ended(ending) => (ending.status, ending.link.clone()),
        };
        let labels = entry.and_then(|entry| entry.declaration.labels.as_ref());
        let label = labels.map(|[running, done]| {
            localizer.translate(if status == Status::Done { done } else { running })
        });
        let data = Row {
            action: call.name.clone(),
            label: label.unwrap_or_else(|| as_a_label(&call.name)),
            status,
            effect: entry.map(|entry| entry.effect.as_str()),
            touches: entry.filter(|_| status == Status::Done).map(|entry| entry.touches.to_vec()),
            follow: link.is_some() && entry.is_some_and(|entry| entry.declaration.follows_its_link),
            link,
        };
        Some(Self::DataAction { id: call.id.clone(), data })
    }

    /// What lets `useChat` answer a call.
    pub(super) fn approval_request(call: &StoredCall) -> [Self; 2] {
        let id = || call.id.clone();
        [
            Self::ToolInputAvailable {
                tool_call_id: id(),
                tool_name: call.name.clone(),
                input: Nothing {},
            },
            Self::ToolApprovalRequest { approval_id: id(), tool_call_id: id() },
        ]
    }

    pub(super) fn card<A: App>(
        call: &StoredCall,
        entry: &CatalogEntry<A>,
        card: ShownCard,
    ) -> Self {
        let data = Approval { action: call.name.clone(), effect: entry.effect.as_str(), card };
        Self::DataApproval { id: call.id.clone(), data }
    }

    pub(super) fn form(call: &StoredCall, form: &Elicitation, localizer: &Localizer) -> Self {
        let labels = FormLabels {
            accept: localizer.message("enact-form-accept"),
            decline: localizer.message("enact-form-decline"),
            cancel: localizer.message("enact-form-cancel"),
        };
        let data = Asking {
            action: call.name.clone(),
            params: form.params(),
            multiline: form.multi_line.clone(),
            labels,
        };
        Self::DataElicitation { id: call.id.clone(), data }
    }
}
