//! One budget of requests for each person, in windows of a minute that start with their first.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;

use crate::kernel::app::App;
use crate::kernel::runtime::Runtime;
use crate::words::call_error::{Rejection, Stop};
use crate::words::error::Result;

const WINDOW: TimeDelta = TimeDelta::minutes(1);

pub(crate) struct Budget {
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

impl Budget {
    pub(crate) fn new(allowed: u32) -> Self {
        Self { allowed, state: Mutex::default() }
    }

    /// Counts one request. `person` also names the budget, since all budgets share one Redis.
    pub(crate) async fn spend<A: App>(&self, runtime: &Runtime<A>, person: String) -> Result<()> {
        #[cfg(feature = "redis")]
        if let Some(redis) = &runtime.redis {
            let (spent, left) = redis.count(&person, WINDOW.to_std()?).await?;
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
        Err(Stop::Rejected(Rejection::RateLimited { seconds }).into())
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
