//! The settings of one tracked table.

use heck::ToSnakeCase;

use crate::core::id::{Record, short_name};
use crate::db::source::Source;

/// A column whose name contains one of these words, in any case, is taken for a secret.
pub(super) const SECRET_WORDS: [&str; 6] =
    ["password", "secret", "token", "api_key", "apikey", "private_key"];

/// A table whose changes are recorded, and the choice of its columns. Pass it to
/// [`Builder::track_table`](crate::Builder::track_table).
///
/// ```
/// use enact::history::TrackedTable;
/// use enact::prelude::*;
///
/// #[derive(Record)]
/// #[record(table = "bots", per_tenant = "team_id", open_to_members)]
/// struct Bot;
///
/// let bots = TrackedTable::of::<Bot>().exclude(["private_notes"]).include(["max_tokens"]);
///
/// // A join table has no record type, and its primary key has two columns.
/// let labels = TrackedTable::named("task_labels", ["task_id", "label_id"]);
/// ```
///
/// By default, every column is recorded except for secrets. A column counts as a secret if its name
/// contains `password`, `secret`, `token`, `api_key`, `apikey` or `private_key`.
///
/// A call cannot be undone if it has changed a column that is left out, or has deleted a row that had
/// a value in such a column.
#[derive(Clone, Debug)]
#[must_use]
pub struct TrackedTable {
    pub(super) name: &'static str,
    pub(super) key_columns: Vec<&'static str>,
    /// What a card calls one row, such as "task".
    pub(super) singular: String,
    /// The source of the record type, which says whose rows they are.
    pub(super) source: Option<Source>,
    pub(super) excluded: Vec<&'static str>,
    pub(super) included: Vec<&'static str>,
}

impl TrackedTable {
    /// Tracks the table of a record type.
    pub fn of<T: Record>() -> Self {
        let source = T::source();
        let singular = short_name::<T>().to_snake_case().replace('_', " ");
        let table = Self::named(source.table, [source.key_column]);
        Self { singular, source: Some(source), ..table }
    }

    /// Tracks the table `name`, whose rows are identified by `key_columns`.
    pub fn named(name: &'static str, key_columns: impl IntoIterator<Item = &'static str>) -> Self {
        Self {
            name,
            key_columns: key_columns.into_iter().collect(),
            singular: name.replace('_', " "),
            source: None,
            excluded: Vec::new(),
            included: Vec::new(),
        }
    }

    /// Leaves these columns out, so that their values are never stored in the history.
    #[doc(alias = "ignore", alias = "skip", alias = "redact")]
    pub fn exclude(mut self, columns: impl IntoIterator<Item = &'static str>) -> Self {
        self.excluded.extend(columns);
        self
    }

    /// Records these columns although their names suggest a secret, as `max_tokens` does.
    pub fn include(mut self, columns: impl IntoIterator<Item = &'static str>) -> Self {
        self.included.extend(columns);
        self
    }

    /// Returns whether the values of `column` are stored in the history.
    pub(super) fn records(&self, column: &str) -> bool {
        let lower_case = column.to_lowercase();
        let is_a_secret = SECRET_WORDS.iter().any(|word| lower_case.contains(word));

        !self.excluded.contains(&column) && (!is_a_secret || self.included.contains(&column))
    }

    /// Returns the reason why the table cannot be tracked with these settings, if there is one.
    pub(super) fn error(&self) -> Option<String> {
        if self.key_columns.is_empty() {
            return Some("it has no key column.".to_owned());
        }

        let column = self.key_columns.iter().find(|column| !self.records(column))?;
        Some(format!("its key column `{column}` is left out. Name that column with `include`."))
    }
}
