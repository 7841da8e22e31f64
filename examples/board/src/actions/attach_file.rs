//! The `attach-file` action, which shows how an action accepts an uploaded file.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Board, Role, at_least};
use crate::records::Task;

/// Attach a file to a task.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct AttachFile {
    /// The task's id.
    pub task: Id<Task>,
    /// The file.
    pub file: Upload,
}

/// A file that was attached.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Attached {
    /// Its name.
    pub name: String,
    /// Its size in bytes.
    pub size: usize,
}

impl Action<Board> for AttachFile {
    type Effect = Write;
    type Output = Attached;

    fn declare(action: Declare<Board, Self>) -> Declare<Board, Self> {
        action.expose_web().touches(["tasks"])
    }

    async fn authorize(cx: &Cx<Board>) -> Result<()> {
        at_least(Role::Member, cx)
    }

    async fn handle(self, cx: &Cx<Board, Write>) -> Result<Attached> {
        sqlx::query("insert into attachments (task_id, name, content) values ($1, $2, $3)")
            .bind(self.task)
            .bind(self.file.name())
            .bind(self.file.bytes())
            .execute(cx.db())
            .await?;
        Ok(Attached { name: self.file.name().to_owned(), size: self.file.bytes().len() })
    }
}
