use std::pin::pin;
use std::sync::Arc;

use tokio::time::Instant;

use super::access_checks::Visit;
use crate::base::error::Verdict;
use crate::base::error::call_error::{CallError, CallErrorKind};
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::Entry;
use crate::core::runtime::Runtime;
use crate::core::surface::Door;
use crate::db::Access;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;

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
    let enclosing = Db::short(&runtime.database, Access::Read).enclosing();
    let transaction = match begun.filter(|_| enclosing.is_none()) {
        Some(begun) => Ok(begun),
        None => Transaction::within(enclosing.as_ref(), &runtime.database, Access::Read).await,
    };
    let transaction = transaction.map_err(|error| visit.judge(error.into(), None))?;

    let (mut listed, deadline) = (Vec::new(), runtime.deadline());
    for entry in runtime.catalog.entries() {
        let admitted = async { visit.authorized(entry, transaction.db()).await.map(drop) };
        let admitted = runtime.until(deadline, pin!(admitted)).await;
        match admitted {
            Ok(()) => listed.push(entry.clone()),
            Err(error) if error.downcast_ref::<Verdict>().is_some() => {
                let (action, step) = (&*entry.name, visit.step);
                let reason = error.downcast_ref().map(Verdict::reason);
                tracing::debug!(target: "enact", action, step, reason, "not listed");
            }
            Err(error) => {
                let error = visit.judge(error, Some(entry));
                let cannot_go_on = match error.kind() {
                    CallErrorKind::Failed => transaction.intact().is_err(),
                    _ => runtime.cancellation.is_cancelled(),
                };
                if cannot_go_on || Instant::now() >= deadline {
                    return Err(error);
                }
            }
        }
    }
    transaction.keep().await.map_err(|error| visit.judge(error.into(), None))?;
    Ok(listed)
}
