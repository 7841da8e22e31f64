//! The `undo-change` and `undo-turn` actions.
//!
//! Enact lets a user undo a call only if they may run that call's own action. A member can therefore
//! take back an edit, but only an owner can restore a deleted task.

use enact::history::Undone;
use enact::prelude::*;

use super::{Board, member, owner};

/// Undo one change that someone in the team has made.
#[enact::action(expose_web, scope = "tasks:write", authorize = member, touches = ["tasks"])]
pub async fn undo_change(
    cx: &Cx<Board, Write>,
    /// The change's journal entry, as `task-history` gives it.
    entry: i64,
) -> Result<Undone> {
    // Undoing the call that added a task or a file deletes it. A member may do so only with their own.
    if owner(cx).is_err() && is_someone_elses_addition(cx, entry).await? {
        return Err(Error::denied());
    }

    cx.undo().of_any_user().entry(entry).await
}

async fn is_someone_elses_addition(cx: &Cx<Board>, entry: i64) -> Result<bool> {
    let user = cx.user()?.id.to_string();
    let first_change = cx.journal()?.changes(entry, 1).await?.pop();

    Ok(first_change.is_some_and(|it| it.before().is_none() && it.entry().actor() != Some(&user)))
}

/// Undo all that the copilot did in one of its answers to you.
#[enact::action(expose_web, scope = "tasks:write", authorize = member, touches = ["tasks"])]
pub async fn undo_turn(
    cx: &Cx<Board, Write>,
    /// The id of the copilot's message.
    #[schemars(length(max = 64))]
    turn: String,
) -> Result<Undone> {
    cx.undo().turn(&turn).await
}
