//! Dimensions, which are the columns by which a dataset's rows can be grouped and filtered.

use crate::base::text::key_pattern::to_label;
use crate::base::translations::sentence::Sentence;
use crate::db::source::Source;
use crate::features::table::column::{Column, ColumnType};

/// A column by which a caller can group and filter a dataset's rows.
///
/// ```
/// use enact::Source;
/// use enact::dataset::Dimension;
///
/// let created = Dimension::instant("created", "created_at");
/// let status = Dimension::choice("status", "status", ["todo", "doing", "done"]);
///
/// // The name of the project that the row's `project_id` points at.
/// let projects = Source::per_tenant("projects", "team_id");
/// let project = Dimension::text("project", "name").through("project_id", projects);
/// ```
///
/// Each constructor takes the name that queries use, and then the name of the SQL column. A dataset
/// must have exactly one time dimension, which is an [`instant`](Self::instant) or a
/// [`date`](Self::date).
#[doc(alias = "group_by")]
#[derive(Clone, Debug)]
#[must_use]
pub struct Dimension {
    /// The name that queries use.
    pub(super) name: &'static str,
    /// The name of the SQL column.
    pub(super) column: &'static str,
    pub(super) value_type: DimensionType,
    /// The related table that has the column, if the column is not in the dataset's own table.
    pub(super) relation: Option<Relation>,
    /// The dimension's column in the result.
    pub(super) result_column: Column,
}

/// The type of the values in a dimension's column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum DimensionType {
    Instants,
    Dates,
    Text,
    /// Text with these possible values.
    Choices(Vec<String>),
    Booleans,
}

/// A related table, and the column of the dataset's table that points at its rows.
#[derive(Clone, Debug)]
pub(super) struct Relation {
    pub(super) foreign_key: &'static str,
    pub(super) source: Source,
}

impl Dimension {
    /// Creates a time dimension from a column of timestamps in UTC. Each row counts towards the day
    /// on which its timestamp falls in the dataset's [time zone](super::Outline::zone).
    ///
    /// On SQLite, the column must contain text in UTC, either in RFC 3339 format or as
    /// `YYYY-MM-DD HH:MM:SS`.
    #[doc(alias = "timestamp", alias = "datetime")]
    pub fn instant(name: &'static str, column: &'static str) -> Self {
        Self::new(name, column, DimensionType::Instants, ColumnType::Date)
    }

    /// Creates a time dimension from a column of plain dates. The dataset's time zone does not
    /// shift these dates.
    pub fn date(name: &'static str, column: &'static str) -> Self {
        Self::new(name, column, DimensionType::Dates, ColumnType::Date)
    }

    /// Creates a dimension from a column of text. Two values are in the same group only if their
    /// bytes are identical.
    pub fn text(name: &'static str, column: &'static str) -> Self {
        Self::new(name, column, DimensionType::Text, ColumnType::Text)
    }

    /// Creates a dimension from a column of text with a known set of values.
    ///
    /// Give the `values` as they are stored. Enact lists them for models, and rejects a filter on
    /// any other value.
    #[doc(alias = "enum")]
    pub fn choice(
        name: &'static str,
        column: &'static str,
        values: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let values = values.into_iter().map(Into::into).collect();
        Self::new(name, column, DimensionType::Choices(values), ColumnType::Text)
    }

    /// Creates a dimension from a column of `true` or `false` values.
    pub fn boolean(name: &'static str, column: &'static str) -> Self {
        Self::new(name, column, DimensionType::Booleans, ColumnType::Boolean)
    }

    /// Reads the dimension's column from a related table. Enact uses the row of `source` whose
    /// primary key equals the dataset's `foreign_key` column.
    ///
    /// If that row is outside the scope of `source`, for example because it belongs to another
    /// tenant, the dimension's value is null.
    #[doc(alias = "join", alias = "relation")]
    pub fn through(self, foreign_key: &'static str, source: Source) -> Self {
        Self { relation: Some(Relation { foreign_key, source }), ..self }
    }

    /// Reads the dimension's column from a related table, like [`through`](Self::through),
    /// whichever tenant the related row belongs to. The other conditions of `source` still apply.
    pub fn through_shared(self, foreign_key: &'static str, source: Source) -> Self {
        self.through(foreign_key, source.across_tenants())
    }

    /// Sets the heading of the dimension's column in the result. The default is the dimension's
    /// name, written as words.
    pub fn label(mut self, label: impl Into<Sentence>) -> Self {
        self.result_column.label = label.into();
        self
    }

    /// Sets the text that explains the dimension to users and models.
    pub fn description(self, description: impl Into<Sentence>) -> Self {
        Self { result_column: self.result_column.description(description), ..self }
    }

    pub(super) fn is_time(&self) -> bool {
        matches!(self.value_type, DimensionType::Instants | DimensionType::Dates)
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self.value_type, DimensionType::Text | DimensionType::Choices(_))
    }

    fn new(
        name: &'static str,
        column: &'static str,
        value_type: DimensionType,
        kind: ColumnType,
    ) -> Self {
        Self { name, column, value_type, relation: None, result_column: default_column(name, kind) }
    }
}

/// Returns a result column whose key is `name`, and whose label is that name written as words.
pub(super) fn default_column(name: &'static str, kind: ColumnType) -> Column {
    Column::new(name, to_label(name).into(), kind)
}
