//! The suite that every engine must pass. The module above it says which engine that is.

mod attempts;
pub mod desk;
mod events;
mod habits;
mod idempotency;
mod ids;
mod journal;
mod matrix;
mod migrations;
mod nesting;
mod pipeline;
mod reads;
mod tokens;
mod transactions;

use super::{Engine, test_app};
