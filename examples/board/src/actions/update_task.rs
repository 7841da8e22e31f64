//! The `update-task` action, a partial update. `Clearable` tells a null field from an absent one.

use chrono::NaiveDate;
use enact::prelude::*;

use super::archive_project::refuse_if_archived;
use super::{Board, member};
use crate::records::{Project, Status, Task};

/// Change a task. What is left out stays as it is.
#[enact::action(expose_all, scope = "tasks:write", authorize = member)]
#[enact::action(hint_idempotent, touches = ["tasks"])]
#[enact::action(patch = "/teams/{team}/tasks/{task}", etag = "task")]
#[enact::action(labels("Changing a task", "Changed a task"), subject = "#{id} {title}")]
pub async fn update_task(
    cx: &Cx<Board, Write>,
    /// The task's id.
    task: Id<Task>,
    /// A new title.
    #[schemars(length(min = 1, max = 120))]
    title: Option<String>,
    /// New notes, or null for none.
    #[serde(default)]
    #[schemars(length(max = 5000))]
    notes: Clearable<String>,
    /// A new status.
    status: Option<Status>,
    /// A new estimate of its size, or null for none.
    #[serde(default)]
    #[schemars(range(min = 0, max = 100))]
    points: Clearable<i64>,
    /// The id of the project to move it to, or null for none.
    #[serde(default)]
    project: Clearable<Id<Project>>,
    /// A new due day, or null for none.
    #[serde(default)]
    due_on: Clearable<NaiveDate>,
) -> Result<Task> {
    let old = cx.load_locked(&task).await?;
    let old_notes = sqlx::query_scalar("select notes from tasks where id = $1").bind(task);
    let old_notes = old_notes.fetch_one(cx.db()).await?;

    let project = project.apply(old.project_id);
    if let Some(new_project) = project.filter(|_| project != old.project_id) {
        refuse_if_archived(cx, new_project).await?;
    }

    let status = status.unwrap_or(old.status);
    let moved_at = (status != old.status).then(|| cx.now());

    let update = sqlx::query_as(
        "update tasks
         set title = $1, notes = $2, status = $3, points = $4, project_id = $5, due_on = $6,
             moved_at = coalesce($7, moved_at)
         where id = $8
         returning id, title, status, points, due_on, project_id",
    )
    .bind(title.unwrap_or(old.title))
    .bind(notes.apply(old_notes))
    .bind(status)
    .bind(points.apply(old.points))
    .bind(project)
    .bind(due_on.apply(old.due_on))
    .bind(moved_at)
    .bind(task);

    Ok(update.fetch_one(cx.db()).await?)
}
