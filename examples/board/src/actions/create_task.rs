//! The `create-task` action: a Write that shows the user a form if a model leaves input out.

use chrono::NaiveDate;
use enact::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Board, Role, at_least};
use crate::records::{Project, Status, Task};

/// Add a task to the team's board.
#[derive(Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct CreateTask {
    /// What is to be done.
    #[schemars(length(min = 1, max = 120))]
    pub title: String,
    /// Anything more to say about it.
    #[schemars(length(max = 5000))]
    pub notes: Option<String>,
    /// How far along it is.
    #[serde(default)]
    pub status: Status,
    /// An estimate of its size.
    #[schemars(range(min = 0, max = 100))]
    pub points: Option<i64>,
    /// The id of the project that it is part of.
    pub project: Option<Id<Project>>,
    /// The day on which it is due.
    pub due_on: Option<NaiveDate>,
}

impl Action<Board> for CreateTask {
    type Effect = Write;
    type Output = Task;

    fn declare(action: Declare<Board, Self>) -> Declare<Board, Self> {
        action
            .expose_all()
            .hint_additive()
            .ask()
            .touches(["tasks"])
            .labels("Adding a task", "Added a task")
    }

    async fn authorize(cx: &Cx<Board>) -> Result<()> {
        at_least(Role::Member, cx)
    }

    async fn handle(self, cx: &Cx<Board, Write>) -> Result<Task> {
        let task = sqlx::query_as(
            "insert into tasks (team_id, project_id, title, notes, status, points, due_on)
             values ($1, $2, $3, $4, $5, $6, $7) returning *",
        )
        .bind(cx.tenant()?.id)
        .bind(self.project)
        .bind(self.title)
        .bind(self.notes)
        .bind(self.status)
        .bind(self.points)
        .bind(self.due_on)
        .fetch_one(cx.db())
        .await?;
        Ok(task)
    }
}

impl Ask<Board> for CreateTask {
    async fn form(_: &Cx<Board>) -> Result<Form> {
        Ok(Form::new().message("Say more about the new task.").multi_line("notes"))
    }
}
