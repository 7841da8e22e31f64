//! Serves Enact's metrics to Prometheus.

use std::time::Duration;

use axum::Router;
use axum::http::header;
use axum::routing::get;
use enact::{Actions, App, Result};
use metrics_exporter_prometheus::PrometheusBuilder;

/// The upper bounds of the histograms' buckets, in seconds.
const BUCKETS: [f64; 12] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0];

/// How often the exporter sorts its samples into the buckets. It keeps every sample until then.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

/// Starts recording metrics, and returns a router with the route `GET /metrics`.
pub fn start<A: App>(actions: &Actions<A>) -> Result<Router> {
    let prometheus = PrometheusBuilder::new().set_buckets(&BUCKETS)?.install_recorder()?;

    let exporter = prometheus.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            exporter.run_upkeep();
        }
    });

    let actions = actions.clone();
    let scrape = async move || {
        // The other metrics matter most during an outage, so they are served without the gauges.
        if let Err(error) = actions.update_metrics().await {
            tracing::warn!(cause = ?error.to_string(), "the gauges could not be updated");
        }
        ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], prometheus.render())
    };
    Ok(Router::new().route("/metrics", get(scrape)))
}
