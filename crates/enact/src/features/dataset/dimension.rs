use crate::base::text::key_pattern::as_a_label;
use crate::base::translations::sentence::Sentence;
use crate::db::source::Source;
use crate::features::table::column::{Column, Kind};

/// Something that a dataset's rows can be grouped and filtered by.
///
/// Each constructor takes the name that questions use, and then the column. A dataset has one
/// time, which is an [`instant`](Self::instant) or a [`date`](Self::date).
#[derive(Clone, Debug)]
#[must_use]
pub struct Dimension {
    pub(super) name: &'static str,
    pub(super) column: &'static str,
    pub(super) holds: Holds,
    pub(super) relation: Option<Relation>,
    pub(super) shown: Column,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Holds {
    Instants,
    Dates,
    Text,
    Choices(Vec<String>),
    Booleans,
}

#[derive(Clone, Debug)]
pub(super) struct Relation {
    pub(super) foreign_key: &'static str,
    pub(super) source: Source,
}

impl Dimension {
    /// The time, as moments in UTC. Each falls on the day that it was in the dataset's
    /// [zone](super::Outline::zone).
    ///
    /// On SQLite the column holds text: RFC 3339 in UTC, or `YYYY-MM-DD HH:MM:SS`.
    pub fn instant(name: &'static str, column: &'static str) -> Self {
        Self::new(name, column, Holds::Instants, Kind::Date)
    }

    /// The time, as plain dates, which no zone shifts.
    pub fn date(name: &'static str, column: &'static str) -> Self {
        Self::new(name, column, Holds::Dates, Kind::Date)
    }

    /// Any text. Two values are one group only if they are the same byte for byte.
    pub fn text(name: &'static str, column: &'static str) -> Self {
        Self::new(name, column, Holds::Text, Kind::Text)
    }

    /// Text with known values, as they are stored. Models are told them, and a filter takes no other.
    pub fn choice(
        name: &'static str,
        column: &'static str,
        values: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let values = values.into_iter().map(Into::into).collect();
        Self::new(name, column, Holds::Choices(values), Kind::Text)
    }

    /// True or false.
    pub fn boolean(name: &'static str, column: &'static str) -> Self {
        Self::new(name, column, Holds::Booleans, Kind::Boolean)
    }

    /// Reads the column from the row of `source` whose primary key is in `foreign_key`.
    ///
    /// A row outside that source's scope, such as another tenant's, reads as null.
    pub fn through(self, foreign_key: &'static str, source: Source) -> Self {
        Self { relation: Some(Relation { foreign_key, source }), ..self }
    }

    /// Like [`through`](Self::through), whichever tenant that row belongs to. The rest of its scope
    /// still applies.
    pub fn through_shared(self, foreign_key: &'static str, source: Source) -> Self {
        self.through(foreign_key, source.across_tenants())
    }

    /// The heading of its column. By default it is the name, as words.
    pub fn label(mut self, label: impl Into<Sentence>) -> Self {
        self.shown.label = label.into();
        self
    }

    /// Explains it to people and models.
    pub fn description(self, description: impl Into<Sentence>) -> Self {
        Self { shown: self.shown.description(description), ..self }
    }

    pub(super) fn is_the_time(&self) -> bool {
        matches!(self.holds, Holds::Instants | Holds::Dates)
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self.holds, Holds::Text | Holds::Choices(_))
    }

    fn new(name: &'static str, column: &'static str, holds: Holds, kind: Kind) -> Self {
        Self { name, column, holds, relation: None, shown: column_called(name, kind) }
    }
}

/// A column whose label is its name, as words.
pub(super) fn column_called(name: &'static str, kind: Kind) -> Column {
    Column::new(name, as_a_label(name).into(), kind)
}
