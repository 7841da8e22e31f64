//! Lists the actions that a caller may run, for example as a model's tools.

use std::pin::pin;
use std::sync::Arc;

use tokio::time::Instant;

use super::access_checks::CallState;
use crate::base::error::AccessError;
use crate::base::error::call_error::{CallError, CallErrorKind};
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::CatalogEntry;
use crate::core::runtime::Runtime;
use crate::core::surface::EntryPoint;
use crate::db::Access;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;

/// Returns the actions for which this caller passes the access checks, sorted by name.
///
/// If one action's check fails with an error, Enact logs the error and leaves that action out, so
/// that it does not make every other tool unavailable. A failed SQL statement fails the whole list,
/// because no later result in that transaction could be trusted.
///
/// `begun` is the read transaction in which the caller was authenticated, if there is one to reuse.
pub(crate) async fn list<A: App>(
    runtime: &Arc<Runtime<A>>,
    entry_point: EntryPoint,
    caller: Caller<A>,
    auth_transaction: Option<Transaction<A::Db>>,
) -> Result<Vec<Arc<CatalogEntry<A>>>, CallError> {
    let mut state = CallState::new(runtime, entry_point, caller);

    let enclosing = Db::autocommit(&runtime.database, Access::Read).enclosing();
    let transaction = match auth_transaction.filter(|_| enclosing.is_none()) {
        Some(auth_transaction) => Ok(auth_transaction),
        None => Transaction::within(enclosing.as_ref(), &runtime.database, Access::Read).await,
    };
    let transaction = transaction.map_err(|error| state.to_call_error(error.into(), None))?;

    let mut listed = Vec::new();
    let deadline = runtime.deadline();
    for entry in runtime.catalog.entries() {
        let checked = async { state.run_access_checks(entry, transaction.db()).await.map(drop) };
        let checked = runtime.run_until(deadline, pin!(checked)).await;

        match checked {
            Ok(()) => listed.push(entry.clone()),
            Err(error) if error.downcast_ref::<AccessError>().is_some() => {
                let (action, step) = (&*entry.name, state.step);
                let reason = error.downcast_ref().map(AccessError::reason);
                tracing::debug!(target: "enact", action, step, reason, "not listed");
            }
            Err(error) => {
                let error = state.to_call_error(error, Some(entry));
                let must_stop = match error.kind() {
                    CallErrorKind::Failed => transaction.check_not_poisoned().is_err(),
                    _ => runtime.cancellation.is_cancelled(),
                };
                if must_stop || Instant::now() >= deadline {
                    return Err(error);
                }
            }
        }
    }

    transaction.commit().await.map_err(|error| state.to_call_error(error.into(), None))?;
    Ok(listed)
}
