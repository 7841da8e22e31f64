//! Remembers the calls that the console has run, so that a form which is submitted twice runs once,
//! and reloading a page only shows the outcome again.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;

use super::form::FormValues;
use super::outcome::Outcome;
use crate::base::task::spawn_tracked;
use crate::core::app::App;
use crate::core::runtime::Runtime;

/// The number of runs that are remembered.
const CAPACITY: usize = 100;

/// The most recent runs, newest first.
#[derive(Default)]
pub(super) struct Runs(Mutex<VecDeque<Run>>);

/// One call, which may still be running.
#[derive(Clone)]
pub(super) struct Run {
    id: String,
    pub(super) choice: FormValues,
    pub(super) outcome: Shared<BoxFuture<'static, Result<Arc<Outcome>, String>>>,
}

impl Runs {
    pub(super) fn find(&self, id: &str) -> Option<Run> {
        self.0.lock().iter().find(|run| run.id == id).cloned()
    }

    /// Starts the call that `choice` describes, unless a run with this id has been started already.
    pub(super) fn start_once<A: App>(
        &self,
        id: &str,
        runtime: &Arc<Runtime<A>>,
        choice: &FormValues,
    ) {
        let mut runs = self.0.lock();
        if runs.iter().any(|run| run.id == id) {
            return;
        }

        // The call has a task of its own, because a second click aborts the request that began it.
        let task = spawn_tracked(&runtime.tasks, {
            let (runtime, choice) = (runtime.clone(), choice.clone());
            async move { Outcome::of(&runtime, &choice).await.map(Arc::new) }
        });
        let outcome = task.map(|joined| joined.unwrap_or_else(|error| Err(error.to_string())));

        let run =
            Run { id: id.to_owned(), choice: choice.clone(), outcome: outcome.boxed().shared() };
        runs.push_front(run);
        runs.truncate(CAPACITY);
    }
}
