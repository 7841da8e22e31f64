//! The first steps alone, for code that needs a context and is not an action's handler.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::access_checks::Visit;
use crate::base::error::Result;
use crate::base::error::call_error::CallError;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::Entry;
use crate::core::cx::Cx;
use crate::core::effect::EffectKind;
use crate::core::follow_up::Cover;
use crate::core::runtime::Runtime;
use crate::core::surface::Door;
use crate::db::Access;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;

/// Steps 2 and 3, as for an action with this effect. The context holds no transaction of its own.
pub(crate) async fn enter<A: App>(
    runtime: &Arc<Runtime<A>>,
    door: Door,
    caller: Caller<A>,
    effect: EffectKind,
) -> Result<Cx<A>, CallError> {
    let mut visit = Visit::new(runtime, door, caller);
    let entered = async {
        let transaction = begin(runtime).await?;
        let cx = visit.enter(effect, transaction.db()).await;
        let cx = transaction.end_as(cx).await?;
        Ok(cx.with_db(Db::short(&runtime.database, Access::Read).innermost()))
    };
    let entered = runtime.in_time(pin!(entered)).await;
    entered.map_err(|error| visit.judge(error, None))
}

/// Steps 1 and 2 for a call that is to be queued, since nothing can change their answer. It gives
/// what the call inherits as a follow-up.
pub(crate) async fn could_run<A: App>(
    cx: &Cx<A>,
    caller: Caller<A>,
    entry: &Entry<A>,
) -> Result<Option<Cover>> {
    let mut visit = Visit::within(cx.bounds_in_force(), cx.runtime(), Door::Own, caller);
    let opened = visit.door(entry)?;
    visit.grants_and_binding(opened, cx.db()).await?;
    Ok(visit.cover_of(entry))
}

/// Steps 1 to 5, and then `work` in the same read transaction.
pub(crate) async fn when_authorized<A: App, T>(
    runtime: &Arc<Runtime<A>>,
    entry: &Entry<A>,
    door: Door,
    caller: Caller<A>,
    work: impl for<'a> FnOnce(&'a Cx<A>) -> BoxFuture<'a, Result<T>>,
) -> Result<T, CallError> {
    let mut visit = Visit::new(runtime, door, caller);
    let done = async {
        let transaction = begin(runtime).await?;
        let done = async {
            let (_, cx) = visit.authorized(entry, transaction.db()).await?.into_parts();
            cx.around(async { work(&cx).await }).await
        };
        let done = done.await;
        transaction.end_as(done).await
    };
    let done = runtime.in_time(pin!(done)).await;
    done.map_err(|error| visit.judge(error, Some(entry)))
}

async fn begin<A: App>(runtime: &Runtime<A>) -> Result<Transaction<A::Db>> {
    let enclosing = Db::short(&runtime.database, Access::Read).enclosing();
    Ok(Transaction::within(enclosing.as_ref(), &runtime.database, Access::Read).await?)
}
