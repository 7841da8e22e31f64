//! A table without its row type, which serializes to the JSON that every surface gets.

use std::collections::HashMap;
use std::ops::Not;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::cell::Cell;
use super::chart::Chart;
use super::column::{Column, ColumnType};
use crate::base::text::json_text::JsonText;
use crate::base::text::shorten::shortened;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;

/// A table whose labels have been translated, and whose rows have been converted to cells.
///
/// Only a dataset sets the fields after `caption`, and the JSON has them only if they are set.
#[derive(Clone, Debug, Default)]
pub(crate) struct TableData {
    pub(crate) columns: Vec<LocalizedColumn>,
    /// The rows, each of which has one cell for each column.
    pub(crate) rows: Vec<Vec<Cell>>,
    /// Whether any rows were left out.
    pub(crate) truncated: bool,
    pub(crate) caption: Option<String>,
    /// The rows that combine all the groups outside the top groups.
    pub(crate) other: Option<Vec<Vec<Cell>>>,
    pub(crate) totals: Option<Vec<Cell>>,
    /// The cursor of the next page, if the table has pages. The inner value is `None` on the last one.
    pub(crate) next_cursor: Option<Option<String>>,
    pub(crate) unmatched: Vec<UnmatchedFilter>,
    pub(crate) drill_down: Option<DrillDownOffer>,
}

/// A text in a query's filter that no row has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct UnmatchedFilter {
    pub(crate) dimension: String,
    pub(crate) value: String,
    /// Values that contain the text.
    pub(crate) similar: Vec<String>,
    /// The same facts as a sentence in the caller's language.
    pub(crate) message: String,
}

/// Tells a page how to ask for the rows behind one of the table's cells.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DrillDownOffer {
    /// The query to which the page adds the cell.
    pub(crate) query: Value,
    /// The keys of the columns whose values identify a row.
    pub(crate) row: Vec<String>,
    /// The keys of the columns whose cells can be opened.
    pub(crate) columns: Vec<String>,
}

/// A column whose label and description have been translated into the caller's language.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LocalizedColumn {
    pub(crate) key: String,
    pub(crate) label: String,
    #[serde(rename = "type")]
    pub(crate) kind: ColumnType,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) currency: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) grain: Option<String>,
    #[serde(rename = "dimension", default, skip_serializing_if = "Not::not")]
    pub(crate) is_dimension: bool,
}

impl TableData {
    /// Creates a table, and translates the labels and descriptions of its columns.
    pub(crate) fn new(
        columns: &[Column],
        rows: Vec<Vec<Cell>>,
        truncated: bool,
        caption: Option<String>,
        localizer: &Localizer,
    ) -> Self {
        let heading = |column: &Column| LocalizedColumn {
            key: column.key.clone(),
            label: localizer.translate(&column.label),
            kind: column.kind,
            description: column
                .description
                .as_ref()
                .map(|description| localizer.translate(description)),
            currency: column.currency.map(str::to_owned),
            grain: column.grain.map(str::to_owned),
            is_dimension: column.is_dimension,
        };

        Self {
            columns: columns.iter().map(heading).collect(),
            rows,
            truncated,
            caption,
            ..Self::default()
        }
    }

    /// Returns the table with only the columns whose keys are in `keys`.
    pub(crate) fn retain_columns(self, keys: &[String]) -> Self {
        let is_listed = |column: &LocalizedColumn| keys.contains(&column.key);
        let cells = |row: Vec<Cell>| {
            row.into_iter()
                .zip(&self.columns)
                .filter(|(_, column)| is_listed(column))
                .map(|(cell, _)| cell)
                .collect()
        };

        Self {
            rows: self.rows.into_iter().map(cells).collect(),
            other: self.other.map(|rows| rows.into_iter().map(cells).collect()),
            totals: self.totals.map(cells),
            unmatched: self
                .unmatched
                .into_iter()
                .filter(|it| keys.contains(&it.dimension))
                .collect(),
            columns: self.columns.into_iter().filter(is_listed).collect(),
            ..self
        }
    }

    /// Returns what a model reads in place of a table that the user sees: the first `rows` rows, with
    /// the text in each cell shortened to `characters` characters.
    pub(crate) fn excerpt(&self, rows: usize, characters: usize) -> Self {
        let shorten = |cell: &Cell| match cell {
            Cell::Text(text) => Cell::Text(shortened(text, characters)),
            other => other.clone(),
        };
        let first_rows = |all: &Vec<Vec<Cell>>| {
            all.iter().take(rows).map(|row| row.iter().map(shorten).collect()).collect()
        };
        let shorten_similar = |filter: &UnmatchedFilter| UnmatchedFilter {
            similar: filter.similar.iter().map(|text| shortened(text, characters)).collect(),
            ..filter.clone()
        };
        let has_more_other_rows = self.other.as_ref().is_some_and(|other| other.len() > rows);

        Self {
            columns: self.columns.clone(),
            rows: first_rows(&self.rows),
            truncated: self.truncated || self.rows.len() > rows || has_more_other_rows,
            caption: self.caption.clone(),
            other: self.other.as_ref().map(first_rows),
            totals: self.totals.clone(),
            // The cursor leads past the rows that the excerpt leaves out.
            next_cursor: self.next_cursor.clone().filter(|_| self.rows.len() <= rows),
            unmatched: self.unmatched.iter().map(shorten_similar).collect(),
            drill_down: None,
        }
    }

    /// Returns whether a smaller `limit` would split the table into pages. A dataset's result that has
    /// time buckets is paged by whole groups, and one that has other rows is not paged at all.
    pub(crate) fn is_paged_by_limit(&self) -> bool {
        self.other.is_none() && self.columns.iter().all(|column| column.grain.is_none())
    }

    /// Returns the warning that a model must read before the table, if a filter matched nothing.
    pub(crate) fn warning_for_models(&self) -> Option<Sentence> {
        self.unmatched.first().map(|_| Sentence::built_in("enact-model-unmatched"))
    }

    /// Returns any other rows and then any totals, for formats that can only show them as further
    /// rows. Each has a label in place of a group's value.
    ///
    /// A table that has no column for a label has a single row, so its totals are left out.
    pub(crate) fn labelled_summary_rows(&self, localizer: &Localizer) -> Vec<Vec<Cell>> {
        let labelled = |row: &Vec<Cell>, message_id, is_for_label: fn(&LocalizedColumn) -> bool| {
            let index =
                self.columns.iter().position(|it| !it.holds_figures() && is_for_label(it))?;
            let mut row = row.clone();
            *row.get_mut(index)? = Cell::Text(localizer.message(message_id));
            Some(row)
        };

        let other = self.other.iter().flatten();
        let other = other.map(|row| labelled(row, "enact-table-other", |it| it.grain.is_none()));
        let totals = self.totals.iter().map(|row| labelled(row, "enact-table-total", |_| true));
        other.chain(totals).flatten().collect()
    }

    /// Parses the JSON output of a call that returned a table.
    pub(crate) fn from_json(json: &JsonText) -> serde_json::Result<Self> {
        type RowJson<'a> = HashMap<String, &'a RawValue>;

        #[derive(Deserialize)]
        struct TableJson<'a> {
            columns: Vec<LocalizedColumn>,
            #[serde(borrow)]
            rows: Vec<RowJson<'a>>,
            truncated: bool,
            caption: Option<String>,
            #[serde(borrow)]
            other: Option<Vec<RowJson<'a>>>,
            #[serde(borrow)]
            totals: Option<RowJson<'a>>,
            #[serde(default, deserialize_with = "even_if_null")]
            next_cursor: Option<Option<String>>,
            #[serde(default)]
            unmatched: Vec<UnmatchedFilter>,
            drill_down: Option<DrillDownOffer>,
        }

        let table: TableJson<'_> = serde_json::from_str(json.get())?;
        let cells = |row: RowJson<'_>| {
            let cell = |column: &LocalizedColumn| Cell::from_json(row.get(&column.key)?);
            table.columns.iter().map(|column| cell(column).unwrap_or(Cell::Null)).collect()
        };

        Ok(Self {
            rows: table.rows.into_iter().map(cells).collect(),
            truncated: table.truncated,
            caption: table.caption,
            other: table.other.map(|rows| rows.into_iter().map(cells).collect()),
            totals: table.totals.map(cells),
            next_cursor: table.next_cursor,
            unmatched: table.unmatched,
            drill_down: table.drill_down,
            columns: table.columns,
        })
    }
}

/// Deserializes a field that is present as `Some`, so that null differs from a missing field.
fn even_if_null<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(field).map(Some)
}

impl LocalizedColumn {
    /// Returns whether the column's numbers are figures, which a chart can plot.
    pub(super) fn holds_figures(&self) -> bool {
        self.kind.is_numeric() && !self.is_dimension
    }

    /// Returns the label followed by any currency, as in `Revenue (EUR)`, for formats that cannot
    /// show the currency separately.
    pub(crate) fn title(&self) -> String {
        match &self.currency {
            Some(currency) => format!("{} ({currency})", self.label),
            None => self.label.clone(),
        }
    }
}

impl Serialize for TableData {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let keyed = |cells| KeyedRow(&self.columns, cells);

        let optional_fields = [
            self.other.is_some(),
            self.totals.is_some(),
            self.next_cursor.is_some(),
            !self.unmatched.is_empty(),
            self.drill_down.is_some(),
        ];
        let field_count = 5 + optional_fields.into_iter().filter(|is_set| *is_set).count();

        let mut table = serializer.serialize_struct("Table", field_count)?;
        table.serialize_field("columns", &self.columns)?;
        table.serialize_field("rows", &Vec::from_iter(self.rows.iter().map(|it| keyed(it))))?;
        table.serialize_field("truncated", &self.truncated)?;
        table.serialize_field("chart", &Chart::of(&self.columns, self.rows.len()))?;
        table.serialize_field("caption", &self.caption)?;

        if let Some(other) = &self.other {
            table.serialize_field("other", &Vec::from_iter(other.iter().map(|it| keyed(it))))?;
        }
        if let Some(totals) = &self.totals {
            table.serialize_field("totals", &keyed(totals))?;
        }
        if let Some(next_cursor) = &self.next_cursor {
            table.serialize_field("next_cursor", next_cursor)?;
        }
        if !self.unmatched.is_empty() {
            table.serialize_field("unmatched", &self.unmatched)?;
        }
        if let Some(drill_down) = &self.drill_down {
            table.serialize_field("drill_down", drill_down)?;
        }
        table.end()
    }
}

/// A row that serializes as an object, with each cell under the key of its column.
struct KeyedRow<'a>(&'a [LocalizedColumn], &'a [Cell]);

impl Serialize for KeyedRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|column| &column.key).zip(self.1))
    }
}
