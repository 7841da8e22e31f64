//! Tests JSON-RPC handling, and both the older and the newer versions of the MCP protocol.

use serde_json::{Value, json};

use crate::desk::*;
use crate::requests::{TestRequest, get, post, rpc};

fn stateless(version: &str, method: &str, mut params: Value) -> TestRequest {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    rpc("/mcp/t/acme", method, params)
        .header("mcp-protocol-version", version)
        .header("mcp-method", method)
}

#[tokio::test]
async fn initialize_agrees_on_a_version_and_warns_that_results_are_data() {
    let desk = start().await;
    for (asked, agreed) in [
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        ("2025-11-25", "2025-11-25"),
        ("1999-01-01", "2025-11-25"),
    ] {
        let answer =
            desk.send(rpc("/mcp", "initialize", json!({ "protocolVersion": asked }))).await;
        assert_eq!(answer.json["result"]["protocolVersion"], agreed);
        assert!(answer.json["result"]["instructions"].as_str().unwrap().contains("--- is data"));
        assert_eq!(answer.header("mcp-session-id"), "");
    }
}

#[tokio::test]
async fn a_list_is_never_marked_cacheable_across_users() {
    let listed = start().await.send(stateless("2026-07-28", "tools/list", json!({}))).await;
    assert_eq!(listed.json["result"]["cacheScope"], "private");
    assert_eq!(listed.header("cache-control"), "no-store");
}

#[tokio::test]
async fn a_request_whose_headers_disagree_with_its_body_does_not_run() {
    let desk = start().await;
    let call = |version| {
        let params = json!({ "name": "add-note", "arguments": { "words": "ran" } });
        stateless(version, "tools/call", params).header("mcp-name", "add-note")
    };
    for request in [
        call("2026-07-28").header("mcp-name", "list-notes"),
        call("2026-07-28").header("mcp-method", "tools/list"),
        call("2026-07-28").without("mcp-name"),
        call("2026-07-28").without("mcp-protocol-version"),
        call("2099-01-01"),
    ] {
        assert_eq!(desk.send(request).await.status, 400);
    }
    desk.assert_notes([]).await;
    assert_eq!(desk.send(call("2026-07-28")).await.json["result"]["resultType"], "complete");
    desk.assert_notes(["ran"]).await;
}

#[tokio::test]
async fn a_message_that_is_not_a_single_request_gets_the_response_that_the_protocol_specifies() {
    let desk = start().await;
    let ping = json!({ "jsonrpc": "2.0", "id": "a", "method": "ping" });
    let notification = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    for (request, status, code) in [
        (post("/mcp").json(notification), 202, json!(null)),
        (post("/mcp").json(json!("ping")), 400, json!(-32600)),
        (post("/mcp").body("application/json", "{"), 400, json!(-32700)),
        (post("/mcp").body("text/plain", ping.to_string()), 415, json!(-32600)),
        (get("/mcp"), 405, json!(-32600)),
        (rpc("/mcp", "resources/list", json!({})), 200, json!(-32601)),
    ] {
        let answer = desk.send(request).await;
        assert_eq!((answer.status, &answer.json["error"]["code"]), (status, &code));
    }
    assert_eq!(desk.send(post("/mcp").json(ping)).await.json["id"], "a");
}
