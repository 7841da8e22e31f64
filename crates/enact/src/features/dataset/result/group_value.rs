//! The value of a dimension, as a statement returns it.

use crate::base::error::{Error, Result};
use crate::features::dataset::bounds::format_units;
use crate::features::dataset::definition::dimension::{Dimension, DimensionType};
use crate::features::dataset::errors::{definition_changed, too_large};
use crate::features::table::cell::{Cell, parse_integer};

/// The value that identifies a group. Values sort here as they do in the database.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum GroupValue {
    Text(String),
    /// 1 or 0 for a boolean, the index of a band, or a number in units of its last decimal place.
    Integer(i128),
}

impl GroupValue {
    /// Parses the text that a statement returned for a dimension that is not a time.
    pub(crate) fn parse(text: String, dimension: &Dimension) -> Result<Self> {
        if dimension.is_text() {
            return Ok(Self::Text(text));
        }

        parse_exact(&text, dimension.column, "dimension `decimals` or `currency`")
            .map(Self::Integer)
    }

    pub(crate) fn to_cell(&self, dimension: &Dimension) -> Result<Cell> {
        Ok(match *self {
            Self::Text(ref text) => Cell::text(text),
            Self::Integer(value) if dimension.value_type == DimensionType::Booleans => {
                Cell::Boolean(value == 1)
            }
            Self::Integer(units) if dimension.bands.is_empty() => {
                Cell::Number(format_units(units, dimension.format.places()))
            }
            Self::Integer(index) => {
                let band = dimension.bands.get(usize::try_from(index)?);
                Cell::text(&band.ok_or_else(definition_changed)?.label)
            }
        })
    }
}

/// Parses an integer that the database computed from `column`. If it has a fraction, the error tells
/// the app's author which `settings` to declare.
pub(crate) fn parse_exact(digits: &str, column: &str, settings: &str) -> Result<i128> {
    match parse_integer(digits) {
        // SQLite clamps a number that is too large to these limits, or continues with a float, so the
        // true value is unknown.
        Some(value) if value == i64::MAX.into() || value == i64::MIN.into() => Err(too_large()),
        None if digits.contains("e+") => Err(too_large()),
        Some(value) => Ok(value),
        None => Err(Error::other(format!(
            "the column `{column}` holds more than whole numbers. Give its {settings}"
        ))),
    }
}
