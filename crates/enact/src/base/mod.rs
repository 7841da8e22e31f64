//! The lowest layer of the crate, which every other layer can use: errors, limits, the clock, text
//! handling, translations and encryption.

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
