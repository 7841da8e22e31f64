use std::sync::Arc;

use super::admit::Visit;
use crate::kernel::app::App;
use crate::kernel::caller::Caller;
use crate::kernel::catalog::Entry;
use crate::kernel::runtime::{Runtime, contained};
use crate::kernel::surface::Door;
use crate::storage::Access;
use crate::storage::db::Db;
use crate::storage::transaction::Transaction;
use crate::words::call_error::{CallError, Stop};

/// The actions that pass steps 1 to 5 for this caller, by name.
///
/// An action whose own check fails is reported and left out, so that it cannot take every other
/// tool down with it. A failed statement fails the list, since no later answer could be trusted.
pub(crate) async fn list<A: App>(
    runtime: &Arc<Runtime<A>>,
    door: Door,
    caller: Caller<A>,
    begun: Option<Transaction<A::Db>>,
) -> Result<Vec<Arc<Entry<A>>>, CallError> {
    let mut visit = Visit::new(runtime, door, caller);
    let judge = |visit: &Visit<A>, error| runtime.judge(error, visit.request_id);
    let enclosing = Db::short(&runtime.database, Access::Read).enclosing();
    let transaction = match begun.filter(|_| enclosing.is_none()) {
        Some(begun) => Ok(begun),
        None => Transaction::within(enclosing.as_ref(), &runtime.database, Access::Read).await,
    };
    let transaction = transaction.map_err(|error| visit.error(judge(&visit, error.into())))?;

    let mut listed = Vec::new();
    for entry in runtime.catalog.entries() {
        let admitted =
            contained(async { visit.authorized(entry, transaction.db()).await.map(drop) });
        match admitted.await.map_err(|error| judge(&visit, error)) {
            Ok(()) => listed.push(entry.clone()),
            Err(stop @ Stop::Failed(_)) if transaction.intact().is_err() => {
                return Err(visit.error(stop));
            }
            Err(_) => {}
        }
    }
    transaction.keep().await.map_err(|error| visit.error(judge(&visit, error.into())))?;
    Ok(listed)
}
