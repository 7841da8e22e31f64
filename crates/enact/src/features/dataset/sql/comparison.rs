//! Compares a number in SQL with a decimal bound, without the rounding of a division or a float.

use sea_query::{Expr, ExprTrait};

use super::constant;
use super::dialect::SqlDialect;
use crate::features::dataset::bounds::{Bounds, Comparison, Decimal};

/// A number in SQL, which is `numerator` divided by `denominator`, times ten to the `power`. Both
/// expressions have whole values.
pub(crate) struct ScaledNumber {
    pub(crate) numerator: Expr,
    pub(crate) denominator: Option<Expr>,
    pub(crate) power: i32,
    pub(crate) dialect: SqlDialect,
}

impl ScaledNumber {
    /// Returns the condition that the number meets all the bounds. The condition is null if the
    /// number is null, or if its denominator is 0.
    pub(crate) fn is_within(&self, bounds: &Bounds) -> Expr {
        let conditions =
            bounds.0.iter().map(|(comparison, bound)| self.compare(*comparison, *bound));
        conditions.reduce(Expr::and).unwrap_or_else(|| self.numerator.clone().is_not_null())
    }

    /// Returns the condition that the number relates to `bound` in this way.
    pub(crate) fn compare(&self, comparison: Comparison, bound: Decimal) -> Expr {
        // Both sides are multiplied until neither has a fraction.
        let shift = self.power + i32::from(bound.places);
        let number = self.times_ten_to(shift, self.numerator.clone());
        let bound = self.times_ten_to(-shift, Expr::val(bound.units));

        let (left, right) = match self.denominator.clone() {
            None => (number, bound),
            // Multiplying by a negative denominator reverses the comparison.
            Some(denominator) => {
                let bound = self.dialect.widest(bound).mul(denominator.clone());
                let difference = Expr::case(
                    denominator.clone().gt(constant(0)),
                    number.clone().sub(bound.clone()),
                )
                .case(denominator.lt(constant(0)), bound.sub(number));
                (difference.into(), constant(0))
            }
        };

        match comparison {
            Comparison::AtLeast => left.gte(right),
            Comparison::Above => left.gt(right),
            Comparison::AtMost => left.lte(right),
            Comparison::Below => left.lt(right),
            Comparison::EqualTo => left.eq(right),
        }
    }

    /// Multiplies `number` by ten to the `power`, if that power is positive.
    fn times_ten_to(&self, power: i32, number: Expr) -> Expr {
        match usize::try_from(power) {
            Ok(zeros @ 1..) => {
                self.dialect.widest(number).mul(Expr::cust(format!("1{}", "0".repeat(zeros))))
            }
            _ => number,
        }
    }
}
