//! Counts the rows that a call has changed, for a limit or for a card.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::store::ChangeOutline;
use super::tracked_table::TrackedTable;
use crate::base::translations::sentence::Sentence;
use crate::core::change_log::ChangeSummary;

/// The most changes that are counted. A call that has more is past every limit.
pub(super) const MAX_COUNTED_CHANGES: u32 = 100_000;

/// What a call has done to one row in the end. A card lists the kinds in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
enum Kind {
    Delete,
    Update,
    Insert,
}

/// Summarizes `changes`, which are in the order in which they were made.
pub(super) fn summarize(changes: &[ChangeOutline], tables: &[TrackedTable]) -> ChangeSummary {
    if changes.len() > MAX_COUNTED_CHANGES as usize {
        return ChangeSummary { rows: None, lines: Vec::new(), digest: String::new() };
    }

    // Whether each row existed before its first change, and whether it exists after its last.
    let mut existence = BTreeMap::<(&str, &str), (bool, bool)>::new();
    for change in changes {
        let row = existence.entry((&change.table_name, &change.row_key));
        row.or_insert((change.before_length.is_some(), false)).1 = change.after_length.is_some();
    }

    // The tables are in the order in which the app has tracked them.
    let position = |name: &str| tables.iter().position(|table| table.name == name);
    let mut groups = BTreeMap::<(Kind, Option<usize>, &str), Vec<&str>>::new();
    for ((table, key), existence) in existence {
        let (kind, key) = match existence {
            (true, false) => (Kind::Delete, key),
            (true, true) => (Kind::Update, key),
            // A new row gets another key each time that the handler runs.
            (false, true) => (Kind::Insert, ""),
            (false, false) => continue,
        };
        groups.entry((kind, position(table), table)).or_default().push(key);
    }

    let mut digest = Sha256::new();
    let mut lines = Vec::new();
    for ((kind, position, table), keys) in &groups {
        digest.update(json!([kind, table, keys]).to_string());

        let noun = match position.and_then(|position| tables.get(position)) {
            Some(table) if keys.len() == 1 => table.singular.clone(),
            _ => table.replace('_', " "),
        };
        let id = match kind {
            Kind::Delete => "enact-changes-delete",
            Kind::Update => "enact-changes-update",
            Kind::Insert => "enact-changes-insert",
        };
        lines.push(Sentence::built_in(id).with("count", keys.len()).with("rows", noun));
    }

    let rows = groups.values().map(Vec::len).sum::<usize>().try_into().ok();
    ChangeSummary { rows, lines, digest: hex::encode(digest.finalize()) }
}
