//! One user's conversation with one agent, and the operations that open it, stop its turn or delete
//! it.

use std::sync::Arc;

use serde_json::json;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::Copilot;
use super::stored_turn::TIME_TO_RENEW;
use super::turn_stream::RunningTurns;
use crate::base::error::call_error::{CallError, ErrorCause, Rejection};
use crate::base::error::{Error, Result};
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::cx::Cx;
use crate::core::runtime::Runtime;
use crate::db::Access;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;
use crate::features::approvals::{ApprovalStore, close_card};
use crate::features::conversations::content_tables;
use crate::features::conversations::contents::Contents;
use crate::features::conversations::store::{self, ConversationLease, Owner};
use crate::surfaces::agent::Agents;
use crate::surfaces::agent::exchange::{Exchange, StoredCall};
use crate::surfaces::agent::toolbox::Toolbox;

/// A conversation that the caller of the current request is allowed to use.
pub(super) struct Conversation<A: App> {
    pub(super) toolbox: Toolbox<A>,
    /// The caller's context, for the app's hooks.
    pub(super) cx: Cx<A>,
    pub(super) owner: Owner,
    /// The id of the caller's default conversation, which is also the id of their list of
    /// conversations.
    pub(super) default_id: String,
    pub(super) running: Arc<RunningTurns>,
    /// Whether the request has asked for the details of calls and turns.
    pub(super) with_details: bool,
    pub(super) copilot: Arc<Copilot<A>>,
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
        let tables = content_tables(&self.reader()).await?;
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
}

/// Returns the approval requests that are waiting for the user to confirm one of these calls, each
/// with whether the user has declined the call's card.
pub(super) fn unconfirmed_cards<'a>(
    calls: impl Iterator<Item = &'a StoredCall>,
) -> Vec<(Uuid, bool)> {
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

    use super::request::ChatInput;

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
