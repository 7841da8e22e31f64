//! Expresses each measure as a fraction of integers that the database computes.
//!
//! Databases round a mean or a quotient in different ways, but they agree on counts and on sums of
//! integers. Enact therefore fetches only those integers, which are called parts, and does the
//! division in Rust.

use sea_query::Expr;

use super::measure::{Aggregate, Calculation, Measure, MeasureVariant};
use super::outline::Outline;
use super::resolved_query::{ResolvedQuery, definition_changed};
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::features::table::cell::Cell;
use crate::features::table::column::ColumnType;

/// The parts that a query needs from the database, and the formulas that compute its measures from
/// them.
pub(super) struct Formulas {
    pub(super) parts: Vec<Part>,
    /// One formula for each of the query's measures, in the same order.
    pub(super) formulas: Vec<Formula>,
    /// The index of the part whose total gives the size of a series. If the result is truncated,
    /// the smallest series are dropped.
    pub(super) size: usize,
}

/// An aggregate that the database computes for each group of rows, and whose value is an integer.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Part {
    pub(super) aggregate: Aggregate,
    pub(super) conditions: Vec<Expr>,
    /// The number of decimal places to which the column is rounded. The part counts in units of the
    /// last place, so with two places, 1.25 counts as 125.
    pub(super) places: u8,
}

/// The formula for a measure: the product of the `numerator` parts, divided by the product of the
/// `denominator` parts, times ten to the `power`. Each part is given by its index.
#[derive(Clone, Debug)]
pub(super) struct Formula {
    pub(super) numerator: Vec<usize>,
    pub(super) denominator: Vec<usize>,
    power: i32,
}

/// An exact number, as a numerator and a positive denominator.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fraction(i128, i128);

impl Formulas {
    /// Returns the parts and formulas for a query's measures.
    pub(super) fn of<A: App>(resolved: &ResolvedQuery<'_>, outline: &Outline<A>) -> Result<Self> {
        let mut formulas = Self { parts: Vec::new(), formulas: Vec::new(), size: 0 };
        for measure in &resolved.measures {
            let formula = match measure.calculation {
                Calculation::Ratio(dividend, divisor) => {
                    let mut formula_of = |name| {
                        formulas
                            .add_measure(outline.find_measure(name).ok_or_else(definition_changed)?)
                    };
                    formula_of(dividend)?.divided_by(formula_of(divisor)?)
                }
                _ => formulas.add_measure(measure)?,
            };
            formulas.formulas.push(formula);
        }

        // A series is as large as its first measure, if that measure is a count or a sum. Otherwise
        // its size is its number of rows.
        let first = resolved.measures.first().map(|measure| measure.calculation);
        let adds_up =
            matches!(first, Some(Calculation::Aggregate(Aggregate::Rows | Aggregate::Sum(_))));
        if !adds_up && resolved.grain.is_some() && !resolved.by.is_empty() {
            formulas.size = formulas.add_part(Part {
                aggregate: Aggregate::Rows,
                conditions: Vec::new(),
                places: 0,
            });
        }

        Ok(formulas)
    }

    /// Adds the parts of a measure that is not a ratio, and returns the measure's formula.
    fn add_measure(&mut self, measure: &Measure) -> Result<Formula> {
        let mut part = |aggregate, places| {
            vec![self.add_part(Part { aggregate, conditions: measure.conditions.clone(), places })]
        };

        let places = if measure.in_minor_units { 0 } else { measure.places() };
        let (numerator, denominator) = match measure.calculation {
            Calculation::Aggregate(aggregate) => (part(aggregate, places), Vec::new()),
            Calculation::Average(column) => {
                (part(Aggregate::Sum(column), places), part(Aggregate::Values(column), 0))
            }
            Calculation::Ratio(..) => return Err(definition_changed()),
        };

        Ok(Formula { numerator, denominator, power: -i32::from(measure.places()) })
    }

    /// Adds a part unless an equal part exists, and returns the part's index. Measures that need
    /// the same part therefore share it.
    fn add_part(&mut self, part: Part) -> usize {
        self.parts.iter().position(|known| *known == part).unwrap_or_else(|| {
            self.parts.push(part);
            self.parts.len() - 1
        })
    }
}

impl Part {
    /// Returns the part's value for a group with no rows: null for a minimum or a maximum, and
    /// otherwise 0.
    pub(super) fn when_empty(&self) -> Option<i128> {
        (!matches!(self.aggregate, Aggregate::Min(_) | Aggregate::Max(_))).then_some(0)
    }
}

impl Formula {
    /// Computes one variant of the measure from the parts of the current and the previous period.
    /// It returns `None` if the value is null.
    pub(super) fn value(
        &self,
        variant: MeasureVariant,
        [current, previous]: [&[Option<i128>]; 2],
    ) -> Result<Option<Fraction>> {
        match variant {
            MeasureVariant::Current => self.evaluate(current),
            MeasureVariant::Previous => self.evaluate(previous),
            // The change from c/d to a/b is (a/b - c/d) / |c/d|.
            MeasureVariant::Change => match (self.evaluate(current)?, self.evaluate(previous)?) {
                (Some(Fraction(a, b)), Some(Fraction(c, d))) => {
                    let difference = product([a, d])?.checked_sub(product([c, b])?);
                    Fraction::new(difference.ok_or_else(too_large)?, product([c, c.signum(), b])?)
                }
                _ => Ok(None),
            },
        }
    }

    /// Computes the formula from the parts of one period. It returns `None` if a part is null or
    /// the denominator is 0.
    fn evaluate(&self, parts: &[Option<i128>]) -> Result<Option<Fraction>> {
        let side = |indexes: &[usize], power: i32| {
            let factors = indexes.iter().map(|index| *parts.get(*index)?);
            let factors: Option<Vec<_>> =
                factors.chain([10_i128.checked_pow(power.max(0).unsigned_abs())]).collect();
            factors.map(product).transpose()
        };

        match (side(&self.numerator, self.power)?, side(&self.denominator, -self.power)?) {
            (Some(numerator), Some(denominator)) => Fraction::new(numerator, denominator),
            _ => Ok(None),
        }
    }

    /// Returns the formula for this formula divided by `divisor`.
    fn divided_by(self, divisor: Self) -> Self {
        Self {
            numerator: [self.numerator, divisor.denominator].concat(),
            denominator: [self.denominator, divisor.numerator].concat(),
            power: self.power - divisor.power,
        }
    }
}

impl Fraction {
    /// Creates a fraction, or returns `None` if the denominator is 0.
    fn new(numerator: i128, denominator: i128) -> Result<Option<Self>> {
        let sign = denominator.signum();
        Ok((denominator != 0)
            .then_some(Self(product([numerator, sign])?, product([denominator, sign])?)))
    }

    /// Converts the fraction to the nearest float. The fraction is reduced first, so that equal
    /// fractions give the same float.
    pub(super) fn to_f64(self) -> f64 {
        let (mut a, mut b) = (self.0.unsigned_abs(), self.1.unsigned_abs());
        while b != 0 {
            (a, b) = (b, a % b);
        }

        // The greatest common divisor divides the denominator, so it fits in an `i128`.
        let common = a as i128;
        (self.0 / common) as f64 / (self.1 / common) as f64
    }

    /// Formats the value as a table cell.
    ///
    /// A quotient that is not money is written as a float. Every other value is written exactly,
    /// with the measure's number of decimal places.
    pub(super) fn to_cell(
        self,
        measure: &Measure,
        variant: MeasureVariant,
        kind: ColumnType,
    ) -> Result<Cell> {
        let is_quotient = variant == MeasureVariant::Change
            || !matches!(measure.calculation, Calculation::Aggregate(_));
        if is_quotient && kind != ColumnType::Money {
            return Ok(Cell::Number(self.to_f64().to_string()));
        }

        let places = usize::from(measure.places());
        let unit = 10_i128.pow(measure.places().into());

        // Counting in halves of the last place rounds a half away from zero.
        let halves = product([self.0, self.0.signum(), unit, 2])? / self.1;
        let units = halves / 2 + halves % 2;

        let sign = if self.0 < 0 && units > 0 { "-" } else { "" };
        Ok(Cell::Number(match places {
            0 => format!("{sign}{units}"),
            _ => format!("{sign}{}.{:0places$}", units / unit, units % unit),
        }))
    }
}

/// Multiplies integers, and fails if the result overflows.
fn product(factors: impl IntoIterator<Item = i128>) -> Result<i128> {
    factors.into_iter().try_fold(1, i128::checked_mul).ok_or_else(too_large)
}

/// Returns the error for a value that is too large to compute exactly.
pub(super) fn too_large() -> Error {
    Error::other("a dataset's figure is too large to be exact")
}
