//! The `list-tasks` action: a Read with optional filters, which returns one page at a time.

use enact::Cursor;
use enact::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Board, viewer};
use crate::records::{Status, Task};

const DEFAULT_LIMIT: u32 = 20;

/// Some of a team's tasks.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Tasks {
    /// Newest first.
    pub tasks: Vec<Task>,
    /// The `cursor` that gives the next page. The last page has none.
    pub next_cursor: Option<Cursor>,
}

/// List the team's tasks, newest first.
#[enact::action(expose_all, authorize = viewer, get = "/teams/{team}/tasks")]
#[derive(Default)]
pub async fn list_tasks(
    cx: &Cx<Board>,
    /// Only tasks with this status.
    status: Option<Status>,
    /// Only tasks whose title holds this text.
    #[schemars(length(max = 120))]
    search: Option<String>,
    /// How many tasks at most.
    #[schemars(range(min = 1, max = 100), extend("default" = DEFAULT_LIMIT))]
    limit: Option<u32>,
    /// The `next_cursor` of the previous page. Leave it out for the first page.
    cursor: Option<Cursor>,
) -> Result<Tasks> {
    // The list starts from the `Source` of `Task`, so it has only this team's tasks.
    let page = cx
        .list::<Task>()
        .columns(["id", "title", "status", "points", "due_on", "project_id"])
        .filter_if_given("status", status.map(Status::as_str))
        .search(["title"], search)
        .order_by_desc("created_at")
        .page(cursor, limit.unwrap_or(DEFAULT_LIMIT))
        .await?;

    Ok(Tasks { tasks: page.items, next_cursor: page.next_cursor })
}
