//! Starts a turn in a conversation.
//!
//! That has two phases. [`Conversation::prepare_turn`] reads the conversation and checks the
//! request without changing anything. [`Conversation::start`] then takes the conversation's lease,
//! which fails if another request has changed the conversation in the meantime.

use std::sync::Arc;

use tokio::sync::oneshot;
use tracing::Instrument;
use uuid::Uuid;

use super::conversation::{Conversation, unconfirmed_cards};
use super::list::{AutomaticTitle, automatic_title};
use super::replacement;
use super::request::{ChatInput, SentFile};
use super::sent_files::{AttachmentRules, CheckedFiles};
use super::stored_turn::{self, CONVERSATION_LEASE, StoredTurn};
use super::turn_stream::TurnStream;
use crate::base::error::call_error::{ErrorCause, Rejection};
use crate::base::error::{Error, Result};
use crate::base::task::spawn_tracked;
use crate::core::app::App;
use crate::db::transaction::Transaction;
use crate::db::{Access, is_conflict};
use crate::features::approvals::close_card;
use crate::features::conversations::store::{self, ConversationLease};
use crate::surfaces::agent::approval;
use crate::surfaces::agent::attachments::AttachedFile;
use crate::surfaces::agent::exchange::{Exchange, StoredCall, ToolCallState, new_id};
use crate::surfaces::agent::history::History;
use crate::surfaces::agent::model_access::ModelAccess;
use crate::surfaces::agent::model_choice::ModelChoice;
use crate::surfaces::agent::part::Status;
use crate::surfaces::agent::turn::{Answer, Turn};

/// A turn that has passed every check, but has not yet taken the conversation's lease.
pub(super) struct PreparedTurn {
    /// The lease as it was when the checks ran, or `None` if the conversation has no row yet.
    seen_lease: Option<ConversationLease>,
    access: ModelAccess,
    history: History,
    exchange: Exchange,
    files: CheckedFiles,
    /// The title that this turn suggests, if it is the conversation's first.
    title: Option<AutomaticTitle>,
    /// Whether the exchange needs a new row, because it neither continues nor replaces a stored
    /// one.
    is_new: bool,
    /// The earlier exchanges that have changed, and still have to be stored. An exchange changes if
    /// its node died, if the user sent a new message instead of answering its waiting calls, or if
    /// one of its approval requests has been answered.
    changed: Vec<Exchange>,
    /// The approval requests of the cards that will not run, each with whether the user declined
    /// it.
    closed_cards: Vec<(Uuid, bool)>,
    /// The user's answers, each with the index of its call in the last step.
    answers: Vec<(usize, Answer)>,
}

impl<A: App> Conversation<A> {
    /// Checks the user's message or answers against the stored conversation, and builds the turn to
    /// run. This changes nothing in the database.
    pub(super) async fn prepare_turn(&self, input: ChatInput) -> Result<PreparedTurn> {
        // An answer to a card needs no tokens, so its call can still run when the budget is used
        // up.
        let is_an_answer = matches!(input, ChatInput::Answers(_));
        let mut access = ModelAccess::choose(&self.toolbox, &self.cx).await?;
        if !is_an_answer {
            access.check_before_turn(&self.toolbox).await?;
        }

        let transaction = Transaction::lazy(&self.toolbox.runtime.database, Access::Read);

        // The lease is read first. Any later change to the conversation also changes the lease, so
        // `take_lease` will fail if the exchanges that are read below are out of date.
        let seen_lease = store::find_lease(&transaction.db(), &self.owner.id).await?;
        if seen_lease.as_ref().is_some_and(|lease| self.is_lease_active(lease)) {
            return Err(ErrorCause::Rejected(Rejection::TurnRunning).into());
        }

        // Only the default conversation begins with its first message. Any other has just been
        // deleted.
        if seen_lease.is_none() && !self.is_default() {
            return Err(Error::not_found_because("the conversation has been deleted"));
        }

        let limit = self.toolbox.agent.history_turns.saturating_add(1);
        let mut earlier = Exchange::load(&self.contents_in(&transaction.db()), limit).await?;
        transaction.commit().await?;

        // The cards that the request answers must stay open until the answers have been matched.
        let mut changed = Vec::new();
        for exchange in &mut earlier {
            if approval::catch_up(exchange, &self.toolbox, |call| is_an_answer && call.is_waiting())
                .await?
            {
                changed.push(exchange.clone());
            }
        }

        let has_untrusted_output = earlier.iter().any(|turn| turn.has_untrusted_output);

        let mut closed_cards = Vec::new();
        let mut answers = Vec::new();
        let mut is_new = false;
        let mut files = CheckedFiles::default();
        let mut replaced_title = None;
        let mut exchange = match input {
            ChatInput::Answers(sent) => {
                let mut last = earlier.pop().ok_or(ErrorCause::Rejected(Rejection::NotWaiting))?;
                answers = self.apply_answers(&mut last, &sent).await?;

                let will_run = |call: &StoredCall| matches!(call.state, ToolCallState::NotRun);
                approval::catch_up(&mut last, &self.toolbox, will_run).await?;
                closed_cards = unconfirmed_cards(last.calls().filter(|call| !will_run(call)));
                last
            }
            ChatInput::Message(message) => {
                closed_cards.extend(
                    earlier.last().map(|last| unconfirmed_cards(last.calls())).unwrap_or_default(),
                );

                let replaces_last = replacement::replaces_last_turn(&message, &earlier)?;
                let replaced = earlier.pop_if(|_| replaces_last);
                replaced_title = replaced.as_ref().map(automatic_title);
                let replaced_files = replaced.as_ref().map_or(&[][..], |last| &last.attachments);
                files = self.check_files(&message.files, replaced_files, &access).await?;

                let mut exchange = if let Some(last) = replaced {
                    replacement::replace(last, message, &self.toolbox)
                } else {
                    let was_interrupted = seen_lease.as_ref().is_some_and(|lease| lease.until > 0);
                    changed.extend(
                        earlier.last_mut().and_then(|last| self.abandon(last, was_interrupted)),
                    );
                    is_new = true;

                    let mut exchange = Exchange::new(&message.text);
                    exchange.set_client_id(message.id.as_deref());
                    exchange
                };
                exchange.attachments.clone_from(&files.attached);
                exchange
            }
        };

        if has_untrusted_output || !exchange.attachments.is_empty() {
            exchange.mark_as_untrusted();
        }

        let is_first_message = !is_an_answer && earlier.is_empty();
        let title = (self.copilot.has_list && is_first_message)
            .then(|| AutomaticTitle { text: automatic_title(&exchange), replaces: replaced_title });

        let history = History::new(earlier, &mut exchange, &self.toolbox);
        Ok(PreparedTurn {
            seen_lease,
            access,
            history,
            exchange,
            files,
            title,
            is_new,
            changed,
            closed_cards,
            answers,
        })
    }

    /// Checks the files of a message against the limits and against what the turn's model accepts.
    async fn check_files(
        &self,
        sent: &[SentFile],
        replaced: &[AttachedFile],
        access: &ModelAccess,
    ) -> Result<CheckedFiles> {
        if !self.copilot.accepts_attachments {
            return Ok(CheckedFiles::default());
        }

        let db = self.reader();
        let contents = self.contents_in(&db);
        let mut replaced_files = Vec::new();
        for file in replaced {
            replaced_files.extend(contents.attachment(&file.id).await?);
        }

        let files = self.attachment_rules(&access.models).check(sent, replaced_files)?;
        if !files.added.is_empty() {
            files.check_room(contents.attachment_ids().await?.len())?;
        }
        Ok(files)
    }

    pub(super) fn attachment_rules(&self, models: &ModelChoice) -> AttachmentRules {
        AttachmentRules::new(models.current(), &self.toolbox.runtime.limits)
    }

    /// Takes the conversation's lease, starts the turn and returns its stream. The turn runs in a
    /// task of its own, so it continues even if the request is dropped.
    pub(super) async fn start(self, prepared: PreparedTurn) -> Result<Arc<TurnStream>> {
        let slot =
            self.copilot.has_list.then(|| self.running.take_slot(&self.default_id)).transpose()?;

        let (sender, receiver) = oneshot::channel();
        let runtime = self.toolbox.runtime.clone();
        let span = tracing::info_span!(target: "enact", "turn", agent = self.copilot.agent, request_id = %self.toolbox.request_id);
        let task = async move {
            let _slot = slot;
            let turn_id = match self.take_lease(&prepared).await {
                Ok(turn_id) => turn_id,
                Err(error) => return drop(sender.send(Err(error))),
            };

            let PreparedTurn { access, history, mut exchange, answers, files, .. } = prepared;
            drop(files);

            let answered = answers
                .iter()
                .filter_map(|(index, _)| Some(exchange.last_calls().get(*index)?.id.clone()))
                .collect();
            // A turn that begins with this request streams all of its steps, including those that
            // were carried over. A turn that continues after an answer has already streamed its
            // earlier steps.
            let earlier_steps = if answers.is_empty() { 0 } else { exchange.steps.len() };
            let guard = self.running.add(&self.owner.id, earlier_steps, answered);
            sender.send(Ok(guard.stream.clone())).ok();

            let stored = StoredTurn::new(
                &self.toolbox.runtime,
                self.owner.id,
                turn_id,
                guard.stream.clone(),
            );
            let turn = Turn::new(self.toolbox, access, history, exchange, Some(stored));
            stored_turn::run_and_release(turn, answers, &self.copilot, guard).await;
        };

        spawn_tracked(&runtime.tasks, task.instrument(span));
        receiver.await?
    }

    /// Takes the conversation's lease and stores the exchange in one transaction. Returns the id of
    /// the new turn.
    ///
    /// This commit also marks the user's answers as used. If several requests saw the same lease,
    /// only one of them can commit, so an answer cannot be used twice.
    async fn take_lease(&self, prepared: &PreparedTurn) -> Result<String> {
        let runtime = &self.toolbox.runtime;
        let lease = ConversationLease {
            turn: new_id("turn"),
            until: CONVERSATION_LEASE.expiry(runtime.clock.now()),
            stopping: false,
        };

        let transaction = Transaction::lazy(&runtime.database, Access::Write);
        let db = transaction.db();
        match store::take_lease(&db, &self.owner, prepared.seen_lease.as_ref(), &lease, self.now())
            .await
        {
            Ok(true) => {}
            Err(error) if !is_conflict(&error) => return Err(error.into()),
            _ => return Err(ErrorCause::Rejected(Rejection::TurnRunning).into()),
        }

        let contents = self.contents_in(&db);
        for changed in &prepared.changed {
            contents.update_exchange(&changed.id, &changed.to_json()?).await?;
        }
        for (request, was_declined) in &prepared.closed_cards {
            let declined_by = self.owner.user_key.clone().filter(|_| *was_declined);
            close_card(runtime, &db, *request, declined_by).await?;
        }

        let id = &prepared.exchange.id;
        let body = prepared.exchange.to_json()?;
        match prepared.is_new {
            true => contents.add_exchange(id, &body).await?,
            false => contents.update_exchange(id, &body).await?,
        }

        for id in &prepared.files.removed {
            contents.delete_attachment(id).await?;
        }
        for (id, file) in &prepared.files.added {
            contents.add_attachment(id, file).await?;
        }
        if let Some(title) = &prepared.title {
            self.apply_title(&db, title).await?;
        }

        transaction.commit().await?;
        Ok(lease.turn)
    }

    /// Ends the previous exchange when the user sends a new message. Returns a copy to store, or
    /// `None` if the exchange had already ended.
    fn abandon(&self, exchange: &mut Exchange, was_interrupted: bool) -> Option<Exchange> {
        let was_waiting = exchange.calls().any(StoredCall::is_waiting);
        for call in exchange.last_calls() {
            let result = self.toolbox.localizer.message("enact-model-not-confirmed");
            call.lapse(Status::Ended, result, self.now());
        }

        if was_interrupted {
            exchange.mark_as_interrupted();
        }
        (was_waiting || was_interrupted).then(|| exchange.clone())
    }
}
