//! Suggests a chart for a table, from the types of its columns and its number of rows.

use serde::Serialize;

use super::column::ColumnType;
use super::data::LocalizedColumn;

/// The largest number of rows for which a bar chart is suggested.
const MAX_BARS: usize = 50;

/// The `chart` field of a table's JSON.
#[derive(Serialize)]
pub(super) struct Chart<'a> {
    /// The kind of chart: `metric`, `line`, `bar` or `none`.
    r#type: &'static str,
    /// The key of the column for the horizontal axis.
    x: Option<&'a str>,
    /// The keys of the columns to plot: the first numeric column, and every other column with the
    /// same type and currency.
    y: Vec<&'a str>,
}

impl<'a> Chart<'a> {
    /// Chooses the chart for a table with these columns and this number of rows.
    pub(super) fn of(columns: &'a [LocalizedColumn], rows: usize) -> Self {
        let none = Self { r#type: "none", x: None, y: Vec::new() };
        let (r#type, x, numbers) = match (columns, rows) {
            ([first, ..], 1) if first.holds_figures() => ("metric", None, columns),
            ([x, rest @ ..], 1..) if matches!(x.kind, ColumnType::Date | ColumnType::DateTime) => {
                ("line", Some(x), rest)
            }
            ([x, rest @ ..], 1..=MAX_BARS) if x.kind == ColumnType::Text || x.is_dimension => {
                ("bar", Some(x), rest)
            }
            _ => return none,
        };

        let unit = |column: &'a LocalizedColumn| (column.kind, &column.currency);
        match numbers.first() {
            Some(first) if numbers.iter().all(|column| column.holds_figures()) => {
                let same_unit = numbers.iter().filter(|column| unit(column) == unit(first));
                Self { r#type, x: x.map(|x| &*x.key), y: same_unit.map(|y| &*y.key).collect() }
            }
            _ => none,
        }
    }
}
