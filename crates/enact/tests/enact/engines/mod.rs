//! The suite that every database engine must pass. It is compiled once for each engine, and the
//! parent module defines `Engine`.

mod anonymous_callers;
mod approvals;
pub mod assistant;
mod call_details;
mod confirmations;
mod connections;
pub mod connector;
mod conversation_encryption;
mod conversation_lists;
mod conversations;
mod datasets;
mod decryption;
pub mod desk;
mod etags;
mod events;
mod existing_code;
mod external_idempotency;
pub mod feed;
mod format_1;
mod format_4;
mod format_6;
mod idempotency;
mod ids;
mod job_order;
mod job_restrictions;
mod job_status;
mod jobs;
mod journal;
mod lists;
mod matrix;
mod migrations;
mod missing_ids;
mod nesting;
pub mod oauth_scopes;
mod pipeline;
mod queue_after;
mod random_dataset_queries;
mod reads;
pub mod sales;
pub mod schedules;
pub mod scopes;
mod steps;
mod stored_tables;
pub mod tables;
mod tenant_lock;
mod time_limits;
mod token_usage;
mod tokens;
mod transactions;

use super::{Engine, test_app};

const THROUGH_APALIS: bool = false;
