//! Replaces the last turn when the user edits their message or asks for another response.
//!
//! The old response's text is discarded, but its changes to the app cannot be undone. The calls
//! that may have changed something are therefore carried over into the new turn. The model reads
//! their results, the user sees their status rows, and Enact does not run them again.

use super::request::{Intent, SentMessage};
use crate::base::error::Result;
use crate::base::error::refusal::Refusal;
use crate::core::app::App;
use crate::surfaces::agent::details::Reason;
use crate::surfaces::agent::exchange::{
    CallOutcome, Exchange, StoredCall, ToolCallState, arguments_as_object,
};
use crate::surfaces::agent::failure::Failure;
use crate::surfaces::agent::part::Status;
use crate::surfaces::agent::toolbox::Toolbox;

/// Returns whether `message` replaces the last of the `earlier` turns. Otherwise the message begins
/// a new turn.
///
/// # Errors
///
/// Fails if the message would replace an older turn. The later turns may have come from another
/// tab, and must not be lost.
pub(super) fn replaces_last_turn(message: &SentMessage, earlier: &[Exchange]) -> Result<bool> {
    let named = match &message.intent {
        Intent::New => return Ok(false),
        Intent::Edit(id) => Some(id),
        Intent::Regenerate(id) => id.as_ref(),
    };
    let Some((last, older)) = earlier.split_last() else { return Ok(false) };

    let ids = || named.into_iter().chain(&message.id);
    if ids().any(|id| last.has_message_id(id)) {
        return Ok(true);
    }
    // An id from a transcript was stored once, even if its turn is too old to have been loaded.
    let is_from_a_transcript = |id: &str| id.starts_with("msg_") && id.ends_with("_user");
    if ids().any(|id| is_from_a_transcript(id) || older.iter().any(|turn| turn.has_message_id(id)))
    {
        let text = "Only the last message can be edited or answered again.";
        return Err(Refusal::new("enact-not-last-turn", text).status(409).into());
    }

    // No stored message has these ids. Either the message never arrived, and this is a retry, or
    // the client does not keep ids, and then its text identifies it.
    let follows_last_turn = message.previous_id.as_ref().is_some_and(|id| last.has_message_id(id));
    let regenerates = matches!(message.intent, Intent::Regenerate(_));
    Ok(regenerates && !follows_last_turn && message.text == last.user_text)
}

/// Returns the turn that replaces `old`. The new turn keeps the old id, and therefore overwrites
/// the same row in the database.
pub(super) fn replace<A: App>(
    old: Exchange,
    message: SentMessage,
    toolbox: &Toolbox<A>,
) -> Exchange {
    let mut new = Exchange::new(&message.text);
    new.id = old.id;
    new.history_start = old.history_start;
    new.summary = old.summary;
    // A second rejection in a row shortens the history, and a retry counts as the second.
    if old.failure == Failure::Rejected {
        new.failure = old.failure;
    }
    new.client_id_digest = old.client_id_digest;
    new.set_client_id(message.id.as_deref());

    for mut step in old.steps {
        for call in &mut step.calls {
            carry_over(call, toolbox);
        }
        // A step stays whole, because a provider wants its reasoning back with all of its calls.
        if step.calls.iter().any(|call| call.is_carried_over) {
            step.text.clear();
            new.steps.push(step);
        }
    }
    new
}

/// Returns whether `call` repeats a call that was carried over into `turn`.
pub(in crate::surfaces::agent) fn is_a_repeat<A: App>(
    call: &StoredCall,
    turn: &Exchange,
    toolbox: &Toolbox<A>,
) -> bool {
    let has_failed = |call: &StoredCall| matches!(&call.state, ToolCallState::Ended(outcome) if outcome.status == Status::Failed);
    let mut earlier: Vec<_> = turn
        .calls()
        .filter(|earlier| earlier.name == call.name && earlier.may_have_run())
        .filter(|earlier| !has_failed(earlier))
        .collect();

    // An idempotent action sets a value, and the model may want to restore an earlier value. Only
    // the action's latest call is still in effect, so only that call can be repeated.
    let entry = toolbox.runtime.catalog.named(&call.name);
    if entry.is_some_and(|entry| entry.declaration.idempotent) {
        earlier.drain(..earlier.len().saturating_sub(1));
    }

    // A call that a form completed is stored without the form's values, so its input is not valid
    // and has no digest. Such calls are compared by their arguments instead.
    let input = |call: &StoredCall| {
        toolbox
            .input_digest(&call.name, &call.arguments)
            .ok_or_else(|| arguments_as_object(&call.arguments))
    };
    earlier.iter().any(|earlier| earlier.is_carried_over && input(earlier) == input(call))
}

/// Marks `call` as carried over if it may have changed something, and ends it if it was waiting or
/// running.
fn carry_over<A: App>(call: &mut StoredCall, toolbox: &Toolbox<A>) {
    call.is_carried_over = call.may_have_run() && toolbox.can_change_things(&call.name);

    let ended = |message_id, reason| {
        let result = toolbox.localizer.message(message_id);
        ToolCallState::Ended(CallOutcome::new(Status::Ended, result).because(reason))
    };
    match &mut call.state {
        ToolCallState::NotRun => {}
        ToolCallState::Waiting { .. } => {
            call.state = ended("enact-model-not-confirmed", Reason::NotAnswered)
        }
        ToolCallState::Running => call.state = ended("enact-model-unknown", Reason::Unknown),
        // The page has followed the link once already.
        ToolCallState::Ended(outcome) => outcome.link = None,
    }
}
