//! The top layer. It puts the features and surfaces together, and has the tools for running an app.

mod check;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "console")]
mod console;
#[cfg(all(feature = "cli", feature = "http"))]
mod export;
mod file_paths;
#[cfg(all(fuzzing, feature = "agents", feature = "oauth"))]
pub mod fuzzing;
#[cfg(any(feature = "cli", feature = "console"))]
mod listing;
#[cfg(feature = "http")]
mod serve;
mod snapshot;
#[cfg(feature = "testing")]
pub mod testing;
mod wiring;
