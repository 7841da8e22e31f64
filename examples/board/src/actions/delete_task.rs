//! The `delete-task` action: a Destructive action, which a model can run only after the user has
//! approved its confirmation card.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Board, Role, at_least};
use crate::records::Task;

/// Delete a task and its files for good.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct DeleteTask {
    /// The task's id.
    pub task: Id<Task>,
}

impl Action<Board> for DeleteTask {
    type Effect = Destructive;
    type Output = ();

    fn declare(action: Declare<Board, Self>) -> Declare<Board, Self> {
        action
            .expose_web()
            .toolset("default")
            .touches(["tasks"])
            .labels("Deleting a task", "Deleted a task")
    }

    async fn authorize(cx: &Cx<Board>) -> Result<()> {
        at_least(Role::Owner, cx)
    }

    async fn handle(self, cx: &Cx<Board, Destructive>) -> Result<()> {
        // The query needs no team filter, because Enact has already checked that this id belongs to
        // the caller's team.
        sqlx::query("delete from tasks where id = $1").bind(self.task).execute(cx.db()).await?;
        Ok(())
    }
}

impl Confirm<Board> for DeleteTask {
    async fn card(&self, cx: &Cx<Board>) -> Result<Card> {
        let task = cx.load(&self.task).await?;
        let card = Card::new("Delete this task for good?").button("Delete");
        Ok(card.row("Title", task.title).row("Status", task.status))
    }
}
