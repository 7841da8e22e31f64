//! The file in which an evaluation keeps a model's replies. Apps commit these files, so the field
//! names are a stored format.

use std::fs;
use std::path::Path;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::RECORD_VARIABLE;
use crate::app::testing::ScriptedModel;
use crate::base::error::{Error, Result};
use crate::schema::json;
use crate::surfaces::agent::Reply;
use crate::surfaces::agent::test_turn::ObservedReply;

const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
pub(super) struct Recording {
    version: u32,
    pub(super) cases: Vec<RecordedCase>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct RecordedCase {
    pub(super) message: String,
    /// The time on the app's clock when the turn began.
    pub(super) at: DateTime<Utc>,
    /// A hash of the instructions and the tools that the model was sent.
    pub(super) prompt_digest: String,
    replies: Vec<RecordedReply>,
}

#[derive(Deserialize, Serialize)]
struct RecordedReply {
    text: String,
    calls: Vec<RecordedCall>,
}

#[derive(Deserialize, Serialize)]
struct RecordedCall {
    name: String,
    /// The arguments as the model wrote them, which may not be valid JSON.
    arguments: String,
}

impl Recording {
    pub(super) fn new() -> Self {
        Self { version: VERSION, cases: Vec::new() }
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let cannot_read = |cause: &dyn std::fmt::Display| {
            let path = path.display();
            Error::other(format!(
                "cannot read {path}: {cause}. Run the test with {RECORD_VARIABLE}=1"
            ))
        };

        let bytes = fs::read(path).map_err(|error| cannot_read(&error))?;
        let text = json::text(&bytes).map_err(|_| cannot_read(&"it is not UTF-8"))?;
        match serde_json::from_str(text).map_err(|error| cannot_read(&error))? {
            recording @ Self { version: VERSION, .. } => Ok(recording),
            _ => Err(cannot_read(&format!("it is not of version {VERSION}"))),
        }
    }

    pub(super) fn write(&self, path: &Path) -> Result<()> {
        let text = serde_json::to_string_pretty(self)? + "\n";
        let written =
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
        written.map_err(|error| Error::other(format!("cannot write {}: {error}", path.display())))
    }
}

impl RecordedCase {
    pub(super) fn new(
        message: &str,
        at: DateTime<Utc>,
        prompt_digest: String,
        replies: &[ObservedReply],
    ) -> Self {
        let replies = replies.iter().map(RecordedReply::of).collect();
        Self { message: message.to_owned(), at, prompt_digest, replies }
    }

    /// Returns a model that gives the recorded replies.
    pub(super) fn to_model(&self) -> ScriptedModel {
        let model = ScriptedModel::new();
        for RecordedReply { text, calls } in &self.replies {
            let reply =
                calls.iter().fold(Reply::new(), |reply, it| reply.call(&it.name, &it.arguments));
            model.replies(text, reply);
        }
        model
    }
}

impl RecordedReply {
    fn of(reply: &ObservedReply) -> Self {
        let calls = reply.calls.iter().map(|call| RecordedCall {
            name: call.name.clone(),
            arguments: call.arguments_text.clone(),
        });
        Self { text: reply.text.clone(), calls: calls.collect() }
    }
}
