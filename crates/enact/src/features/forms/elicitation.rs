//! Forms that ask a person for what a model's call left out, in the shape of MCP's elicitation.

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
use crate::core::id::RecordIds;
use crate::core::model_text::ModelText;
use crate::core::pipeline::{self, Call, CompletedCall};
use crate::core::runtime::Runtime;
use crate::core::surface::EntryPoint;
use crate::schema::InputOrigin;
use crate::schema::input::Input;

pub(super) type Object = Map<String, Value>;

/// A form that waits for its answer. It holds none of the person's values.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Elicitation {
    pub(crate) message: String,
    pub(super) fields: Object,
    pub(super) required: Vec<String>,
    pub(crate) multi_line: Vec<String>,
}

/// A model's call of one action, which can be put to the pipeline more than once.
pub(crate) struct Attempt<'a, A: App> {
    pub(crate) runtime: &'a Arc<Runtime<A>>,
    pub(crate) entry: &'a Arc<CatalogEntry<A>>,
    pub(crate) entry_point: EntryPoint,
    pub(crate) caller: &'a Caller<A>,
    pub(crate) fixed: &'a [(String, String)],
}

impl<A: App> Attempt<'_, A> {
    pub(crate) fn call(&self, arguments: Object) -> Call<A> {
        let input = Ok(Input::new(arguments, InputOrigin::Model));
        Call {
            fixed: self.fixed.to_vec(),
            ..Call::new(self.entry_point.clone(), self.caller.clone(), input)
        }
    }

    /// The form that can mend arguments which met this error. If none can, the error stands.
    pub(crate) async fn form(
        &self,
        arguments: &Object,
        error: CallError,
    ) -> Result<Elicitation, CallError> {
        let ErrorCause::Invalid(field_errors) = error.stop() else { return Err(error) };
        let Some((form, unknown_ids)) = self.form_and_unknown_ids(arguments).await? else {
            return Err(error);
        };
        let field_errors = merged(field_errors.clone(), unknown_ids);
        let (localizer, nothing_more) = (error.localizer(), Object::new());
        let Some(asked) = self.build(&form, arguments, &field_errors, &nothing_more, localizer)
        else {
            return Err(error);
        };

        let Some(to_review) = self.probe_the_rules(&asked, arguments).await else {
            return Err(error);
        };
        Ok(self.build(&form, arguments, &field_errors, &to_review, localizer).unwrap_or(asked))
    }

    /// The action's additions to its form as they are now, and a flaw for each top-level field whose
    /// id is not in scope. It is `None` if the action does not ask.
    pub(super) async fn form_and_unknown_ids(
        &self,
        arguments: &Object,
    ) -> Result<Option<(Form, Vec<FieldError>)>, CallError> {
        let Some(make_the_form) = form_of(self.entry) else { return Ok(None) };
        let (entry, ids) = (self.entry.clone(), self.ids_in(arguments));
        let (entry_point, caller) = (self.entry_point.clone(), self.caller.clone());
        pipeline::when_authorized(self.runtime, self.entry, entry_point, caller, |cx| {
            Box::pin(async move {
                let form = make_the_form(cx).await?;
                let shape = &entry.model_schema().shape;
                if let Some((name, _)) = form.fields.iter().find(|(it, _)| !shape.declares(it)) {
                    let action = &entry.name;
                    let mistake =
                        format!("the form of `{action}` names `{name}`, which is not a field");
                    return Err(Error::other(mistake));
                }

                let mut unknown_ids = Vec::new();
                for (name, seen) in ids {
                    if !seen.are_all_in_scope(cx).await? {
                        unknown_ids.push(no_such_record(vec![name]));
                    }
                }
                Ok(Some((form, unknown_ids)))
            })
        })
        .await
    }

    /// The ids in each top-level field. Values that are not ids at all are left to validation.
    pub(super) fn ids_in(&self, arguments: &Object) -> Vec<(String, RecordIds)> {
        let ids_of = |(name, value): (&String, &Value)| {
            let type_name = self.entry.model_schema().shape.record_in(name)?;
            let record = self.entry.offered_records.iter().find(|it| it.type_name == type_name)?;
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
        arguments.iter().filter(|(name, _)| self.is_open(name)).filter_map(ids_of).collect()
    }

    /// Whether a field is the caller's to give.
    pub(super) fn is_open(&self, name: &str) -> bool {
        !self.fixed.iter().any(|(fixed, _)| fixed == name)
    }

    /// A form with each field that has a flaw. It also has the fields of `more`, and each of those holds
    /// that value at first.
    pub(super) fn build(
        &self,
        form: &Form,
        arguments: &Object,
        field_errors: &[FieldError],
        more: &Object,
        localizer: &Localizer,
    ) -> Option<Elicitation> {
        let schema = &self.entry.model_schema().advertised;
        let declared = schema.get("properties")?.as_object()?;
        let can_be_asked = |name: &String| declared.contains_key(name) && self.is_open(name);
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
        for (name, declared) in declared.iter().filter(|(name, _)| self.is_open(name)) {
            let additions = form.fields.iter().find(|(field, _)| field == name);
            let additions = additions.map(|(_, additions)| additions.clone()).unwrap_or_default();
            let broken: Vec<_> = field_errors
                .iter()
                .filter(|field_error| field_error.path.first() == Some(name))
                .collect();
            if broken.is_empty() && !additions.review && !more.contains_key(name) {
                continue;
            }
            let given = more.get(name).or(arguments.get(name));
            let field = Field { name, declared, additions: &additions, broken, given };
            asked.fields.insert(name.clone(), field.schema(localizer)?);
            asked.multi_line.extend(additions.multi_line.then(|| name.clone()));
            let required = schema.get("required").and_then(Value::as_array);
            asked.required.extend(
                required.is_some_and(|all| all.contains(&json!(name))).then(|| name.clone()),
            );
        }
        Some(asked)
    }
}

impl Elicitation {
    /// The `params` of MCP's `elicitation/create`.
    pub(crate) fn params(&self) -> Value {
        let schema =
            json!({ "type": "object", "properties": self.fields, "required": self.required });
        json!({ "mode": "form", "message": self.message, "requestedSchema": schema })
    }

    /// This form, holding what the person has typed into it so far. It must not be stored.
    pub(crate) fn holding(&self, values: &Object) -> Self {
        let mut form = self.clone();
        for (name, schema) in &mut form.fields {
            let typed = schema.as_object().zip(values.get(name));
            if let Some(value) = typed.and_then(|(schema, value)| field::as_held_by(schema, value))
            {
                schema["default"] = value;
            }
        }
        form
    }

    /// The names of its fields that these arguments have.
    pub(crate) fn filled_in(&self, arguments: &Object) -> Vec<String> {
        self.fields.keys().filter(|name| arguments.contains_key(*name)).cloned().collect()
    }
}

pub(super) fn no_such_record(path: Vec<String>) -> FieldError {
    FieldError::new(path, "exists", Sentence::built_in("enact-field-exists"))
}

/// `flaws`, and those of `more` that are about other fields.
pub(super) fn merged(
    mut field_errors: Vec<FieldError>,
    mut more: Vec<FieldError>,
) -> Vec<FieldError> {
    more.retain(|new| field_errors.iter().all(|known| known.path.first() != new.path.first()));
    field_errors.append(&mut more);
    field_errors
}

/// The description of a tool that can ask. Without the hint, a model makes up a value for each required
/// field, or asks in words.
pub(crate) fn add_form_hint(description: &str, localizer: &Localizer) -> String {
    format!("{description}\n\n{}", localizer.message("enact-form-hint"))
}

/// The values in an `ElicitResult`, if it accepts.
pub(crate) fn accepted(result: &Value) -> Option<Object> {
    (result["action"] == "accept")
        .then(|| result["content"].as_object().cloned().unwrap_or_default())
}

/// Takes out of a call's outcome all that could repeat a value: the action's own sentence, a
/// refusal's words, and the messages of invalid input.
pub(crate) fn redact(
    outcome: Result<CompletedCall, CallError>,
) -> Result<CompletedCall, CallError> {
    let mut done = outcome.map_err(redact_error)?;
    done.sentence = None;
    Ok(done)
}

/// Like [`discreet`], for a call that did not complete.
pub(crate) fn redact_error(error: CallError) -> CallError {
    if error.is_unlisted() || error.outcome_is_unknown() {
        return error;
    }
    let stop = match error.stop().clone() {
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
        stop => stop,
    };
    CallError::new(stop, error.localizer().clone(), error.request_id())
}

/// What a model reads of a call whose `fields` the person filled in.
pub(crate) fn add_filled_fields(
    reading: ModelText,
    fields: &[String],
    localizer: &Localizer,
) -> ModelText {
    let filled = localizer
        .translate(&Sentence::built_in("enact-model-filled").with("fields", fields.join(", ")));
    let (first, rest) =
        reading.text.split_at(reading.text.find('\n').unwrap_or(reading.text.len()));
    ModelText { text: format!("{first} {filled}{rest}"), ..reading }
}
