//! The list of the features and surfaces that every app gets.
//!
//! The constructors of [`Builder`] and [`Database`] are here because they need that list, which the
//! layers below must not know.

use sqlx::Pool;

use crate::base::error::setup_error::SetupError;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::db::database::{Database, unusable};
use crate::db::engine::Engine;
use crate::db::migrations::Migrations;

/// Installs each module's extension. Their hooks run in this order.
///
/// A module comes after those that it registers routes or jobs with. `forget` also relies on the
/// order: connections and conversations can queue jobs, jobs can write to the journal, and the feed
/// must see the journal as it is just before the entries are erased.
fn install_extensions<A: App>(builder: &mut Builder<A>) {
    #[cfg(feature = "http")]
    crate::web::install(builder);

    #[cfg(feature = "redis")]
    crate::features::redis::install(builder);
    #[cfg(feature = "datasets")]
    crate::features::dataset::install(builder);
    crate::features::connections::install(builder);
    crate::features::conversations::install(builder);
    crate::features::jobs::install(builder);
    crate::features::feed::install(builder);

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
/// They are not a hook of the extension, because an app can call [`Database::migrate`] before it has
/// a builder.
const FEATURE_MIGRATIONS: &[Migrations] = &[
    crate::features::connections::store::MIGRATIONS,
    crate::features::conversations::store::MIGRATIONS,
    crate::features::jobs::store::MIGRATIONS,
];

impl<A: App> Actions<A> {
    /// Starts to describe the actions of `app`.
    pub fn builder(app: A, database: Database<A::Db>) -> Builder<A> {
        let mut builder = Builder::new(app, database);
        install_extensions(&mut builder);
        builder
    }
}

impl<E: Engine> Database<E> {
    /// The database at `url`: `sqlite://app.db`, `postgres://…` or `mysql://…`.
    ///
    /// A SQLite file is made if it is missing, and runs with a write-ahead log, foreign keys and
    /// `synchronous = FULL`. A server gets a pool of 10 connections. For PgBouncer in transaction
    /// mode, add `?statement-cache-capacity=0`, unless it is set up to track prepared statements.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime, as a sqlx pool does.
    pub fn open(url: &str) -> Result<Self, SetupError> {
        Self::from_pool(E::open(url.trim()).map_err(unusable)?)
    }

    /// The database behind a pool that the app already has.
    ///
    /// On SQLite, Enact opens connections of its own with that pool's options and hooks.
    pub fn from_pool(pool: Pool<E>) -> Result<Self, SetupError> {
        Self::new(pool, FEATURE_MIGRATIONS)
    }
}
