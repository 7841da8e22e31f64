//! Declares the columns of a table.

use serde::{Deserialize, Serialize};

use crate::base::translations::sentence::Sentence;

/// A column of a [`Table`](super::Table), with a key, a label and a type.
///
/// ```
/// use enact::table::Column;
///
/// let columns = vec![
///     Column::text("region", "Region"),
///     Column::money("revenue", "Revenue").currency("EUR").description("Sales before tax"),
/// ];
/// ```
///
/// The key is the serialized name of the row's field that fills the column. The label is plain
/// text, or a [`Sentence`], which is a message that your app translates.
///
/// A cell is null if the row's field is missing, or is an object or a list. A text column also
/// accepts numbers and booleans, and a numeric column also accepts a number in a string. Any other
/// value of the wrong type makes the call fail.
#[derive(Clone, Debug)]
#[must_use]
pub struct Column {
    pub(crate) key: String,
    pub(crate) label: Sentence,
    pub(crate) kind: ColumnType,
    pub(crate) description: Option<Sentence>,
    pub(crate) currency: Option<&'static str>,
    /// The unit of time that each value stands for, if the column names a dataset's time buckets.
    pub(crate) grain: Option<&'static str>,
    /// Whether the column's numbers identify a dataset's groups, and so are not figures to plot.
    pub(crate) is_dimension: bool,
}

/// The type of a column. Its lowercase name is the column's `type` in a table's JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ColumnType {
    Text,
    Integer,
    Number,
    Money,
    Percent,
    Duration,
    Date,
    DateTime,
    Boolean,
}

impl Column {
    /// Creates a column of text. Enact shortens each value to 1,000 characters.
    pub fn text(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), ColumnType::Text)
    }

    /// Creates a column of whole numbers.
    pub fn integer(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), ColumnType::Integer)
    }

    /// Creates a column of numbers that may have a fraction.
    pub fn number(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), ColumnType::Number)
    }

    /// Creates a column of amounts of money in major units, such as `12.50`.
    ///
    /// A decimal type that serializes as a string keeps all its digits.
    pub fn money(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), ColumnType::Money)
    }

    /// Creates a column of fractions that are shown as percentages, so `0.25` is shown as 25%.
    pub fn percent(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), ColumnType::Percent)
    }

    /// Creates a column of seconds that are shown as durations, so `5400` is shown as `1h 30m`.
    pub fn duration(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), ColumnType::Duration)
    }

    /// Creates a column of dates, such as `NaiveDate` values.
    pub fn date(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), ColumnType::Date)
    }

    /// Creates a column of timestamps in RFC 3339 format, such as `DateTime<Utc>` values.
    pub fn datetime(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), ColumnType::DateTime)
    }

    /// Creates a column of `true` or `false` values.
    pub fn boolean(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), ColumnType::Boolean)
    }

    /// Sets the text that explains the column to users and models.
    pub fn description(self, description: impl Into<Sentence>) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    /// Sets the currency of a [`money`](Self::money) column, as an ISO 4217 code such as `EUR`.
    pub fn currency(self, code: &'static str) -> Self {
        Self { currency: Some(code), ..self }
    }

    pub(crate) fn new(key: impl Into<String>, label: Sentence, kind: ColumnType) -> Self {
        Self {
            key: key.into(),
            label,
            kind,
            description: None,
            currency: None,
            grain: None,
            is_dimension: false,
        }
    }
}

impl ColumnType {
    pub(crate) fn is_numeric(self) -> bool {
        matches!(self, Self::Integer | Self::Number | Self::Money | Self::Percent | Self::Duration)
    }
}
