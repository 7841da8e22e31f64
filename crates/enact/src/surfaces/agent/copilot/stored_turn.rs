//! A turn in a stored conversation: its hold, its saving, and how it ends.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Copilot;
use super::live::{Listed, Live};
use super::views::KeptView;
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
use crate::features::conversations::store;
use crate::features::table::data::TableData;
use crate::surfaces::agent::exchange::{Exchange, StoredCall};
use crate::surfaces::agent::failure::Failure;
use crate::surfaces::agent::part::Part;
use crate::surfaces::agent::toolbox::Toolbox;
use crate::surfaces::agent::turn::{Answer, Turn};

/// A running turn has a lease on its conversation, which keeps other turns out. The interval is short
/// because the turn also learns then of a request to stop that another node has received.
pub(super) const CONVERSATION_LEASE: LeaseTerms = LeaseTerms {
    subject: "a conversation",
    duration: Duration::from_secs(30),
    renew_every: Duration::from_secs(2),
};
const MOST_TABLES: usize = 10;
const CHARACTERS_FOR_THE_MODEL: usize = 80;

pub(in crate::surfaces::agent) struct StoredTurn<A: App> {
    holder: Holder<A>,
    /// To be kept with the next save, each by its call's id.
    unsaved_views: Vec<(String, String)>,
    tables_shown: usize,
}

struct Holder<A: App> {
    runtime: Arc<Runtime<A>>,
    conversation: String,
    turn: String,
    live: Arc<Live>,
}

/// Runs a turn that has taken its conversation to its end, and gives the conversation back.
pub(super) async fn play<A: App>(
    mut turn: Turn<A>,
    answers: Vec<(usize, Answer)>,
    copilot: &Copilot<A>,
    listed: Listed,
) {
    let Some(holder) = turn.stage.as_ref().map(|stage| stage.holder.clone()) else { return };
    turn.show(Part::Start { message_id: turn.exchange.id.clone() });
    if answers.is_empty() {
        turn.show_carried_over_calls();
    }
    let ran = tokio::select! {
        ran = catch_panics(turn.run(answers)) => ran,
        never = holder.keep_renewing() => match never {},
    };
    if ran.is_err() || turn.was_stopped() {
        turn.withdraw_the_questions();
    }
    turn.exchange.failed = ran.is_err();
    turn.exchange.failure = ran.as_ref().err().map(Failure::of).unwrap_or_default();
    // The person's next request may follow the last part at once, so the hold ends before it.
    let saved = match &mut turn.stage {
        Some(stage) => stage.save_and_hold_until(&turn.exchange, 0).await,
        None => Ok(()),
    };
    let ended = ran.and(saved).map_err(|error| turn.toolbox.error(error));
    let is_waiting = ended.is_ok() && !turn.questions.is_empty();
    if is_waiting {
        for (call, question) in
            turn.exchange.calls().filter(|call| call.is_waiting()).zip(&turn.questions)
        {
            Part::approval_request(call)
                .iter()
                .chain([question])
                .for_each(|part| listed.live.send(part));
        }
        turn.show(Part::FinishStep);
    }
    for hook in &copilot.after_turn {
        let hooked = pin!(async { hook(turn.toolbox.caller.clone()).await });
        match turn.toolbox.runtime.with_call_deadline(hooked).await {
            Ok(parts) => parts.into_iter().for_each(|part| turn.show(Part::Own(part))),
            Err(error) => log_failure(&error, turn.toolbox.request_id),
        }
    }
    turn.show(match ended {
        Ok(()) => Part::finish(is_waiting),
        Err(_) => Part::failure(turn.exchange.failure, &turn.toolbox.localizer),
    });
}

impl<A: App> StoredTurn<A> {
    pub(super) fn new(
        runtime: &Arc<Runtime<A>>,
        conversation: String,
        turn: String,
        live: Arc<Live>,
    ) -> Self {
        let holder = Holder { runtime: runtime.clone(), conversation, turn, live };
        Self { holder, unsaved_views: Vec::new(), tables_shown: 0 }
    }

    pub(in crate::surfaces::agent) fn live(&self) -> Arc<Live> {
        self.holder.live.clone()
    }

    pub(in crate::surfaces::agent) fn stop(&self) -> CancellationToken {
        self.holder.live.stop.clone()
    }

    /// Fails if the conversation is no longer this turn's.
    pub(in crate::surfaces::agent) async fn save(&mut self, exchange: &Exchange) -> Result<()> {
        let expiry = CONVERSATION_LEASE.expiry(self.holder.runtime.clock.now());
        self.save_and_hold_until(exchange, expiry).await
    }

    /// For a table that the person gets to see: its part, and the short copy that the model reads.
    pub(in crate::surfaces::agent) fn view(
        &mut self,
        toolbox: &Toolbox<A>,
        entry: &CatalogEntry<A>,
        call: &StoredCall,
        done: &CompletedCall,
        had_a_form: bool,
    ) -> Result<Option<(Part, String)>> {
        if !entry.output.is_a_table() || self.tables_shown == MOST_TABLES {
            return Ok(None);
        }
        let (kept, data) =
            (KeptView::new(toolbox, entry, call, done, had_a_form), TableData::read(&done.json)?);
        let excerpt = serde_json::to_string(
            &data.excerpt(toolbox.runtime.limits.table_rows_for_models, CHARACTERS_FOR_THE_MODEL),
        )?;
        let sentence = toolbox
            .localizer
            .translate(&Sentence::built_in("enact-model-shown").with("rows", data.rows.len()));
        let short_copy =
            ModelText::found(sentence, &excerpt, &toolbox.localizer, &toolbox.runtime.limits).text;
        self.unsaved_views.push((call.id.clone(), serde_json::to_string(&kept)?));
        self.tables_shown += 1;
        Ok(Some((kept.part(toolbox, entry)?, short_copy)))
    }

    async fn save_and_hold_until(&mut self, exchange: &Exchange, until: i64) -> Result<()> {
        let Holder { runtime, conversation, turn, live } = &self.holder;
        let transaction = Transaction::lazy(&runtime.database, Access::Write);
        let db = transaction.db();
        if !store::hold_until(&db, conversation, turn, until).await? {
            return Err(Error::other("the turn has lost its conversation"));
        }
        store::change_exchange(&db, &exchange.id, exchange.body()?).await?;
        for (name, body) in &self.unsaved_views {
            store::add_view(&db, conversation, name, body.clone()).await?;
        }
        if until > 0 && store::hold(&db, conversation).await?.is_some_and(|hold| hold.stopping) {
            live.stop.cancel();
        }
        transaction.commit().await?;
        self.unsaved_views.clear();
        Ok(())
    }
}

impl<A: App> Holder<A> {
    /// Renews the lease until this future is dropped.
    async fn keep_renewing(&self) -> Infallible {
        let Runtime { database, clock, .. } = &*self.runtime;
        CONVERSATION_LEASE.keep_renewing(database, clock, |db, expiry| self.renew(db, expiry)).await
    }

    /// Stops the turn if it has lost its lease or has been asked to stop, and extends the lease.
    async fn renew(&self, writer: Db<A::Db>, expiry: i64) -> sqlx::Result<()> {
        let Self { runtime, conversation, turn, live } = self;

        let lease =
            store::hold(&Db::autocommit(&runtime.database, Access::Read), conversation).await?;
        let lease = lease.filter(|lease| lease.turn == *turn);
        if lease.as_ref().is_none_or(|lease| lease.stopping) {
            live.stop.cancel();
        }

        // To save writes, the lease is extended only after a third of it has passed.
        let threshold =
            (runtime.clock.now() + CONVERSATION_LEASE.duration * 2 / 3).timestamp_millis();
        if lease.is_some_and(|lease| lease.until < threshold) {
            store::hold_until(&writer, conversation, turn, expiry).await?;
        }
        Ok(())
    }
}

impl<A: App> Clone for Holder<A> {
    fn clone(&self) -> Self {
        Self {
            runtime: self.runtime.clone(),
            conversation: self.conversation.clone(),
            turn: self.turn.clone(),
            live: self.live.clone(),
        }
    }
}
