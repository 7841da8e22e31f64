//! Turns on metrics and traces, so that the soak can show whether they leak.

use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::routing::get;
use enact::{Actions, App, Result};
use metrics_exporter_prometheus::PrometheusBuilder;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

static EXPORTED_SPANS: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug)]
struct CountSpans;

impl SpanExporter for CountSpans {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        EXPORTED_SPANS.fetch_add(batch.len(), Ordering::Relaxed);
        Ok(())
    }
}

/// Returns whether the app runs with metrics, traces and rate limits.
pub fn is_on() -> bool {
    std::env::var_os("LEDGER_MONITORING").is_some()
}

/// Starts recording, and returns the routes `/metrics` and `/exported-spans`, and the health routes.
pub fn start<A: App>(actions: &Actions<A>) -> Result<Router> {
    let provider = SdkTracerProvider::builder().with_batch_exporter(CountSpans).build();
    let traces = tracing_opentelemetry::layer().with_tracer(provider.tracer("ledger"));
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    tracing_subscriber::registry()
        .with(traces.with_filter(LevelFilter::INFO))
        .with(log.with_filter(LevelFilter::WARN))
        .try_init()?;

    let prometheus = PrometheusBuilder::new().set_buckets(&[0.001, 0.01, 0.1, 1.0])?;
    let (prometheus, scraped) = (prometheus.install_recorder()?, actions.clone());
    let scrape = async move || {
        let updated = scraped.update_metrics().await;
        updated.map_or_else(|error| error.to_string(), |()| prometheus.render())
    };

    let spans = async || EXPORTED_SPANS.load(Ordering::Relaxed).to_string();
    Ok(actions.health().route("/metrics", get(scrape)).route("/exported-spans", get(spans)))
}
