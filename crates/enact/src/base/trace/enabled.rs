//! Spans and trace contexts in a build with the Cargo feature `opentelemetry`. They have an effect only
//! if the app's subscriber has the layer of `tracing-opentelemetry`.

use std::collections::HashMap;
use std::fmt;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Status, TraceContextExt};
use opentelemetry::{Array, Context, Value};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::instrument::Instrumented;
use tracing::{Instrument, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::{SpanKind, TRACEPARENT, TRACESTATE, TraceContext};

/// A span whose name and attributes follow OpenTelemetry's semantic conventions.
#[derive(Clone)]
pub(crate) struct OtelSpan(Span);

impl OtelSpan {
    /// Creates a child of the current span.
    pub(crate) fn new(kind: SpanKind, name: fmt::Arguments<'_>) -> Self {
        let kind = match kind {
            SpanKind::Server => "server",
            SpanKind::Client => "client",
            SpanKind::Consumer => "consumer",
            SpanKind::Internal => "internal",
        };

        // These spans have a target of their own, so that an app can keep them out of its log.
        Self(
            tracing::info_span!(target: "enact::otel", "span", otel.name = %name, otel.kind = kind),
        )
    }

    /// Returns a span that records nothing.
    pub(crate) fn none() -> Self {
        Self(Span::none())
    }

    /// Gives a `tracing` span, whose own name is fixed, another name in traces.
    pub(crate) fn rename(span: &Span, name: &str) {
        let context = span.context();
        if context.span().is_recording() {
            context.span().update_name(name.to_owned());
        }
    }

    pub(crate) fn is_enabled(&self) -> bool {
        !self.0.is_disabled()
    }

    /// Makes this span a child of a span in another process. Call this before the span is entered.
    ///
    /// A context that is not valid is ignored, as the W3C specification requires. If the current span
    /// would have been the parent, this span gets a link to it.
    pub(crate) fn continue_from(&self, remote: &TraceContext) {
        let Some(parent) = remote.parse() else { return };

        if self.0.set_parent(parent).is_ok() {
            self.0.add_link(Span::current().context().span().span_context().clone());
        }
    }

    pub(crate) fn set(&self, attribute: &'static str, value: &str) {
        if self.is_enabled() {
            self.0.set_attribute(attribute, value.to_owned());
        }
    }

    pub(crate) fn set_number(&self, attribute: &'static str, value: u64) {
        self.0.set_attribute(attribute, i64::try_from(value).unwrap_or(i64::MAX));
    }

    /// Sets an attribute whose type is a list of strings to a list of one.
    pub(crate) fn set_list(&self, attribute: &'static str, value: &'static str) {
        self.0.set_attribute(attribute, Value::Array(Array::String(vec![value.into()])));
    }

    /// Marks the span as failed. `error_type` names a class of errors, and has no user's data in it.
    pub(crate) fn fail(&self, error_type: &str) {
        self.set("error.type", error_type);
        self.0.set_status(Status::error(""));
    }

    /// Runs `work` inside this span.
    pub(crate) fn around<F: Future>(&self, work: F) -> Instrumented<F> {
        work.instrument(self.0.clone())
    }
}

// These functions use the W3C propagator, and not the app's global one. That one may also carry
// baggage, which a caller must not be able to store with a job or to send to a model's provider.
impl TraceContext {
    /// Returns the context of the current span, if that span is part of a trace.
    pub(crate) fn current() -> Option<Self> {
        let mut values = HashMap::new();
        TraceContextPropagator::new().inject_context(&Span::current().context(), &mut values);

        Self::new(values.get(TRACEPARENT)?, values.get(TRACESTATE).map_or("", String::as_str))
    }

    /// Returns whether the current span already belongs to this context's trace.
    pub(crate) fn is_being_continued(&self) -> bool {
        let trace_id = |context: Context| context.span().span_context().trace_id();
        self.parse().map(trace_id) == Some(trace_id(Span::current().context()))
    }

    fn parse(&self) -> Option<Context> {
        let values: HashMap<String, String> =
            self.headers().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();

        let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &values);
        context.has_active_span().then_some(context)
    }
}
