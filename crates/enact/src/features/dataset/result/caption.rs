//! Writes the caption of a dataset's result, which describes the query in the caller's language.

use chrono::TimeDelta;

use crate::base::text::control_characters::is_control_or_bidi;
use crate::base::text::shorten::shortened;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::features::dataset::bounds::{Bounds, Comparison, Decimal};
use crate::features::dataset::definition::dimension::{Dimension, DimensionType};
use crate::features::dataset::query::drill_down::DrillDown;
use crate::features::dataset::query::filter::{Condition, Filter, FilterValue};
use crate::features::dataset::query::resolved::ResolvedQuery;
use crate::features::dataset::query::timeframe::Timeframe;
use crate::features::dataset::time::calendar::{ClockRange, Period, midnight};

/// The length to which a filter's value is shortened in a caption.
const MAX_VALUE_CHARACTERS: usize = 40;

/// Returns the caption for a query.
///
/// The caption starts with the measures, and each clause is then added by a separate message. That
/// message gets the caption so far as a variable, so that a translation can put the clause wherever
/// its language needs it.
pub(crate) fn of(query: &ResolvedQuery<'_>, localizer: &Localizer) -> String {
    let (start, clauses) = match &query.drill_down {
        Some(cell) => describe_drill_down(query, cell, localizer),
        None => describe_figures(query, localizer),
    };

    let of_group = query.drill_down.iter().flat_map(|cell| &cell.group);
    let filters = query.filters.iter().chain(of_group).map(|it| filter_clause(it, localizer));
    let having = query.having.iter().map(|(measure, bounds)| {
        Sentence::built_in("enact-dataset-only")
            .with("dimension", localizer.translate(&measure.column().label))
            .with("values", describe_bounds(bounds, localizer))
    });

    let clauses = clauses.into_iter().chain(filters).chain(having);
    clauses.fold(start, |caption, clause| localizer.translate(&clause.with("caption", caption)))
}

/// Returns the message which says that no row has `text` in a dimension. `similar` are values that
/// rows do have.
pub(crate) fn of_unmatched_filter(
    filter: &Filter<'_>,
    text: &str,
    similar: &[String],
    localizer: &Localizer,
) -> String {
    let similar = list(similar.iter().map(|value| quoted(value, localizer)), localizer);
    let message = match (&filter.condition, similar) {
        (Condition::Contains(_), _) => Sentence::built_in("enact-dataset-none-contains"),
        (_, None) => Sentence::built_in("enact-dataset-unmatched"),
        (_, Some(similar)) => Sentence::built_in("enact-dataset-similar").with("similar", similar),
    };

    let message = message.with("dimension", label(filter.dimension, localizer));
    localizer.translate(&message.with("value", quoted(text, localizer)))
}

/// Returns the start of the caption for a query's figures, and its clauses about groups and time.
fn describe_figures(query: &ResolvedQuery<'_>, localizer: &Localizer) -> (String, Vec<Sentence>) {
    let measures =
        query.measures.iter().map(|measure| localizer.translate(&measure.column().label));
    let dimensions = list(query.by.iter().map(|it| label(it, localizer)), localizer);

    let mut clauses = Vec::new();
    clauses
        .extend(dimensions.map(|it| Sentence::built_in("enact-dataset-by").with("dimensions", it)));
    clauses.extend(
        query
            .unit()
            .map(|it| Sentence::built_in("enact-dataset-grain").with("grain", it.grain.name())),
    );

    let range = query.timeframe.as_ref().and_then(|timeframe| timeframe.period.clock_range());
    clauses.extend(time_clauses(query, range, localizer));
    if let Some(Period { first, last }) = query.timeframe.as_ref().and_then(|it| it.previous) {
        clauses.push(
            Sentence::built_in("enact-dataset-compared").with("since", first).with("until", last),
        );
    }

    (list(measures, localizer).unwrap_or_default(), clauses)
}

/// Returns the start of the caption for the rows behind a cell, and its clauses about time.
fn describe_drill_down(
    query: &ResolvedQuery<'_>,
    cell: &DrillDown<'_>,
    localizer: &Localizer,
) -> (String, Vec<Sentence>) {
    let start = match cell.measure {
        Some(measure) => Sentence::built_in("enact-dataset-rows-behind")
            .with("label", localizer.translate(&measure.column().label)),
        None => Sentence::built_in("enact-dataset-rows"),
    };

    (localizer.translate(&start), time_clauses(query, cell.time.clone(), localizer))
}

/// Returns the clauses that say which time a result covers. With no `range`, that is all time.
fn time_clauses(
    query: &ResolvedQuery<'_>,
    range: Option<ClockRange>,
    localizer: &Localizer,
) -> Vec<Sentence> {
    let Some((Timeframe { dimension, zone, .. }, range)) = query.timeframe.as_ref().zip(range)
    else {
        let all_time = Sentence::built_in("enact-dataset-all-time");
        return Vec::from_iter(query.definition.has_time().then_some(all_time));
    };

    let is_default_time =
        query.definition.times().next().is_some_and(|it| it.name == dimension.name);
    let clauses = [
        Some(period_clause(&range)),
        (dimension.value_type == DimensionType::Instants)
            .then(|| Sentence::built_in("enact-dataset-zone").with("zone", zone.name())),
        (!is_default_time).then(|| {
            Sentence::built_in("enact-dataset-time").with("time", label(dimension, localizer))
        }),
    ];
    clauses.into_iter().flatten().collect()
}

/// Returns the clause that names a range by its days, or by its hours if it has part of a day.
fn period_clause(range: &ClockRange) -> Sentence {
    let (first, last) = (range.start.date(), (range.end - TimeDelta::seconds(1)).date());
    let period = Sentence::built_in("enact-dataset-period");

    if range.start != midnight(first) || range.end != midnight(range.end.date()) {
        let [since, until] = [range.start, range.end].map(|at| at.format("%Y-%m-%d %H:%M"));
        period.with("since", since).with("until", until)
    } else if first != Period::WIDEST.first {
        period.with("since", first).with("until", last)
    } else if last != Period::WIDEST.last {
        Sentence::built_in("enact-dataset-up-to").with("until", last)
    } else {
        Sentence::built_in("enact-dataset-all-time")
    }
}

/// Returns the clause that describes one filter.
fn filter_clause(filter: &Filter<'_>, localizer: &Localizer) -> Sentence {
    let values = match &filter.condition {
        Condition::OneOf(values) => {
            let values = values.iter().map(|it| describe_value(it, filter.dimension, localizer));
            list(values, localizer).unwrap_or_default()
        }
        Condition::Contains(text) => localizer.translate(
            &Sentence::built_in("enact-dataset-containing").with("text", quoted(text, localizer)),
        ),
        Condition::Within(bounds) => describe_bounds(bounds, localizer),
    };

    Sentence::built_in(if filter.exclude { "enact-dataset-except" } else { "enact-dataset-only" })
        .with("dimension", label(filter.dimension, localizer))
        .with("values", values)
}

fn describe_value(value: &FilterValue, dimension: &Dimension, localizer: &Localizer) -> String {
    match value {
        FilterValue::Null => localizer.message("enact-dataset-null"),
        FilterValue::Text(text) => quoted(text, localizer),
        FilterValue::Boolean(true) => localizer.message("enact-dataset-yes"),
        FilterValue::Boolean(false) => localizer.message("enact-dataset-no"),
        FilterValue::Number(number) => number.to_string(),
        FilterValue::Band(index) => {
            quoted(dimension.bands.get(*index).map_or("", |band| &band.label), localizer)
        }
    }
}

fn describe_bounds(bounds: &Bounds, localizer: &Localizer) -> String {
    let describe = |(comparison, bound): &(Comparison, Decimal)| {
        let message = Sentence::built_in("enact-dataset-bound").with("kind", comparison.field());
        localizer.translate(&message.with("bound", bound))
    };
    list(bounds.0.iter().map(describe), localizer).unwrap_or_default()
}

fn label(dimension: &Dimension, localizer: &Localizer) -> String {
    localizer.translate(&dimension.column().label)
}

fn quoted(text: &str, localizer: &Localizer) -> String {
    localizer
        .translate(&Sentence::built_in("enact-dataset-quoted").with("text", sanitize_value(text)))
}

/// Makes a filter's value safe to quote in a caption, and shortens it.
///
/// Quotation marks, control characters and bidirectional formatting characters are replaced, so the
/// value cannot close its quotation, start a new line or reverse the rest of the caption.
fn sanitize_value(text: &str) -> String {
    let plain = text.chars().map(|c| match c {
        '"' | '«' | '»' | '‹' | '›' | '‘'..='‟' | '「'..='』' | '〝'..='〟' | '＂' => {
            '\''
        }
        c if is_control_or_bidi(c) => ' ',
        c => c,
    });
    shortened(&plain.collect::<String>(), MAX_VALUE_CHARACTERS)
}

/// Joins items into a list in the caller's language, or returns `None` if there are no items.
fn list(items: impl Iterator<Item = String>, localizer: &Localizer) -> Option<String> {
    items.reduce(|list, item| {
        localizer.translate(
            &Sentence::built_in("enact-dataset-list").with("list", list).with("item", item),
        )
    })
}
