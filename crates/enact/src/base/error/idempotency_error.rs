use super::call_error::CallErrorKind;
use crate::base::translations::sentence::Sentence;

/// Why a call's idempotency key, or the lack of one, stops it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IdempotencyError {
    Required,
    Malformed,
    /// It was used for other input.
    Reused,
    InProgress,
    /// The earlier call may or may not have had its effect.
    OutcomeUnknown,
    /// A guest has used it, and nothing says that this is the same guest.
    UsedByAGuest,
}

impl IdempotencyError {
    pub(crate) fn code(self) -> &'static str {
        match self {
            Self::Required => "key-required",
            Self::Malformed => "key-malformed",
            Self::Reused => "key-reused",
            Self::InProgress => "in-progress",
            Self::OutcomeUnknown => "outcome-unknown",
            Self::UsedByAGuest => "enact-key-used",
        }
    }

    pub(crate) fn kind(self) -> CallErrorKind {
        match self {
            Self::Required | Self::Malformed | Self::Reused => CallErrorKind::Invalid,
            Self::InProgress | Self::OutcomeUnknown | Self::UsedByAGuest => CallErrorKind::Refused,
        }
    }

    pub(crate) fn sentence(self) -> Sentence {
        Sentence::new(format!("enact-{}", self.code().trim_start_matches("enact-")), self.code())
    }
}
