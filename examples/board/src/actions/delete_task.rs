//! The `delete-task` action: a Destructive action, which a model can run only after the user has
//! approved its confirmation card. The copilot shows the card in the chat, and an MCP client sends
//! the user to a page.

use enact::prelude::*;

use super::{Board, owner};
use crate::records::Task;

/// Delete a task and its files.
#[enact::action(expose_web, toolset = "default", expose_mcp_with_approval)]
#[enact::action(scope = "tasks:delete", authorize = owner, touches = ["tasks"])]
#[enact::action(delete = "/teams/{team}/tasks/{task}", etag = "task")]
#[enact::action(labels("Deleting a task", "Deleted a task"), preview_changes)]
pub async fn delete_task(
    cx: &Cx<Board, Destructive>,
    /// The task's id.
    task: Id<Task>,
) -> Result<()> {
    // The query needs no team filter, because Enact has already checked that this id belongs to the
    // caller's team.
    sqlx::query("delete from tasks where id = $1").bind(task).execute(cx.db()).await?;
    Ok(())
}

impl Confirm<Board> for DeleteTask {
    async fn card(&self, cx: &Cx<Board>) -> Result<Card> {
        let task = cx.load(&self.task).await?;
        let card = Card::new("Delete this task?").button("Delete");
        Ok(card.row("Title", task.title).row("Status", task.status))
    }
}
