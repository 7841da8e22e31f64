//! Declare an operation once, as an [`Action`], and serve it as an HTTP route, a command, a
//! copilot's tool and an MCP tool, all through one pipeline of checks.
//!
//! | To | See |
//! |---|---|
//! | describe the app, its people and its tenants | [`App`], [`Tenant`] |
//! | write an action | [`Action`], [`Declare`], [`Cx`], [`Refusal`] |
//! | name rows in an input | [`Id`], [`Record`], [`Source`] |
//! | answer with rows and columns | [`table`], [`dataset`] |
//! | put it together | [`Actions`], [`Builder`], [`Database`] |
//! | serve it | [`http`], [`mcp`], [`cli`] |
//! | give people a copilot | [`agent`], [`Confirm`], [`Ask`] |
//! | run it later | [`Cx::queue`], [`Worker`] |
//! | see what it did | [`Journal`], [`Event`] |
//! | test it | [`testing`] |
//!
//! # Features
//!
//! | Feature | Gives | Default |
//! |---|---|---|
//! | `sqlite` | SQLite, built in | yes |
//! | `postgres`, `mysql` | PostgreSQL; MySQL and MariaDB. For TLS, turn on one of sqlx's `tls-` features | no |
//! | `sea-orm` | [`Db`] as a SeaORM connection | no |
//! | `http` | routes for axum | yes |
//! | `mcp` | the MCP server; needs `http` | yes |
//! | `oauth` | OAuth for MCP, with Enact's own server or an identity provider; needs `mcp` | no |
//! | `cli` | commands for clap | yes |
//! | `console` | a page for development at `/_enact`; needs `http` | no |
//! | `datasets` | datasets, with a time zone database | yes |
//! | `agents` | agents and the copilot's route; needs `http` | yes |
//! | `providers` | clients for OpenAI and compatible servers, Anthropic and Gemini | no |
//! | `redis` | rate budgets that nodes share | no |
//! | `redis-tls` | `rediss://` URLs, with rustls; needs `redis` | no |
//! | `apalis` | jobs that reach their workers through apalis; needs `redis` | no |
//! | `testing` | the testing kit | no |

#![warn(missing_debug_implementations)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]
// The core holds what any door needs, so a build without some door leaves parts of it unused.
#![cfg_attr(
    not(all(
        feature = "sqlite",
        feature = "oauth",
        feature = "cli",
        feature = "datasets",
        feature = "agents"
    )),
    allow(dead_code)
)]

// From the lowest layer up. A layer uses only those above it in this list.
mod words;

mod schema;

mod storage;

mod kernel;

pub mod table;

#[cfg(feature = "datasets")]
pub mod dataset;

#[cfg(feature = "http")]
mod feed;
#[cfg(any(feature = "agents", feature = "mcp"))]
mod forms;
#[cfg(feature = "http")]
mod web;

#[cfg(feature = "agents")]
pub mod agent;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "mcp")]
pub mod mcp;
mod queue;

// What puts the doors together.
mod actions;
mod builder;
mod plan;
#[cfg(feature = "http")]
mod serve;
#[cfg(any(feature = "cli", feature = "http"))]
mod signals;
mod tools;
mod touch;
mod upkeep;

#[cfg(feature = "cli")]
pub mod cli;

#[cfg(all(fuzzing, feature = "agents", feature = "oauth"))]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(feature = "testing")]
pub mod testing;

#[doc(no_inline)]
pub use ::http::request::Parts;
#[cfg(feature = "http")]
pub use axum;
#[cfg(feature = "cli")]
pub use clap;
#[cfg(feature = "sea-orm")]
pub use sea_orm;
pub use {chrono, schemars, sea_query, serde, serde_json, sqlx, tokio, uuid};

pub use crate::actions::Actions;
pub use crate::builder::Builder;
pub use crate::kernel::action::{Action, FromModel, Output};
pub use crate::kernel::app::App;
pub use crate::kernel::caller::{Caller, CallerKind};
pub use crate::kernel::card::{Card, Confirm};
pub use crate::kernel::catalog::finding::Finding;
pub use crate::kernel::claims::Claims;
pub use crate::kernel::credential::Credential;
pub use crate::kernel::cx::Cx;
pub use crate::kernel::declare::Declare;
pub use crate::kernel::effect::{
    Asks, Destructive, Effect, EffectKind, External, InToolset, OnMcp, Read, RunsIn, Write, Writes,
};
pub use crate::kernel::event::{Event, EventStatus};
pub use crate::kernel::facts::Facts;
pub use crate::kernel::form::{Ask, Form};
pub use crate::kernel::grants::{Grants, UnknownAbility};
pub use crate::kernel::id::{Id, Record};
pub use crate::kernel::job::Queueing;
pub use crate::kernel::journal::{EntryStatus, Journal, JournalEntry};
pub use crate::kernel::rule::Rule;
pub use crate::kernel::surface::Surface;
pub use crate::kernel::tenant::{NoTenant, Tenant};
pub use crate::kernel::tokens::{IssuedToken, NewToken, Token, Tokens};
pub use crate::queue::{Job, Worker};
pub use crate::schema::clearable::Clearable;
pub use crate::schema::upload::Upload;
pub use crate::storage::database::Database;
pub use crate::storage::db::Db;
pub use crate::storage::engine::Engine;
pub use crate::storage::key::Key;
pub use crate::storage::source::Source;
pub use crate::upkeep::{Removed, Retention};
pub use crate::words::app_key::AppKey;
pub use crate::words::call_error::{CallError, CallErrorKind};
pub use crate::words::environment::Environment;
pub use crate::words::error::{Error, Result, allow_if};
pub use crate::words::limits::Limits;
pub use crate::words::locale::{InvalidLocale, Locale};
pub use crate::words::refusal::Refusal;
pub use crate::words::sentence::Sentence;
pub use crate::words::setup_error::SetupError;
pub use crate::words::violation::Violation;

/// What a file that declares an app or an action needs.
pub mod prelude {
    pub use crate::{
        Action, Actions, App, Ask, Card, Clearable, Confirm, Cx, Database, Db, Declare,
        Destructive, Error, External, Form, Id, NoTenant, Read, Record, Refusal, Result, Rule,
        Sentence, Source, Tenant, Upload, Write, Writes, allow_if,
    };
}
