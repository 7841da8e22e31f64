//! The `attach-file` action, which shows how an action accepts an uploaded file.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Board, member};
use crate::records::Task;

/// A file that was attached.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Attached {
    /// Its name.
    pub name: String,
    /// Its size in bytes.
    pub size: usize,
}

/// Attach a file to a task.
#[enact::action(expose_web, scope = "tasks:write", authorize = member, touches = ["tasks"])]
// The copilot can pass on a file that the user has attached to a message.
#[enact::action(toolset = "default", labels("Attaching a file", "Attached a file"))]
pub async fn attach_file(
    cx: &Cx<Board, Write>,
    /// The task's id.
    task: Id<Task>,
    /// The file.
    file: Upload,
) -> Result<Attached> {
    sqlx::query("insert into attachments (task_id, name, content) values ($1, $2, $3)")
        .bind(task)
        .bind(file.name())
        .bind(file.bytes())
        .execute(cx.db())
        .await?;

    Ok(Attached { name: file.name().to_owned(), size: file.bytes().len() })
}
