//! Dimensions, which are the columns by which a dataset's rows can be grouped and filtered.

use std::ops::{Bound, RangeBounds};

use super::number_format::NumberFormat;
use crate::base::text::key_pattern::to_label;
use crate::base::translations::sentence::Sentence;
use crate::db::source::Source;
use crate::features::dataset::bounds::{Bounds, Comparison, Decimal};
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
/// Each constructor takes the name that queries use, and then the name of the SQL column.
///
/// An [`instant`](Self::instant) or a [`date`](Self::date) is a time dimension, to which a query's
/// period applies. If a dataset has several, a query picks one, and the default is the first. If it
/// has none, its queries have no period.
#[doc(alias = "group_by")]
#[derive(Clone, Debug)]
#[must_use]
pub struct Dimension {
    /// The name that queries use.
    pub(crate) name: &'static str,
    /// The name of the SQL column.
    pub(crate) column: &'static str,
    pub(crate) value_type: DimensionType,
    /// The related table that has the column, if the column is not in the dataset's own table.
    pub(crate) relation: Option<Relation>,
    /// The format of a number dimension.
    pub(crate) format: NumberFormat,
    /// The bands of a number dimension, which may have none.
    pub(crate) bands: Vec<Band>,
    pub(crate) is_only_for_drill_down: bool,
    /// The dimension's column in the result. [`column`](Self::column) completes its type.
    result_column: Column,
}

/// The type of the values in a dimension's column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum DimensionType {
    Instants,
    Dates,
    Text,
    /// Text with these possible values.
    Choices(Vec<String>),
    Booleans,
    Numbers,
}

/// A named range of a number dimension.
#[derive(Clone, Debug)]
pub(crate) struct Band {
    pub(crate) label: String,
    /// The ends of the range, or `None` if one of them has too many digits.
    pub(crate) bounds: Option<Bounds>,
}

/// A related table, and the column of the dataset's table that points at its rows.
#[derive(Clone, Debug)]
pub(crate) struct Relation {
    pub(crate) foreign_key: &'static str,
    pub(crate) source: Source,
}

impl Dimension {
    /// Creates a time dimension from a column of timestamps in UTC. Each row counts towards the day
    /// on which its timestamp falls in the dataset's [time zone](super::outline::Outline::zone).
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

    /// Creates a dimension from a column of numbers, which a query can filter by range.
    ///
    /// The dimension has one group for each value, unless you declare [bands](Self::band). The column
    /// must contain whole numbers, unless you call [`decimals`](Self::decimals) or
    /// [`currency`](Self::currency).
    #[doc(alias = "numeric", alias = "integer")]
    pub fn number(name: &'static str, column: &'static str) -> Self {
        Self::new(name, column, DimensionType::Numbers, ColumnType::Number)
    }

    /// Adds a band to a [`number`](Self::number) dimension. The numbers in `range` then form one
    /// group, which is called `label`.
    ///
    /// ```
    /// use enact::dataset::Dimension;
    ///
    /// let size = Dimension::number("size", "points")
    ///     .band("small", ..3)
    ///     .band("medium", 3..8)
    ///     .band("large", 8..);
    /// ```
    ///
    /// Bands may not overlap, and they sort in the order in which you add them. A number that is in
    /// no band belongs to the null group.
    #[doc(alias = "bin", alias = "bucket", alias = "histogram")]
    pub fn band<N: Into<f64> + Copy>(
        mut self,
        label: impl Into<String>,
        range: impl RangeBounds<N>,
    ) -> Self {
        let end = |bound: Bound<&N>, included, excluded| match bound {
            Bound::Included(number) => Some((included, (*number).into())),
            Bound::Excluded(number) => Some((excluded, (*number).into())),
            Bound::Unbounded => None,
        };
        let lower = end(range.start_bound(), Comparison::AtLeast, Comparison::Above);
        let upper = end(range.end_bound(), Comparison::AtMost, Comparison::Below);

        let exact = |(comparison, number)| Some((comparison, Decimal::from_f64(number)?));
        let bounds = lower.into_iter().chain(upper).map(exact).collect::<Option<_>>().map(Bounds);
        self.bands.push(Band { label: label.into(), bounds });
        self
    }

    /// Sets the number of decimal places of a [`number`](Self::number) dimension, which can be at
    /// most 9. Enact rounds each row's value to that many places before it groups or filters.
    pub fn decimals(mut self, places: u8) -> Self {
        self.format.decimals = Some(places);
        self
    }

    /// Marks a [`number`](Self::number) dimension as money in the currency with this ISO 4217 code,
    /// such as `EUR`. By default, the dimension has as many decimal places as that currency.
    pub fn currency(mut self, code: &'static str) -> Self {
        self.format.kind = ColumnType::Money;
        self.format.currency = Some(code);
        self
    }

    /// Marks a [`number`](Self::number) dimension as money whose column contains whole cents, or
    /// another minor unit. Its values, filters and bands are in major units.
    #[doc(alias = "cents")]
    pub fn minor_units(mut self) -> Self {
        self.format.kind = ColumnType::Money;
        self.format.in_minor_units = true;
        self
    }

    /// Keeps callers from grouping or filtering by the dimension. Use this for a column that only a
    /// [drill-down](super::outline::Outline::drill_down) shows, such as a title.
    pub fn only_for_drill_down(self) -> Self {
        Self { is_only_for_drill_down: true, ..self }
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

    pub(crate) fn is_time(&self) -> bool {
        matches!(self.value_type, DimensionType::Instants | DimensionType::Dates)
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self.value_type, DimensionType::Text | DimensionType::Choices(_))
    }

    pub(crate) fn is_number(&self) -> bool {
        self.value_type == DimensionType::Numbers
    }

    /// Returns the dimension's column in the result.
    pub(crate) fn column(&self) -> Column {
        match self.value_type {
            DimensionType::Numbers if self.bands.is_empty() => {
                Column { is_dimension: true, ..self.format.apply_to(&self.result_column, false) }
            }
            DimensionType::Numbers => {
                Column { kind: ColumnType::Text, ..self.result_column.clone() }
            }
            _ => self.result_column.clone(),
        }
    }

    fn new(
        name: &'static str,
        column: &'static str,
        value_type: DimensionType,
        kind: ColumnType,
    ) -> Self {
        Self {
            name,
            column,
            value_type,
            relation: None,
            format: NumberFormat::PLAIN,
            bands: Vec::new(),
            is_only_for_drill_down: false,
            result_column: default_column(name, kind),
        }
    }
}

/// Returns a result column whose key is `name`, and whose label is that name written as words.
pub(crate) fn default_column(name: &'static str, kind: ColumnType) -> Column {
    Column::new(name, to_label(name).into(), kind)
}
