//! The `move-tasks` action, which can run as a background job that reports its progress.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::QueryBuilder;

use super::{Board, member};
use crate::records::Status;

/// How many tasks one statement moves. The handler reports its progress, and looks for a
/// cancellation, between statements.
const BATCH_SIZE: usize = 500;

/// What a move did.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Moved {
    /// How many tasks got the new status. This is 0 if the two statuses are the same.
    pub moved: u64,
}

/// Move every task of the team that has one status to another status.
#[enact::action(expose_all, scope = "tasks:write", authorize = member)]
#[enact::action(background, preview_changes, touches = ["tasks"])]
#[enact::action(labels("Moving tasks", "Moved the tasks"))]
pub async fn move_tasks(
    cx: &Cx<Board, Write>,
    /// The status that the tasks have now.
    from: Status,
    /// The status to give them.
    to: Status,
) -> Result<Moved> {
    if from == to {
        return Ok(Moved { moved: 0 });
    }

    let ids =
        sqlx::query_scalar("select id from tasks where team_id = $1 and status = $2 order by id");
    let ids: Vec<i64> = ids.bind(cx.tenant()?.id).bind(from).fetch_all(cx.db()).await?;

    let total = ids.len() as u64;
    cx.report_progress(0, total);

    // All the batches are in the call's one transaction, so a cancelled move changes nothing.
    let moved_at = cx.now();
    let (mut done, mut moved) = (0, 0);
    for batch in ids.chunks(BATCH_SIZE) {
        cx.stop_if_cancelled()?;

        // The status is checked again, because someone else may have moved a task in the meantime.
        let mut update = QueryBuilder::new("update tasks set status = ");
        update.push_bind(to).push(", moved_at = ").push_bind(moved_at);
        update.push(" where status = ").push_bind(from).push(" and id in (");
        let mut list = update.separated(", ");
        for id in batch {
            list.push_bind(id);
        }
        moved += update.push(")").build().execute(cx.db()).await?.rows_affected();

        done += batch.len() as u64;
        cx.report_progress(done, total);
    }

    Ok(Moved { moved })
}
