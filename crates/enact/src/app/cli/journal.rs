//! The `journal` command, which prints entries of the audit trail.

use chrono::SecondsFormat;
use clap::Args;

use crate::base::error::Result;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::journal::JournalEntry;
use crate::terminal::lookup::{find_tenant_key, find_user};
use crate::terminal::output::{CommandResult, Streams, escape_newlines};

/// The number of entries that the table shows if `--last` is not given.
const DEFAULT_TABLE_ROWS: u32 = 50;
/// The number of entries that one query reads when the whole journal is printed as JSON.
const PAGE_SIZE: u32 = 1000;

#[derive(Clone, Debug, Args)]
pub(super) struct JournalArgs {
    /// Show only the calls in the tenant with this route key
    #[arg(long, value_name = "KEY")]
    tenant: Option<String>,
    /// Show only this user's calls
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,
    /// Show only this many of the newest entries. The default is 50 for a table, and all for JSON
    #[arg(long, value_name = "COUNT")]
    last: Option<u32>,
    /// Print one JSON object on each line
    #[arg(long)]
    json: bool,
}

impl JournalArgs {
    pub(super) async fn execute<A: App>(
        self,
        actions: &Actions<A>,
        streams: &mut Streams<'_>,
    ) -> Result<CommandResult, CommandResult> {
        let mut user = None;
        if let Some(name) = &self.user {
            user = Some(A::user_key(&find_user(actions, name).await?));
        }
        let mut tenant = None;
        if let Some(route_key) = &self.tenant {
            tenant = Some(find_tenant_key(actions, route_key).await?);
        }

        let journal = || {
            let journal =
                user.iter().fold(actions.journal(), |query, key| query.by_user(key.clone()));
            tenant.iter().fold(journal, |query, key| query.in_tenant(key.clone()))
        };
        let print_json = |entries: &[JournalEntry], streams: &mut Streams<'_>| {
            entries.iter().try_for_each(|entry| {
                let line = serde_json::to_string(entry).map_err(CommandResult::failure)?;
                CommandResult::output(&line).send(streams.output)
            })
        };

        if let Some(last) = self.last.or((!self.json).then_some(DEFAULT_TABLE_ROWS)) {
            let mut entries = journal().newest(last).await.map_err(CommandResult::failure)?;
            entries.reverse();
            return match self.json {
                true => print_json(&entries, streams).map(|()| CommandResult::nothing()),
                false => Ok(table(&entries, last)),
            };
        }

        // The whole journal may not fit in memory, so it is printed one page at a time.
        let mut after = 0;
        loop {
            let page =
                journal().after(after).oldest(PAGE_SIZE).await.map_err(CommandResult::failure)?;
            let Some(last) = page.last() else { return Ok(CommandResult::nothing()) };
            after = last.id();
            print_json(&page, streams)?;
        }
    }
}

/// Draws the entries as a table. If there are as many as `asked_for`, a note says how to see more.
fn table(entries: &[JournalEntry], asked_for: u32) -> CommandResult {
    let row = |entry: &JournalEntry| {
        let records: Vec<_> =
            entry.records().map(|(table, key)| format!("{table} {key}")).collect();
        let records = match records.split_at_checked(3) {
            Some((first, rest @ [_, ..])) => {
                format!("{} and {} more", first.join(", "), rest.len())
            }
            _ => records.join(", "),
        };
        let driven_by = match (entry.is_model_driven(), entry.is_confirmed()) {
            (true, true) => " (a model, confirmed)",
            (true, false) => " (a model)",
            (false, _) => "",
        };

        [
            entry.at().to_rfc3339_opts(SecondsFormat::Secs, true),
            entry.action().to_owned(),
            entry.status().to_string(),
            format!("{}{}", entry.surface(), driven_by),
            escape_newlines(entry.actor().unwrap_or("")),
            escape_newlines(entry.tenant().unwrap_or("")),
            escape_newlines(&records),
        ]
    };

    let header = ["When", "Action", "Status", "Surface", "Person", "Tenant", "Records"];
    let table = CommandResult::table(header, entries.iter().map(row));
    if entries.len() < asked_for as usize {
        return table;
    }
    table.and_message(&format!("These are the newest {asked_for}. --last and --json give more."))
}
