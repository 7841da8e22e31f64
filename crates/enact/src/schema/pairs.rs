//! Builds an input from keys and values, as forms and shells give them.

use serde_json::Value;
use serde_json::map::Entry;

use super::Object;
use crate::words::limits::Limits;
use crate::words::unreadable::Unreadable;

/// The steps of `author[name]` or `tags[0]`. A key with stray brackets is one step.
pub(crate) fn bracketed(key: &str) -> impl Iterator<Item = &str> {
    // `tags[]` says no more than a repeated `tags` does.
    let key = key.strip_suffix("[]").unwrap_or(key);
    let nested = key.strip_suffix(']').and_then(|key| key.split_once('['));
    let (first, rest) = nested.map_or((key, None), |(first, rest)| (first, Some(rest)));
    [first].into_iter().chain(rest.into_iter().flat_map(|rest| rest.split("][")))
}

/// Puts `value` at the end of `steps`. A key that comes again makes a list.
pub(crate) fn insert<'a>(
    mut fields: &mut Object,
    steps: impl Iterator<Item = &'a str>,
    value: Value,
    limits: &Limits,
) -> Result<(), Unreadable> {
    let mut steps: Vec<&str> = steps.take(limits.nesting + 1).collect();
    if steps.len() > limits.nesting {
        return Err(Unreadable::TooDeep { limit: limits.nesting });
    }
    let last = steps.pop().unwrap_or_default();
    for step in steps {
        let below = fields.entry(step).or_insert_with(|| Object::new().into());
        fields = below.as_object_mut().ok_or(Unreadable::ClashingKeys)?;
    }
    match fields.entry(last) {
        Entry::Vacant(slot) => drop(slot.insert(value)),
        Entry::Occupied(slot) => match slot.into_mut() {
            Value::Array(items) => items.push(value),
            earlier if earlier.is_object() != value.is_object() => {
                return Err(Unreadable::ClashingKeys);
            }
            earlier => *earlier = vec![earlier.take(), value].into(),
        },
    }
    Ok(())
}
