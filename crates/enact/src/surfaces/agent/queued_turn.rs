//! Runs one turn of an agent as a job.

use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::features::jobs::{JobKind, Queueing};

impl<A: App> Actions<A> {
    /// Queues a job that sends the message `words` to the named agent, and runs the turn in the
    /// same way as [`prompt`](Self::prompt).
    ///
    /// The model's reply is discarded. A job that fails is not retried automatically, because the
    /// turn's tool calls would run a second time.
    ///
    /// # Errors
    ///
    /// Awaiting the returned value fails if the app has no agent with this name, if the caller does
    /// not pass the grant check or the membership check for a Read, or if the job cannot be stored.
    /// [`Queueing`] lists the errors that apply to every job.
    pub fn queue_prompt(&self, agent: &str, caller: Caller<A>, words: &str) -> Queueing<'_, A> {
        let name = self.agents().expect(agent).map(|_| agent.to_owned());
        job_kind().queue(self, caller, name, words.into())
    }
}

/// Returns the kind of job that runs a turn. Such a job has the agent's name as its name, and the
/// user's message as its payload.
pub(super) fn job_kind<A: App>() -> JobKind<A> {
    JobKind {
        id: "turn",
        description: "an agent's turn",
        can_run: |actions, agent| actions.agents().named(agent).is_some(),
        run: |actions, agent, caller, payload| {
            Box::pin(async move {
                let prompt: String = serde_json::from_value(payload)?;
                actions.prompt(agent, caller, &prompt).await?;
                Ok(())
            })
        },
    }
}
