//! Distributed tracing: the W3C trace context that links the work of several processes, and the spans
//! that have OpenTelemetry's names.
//!
//! Within a process, a trace follows `tracing` spans. [`TraceContext`] carries it across the edges: in
//! from HTTP and MCP, through the table of jobs, and out to a model's provider.
//!
//! Without the Cargo feature `opentelemetry`, [`OtelSpan`] does nothing and there is never a current
//! context.

#[cfg(not(feature = "opentelemetry"))]
mod disabled;
#[cfg(feature = "opentelemetry")]
mod enabled;

use serde::{Deserialize, Serialize};

#[cfg(not(feature = "opentelemetry"))]
pub(crate) use self::disabled::OtelSpan;
#[cfg(feature = "opentelemetry")]
pub(crate) use self::enabled::OtelSpan;

pub(crate) const TRACEPARENT: &str = "traceparent";
pub(crate) const TRACESTATE: &str = "tracestate";

/// The W3C specification lets a service drop a longer `tracestate`. The limit also bounds what a
/// caller can make Enact store with a job.
const MAX_VALUE_BYTES: usize = 512;

/// The two values of a W3C trace context, which have not been parsed yet. The field names are part of
/// the stored format of a job.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct TraceContext {
    traceparent: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    tracestate: String,
}

/// The role of a span, as OpenTelemetry defines it.
#[derive(Clone, Copy)]
pub(crate) enum SpanKind {
    Server,
    Client,
    Consumer,
    Internal,
}

impl TraceContext {
    /// Returns `None` if `traceparent` is too long to be valid.
    pub(crate) fn new(traceparent: &str, tracestate: &str) -> Option<Self> {
        let tracestate = if tracestate.len() <= MAX_VALUE_BYTES { tracestate } else { "" };

        (traceparent.len() <= MAX_VALUE_BYTES).then(|| Self {
            traceparent: traceparent.to_owned(),
            tracestate: tracestate.to_owned(),
        })
    }

    /// Returns the name and the value of each HTTP header that passes this context on.
    pub(crate) fn headers(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let headers = [(TRACEPARENT, &*self.traceparent), (TRACESTATE, &*self.tracestate)];
        headers.into_iter().filter(|(_, value)| !value.is_empty())
    }
}
