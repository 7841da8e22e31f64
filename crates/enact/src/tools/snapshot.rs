//! The committed record of what each action exposes, so that a wider exposure shows in review.

use std::collections::BTreeSet;
use std::{fs, io};

use serde_json::{Map, Value, json};

use crate::kernel::app::App;
use crate::kernel::catalog::Entry;
use crate::plan::Plan;
use crate::schema::json;

const VERSION: u64 = 1;

pub(crate) fn write<A: App>(plan: &Plan<A>) -> io::Result<()> {
    fs::write(
        &plan.snapshot,
        format!(
            "{:#}\n",
            json!({ "version": VERSION, "actions": actions(plan), "agents": agents(plan) })
        ),
    )
}

/// One sentence for each thing that was added, removed or changed since the snapshot.
pub(crate) fn differences<A: App>(plan: &Plan<A>) -> Vec<String> {
    let path = plan.snapshot.display();
    let stored = match read(plan) {
        Ok(stored) => stored,
        Err(cause) => return vec![format!("The snapshot {path} {cause}. Run `check --update`.")],
    };
    let changes = [
        changes("", &stored["actions"], &actions(plan)),
        changes("the agent ", &stored["agents"], &agents(plan)),
    ];
    changes
        .into_iter()
        .flatten()
        .map(|change| {
            format!("{change}. If that is meant, run `check --update` to record it in {path}.")
        })
        .collect()
}

fn changes(kind: &str, stored: &Value, current: &Map<String, Value>) -> Vec<String> {
    let removed = stored
        .as_object()
        .into_iter()
        .flat_map(Map::keys)
        .filter(|name| !current.contains_key(*name));
    let mut changes: Vec<String> =
        removed.map(|name| format!("{kind}`{name}` was removed")).collect();
    for (name, now) in current {
        let Some(before) = stored.get(name) else {
            changes.push(format!("{kind}`{name}` was added, as {now}"));
            continue;
        };
        let keys = [now, before].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
        let changed =
            keys.collect::<BTreeSet<_>>().into_iter().filter(|key| before[key] != now[key]);
        changes.extend(changed.map(|key| {
            format!("{kind}`{name}` changed its {key} from {} to {}", before[key], now[key])
        }));
    }
    changes
}

fn read<A: App>(plan: &Plan<A>) -> Result<Value, String> {
    let bytes = fs::read(&plan.snapshot).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => "does not exist".to_owned(),
        _ => format!("cannot be read ({error})"),
    })?;
    let text = json::text(&bytes).map_err(|_| "is not UTF-8")?;
    let stored: Value =
        serde_json::from_str(text).map_err(|error| format!("is not JSON ({error})"))?;
    let is_a_snapshot = stored["actions"].is_object() && stored["version"] == VERSION;
    is_a_snapshot.then_some(stored).ok_or_else(|| format!("is not a snapshot of version {VERSION}"))
}

/// The switches are left out: they can differ between machines, and only ever close.
fn actions<A: App>(plan: &Plan<A>) -> Map<String, Value> {
    plan.runtime.catalog.entries().map(|entry| (entry.name.to_string(), action(entry))).collect()
}

#[cfg(feature = "agents")]
fn agents<A: App>(plan: &Plan<A>) -> Map<String, Value> {
    plan.agents.exposure()
}

#[cfg(not(feature = "agents"))]
fn agents<A: App>(_: &Plan<A>) -> Map<String, Value> {
    Map::new()
}

fn action<A: App>(entry: &Entry<A>) -> Value {
    let mut mounts = entry.mounts.clone();
    mounts.sort();
    let mut exposure = json!({
        "card": entry.abilities.card.is_some(),
        "effect": entry.effect.as_str(),
        "guests": entry.declared.admits_guests,
        "mcp": entry.exposure.mcp.is_ok(),
        "mounts": mounts,
        "route": entry.exposure.route.is_ok(),
        "tenant_scoped": entry.tenant_scoped,
        "toolsets": entry.exposure.toolsets.iter().flatten().collect::<Vec<_>>(),
    });
    // Left out when there are none, so that a snapshot without this key is still current.
    if !entry.follow_ups.is_empty() {
        exposure["follow_ups"] = json!(*entry.follow_ups);
    }
    exposure
}
