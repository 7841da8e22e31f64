//! Computes the exact value of a measure for one cell of a result.

use std::collections::BTreeSet;

use super::fraction::Fraction;
use super::measures::{Column, Formula, Measure};
use super::question::{FigureColumn, Shows};
use super::rows::Sale;
use super::selection::{Counted, Group};

/// The sales behind one row of a result.
#[derive(Clone, Copy)]
pub struct RowSource<'a> {
    pub group: &'a Group<'a>,
    /// `None` stands for the whole period.
    pub bucket: Option<usize>,
    /// All groups, and the bucket of theirs that a share divides by.
    pub whole: &'a Group<'a>,
    pub bucket_of_whole: Option<usize>,
}

impl RowSource<'_> {
    pub fn current(self, measure: Measure) -> Option<Fraction> {
        let own = aggregate(measure, &sales_for(measure, &self.group.current, self.bucket))?;
        if !measure.is_share() || own == Fraction::ZERO {
            return Some(own);
        }

        let all_sales = sales_for(measure, &self.whole.current, self.bucket_of_whole);
        own.divided_by(aggregate(measure, &all_sales)?)
    }

    pub fn exact(self, column: &FigureColumn) -> Option<Fraction> {
        match column.shows {
            Shows::Current => self.current(column.measure),
            Shows::Previous => self.previous(column.measure),
            Shows::Change => {
                let previous = self.previous(column.measure)?;
                let difference = self.current(column.measure)? - previous;
                difference.divided_by(previous.abs())
            }
        }
    }

    pub fn shown(self, column: &FigureColumn) -> Option<Fraction> {
        let exact = self.exact(column)?;
        let is_money = column.measure.is_money && column.shows != Shows::Change;

        Some(if is_money { exact.rounded(2) } else { exact })
    }

    fn previous(self, measure: Measure) -> Option<Fraction> {
        aggregate(measure, &sales_for(measure, &self.group.previous, self.bucket))
    }
}

/// Returns the sales of a bucket, and for a running total also those of the earlier buckets.
pub fn sales_for<'a>(
    measure: Measure,
    sales: &[Counted<'a>],
    bucket: Option<usize>,
) -> Vec<&'a Sale> {
    let is_included = |counted: &&Counted| match bucket {
        None => true,
        Some(bucket) if measure.is_running_total() => counted.bucket <= bucket,
        Some(bucket) => counted.bucket == bucket,
    };

    sales.iter().filter(is_included).map(|counted| counted.sale).collect()
}

/// Combines the sales into one figure. For a share, that is the part and not yet the quotient.
pub fn aggregate(measure: Measure, sales: &[&Sale]) -> Option<Fraction> {
    let meeting = || sales.iter().copied().filter(|sale| (measure.when)(sale));
    let values = |column: Column| meeting().filter_map(move |sale| column.value(sale));
    let sum = |column: Column| Fraction::new(meeting().filter_map(column.read).sum(), column.scale);
    let count = |count: usize| Fraction::whole(count as i64);

    match measure.formula {
        Formula::Count => Some(count(meeting().count())),
        Formula::DistinctRegions => {
            let regions: BTreeSet<_> = meeting().filter_map(|sale| sale.region).collect();
            Some(count(regions.len()))
        }
        Formula::DistinctProjects => {
            let projects: BTreeSet<_> = meeting().filter_map(|sale| sale.project).collect();
            Some(count(projects.len()))
        }
        Formula::Sum(column) => Some(sum(column)),
        Formula::Average(column) => sum(column).divided_by(count(values(column).count())),
        Formula::Min(column) => values(column).min(),
        Formula::Max(column) => values(column).max(),
        Formula::Percentile { column, percent } => percentile(values(column).collect(), percent),
        Formula::Ratio(dividend, divisor) => {
            let dividend = aggregate(Measure::named(dividend), sales)?;
            dividend.divided_by(aggregate(Measure::named(divisor), sales)?)
        }
        Formula::RunningTotal(base) | Formula::Share(base) => {
            aggregate(Measure::named(base), sales)
        }
    }
}

fn percentile(mut values: Vec<Fraction>, percent: i64) -> Option<Fraction> {
    values.sort();

    let last_position = values.len().checked_sub(1)?;
    let position_in_hundredths = percent * last_position as i64;
    let lower_position = (position_in_hundredths / 100) as usize;
    let part_of_the_way = Fraction::new(position_in_hundredths % 100, 100);

    let lower = values[lower_position];
    let upper = values[last_position.min(lower_position + 1)];
    Some(lower + (upper - lower) * part_of_the_way)
}
