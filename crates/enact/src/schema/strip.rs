//! Cuts an input to its shape and coerces what is left, in one walk.

use std::collections::BTreeSet;

use serde_json::Value;

use super::shape::{Branch, EmptyText, Field, Kind, Shape, Tag};
use super::{Object, clearable, coerce, json, upload};
use crate::base::error::unreadable::Unreadable;
use crate::base::error::violation::FieldError;
use crate::base::limits::Limits;
use crate::base::translations::sentence::Sentence;

/// Who wrote an input, which decides what it may be coerced from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InputOrigin {
    /// A Rust value, serialised.
    Code,
    /// JSON from a person's client.
    Json,
    /// Keys and text, from a form, a query string or a shell.
    Pairs,
    Model,
}

/// The way from the root to a value, kept on the stack until a fault needs it.
#[derive(Clone, Copy)]
enum Trail<'a> {
    Root,
    Key(&'a Trail<'a>, &'a str),
    Index(&'a Trail<'a>, usize),
}

impl Trail<'_> {
    fn steps(&self) -> Vec<String> {
        match self {
            Self::Root => Vec::new(),
            Self::Key(above, key) => [above.steps(), vec![(*key).to_owned()]].concat(),
            Self::Index(above, index) => [above.steps(), vec![index.to_string()]].concat(),
        }
    }
}

pub(super) struct Stripper<'a> {
    origin: InputOrigin,
    limits: &'a Limits,
    uploads: usize,
    depth: usize,
    /// What the validator cannot see, or could no longer see after the cut.
    pub(super) faults: Vec<FieldError>,
    pub(super) values: usize,
    /// The path of the first key that was stripped because the schema does not declare it.
    pub(super) first_stripped: Option<String>,
    /// The top-level keys that came from a query string, whatever the dialect of the rest.
    pub(super) from_the_query: Option<&'a BTreeSet<String>>,
}

impl<'a> Stripper<'a> {
    pub(super) fn new(origin: InputOrigin, limits: &'a Limits, uploads: usize) -> Self {
        Self {
            origin,
            limits,
            uploads,
            depth: 0,
            faults: Vec::new(),
            values: 0,
            first_stripped: None,
            from_the_query: None,
        }
    }

    pub(super) fn strip_root(
        &mut self,
        shape: &Shape,
        value: &mut Value,
    ) -> Result<(), Unreadable> {
        self.cut(shape, value, Trail::Root)
    }

    fn cut(&mut self, shape: &Shape, value: &mut Value, at: Trail<'_>) -> Result<(), Unreadable> {
        self.values += 1;
        if is_blank(value) && !matches!(shape.kind, Kind::Text { password: true, .. } | Kind::Any) {
            *value = Value::Null;
        }
        if value.is_null() {
            return Ok(());
        }
        let coerced = match &shape.kind {
            Kind::Any => return self.inspect(value, at),
            Kind::Union(branches) => return self.cut_union(branches, value, at),
            Kind::Object { fields, rest } => {
                self.decode_once(value)?;
                if value.is_object() {
                    self.refuse_undeclared_keys(shape, value, at);
                    let rest = rest.as_deref();
                    return self
                        .deeper(value, |this, value| this.cut_object(fields, rest, value, at));
                }
                None
            }
            Kind::List { leading, rest, max } => {
                self.decode_once(value)?;
                self.make_list(value);
                if value.is_array() {
                    return self.deeper(value, |this, value| {
                        this.cut_list(leading, rest, *max, value, at)
                    });
                }
                None
            }
            Kind::File => Some(self.file(value, at)),
            Kind::Boolean => self.boolean(value),
            Kind::Integer => coerce::integer(value),
            Kind::Number { single_precision } => self.number(value, *single_precision, at),
            Kind::Text { .. } if shape.typed_id && value.is_i64() => Some(value.to_string().into()),
            Kind::Text { .. } => None,
            Kind::Word(words) => coerce::word(value, words),
        };
        if let Some(coerced) = coerced {
            *value = coerced;
        }
        // An object or list where the schema has none is emptied. It still fails validation, and
        // leaves no undeclared key for the normalising step to read.
        match value {
            Value::Object(entries) => entries.clear(),
            Value::Array(items) => items.clear(),
            Value::String(text) => self.refuse_nul(text, at),
            _ => {}
        }
        Ok(())
    }

    fn cut_object(
        &mut self,
        fields: &[Field],
        rest: Option<&Shape>,
        value: &mut Value,
        at: Trail<'_>,
    ) -> Result<(), Unreadable> {
        let Value::Object(entries) = value else { return Ok(()) };
        let mut kept = Object::with_capacity(fields.len().min(entries.len()));
        for (key, mut value) in std::mem::take(entries) {
            let origin = self.origin;
            if matches!(at, Trail::Root)
                && self.from_the_query.is_some_and(|keys| keys.contains(&key))
            {
                self.origin = InputOrigin::Pairs;
            }
            let at = Trail::Key(&at, &key);
            let keep = match (fields.iter().find(|field| field.name == key), rest) {
                (Some(field), _) => self.cut_field(field, &mut value, at)?,
                (None, Some(rest)) => {
                    self.refuse_nul(&key, at);
                    self.cut(rest, &mut value, at)?;
                    true
                }
                (None, None) => {
                    self.first_stripped.get_or_insert_with(|| at.steps().join("."));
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

    /// Keys that start with `_` are a form's own, such as its CSRF token.
    fn refuse_undeclared_keys(&mut self, shape: &Shape, value: &Value, at: Trail<'_>) {
        let (true, Kind::Object { fields, .. }, Value::Object(entries)) =
            (shape.strict, &shape.kind, value)
        else {
            return;
        };
        let names: Vec<&str> = fields.iter().map(|field| &*field.name).collect();
        let undeclared =
            entries.keys().filter(|key| !names.contains(&&***key) && !key.starts_with('_'));
        for key in undeclared.take(self.limits.violations.saturating_sub(self.faults.len())) {
            let sentence =
                Sentence::built_in("enact-field-unknown").with("options", names.join(", "));
            self.faults.push(FieldError::new(
                Trail::Key(&at, key).steps(),
                "additionalProperties",
                sentence,
            ));
        }
    }

    /// Cuts one field's value, and says whether the field is there at all.
    fn cut_field(
        &mut self,
        field: &Field,
        value: &mut Value,
        at: Trail<'_>,
    ) -> Result<bool, Unreadable> {
        let Field { shape, required, .. } = field;
        let placeholder = match self.origin {
            InputOrigin::Model => is_blank(value),
            InputOrigin::Code => clearable::is_kept(value),
            InputOrigin::Json | InputOrigin::Pairs => false,
        };
        if shape.clearable && placeholder {
            return Ok(false);
        }
        let would_pass_as_null = !shape.clearable && (!required || shape.nullable);
        if would_pass_as_null && is_blank(value) && self.refuses_empty_text(shape) {
            // The validator then names the rule.
            *value = "".into();
            return Ok(true);
        }
        self.cut(shape, value, at)?;
        Ok(!value.is_null() || shape.clearable || (*required && shape.nullable))
    }

    fn refuses_empty_text(&self, shape: &Shape) -> bool {
        match shape.kind {
            Kind::Text { password: false, when_empty } => match when_empty {
                EmptyText::MeansAbsent => false,
                EmptyText::BreaksARule => true,
                // A form or a model sends `""` for an address that it does not have, as for a date.
                EmptyText::BreaksItsFormat => {
                    matches!(self.origin, InputOrigin::Code | InputOrigin::Json)
                }
            },
            _ => false,
        }
    }

    fn cut_list(
        &mut self,
        leading: &[Shape],
        rest: &Shape,
        max: Option<usize>,
        value: &mut Value,
        at: Trail<'_>,
    ) -> Result<(), Unreadable> {
        let Value::Array(items) = value else { return Ok(()) };
        if let Some(max) = max {
            items.truncate(max.saturating_add(1));
        }
        items.iter_mut().enumerate().try_for_each(|(index, item)| {
            self.cut(leading.get(index).unwrap_or(rest), item, Trail::Index(&at, index))
        })
    }

    /// Cuts to the branch that the value's tag names, or else to the first that it then fits.
    fn cut_union(
        &mut self,
        branches: &[Branch],
        value: &mut Value,
        at: Trail<'_>,
    ) -> Result<(), Unreadable> {
        if value.is_string() && !branches.iter().any(|branch| branch.validator.is_valid(value)) {
            self.decode_once(value)?;
        }
        let tagged: Vec<&Branch> = branches
            .iter()
            .filter(|it| it.tag.as_ref().is_some_and(|tag| tag.is_on(value)))
            .collect();
        let wrappers = tagged.iter().filter(|branch| matches!(branch.tag, Some(Tag::Wrapper(_))));
        if wrappers.count() > 1 {
            self.fault(at, "oneOf", "enact-field-other");
        }
        let mut candidates = if tagged.is_empty() { branches.iter().collect() } else { tagged };
        // A branch that takes the value as it is comes first, so text that looks like a number
        // stays text.
        candidates.sort_by_cached_key(|branch| {
            (!branch.validator.is_valid(value), !has_type_of(&branch.shape, value))
        });
        let mut chosen = candidates.first();
        if candidates.len() > 1 {
            for branch in &candidates {
                let mut trial = Stripper { faults: Vec::new(), first_stripped: None, ..*self };
                let mut copy = value.clone();
                trial.cut(&branch.shape, &mut copy, at)?;
                if trial.faults.is_empty() && branch.validator.is_valid(&copy) {
                    chosen = Some(branch);
                    break;
                }
            }
        }
        chosen.map_or(Ok(()), |branch| self.cut(&branch.shape, value, at))
    }

    /// Holds an untyped value to the limits, and leaves it as it is.
    fn inspect(&mut self, value: &mut Value, at: Trail<'_>) -> Result<(), Unreadable> {
        self.deeper(value, |this, value| match value {
            Value::String(text) => {
                this.refuse_nul(text, at);
                Ok(())
            }
            Value::Array(items) => (items.iter_mut().enumerate())
                .try_for_each(|(index, item)| this.inspect(item, Trail::Index(&at, index))),
            Value::Object(entries) => entries.iter_mut().try_for_each(|(key, value)| {
                this.refuse_nul(key, at);
                this.inspect(value, Trail::Key(&at, key))
            }),
            _ => Ok(()),
        })
    }

    fn deeper(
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

    /// Models often send an object or a list as a string of JSON.
    fn decode_once(&self, value: &mut Value) -> Result<(), Unreadable> {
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

    /// Pairs cannot say "list": one is spelt with indexes, or with a key that may come only once.
    fn make_list(&self, value: &mut Value) {
        if self.origin == InputOrigin::Pairs && !value.is_array() {
            *value = coerce::indexed_items(value).unwrap_or_else(|| vec![value.take()]).into();
        }
    }

    fn boolean(&self, value: &Value) -> Option<Value> {
        let switches = matches!(self.origin, InputOrigin::Json | InputOrigin::Pairs);
        match value {
            // A form sends a hidden `0`, and after it a ticked box's `1`.
            Value::Array(sent) if self.origin == InputOrigin::Pairs => {
                coerce::boolean(sent.last()?, true)
            }
            _ => coerce::boolean(value, switches),
        }
    }

    fn number(&mut self, value: &Value, single_precision: bool, at: Trail<'_>) -> Option<Value> {
        let coerced = coerce::number(value);
        let float = coerced.as_ref().unwrap_or(value).as_f64()?;
        if single_precision && (float as f32).is_infinite() {
            self.fault(at, "range", "enact-field-range");
        }
        coerced
    }

    fn file(&mut self, value: &Value, at: Trail<'_>) -> Value {
        let index = upload::index_in(value).filter(|index| *index < self.uploads);
        if index.is_none() {
            self.fault(at, "file", "enact-field-file");
        }
        index.unwrap_or(usize::MAX).to_string().into()
    }

    fn refuse_nul(&mut self, text: &str, at: Trail<'_>) {
        if text.contains('\0') {
            self.fault(at, "nul", "enact-field-nul");
        }
    }

    fn fault(&mut self, at: Trail<'_>, rule: &'static str, line: &'static str) {
        if self.faults.len() < self.limits.violations {
            self.faults.push(FieldError::new(at.steps(), rule, Sentence::built_in(line)));
        }
    }
}

fn is_blank(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.trim_start().is_empty())
}

fn has_type_of(shape: &Shape, value: &Value) -> bool {
    match shape.kind {
        Kind::Boolean => value.is_boolean(),
        Kind::Integer => value.is_i64() || value.is_u64(),
        Kind::Number { .. } => value.is_number(),
        Kind::Text { .. } | Kind::Word(_) => value.is_string(),
        Kind::List { .. } => value.is_array(),
        Kind::Object { .. } | Kind::File => value.is_object(),
        Kind::Any | Kind::Union(_) => true,
    }
}
