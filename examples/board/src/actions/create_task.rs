//! The `create-task` action: a Write that shows the user a form if a model leaves input out.

use chrono::NaiveDate;
use enact::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::archive_project::refuse_if_archived;
use super::{Board, member};
use crate::records::{Project, Status, Task};

/// The input of `create-task`. It is a struct of its own so that `import-tasks` can start from its
/// `Default`.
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

/// Add a task to the team's board.
#[enact::action(expose_all, scope = "tasks:write", authorize = member)]
#[enact::action(ask, hint_additive, touches = ["tasks"])]
#[enact::action(post = "/teams/{team}/tasks", created = "/teams/{team}/tasks/{id}")]
#[enact::action(labels("Adding a task", "Added a task"), subject = "#{id} {title}")]
async fn create_task(cx: &Cx<Board, Write>, #[input] task: CreateTask) -> Result<Task> {
    if let Some(project) = task.project {
        refuse_if_archived(cx, project).await?;
    }

    let insert = sqlx::query_as(
        "insert into tasks (team_id, project_id, title, notes, status, points, due_on)
         values ($1, $2, $3, $4, $5, $6, $7)
         returning id, title, status, points, due_on, project_id",
    )
    .bind(cx.tenant()?.id)
    .bind(task.project)
    .bind(task.title)
    .bind(task.notes)
    .bind(task.status)
    .bind(task.points)
    .bind(task.due_on);

    Ok(insert.fetch_one(cx.db()).await?)
}

impl Ask<Board> for CreateTask {
    async fn form(_: &Cx<Board>) -> Result<Form> {
        Ok(Form::new().message("Say more about the new task.").multi_line("notes"))
    }
}
