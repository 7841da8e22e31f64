//! The copy of a row that the history stores, which is a JSON object with a field for each column.
//!
//! On PostgreSQL, it is what `to_jsonb` returns. On the other engines, a value that JSON cannot hold
//! exactly is an object with one field:
//!
//! | Value | JSON |
//! |---|---|
//! | Bytes | `{"hex": "00FF"}` |
//! | A floating-point number | `{"float": "1.5e0"}` |
//! | One of MySQL's decimals | `{"decimal": "1.50"}` |
//!
//! This is a stored format.

use std::collections::BTreeMap;

use enact_guard::Dialect;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::tracked_table::TrackedTable;
use crate::base::error::Result;
use crate::db::introspection::{Column, TableDefinition};
use crate::db::sql_text::{identifier, literal};

/// One row. Each value stays JSON text, so that no number is rounded.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct RowImage(BTreeMap<String, Box<RawValue>>);

/// One value of a row from SQLite or MySQL.
#[derive(Deserialize)]
#[serde(untagged)]
enum Cell {
    Null,
    Integer(i64),
    Unsigned(u64),
    Text(String),
    Bytes { hex: String },
    Float { float: String },
    Decimal { decimal: String },
}

impl RowImage {
    pub(super) fn parse(json: &str) -> Result<Self> {
        Ok(serde_json::from_str(json)?)
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Returns the JSON text of a column's value.
    pub(super) fn get(&self, column: &str) -> Option<&str> {
        self.0.get(column).map(|value| value.get())
    }

    /// Returns the columns of this row that `other` has too, but with another value.
    pub(super) fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> {
        let differs = |name: &&str| other.get(name).is_some_and(|it| Some(it) != self.get(name));
        self.columns().filter(differs)
    }

    /// Splits the row into the columns whose values are null or may contain a JSON object, and the other
    /// columns.
    pub(super) fn split_off_objects_and_nulls(&self) -> (Self, Self) {
        let is_split_off =
            |json: &str| json == "null" || (!json.starts_with('"') && json.contains('{'));

        let columns = self.0.clone().into_iter();
        let (objects_and_nulls, others) = columns.partition(|(_, value)| is_split_off(value.get()));
        (Self(objects_and_nulls), Self(others))
    }

    /// Returns this row with the values of `other` in place of its own.
    pub(super) fn overlaid_with(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// Returns a column's value as a parameter for SQLite or MySQL.
    pub(super) fn parameter(&self, column: &str) -> Result<sea_query::Value> {
        Ok(match serde_json::from_str(self.get(column).unwrap_or("null"))? {
            Cell::Null => sea_query::Value::String(None),
            Cell::Integer(number) => number.into(),
            Cell::Unsigned(number) => number.into(),
            Cell::Text(text) | Cell::Decimal { decimal: text } => text.into(),
            Cell::Bytes { hex } => hex::decode(hex)?.into(),
            Cell::Float { float } => float.parse::<f64>()?.into(),
        })
    }

    /// Converts the row to plain JSON for the app, without the columns that `keeps` rejects.
    pub(super) fn to_json(
        &self,
        dialect: Dialect,
        keeps: impl Fn(&str) -> bool,
    ) -> Result<Map<String, Value>> {
        let to_value = |json: &str| -> Result<Value> {
            Ok(match serde_json::from_str(json) {
                _ if dialect == Dialect::Postgres => serde_json::from_str(json)?,
                Ok(Cell::Bytes { hex }) => format!("\\x{}", hex.to_lowercase()).into(),
                // JSON has no number for infinity, so that stays text.
                Ok(Cell::Float { float: text } | Cell::Decimal { decimal: text }) => {
                    serde_json::from_str(&text).unwrap_or(Value::String(text))
                }
                _ => serde_json::from_str(json)?,
            })
        };

        let columns = self.0.iter().filter(|(name, _)| keeps(name));
        columns.map(|(name, value)| Ok((name.clone(), to_value(value.get())?))).collect()
    }
}

/// Returns the SQL with which SQLite or MySQL makes the image of `row`, which is a table's name or a
/// trigger's `OLD` or `NEW`.
pub(super) fn image_sql(
    dialect: Dialect,
    table: &TrackedTable,
    definition: &TableDefinition,
    row: &str,
) -> String {
    let columns = definition.columns.iter().filter(|column| table.records(&column.name));
    let fields = columns.map(|column| {
        let value = format!("{row}.{}", identifier(dialect, &column.name));
        let value = match dialect {
            Dialect::Sqlite => sqlite_cell(&value),
            _ => mysql_cell(&value, column),
        };
        format!("{}, {value}", literal(dialect, &column.name))
    });
    format!("json_object({})", fields.collect::<Vec<_>>().join(",\n        "))
}

/// Any column of SQLite can hold any type. Appending to text keeps SQLite from treating the result of
/// a JSON function as JSON.
fn sqlite_cell(value: &str) -> String {
    format!(
        "CASE typeof({value}) WHEN 'text' THEN {value} || '' \
         WHEN 'blob' THEN json_object('hex', hex({value})) \
         WHEN 'real' THEN json_object('float', printf('%!.17e', {value})) ELSE {value} END"
    )
}

fn mysql_cell(value: &str, column: &Column) -> String {
    let tagged = |tag: &str, text: String| {
        format!("IF({value} IS NULL, NULL, json_object('{tag}', {text}))")
    };

    match column.data_type.as_str() {
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year" | "bit" => {
            format!("{value} + 0")
        }
        "decimal" => tagged("decimal", format!("CAST({value} + 0 AS CHAR)")),
        // The server prints only six digits of a `FLOAT`, but all that matter of a `DOUBLE`.
        "float" | "double" => tagged("float", format!("CAST(CAST({value} AS DOUBLE) AS CHAR)")),
        name if is_binary_type(name) => tagged("hex", format!("HEX({value})")),
        // Going through bytes keeps the server from embedding the value of a JSON column as JSON.
        _ => format!("CONVERT(UNHEX(HEX(CONVERT({value} USING utf8mb4))) USING utf8mb4)"),
    }
}

fn is_binary_type(name: &str) -> bool {
    let endings = ["binary", "blob", "geometry", "point", "linestring", "polygon", "collection"];
    name == "vector" || endings.iter().any(|ending| name.ends_with(ending))
}
