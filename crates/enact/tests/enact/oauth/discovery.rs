//! Tests OAuth's discovery documents and its settings.

use axum::Router;
use enact::http::Http;
use enact::mcp::{Mcp, OAuth};
use enact::{Actions, Database};
use serde_json::json;

use crate::connector::*;
use crate::desk::*;
use crate::requests::{get, post, rpc};

const DOCUMENT: &str = "/.well-known/oauth-protected-resource";

#[tokio::test]
async fn oauth_is_off_until_the_app_turns_it_on() {
    let desk = start().await;
    assert_eq!(post(ACMES).to(&desk.router).await.header("www-authenticate"), "Bearer");
    for path in [DOCUMENT, "/.well-known/oauth-authorization-server", "/oauth/authorize"] {
        assert_eq!(get(path).to(&desk.router).await.status, 404);
    }
}

#[tokio::test]
async fn the_documents_are_at_the_root_where_mcp_is_nested_and_the_fallback_picks_no_tenant() {
    let mut desk = with_mcp(Mcp::new().nested_at("/api/").oauth(OAuth::new())).await;
    desk.router = Router::new().nest("/api", desk.actions().mcp()).merge(desk.actions().oauth());
    let challenge = post("/api/mcp/t/acme").bearer("enact_access.old").to(&desk.router).await;
    let expected = format!(
        r#"Bearer error="invalid_token", resource_metadata="http://localhost{DOCUMENT}/api/mcp/t/acme", scope="actions:read actions:write""#
    );
    assert_eq!(challenge.header("www-authenticate"), expected);
    for (path, resource) in [
        ("/api/mcp/t/acme", "/api/mcp/t/acme"),
        ("/api/mcp/t/nobody/", "/api/mcp/t/nobody"),
        ("", "/api/mcp"),
    ] {
        let document = get(&format!("{DOCUMENT}{path}")).to(&desk.router).await.json;
        assert_eq!(document["resource"], format!("http://localhost{resource}"));
        assert_eq!(document["authorization_servers"], json!(["http://localhost"]));
    }
    assert_eq!(get(&format!("{DOCUMENT}/mcp/t/acme")).to(&desk.router).await.status, 404);
    let server = get("/.well-known/oauth-authorization-server").to(&desk.router).await.json;
    assert_eq!(server["issuer"], "http://localhost");
    assert_eq!(server["grant_types_supported"], json!(["authorization_code", "refresh_token"]));
    assert_eq!(server["code_challenge_methods_supported"], json!(["S256"]));

    let pair = Connector::register(&desk)
        .await
        .connect(&[("resource", "http://localhost/api/mcp/t/acme")])
        .await;
    assert_eq!(tools(&desk, "/api/mcp/t/acme", &pair.access).await.0, 200);
}

#[tokio::test]
async fn an_issuer_path_moves_the_endpoints_and_follows_the_well_known_name() {
    let desk = start_with(|builder| {
        let http = Http::new().public_url("http://localhost/desk").sign_in_page("/desk/login");
        builder.http(http).mcp(Mcp::new().oauth(OAuth::new().issuer_path("/desk/")))
    })
    .await;

    let resource = get(&format!("{DOCUMENT}/desk/mcp/t/acme")).to(&desk.router).await.json;
    assert_eq!(resource["authorization_servers"], json!(["http://localhost/desk"]));

    let server = get("/.well-known/oauth-authorization-server/desk").to(&desk.router).await.json;
    assert_eq!(server["issuer"], "http://localhost/desk");
    assert_eq!(server["token_endpoint"], "http://localhost/desk/oauth/token");

    for path in ["/.well-known/oauth-authorization-server", "/oauth/authorize"] {
        assert_eq!(get(path).to(&desk.router).await.status, 404);
    }

    let unknown_client =
        get("/desk/oauth/authorize?client_id=unknown").header("accept", "text/html");
    let page = desk.signed_in(EDITOR, unknown_client).to(&desk.router).await;
    assert!(page.text.contains(r#"<a href="/desk/">"#), "{page:?}");
}

#[tokio::test]
async fn the_issuer_is_the_apps_own_host_and_never_a_strangers() {
    let desk = start_with(|builder| {
        let http = Http::new().public_url("https://Desk.test:443/").sign_in_page("/login");
        builder.http(http).mcp(Mcp::new().host("*.desk.test").oauth(OAuth::new()))
    })
    .await;
    for (host, issuer) in [
        ("desk.test", json!("https://desk.test")),
        ("127.0.0.1:3000", json!("https://desk.test")),
        ("ACME.desk.test", json!("https://acme.desk.test")),
        ("stranger.test", json!(null)),
    ] {
        let [server, resource] = ["/.well-known/oauth-authorization-server", DOCUMENT]
            .map(|path| get(path).header("host", host));
        assert_eq!(server.to(&desk.router).await.json["issuer"], issuer);
        assert_eq!(resource.to(&desk.router).await.json["authorization_servers"][0], issuer);
    }
}

#[tokio::test]
async fn where_the_subdomain_is_the_tenant_a_token_works_only_on_its_own_subdomain() {
    let desk =
        with_mcp(Mcp::new().tenant_path("/mcp").host("*.desk.test").oauth(OAuth::new())).await;
    let client = Connector { host: "acme.desk.test", ..Connector::register(&desk).await };
    let pair = client.connect(&[("resource", "https://acme.desk.test/mcp")]).await;
    for (host, status) in [("acme.desk.test", 200), ("globex.desk.test", 401), ("localhost", 401)] {
        let list = rpc("/mcp", "tools/list", json!({})).header("host", host).bearer(&pair.access);
        assert_eq!(list.to(&desk.router).await.status, status, "{host}");
    }
}

#[tokio::test]
async fn a_part_serves_only_its_actions_and_its_connection_reaches_no_others() {
    let desk =
        with_mcp(Mcp::new().part("/mcp/t/{tenant}/notes", ["list-notes"]).oauth(OAuth::new()))
            .await;
    let (part, client) = ("/mcp/t/acme/notes", Connector::register(&desk).await);
    let token = desk.token(&EDITOR, every_ability()).await;
    assert_eq!(tools(&desk, part, &token).await, (200, "list-notes".into()));
    let call = crate::requests::tool_call(part, "add-note", json!({ "words": "x" })).bearer(&token);
    assert_eq!(call.to(&desk.router).await.json["error"]["code"], -32602);

    let resource = ("resource", "http://localhost/mcp/t/acme/notes");
    let writing = client.ask(&[resource, ("scope", "actions:write")]).await;
    assert_eq!(sent_back(&writing)["error"], "invalid_scope");
    let tokens = client.exchange(&client.code(&[resource]).await, &[]).await;
    assert_eq!(tokens.json["scope"], "actions:read");
    let pair = pair_of(tokens);
    assert_eq!(
        [tools(&desk, part, &pair.access).await.0, tools(&desk, ACMES, &pair.access).await.0],
        [200, 401]
    );
}

#[tokio::test]
async fn settings_that_cannot_work_stop_start_up_and_name_the_fix() {
    for (mcp, expected) in [
        (Mcp::new().oauth(OAuth::new()), "Set `Http::sign_in_page`"),
        (
            Mcp::new().oauth(OAuth::new().allow_redirect("http://client.test")),
            "http only on loopback",
        ),
        (Mcp::new().oauth(OAuth::new().stylesheet("//cdn.test/a.css")), "not a path on this host"),
        (
            Mcp::new().identity_provider("https://id.test", "http://id.test/keys"),
            "not an `https` URL",
        ),
        (
            Mcp::new().part("/mcp/t/{tenant}/a", ["add-note", "add-nose"]),
            "`add-nose`: the app has no such action",
        ),
        (Mcp::new().oauth(OAuth::new().issuer_path("desk")), "not a literal path"),
        (Mcp::new().oauth(OAuth::new().issuer_path("/{team}")), "not a literal path"),
        (Mcp::new().audience("an-app-id"), "need `Mcp::identity_provider`"),
        (Mcp::new().audience(" "), "`Mcp::audience` is empty"),
        (Mcp::new().scope_prefix("a\"b/"), "no space, quote or backslash"),
        (Mcp::new().part("/mcp/t/{tenant}/a", ["destructive"]), "it is not on MCP"),
        (Mcp::new().part("/mcp/t/{tenant}", ["add-note"]), "served twice"),
        (Mcp::new().part("/mcp/{team}/a", ["add-note"]), "parameter `{tenant}`"),
    ] {
        let builder =
            Actions::builder(Desk::default(), Database::open("sqlite://unused.db").unwrap());
        let builder = builder
            .add::<AddNote>()
            .add::<Scripted<enact::Destructive>>()
            .key(KEY.parse().unwrap());
        let error = builder.mcp(mcp).build().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
