//! Decides which sales pass a filter, and which of a filter's texts match no sale.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::dimensions::{Dimension, Key};
use super::question::{Case, Condition, Filter};
use super::rows::Sale;

const VALUES_WITH_SUGGESTIONS: usize = 3;
const MOST_SUGGESTIONS: usize = 5;

pub fn passes(sale: &Sale, filter: &Filter) -> bool {
    let dimension = Dimension::named(filter.dimension);
    let key = dimension.key(sale);

    let matches = match &filter.condition {
        Condition::Values(values) => values.iter().any(|value| match (key, value) {
            (Some(key), Some(value)) => is_written_as(&dimension, key, value),
            (key, value) => key.is_none() && value.is_none(),
        }),
        Condition::Contains(part) => {
            matches!(key, Some(Key::Text(text)) if contains(text, part.trim()))
        }
        Condition::Range(bounds) => {
            let number = dimension.number_column().and_then(|column| column.value(sale));
            number.is_some_and(|number| bounds.contain(number))
        }
    };

    matches != filter.exclude
}

/// Returns the entries of the result's `unmatched`, without their messages.
pub fn unmatched(case: &Case, sales: &[Sale]) -> Vec<Value> {
    let mut entries = Vec::new();
    if !case.dataset.has_every_capability {
        return entries;
    }

    let mut unmatched_values = 0;
    for filter in &case.question.filters {
        let read = match (Dimension::named(filter.dimension), &filter.condition) {
            (Dimension::Text(read), _) | (Dimension::Choice(read), Condition::Contains(_)) => read,
            _ => continue,
        };

        let in_scope = sales.iter().filter(|sale| sale.is_in_scope());
        let existing: BTreeSet<&str> = in_scope.filter_map(read).collect();
        let containing = |part: &str| -> Vec<&str> {
            let texts = existing.iter().copied().filter(|text| contains(text, part));
            texts.take(MOST_SUGGESTIONS).collect()
        };
        let dimension = filter.dimension;
        let entry = |value: &str, similar: Vec<&str>| -> Value {
            json!({ "dimension": dimension, "value": value, "similar": similar })
        };

        match &filter.condition {
            Condition::Values(values) => {
                for value in values.iter().flatten().filter(|it| !existing.contains(it.as_str())) {
                    unmatched_values += 1;
                    let has_suggestions = unmatched_values <= VALUES_WITH_SUGGESTIONS;
                    let similar = if has_suggestions { containing(value) } else { Vec::new() };

                    entries.push(entry(value, similar));
                }
            }
            Condition::Contains(part) if containing(part.trim()).is_empty() => {
                entries.push(entry(part.trim(), Vec::new()));
            }
            _ => {}
        }
    }

    entries
}

fn is_written_as(dimension: &Dimension, key: Key, value: &str) -> bool {
    match key {
        Key::Text(text) if matches!(dimension, Dimension::Text(_)) => text == value,
        Key::Text(listed) | Key::Band { label: listed, .. } => listed.eq_ignore_ascii_case(value),
        Key::Boolean(boolean) => value.parse() == Ok(boolean),
        Key::Number(number) => value.parse() == Ok(number.to_f64()),
    }
}

fn contains(text: &str, part: &str) -> bool {
    text.to_lowercase().contains(&part.to_lowercase())
}
