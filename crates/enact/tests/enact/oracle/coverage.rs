//! Counts the kinds of query that were checked, so that the test cannot pass on empty results.

use std::collections::BTreeMap;

use chrono::Weekday;
use serde_json::json;

use super::answers::Answer;
use super::calendar::Unit;
use super::drill_down::DrillDown;
use super::measures::Measure;
use super::question::{Condition, Filter, Shows, Since};

/// For each kind of query, the number that had a result worth checking.
#[derive(Debug, Default)]
pub struct Coverage(BTreeMap<&'static str, usize>);

impl Coverage {
    pub fn count(&mut self, kind: &'static str, occurred: bool) {
        *self.0.entry(kind).or_default() += usize::from(occurred);
    }

    /// Returns the kinds that were looked for, but never occurred.
    pub fn missing(&self) -> Vec<&'static str> {
        self.0.iter().filter(|(_, count)| **count == 0).map(|(kind, _)| *kind).collect()
    }

    pub fn count_answer(&mut self, answer: &Answer) {
        let question = &answer.case.question;
        let rows = answer.show(&answer.page(0, question.limit));

        // A measure counts only if the first page has at least two different values of it.
        let varies = |name: &&str| {
            let mut values = rows.iter().map(|row| &row[*name]).filter(|value| !value.is_null());
            values.next().is_some_and(|first| values.any(|value| value != first))
        };
        let varying: Vec<&str> = question.measures.iter().copied().filter(varies).collect();

        for name in answer.case.dataset.measures() {
            self.count(name, varying.contains(&name));
        }

        let mut kinds = basic_kinds(answer);
        if answer.case.dataset.has_every_capability {
            kinds.extend(kinds_of_measure(answer, &varying));
            kinds.extend(kinds_of_time(answer));
            kinds.extend(kinds_of_filter(answer));
            kinds.extend(kinds_of_summary(answer));
        }
        for (kind, occurred) in kinds {
            self.count(kind, occurred && !varying.is_empty());
        }
    }

    pub fn count_drill_down(&mut self, answer: &Answer, drill_down: &DrillDown) {
        let column = drill_down.column.as_ref();
        let is_of_a_row = drill_down.row.is_some();
        let is_hourly = answer.case.question.grain == Some(Unit::Hour);

        let kinds = [
            ("drill-down of a cell", is_of_a_row && column.is_some()),
            ("drill-down of a row", is_of_a_row && column.is_none()),
            ("drill-down of the totals", !is_of_a_row),
            ("drill-down of an hour", is_of_a_row && is_hourly),
            ("drill-down of a band", is_of_a_row && groups_by(answer, &BANDS)),
            ("drill-down of a number", is_of_a_row && groups_by(answer, &NUMBERS)),
            ("drill-down with no period", !answer.selection.has_period),
            (
                "drill-down of a previous period",
                column.is_some_and(|it| it.shows == Shows::Previous),
            ),
            (
                "drill-down of a running total",
                is_of_a_row && column.is_some_and(|it| it.measure.is_running_total()),
            ),
        ];
        for (kind, occurred) in kinds {
            self.count(kind, occurred && !drill_down.expected.is_empty());
        }
    }
}

type Kinds = Vec<(&'static str, bool)>;

const BANDS: [&str; 3] = ["size", "price_band", "speed"];
const NUMBERS: [&str; 3] = ["quantity", "weight", "fee"];
const RELATED: [&str; 3] = ["project", "owner", "fee"];

fn groups_by(answer: &Answer, dimensions: &[&str]) -> bool {
    answer.case.question.by.iter().any(|name| dimensions.contains(name))
}

fn basic_kinds(answer: &Answer) -> Kinds {
    let question = &answer.case.question;
    let is_cut = answer.group_count() > answer.page_size(question.limit) && !question.other;

    vec![
        ("two dimensions", question.by.len() == 2),
        ("filters", !question.filters.is_empty()),
        ("compare", !answer.selection.whole.previous.is_empty()),
        ("truncated with a grain", is_cut && question.grain.is_some()),
        ("truncated without a grain", is_cut && question.grain.is_none()),
    ]
}

fn kinds_of_measure(answer: &Answer, varying: &[&str]) -> Kinds {
    let question = &answer.case.question;
    let has =
        |is_wanted: fn(Measure) -> bool| varying.iter().any(|it| is_wanted(Measure::named(it)));

    let percentile = has(Measure::is_percentile);
    let running_total = has(Measure::is_running_total);
    let share = has(Measure::is_share);
    let distinct_count = varying.contains(&"regions") || varying.contains(&"paid_projects");
    let (has_grain, has_groups) = (question.grain.is_some(), !question.by.is_empty());

    vec![
        ("percentile with a distinct count", percentile && distinct_count),
        ("percentile, compared", percentile && question.compare),
        ("percentile in the totals", percentile && question.totals),
        ("percentile in the other row", percentile && has_other_row(answer)),
        ("running total of each group", running_total && has_groups),
        ("running total, compared", running_total && question.compare),
        ("running total with having", running_total && !question.having.is_empty()),
        ("share of all groups", share && !has_grain),
        ("share of a bucket", share && has_grain && has_groups),
        ("share of all buckets", share && has_grain && !has_groups),
        ("by bands", groups_by(answer, &BANDS)),
        ("by a number", groups_by(answer, &NUMBERS)),
    ]
}

fn kinds_of_time(answer: &Answer) -> Kinds {
    let (dataset, question) = (answer.case.dataset, &answer.case.question);
    let is_all_time = question.since == Some(Since::All);
    let is_hourly = question.grain == Some(Unit::Hour);

    // The name of an hour ends in its offset, such as `+01:00`.
    let names = &answer.selection.bucket_names;
    let offset = |name: &String| name[name.len() - 6..].to_owned();
    let offset_changes = names.first().map(offset) != names.last().map(offset);

    vec![
        ("no time dimension", dataset.times.is_empty()),
        ("a second time dimension", question.time == Some("due")),
        ("time through a related table", question.time == Some("shipped")),
        ("all time, unlimited", is_all_time && !answer.selection.has_period),
        ("all time, until a day", is_all_time && question.until.is_some()),
        ("all time with a grain", is_all_time && question.grain.is_some()),
        ("hours across a clock change", is_hourly && offset_changes),
        ("hours, compared", is_hourly && !answer.selection.whole.previous.is_empty()),
        ("Sunday weeks", question.grain == Some(Unit::Week) && dataset.week_start == Weekday::Sun),
    ]
}

fn kinds_of_filter(answer: &Answer) -> Kinds {
    let any =
        |is_wanted: &dyn Fn(&Filter) -> bool| answer.case.question.filters.iter().any(is_wanted);

    let lists = |filter: &Filter, wanted: Option<&str>| match &filter.condition {
        Condition::Values(values) => values.iter().any(|value| value.as_deref() == wanted),
        _ => false,
    };
    let is_range = |filter: &Filter| matches!(filter.condition, Condition::Range(_));
    let is_search = |filter: &Filter| matches!(filter.condition, Condition::Contains(_));
    let is_related = |filter: &Filter| RELATED.contains(&filter.dimension);

    vec![
        ("null filter", any(&|it| lists(it, None) && !it.exclude)),
        ("null filter, excluded", any(&|it| lists(it, None) && it.exclude)),
        ("null filter on a related column", any(&|it| lists(it, None) && is_related(it))),
        ("filter on the empty string", any(&|it| lists(it, Some("")))),
        ("filter on bands", any(&|it| !is_range(it) && BANDS.contains(&it.dimension))),
        ("range", any(&|it| is_range(it) && !it.exclude)),
        ("range, excluded", any(&|it| is_range(it) && it.exclude)),
        ("range on a related column", any(&|it| is_range(it) && is_related(it))),
        ("contains", any(&|it| is_search(it) && !it.exclude)),
        ("contains, excluded", any(&|it| is_search(it) && it.exclude)),
        ("contains on a related column", any(&|it| is_search(it) && is_related(it))),
        ("unmatched", !answer.unmatched.is_empty()),
        (
            "unmatched with suggestions",
            answer.unmatched.iter().any(|it| it["similar"] != json!([])),
        ),
    ]
}

fn kinds_of_summary(answer: &Answer) -> Kinds {
    let question = &answer.case.question;
    let has_grain = question.grain.is_some();
    let having_drops_groups = answer.group_count() < answer.selection.groups.len();

    vec![
        ("having without a grain", having_drops_groups && !has_grain),
        ("having with a grain", having_drops_groups && has_grain),
        ("totals", question.totals),
        ("other without a grain", has_other_row(answer) && !has_grain),
        ("other with a grain", has_other_row(answer) && has_grain),
        ("other with having", has_other_row(answer) && having_drops_groups),
    ]
}

fn has_other_row(answer: &Answer) -> bool {
    answer.other().is_some_and(|rows| !rows.is_empty())
}
