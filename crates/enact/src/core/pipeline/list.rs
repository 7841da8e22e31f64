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

/// The actions that pass steps 1 to 5 for this caller, by name.
///
/// An action whose own check fails is reported and left out, so that it cannot take every other
/// tool down with it. A failed statement fails the list, since no later answer could be trusted.
pub(crate) async fn list<A: App>(
    runtime: &Arc<Runtime<A>>,
    entry_point: EntryPoint,
    caller: Caller<A>,
    begun: Option<Transaction<A::Db>>,
) -> Result<Vec<Arc<CatalogEntry<A>>>, CallError> {
    let mut state = CallState::new(runtime, entry_point, caller);
    let enclosing = Db::autocommit(&runtime.database, Access::Read).enclosing();
    let transaction = match begun.filter(|_| enclosing.is_none()) {
        Some(begun) => Ok(begun),
        None => Transaction::within(enclosing.as_ref(), &runtime.database, Access::Read).await,
    };
    let transaction = transaction.map_err(|error| state.to_call_error(error.into(), None))?;

    let (mut listed, deadline) = (Vec::new(), runtime.deadline());
    for entry in runtime.catalog.entries() {
        let admitted = async { state.authorized(entry, transaction.db()).await.map(drop) };
        let admitted = runtime.run_until(deadline, pin!(admitted)).await;
        match admitted {
            Ok(()) => listed.push(entry.clone()),
            Err(error) if error.downcast_ref::<AccessError>().is_some() => {
                let (action, step) = (&*entry.name, state.step);
                let reason = error.downcast_ref().map(AccessError::reason);
                tracing::debug!(target: "enact", action, step, reason, "not listed");
            }
            Err(error) => {
                let error = state.to_call_error(error, Some(entry));
                let cannot_go_on = match error.kind() {
                    CallErrorKind::Failed => transaction.check_not_poisoned().is_err(),
                    _ => runtime.cancellation.is_cancelled(),
                };
                if cannot_go_on || Instant::now() >= deadline {
                    return Err(error);
                }
            }
        }
    }
    transaction.commit().await.map_err(|error| state.to_call_error(error.into(), None))?;
    Ok(listed)
}
