//! The points at which a feature can take part in a call.
//!
//! A feature can add work to the call's transaction, or stop the call with an error. It can never
//! skip a check, because the hooks neither take nor make the pipeline's proof values.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::idempotency::{Key, StoredResponse};
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::caller::CallerKind;
use crate::core::catalog::CatalogEntry;
use crate::core::cx::Cx;
use crate::core::fair_semaphore::FairSemaphore;
use crate::core::named_records::NamedRecords;
use crate::core::runtime::Runtime;
use crate::db::handle::Db;

/// Work that must commit or roll back together with one call. A surface attaches it to the `Call`.
///
/// The job queue uses this to delete a job in the same transaction as the job's own work, and the
/// HTTP surface uses it to compare `If-Match` with a record's current version.
#[allow(unused_variables, reason = "the names document the hooks")]
pub(crate) trait TransactionHook<A: App>: Send + Sync {
    /// Runs when the write transaction has begun, before the id look-up and the handler.
    fn after_begin<'a>(&'a self, db: &'a Db<A::Db>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Runs when every check has passed. An error stops the call before its handler runs.
    fn before_handler<'a>(
        &'a self,
        cx: &'a Cx<A>,
        db: &'a Db<A::Db>,
        records: NamedRecords<'a>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Runs after the handler has succeeded. An error rolls the whole call back.
    fn before_commit<'a>(
        &'a self,
        db: &'a Db<A::Db>,
        output: &'a StoredResponse<'a>,
    ) -> BoxFuture<'a, Result<()>>;

    /// Runs in the transaction that stores the call in an approval request.
    fn before_parking<'a>(&'a self, db: &'a Db<A::Db>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Returns the id of the operation, if two calls with the same input can be different operations.
    /// Each of them then gets an approval request of its own.
    fn operation(&self) -> Option<&str> {
        None
    }

    /// Returns the condition that this hook puts on the call, if it must be checked again when a
    /// parked call runs. [`RestoreHook`] turns the value back into a hook.
    fn precondition(&self) -> Option<Value> {
        None
    }
}

/// Rebuilds a hook from its [`precondition`](TransactionHook::precondition). The surface whose hooks
/// have preconditions stores this function in [`Runtime::state`].
pub(crate) struct RestoreHook<A: App>(pub(crate) Restore<A>);

type Restore<A> = fn(&Arc<Runtime<A>>, &CatalogEntry<A>, Value) -> Result<BoxedHook<A>>;

pub(crate) type BoxedHook<A> = Box<dyn TransactionHook<A>>;

/// A function that prepares a handler without a transaction to continue where an earlier attempt
/// stopped. It runs in the transaction that claims the call's idempotency key, so an error releases
/// that key again.
pub(crate) type Resume<A> = for<'a> fn(Attempt<'a, A>) -> BoxFuture<'a, Result<Resumed>>;

/// What a [`Resume`] function has found out about the earlier attempts.
#[derive(Default)]
pub(crate) struct Resumed {
    /// Whether one of them has completed, as when an operator retries a job whose worker died just
    /// afterwards. What features write at completion is then not written again.
    pub(crate) has_completed_before: bool,
}

/// What a [`Resume`] function knows about the attempt that is about to start.
pub(crate) struct Attempt<'a, A: App> {
    pub(crate) cx: &'a Cx<A>,
    pub(crate) entry: &'a CatalogEntry<A>,
    pub(crate) db: Db<A::Db>,
    pub(crate) key: Option<&'a Key>,
}

/// A limit on how many calls of an action run at once. A feature attaches it to the action.
///
/// A call takes a permit after its input has been validated, and keeps it until its transaction
/// ends. Nested calls and dry runs take none.
pub(crate) struct ConcurrencyLimit<A: App> {
    /// Finds the semaphore, which the feature has stored in [`Runtime::state`].
    pub(crate) semaphore: fn(&Runtime<A>) -> &FairSemaphore,
    /// The code of the refusal for a call that gets no permit in time.
    pub(crate) refusal_code: &'static str,
}

/// Counts a call against its action's rate limits, and fails if it is over one of them. The feature
/// that has rate limits stores this in [`Runtime::state`], if the app has set any.
pub(crate) struct RateLimitHook<A: App>(pub(crate) CountCall<A>);

type CountCall<A> = for<'a> fn(&'a Runtime<A>, CountedCall<'a, A>) -> BoxFuture<'a, Result<()>>;

/// What a [`RateLimitHook`] knows about a call.
pub(crate) struct CountedCall<'a, A: App> {
    pub(crate) entry: &'a CatalogEntry<A>,
    pub(crate) caller_kind: CallerKind,
    /// The primary key of the user who makes the call, or on whose behalf it is made.
    pub(crate) user_key: Option<String>,
    pub(crate) tenant_key: Option<String>,
}
