//! Updates the metrics that describe a state, such as the length of a queue, instead of an event.

use std::pin::pin;
use std::time::Duration;

use tokio::time::Instant;

use super::actions::Actions;
use super::app::App;
use crate::base::error::Result;
use crate::base::metrics;

/// How long the queries may take. This is half of the time that Prometheus allows a scrape by default.
const UPDATE_TIMEOUT: Duration = Duration::from_secs(5);

impl<A: App> Actions<A> {
    /// Updates the gauges for the job queue, the approval requests and the connection pool.
    ///
    /// ```
    /// # use example_notes::*;
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let app = start().await; let actions = app.actions();
    /// use metrics_exporter_prometheus::PrometheusBuilder;
    ///
    /// let prometheus = PrometheusBuilder::new().install_recorder()?;
    /// actions.queue(enact::Caller::session(USER), AddNote { text: "Later".into() }).await?;
    ///
    /// actions.update_metrics().await?;
    /// assert!(prometheus.render().contains(r#"enact_jobs{queue="default",state="due"} 1"#));
    /// # Ok(()) }
    /// ```
    ///
    /// Enact records its counters and histograms by itself. The gauges need database queries, so Enact
    /// updates them only when you ask. Call this method before each scrape, or on a timer if your
    /// exporter pushes its metrics.
    ///
    /// # Errors
    ///
    /// Fails if the database does not answer within five seconds. The gauges that come from it then keep
    /// their earlier values. Serve the metrics anyway, because they matter most during an outage.
    #[doc(alias = "prometheus")]
    pub async fn update_metrics(&self) -> Result<()> {
        metrics::describe_all();
        metrics::POOL_WAITING.set([], self.runtime.database.waiting_calls() as f64);

        let updates = async {
            for extension in self.extensions.iter() {
                extension.update_metrics(&self.runtime).await?;
            }
            Ok(())
        };
        self.runtime.run_until(Instant::now() + UPDATE_TIMEOUT, pin!(updates)).await
    }
}
