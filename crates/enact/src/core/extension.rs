//! How features and surfaces plug into the core.
//!
//! The core never names a feature or a surface. Each of them instead has an `install` function that
//! adds an [`Extension`] to the builder, and `app/wiring.rs` lists those functions. The core then
//! calls the extension's hooks when the app is checked, started and cleaned up.

use std::any::Any;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::actions::Actions;
use super::app::App;
use super::catalog::{Catalog, CatalogEntry, CatalogSettings};
use super::checked_app::CheckedApp;
use super::cleanup::{DataOwner, Removed, Retention};
use super::finding::Finding;
use super::runtime::{Listener, Runtime};
use crate::base::crypto::app_key::AppKey;
use crate::base::error::Result;
use crate::base::error::setup_error::SetupError;
use crate::base::type_map::{TypeMap, installed};
use crate::db::database::Database;
use crate::db::migrations::Migrations;
use crate::db::table_rules::TableRule;

/// The settings of one feature or surface, and its hooks.
///
/// Every hook has a default that does nothing. The hooks are listed in the order in which they run,
/// and each hook runs on the extensions in the order in which they were installed.
#[allow(unused_variables, reason = "the names document the hooks")]
pub(crate) trait Extension<A: App>: Any + Send + Sync {
    /// Adds settings that affect how actions are validated, such as the paths of custom routes.
    fn configure(&self, settings: &mut CatalogSettings) {}

    /// Returns the migrations that this app needs only because it uses this extension.
    fn migrations(&self, catalog: &Catalog<A>) -> Vec<Migrations> {
        Vec::new()
    }

    /// Returns the policies and triggers that this extension needs on the app's own tables.
    fn table_rules(&self) -> Vec<Box<dyn TableRule>> {
        Vec::new()
    }

    /// Returns the errors and warnings in this extension's settings. It must not use the database.
    fn check(&self, app: &CheckedApp<A>) -> Vec<Finding> {
        Vec::new()
    }

    /// Returns a warning for each setting that is unsafe in production.
    fn production_warnings(&self, app: &CheckedApp<A>) -> Vec<String> {
        Vec::new()
    }

    /// Returns the errors and warnings that only the database can reveal. The `check` command runs
    /// this if the app has table rules.
    fn check_database<'a>(
        &'a self,
        database: &'a Database<A::Db>,
        as_production: bool,
    ) -> BoxFuture<'a, sqlx::Result<Vec<Finding>>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    /// Fills in where this surface serves an action, for the `list` command and the console.
    fn describe_addresses(
        &self,
        app: &CheckedApp<A>,
        entry: &CatalogEntry<A>,
        addresses: &mut Addresses,
    ) {
    }

    /// Adds to the exposure snapshot any setting of this extension that lets callers reach more
    /// than the actions' own declarations show.
    fn record_exposure(&self, catalog: &Catalog<A>, snapshot: &mut Map<String, Value>) {}

    /// Creates the state that this extension needs during calls. This is the first step of
    /// start-up.
    fn prepare(
        &self,
        app: &CheckedApp<A>,
        key: &AppKey,
        additions: &mut RuntimeAdditions,
    ) -> Result<(), SetupError> {
        Ok(())
    }

    /// Creates services that need the finished runtime, and stores them in `services`.
    ///
    /// The runtime cannot store such a service itself, because the two would keep each other alive.
    fn start(
        &self,
        runtime: &Arc<Runtime<A>>,
        key: &AppKey,
        services: &mut TypeMap,
    ) -> Result<(), SetupError> {
        Ok(())
    }

    /// Does background work beside the HTTP server. It must return soon after `stop` is cancelled.
    fn run_beside_server<'a>(
        &'a self,
        actions: &'a Actions<A>,
        stop: &'a CancellationToken,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// Fails if a service that this extension needs cannot be used now.
    fn check_ready<'a>(&'a self, runtime: &'a Runtime<A>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Sets this extension's gauges.
    #[cfg(feature = "metrics")]
    fn update_metrics<'a>(&'a self, runtime: &'a Runtime<A>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Does all the background work that is due now, and then returns. Tests use this.
    fn drain<'a>(&'a self, actions: &'a Actions<A>) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Deletes rows that have expired or are older than `retention` allows, and counts them.
    fn prune<'a>(
        &'a self,
        runtime: &'a Runtime<A>,
        retention: &'a Retention,
        removed: &'a mut Removed,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Deletes all that is stored about a user or a tenant, and counts it. It must be safe to
    /// repeat.
    fn forget<'a>(
        &'a self,
        runtime: &'a Runtime<A>,
        owner: &'a DataOwner,
        removed: &'a mut Removed,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// What extensions add to the [`Runtime`] at start-up.
#[derive(Default)]
pub(crate) struct RuntimeAdditions {
    /// This becomes [`Runtime::state`].
    pub(crate) state: TypeMap,
    /// These receive each event after the app's own listeners.
    pub(crate) listeners: Vec<Listener>,
}

/// Where the surfaces serve one action. A surface that is not in the build leaves its part empty.
#[derive(Default)]
pub(crate) struct Addresses {
    /// The app's public URL, which goes before each of the paths.
    pub(crate) origin: String,
    pub(crate) generated_route: String,
    pub(crate) mcp_paths: Vec<String>,
}

/// An app's extensions, at most one of each type, in the order in which they were installed.
pub(crate) struct Extensions<A: App>(Vec<Box<dyn Extension<A>>>);

impl<A: App> Extensions<A> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn install(&mut self, extension: impl Extension<A>) {
        self.0.push(Box::new(extension));
    }

    /// Returns the installed extension of the type `T`.
    pub(crate) fn get<T: Extension<A>>(&self) -> &T {
        installed(self.iter().find_map(|extension| (extension as &dyn Any).downcast_ref()))
    }

    /// Returns the installed extension of the type `T`, so that a builder method can change it.
    pub(crate) fn get_mut<T: Extension<A>>(&mut self) -> &mut T {
        let mut extensions = self.0.iter_mut().map(|extension| &mut **extension as &mut dyn Any);
        installed(extensions.find_map(|extension| extension.downcast_mut()))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &dyn Extension<A>> {
        self.0.iter().map(Box::as_ref)
    }
}
