//! Spawns Tokio tasks in a way that is quick to compile.
//!
//! Tokio's task machinery is compiled again for each type of future, in every app, at thousands of lines
//! of LLVM IR each time. These functions box the future, so that only its output's type matters.

use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

pub(crate) fn spawn<F>(work: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    tokio::spawn(work.boxed())
}

/// Spawns `work` as one of the tasks for which `tracker` waits.
pub(crate) fn spawn_tracked<F>(tracker: &TaskTracker, work: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    spawn(tracker.track_future(work))
}

/// Spawns `work` if there is a Tokio runtime. `Drop` implementations use this, because they also
/// run while a runtime shuts down.
pub(crate) fn spawn_if_running(work: impl Future<Output = ()> + Send + 'static) {
    if tokio::runtime::Handle::try_current().is_ok() {
        spawn(work);
    }
}
