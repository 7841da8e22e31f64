//! Checks the user's answer to a form, while the user can still correct it.

use serde_json::Value;

use super::ask::Form;
use super::elicitation::{Elicitation, ModelCall, Object, merge_errors, no_such_record};
use super::{field, secret};
use crate::base::error::call_error::{CallError, CallErrorKind, ErrorCause};
use crate::base::error::violation::FieldError;
use crate::base::translations::localizer::Localizer;
use crate::core::app::App;
use crate::core::pipeline;

/// The result of checking the user's answer to a form.
pub(crate) enum AnswerOutcome {
    /// The call can run with these arguments, and the form counts as used.
    Complete(Object),
    /// The call ends with this error. Either the user has lost access to the action or its form, or
    /// a failed rule has turned out to check a secret.
    Refused(CallError),
    /// The user must correct their answer.
    Invalid {
        error: CallError,
        /// The form to show next, with the current choices and with any other field that has an
        /// error.
        form: Elicitation,
    },
}

impl<A: App> ModelCall<'_, A> {
    /// Puts the user's values into the model's `original` arguments, and checks the result with
    /// schema validation, the id look-up and the input rules.
    ///
    /// An `Err` means that the check could not be completed, so the answer may or may not be valid.
    pub(crate) async fn check_answer(
        &self,
        asked: &Elicitation,
        original: Object,
        mut values: Object,
    ) -> Result<AnswerOutcome, CallError> {
        let mut arguments = original.clone();
        for name in asked.fields.keys() {
            arguments.shift_remove(name);
            let is_given =
                |value: &Value| value.as_str().is_none_or(|text| !text.trim().is_empty());
            arguments.extend(
                values.shift_remove(name).filter(is_given).map(|value| (name.clone(), value)),
            );
        }

        let localizer = self.runtime.translations.localizer(&self.caller.locales());
        let (form, unknown_ids) = match self.form_and_unknown_ids(&arguments).await {
            Ok(found) => found.unwrap_or_default(),
            Err(error) if is_retryable(&error) => return Err(error),
            // Without the form's choices, Enact cannot accept any answer.
            Err(error) => return Ok(AnswerOutcome::Refused(error)),
        };

        let shown_fields = form.fields.iter().filter(|(name, _)| asked.fields.contains_key(*name));
        let not_offered = shown_fields.filter_map(|(name, settings)| {
            field::check_choices(name, settings, arguments.get(*name)?, &localizer)
        });
        let field_errors = merge_errors(not_offered.collect(), unknown_ids);

        let call = self.call(arguments.clone());
        let dry_run_errors = match pipeline::dry_run(self.runtime, Some(self.entry), call).await {
            Err(error) if is_retryable(&error) => return Err(error),
            Err(error) if !error.is_unlisted() => {
                correctable_errors(&error, field_errors.is_empty())
            }
            _ => Vec::new(),
        };
        let field_errors = merge_errors(field_errors, dry_run_errors);
        if field_errors.is_empty() {
            return Ok(AnswerOutcome::Complete(arguments));
        }

        let form = self.rebuild(asked, &form, &original, &field_errors, &localizer);
        let checks_secret = field_errors.iter().any(secret::is_checked_by);
        let request_id = self.caller.request_id.unwrap_or_default();
        let error = CallError::new(ErrorCause::Invalid(field_errors), localizer, request_id);
        if checks_secret {
            // Showing the form again would ask the user for that secret. `preview` is called so
            // that the pipeline emits an event for the refusal.
            let refused = pipeline::preview(self.runtime, self.entry, self.call(arguments)).await;
            return Ok(AnswerOutcome::Refused(refused.err().unwrap_or(error)));
        }

        Ok(AnswerOutcome::Invalid { error, form })
    }

    /// Rebuilds a waiting form with the action's current choices. If that fails, it returns the
    /// form unchanged.
    pub(crate) async fn with_current_choices(&self, asked: &Elicitation) -> Elicitation {
        let localizer = self.runtime.translations.localizer(&self.caller.locales());
        let no_arguments = Object::new();

        match self.form_and_unknown_ids(&no_arguments).await {
            Ok(Some((form, _))) => self.rebuild(asked, &form, &no_arguments, &[], &localizer),
            _ => asked.clone(),
        }
    }

    /// Builds the form `asked` again with the same initial values, and adds the fields in
    /// `field_errors`.
    ///
    /// If those fields cannot be shown, it leaves them out. If the form still cannot be built, it
    /// returns `asked` unchanged.
    fn rebuild(
        &self,
        asked: &Elicitation,
        form: &Form,
        arguments: &Object,
        field_errors: &[FieldError],
        localizer: &Localizer,
    ) -> Elicitation {
        let initial_values =
            asked.fields.iter().map(|(name, schema)| (name.clone(), schema["default"].clone()));
        let initial_values = initial_values.collect();

        let build =
            |field_errors| self.build(form, arguments, field_errors, &initial_values, localizer);
        build(field_errors).or_else(|| build(&[])).unwrap_or_else(|| asked.clone())
    }
}

/// Returns whether the same answer could succeed if the user sent it again.
fn is_retryable(error: &CallError) -> bool {
    matches!(error.kind(), CallErrorKind::Failed | CallErrorKind::Unavailable)
}

/// Returns the field errors in `error` that the user can be asked to correct. Any other refusal
/// gives no field errors, and ends the call.
///
/// `is_unexplained` is true if no earlier check has found a field that would explain a "not found"
/// error.
fn correctable_errors(error: &CallError, is_unexplained: bool) -> Vec<FieldError> {
    match error.cause() {
        ErrorCause::Invalid(field_errors) => field_errors.clone(),
        ErrorCause::NotFound if is_unexplained => vec![no_such_record(Vec::new())],
        ErrorCause::Refused(refusal) => (refusal.field.iter())
            .map(|field| {
                let path = field.split('.').map(str::to_owned).collect();
                FieldError::new(path, refusal.sentence.id.clone(), refusal.sentence.clone())
            })
            .collect(),
        _ => Vec::new(),
    }
}
