//! Builds the text that a model reads as the result of a call.
//!
//! The text starts with a message that Enact or the app wrote. Any data comes after a line with
//! `---`, so that the model can tell the message from text that users may have written.

use std::collections::BTreeSet;

use super::effect::EffectKind;
use super::pipeline::CompletedCall;
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::violation::FieldError;
use crate::base::limits::Limits;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;

/// The separator between the message and the data.
pub(crate) const DATA_FOLLOWS: &str = "\n---\n";

/// The result of a call as text for a model.
pub(crate) struct ModelText {
    pub(crate) text: String,
    /// Whether the call completed and the text contains its whole result. This is `false` for an
    /// error, and for output that was too long.
    pub(crate) is_complete: bool,
}

impl ModelText {
    /// Returns the text for a call's outcome.
    pub(crate) fn of(outcome: &Result<CompletedCall, CallError>, limits: &Limits) -> Self {
        match outcome {
            Ok(completed) => Self::of_completed(completed, limits),
            Err(error) => Self { text: error_text(error, limits), is_complete: false },
        }
    }

    /// Like [`of`](Self::of), but for a model that was given a list of tools. A tool that is not on
    /// the caller's list gives the same text as a tool that does not exist.
    pub(crate) fn of_tool_call(
        outcome: &Result<CompletedCall, CallError>,
        limits: &Limits,
    ) -> Self {
        match outcome {
            Err(error) if error.is_unlisted() => Self {
                text: error.localizer().message("enact-model-not-found"),
                is_complete: false,
            },
            _ => Self::of(outcome, limits),
        }
    }

    /// Returns the text for data that is not an action's output.
    pub(crate) fn of_data(data: &str, localizer: &Localizer, limits: &Limits) -> Self {
        Self::with_data(localizer.message("enact-model-found"), data, localizer, limits)
    }

    /// Returns `sentence` followed by `data`. If the data exceeds `Limits::model_output_bytes`,
    /// this returns a message that asks for a narrower call instead.
    pub(crate) fn with_data(
        sentence: String,
        data: &str,
        localizer: &Localizer,
        limits: &Limits,
    ) -> Self {
        match data.len() > limits.model_output_bytes {
            true => Self { text: localizer.message("enact-model-too-long"), is_complete: false },
            false => Self { text: [&sentence, DATA_FOLLOWS, data].concat(), is_complete: true },
        }
    }

    /// Adds a remark to the end of the first line, which is before any data.
    pub(crate) fn with_remark(self, remark: &str) -> Self {
        let (first, rest) = self.text.split_at(self.text.find('\n').unwrap_or(self.text.len()));
        Self { text: format!("{first} {remark}{rest}"), ..self }
    }

    /// Tells the model if some of its arguments were ignored, and if there is another page.
    pub(crate) fn with_remarks_on(self, completed: &CompletedCall) -> Self {
        let text = self.with_remarks_on_arguments(completed);

        match text.is_complete && completed.shows_output && completed.next_cursor().is_some() {
            true => text.with_remark(&completed.localizer.message("enact-model-next-page")),
            false => text,
        }
    }

    /// Tells the model if some of its arguments were ignored.
    pub(crate) fn with_remarks_on_arguments(mut self, completed: &CompletedCall) -> Self {
        let localizer = &completed.localizer;

        // The keys themselves are the model's text, so only the action's own fields are named.
        let similar: BTreeSet<&str> =
            completed.ignored_keys.iter().flatten().map(String::as_str).collect();
        if !completed.ignored_keys.is_empty() {
            self = self.with_remark(&localizer.message("enact-model-ignored"));
        }
        if !similar.is_empty() {
            let fields = Vec::from_iter(similar).join(", ");
            let sentence = Sentence::built_in("enact-model-similar").with("fields", fields);
            self = self.with_remark(&localizer.translate(&sentence));
        }
        self
    }

    /// Returns the action's success message, followed by the output if the model may read it.
    fn of_completed(completed: &CompletedCall, limits: &Limits) -> Self {
        let CompletedCall { localizer, json, .. } = completed;
        let is_read = completed.effect == EffectKind::Read;

        let default =
            Sentence::built_in(if is_read { "enact-model-found" } else { "enact-model-done" });
        let message = localizer.translate(completed.sentence.as_ref().unwrap_or(&default));
        let message_alone = |text| Self { text, is_complete: true };

        let model_text = match completed.shows_output {
            false => message_alone(message),
            // The change has been made, so the model must not take this for an error and try again.
            true if !is_read && json.get().len() > limits.model_output_bytes => {
                message_alone(message).with_remark(&localizer.message("enact-model-left-out"))
            }
            true => Self::with_data(message, json.get(), localizer, limits),
        };
        model_text.with_remarks_on(completed)
    }
}

/// Returns the text for a call that did not complete.
fn error_text(error: &CallError, limits: &Limits) -> String {
    let localizer = error.localizer();
    let refusal_text = || {
        localizer
            .translate(&Sentence::built_in("enact-model-refused").with("reason", error.message()))
    };
    match error.cause() {
        _ if error.outcome_is_unknown() => localizer.message("enact-model-unknown"),
        ErrorCause::NotFound => localizer.message("enact-model-not-found"),
        ErrorCause::Rejected(Rejection::RateLimited { .. } | Rejection::Overloaded) => {
            refusal_text()
        }
        ErrorCause::Denied | ErrorCause::Rejected(_) => localizer.message("enact-model-denied"),
        ErrorCause::AwaitingApproval(request) => {
            localizer.translate(&request.sentence_for_models())
        }
        ErrorCause::Failed(_) => localizer.message("enact-model-failed"),
        ErrorCause::Unreadable(_) | ErrorCause::Key(_) => refusal_text(),
        ErrorCause::Invalid(field_errors) => invalid_input_text(field_errors, localizer),
        ErrorCause::Refused(refusal) => match &refusal.listing {
            Some(listing) => {
                let shown = &listing[..listing.floor_char_boundary(limits.model_output_bytes)];
                [&refusal_text(), DATA_FOLLOWS, shown].concat()
            }
            None => refusal_text(),
        },
    }
}

/// Returns the text for invalid input, which names each field and the rule that it broke.
fn invalid_input_text(field_errors: &[FieldError], localizer: &Localizer) -> String {
    let mut descriptions: Vec<String> = Vec::new();
    for FieldError { path_for_models, rule, sentence, sentence_for_models, .. } in field_errors {
        let field = path_for_models.join(".");
        let text = match sentence_for_models {
            true => format!("{field} ({rule}: {})", localizer.translate(sentence)),
            false => format!("{field} ({rule})"),
        };
        if !descriptions.contains(&text) {
            descriptions.push(text);
        }
    }

    localizer.translate(
        &Sentence::built_in("enact-model-invalid")
            .with("fields", descriptions.join(", ").trim_start()),
    )
}
