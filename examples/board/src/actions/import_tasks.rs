//! The `import-tasks` action, which shows how a handler queues other actions as jobs.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Board, CreateTask, Role, at_least};

/// Add many tasks to the team's board, in the background.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct ImportTasks {
    /// What is to be done, one title for each task.
    #[schemars(length(min = 1, max = 500), inner(length(min = 1, max = 120)))]
    pub titles: Vec<String>,
}

/// What an import has begun.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Queued {
    /// How many tasks will be added.
    pub queued: usize,
}

impl Action<Board> for ImportTasks {
    type Effect = Write;
    type Output = Queued;

    fn declare(action: Declare<Board, Self>) -> Declare<Board, Self> {
        action
            .expose_all()
            .hint_additive()
            .touches(["tasks"])
            .labels("Importing tasks", "Queued the tasks")
    }

    async fn authorize(cx: &Cx<Board>) -> Result<()> {
        at_least(Role::Member, cx)
    }

    async fn handle(self, cx: &Cx<Board, Write>) -> Result<Queued> {
        let queued = self.titles.len();
        for title in self.titles {
            cx.queue(CreateTask { title, ..CreateTask::default() }).await?;
        }
        Ok(Queued { queued })
    }
}
