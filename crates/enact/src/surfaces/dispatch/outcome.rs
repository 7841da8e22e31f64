//! What a dispatcher's call returns.

use std::fmt;

use super::PendingCall;
use crate::base::error::call_error::CallError;
use crate::base::limits::Limits;
use crate::base::text::json_text::JsonText;
use crate::base::text::link::SameHostLink;
use crate::core::app::App;
use crate::core::model_text::ModelText;
use crate::core::pipeline::CompletedCall;

/// What [`Dispatcher::call`](super::Dispatcher::call) returns.
///
/// A later release may add other reasons for a call to wait. Nothing has run in such a case, so it
/// is always safe to drop an outcome that you do not know.
#[non_exhaustive]
#[must_use = "a call that needs a confirmation has not run"]
pub enum Outcome<A: App> {
    /// The call is over. It either completed or ended in an error.
    Finished(FinishedCall),
    /// Nothing has run yet, because the user must confirm the model's call first. This never
    /// happens with [`DrivenBy::Person`](super::DrivenBy::Person).
    NeedsConfirmation(PendingCall<A>),
}

/// A call that is over, whether it completed or not.
///
/// Give a model [`text_for_model`](Self::text_for_model), and use [`result`](Self::result) in your
/// own code.
#[derive(Debug)]
#[must_use = "the call may have ended in an error"]
pub struct FinishedCall {
    result: Result<JsonText, CallError>,
    text_for_model: String,
    link: Option<SameHostLink>,
}

impl FinishedCall {
    pub(super) fn new(result: Result<CompletedCall, CallError>, limits: &Limits) -> Self {
        let text_for_model = ModelText::of_tool_call(&result, limits).text;
        match result {
            Ok(done) => Self { result: Ok(done.json), text_for_model, link: done.link },
            Err(error) => Self { result: Err(error), text_for_model, link: None },
        }
    }

    /// Returns the action's output as JSON text.
    ///
    /// Do not pass the output to a model. Enact never shows a model the output of a write, so such
    /// an output can hold things that a model must not see.
    ///
    /// # Errors
    ///
    /// Returns the reason if the call did not complete. The error's message is safe to show to the
    /// caller.
    pub fn result(&self) -> Result<&str, &CallError> {
        self.result.as_ref().map(JsonText::get)
    }

    /// Returns the tool result to give to the model, exactly as Enact's own agents would.
    ///
    /// After a completed call, the text starts with the message from
    /// [`Action::sentence`](crate::Action::sentence), which by default is `Found.` for a Read and
    /// `Done.` for any other action. Only for a Read, a line with `---` and the output as JSON
    /// follow, as in `"Found.\n---\n0"`. If that output exceeds
    /// [`Limits::model_output_bytes`](crate::Limits::model_output_bytes), the text only asks for a
    /// narrower call.
    ///
    /// After an error, the text is `Not done.` followed by the reason:
    ///
    /// | Error | The reason that the model reads |
    /// |---|---|
    /// | A refusal | The refusal's message, and any [listing](crate::Refusal::listing) after a `---` line |
    /// | Invalid input | Each invalid field and the rule that it broke |
    /// | An unknown action, or one that the caller may not use | "It was not found." |
    /// | A denial after `authorize` has passed | "This person is not allowed to do that." |
    /// | An unexpected failure | "Something went wrong on the server." |
    ///
    /// If the action may have taken effect despite the error, as when an External action's handler
    /// fails, the text says instead that the outcome is unknown.
    pub fn text_for_model(&self) -> &str {
        &self.text_for_model
    }

    /// Returns the path of the record that the call saved, if the action gives a
    /// [link](crate::Action::link).
    pub fn link(&self) -> Option<&str> {
        self.link.as_ref().map(SameHostLink::as_str)
    }
}

impl<A: App> fmt::Debug for Outcome<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finished(call) => f.debug_tuple("Finished").field(call).finish(),
            Self::NeedsConfirmation(call) => {
                f.debug_tuple("NeedsConfirmation").field(call).finish()
            }
        }
    }
}
