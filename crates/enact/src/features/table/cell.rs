//! One value of a table.

use chrono::{DateTime, NaiveDate};
use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::column::Kind;
use crate::base::text::shorten::shortened;

const MOST_CHARACTERS: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cell {
    Null,
    Boolean(bool),
    /// The digits of a JSON number, so that none is lost to a float.
    Number(String),
    Text(String),
}

impl Cell {
    pub(crate) fn text(text: &str) -> Self {
        Self::Text(shortened(text, MOST_CHARACTERS))
    }

    /// An object or a list is null, so that no undeclared key leaves in a cell.
    pub(super) fn read(json: &RawValue) -> Option<Self> {
        Some(match json.get().bytes().next()? {
            b'{' | b'[' | b'n' => Self::Null,
            b't' => Self::Boolean(true),
            b'f' => Self::Boolean(false),
            b'"' => Self::Text(serde_json::from_str(json.get()).ok()?),
            _ => Self::Number(json.get().to_owned()),
        })
    }

    /// This value as a column of that kind holds it, if it can.
    pub(super) fn fit(self, kind: Kind) -> Option<Self> {
        let fits = match (kind, &self) {
            (_, Self::Null) | (Kind::Boolean, Self::Boolean(_)) => true,
            (Kind::Text, Self::Text(text) | Self::Number(text)) => return Some(Self::text(text)),
            (Kind::Text, Self::Boolean(value)) => return Some(Self::Text(value.to_string())),
            (_, Self::Text(digits)) if kind.is_numeric() => {
                let number = Self::read(serde_json::from_str(digits).ok()?)?;
                return matches!(number, Self::Number(_)).then(|| number.fit(kind))?;
            }
            (Kind::Integer, Self::Number(digits)) => {
                return whole(digits).map(|whole| Self::Number(whole.to_string()));
            }
            (_, Self::Number(_)) => kind.is_numeric(),
            (Kind::Date, Self::Text(text)) => {
                return Some(Self::Text(text.parse::<NaiveDate>().ok()?.to_string()));
            }
            (Kind::DateTime, Self::Text(text)) => DateTime::parse_from_rfc3339(text).is_ok(),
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

/// The integer that `12` or `12.00` is.
pub(crate) fn whole(digits: &str) -> Option<i128> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}
