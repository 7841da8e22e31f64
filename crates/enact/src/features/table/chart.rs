//! The chart that a table's shape suggests.

use serde::Serialize;

use super::column::Kind;
use super::data::Heading;

const MOST_BARS: usize = 50;

#[derive(Serialize)]
pub(super) struct Chart<'a> {
    r#type: &'static str,
    x: Option<&'a str>,
    y: Vec<&'a str>,
}

impl<'a> Chart<'a> {
    pub(super) fn of(columns: &'a [Heading], rows: usize) -> Self {
        let none = Self { r#type: "none", x: None, y: Vec::new() };
        let (r#type, x, numbers) = match (columns, rows) {
            ([first, ..], 1) if first.kind.is_numeric() => ("metric", None, columns),
            ([x, rest @ ..], 1..) if matches!(x.kind, Kind::Date | Kind::DateTime) => {
                ("line", Some(x), rest)
            }
            ([x, rest @ ..], 1..=MOST_BARS) if x.kind == Kind::Text => ("bar", Some(x), rest),
            _ => return none,
        };
        let unit = |column: &'a Heading| (column.kind, &column.currency);
        match numbers.first() {
            Some(first) if numbers.iter().all(|column| column.kind.is_numeric()) => {
                let alike = numbers.iter().filter(|column| unit(column) == unit(first));
                Self { r#type, x: x.map(|x| &*x.key), y: alike.map(|y| &*y.key).collect() }
            }
            _ => none,
        }
    }
}
