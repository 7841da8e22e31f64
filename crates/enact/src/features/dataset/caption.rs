//! Writes the caption of a dataset's result, which describes the query in the caller's language.

use super::calendar::Period;
use super::dimension::DimensionType;
use super::resolved_query::{Filter, ResolvedQuery};
use crate::base::text::control_characters::is_control_or_bidi;
use crate::base::text::shorten::shortened;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;

/// The length to which a filter's value is shortened in a caption.
const MAX_VALUE_CHARACTERS: usize = 40;

/// Returns the caption for a query.
///
/// The caption starts with the measures, and each clause is then added by a separate message. That
/// message gets the caption so far as a variable, so that a translation can put the clause wherever
/// its language needs it.
pub(super) fn of(resolved: &ResolvedQuery<'_>, localizer: &Localizer) -> String {
    let message = Sentence::built_in;
    let period_message =
        |name, period: Period| message(name).with("since", period.first).with("until", period.last);

    let dimensions =
        resolved.by.iter().map(|dimension| localizer.translate(&dimension.result_column.label));
    let clauses = [
        list(dimensions, localizer)
            .map(|list| message("enact-dataset-by").with("dimensions", list)),
        resolved.grain.map(|grain| message("enact-dataset-grain").with("grain", grain.name())),
        Some(period_message("enact-dataset-period", resolved.period)),
        (resolved.time.value_type == DimensionType::Instants)
            .then(|| message("enact-dataset-zone").with("zone", resolved.zone.name())),
        resolved.previous.map(|previous| period_message("enact-dataset-compared", previous)),
    ];
    let filters = resolved.filters.iter().map(|filter| filter_clause(filter, localizer));

    let measures =
        resolved.measures.iter().map(|measure| localizer.translate(&measure.column().label));
    let start = list(measures, localizer).unwrap_or_default();

    (clauses.into_iter().flatten().chain(filters))
        .fold(start, |caption, clause| localizer.translate(&clause.with("caption", caption)))
}

/// Returns the clause that describes one filter.
fn filter_clause(
    Filter { dimension, values, exclude }: &Filter<'_>,
    localizer: &Localizer,
) -> Sentence {
    let values = values.iter().map(|value| match dimension.value_type {
        DimensionType::Booleans => localizer.message(if value == "true" {
            "enact-dataset-yes"
        } else {
            "enact-dataset-no"
        }),
        _ => localizer.translate(
            &Sentence::built_in("enact-dataset-quoted").with("text", sanitize_value(value)),
        ),
    });

    Sentence::built_in(if *exclude { "enact-dataset-except" } else { "enact-dataset-only" })
        .with("dimension", localizer.translate(&dimension.result_column.label))
        .with("values", list(values, localizer).unwrap_or_default())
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
