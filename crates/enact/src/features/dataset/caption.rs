//! What was asked, in words.

use super::calendar::Period;
use super::dimension::Holds;
use super::resolved_query::{Filter, ResolvedQuery};
use crate::base::text::control_characters::is_control_or_bidi;
use crate::base::text::shorten::shortened;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;

const MOST_CHARACTERS_OF_A_VALUE: usize = 40;

/// Each line is given the caption so far, so a language can put its clause where it belongs.
pub(super) fn of(resolved: &ResolvedQuery<'_>, localizer: &Localizer) -> String {
    let line = Sentence::built_in;
    let days =
        |name, period: Period| line(name).with("since", period.first).with("until", period.last);
    let dimensions =
        resolved.by.iter().map(|dimension| localizer.translate(&dimension.shown.label));
    let clauses = [
        list(dimensions, localizer).map(|list| line("enact-dataset-by").with("dimensions", list)),
        resolved.grain.map(|grain| line("enact-dataset-grain").with("grain", grain.name())),
        Some(days("enact-dataset-period", resolved.period)),
        (resolved.time.holds == Holds::Instants)
            .then(|| line("enact-dataset-zone").with("zone", resolved.zone.name())),
        resolved.previous.map(|previous| days("enact-dataset-compared", previous)),
    ];
    let filters = resolved.filters.iter().map(|filter| of_a_filter(filter, localizer));
    let measures =
        resolved.measures.iter().map(|measure| localizer.translate(&measure.column().label));
    let start = list(measures, localizer).unwrap_or_default();
    (clauses.into_iter().flatten().chain(filters))
        .fold(start, |caption, clause| localizer.translate(&clause.with("caption", caption)))
}

fn of_a_filter(
    Filter { dimension, values, exclude }: &Filter<'_>,
    localizer: &Localizer,
) -> Sentence {
    let values = values.iter().map(|value| match dimension.holds {
        Holds::Booleans => localizer.message(if value == "true" {
            "enact-dataset-yes"
        } else {
            "enact-dataset-no"
        }),
        _ => localizer
            .translate(&Sentence::built_in("enact-dataset-quoted").with("text", quotable(value))),
    });
    Sentence::built_in(if *exclude { "enact-dataset-except" } else { "enact-dataset-only" })
        .with("dimension", localizer.translate(&dimension.shown.label))
        .with("values", list(values, localizer).unwrap_or_default())
}

/// Text that cannot close its quotation, start a line or turn the rest of the caption around.
fn quotable(text: &str) -> String {
    let plain = text.chars().map(|c| match c {
        '"' | '«' | '»' | '‹' | '›' | '‘'..='‟' | '「'..='』' | '〝'..='〟' | '＂' => {
            '\''
        }
        c if is_control_or_bidi(c) => ' ',
        c => c,
    });
    shortened(&plain.collect::<String>(), MOST_CHARACTERS_OF_A_VALUE)
}

fn list(items: impl Iterator<Item = String>, localizer: &Localizer) -> Option<String> {
    items.reduce(|list, item| {
        localizer.translate(
            &Sentence::built_in("enact-dataset-list").with("list", list).with("item", item),
        )
    })
}
