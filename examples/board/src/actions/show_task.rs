//! The `show-task` action, which loads one row by its typed id.

use enact::prelude::*;

use super::{Board, viewer};
use crate::records::Task;

/// Show one task.
#[enact::action(expose_all, scope = "tasks:read", authorize = viewer)]
#[enact::action(mcp_resource = "board://tasks/{task}")]
#[enact::action(get = "/teams/{team}/tasks/{task}", etag = "task", subject = "#{id} {title}")]
pub async fn show_task(
    cx: &Cx<Board>,
    /// The task's id.
    task: Id<Task>,
) -> Result<Task> {
    cx.load(&task).await
}
