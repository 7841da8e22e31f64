//! The `purge-done` action, which is for operators and is not exposed to clients or models.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Board, Role, at_least};

/// Delete every task of the team that is done.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct PurgeDone;

/// What a purge did.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Purged {
    /// How many tasks it deleted.
    pub deleted: u64,
}

impl Action<Board> for PurgeDone {
    type Effect = Destructive;
    type Output = Purged;

    // The action declares no exposure, so only the command line and the app's own code can run it.
    fn declare(action: Declare<Board, Self>) -> Declare<Board, Self> {
        action.touches(["tasks"])
    }

    async fn authorize(cx: &Cx<Board>) -> Result<()> {
        at_least(Role::Owner, cx)
    }

    async fn handle(self, cx: &Cx<Board, Destructive>) -> Result<Purged> {
        let purge = sqlx::query("delete from tasks where team_id = $1 and status = 'done'");
        let deleted = purge.bind(cx.tenant()?.id).execute(cx.db()).await?.rows_affected();
        Ok(Purged { deleted })
    }
}
