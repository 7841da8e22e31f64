//! Surfaces: the ways in which a call can arrive.
//!
//! A surface translates its protocol into a `pipeline::Call`, and the outcome back. It never
//! repeats or replaces a check, and it never uses another surface.

#[cfg(feature = "agents")]
pub mod agent;
#[cfg(feature = "cli")]
pub(crate) mod cli;
pub mod dispatch;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "mcp")]
pub mod mcp;
