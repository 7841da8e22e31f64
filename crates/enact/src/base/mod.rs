//! The lowest layer of the crate, which every other layer can use: errors, limits, the clock, text
//! handling, translations, encryption, metrics and traces.

pub(crate) mod clock;
pub(crate) mod crypto;
pub(crate) mod environment;
pub(crate) mod error;
pub(crate) mod limits;
pub(crate) mod metrics;
#[cfg(any(feature = "cli", feature = "http"))]
pub(crate) mod signals;
pub(crate) mod task;
pub(crate) mod text;
pub(crate) mod trace;
pub(crate) mod translations;
pub(crate) mod type_map;
