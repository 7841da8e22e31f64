//! Chooses how much of a conversation the model is sent, and shortens it when it does not fit.

use super::exchange::{Exchange, Step};
use super::failure::Failure;
use super::toolbox::Toolbox;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;

/// After this many refusals in a row, the cause is probably in the history and not in the messages.
const MAX_REFUSALS_IN_A_ROW: usize = 3;

/// The earlier turns that are sent to the model with the running turn.
#[derive(Default)]
pub(super) struct History {
    /// The earlier turns that the agent's limits allow, oldest first.
    allowed: Vec<Exchange>,
    /// The earlier turns that are still sent, if the history has had to be shortened.
    shortened: Option<Vec<Exchange>>,
    /// How many of the running turn's first steps are sent without the data in their results.
    steps_without_data: usize,
    /// Whether the provider rejected the previous turn's request.
    follows_a_rejection: bool,
}

impl History {
    /// Takes the newest of the `earlier` turns that the agent's limits allow.
    pub(super) fn new<A: App>(
        mut earlier: Vec<Exchange>,
        running: &Exchange,
        toolbox: &Toolbox<A>,
    ) -> Self {
        let was_rejected = |turn: &Exchange| turn.failure == Failure::Rejected;
        let follows_a_rejection = was_rejected(running) || earlier.last().is_some_and(was_rejected);

        // Start where the model last needed the history to start. That spares it a request that
        // would overflow again, and keeps the provider's prompt cache valid.
        let all = || earlier.iter().chain([running]);
        let start = all().rev().find_map(|exchange| exchange.history_start.as_ref());
        let start = all().position(|exchange| Some(&exchange.id) == start).unwrap_or(0);
        earlier.drain(..start);

        let are_refused =
            |turns: &[Exchange]| turns.iter().all(|it| it.failure == Failure::Refused);
        earlier.drain(..earlier.windows(MAX_REFUSALS_IN_A_ROW).rposition(are_refused).unwrap_or(0));

        let sendable = earlier.into_iter().filter_map(|turn| for_later_prompts(turn, toolbox));
        let mut earlier: Vec<_> = sendable.map(Exchange::without_details).collect();
        earlier.drain(..earlier.len().saturating_sub(toolbox.agent.history_turns));

        let allowed = newest_within(earlier, toolbox.agent.history_bytes, &toolbox.localizer);
        Self { allowed, follows_a_rejection, ..Self::default() }
    }

    /// Returns the earlier turns to send, oldest first.
    pub(super) fn earlier(&self) -> &[Exchange] {
        self.shortened.as_ref().unwrap_or(&self.allowed)
    }

    /// Returns a copy of the running turn that is shortened for sending to the model.
    pub(super) fn running(
        &self,
        running: &Exchange,
        max_bytes: usize,
        localizer: &Localizer,
    ) -> Exchange {
        let mut running = running.clone();
        for step in running.steps.iter_mut().take(self.steps_without_data) {
            step.leave_out_data(localizer);
        }
        // The model has yet to read the newest step's results, so those stay whole.
        running.abridge(max_bytes, 1, localizer);
        running
    }

    /// Makes the prompt shorter if that could cure `failure`. Returns whether it did.
    pub(super) fn shorten(
        &mut self,
        failure: Failure,
        running: &Exchange,
        localizer: &Localizer,
    ) -> bool {
        // One rejection may be an accident. When the next turn is rejected too, the cause may be in
        // the history, or may be an overflow error whose wording Enact does not recognize. No later
        // turn could then succeed unless the history is shortened.
        let is_a_guess = failure == Failure::Rejected && self.follows_a_rejection;
        if failure != Failure::ContextOverflow && !is_a_guess {
            return false;
        }

        let earlier = self.earlier();
        if !earlier.is_empty() {
            // A guess may well be wrong, so it gets only two retries: one with half the history,
            // and one with no history.
            self.shortened = Some(if is_a_guess && self.shortened.is_some() {
                Vec::new()
            } else {
                let half = earlier.iter().map(Exchange::size).sum::<usize>() / 2;
                newest_within(earlier.to_vec(), half, localizer)
            });
            return true;
        }

        // The running turn is too long by itself. Its older results go first, and then the newest.
        // The earlier turns were not the cause, so they get another chance.
        let all_steps = running.steps.len();
        for steps in [all_steps.saturating_sub(1), all_steps] {
            let affected = running.steps.get(self.steps_without_data..steps).unwrap_or_default();
            if affected.iter().any(Step::has_data) {
                self.steps_without_data = steps;
                self.shortened = Some(self.allowed.clone());
                return true;
            }
        }
        false
    }

    /// Records where a history that had to be shortened starts, once the model has accepted it.
    pub(super) fn record_start(&self, running: &mut Exchange) {
        if let Some(sent) = self.shortened.as_ref().filter(|sent| sent.len() < self.allowed.len()) {
            running.history_start = Some(sent.first().unwrap_or(running).id.clone());
        }
    }
}

/// Returns an earlier turn in the form in which later requests include it. Returns `None` if the
/// turn would make those requests fail in the same way as it did.
fn for_later_prompts<A: App>(turn: Exchange, toolbox: &Toolbox<A>) -> Option<Exchange> {
    match turn.failure {
        Failure::ContextOverflow if turn.calls().next().is_none() => None,
        Failure::Refused => {
            // The refused turn is replaced by a note that names the tools that may have changed
            // something, so that the model does not unknowingly call them again.
            let writes =
                turn.calls().filter(|it| it.may_have_run() && toolbox.can_change_things(&it.name));
            let names: Vec<_> = writes.map(|call| call.name.as_str()).collect();
            let note =
                Sentence::built_in("enact-model-turn-removed").with("tools", names.join(", "));

            let mut stand_in = Exchange::new(&toolbox.localizer.translate(&note));
            stand_in.id.clone_from(&turn.id);
            (!names.is_empty()).then_some(stand_in)
        }
        _ => Some(turn),
    }
}

/// Returns as many of the newest `turns` as fit in `max_bytes`.
fn newest_within(
    mut turns: Vec<Exchange>,
    max_bytes: usize,
    localizer: &Localizer,
) -> Vec<Exchange> {
    // The model should still read what became of the last turn's calls, even without their data.
    if let Some(last) = turns.last_mut().filter(|last| last.size() > max_bytes) {
        last.abridge(max_bytes / 2, 0, localizer);
    }

    let mut bytes: usize = 0;
    let fitting = turns.iter().rev().take_while(|turn| {
        bytes = bytes.saturating_add(turn.size());
        bytes <= max_bytes
    });
    let first = turns.len() - fitting.count();
    turns.split_off(first)
}
