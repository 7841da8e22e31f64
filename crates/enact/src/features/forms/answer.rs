//! Checks what a person has filled in, while their form can still be corrected.

use serde_json::Value;

use super::ask::Form;
use super::elicitation::{Attempt, Elicitation, Object, merged, no_such_record};
use super::{field, secret};
use crate::base::error::call_error::{CallError, CallErrorKind, ErrorCause};
use crate::base::error::violation::FieldError;
use crate::base::translations::localizer::Localizer;
use crate::core::app::App;
use crate::core::pipeline;

pub(crate) enum Filled {
    /// The call can run with these arguments, and the form is used up.
    Complete(Object),
    /// The call ends with this error, since the person has lost the action or its form, or a rule turns
    /// out to check a secret.
    Refused(CallError),
    /// The person must correct their answer.
    Invalid {
        error: CallError,
        /// The form with today's choices, and with any further field that is at fault.
        form: Elicitation,
    },
}

impl<A: App> Attempt<'_, A> {
    /// Puts the person's values in place of the form's fields, and takes the result through validation,
    /// the id look-up and the rules. After an error, nothing is known about the answer.
    pub(crate) async fn fill(
        &self,
        asked: &Elicitation,
        original: Object,
        mut values: Object,
    ) -> Result<Filled, CallError> {
        let mut arguments = original.clone();
        for name in asked.fields.keys() {
            arguments.shift_remove(name);
            let is_given = |it: &Value| it.as_str().is_none_or(|text| !text.trim().is_empty());
            arguments
                .extend(values.shift_remove(name).filter(is_given).map(|it| (name.clone(), it)));
        }

        let localizer = self.runtime.translations.localizer(&self.caller.locales());
        let (form, unknown_ids) = match self.form_and_unknown_ids(&arguments).await {
            Ok(found) => found.unwrap_or_default(),
            Err(error) if may_pass(&error) => return Err(error),
            // Without its choices, no answer can be accepted.
            Err(error) => return Ok(Filled::Refused(error)),
        };
        let in_the_form = form.fields.iter().filter(|(name, _)| asked.fields.contains_key(*name));
        let not_offered = in_the_form.filter_map(|(name, additions)| {
            field::outside_the_choices(name, additions, arguments.get(*name)?, &localizer)
        });
        let field_errors = merged(not_offered.collect(), unknown_ids);

        let call = self.call(arguments.clone());
        let found = match pipeline::dry_run(self.runtime, Some(self.entry), call).await {
            Err(error) if may_pass(&error) => return Err(error),
            Err(error) if !error.is_unlisted() => flaws_of(&error, field_errors.is_empty()),
            _ => Vec::new(),
        };
        let field_errors = merged(field_errors, found);
        if field_errors.is_empty() {
            return Ok(Filled::Complete(arguments));
        }

        let form = self.rebuilt(asked, &form, &original, &field_errors, &localizer);
        let checks_a_secret = field_errors.iter().any(secret::is_checked_by);
        let request_id = self.caller.request_id.unwrap_or_default();
        let error = CallError::new(ErrorCause::Invalid(field_errors), localizer, request_id);
        if checks_a_secret {
            // Asking again would be asking for that secret. The preview gives the refusal its event.
            let refused = pipeline::preview(self.runtime, self.entry, self.call(arguments)).await;
            return Ok(Filled::Refused(refused.err().unwrap_or(error)));
        }
        Ok(Filled::Invalid { error, form })
    }

    /// A waiting form as it would be asked now. If that cannot be had, it is shown as it was.
    pub(crate) async fn with_todays_choices(&self, asked: &Elicitation) -> Elicitation {
        let (localizer, nothing) =
            (self.runtime.translations.localizer(&self.caller.locales()), Object::new());
        match self.form_and_unknown_ids(&nothing).await {
            Ok(Some((form, _))) => self.rebuilt(asked, &form, &nothing, &[], &localizer),
            _ => asked.clone(),
        }
    }

    fn rebuilt(
        &self,
        asked: &Elicitation,
        form: &Form,
        arguments: &Object,
        field_errors: &[FieldError],
        localizer: &Localizer,
    ) -> Elicitation {
        let first_values =
            asked.fields.iter().map(|(name, it)| (name.clone(), it["default"].clone()));
        let first_values = first_values.collect();
        let build =
            |field_errors| self.build(form, arguments, field_errors, &first_values, localizer);
        build(field_errors).or_else(|| build(&[])).unwrap_or_else(|| asked.clone())
    }
}

/// Whether the same answer could get past this error on another try.
fn may_pass(error: &CallError) -> bool {
    matches!(error.kind(), CallErrorKind::Failed | CallErrorKind::Unavailable)
}

/// What a person can be asked to correct. Any other refusal is the end of the call.
fn flaws_of(error: &CallError, is_unexplained: bool) -> Vec<FieldError> {
    match error.stop() {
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
