//! Enact, tested through its public API. A test's name is the sentence that it proves.

#![allow(clippy::duplicate_mod, reason = "one suite is compiled for each engine")]

mod compile_fail;
mod declarations;
mod doors;
mod input;
mod kit;
mod macros;
mod mariadb;
mod oracle;
mod outlines;
mod pgbouncer;
mod postgres;
mod questions;
mod requests;
mod sqlite;
mod tables;
mod words;

/// The app of the tests that need no particular engine.
use sqlite::engines::{desk, sales};
