//! Tests a Write that shares its output with a model, and idempotency keys over MCP.

use enact::prelude::*;
use enact::{Builder, Limits};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::assert_bad_action;
use crate::desk::*;
use crate::requests::{TestRequest, post, rpc, tool_call};
use crate::start_up::assert_does_not_start;

const ENDPOINT: &str = "/mcp/t/acme";

#[derive(Serialize, JsonSchema)]
struct Added {
    words: String,
}

/// Add a note, and show it.
#[enact::action(expose_all, share_output, ask, authorize = anyone)]
async fn add_and_show(cx: &Cx<Desk, Write>, words: String) -> Result<Added> {
    note(cx, &words).await?;
    Ok(Added { words })
}

impl Ask<Desk> for AddAndShow {}

/// Add a note that must be new.
#[enact::action(expose_mcp, require_idempotency_key, reject_unknown_keys, ask, authorize = anyone)]
#[enact::action(rules = |input, _| Ok(vec![Rule::unique::<Note>("words", "words", &input.words)]))]
async fn add_once(cx: &Cx<Desk, Write>, words: String) -> Result<()> {
    note(cx, &words).await
}

impl Ask<Desk> for AddOnce {}

#[derive(Record)]
#[record(table = "notes", per_tenant = "team_id", keyed_by = "words", key = String)]
struct Note;

/// Do nothing, under a key.
#[enact::action(expose_all, require_idempotency_key, authorize = anyone)]
async fn keyed_everywhere(_: &Cx<Desk, Write>) -> Result<()> {
    Ok(())
}

fn actions(builder: Builder<Desk>) -> Builder<Desk> {
    builder.add::<AddAndShow>().add::<AddOnce>().add::<KeyedEverywhere>()
}

/// Builds a tool call from a client that can show forms.
fn call_with_forms(name: &'static str, mut params: Value) -> TestRequest {
    params["name"] = name.into();
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
    });
    post(ENDPOINT)
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", "tools/call")
        .header("mcp-name", name)
        .json(json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }))
}

#[tokio::test]
async fn a_model_reads_the_output_of_a_write_only_if_the_action_shares_it() {
    let desk = start_with(actions).await;

    let shared = desk.send(tool_call(ENDPOINT, "add-and-show", json!({ "words": "a" }))).await;
    assert_eq!(shared.tool_text(), "Done.\n---\n{\"words\":\"a\"}");
    assert_eq!(shared.json["result"]["structuredContent"], json!({ "words": "a" }));

    let usual = desk.send(tool_call(ENDPOINT, "add-note", json!({ "words": "b" }))).await;
    assert_eq!((usual.tool_text(), usual.json["result"].get("structuredContent")), ("Done.", None));

    let by_an_agent =
        desk.in_toolset("default", editor()).call("add-and-show", json!({ "words": "c" })).await;
    assert_eq!(by_an_agent.model_reads(), "Done.\n---\n{\"words\":\"c\"}");
}

#[tokio::test]
async fn a_write_whose_output_is_too_long_is_still_reported_as_done() {
    let desk = start_with(|it| actions(it).limits(Limits::new().model_output_bytes(5))).await;

    let response = desk.send(tool_call(ENDPOINT, "add-and-show", json!({ "words": "a" }))).await;
    let content =
        json!([{ "type": "text", "text": "Done. Its data is left out here, to save room." }]);
    assert_eq!(response.json["result"], json!({ "content": content, "isError": false }));
}

#[tokio::test]
async fn shared_output_does_not_repeat_what_the_user_typed_in_a_form() {
    let desk = start_with(actions).await;
    let token = desk.token(&EDITOR, every_ability()).await;
    let send = |params| call_with_forms("add-and-show", params).bearer(&token).to(&desk.router);

    let state = send(json!({})).await.json["result"]["requestState"].take();
    let form = json!({ "form": { "action": "accept", "content": { "words": "private" } } });
    let response = send(json!({ "requestState": state, "inputResponses": form })).await;

    assert!(!response.text.contains("private"), "{response:?}");
    desk.assert_notes(["private"]).await;
}

#[tokio::test]
async fn forbidden_output_keys_apply_to_shared_output() {
    assert_does_not_start(
        |it| it.add::<AddAndShow>().forbid_output_keys(["words"]),
        "models would read `words`",
    );
}

#[tokio::test]
async fn a_tool_that_requires_a_key_has_an_argument_for_it_and_runs_once() {
    let desk = start_with(actions).await;
    let call = |arguments| desk.send(tool_call(ENDPOINT, "add-once", arguments));

    // `expose_all` alone does not put such an action on MCP.
    let listed = desk.send(rpc(ENDPOINT, "tools/list", json!({}))).await;
    assert!(!listed.tool_names().contains(&"keyed-everywhere"));
    let position = listed.tool_names().iter().position(|name| *name == "add-once").unwrap();
    assert_eq!(
        listed.json["result"]["tools"][position]["inputSchema"]["required"],
        json!(["words", "idempotency_key"])
    );

    assert!(call(json!({ "words": "a" })).await.tool_text().contains("needs an idempotency key"));
    assert!(
        call(json!({ "words": "a", "idempotency_key": [] }))
            .await
            .tool_text()
            .contains("1 to 255 bytes")
    );
    desk.assert_notes([]).await;

    let keyed = |words| json!({ "words": words, "idempotency_key": "k" });
    assert_eq!(call(keyed("a")).await.tool_text(), "Done.");
    assert!(call(keyed("a")).await.tool_text().ends_with("so nothing was done again."));
    assert!(
        call(keyed("b")).await.tool_text().contains("used for other input. If you are retrying")
    );
    desk.assert_notes(["a"]).await;
}

#[tokio::test]
async fn a_retry_from_a_client_with_forms_gets_the_stored_result_and_not_a_form() {
    let desk = start_with(actions).await;
    let call = |key| {
        desk.send(call_with_forms(
            "add-once",
            json!({ "arguments": { "words": "a", "idempotency_key": key } }),
        ))
    };

    assert_eq!(call("k").await.tool_text(), "Done.");
    assert!(call("k").await.tool_text().ends_with("so nothing was done again."));
    assert_eq!(call("another").await.json["result"]["resultType"], "input_required");
}

#[tokio::test]
async fn a_program_can_send_a_key_in_meta_for_any_tool() {
    let desk = start().await;
    let params = json!({ "name": "add-note", "arguments": { "words": "a" }, "_meta": { "enact/idempotency-key": "k" } });

    for _ in 0..2 {
        let response = desk.send(rpc(ENDPOINT, "tools/call", params.clone())).await;
        assert!(response.tool_text().starts_with("Done."), "{response:?}");
    }
    desk.assert_notes(["a"]).await;
}

#[tokio::test]
async fn a_field_with_the_name_of_the_keys_argument_stops_start_up() {
    assert_bad_action!("Rename the field", [expose_mcp, require_idempotency_key], Write(idempotency_key: String) -> ());
}
