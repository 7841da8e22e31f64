//! The `update-profile` action, which is account-level: it belongs to a user and not to a team.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Board;

/// Change your own name.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct UpdateProfile {
    /// The name that others see.
    #[schemars(length(min = 1, max = 120))]
    pub name: String,
}

/// A person's profile.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Profile {
    /// The name that others see.
    pub name: String,
}

impl Action<Board> for UpdateProfile {
    type Effect = Write;
    type Output = Profile;

    fn declare(action: Declare<Board, Self>) -> Declare<Board, Self> {
        action.expose_all().account_level().hint_idempotent().touches(["profile"])
    }

    async fn authorize(cx: &Cx<Board>) -> Result<()> {
        allow_if(cx.caller().user().is_some())
    }

    async fn handle(self, cx: &Cx<Board, Write>) -> Result<Profile> {
        let rename = sqlx::query("update users set name = $1 where id = $2");
        rename.bind(&self.name).bind(cx.user()?.id).execute(cx.db()).await?;
        Ok(Profile { name: self.name })
    }
}
