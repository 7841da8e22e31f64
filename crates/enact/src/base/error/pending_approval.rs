//! [`PendingApproval`], which tells a caller where their call is waiting.

use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::base::translations::sentence::Sentence;

/// The approval request in which a call is waiting. Nothing has run yet.
///
/// [`CallError::approval`](crate::CallError::approval) returns this, and the
/// [`approval`](crate::approval) module has an example.
#[derive(Clone, Debug)]
pub struct PendingApproval {
    pub(crate) id: Uuid,
    pub(crate) url: String,
    pub(crate) expires_at: DateTime<Utc>,
    pub(crate) awaits: Awaits,
    /// Whether the request has already been answered, and the caller has not seen its outcome.
    pub(crate) is_answered: bool,
}

/// Whose answer an approval request needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Awaits {
    /// The user for whom a model made the call must confirm it.
    Requester,
    /// A second person must approve the call.
    Other,
}

impl PendingApproval {
    /// Returns the request's id, which
    /// [`Actions::approval_request`](crate::Actions::approval_request) takes.
    pub fn id(&self) -> Uuid {
        self.id
    }

    /// Returns the URL of the page on which a person answers the request. It is only a path if the
    /// app has no public URL.
    ///
    /// The URL is not a secret, because the page requires the session of a person who may see it.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Returns the time from which the request can no longer be approved.
    pub fn expires_at(&self) -> DateTime<Utc> {
        self.expires_at
    }

    /// Returns the message for a user.
    pub(crate) fn sentence(&self) -> Sentence {
        Sentence::built_in(match self.awaits {
            _ if self.is_answered => "enact-approval-running",
            Awaits::Requester => "enact-approval-awaits-requester",
            Awaits::Other => "enact-approval-awaits-other",
        })
    }

    /// Returns the message for a model, which includes the link.
    pub(crate) fn sentence_for_models(&self) -> Sentence {
        let id = match self.awaits {
            _ if self.is_answered => "enact-model-approval-running",
            Awaits::Requester => "enact-model-awaits-requester",
            Awaits::Other => "enact-model-awaits-other",
        };
        Sentence::built_in(id).with("url", &self.url)
    }
}

impl Awaits {
    /// Returns the name that is stored, and sent in JSON.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Requester => "requester",
            Self::Other => "other",
        }
    }
}
