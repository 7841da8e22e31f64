//! Runs one turn of an agent as a job, and pauses the turn while a call waits for approval.

use super::approval;
use super::exchange::Exchange;
use super::toolbox::Toolbox;
use super::turn::Turn;
use crate::base::error::Result;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::features::approvals::queue_until_answered;
use crate::features::jobs::{JobKind, Queueing, RunningJob};

impl<A: App> Actions<A> {
    /// Queues a job that sends the message `words` to the named agent, and runs the turn in the
    /// same way as [`prompt`](Self::prompt).
    ///
    /// The model's reply is discarded. A job that fails is not retried automatically, because the
    /// turn's tool calls would run a second time.
    ///
    /// Unlike `prompt`, a queued turn can wait. If one of its calls is stored in an
    /// [approval request](crate::approval), the turn pauses without occupying a worker. It continues
    /// when the request has ended, and the model then reads the call's outcome.
    /// [`Agent::request_approvals`](super::Agent::request_approvals) lets such a turn use the tools
    /// that need the user's confirmation.
    ///
    /// # Errors
    ///
    /// Awaiting the returned value fails if the app has no agent with this name, if the caller does
    /// not pass the grant check or the membership check for a Read, or if the job cannot be stored.
    /// [`Queueing`] lists the errors that apply to every job.
    pub fn queue_prompt(&self, agent: &str, caller: Caller<A>, words: &str) -> Queueing<'_, A> {
        let name = self.agents().expect(agent).map(|_| agent.to_owned());
        new_turn_job().queue(self, caller, name, words.into())
    }
}

/// Returns the kind of job that starts a turn. Such a job has the agent's name as its name, and the
/// user's message as its payload.
pub(super) fn new_turn_job<A: App>() -> JobKind<A> {
    JobKind {
        id: "turn",
        description: "an agent's turn",
        can_run: |actions, agent| actions.agents().named(agent).is_some(),
        is_safe_to_repeat: false,
        run: |actions, job| {
            Box::pin(async move {
                let message: String = serde_json::from_value(job.payload.clone())?;
                run_until_it_pauses(actions, job, Exchange::new(&message)).await
            })
        },
    }
}

/// Returns the kind of job that continues a paused turn. Its payload is the turn's record so far.
pub(super) fn paused_turn_job<A: App>() -> JobKind<A> {
    JobKind {
        id: "paused turn",
        run: |actions, job| {
            Box::pin(async move {
                let record: String = serde_json::from_value(job.payload.clone())?;
                run_until_it_pauses(actions, job, Exchange::from_json(&record)?).await
            })
        },
        ..new_turn_job()
    }
}

/// Runs the turn until it ends or one of its calls waits for approval. In the second case, this
/// queues the rest of the turn.
async fn run_until_it_pauses<A: App>(
    actions: &Actions<A>,
    job: RunningJob<'_, A>,
    mut exchange: Exchange,
) -> Result<()> {
    let (toolbox, cx) =
        Toolbox::open(&actions.runtime, actions.agents(), job.name, job.caller).await?;
    let toolbox = toolbox.in_the_background();
    approval::catch_up(&mut exchange, &toolbox, |_| false).await?;

    if exchange.awaited_request().is_none() {
        let mut turn = Turn::without_conversation(toolbox, &cx, exchange).await?;
        turn.run_in_the_background().await.map_err(|error| turn.toolbox.to_call_error(error))?;
        exchange = turn.exchange;
    }

    let Some(request) = exchange.awaited_request() else { return Ok(()) };
    let record = exchange.to_json()?;
    let rest = |db| paused_turn_job().queue_in(&cx, db, job.name, record.into()).on(job.queue);
    queue_until_answered(&actions.runtime, request, rest).await
}
