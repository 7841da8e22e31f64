//! The `show-task` action, which loads one row by its typed id.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Board, Role, at_least};
use crate::records::Task;

/// Show one task.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct ShowTask {
    /// The task's id.
    pub task: Id<Task>,
}

impl Action<Board> for ShowTask {
    type Effect = Read;
    type Output = Task;

    fn declare(action: Declare<Board, Self>) -> Declare<Board, Self> {
        action.expose_all()
    }

    async fn authorize(cx: &Cx<Board>) -> Result<()> {
        at_least(Role::Viewer, cx)
    }

    async fn handle(self, cx: &Cx<Board>) -> Result<Task> {
        cx.load(&self.task).await
    }
}
