//! Tests MCP over standard input and output.

use serde_json::{Value, json};

use crate::desk::*;

fn line(method: &str, params: Value) -> String {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string() + "\r\n"
}

async fn replies(desk: &Running, flags: &str, input: &[u8]) -> Vec<Value> {
    let arguments: Vec<_> = ["mcp"].into_iter().chain(flags.split(' ')).collect();
    let ran = desk.command(&arguments, input).await;
    assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn stdio_serves_what_a_token_with_the_same_grants_gets() {
    let desk = start().await;
    let input = line("tools/list", json!({}))
        + &line("tools/call", json!({ "name": "add-note", "arguments": { "words": "piped" } }));
    for (flags, tools, has_run) in [
        ("--as 1 --tenant acme --ability actions:read", 2, false),
        ("--as 1 --tenant acme --ability *", 0, false),
        ("--as 1 --ability actions:write", 0, false),
        ("--as 3 --tenant acme --ability actions:write", 0, false),
        ("--as 1 --tenant acme --ability actions:write actions:destructive", 2, true),
    ] {
        let [listed, called] = replies(&desk, flags, input.as_bytes()).await.try_into().unwrap();
        assert_eq!(listed["result"]["tools"].as_array().unwrap().len(), tools, "{flags}");
        assert_eq!(called["error"]["code"] != -32602, has_run, "{flags}");
    }
    desk.assert_notes(["piped"]).await;
}

#[tokio::test]
async fn a_line_that_cannot_be_read_gets_an_error_and_the_next_is_served() {
    let (desk, ping) = (start().await, line("ping", json!({})));
    let notification = br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
    let input = [
        "\u{feff}".as_bytes(),
        ping.as_bytes(),
        b"\n{\n\xff\n[]\n",
        &vec![b'1'; 3_000_000],
        b"\n",
        notification,
        b"\n",
        ping.trim().as_bytes(),
    ];
    let replies = replies(&desk, "--as 1 --ability actions:read", &input.concat()).await;
    let codes: Value = replies.iter().map(|reply| reply["error"]["code"].clone()).collect();
    assert_eq!(codes, json!([null, -32700, -32700, -32600, -32600, null]));
    assert_eq!(replies[4]["error"]["data"]["code"], "too-large");
}

#[tokio::test]
async fn a_fault_of_the_database_fails_one_request_and_the_next_is_served() {
    use enact::prelude::*;

    let desk = start().await;
    let breaking = crate::action!(Write, |cx| {
        raw(cx, "drop table users").await?;
    });
    let input = line("tools/call", json!({ "name": "write", "arguments": breaking.input() }))
        + &line("ping", json!({})).repeat(2);
    let replies =
        replies(&desk, "--as 1 --tenant acme --ability actions:write", input.as_bytes()).await;
    let codes: Value = replies.iter().map(|it| json!([it["id"], it["error"]["code"]])).collect();
    assert_eq!(codes, json!([[1, null], [1, -32603], [1, -32603]]));
}
