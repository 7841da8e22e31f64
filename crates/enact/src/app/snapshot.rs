//! The committed record of what each action exposes, so that a wider exposure shows in review.

use std::collections::BTreeSet;
use std::{fs, io};

use serde_json::{Map, Value, json};

use crate::app::file_paths::FilePaths;
use crate::core::app::App;
use crate::core::catalog::Entry;
use crate::core::checked_app::Plan;
use crate::schema::json;

const VERSION: u64 = 1;

/// The sections of the file, each with the words that go before an item's name in a message. Every
/// section is always written, so that the file is the same whichever Cargo features are on.
const SECTIONS: [(&str, &str); 2] = [("actions", ""), ("agents", "the agent ")];

pub(crate) fn write<A: App>(plan: &Plan<A>) -> io::Result<()> {
    fs::write(&FilePaths::of(plan).snapshot, format!("{:#}\n", current(plan)))
}

/// The snapshot of the app as it is now.
fn current<A: App>(plan: &Plan<A>) -> Value {
    let mut snapshot = Map::from_iter([("version".to_owned(), json!(VERSION))]);
    snapshot.extend(SECTIONS.map(|(section, _)| (section.to_owned(), json!({}))));
    snapshot.insert("actions".to_owned(), actions(plan).into());

    for extension in plan.extensions.iter() {
        extension.record_exposure(&mut snapshot);
    }
    snapshot.into()
}

/// One sentence for each thing that was added, removed or changed since the snapshot.
pub(crate) fn differences<A: App>(plan: &Plan<A>) -> Vec<String> {
    let path = FilePaths::of(plan).snapshot.display();
    let stored = match read(plan) {
        Ok(stored) => stored,
        Err(cause) => return vec![format!("The snapshot {path} {cause}. Run `check --update`.")],
    };
    let current = current(plan);
    let changes =
        SECTIONS.map(|(section, kind)| changes(kind, &stored[section], &current[section]));
    changes
        .into_iter()
        .flatten()
        .map(|change| {
            format!("{change}. If that is meant, run `check --update` to record it in {path}.")
        })
        .collect()
}

fn changes(kind: &str, stored: &Value, current: &Value) -> Vec<String> {
    let removed = stored
        .as_object()
        .into_iter()
        .flat_map(Map::keys)
        .filter(|name| current.get(name).is_none());
    let mut changes: Vec<String> =
        removed.map(|name| format!("{kind}`{name}` was removed")).collect();
    for (name, now) in current.as_object().into_iter().flatten() {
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
    let bytes = fs::read(&FilePaths::of(plan).snapshot).map_err(|error| match error.kind() {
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
