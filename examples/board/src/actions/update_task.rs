//! The `update-task` action, a partial update. `Clearable` tells a null field from an absent one.

use chrono::NaiveDate;
use enact::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Board, Role, at_least};
use crate::records::{Status, Task};

/// Change a task. What is left out stays as it is.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct UpdateTask {
    /// The task's id.
    pub task: Id<Task>,
    /// A new title.
    #[schemars(length(min = 1, max = 120))]
    pub title: Option<String>,
    /// A new status.
    pub status: Option<Status>,
    /// A new due day, or null for none.
    #[serde(default)]
    pub due_on: Clearable<NaiveDate>,
}

impl Action<Board> for UpdateTask {
    type Effect = Write;
    type Output = Task;

    fn declare(action: Declare<Board, Self>) -> Declare<Board, Self> {
        action.expose_all().hint_idempotent().touches(["tasks"])
    }

    async fn authorize(cx: &Cx<Board>) -> Result<()> {
        at_least(Role::Member, cx)
    }

    async fn handle(self, cx: &Cx<Board, Write>) -> Result<Task> {
        let task = cx.load_locked(&self.task).await?;
        let task = sqlx::query_as(
            "update tasks set title = $1, status = $2, due_on = $3 where id = $4 returning *",
        )
        .bind(self.title.unwrap_or(task.title))
        .bind(self.status.unwrap_or(task.status))
        .bind(self.due_on.apply(task.due_on))
        .bind(task.id)
        .fetch_one(cx.db())
        .await?;
        Ok(task)
    }
}
