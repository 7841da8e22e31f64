//! The flags that choose the user and the grants of a new token or of a stdio MCP server.

use clap::Args;

use super::lookup::{find_tenant_key, find_user};
use super::output::{CommandResult, Exit};
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::grants::Grants;

#[derive(Clone, Debug, Args)]
pub(crate) struct CredentialArgs {
    /// The user to act as
    #[arg(long = "as", value_name = "USER")]
    user: String,
    /// One of the app's scopes, action:NAME, actions:read, actions:write, actions:destructive,
    /// actions:external or *. MCP ignores *
    #[arg(long = "ability", value_name = "ABILITY", required = true, num_args = 1.., value_delimiter = ',')]
    abilities: Vec<String>,
    /// Restrict access to the tenant with this route key
    #[arg(long, value_name = "KEY")]
    tenant: Option<String>,
}

impl CredentialArgs {
    /// Looks up the user and the tenant that the flags name, and parses the abilities as grants.
    /// Fails if the app does not have one of the abilities.
    pub(crate) async fn resolve<A: App>(
        self,
        actions: &Actions<A>,
    ) -> Result<(A::User, Grants), CommandResult> {
        let mut abilities: Vec<String> =
            self.abilities.into_iter().filter(|ability| !ability.trim().is_empty()).collect();

        let user = find_user(actions, &self.user).await?;
        if let Some(route_key) = self.tenant {
            abilities.push(format!("tenant:{}", find_tenant_key(actions, &route_key).await?));
        }

        let catalog = &actions.runtime.catalog;
        let invalid = |message: String| CommandResult::message(Exit::Invalid, &message);
        let unknown = |ability: &str| invalid(catalog.describe_unknown_ability(ability));

        let grants = Grants::parse(abilities)
            .map_err(|error| error.text().map_or_else(|| invalid(error.to_string()), unknown))?;
        match catalog.unknown_ability_in(&grants) {
            Some(ability) => Err(unknown(ability)),
            None => Ok((user, grants)),
        }
    }
}
