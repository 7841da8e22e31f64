//! Strips unknown fields from an input and coerces the remaining values, in one pass.

use std::collections::BTreeSet;

use serde_json::Value;

use super::shape::{Branch, EmptyText, Field, Kind, Shape, Tag};
use super::upload::Upload;
use super::{Object, UnknownKeys, clearable, coerce, json, unknown_keys, upload};
use crate::base::error::unreadable::Unreadable;
use crate::base::error::violation::FieldError;
use crate::base::limits::Limits;
use crate::base::text::suggestion::nearest;
use crate::base::translations::sentence::Sentence;

/// Where an input came from. The origin decides which coercions Enact applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InputOrigin {
    /// A Rust value that Enact has serialized.
    Code,
    /// JSON from a user's client.
    Json,
    /// Key-value pairs of text, from an HTML form, a query string or the command line.
    Pairs,
    /// The arguments of a model's tool call.
    Model,
}

/// The path from the root of the input to a value. It is a linked list on the stack, so nothing is
/// allocated until an error needs the path.
#[derive(Clone, Copy)]
enum ValuePath<'a> {
    Root,
    Key(&'a ValuePath<'a>, &'a str),
    Index(&'a ValuePath<'a>, usize),
}

impl ValuePath<'_> {
    /// Returns the path's keys and indexes, starting at the root.
    fn segments(&self) -> Vec<String> {
        match self {
            Self::Root => Vec::new(),
            Self::Key(parent, key) => [parent.segments(), vec![(*key).to_owned()]].concat(),
            Self::Index(parent, index) => [parent.segments(), vec![index.to_string()]].concat(),
        }
    }
}

/// Walks an input together with its [`Shape`], and changes the input in place.
pub(super) struct Stripper<'a> {
    origin: InputOrigin,
    limits: &'a Limits,
    /// The files that came with the input.
    uploads: &'a [Upload],
    /// The number of objects and lists around the current value.
    depth: usize,
    /// The errors that the schema validator cannot detect, or cannot detect after stripping.
    pub(super) field_errors: Vec<FieldError>,
    /// The number of values visited so far, not counting those inside an untyped value.
    pub(super) value_count: usize,
    /// The path of the first key that was stripped because the schema does not declare it.
    pub(super) first_stripped: Option<String>,
    pub(super) unknown_keys: UnknownKeys,
    /// The top-level fields whose values the caller does not choose, with those values.
    pub(super) fixed: &'a [(String, String)],
    /// For each key that [`UnknownKeys::StripAndReport`] has stripped, the most similar field.
    pub(super) ignored: Vec<Option<String>>,
    /// The top-level keys that came from a query string. Their values are coerced as
    /// [`InputOrigin::Pairs`], whatever the origin of the rest of the input.
    pub(super) query_keys: Option<&'a BTreeSet<String>>,
}

impl<'a> Stripper<'a> {
    pub(super) fn new(origin: InputOrigin, limits: &'a Limits, uploads: &'a [Upload]) -> Self {
        Self {
            origin,
            limits,
            uploads,
            depth: 0,
            field_errors: Vec::new(),
            value_count: 0,
            first_stripped: None,
            unknown_keys: UnknownKeys::Strip,
            fixed: &[],
            ignored: Vec::new(),
            query_keys: None,
        }
    }

    /// Strips and coerces a whole input.
    ///
    /// It fails only if the input is nested too deeply. Other errors are collected in
    /// `field_errors`.
    pub(super) fn strip_root(
        &mut self,
        shape: &Shape,
        value: &mut Value,
    ) -> Result<(), Unreadable> {
        self.strip_value(shape, value, ValuePath::Root)
    }

    /// Strips and coerces one value, and everything inside it.
    fn strip_value(
        &mut self,
        shape: &Shape,
        value: &mut Value,
        path: ValuePath<'_>,
    ) -> Result<(), Unreadable> {
        self.value_count += 1;

        if is_blank(value)
            && !matches!(shape.kind, Kind::Text { keeps_blank: true, .. } | Kind::Any)
        {
            *value = Value::Null;
        }
        if value.is_null() {
            return Ok(());
        }

        let coerced = match &shape.kind {
            Kind::Any => return self.check_untyped(value, path),
            Kind::Union(branches) => return self.strip_union(branches, value, path),
            Kind::Object { fields, rest } => {
                self.decode_json_string(value)?;
                if value.is_object() {
                    self.refuse_undeclared_keys(shape, value, path);
                    let rest = rest.as_deref();
                    return self.descend(value, |this, value| {
                        this.strip_object(fields, rest, value, path)
                    });
                }
                None
            }
            Kind::List { leading, rest, max } => {
                self.decode_json_string(value)?;
                self.coerce_list(value);
                if value.is_array() {
                    return self.descend(value, |this, value| {
                        this.strip_list(leading, rest, *max, value, path)
                    });
                }
                None
            }
            Kind::File => Some(self.file(value, path)),
            Kind::Boolean => self.boolean(value),
            Kind::Integer => coerce::integer(value),
            Kind::Number { single_precision } => self.number(value, *single_precision, path),
            Kind::Text { .. } if shape.typed_id && value.is_i64() => Some(value.to_string().into()),
            Kind::Text { .. } => None,
            Kind::Enum(allowed) => coerce::enum_value(value, allowed),
        };
        if let Some(coerced) = coerced {
            *value = coerced;
        }

        // An object or a list is emptied if the schema expects another type. The value still fails
        // validation, but the action's `normalize` cannot read an unknown field from it.
        match value {
            Value::Object(entries) => entries.clear(),
            Value::Array(items) => items.clear(),
            Value::String(text) => self.refuse_nul(text, path),
            _ => {}
        }

        Ok(())
    }

    /// Strips and coerces each entry of an object. An entry that is not in `fields` is removed,
    /// unless the object is a map whose values have the shape `rest`.
    fn strip_object(
        &mut self,
        fields: &[Field],
        rest: Option<&Shape>,
        value: &mut Value,
        path: ValuePath<'_>,
    ) -> Result<(), Unreadable> {
        let Value::Object(entries) = value else { return Ok(()) };
        let mut kept = Object::with_capacity(fields.len().min(entries.len()));

        for (key, mut value) in std::mem::take(entries) {
            let origin = self.origin;
            if matches!(path, ValuePath::Root)
                && self.query_keys.is_some_and(|keys| keys.contains(&key))
            {
                self.origin = InputOrigin::Pairs;
            }

            let path = ValuePath::Key(&path, &key);
            let keep = match (fields.iter().find(|field| field.name == key), rest) {
                (Some(field), _) => self.strip_field(field, &mut value, path)?,
                (None, Some(rest)) => {
                    self.refuse_nul(&key, path);
                    self.strip_value(rest, &mut value, path)?;
                    true
                }
                (None, None) => {
                    self.record_unknown_key(&key, fields, path);
                    false
                }
            };

            self.origin = origin;
            if keep {
                kept.insert(key, value);
            }
        }

        *entries = kept;
        Ok(())
    }

    /// Records a key that is being stripped from an object that has these fields.
    fn record_unknown_key(&mut self, key: &str, fields: &[Field], path: ValuePath<'_>) {
        self.first_stripped.get_or_insert_with(|| path.segments().join("."));

        // Forms and query strings use such keys for a CSRF token or to bypass a cache.
        let is_exempt = self.origin == InputOrigin::Pairs && key.starts_with('_');
        let limit = self.limits.violations;

        let is_at_root = matches!(path, ValuePath::Key(ValuePath::Root, _));
        let is_fixed =
            |name: &&str| is_at_root && self.fixed.iter().any(|(fixed, _)| fixed == name);
        let names = fields.iter().map(|field| field.name.as_str()).filter(|name| !is_fixed(name));

        match self.unknown_keys {
            UnknownKeys::Reject if !is_exempt && self.field_errors.len() < limit => {
                self.field_errors
                    .push(unknown_keys::error(path.segments(), &Vec::from_iter(names)));
            }
            UnknownKeys::StripAndReport if self.ignored.len() < limit => {
                self.ignored.push(nearest(key, names).map(str::to_owned));
            }
            _ => {}
        }
    }

    /// Records an error for each unknown key of an object that is marked as strict.
    ///
    /// Keys that start with `_` are exempt, because HTML forms use them for values such as a CSRF
    /// token.
    fn refuse_undeclared_keys(&mut self, shape: &Shape, value: &Value, path: ValuePath<'_>) {
        let (true, Kind::Object { fields, .. }, Value::Object(entries)) =
            (shape.strict && self.unknown_keys != UnknownKeys::Reject, &shape.kind, value)
        else {
            return;
        };

        let names: Vec<&str> = fields.iter().map(|field| &*field.name).collect();
        let undeclared =
            entries.keys().filter(|key| !names.contains(&&***key) && !key.starts_with('_'));

        for key in undeclared.take(self.limits.violations.saturating_sub(self.field_errors.len())) {
            let sentence =
                Sentence::built_in("enact-field-unknown").with("options", names.join(", "));
            self.field_errors.push(FieldError::new(
                ValuePath::Key(&path, key).segments(),
                "additionalProperties",
                sentence,
            ));
        }
    }

    /// Strips and coerces one field's value. Returns `false` if the field counts as missing, and
    /// should be removed.
    fn strip_field(
        &mut self,
        field: &Field,
        value: &mut Value,
        path: ValuePath<'_>,
    ) -> Result<bool, Unreadable> {
        let Field { shape, required, .. } = field;

        let means_missing = match self.origin {
            InputOrigin::Model => is_blank(value),
            InputOrigin::Code => clearable::is_keep_marker(value),
            InputOrigin::Json | InputOrigin::Pairs => false,
        };
        if shape.clearable && means_missing {
            return Ok(false);
        }

        let would_pass_as_null = !shape.clearable && (!required || shape.nullable);
        if would_pass_as_null && is_blank(value) && self.refuses_empty_text(shape) {
            // Keep an empty string, so that the validator reports which rule it breaks.
            *value = "".into();
            return Ok(true);
        }

        self.strip_value(shape, value, path)?;
        Ok(!value.is_null() || shape.clearable || (*required && shape.nullable))
    }

    /// Returns whether a blank string is invalid for this shape, instead of counting as null.
    fn refuses_empty_text(&self, shape: &Shape) -> bool {
        match shape.kind {
            Kind::Text { keeps_blank: false, when_empty } => match when_empty {
                EmptyText::MeansAbsent => false,
                EmptyText::FailsRule => true,
                // An HTML form or a model sends `""` for an email address or a URL that it does not
                // have, as it does for a date.
                EmptyText::FailsFormat => {
                    matches!(self.origin, InputOrigin::Code | InputOrigin::Json)
                }
            },
            _ => false,
        }
    }

    /// Strips and coerces each item of a list.
    fn strip_list(
        &mut self,
        leading: &[Shape],
        rest: &Shape,
        max: Option<usize>,
        value: &mut Value,
        path: ValuePath<'_>,
    ) -> Result<(), Unreadable> {
        let Value::Array(items) = value else { return Ok(()) };

        // One item more than the maximum is enough for validation to reject the list.
        if let Some(max) = max {
            items.truncate(max.saturating_add(1));
        }

        items.iter_mut().enumerate().try_for_each(|(index, item)| {
            self.strip_value(
                leading.get(index).unwrap_or(rest),
                item,
                ValuePath::Index(&path, index),
            )
        })
    }

    /// Strips and coerces a value as one branch of a union.
    ///
    /// It uses the branch that the value's tag names. If no tag decides, it uses the first branch
    /// that accepts the value after stripping and coercion.
    fn strip_union(
        &mut self,
        branches: &[Branch],
        value: &mut Value,
        path: ValuePath<'_>,
    ) -> Result<(), Unreadable> {
        if value.is_string() && !branches.iter().any(|branch| branch.validator.is_valid(value)) {
            self.decode_json_string(value)?;
        }

        let tagged: Vec<&Branch> = branches
            .iter()
            .filter(|branch| branch.tag.as_ref().is_some_and(|tag| tag.matches(value)))
            .collect();
        let wrappers = tagged.iter().filter(|branch| matches!(branch.tag, Some(Tag::Wrapper(_))));
        if wrappers.count() > 1 {
            self.add_error(path, "oneOf", "enact-field-other");
        }

        let mut candidates = if tagged.is_empty() { branches.iter().collect() } else { tagged };
        // A branch that accepts the value unchanged comes first, so a string that looks like a
        // number stays a string.
        candidates.sort_by_cached_key(|branch| {
            (!branch.validator.is_valid(value), !has_type_of(&branch.shape, value))
        });

        let mut chosen = candidates.first();
        if candidates.len() > 1 {
            for branch in &candidates {
                let mut trial = Stripper {
                    field_errors: Vec::new(),
                    first_stripped: None,
                    ignored: Vec::new(),
                    ..*self
                };
                let mut copy = value.clone();
                trial.strip_value(&branch.shape, &mut copy, path)?;
                if trial.field_errors.is_empty() && branch.validator.is_valid(&copy) {
                    chosen = Some(branch);
                    break;
                }
            }
        }

        chosen.map_or(Ok(()), |branch| self.strip_value(&branch.shape, value, path))
    }

    /// Checks an untyped value for NUL characters and for the nesting limit, without changing it.
    fn check_untyped(&mut self, value: &mut Value, path: ValuePath<'_>) -> Result<(), Unreadable> {
        self.descend(value, |this, value| match value {
            Value::String(text) => {
                this.refuse_nul(text, path);
                Ok(())
            }
            Value::Array(items) => (items.iter_mut().enumerate()).try_for_each(|(index, item)| {
                this.check_untyped(item, ValuePath::Index(&path, index))
            }),
            Value::Object(entries) => entries.iter_mut().try_for_each(|(key, value)| {
                this.refuse_nul(key, path);
                this.check_untyped(value, ValuePath::Key(&path, key))
            }),
            _ => Ok(()),
        })
    }

    /// Calls `walk` one level deeper, or fails if `value` would exceed the nesting limit.
    fn descend(
        &mut self,
        value: &mut Value,
        walk: impl FnOnce(&mut Self, &mut Value) -> Result<(), Unreadable>,
    ) -> Result<(), Unreadable> {
        if self.depth == self.limits.nesting && (value.is_object() || value.is_array()) {
            return Err(Unreadable::TooDeep { limit: self.limits.nesting });
        }

        self.depth += 1;
        walk(self, value)?;
        self.depth -= 1;
        Ok(())
    }

    /// Replaces a model's string with the object or list whose JSON the string contains. Models
    /// often send objects and lists in that form. Only one layer of encoding is removed.
    fn decode_json_string(&self, value: &mut Value) -> Result<(), Unreadable> {
        let Some(text) = value.as_str().filter(|_| self.origin == InputOrigin::Model) else {
            return Ok(());
        };

        match json::read(text.as_bytes(), self.limits) {
            Ok(decoded @ (Value::Object(_) | Value::Array(_))) => *value = decoded,
            Err(too_deep @ Unreadable::TooDeep { .. }) => return Err(too_deep),
            _ => {}
        }
        Ok(())
    }

    /// Converts a value from key-value pairs to a list.
    ///
    /// Pairs have no syntax for a list. A list arrives either as an object with indexes for keys,
    /// or as a repeated key, which is a single value if the key was sent only once.
    fn coerce_list(&self, value: &mut Value) {
        if self.origin == InputOrigin::Pairs && !value.is_array() {
            *value = coerce::indexed_items(value).unwrap_or_else(|| vec![value.take()]).into();
        }
    }

    /// Coerces a value to a boolean, by the rules for the input's origin.
    fn boolean(&self, value: &Value) -> Option<Value> {
        let accepts_switches = matches!(self.origin, InputOrigin::Json | InputOrigin::Pairs);
        match value {
            // For a ticked checkbox, an HTML form sends a hidden field's `0` and then the box's
            // `1`, so the last value counts.
            Value::Array(sent) if self.origin == InputOrigin::Pairs => {
                coerce::boolean(sent.last()?, true)
            }
            _ => coerce::boolean(value, accepts_switches),
        }
    }

    /// Coerces a value to a number, and records an error if it is too large for an `f32` field.
    fn number(
        &mut self,
        value: &Value,
        single_precision: bool,
        path: ValuePath<'_>,
    ) -> Option<Value> {
        let coerced = coerce::number(value);
        let float = coerced.as_ref().unwrap_or(value).as_f64()?;
        if single_precision && (float as f32).is_infinite() {
            self.add_error(path, "range", "enact-field-range");
        }
        coerced
    }

    /// Converts a file's placeholder, or the id by which a model names it, to the file's index as a
    /// string, which is what `Upload` deserializes from. Any other value is recorded as an error.
    fn file(&mut self, value: &Value, path: ValuePath<'_>) -> Value {
        // An input that was serialized or stored already has the index as a string.
        let index = match (self.origin, value) {
            (InputOrigin::Code, Value::String(index)) => index.parse().ok(),
            (InputOrigin::Model, id) => self.uploads.iter().position(|file| {
                file.reference()
                    .is_some_and(|reference| id.as_str().map(str::trim) == Some(reference))
            }),
            _ => upload::placeholder_index(value),
        };
        let index = index.filter(|index| *index < self.uploads.len());
        if index.is_none() {
            let is_from_a_model = self.origin == InputOrigin::Model;
            let message =
                if is_from_a_model { "enact-field-attachment" } else { "enact-field-file" };
            self.add_error(path, "file", message);
        }
        index.unwrap_or(usize::MAX).to_string().into()
    }

    /// Records an error if `text` contains a NUL character.
    fn refuse_nul(&mut self, text: &str, path: ValuePath<'_>) {
        if text.contains('\0') {
            self.add_error(path, "nul", "enact-field-nul");
        }
    }

    /// Records an error, unless the limit on the number of errors has been reached.
    fn add_error(&mut self, path: ValuePath<'_>, rule: &'static str, message_id: &'static str) {
        if self.field_errors.len() < self.limits.violations {
            self.field_errors.push(FieldError::new(
                path.segments(),
                rule,
                Sentence::built_in(message_id),
            ));
        }
    }
}

/// Returns whether `value` is a string that is empty or contains only whitespace.
fn is_blank(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.trim_start().is_empty())
}

/// Returns whether `value` has the JSON type that `shape` expects, without any coercion.
fn has_type_of(shape: &Shape, value: &Value) -> bool {
    match shape.kind {
        Kind::Boolean => value.is_boolean(),
        Kind::Integer => value.is_i64() || value.is_u64(),
        Kind::Number { .. } => value.is_number(),
        Kind::Text { .. } | Kind::Enum(_) => value.is_string(),
        Kind::List { .. } => value.is_array(),
        Kind::Object { .. } | Kind::File => value.is_object(),
        Kind::Any | Kind::Union(_) => true,
    }
}
