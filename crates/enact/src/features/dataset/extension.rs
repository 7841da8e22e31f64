//! Adds datasets to an app, and limits how many of their queries run at once.

use sqlx::Pool;

use super::export::ExportFiles;
use super::{Dataset, Question};
use crate::base::crypto::app_key::AppKey;
use crate::base::error::setup_error::SetupError;
use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::checked_app::CheckedApp;
use crate::core::extension::Extension;
use crate::core::extension::RuntimeAdditions;
use crate::core::fair_semaphore::FairSemaphore;
use crate::core::pipeline::ConcurrencyLimit;
use crate::db::database::Database;
use crate::db::engine::Engine;

/// The number of queries that one tenant may run at once on a node.
const QUERIES_PER_TENANT: u32 = 2;

/// Adds the extension that creates the datasets' concurrency limit at start-up.
pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(DatasetsExtension);
}

impl<A: App> Builder<A> {
    /// Adds the dataset `D` to the app, as a Read action whose input is a query to the dataset.
    pub fn dataset<D: Dataset<A>>(self) -> Self {
        self.add::<Question<A, D>>()
    }
}

impl<E: Engine> Database<E> {
    /// Gives datasets a separate connection pool, so that slow queries cannot take the connections
    /// that other calls need.
    ///
    /// Enact uses this pool for datasets in the same way as it uses the pool from
    /// [`reads_from`](Self::reads_from) for other Read actions.
    #[must_use]
    pub fn datasets_from(self, pool: Pool<E>) -> Self {
        self.with_analytics_pool(pool)
    }
}

/// The extension that creates [`RunningQueries`] and [`ExportFiles`] at start-up.
struct DatasetsExtension;

/// The permits for running dataset queries, which keep slow queries from taking every connection.
struct RunningQueries(FairSemaphore);

impl<A: App> Extension<A> for DatasetsExtension {
    fn prepare(
        &self,
        app: &CheckedApp<A>,
        _: &AppKey,
        additions: &mut RuntimeAdditions,
    ) -> Result<(), SetupError> {
        let total = app.runtime.database.connections_for_analytics();
        additions.state.insert(RunningQueries(FairSemaphore::new(total, QUERIES_PER_TENANT)));
        additions.state.insert(ExportFiles::new());
        Ok(())
    }
}

/// Returns the concurrency limit that all of an app's datasets share.
pub(super) fn concurrency_limit<A: App>() -> ConcurrencyLimit<A> {
    ConcurrencyLimit {
        semaphore: |runtime| &runtime.state.require::<RunningQueries>().0,
        refusal_code: "dataset-busy",
    }
}
