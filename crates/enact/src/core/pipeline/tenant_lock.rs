//! The lock under which the actions that say `lock_tenant` take turns.
//!
//! A call first waits for its turn among this node's calls, which takes no connection. It then takes
//! the lock in the database, which keeps out the other nodes.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::input_checks::Valid;
use super::runner::CallRunner;
use crate::base::error::call_error::{ErrorCause, Rejection};
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::tenant;
use crate::db::Access;
use crate::db::lock::{LockId, Retries};

/// A busy node frees the lock only for a moment between two of its calls, so the others must try often.
/// Only one call on each node tries at a time.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub(super) struct TenantLock {
    id: LockId,
    /// The end of both waits: that among this node's calls, and that for the other nodes.
    give_up_at: Instant,
}

impl<A: App> CallRunner<A> {
    /// Waits until no other call on this node has the lock. From then on, every write transaction
    /// that this call [begins](Self::begin_now) takes the lock in the database.
    pub(super) async fn wait_for_its_turn(&mut self, entry: &CatalogEntry<A>) -> Result<()> {
        let name = self.name_of_the_lock(entry);
        let give_up_at = Instant::now() + self.state.runtime.database.wait();
        let lock = TenantLock { id: LockId::named(&name), give_up_at };
        if self.is_nested() {
            // The enclosing transaction may already have read, so a lock taken now would be too late.
            if !self.transaction.holds(lock.id).await? {
                return Err(Error::other(format!(
                    "`{}` says `lock_tenant`, so it cannot run inside a transaction that does not hold \
                     that lock. Say `lock_tenant` on the action that runs it too, or queue it",
                    entry.name
                )));
            }
        } else {
            self.begin_anew(Access::Write).commit().await?;
            let runtime = self.state.runtime.clone();
            let waiting = runtime.tenant_locks.acquire(name, 1);
            let turn = timeout_at(give_up_at, waiting).await;
            self.permits.push(turn.map_err(|_| is_busy())??);
        }
        self.tenant_lock = Some(lock);
        Ok(())
    }

    /// Begins the write transaction with the lock held. Between tries it holds no connection.
    pub(super) async fn begin_with_the_lock(&mut self, lock: TenantLock) -> Result<()> {
        if self.transaction.holds(lock.id).await? {
            return Ok(());
        }
        let mut retries = Retries::until(lock.give_up_at, LONGEST_PAUSE);
        loop {
            self.transaction.use_read_committed().await?;
            if self.transaction.try_lock(lock.id).await? {
                return Ok(());
            }
            self.start_over(Access::Write).await?;
            if !retries.pause().await {
                return Err(is_busy());
            }
        }
    }

    /// Repeats the checks, now that no other call with the lock can change what they read.
    pub(super) async fn authorize_under_the_lock<'e>(
        &mut self,
        entry: &'e CatalogEntry<A>,
        valid: Valid<'e, A>,
    ) -> Result<Valid<'e, A>> {
        if self.tenant_lock.is_none() {
            return Ok(valid);
        }
        // Boxed, so that the futures of other calls stay small.
        Box::pin(async {
            self.begin_now().await?;
            let db = self.db();
            Ok(valid.authorized_by(self.state.authorized_again(entry, db).await?))
        })
        .await
    }

    fn name_of_the_lock(&self, entry: &CatalogEntry<A>) -> String {
        let tenant_key = self.state.tenant_key().filter(|_| entry.tenant_scoped);
        let user_key = self.state.actor().filter(|_| tenant::parameter::<A>().is_some());
        match (tenant_key, user_key) {
            (Some(key), _) => format!("tenant {key}"),
            (None, Some(key)) => format!("person {key}"),
            (None, None) => "app".to_owned(),
        }
    }
}

fn is_busy() -> Error {
    tracing::warn!(target: "enact", "a call waited in vain for its tenant's lock");
    ErrorCause::Rejected(Rejection::Overloaded).into()
}
