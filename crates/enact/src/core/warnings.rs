//! Warnings about errors in an app that the `check` command cannot find, because they appear only
//! when the code runs.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

/// The number of different warnings after which no more are logged. Each warning names a place in
/// the app's code, so an app should never reach this limit.
const MAX_REMEMBERED: usize = 1_000;

/// The warnings that this process has already logged.
#[derive(Default)]
pub(crate) struct Warnings(Mutex<HashSet<String>>);

impl Warnings {
    /// Logs a warning, unless this process has already logged the same text.
    pub(crate) fn once(&self, text: String) {
        let mut logged = self.0.lock();
        if logged.len() < MAX_REMEMBERED && !logged.contains(&text) {
            tracing::warn!(target: "enact", "{text}");
            logged.insert(text);
        }
    }
}

/// Detects an axum handler of the app that accepts a token but never checks the token's grants.
///
/// Enact attaches this to the `Caller` that it passes to such a handler. It logs a warning when it
/// is dropped, unless some code has looked at the grants by then.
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
