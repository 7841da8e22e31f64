//! Jobs that run something other than an action, such as one turn of an agent.
//!
//! The module that owns such work registers a [`JobKind`], so the queue does not need to know about
//! that module.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::enqueue::Queueing;
use super::extension::JobsExtension;
use super::stored_job::Task;
use crate::base::error::Result;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::caller::Caller;
use crate::core::effect::EffectKind;

/// A kind of job that is not an action.
///
/// The queue cannot tell whether such work is safe to repeat, so it starts the job at most once. If
/// the job fails or its worker dies, the job is marked as dead. Queueing such a job needs the grant
/// to read, and the job cannot run as the system caller.
pub(crate) struct JobKind<A: App> {
    /// The kind's id. It is stored with each job, so it can never change. It must not be `action`.
    pub(crate) id: &'static str,
    /// What error messages call such a job, such as "an agent's turn".
    pub(crate) description: &'static str,
    /// Returns whether this node can run the job with this name. If it cannot, the job waits for
    /// another node.
    pub(crate) can_run: fn(&Actions<A>, &str) -> bool,
    pub(crate) run: Run<A>,
}

/// Runs a job, given its name, its caller and its payload.
type Run<A> = for<'a> fn(&'a Actions<A>, &'a str, Caller<A>, Value) -> BoxFuture<'a, Result<()>>;

impl<A: App> JobKind<A> {
    /// Lets the app's workers run jobs of this kind.
    pub(crate) fn register(self, builder: &mut Builder<A>) {
        builder.extensions.get_mut::<JobsExtension<A>>().kinds.push(self);
    }

    /// Prepares a job of this kind. If `name` is an error, awaiting the result returns that error.
    pub(crate) fn queue<'a>(
        &self,
        actions: &'a Actions<A>,
        caller: Caller<A>,
        name: Result<String>,
        payload: Value,
    ) -> Queueing<'a, A> {
        let task = Task::Other { kind: self.id.to_owned(), payload };
        let context = actions.queueing_context(caller, EffectKind::Read);
        Queueing::new(context, self.description, name.map(|name| (name, task)))
    }
}
