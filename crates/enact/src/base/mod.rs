//! The lowest layer: errors, limits, the clock, translations and encryption.

pub(crate) mod clock;
pub(crate) mod crypto;
pub(crate) mod environment;
pub(crate) mod error;
pub(crate) mod limits;
#[cfg(any(feature = "cli", feature = "http"))]
pub(crate) mod signals;
pub(crate) mod text;
pub(crate) mod translations;
pub(crate) mod type_map;
