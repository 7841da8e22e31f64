//! Tests JSON-RPC batches, which protocol 2025-03-26 requires.

use enact::mcp::Mcp;
use enact::prelude::*;
use serde_json::{Value, json};

use crate::desk::*;
use crate::requests::{TestRequest, post};

fn batch(messages: impl IntoIterator<Item = Value>) -> TestRequest {
    post("/mcp/t/acme").json(messages.into_iter().collect())
}

fn call(id: u32, name: &str, arguments: Value) -> Value {
    let params = json!({ "name": name, "arguments": arguments });
    json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params })
}

fn add_note(id: u32) -> Value {
    call(id, "add-note", json!({ "words": format!("note {id}") }))
}

fn notification() -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })
}

/// Returns the id and the error code of each response in a batch.
fn outcomes(replies: &Value) -> Value {
    let replies = replies.as_array().unwrap_or_else(|| panic!("{replies}"));
    replies.iter().map(|reply| json!([reply["id"], reply["error"]["code"]])).collect()
}

#[tokio::test]
async fn a_batch_runs_in_order_and_each_request_gets_its_own_reply() {
    let desk = start().await;
    let initialize = json!({
        "jsonrpc": "2.0", "id": 3, "method": "initialize", "params": { "protocolVersion": "2025-03-26" },
    });
    let messages = [
        add_note(1),
        notification(),
        call(2, "unknown", json!({})),
        initialize,
        json!([add_note(9)]),
        call(4, "list-notes", json!({})),
    ];

    let replies = desk.send(batch(messages)).await.json;

    assert_eq!(
        outcomes(&replies),
        json!([[1, null], [2, -32602], [3, -32600], [null, -32600], [4, null]])
    );
    assert_eq!(replies[4]["result"]["structuredContent"]["result"], json!(["note 1"]));

    let silent = desk.send(batch([notification(), notification()])).await;
    assert_eq!((silent.status, silent.text.as_str()), (202, ""));
}

#[tokio::test]
async fn a_batch_that_is_empty_too_long_or_of_a_later_version_runs_nothing() {
    let desk = start().await;
    let of_version = |version| batch([add_note(1)]).header("mcp-protocol-version", version);

    for (request, cause) in [
        (batch([]), "between 1 and 50"),
        (batch((0..51).map(add_note)), "between 1 and 50"),
        (of_version("2025-06-18"), "only in protocol 2025-03-26"),
        (of_version("2026-07-28"), "only in protocol 2025-03-26"),
    ] {
        let refused = desk.send(request).await;
        assert!(refused.status == 400 && refused.text.contains(cause), "{refused:?}");
    }
    desk.assert_notes([]).await;

    desk.send(of_version("2025-03-26")).await;
    desk.assert_notes(["note 1"]).await;
}

#[tokio::test]
async fn each_request_of_a_batch_counts_against_the_rate_limit() {
    let desk = start_with(|builder| builder.mcp(Mcp::new().budget(2))).await;

    let replies = desk.send(batch((1..=3).map(add_note))).await.json;

    assert_eq!(replies[2]["id"], 3);
    assert_eq!(replies[2]["error"]["data"]["code"], "rate-limited");
    desk.assert_notes(["note 1", "note 2"]).await;
}

#[tokio::test]
async fn a_batch_stops_running_once_its_user_has_lost_access() {
    let desk = start().await;
    let leaving = crate::action!(Write, |cx| {
        raw(cx, "delete from users where id = 1").await?;
    });

    let replies = desk.send(batch([call(1, "write", leaving.input()), add_note(2)])).await.json;

    assert_eq!(replies[1]["error"]["data"]["code"], "unauthenticated");
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn stdio_answers_a_batch_on_one_line() {
    let desk = start().await;
    let input = format!("{}\n{}\n", json!([notification()]), json!([add_note(1), 7, add_note(2)]));
    let arguments = ["mcp", "--as", "1", "--tenant", "acme", "--ability", "actions:write"];

    let ran = desk.command(&arguments, input.as_bytes()).await;

    let replies = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(outcomes(&replies), json!([[1, null], [null, -32600], [2, null]]));
    desk.assert_notes(["note 1", "note 2"]).await;
}
