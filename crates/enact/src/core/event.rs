use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::effect::EffectKind;
use super::surface::Surface;

/// The record of one call. It never holds an input value or an error's text.
///
/// See [`Builder::listen`](crate::Builder::listen).
#[derive(Clone, Debug)]
pub struct Event {
    pub(crate) status: EventStatus,
    pub(crate) action: Arc<str>,
    pub(crate) effect: EffectKind,
    pub(crate) surface: Surface,
    pub(crate) model_driven: bool,
    pub(crate) actor: Option<String>,
    pub(crate) tenant: Option<String>,
    pub(crate) touches: Arc<[String]>,
    pub(crate) request_id: Uuid,
    pub(crate) duration: Duration,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventStatus {
    /// The action ran, and what it wrote is committed.
    Completed,
    /// A step of the pipeline or the action said no. A nested call that was rolled back with the
    /// call around it is refused too.
    Refused,
    /// An error or a panic stopped the call.
    Failed,
    /// The call repeated an idempotency key. It got the first reply, and nothing ran.
    Replayed,
}

impl EventStatus {
    /// The status in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Refused => "refused",
            Self::Failed => "failed",
            Self::Replayed => "replayed",
        }
    }
}

impl Event {
    /// How the call ended.
    pub fn status(&self) -> EventStatus {
        self.status
    }

    /// The action's name.
    pub fn action(&self) -> &str {
        &self.action
    }

    /// The action's effect.
    pub fn effect(&self) -> EffectKind {
        self.effect
    }

    /// Where the call arrived.
    pub fn surface(&self) -> Surface {
        self.surface
    }

    /// Whether a model made the call, or one around it.
    pub fn is_model_driven(&self) -> bool {
        self.model_driven
    }

    /// The person's primary key.
    pub fn actor(&self) -> Option<&str> {
        self.actor.as_deref()
    }

    /// The primary key of the tenant that the call named, if it got as far as finding one.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// The keys that the call made stale: none unless it completed.
    pub fn touches(&self) -> &[String] {
        if self.status == EventStatus::Completed { &self.touches } else { &[] }
    }

    /// The id that a request and all its nested calls share.
    pub fn request_id(&self) -> Uuid {
        self.request_id
    }

    /// How long the call took.
    pub fn duration(&self) -> Duration {
        self.duration
    }
}
