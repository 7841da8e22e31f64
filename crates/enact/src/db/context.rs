//! The database context, which ties SQL statements to the call that sends them.

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use sea_query::Value;
use uuid::Uuid;

use super::engine::Engine;
use super::internal_error;
use super::shares::ShareKey;
use super::sql_text::tenant_literal;
use crate::base::error::Result;

/// The app's `App::begin` hook, bound to one call's caller and tenant.
type Hook<E> = dyn for<'c> Fn(&'c mut <E as sqlx::Database>::Connection) -> BoxFuture<'c, Result<()>>
    + Send
    + Sync;

/// The state that all the statements of one call share, even if they run in several transactions.
pub(crate) struct DbContext<E: Engine> {
    /// The app's `begin` hook, with this call's caller and tenant.
    hook: Box<Hook<E>>,
    /// The primary key of the tenant to whose rows the statements are confined.
    pub(super) tenant_key: Option<Value>,
    /// The same key as a SQL literal.
    pub(crate) tenant: Option<Arc<str>>,
    /// Whose share of the pool the call's connections count against.
    pub(crate) share_key: Option<ShareKey>,
    /// The change set of a handler that runs without a transaction. Any other call's change set
    /// belongs to its transaction, so that it cannot outlast a rollback.
    pub(crate) change_set: OnceLock<Uuid>,
    /// The reason for the first statement of this call that was refused, either by the guard or
    /// because it wrote to another tenant's row.
    refused: OnceLock<String>,
}

impl<E: Engine> DbContext<E> {
    pub(crate) fn new(
        tenant_key: Option<Value>,
        share_key: Option<ShareKey>,
        hook: impl for<'c> Fn(&'c mut E::Connection) -> BoxFuture<'c, Result<()>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self {
            hook: Box::new(hook),
            tenant: tenant_key.as_ref().map(|key| tenant_literal(E::DIALECT, key).into()),
            tenant_key,
            share_key,
            change_set: OnceLock::new(),
            refused: OnceLock::new(),
        }
    }

    /// Fails if any statement of this call has been refused.
    pub(crate) fn check_no_refused_statement(&self) -> sqlx::Result<()> {
        self.refused.get().map_or(Ok(()), |reason| Err(internal_error(reason)))
    }

    /// Records that a statement was refused, so that the call fails even if the app's code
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

/// On whose behalf one statement is sent.
pub(super) struct Sender<'a, E: Engine> {
    /// The statement's call. This is `None` for Enact's own statements, and for the hooks that run
    /// before the tenant is known.
    pub(super) context: Option<&'a Arc<DbContext<E>>>,
    pub(super) confinement: Confinement,
}

/// How the protected tables treat a statement of a tenant's call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Confinement {
    /// A write to another tenant's row is refused, and fails the whole call.
    Strict,
    /// Such a write is refused, but the call can go on.
    Tolerant,
    /// The statement is a query that must reach every tenant's rows, so the tenant's variable is cleared.
    Lifted,
    /// The statement is a query that reaches every tenant's rows whatever the variables say.
    Exempt,
    /// The statement is a query that has been changed so that it confines itself. It needs the tenant's
    /// variable no more than a lifted query does.
    SelfConfined,
}
