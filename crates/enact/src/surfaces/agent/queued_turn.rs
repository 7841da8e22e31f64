//! Runs one turn of an agent as a job.

use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::features::jobs::{JobKind, Queueing};

impl<A: App> Actions<A> {
    /// Queues one turn of an agent, as [`prompt`](Self::prompt) runs it. Its words go nowhere, and
    /// since its calls would run twice, it is not tried again by itself.
    pub fn queue_prompt(&self, agent: &str, caller: Caller<A>, words: &str) -> Queueing<'_, A> {
        let name = self.agents().expect(agent).map(|_| agent.to_owned());
        job_kind().queue(self, caller, name, words.into())
    }
}

/// A job of this kind has the agent's name as its name, and the prompt as its payload.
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
