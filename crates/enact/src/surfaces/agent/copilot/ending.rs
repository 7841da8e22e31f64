//! Works out what to tell the user about a turn that is over, if it failed, was stopped or was cut
//! off by a crash.

use crate::core::app::App;
use crate::surfaces::agent::details::Reason;
use crate::surfaces::agent::exchange::{CallOutcome, Exchange, StoredCall, ToolCallState};
use crate::surfaces::agent::failure::Failure;
use crate::surfaces::agent::part::{Part, Status, TurnNotice};
use crate::surfaces::agent::toolbox::Toolbox;

/// Ends the calls that a finished turn has left open, so that none is shown as still running.
///
/// The result is only for display and must not be stored. Earlier releases rely on the stored state
/// `Running` to know that a call may have taken effect.
pub(super) fn close_open_calls<A: App>(exchange: &mut Exchange, toolbox: &Toolbox<A>) {
    for call in exchange.steps.iter_mut().flat_map(|step| &mut step.calls) {
        let after_starting =
            if toolbox.can_change_things(&call.name) { Reason::Unknown } else { Reason::Failed };

        match &mut call.state {
            ToolCallState::NotRun => call.state = shown_as_ended(Reason::NotRun),
            ToolCallState::Running => call.state = shown_as_ended(after_starting),
            // The first release did not record whether a failed call may have taken effect.
            ToolCallState::Ended(CallOutcome { status: Status::Failed, reason, .. }) => {
                reason.get_or_insert(after_starting);
            }
            ToolCallState::Ended(_) | ToolCallState::Waiting { .. } => {}
        }
    }
}

/// Returns the state in which to show a call that can no longer run. It has no text for the model.
pub(super) fn shown_as_ended(reason: Reason) -> ToolCallState {
    ToolCallState::Ended(CallOutcome::new(Status::Ended, String::new()).because(reason))
}

/// Returns the part that says why a turn did not finish, or `None` if it finished.
pub(super) fn notice<A: App>(exchange: &Exchange, toolbox: &Toolbox<A>) -> Option<Part> {
    let (reason, note) = match exchange.failure {
        Failure::Interrupted => ("interrupted", failure_message(exchange, toolbox)),
        _ if exchange.failed => ("failed", failure_message(exchange, toolbox)),
        _ if exchange.stopped => ("stopped", toolbox.localizer.message("enact-turn-stopped")),
        _ => return None,
    };
    Some(Part::DataEnactTurn { id: exchange.id.clone(), data: TurnNotice { reason, note } })
}

/// Returns the last part of a stream whose turn has failed.
pub(super) fn error<A: App>(exchange: &Exchange, toolbox: &Toolbox<A>) -> Part {
    Part::Error { error_text: failure_message(exchange, toolbox) }
}

/// Returns the message for a failed turn. It advises the user to try again only if doing so cannot
/// repeat a change.
fn failure_message<A: App>(exchange: &Exchange, toolbox: &Toolbox<A>) -> String {
    let localizer = &toolbox.localizer;
    let has_made_a_change = |call: &StoredCall| {
        let is_done = matches!(&call.state, ToolCallState::Ended(it) if it.status == Status::Done);
        is_done && toolbox.can_change_things(&call.name)
    };

    match exchange.failure {
        _ if exchange.calls().any(StoredCall::has_unknown_outcome) => {
            localizer.message("enact-turn-outcome-unknown")
        }
        Failure::Other | Failure::Rejected if exchange.calls().any(has_made_a_change) => {
            localizer.message("enact-turn-failed-after-changes")
        }
        failure => failure.message(localizer),
    }
}
