use std::sync::OnceLock;

use futures_util::future::BoxFuture;

use super::engine::Engine;
use super::fault;
use crate::base::error::Result;

type Hook<E> = dyn for<'c> Fn(&'c mut <E as sqlx::Database>::Connection) -> BoxFuture<'c, Result<()>>
    + Send
    + Sync;

/// The call for which statements run, in whichever transaction.
pub(crate) struct DbContext<E: Engine> {
    /// The app's `begin` hook, with this call's caller and tenant.
    hook: Box<Hook<E>>,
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
        self.refused.get().map_or(Ok(()), |why| Err(fault(why)))
    }

    pub(super) fn record_refused_statement(&self, why: &str) {
        self.refused.get_or_init(|| why.to_owned());
    }

    pub(super) async fn begin(&self, connection: &mut E::Connection) -> sqlx::Result<()> {
        let begun = (self.hook)(connection).await;
        begun.map_err(|error| fault(format!("the app's `begin` hook failed: {error}")))
    }
}
