//! The list of the features and surfaces that every app gets.
//!
//! The constructors of [`Builder`] and [`Database`] are here because they need that list, which the
//! layers below must not know.

use sqlx::Pool;

use crate::base::error::setup_error::SetupError;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::db::database::{Database, to_setup_error};
use crate::db::engine::Engine;
use crate::db::migrations::Migrations;

/// Installs each module's extension. Their hooks run in this order.
///
/// A module comes after the modules with which it registers routes or jobs. `forget` also relies on
/// the order: connections and conversations can queue jobs, jobs and approval requests can write to the journal, and the
/// feed must see the journal as it is just before the entries are erased.
fn install_extensions<A: App>(builder: &mut Builder<A>) {
    #[cfg(feature = "http")]
    crate::web::install(builder);

    #[cfg(feature = "redis")]
    crate::features::redis::install(builder);
    crate::features::rate_limit::install(builder);
    #[cfg(feature = "datasets")]
    crate::features::dataset::install(builder);
    crate::features::connections::install(builder);
    crate::features::conversations::install(builder);
    crate::features::jobs::install(builder);
    crate::features::token_usage::install(builder);
    crate::features::steps::install(builder);
    #[cfg(feature = "schedules")]
    crate::features::schedules::install(builder);
    crate::features::approvals::install(builder);
    crate::features::feed::install(builder);
    crate::features::list::install(builder);
    crate::features::isolation::install(builder);
    crate::features::history::install(builder);

    #[cfg(feature = "http")]
    crate::surfaces::http::install(builder);
    #[cfg(feature = "agents")]
    crate::surfaces::agent::install(builder);
    #[cfg(feature = "mcp")]
    crate::surfaces::mcp::install(builder);

    super::file_paths::install(builder);
    #[cfg(feature = "console")]
    super::console::install(builder);
}

/// The migrations of each feature that has tables.
///
/// They are not a hook of the extension, because an app can call [`Database::migrate`] before it
/// has a builder.
const FEATURE_MIGRATIONS: &[Migrations] = &[
    crate::features::connections::store::MIGRATIONS,
    crate::features::conversations::migrations::CONVERSATIONS,
    crate::features::jobs::migrations::JOBS,
    crate::features::jobs::migrations::FAIRNESS,
    #[cfg(feature = "schedules")]
    crate::features::schedules::MIGRATIONS.recommended(),
];

impl<A: App> Actions<A> {
    /// Returns a [`Builder`], to which you add the actions and settings of `app`.
    #[doc(alias = "new")]
    pub fn builder(app: A, database: Database<A::Db>) -> Builder<A> {
        let mut builder = Builder::new(app, database);
        install_extensions(&mut builder);
        builder
    }
}

impl<E: Engine> Database<E> {
    /// Opens the database at `url`, such as `sqlite://app.db`, `postgres://…` or `mysql://…`.
    ///
    /// A SQLite file is created if it is missing, and runs with a write-ahead log, foreign keys and
    /// `synchronous = FULL`. For a database server, Enact creates a pool of 10 connections. If you
    /// use PgBouncer in transaction mode, add `?statement-cache-capacity=0` to the URL, unless
    /// PgBouncer is set up to track prepared statements.
    ///
    /// # Errors
    ///
    /// Fails if `url` cannot be parsed, if its scheme does not match the engine `E`, or if it names
    /// an in-memory SQLite database. This function does not connect, so an unreachable database
    /// causes an error only when it is first used.
    ///
    /// # Panics
    ///
    /// Panics if it is called outside a Tokio runtime, as creating a sqlx pool does.
    #[doc(alias = "connect")]
    pub fn open(url: &str) -> Result<Self, SetupError> {
        Self::from_pool(E::open(url.trim()).map_err(to_setup_error)?)
    }

    /// Creates a `Database` from a sqlx pool that your app already has.
    ///
    /// On SQLite, Enact opens additional connections of its own, with the options and hooks of
    /// `pool`.
    ///
    /// # Errors
    ///
    /// Fails if `pool` is for an in-memory SQLite database. Enact's readers and its writer open the
    /// database separately, so it must be a file.
    ///
    /// # Panics
    ///
    /// Call this inside a Tokio runtime. It creates further sqlx pools with the options of `pool`,
    /// and sqlx panics outside a runtime if those options have an idle timeout or a maximum
    /// lifetime, as the defaults do.
    pub fn from_pool(pool: Pool<E>) -> Result<Self, SetupError> {
        Self::new(pool, FEATURE_MIGRATIONS)
    }
}
