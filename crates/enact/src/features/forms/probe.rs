//! Tries an action's rules with stand-ins for a form's fields, before the person sees the form.
//!
//! Rules are made from a complete input, so this is the only way to learn of them in advance.

use serde_json::{Value, json};

use super::elicitation::{Attempt, Elicitation, Object};
use super::secret;
use crate::base::error::call_error::{CallError, ErrorCause};
use crate::core::app::App;
use crate::core::pipeline;

impl<A: App> Attempt<'_, A> {
    /// The model's other fields that break a rule, with their values, for the person to review. It is
    /// `None` if a rule shows that one of the form's fields is a secret.
    pub(super) async fn probe_the_rules(
        &self,
        form: &Elicitation,
        arguments: &Object,
    ) -> Option<Object> {
        let mut trial = arguments.clone();
        for (name, schema) in &form.fields {
            trial.shift_remove(name);
            // A made-up id would end the trial before the rules.
            let is_an_id = self.entry.model_schema().shape.record_in(name).is_some();
            let value = match is_an_id {
                true => schema.get("default").cloned().or_else(|| first_choice(schema)),
                false => Some(first_choice(schema).unwrap_or_else(|| stand_in(schema))),
            };
            let is_needed = !is_an_id || form.required.contains(name);
            trial.extend(value.filter(|_| is_needed).map(|value| (name.clone(), value)));
        }

        let tried = pipeline::dry_run(self.runtime, Some(self.entry), self.call(trial)).await;
        let Err(ErrorCause::Invalid(field_errors)) = tried.as_ref().map_err(CallError::stop) else {
            return Some(Object::new());
        };
        let mut to_review = Object::new();
        for (field_error, name) in field_errors
            .iter()
            .filter_map(|field_error| Some((field_error, field_error.path.first()?)))
        {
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

fn first_choice(schema: &Value) -> Option<Value> {
    if schema["type"] == "array" {
        return Some(json!([first_choice(&schema["items"])?]));
    }
    ["/oneOf/0/const", "/anyOf/0/const", "/enum/0"]
        .iter()
        .find_map(|it| schema.pointer(it))
        .cloned()
}

/// A value that is likely to pass the field's schema.
fn stand_in(schema: &Value) -> Value {
    match (schema["type"].as_str(), schema["format"].as_str()) {
        (Some("boolean"), _) => false.into(),
        (Some("integer" | "number"), _) => {
            schema.get("minimum").or(schema.get("maximum")).cloned().unwrap_or(json!(1))
        }
        (_, Some("date")) => "2000-01-01".into(),
        (_, Some("date-time")) => "2000-01-01T00:00:00Z".into(),
        (_, Some("email")) => "someone@example.invalid".into(),
        (_, Some("uri")) => "https://example.invalid/".into(),
        // Digits, since a pattern for a code is the most likely one on a secret.
        _ => "0".repeat(schema["minLength"].as_u64().unwrap_or(1).clamp(1, 1_000) as usize).into(),
    }
}
