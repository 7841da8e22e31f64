//! The `purge-done` action, which is for operators and is not exposed to clients or models.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Board, owner};

/// What a purge did.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Purged {
    /// How many tasks it deleted.
    pub deleted: u64,
}

// The action declares no exposure, so only the command line and the app's own code can run it.
/// Delete every task of the team that is done.
#[enact::action(scope = "tasks:delete", authorize = owner, touches = ["tasks"])]
pub async fn purge_done(cx: &Cx<Board, Destructive>) -> Result<Purged> {
    let purge = sqlx::query("delete from tasks where team_id = $1 and status = 'done'");
    let deleted = purge.bind(cx.tenant()?.id).execute(cx.db()).await?.rows_affected();

    Ok(Purged { deleted })
}
