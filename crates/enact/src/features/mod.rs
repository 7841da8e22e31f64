//! Features: things that an app can use on any surface, built on the core.
//!
//! Each folder owns its tables, its migrations, its routes and commands, and its part of `check`,
//! `prune` and `forget`. A feature that needs those hooks has an `install` function, which
//! `app/wiring.rs` calls.

pub mod approvals;
pub(crate) mod connections;
pub(crate) mod conversations;
#[cfg(feature = "datasets")]
pub mod dataset;
pub(crate) mod feed;
pub(crate) mod forms;
pub mod history;
pub(crate) mod isolation;
pub(crate) mod jobs;
pub(crate) mod list;
pub(crate) mod rate_limit;
#[cfg(feature = "redis")]
pub(crate) mod redis;
#[cfg(feature = "schedules")]
pub(crate) mod schedules;
pub(crate) mod steps;
pub mod table;
pub(crate) mod token_usage;
