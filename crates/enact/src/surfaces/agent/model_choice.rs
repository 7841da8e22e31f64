//! [`ModelChoice`], a model together with the fallback models that answer when it is down.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use super::model::{DynModel, Model};

/// The model for one turn, and its fallbacks. An [`Agent::model_from`](super::Agent::model_from)
/// hook returns one to give a tenant a model of its own.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// use enact::agent::{Agent, ModelChoice};
/// use enact::{Caller, testing::ScriptedModel};
///
/// let app = start_with(|builder| {
///     let agent = Agent::<Notes>::new("helper", ScriptedModel::new()).model_from(async |cx| {
///         if !cx.user()?.verified {
///             return Ok(None);
///         }
///
///         // This model has no reply to give, so the fallback answers.
///         let broken = ScriptedModel::new();
///         let spare = ScriptedModel::new();
///         spare.says("Hello from the fallback.");
///         Ok(Some(ModelChoice::new(broken).fallback(spare)))
///     });
///     builder.agent(agent)
/// })
/// .await;
///
/// let turn = app.actions().prompt("helper", Caller::session(USER), "Say hello.").await?;
/// assert_eq!(turn.words(), "Hello from the fallback.");
/// # Ok(()) }
/// ```
#[doc(alias = "failover", alias = "byok")]
#[derive(Clone)]
#[must_use]
pub struct ModelChoice {
    /// The model that is asked next.
    current: Arc<dyn DynModel>,
    /// The other models, in the order in which they are asked.
    others: VecDeque<Arc<dyn DynModel>>,
}

impl ModelChoice {
    /// Chooses `model`, with no fallback.
    pub fn new(model: impl Model) -> Self {
        Self { current: Arc::new(model), others: VecDeque::new() }
    }

    /// Adds a model that answers when the earlier ones fail, by the rules of
    /// [`Agent::fallback`](super::Agent::fallback).
    pub fn fallback(mut self, model: impl Model) -> Self {
        self.others.push_back(Arc::new(model));
        self
    }

    pub(super) fn current(&self) -> &dyn DynModel {
        &*self.current
    }

    pub(super) fn count(&self) -> usize {
        1 + self.others.len()
    }

    /// Makes the next model the current one, and puts the current one last.
    pub(super) fn switch_to_next(&mut self) {
        if let Some(next) = self.others.pop_front() {
            self.others.push_back(std::mem::replace(&mut self.current, next));
        }
    }

    /// Returns each model by itself, without any fallback.
    #[cfg(feature = "cli")]
    pub(super) fn each(&self) -> impl Iterator<Item = Self> {
        let alone = |model: &Arc<_>| Self { current: Arc::clone(model), others: VecDeque::new() };
        [&self.current].into_iter().chain(&self.others).map(alone)
    }
}

impl fmt::Debug for ModelChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let models = [&self.current].into_iter().chain(&self.others);
        f.debug_list().entries(models.map(|model| model.name())).finish()
    }
}
