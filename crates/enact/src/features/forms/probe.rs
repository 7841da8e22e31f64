//! Runs an action's input rules with placeholder values for a form's fields, before the user sees
//! the form.
//!
//! An action builds its rules from a complete input, so a dry run with placeholders is the only way
//! to find out about the rules in advance.

use serde_json::{Value, json};

use super::elicitation::{Elicitation, ModelCall, Object};
use super::secret;
use crate::base::error::call_error::{CallError, ErrorCause};
use crate::core::app::App;
use crate::core::pipeline;

impl<A: App> ModelCall<'_, A> {
    /// Returns the fields outside the form that fail a rule, with the model's values, so that the
    /// user can review them.
    ///
    /// It returns `None` if a failed rule shows that one of the form's fields is a secret.
    pub(super) async fn probe_rules(
        &self,
        form: &Elicitation,
        arguments: &Object,
    ) -> Option<Object> {
        let mut trial = arguments.clone();
        for (name, schema) in &form.fields {
            trial.shift_remove(name);

            // A made-up id would fail the id look-up, which comes before the input rules.
            let is_id = self.entry.model_schema().shape.record_type_of(name).is_some();
            let value = match is_id {
                true => schema.get("default").cloned().or_else(|| first_choice(schema)),
                false => Some(first_choice(schema).unwrap_or_else(|| placeholder_value(schema))),
            };

            let is_needed = !is_id || form.required.contains(name);
            trial.extend(value.filter(|_| is_needed).map(|value| (name.clone(), value)));
        }

        let outcome = pipeline::dry_run(self.runtime, Some(self.entry), self.call(trial)).await;
        let Err(ErrorCause::Invalid(field_errors)) = outcome.as_ref().map_err(CallError::cause)
        else {
            return Some(Object::new());
        };

        let mut to_review = Object::new();
        let errors_by_field = field_errors
            .iter()
            .filter_map(|field_error| Some((field_error, field_error.path.first()?)));
        for (field_error, name) in errors_by_field {
            match (form.fields.contains_key(name), secret::is_checked_by(field_error)) {
                (true, true) => return None,
                (false, false) => {
                    to_review
                        .insert(name.clone(), arguments.get(name).cloned().unwrap_or_default());
                }
                _ => {}
            }
        }

        Some(to_review)
    }
}

/// Returns the first allowed value of a field that has choices. For a list, it returns a list of
/// that one value.
fn first_choice(schema: &Value) -> Option<Value> {
    if schema["type"] == "array" {
        return Some(json!([first_choice(&schema["items"])?]));
    }

    ["/oneOf/0/const", "/anyOf/0/const", "/enum/0"]
        .iter()
        .find_map(|pointer| schema.pointer(pointer))
        .cloned()
}

/// Returns a value that is likely to pass the field's schema.
fn placeholder_value(schema: &Value) -> Value {
    match (schema["type"].as_str(), schema["format"].as_str()) {
        (Some("boolean"), _) => false.into(),
        (Some("integer" | "number"), _) => {
            schema.get("minimum").or(schema.get("maximum")).cloned().unwrap_or(json!(1))
        }
        (_, Some("date")) => "2000-01-01".into(),
        (_, Some("date-time")) => "2000-01-01T00:00:00Z".into(),
        (_, Some("email")) => "someone@example.invalid".into(),
        (_, Some("uri")) => "https://example.invalid/".into(),
        // The text consists of digits, because the most likely pattern on a secret is that of a
        // numeric code.
        _ => "0".repeat(schema["minLength"].as_u64().unwrap_or(1).clamp(1, 1_000) as usize).into(),
    }
}
