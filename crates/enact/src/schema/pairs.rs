//! Builds a JSON input from key-value pairs, as sent by HTML forms, query strings and the command
//! line.
//!
//! For example, `author[name]=Ada` becomes `{"author": {"name": "Ada"}}`.
//!
//! # Why Enact does not use `serde_qs`
//!
//! These reasons were measured on `serde_qs` 1.1.3:
//!
//! - Past its depth limit, `serde_qs` silently turns the rest of a key into a literal name. Enact
//!   must refuse such an input.
//! - `serde_qs` has no limit on the number of keys.
//! - `serde_qs` parses only whole query strings, while multipart forms and the command line hand
//!   over one key at a time.

use serde_json::Value;
use serde_json::map::Entry;

use super::Object;
use crate::base::error::unreadable::Unreadable;
use crate::base::limits::Limits;

/// Collects key-value pairs into a JSON object, and enforces the limits on nesting and on the
/// number of keys.
pub(crate) struct Pairs<'a> {
    limits: &'a Limits,
    /// The total number of segments in all the keys so far. `author[name]` has two segments.
    segment_count: usize,
    pub(crate) fields: Object,
}

impl<'a> Pairs<'a> {
    pub(crate) fn new(limits: &'a Limits) -> Self {
        Self { limits, segment_count: 0, fields: Object::new() }
    }

    /// Inserts `value` at the path that `segments` gives. If the same key is inserted again, its
    /// values become a list.
    pub(crate) fn insert<'s>(
        &mut self,
        segments: impl Iterator<Item = &'s str>,
        value: Value,
    ) -> Result<(), Unreadable> {
        let Limits { nesting, form_keys, .. } = *self.limits;
        let mut segments: Vec<&str> = segments.take(nesting + 1).collect();
        if segments.len() > nesting {
            return Err(Unreadable::TooDeep { limit: nesting });
        }

        // Three bytes of a form, such as `[a]`, create a whole object. The limit on the form's size
        // is therefore not enough to limit the memory that the form takes.
        self.segment_count += segments.len();
        if self.segment_count > form_keys {
            return Err(Unreadable::TooManyKeys { limit: form_keys });
        }

        // A key such as `items[][name]` does not say where one item ends and the next begins.
        if segments.iter().skip(1).any(|segment| segment.is_empty()) {
            return Err(Unreadable::MissingIndex);
        }

        let mut fields = &mut self.fields;
        let last = segments.pop().unwrap_or_default();
        for segment in segments {
            let child = fields.entry(segment).or_insert_with(|| Object::new().into());
            fields = child.as_object_mut().ok_or(Unreadable::ClashingKeys)?;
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

/// Splits a key such as `author[name]` or `tags[0]` into its segments. A key with stray brackets is
/// one segment.
pub(crate) fn key_segments(key: &str) -> impl Iterator<Item = &str> {
    // `tags[]` means the same as a repeated `tags`.
    let key = key.strip_suffix("[]").unwrap_or(key);

    let nested = key.strip_suffix(']').and_then(|key| key.split_once('['));
    let (first, rest) = nested.map_or((key, None), |(first, rest)| (first, Some(rest)));
    [first].into_iter().chain(rest.into_iter().flat_map(|rest| rest.split("][")))
}
