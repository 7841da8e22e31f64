//! The limits on the load that a call may cause: its tenant's share of the pool, its action's rate
//! limits and its action's concurrency limit.

use futures_util::FutureExt;

use super::hooks::{ConcurrencyLimit, CountedCall, RateLimitHook};
use super::runner::CallRunner;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::db::Access;

impl<A: App> CallRunner<A> {
    /// Makes the call's connections count against its tenant's share of the pool.
    ///
    /// This comes after the membership check, so that a stranger cannot use up a tenant's share. A nested
    /// call uses the connection of the call around it.
    pub(super) async fn charge_connection(&mut self, entry: &CatalogEntry<A>) -> Result<()> {
        self.share_key = self.state.db_context_of(entry).and_then(|it| it.share_key.clone());

        match &self.share_key {
            Some(key) if !self.is_nested() => Ok(self.transaction.charge_to(key).await?),
            _ => Ok(()),
        }
    }

    /// Counts the call against its action's rate limits, and fails if it is over one of them.
    pub(super) async fn check_rate_limits(&mut self, entry: &CatalogEntry<A>) -> Result<()> {
        let Some(RateLimitHook(count)) = self.state.runtime.state.get::<RateLimitHook<A>>() else {
            return Ok(());
        };

        self.state.step = "rate limit";
        let call = CountedCall {
            entry,
            caller_kind: self.state.caller.kind,
            user_key: self.state.actor(),
            tenant_key: self.state.tenant_key(),
        };
        count(&self.state.runtime, call).await
    }

    /// Takes a permit of the action's concurrency limit. If none is free, the call releases its
    /// connection before it waits.
    pub(super) async fn acquire_permit(&mut self, limit: &ConcurrencyLimit<A>) -> Result<()> {
        let runtime = self.state.runtime.clone();
        let semaphore = (limit.semaphore)(&runtime);
        let owner = self.state.tenant_key().or_else(|| self.state.actor()).unwrap_or_default();

        let permit = match semaphore.acquire(owner.clone(), 1).now_or_never() {
            Some(permit) => permit,
            None => {
                self.take_transaction(Access::Read).commit().await?;
                let waited =
                    runtime.database.with_wait_limit("a permit", semaphore.acquire(owner, 1)).await;
                waited.map_err(|_| self.state.localizer.refusal(limit.refusal_code).status(429))?
            }
        };
        self.permits.push(permit?);
        Ok(())
    }
}
