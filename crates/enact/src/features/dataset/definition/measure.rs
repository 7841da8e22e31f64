//! Measures, which are the numbers that a dataset computes for each group of rows.

use sea_query::Expr;

use super::dimension::default_column;
use super::number_format::NumberFormat;
use crate::base::translations::sentence::Sentence;
use crate::features::dataset::bounds::Decimal;
use crate::features::table::column::{Column, ColumnType};

/// A number that a dataset computes for each group of rows, such as a count or a sum.
///
/// ```
/// use enact::dataset::Measure;
/// use enact::sea_query::{Expr, ExprTrait};
///
/// let orders = Measure::count("orders");
/// let returned = Measure::count("returned").when(Expr::col("status").eq("returned"));
/// let return_rate = Measure::ratio("return_rate", "returned", "orders").percent();
/// let typical_size = Measure::median("typical_size", "items");
/// let revenue = Measure::sum("revenue", "total_cents").currency("EUR").minor_units();
/// ```
///
/// The first argument of each constructor is the name that queries use.
///
/// A measure's column must be in the dataset's own table, because a related row's value would be
/// counted once for each row that points at it. It can also be the name of an
/// [expression](super::outline::Outline::expression), or of the
/// [time between two columns](super::outline::Outline::time_between). The column must contain whole
/// numbers, unless you call [`decimals`](Self::decimals) or [`money`](Self::money).
#[doc(alias = "metric", alias = "aggregate")]
#[derive(Clone, Debug)]
#[must_use]
pub struct Measure {
    pub(crate) name: &'static str,
    pub(crate) calculation: Calculation,
    /// The conditions from [`when`](Self::when), all of which a row must meet.
    pub(crate) conditions: Vec<Expr>,
    pub(crate) format: NumberFormat,
    /// The measure's column in the result. [`column`](Self::column) completes its type.
    result_column: Column,
}

/// The way in which a measure is computed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Calculation {
    /// The value of a single SQL aggregate.
    Aggregate(Aggregate),
    /// The mean of this column.
    Average(&'static str),
    /// The first of the named measures divided by the second.
    Ratio(&'static str, &'static str),
    /// The percentile of this column at this fraction.
    Percentile(&'static str, f64),
    /// The named measure, added up over the time buckets so far.
    RunningTotal(&'static str),
    /// The named measure, divided by its total over all groups.
    Share(&'static str),
}

/// An SQL aggregate function, with the column that it reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Aggregate {
    /// The number of rows.
    Rows,
    /// The number of rows in which this column is not null.
    Values(&'static str),
    /// The number of different values in this column.
    Distinct(&'static str),
    Sum(&'static str),
    Min(&'static str),
    Max(&'static str),
    /// The percentile of this column at this fraction. To keep it whole, it is multiplied by ten for
    /// each of the fraction's decimal places.
    Percentile(&'static str, Decimal),
}

impl Measure {
    /// Creates a measure that counts the rows.
    pub fn count(name: &'static str) -> Self {
        Self::new(name, Calculation::Aggregate(Aggregate::Rows))
    }

    /// Creates a measure that counts the different values in a column, ignoring nulls.
    pub fn count_distinct(name: &'static str, column: &'static str) -> Self {
        Self::new(name, Calculation::Aggregate(Aggregate::Distinct(column)))
    }

    /// Creates a measure for the sum of a column. The sum is 0 if there are no rows.
    pub fn sum(name: &'static str, column: &'static str) -> Self {
        Self::new(name, Calculation::Aggregate(Aggregate::Sum(column)))
    }

    /// Creates a measure for the mean of a column, ignoring nulls.
    #[doc(alias = "average", alias = "mean")]
    pub fn avg(name: &'static str, column: &'static str) -> Self {
        Self::new(name, Calculation::Average(column))
    }

    /// Creates a measure for the smallest number in a column.
    pub fn min(name: &'static str, column: &'static str) -> Self {
        Self::new(name, Calculation::Aggregate(Aggregate::Min(column)))
    }

    /// Creates a measure for the largest number in a column.
    pub fn max(name: &'static str, column: &'static str) -> Self {
        Self::new(name, Calculation::Aggregate(Aggregate::Max(column)))
    }

    /// Creates a measure for the median of a column, ignoring nulls. It is the
    /// [`percentile`](Self::percentile) at 0.5.
    pub fn median(name: &'static str, column: &'static str) -> Self {
        Self::percentile(name, column, 0.5)
    }

    /// Creates a measure for an exact percentile of a column, ignoring nulls.
    ///
    /// ```
    /// use enact::dataset::Measure;
    ///
    /// // For the values 1, 2, 4 and 10, this is 8.2.
    /// let p90 = Measure::percentile("p90_points", "points", 0.9);
    /// ```
    ///
    /// `fraction` is from 0 to 1, with at most four decimal places. A percentile that falls between
    /// two values is interpolated linearly, as by SQL's `percentile_cont`.
    #[doc(alias = "quantile", alias = "percentile_cont")]
    pub fn percentile(name: &'static str, column: &'static str, fraction: f64) -> Self {
        Self::new(name, Calculation::Percentile(column, fraction))
    }

    /// Creates a measure that adds up a count or a sum over time. `measure` is the name of that count
    /// or sum.
    ///
    /// ```
    /// use enact::dataset::Measure;
    ///
    /// let revenue = Measure::sum("revenue", "total").currency("EUR");
    /// let revenue_so_far = Measure::running_total("revenue_so_far", "revenue");
    /// ```
    ///
    /// The total starts at 0 on the first day of the query's period. A query that asks for it must
    /// have a `grain`.
    #[doc(alias = "cumulative")]
    pub fn running_total(name: &'static str, measure: &'static str) -> Self {
        Self::new(name, Calculation::RunningTotal(measure))
    }

    /// Creates a measure for a group's share of the whole, as a percentage. `measure` is the name of
    /// a count or a sum.
    ///
    /// ```
    /// use enact::dataset::Measure;
    ///
    /// let revenue = Measure::sum("revenue", "total").currency("EUR");
    /// let share_of_revenue = Measure::share("share_of_revenue", "revenue");
    /// ```
    ///
    /// The whole includes the groups that the query's `limit` or `having` leaves out. In a query that
    /// has both `by` and a `grain`, each time bucket is a whole of its own.
    #[doc(alias = "percent_of_total")]
    pub fn share(name: &'static str, measure: &'static str) -> Self {
        Self::new(name, Calculation::Share(measure)).percent()
    }

    /// Creates a measure that divides one measure by another. `dividend` and `divisor` are the
    /// names of those measures. The result is null if the divisor is 0.
    pub fn ratio(name: &'static str, dividend: &'static str, divisor: &'static str) -> Self {
        Self::new(name, Calculation::Ratio(dividend, divisor))
    }

    /// Computes the measure over only the rows that meet `condition`. The condition can use only
    /// the columns of the dataset's own table.
    #[doc(alias = "filter", alias = "where")]
    pub fn when(mut self, condition: Expr) -> Self {
        self.conditions.push(condition);
        self
    }

    /// Sets the number of decimal places in the column's values, which can be at most 9.
    ///
    /// Enact rounds each row's value to that many places, and the arithmetic after that is exact.
    #[doc(alias = "scale", alias = "precision")]
    pub fn decimals(mut self, places: u8) -> Self {
        self.format.decimals = Some(places);
        self
    }

    /// Marks the measure as an amount of money.
    ///
    /// The measure has two decimal places, unless [`decimals`](Self::decimals) or
    /// [`currency`](Self::currency) sets another number. An average, a percentile or a ratio is
    /// rounded to those places, with halves rounded away from zero.
    pub fn money(mut self) -> Self {
        self.format.kind = ColumnType::Money;
        self
    }

    /// Marks the measure as [`money`](Self::money) in the currency with this ISO 4217 code, such as
    /// `EUR`. By default, the measure has as many decimal places as that currency.
    pub fn currency(mut self, code: &'static str) -> Self {
        self.format.currency = Some(code);
        self.money()
    }

    /// Marks the measure as [`money`](Self::money) whose column contains whole cents, or another
    /// minor unit. The result is in major units, so 1250 cents become 12.50.
    #[doc(alias = "cents")]
    pub fn minor_units(mut self) -> Self {
        self.format.in_minor_units = true;
        self.money()
    }

    /// Marks the measure as a fraction that should be shown as a percentage.
    pub fn percent(mut self) -> Self {
        self.format.kind = ColumnType::Percent;
        self
    }

    /// Marks the measure as a number of seconds that should be shown as a duration, such as `2d 3h`.
    ///
    /// A measure over [`time_between`](super::outline::Outline::time_between) is a duration already.
    #[doc(alias = "seconds")]
    pub fn duration(mut self) -> Self {
        self.format.kind = ColumnType::Duration;
        self
    }

    /// Sets the heading of the measure's column in the result. The default is the measure's name,
    /// written as words.
    pub fn label(mut self, label: impl Into<Sentence>) -> Self {
        self.result_column.label = label.into();
        self
    }

    /// Sets the text that explains the measure to users and models.
    pub fn description(self, description: impl Into<Sentence>) -> Self {
        Self { result_column: self.result_column.description(description), ..self }
    }

    /// Returns whether the measure is computed from other measures.
    pub(crate) fn is_derived(&self) -> bool {
        matches!(
            self.calculation,
            Calculation::Ratio(..) | Calculation::RunningTotal(_) | Calculation::Share(_)
        )
    }

    /// Returns whether the measure is a count or a sum, whose groups add up to the whole.
    pub(crate) fn adds_up(&self) -> bool {
        matches!(self.calculation, Calculation::Aggregate(Aggregate::Rows | Aggregate::Sum(_)))
    }

    pub(crate) fn is_running_total(&self) -> bool {
        matches!(self.calculation, Calculation::RunningTotal(_))
    }

    /// Returns whether computing the measure takes a division.
    pub(crate) fn is_quotient(&self) -> bool {
        !matches!(self.calculation, Calculation::Aggregate(_) | Calculation::RunningTotal(_))
    }

    /// Returns the names of the measures from which this one is computed.
    pub(crate) fn operands(&self) -> Vec<&'static str> {
        match self.calculation {
            Calculation::Ratio(dividend, divisor) => vec![dividend, divisor],
            Calculation::RunningTotal(measure) | Calculation::Share(measure) => vec![measure],
            _ => Vec::new(),
        }
    }

    /// Returns the SQL column that the measure reads, if it reads one.
    pub(crate) fn source_column(&self) -> Option<&'static str> {
        match self.calculation {
            Calculation::Aggregate(aggregate) => aggregate.column(),
            Calculation::Average(column) | Calculation::Percentile(column, _) => Some(column),
            Calculation::Ratio(..) | Calculation::RunningTotal(_) | Calculation::Share(_) => None,
        }
    }

    /// Returns the measure's column in the result.
    pub(crate) fn column(&self) -> Column {
        self.format.apply_to(&self.result_column, self.is_quotient())
    }

    fn new(name: &'static str, calculation: Calculation) -> Self {
        Self {
            name,
            calculation,
            conditions: Vec::new(),
            format: NumberFormat::PLAIN,
            result_column: default_column(name, ColumnType::Number),
        }
    }
}

impl Aggregate {
    /// Returns the SQL column that the aggregate reads, if it reads one.
    pub(crate) fn column(self) -> Option<&'static str> {
        match self {
            Self::Rows => None,
            Self::Values(column)
            | Self::Distinct(column)
            | Self::Sum(column)
            | Self::Min(column)
            | Self::Max(column)
            | Self::Percentile(column, _) => Some(column),
        }
    }
}

/// One of the columns that a measure can have in a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MeasureVariant {
    /// The value in the query's period.
    Current,
    /// The value in the previous period, in the column `NAME_previous`.
    Previous,
    /// The relative change from the previous period, in the column `NAME_change`.
    Change,
}

impl MeasureVariant {
    /// Returns the variants that a result has for a measure. A ratio or a share is never compared
    /// with the previous period.
    pub(crate) fn all_of(measure: &Measure, compared: bool) -> &'static [Self] {
        let is_ratio =
            matches!(measure.calculation, Calculation::Ratio(..) | Calculation::Share(_));
        match compared && !is_ratio {
            true => &[Self::Current, Self::Previous, Self::Change],
            false => &[Self::Current],
        }
    }

    /// Returns the result column for this variant of a measure. `translate` translates the
    /// measure's label into the caller's language.
    pub(crate) fn column(
        self,
        measure: &Measure,
        translate: impl Fn(&Sentence) -> String,
    ) -> Column {
        let base = measure.column();
        let label =
            |message_id| Sentence::built_in(message_id).with("label", translate(&base.label));

        match self {
            Self::Current => base,
            Self::Previous => Column {
                currency: base.currency,
                ..Column::new(
                    format!("{}_previous", base.key),
                    label("enact-dataset-previous"),
                    base.kind,
                )
            },
            Self::Change => Column::new(
                format!("{}_change", base.key),
                label("enact-dataset-change"),
                ColumnType::Percent,
            ),
        }
    }
}
