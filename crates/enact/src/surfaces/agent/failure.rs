//! Why a turn failed, as far as that matters to the person or to later turns.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::model::{Busy, ContextOverflow};
use crate::base::error::Error;
use crate::base::translations::localizer::Localizer;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Failure {
    /// The model or a content filter refused the turn.
    Refused,
    TokenLimit,
    ContextOverflow,
    /// The provider could not answer the request for another reason, which may lie in the history.
    Rejected,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Debug)]
struct KnownFailure {
    failure: Failure,
    cause: String,
}

impl Failure {
    pub(super) fn of(error: &Error) -> Self {
        if error.downcast_ref::<ContextOverflow>().is_some() {
            return Self::ContextOverflow;
        }
        if error.downcast_ref::<Busy>().is_some_and(|busy| busy.may_be_the_prompts_fault) {
            return Self::Rejected;
        }
        error.downcast_ref::<KnownFailure>().map_or(Self::Other, |known| known.failure)
    }

    /// An error of this kind. The cause goes to the log, and never to the person.
    pub(super) fn because(self, cause: &str) -> Error {
        KnownFailure { failure: self, cause: cause.to_owned() }.into()
    }

    /// What the person reads.
    pub(super) fn message(self, localizer: &Localizer) -> String {
        localizer.message(match self {
            Self::Refused => "enact-turn-refused",
            Self::TokenLimit => "enact-turn-token-limit",
            Self::ContextOverflow => "enact-turn-context-overflow",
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
