//! Lists the actions that a caller may run, for example as a model's tools.

use std::pin::pin;
use std::sync::Arc;

use tokio::time::Instant;

use super::access_checks::CallState;
use crate::base::error::AccessError;
use crate::base::error::call_error::{CallError, CallErrorKind};
use crate::core::app::App;
use crate::core::auth_transaction::AuthTransaction;
use crate::core::caller::Caller;
use crate::core::catalog::CatalogEntry;
use crate::core::runtime::Runtime;
use crate::core::surface::EntryPoint;
use crate::core::tenant_switches::TenantSwitches;
use crate::db::Access;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;

/// Returns the actions for which this caller passes the access checks, sorted by name.
///
/// If one action's check fails with an error, Enact logs the error and leaves that action out, so
/// that it does not make every other tool unavailable. A failed SQL statement fails the whole list,
/// because no later result in that transaction could be trusted. The list also fails if the tenant
/// has turned the surface off, so that the caller learns why there are no tools.
///
/// `begun` is the read transaction in which the caller was authenticated, if there is one to reuse.
pub(crate) async fn list<A: App>(
    runtime: &Arc<Runtime<A>>,
    entry_point: EntryPoint,
    caller: Caller<A>,
    auth_transaction: Option<AuthTransaction<A>>,
) -> Result<Vec<Arc<CatalogEntry<A>>>, CallError> {
    list_for(&mut CallState::new(runtime, entry_point, caller), auth_transaction).await
}

/// Like [`list`], but also returns the tenant's switches, for an agent that has tools which are not
/// actions.
pub(crate) async fn list_with_switches<A: App>(
    runtime: &Arc<Runtime<A>>,
    entry_point: EntryPoint,
    caller: Caller<A>,
) -> Result<(Vec<Arc<CatalogEntry<A>>>, Arc<TenantSwitches>), CallError> {
    let mut state = CallState::new(runtime, entry_point, caller);
    let listed = list_for(&mut state, None).await?;

    // The list has loaded the switches, unless no action got as far as that check.
    let db = Db::autocommit(&runtime.database, Access::Read).innermost();
    let loading = async {
        state.check_switches(None, &db).await?;
        state.switches(&db).await
    };
    let switches = runtime.with_call_deadline(pin!(loading)).await;

    match switches {
        Ok(switches) => Ok((listed, switches)),
        // The tenant no longer exists, so each call to a tool will be refused.
        Err(error) if error.downcast_ref::<AccessError>().is_some() => Ok((listed, Arc::default())),
        Err(error) => Err(state.to_call_error(error, None)),
    }
}

async fn list_for<A: App>(
    state: &mut CallState<A>,
    auth_transaction: Option<AuthTransaction<A>>,
) -> Result<Vec<Arc<CatalogEntry<A>>>, CallError> {
    let runtime = &state.runtime.clone();

    let enclosing = Db::autocommit(&runtime.database, Access::Read).enclosing();
    let transaction = match auth_transaction.filter(|_| enclosing.is_none()) {
        Some(auth_transaction) => Ok(state.continue_from(auth_transaction)),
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
            Err(error) if state.do_switches_refuse_every_tool() => {
                return Err(state.to_call_error(error, None));
            }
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
