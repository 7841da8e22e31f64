use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use uuid::Uuid;

use super::Error;
use super::idempotency_error::IdempotencyError;
use super::refusal::Refusal;
use super::unreadable::Unreadable;
use super::violation::{FieldError, Violation};
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;

/// Why a call did not complete.
///
/// All that it shows, `Display` included, is safe to give to the caller. The cause of a failure is
/// reached only through [`source`](std::error::Error::source).
#[derive(Clone)]
pub struct CallError(Box<Parts>);

#[derive(Clone)]
struct Parts {
    cause: ErrorCause,
    localizer: Localizer,
    request_id: Uuid,
    unlisted: bool,
    outcome_is_unknown: bool,
    /// Why it was denied or not found, for the log and for a dead job. The caller never sees it.
    reason: Option<String>,
}

/// The kinds of [`CallError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CallErrorKind {
    /// The action, tenant or record does not exist, or this caller may not see it.
    NotFound,
    /// The caller may see the action, but may not run it, or not on this input.
    Denied,
    /// The input is unreadable or breaks its schema or a rule, or its idempotency key is missing or
    /// was used for other input.
    Invalid,
    /// The action said no with a [`Refusal`], or an earlier call with the same idempotency key has
    /// no known outcome.
    Refused,
    /// An error or a panic, which has been reported.
    Failed,
    /// The request has no credential, or one that is not valid.
    Unauthenticated,
    /// The server, the person's budget or their conversation has no room for it now.
    Unavailable,
}

/// What stopped a call.
#[derive(Clone, Debug)]
pub(crate) enum ErrorCause {
    NotFound,
    Denied,
    Rejected(Rejection),
    Unreadable(Unreadable),
    Invalid(Vec<FieldError>),
    Key(IdempotencyError),
    Refused(Box<Refusal>),
    Failed(Arc<Error>),
}

/// What is wrong with a request as such, whatever it asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rejection {
    Unauthenticated,
    Csrf,
    /// The route takes another method, or a method that must change nothing asked for a change.
    Method,
    Precognition,
    ForeignHost,
    /// The route takes a session, and this is a token.
    SessionRequired,
    TurnRunning,
    /// An answer to a call that is not waiting for one.
    NotWaiting,
    Overloaded,
    RateLimited {
        seconds: u64,
    },
}

impl Rejection {
    fn kind(self) -> CallErrorKind {
        match self {
            Self::Unauthenticated => CallErrorKind::Unauthenticated,
            Self::Csrf | Self::Method | Self::ForeignHost | Self::SessionRequired => {
                CallErrorKind::Denied
            }
            Self::Precognition | Self::NotWaiting => CallErrorKind::Invalid,
            Self::TurnRunning | Self::Overloaded | Self::RateLimited { .. } => {
                CallErrorKind::Unavailable
            }
        }
    }

    fn code(self) -> &'static str {
        match self {
            Self::Unauthenticated => "unauthenticated",
            Self::Csrf => "csrf",
            Self::Method => "method-not-allowed",
            Self::Precognition => "precognition-unsupported",
            Self::ForeignHost => "foreign-host",
            Self::SessionRequired => "session-required",
            Self::TurnRunning => "turn-running",
            Self::NotWaiting => "not-waiting",
            Self::Overloaded => "overloaded",
            Self::RateLimited { .. } => "rate-limited",
        }
    }

    fn sentence(self) -> Sentence {
        let sentence = Sentence::new(format!("enact-{}", self.code()), self.code());
        match self {
            Self::RateLimited { seconds } => sentence.with("seconds", seconds),
            _ => sentence,
        }
    }
}

impl ErrorCause {
    pub(crate) fn kind(&self) -> CallErrorKind {
        match self {
            Self::NotFound => CallErrorKind::NotFound,
            Self::Denied => CallErrorKind::Denied,
            Self::Rejected(rejection) => rejection.kind(),
            Self::Unreadable(_) | Self::Invalid(_) => CallErrorKind::Invalid,
            Self::Key(trouble) => trouble.kind(),
            Self::Refused(_) => CallErrorKind::Refused,
            Self::Failed(_) => CallErrorKind::Failed,
        }
    }
}

impl CallError {
    pub(crate) fn new(stop: ErrorCause, localizer: Localizer, request_id: Uuid) -> Self {
        Self(Box::new(Parts {
            cause: stop,
            localizer,
            request_id,
            unlisted: false,
            outcome_is_unknown: false,
            reason: None,
        }))
    }

    /// Which kind of no this is.
    pub fn kind(&self) -> CallErrorKind {
        self.0.cause.kind()
    }

    /// A stable word for programs: `not-found`, `denied`, `invalid`, `failed`, the cause of a
    /// request, input or key that could not be taken, or a refusal's own code.
    pub fn code(&self) -> &str {
        match &self.0.cause {
            ErrorCause::NotFound => "not-found",
            ErrorCause::Denied => "denied",
            ErrorCause::Rejected(rejection) => rejection.code(),
            ErrorCause::Unreadable(cause) => cause.code(),
            ErrorCause::Invalid(_) => "invalid",
            ErrorCause::Key(trouble) => trouble.code(),
            ErrorCause::Refused(refusal) => &refusal.sentence.id,
            ErrorCause::Failed(_) => "failed",
        }
    }

    /// A sentence for a person, in the caller's language.
    pub fn message(&self) -> String {
        let line = match &self.0.cause {
            ErrorCause::NotFound => "enact-not-found",
            ErrorCause::Denied => "enact-denied",
            ErrorCause::Invalid(_) => "enact-invalid",
            ErrorCause::Failed(_) => "enact-failed",
            ErrorCause::Rejected(rejection) => {
                return self.0.localizer.translate(&rejection.sentence());
            }
            ErrorCause::Unreadable(cause) => return self.0.localizer.translate(&cause.sentence()),
            ErrorCause::Key(trouble) => return self.0.localizer.translate(&trouble.sentence()),
            ErrorCause::Refused(refusal) => return self.0.localizer.translate(&refusal.sentence),
        };
        self.0.localizer.translate(&Sentence::built_in(line))
    }

    /// What is wrong with each field, for invalid input and for a refusal on a field.
    pub fn violations(&self) -> Vec<Violation> {
        let violation = |field: &str, rule, sentence| Violation {
            field: field.to_owned(),
            rule,
            message: self.0.localizer.translate(sentence),
        };
        match &self.0.cause {
            ErrorCause::Invalid(field_errors) => field_errors
                .iter()
                .map(|field_error| {
                    violation(
                        &field_error.path.join("."),
                        field_error.rule.clone(),
                        &field_error.sentence,
                    )
                })
                .collect(),
            ErrorCause::Refused(refusal) => (refusal.field.iter())
                .map(|field| violation(field, refusal.sentence.id.clone(), &refusal.sentence))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// A refusal's [details](Refusal::details).
    pub fn details(&self) -> Option<&Value> {
        self.refusal()?.details.as_ref()
    }

    /// A refusal's [listing](Refusal::listing).
    pub fn listing(&self) -> Option<&str> {
        self.refusal()?.listing.as_deref()
    }

    /// The id under which the call's event and any failure were reported.
    pub fn request_id(&self) -> Uuid {
        self.0.request_id
    }

    pub(crate) fn stop(&self) -> &ErrorCause {
        &self.0.cause
    }

    pub(crate) fn localizer(&self) -> &Localizer {
        &self.0.localizer
    }

    /// Marks a no from steps 1 to 5, which also keeps the action off this caller's tool list.
    pub(crate) fn unlisted(mut self) -> Self {
        self.0.unlisted = self.kind() != CallErrorKind::Failed;
        self
    }

    pub(crate) fn is_unlisted(&self) -> bool {
        self.0.unlisted
    }

    /// Marks the error of a handler that had begun, and that no transaction undoes.
    pub(crate) fn with_unknown_outcome(mut self, may_have: bool) -> Self {
        self.0.outcome_is_unknown = may_have;
        self
    }

    pub(crate) fn outcome_is_unknown(&self) -> bool {
        self.0.outcome_is_unknown
    }

    pub(crate) fn with_reason(mut self, reason: Option<String>) -> Self {
        self.0.reason = reason;
        self
    }

    pub(crate) fn reason(&self) -> Option<&str> {
        self.0.reason.as_deref()
    }

    /// The refusal, if it says that nothing happened and that a later try may work.
    pub(crate) fn retryable(&self) -> Option<&Refusal> {
        self.refusal().filter(|refusal| refusal.is_retryable && !self.outcome_is_unknown())
    }

    fn refusal(&self) -> Option<&Refusal> {
        match &self.0.cause {
            ErrorCause::Refused(refusal) => Some(refusal),
            _ => None,
        }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message())
    }
}

impl fmt::Debug for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallError")
            .field("code", &self.code())
            .field("violations", &self.violations())
            .field("source", &std::error::Error::source(self))
            .finish_non_exhaustive()
    }
}

impl std::error::Error for CallError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &self.0.cause {
            ErrorCause::Failed(cause) => Some(cause.as_std()),
            _ => None,
        }
    }
}

/// Only so that a step of the pipeline can say no with `?`. Nobody is shown this.
impl fmt::Display for ErrorCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.kind())
    }
}

impl std::error::Error for ErrorCause {}
