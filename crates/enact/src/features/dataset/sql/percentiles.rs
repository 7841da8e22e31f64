//! Computes exact percentiles with the integer arithmetic that every database has.
//!
//! The rows are first counted by value, which gives a histogram. Imagine the `n` values in order,
//! each taking up one unit of length. The percentile `p` is then the mean of whatever lies under a
//! window that is one unit long and starts at `p × (n − 1)`. That window covers one value, or parts of
//! two neighbours, so this is the same as linear interpolation.
//!
//! Each row of the histogram therefore contributes its value times the length that it has under the
//! window, and a sum of those contributions gives the percentile. Lengths are scaled by the
//! denominator of `p`, which keeps them whole.
//!
//! The exception is a median on PostgreSQL, where the built-in function is exact and much faster.

use enact_guard::Dialect;
use sea_query::{
    Expr, ExprTrait, Frame, FrameType, Func, Order, OverStatement, SelectStatement, WindowStatement,
};

use super::dialect::SqlDialect;
use super::{INNER, SLOT, constant, inner, part, select_all_from, select_from};
use crate::features::dataset::bounds::Decimal;
use crate::features::dataset::definition::measure::{Aggregate, MeasureVariant};
use crate::features::dataset::formula::Part;

/// The magnitude below which [`postgres_median`] is exact, in units of the last decimal place. Twice
/// this still has only the 15 digits that PostgreSQL keeps when it converts a float to a `numeric`.
const LARGEST_FLOAT_MEDIAN: i64 = 400_000_000_000_000;

/// Returns whether [`postgres_median`] can compute this percentile.
///
/// `percentile_cont` works with floats. A float holds one half exactly, but not a fraction such as 0.9.
pub(crate) fn is_built_in(fraction: Decimal, dialect: SqlDialect) -> bool {
    dialect.0 == Dialect::Postgres && fraction == Decimal { units: 5, places: 1 }
}

/// Returns the aggregate for the part of a median of `values`, which have this many decimal `places`.
/// The part is in units of the last place.
///
/// If the values in the middle are too large for a float, the aggregate is `i64::MAX`, which stands for
/// a figure that is too large to be exact.
pub(crate) fn postgres_median(values: Expr, places: u8) -> Expr {
    let dialect = SqlDialect(Dialect::Postgres);
    let values = dialect.float(dialect.to_smallest_units(values, places));

    // PostgreSQL sorts the values once for all these aggregates.
    let middle = |function: &str| {
        Expr::cust_with_expr(format!("{function}(0.5) WITHIN GROUP (ORDER BY $1)"), values.clone())
    };
    let (median, lower_middle) = (middle("percentile_cont"), middle("percentile_disc"));

    let is_too_large = |it: Expr| Func::abs(it).gte(constant(LARGEST_FLOAT_MEDIAN));
    let times_ten = dialect.widest(median.clone().mul(constant(2))).mul(constant(5));
    Expr::case(is_too_large(median).or(is_too_large(lower_middle)), constant(i64::MAX))
        .finally(times_ten)
        .into()
}

/// The histograms that the percentiles among a query's parts need.
///
/// Percentiles of the same values share a histogram, which has the index of the first such part.
pub(crate) struct Histograms<'a> {
    pub(crate) parts: &'a [Part],
    pub(crate) dialect: SqlDialect,
}

impl Histograms<'_> {
    /// Returns the index of the part whose input column the part with this index reads.
    pub(crate) fn input_of(&self, index: usize) -> usize {
        let values_of = |index: usize| match self.parts.get(index)? {
            Part { aggregate: Aggregate::Percentile(column, _), conditions, places, .. } => {
                Some((column, conditions, places))
            }
            _ => None,
        };

        let own = values_of(index);
        (0..index).find(|earlier| own.is_some() && values_of(*earlier) == own).unwrap_or(index)
    }

    /// Returns the aliases of the columns that [`select_counts`](Self::select_counts) adds.
    pub(crate) fn count_columns(&self) -> Vec<String> {
        self.indexes().map(count).collect()
    }

    /// Adds the number of rows that have each value, to a `SELECT` that groups by those values.
    pub(crate) fn select_counts(&self, subgroups: &mut SelectStatement) {
        for histogram in self.indexes() {
            subgroups.expr_as(inner(&value(histogram)).count(), count(histogram));
        }
    }

    /// Gives each subgroup its contribution to each percentile of its group. A group is identified by
    /// its slot and its `identifying_columns`.
    pub(crate) fn weigh(
        &self,
        subgroups: SelectStatement,
        identifying_columns: &[String],
    ) -> SelectStatement {
        if self.indexes().next().is_none() {
            return subgroups;
        }

        let group_columns = || identifying_columns.iter().cloned().chain([SLOT.to_owned()]);
        let mut group = WindowStatement::new();
        group.partition_by_columns(group_columns().map(|name| (INNER, name)));

        let mut counted = select_all_from(subgroups);
        for histogram in self.indexes() {
            let mut up_to_here = group.clone();
            up_to_here.order_by_expr(inner(&value(histogram)), Order::Asc);
            up_to_here.frame_between(FrameType::Rows, Frame::UnboundedPreceding, Frame::CurrentRow);

            let rows = inner(&count(histogram)).sum();
            counted.expr_window_as(rows.clone(), up_to_here, count_up_to_here(histogram));
            counted.expr_window_as(rows, group.clone(), count_in_group(histogram));
        }

        let mut weighed = select_from(counted);
        weighed.columns(group_columns().map(|name| (INNER, name)));
        for (index, of_subgroup) in self.parts.iter().enumerate() {
            let alias = part(index, MeasureVariant::Current);
            let contribution = match of_subgroup.aggregate {
                Aggregate::Percentile(_, fraction) => {
                    self.contribution(self.input_of(index), fraction)
                }
                _ => inner(&alias),
            };
            weighed.expr_as(contribution, alias);
        }
        weighed
    }

    /// Returns a histogram row's value times the length that it has under the window, or null if it
    /// is outside the window.
    fn contribution(&self, histogram: usize, fraction: Decimal) -> Expr {
        let unit = || constant(10_i64.pow(fraction.places.into()));
        let up_to_here = self.dialect.as_count(inner(&count_up_to_here(histogram)));
        let in_group = self.dialect.as_count(inner(&count_in_group(histogram)));

        let row_start = up_to_here.clone().sub(inner(&count(histogram))).mul(unit());
        let row_end = up_to_here.mul(unit());
        let window_start = in_group.sub(constant(1)).mul(constant(fraction.units));
        let window_end = window_start.clone().add(unit());

        let overlaps =
            row_end.clone().gt(window_start.clone()).and(row_start.clone().lt(window_end.clone()));
        let length =
            Func::least([row_end, window_end]).sub(Func::greatest([row_start, window_start]));

        Expr::case(overlaps, self.dialect.widest(inner(&value(histogram))).mul(length)).into()
    }

    /// Returns the index of each histogram.
    fn indexes(&self) -> impl Iterator<Item = usize> {
        let percentiles = self.parts.iter().enumerate();
        percentiles
            .filter(|(_, it)| matches!(it.aggregate, Aggregate::Percentile(..)))
            .map(|(index, _)| index)
            .filter(|index| self.input_of(*index) == *index)
    }
}

/// Returns the alias of the column with a histogram's values.
fn value(histogram: usize) -> String {
    part(histogram, MeasureVariant::Current)
}

/// Returns the alias of the column with the number of rows that have a value.
fn count(histogram: usize) -> String {
    format!("count{histogram}")
}

fn count_up_to_here(histogram: usize) -> String {
    format!("up_to_here{histogram}")
}

fn count_in_group(histogram: usize) -> String {
    format!("in_group{histogram}")
}
