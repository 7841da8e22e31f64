//! The core of Enact: the types with which an app declares actions, the types that describe
//! callers, and the [`pipeline`] of checks that every call goes through.
//!
//! This layer imports no feature and no surface. They plug into it as [`extension`] describes.

pub(crate) mod action;
pub(crate) mod actions;
pub(crate) mod app;
pub(crate) mod auth_transaction;
pub(crate) mod builder;
pub(crate) mod caller;
pub(crate) mod card;
pub(crate) mod catalog;
mod change_limits;
pub(crate) mod change_log;
pub(crate) mod checked_app;
pub(crate) mod claims;
pub(crate) mod cleanup;
pub(crate) mod confirmation_card;
pub(crate) mod credential;
pub(crate) mod cx;
pub(crate) mod declare;
pub(crate) mod download;
pub(crate) mod effect;
pub(crate) mod event;
pub(crate) mod extension;
pub(crate) mod facts;
pub(crate) mod fair_semaphore;
pub(crate) mod finding;
pub(crate) mod follow_up;
mod found_rows;
pub(crate) mod grants;
mod health;
pub(crate) mod id;
pub(crate) mod journal;
pub(crate) mod macro_support;
pub(crate) mod minimal_app;
pub(crate) mod model_text;
#[cfg(feature = "metrics")]
mod monitoring;
pub(crate) mod named_records;
pub(crate) mod permissions;
pub(crate) mod pipeline;
pub(crate) mod progress;
pub(crate) mod restrictions;
pub(crate) mod rule;
pub(crate) mod runtime;
pub(crate) mod scopes;
pub(crate) mod second_approval;
pub(crate) mod surface;
pub(crate) mod tenant;
pub(crate) mod tenant_switches;
pub(crate) mod tokens;
pub(crate) mod untrusted_mark;
pub(crate) mod warnings;
