//! What a developer asks of an app's declarations, with no database and no call.

pub(crate) mod check;
#[cfg(feature = "cli")]
pub(crate) mod listing;
pub(crate) mod snapshot;
