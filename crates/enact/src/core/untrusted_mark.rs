//! Remembers that a conversation has held untrusted output.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A mark that says whether a model has read text that outsiders wrote. All clones share the mark,
/// and nothing can remove it.
#[derive(Clone, Debug, Default)]
pub(crate) struct UntrustedMark(Arc<AtomicBool>);

impl UntrustedMark {
    pub(crate) fn set(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_set(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}
