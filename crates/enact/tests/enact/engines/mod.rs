//! The suite that every engine must pass. The module above it says which engine that is.

pub mod desk;
mod events;
mod ids;
mod matrix;
mod nesting;
mod pipeline;
mod tokens;
mod transactions;

use super::{Engine, test_app};
