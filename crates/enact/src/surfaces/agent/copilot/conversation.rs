//! One user's conversation with one agent, and the operations that start a turn in it, stop the
//! turn or delete the conversation.
//!
//! Starting a turn has two phases. [`Conversation::prepare_turn`] reads the conversation and checks
//! the request without changing anything. [`Conversation::start`] then takes the conversation's
//! lease, which fails if another request has changed the conversation in the meantime.

use std::sync::Arc;

use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::oneshot;
use tracing::Instrument;
use uuid::Uuid;

use super::Copilot;
use super::list::automatic_title;
use super::replacement;
use super::request::{ChatInput, SentFile};
use super::sent_files::{AttachmentRules, CheckedFiles};
use super::stored_turn::{self, CONVERSATION_LEASE, StoredTurn, TIME_TO_RENEW};
use super::turn_stream::{RunningTurns, TurnStream};
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::{Error, Result};
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::cx::Cx;
use crate::core::runtime::Runtime;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;
use crate::db::{Access, is_conflict};
use crate::features::approvals::{ApprovalStore, close_card};
use crate::features::conversations::ContentTables;
use crate::features::conversations::contents::Contents;
use crate::features::conversations::store::{self, ConversationLease, Owner};
use crate::surfaces::agent::attachments::AttachedFile;
use crate::surfaces::agent::exchange::{Exchange, StoredCall, ToolCallState, new_id};
use crate::surfaces::agent::history::History;
use crate::surfaces::agent::model_access::ModelAccess;
use crate::surfaces::agent::part::Status;
use crate::surfaces::agent::toolbox::Toolbox;
use crate::surfaces::agent::turn::{Answer, Turn};
use crate::surfaces::agent::{Agents, approval};

/// A conversation that the caller of the current request is allowed to use.
pub(super) struct Conversation<A: App> {
    pub(super) toolbox: Toolbox<A>,
    /// The caller's context, for the app's hooks.
    pub(super) cx: Cx<A>,
    pub(super) owner: Owner,
    /// The id of the caller's default conversation, which is also the id of their list of conversations.
    pub(super) default_id: String,
    pub(super) running: Arc<RunningTurns>,
    /// Whether the request has asked for the details of calls and turns.
    pub(super) with_details: bool,
    pub(super) copilot: Arc<Copilot<A>>,
}

/// A turn that has passed every check, but has not yet taken the conversation's lease.
pub(super) struct PreparedTurn {
    /// The lease as it was when the checks ran, or `None` if the conversation has no row yet.
    seen_lease: Option<ConversationLease>,
    access: ModelAccess,
    history: History,
    exchange: Exchange,
    files: CheckedFiles,
    /// The title to give the conversation if it has none, which only its first message does.
    title: Option<String>,
    /// Whether the exchange needs a new row, because it neither continues nor replaces a stored
    /// one.
    is_new: bool,
    /// The earlier exchanges that have changed, and still have to be stored. An exchange changes if
    /// its node died, if the user sent a new message instead of answering its waiting calls, or if
    /// one of its approval requests has been answered.
    changed: Vec<Exchange>,
    /// The approval requests of the cards that will not run, each with whether the user declined it.
    closed_cards: Vec<(Uuid, bool)>,
    /// The user's answers, each with the index of its call in the last step.
    answers: Vec<(usize, Answer)>,
}

impl<A: App> Conversation<A> {
    /// Checks that the caller may use the agent and the subject, and opens the caller's default
    /// conversation.
    ///
    /// `guest` is an anonymous caller's session id, and `subject` is the subject's id as it appears
    /// in the path.
    pub(super) async fn open(
        runtime: &Arc<Runtime<A>>,
        agents: &Agents<A>,
        copilot: &Arc<Copilot<A>>,
        caller: Caller<A>,
        guest: Option<&str>,
        subject: Option<&str>,
    ) -> Result<Self, CallError> {
        let (toolbox, cx) = Toolbox::open(runtime, agents, &copilot.agent, caller).await?;
        let mut toolbox = toolbox.with_user_present();

        // A GET request is normally restricted to Reads. Loading a transcript has to rebuild the
        // cards of waiting calls whatever their effect, which is safe because it makes only dry
        // runs.
        toolbox.caller.has_safe_method = false;

        let mut subject_record = None;
        if let Some(declared) = &copilot.subject {
            let found = async {
                let ids = subject.and_then(declared.parse).ok_or_else(Error::not_found)?;
                let key = ids.keys.keys().next().cloned().ok_or_else(Error::not_found)?;
                if ids.are_all_in_scope(&cx).await? {
                    Ok(((ids.source)().table, key))
                } else {
                    Err(Error::not_found())
                }
            };
            let (table, key) = found.await.map_err(|error| toolbox.to_call_error(error))?;

            toolbox.fixed.push((declared.parameter.to_owned(), key.clone()));
            let instruction =
                Sentence::built_in("enact-agent-subject").with("subject", declared.parameter);
            toolbox.instructions.push(toolbox.localizer.translate(&instruction));
            subject_record = Some((table, key));
        }

        let user_key = toolbox.caller.actor();
        let tenant_key = toolbox.tenant_key.clone();
        let identity = json!([user_key, guest, tenant_key, copilot.agent, subject_record]);
        let id = hex::encode(Sha256::digest(identity.to_string()));
        toolbox.attachments_in = copilot.accepts_attachments.then(|| id.clone());

        Ok(Self {
            toolbox,
            cx,
            default_id: id.clone(),
            owner: Owner { id, user_key, tenant_key },
            running: agents.running.clone(),
            with_details: false,
            copilot: copilot.clone(),
        })
    }

    /// Checks the user's message or answers against the stored conversation, and builds the turn to
    /// run. This changes nothing in the database.
    pub(super) async fn prepare_turn(&self, input: ChatInput) -> Result<PreparedTurn> {
        // An answer to a card needs no tokens, so its call can still run when the budget is used up.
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

        // Only the default conversation begins with its first message. Any other has just been deleted.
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

        let needs_a_title = self.copilot.has_list && is_new && earlier.is_empty();
        let title = needs_a_title.then(|| automatic_title(&exchange));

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

        let files = self.attachment_rules(access).check(sent, replaced)?;
        if !files.added.is_empty() {
            files.check_room(self.contents_in(&self.reader()).attachment_ids().await?.len())?;
        }
        Ok(files)
    }

    pub(super) fn attachment_rules(&self, access: &ModelAccess) -> AttachmentRules {
        AttachmentRules::new(access.models.current(), &self.toolbox.runtime.limits)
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

        runtime.tasks.spawn(task.instrument(span));
        receiver.await?
    }

    /// Asks the running turn to stop. A turn on this node is told directly, and a turn on another
    /// node finds the request in the database.
    pub(super) async fn stop(&self) -> Result<()> {
        let local_turn = self.running.get(&self.owner.id);
        if let Some(stream) = &local_turn {
            stream.stop.cancel();
        }

        let db = Db::autocommit(&self.toolbox.runtime.database, Access::Write);
        store::ask_to_stop(&db, &self.owner.id).await?;
        match local_turn {
            Some(_) => Ok(()),
            None => self.shorten_lease().await,
        }
    }

    /// Makes the lease of a turn on another node expire soon, unless that node renews it. A user
    /// therefore does not wait out the whole lease of a node that has died.
    pub(super) async fn shorten_lease(&self) -> Result<()> {
        let transaction = Transaction::lazy(&self.toolbox.runtime.database, Access::Write);
        let db = transaction.db();

        // The clock is read after the first query, which may have had to wait for the database.
        if let Some(lease) = store::find_lease(&db, &self.owner.id).await? {
            let soon = (self.toolbox.runtime.clock.now() + TIME_TO_RENEW).timestamp_millis();
            if lease.until > soon {
                store::set_lease_expiry(&db, &self.owner.id, &lease.turn, soon).await?;
            }
        }
        Ok(transaction.commit().await?)
    }

    /// Deletes the conversation. Fails if a turn is running in it.
    pub(super) async fn delete(&self) -> Result<()> {
        let transaction = Transaction::lazy(&self.toolbox.runtime.database, Access::Write);
        let db = transaction.db();
        let id = &self.owner.id;

        if ApprovalStore::exists(&self.toolbox.runtime) {
            // A conversation whose key has been lost can still be deleted.
            let bodies = match self.contents_in(&db).exchanges(1).await {
                Err(error) if error.is_a_refusal() => Vec::new(),
                bodies => bodies?,
            };
            for last in bodies.iter().filter_map(|body| Exchange::from_json(body).ok()) {
                for (request, _) in unconfirmed_cards(last.calls()) {
                    close_card(&self.toolbox.runtime, &db, request, None).await?;
                }
            }
        }

        let ContentTables(tables) = self.toolbox.runtime.state.require();
        let deleted = store::delete(&db, tables, id, store::not_leased_at(self.now())).await?;
        if !deleted && store::find_lease(&db, id).await?.is_some() {
            return Err(ErrorCause::Rejected(Rejection::TurnRunning).into());
        }
        Ok(transaction.commit().await?)
    }

    pub(super) fn is_default(&self) -> bool {
        self.owner.id == self.default_id
    }

    pub(super) fn reader(&self) -> Db<A::Db> {
        Db::autocommit(&self.toolbox.runtime.database, Access::Read)
    }

    pub(super) fn contents_in<'a>(&'a self, db: &'a Db<A::Db>) -> Contents<'a, A::Db> {
        Contents::of(&self.toolbox.runtime, db, &self.owner.id)
    }

    /// Returns whether `lease` has neither expired nor been released.
    pub(super) fn is_lease_active(&self, lease: &ConversationLease) -> bool {
        self.now() < lease.until
    }

    /// Returns the current time in milliseconds since the Unix epoch.
    pub(super) fn now(&self) -> i64 {
        self.toolbox.runtime.clock.now().timestamp_millis()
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
            self.list_in(&db).set_first_title(&self.owner.id, title).await?;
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

/// Returns the approval requests that are waiting for the user to confirm one of these calls, each
/// with whether the user has declined the call's card.
fn unconfirmed_cards<'a>(calls: impl Iterator<Item = &'a StoredCall>) -> Vec<(Uuid, bool)> {
    let with_cards = calls.filter(|call| !call.is_awaiting_approval());
    with_cards
        .filter_map(|call| Some((call.approval?.id, call.details.accepted == Some(false))))
        .collect()
}

/// Sends one message on behalf of the `testing` module, and returns the frames of the turn's
/// stream. It uses the agent's first copilot that has a subject if `subject` is given, and
/// otherwise the first that has none.
#[cfg(feature = "testing")]
pub(crate) async fn send_test_message<A: App>(
    actions: &crate::core::actions::Actions<A>,
    agent: &str,
    caller: Caller<A>,
    subject: Option<&str>,
    message: serde_json::Value,
) -> Result<Vec<String>> {
    use futures_util::StreamExt;

    let copilot =
        actions.agents().copilots.iter().find(|copilot| {
            copilot.agent == agent && copilot.subject.is_some() == subject.is_some()
        });
    let copilot = copilot
        .ok_or_else(|| Error::other(format!("no such copilot serves the agent `{agent}`")))?;

    let conversation =
        Conversation::open(&actions.runtime, actions.agents(), copilot, caller, None, subject)
            .await?;
    let body = [("messages".to_owned(), json!([message]))].into_iter().collect();
    let input = ChatInput::read(&body, copilot.max_characters, copilot.accepts_attachments)?;
    let prepared = conversation.prepare_turn(input).await?;
    Ok(conversation.start(prepared).await?.frames(false).collect().await)
}
