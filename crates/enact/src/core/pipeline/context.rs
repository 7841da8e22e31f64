//! The first steps alone, for code that needs a context and is not an action's handler.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::access_checks::CallState;
use crate::base::error::Result;
use crate::base::error::call_error::CallError;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::CatalogEntry;
use crate::core::cx::Cx;
use crate::core::effect::EffectKind;
use crate::core::follow_up::InheritedRights;
use crate::core::runtime::Runtime;
use crate::core::surface::EntryPoint;
use crate::db::Access;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;

/// Steps 2 and 3, as for an action with this effect. The context holds no transaction of its own.
pub(crate) async fn enter<A: App>(
    runtime: &Arc<Runtime<A>>,
    entry_point: EntryPoint,
    caller: Caller<A>,
    effect: EffectKind,
) -> Result<Cx<A>, CallError> {
    let mut state = CallState::new(runtime, entry_point, caller);
    let entered = async {
        let transaction = begin(runtime).await?;
        let cx = state.enter(effect, transaction.db()).await;
        let cx = transaction.commit_or_roll_back(cx).await?;
        Ok(cx.with_db(Db::autocommit(&runtime.database, Access::Read).innermost()))
    };
    let entered = runtime.with_call_deadline(pin!(entered)).await;
    entered.map_err(|error| state.to_call_error(error, None))
}

/// Steps 1 and 2 for a call that is to be queued, since nothing can change their answer. It gives
/// what the call inherits as a follow-up.
pub(crate) async fn could_run<A: App>(
    cx: &Cx<A>,
    caller: Caller<A>,
    entry: &CatalogEntry<A>,
) -> Result<Option<InheritedRights>> {
    let mut state =
        CallState::within(cx.current_restrictions(), cx.runtime(), EntryPoint::AppCode, caller);
    let opened = state.check_exposure(entry)?;
    state.grants_and_binding(opened, cx.db()).await?;
    Ok(state.inherited_rights(entry))
}

/// Steps 1 to 5, and then `work` in the same read transaction.
pub(crate) async fn when_authorized<A: App, T>(
    runtime: &Arc<Runtime<A>>,
    entry: &CatalogEntry<A>,
    entry_point: EntryPoint,
    caller: Caller<A>,
    work: impl for<'a> FnOnce(&'a Cx<A>) -> BoxFuture<'a, Result<T>>,
) -> Result<T, CallError> {
    let mut state = CallState::new(runtime, entry_point, caller);
    let done = async {
        let transaction = begin(runtime).await?;
        let done = async {
            let (_, cx) = state.authorized(entry, transaction.db()).await?.into_parts();
            cx.scope(async { work(&cx).await }).await
        };
        let done = done.await;
        transaction.commit_or_roll_back(done).await
    };
    let done = runtime.with_call_deadline(pin!(done)).await;
    done.map_err(|error| state.to_call_error(error, Some(entry)))
}

async fn begin<A: App>(runtime: &Runtime<A>) -> Result<Transaction<A::Db>> {
    let enclosing = Db::autocommit(&runtime.database, Access::Read).enclosing();
    Ok(Transaction::within(enclosing.as_ref(), &runtime.database, Access::Read).await?)
}
