//! Has the model summarize the turns that no longer fit in a conversation's history.

use serde_json::{Value, json};

use super::Turn;
use crate::base::error::{Error, Result};
use crate::base::text::shorten::shortened;
use crate::core::app::App;
use crate::core::model_text::DATA_FOLLOWS;
use crate::surfaces::agent::exchange::{Exchange, Summary};
use crate::surfaces::agent::failure::Failure;
use crate::surfaces::agent::history::for_later_prompts;
use crate::surfaces::agent::model::{Message, Prompt, StopReason, Words};

/// How many of a conversation's newest turns are read for a summary. Only a conversation that was
/// already longer when summaries were turned on has older turns that no summary covers.
const MAX_TURNS: usize = 200;
const MAX_SUMMARY_CHARACTERS: usize = 4_000;
/// The length to which each tool call's arguments and result are shortened for the model that
/// summarizes.
const MAX_CALL_CHARACTERS: usize = 2_000;
/// A model that cannot read this many bytes of turns at once cannot summarize.
const MIN_PORTION_BYTES: usize = 1_000;

/// One turn as the model that summarizes reads it.
struct TurnText {
    /// The id of the turn's exchange.
    id: String,
    /// This is empty for a turn that is left out of every prompt.
    text: String,
}

impl<A: App> Turn<A> {
    /// Extends the summary so that it covers every turn before those that are sent in full.
    ///
    /// If that fails, the turn goes on with the summary that it has, and the next turn tries again.
    pub(super) async fn update_summary(&mut self) {
        let Some(last_unsent) = self.history.last_turn_to_summarize() else { return };

        if let Err(error) = self.summarize_through(&last_unsent).await {
            let cause = error.to_string();
            tracing::warn!(target: "enact", ?cause, "the start of a conversation could not be summarized");
            self.history.stop_summarizing();
        }
    }

    /// Adds the turns up to the one with the id `last` to the summary, in portions that the model
    /// can read.
    async fn summarize_through(&mut self, last: &str) -> Result<()> {
        let turns = self.uncovered_turns(last).await?;
        let mut remaining = turns.as_slice();
        let mut max_bytes = self.toolbox.agent.history_bytes.max(MIN_PORTION_BYTES);
        let mut max_turns = usize::MAX;

        while let Some((portion, rest)) = split_portion(remaining, max_bytes, max_turns) {
            let texts: Vec<&str> = portion.iter().map(|turn| turn.text.as_str()).collect();
            let mut turns_text = texts.concat();
            turns_text.truncate(turns_text.floor_char_boundary(max_bytes));

            let text = match self.request_summary(&turns_text).await {
                Ok(text) => text,
                Err(error) => match Failure::of(&error) {
                    Failure::ContextOverflow if turns_text.len() > MIN_PORTION_BYTES => {
                        max_bytes = turns_text.len() / 2;
                        continue;
                    }
                    Failure::Refused if portion.len() > 1 => {
                        max_turns = portion.len() / 2;
                        continue;
                    }
                    // This turn would be refused again each time, so the summary goes on without
                    // it.
                    Failure::Refused => {
                        tracing::warn!(target: "enact", "a turn is left out of a summary, because the model refused it");
                        max_turns = usize::MAX;
                        self.history.summary_text().to_owned()
                    }
                    _ => return Err(error),
                },
            };

            let through = portion.last().map(|turn| turn.id.clone()).unwrap_or_default();
            self.history.set_summary(Summary { text, through }, &mut self.exchange);
            remaining = rest;
        }
        Ok(())
    }

    /// Loads the turns that come after those in the summary, up to the one with the id `last`.
    async fn uncovered_turns(&mut self, last: &str) -> Result<Vec<TurnText>> {
        let Some(stored) = &self.stored else { return Ok(Vec::new()) };
        let mut turns = stored.exchanges(MAX_TURNS.max(self.toolbox.agent.history_turns)).await?;

        let end_of = |id: &str| turns.iter().position(|turn| turn.id == id).map(|index| index + 1);
        let start = self.history.summary().and_then(|summary| end_of(&summary.through));
        let end = end_of(last).unwrap_or(0);
        turns.truncate(end);
        turns.drain(..start.unwrap_or(0).min(end));

        // A summary can repeat whatever an outsider wrote in the turns that it covers.
        if turns.iter().any(|turn| turn.has_untrusted_output) {
            self.exchange.mark_as_untrusted();
            self.toolbox.untrusted.set();
        }

        let to_text = |turn: Exchange| TurnText {
            id: turn.id.clone(),
            text: for_later_prompts(turn, &self.toolbox)
                .map(|it| self.describe(&it))
                .unwrap_or_default(),
        };
        Ok(turns.into_iter().map(to_text).collect())
    }

    /// Writes a turn as lines of JSON, in which no text can pass for another speaker's.
    fn describe(&self, turn: &Exchange) -> String {
        let mut lines = vec![json!({ "person": turn.user_text })];
        for file in &turn.attachments {
            lines.push(json!({ "attached_file": file.name }));
        }

        for step in &turn.steps {
            if !step.text.trim().is_empty() {
                lines.push(json!({ "assistant": step.text }));
            }
            for call in &step.calls {
                let result = call.to_tool_call(&self.toolbox.localizer).result;
                lines.push(json!({
                    "tool": call.name,
                    "arguments": shortened(&call.arguments, MAX_CALL_CHARACTERS),
                    "result": shortened(&result, MAX_CALL_CHARACTERS),
                }));
            }
        }
        lines.iter().map(|line: &Value| format!("{line}\n")).collect()
    }

    /// Returns the text of a summary that covers both the present summary and `turns_text`.
    async fn request_summary(&mut self, turns_text: &str) -> Result<String> {
        let so_far = self.history.summary_text();
        if turns_text.is_empty() {
            return Ok(so_far.to_owned());
        }

        let localizer = &self.toolbox.localizer;
        let request = localizer.message("enact-summary-request");
        let words =
            format!("{request}{DATA_FOLLOWS}{}\n{turns_text}", json!({ "summary": so_far }));
        let prompt = Prompt {
            instructions: localizer.message("enact-summary-instructions"),
            messages: vec![Message::Person { words, files: Vec::new() }],
            tools: Vec::new(),
        };

        let mut words = Words::new(|_, _| {});
        let replied = self.ask_model(&prompt, &mut words).await;
        let whole_reply = replied.as_ref().ok().and_then(Option::as_ref);
        self.access.run_usage_hooks(&self.toolbox, whole_reply).await;

        match replied? {
            None => Err(Error::other("the turn was stopped")),
            Some(reply) if reply.stop_reason == StopReason::Refused => {
                Err(Failure::Refused.because("the model refused to write a summary"))
            }
            Some(_) if words.is_blank() => Err(Error::other("the model's summary is empty")),
            Some(_) => Ok(shortened(words.text.trim(), MAX_SUMMARY_CHARACTERS)),
        }
    }
}

/// Splits off as many of the first `turns` as the two limits allow, but at least one. Returns
/// `None` if there are no turns.
fn split_portion(
    turns: &[TurnText],
    max_bytes: usize,
    max_turns: usize,
) -> Option<(&[TurnText], &[TurnText])> {
    let mut bytes = 0;
    let fitting = turns.iter().take(max_turns).take_while(|turn| {
        bytes += turn.text.len();
        bytes <= max_bytes
    });
    turns.split_at_checked(fitting.count().max(1))
}
