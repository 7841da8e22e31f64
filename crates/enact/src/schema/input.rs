//! An input on its way from a door to an action's type: steps 6 and 7 of the pipeline.

use std::collections::BTreeSet;

use jsonschema::Validator;
use schemars::JsonSchema;
use schemars::generate::Contract;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use serde_path_to_error::Segment;
use sha2::{Digest, Sha256};

use super::shape::Shape;
use super::strip::{InputOrigin, Stripper};
use super::upload::{self, Upload};
use super::{Object, simplify, validate};
use crate::base::error::call_error::ErrorCause;
use crate::base::error::unreadable::Unreadable;
use crate::base::error::violation::FieldError;
use crate::base::limits::Limits;
use crate::base::translations::sentence::Sentence;

/// What a caller sent, not yet held against any schema.
pub(crate) struct Input {
    pub(crate) fields: Object,
    pub(crate) origin: InputOrigin,
    pub(crate) uploads: Vec<Upload>,
    /// The keys that a query string has added to a body.
    from_the_query: BTreeSet<String>,
}

impl Input {
    pub(crate) fn new(fields: Object, origin: InputOrigin) -> Self {
        Self { fields, origin, uploads: Vec::new(), from_the_query: BTreeSet::new() }
    }

    pub(crate) fn with_uploads(self, uploads: Vec<Upload>) -> Self {
        Self { uploads, ..self }
    }

    /// Adds the fields of a query string. Nothing says which of two values is meant, so a key that
    /// both have is an error.
    pub(crate) fn with_query(mut self, query: Object) -> Result<Self, Unreadable> {
        for (key, value) in query {
            if self.fields.insert(key.clone(), value).is_some() {
                return Err(Unreadable::KeyInQueryAndBody);
            }
            self.from_the_query.insert(key);
        }
        Ok(self)
    }
}

/// An input that has been cut, coerced and validated.
pub(crate) struct Valid {
    value: Value,
    uploads: Vec<Upload>,
}

pub(crate) struct InputSchema {
    pub(crate) description: Option<String>,
    /// The schema as it is advertised, which is also the one that validates.
    pub(crate) advertised: Object,
    pub(crate) shape: Shape,
    validator: Validator,
    /// A unit struct takes `{}` like any empty input, though serde reads it from null.
    unit: bool,
}

impl InputSchema {
    /// The schema of `T` with the fields `also_required`, or why there can be none.
    pub(crate) fn of<T: JsonSchema>(also_required: &[String]) -> Result<Self, String> {
        Self::from_derived(simplify::derive::<T>(Contract::Deserialize).to_value(), also_required)
    }

    fn from_derived(derived: Value, also_required: &[String]) -> Result<Self, String> {
        let mut root = simplify::tidy(derived, &Contract::Deserialize, "")?;
        let unit = simplify::type_of(&root) == Some("null");
        if !unit && simplify::type_of(&root) != Some("object") {
            return Err(
                "the input is an enum, a struct with a flattened enum, or no struct at all, and \
                 clients need one plain object at the root. Move the enum or value into a field."
                    .to_owned(),
            );
        }
        let description = ["title", "description"]
            .into_iter()
            .filter_map(|keyword| Some(root.shift_remove(keyword)?.as_str()?.to_owned()))
            .reduce(|title, rest| format!("{title}\n\n{rest}"));
        root.insert("type".into(), "object".into());
        root.entry("properties").or_insert_with(|| json!({}));
        for name in also_required {
            require(&mut root, name)?;
        }
        let shape = Shape::of(&root, "")?;
        let advertised = simplify::publish(root);
        Ok(Self {
            description,
            validator: validate::compile(&advertised)?,
            advertised,
            shape,
            unit,
        })
    }

    /// The advertised schema, less fields that are fixed input.
    pub(crate) fn advertised_without(&self, fixed: &[&str]) -> Value {
        let mut schema = self.advertised.clone();
        if let Some(Value::Object(fields)) = schema.get_mut("properties") {
            fields.retain(|name, _| !fixed.contains(&name.as_str()));
        }
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| !fixed.iter().any(|own| name == own));
        }
        schema.into()
    }

    /// Narrows what a model may read of invalid input to the keys that it was offered.
    pub(crate) fn for_models(&self, mut stop: ErrorCause, shares_messages: bool) -> ErrorCause {
        if let ErrorCause::Invalid(field_errors) = &mut stop {
            for field_error in field_errors {
                self.shape.mask(&mut field_error.path_for_models);
                field_error.sentence_for_models &= shares_messages;
            }
        }
        stop
    }

    /// Takes all that the schema does not declare out of a serialised Rust value, and gives the path of
    /// the first such key.
    pub(crate) fn strip(
        &self,
        fields: &mut Object,
        limits: &Limits,
    ) -> Result<Option<String>, Unreadable> {
        let mut value = Value::Object(std::mem::take(fields));
        let mut cutter = Stripper::new(InputOrigin::Code, limits, 0);
        cutter.strip_root(&self.shape, &mut value)?;
        *fields = simplify::into_object(value);
        Ok(cutter.first_stripped)
    }

    /// Lays `fixed` over the input, then cuts, coerces, normalises and validates it.
    pub(crate) fn strip_and_validate(
        &self,
        input: Input,
        fixed: &[(String, String)],
        normalize: fn(&mut Object),
        limits: &Limits,
    ) -> Result<Valid, ErrorCause> {
        let Input { mut fields, origin, uploads, from_the_query } = input;
        for (name, value) in fixed {
            match self.shape.declares(name) {
                true => fields.insert(name.clone(), value.as_str().into()),
                false => fields.shift_remove(name),
            };
        }
        let mut value = Value::Object(fields);
        let mut cutter = Stripper::new(origin, limits, uploads.len());
        cutter.from_the_query = Some(&from_the_query);
        cutter.strip_root(&self.shape, &mut value).map_err(ErrorCause::Unreadable)?;
        let mut faults = cutter.faults;
        // A blank route parameter would otherwise lift the very filter that it stands for.
        if let Some((name, _)) =
            fixed.iter().find(|(name, it)| self.shape.declares(name) && it.trim().is_empty())
        {
            let required = Sentence::built_in("enact-field-required");
            return Err(ErrorCause::Invalid(vec![FieldError::new(
                vec![name.clone()],
                "required",
                required,
            )]));
        }
        if let Value::Object(fields) = &mut value {
            normalize(fields);
        }
        faults.extend(validate::faults(&self.advertised, &self.validator, &value, cutter.values));
        if !faults.is_empty() {
            faults.truncate(limits.violations);
            return Err(ErrorCause::Invalid(faults));
        }
        Ok(Valid { value: if self.unit { Value::Null } else { value }, uploads })
    }
}

impl Valid {
    /// What two inputs share if they mean the same, in whatever order or form they were written.
    pub(crate) fn digest(&self) -> String {
        let files = self.uploads.iter().map(|file| {
            json!([file.name(), file.content_type(), hex::encode(Sha256::digest(file.bytes()))])
        });
        let mut whole = json!([self.value, files.collect::<Vec<_>>()]);
        whole.sort_all_objects();
        hex::encode(Sha256::digest(whole.to_string()))
    }

    /// The input as its Rust type. A value that the type cannot hold is invalid.
    pub(crate) fn deserialize<T: DeserializeOwned>(self) -> Result<T, ErrorCause> {
        let read = upload::lend(self.uploads, || serde_path_to_error::deserialize(self.value));
        read.map_err(|error| {
            let steps = error.path().iter().filter_map(|segment| match segment {
                Segment::Unknown => None,
                Segment::Seq { index } => Some(index.to_string()),
                named => Some(named.to_string()),
            });
            // serde's own message quotes the value, so it goes nowhere.
            let range = Sentence::built_in("enact-field-range");
            ErrorCause::Invalid(vec![FieldError::new(steps.collect(), "range", range)])
        })
    }
}

fn require(root: &mut Object, name: &str) -> Result<(), String> {
    if root.get("properties").and_then(|fields| fields.get(name)).is_none() {
        return Err(format!(
            "`require_from_models` names `{name}`, which is not one of its fields."
        ));
    }
    if !simplify::is_required(root, name)
        && let Value::Array(names) = root.entry("required").or_insert_with(|| json!([]))
    {
        names.push(name.into());
    }
    Ok(())
}
