//! The `import-tasks` action, which shows how a handler queues other actions as jobs.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Board, CreateTask, member};

/// What an import has begun.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Queued {
    /// How many tasks will be added.
    pub queued: usize,
}

/// Add many tasks to the team's board, in the background.
#[enact::action(expose_all, scope = "tasks:write", authorize = member)]
#[enact::action(hint_additive, preview_changes, touches = ["tasks"])]
#[enact::action(labels("Importing tasks", "Queued the tasks"), follow_up::<CreateTask>)]
pub async fn import_tasks(
    cx: &Cx<Board, Write>,
    /// What is to be done, one title for each task.
    #[schemars(length(min = 1, max = 500), inner(length(min = 1, max = 120)))]
    titles: Vec<String>,
) -> Result<Queued> {
    let queued = titles.len();
    for title in titles {
        cx.queue(CreateTask { title, ..CreateTask::default() }).await?;
    }

    Ok(Queued { queued })
}
