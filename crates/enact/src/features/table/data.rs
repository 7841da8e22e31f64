//! A table without its row type, which serializes to the JSON that every surface gets.

use std::collections::HashMap;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::cell::Cell;
use super::chart::Chart;
use super::column::{Column, ColumnType};
use crate::base::text::json_text::JsonText;
use crate::base::text::shorten::shortened;
use crate::base::translations::localizer::Localizer;

/// A table whose labels have been translated, and whose rows have been converted to cells.
#[derive(Clone, Debug)]
pub(crate) struct TableData {
    pub(crate) columns: Vec<LocalizedColumn>,
    /// The rows, each of which has one cell for each column.
    pub(crate) rows: Vec<Vec<Cell>>,
    /// Whether any rows were left out.
    pub(crate) truncated: bool,
    pub(crate) caption: Option<String>,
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
        };

        Self { columns: columns.iter().map(heading).collect(), rows, truncated, caption }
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

        let rows = self.rows.into_iter().map(cells).collect();
        Self { rows, columns: self.columns.into_iter().filter(is_listed).collect(), ..self }
    }

    /// Returns a copy of the first `rows` rows, with the text in each cell shortened to
    /// `characters` characters.
    pub(crate) fn excerpt(&self, rows: usize, characters: usize) -> Self {
        let shorten = |cell: &Cell| match cell {
            Cell::Text(text) => Cell::Text(shortened(text, characters)),
            other => other.clone(),
        };
        Self {
            columns: self.columns.clone(),
            rows: self
                .rows
                .iter()
                .take(rows)
                .map(|row| row.iter().map(shorten).collect())
                .collect(),
            truncated: self.truncated || self.rows.len() > rows,
            caption: self.caption.clone(),
        }
    }

    /// Parses the JSON output of a call that returned a table.
    pub(crate) fn from_json(json: &JsonText) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct TableJson<'a> {
            columns: Vec<LocalizedColumn>,
            #[serde(borrow)]
            rows: Vec<HashMap<String, &'a RawValue>>,
            truncated: bool,
            caption: Option<String>,
        }

        let TableJson { columns, rows, truncated, caption } = serde_json::from_str(json.get())?;
        let cells = |row: HashMap<String, &RawValue>| {
            let cell = |column: &LocalizedColumn| Cell::from_json(row.get(&column.key)?);
            columns.iter().map(|column| cell(column).unwrap_or(Cell::Null)).collect()
        };

        Ok(Self { rows: rows.into_iter().map(cells).collect(), columns, truncated, caption })
    }
}

impl LocalizedColumn {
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
        let rows: Vec<_> = self.rows.iter().map(|cells| KeyedRow(&self.columns, cells)).collect();

        let mut table = serializer.serialize_struct("Table", 5)?;
        table.serialize_field("columns", &self.columns)?;
        table.serialize_field("rows", &rows)?;
        table.serialize_field("truncated", &self.truncated)?;
        table.serialize_field("chart", &Chart::of(&self.columns, rows.len()))?;
        table.serialize_field("caption", &self.caption)?;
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
