//! The `task-history` action, which says who has changed a task, and whether it was a model.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use enact::prelude::*;
use enact::serde_json::{self, Map, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Board, viewer};
use crate::records::{Status, Task};

/// How many of a task's latest changes are returned.
const MAX_CHANGES: u32 = 200;

/// The changes to a task, newest first.
#[derive(Debug, Serialize, JsonSchema)]
pub struct TaskChanges {
    /// The changes.
    pub changes: Vec<TaskChange>,
}

/// One change to a task.
#[derive(Debug, Serialize, JsonSchema)]
pub struct TaskChange {
    /// The journal entry of the call, which `undo-change` takes.
    pub entry: i64,
    /// The action that made the change.
    pub action: String,
    /// Whether a model made the call.
    pub model_driven: bool,
    /// The name of the user who made the call, or on whose behalf it was made.
    pub user: Option<String>,
    /// Whether the call has been undone.
    pub undone: bool,
    /// When the change was made.
    pub at: DateTime<Utc>,
    /// The task's row before the change, or null if the change added the task.
    pub before: Option<TaskRow>,
    /// The task's row after the change, or null if the change deleted the task.
    pub after: Option<TaskRow>,
}

/// A row of the table `tasks`.
#[derive(Debug, Deserialize, Serialize, JsonSchema)]
#[allow(missing_docs, reason = "the fields are the table's columns")]
pub struct TaskRow {
    pub id: i64,
    pub team_id: i64,
    pub project_id: Option<i64>,
    pub title: String,
    pub notes: Option<String>,
    pub status: Status,
    pub points: Option<i64>,
    pub due_on: Option<String>,
    pub created_at: String,
    pub moved_at: Option<String>,
    pub arrived_at: Option<String>,
}

/// Show the latest changes to a task, even one that has been deleted.
#[enact::action(expose_web, scope = "tasks:read", authorize = viewer)]
pub async fn task_history(
    cx: &Cx<Board>,
    /// The task's id.
    task: i64,
) -> Result<TaskChanges> {
    // An `Id<Task>` in the input would have to name a task that exists. `history` makes its own check
    // that the task is, or was, this team's.
    let history = cx.history(&Id::<Task>::new(task)).newest(MAX_CHANGES).await?;

    let members = sqlx::query_as(
        "select cast(id as text), name from users join memberships on user_id = id where team_id = $1",
    );
    let members = members.bind(cx.tenant()?.id).fetch_all(cx.db()).await?;
    let names: HashMap<String, String> = members.into_iter().collect();

    let changes = history.iter().map(|change| {
        let entry = change.entry();
        Ok(TaskChange {
            entry: entry.id(),
            action: entry.action().to_owned(),
            model_driven: entry.is_model_driven(),
            user: entry.actor().and_then(|key| names.get(key)).cloned(),
            undone: change.is_undone(),
            at: entry.at(),
            before: change.before().map(to_row).transpose()?,
            after: change.after().map(to_row).transpose()?,
        })
    });
    Ok(TaskChanges { changes: changes.collect::<Result<_>>()? })
}

fn to_row(columns: &Map<String, Value>) -> serde_json::Result<TaskRow> {
    serde_json::from_value(columns.clone().into())
}
