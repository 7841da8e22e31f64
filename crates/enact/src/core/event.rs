//! [`Event`], the summary of a finished call that Enact sends to the app's listeners.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::effect::EffectKind;
use super::surface::Surface;

/// A summary of one finished call, for metrics, logging or reacting to changes.
///
/// Enact passes an event to each listener that you register with
/// [`Builder::listen`](crate::Builder::listen). An event never contains the call's input or the
/// text of an error.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::{Builder, EventStatus};
///
/// fn report_failures(builder: Builder<Notes>) -> Builder<Notes> {
///     builder.listen(|event| async move {
///         if event.status() == EventStatus::Failed {
///             eprintln!("{} failed after {:?}", event.action(), event.duration());
///         }
///     })
/// }
/// # let app = start_with(report_failures).await;
/// # app.actions().run(enact::Caller::session(USER), AddNote { text: "Tea".into() }).await?;
/// # let events = app.take_events();
/// # assert_eq!((events[0].action(), events[0].status()), ("add-note", EventStatus::Completed));
/// # Ok(()) }
/// ```
#[doc(alias = "metrics")]
#[doc(alias = "telemetry")]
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

/// How a call ended, as reported by [`Event::status`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventStatus {
    /// The handler ran, and its changes were committed.
    Completed,
    /// A check or the handler rejected the call, for example as not found, denied or invalid, or
    /// Enact turned it away as `overloaded`.
    ///
    /// A nested call that succeeded but was then rolled back with its outer call also has this
    /// status.
    Refused,
    /// An unexpected error or a panic stopped the call.
    Failed,
    /// The call was a retry with an idempotency key. The caller got the stored response, and the
    /// handler did not run.
    Replayed,
    /// The call has been stored in an [approval request](crate::approval), and the handler has not
    /// run. If the request is approved, the run has an event of its own.
    AwaitingApproval,
}

impl EventStatus {
    /// Returns the status's name in lower case, such as `completed`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Refused => "refused",
            Self::Failed => "failed",
            Self::Replayed => "replayed",
            Self::AwaitingApproval => "awaiting-approval",
        }
    }
}

impl Event {
    /// Returns how the call ended.
    pub fn status(&self) -> EventStatus {
        self.status
    }

    /// Returns the name of the action that was called, such as `add-note`.
    pub fn action(&self) -> &str {
        &self.action
    }

    /// Returns the effect of the action that was called.
    pub fn effect(&self) -> EffectKind {
        self.effect
    }

    /// Returns the [`Surface`] of the call's [`Caller`](crate::Caller), such as HTTP or MCP.
    ///
    /// A nested call from [`Cx::run`](crate::Cx::run) keeps the outer call's surface. One that was
    /// given another caller has that caller's surface.
    pub fn surface(&self) -> Surface {
        self.surface
    }

    /// Returns whether a model made the call, or any call in which this one was nested.
    pub fn is_model_driven(&self) -> bool {
        self.model_driven
    }

    /// Returns the primary key, as text, of the user who made the call, or `None` if there was no
    /// user.
    ///
    /// For a job that was queued as the system caller, this is the user whose call queued the job.
    #[doc(alias = "user")]
    #[doc(alias = "user_id")]
    pub fn actor(&self) -> Option<&str> {
        self.actor.as_deref()
    }

    /// Returns the primary key, as text, of the call's tenant.
    ///
    /// This is `None` if the call named no tenant, or ended before Enact had found the tenant.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// Returns the names of the data that the call made out of date, such as `tasks`, which the
    /// action lists with [`Declare::touches`](crate::Declare::touches).
    ///
    /// The list is empty unless the status is [`Completed`](EventStatus::Completed).
    #[doc(alias = "invalidated")]
    pub fn touches(&self) -> &[String] {
        if self.status == EventStatus::Completed { &self.touches } else { &[] }
    }

    /// Returns the id that a request shares with all its nested calls.
    pub fn request_id(&self) -> Uuid {
        self.request_id
    }

    /// Returns how long the call took.
    pub fn duration(&self) -> Duration {
        self.duration
    }
}
