//! The metrics that Enact reports through the `metrics` crate. Without the Cargo feature `metrics`,
//! recording one does nothing.
//!
//! Each different value of a label creates a time series that lives as long as the process. A label
//! must therefore be a name from the app's code, and never text from a caller or a tenant.

#![cfg_attr(not(feature = "metrics"), allow(dead_code, unused_variables))]

use std::time::Duration;

/// The value of a label that would otherwise have to come from a caller. No action, agent or queue can
/// have this name.
pub(crate) const UNKNOWN: &str = "_unknown";

pub(crate) const CALLS: Counter<3> = Counter(Metric {
    name: "enact_calls_total",
    labels: ["action", "surface", "outcome"],
    help: "Calls that have ended, including requests that were rejected before an action ran.",
});

pub(crate) const CALL_DURATION: Histogram<2> = Histogram(Metric {
    name: "enact_call_duration_seconds",
    labels: ["action", "surface"],
    help: "The time from the first check of a call to its end.",
});

pub(crate) const POOL_WAIT: Histogram<1> = Histogram(Metric {
    name: "enact_pool_wait_seconds",
    labels: ["pool"],
    help: "The time that it took to get a database connection and to begin a transaction.",
});

pub(crate) const POOL_WAITING: Gauge<0> = Gauge(Metric {
    name: "enact_pool_waiting",
    labels: [],
    help: "Calls that are waiting for a database connection.",
});

pub(crate) const JOBS: Gauge<2> =
    Gauge(Metric { name: "enact_jobs", labels: ["queue", "state"], help: "Jobs in the database." });

pub(crate) const OLDEST_DUE_JOB: Gauge<1> = Gauge(Metric {
    name: "enact_oldest_due_job_seconds",
    labels: ["queue"],
    help: "The longest time for which a job has been due without a worker taking it.",
});

pub(crate) const PENDING_APPROVALS: Gauge<0> = Gauge(Metric {
    name: "enact_pending_approvals",
    labels: [],
    help: "Approval requests that are waiting for an answer.",
});

pub(crate) const MODEL_TOKENS: Counter<2> = Counter(Metric {
    name: "enact_model_tokens_total",
    labels: ["agent", "type"],
    help: "Tokens that models have read and written.",
});

pub(crate) const MODEL_REQUEST_DURATION: Histogram<1> = Histogram(Metric {
    name: "enact_model_request_duration_seconds",
    labels: ["outcome"],
    help: "The time from a request to a model until the end of its reply.",
});

/// A number that only goes up, and that has `LABELS` labels.
pub(crate) struct Counter<const LABELS: usize>(Metric<LABELS>);

/// A number that says how things stand now.
pub(crate) struct Gauge<const LABELS: usize>(Metric<LABELS>);

/// A distribution of durations, in seconds.
pub(crate) struct Histogram<const LABELS: usize>(Metric<LABELS>);

struct Metric<const LABELS: usize> {
    name: &'static str,
    labels: [&'static str; LABELS],
    help: &'static str,
}

impl<const LABELS: usize> Counter<LABELS> {
    pub(crate) fn add(&self, labels: [&str; LABELS], amount: u64) {
        #[cfg(feature = "metrics")]
        metrics::counter!(self.0.name, self.0.with_values(labels)).increment(amount);
    }
}

impl<const LABELS: usize> Gauge<LABELS> {
    pub(crate) fn set(&self, labels: [&str; LABELS], value: f64) {
        #[cfg(feature = "metrics")]
        metrics::gauge!(self.0.name, self.0.with_values(labels)).set(value);
    }
}

impl<const LABELS: usize> Histogram<LABELS> {
    pub(crate) fn record(&self, labels: [&str; LABELS], duration: Duration) {
        #[cfg(feature = "metrics")]
        metrics::histogram!(self.0.name, self.0.with_values(labels)).record(duration);
    }
}

#[cfg(feature = "metrics")]
impl<const LABELS: usize> Metric<LABELS> {
    fn with_values(&self, values: [&str; LABELS]) -> Vec<metrics::Label> {
        let pairs = self.labels.into_iter().zip(values);
        pairs.map(|(name, value)| metrics::Label::new(name, value.to_owned())).collect()
    }
}

/// Gives the app's recorder the help text of each metric. It is safe to repeat this.
#[cfg(feature = "metrics")]
pub(crate) fn describe_all() {
    use metrics::{describe_counter, describe_gauge, describe_histogram};

    describe_counter!(CALLS.0.name, CALLS.0.help);
    describe_counter!(MODEL_TOKENS.0.name, MODEL_TOKENS.0.help);

    describe_gauge!(POOL_WAITING.0.name, POOL_WAITING.0.help);
    describe_gauge!(JOBS.0.name, JOBS.0.help);
    describe_gauge!(OLDEST_DUE_JOB.0.name, OLDEST_DUE_JOB.0.help);
    describe_gauge!(PENDING_APPROVALS.0.name, PENDING_APPROVALS.0.help);

    describe_histogram!(CALL_DURATION.0.name, CALL_DURATION.0.help);
    describe_histogram!(POOL_WAIT.0.name, POOL_WAIT.0.help);
    describe_histogram!(MODEL_REQUEST_DURATION.0.name, MODEL_REQUEST_DURATION.0.help);
}
