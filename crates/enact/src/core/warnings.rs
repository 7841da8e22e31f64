//! Warnings about mistakes that `check` cannot see, because they show only when code runs.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

/// Each warning names a place in the app's code, so an app has only so many. This is a backstop.
const MOST_REMEMBERED: usize = 1_000;

#[derive(Default)]
pub(crate) struct Warnings(Mutex<HashSet<String>>);

impl Warnings {
    /// Logs a warning, unless this process already has.
    pub(crate) fn once(&self, text: String) {
        let mut given = self.0.lock();
        if given.len() < MOST_REMEMBERED && !given.contains(&text) {
            tracing::warn!(target: "enact", "{text}");
            given.insert(text);
        }
    }
}

/// Travels with a token's caller that was handed to the app's own handler. It warns when it is dropped,
/// unless something has looked at the token's grants by then.
pub(crate) struct GrantsWatch {
    route: String,
    warnings: Arc<Warnings>,
    were_checked: AtomicBool,
}

impl GrantsWatch {
    pub(crate) fn new(route: String, warnings: Arc<Warnings>) -> Self {
        Self { route, warnings, were_checked: AtomicBool::new(false) }
    }

    pub(crate) fn mark_as_checked(&self) {
        self.were_checked.store(true, Ordering::Relaxed);
    }
}

impl Drop for GrantsWatch {
    fn drop(&mut self) {
        if !*self.were_checked.get_mut() {
            self.warnings.once(format!(
                "The handler of `{}` took a `Caller` from a token and ran no action, so nothing \
                 checked the token's grants or its tenant. Run an action, or check \
                 `caller.grants()` or `caller.kind()` in the handler.",
                self.route
            ));
        }
    }
}
