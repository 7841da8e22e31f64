//! Generates random queries that a dataset accepts, unless they have too many buckets.

use chrono::{Datelike, TimeDelta};
use fastrand::Rng;

use super::calendar::{Unit, end_of_month};
use super::datasets::Dataset;
use super::dimensions::Dimension;
use super::figures::aggregate;
use super::fraction::Fraction;
use super::measures::Measure;
use super::question::{Bounds, Case, Condition, Filter, Having, Question, Since, Until};
use super::random::{self, ZONES, one_in, pick, pick_several};
use super::rows::{REGIONS, STATUSES, Sale};

/// Uses `sales` to choose bounds that some rows and groups meet exactly.
pub fn random_case(rng: &mut Rng, datasets: &'static [Dataset], sales: &[Sale]) -> Case {
    let dataset = &datasets[rng.usize(..datasets.len())];
    let mut case = Case { dataset, zone: pick(rng, &ZONES), question: Question::default() };

    if !dataset.times.is_empty() {
        choose_time(rng, &mut case);
    }
    choose_columns(rng, &mut case);
    case.question.filters = filters(rng, dataset, sales);
    choose_order(rng, &mut case);
    if dataset.has_every_capability {
        choose_summaries(rng, &mut case, sales);
    }

    case
}

fn choose_time(rng: &mut Rng, case: &mut Case) {
    let dataset = case.dataset;
    if dataset.times.len() > 1 && !one_in(rng, 4) {
        case.question.time = Some(pick(rng, dataset.times).name);
    }

    let is_date = case.time_dimension().is_some_and(|time| time.reads == "due");
    if dataset.has_every_capability && !is_date && one_in(rng, 7) {
        choose_hours(rng, case);
    } else if dataset.has_every_capability && one_in(rng, 4) {
        choose_all_time(rng, &mut case.question);
    } else {
        choose_days(rng, case);
    }

    case.question.compare = case.question.since != Some(Since::All) && rng.u8(..5) < 2;
}

fn choose_hours(rng: &mut Rng, case: &mut Case) {
    let (zone, change) = random::clock_change(rng);
    if !one_in(rng, 4) {
        case.zone = zone;
    }

    // The change is usually in the period, and sometimes in the previous one.
    let first = change.with_timezone(&zone).date_naive() + TimeDelta::days(rng.i64(-1..=1));
    let last = first + TimeDelta::days(rng.i64(0..=2));

    case.question.grain = Some(Unit::Hour);
    case.question.since = Some(Since::Day(first));
    case.question.until = Some(Until::Day(last));
}

fn choose_all_time(rng: &mut Rng, question: &mut Question) {
    let day = random::day(rng);
    let before_any_row = day - TimeDelta::days(1000);
    let ends = [Until::Today, Until::Day(day), Until::Day(day), Until::Day(before_any_row)];
    let grains = [Unit::Week, Unit::Month, Unit::Quarter, Unit::Year];

    question.since = Some(Since::All);
    question.until = one_in(rng, 3).then(|| pick(rng, &ends));
    question.grain = rng.bool().then(|| pick(rng, &grains));
}

fn choose_days(rng: &mut Rng, case: &mut Case) {
    use Unit::*;

    let grain = (!one_in(rng, 3)).then(|| pick(rng, &[Day, Day, Week, Week, Month, Quarter, Year]));

    let mut days = [random::day(rng), random::day(rng)];
    days.sort();
    let [first, last] = days;

    let (since, until) = match rng.u8(..6) {
        0 => {
            let lengths = [(1, Day), (3, Day), (45, Day), (1, Week), (9, Week), (1, Month)];
            let longer_lengths = [(3, Month), (2, Quarter), (1, Year)];
            let (count, unit) = pick(rng, &[&lengths[..], &longer_lengths].concat());

            let since = (!one_in(rng, 8)).then_some(Since::Last(count, unit));
            (since, rng.bool().then_some(Until::Today))
        }
        1 => (first.with_day(1).map(Since::Day), Some(Until::Day(end_of_month(last)))),
        2 => (Some(Since::Day(first)), Some(Until::Day(first + TimeDelta::days(rng.i64(0..4))))),
        _ => {
            let most_days = if grain == Some(Day) { case.dataset.max_rows as i64 } else { 500 };
            let earliest = last - TimeDelta::days(most_days - 1);
            (Some(Since::Day(first.max(earliest))), Some(Until::Day(last)))
        }
    };

    case.question.grain = grain;
    case.question.since = since;
    case.question.until = until;
}

fn choose_columns(rng: &mut Rng, case: &mut Case) {
    let mut measures = case.dataset.measures();
    if case.question.grain.is_none() {
        measures.retain(|name| !Measure::named(name).is_running_total());
    }

    let measure_count = rng.usize(1..=5);
    let dimension_count = pick(rng, &[0, 1, 1, 2]);

    case.question.measures = pick_several(rng, &measures, measure_count);
    case.question.by = pick_several(rng, &case.dataset.dimensions(), dimension_count);
}

fn choose_order(rng: &mut Rng, case: &mut Case) {
    case.question.sort = if rng.bool() { rng.choice(case.column_keys()) } else { None };
    case.question.ascending = rng.bool().then(|| rng.bool());
    case.question.limit = rng.bool().then(|| pick(rng, &[1, 2, 2, 3, 3, 5, 8, 11]));
}

fn choose_summaries(rng: &mut Rng, case: &mut Case, sales: &[Sale]) {
    let question = &mut case.question;
    question.totals = one_in(rng, 3);
    question.other = !question.by.is_empty() && one_in(rng, 3);

    let accepts_having = !(question.other && question.grain.is_some());
    let wants_having = if question.other { !one_in(rng, 3) } else { one_in(rng, 3) };
    if !accepts_having || !wants_having {
        return;
    }

    let mut measures = if rng.bool() { question.measures.clone() } else { case.dataset.measures() };
    measures.retain(|name| !Measure::named(name).is_running_total());

    let count = pick(rng, &[1, 1, 1, 2]);
    for name in pick_several(rng, &measures, count) {
        let bounds = bounds(rng, |rng| likely_figure(rng, Measure::named(name), sales));
        question.having.push(Having { measure: name, bounds });
    }
}

/// Returns a value that the measure could have for a small group.
fn likely_figure(rng: &mut Rng, measure: Measure, sales: &[Sale]) -> Fraction {
    if measure.is_share() {
        return Fraction::new(pick(rng, &[0, 5, 10, 25, 50, 100]), 100);
    }

    let size = pick(rng, &[1, 1, 2, 3, 8]);
    let group: Vec<&Sale> = (0..size).map(|_| &sales[rng.usize(..sales.len())]).collect();

    aggregate(measure, &group).unwrap_or(Fraction::ZERO).rounded(pick(rng, &[3, 9]))
}

fn bounds(rng: &mut Rng, mut number: impl FnMut(&mut Rng) -> Fraction) -> Bounds {
    let mut ends = [number(rng), number(rng)];
    ends.sort();
    let [low, high] = ends.map(Some);

    let unbounded = Bounds::default();
    match rng.u8(..7) {
        0 => Bounds { min: low, ..unbounded },
        1 => Bounds { above: low, ..unbounded },
        2 => Bounds { max: high, ..unbounded },
        3 => Bounds { below: high, ..unbounded },
        4 if low < high => Bounds { min: low, below: high, ..unbounded },
        5 if low < high => Bounds { above: low, max: high, ..unbounded },
        _ => Bounds { min: low, max: high, ..unbounded },
    }
}

fn filters(rng: &mut Rng, dataset: &Dataset, sales: &[Sale]) -> Vec<Filter> {
    // Text has the most kinds of condition, so it is filtered more often.
    let dimensions = if one_in(rng, 3) { vec!["region", "project"] } else { dataset.dimensions() };
    let count = pick(rng, &[0, 0, 1, 1, 1, 2, 3]);

    let mut filters = Vec::new();
    for dimension in pick_several(rng, &dimensions, count) {
        let search_or_range = if dataset.has_every_capability {
            search_or_range(rng, dimension, sales)
        } else {
            None
        };

        // A dimension may have a list of values as well as another condition.
        let has_values = search_or_range.is_none() || (count < 3 && one_in(rng, 6));
        let values = has_values.then(|| values(rng, dataset, dimension));

        for condition in [search_or_range, values].into_iter().flatten() {
            filters.push(Filter { dimension, condition, exclude: rng.bool() });
        }
    }

    filters
}

fn search_or_range(rng: &mut Rng, name: &str, sales: &[Sale]) -> Option<Condition> {
    if rng.bool() {
        return None;
    }

    if let Some(column) = Dimension::named(name).number_column() {
        let near_a_value = |rng: &mut Rng| {
            let value = column.value(&sales[rng.usize(..sales.len())]).unwrap_or(Fraction::ZERO);
            value + Fraction::new(pick(rng, &[0, 0, 0, 1, -1, 500]), 1000)
        };
        return Some(Condition::Range(bounds(rng, near_a_value)));
    }

    let texts: &[&str] = match name {
        "region" => {
            &["nor", "ORTH", "o", "Ö", "zü", "h ", "京", "'", "😀", "%", "_", "\\", "!", "x"]
        }
        "status" => &["o", "N", "st"],
        "project" => &["SIT", "p", "e", "shop", "old"],
        "owner" => &["1", "7"],
        _ => return None,
    };
    Some(Condition::Contains(pick(rng, texts)))
}

fn values(rng: &mut Rng, dataset: &Dataset, dimension: &str) -> Condition {
    let texts = match dimension {
        "region" => [&REGIONS[..], &["", "", "nort", "ZÜRICH", "south", "r"]].concat(),
        "status" => [&STATUSES[..], &["WON"]].concat(),
        "paid" => vec!["true", "false"],
        "project" => vec!["site", "Site", "app", "old", "shop", "SITE"],
        "owner" => vec!["1", "2", "01"],
        "quantity" => vec!["-2", "0", "1", "3", "5", "77"],
        "weight" => vec!["0", "0.1", "1.25", "10", "12.00"],
        "fee" => vec!["0", "0.05", "2.5", "-2.50", "4.99", "250"],
        "size" => vec!["large", "Refund", "small", "refund"],
        "price_band" => vec!["cheap", "fair", "dear", "DEAR"],
        "speed" => vec!["early", "within a day", "slow"],
        _ => panic!("there are no values for `{dimension}`"),
    };

    let count = rng.usize(1..=4);
    let mut values = Vec::new();
    for text in pick_several(rng, &texts, count) {
        let value = Some(text.to_owned());
        if !values.contains(&value) {
            values.push(value);
        }
    }

    if dataset.has_every_capability && one_in(rng, 3) {
        values.truncate(rng.usize(..3));
        values.push(None);
    }

    Condition::Values(values)
}
