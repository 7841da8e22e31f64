//! The suite that every engine must pass. The module above it says which engine that is.

pub mod assistant;
mod attempts;
mod confirmations;
mod connections;
pub mod connector;
mod conversations;
mod datasets;
pub mod desk;
mod events;
pub mod feed;
mod format_1;
mod guests;
mod habits;
mod idempotency;
mod ids;
mod job_limits;
mod jobs;
mod journal;
mod kept_tables;
mod matrix;
mod migrations;
mod nesting;
mod pipeline;
mod random_questions;
mod reads;
pub mod sales;
mod tenant_lock;
mod time_limits;
mod tokens;
mod transactions;

use super::{Engine, test_app};

const THROUGH_APALIS: bool = false;
