//! One budget of requests for each person, in windows of a minute that start with their first.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use parking_lot::Mutex;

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
    spent: u32,
}

impl Budget {
    pub(crate) fn new(allowed: u32) -> Self {
        Self { allowed, state: Mutex::default() }
    }

    /// Counts one request, or gives the seconds until the person may make another.
    pub(crate) fn spend(&self, person: String, now: DateTime<Utc>) -> Result<(), u64> {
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
        if window.spent >= self.allowed {
            return Err((window.began + WINDOW - now)
                .num_milliseconds()
                .unsigned_abs()
                .div_ceil(1000));
        }
        window.spent += 1;
        Ok(())
    }
}
