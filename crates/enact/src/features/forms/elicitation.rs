//! Builds the form that asks the user for what a model's call left out, in the format of MCP's
//! elicitation. It also keeps the user's values out of what the model reads afterwards.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::ask::Form;
use super::ask::form_of;
use super::field;
use super::field::{Field, without_urls};
use crate::base::error::Error;
use crate::base::error::call_error::{CallError, ErrorCause};
use crate::base::error::refusal::Refusal;
use crate::base::error::violation::FieldError;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::CatalogEntry;
use crate::core::effect::EffectKind;
use crate::core::id::RecordIds;
use crate::core::model_text::ModelText;
use crate::core::pipeline::{self, Call, CompletedCall};
use crate::core::runtime::Runtime;
use crate::core::surface::EntryPoint;
use crate::schema::InputOrigin;
use crate::schema::input::Input;
use crate::schema::upload::Upload;

pub(super) type Object = Map<String, Value>;

/// A form that is waiting for the user's answer. It contains none of the user's values.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Elicitation {
    /// The message above the fields.
    pub(crate) message: String,
    /// The schema of each field, by the field's name.
    pub(super) fields: Object,
    /// The names of the fields that the user must fill in.
    pub(super) required: Vec<String>,
    /// The names of the text fields that have room for several lines.
    pub(crate) multi_line: Vec<String>,
}

/// A model's call of one action, without its arguments. Enact can send the call through the
/// pipeline several times with different arguments.
pub(crate) struct ModelCall<'a, A: App> {
    pub(crate) runtime: &'a Arc<Runtime<A>>,
    pub(crate) entry: &'a Arc<CatalogEntry<A>>,
    pub(crate) entry_point: EntryPoint,
    pub(crate) caller: &'a Caller<A>,
    /// The input fields whose values the surface sets, and which the caller cannot choose.
    pub(crate) fixed: &'a [(String, String)],
    /// The attached files that the arguments name.
    pub(crate) files: &'a [Upload],
}

impl<A: App> ModelCall<'_, A> {
    /// Creates a pipeline call with these arguments.
    pub(crate) fn call(&self, arguments: Object) -> Call<A> {
        let input = Ok(Input::new(arguments, InputOrigin::Model).with_uploads(self.files.to_vec()));
        Call {
            fixed: self.fixed.to_vec(),
            ..Call::new(self.entry_point.clone(), self.caller.clone(), input)
        }
    }

    /// Builds a form with which the user can correct the arguments that caused `error`.
    ///
    /// It returns `error` itself if no form can correct them, and another error if the access
    /// checks or the action's `form` method fail.
    pub(crate) async fn form(
        &self,
        arguments: &Object,
        error: CallError,
    ) -> Result<Elicitation, CallError> {
        let ErrorCause::Invalid(field_errors) = error.cause() else { return Err(error) };
        let Some((form, unknown_ids)) = self.form_and_unknown_ids(arguments).await? else {
            return Err(error);
        };

        let field_errors = merge_errors(field_errors.clone(), unknown_ids);
        let localizer = error.localizer();
        let no_extra_fields = Object::new();
        let Some(asked) = self.build(&form, arguments, &field_errors, &no_extra_fields, localizer)
        else {
            return Err(error);
        };

        let Some(to_review) = self.probe_rules(&asked, arguments).await else {
            return Err(error);
        };
        Ok(self.build(&form, arguments, &field_errors, &to_review, localizer).unwrap_or(asked))
    }

    /// Calls the action's `form` method, and looks up the typed ids in `arguments`.
    ///
    /// It returns the `Form`, and an error for each top-level field with an id that is not in
    /// scope. It returns `None` if the action does not declare `ask`.
    pub(super) async fn form_and_unknown_ids(
        &self,
        arguments: &Object,
    ) -> Result<Option<(Form, Vec<FieldError>)>, CallError> {
        let Some(make_form) = form_of(self.entry) else { return Ok(None) };

        let entry = self.entry.clone();
        let ids = self.ids_in(arguments);
        let entry_point = self.entry_point.clone();
        let caller = self.caller.clone();

        pipeline::when_authorized(self.runtime, self.entry, entry_point, caller, |cx| {
            Box::pin(async move {
                let form = make_form(cx).await?;

                let shape = &entry.model_schema().shape;
                if let Some((name, _)) =
                    form.fields.iter().find(|(field, _)| !shape.declares(field))
                {
                    let action = &entry.name;
                    let message =
                        format!("the form of `{action}` names `{name}`, which is not a field");
                    return Err(Error::other(message));
                }

                let mut unknown_ids = Vec::new();
                for (name, record_ids) in ids {
                    if !record_ids.are_all_in_scope(cx).await? {
                        unknown_ids.push(no_such_record(vec![name]));
                    }
                }
                Ok(Some((form, unknown_ids)))
            })
        })
        .await
    }

    /// Returns the typed ids in each top-level field. A value that cannot be parsed as an id is
    /// skipped, because validation reports it.
    pub(super) fn ids_in(&self, arguments: &Object) -> Vec<(String, RecordIds)> {
        let ids_of = |(name, value): (&String, &Value)| {
            let type_name = self.entry.model_schema().shape.record_type_of(name)?;
            let record =
                self.entry.offered_records.iter().find(|record| record.type_name == type_name)?;

            let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let ids = values.iter().take(self.runtime.limits.ids).filter_map(|value| match value {
                Value::String(text) if !text.trim().is_empty() => (record.parse)(text),
                Value::Number(number) => (record.parse)(&number.to_string()),
                _ => None,
            });
            let all = ids.reduce(|mut all, one| {
                all.keys.extend(one.keys);
                all
            });

            Some((name.clone(), all?))
        };

        arguments
            .iter()
            .filter(|(name, _)| self.is_caller_supplied(name))
            .filter_map(ids_of)
            .collect()
    }

    /// Returns whether the caller chooses this field's value, which is true unless the field is
    /// fixed.
    pub(super) fn is_caller_supplied(&self, name: &str) -> bool {
        !self.fixed.iter().any(|(fixed, _)| fixed == name)
    }

    /// Builds a form that has each field with an error, each field that the action marked for
    /// review, and each field in `extra_fields`. The values in `extra_fields` are the initial
    /// values of those fields.
    ///
    /// It returns `None` if an error is not about a field that the user can fill in, or if a form
    /// cannot show one of the fields.
    pub(super) fn build(
        &self,
        form: &Form,
        arguments: &Object,
        field_errors: &[FieldError],
        extra_fields: &Object,
        localizer: &Localizer,
    ) -> Option<Elicitation> {
        let schema = &self.entry.model_schema().advertised;
        let declared = schema.get("properties")?.as_object()?;

        let can_be_asked =
            |name: &String| declared.contains_key(name) && self.is_caller_supplied(name);
        if !field_errors
            .iter()
            .all(|field_error| field_error.path.first().is_some_and(can_be_asked))
        {
            return None;
        }

        let lead = form.message.clone().unwrap_or_else(|| Sentence::built_in("enact-form-lead"));
        let message = Sentence::built_in("enact-form-message")
            .with("app", &self.runtime.name)
            .with("message", localizer.translate(&lead));
        let mut asked = Elicitation {
            message: without_urls(&localizer.translate(&message)),
            fields: Object::new(),
            required: Vec::new(),
            multi_line: Vec::new(),
        };

        for (name, declared) in declared.iter().filter(|(name, _)| self.is_caller_supplied(name)) {
            let settings = form.fields.iter().find(|(field, _)| field == name);
            let settings = settings.map(|(_, settings)| settings.clone()).unwrap_or_default();
            let errors: Vec<_> = field_errors
                .iter()
                .filter(|field_error| field_error.path.first() == Some(name))
                .collect();
            if errors.is_empty() && !settings.review && !extra_fields.contains_key(name) {
                continue;
            }

            let given = extra_fields.get(name).or(arguments.get(name));
            let field = Field { name, declared, settings: &settings, errors, given };
            asked.fields.insert(name.clone(), field.schema(localizer)?);
            asked.multi_line.extend(settings.multi_line.then(|| name.clone()));

            let required = schema.get("required").and_then(Value::as_array);
            asked.required.extend(
                required.is_some_and(|names| names.contains(&json!(name))).then(|| name.clone()),
            );
        }

        Some(asked)
    }
}

impl Elicitation {
    /// Returns the `params` of MCP's `elicitation/create` request.
    pub(crate) fn params(&self) -> Value {
        let schema =
            json!({ "type": "object", "properties": self.fields, "required": self.required });
        json!({ "mode": "form", "message": self.message, "requestedSchema": schema })
    }

    /// Returns a copy of this form whose initial values are what the user has typed so far. The
    /// copy contains the user's values, so it must not be stored.
    pub(crate) fn with_user_values(&self, values: &Object) -> Self {
        let mut form = self.clone();
        for (name, schema) in &mut form.fields {
            let typed = schema.as_object().zip(values.get(name));
            if let Some(value) =
                typed.and_then(|(schema, value)| field::to_field_value(schema, value))
            {
                schema["default"] = value;
            }
        }
        form
    }

    /// Returns the names of the form's fields that have a value in `arguments`.
    pub(crate) fn filled_in(&self, arguments: &Object) -> Vec<String> {
        self.fields.keys().filter(|name| arguments.contains_key(*name)).cloned().collect()
    }
}

/// Returns the error for a typed id whose record does not exist or is not in scope.
pub(super) fn no_such_record(path: Vec<String>) -> FieldError {
    FieldError::new(path, "exists", Sentence::built_in("enact-field-exists"))
}

/// Returns `field_errors`, followed by the errors in `more` that are about other top-level fields.
pub(super) fn merge_errors(
    mut field_errors: Vec<FieldError>,
    mut more: Vec<FieldError>,
) -> Vec<FieldError> {
    more.retain(|new| field_errors.iter().all(|known| known.path.first() != new.path.first()));
    field_errors.append(&mut more);
    field_errors
}

/// Appends a hint to the description of a tool that can show a form. The hint tells the model to
/// leave out values that the user has not given.
///
/// Without the hint, a model makes up a value for each required field, or asks the user in the
/// chat.
pub(crate) fn add_form_hint(description: &str, localizer: &Localizer) -> String {
    format!("{description}\n\n{}", localizer.message("enact-form-hint"))
}

/// Returns the values in an MCP `ElicitResult`, or `None` if the user did not accept the form.
pub(crate) fn accepted(result: &Value) -> Option<Object> {
    (result["action"] == "accept")
        .then(|| result["content"].as_object().cloned().unwrap_or_default())
}

/// Removes everything from a call's outcome that could repeat the user's values to a model: the
/// action's success message, the output of an action that writes, a refusal's message, and the
/// messages of invalid input.
pub(crate) fn redact(
    outcome: Result<CompletedCall, CallError>,
) -> Result<CompletedCall, CallError> {
    let mut completed = outcome.map_err(redact_error)?;
    completed.sentence = None;
    completed.shows_output = completed.effect == EffectKind::Read;
    Ok(completed)
}

/// Does the same as [`redact`], for a call that ended in an error.
pub(crate) fn redact_error(error: CallError) -> CallError {
    if error.is_unlisted() || error.outcome_is_unknown() {
        return error;
    }

    let cause = match error.cause().clone() {
        ErrorCause::Invalid(field_errors) => ErrorCause::Invalid(
            field_errors
                .into_iter()
                .map(|field_error| FieldError { sentence_for_models: false, ..field_error })
                .collect(),
        ),
        ErrorCause::Refused(_) => {
            let sentence =
                Sentence::built_in("enact-model-refused-form").with("code", error.code());
            ErrorCause::Refused(Box::new(Refusal::new("", error.localizer().translate(&sentence))))
        }
        cause => cause,
    };

    CallError::new(cause, error.localizer().clone(), error.request_id())
}

/// Tells the model which `fields` the user filled in, by appending their names to the first line of
/// the text that the model reads about the call.
pub(crate) fn add_filled_fields(
    model_text: ModelText,
    fields: &[String],
    localizer: &Localizer,
) -> ModelText {
    let filled = localizer
        .translate(&Sentence::built_in("enact-model-filled").with("fields", fields.join(", ")));
    model_text.with_remark(&filled)
}
