//! What was asked, in words.

use super::calendar::Period;
use super::dimension::Holds;
use super::resolved_query::{Filter, Inquiry};
use crate::base::text::control_characters::steers;
use crate::base::text::shorten::shortened;
use crate::base::translations::localizer::Voice;
use crate::base::translations::sentence::Sentence;

const MOST_CHARACTERS_OF_A_VALUE: usize = 40;

/// Each line is given the caption so far, so a language can put its clause where it belongs.
pub(super) fn of(inquiry: &Inquiry<'_>, voice: &Voice) -> String {
    let line = Sentence::line;
    let days =
        |name, period: Period| line(name).with("since", period.first).with("until", period.last);
    let dimensions = inquiry.by.iter().map(|dimension| voice.say(&dimension.shown.label));
    let clauses = [
        list(dimensions, voice).map(|list| line("enact-dataset-by").with("dimensions", list)),
        inquiry.grain.map(|grain| line("enact-dataset-grain").with("grain", grain.name())),
        Some(days("enact-dataset-period", inquiry.period)),
        (inquiry.time.holds == Holds::Instants)
            .then(|| line("enact-dataset-zone").with("zone", inquiry.zone.name())),
        inquiry.previous.map(|previous| days("enact-dataset-compared", previous)),
    ];
    let filters = inquiry.filters.iter().map(|filter| of_a_filter(filter, voice));
    let measures = inquiry.measures.iter().map(|measure| voice.say(&measure.column().label));
    let start = list(measures, voice).unwrap_or_default();
    (clauses.into_iter().flatten().chain(filters))
        .fold(start, |caption, clause| voice.say(&clause.with("caption", caption)))
}

fn of_a_filter(Filter { dimension, values, exclude }: &Filter<'_>, voice: &Voice) -> Sentence {
    let values = values.iter().map(|value| match dimension.holds {
        Holds::Booleans => {
            voice.line(if value == "true" { "enact-dataset-yes" } else { "enact-dataset-no" })
        }
        _ => voice.say(&Sentence::line("enact-dataset-quoted").with("text", quotable(value))),
    });
    Sentence::line(if *exclude { "enact-dataset-except" } else { "enact-dataset-only" })
        .with("dimension", voice.say(&dimension.shown.label))
        .with("values", list(values, voice).unwrap_or_default())
}

/// Text that cannot close its quotation, start a line or turn the rest of the caption around.
fn quotable(text: &str) -> String {
    let plain = text.chars().map(|c| match c {
        '"' | '«' | '»' | '‹' | '›' | '‘'..='‟' | '「'..='』' | '〝'..='〟' | '＂' => {
            '\''
        }
        c if steers(c) => ' ',
        c => c,
    });
    shortened(&plain.collect::<String>(), MOST_CHARACTERS_OF_A_VALUE)
}

fn list(items: impl Iterator<Item = String>, voice: &Voice) -> Option<String> {
    items.reduce(|list, item| {
        voice.say(&Sentence::line("enact-dataset-list").with("list", list).with("item", item))
    })
}
