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
use crate::core::cx::Cx;
use crate::db::handle::Db;

/// A kind of job that is not an action.
///
/// Queueing such a job needs the grant to read, and the job cannot use `Queueing::as_system`.
pub(crate) struct JobKind<A: App> {
    /// The kind's id. It is stored with each job, so it can never change. It must not be `action`.
    pub(crate) id: &'static str,
    /// What error messages call such a job, such as "an agent's turn".
    pub(crate) description: &'static str,
    /// Returns whether this node can run the job with this name. If it cannot, the job waits for
    /// another node.
    pub(crate) can_run: fn(&Actions<A>, &str) -> bool,
    /// Whether a job that has failed, or whose worker has died, is tried again. Otherwise the queue
    /// starts the job at most once, and then marks it as dead.
    pub(crate) is_safe_to_repeat: bool,
    pub(crate) run: for<'a> fn(&'a Actions<A>, RunningJob<'a, A>) -> BoxFuture<'a, Result<()>>,
}

/// A job of a [`JobKind`] that a worker has started.
pub(crate) struct RunningJob<'a, A: App> {
    pub(crate) name: &'a str,
    pub(crate) queue: &'a str,
    pub(crate) caller: Caller<A>,
    pub(crate) payload: Value,
}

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
        let context = actions.queueing_context(caller, None);
        Queueing::new(context, self.description, name.map(|name| (name, task)))
    }

    /// Prepares a job of this kind that has the caller of `cx`, and whose row is written with `db`.
    pub(crate) fn queue_in(
        &self,
        cx: &Cx<A>,
        db: Db<A::Db>,
        name: &str,
        payload: Value,
    ) -> Queueing<'static, A> {
        let task = Task::Other { kind: self.id.to_owned(), payload };
        let context = std::future::ready(Ok((cx.with_db(db.duplicate()), db)));
        Queueing::new(Box::pin(context), self.description, Ok((name.to_owned(), task)))
    }
}
