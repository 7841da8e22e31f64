//! Exact decimal numbers, and the bounds that filters, bands and `having` put on a number.

use std::cmp::Ordering;
use std::fmt;

/// The largest number of decimal places that a measure, a dimension or a bound may have.
pub(crate) const MAX_PLACES: u8 = 9;
/// The largest number of digits in a [`Decimal`]. Callers send numbers as floats, which are not exact
/// beyond that.
pub(crate) const MAX_DIGITS: u32 = 15;

/// A decimal number, which is `units` divided by ten to the power of `places`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Decimal {
    pub(crate) units: i64,
    pub(crate) places: u8,
}

/// The way in which a number must relate to a bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    AtLeast,
    Above,
    AtMost,
    Below,
    EqualTo,
}

/// Conditions on a number, all of which it must meet.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bounds(pub(crate) Vec<(Comparison, Decimal)>);

impl Decimal {
    /// Returns the decimal that was written to get this float, such as exactly one tenth for `0.1`.
    /// Returns `None` if it has too many digits in all, or too many after the point.
    pub(crate) fn from_f64(number: f64) -> Option<Self> {
        let text = number.to_string();
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));

        let places = u8::try_from(fraction.len()).ok().filter(|places| *places <= MAX_PLACES)?;
        let units: i64 = [whole, fraction].concat().parse().ok()?;
        (units.unsigned_abs() < 10_u64.pow(MAX_DIGITS)).then_some(Self { units, places })
    }

    /// Compares two decimals by their values.
    fn compare(self, other: Self) -> Ordering {
        let scaled = |it: Self, places: u8| i128::from(it.units) * 10_i128.pow(places.into());
        scaled(self, other.places).cmp(&scaled(other, self.places))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format_units(self.units.into(), self.places))
    }
}

impl Comparison {
    /// Returns the name of the query's field that holds such a bound.
    pub(crate) fn field(self) -> &'static str {
        match self {
            Self::AtLeast => "min",
            Self::Above => "above",
            Self::AtMost => "max",
            Self::Below => "below",
            Self::EqualTo => "values",
        }
    }

    /// Returns whether a number passes, given how it compares with the bound.
    pub(crate) fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Self::AtLeast => ordering.is_ge(),
            Self::Above => ordering.is_gt(),
            Self::AtMost => ordering.is_le(),
            Self::Below => ordering.is_lt(),
            Self::EqualTo => ordering.is_eq(),
        }
    }

    fn is_lower_bound(self) -> bool {
        matches!(self, Self::AtLeast | Self::Above)
    }
}

impl Bounds {
    /// Returns `true` if no number can meet all the conditions.
    pub(crate) fn is_impossible(&self) -> bool {
        let (lower, upper): (Vec<_>, Vec<_>) =
            self.0.iter().copied().partition(|(comparison, _)| comparison.is_lower_bound());

        lower.iter().any(|(from_comparison, from)| {
            upper.iter().any(|(to_comparison, to)| {
                !from_comparison.accepts(to.compare(*from))
                    || !to_comparison.accepts(from.compare(*to))
            })
        })
    }

    /// Returns `true` if some number meets both sets of conditions.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        !Self([&*self.0, &*other.0].concat()).is_impossible()
    }
}

/// Writes a number that counts in units of its last decimal place, so 1250 with two places is
/// `12.50`.
pub(crate) fn format_units(units: i128, places: u8) -> String {
    let sign = if units < 0 { "-" } else { "" };
    let (magnitude, one) = (units.unsigned_abs(), 10_u128.pow(places.into()));

    match usize::from(places) {
        0 => format!("{sign}{magnitude}"),
        places => format!("{sign}{}.{:0places$}", magnitude / one, magnitude % one),
    }
}
