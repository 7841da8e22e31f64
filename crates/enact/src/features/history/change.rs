//! [`Change`], one row that one call has changed.

use enact_guard::Dialect;
use serde::Serialize;
use serde_json::{Map, Value};

use super::row_image::RowImage;
use super::store::ChangeRow;

use crate::base::error::Result;
use crate::core::journal::JournalEntry;
use crate::db::table_rules::TableRules;

/// One row that a call has inserted, updated or deleted, before and after that change.
///
/// A row is a JSON object with a field for each recorded column. A value is as the database stores it,
/// so a boolean is a number on SQLite and MySQL. Bytes are text such as `\x00ff`.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    id: i64,
    entry: JournalEntry,
    table: String,
    key: String,
    before: Option<Map<String, Value>>,
    after: Option<Map<String, Value>>,
    is_undone: bool,
}

impl Change {
    /// Returns the change's position in the history, which [`History::before`](super::History::before)
    /// takes.
    pub fn id(&self) -> i64 {
        self.id
    }

    /// Returns the journal entry of the call, which says who made it and whether a model did.
    ///
    /// The changes of a nested call belong to the outermost call in the same transaction and tenant.
    pub fn entry(&self) -> &JournalEntry {
        &self.entry
    }

    /// Returns the name of the row's table.
    pub fn table(&self) -> &str {
        &self.table
    }

    /// Returns the row's key as text. The parts of a key with several columns are joined with `, `.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Returns the row before the change, or `None` if the call inserted it.
    pub fn before(&self) -> Option<&Map<String, Value>> {
        self.before.as_ref()
    }

    /// Returns the row after the change, or `None` if the call deleted it.
    pub fn after(&self) -> Option<&Map<String, Value>> {
        self.after.as_ref()
    }

    /// Returns `true` if the call has been [undone](super::Undo).
    pub fn is_undone(&self) -> bool {
        self.is_undone
    }

    /// Converts a stored change. A column that the app has excluded since then is not shown.
    pub(super) fn new(
        row: ChangeRow,
        entry: JournalEntry,
        dialect: Dialect,
        rules: Option<&TableRules>,
    ) -> Result<Self> {
        let is_shown =
            |column: &str| !rules.is_some_and(|rules| rules.hides(&row.table_name, column));
        let to_json = |image: &str| RowImage::parse(image)?.to_json(dialect, is_shown);

        Ok(Self {
            id: row.id,
            is_undone: row.is_undone,
            entry,
            before: row.before_row.as_deref().map(to_json).transpose()?,
            after: row.after_row.as_deref().map(to_json).transpose()?,
            table: row.table_name,
            key: row.row_key,
        })
    }
}
