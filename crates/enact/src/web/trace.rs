//! Continues the trace that an HTTP request names in its `traceparent` header.

use axum::Router;

/// Runs each request to one of `router`'s routes in a span, in a build with the Cargo feature
/// `opentelemetry`.
pub(crate) fn with_server_spans(router: Router) -> Router {
    #[cfg(feature = "opentelemetry")]
    if router.has_routes() {
        return router.route_layer(axum::middleware::from_fn(server_span::serve));
    }
    router
}

#[cfg(feature = "opentelemetry")]
mod server_span {
    use axum::extract::{MatchedPath, Request};
    use axum::middleware::Next;
    use axum::response::Response;
    use http::{HeaderMap, Method};

    use crate::base::trace::{OtelSpan, SpanKind, TRACEPARENT, TRACESTATE, TraceContext};

    /// The methods that a span may name. Any other is a caller's own text.
    const KNOWN_METHODS: [Method; 7] = [
        Method::GET,
        Method::HEAD,
        Method::POST,
        Method::PUT,
        Method::PATCH,
        Method::DELETE,
        Method::OPTIONS,
    ];

    pub(super) async fn serve(request: Request, next: Next) -> Response {
        let span = span_of(&request);
        let response = span.around(next.run(request)).await;

        let status = response.status();
        span.set_number("http.response.status_code", status.as_u16().into());
        if status.is_server_error() {
            span.fail(status.as_str());
        }
        response
    }

    fn span_of(request: &Request) -> OtelSpan {
        // The app's own middleware may have made a server span for this request already.
        let remote = context_in(request.headers());
        if remote.as_ref().is_some_and(TraceContext::is_being_continued) {
            return OtelSpan::none();
        }

        let method = KNOWN_METHODS.contains(request.method()).then(|| request.method().as_str());
        let route = request.extensions().get().map_or("", MatchedPath::as_str);

        let span =
            OtelSpan::new(SpanKind::Server, format_args!("{} {route}", method.unwrap_or("HTTP")));
        span.set("http.request.method", method.unwrap_or("_OTHER"));
        span.set("http.route", route);
        if let Some(remote) = &remote {
            span.continue_from(remote);
        }
        span
    }

    /// A request must have exactly one `traceparent`, but its `tracestate` can be split over several
    /// headers.
    fn context_in(headers: &HeaderMap) -> Option<TraceContext> {
        let mut parents = headers.get_all(TRACEPARENT).iter();
        let traceparent = parents.next().filter(|_| parents.next().is_none())?.to_str().ok()?;

        let states = headers.get_all(TRACESTATE).iter().filter_map(|value| value.to_str().ok());
        TraceContext::new(traceparent, &Vec::from_iter(states).join(","))
    }
}
