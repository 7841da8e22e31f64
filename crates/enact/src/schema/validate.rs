//! Validation, and its errors in Enact's own sentences.

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::{ValidationError, Validator};
use schemars::Schema;
use schemars::transform::transform_subschemas;
use serde_json::{Value, json};

use super::Object;
use super::simplify::into_object;
use crate::base::error::violation::FieldError;
use crate::base::translations::sentence::Sentence;

/// The validator gathers every error before it gives the first. Past this many values it is asked
/// for one only, so that a huge invalid input is refused as quickly as a small one.
const MOST_VALUES_FOR_ALL_ERRORS: usize = 5_000;

pub(super) fn compile(schema: &Object) -> Result<Validator, String> {
    jsonschema::draft202012::options()
        .should_validate_formats(true)
        .build(&schema.clone().into())
        .map_err(|error| {
            format!("its schema is not valid ({error}). Fix its `schemars` attributes.")
        })
}

/// What is wrong with `input`, which holds `values` values.
pub(super) fn faults(
    schema: &Object,
    validator: &Validator,
    input: &Value,
    values: usize,
) -> Vec<FieldError> {
    if validator.is_valid(input) {
        return Vec::new();
    }
    if values <= MOST_VALUES_FOR_ALL_ERRORS {
        return validator.iter_errors(input).flat_map(|error| explain(&error)).collect();
    }
    let terse = compile(&without_unions(schema));
    terse.as_ref().unwrap_or(validator).validate(input).err().iter().flat_map(explain).collect()
}

/// A schema that takes the same values. Even when asked for one error, the validator gathers all
/// those of an `anyOf`, which it does not under `not` or `else`.
fn without_unions(schema: &Object) -> Object {
    fn rewrite(schema: &mut Schema) {
        transform_subschemas(&mut rewrite, schema);
        let Some(Value::Array(branches)) = schema.remove("anyOf") else { return };
        schema.ensure_object().extend(into_object(match branches.as_slice() {
            [other, last] if last["type"] == "null" => json!({ "if": last, "else": other }),
            _ => json!({ "not": { "not": { "anyOf": branches } } }),
        }));
    }
    let mut schema = Schema::from(schema.clone());
    rewrite(&mut schema);
    into_object(schema.to_value())
}

fn explain(error: &ValidationError<'_>) -> Vec<FieldError> {
    let mut path = steps(error);
    let limit = |line, limit: &dyn std::fmt::Display| Sentence::built_in(line).with("limit", limit);
    let sentence = match error.kind() {
        Kind::AnyOf { context } => match meant_branch(context, path.len()) {
            Some(errors) => return errors.iter().flat_map(explain).collect(),
            None => Sentence::built_in("enact-field-other"),
        },
        Kind::Not { schema } if schema["not"].get("anyOf").is_some() => {
            let sentence = Sentence::built_in("enact-field-other");
            return vec![FieldError::new(path, "anyOf", sentence)];
        }
        Kind::Required { property } => {
            path.push(plain(property));
            Sentence::built_in("enact-field-required")
        }
        Kind::Type { kind: TypeKind::Single(name) } => {
            Sentence::built_in("enact-field-type").with("type", name)
        }
        Kind::MinLength { limit: n } => limit("enact-field-min-length", n),
        Kind::MaxLength { limit: n } => limit("enact-field-max-length", n),
        Kind::MinItems { limit: n } => limit("enact-field-min-items", n),
        Kind::MaxItems { limit: n } => limit("enact-field-max-items", n),
        Kind::Minimum { limit: n } => limit("enact-field-minimum", n),
        Kind::Maximum { limit: n } => limit("enact-field-maximum", n),
        Kind::ExclusiveMinimum { limit: n } => limit("enact-field-exclusive-minimum", n),
        Kind::ExclusiveMaximum { limit: n } => limit("enact-field-exclusive-maximum", n),
        Kind::UniqueItems => Sentence::built_in("enact-field-unique-items"),
        Kind::Format { format } => Sentence::built_in("enact-field-format").with("format", format),
        Kind::Enum { options } => one_of(options.as_array().into_iter().flatten()),
        Kind::Constant { expected_value } => one_of([&**expected_value].into_iter()),
        _ => Sentence::built_in("enact-field-other"),
    };
    vec![FieldError::new(path, error.kind().keyword().to_owned(), sentence)]
}

/// The errors of the one branch that the caller evidently meant, if there is one.
fn meant_branch<'a>(
    branches: &'a [Vec<ValidationError<'static>>],
    depth: usize,
) -> Option<&'a [ValidationError<'static>]> {
    /// An error that rules its branch out, if it is no further below the union than its reach.
    type Sign = fn(&ValidationError<'_>) -> bool;
    let takes_only_null = |error: &ValidationError<'_>| {
        matches!(error.kind(), Kind::Type { kind: TypeKind::Single(jsonschema::JsonType::Null) })
    };
    let wrong_type = |error: &ValidationError<'_>| matches!(error.kind(), Kind::Type { .. });
    let wrong_variant = |error: &ValidationError<'_>| {
        matches!(error.kind(), Kind::Constant { .. } | Kind::AdditionalProperties { .. })
    };
    let mut left: Vec<_> = branches.iter().collect();
    let signs: [(Sign, usize); 3] = [(takes_only_null, 0), (wrong_type, 0), (wrong_variant, 1)];
    for (rules_out, reach) in signs {
        left.retain(|errors| {
            !errors.iter().any(|it| rules_out(it) && steps(it).len() <= depth + reach)
        });
        if let [only] = left.as_slice() {
            return Some(only);
        }
    }
    None
}

fn steps(error: &ValidationError<'_>) -> Vec<String> {
    error.instance_path().segments().map(|segment| segment.to_string()).collect()
}

fn one_of<'a>(options: impl Iterator<Item = &'a Value>) -> Sentence {
    let options: Vec<String> = options.map(plain).collect();
    Sentence::built_in("enact-field-enum").with("options", options.join(", "))
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
