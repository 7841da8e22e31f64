//! Classifies why a turn failed, which decides what the user is told and how later turns treat the
//! failed turn.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::model::{Busy, ContextOverflow};
use crate::base::error::Error;
use crate::base::error::refusal::Refusal;
use crate::base::translations::localizer::Localizer;
use crate::features::token_usage::budget::BUDGET_EXCEEDED;

/// The reason why a turn failed. The variants' names are stored with the conversation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Failure {
    /// The model or a content filter refused the turn.
    Refused,
    /// The model's reply reached its token limit.
    TokenLimit,
    /// The prompt did not fit the model's context window.
    ContextOverflow,
    /// The provider could not answer the request for another reason, which may lie in the history.
    Rejected,
    /// The provider rejected the turn's first request, which had images or PDFs.
    Attachment,
    /// A token budget ran out during the turn.
    OverBudget,
    /// The turn's lease expired, which happens when its node dies.
    Interrupted,
    /// Any other reason, including a stored reason that this version does not know. A turn that has
    /// not failed also has this value.
    #[default]
    #[serde(other)]
    Other,
}

/// An error that says which kind of [`Failure`] it is.
#[derive(Debug)]
struct KnownFailure {
    failure: Failure,
    cause: String,
    /// Whether the provider has denied access, as it does for an API key that is suspended.
    is_access_denied: bool,
}

impl Failure {
    /// Classifies the error that ended a turn.
    pub(super) fn of(error: &Error) -> Self {
        if error.downcast_ref::<ContextOverflow>().is_some() {
            return Self::ContextOverflow;
        }
        if error.downcast_ref::<Busy>().is_some_and(|busy| busy.may_be_the_prompts_fault) {
            return Self::Rejected;
        }
        if error.downcast_ref::<Refusal>().is_some_and(|it| it.sentence.id == BUDGET_EXCEEDED) {
            return Self::OverBudget;
        }
        error.downcast_ref::<KnownFailure>().map_or(Self::Other, |known| known.failure)
    }

    /// Returns an error of this kind. `cause` is logged, and is never shown to the user.
    pub(super) fn because(self, cause: &str) -> Error {
        KnownFailure { failure: self, cause: cause.to_owned(), is_access_denied: false }.into()
    }

    /// Returns the error for status 403. It counts as a rejection, because a firewall can answer
    /// that to something in the history.
    #[cfg(feature = "providers")]
    pub(super) fn access_denied(cause: &str) -> Error {
        KnownFailure { failure: Self::Rejected, cause: cause.to_owned(), is_access_denied: true }
            .into()
    }

    /// Returns whether an image or a PDF is a likely cause of `error`. It is not if the provider has
    /// reported an internal error or has denied access.
    pub(super) fn may_be_a_files_fault(error: &Error) -> bool {
        let known = error.downcast_ref::<KnownFailure>();
        known.is_some_and(|known| known.failure == Self::Rejected && !known.is_access_denied)
    }

    /// Returns the message that the user is shown.
    pub(super) fn message(self, localizer: &Localizer) -> String {
        localizer.message(match self {
            Self::Refused => "enact-turn-refused",
            Self::TokenLimit => "enact-turn-token-limit",
            Self::ContextOverflow => "enact-turn-context-overflow",
            Self::Attachment => "enact-turn-attachment-rejected",
            Self::OverBudget => "enact-turn-over-budget",
            Self::Interrupted => "enact-turn-interrupted",
            Self::Rejected | Self::Other => "enact-turn-failed",
        })
    }

    pub(super) fn is_other(&self) -> bool {
        *self == Self::Other
    }
}

impl fmt::Display for KnownFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for KnownFailure {}
