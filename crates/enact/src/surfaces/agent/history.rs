//! Chooses how much of a conversation the model is sent, and shortens it when it does not fit.

use serde_json::Value;

use super::exchange::{Exchange, Step, Summary};
use super::failure::Failure;
use super::model::Message;
use super::toolbox::Toolbox;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::model_text::DATA_FOLLOWS;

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
    /// The ids of the images and PDFs that are left out, because they may have caused a rejection.
    suspected_files: Vec<String>,
    /// The ids of all the earlier turns that were loaded, oldest first.
    loaded_ids: Vec<String>,
    /// The summary that is sent before the earlier turns.
    summary: Option<Summary>,
    /// Whether the summary is extended when more turns are left out.
    is_summarizing: bool,
}

impl History {
    /// Takes the newest of the `earlier` turns that the agent's limits allow, and hands the
    /// conversation's summary on to the `running` turn.
    pub(super) fn new<A: App>(
        mut earlier: Vec<Exchange>,
        running: &mut Exchange,
        toolbox: &Toolbox<A>,
    ) -> Self {
        let Toolbox { agent, localizer, .. } = toolbox;
        let loaded_ids: Vec<String> = earlier.iter().map(|turn| turn.id.clone()).collect();

        let was_rejected = |turn: &Exchange| turn.failure == Failure::Rejected;
        let follows_a_rejection = was_rejected(running) || earlier.last().is_some_and(was_rejected);

        let newest_summary = running.summary.take().or_else(|| earlier.last()?.summary.clone());
        let mut summary = newest_summary.filter(|_| agent.summarizes_history);

        // Start where the model last needed the history to start. That spares it a request that
        // would overflow again, and keeps the provider's prompt cache valid.
        let all = || earlier.iter().chain([&*running]);
        let start = all().rev().find_map(|exchange| exchange.history_start.as_ref());
        let start = all().position(|exchange| Some(&exchange.id) == start).unwrap_or(0);
        let mut start = start.max(count_covered(&loaded_ids, summary.as_ref()));

        // Whatever has caused a run of refusals must not come back in a summary either.
        let are_refused =
            |turns: &[Exchange]| turns.iter().all(|it| it.failure == Failure::Refused);
        if let Some(offset) = earlier[start..].windows(MAX_REFUSALS_IN_A_ROW).rposition(are_refused)
        {
            start += offset;
            let through = loaded_ids[..start].last().cloned().or(summary.map(|it| it.through));
            let through = through.filter(|_| agent.summarizes_history);
            summary = through.map(|through| Summary { text: String::new(), through });
        }

        // Summarizing half of the history at once leaves room for the next few turns. Turns that
        // cannot be sent count too, so that no turn stops being loaded before the summary covers
        // it.
        if agent.summarizes_history && earlier.len() - start > agent.history_turns {
            start = earlier.len() - agent.history_turns.div_ceil(2);
        }

        let sendable = earlier.drain(start..).filter_map(|turn| for_later_prompts(turn, toolbox));
        let mut earlier: Vec<_> = sendable.map(Exchange::without_details).collect();
        earlier.drain(..earlier.len().saturating_sub(agent.history_turns));

        let mut max_bytes = agent.history_bytes;
        if agent.summarizes_history && total_size(&earlier) > max_bytes {
            max_bytes /= 2;
        }

        running.summary.clone_from(&summary);
        Self {
            allowed: newest_within(earlier, max_bytes, localizer),
            follows_a_rejection,
            loaded_ids,
            summary,
            is_summarizing: agent.summarizes_history,
            ..Self::default()
        }
    }

    pub(super) fn summary(&self) -> Option<&Summary> {
        self.summary.as_ref()
    }

    pub(super) fn summary_text(&self) -> &str {
        self.summary.as_ref().map_or("", |summary| &summary.text)
    }

    /// Returns the messages that give the model the summary. There are none if it is empty.
    ///
    /// The summary is data from the user's side and not part of the system prompt, because it can
    /// repeat what anyone wrote.
    pub(super) fn summary_messages(&self, localizer: &Localizer) -> Vec<Message> {
        let summary = self.summary_text();
        if summary.is_empty() {
            return Vec::new();
        }

        let words =
            format!("{}{DATA_FOLLOWS}{summary}", localizer.message("enact-summary-follows"));
        let acknowledgement = localizer.message("enact-summary-acknowledged");
        vec![
            Message::Person { words, files: Vec::new() },
            Message::Model { words: acknowledgement, calls: Vec::new(), carry: Value::Null },
        ]
    }

    /// Returns the id of the newest turn that is neither sent nor in the summary, if the summary
    /// should be extended to that turn.
    pub(super) fn last_turn_to_summarize(&self) -> Option<String> {
        let first_sent = self.earlier().first().map(|turn| &turn.id);
        let unsent = self.loaded_ids.iter().take_while(|id| Some(*id) != first_sent);

        let uncovered = unsent.skip(count_covered(&self.loaded_ids, self.summary.as_ref()));
        uncovered.last().filter(|_| self.is_summarizing).cloned()
    }

    /// Sends `summary` from now on.
    ///
    /// If the history has had to be shortened, the summary is stored only once the model has
    /// accepted the result. A message that is too long by itself therefore does not cost the user
    /// their history.
    pub(super) fn set_summary(&mut self, summary: Summary, running: &mut Exchange) {
        self.summary = Some(summary);
        if self.shortened.is_none() {
            running.summary.clone_from(&self.summary);
        }
    }

    pub(super) fn stop_summarizing(&mut self) {
        self.is_summarizing = false;
    }

    /// Returns the earlier turns to send, oldest first.
    pub(super) fn earlier(&self) -> &[Exchange] {
        self.shortened.as_ref().unwrap_or(&self.allowed)
    }

    pub(super) fn suspected_files(&self) -> &[String] {
        &self.suspected_files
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
        running: &mut Exchange,
        localizer: &Localizer,
    ) -> bool {
        // One rejection may be an accident. When the next turn is rejected too, the cause may be in
        // the history, or may be an overflow error whose wording Enact does not recognize. No later
        // turn could then succeed unless the history is shortened.
        let is_a_guess = failure == Failure::Rejected && self.follows_a_rejection;
        if failure != Failure::ContextOverflow && !is_a_guess {
            return false;
        }

        // An image or a PDF that came with a rejected turn is a likelier cause than any text.
        if is_a_guess && self.suspected_files.is_empty() {
            self.suspected_files =
                files_of_rejected_turns(self.earlier().iter().chain([&*running]));
            if !self.suspected_files.is_empty() {
                return true;
            }
        }

        // If half the history was not enough, the message itself is the likelier cause, and more
        // summaries would be paid for in vain. The next turn summarizes whatever is still left out.
        if self.shortened.is_some() {
            self.stop_summarizing();
        }

        let earlier = self.earlier();
        if !earlier.is_empty() {
            // A guess may well be wrong, so it gets only two retries: one with half the history,
            // and one with no history.
            self.shortened = Some(if is_a_guess && self.shortened.is_some() {
                Vec::new()
            } else {
                let half = total_size(earlier) / 2;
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
                self.restore_earlier_turns(running);
                return true;
            }
        }

        // A file that is too long to read can still be passed to an action by its id.
        let shows_files = !running.attachments.is_empty() && !running.are_files_too_long;
        if shows_files && !is_a_guess {
            running.are_files_too_long = true;
            self.restore_earlier_turns(running);
            return true;
        }

        // Only the summary is left to go. The stored one stays as it is, for the next turn.
        let had_a_summary = !self.summary_text().is_empty();
        self.summary = None;
        self.stop_summarizing();
        had_a_summary
    }

    /// Sends all the allowed turns again, with the summary that belongs to them.
    fn restore_earlier_turns(&mut self, running: &Exchange) {
        self.shortened = Some(self.allowed.clone());
        self.summary.clone_from(&running.summary);
    }

    /// Records what had to be left out of the history, once the model has accepted the rest.
    pub(super) fn record_cuts(&self, running: &mut Exchange) {
        if !self.suspected_files.is_empty() {
            running.rejected_files.clone_from(&self.suspected_files);
        }
        if self.summary.is_some() {
            running.summary.clone_from(&self.summary);
        }
        if let Some(sent) = self.shortened.as_ref().filter(|sent| sent.len() < self.allowed.len()) {
            running.history_start = Some(sent.first().unwrap_or(running).id.clone());
        }
    }
}

/// Returns an earlier turn in the form in which later requests include it. Returns `None` if the
/// turn would make those requests fail in the same way as it did.
pub(super) fn for_later_prompts<A: App>(turn: Exchange, toolbox: &Toolbox<A>) -> Option<Exchange> {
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

/// Returns the ids of the images and PDFs that came with the rejected ones of these `turns`.
fn files_of_rejected_turns<'e>(turns: impl Iterator<Item = &'e Exchange>) -> Vec<String> {
    let rejected = turns.filter(|turn| turn.failure == Failure::Rejected);
    let files = rejected.flat_map(|turn| &turn.attachments).filter(|file| !file.is_text());
    files.map(|file| file.id.clone()).collect()
}

/// Returns how many of the turns with these `ids` are covered by `summary`.
fn count_covered(ids: &[String], summary: Option<&Summary>) -> usize {
    let newest_covered = summary.and_then(|it| ids.iter().position(|id| *id == it.through));
    newest_covered.map_or(0, |index| index + 1)
}

fn total_size(turns: &[Exchange]) -> usize {
    turns.iter().map(Exchange::size).sum()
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
