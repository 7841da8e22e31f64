//! Finds the sales that a query counts, and puts each one in its group and its bucket.

use std::collections::BTreeMap;

use chrono::NaiveDate;

use super::calendar::{Period, Unit};
use super::dimensions::{Dimension, Key};
use super::filters::passes;
use super::question::{Case, Since, Until};
use super::rows::Sale;

const DEFAULT_SINCE: Since = Since::Last(30, Unit::Day);

/// A group's value of each `by` dimension.
pub type Keys = Vec<Option<Key>>;

#[derive(Clone, Copy)]
pub struct Counted<'a> {
    pub sale: &'a Sale,
    /// The position of the sale's bucket in its period. It is 0 in a query that has no grain.
    pub bucket: usize,
}

/// The sales of one group, or of several.
#[derive(Clone, Default)]
pub struct Group<'a> {
    pub current: Vec<Counted<'a>>,
    pub previous: Vec<Counted<'a>>,
}

pub struct Selection<'a> {
    pub has_period: bool,
    /// This is empty in a query that has no grain.
    pub bucket_names: Vec<String>,
    pub whole: Group<'a>,
    pub groups: BTreeMap<Keys, Group<'a>>,
}

impl<'a> Selection<'a> {
    pub fn of(case: &Case, sales: &'a [Sale]) -> Self {
        let question = &case.question;
        let passes_filters = |sale: &Sale| question.filters.iter().all(|it| passes(sale, it));
        let passing: Vec<&Sale> =
            sales.iter().filter(|sale| sale.is_in_scope() && passes_filters(sale)).collect();

        let period = period(case, &passing);
        let mut whole = Group::default();
        match period {
            Some(period) => whole.current = within(case, period, &passing),
            None => whole.current.extend(passing.iter().map(|sale| Counted { sale, bucket: 0 })),
        }
        if let Some(period) = period.filter(|_| question.compare) {
            let previous = case.calendar().previous_period(period, question.grain);
            whole.previous = within(case, previous, &passing);
        }

        Self {
            has_period: period.is_some(),
            bucket_names: period.map_or(Vec::new(), |period| bucket_names(case, period)),
            groups: split_into_groups(case, &whole),
            whole,
        }
    }
}

/// Returns `None` if time does not limit the query.
fn period(case: &Case, passing: &[&Sale]) -> Option<Period> {
    case.time_dimension()?;

    let calendar = case.calendar();
    let until = case.question.until.map(|until| match until {
        Until::Today => calendar.today(),
        Until::Day(day) => day,
    });
    let last = until.unwrap_or(calendar.today());

    match case.question.since.unwrap_or(DEFAULT_SINCE) {
        Since::Day(first) => Some(Period { first, last }),
        Since::Last(count, unit) => {
            Some(Period { first: calendar.start_of_last(count, unit), last })
        }
        Since::All if case.question.grain.is_none() => {
            until.map(|last| Period { first: NaiveDate::MIN, last })
        }
        Since::All => {
            let times = passing.iter().filter_map(|sale| case.time_of(sale));
            let mut days: Vec<_> = times.map(|time| calendar.clock(time).date()).collect();
            days.retain(|day| until.is_none_or(|until| *day <= until));
            days.sort();

            Some(Period {
                first: days.first().copied().unwrap_or(last),
                last: until.or(days.last().copied()).unwrap_or(last),
            })
        }
    }
}

fn within<'a>(case: &Case, period: Period, sales: &[&'a Sale]) -> Vec<Counted<'a>> {
    let calendar = case.calendar();
    let starts = case.question.grain.map_or(Vec::new(), |grain| calendar.buckets(period, grain));

    let count = |sale: &&'a Sale| {
        let clock = calendar.clock(case.time_of(sale)?);
        let started_buckets = starts.partition_point(|start| *start <= clock);
        let bucket = started_buckets.saturating_sub(1);

        period.contains(clock.date()).then_some(Counted { sale, bucket })
    };

    sales.iter().filter_map(count).collect()
}

fn bucket_names(case: &Case, period: Period) -> Vec<String> {
    let Some(grain) = case.question.grain else { return Vec::new() };

    let calendar = case.calendar();
    let starts = calendar.buckets(period, grain);
    starts.into_iter().map(|start| calendar.bucket_name(start, grain)).collect()
}

fn split_into_groups<'a>(case: &Case, whole: &Group<'a>) -> BTreeMap<Keys, Group<'a>> {
    let dimensions: Vec<_> = case.question.by.iter().map(|name| Dimension::named(name)).collect();
    let keys = |sale| -> Keys { dimensions.iter().map(|dimension| dimension.key(sale)).collect() };

    let mut groups = BTreeMap::<Keys, Group>::new();
    if dimensions.is_empty() {
        groups.insert(Keys::new(), Group::default());
    }
    for counted in &whole.current {
        groups.entry(keys(counted.sale)).or_default().current.push(*counted);
    }
    for counted in &whole.previous {
        groups.entry(keys(counted.sale)).or_default().previous.push(*counted);
    }

    groups
}
