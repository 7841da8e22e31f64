//! The loop: the model replies, its calls run, and so on until it is done or the person is needed.

use std::mem;

use serde_json::{Map, Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::copilot::{StoredTurn, replacement};
use super::exchange::{Ending, Exchange, Pause, State, Step, StoredCall};
use super::failure::Failure;
use super::history::History;
use super::model::{Prompt, Reply, Words};
use super::part::{Nothing, Part, Status};
use super::toolbox::{Offer, Toolbox};
use super::{model_request, search};
use crate::base::error::call_error::CallError;
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::effect::EffectKind;
use crate::core::model_text::ModelText;
use crate::core::pipeline;
use crate::features::forms;

const MOST_WAITING_CALLS: usize = 8;

/// A turn that [`Actions::prompt`](crate::Actions::prompt) has run to its end.
#[derive(Clone, Debug)]
pub struct Prompted {
    words: String,
}

impl Prompted {
    /// What the model said last.
    pub fn words(&self) -> &str {
        &self.words
    }
}

pub(super) struct Turn<A: App> {
    pub(super) toolbox: Toolbox<A>,
    history: History,
    pub(super) exchange: Exchange,
    /// Without one, nothing is shown or stored.
    pub(super) stage: Option<StoredTurn<A>>,
    /// The cards and forms to show, once the calls that wait on them are stored.
    pub(super) questions: Vec<Part>,
    stop: CancellationToken,
    deadline: Instant,
}

/// What the person said to a waiting call, whose waiting has been spent.
pub(super) enum Answer {
    /// With the card's digest.
    Confirmed(String),
    Filled {
        arguments: Map<String, Value>,
        fields: Vec<String>,
    },
    Declined,
}

impl<A: App> Turn<A> {
    pub(super) fn new(
        toolbox: Toolbox<A>,
        history: History,
        exchange: Exchange,
        stage: Option<StoredTurn<A>>,
    ) -> Self {
        let stop = stage.as_ref().map(StoredTurn::stop).unwrap_or_default();
        let deadline = Instant::now() + toolbox.agent.time;
        Self { toolbox, history, exchange, stage, questions: Vec::new(), stop, deadline }
    }

    pub(super) async fn alone(toolbox: Toolbox<A>, words: &str) -> Result<Prompted, CallError> {
        let mut turn = Self::new(toolbox, History::default(), Exchange::new(words), None);
        turn.run(Vec::new()).await.map_err(|error| turn.toolbox.error(error))?;
        Ok(Prompted { words: turn.exchange.steps.pop().unwrap_or_default().words })
    }

    /// `answers` are for calls of the last step, by their places.
    pub(super) async fn run(&mut self, answers: Vec<(usize, Answer)>) -> Result<()> {
        let any_will_run = answers.iter().any(|(_, answer)| !matches!(answer, Answer::Declined));
        for (place, answer) in answers {
            self.go_on_with(place, answer).await?;
        }
        if any_will_run {
            self.save().await?;
        }
        for _ in 0..self.toolbox.agent.steps {
            if self.stop.is_cancelled() || !self.step().await? {
                return Ok(());
            }
        }
        match self.stop.is_cancelled() {
            true => Ok(()),
            false => Err(Error::other("the turn has used all its steps. See `Agent::max_steps`")),
        }
    }

    /// Shows the person what an answer that they have replaced had already done.
    pub(super) fn show_carried_over_calls(&self) {
        for call in self.exchange.calls().filter(|call| call.is_carried_over) {
            self.show_row_of(call);
        }
    }

    pub(super) fn was_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Ends each call that is waiting, for a turn that cannot pause after all.
    pub(super) fn withdraw_the_questions(&mut self) {
        self.questions.clear();
        for place in 0..self.exchange.last_calls().len() {
            if self.exchange.last_calls().get(place).is_some_and(StoredCall::is_waiting) {
                self.commit_or_roll_back(place, Status::Ended, "enact-model-not-run");
            }
        }
    }

    /// One reply and its calls. Says whether the model has results to read.
    async fn step(&mut self) -> Result<bool> {
        let offers = self.toolbox.offers().await?;
        self.show(Part::StartStep);
        self.think(&offers).await?;
        let calls = self.exchange.last_calls().len();
        for place in 0..calls {
            self.take_up(place, &offers).await?;
        }
        if !self.questions.is_empty() {
            return Ok(false);
        }
        self.show(Part::FinishStep);
        if calls > 0 {
            self.save().await?;
        }
        Ok(calls > 0)
    }

    /// Adds a step, with the words that the person has seen even if the reply then failed.
    async fn think(&mut self, offers: &[Offer]) -> Result<()> {
        let id = self.exchange.steps.len().to_string();
        let (live, text_id) = (self.stage.as_ref().map(StoredTurn::live), id.clone());
        let mut words = Words::new(move |piece, is_first| {
            let start = is_first.then(|| Part::TextStart { id: text_id.clone() });
            let parts = start
                .into_iter()
                .chain([Part::TextDelta { id: text_id.clone(), delta: piece.to_owned() }]);
            parts.for_each(|part| live.iter().for_each(|live| live.send(&part)));
        });
        let replied = self.ask_the_model(offers, &mut words).await;
        if !words.text.is_empty() {
            self.show(Part::TextEnd { id });
        }
        let mut step = Step { words: mem::take(&mut words.text), ..Step::default() };
        if let Ok(Some(reply)) = &replied {
            let call = |(name, arguments): &(String, String)| StoredCall {
                has_a_row: offers.iter().any(|offer| offer.spec.name == *name),
                ..StoredCall::new(name.clone(), arguments.clone())
            };
            (step.calls, step.carry) =
                (reply.calls.iter().map(call).collect(), reply.carry.clone());
        }
        model_request::meter(&self.toolbox, replied.as_ref().ok().and_then(Option::as_ref)).await;
        self.exchange.steps.push(step);
        replied?.as_ref().map_or(Ok(()), model_request::check_stop_reason)
    }

    /// Gets a reply, with a shorter history if it must. Returns `None` if the person stops the turn.
    async fn ask_the_model(
        &mut self,
        offers: &[Offer],
        words: &mut Words,
    ) -> Result<Option<Reply>> {
        loop {
            let prompt = self.prompt(offers);
            let replied = tokio::select! {
                biased;
                () = self.stop.cancelled() => return Ok(None),
                () = self.toolbox.runtime.cancellation.cancelled() => {
                    return Err(Error::other("the server shut down before the turn had ended"));
                }
                () = tokio::time::sleep_until(self.deadline) => return Err(out_of_time()),
                replied = model_request::reply(&*self.toolbox.agent.model, &prompt, words) => replied,
            };
            let error = match replied {
                Ok(reply) => {
                    self.history.record_start(&mut self.exchange);
                    return Ok(Some(reply));
                }
                Err(error) => error,
            };

            let can_try_again = words.is_blank()
                && self.history.shorten(
                    Failure::of(&error),
                    &self.exchange,
                    &self.toolbox.localizer,
                );
            if !can_try_again {
                return Err(error);
            }
            let cause = error.to_string();
            tracing::warn!(target: "enact", ?cause, "asking the model again with a shorter history");
        }
    }

    fn prompt(&self, offers: &[Offer]) -> Prompt {
        let localizer = &self.toolbox.localizer;
        let running =
            self.history.running(&self.exchange, self.toolbox.agent.history_bytes, localizer);
        let exchanges = || self.history.earlier().iter().chain([&running]);
        let was_found = |name: &String| {
            exchanges()
                .flat_map(Exchange::calls)
                .any(|call| matches!(&call.state, State::Ended(it) if it.found.contains(name)))
        };
        let known = offers.iter().filter(|offer| !offer.deferred || was_found(&offer.spec.name));
        let search = offers.iter().any(|offer| offer.deferred).then(|| search::spec(localizer));
        Prompt {
            instructions: self.toolbox.instructions(),
            messages: exchanges().flat_map(|exchange| exchange.messages(localizer)).collect(),
            tools: known.map(|offer| offer.spec.clone()).chain(search).collect(),
        }
    }

    /// Runs a call that the model has just made, or makes it wait.
    async fn take_up(&mut self, place: usize, offers: &[Offer]) -> Result<()> {
        let call = self.call(place)?.clone();
        if Instant::now() >= self.deadline {
            return Err(out_of_time());
        }
        if replacement::is_a_repeat(&call, &self.exchange, &self.toolbox) {
            // The person has been shown the row of the earlier call.
            self.call(place)?.has_a_row = false;
            self.commit_or_roll_back(place, Status::Refused, "enact-model-already-done");
            return Ok(());
        }
        match self.question_about(&call).await {
            _ if self.stop.is_cancelled() => {
                self.commit_or_roll_back(place, Status::Ended, "enact-model-not-run")
            }
            Ok(None) if call.name == search::NAME => {
                self.set(place, State::Ended(self.search(&call, offers)))
            }
            Ok(None) => self.perform(place, None).await?,
            Ok(Some(_)) if self.questions.len() == MOST_WAITING_CALLS => {
                self.commit_or_roll_back(place, Status::Refused, "enact-model-too-many-waiting");
            }
            Ok(Some((on, question))) => {
                let until = self.toolbox.runtime.limits.answer_by(self.toolbox.runtime.clock.now());
                self.set(place, State::Waiting { until, on });
                self.questions.push(question);
            }
            Err(error) => self.set(place, State::Ended(self.toolbox.ending(&Err(error)))),
        }
        Ok(())
    }

    /// The card or the form that a call must wait on.
    async fn question_about(&self, call: &StoredCall) -> Result<Option<(Pause, Part)>, CallError> {
        let Toolbox { runtime, localizer, can_ask_user, .. } = &self.toolbox;
        let entry = runtime.catalog.named(&call.name);
        let entry = entry.filter(|it| {
            *can_ask_user && (it.hooks.card.is_some() || forms::form_of(it).is_some())
        });
        let (Some(entry), Ok(arguments)) = (entry, self.toolbox.arguments(&call.arguments)) else {
            return Ok(None);
        };
        let attempt = self.toolbox.attempt(entry);
        match pipeline::preview(runtime, entry, attempt.call(arguments.clone())).await {
            Ok(card) => {
                Ok(card
                    .map(|card| (Pause::Card(card.digest.clone()), Part::card(call, entry, card))))
            }
            Err(error) => {
                let form = attempt.form(&arguments, error).await?;
                Ok(Some((Pause::Form(form.clone()), Part::form(call, &form, localizer))))
            }
        }
    }

    async fn go_on_with(&mut self, place: usize, answer: Answer) -> Result<()> {
        match answer {
            Answer::Declined => self.show_the_row(place),
            answer => self.perform(place, Some(answer)).await?,
        }
        let call = self.call(place)?;
        let tool_call_id = call.id.clone();
        let part = match &call.state {
            State::Ended(Ending { status: Status::Declined | Status::Ended, .. }) => {
                Part::ToolOutputDenied { tool_call_id }
            }
            _ => Part::ToolOutputAvailable { tool_call_id, output: Nothing {} },
        };
        self.show(part);
        Ok(())
    }

    async fn perform(&mut self, place: usize, answer: Option<Answer>) -> Result<()> {
        let call = self.call(place)?.clone();
        let entry = self.toolbox.runtime.catalog.named(&call.name).cloned();
        self.call(place)?.state = State::Running;
        if entry.as_ref().is_none_or(|entry| entry.effect != EffectKind::Read) {
            // If the process dies now, the model will read that the outcome is unknown.
            self.save().await.inspect_err(|_| {
                self.commit_or_roll_back(place, Status::Ended, "enact-model-not-run")
            })?;
        }
        if self.stop.is_cancelled() {
            self.commit_or_roll_back(place, Status::Ended, "enact-model-not-run");
            return Ok(());
        }
        self.show_the_row(place);

        let toolbox = &self.toolbox;
        let (arguments, confirmation, filled) = match answer {
            Some(Answer::Filled { arguments, fields }) => (Ok(arguments), None, Some(fields)),
            Some(Answer::Confirmed(digest)) => {
                (toolbox.arguments(&call.arguments), Some(digest), None)
            }
            Some(Answer::Declined) | None => (toolbox.arguments(&call.arguments), None, None),
        };
        if let Some(tool) = toolbox.own_tool(&call.name) {
            let ending = toolbox.run_own(tool, arguments).await;
            self.set(place, State::Ended(ending));
            return Ok(());
        }
        let mut outcome = toolbox.run(&call.name, arguments, call.id.clone(), confirmation).await;
        if filled.is_some() {
            outcome = forms::redact(outcome);
        }
        let mut ending = toolbox.ending(&outcome);
        let view = match (&mut self.stage, &entry, &outcome) {
            (Some(stage), Some(entry), Ok(done)) => {
                stage.view(toolbox, entry, &call, done, filled.is_some())?
            }
            _ => None,
        };
        let view = view.map(|(part, short_copy)| {
            ending.result = short_copy;
            part
        });
        let had_a_form = filled.is_some();
        if let Some(fields) = filled {
            let reading = ModelText { text: ending.result, whole: true };
            ending.result = forms::add_filled_fields(reading, &fields, &toolbox.localizer).text;
        }
        self.set(place, State::Ended(ending));
        // The person has their link, which may hold what they typed.
        if had_a_form && let State::Ended(ending) = &mut self.call(place)?.state {
            ending.link = None;
        }
        view.into_iter().for_each(|view| self.show(view));
        Ok(())
    }

    fn search(&self, call: &StoredCall, offers: &[Offer]) -> Ending {
        let arguments = self.toolbox.arguments(&call.arguments).unwrap_or_default();
        let deferred = offers.iter().filter(|offer| offer.deferred).map(|offer| offer.spec.clone());
        let found = search::best(
            arguments.get("query").and_then(Value::as_str).unwrap_or(""),
            deferred.collect(),
        );
        let listed: Value = found
            .iter()
            .map(|it| json!({ "name": it.name, "description": it.description }))
            .collect();
        let reading = ModelText::of_data(
            &listed.to_string(),
            &self.toolbox.localizer,
            &self.toolbox.runtime.limits,
        );
        Ending {
            found: found.into_iter().map(|tool| tool.name).collect(),
            ..Ending::new(Status::Done, reading.text)
        }
    }

    fn call(&mut self, place: usize) -> Result<&mut StoredCall> {
        self.exchange
            .last_calls()
            .get_mut(place)
            .ok_or_else(|| Error::other("the step has no such call"))
    }

    fn commit_or_roll_back(&mut self, place: usize, status: Status, line: &'static str) {
        self.set(place, State::Ended(Ending::new(status, self.toolbox.localizer.message(line))));
    }

    fn set(&mut self, place: usize, state: State) {
        if let Ok(call) = self.call(place) {
            call.state = state;
        }
        self.show_the_row(place);
    }

    fn show_the_row(&self, place: usize) {
        if let Some(call) = self.exchange.steps.last().and_then(|step| step.calls.get(place)) {
            self.show_row_of(call);
        }
    }

    fn show_row_of(&self, call: &StoredCall) {
        let entry = self.toolbox.runtime.catalog.named(&call.name);
        Part::row(call, entry.map(AsRef::as_ref), &self.toolbox.localizer)
            .into_iter()
            .for_each(|row| self.show(row));
    }

    pub(super) fn show(&self, part: Part) {
        self.stage.iter().for_each(|stage| stage.live().send(&part));
    }

    async fn save(&mut self) -> Result<()> {
        match &mut self.stage {
            Some(stage) => stage.save(&self.exchange).await,
            None => Ok(()),
        }
    }
}

fn out_of_time() -> Error {
    Error::other("the turn has run out of time. See `Agent::max_time`")
}
