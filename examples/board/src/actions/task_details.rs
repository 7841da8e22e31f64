//! The `task-details` action, which loads everything that the page's editor shows.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::FromRow;

use super::{Board, viewer};
use crate::records::{Attachment, Task};

/// A task with its notes and its files.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Details {
    /// The task itself.
    pub task: Task,
    /// Anything more to say about it.
    pub notes: Option<String>,
    /// Its files, oldest first.
    pub attachments: Vec<AttachedFile>,
}

/// A file of a task, without its content.
#[derive(Debug, FromRow, Serialize, JsonSchema)]
pub struct AttachedFile {
    /// The id with which to download it.
    pub id: Id<Attachment>,
    /// Its name.
    pub name: String,
    /// Its size in bytes.
    pub size: i64,
}

/// Show one task with its notes and its files.
#[enact::action(expose_web, scope = "tasks:read", authorize = viewer, etag = "task")]
pub async fn task_details(
    cx: &Cx<Board>,
    /// The task's id.
    task: Id<Task>,
) -> Result<Details> {
    let notes = sqlx::query_scalar("select notes from tasks where id = $1").bind(task);
    let attachments = sqlx::query_as(
        "select id, name, cast(length(content) as bigint) as size
         from attachments where task_id = $1 order by id",
    )
    .bind(task);

    Ok(Details {
        task: cx.load(&task).await?,
        notes: notes.fetch_optional(cx.db()).await?.flatten(),
        attachments: attachments.fetch_all(cx.db()).await?,
    })
}
