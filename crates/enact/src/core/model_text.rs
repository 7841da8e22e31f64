//! What a model reads of a call: authored sentences, and after `---`, data.

use super::effect::EffectKind;
use super::pipeline::CompletedCall;
use crate::base::error::call_error::{CallError, ErrorCause};
use crate::base::error::violation::FieldError;
use crate::base::limits::Limits;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;

pub(crate) const DATA_FOLLOWS: &str = "\n---\n";

pub(crate) struct ModelText {
    pub(crate) text: String,
    /// The call ran, and the text holds all that it has for the model.
    pub(crate) whole: bool,
}

impl ModelText {
    pub(crate) fn of(outcome: &Result<CompletedCall, CallError>, limits: &Limits) -> Self {
        match outcome {
            Ok(done) => Self::done(done, limits),
            Err(error) => Self { text: not_done(error, limits), whole: false },
        }
    }

    /// Like [`of`](Self::of), for a model that was given a list of tools. A tool that is not on the
    /// caller's list gives the same text as a tool that does not exist.
    pub(crate) fn of_tool_call(
        outcome: &Result<CompletedCall, CallError>,
        limits: &Limits,
    ) -> Self {
        match outcome {
            Err(error) if error.is_unlisted() => {
                Self { text: error.localizer().message("enact-model-not-found"), whole: false }
            }
            _ => Self::of(outcome, limits),
        }
    }

    /// Of data that is not an action's output.
    pub(crate) fn of_data(data: &str, localizer: &Localizer, limits: &Limits) -> Self {
        Self::found(localizer.message("enact-model-found"), data, localizer, limits)
    }

    pub(crate) fn found(
        sentence: String,
        data: &str,
        localizer: &Localizer,
        limits: &Limits,
    ) -> Self {
        match data.len() > limits.model_output_bytes {
            true => Self { text: localizer.message("enact-model-too-long"), whole: false },
            false => Self { text: [&sentence, DATA_FOLLOWS, data].concat(), whole: true },
        }
    }

    fn done(done: &CompletedCall, limits: &Limits) -> Self {
        let say = |default| {
            done.localizer.translate(done.sentence.as_ref().unwrap_or(&Sentence::built_in(default)))
        };
        match done.effect {
            EffectKind::Read => {
                Self::found(say("enact-model-found"), done.json.get(), &done.localizer, limits)
            }
            _ => Self { text: say("enact-model-done"), whole: true },
        }
    }
}

fn not_done(error: &CallError, limits: &Limits) -> String {
    let localizer = error.localizer();
    let because = || {
        localizer
            .translate(&Sentence::built_in("enact-model-refused").with("reason", error.message()))
    };
    match error.stop() {
        _ if error.outcome_is_unknown() => localizer.message("enact-model-unknown"),
        ErrorCause::NotFound => localizer.message("enact-model-not-found"),
        ErrorCause::Denied | ErrorCause::Rejected(_) => localizer.message("enact-model-denied"),
        ErrorCause::Failed(_) => localizer.message("enact-model-failed"),
        ErrorCause::Unreadable(_) | ErrorCause::Key(_) => because(),
        ErrorCause::Invalid(field_errors) => invalid(field_errors, localizer),
        ErrorCause::Refused(refusal) => match &refusal.listing {
            Some(listing) => {
                let shown = &listing[..listing.floor_char_boundary(limits.model_output_bytes)];
                [&because(), DATA_FOLLOWS, shown].concat()
            }
            None => because(),
        },
    }
}

fn invalid(field_errors: &[FieldError], localizer: &Localizer) -> String {
    let mut named: Vec<String> = Vec::new();
    for FieldError { path_for_models, rule, sentence, sentence_for_models, .. } in field_errors {
        let field = path_for_models.join(".");
        let text = match sentence_for_models {
            true => format!("{field} ({rule}: {})", localizer.translate(sentence)),
            false => format!("{field} ({rule})"),
        };
        if !named.contains(&text) {
            named.push(text);
        }
    }
    localizer.translate(
        &Sentence::built_in("enact-model-invalid").with("fields", named.join(", ").trim_start()),
    )
}
