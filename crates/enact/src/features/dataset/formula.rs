//! Expresses each measure as a fraction of integers that the database computes.
//!
//! Databases round a mean or a quotient in different ways, but they agree on counts and on sums of
//! integers. Enact therefore fetches only those integers, which are called parts, and does the
//! division in Rust.

use sea_query::Expr;

use super::bounds::Decimal;
use super::definition::Definition;
use super::definition::measure::{Aggregate, Calculation, Measure, MeasureVariant};
use super::errors::definition_changed;
use super::fraction::{Fraction, product};
use super::query::resolved::ResolvedQuery;
use crate::base::error::Result;

/// The parts that a query needs from the database, and the formulas that compute its measures from
/// them.
pub(crate) struct Formulas {
    pub(crate) parts: Vec<Part>,
    /// One formula for each of the query's measures, in the same order.
    pub(crate) formulas: Vec<Formula>,
    /// One formula for each condition in the query's `having`, in the same order.
    pub(crate) having: Vec<Formula>,
    /// The index of the part whose total gives the size of a series. If the result is truncated,
    /// the smallest series are dropped.
    pub(crate) size: usize,
}

/// An aggregate that the database computes for each group of rows, and whose value is an integer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Part {
    pub(crate) aggregate: Aggregate,
    pub(crate) conditions: Vec<Expr>,
    /// The number of decimal places to which the column is rounded. The part counts in units of the
    /// last place, so with two places, 1.25 counts as 125.
    pub(crate) places: u8,
    pub(crate) span: Span,
}

/// The rows over which a part is added up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Span {
    /// The rows of one group in one time bucket.
    Group,
    /// The rows of one group in that bucket and all the earlier ones. The database returns the value
    /// for each bucket, and Enact adds those up.
    SoFar,
    /// The rows of all groups. The part is 1 for a group whose own value is 0, so that the group's
    /// share is 0 even if the whole is unknown or 0.
    Whole,
}

/// The formula for a measure: the product of the `numerator` parts, divided by the product of the
/// `denominator` parts, times ten to the `power`. Each part is given by its index.
#[derive(Clone, Debug)]
pub(crate) struct Formula {
    pub(crate) numerator: Vec<usize>,
    pub(crate) denominator: Vec<usize>,
    pub(crate) power: i32,
}

impl Formulas {
    /// Returns the parts and formulas for a query's measures and its conditions on measures.
    pub(crate) fn of(query: &ResolvedQuery<'_>) -> Result<Self> {
        let mut all = Self { parts: Vec::new(), formulas: Vec::new(), having: Vec::new(), size: 0 };
        for measure in &query.measures {
            let formula = all.add_measure(measure, query.definition)?;
            all.formulas.push(formula);
        }
        for (measure, _) in &query.having {
            let formula = all.add_measure(measure, query.definition)?;
            all.having.push(formula);
        }

        // A series is as large as the first measure's first part, if that measure comes from a count
        // or a sum. Otherwise its size is its number of rows.
        let adds_up = query.measures.first().is_some_and(|first| {
            first.adds_up()
                || matches!(first.calculation, Calculation::RunningTotal(_) | Calculation::Share(_))
        });
        if !adds_up && query.unit().is_some() && !query.by.is_empty() {
            all.size = all.add_part(Part {
                aggregate: Aggregate::Rows,
                conditions: Vec::new(),
                places: 0,
                span: Span::Group,
            });
        }

        Ok(all)
    }

    /// Adds the parts of any measure, and returns the measure's formula.
    fn add_measure(&mut self, measure: &Measure, definition: &Definition) -> Result<Formula> {
        let mut operand = |name, span| {
            self.add_aggregates(definition.find_measure(name).ok_or_else(definition_changed)?, span)
        };

        Ok(match measure.calculation {
            Calculation::Ratio(dividend, divisor) => {
                operand(dividend, Span::Group)?.divided_by(operand(divisor, Span::Group)?)
            }
            Calculation::Share(name) => {
                operand(name, Span::Group)?.divided_by(operand(name, Span::Whole)?)
            }
            Calculation::RunningTotal(name) => operand(name, Span::SoFar)?,
            _ => self.add_aggregates(measure, Span::Group)?,
        })
    }

    /// Adds the parts of a measure that reads the rows itself, and returns the measure's formula.
    fn add_aggregates(&mut self, measure: &Measure, span: Span) -> Result<Formula> {
        let mut part = |aggregate, places| {
            let conditions = measure.conditions.clone();
            vec![self.add_part(Part { aggregate, conditions, places, span })]
        };

        let places = measure.format.stored_places();
        let mut power = -i32::from(measure.format.places());
        let (numerator, denominator) = match measure.calculation {
            Calculation::Aggregate(aggregate) => (part(aggregate, places), Vec::new()),
            Calculation::Average(column) => {
                (part(Aggregate::Sum(column), places), part(Aggregate::Values(column), 0))
            }
            Calculation::Percentile(column, fraction) => {
                let fraction = Decimal::from_f64(fraction).ok_or_else(definition_changed)?;
                power -= i32::from(fraction.places);
                (part(Aggregate::Percentile(column, fraction), places), Vec::new())
            }
            Calculation::Ratio(..) | Calculation::RunningTotal(_) | Calculation::Share(_) => {
                return Err(definition_changed());
            }
        };

        Ok(Formula { numerator, denominator, power })
    }

    /// Returns the value of each part for a group that has no rows.
    pub(crate) fn empty_parts(&self) -> Vec<Option<i128>> {
        let value = |part: &Part| match part.span {
            Span::Whole => Some(1),
            _ => part.is_zero_when_empty().then_some(0),
        };
        self.parts.iter().map(value).collect()
    }

    /// Returns whether a row with these parts meets every condition in the query's `having`.
    pub(crate) fn meet_having(
        &self,
        query: &ResolvedQuery<'_>,
        parts: &[Option<i128>],
    ) -> Result<bool> {
        for (formula, (_, bounds)) in self.having.iter().zip(&query.having) {
            let Some(value) = formula.evaluate(parts)? else { return Ok(false) };
            if !value.is_within(bounds)? {
                return Ok(false);
            }
        }
        Ok(true)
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
    /// Returns whether the aggregate is 0, and not null, for a group that has no values.
    pub(crate) fn is_zero_when_empty(&self) -> bool {
        !matches!(self.aggregate, Aggregate::Min(_) | Aggregate::Max(_) | Aggregate::Percentile(..))
    }
}

impl Formula {
    /// Computes one variant of the measure from the parts of the current and the previous period.
    /// It returns `None` if the value is null.
    pub(crate) fn value(
        &self,
        variant: MeasureVariant,
        [current, previous]: [&[Option<i128>]; 2],
    ) -> Result<Option<Fraction>> {
        match variant {
            MeasureVariant::Current => self.evaluate(current),
            MeasureVariant::Previous => self.evaluate(previous),
            MeasureVariant::Change => match (self.evaluate(current)?, self.evaluate(previous)?) {
                (Some(current), Some(previous)) => current.change_from(previous),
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
