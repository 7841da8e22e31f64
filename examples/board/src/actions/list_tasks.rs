//! The `list-tasks` action: a Read with optional filters, which returns one page at a time.

use enact::prelude::*;
use enact::sea_query::{Expr, ExprTrait};
use enact::{Cursor, List};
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
#[enact::action(expose_all, scope = "tasks:read", authorize = viewer, get = "/teams/{team}/tasks")]
#[derive(Default)]
pub async fn list_tasks(
    cx: &Cx<Board>,
    /// Only tasks with this status.
    status: Option<Status>,
    /// Only tasks whose title holds this text. `#18` also finds the task with that id.
    #[schemars(length(max = 120))]
    search: Option<String>,
    /// How many tasks at most.
    #[schemars(range(min = 1, max = 100), extend("default" = DEFAULT_LIMIT))]
    limit: Option<u32>,
    /// The `next_cursor` of the previous page. Leave it out for the first page.
    cursor: Option<Cursor>,
    /// Whether a task counts as new from its last change of status, instead of from its creation.
    moved_first: Option<bool>,
) -> Result<Tasks> {
    let time = if moved_first == Some(true) { "arrived_at" } else { "created_at" };

    let page = matching(cx, status, search.as_deref())
        .columns(["id", "title", "status", "points", "due_on", "project_id"])
        .order_by_desc(time)
        .page(cursor, limit.unwrap_or(DEFAULT_LIMIT))
        .await?;

    Ok(Tasks { tasks: page.items, next_cursor: page.next_cursor })
}

/// Returns the query for the tasks that have this status and match this search.
pub(super) fn matching<'cx>(
    cx: &'cx Cx<Board>,
    status: Option<Status>,
    search: Option<&str>,
) -> List<'cx, Board, Task> {
    // The list starts from the `Source` of `Task`, so it has only this team's tasks.
    let tasks = cx.list::<Task>().filter_if_given("status", status.map(Status::as_str));

    match search.and_then(task_number) {
        Some(id) => {
            let is_mentioned = Expr::col("title").like(format!("%#{id}%"));
            tasks.filter(Expr::col("id").eq(id).or(is_mentioned))
        }
        None => tasks.search(["title"], search),
    }
}

/// Returns the id in a search such as `#18`, which is how the page writes a task's id.
fn task_number(search: &str) -> Option<i64> {
    let digits = search.trim().strip_prefix('#')?;

    // Other ways to write a number, such as `#007`, are searched for as text.
    digits.parse().ok().filter(|id: &i64| id.to_string() == digits)
}
