//! The flags that say whose a token or an MCP server is, and what it may do.

use clap::Args;

use super::lookup::{person, tenant};
use super::output::{Exit, Printed};
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::grants::Grants;

#[derive(Clone, Debug, Args)]
pub(crate) struct Credential {
    /// The person to act as
    #[arg(long = "as", value_name = "USER")]
    user: String,
    /// actions:read, actions:write, actions:destructive, actions:external or *. MCP ignores *
    #[arg(long = "ability", value_name = "ABILITY", required = true, num_args = 1.., value_delimiter = ',')]
    abilities: Vec<String>,
    /// Bind it to the tenant with this route key
    #[arg(long, value_name = "KEY")]
    tenant: Option<String>,
}

impl Credential {
    pub(crate) async fn resolve<A: App>(
        self,
        actions: &Actions<A>,
    ) -> Result<(A::User, Grants), Printed> {
        let mut abilities: Vec<String> =
            self.abilities.into_iter().filter(|it| !it.trim().is_empty()).collect();
        let user = person(actions, &self.user).await?;
        if let Some(route_key) = self.tenant {
            abilities.push(format!("tenant:{}", tenant(actions, &route_key).await?));
        }
        let grants = Grants::parse(abilities)
            .map_err(|error| Printed::message(Exit::Invalid, &error.to_string()))?;
        Ok((user, grants))
    }
}
