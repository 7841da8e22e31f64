//! Tests harmless variations in the paths and headers that real clients send over HTTP and MCP.

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use axum::routing::{any, get as on_get, post as on_post};
use serde_json::json;

use super::add_note;
use crate::assistant::{assisted, words};
use crate::desk::*;
use crate::requests::{get, post, rpc, tool_call};

const ACMES: &str = "/mcp/t/acme";

#[tokio::test]
async fn a_path_with_a_trailing_slash_is_the_same_as_without() {
    let desk = start_with(|builder| {
        builder
            .mount::<ListNotes>("/teams/{team}/notes", on_get)
            .mount::<AddNote>("/teams/{team}/notes", on_post)
            .mount::<AddNote>("/teams/{team}/projects/{project}/notes", on_post)
    })
    .await;

    let requests = || {
        [
            (rpc(ACMES, "tools/list", json!({})), 200),
            (rpc("/mcp", "ping", json!({})), 200),
            (get(ACMES), 405),
            (post("/teams/acme/actions/list-notes"), 200),
            (post("/teams/initech/actions/list-notes"), 404),
            (get("/teams/acme/notes"), 200),
            (post("/teams/acme/notes"), 422),
            (get("/teams/acme/projects/10/notes"), 405),
            (post("/teams/acme/projects/30/notes").form("words=foreign"), 404),
        ]
    };
    for ((plain, status), (slashed, _)) in requests().into_iter().zip(requests()) {
        let plain = desk.send(plain).await;
        assert_eq!(plain.status, status, "{plain:?}");

        let slashed = desk.send(slashed.with_a_trailing_slash()).await;
        assert_eq!((slashed.status, &slashed.text), (status, &plain.text));
        assert_eq!(slashed.header("allow"), plain.header("allow"));
    }

    desk.send(post("/teams/acme/actions/add-note/?words=query")).await;
    desk.send(post("/teams/acme/projects/10/notes/").form("words=mounted")).await;
    desk.send(tool_call("/mcp/t/acme/", "add-note", json!({ "words": "mcp" }))).await;
    desk.assert_notes(["mcp", "mounted", "query"]).await;

    let poll = desk.signed_in(EDITOR, post("/teams/acme/actions/_changes/"));
    assert_eq!(poll.to(&desk.router).await.status, 200);
}

#[tokio::test]
async fn a_trailing_slash_works_under_a_nested_prefix_and_yields_to_the_apps_own_route() {
    let mut desk = start_with(|builder| {
        builder.mount::<ListNotes>("/{team}/a", on_get).mount::<AddNote>("/{team}/a/", on_post)
    })
    .await;
    let own = Router::new()
        .route("/mcp/t/{slug}/", any(async || "own"))
        .route("/page", on_get(async || "page"));
    let api = own.merge(desk.actions().mcp()).merge(desk.actions().http());
    let guard = from_fn(async |request: Request, next: Next| match request.uri().path() {
        "/api/teams/acme/actions/add-note" => "guarded".into_response(),
        _ => next.run(request).await,
    });
    let app = Router::new().nest("/api", api).fallback(async || "fallback").layer(guard);
    desk.router = desk.actions().accept_trailing_slashes(app);

    assert_eq!(desk.send(get("/api/mcp/t/acme/")).await.text, "own");
    assert_eq!(desk.send(get("/api/page/")).await.text, "fallback");
    assert_eq!(desk.send(get("/docs/mcp/")).await.text, "fallback");
    assert_eq!(desk.send(post("/api/teams/acme/actions/add-note/")).await.text, "guarded");
    assert_eq!(desk.send(rpc("/api/mcp/", "ping", json!({}))).await.status, 200);
    assert_eq!(desk.send(post("/api/acme/a/").form("words=mounted")).await.status, 200);
    assert_eq!(
        desk.send(post("/api/teams/acme/actions/list-notes/")).await.json,
        json!(["mounted"])
    );
}

#[tokio::test]
async fn a_copilot_takes_a_trailing_slash_and_another_charset_label() {
    let desk = assisted().await;
    desk.model.says("Hello.");

    let turn = desk.tab(EDITOR).request("POST", "/");
    let turn = turn.body("application/json; charset=ISO-8859-1", words("Hi").to_string());

    assert!(turn.to(&desk.router).await.text.contains("Hello."));
}

#[tokio::test]
async fn a_content_type_can_have_any_case_spacing_and_ascii_compatible_label() {
    let desk = start().await;
    let labels = [
        "; charset=ISO-8859-1",
        ";CHARSET=\"Utf-8\"",
        " ; charset = latin-1 ;",
        ";\tcharset=ISO8859_1",
        "; charset='cp1252'",
        "; version=1; charset=Shift_JIS",
        "; charset=",
        ";",
    ];

    for (number, label) in labels.into_iter().enumerate() {
        let (json, form) =
            (format!("Application/JSON{label}"), "APPLICATION/x-www-form-urlencoded");
        let multipart = format!("Multipart/Form-Data; Boundary=\"edge\"{label}");
        let input = |surface: &str| json!({ "words": format!("{surface} {number}") });
        let part = format!("part {number}");

        for request in [
            add_note().json(input("http")).header("content-type", &json),
            add_note().body(&format!("{form}{label}"), format!("words=form+{number}")),
            add_note()
                .multipart(&[("name=words", part.as_bytes())])
                .header("content-type", &multipart),
            tool_call(ACMES, "add-note", input("mcp")).header("content-type", &json),
        ] {
            assert_eq!(desk.send(request).await.status, 200, "{label}");
        }
    }
    assert_eq!(desk.notes().await.len(), labels.len() * 4);

    let twice = add_note().body("application/json, application/json", r#"{"words":"twice"}"#);
    assert_eq!(desk.send(twice.header("content-encoding", "Identity")).await.status, 200);
}

#[tokio::test]
async fn text_whose_encoding_is_in_doubt_is_refused_and_never_guessed() {
    let desk = start().await;
    let latin = |media: &str| format!("{media}; charset=ISO-8859-1");
    let (json, form) = (latin("application/json"), latin("application/x-www-form-urlencoded"));
    let multipart = latin("multipart/form-data; boundary=edge");
    let accented = || json!({ "words": "é" });

    for request in [
        add_note().json(accented()).header("content-type", &json),
        add_note().body(&form, "words=%C3%A9"),
        add_note().body(&form, "words=%E9"),
        add_note().multipart(&[("name=words", "é".as_bytes())]).header("content-type", &multipart),
        tool_call(ACMES, "add-note", accented()).header("content-type", &json),
    ] {
        let refused = desk.send(request).await;
        assert!(refused.status == 415 && refused.text.contains("outside ASCII"), "{refused:?}");
    }

    for label in ["utf-16", "utf-7", "iso-2022-jp", "made-up", "utf-8; charset=utf-16"] {
        let request = add_note().body(&format!("application/json; charset={label}"), "{}");
        assert_eq!(desk.send(request).await.code(), (415, "unsupported-media-type"), "{label}");
    }
    desk.assert_notes([]).await;

    // The encoding is unambiguous for a JSON escape, and for a part that names its own charset.
    desk.send(add_note().body(&json, r#"{"words":"\u00e9"}"#)).await;
    let part = "name=words\r\nContent-Type: text/plain; charset=UTF-8";
    let labelled = add_note().multipart(&[(part, "ü".as_bytes())]);
    desk.send(labelled.header("content-type", &multipart)).await;
    desk.assert_notes(["é", "ü"]).await;
}

#[tokio::test]
async fn the_bearer_scheme_the_host_and_the_origin_can_have_any_case() {
    let desk = start().await;
    let token = desk.token(&EDITOR, every_ability()).await;

    for scheme in ["bearer ", "BEARER  "] {
        for request in [post("/teams/acme/actions/list-notes"), rpc(ACMES, "ping", json!({}))] {
            let request = request
                .header("authorization", &format!("{scheme}{token}"))
                .header("host", "LocalHost:80")
                .header("origin", "HTTP://LOCALHOST");
            assert_eq!(request.to(&desk.router).await.status, 200, "{scheme}");
        }
    }
}

#[tokio::test]
async fn an_mcp_request_can_leave_its_version_and_its_parameters_empty() {
    let desk = start().await;
    for request in [
        rpc(ACMES, "tools/list", json!({})).without("mcp-protocol-version"),
        rpc(ACMES, "tools/list", json!({})).header("mcp-protocol-version", ""),
        rpc(ACMES, "tools/list", json!({})).header("mcp-protocol-version", "2025-03-26"),
        rpc(ACMES, "tools/list", json!(null)),
        rpc(ACMES, "tools/list", json!([])),
        rpc(ACMES, "tools/list", json!({ "_meta": [] })),
        rpc(ACMES, "tools/list", json!({ "cursor": null, "_meta": null })),
    ] {
        assert!(desk.send(request).await.tool_names().contains(&"list-notes"));
    }

    for arguments in [json!(null), json!([]), json!("")] {
        let called = desk.send(tool_call(ACMES, "list-notes", arguments)).await;
        assert_eq!(called.tool_text(), "Found.\n---\n[]");
    }
}
