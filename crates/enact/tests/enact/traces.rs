//! Tests that a trace follows a call from HTTP or MCP into its jobs and its requests to a model.

use std::sync::{Arc, Mutex, OnceLock};

use enact::agent::Agent;
use enact::prelude::*;
use opentelemetry::trace::{SpanKind, Status, TracerProvider};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use serde_json::json;
use tracing::dispatcher::WeakDispatch;
use tracing::span::Id;
use tracing::subscriber::DefaultGuard;
use tracing::{Dispatch, Instrument, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, SubscriberExt};

use crate::action;
use crate::assistant::*;
use crate::desk::*;
use crate::providers::{Api, Mock, Said};
use crate::requests::{post, rpc};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const CALLER: &str = "b7ad6b7169203331";

fn traceparent() -> String {
    format!("00-{TRACE}-{CALLER}-01")
}

#[derive(Clone, Debug, Default)]
struct Exported(Arc<Mutex<Vec<SpanData>>>);

impl SpanExporter for Exported {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        self.0.lock().unwrap().extend(batch);
        Ok(())
    }
}

/// Makes the test's subscriber the default of every thread that enters one of its spans.
///
/// sqlx passes the current span to the thread of a SQLite connection. If the span ends there, the registry
/// closes its parent through that thread's default subscriber. An app's subscriber is global, so only a
/// test needs this.
#[derive(Default)]
struct AdoptsThreads(OnceLock<WeakDispatch>);

impl<S: Subscriber> Layer<S> for AdoptsThreads {
    fn on_register_dispatch(&self, subscriber: &Dispatch) {
        self.0.get_or_init(|| subscriber.downgrade());
    }

    fn on_enter(&self, _: &Id, _: Context<'_, S>) {
        if std::thread::current().name().is_some_and(|name| name.starts_with("sqlx-sqlite")) {
            let subscriber = self.0.get().and_then(WeakDispatch::upgrade).unwrap();
            std::mem::forget(tracing::dispatcher::set_default(&subscriber));
        }
    }
}

/// Captures the spans that begin on the current test's thread.
struct Traces {
    exported: Exported,
    _own: DefaultGuard,
    /// See `Log`, which needs a second subscriber for the same reason.
    _second: Dispatch,
}

impl Traces {
    fn start() -> Self {
        let exported = Exported::default();
        let provider = SdkTracerProvider::builder().with_simple_exporter(exported.clone()).build();
        let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));

        let _second = Dispatch::new(tracing_subscriber::registry());
        let subscriber = tracing_subscriber::registry().with(layer).with(AdoptsThreads::default());
        let _own = tracing::subscriber::set_default(subscriber);
        Self { exported, _own, _second }
    }

    /// Waits until a span with this name has ended. A span can outlive the response by a moment.
    async fn named(&self, name: &str) -> SpanData {
        for _ in 0..1000 {
            if let Some(span) = self.all().into_iter().find(|span| span.name == name) {
                return span;
            }
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        panic!(
            "no span is called `{name}`: {:?}",
            Vec::from_iter(self.all().iter().map(|it| &it.name))
        );
    }

    fn all(&self) -> Vec<SpanData> {
        self.exported.0.lock().unwrap().clone()
    }

    /// Returns the names of the spans from the caller's span down to `name`. `root` is the first of them.
    async fn path(&self, root: &str, name: &str) -> Vec<String> {
        self.named(root).await;
        let mut span = self.named(name).await;
        assert_eq!(span.span_context.trace_id().to_string(), TRACE);

        let mut path = vec![span.name.to_string()];
        while span.parent_span_id.to_string() != CALLER {
            let parent =
                self.all().into_iter().find(|it| it.span_context.span_id() == span.parent_span_id);
            span = parent.unwrap_or_else(|| panic!("{path:?} has no parent"));
            path.insert(0, span.name.to_string());
        }
        path
    }
}

fn attribute(span: &SpanData, name: &str) -> String {
    let found = span.attributes.iter().find(|attribute| attribute.key.as_str() == name);
    found.map(|attribute| attribute.value.to_string()).unwrap_or_default()
}

const ROUTE: &str = "POST /teams/{team}/actions/{enact_action}";

#[tokio::test]
async fn a_trace_goes_from_an_http_request_through_its_call_into_its_job() {
    let traces = Traces::start();
    let desk = start().await;

    let queues = action!(Write, |cx| {
        cx.queue(AddNote::of("later")).await?;
    });
    let request = post("/teams/acme/actions/write").json(queues.input());
    let request = request.header("traceparent", &traceparent()).header("tracestate", "vendor=7");
    assert_eq!(desk.signed_in(EDITOR, request).to(&desk.router).await.status, 200);

    let server = traces.named(ROUTE).await;
    assert_eq!(server.span_kind, SpanKind::Server);
    assert_eq!(attribute(&server, "http.response.status_code"), "200");

    desk.drain().await;
    let path = traces.path("process default", "add-note").await;
    assert_eq!(path, [ROUTE, "write", "process default", "job", "add-note"]);

    let job = traces.named("process default").await;
    assert_eq!(job.span_kind, SpanKind::Consumer);
    assert_eq!(job.span_context.trace_state().header(), "vendor=7");
}

#[tokio::test]
async fn a_trace_context_that_is_not_valid_starts_a_new_trace_and_fails_nothing() {
    let traces = Traces::start();
    let desk = start().await;

    let zeros = format!("00-{}-{CALLER}-01", "0".repeat(32));
    let padded = format!("01-{TRACE}-{CALLER}-01-{}", "0".repeat(600));
    for header in ["", "nonsense", &zeros, &traceparent().to_uppercase(), &padded] {
        let request = post("/teams/acme/actions/list-notes").header("traceparent", header);
        assert_eq!(desk.signed_in(EDITOR, request).to(&desk.router).await.status, 200);
    }

    traces.named(ROUTE).await;
    assert!(traces.all().iter().all(|span| span.span_context.trace_id().to_string() != TRACE));
}

#[tokio::test]
async fn the_apps_own_server_span_stays_the_parent() {
    use opentelemetry::propagation::TextMapPropagator;

    let traces = Traces::start();
    let desk = start().await;

    let headers = std::collections::HashMap::from([("traceparent".to_owned(), traceparent())]);
    let own = tracing::info_span!("the app's own");
    own.set_parent(opentelemetry_sdk::propagation::TraceContextPropagator::new().extract(&headers))
        .unwrap();

    let request = post("/teams/acme/actions/list-notes").header("traceparent", &traceparent());
    desk.signed_in(EDITOR, request).to(&desk.router).instrument(own).await;
    assert_eq!(traces.path("the app's own", "list-notes").await, ["the app's own", "list-notes"]);
}

#[tokio::test]
async fn an_mcp_request_continues_the_trace_in_its_meta_and_has_the_conventional_names() {
    let traces = Traces::start();
    let desk = start().await;
    let token = desk.token(&EDITOR, every_ability()).await;
    let send = async |method, params| {
        rpc("/mcp/t/acme", method, params).bearer(&token).to(&desk.router).await
    };

    let meta = json!({ "traceparent": traceparent(), "tracestate": 7 });
    let arguments = json!({ "words": "refuse" });
    send("tools/call", json!({ "name": "add-note", "arguments": arguments, "_meta": meta })).await;

    let path = traces.path("tools/call add-note", "add-note").await;
    assert_eq!(path, ["tools/call add-note", "add-note"]);

    let span = traces.named("tools/call add-note").await;
    let attributes = ["mcp.method.name", "gen_ai.tool.name", "jsonrpc.request.id", "error.type"];
    assert_eq!(
        attributes.map(|it| attribute(&span, it)),
        ["tools/call", "add-note", "1", "tool_error"]
    );
    assert!(matches!(span.status, Status::Error { .. }) && span.links.len() == 1);

    send("tools/call", json!({ "name": "canary" })).await;
    send("canary", json!({})).await;
    assert_eq!(attribute(&traces.named("tools/call").await, "error.type"), "-32602");
    assert_eq!(attribute(&traces.named("_OTHER").await, "rpc.response.status_code"), "-32601");
    assert!(traces.all().iter().all(|span| !span.name.contains("canary")));
}

#[tokio::test]
async fn a_turn_passes_the_trace_to_the_provider_and_records_no_content() {
    let traces = Traces::start();
    let mock = Mock::start(Api::Anthropic).await;
    let provider = mock.provider();
    let agent = move |_| Agent::new("helper", provider.clone()).toolset("default");
    let desk = assisted_with(agent, |copilot| copilot, |builder| builder).await;

    let call = (Some("aB3dE5gH7"), "add-note", json!({ "words": "canary" }).to_string());
    mock.says(&Said { calls: vec![call], ..Said::default() });
    mock.says(&Said { words: "A canary.", ..Said::default() });

    let message = json!({ "role": "user", "parts": [{ "type": "text", "text": "canary" }] });
    let request = post(PATH).json(json!({ "messages": [message] }));
    let request = request.header("traceparent", &traceparent()).header("baggage", "canary=1");
    desk.signed_in(EDITOR, request).to(&desk.router).await;

    let route = "POST /teams/{team}/copilot";
    let path = traces.path(route, "add-note").await;
    assert_eq!(path, [route, "turn", "invoke_agent helper", "execute_tool add-note", "add-note"]);

    let chat = traces.all().into_iter().find(|span| span.name.starts_with("chat ")).unwrap();
    assert_eq!(chat.span_kind, SpanKind::Client);
    assert_eq!(attribute(&chat, "gen_ai.provider.name"), "anthropic");
    assert_eq!(attribute(&chat, "gen_ai.response.finish_reasons"), r#"["tool_call"]"#);
    assert!(attribute(&chat, "gen_ai.usage.input_tokens").parse::<u32>().unwrap() > 0);

    let headers = &mock.take_received()[0].headers;
    assert_eq!(headers["traceparent"], format!("00-{TRACE}-{}-01", chat.span_context.span_id()));
    assert!(!headers.contains_key("baggage"));

    let recorded = traces.all().into_iter().flat_map(|span| span.attributes);
    let recorded = recorded.filter(|attribute| attribute.key.as_str() != "gen_ai.request.model");
    let recorded = format!("{:?}", Vec::from_iter(recorded));
    assert!(!recorded.contains("canary"), "{recorded}");
}
