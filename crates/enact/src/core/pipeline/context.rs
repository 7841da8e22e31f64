//! Runs some or all of the access checks for code that is not an action's handler.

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

/// Takes the grant check and the membership check as if for an action with this effect, and returns
/// a context. The context has no transaction of its own.
pub(crate) async fn enter<A: App>(
    runtime: &Arc<Runtime<A>>,
    entry_point: EntryPoint,
    caller: Caller<A>,
    effect: EffectKind,
) -> Result<Cx<A>, CallError> {
    enter_with(CallState::new(runtime, entry_point, caller), Purpose::Effect(effect)).await
}

/// Like [`enter`], but also admits a caller whose grants allow only this action, or its scope.
pub(crate) async fn enter_for<A: App>(
    runtime: &Arc<Runtime<A>>,
    entry_point: EntryPoint,
    caller: Caller<A>,
    entry: &CatalogEntry<A>,
) -> Result<Cx<A>, CallError> {
    enter_with(CallState::new(runtime, entry_point, caller), Purpose::Action(entry)).await
}

/// Like [`enter`] for a Read, but fails if the tenant has turned off agents, or the agent's own
/// tool that has the name `tool`.
pub(crate) async fn enter_as_agent<A: App>(
    runtime: &Arc<Runtime<A>>,
    entry_point: EntryPoint,
    caller: Caller<A>,
    tool: Option<&str>,
) -> Result<Cx<A>, CallError> {
    enter_with(CallState::new(runtime, entry_point, caller), Purpose::Agent { tool }).await
}

/// What a caller must be allowed to do in order to get a context.
enum Purpose<'e, A: App> {
    Effect(EffectKind),
    Action(&'e CatalogEntry<A>),
    Agent { tool: Option<&'e str> },
}

async fn enter_with<A: App>(
    mut state: CallState<A>,
    purpose: Purpose<'_, A>,
) -> Result<Cx<A>, CallError> {
    let runtime = &state.runtime.clone();
    let entered = async {
        let transaction = begin_read(runtime).await?;
        let checks = async {
            match purpose {
                Purpose::Effect(effect) => state.enter(effect, transaction.db()).await,
                Purpose::Action(entry) => state.enter_for(entry, transaction.db()).await,
                Purpose::Agent { tool } => {
                    let cx = state.enter(EffectKind::Read, transaction.db()).await?;
                    state.check_switches(tool, cx.db()).await.map(|()| cx)
                }
            }
        };
        let cx = checks.await;
        let cx = transaction.commit_or_roll_back(cx).await?;
        Ok(cx.with_db(Db::autocommit(&runtime.database, Access::Read).innermost()))
    };

    let entered = runtime.with_call_deadline(pin!(entered)).await;
    entered.map_err(|error| state.to_call_error(error, None))
}

/// Takes the exposure check and the grant check for a call that is about to be queued, and returns
/// the rights that the call inherits if it is a follow-up action.
///
/// These two checks can run early because their result cannot change before the job runs.
pub(crate) async fn check_before_queueing<A: App>(
    cx: &Cx<A>,
    caller: Caller<A>,
    entry: &CatalogEntry<A>,
) -> Result<Option<InheritedRights>> {
    let mut state =
        CallState::within(cx.current_restrictions(), cx.runtime(), EntryPoint::AppCode, caller);

    let opened = state.check_exposure(entry)?;
    state.check_grants(opened, cx.db()).await?;
    Ok(state.inherited_rights(entry))
}

/// Takes the access checks, and then runs `work` in the same read transaction.
pub(crate) async fn when_authorized<A: App, T>(
    runtime: &Arc<Runtime<A>>,
    entry: &CatalogEntry<A>,
    entry_point: EntryPoint,
    caller: Caller<A>,
    work: impl for<'a> FnOnce(&'a Cx<A>) -> BoxFuture<'a, Result<T>>,
) -> Result<T, CallError> {
    let mut state = CallState::new(runtime, entry_point, caller);
    let in_transaction = async {
        let transaction = begin_read(runtime).await?;
        let checks_and_work = async {
            let (_, cx) = state.run_access_checks(entry, transaction.db()).await?.into_parts();
            cx.scope(async { work(&cx).await }).await
        };
        let result = checks_and_work.await;
        transaction.commit_or_roll_back(result).await
    };

    let result = runtime.with_call_deadline(pin!(in_transaction)).await;
    result.map_err(|error| state.to_call_error(error, Some(entry)))
}

/// Begins a read transaction, or a savepoint if this code runs inside another call's transaction.
async fn begin_read<A: App>(runtime: &Runtime<A>) -> Result<Transaction<A::Db>> {
    let enclosing = Db::autocommit(&runtime.database, Access::Read).enclosing();
    Ok(Transaction::within(enclosing.as_ref(), &runtime.database, Access::Read).await?)
}
