//! The committed record of what each action exposes, so that a wider exposure shows in review.

use std::collections::BTreeSet;
use std::{fs, io};

use serde_json::{Map, Value, json};

use crate::app::file_paths::FilePaths;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::checked_app::CheckedApp;
use crate::schema::json;

const VERSION: u64 = 1;

/// The sections of the file, each with the words that go before an item's name in a message. Every
/// section is always written, so that the file is the same whichever Cargo features are on.
const SECTIONS: [(&str, &str); 2] = [("actions", ""), ("agents", "the agent ")];

pub(crate) fn write<A: App>(checked: &CheckedApp<A>) -> io::Result<()> {
    fs::write(&FilePaths::of(checked).snapshot, format!("{:#}\n", current(checked)))
}

/// The snapshot of the app as it is now.
fn current<A: App>(checked: &CheckedApp<A>) -> Value {
    let mut snapshot = Map::from_iter([("version".to_owned(), json!(VERSION))]);
    snapshot.extend(SECTIONS.map(|(section, _)| (section.to_owned(), json!({}))));
    snapshot.insert("actions".to_owned(), actions(checked).into());

    for extension in checked.extensions.iter() {
        extension.record_exposure(&mut snapshot);
    }
    snapshot.into()
}

/// One sentence for each thing that was added, removed or changed since the snapshot.
pub(crate) fn differences<A: App>(checked: &CheckedApp<A>) -> Vec<String> {
    let path = FilePaths::of(checked).snapshot.display();
    let stored = match read(checked) {
        Ok(stored) => stored,
        Err(cause) => return vec![format!("The snapshot {path} {cause}. Run `check --update`.")],
    };
    let current = current(checked);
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

fn read<A: App>(checked: &CheckedApp<A>) -> Result<Value, String> {
    let bytes = fs::read(&FilePaths::of(checked).snapshot).map_err(|error| match error.kind() {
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
fn actions<A: App>(checked: &CheckedApp<A>) -> Map<String, Value> {
    checked.runtime.catalog.entries().map(|entry| (entry.name.to_string(), action(entry))).collect()
}

fn action<A: App>(entry: &CatalogEntry<A>) -> Value {
    let mut mounts = entry.mounts.clone();
    mounts.sort();
    let mut exposure = json!({
        "card": entry.hooks.card.is_some(),
        "effect": entry.effect.as_str(),
        "guests": entry.declaration.admits_guests,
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
