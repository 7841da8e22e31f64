//! One person's conversation with one agent, and how a turn comes to hold it.

use std::sync::Arc;

use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::oneshot;
use tracing::Instrument;

use super::Copilot;
use super::live::{Live, Running};
use super::replacement;
use super::request::{ChatInput, SentAnswer};
use super::stored_turn::{self, CONVERSATION_LEASE, StoredTurn};
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::{Error, Result};
use crate::base::text::control_characters::is_control_or_bidi;
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::runtime::Runtime;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;
use crate::db::{Access, is_conflict};
use crate::features::conversations::store::{self, ConversationLease, Owner};
use crate::features::forms::{self, Filled};
use crate::surfaces::agent::Agents;
use crate::surfaces::agent::exchange::{Ending, Exchange, Pause, State, StoredCall, new_id};
use crate::surfaces::agent::history::History;
use crate::surfaces::agent::part::Status;
use crate::surfaces::agent::toolbox::Toolbox;
use crate::surfaces::agent::turn::{Answer, Turn};

pub(super) struct Conversation<A: App> {
    pub(super) toolbox: Toolbox<A>,
    pub(super) owner: Owner,
    pub(super) running: Arc<Running>,
    copilot: Arc<Copilot<A>>,
}

/// A turn that has passed every check, and has yet to take the conversation.
pub(super) struct Ready {
    seen: Option<ConversationLease>,
    history: History,
    exchange: Exchange,
    /// The exchange has no row yet, because it neither continues nor replaces a stored one.
    is_new: bool,
    /// An earlier exchange whose waiting calls are settled by this one.
    settled: Option<Exchange>,
    answers: Vec<(usize, Answer)>,
}

impl<A: App> Conversation<A> {
    /// `guest` is the id of a guest's session, and `subject` the subject's key as the path has it.
    pub(super) async fn open(
        runtime: &Arc<Runtime<A>>,
        agents: &Agents<A>,
        copilot: &Arc<Copilot<A>>,
        caller: Caller<A>,
        guest: Option<&str>,
        subject: Option<&str>,
    ) -> Result<Self, CallError> {
        let (toolbox, cx) = Toolbox::open(runtime, agents, &copilot.agent, caller).await?;
        let mut toolbox = toolbox.in_a_conversation();
        // A reload only rehearses its waiting calls, whatever their effects.
        toolbox.caller.reads_only = false;
        let mut about = None;
        if let Some(declared) = &copilot.subject {
            let found = async {
                let seen = subject.and_then(declared.parse).ok_or_else(Error::not_found)?;
                let key = seen.keys.keys().next().cloned().ok_or_else(Error::not_found)?;
                if seen.are_all_in_scope(&cx).await? {
                    Ok(((seen.source)().table, key))
                } else {
                    Err(Error::not_found())
                }
            };
            let (table, key) = found.await.map_err(|error| toolbox.error(error))?;
            toolbox.fixed.push((declared.parameter.to_owned(), key.clone()));
            let told =
                Sentence::built_in("enact-agent-subject").with("subject", declared.parameter);
            toolbox.instructions.push(toolbox.localizer.translate(&told));
            about = Some((table, key));
        }
        let (user_key, tenant_key) = (toolbox.caller.actor(), toolbox.tenant_key.clone());
        let id = hex::encode(Sha256::digest(
            json!([user_key, guest, tenant_key, copilot.agent, about]).to_string(),
        ));
        let owner = Owner { id, user_key, tenant_key };
        Ok(Self { toolbox, owner, running: agents.running.clone(), copilot: copilot.clone() })
    }

    /// Checks what was said against the conversation as it stands, and changes nothing.
    pub(super) async fn check(&self, said: ChatInput) -> Result<Ready> {
        let (agent, transaction) =
            (&self.toolbox.agent, Transaction::lazy(&self.toolbox.runtime.database, Access::Read));
        // The hold is read first. If anything changes after that, so has the hold, and taking it fails.
        let seen = store::hold(&transaction.db(), &self.owner.id).await?;
        if seen.as_ref().is_some_and(|hold| self.is_held(hold)) {
            return Err(ErrorCause::Rejected(Rejection::TurnRunning).into());
        }
        let bodies = store::exchanges(
            &transaction.db(),
            &self.owner.id,
            agent.history_turns.saturating_add(1),
        )
        .await?;
        transaction.commit().await?;
        let mut earlier: Vec<Exchange> =
            bodies.iter().map(|body| Exchange::read(body)).collect::<Result<_>>()?;

        let (mut settled, mut answers, mut is_new) = (None, Vec::new(), false);
        let exchange = match said {
            ChatInput::Answers(sent) => {
                let mut last = earlier.pop().ok_or(ErrorCause::Rejected(Rejection::NotWaiting))?;
                answers = self.answers(&mut last, &sent).await?;
                last
            }
            ChatInput::Message(message) => {
                let replaces_last = replacement::replaces_last_turn(&message, &earlier)?;
                if let Some(last) = earlier.pop_if(|_| replaces_last) {
                    replacement::replace(last, message, &self.toolbox)
                } else {
                    let waiting =
                        earlier.last_mut().filter(|last| last.calls().any(StoredCall::is_waiting));
                    settled = waiting.map(|last| self.settle(last).clone());
                    is_new = true;

                    let mut exchange = Exchange::new(&message.text);
                    exchange.set_client_id(message.id.as_deref());
                    exchange
                }
            }
        };

        let history = History::new(earlier, &exchange, &self.toolbox);
        Ok(Ready { seen, history, exchange, is_new, settled, answers })
    }

    /// Takes the conversation and runs the turn, in a task that no request can cut short.
    pub(super) async fn start(self, ready: Ready) -> Result<Arc<Live>> {
        let (tell, told) = oneshot::channel();
        let runtime = self.toolbox.runtime.clone();
        let span = tracing::info_span!(target: "enact", "turn", agent = self.copilot.agent, request_id = %self.toolbox.request_id);
        let task = async move {
            let turn = match self.take(&ready).await {
                Ok(turn) => turn,
                Err(error) => return drop(tell.send(Err(error))),
            };
            let Ready { history, mut exchange, answers, .. } = ready;
            let answered = answers
                .iter()
                .filter_map(|(place, _)| Some(exchange.last_calls().get(*place)?.id.clone()))
                .collect();
            // A turn that begins here streams all that it has, even if it has carried steps over.
            let earlier_steps = if answers.is_empty() { 0 } else { exchange.steps.len() };
            let listed = self.running.add(&self.owner.id, earlier_steps, answered);
            tell.send(Ok(listed.live.clone())).ok();
            let stage =
                StoredTurn::new(&self.toolbox.runtime, self.owner.id, turn, listed.live.clone());
            stored_turn::play(
                Turn::new(self.toolbox, history, exchange, Some(stage)),
                answers,
                &self.copilot,
                listed,
            )
            .await;
        };
        runtime.tasks.spawn(task.instrument(span));
        told.await?
    }

    pub(super) async fn stop(&self) -> Result<()> {
        self.running.get(&self.owner.id).iter().for_each(|live| live.stop.cancel());
        Ok(store::ask_to_stop(
            &Db::autocommit(&self.toolbox.runtime.database, Access::Write),
            &self.owner.id,
        )
        .await?)
    }

    pub(super) async fn delete(&self) -> Result<()> {
        let transaction = Transaction::lazy(&self.toolbox.runtime.database, Access::Write);
        let (db, id) = (transaction.db(), &self.owner.id);
        let deleted = store::delete(&db, id, store::free_at(self.now())).await?;
        if !deleted && store::hold(&db, id).await?.is_some() {
            return Err(ErrorCause::Rejected(Rejection::TurnRunning).into());
        }
        Ok(transaction.commit().await?)
    }

    pub(super) fn is_held(&self, hold: &ConversationLease) -> bool {
        self.now() < hold.until
    }

    pub(super) fn now(&self) -> i64 {
        self.toolbox.runtime.clock.now().timestamp_millis()
    }

    /// The commit that spends the answers. Of requests that saw the same hold, only one makes it.
    async fn take(&self, ready: &Ready) -> Result<String> {
        let runtime = &self.toolbox.runtime;
        let hold = ConversationLease {
            turn: new_id("turn"),
            until: CONVERSATION_LEASE.expiry(runtime.clock.now()),
            stopping: false,
        };
        let transaction = Transaction::lazy(&runtime.database, Access::Write);
        let db = transaction.db();
        match store::take(&db, &self.owner, ready.seen.as_ref(), &hold, self.now()).await {
            Ok(true) => {}
            Err(error) if !is_conflict(&error) => return Err(error.into()),
            _ => return Err(ErrorCause::Rejected(Rejection::TurnRunning).into()),
        }
        if let Some(settled) = &ready.settled {
            store::change_exchange(&db, &settled.id, settled.body()?).await?;
        }
        let (id, body) = (&ready.exchange.id, ready.exchange.body()?);
        match ready.is_new {
            true => store::add_exchange(&db, &self.owner.id, id, body).await?,
            false => store::change_exchange(&db, id, body).await?,
        }
        transaction.commit().await?;
        Ok(hold.turn)
    }

    fn settle<'e>(&self, exchange: &'e mut Exchange) -> &'e Exchange {
        for call in exchange.last_calls().iter_mut().filter(|call| call.is_waiting()) {
            call.state = State::Ended(Ending::new(
                Status::Ended,
                self.toolbox.localizer.message("enact-model-not-confirmed"),
            ));
        }
        exchange
    }

    /// Gives every waiting call its answer, and leaves none waiting.
    async fn answers(
        &self,
        exchange: &mut Exchange,
        sent: &[SentAnswer],
    ) -> Result<Vec<(usize, Answer)>> {
        let (mut answers, mut any_was_sent) = (Vec::new(), false);
        for (place, call) in exchange.last_calls().iter_mut().enumerate() {
            let State::Waiting { until, on } = &call.state else { continue };
            let sent =
                sent.iter().find(|answer| answer.id == call.id).filter(|_| self.now() < *until);
            any_was_sent |= sent.is_some();
            let answer = match (on, sent.filter(|sent| sent.approved)) {
                (Pause::Card(digest), Some(_)) => Answer::Confirmed(digest.clone()),
                (Pause::Form(form), Some(sent))
                    if let Some(values) = forms::accepted(&sent.elicitation)
                        && let Some(entry) = self.toolbox.runtime.catalog.named(&call.name) =>
                {
                    let arguments =
                        self.toolbox.arguments(&call.arguments).map_err(ErrorCause::Unreadable)?;
                    match self.toolbox.attempt(entry).fill(form, arguments, values).await? {
                        Filled::Complete(arguments) => {
                            Answer::Filled { fields: form.filled_in(&arguments), arguments }
                        }
                        Filled::Invalid { error, .. } => return Err(error.into()),
                        Filled::Refused(error) => {
                            call.state =
                                State::Ended(self.toolbox.ending(&forms::redact(Err(error))));
                            answers.push((place, Answer::Declined));
                            continue;
                        }
                    }
                }
                _ => Answer::Declined,
            };
            call.state = match answer {
                Answer::Declined => {
                    State::Ended(self.declined(sent.and_then(|sent| sent.reason.as_deref())))
                }
                _ => State::NotRun,
            };
            answers.push((place, answer));
        }
        if any_was_sent {
            Ok(answers)
        } else {
            Err(ErrorCause::Rejected(Rejection::NotWaiting).into())
        }
    }

    fn declined(&self, reason: Option<&str>) -> Ending {
        let sentence = match reason {
            Some(reason) => Sentence::built_in("enact-model-declined-because")
                .with("reason", json!(reason.replace(is_control_or_bidi, " "))),
            None => Sentence::built_in("enact-model-declined"),
        };
        Ending::new(Status::Declined, self.toolbox.localizer.translate(&sentence))
    }
}

/// For the testing kit: the frames of one request to the agent's first copilot.
#[cfg(feature = "testing")]
pub(crate) async fn converse<A: App>(
    actions: &crate::core::actions::Actions<A>,
    agent: &str,
    caller: Caller<A>,
    subject: Option<&str>,
    message: serde_json::Value,
) -> Result<Vec<String>> {
    use futures_util::StreamExt;

    let copilot = actions
        .agents()
        .copilots
        .iter()
        .find(|it| it.agent == agent && it.subject.is_some() == subject.is_some());
    let copilot = copilot
        .ok_or_else(|| Error::other(format!("no such copilot serves the agent `{agent}`")))?;
    let conversation =
        Conversation::open(&actions.runtime, &actions.agents(), copilot, caller, None, subject)
            .await?;
    let body = [("messages".to_owned(), json!([message]))].into_iter().collect();
    let ready = conversation.check(ChatInput::read(&body, copilot.max_characters)?).await?;
    Ok(conversation.start(ready).await?.frames().collect().await)
}
