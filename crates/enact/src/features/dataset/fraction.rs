//! Exact arithmetic on the integers that the database returns.

use super::bounds::{Bounds, format_units};
use super::errors::too_large;
use crate::base::error::Result;

/// An exact number, as a numerator and a positive denominator.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fraction(i128, i128);

impl Fraction {
    /// Creates a fraction, or returns `None` if the denominator is 0.
    pub(crate) fn new(numerator: i128, denominator: i128) -> Result<Option<Self>> {
        let sign = denominator.signum();
        Ok((denominator != 0)
            .then_some(Self(product([numerator, sign])?, product([denominator, sign])?)))
    }

    /// Converts the fraction to the nearest float. The fraction is reduced first, so that equal
    /// fractions give the same float.
    pub(crate) fn to_f64(self) -> f64 {
        let (mut a, mut b) = (self.0.unsigned_abs(), self.1.unsigned_abs());
        while b != 0 {
            (a, b) = (b, a % b);
        }

        // The greatest common divisor divides the denominator, so it fits in an `i128`.
        let common = a as i128;
        (self.0 / common) as f64 / (self.1 / common) as f64
    }

    /// Writes the fraction with this many decimal places, and rounds a half away from zero.
    pub(crate) fn to_decimal(self, places: u8) -> Result<String> {
        let halves = product([self.0, 10_i128.pow(places.into()), 2])? / self.1;
        Ok(format_units(halves / 2 + halves % 2, places))
    }

    /// Returns the relative change from `previous` to this value, or `None` if `previous` is 0.
    pub(crate) fn change_from(self, previous: Self) -> Result<Option<Self>> {
        // The change from c/d to a/b is (a/b - c/d) / |c/d|.
        let (Self(a, b), Self(c, d)) = (self, previous);
        let difference = product([a, d])?.checked_sub(product([c, b])?).ok_or_else(too_large)?;
        Self::new(difference, product([c, c.signum(), b])?)
    }

    /// Returns whether the fraction meets all the bounds.
    pub(crate) fn is_within(self, bounds: &Bounds) -> Result<bool> {
        for (comparison, bound) in &bounds.0 {
            let own = product([self.0, 10_i128.pow(bound.places.into())])?;
            if !comparison.accepts(own.cmp(&product([bound.units.into(), self.1])?)) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Multiplies integers, and fails if the result overflows.
pub(crate) fn product(factors: impl IntoIterator<Item = i128>) -> Result<i128> {
    factors.into_iter().try_fold(1, i128::checked_mul).ok_or_else(too_large)
}
