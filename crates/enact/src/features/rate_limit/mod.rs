//! Rate limits, which allow so many requests a minute for each user, address or other key.
//!
//! A surface creates a [`RateLimiter`] for each limit that it has, and calls [`RateLimiter::spend`] for each
//! request. A window of one minute starts with a key's first request, and the allowance returns all
//! at once when the window ends. The count is in Redis if the app has one, and otherwise in this
//! process. Both count in the same way, so adding Redis does not change what a limit means.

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

pub(crate) struct RateLimiter {
    allowed: u32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    windows: HashMap<String, Window>,
    swept_at: DateTime<Utc>,
}

struct Window {
    began: DateTime<Utc>,
    spent: u64,
}

impl RateLimiter {
    pub(crate) fn new(allowed: u32) -> Self {
        Self { allowed, state: Mutex::default() }
    }

    /// Counts one request. `person` also names the budget, since all budgets share one Redis.
    pub(crate) async fn check<A: App>(&self, runtime: &Runtime<A>, person: String) -> Result<()> {
        #[cfg(feature = "redis")]
        if let Some(redis) = runtime.state.get() {
            let (spent, left) = shared_counter::count(redis, &person, WINDOW.to_std()?).await?;
            return self.judge(spent, TimeDelta::from_std(left)?);
        }
        let (spent, left) = self.count(person, runtime.clock.now());
        self.judge(spent, left)
    }

    fn judge(&self, spent: u64, left: TimeDelta) -> Result<()> {
        if spent <= self.allowed.into() {
            return Ok(());
        }
        let seconds = left.num_milliseconds().unsigned_abs().div_ceil(1000);
        Err(ErrorCause::Rejected(Rejection::RateLimited { seconds }).into())
    }

    fn count(&self, person: String, now: DateTime<Utc>) -> (u64, TimeDelta) {
        // A clock that was set back starts a window afresh, and does not lengthen it.
        let is_current = |began: DateTime<Utc>| (now - began).abs() < WINDOW;
        let mut state = self.state.lock();
        if !is_current(state.swept_at) {
            state.windows.retain(|_, window| is_current(window.began));
            state.swept_at = now;
        }
        let window = state.windows.entry(person).or_insert(Window { began: now, spent: 0 });
        if !is_current(window.began) {
            *window = Window { began: now, spent: 0 };
        }
        window.spent += 1;
        (window.spent, window.began + WINDOW - now)
    }
}

/// The warning that a surface with rate limits gives in production, if the app has no Redis.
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
