//! The loop that runs one turn of an agent.
//!
//! Each step of the loop requests one reply from the model and then runs the reply's tool calls.
//! The loop ends when a reply has no calls, and pauses when a call needs the user to answer a
//! confirmation card or a form.

mod calls;
mod summary;

use std::mem;

use serde_json::{Map, Value};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::attachments::ShownFiles;
use super::copilot::StoredTurn;
use super::details::StoredDetails;
use super::exchange::{Exchange, Step, StoredCall, ToolCallState};
use super::failure::Failure;
use super::history::History;
use super::meter::Meter;
use super::model::{Prompt, Reply, Words};
use super::model_access::ModelAccess;
use super::part::Part;
use super::toolbox::{OfferedTool, Toolbox};
use super::{model_request, search, spans};
use crate::base::error::call_error::CallError;
use crate::base::error::{Error, Result};
use crate::base::trace::OtelSpan;
use crate::core::app::App;
use crate::core::cx::Cx;

/// The result of a turn that [`Actions::prompt`](crate::Actions::prompt) has run to its end.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::{Caller, agent::Agent, testing::ScriptedModel};
///
/// let model = ScriptedModel::new();
/// model.says("Hello.");
/// let app = start_with(move |builder| builder.agent(Agent::new("helper", model.clone()))).await;
///
/// let turn = app.actions().prompt("helper", Caller::session(USER), "Say hello.").await?;
/// assert_eq!(turn.words(), "Hello.");
/// # Ok(()) }
/// ```
#[doc(alias = "completion", alias = "response")]
#[derive(Clone, Debug)]
pub struct Prompted {
    text: String,
}

impl Prompted {
    /// Returns the text of the model's last reply.
    #[doc(alias = "text")]
    pub fn words(&self) -> &str {
        &self.text
    }
}

/// A turn that is running.
pub(super) struct Turn<A: App> {
    pub(super) toolbox: Toolbox<A>,
    pub(super) access: ModelAccess,
    history: History,
    files: ShownFiles,
    /// The record of what has happened in this turn so far.
    pub(super) exchange: Exchange,
    /// The connection to a copilot's conversation. If this is `None`, nothing is streamed or
    /// stored.
    pub(super) stored: Option<StoredTurn<A>>,
    /// The cards and forms to send to the user. They are sent only after the calls that wait on
    /// them have been stored.
    pub(super) questions: Vec<Part>,
    /// Cancelled when the user stops the turn, or when the turn loses its lease on the
    /// conversation.
    stop: CancellationToken,
    deadline: Instant,
    /// Whether the turn stops while one of its calls is waiting in an approval request.
    pauses_for_approvals: bool,
}

/// The user's answer to a call that was waiting on a card or a form. By the time the turn acts on
/// an answer, the call is no longer stored as waiting, so the answer cannot be used twice.
pub(super) enum Answer {
    /// The user approved the confirmation card that has this digest.
    Confirmed(String),
    /// The user completed the form.
    Filled {
        /// The model's arguments together with the form's values.
        arguments: Map<String, Value>,
        /// The names of the fields that the user filled in.
        fields: Vec<String>,
    },
    /// The call will not run, and its state already has the result that the model will read.
    Declined,
}

impl<A: App> Turn<A> {
    pub(super) fn new(
        mut toolbox: Toolbox<A>,
        access: ModelAccess,
        history: History,
        exchange: Exchange,
        stored: Option<StoredTurn<A>>,
    ) -> Self {
        toolbox.enter_turn(&exchange);

        let stop = stored.as_ref().map(StoredTurn::stop_token).unwrap_or_default();
        let deadline = Instant::now() + toolbox.agent.max_time;
        Self {
            toolbox,
            access,
            history,
            files: ShownFiles::default(),
            exchange,
            stored,
            questions: Vec::new(),
            stop,
            deadline,
            pauses_for_approvals: false,
        }
    }

    /// Prepares a turn that has no history and is not stored. Fails if the caller has no budget
    /// left.
    pub(super) async fn without_conversation(
        toolbox: Toolbox<A>,
        cx: &Cx<A>,
        exchange: Exchange,
    ) -> Result<Self, CallError> {
        let checked = async {
            let mut access = ModelAccess::choose(&toolbox, cx).await?;
            access.check_before_turn(&toolbox).await.map(|()| access)
        };
        let access = checked.await.map_err(|error| toolbox.to_call_error(error))?;
        Ok(Self::new(toolbox, access, History::default(), exchange, None))
    }

    /// Runs a turn that has no history, is not stored, and has no user who could answer a question.
    pub(super) async fn run_unattended(
        toolbox: Toolbox<A>,
        cx: &Cx<A>,
        message: &str,
    ) -> Result<Prompted, CallError> {
        let mut turn = Self::without_conversation(toolbox, cx, Exchange::new(message)).await?;
        turn.run(Vec::new()).await.map_err(|error| turn.toolbox.to_call_error(error))?;

        let last_step = turn.exchange.steps.pop().unwrap_or_default();
        Ok(Prompted { text: last_step.text })
    }

    /// Runs steps until the model has finished, or a call has to wait in an approval request.
    pub(super) async fn run_in_the_background(&mut self) -> Result<()> {
        self.pauses_for_approvals = true;

        // The steps before a pause count, so that a model cannot keep asking for ever.
        let steps_left = self.toolbox.agent.max_steps.saturating_sub(self.exchange.steps.len());
        self.run_in_span(Vec::new(), steps_left).await
    }

    /// Acts on the user's `answers`, if there are any, and then runs steps until the model has
    /// finished, a call has to wait for the user, or the turn is stopped.
    ///
    /// Each answer is paired with the index of its call in the last step.
    pub(super) async fn run(&mut self, answers: Vec<(usize, Answer)>) -> Result<()> {
        self.run_in_span(answers, self.toolbox.agent.max_steps).await
    }

    async fn run_in_span(&mut self, answers: Vec<(usize, Answer)>, max_steps: usize) -> Result<()> {
        let span = spans::of_turn(&self.toolbox.agent.name);
        let running = async {
            self.act_on(answers).await?;
            self.run_steps(max_steps).await
        };

        span.around(running).await.inspect_err(|error| span.fail(spans::error_type(error)))
    }

    async fn act_on(&mut self, answers: Vec<(usize, Answer)>) -> Result<()> {
        let any_will_run = answers.iter().any(|(_, answer)| !matches!(answer, Answer::Declined));
        for (index, answer) in answers {
            self.span_of_call(index).around(self.resume_call(index, answer)).await?;
        }

        if any_will_run {
            self.save().await?;
        }
        Ok(())
    }

    fn span_of_call(&self, index: usize) -> OtelSpan {
        let mut calls = self.exchange.steps.last().into_iter().flat_map(|step| &step.calls);
        let Some(call) = calls.nth(index) else { return OtelSpan::none() };

        let is_known = self.toolbox.runtime.catalog.named(&call.name).is_some()
            || self.toolbox.custom_tool(&call.name).is_some()
            || call.name == search::NAME;
        spans::of_tool_call(is_known.then_some(&call.name), &call.id)
    }

    /// Runs steps until the turn finishes or pauses. Fails if that takes more than `limit` steps.
    async fn run_steps(&mut self, limit: usize) -> Result<()> {
        for _ in 0..limit {
            if self.stop.is_cancelled() || !self.run_step().await? {
                return Ok(());
            }
        }

        match self.stop.is_cancelled() {
            true => Ok(()),
            false => Err(Error::other("the turn has used all its steps. See `Agent::max_steps`")),
        }
    }

    /// Sends the status rows of the calls that were carried over from a replaced turn, so that the
    /// user sees what the replaced turn had already done.
    pub(super) fn send_carried_over_rows(&self) {
        for call in self.exchange.calls().filter(|call| call.is_carried_over) {
            self.send_status_row(call);
        }
    }

    pub(super) fn was_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Ends every waiting call without running it, for a turn that failed or was stopped before it
    /// could pause.
    pub(super) fn cancel_waiting_calls(&mut self) {
        self.questions.clear();
        for index in 0..self.exchange.last_calls().len() {
            if let Some(call) = self.call_mut(index).ok().filter(|call| call.is_waiting()) {
                // The user was never shown this call's card or form.
                call.details = StoredDetails::default();
                self.end_as_not_run(index);
            }
        }
    }

    /// Requests one reply from the model and handles its calls. Returns whether another step is
    /// needed, so that the model can read the results.
    async fn run_step(&mut self) -> Result<bool> {
        self.access.check_before_request(&self.toolbox).await?;
        let offers = self.toolbox.offered_tools().await?;
        self.send(Part::StartStep);
        self.add_step_from_reply(&offers).await?;

        let call_count = self.exchange.last_calls().len();
        for index in 0..call_count {
            self.span_of_call(index).around(self.handle_call(index, &offers)).await?;
        }
        let must_pause = self.pauses_for_approvals && self.exchange.awaited_request().is_some();
        if must_pause || !self.questions.is_empty() {
            return Ok(false);
        }

        self.send(Part::FinishStep);
        if call_count > 0 {
            self.save().await?;
        }
        Ok(call_count > 0)
    }

    /// Requests a reply and records it as a new step. The step is recorded even if the reply fails,
    /// because the user has already seen the text that was streamed.
    async fn add_step_from_reply(&mut self, offers: &[OfferedTool]) -> Result<()> {
        let id = self.exchange.steps.len().to_string();
        let stream = self.stored.as_ref().map(StoredTurn::stream);
        let text_id = id.clone();
        let mut words = Words::new(move |piece, is_first| {
            let Some(stream) = &stream else { return };
            if is_first {
                stream.send(&Part::TextStart { id: text_id.clone() });
            }
            stream.send(&Part::TextDelta { id: text_id.clone(), delta: piece.to_owned() });
        });

        let replied = self.request_reply(offers, &mut words).await;
        if !words.text.is_empty() {
            self.send(Part::TextEnd { id });
        }

        let mut step = Step { text: mem::take(&mut words.text), ..Step::default() };
        if let Ok(Some(reply)) = &replied {
            let stored_call = |(name, arguments): &(String, String)| StoredCall {
                has_a_row: offers.iter().any(|offer| offer.spec.name == *name),
                ..StoredCall::new(name.clone(), arguments.clone())
            };
            step.calls = reply.calls.iter().map(stored_call).collect();
            step.carry = reply.carry.clone();
        }

        let whole_reply = replied.as_ref().ok().and_then(Option::as_ref);
        self.access.run_usage_hooks(&self.toolbox, whole_reply).await;
        self.exchange.steps.push(step);

        replied?.as_ref().map_or(Ok(()), model_request::check_stop_reason)
    }

    /// Requests a reply, and retries with a shorter history if the error suggests that this could
    /// help. Returns `None` if the turn is stopped.
    async fn request_reply(
        &mut self,
        offers: &[OfferedTool],
        words: &mut Words,
    ) -> Result<Option<Reply>> {
        loop {
            self.update_summary().await;
            let sent = self.history.earlier().iter().chain([&self.exchange]);
            self.files.load(sent, self.history.suspected_files(), &self.toolbox).await?;

            let prompt = self.build_prompt(offers);
            let error = match self.ask_model(&prompt, words).await {
                Ok(None) => return Ok(None),
                Ok(Some(reply)) => {
                    self.history.record_cuts(&mut self.exchange);
                    return Ok(Some(reply));
                }
                Err(error) => self.blame_attachments(error),
            };

            let can_try_again = words.is_blank()
                && self.history.shorten(
                    Failure::of(&error),
                    &mut self.exchange,
                    &self.toolbox.localizer,
                );
            if !can_try_again {
                return Err(error);
            }
            let cause = error.to_string();
            tracing::warn!(target: "enact", ?cause, "asking the model again with a shorter history");
        }
    }

    /// Sends one prompt within the turn's budget and deadline, and records the tokens that it has
    /// cost. Returns `None` if the turn is stopped.
    async fn ask_model(&mut self, prompt: &Prompt, words: &mut Words) -> Result<Option<Reply>> {
        self.access.check_before_request(&self.toolbox).await?;

        let cannot_read = self.toolbox.localizer.message("enact-model-files-unreadable");
        let meter = Meter { toolbox: &self.toolbox, prompt, words };
        let asking =
            model_request::reply(&mut self.access.models, prompt, &cannot_read, meter.words);

        let replied = tokio::select! {
            biased;
            () = self.stop.cancelled() => Ok(None),
            () = self.toolbox.runtime.cancellation.cancelled() => {
                Err(Error::other("the server shut down before the turn had ended"))
            }
            () = tokio::time::sleep_until(self.deadline) => Err(out_of_time()),
            replied = asking => replied.map(Some),
        };

        self.access.record(meter).await?;
        replied
    }

    /// Reclassifies a provider's rejection of the first request that has this turn's images or
    /// PDFs, because those are its likeliest cause.
    fn blame_attachments(&self, error: Error) -> Error {
        let Exchange { attachments, steps, .. } = &self.exchange;
        let has_new_files = steps.is_empty() && attachments.iter().any(|file| !file.is_text());

        match has_new_files && Failure::may_be_a_files_fault(&error) {
            true => Failure::Attachment.because(&error.to_string()),
            false => error,
        }
    }

    /// Builds the next prompt. A deferred tool is included only if a search in the history that is
    /// sent has found it, and a tool that takes a file only if that history has one.
    fn build_prompt(&self, offers: &[OfferedTool]) -> Prompt {
        let localizer = &self.toolbox.localizer;
        let running =
            self.history.running(&self.exchange, self.toolbox.agent.history_bytes, localizer);
        let exchanges = || self.history.earlier().iter().chain([&running]);

        let was_found = |name: &String| {
            exchanges().flat_map(Exchange::calls).any(|call| match &call.state {
                ToolCallState::Ended(outcome) => outcome.found.contains(name),
                _ => false,
            })
        };
        let has_files = exchanges().any(|exchange| !exchange.attachments.is_empty());
        let usable = offers.iter().filter(|offer| has_files || !offer.takes_a_file);
        let known = usable.filter(|offer| !offer.deferred || was_found(&offer.spec.name));
        let search = offers.iter().any(|offer| offer.deferred).then(|| search::spec(localizer));

        let mut messages = self.history.summary_messages(localizer);
        messages.extend(exchanges().flat_map(|exchange| exchange.messages(&self.files, localizer)));

        Prompt {
            instructions: self.toolbox.instructions(),
            messages,
            tools: known.map(|offer| offer.spec.clone()).chain(search).collect(),
        }
    }

    /// Sends a part to the browser, if the turn belongs to a copilot's conversation.
    pub(super) fn send(&self, part: Part) {
        if let Some(stored) = &self.stored {
            stored.stream().send(&part);
        }
    }

    /// Stores the turn so far, if it belongs to a copilot's conversation.
    async fn save(&mut self) -> Result<()> {
        match &mut self.stored {
            Some(stored) => stored.save(&self.exchange).await,
            None => Ok(()),
        }
    }
}

fn out_of_time() -> Error {
    Error::other("the turn has run out of time. See `Agent::max_time`")
}
