//! Measures, which are the numbers that a dataset computes for each group of rows.

use sea_query::Expr;

use super::dimension::default_column;
use crate::base::translations::sentence::Sentence;
use crate::features::table::column::{Column, ColumnType};

/// The currencies that have no decimal places, according to ISO 4217.
const CURRENCIES_WITHOUT_MINOR_UNITS: &str =
    "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF";

/// A number that a dataset computes for each group of rows, such as a count or a sum.
///
/// ```
/// use enact::dataset::Measure;
/// use enact::sea_query::{Expr, ExprTrait};
///
/// let orders = Measure::count("orders");
/// let returned = Measure::count("returned").when(Expr::col("status").eq("returned"));
/// let return_rate = Measure::ratio("return_rate", "returned", "orders").percent();
/// let revenue = Measure::sum("revenue", "total_cents").currency("EUR").minor_units();
/// ```
///
/// The first argument of each constructor is the name that queries use.
///
/// A measure's column must be in the dataset's own table, because a related row's value would be
/// counted once for each row that points at it. The column must contain whole numbers, unless you
/// call [`decimals`](Self::decimals) or [`money`](Self::money).
#[doc(alias = "metric", alias = "aggregate")]
#[derive(Clone, Debug)]
#[must_use]
pub struct Measure {
    pub(super) name: &'static str,
    pub(super) calculation: Calculation,
    /// The conditions from [`when`](Self::when), all of which a row must meet.
    pub(super) conditions: Vec<Expr>,
    pub(super) in_minor_units: bool,
    decimals: Option<u8>,
    /// The measure's column in the result. Its `kind` is final only if it is money or a percentage.
    /// Otherwise, [`column`](Self::column) chooses between an integer and a number.
    result_column: Column,
}

/// The way in which a measure is computed.
#[derive(Clone, Copy, Debug)]
pub(super) enum Calculation {
    /// The value of a single SQL aggregate.
    Aggregate(Aggregate),
    /// The mean of this column.
    Average(&'static str),
    /// The first of the named measures divided by the second.
    Ratio(&'static str, &'static str),
}

/// An SQL aggregate function, with the column that it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aggregate {
    /// The number of rows.
    Rows,
    /// The number of rows in which this column is not null.
    Values(&'static str),
    /// The number of different values in this column.
    Distinct(&'static str),
    Sum(&'static str),
    Min(&'static str),
    Max(&'static str),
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
    pub fn decimals(self, places: u8) -> Self {
        Self { decimals: Some(places), ..self }
    }

    /// Marks the measure as an amount of money.
    ///
    /// The measure has two decimal places, unless [`decimals`](Self::decimals) or
    /// [`currency`](Self::currency) sets another number. An average or a ratio is rounded to those
    /// places, with halves rounded away from zero.
    pub fn money(mut self) -> Self {
        self.result_column.kind = ColumnType::Money;
        self
    }

    /// Marks the measure as [`money`](Self::money) in the currency with this ISO 4217 code, such as
    /// `EUR`. By default, the measure has as many decimal places as that currency.
    pub fn currency(self, code: &'static str) -> Self {
        Self { result_column: self.result_column.currency(code), ..self }.money()
    }

    /// Marks the measure as [`money`](Self::money) whose column contains whole cents, or another
    /// minor unit. The result is in major units, so 1250 cents become 12.50.
    #[doc(alias = "cents")]
    pub fn minor_units(self) -> Self {
        Self { in_minor_units: true, ..self }.money()
    }

    /// Marks the measure as a fraction that should be shown as a percentage.
    pub fn percent(mut self) -> Self {
        self.result_column.kind = ColumnType::Percent;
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

    /// Returns the measure's number of decimal places.
    pub(super) fn places(&self) -> u8 {
        let currency_places = match self.result_column.currency {
            Some(code) if CURRENCIES_WITHOUT_MINOR_UNITS.contains(code) => 0,
            Some("BHD" | "IQD" | "JOD" | "KWD" | "LYD" | "OMR" | "TND") => 3,
            Some("CLF" | "UYW") => 4,
            _ => 2,
        };
        self.decimals.unwrap_or(if self.result_column.kind == ColumnType::Money {
            currency_places
        } else {
            0
        })
    }

    pub(super) fn is_ratio(&self) -> bool {
        matches!(self.calculation, Calculation::Ratio(..))
    }

    /// Returns the SQL column that the measure reads, if it reads one.
    pub(super) fn source_column(&self) -> Option<&'static str> {
        match self.calculation {
            Calculation::Aggregate(aggregate) => aggregate.column(),
            Calculation::Average(column) => Some(column),
            Calculation::Ratio(..) => None,
        }
    }

    /// Returns the measure's column in the result.
    pub(super) fn column(&self) -> Column {
        let is_whole = matches!(self.calculation, Calculation::Aggregate(_)) && self.places() == 0;
        match self.result_column.kind {
            ColumnType::Number if is_whole => {
                Column { kind: ColumnType::Integer, ..self.result_column.clone() }
            }
            _ => self.result_column.clone(),
        }
    }

    fn new(name: &'static str, calculation: Calculation) -> Self {
        let result_column = default_column(name, ColumnType::Number);
        Self {
            name,
            calculation,
            conditions: Vec::new(),
            in_minor_units: false,
            decimals: None,
            result_column,
        }
    }
}

impl Aggregate {
    /// Returns the SQL column that the aggregate reads, if it reads one.
    pub(super) fn column(self) -> Option<&'static str> {
        match self {
            Self::Rows => None,
            Self::Values(column)
            | Self::Distinct(column)
            | Self::Sum(column)
            | Self::Min(column)
            | Self::Max(column) => Some(column),
        }
    }
}

/// One of the columns that a measure can have in a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MeasureVariant {
    /// The value in the query's period.
    Current,
    /// The value in the previous period, in the column `NAME_previous`.
    Previous,
    /// The relative change from the previous period, in the column `NAME_change`.
    Change,
}

impl MeasureVariant {
    /// Returns the variants that a result has for a measure. A ratio is never compared with the
    /// previous period.
    pub(super) fn all_of(measure: &Measure, compared: bool) -> &'static [Self] {
        match compared && !measure.is_ratio() {
            true => &[Self::Current, Self::Previous, Self::Change],
            false => &[Self::Current],
        }
    }

    /// Returns the result column for this variant of a measure. `translate` translates the
    /// measure's label into the caller's language.
    pub(super) fn column(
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
