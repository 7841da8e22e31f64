//! How long the running code may wait for the database.
//!
//! The limit is a task-local, so that it reaches every statement of a call and of the calls that are
//! nested in it.

use std::time::Duration;

use tokio::time::Instant;

/// The limit on a statement that Enact sends outside any call, such as a worker's search for jobs.
const DEFAULT: TimeLimit = TimeLimit::EachStatement(Duration::from_secs(60));

tokio::task_local! {
    static CURRENT: TimeLimit;
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum TimeLimit {
    /// All statements share one deadline, as those of a call do.
    Until(Instant),
    /// Each statement gets this long, in work that has no deadline as a whole.
    EachStatement(Duration),
}

impl TimeLimit {
    pub(crate) fn current() -> Self {
        CURRENT.try_with(|limit| *limit).unwrap_or(DEFAULT)
    }

    /// When a statement that starts now must have ended.
    pub(crate) fn deadline(self) -> Instant {
        match self {
            Self::Until(deadline) => deadline,
            Self::EachStatement(time) => Instant::now() + time,
        }
    }

    pub(crate) fn remaining(self) -> Duration {
        self.deadline().saturating_duration_since(Instant::now())
    }

    /// Runs `code` with this limit on its statements.
    pub(crate) fn scope<F: Future>(self, code: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, code)
    }
}
