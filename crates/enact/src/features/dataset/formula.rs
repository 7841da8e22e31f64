//! Each measure as a fraction of whole numbers that the database works out.
//!
//! Engines round a mean or a quotient each in their own way, but agree on counts and on sums of
//! whole numbers. So only those are fetched, and the dividing is done here.

use sea_query::Expr;

use super::measure::{Aggregate, Aspect, Measure, Method};
use super::outline::Outline;
use super::resolved_query::{ResolvedQuery, changed};
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::features::table::cell::Cell;
use crate::features::table::column::Kind;

pub(super) struct Formulas {
    pub(super) parts: Vec<Part>,
    /// One for each of the question's measures.
    pub(super) formulas: Vec<Formula>,
    /// The part whose total tells which series are the smallest.
    pub(super) size: usize,
}

/// A whole number for each group of rows.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Part {
    pub(super) aggregate: Aggregate,
    pub(super) conditions: Vec<Expr>,
    /// The column is rounded to so many places, and the part counts in units of the last.
    pub(super) places: u8,
}

/// The product of the parts `over`, divided by that of the parts `under`, times ten to the `power`.
#[derive(Clone, Debug)]
pub(super) struct Formula {
    pub(super) over: Vec<usize>,
    pub(super) under: Vec<usize>,
    power: i32,
}

/// An exact number, whose divisor is positive.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fraction(i128, i128);

impl Formulas {
    pub(super) fn of<A: App>(resolved: &ResolvedQuery<'_>, outline: &Outline<A>) -> Result<Self> {
        let mut all = Self { parts: Vec::new(), formulas: Vec::new(), size: 0 };
        for measure in &resolved.measures {
            let formula = match measure.method {
                Method::Ratio(dividend, divisor) => {
                    let mut of =
                        |name| all.plain(outline.measure_called(name).ok_or_else(changed)?);
                    of(dividend)?.divided_by(of(divisor)?)
                }
                _ => all.plain(measure)?,
            };
            all.formulas.push(formula);
        }
        let first = resolved.measures.first().map(|measure| measure.method);
        let adds_up = matches!(first, Some(Method::One(Aggregate::Rows | Aggregate::Sum(_))));
        if !adds_up && resolved.grain.is_some() && !resolved.by.is_empty() {
            all.size =
                all.part(Part { aggregate: Aggregate::Rows, conditions: Vec::new(), places: 0 });
        }
        Ok(all)
    }

    fn plain(&mut self, measure: &Measure) -> Result<Formula> {
        let mut part = |aggregate, places| {
            vec![self.part(Part { aggregate, conditions: measure.conditions.clone(), places })]
        };
        let places = if measure.in_minor_units { 0 } else { measure.places() };
        let (over, under) = match measure.method {
            Method::One(aggregate) => (part(aggregate, places), Vec::new()),
            Method::Average(column) => {
                (part(Aggregate::Sum(column), places), part(Aggregate::Values(column), 0))
            }
            Method::Ratio(..) => return Err(changed()),
        };
        Ok(Formula { over, under, power: -i32::from(measure.places()) })
    }

    /// The part's place. Measures that need the same one share it.
    fn part(&mut self, part: Part) -> usize {
        self.parts.iter().position(|known| *known == part).unwrap_or_else(|| {
            self.parts.push(part);
            self.parts.len() - 1
        })
    }
}

impl Part {
    /// Its value for no rows.
    pub(super) fn when_empty(&self) -> Option<i128> {
        (!matches!(self.aggregate, Aggregate::Min(_) | Aggregate::Max(_))).then_some(0)
    }
}

impl Formula {
    /// `parts` are those of the current period, and then any of the previous one.
    pub(super) fn value(
        &self,
        aspect: Aspect,
        [current, previous]: [&[Option<i128>]; 2],
    ) -> Result<Option<Fraction>> {
        match aspect {
            Aspect::Current => self.of(current),
            Aspect::Previous => self.of(previous),
            Aspect::Change => match (self.of(current)?, self.of(previous)?) {
                (Some(Fraction(a, b)), Some(Fraction(c, d))) => {
                    let difference = product([a, d])?.checked_sub(product([c, b])?);
                    Fraction::new(difference.ok_or_else(too_large)?, product([c, c.signum(), b])?)
                }
                _ => Ok(None),
            },
        }
    }

    fn of(&self, parts: &[Option<i128>]) -> Result<Option<Fraction>> {
        let side = |places: &[usize], power: i32| {
            let factors = places.iter().map(|place| *parts.get(*place)?);
            let factors: Option<Vec<_>> =
                factors.chain([10_i128.checked_pow(power.max(0).unsigned_abs())]).collect();
            factors.map(product).transpose()
        };
        match (side(&self.over, self.power)?, side(&self.under, -self.power)?) {
            (Some(over), Some(under)) => Fraction::new(over, under),
            _ => Ok(None),
        }
    }

    fn divided_by(self, divisor: Self) -> Self {
        Self {
            over: [self.over, divisor.under].concat(),
            under: [self.under, divisor.over].concat(),
            power: self.power - divisor.power,
        }
    }
}

impl Fraction {
    fn new(over: i128, under: i128) -> Result<Option<Self>> {
        let sign = under.signum();
        Ok((under != 0).then_some(Self(product([over, sign])?, product([under, sign])?)))
    }

    /// The nearest float. Equal fractions give the same one.
    pub(super) fn float(self) -> f64 {
        let (mut a, mut b) = (self.0.unsigned_abs(), self.1.unsigned_abs());
        while b != 0 {
            (a, b) = (b, a % b);
        }
        // It divides the divisor, and so fits.
        let common = a as i128;
        (self.0 / common) as f64 / (self.1 / common) as f64
    }

    /// Money and whatever is not a quotient are written to their places, digit for digit.
    pub(super) fn cell(self, measure: &Measure, aspect: Aspect, kind: Kind) -> Result<Cell> {
        let is_a_quotient = aspect == Aspect::Change || !matches!(measure.method, Method::One(_));
        if is_a_quotient && kind != Kind::Money {
            return Ok(Cell::Number(self.float().to_string()));
        }
        let (places, unit) = (usize::from(measure.places()), 10_i128.pow(measure.places().into()));
        let halves = product([self.0, self.0.signum(), unit, 2])? / self.1;
        let units = halves / 2 + halves % 2;
        let sign = if self.0 < 0 && units > 0 { "-" } else { "" };
        Ok(Cell::Number(match places {
            0 => format!("{sign}{units}"),
            _ => format!("{sign}{}.{:0places$}", units / unit, units % unit),
        }))
    }
}

fn product(factors: impl IntoIterator<Item = i128>) -> Result<i128> {
    factors.into_iter().try_fold(1, i128::checked_mul).ok_or_else(too_large)
}

pub(super) fn too_large() -> Error {
    Error::other("a dataset's figure is too large to be exact")
}
