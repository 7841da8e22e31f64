//! The first steps alone, for code that needs a context and is not an action's handler.

use std::sync::Arc;

use super::admit::Visit;
use crate::kernel::app::App;
use crate::kernel::caller::Caller;
use crate::kernel::catalog::Entry;
use crate::kernel::cx::Cx;
use crate::kernel::effect::EffectKind;
use crate::kernel::form::Form;
use crate::kernel::runtime::{Runtime, contained};
use crate::kernel::surface::Door;
use crate::storage::Access;
use crate::storage::db::Db;
use crate::storage::transaction::Transaction;
use crate::words::call_error::CallError;
use crate::words::error::Result;

/// Steps 2 and 3, as for an action with this effect. The context holds no transaction of its own.
pub(crate) async fn enter<A: App>(
    runtime: &Arc<Runtime<A>>,
    door: Door,
    caller: Caller<A>,
    effect: EffectKind,
) -> Result<Cx<A>, CallError> {
    let mut visit = Visit::new(runtime, door, caller);
    let entered = contained(async {
        let transaction = begin(runtime).await?;
        let cx = visit.enter(effect, transaction.db()).await;
        let cx = transaction.end_as(cx).await?;
        Ok(cx.with_db(Db::short(&runtime.database, Access::Read).innermost()))
    });
    entered.await.map_err(|error| visit.error(runtime.judge(error, visit.request_id)))
}

/// Steps 1 and 2 for a call that is to be queued, since nothing can change their answer.
pub(crate) async fn could_run<A: App>(cx: &Cx<A>, entry: &Entry<A>) -> Result<()> {
    let mut visit = Visit::new(cx.runtime(), Door::Own, cx.same_caller());
    visit.bounds = visit.bounds.and(cx.bounds_in_force());
    visit.grants_and_binding(visit.door(entry)?, cx.db()).await.map(drop)
}

/// Steps 1 to 5, and then the action's additions to its form, if it asks.
pub(crate) async fn form<A: App>(
    runtime: &Arc<Runtime<A>>,
    entry: &Entry<A>,
    door: Door,
    caller: Caller<A>,
) -> Result<Option<Form>, CallError> {
    let Some(make) = entry.abilities.form else { return Ok(None) };
    let mut visit = Visit::new(runtime, door, caller);
    let made = contained(async {
        let transaction = begin(runtime).await?;
        let form = async {
            let (_, cx) = visit.authorized(entry, transaction.db()).await?.into_parts();
            cx.around(async { make(&cx).await }).await
        };
        let form = form.await;
        transaction.end_as(form).await
    });
    made.await.map(Some).map_err(|error| visit.error(runtime.judge(error, visit.request_id)))
}

async fn begin<A: App>(runtime: &Runtime<A>) -> Result<Transaction<A::Db>> {
    let enclosing = Db::short(&runtime.database, Access::Read).enclosing();
    Ok(Transaction::within(enclosing.as_ref(), &runtime.database, Access::Read).await?)
}
