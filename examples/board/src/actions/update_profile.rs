//! The `update-profile` action, which is account-level: it belongs to a user and not to a team.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Board, signed_in};

/// A person's profile.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Profile {
    /// The name that others see.
    pub name: String,
}

/// Change your own name.
#[enact::action(expose_all, scope = "profile:write", authorize = signed_in, account_level)]
#[enact::action(hint_idempotent, touches = ["profile"])]
pub async fn update_profile(
    cx: &Cx<Board, Write>,
    /// The name that others see.
    #[schemars(length(min = 1, max = 120))]
    name: String,
) -> Result<Profile> {
    let rename = sqlx::query("update users set name = $1 where id = $2");
    rename.bind(&name).bind(cx.user()?.id).execute(cx.db()).await?;

    Ok(Profile { name })
}
