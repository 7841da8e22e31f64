//! Tests each surface with input that must be rejected, and with input as Windows saves it.

use std::time::Duration;

use axum::body::Body;
use enact::Limits;
use futures_util::stream;
use serde_json::json;

use super::add_note;
use crate::desk::*;
use crate::requests::{post, tool_call};

const JSON: &str = "application/json";
const RUN: [&str; 8] = ["run", "add-note", "--as", "1", "--tenant", "acme", "--input", "-"];

fn as_a_tool_call(arguments: &[u8]) -> Vec<u8> {
    let start = br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"add-note","arguments":"#;
    [start, arguments, b"}}"].concat()
}

#[tokio::test]
async fn input_that_is_malformed_too_large_or_too_deep_is_named_on_each_surface_and_writes_nothing()
{
    let desk = start().await;
    let with = |extra: &[u8]| [br#"{"words":"x","extra":"#, extra, b"}"].concat();
    let nested = |levels| with(("[".repeat(levels) + &"]".repeat(levels)).as_bytes());
    for (input, status, cause) in [
        (with(b"1,"), 400, "not valid JSON: see line 1, column"),
        (with(b"\"caf\xe9\""), 400, "not UTF-8"),
        (b"[1]".to_vec(), 400, "must be a JSON object"),
        (nested(32), 400, "nested more than 32 levels"),
        (nested(200_000), 400, "nested more than 32 levels"),
        (with(format!("\"{}\"", "x".repeat(1 << 20)).as_bytes()), 413, "larger than 1048576 bytes"),
    ] {
        let http = desk.send(add_note().body(JSON, input.clone())).await;
        assert!(http.status == status && http.text.contains(cause), "{http:?}");

        let mcp = desk.send(post("/mcp/t/acme").body(JSON, as_a_tool_call(&input))).await;
        let is_an_error = mcp.json["error"].is_object() || mcp.json["result"]["isError"] == true;
        assert!(is_an_error && mcp.text.contains(cause), "{mcp:?}");

        let cli = desk.command(&RUN, &input).await;
        assert!(cli.code == 2 && cli.stderr.contains(cause), "{cli:?}");
    }
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_form_that_cannot_be_read_is_refused_with_its_cause() {
    let desk = start().await;
    for (request, expected) in [
        (add_note().form("words=caf%E9"), (400, "not-utf8")),
        (add_note().form("words=x&words[a]=y"), (400, "clashing-keys")),
        (add_note().form("words=x&items[][name]=y"), (400, "missing-index")),
        (add_note().form(format!("words=x&a{}=y", "[a]".repeat(32))), (400, "too-deep")),
        (add_note().form("words=x".to_owned() + &"&a[b]=".repeat(10_000)), (413, "too-many-keys")),
        (add_note().form(r#"{"words":"x"}"#), (415, "unsupported-media-type")),
        (add_note().body("text/plain", "words=x"), (415, "unsupported-media-type")),
        (
            add_note().body("multipart/form-data; boundary=a", "--a\r\n"),
            (400, "malformed-multipart"),
        ),
    ] {
        assert_eq!(desk.send(request).await.code(), expected);
    }
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_body_that_never_ends_or_breaks_off_is_refused() {
    let limits = Limits::default().body_time(Duration::from_secs(1));
    let desk = start_with(move |builder| builder.limits(limits.clone())).await;
    let part = || Ok::<_, std::io::Error>("words=x".repeat(1000));
    for (body, expected) in [
        (Body::from_stream(stream::repeat_with(part)), (413, "too-large")),
        (Body::from_stream(stream::pending::<std::io::Result<String>>()), (408, "too-slow")),
        (
            Body::from_stream(stream::iter([part(), Err(std::io::Error::other("reset"))])),
            (400, "interrupted"),
        ),
    ] {
        assert_eq!(desk.send(add_note().form(body)).await.code(), expected);
    }
}

#[tokio::test]
async fn input_saved_on_windows_runs_like_clean_input_on_each_surface() {
    let desk = start().await;
    let saved = |words| format!("{{\r\n  \"words\": \"{words}\"\r\n}}\r\n");
    let marked = |bytes: &[u8]| ["\u{feff}".as_bytes(), bytes].concat();
    desk.send(add_note().body(JSON, marked(saved("http").as_bytes()))).await;
    desk.send(post("/mcp/t/acme").body(JSON, marked(&as_a_tool_call(saved("mcp").as_bytes()))))
        .await;
    desk.command(&RUN, &marked(saved("stdin").as_bytes())).await;

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, marked(saved("file").as_bytes())).unwrap();
    desk.command(&[&RUN[..7], &[&format!("@{}", file.path().display())]].concat(), b"").await;
    desk.command(&[&RUN[..6], &["words=script\r"]].concat(), b"").await;
    desk.assert_notes(["file", "http", "mcp", "script", "stdin"]).await;
}

#[tokio::test]
async fn a_panic_gives_a_fixed_message_on_each_surface_and_the_next_call_is_served() {
    let desk = start().await;
    let panic = json!({ "words": "panic" });
    let http = desk.send(add_note().json(panic.clone())).await;
    assert_eq!(http.code(), (500, "failed"));
    let mcp = desk.send(tool_call("/mcp/t/acme", "add-note", panic.clone())).await;
    assert_eq!(mcp.tool_text(), "Not done. Something went wrong on the server.");
    let cli = desk.command(&RUN, panic.to_string().as_bytes()).await;
    assert_eq!((cli.code, cli.stderr.as_str()), (4, "Something went wrong on our side.\n"));

    desk.send(add_note().form("words=alive")).await;
    desk.assert_notes(["alive"]).await;
}
