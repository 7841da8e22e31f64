//! Reports how a call has ended: to its caller as an error, and to the app as a `tracing` span, as
//! metrics and as an event.

use futures_util::FutureExt;
use tokio::time::Instant;
use tracing::Span;
use tracing::field::Empty;

use super::access_checks::CallState;
use super::runner::{CallRunner, Visibility};
use super::{CompletedCall, Outcome};
use crate::base::error::Error;
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::metrics;
use crate::base::trace::OtelSpan;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::event::{Event, EventStatus};
use crate::db::transaction::{Deferred, is_commit_in_doubt};

impl<A: App> CallRunner<A> {
    /// Counts a call that has ended, and records its duration.
    pub(super) fn record_metrics(
        &self,
        entry: &CatalogEntry<A>,
        outcome: &Result<Outcome<CompletedCall>, CallError>,
        started: Instant,
    ) {
        let outcome = match outcome {
            Ok(Outcome::Ran(completed)) if completed.is_replay() => "replayed",
            Ok(Outcome::Deferred(_)) => "queued",
            Ok(_) => "completed",
            Err(error) => error.outcome_label(),
        };

        let surface = self.state.caller.surface.as_str();
        metrics::CALLS.add([&entry.name, surface, outcome], 1);
        metrics::CALL_DURATION.record([&entry.name, surface], started.elapsed());
    }

    /// Converts an error to what the caller may see, given the action's [`Visibility`].
    pub(super) fn error_for_caller(&self, entry: &CatalogEntry<A>, error: Error) -> CallError {
        let outcome_is_unknown = self.visibility == Visibility::Acted
            || error.downcast_ref().is_some_and(is_commit_in_doubt);
        let mut classified = self.state.to_call_error(error, Some(entry));

        // These two errors would promise the caller that nothing was done.
        let stopped_by = match classified.cause() {
            ErrorCause::Rejected(Rejection::Overloaded) => Some("a shutdown or by overload"),
            ErrorCause::Rejected(Rejection::RateLimited { .. }) => {
                Some("a nested call's rate limit")
            }
            _ => None,
        };
        if let Some(stopped_by) = stopped_by.filter(|_| outcome_is_unknown) {
            let cause = format!("it was stopped by {stopped_by}, after its handler had begun");
            classified = self.state.to_call_error(Error::other(cause), Some(entry));
        }

        let cause = match classified.cause().clone() {
            cause @ (ErrorCause::Failed(_) | ErrorCause::Rejected(_)) => cause,
            _ if self.visibility == Visibility::Hidden => ErrorCause::NotFound,
            cause => entry
                .schema_at(&self.state.entry_point)
                .redact_for_models(cause, entry.declaration.shares_messages),
        };

        // A refusal that is hidden behind "not found" would otherwise leave no trace of its cause.
        let reason = classified.reason().map(str::to_owned).or_else(|| {
            let is_hidden = cause.kind() != classified.kind();
            is_hidden.then(|| {
                format!("{}: the code refused with `{}`", self.state.step, classified.code())
            })
        });
        let has_reached_handler = self.state.step == "handler";
        let may_have_steps = has_reached_handler
            || matches!(cause, ErrorCause::Key(error) if error.is_about_an_earlier_call());
        let is_resumable = may_have_steps && entry.hooks.resume.is_some();

        let mut error = self.state.error(cause).with_reason(reason).with_resumable(is_resumable);
        error = error.with_handler_reached(has_reached_handler).with_counted(true);
        if !outcome_is_unknown {
            error = self.state.runtime.mark_if_outage(error);
        }

        match self.visibility {
            Visibility::Hidden | Visibility::Seen => error.unlisted(),
            Visibility::Listed | Visibility::Acted => {
                error.with_unknown_outcome(outcome_is_unknown)
            }
        }
    }

    /// Takes the last step, which records the outcome in the span and sends the event to the
    /// listeners. The event of a nested call is deferred until the outermost transaction has ended.
    pub(super) async fn emit_event(
        &self,
        entry: &CatalogEntry<A>,
        status: EventStatus,
        started: Instant,
    ) {
        let CallState { runtime, caller, restrictions, request_id, .. } = &self.state;
        let span = Span::current();
        if runtime.listeners.is_empty() && span.is_disabled() {
            return;
        }

        let mut event = Event {
            status,
            action: entry.name.clone(),
            effect: entry.effect,
            surface: caller.surface,
            model_driven: restrictions.model_driven(),
            actor: self.state.actor(),
            tenant: self.state.tenant_key(),
            touches: entry.touches.clone(),
            request_id: *request_id,
            duration: started.elapsed(),
        };

        let runtime = runtime.clone();
        let emit = Deferred::new(move |rolled_back| {
            if rolled_back && event.status == EventStatus::Completed {
                event.status = EventStatus::Refused;
            }
            span.record("tenant", event.tenant());
            span.record("status", event.status.as_str());
            span.record("duration_ms", event.duration.as_secs_f64() * 1e3);
            async move { runtime.emit_event(event).await }.boxed()
        });

        match &self.enclosing {
            Some(enclosing) => enclosing.defer(emit).await,
            None => emit.run().await,
        }
    }

    /// Creates the call's `tracing` span. The empty fields are filled in when the event is emitted.
    pub(super) fn span(&self, entry: &CatalogEntry<A>) -> Span {
        let CallState { caller, restrictions, request_id, .. } = &self.state;
        let span = tracing::info_span!(
            target: "enact",
            "action",
            action = &*entry.name,
            effect = entry.effect.as_str(),
            surface = caller.surface.as_str(),
            model_driven = restrictions.model_driven(),
            actor = self.state.actor(),
            tenant = Empty,
            %request_id,
            status = Empty,
            duration_ms = Empty,
        );

        OtelSpan::rename(&span, &entry.name);
        span
    }
}
