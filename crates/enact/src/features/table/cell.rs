//! One value in a table, and its conversion to the type of its column.

use chrono::{DateTime, NaiveDate};
use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::column::ColumnType;
use crate::base::text::shorten::shortened;

/// The length to which the text in a cell is shortened.
pub(crate) const MAX_TEXT_CHARACTERS: usize = 1_000;

/// One value in a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cell {
    Null,
    Boolean(bool),
    /// A JSON number, stored as text so that no digit is lost by converting it to a float.
    Number(String),
    Text(String),
}

impl Cell {
    /// Creates a text cell, and shortens the text if it is too long.
    pub(crate) fn text(text: &str) -> Self {
        Self::Text(shortened(text, MAX_TEXT_CHARACTERS))
    }

    /// Converts a JSON value to a cell. An object or a list becomes null, so that a cell cannot
    /// reveal keys that the table does not declare.
    pub(super) fn from_json(json: &RawValue) -> Option<Self> {
        Some(match json.get().bytes().next()? {
            b'{' | b'[' | b'n' => Self::Null,
            b't' => Self::Boolean(true),
            b'f' => Self::Boolean(false),
            b'"' => Self::Text(serde_json::from_str(json.get()).ok()?),
            _ => Self::Number(json.get().to_owned()),
        })
    }

    /// Converts this cell to a column's type, or returns `None` if the value is not of that type.
    pub(super) fn convert_to(self, kind: ColumnType) -> Option<Self> {
        let fits = match (kind, &self) {
            (_, Self::Null) | (ColumnType::Boolean, Self::Boolean(_)) => true,
            (ColumnType::Text, Self::Text(text) | Self::Number(text)) => {
                return Some(Self::text(text));
            }
            (ColumnType::Text, Self::Boolean(value)) => return Some(Self::Text(value.to_string())),
            // Decimal types serialize their digits as a string.
            (_, Self::Text(digits)) if kind.is_numeric() => {
                let number = Self::from_json(serde_json::from_str(digits).ok()?)?;
                return matches!(number, Self::Number(_)).then(|| number.convert_to(kind))?;
            }
            (ColumnType::Integer, Self::Number(digits)) => {
                return parse_integer(digits).map(|integer| Self::Number(integer.to_string()));
            }
            (_, Self::Number(_)) => kind.is_numeric(),
            (ColumnType::Date, Self::Text(text)) => {
                return Some(Self::Text(text.parse::<NaiveDate>().ok()?.to_string()));
            }
            (ColumnType::DateTime, Self::Text(text)) => DateTime::parse_from_rfc3339(text).is_ok(),
            _ => false,
        };

        fits.then_some(self)
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Boolean(value) => serializer.serialize_bool(*value),
            Self::Number(digits) => serde_json::from_str::<&RawValue>(digits)
                .map_err(S::Error::custom)?
                .serialize(serializer),
            Self::Text(text) => serializer.serialize_str(text),
        }
    }
}

/// Parses an integer that may have a fraction of zeros, such as `12` or `12.00`.
pub(crate) fn parse_integer(digits: &str) -> Option<i128> {
    let (integer, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    integer.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}
