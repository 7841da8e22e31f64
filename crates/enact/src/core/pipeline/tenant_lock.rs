//! The lock that makes actions which declare `lock_tenant` run one at a time in each tenant.
//!
//! A call takes the lock in two stages. It first waits behind the other calls on this node, which
//! needs no database connection. It then takes a lock in the database, which excludes the other
//! nodes.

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
use crate::db::lock::{LockBackOff, LockId};

/// The longest pause between two attempts to take the lock in the database.
///
/// A busy node releases the lock only for a moment between two of its calls, so the other nodes
/// must try often. That is cheap, because only one call on each node tries at a time.
const MAX_RETRY_PAUSE: Duration = Duration::from_millis(20);

/// The database lock that a call must have in its write transaction.
#[derive(Clone, Copy)]
pub(super) struct TenantLock {
    id: LockId,
    /// The deadline for both stages together: the wait on this node and the wait for other nodes.
    give_up_at: Instant,
}

impl<A: App> CallRunner<A> {
    /// Waits until no other call on this node has the tenant lock. After that, every write
    /// transaction that this call [begins](Self::begin_now) takes the lock in the database.
    ///
    /// A nested call does not wait. It fails unless the enclosing transaction already has the lock.
    pub(super) async fn wait_for_tenant_lock(&mut self, entry: &CatalogEntry<A>) -> Result<()> {
        let name = self.tenant_lock_name(entry);
        let give_up_at = Instant::now() + self.state.runtime.database.wait();
        let lock = TenantLock { id: LockId::named(&name), give_up_at };

        if self.is_nested() {
            // The enclosing transaction may already have read data, so it is too late to take the
            // lock.
            if !self.transaction.holds(lock.id).await? {
                return Err(Error::other(format!(
                    "`{}` says `lock_tenant`, so it cannot run inside a transaction that does not hold \
                     that lock. Say `lock_tenant` on the action that runs it too, or queue it",
                    entry.name
                )));
            }
        } else {
            // Release the connection before waiting.
            self.take_transaction(Access::Write).commit().await?;

            let runtime = self.state.runtime.clone();
            let waiting = runtime.tenant_locks.acquire(name, 1);
            let permit = timeout_at(give_up_at, waiting).await;
            self.permits.push(permit.map_err(|_| lock_timeout_error())??);
        }

        self.tenant_lock = Some(lock);
        Ok(())
    }

    /// Begins the write transaction and takes the lock in the database. The call releases its
    /// connection between attempts.
    pub(super) async fn begin_with_tenant_lock(&mut self, lock: TenantLock) -> Result<()> {
        if self.transaction.holds(lock.id).await? {
            return Ok(());
        }

        let mut retries = LockBackOff::until(lock.give_up_at, MAX_RETRY_PAUSE);
        loop {
            self.transaction.use_read_committed().await?;
            if self.transaction.try_lock(lock.id).await? {
                return Ok(());
            }

            self.restart_transaction(Access::Write).await?;
            if !retries.pause().await {
                return Err(lock_timeout_error());
            }
        }
    }

    /// Takes the tenant lock in the database and repeats the access checks, now that no other call
    /// which uses the lock can change what they read. Does nothing for an action without the lock.
    pub(super) async fn reauthorize_under_tenant_lock<'e>(
        &mut self,
        entry: &'e CatalogEntry<A>,
        valid: Valid<'e, A>,
    ) -> Result<Valid<'e, A>> {
        if self.tenant_lock.is_none() {
            return Ok(valid);
        }

        // This future is boxed so that it does not enlarge the futures of calls without the lock.
        Box::pin(async {
            self.begin_now().await?;
            let db = self.db();
            Ok(valid.with_authorization(self.state.repeat_access_checks(entry, db).await?))
        })
        .await
    }

    /// Returns the name of the lock. An account-level action locks the user instead of a tenant. In
    /// an app without tenants, or if the call has neither, there is one lock for the whole app.
    fn tenant_lock_name(&self, entry: &CatalogEntry<A>) -> String {
        let tenant_key = self.state.tenant_key().filter(|_| entry.tenant_scoped);
        let user_key = self.state.actor().filter(|_| tenant::route_parameter::<A>().is_some());
        match (tenant_key, user_key) {
            (Some(key), _) => format!("tenant {key}"),
            (None, Some(key)) => format!("person {key}"),
            (None, None) => "app".to_owned(),
        }
    }
}

/// Logs that a call could not get the lock in time, and returns the `overloaded` error.
fn lock_timeout_error() -> Error {
    tracing::warn!(target: "enact", "a call waited in vain for its tenant's lock");
    ErrorCause::Rejected(Rejection::Overloaded).into()
}
