//! Limits how long the running code may wait for the database.
//!
//! The limit is a task-local, so that it applies to every statement of a call and of the calls that
//! are nested in it.

use std::time::Duration;

use tokio::time::Instant;

/// The limit on a statement that Enact sends outside any call, such as a worker's search for jobs.
const DEFAULT: TimeLimit = TimeLimit::EachStatement(Duration::from_secs(60));

tokio::task_local! {
    static CURRENT: TimeLimit;
}

/// The time that SQL statements have to finish.
#[derive(Clone, Copy, Debug)]
pub(crate) enum TimeLimit {
    /// All statements share one deadline, as the statements of a call do.
    Until(Instant),
    /// Each statement gets this much time. This is for work that has no overall deadline.
    EachStatement(Duration),
}

impl TimeLimit {
    /// Returns the limit of the innermost [`scope`](Self::scope), or the default outside any scope.
    pub(crate) fn current() -> Self {
        CURRENT.try_with(|limit| *limit).unwrap_or(DEFAULT)
    }

    /// Returns the time by which a statement that starts now must finish.
    pub(crate) fn deadline(self) -> Instant {
        match self {
            Self::Until(deadline) => deadline,
            Self::EachStatement(time) => Instant::now() + time,
        }
    }

    /// Returns how long a statement that starts now may run.
    pub(crate) fn remaining(self) -> Duration {
        self.deadline().saturating_duration_since(Instant::now())
    }

    /// Runs `code` with this limit on its statements.
    pub(crate) fn scope<F: Future>(self, code: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, code)
    }
}
