//! Tests that both the query string and the body are read as input, for every HTTP method.

use axum::routing::any;
use serde_json::json;

use crate::desk::*;
use crate::input::Echo;
use crate::inputs;
use crate::requests::request;

inputs! {
    struct Filter { status: Option<String>, tags: Option<Vec<String>>, limit: Option<i64> }
}

async fn filtering() -> Running {
    start_with(|it| it.add::<Echo<Filter>>().mount::<Echo<Filter>>("/notes", any)).await
}

#[tokio::test]
async fn the_query_string_and_the_body_are_read_on_every_method() {
    let desk = filtering().await;
    let expected = json!({ "status": "done", "tags": ["a"], "limit": 5 });
    for method in ["GET", "POST", "PUT", "PATCH", "DELETE"] {
        let with_a_query = || request(method, "/notes?status=done&tags=a");
        for sending in [
            request(method, "/notes?status=done&tags=a&limit=5"),
            with_a_query().json(json!({ "limit": 5 })),
            with_a_query().form("limit=5"),
            with_a_query().multipart(&[(r#"name="limit""#, b"5")]),
        ] {
            assert_eq!(desk.send(sending).await.json["input"], expected, "{method}");
        }
    }
    let generated = desk.send(request("POST", "/actions/echo?status=done&tags=a&limit=5")).await;
    assert_eq!(generated.json["input"], expected);
}

#[tokio::test]
async fn a_key_in_both_is_a_bad_request_and_json_keeps_its_own_rules() {
    let desk = filtering().await;
    let with_a_query = || request("DELETE", "/notes?status=done");
    for twice in
        [with_a_query().json(json!({ "status": "done" })), with_a_query().form("status=todo")]
    {
        let answer = desk.send(twice).await;
        assert_eq!(answer.code(), (400, "clashing-keys"));
        assert!(answer.text.contains("both the query string and the body"));
    }
    assert_eq!(desk.send(with_a_query().json(json!({ "tags": "a" }))).await.status, 422);
    assert_eq!(desk.send(request("DELETE", "/notes?status=%ff")).await.code(), (400, "not-utf8"));
}
