//! Rate limits, which allow a number of requests per minute for each user, address or other key.
//!
//! A surface creates a [`RateLimiter`] for each limit that it has, and calls [`RateLimiter::check`]
//! for each request. A window of one minute starts with a key's first request, and the whole
//! allowance returns when the window ends. The count is in Redis if the app has one, and otherwise
//! in this process. Both count in the same way, so adding Redis does not change what a limit means.

#[cfg(feature = "redis")]
mod shared_counter;

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;

use crate::base::error::Result;
use crate::base::error::call_error::{ErrorCause, Rejection};
use crate::core::app::App;
use crate::core::checked_app::CheckedApp;
use crate::core::runtime::Runtime;

const WINDOW: TimeDelta = TimeDelta::minutes(1);

/// One rate limit, which counts requests separately for each key.
pub(crate) struct RateLimiter {
    /// The number of requests that one key may make in a window.
    allowed: u32,
    state: Mutex<State>,
}

/// The counts in this process, which are used if the app has no Redis.
#[derive(Default)]
struct State {
    windows: HashMap<String, Window>,
    /// When expired windows were last removed.
    cleaned_up_at: DateTime<Utc>,
}

/// The requests of one key in its current minute.
struct Window {
    started_at: DateTime<Utc>,
    requests: u64,
}

impl RateLimiter {
    pub(crate) fn new(allowed: u32) -> Self {
        Self { allowed, state: Mutex::default() }
    }

    /// Counts one request, and fails if `key` is over the limit or Redis cannot be reached.
    ///
    /// `key` must identify the limit as well as the caller, because all limits share one Redis.
    pub(crate) async fn check<A: App>(&self, runtime: &Runtime<A>, key: String) -> Result<()> {
        #[cfg(feature = "redis")]
        if let Some(redis) = runtime.state.get() {
            let (requests, time_left) =
                shared_counter::count(redis, &key, WINDOW.to_std()?).await?;
            return self.enforce(requests, TimeDelta::from_std(time_left)?);
        }

        let (requests, time_left) = self.count(key, runtime.clock.now());
        self.enforce(requests, time_left)
    }

    /// Fails if `requests` is over the limit. The error says how many seconds are left in the
    /// window.
    fn enforce(&self, requests: u64, time_left: TimeDelta) -> Result<()> {
        if requests <= self.allowed.into() {
            return Ok(());
        }

        let seconds = time_left.num_milliseconds().unsigned_abs().div_ceil(1000);
        Err(ErrorCause::Rejected(Rejection::RateLimited { seconds }).into())
    }

    /// Counts one request in this process. Returns the key's count, and the time left in its
    /// window.
    fn count(&self, key: String, now: DateTime<Utc>) -> (u64, TimeDelta) {
        // The absolute value means that a clock that was set back starts a new window, instead of
        // making the current one longer.
        let is_current = |started_at: DateTime<Utc>| (now - started_at).abs() < WINDOW;

        let mut state = self.state.lock();
        if !is_current(state.cleaned_up_at) {
            state.windows.retain(|_, window| is_current(window.started_at));
            state.cleaned_up_at = now;
        }

        let window = state.windows.entry(key).or_insert(Window { started_at: now, requests: 0 });
        if !is_current(window.started_at) {
            *window = Window { started_at: now, requests: 0 };
        }
        window.requests += 1;
        (window.requests, window.started_at + WINDOW - now)
    }
}

/// Returns the warning that a surface with rate limits gives in production, if the app has no
/// Redis.
#[cfg_attr(not(feature = "redis"), allow(unused_variables))]
pub(crate) fn production_warning<A: App>(app: &CheckedApp<A>) -> Option<String> {
    #[cfg(feature = "redis")]
    if crate::features::redis::is_configured(app) {
        return None;
    }
    let warning =
        "Each process keeps its own rate budgets. With several nodes, set `Builder::redis`.";
    Some(warning.to_owned())
}
