//! The `count-tasks` action, which gives the page the number in each column's heading.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::list_tasks::matching;
use super::{Board, viewer};
use crate::records::Status;

/// How many tasks have each status.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Counts {
    /// The tasks that are still to do.
    pub todo: u64,
    /// The tasks that are being done.
    pub doing: u64,
    /// The tasks that are done.
    pub done: u64,
}

/// Count the team's tasks in each status.
#[enact::action(expose_web, scope = "tasks:read", authorize = viewer)]
pub async fn count_tasks(
    cx: &Cx<Board>,
    /// Only the tasks that `list-tasks` finds with this search.
    #[schemars(length(max = 120))]
    search: Option<String>,
) -> Result<Counts> {
    let with_status = |status| matching(cx, Some(status), search.as_deref());

    Ok(Counts {
        todo: with_status(Status::Todo).count().await?,
        doing: with_status(Status::Doing).count().await?,
        done: with_status(Status::Done).count().await?,
    })
}
