//! The database context, which ties SQL statements to the call that sends them.

use std::sync::OnceLock;

use futures_util::future::BoxFuture;

use super::engine::Engine;
use super::internal_error;
use crate::base::error::Result;

/// The app's `App::begin` hook, bound to one call's caller and tenant.
type Hook<E> = dyn for<'c> Fn(&'c mut <E as sqlx::Database>::Connection) -> BoxFuture<'c, Result<()>>
    + Send
    + Sync;

/// The state that all the statements of one call share, even if they run in several transactions.
pub(crate) struct DbContext<E: Engine> {
    /// The app's `begin` hook, with this call's caller and tenant.
    hook: Box<Hook<E>>,
    /// The reason for the first statement of this call that the guard refused.
    refused: OnceLock<String>,
}

impl<E: Engine> DbContext<E> {
    pub(crate) fn new(
        hook: impl for<'c> Fn(&'c mut E::Connection) -> BoxFuture<'c, Result<()>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self { hook: Box::new(hook), refused: OnceLock::new() }
    }

    /// Fails if the guard has refused any statement of this call.
    pub(crate) fn check_no_refused_statement(&self) -> sqlx::Result<()> {
        self.refused.get().map_or(Ok(()), |reason| Err(internal_error(reason)))
    }

    /// Records that the guard refused a statement, so that the call fails even if the app's code
    /// ignores the error.
    pub(super) fn record_refused_statement(&self, reason: &str) {
        self.refused.get_or_init(|| reason.to_owned());
    }

    /// Runs the app's `begin` hook on `connection`.
    pub(super) async fn begin(&self, connection: &mut E::Connection) -> sqlx::Result<()> {
        let result = (self.hook)(connection).await;
        result.map_err(|error| internal_error(format!("the app's `begin` hook failed: {error}")))
    }
}
