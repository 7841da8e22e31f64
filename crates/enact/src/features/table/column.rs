use serde::{Deserialize, Serialize};

use crate::base::translations::sentence::Sentence;

/// A column of a [`Table`](super::Table): the field that fills it, its label and its type.
///
/// A label is plain text, or a [`Sentence`] that the app translates. A field that is missing, or
/// holds an object or a list, is null. Any other value of the wrong type fails the call.
#[derive(Clone, Debug)]
#[must_use]
pub struct Column {
    pub(crate) key: String,
    pub(crate) label: Sentence,
    pub(crate) kind: Kind,
    pub(crate) description: Option<Sentence>,
    pub(crate) currency: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Text,
    Integer,
    Number,
    Money,
    Percent,
    Date,
    DateTime,
    Boolean,
}

impl Column {
    /// Text, which is cut to 1,000 characters.
    pub fn text(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), Kind::Text)
    }

    /// Whole numbers.
    pub fn integer(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), Kind::Integer)
    }

    /// Any numbers.
    pub fn number(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), Kind::Number)
    }

    /// Amounts in major units, such as `12.50`. A decimal type that serialises as text keeps every
    /// digit.
    pub fn money(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), Kind::Money)
    }

    /// Fractions, which are drawn as percentages: `0.25` is 25%.
    pub fn percent(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), Kind::Percent)
    }

    /// Dates, such as a `NaiveDate`.
    pub fn date(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), Kind::Date)
    }

    /// Moments in RFC 3339, such as a `DateTime<Utc>`.
    pub fn datetime(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), Kind::DateTime)
    }

    /// True or false.
    pub fn boolean(key: &'static str, label: impl Into<Sentence>) -> Self {
        Self::new(key, label.into(), Kind::Boolean)
    }

    /// Explains the column to people and models.
    pub fn description(self, description: impl Into<Sentence>) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    /// The ISO 4217 code of a column of money, such as `EUR`.
    pub fn currency(self, code: &'static str) -> Self {
        Self { currency: Some(code), ..self }
    }

    pub(crate) fn new(key: impl Into<String>, label: Sentence, kind: Kind) -> Self {
        Self { key: key.into(), label, kind, description: None, currency: None }
    }
}

impl Kind {
    pub(crate) fn is_numeric(self) -> bool {
        matches!(self, Self::Integer | Self::Number | Self::Money | Self::Percent)
    }
}
