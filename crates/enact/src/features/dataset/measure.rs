use sea_query::Expr;

use super::dimension::column_called;
use crate::base::translations::sentence::Sentence;
use crate::features::table::column::{Column, Kind};

/// By ISO 4217.
const WITHOUT_MINOR_UNITS: &str =
    "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF";

/// A number that a dataset works out for each group of rows.
///
/// Each constructor takes the name that questions use. A column is one of the dataset's own table:
/// a related row's value would be counted once for each row that points at it. It holds whole
/// numbers, unless you say [`decimals`](Self::decimals) or [`money`](Self::money).
///
/// ```
/// use enact::dataset::Measure;
/// use enact::sea_query::{Expr, ExprTrait};
///
/// [
///     Measure::count("orders"),
///     Measure::count("returned").when(Expr::col("status").eq("returned")),
///     Measure::ratio("return_rate", "returned", "orders").percent(),
///     Measure::sum("revenue", "total_cents").currency("EUR").minor_units(),
/// ];
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Measure {
    pub(super) name: &'static str,
    pub(super) method: Method,
    pub(super) conditions: Vec<Expr>,
    pub(super) in_minor_units: bool,
    decimals: Option<u8>,
    /// Its kind counts only if it is money or a percentage.
    shown: Column,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Method {
    One(Aggregate),
    Average(&'static str),
    Ratio(&'static str, &'static str),
}

/// What SQL works out over rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aggregate {
    Rows,
    /// The rows where this column is not null.
    Values(&'static str),
    Distinct(&'static str),
    Sum(&'static str),
    Min(&'static str),
    Max(&'static str),
}

impl Measure {
    /// How many rows there are.
    pub fn count(name: &'static str) -> Self {
        Self::new(name, Method::One(Aggregate::Rows))
    }

    /// How many different values the column has, null aside.
    pub fn count_distinct(name: &'static str, column: &'static str) -> Self {
        Self::new(name, Method::One(Aggregate::Distinct(column)))
    }

    /// The sum of the column, which is 0 for no rows.
    pub fn sum(name: &'static str, column: &'static str) -> Self {
        Self::new(name, Method::One(Aggregate::Sum(column)))
    }

    /// The mean of the column's values, null aside.
    pub fn avg(name: &'static str, column: &'static str) -> Self {
        Self::new(name, Method::Average(column))
    }

    /// The least number in the column.
    pub fn min(name: &'static str, column: &'static str) -> Self {
        Self::new(name, Method::One(Aggregate::Min(column)))
    }

    /// The greatest number in the column.
    pub fn max(name: &'static str, column: &'static str) -> Self {
        Self::new(name, Method::One(Aggregate::Max(column)))
    }

    /// One measure divided by another, each by its name. It is null where the divisor is 0.
    pub fn ratio(name: &'static str, dividend: &'static str, divisor: &'static str) -> Self {
        Self::new(name, Method::Ratio(dividend, divisor))
    }

    /// Counts only the rows that meet this condition on the table's own columns.
    pub fn when(mut self, condition: Expr) -> Self {
        self.conditions.push(condition);
        self
    }

    /// The column's numbers have up to this many decimal places, at most 9. Each is rounded to
    /// them, and the rest is exact.
    pub fn decimals(self, places: u8) -> Self {
        Self { decimals: Some(places), ..self }
    }

    /// It is an amount of money, with two decimal places unless you say otherwise. An average or a
    /// ratio is rounded to them, half away from zero.
    pub fn money(mut self) -> Self {
        self.shown.kind = Kind::Money;
        self
    }

    /// It is [`money`](Self::money) in the currency with this ISO 4217 code, and by default has
    /// as many places as that currency.
    pub fn currency(self, code: &'static str) -> Self {
        Self { shown: self.shown.currency(code), ..self }.money()
    }

    /// It is [`money`](Self::money), and the column holds whole cents or other minor units.
    pub fn minor_units(self) -> Self {
        Self { in_minor_units: true, ..self }.money()
    }

    /// It is a fraction, to be drawn as a percentage.
    pub fn percent(mut self) -> Self {
        self.shown.kind = Kind::Percent;
        self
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

    pub(super) fn places(&self) -> u8 {
        let of_the_currency = match self.shown.currency {
            Some(code) if WITHOUT_MINOR_UNITS.contains(code) => 0,
            Some("BHD" | "IQD" | "JOD" | "KWD" | "LYD" | "OMR" | "TND") => 3,
            Some("CLF" | "UYW") => 4,
            _ => 2,
        };
        self.decimals.unwrap_or(if self.shown.kind == Kind::Money { of_the_currency } else { 0 })
    }

    pub(super) fn is_a_ratio(&self) -> bool {
        matches!(self.method, Method::Ratio(..))
    }

    /// The column of the table that it reads.
    pub(super) fn reads(&self) -> Option<&'static str> {
        match self.method {
            Method::One(aggregate) => aggregate.column(),
            Method::Average(column) => Some(column),
            Method::Ratio(..) => None,
        }
    }

    pub(super) fn column(&self) -> Column {
        let is_whole = matches!(self.method, Method::One(_)) && self.places() == 0;
        match self.shown.kind {
            Kind::Number if is_whole => Column { kind: Kind::Integer, ..self.shown.clone() },
            _ => self.shown.clone(),
        }
    }

    fn new(name: &'static str, method: Method) -> Self {
        let shown = column_called(name, Kind::Number);
        Self { name, method, conditions: Vec::new(), in_minor_units: false, decimals: None, shown }
    }
}

impl Aggregate {
    pub(super) fn column(self) -> Option<&'static str> {
        match self {
            Self::Rows => None,
            Self::Values(it)
            | Self::Distinct(it)
            | Self::Sum(it)
            | Self::Min(it)
            | Self::Max(it) => Some(it),
        }
    }
}

/// Which of a measure's columns in an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aspect {
    Current,
    Previous,
    Change,
}

impl Aspect {
    pub(super) fn all_of(measure: &Measure, compared: bool) -> &'static [Self] {
        match compared && !measure.is_a_ratio() {
            true => &[Self::Current, Self::Previous, Self::Change],
            false => &[Self::Current],
        }
    }

    /// `say` puts the measure's own label into the caller's language.
    pub(super) fn column(self, measure: &Measure, say: impl Fn(&Sentence) -> String) -> Column {
        let own = measure.column();
        let label = |line| Sentence::built_in(line).with("label", say(&own.label));
        match self {
            Self::Current => own,
            Self::Previous => Column {
                currency: own.currency,
                ..Column::new(
                    format!("{}_previous", own.key),
                    label("enact-dataset-previous"),
                    own.kind,
                )
            },
            Self::Change => Column::new(
                format!("{}_change", own.key),
                label("enact-dataset-change"),
                Kind::Percent,
            ),
        }
    }
}
