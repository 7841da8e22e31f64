//! Exact arithmetic, so that ties, bounds and halves do not depend on floating-point error.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Sub};

use serde::{Serialize, Serializer};

/// A rational number whose denominator is positive.
#[derive(Clone, Copy, Debug)]
pub struct Fraction {
    numerator: i128,
    denominator: i128,
}

impl Fraction {
    pub const ZERO: Self = Self::whole(0);

    pub const fn new(numerator: i64, denominator: i64) -> Self {
        assert!(denominator > 0);
        Self { numerator: numerator as i128, denominator: denominator as i128 }
    }

    pub const fn whole(number: i64) -> Self {
        Self::new(number, 1)
    }

    /// Returns `None` if the divisor is 0.
    pub fn divided_by(self, divisor: Self) -> Option<Self> {
        if divisor == Self::ZERO {
            return None;
        }

        let reciprocal = Self {
            numerator: divisor.denominator * divisor.numerator.signum(),
            denominator: divisor.numerator.abs(),
        };
        Some(self * reciprocal)
    }

    pub fn abs(self) -> Self {
        Self { numerator: self.numerator.abs(), ..self }
    }

    /// Rounds to this many decimal places, with halves rounded away from zero.
    pub fn rounded(self, places: u32) -> Self {
        let scale = 10_i128.pow(places);
        let halves = 2 * self.numerator.abs() * scale / self.denominator;
        let magnitude = (halves + 1) / 2;

        Self { numerator: magnitude * self.numerator.signum(), denominator: scale }
    }

    pub fn to_f64(self) -> f64 {
        self.numerator as f64 / self.denominator as f64
    }

    /// Keeps both parts small, so that later products do not overflow.
    fn in_lowest_terms(numerator: i128, denominator: i128) -> Self {
        let (mut divisor, mut remainder) = (denominator, numerator.abs());
        while remainder != 0 {
            (divisor, remainder) = (remainder, divisor % remainder);
        }

        Self { numerator: numerator / divisor, denominator: denominator / divisor }
    }
}

impl Add for Fraction {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let numerator = self.numerator * other.denominator + other.numerator * self.denominator;
        Self::in_lowest_terms(numerator, self.denominator * other.denominator)
    }
}

impl Sub for Fraction {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + Self { numerator: -other.numerator, ..other }
    }
}

impl Mul for Fraction {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let numerator = self.numerator * other.numerator;
        Self::in_lowest_terms(numerator, self.denominator * other.denominator)
    }
}

impl Ord for Fraction {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.numerator * other.denominator).cmp(&(other.numerator * self.denominator))
    }
}

impl PartialOrd for Fraction {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Fraction {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Fraction {}

impl Serialize for Fraction {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.numerator % self.denominator == 0 {
            serializer.serialize_i64((self.numerator / self.denominator) as i64)
        } else {
            serializer.serialize_f64(self.to_f64())
        }
    }
}
