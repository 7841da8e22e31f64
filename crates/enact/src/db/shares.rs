//! Shares a pool's connections between tenants, so that one tenant's slow calls cannot delay the rest.
//!
//! A transaction needs a [`Share`] before it takes a connection. Two rules decide who gets one:
//!
//! - The last few connections are *reserved*. Only a tenant that has no connection can take one.
//! - A connection that becomes free goes to the waiting tenant that has the fewest. Tenants that have
//!   equally many take turns.
//!
//! A `FairSemaphore` would not be enough, because two tenants could each use up their fixed part of
//! it, and so fill the pool between them.
//!
//! Enact's own short statements, such as a token look-up, need no share.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::internal_error;

/// Names the tenant, or for a call outside any tenant the user, for whom a connection is used.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ShareKey(Arc<str>);

impl ShareKey {
    /// Returns `None` for a call that has neither a tenant nor a user.
    pub(crate) fn of(
        tenant: Option<String>,
        user: impl FnOnce() -> Option<String>,
    ) -> Option<Self> {
        let key = match tenant {
            Some(tenant) => format!("tenant {tenant}"),
            None => format!("user {}", user()?),
        };
        Some(Self(key.into()))
    }

    /// Returns the key that all anonymous calls outside any tenant share.
    pub(crate) fn of_guests() -> Self {
        Self("guests".into())
    }

    /// Returns the key for work that belongs to no tenant or user, but that must take its turn.
    pub(super) fn of_the_app() -> Self {
        Self("app".into())
    }
}

/// The shares of one pool.
pub(super) struct Shares {
    /// The number of connections in the pool.
    size: usize,
    /// How many of those are reserved.
    reserved: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    in_use: usize,
    /// Each tenant that has a share or is waiting for one.
    tenants: HashMap<ShareKey, TenantState>,
    /// The tenants that are waiting, with the one that has waited longest for its turn first.
    waiting_tenants: VecDeque<ShareKey>,
}

#[derive(Default)]
struct TenantState {
    in_use: usize,
    waiters: VecDeque<oneshot::Sender<Share>>,
}

/// The right to use one connection. Dropping it passes that right on.
pub(crate) struct Share {
    shares: Arc<Shares>,
    key: ShareKey,
}

impl Shares {
    pub(super) fn new(size: usize, reserved: usize) -> Arc<Self> {
        Arc::new(Self { size, reserved: reserved.min(size), state: Mutex::default() })
    }

    /// Returns a share if the tenant can have one without waiting.
    pub(super) fn try_take(self: &Arc<Self>, key: &ShareKey) -> Option<Share> {
        self.take_if_free(&mut self.state.lock(), key)
    }

    pub(super) fn has_waiters(&self) -> bool {
        !self.state.lock().waiting_tenants.is_empty()
    }

    /// Waits for a share. The caller must set a deadline.
    pub(super) async fn take(self: &Arc<Self>, key: &ShareKey) -> sqlx::Result<Share> {
        let (sender, receiver) = oneshot::channel();
        {
            let mut state = self.state.lock();
            if let Some(share) = self.take_if_free(&mut state, key) {
                return Ok(share);
            }
            state.add_waiter(key, sender);
        }

        receiver.await.map_err(|_| internal_error("the pool's queue was dropped"))
    }

    /// A tenant that may take a share has no waiters, because each release serves one. This therefore
    /// never overtakes an earlier call.
    fn take_if_free(self: &Arc<Self>, state: &mut State, key: &ShareKey) -> Option<Share> {
        if !self.has_room_for(state, key) {
            return None;
        }

        state.in_use += 1;
        state.tenants.entry(key.clone()).or_default().in_use += 1;
        Some(Share { shares: self.clone(), key: key.clone() })
    }

    fn has_room_for(&self, state: &State, key: &ShareKey) -> bool {
        let limit = if state.used_by(key) == 0 { self.size } else { self.size - self.reserved };
        state.in_use < limit
    }

    /// Takes back a share of `key`. Returns the waiter who gets it instead, if any may.
    fn release(self: &Arc<Self>, key: &ShareKey) -> Option<(oneshot::Sender<Share>, Share)> {
        let mut state = self.state.lock();
        state.in_use -= 1;
        state.tenants.get_mut(key)?.in_use -= 1;
        state.forget_if_idle(key);

        loop {
            let position = state.position_of_next_tenant()?;
            if !self.has_room_for(&state, state.waiting_tenants.get(position)?) {
                return None;
            }

            let (key, waiter) = state.remove_waiter(position)?;
            if !waiter.is_closed() {
                return Some((waiter, self.take_if_free(&mut state, &key)?));
            }
        }
    }
}

impl State {
    fn used_by(&self, key: &ShareKey) -> usize {
        self.tenants.get(key).map_or(0, |tenant| tenant.in_use)
    }

    fn add_waiter(&mut self, key: &ShareKey, waiter: oneshot::Sender<Share>) {
        let waiters = &mut self.tenants.entry(key.clone()).or_default().waiters;
        if waiters.is_empty() {
            self.waiting_tenants.push_back(key.clone());
        }

        // Without this, calls that have timed out would pile up behind a connection that is stuck.
        while waiters.pop_front_if(|earlier| earlier.is_closed()).is_some() {}
        waiters.push_back(waiter);
    }

    /// Finds the first of the waiting tenants that have the fewest connections.
    fn position_of_next_tenant(&self) -> Option<usize> {
        let usage = || self.waiting_tenants.iter().map(|key| self.used_by(key));

        // Few tenants can have a connection, so in a long queue the first search ends early.
        let without_connections = usage().position(|in_use| in_use == 0);
        without_connections.or_else(|| Some(usage().enumerate().min_by_key(|it| it.1)?.0))
    }

    /// Removes the first waiter of the tenant at `position`, and moves that tenant to the back.
    fn remove_waiter(&mut self, position: usize) -> Option<(ShareKey, oneshot::Sender<Share>)> {
        let key = self.waiting_tenants.remove(position)?;
        let waiters = &mut self.tenants.get_mut(&key)?.waiters;
        let waiter = waiters.pop_front()?;

        if !waiters.is_empty() {
            self.waiting_tenants.push_back(key.clone());
        }
        self.forget_if_idle(&key);
        Some((key, waiter))
    }

    fn forget_if_idle(&mut self, key: &ShareKey) {
        if self.tenants.get(key).is_some_and(|it| it.in_use == 0 && it.waiters.is_empty()) {
            self.tenants.remove(key);
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        // The lock has been released by now. If the waiter has just given up, the share comes back as
        // the error, and dropping it serves the next waiter.
        if let Some((waiter, share)) = self.shares.release(&self.key) {
            waiter.send(share).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use futures_util::future::LocalBoxFuture;

    use super::*;

    fn key(tenant: usize) -> ShareKey {
        ShareKey::of(Some(tenant.to_string()), || None).unwrap()
    }

    /// Starts to wait for a share, which must not be free yet.
    fn wait(shares: &Arc<Shares>, tenant: usize) -> LocalBoxFuture<'_, Share> {
        let mut waiting = async move { shares.take(&key(tenant)).await.unwrap() }.boxed_local();
        assert!((&mut waiting).now_or_never().is_none());
        waiting
    }

    #[test]
    fn only_a_tenant_without_a_connection_can_take_a_reserved_one() {
        let shares = Shares::new(10, 2);
        let take_all =
            |tenant| Vec::from_iter((0..20).map_while(|_| shares.try_take(&key(tenant))));

        let taken = [1, 2, 3, 4].map(take_all);
        assert_eq!(taken.each_ref().map(Vec::len), [8, 1, 1, 0]);
    }

    #[test]
    fn a_free_connection_goes_to_the_tenant_that_has_the_fewest() {
        let shares = Shares::new(4, 0);
        let mut held = Vec::from([2, 1, 1, 1].map(|tenant| shares.try_take(&key(tenant)).unwrap()));
        let [mut busy, mut quiet] = [1, 2].map(|tenant| wait(&shares, tenant));

        held.pop();
        let served = (&mut quiet).now_or_never();
        assert!(served.is_some() && (&mut busy).now_or_never().is_none());
    }

    #[test]
    fn tenants_take_turns_on_a_single_connection() {
        let shares = Shares::new(1, 0);
        let mut current = shares.try_take(&key(1));
        let mut waiting = Vec::from([1, 1, 1, 2, 2, 3].map(|it| (it, wait(&shares, it))));

        let mut order = Vec::new();
        while current.take().is_some() {
            waiting.retain_mut(|(tenant, waiter)| {
                let Some(share) = waiter.now_or_never() else { return true };
                order.push(*tenant);
                current = Some(share);
                false
            });
        }
        assert_eq!(order, [1, 2, 3, 1, 2, 1]);
    }

    #[test]
    fn no_share_is_lost_and_no_waiter_is_forgotten_whatever_callers_do() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (size, reserved) = (random.usize(1..7), random.usize(0..4));
            let shares = Shares::new(size, reserved);
            let (mut held, mut waiting) = (Vec::new(), Vec::new());

            for _ in 0..300 {
                match random.u8(0..5) {
                    0 | 1 if !held.is_empty() => drop(held.swap_remove(random.usize(..held.len()))),
                    2 if !waiting.is_empty() => drop(waiting.remove(random.usize(..waiting.len()))),
                    _ => {
                        let (shares, key) = (&shares, key(random.usize(0..4)));
                        waiting
                            .push((key.clone(), Box::pin(async move { shares.take(&key).await })));
                    }
                }

                waiting.retain_mut(|(_, waiter)| {
                    waiter.now_or_never().map(|share| held.push(share.unwrap())).is_none()
                });
                let state = shares.state.lock();
                assert!(held.len() == state.in_use && held.len() <= size, "seed {seed}");
                assert!(waiting.iter().all(|(key, _)| !shares.has_room_for(&state, key)));
            }

            drop((waiting, held));
            let state = shares.state.lock();
            assert!(state.tenants.is_empty() && state.waiting_tenants.is_empty(), "seed {seed}");
        }
    }
}
