//! What a developer asks of an app.

pub(crate) mod check;
#[cfg(feature = "console")]
pub(crate) mod console;
#[cfg(all(feature = "cli", feature = "http"))]
pub(crate) mod export;
#[cfg(any(feature = "cli", feature = "console"))]
pub(crate) mod listing;
pub(crate) mod snapshot;
