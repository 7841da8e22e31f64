//! The same interface as in `enabled.rs`, for a build without the Cargo feature `opentelemetry`.

use std::fmt;

use tracing::Span;

use super::{SpanKind, TraceContext};

#[derive(Clone)]
pub(crate) struct OtelSpan;

impl OtelSpan {
    pub(crate) fn new(_: SpanKind, _: fmt::Arguments<'_>) -> Self {
        Self
    }

    pub(crate) fn none() -> Self {
        Self
    }

    pub(crate) fn rename(_: &Span, _: &str) {}

    pub(crate) fn is_enabled(&self) -> bool {
        false
    }

    pub(crate) fn continue_from(&self, _: &TraceContext) {}

    pub(crate) fn set(&self, _: &'static str, _: &str) {}

    pub(crate) fn set_number(&self, _: &'static str, _: u64) {}

    pub(crate) fn set_list(&self, _: &'static str, _: &'static str) {}

    pub(crate) fn fail(&self, _: &str) {}

    pub(crate) fn around<F: Future>(&self, work: F) -> F {
        work
    }
}

impl TraceContext {
    pub(crate) fn current() -> Option<Self> {
        None
    }
}
