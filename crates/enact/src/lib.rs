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

// The layers, from the lowest up. Each may use only those before it, which a test enforces.
mod base;

mod schema;

mod db;

mod core;

#[cfg(feature = "cli")]
mod terminal;
#[cfg(feature = "http")]
mod web;

mod features;

mod surfaces;

mod app;

#[doc(no_inline)]
pub use ::http::request::Parts;
#[cfg(feature = "http")]
pub use axum;
#[cfg(feature = "cli")]
pub use clap;
#[cfg(feature = "sea-orm")]
pub use sea_orm;
pub use {chrono, schemars, sea_query, serde, serde_json, sqlx, tokio, uuid};

#[cfg(feature = "cli")]
pub use crate::app::cli;
#[cfg(all(fuzzing, feature = "agents", feature = "oauth"))]
#[doc(hidden)]
pub use crate::app::fuzzing;
#[cfg(feature = "testing")]
pub use crate::app::testing;
pub use crate::core::action::{Action, FromModel, Output};
pub use crate::core::actions::Actions;
pub use crate::core::app::App;
pub use crate::core::builder::Builder;
pub use crate::core::caller::{Caller, CallerKind};
pub use crate::core::card::{Card, Confirm};
pub use crate::core::claims::Claims;
pub use crate::core::credential::Credential;
pub use crate::core::cx::Cx;
pub use crate::core::declare::Declare;
pub use crate::core::effect::{
    Destructive, Effect, EffectKind, External, InToolset, OnMcp, Read, RunsIn, Write, Writes,
};
pub use crate::core::event::{Event, EventStatus};
pub use crate::core::facts::Facts;
pub use crate::core::finding::Finding;
pub use crate::core::grants::{Grants, UnknownAbility};
pub use crate::core::id::{Id, Record};
#[cfg(feature = "datasets")]
pub use crate::features::dataset;
pub use crate::features::forms::{Ask, Asks, Form};
pub use crate::features::table;
#[cfg(feature = "agents")]
pub use crate::surfaces::agent;
pub use crate::surfaces::dispatch;
#[cfg(feature = "http")]
pub use crate::surfaces::http;
#[cfg(feature = "mcp")]
pub use crate::surfaces::mcp;

pub use crate::base::crypto::app_key::AppKey;
pub use crate::base::environment::Environment;
pub use crate::base::error::call_error::{CallError, CallErrorKind};
pub use crate::base::error::refusal::Refusal;
pub use crate::base::error::setup_error::SetupError;
pub use crate::base::error::violation::Violation;
pub use crate::base::error::{Error, Result, allow_if};
pub use crate::base::limits::Limits;
pub use crate::base::translations::locale::{InvalidLocale, Locale};
pub use crate::base::translations::sentence::Sentence;
pub use crate::core::cleanup::{Removed, Retention};
pub use crate::core::journal::{EntryStatus, Journal, JournalEntry};
pub use crate::core::rule::Rule;
pub use crate::core::surface::Surface;
pub use crate::core::tenant::{NoTenant, Tenant};
pub use crate::core::tokens::{IssuedToken, NewToken, Token, Tokens};
pub use crate::db::database::Database;
pub use crate::db::engine::Engine;
pub use crate::db::handle::Db;
pub use crate::db::key::Key;
pub use crate::db::source::Source;
pub use crate::features::jobs::{Job, Queueing, Worker};
pub use crate::schema::clearable::Clearable;
pub use crate::schema::upload::Upload;

/// What a file that declares an app or an action needs.
pub mod prelude {
    pub use crate::{
        Action, Actions, App, Card, Clearable, Confirm, Cx, Database, Db, Declare, Destructive,
        Error, External, Id, NoTenant, Read, Record, Refusal, Result, Rule, Sentence, Source,
        Tenant, Upload, Write, Writes, allow_if,
    };
    pub use crate::{Ask, Form};
}
