//! Builds an input from keys and values, as forms and shells give them.

use serde_json::Value;
use serde_json::map::Entry;

use super::Object;
use crate::base::error::unreadable::Unreadable;
use crate::base::limits::Limits;

pub(crate) struct Pairs<'a> {
    limits: &'a Limits,
    steps_taken: usize,
    pub(crate) fields: Object,
}

impl<'a> Pairs<'a> {
    pub(crate) fn new(limits: &'a Limits) -> Self {
        Self { limits, steps_taken: 0, fields: Object::new() }
    }

    /// Puts `value` at the end of `steps`. A key that comes again makes a list.
    pub(crate) fn insert<'s>(
        &mut self,
        steps: impl Iterator<Item = &'s str>,
        value: Value,
    ) -> Result<(), Unreadable> {
        let Limits { nesting, form_keys, .. } = *self.limits;
        let mut steps: Vec<&str> = steps.take(nesting + 1).collect();
        if steps.len() > nesting {
            return Err(Unreadable::TooDeep { limit: nesting });
        }
        // Three bytes of a form make a whole object, so its size alone does not bound its memory.
        self.steps_taken += steps.len();
        if self.steps_taken > form_keys {
            return Err(Unreadable::TooManyKeys { limit: form_keys });
        }
        // In `items[][name]`, only a guess could say where one item ends.
        if steps.iter().skip(1).any(|step| step.is_empty()) {
            return Err(Unreadable::MissingIndex);
        }
        let (mut fields, last) = (&mut self.fields, steps.pop().unwrap_or_default());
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
}

/// The steps of `author[name]` or `tags[0]`. A key with stray brackets is one step.
pub(crate) fn bracketed(key: &str) -> impl Iterator<Item = &str> {
    // `tags[]` says no more than a repeated `tags` does.
    let key = key.strip_suffix("[]").unwrap_or(key);
    let nested = key.strip_suffix(']').and_then(|key| key.split_once('['));
    let (first, rest) = nested.map_or((key, None), |(first, rest)| (first, Some(rest)));
    [first].into_iter().chain(rest.into_iter().flat_map(|rest| rest.split("][")))
}
