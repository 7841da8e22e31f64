//! Enact, tested through its public API. A test's name is the sentence that it proves.

#![allow(clippy::duplicate_mod, reason = "one suite is compiled for each engine")]

mod agents;
mod apalis;
mod batches;
mod canary;
mod compile_fail;
mod console;
mod copilot;
mod declarations;
mod dispatch;
mod doors;
mod exports;
mod follow_ups;
mod form_answers;
mod forms;
mod input;
mod kit;
mod layers;
mod load;
mod log;
mod logging;
mod macros;
mod mariadb;
mod oauth;
mod oracle;
mod outlines;
mod pgbouncer;
mod postgres;
mod providers;
mod proxy;
mod questions;
mod replaced_turns;
mod request_memory;
mod requests;
mod scope_warnings;
mod shutdown;
mod sqlite;
mod tables;
mod words;

/// The app of the tests that need no particular engine.
use sqlite::engines::{assistant, connector, desk, sales};
