//! What a model reads of a call: authored sentences, and after `---`, data.

use super::effect::EffectKind;
use super::pipeline::Done;
use crate::base::error::call_error::{CallError, Stop};
use crate::base::error::violation::Flaw;
use crate::base::limits::Limits;
use crate::base::translations::localizer::Voice;
use crate::base::translations::sentence::Sentence;

pub(crate) const DATA_FOLLOWS: &str = "\n---\n";

pub(crate) struct Reading {
    pub(crate) text: String,
    /// The call ran, and the text holds all that it has for the model.
    pub(crate) whole: bool,
}

impl Reading {
    pub(crate) fn of(outcome: &Result<Done, CallError>, limits: &Limits) -> Self {
        match outcome {
            Ok(done) => Self::done(done, limits),
            Err(error) => Self { text: not_done(error, limits), whole: false },
        }
    }

    /// Like [`of`](Self::of), for a model that was given a list of tools. A tool that is not on the
    /// caller's list gives the same text as a tool that does not exist.
    pub(crate) fn of_tool_call(outcome: &Result<Done, CallError>, limits: &Limits) -> Self {
        match outcome {
            Err(error) if error.is_unlisted() => {
                Self { text: error.voice().line("enact-model-not-found"), whole: false }
            }
            _ => Self::of(outcome, limits),
        }
    }

    /// Of data that is not an action's output.
    pub(crate) fn of_data(data: &str, voice: &Voice, limits: &Limits) -> Self {
        Self::found(voice.line("enact-model-found"), data, voice, limits)
    }

    pub(crate) fn found(sentence: String, data: &str, voice: &Voice, limits: &Limits) -> Self {
        match data.len() > limits.model_output_bytes {
            true => Self { text: voice.line("enact-model-too-long"), whole: false },
            false => Self { text: [&sentence, DATA_FOLLOWS, data].concat(), whole: true },
        }
    }

    fn done(done: &Done, limits: &Limits) -> Self {
        let say =
            |default| done.voice.say(done.sentence.as_ref().unwrap_or(&Sentence::line(default)));
        match done.effect {
            EffectKind::Read => {
                Self::found(say("enact-model-found"), done.json.get(), &done.voice, limits)
            }
            _ => Self { text: say("enact-model-done"), whole: true },
        }
    }
}

fn not_done(error: &CallError, limits: &Limits) -> String {
    let voice = error.voice();
    let because =
        || voice.say(&Sentence::line("enact-model-refused").with("reason", error.message()));
    match error.stop() {
        _ if error.may_have_acted() => voice.line("enact-model-unknown"),
        Stop::NotFound => voice.line("enact-model-not-found"),
        Stop::Denied | Stop::Rejected(_) => voice.line("enact-model-denied"),
        Stop::Failed(_) => voice.line("enact-model-failed"),
        Stop::Unreadable(_) | Stop::Key(_) => because(),
        Stop::Invalid(flaws) => invalid(flaws, voice),
        Stop::Refused(refusal) => match &refusal.listing {
            Some(listing) => {
                let shown = &listing[..listing.floor_char_boundary(limits.model_output_bytes)];
                [&because(), DATA_FOLLOWS, shown].concat()
            }
            None => because(),
        },
    }
}

fn invalid(flaws: &[Flaw], voice: &Voice) -> String {
    let mut named: Vec<String> = Vec::new();
    for Flaw { path_for_models, rule, sentence, sentence_for_models, .. } in flaws {
        let field = path_for_models.join(".");
        let text = match sentence_for_models {
            true => format!("{field} ({rule}: {})", voice.say(sentence)),
            false => format!("{field} ({rule})"),
        };
        if !named.contains(&text) {
            named.push(text);
        }
    }
    voice.say(&Sentence::line("enact-model-invalid").with("fields", named.join(", ").trim_start()))
}
