//! Tests the metrics of calls, of the pool and of models.

use enact::agent::Reply;
use enact::{Caller, Limits};
use serde_json::json;

use crate::assistant::*;
use crate::desk::*;
use crate::requests::{get, post, tool_call};
use crate::scrape::Metrics;

#[tokio::test]
async fn each_request_is_counted_once_by_its_action_its_surface_and_its_outcome() {
    let metrics = Metrics::start();
    let desk = start().await;
    let token = desk.token(&EDITOR, every_ability()).await;
    let add = |words: &str| post("/teams/acme/actions/add-note").json(json!({ "words": words }));
    let tool = |name| tool_call("/mcp/t/acme", name, json!({}));

    let requests = [
        add("tea").bearer(&token).header("idempotency-key", "1"),
        add("tea").bearer(&token).header("idempotency-key", "1"),
        add("refuse").bearer(&token),
        add("fail").bearer(&token),
        add(&"long".repeat(9)).bearer(&token),
        add("a dry run").bearer(&token).header("precognition", "true"),
        add("anonymous"),
        add("forged").header("cookie", "user=1"),
        desk.signed_in(VIEWER, add("denied")),
        desk.signed_in(OUTSIDER, add("hidden")),
        post("/teams/acme/actions/canary").bearer(&token),
        post("/teams/canary/actions/canary"),
        get("/teams/acme/actions/_changes"),
        tool("list-notes").bearer(&token),
        tool("canary").bearer(&token),
        tool("list-notes").bearer("canary"),
    ];
    for request in requests {
        request.to(&desk.router).await;
    }
    desk.actions().queue(editor(), AddNote::of("queued")).await.unwrap();
    desk.drain().await;

    let mut calls = metrics.series("enact_calls_total");
    calls.retain(|series| !series.contains("prune"));
    let expected = [
        "_unknown http not-found 1",
        "_unknown http unauthenticated 2",
        "_unknown mcp not-found 1",
        "_unknown mcp unauthenticated 1",
        "add-note http completed 1",
        "add-note http denied 2",
        "add-note http failed 1",
        "add-note http invalid 1",
        "add-note http not-found 1",
        "add-note http refused 1",
        "add-note http replayed 1",
        "add-note http unauthenticated 1",
        "add-note queue completed 1",
        "list-notes mcp completed 1",
    ];
    assert_eq!(calls, expected);

    let durations = metrics.series("enact_call_duration_seconds_count");
    assert!(durations.contains(&"add-note http 7".to_owned()), "{durations:?}");
    let waits = metrics.series("enact_pool_wait_seconds_count");
    assert!(waits[0].starts_with("read ") && waits[1].starts_with("write "), "{waits:?}");

    let text = metrics.text();
    assert!(!text.contains("canary") && !text.contains("acme"), "{text}");
}

#[tokio::test]
async fn shed_requests_and_outages_are_counted() {
    let metrics = Metrics::start();
    let desk = start_with(|builder| builder.limits(Limits::new().waiting(1))).await;
    let list = || desk.signed_in(EDITOR, post("/teams/acme/actions/list-notes")).to(&desk.router);

    let lock = desk.pool().begin_with("BEGIN IMMEDIATE").await.unwrap();
    let shed = async {
        while list().await.status != 503 {}
        desk.actions().update_metrics().await.unwrap();
        drop(lock);
    };
    tokio::join!(desk.run(AddNote::of("waits")), shed).0.unwrap();
    assert_eq!(metrics.series("enact_pool_waiting"), ["1"]);

    desk.actions().database().close().await;
    assert_eq!(list().await.status, 500);
    assert!(desk.actions().update_metrics().await.is_err());

    let calls = metrics.series("enact_calls_total");
    for expected in ["list-notes http overloaded 1", "list-notes http unavailable 1"] {
        assert!(calls.contains(&expected.to_owned()), "{calls:?}");
    }
}

#[tokio::test]
async fn a_models_tokens_are_counted_by_agent_and_a_made_up_tool_adds_no_label() {
    let metrics = Metrics::start();
    let desk = assisted().await;

    desk.model.replies("", Reply::new().call("canary", json!({})).tokens(100, 7));
    desk.model.replies("Done.", Reply::new().tokens(150, 3).cached_tokens(90, 20));
    desk.actions().prompt("helper", editor(), "Go.").await.unwrap();

    let expected =
        ["helper cache-read 90", "helper cache-write 20", "helper input 140", "helper output 10"];
    assert_eq!(metrics.series("enact_model_tokens_total"), expected);
    assert_eq!(metrics.series("enact_model_request_duration_seconds_count"), ["completed 2"]);
    assert_eq!(metrics.series("enact_calls_total"), ["_unknown agent not-found 1"]);
}

#[tokio::test]
async fn the_names_of_queues_cannot_create_any_number_of_series() {
    let metrics = Metrics::start();
    let desk = start().await;
    for number in 0..100 {
        let caller = Caller::system().in_tenant(ACME);
        desk.actions().queue(caller, ListNotes).on(format!("queue-{number}")).await.unwrap();
    }

    desk.actions().update_metrics().await.unwrap();
    let mut due = metrics.series("enact_jobs");
    due.retain(|series| series.contains(" due "));
    assert_eq!((due.len(), &*due[0]), (65, "_unknown due 37"));
    assert!(metrics.text().contains("# HELP enact_jobs "));
}
