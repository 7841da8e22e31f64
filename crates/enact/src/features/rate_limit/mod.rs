//! Rate limits, which allow a number of requests in a period for each user, address or other key.
//!
//! There is one [`RateLimiter`] for each limit of a surface or of an [action](per_action). A window
//! starts with a key's first request, and the whole allowance returns when the window ends. The count
//! is in Redis if the app has one, and otherwise in this process. Both count in the same way, so adding
//! Redis does not change what a limit means.

mod per_action;
#[cfg(feature = "redis")]
mod shared_counter;

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;

pub use self::per_action::RateLimit;
pub(crate) use self::per_action::install;
use crate::base::error::Result;
use crate::base::error::call_error::{ErrorCause, Rejection};
use crate::core::app::App;
use crate::core::checked_app::CheckedApp;
use crate::core::runtime::Runtime;

/// The window of a surface's limit. It is also the longest time between two clean-ups.
const MINUTE: TimeDelta = TimeDelta::minutes(1);

/// One rate limit, which counts requests separately for each key.
pub(crate) struct RateLimiter {
    /// The number of requests that one key may make in a window.
    allowed: u32,
    window: TimeDelta,
    state: Mutex<State>,
}

/// The counts in this process, which are used if the app has no Redis.
#[derive(Default)]
struct State {
    windows: HashMap<String, Window>,
    /// When expired windows were last removed.
    cleaned_up_at: DateTime<Utc>,
}

/// The requests of one key in its current window.
struct Window {
    started_at: DateTime<Utc>,
    requests: u64,
}

impl RateLimiter {
    /// Creates a limit of `allowed` requests a minute.
    pub(crate) fn new(allowed: u32) -> Self {
        Self::with_window(allowed, MINUTE)
    }

    fn with_window(allowed: u32, window: TimeDelta) -> Self {
        Self { allowed, window, state: Mutex::default() }
    }

    /// Counts one request, and fails if `key` is over the limit or Redis cannot be reached.
    ///
    /// `key` must identify the limit as well as the caller, because all limits share one Redis.
    pub(crate) async fn check<A: App>(&self, runtime: &Runtime<A>, key: String) -> Result<()> {
        #[cfg(feature = "redis")]
        if let Some(redis) = runtime.state.get() {
            let counted = shared_counter::count(redis, &key, self.window.to_std()?).await;
            let (requests, time_left) = counted.map_err(crate::features::redis::is_down)?;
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
        let is_current = |started_at: DateTime<Utc>| (now - started_at).abs() < self.window;

        let mut state = self.state.lock();
        if (now - state.cleaned_up_at).abs() >= MINUTE {
            state.windows.retain(|_, window| is_current(window.started_at));
            state.cleaned_up_at = now;
        }

        let window = state.windows.entry(key).or_insert(Window { started_at: now, requests: 0 });
        if !is_current(window.started_at) {
            *window = Window { started_at: now, requests: 0 };
        }
        window.requests += 1;
        (window.requests, window.started_at + self.window - now)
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
