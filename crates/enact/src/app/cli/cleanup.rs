//! The `prune` command, which removes old data, and the `forget` command, which erases the data of
//! one user or tenant.

use std::str::FromStr;
use std::time::Duration;

use clap::Args;

use crate::base::error::Result;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::cleanup::{Removed, Retention};
use crate::terminal::lookup::{find_tenant_key, find_user};
use crate::terminal::output::{CommandResult, Exit};

#[derive(Clone, Debug, Args)]
pub(super) struct Prune {
    /// Also remove journal entries, conversations, token usage and dead jobs older than this, such
    /// as 90d
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
}

#[derive(Clone, Debug, Args)]
#[group(required = true, multiple = false)]
pub(super) struct Forget {
    /// The user whose data to erase
    #[arg(long = "as", visible_alias = "user", value_name = "USER")]
    user: Option<String>,
    /// The route key of the tenant whose data to erase
    #[arg(long, value_name = "KEY")]
    tenant: Option<String>,
    /// The primary key of a user that the app has already deleted
    #[arg(long, value_name = "ID")]
    user_id: Option<String>,
    /// The primary key of a tenant that the app has already deleted
    #[arg(long, value_name = "ID")]
    tenant_id: Option<String>,
}

impl Prune {
    pub(super) async fn execute<A: App>(
        self,
        actions: &Actions<A>,
    ) -> Result<CommandResult, CommandResult> {
        report(actions.prune(self.older_than.map_or_else(Retention::new, Retention::of)).await)
    }
}

impl Forget {
    pub(super) async fn execute<A: App>(
        self,
        actions: &Actions<A>,
    ) -> Result<CommandResult, CommandResult> {
        report(match self {
            Self { user: Some(name), .. } => {
                actions.forget_user(A::user_key(&find_user(actions, &name).await?)).await
            }
            Self { tenant: Some(name), .. } => {
                actions.forget_tenant(find_tenant_key(actions, &name).await?).await
            }
            Self { user_id: Some(id), .. } => actions.forget_user(parse_primary_key(&id)?).await,
            Self { tenant_id, .. } => {
                actions.forget_tenant(parse_primary_key(&tenant_id.unwrap_or_default())?).await
            }
        })
    }
}

/// Parses the value of `--user-id` or `--tenant-id` as the app's key type.
fn parse_primary_key<K: FromStr>(text: &str) -> Result<K, CommandResult> {
    let not_a_key =
        |_| CommandResult::message(Exit::Invalid, &format!("{text:?} is not a primary key here."));
    text.trim().parse().map_err(not_a_key)
}

/// Reports what was removed, or the error.
fn report(removed: Result<Removed>) -> Result<CommandResult, CommandResult> {
    Ok(CommandResult::message(Exit::Success, &removed.map_err(CommandResult::failure)?.to_string()))
}
