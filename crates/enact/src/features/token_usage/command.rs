//! The `token-usage` command, which prints how many tokens the app's agents have used.

use chrono::NaiveDate;
use clap::Args;

use super::query::UsageTotals;
use super::table::first_of_month;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::terminal::lookup::{find_tenant_key, find_user};
use crate::terminal::output::{CommandResult, Exit, escape_newlines};

#[derive(Clone, Debug, Args)]
pub(crate) struct TokenUsageArgs {
    /// Show only the usage in the tenant with this route key
    #[arg(long, value_name = "KEY")]
    tenant: Option<String>,
    /// Show only this user's usage
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,
    /// The first day to count, in UTC. The default is the first day of this month
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<NaiveDate>,
    /// The last day to count, in UTC. The default is today
    #[arg(long, value_name = "YYYY-MM-DD")]
    until: Option<NaiveDate>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl TokenUsageArgs {
    pub(crate) async fn execute<A: App>(
        self,
        actions: &Actions<A>,
    ) -> Result<CommandResult, CommandResult> {
        let now = actions.runtime.clock.now();
        let since = self.since.unwrap_or_else(|| first_of_month(now));
        let until = self.until.unwrap_or_else(|| now.date_naive());
        if until < since {
            let advice = format!("{until} is before {since}. Give both --since and --until.");
            return Err(CommandResult::message(Exit::Invalid, &advice));
        }

        let mut query = actions.token_usage().since(since).until(until);
        if let Some(route_key) = &self.tenant {
            query = query.in_tenant(find_tenant_key(actions, route_key).await?);
        }
        if let Some(name) = &self.user {
            query = query.by_user(A::user_key(&find_user(actions, name).await?));
        }
        let totals = query.totals().await.map_err(CommandResult::failure)?;

        if self.json {
            let json = serde_json::to_string(&totals).map_err(CommandResult::failure)?;
            return Ok(CommandResult::output(&json));
        }
        let header = ["Tenant", "Person", "Agent", "Model", "Replies", "Input", "Output"];
        let table = CommandResult::table(header, totals.iter().map(row));
        Ok(table.and_message(&format!("These are the tokens used from {since} to {until}.")))
    }
}

fn row(totals: &UsageTotals) -> [String; 7] {
    [
        escape_newlines(totals.tenant.as_deref().unwrap_or_default()),
        escape_newlines(totals.actor.as_deref().unwrap_or_default()),
        totals.agent.clone(),
        escape_newlines(&totals.model),
        totals.replies.to_string(),
        totals.input_tokens.to_string(),
        totals.output_tokens.to_string(),
    ]
}
