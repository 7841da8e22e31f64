//! `journal`.

use chrono::SecondsFormat;
use clap::Args;

use crate::base::error::Result;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::journal::JournalEntry;
use crate::terminal::lookup::{person, tenant};
use crate::terminal::output::{Printed, Streams, one_line};

/// How many entries a table shows unless it is told.
const IN_A_TABLE: u32 = 50;
const PAGE: u32 = 1000;

#[derive(Clone, Debug, Args)]
pub(super) struct Show {
    /// Only the calls in the tenant with this route key
    #[arg(long, value_name = "KEY")]
    tenant: Option<String>,
    /// Only this person's calls
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,
    /// Only the newest entries. A table shows 50, and JSON all
    #[arg(long, value_name = "COUNT")]
    last: Option<u32>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

impl Show {
    pub(super) async fn execute<A: App>(
        self,
        actions: &Actions<A>,
        streams: &mut Streams<'_>,
    ) -> Result<Printed, Printed> {
        let (mut user, mut team) = (None, None);
        if let Some(name) = &self.user {
            user = Some(A::user_key(&person(actions, name).await?));
        }
        if let Some(route_key) = &self.tenant {
            team = Some(tenant(actions, route_key).await?);
        }
        let journal = || {
            let journal = user.iter().fold(actions.journal(), |it, key| it.by_user(key.clone()));
            team.iter().fold(journal, |it, key| it.in_tenant(key.clone()))
        };
        let as_json = |entries: &[JournalEntry], streams: &mut Streams<'_>| {
            entries.iter().try_for_each(|entry| {
                let line = serde_json::to_string(entry).map_err(Printed::failure)?;
                Printed::output(&line).send(streams.output)
            })
        };
        if let Some(last) = self.last.or((!self.json).then_some(IN_A_TABLE)) {
            let mut entries = journal().newest(last).await.map_err(Printed::failure)?;
            entries.reverse();
            return match self.json {
                true => as_json(&entries, streams).map(|()| Printed::nothing()),
                false => Ok(table(&entries, last)),
            };
        }
        let mut after = 0;
        loop {
            let page = journal().after(after).oldest(PAGE).await.map_err(Printed::failure)?;
            let Some(last) = page.last() else { return Ok(Printed::nothing()) };
            after = last.id();
            as_json(&page, streams)?;
        }
    }
}

fn table(entries: &[JournalEntry], asked_for: u32) -> Printed {
    let row = |entry: &JournalEntry| {
        let records: Vec<_> =
            entry.records().map(|(table, key)| format!("{table} {key}")).collect();
        let records = match records.split_at_checked(3) {
            Some((first, rest @ [_, ..])) => {
                format!("{} and {} more", first.join(", "), rest.len())
            }
            _ => records.join(", "),
        };
        [
            entry.at().to_rfc3339_opts(SecondsFormat::Secs, true),
            entry.action().to_owned(),
            entry.status().to_string(),
            format!(
                "{}{}",
                entry.surface(),
                match (entry.is_model_driven(), entry.is_confirmed()) {
                    (true, true) => " (a model, confirmed)",
                    (true, false) => " (a model)",
                    (false, _) => "",
                }
            ),
            one_line(entry.actor().unwrap_or("")),
            one_line(entry.tenant().unwrap_or("")),
            one_line(&records),
        ]
    };
    let header = ["When", "Action", "Status", "Surface", "Person", "Tenant", "Records"];
    let table = Printed::table(header, entries.iter().map(row));
    if entries.len() < asked_for as usize {
        return table;
    }
    table.and_message(&format!("These are the newest {asked_for}. --last and --json give more."))
}
