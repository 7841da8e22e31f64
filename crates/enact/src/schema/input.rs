//! Turns what a caller sent into an action's input type.
//!
//! This module does two steps of the pipeline: input parsing and schema validation. An [`Input`]
//! becomes a [`Valid`], which is then deserialized.

use std::collections::BTreeSet;

use jsonschema::Validator;
use schemars::JsonSchema;
use schemars::generate::Contract;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use serde_path_to_error::Segment;
use sha2::{Digest, Sha256};

use super::named::DeriveSchema;
use super::shape::{Shape, TypedId};
use super::strip::{InputOrigin, Stripper};
use super::upload::{self, Upload};
use super::{Object, UnknownKeys, paging, simplify, validate};
use crate::base::error::call_error::ErrorCause;
use crate::base::error::unreadable::Unreadable;
use crate::base::error::violation::FieldError;
use crate::base::limits::Limits;
use crate::base::translations::sentence::Sentence;

/// The input that a caller sent, before it has been checked against any schema.
#[derive(Clone)]
pub(crate) struct Input {
    pub(crate) fields: Object,
    pub(crate) origin: InputOrigin,
    pub(crate) uploads: Vec<Upload>,
    pub(crate) unknown_keys: UnknownKeys,
    /// The top-level keys that came from the query string and not from the body.
    query_keys: BTreeSet<String>,
    /// Whether the action's `normalize` has already run on these fields, and must not run again.
    pub(crate) is_normalized: bool,
}

impl Input {
    pub(crate) fn new(fields: Object, origin: InputOrigin) -> Self {
        Self {
            fields,
            origin,
            uploads: Vec::new(),
            unknown_keys: UnknownKeys::Strip,
            query_keys: BTreeSet::new(),
            is_normalized: false,
        }
    }

    pub(crate) fn with_uploads(self, uploads: Vec<Upload>) -> Self {
        Self { uploads, ..self }
    }

    /// Adds the fields of a query string to those of the body.
    ///
    /// A key that is in both is an error, because nothing says which value the caller meant.
    pub(crate) fn with_query(mut self, query: Object) -> Result<Self, Unreadable> {
        for (key, value) in query {
            if self.fields.insert(key.clone(), value).is_some() {
                return Err(Unreadable::KeyInQueryAndBody);
            }
            self.query_keys.insert(key);
        }

        Ok(self)
    }
}

/// An input that has been stripped of unknown fields, coerced and validated against its schema.
pub(crate) struct Valid {
    value: Value,
    uploads: Vec<Upload>,
    /// For each unknown key that the caller must be told about, the most similar field, if any.
    pub(crate) ignored: Vec<Option<String>>,
}

/// The schema of an input type, in each form that Enact needs to parse and advertise it.
pub(crate) struct InputSchema {
    /// The type's title and description, which have been moved out of `advertised`.
    pub(crate) description: Option<String>,
    /// The schema that clients are shown. `validator` is compiled from this same schema.
    pub(crate) advertised: Object,
    pub(crate) shape: Shape,
    /// Whether the input has an [`Upload`] field at any depth.
    pub(crate) has_file: bool,
    /// The top-level fields that are cursors.
    pub(crate) cursor_fields: Vec<String>,
    /// Derives the schema again, with references to the types that it contains.
    pub(super) derive: DeriveSchema,
    validator: Validator,
    /// Whether the type is a unit struct. A caller sends `{}` for a unit struct, as for any empty
    /// input, but serde deserializes a unit struct from null.
    unit: bool,
}

impl InputSchema {
    /// Builds the schema of `T`, and makes the fields in `also_required` required.
    ///
    /// If Enact cannot use `T` as an input, the error is a message for the app's author.
    pub(crate) fn of<T: JsonSchema>(also_required: &[String]) -> Result<Self, String> {
        let derived = simplify::derive::<T>(Contract::Deserialize).to_value();
        Self::from_derived(derived, T::json_schema, also_required)
    }

    fn from_derived(
        derived: Value,
        derive: DeriveSchema,
        also_required: &[String],
    ) -> Result<Self, String> {
        let mut root = simplify::simplified(derived, &Contract::Deserialize, "")?;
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
        let cursor_fields = paging::cursor_fields(&root);
        let advertised = simplify::to_advertised(root);
        Ok(Self {
            description,
            validator: validate::compile(&advertised)?,
            advertised,
            has_file: shape.has_file(),
            shape,
            cursor_fields,
            derive,
            unit,
        })
    }

    /// Returns the advertised schema without the `fixed` fields, whose values the caller does not
    /// choose.
    pub(crate) fn advertised_without(&self, fixed: &[&str]) -> Value {
        without_fields(self.advertised.clone(), fixed).into()
    }

    /// Returns the names of the top-level fields that a caller must send.
    pub(crate) fn required_fields(&self) -> impl Iterator<Item = &str> {
        let required = self.advertised.get("required").and_then(Value::as_array);
        required.into_iter().flatten().filter_map(Value::as_str)
    }

    /// Limits what a model can read in an "invalid input" error.
    ///
    /// In each field's path, a key that the schema does not declare is masked. The fields' messages
    /// are hidden from the model unless `shares_messages` is true.
    pub(crate) fn redact_for_models(
        &self,
        mut cause: ErrorCause,
        shares_messages: bool,
    ) -> ErrorCause {
        if let ErrorCause::Invalid(field_errors) = &mut cause {
            for field_error in field_errors {
                self.shape.mask(&mut field_error.path_for_models);
                field_error.sentence_for_models &= shares_messages;
            }
        }
        cause
    }

    /// Strips unknown fields from a serialized Rust value, and returns the path of the first field
    /// that was stripped.
    pub(crate) fn strip(
        &self,
        input: &mut Input,
        limits: &Limits,
    ) -> Result<Option<String>, Unreadable> {
        let mut value = Value::Object(std::mem::take(&mut input.fields));
        let mut stripper = Stripper::new(InputOrigin::Code, limits, &input.uploads);
        stripper.strip_root(&self.shape, &mut value)?;

        input.fields = simplify::into_object(value);
        Ok(stripper.first_stripped)
    }

    /// Strips unknown fields from the input, and then coerces, normalizes and validates it.
    ///
    /// The `fixed` values, such as route parameters, first overwrite what the caller sent for the
    /// same fields.
    pub(crate) fn strip_and_validate(
        &self,
        input: Input,
        fixed: &[(String, String)],
        normalize: fn(&mut Object),
        limits: &Limits,
    ) -> Result<Valid, ErrorCause> {
        let Input { mut fields, origin, uploads, unknown_keys, query_keys, is_normalized } = input;

        // A Rust value comes from the app's own code. A model's arguments can arrive on a route when a
        // user refreshes a table, and the user cannot correct them.
        let unknown_keys = match (origin, unknown_keys) {
            (InputOrigin::Code, _) | (InputOrigin::Model, UnknownKeys::Reject) => {
                UnknownKeys::Strip
            }
            _ => unknown_keys,
        };
        let mut overwritten = self.apply_fixed(&mut fields, fixed);
        if unknown_keys != UnknownKeys::Reject {
            overwritten.clear();
        }

        let mut value = Value::Object(fields);
        let mut stripper = Stripper::new(origin, limits, &uploads);
        stripper.query_keys = Some(&query_keys);
        stripper.unknown_keys = unknown_keys;
        stripper.fixed = fixed;
        stripper.strip_root(&self.shape, &mut value).map_err(ErrorCause::Unreadable)?;
        let mut field_errors = [overwritten, stripper.field_errors].concat();

        // A blank string becomes null, so a blank route parameter would otherwise remove the filter
        // that the parameter is meant to apply.
        let blank_fixed =
            fixed.iter().find(|(name, text)| self.shape.declares(name) && text.trim().is_empty());
        if let Some((name, _)) = blank_fixed {
            let required = Sentence::built_in("enact-field-required");
            return Err(ErrorCause::Invalid(vec![FieldError::new(
                vec![name.clone()],
                "required",
                required,
            )]));
        }

        if let (Value::Object(fields), false) = (&mut value, is_normalized) {
            normalize(fields);
        }

        field_errors.extend(validate::field_errors(
            &self.advertised,
            &self.validator,
            &value,
            stripper.value_count,
        ));
        if !field_errors.is_empty() {
            field_errors.truncate(limits.violations);
            return Err(ErrorCause::Invalid(field_errors));
        }

        let value = if self.unit { Value::Null } else { value };
        let ignored = stripper.ignored;
        Ok(Valid { value, uploads, ignored })
    }

    /// Writes the `fixed` values into `fields`, and returns an error for each different value that
    /// the caller had sent under one of their names.
    fn apply_fixed(&self, fields: &mut Object, fixed: &[(String, String)]) -> Vec<FieldError> {
        let mut overwritten = Vec::new();
        for (name, value) in fixed {
            let sent = match self.shape.declares(name) {
                true => fields.insert(name.clone(), value.as_str().into()),
                false => fields.shift_remove(name),
            };

            if sent.is_some_and(|sent| validate::unquoted(&sent) != *value) {
                let sentence = Sentence::built_in("enact-field-in-path");
                overwritten.push(FieldError::new(vec![name.clone()], "const", sentence));
            }
        }
        overwritten
    }
}

impl Valid {
    pub(crate) fn uploads(&self) -> &[Upload] {
        &self.uploads
    }

    /// Returns every typed id in the input, which has the given shape.
    pub(crate) fn typed_ids<'s>(&self, shape: &'s Shape) -> Vec<TypedId<'s>> {
        shape.typed_ids(&self.value)
    }

    /// Returns a copy of the input's fields, without its files.
    pub(crate) fn to_fields(&self) -> Object {
        self.value.as_object().cloned().unwrap_or_default()
    }

    /// Returns a SHA-256 hash of the input and its files.
    ///
    /// Two inputs that mean the same have the same hash, whatever the order of their keys and
    /// whatever format they were sent in.
    pub(crate) fn digest(&self) -> String {
        let files = self.uploads.iter().map(|file| {
            json!([file.name(), file.content_type(), hex::encode(Sha256::digest(file.bytes()))])
        });

        let mut canonical = json!([self.value, files.collect::<Vec<_>>()]);
        canonical.sort_all_objects();

        hex::encode(Sha256::digest(canonical.to_string()))
    }

    /// Deserializes the input into its Rust type. A value that passes the schema but does not fit
    /// the type is reported as invalid input.
    pub(crate) fn deserialize<T: DeserializeOwned>(self) -> Result<T, ErrorCause> {
        let result =
            upload::deserialize_with(self.uploads, || serde_path_to_error::deserialize(self.value));

        result.map_err(Self::out_of_range)
    }

    fn out_of_range(error: serde_path_to_error::Error<serde_json::Error>) -> ErrorCause {
        let path = error.path().iter().filter_map(|segment| match segment {
            Segment::Unknown => None,
            Segment::Seq { index } => Some(index.to_string()),
            named => Some(named.to_string()),
        });

        // serde's error message quotes the rejected value, so the message is discarded.
        let range = Sentence::built_in("enact-field-range");
        ErrorCause::Invalid(vec![FieldError::new(path.collect(), "range", range)])
    }
}

/// Removes these top-level fields from an object's schema.
pub(super) fn without_fields(mut schema: Object, removed: &[&str]) -> Object {
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        fields.retain(|name, _| !removed.contains(&name.as_str()));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !removed.iter().any(|removed_name| name == removed_name));
    }
    schema
}

/// Adds `name` to the schema's `required` list, or fails if the schema has no such field.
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
