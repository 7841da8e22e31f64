//! Runs a turn that belongs to a stored conversation: renews its lease, saves its progress and ends
//! its stream.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::turn_stream::{StreamGuard, TurnStream};
use super::views::StoredTable;
use super::{Copilot, ending};
use crate::base::error::{Error, Result};
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::model_text::ModelText;
use crate::core::pipeline::CompletedCall;
use crate::core::runtime::{Runtime, catch_panics, log_failure};
use crate::db::Access;
use crate::db::handle::Db;
use crate::db::lease::LeaseTerms;
use crate::db::transaction::Transaction;
use crate::features::approvals::close_card;
use crate::features::conversations::contents::Contents;
use crate::features::conversations::store;
use crate::features::table::data::TableData;
use crate::surfaces::agent::exchange::{Exchange, StoredCall, ToolCallState};
use crate::surfaces::agent::failure::Failure;
use crate::surfaces::agent::part::Part;
use crate::surfaces::agent::toolbox::Toolbox;
use crate::surfaces::agent::turn::{Answer, Turn};

/// The timing of the lease that a running turn has on its conversation, which keeps other turns
/// out. The interval is short because each renewal also checks whether another node has received a
/// request to stop the turn.
pub(super) const CONVERSATION_LEASE: LeaseTerms = LeaseTerms {
    subject: "a conversation",
    duration: Duration::from_secs(30),
    renew_every: Duration::from_secs(2),
};
/// The time that a node gets to show that it is alive, by renewing a lease that another node has
/// shortened. It covers three renewals.
pub(super) const TIME_TO_RENEW: Duration = Duration::from_secs(6);
/// The maximum number of tables that the user is shown in one stream.
const MAX_TABLES: usize = 10;
/// The length to which each text value is shortened in the excerpt of a table that the model reads.
const MAX_EXCERPT_CHARACTERS: usize = 80;

/// Connects a running [`Turn`] to its conversation in the database and to its stream.
pub(in crate::surfaces::agent) struct StoredTurn<A: App> {
    lease: TurnLease<A>,
    /// The tables to store with the next save, each as its call's id and its JSON.
    unsaved_tables: Vec<(String, String)>,
    tables_shown: usize,
}

/// A turn's lease on its conversation. It is cloned so that the lease can be renewed while the
/// running turn is borrowed.
struct TurnLease<A: App> {
    runtime: Arc<Runtime<A>>,
    /// The conversation's id.
    conversation: String,
    /// The id of the turn that owns the lease.
    turn: String,
    stream: Arc<TurnStream>,
}

/// Runs a turn that has taken its conversation's lease until the turn finishes, fails or has to
/// wait for the user. Then releases the lease, and sends the last parts of the stream.
pub(super) async fn run_and_release<A: App>(
    mut turn: Turn<A>,
    answers: Vec<(usize, Answer)>,
    copilot: &Copilot<A>,
    guard: StreamGuard,
) {
    let Some(lease) = turn.stored.as_ref().map(|stored| stored.lease.clone()) else { return };
    turn.send(Part::Start { message_id: turn.exchange.id.clone() });
    if answers.is_empty() {
        turn.send_carried_over_rows();
    }

    let result = tokio::select! {
        result = catch_panics(turn.run(answers)) => result,
        never = lease.keep_renewing() => match never {},
    };
    if result.is_err() || turn.was_stopped() {
        turn.cancel_waiting_calls();
    }

    turn.exchange.failed = result.is_err();
    turn.exchange.failure = result.as_ref().err().map(Failure::of).unwrap_or_default();
    turn.exchange.stopped = turn.was_stopped();

    // The user's next request may arrive as soon as the last part has been sent, so the lease is
    // released first, by setting its expiry to 0.
    let saved = match &mut turn.stored {
        Some(stored) => stored.save_with_expiry(&turn.exchange, 0).await,
        None => Ok(()),
    };
    let ended = result.and(saved).map_err(|error| turn.toolbox.to_call_error(error));

    let is_waiting = ended.is_ok() && !turn.questions.is_empty();
    if is_waiting {
        let waiting_calls = turn.exchange.calls().filter(|call| call.is_waiting());
        for (call, question) in waiting_calls.zip(&turn.questions) {
            Part::approval_request(call)
                .iter()
                .chain([question])
                .for_each(|part| guard.stream.send(part));
        }
        turn.send(Part::FinishStep);
    }

    // Nothing is stored from here on, so the exchange can be changed for display.
    turn.exchange.failed = ended.is_err();
    send_ending(&mut turn);

    for hook in &copilot.after_turn {
        let running_hook = pin!(async { hook(turn.toolbox.caller.clone()).await });
        match turn.toolbox.runtime.with_call_deadline(running_hook).await {
            Ok(parts) => parts.into_iter().for_each(|part| turn.send(Part::Custom(part))),
            Err(error) => log_failure(&error, turn.toolbox.request_id),
        }
    }

    turn.send(match ended {
        Ok(()) => Part::finish(is_waiting),
        Err(_) => ending::error(&turn.exchange, &turn.toolbox),
    });
}

/// Ends the status row of any call that a failure has cut off, and says why the turn did not finish.
fn send_ending<A: App>(turn: &mut Turn<A>) {
    // The user has been shown no row for a call that has not started, unless they answered it.
    let is_shown_as_open = |call: &&StoredCall| match call.state {
        ToolCallState::Running => true,
        ToolCallState::NotRun => call.details.accepted.is_some(),
        ToolCallState::Waiting { .. } | ToolCallState::Ended(_) => false,
    };
    let cut_off: Vec<String> =
        turn.exchange.calls().filter(is_shown_as_open).map(|call| call.id.clone()).collect();

    ending::close_open_calls(&mut turn.exchange, &turn.toolbox);
    for call in turn.exchange.calls().filter(|call| cut_off.contains(&call.id)) {
        turn.send_status_row(call);
    }

    if let Some(notice) = ending::notice(&turn.exchange, &turn.toolbox) {
        turn.send(notice);
    }
}

impl<A: App> StoredTurn<A> {
    pub(super) fn new(
        runtime: &Arc<Runtime<A>>,
        conversation: String,
        turn: String,
        stream: Arc<TurnStream>,
    ) -> Self {
        let lease = TurnLease { runtime: runtime.clone(), conversation, turn, stream };
        Self { lease, unsaved_tables: Vec::new(), tables_shown: 0 }
    }

    pub(in crate::surfaces::agent) fn stream(&self) -> Arc<TurnStream> {
        self.lease.stream.clone()
    }

    pub(in crate::surfaces::agent) fn stop_token(&self) -> CancellationToken {
        self.lease.stream.stop.clone()
    }

    /// Loads the newest `limit` turns of the conversation, oldest first.
    pub(in crate::surfaces::agent) async fn exchanges(
        &self,
        limit: usize,
    ) -> Result<Vec<Exchange>> {
        let TurnLease { runtime, conversation, .. } = &self.lease;
        let db = Db::autocommit(&runtime.database, Access::Read);
        Exchange::load(&Contents::of(runtime, &db, conversation), limit).await
    }

    /// Stores the exchange and extends the lease. Fails if this turn has lost the lease.
    pub(in crate::surfaces::agent) async fn save(&mut self, exchange: &Exchange) -> Result<()> {
        let expiry = CONVERSATION_LEASE.expiry(self.lease.runtime.clock.now());
        self.save_with_expiry(exchange, expiry).await
    }

    /// Prepares to show the table that a completed call returned, and queues the table for the next
    /// save.
    ///
    /// Returns the part to send to the user, and the excerpt that the model reads in place of the
    /// full result. Returns `None` if the output is not a table, or if the stream has reached
    /// [`MAX_TABLES`].
    pub(in crate::surfaces::agent) fn prepare_table(
        &mut self,
        toolbox: &Toolbox<A>,
        entry: &CatalogEntry<A>,
        call: &StoredCall,
        done: &CompletedCall,
        had_a_form: bool,
    ) -> Result<Option<(Part, String)>> {
        if !entry.output.is_table() || self.tables_shown == MAX_TABLES {
            return Ok(None);
        }

        let table = StoredTable::new(toolbox, entry, call, done, had_a_form);
        let data = TableData::from_json(&done.json)?;

        let limits = &toolbox.runtime.limits;
        let excerpt = data.excerpt(limits.table_rows_for_models, MAX_EXCERPT_CHARACTERS);
        let excerpt = serde_json::to_string(&excerpt)?;
        let message = Sentence::built_in("enact-model-shown").with("rows", data.rows.len());
        let messages = [message].into_iter().chain(data.warning_for_models());
        let message = Vec::from_iter(messages.map(|it| toolbox.localizer.translate(&it))).join(" ");
        let model_text = ModelText::with_data(message, &excerpt, &toolbox.localizer, limits);

        // A model that followed the cursor would skip the rows that only the user has seen.
        let model_text = match data.rows.len() <= limits.table_rows_for_models {
            true => model_text.with_remarks_on(done),
            false if done.is_paged && data.is_paged_by_limit() => {
                let advice = Sentence::built_in("enact-model-first-rows");
                let advice = advice.with("rows", limits.table_rows_for_models);
                model_text
                    .with_remarks_on_arguments(done)
                    .with_remark(&toolbox.localizer.translate(&advice))
            }
            false => model_text.with_remarks_on_arguments(done),
        };

        self.unsaved_tables.push((call.id.clone(), serde_json::to_string(&table)?));
        self.tables_shown += 1;
        Ok(Some((table.part(toolbox, entry, false)?, model_text.text)))
    }

    /// Stores the exchange and any new tables, and sets the lease's expiry to `until`, in one
    /// transaction. An `until` of 0 releases the lease. Otherwise this also stops the turn if a
    /// stop has been requested.
    async fn save_with_expiry(&mut self, exchange: &Exchange, until: i64) -> Result<()> {
        let TurnLease { runtime, conversation, turn, stream } = &self.lease;
        let transaction = Transaction::lazy(&runtime.database, Access::Write);
        let db = transaction.db();
        if !store::set_lease_expiry(&db, conversation, turn, until).await? {
            return Err(Error::other("the turn has lost its conversation"));
        }

        let contents = Contents::of(runtime, &db, conversation);
        contents.update_exchange(&exchange.id, &exchange.to_json()?).await?;
        for (name, body) in &self.unsaved_tables {
            contents.add_view(name, body).await?;
        }

        // The turn is over, so nobody will run the calls whose cards it has given up.
        if until == 0 {
            for request in exchange
                .calls()
                .filter(|call| call.has_no_open_card())
                .filter_map(|call| call.approval)
            {
                close_card(runtime, &db, request.id, None).await?;
            }
        }

        if until > 0
            && store::find_lease(&db, conversation).await?.is_some_and(|lease| lease.stopping)
        {
            stream.stop.cancel();
        }
        transaction.commit().await?;
        self.unsaved_tables.clear();
        Ok(())
    }
}

impl<A: App> TurnLease<A> {
    /// Renews the lease until this future is dropped.
    async fn keep_renewing(&self) -> Infallible {
        let Runtime { database, clock, .. } = &*self.runtime;
        CONVERSATION_LEASE.keep_renewing(database, clock, |db, expiry| self.renew(db, expiry)).await
    }

    /// Stops the turn if it has lost its lease or has been asked to stop, and extends the lease.
    async fn renew(&self, writer: Db<A::Db>, expiry: i64) -> sqlx::Result<()> {
        let Self { runtime, conversation, turn, stream } = self;

        let current =
            store::find_lease(&Db::autocommit(&runtime.database, Access::Read), conversation)
                .await?;
        let current = current.filter(|lease| lease.turn == *turn);
        if current.as_ref().is_none_or(|lease| lease.stopping) {
            stream.stop.cancel();
        }

        // To save writes, the lease is extended only after a third of it has passed.
        let threshold =
            (runtime.clock.now() + CONVERSATION_LEASE.duration * 2 / 3).timestamp_millis();
        if current.is_some_and(|lease| lease.until < threshold) {
            store::set_lease_expiry(&writer, conversation, turn, expiry).await?;
        }
        Ok(())
    }
}

impl<A: App> Clone for TurnLease<A> {
    fn clone(&self) -> Self {
        Self {
            runtime: self.runtime.clone(),
            conversation: self.conversation.clone(),
            turn: self.turn.clone(),
            stream: self.stream.clone(),
        }
    }
}
