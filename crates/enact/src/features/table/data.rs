//! A table in the one shape that every surface gets.

use std::collections::HashMap;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use super::cell::Cell;
use super::chart::Chart;
use super::column::{Column, Kind};
use crate::base::text::json_text::JsonText;
use crate::base::text::shorten::shortened;
use crate::base::translations::localizer::Localizer;

#[derive(Clone, Debug)]
pub(crate) struct TableData {
    pub(crate) columns: Vec<Heading>,
    /// Each has one cell for each column.
    pub(crate) rows: Vec<Vec<Cell>>,
    pub(crate) truncated: bool,
    pub(crate) caption: Option<String>,
}

/// A column in the caller's language.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Heading {
    pub(crate) key: String,
    pub(crate) label: String,
    #[serde(rename = "type")]
    pub(crate) kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) currency: Option<String>,
}

impl TableData {
    pub(crate) fn new(
        columns: &[Column],
        rows: Vec<Vec<Cell>>,
        truncated: bool,
        caption: Option<String>,
        localizer: &Localizer,
    ) -> Self {
        let heading = |column: &Column| Heading {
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

    /// The same table under those of its columns whose keys are listed.
    pub(crate) fn only(self, keys: &[String]) -> Self {
        let is_kept = |column: &Heading| keys.contains(&column.key);
        let cells = |row: Vec<Cell>| {
            row.into_iter()
                .zip(&self.columns)
                .filter(|(_, it)| is_kept(it))
                .map(|(cell, _)| cell)
                .collect()
        };
        let rows = self.rows.into_iter().map(cells).collect();
        Self { rows, columns: self.columns.into_iter().filter(is_kept).collect(), ..self }
    }

    /// Its first rows, with each text cut short.
    pub(crate) fn excerpt(&self, rows: usize, characters: usize) -> Self {
        let short = |cell: &Cell| match cell {
            Cell::Text(text) => Cell::Text(shortened(text, characters)),
            other => other.clone(),
        };
        Self {
            columns: self.columns.clone(),
            rows: self.rows.iter().take(rows).map(|row| row.iter().map(short).collect()).collect(),
            truncated: self.truncated || self.rows.len() > rows,
            caption: self.caption.clone(),
        }
    }

    /// The table that a call's output is.
    pub(crate) fn read(json: &JsonText) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Sent<'a> {
            columns: Vec<Heading>,
            #[serde(borrow)]
            rows: Vec<HashMap<String, &'a RawValue>>,
            truncated: bool,
            caption: Option<String>,
        }
        let Sent { columns, rows, truncated, caption } = serde_json::from_str(json.get())?;
        let cells = |row: HashMap<String, &RawValue>| {
            let cell = |column: &Heading| Cell::read(row.get(&column.key)?);
            columns.iter().map(|column| cell(column).unwrap_or(Cell::Null)).collect()
        };
        Ok(Self { rows: rows.into_iter().map(cells).collect(), columns, truncated, caption })
    }
}

impl Heading {
    /// The label, for a place that cannot show the currency apart.
    pub(crate) fn title(&self) -> String {
        match &self.currency {
            Some(currency) => format!("{} ({currency})", self.label),
            None => self.label.clone(),
        }
    }
}

impl Serialize for TableData {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rows: Vec<_> = self.rows.iter().map(|cells| Keyed(&self.columns, cells)).collect();
        let mut table = serializer.serialize_struct("Table", 5)?;
        table.serialize_field("columns", &self.columns)?;
        table.serialize_field("rows", &rows)?;
        table.serialize_field("truncated", &self.truncated)?;
        table.serialize_field("chart", &Chart::of(&self.columns, rows.len()))?;
        table.serialize_field("caption", &self.caption)?;
        table.end()
    }
}

struct Keyed<'a>(&'a [Heading], &'a [Cell]);

impl Serialize for Keyed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|column| &column.key).zip(self.1))
    }
}
