//! Tests the authorization endpoint and its consent page.

use std::time::Duration;

use enact::Grants;
use enact::mcp::{Mcp, OAuth};
use serde_json::json;

use crate::connector::*;
use crate::desk::*;

async fn connections(desk: &Running) -> usize {
    let connections = desk.actions().connections();
    connections.list(EDITOR.id).await.unwrap().len()
        + connections.list(VIEWER.id).await.unwrap().len()
}

#[tokio::test]
async fn the_page_says_what_is_asked_keeps_a_name_as_text_and_cannot_be_framed() {
    let desk = with_mcp(Mcp::new().oauth(OAuth::new().stylesheet("/own.css"))).await;
    let metadata = json!({ "client_name": "<script>\u{202e}a\0\"", "redirect_uris": [REDIRECT] });
    let client = Connector::register_as(&desk, metadata).await;
    client.connect(&[]).await;
    let page = client.ask(&[]).await;
    for words in [
        "to Desk?",
        "<bdi>&#60;script&#62; a &#34;</bdi>",
        "<bdi>https://client.test</bdi>",
        "<bdi>acme</bdi>",
        "Read what",
        "Add and change",
        r#"href="/own.css""#,
    ] {
        assert!(page.text.contains(words), "{words} in {}", page.text);
    }
    assert!(
        !page.text.contains("<script>")
            && page.header("content-security-policy").contains("frame-ancestors 'none'")
    );
    assert_eq!(
        [page.header("x-frame-options"), page.header("cache-control")],
        ["DENY", "no-store"]
    );
    let nonce = page.text.split(r#"<script nonce=""#).nth(1).unwrap().split('"').next().unwrap();
    let policy = page.header("content-security-policy");
    assert!(policy.ends_with(&format!("; script-src 'nonce-{nonce}'")), "{policy}");
    assert!(!client.ask(&[]).await.text.contains(nonce));

    assert!(!client.ask(&[("scope", "actions:read")]).await.text.contains("Add and change"));

    let in_arabic = Connector { user: OUTSIDER, ..client }
        .ask(&[("resource", "http://localhost/mcp/t/initech")])
        .await;
    assert!(in_arabic.text.contains(r#"<html lang="ar" dir="rtl">"#));
}

#[tokio::test]
async fn an_anonymous_caller_must_sign_in_first_and_a_token_can_approve_nothing() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let guest = client.authorization(&[("response_type", "token")]).to(&desk.router).await;
    assert!(
        guest.header("location").starts_with("/login?next=%2Foauth%2Fauthorize%3Fclient_id"),
        "{guest:?}"
    );
    let (token, page) = (desk.token(&EDITOR, Grants::all()).await, client.ask(&[]).await);
    for request in [client.authorization(&[]), client.form(&page, "allow")] {
        assert_eq!(request.bearer(&token).to(&desk.router).await.status, 403);
    }
    assert_eq!(connections(&desk).await, 0);
}

#[tokio::test]
async fn only_that_users_first_answer_on_the_page_that_they_saw_counts() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let mut page = client.ask(&[]).await;
    for (request, status) in [
        (desk.signed_in(VIEWER, client.form(&page, "allow")), 400),
        (client.form(&page, "allow").without("cookie"), 401),
        (client.form(&page, "allow").header("sec-fetch-site", "cross-site"), 403),
    ] {
        assert_eq!(request.to(&desk.router).await.status, status);
    }
    let denied = sent_back(&client.answer(&page, "deny").await);
    assert_eq!(
        json!(denied),
        json!({ "error": "access_denied", "state": "a b&c", "iss": "http://localhost" })
    );
    assert_eq!(client.answer(&page, "allow").await.status, 400);

    page = client.ask(&[]).await;
    page.text = page.text.replace(r#"name="request" value="1."#, r#"name="request" value="1.AAAA"#);
    assert_eq!(client.answer(&page, "allow").await.status, 400);
    page = client.ask(&[]).await;
    desk.advance(Duration::from_mins(30));
    assert_eq!(client.answer(&page, "allow").await.status, 400);
    page = client.ask(&[]).await;
    desk.execute("update teams set slug = case id when 2 then 'acme' else 'old' end").await;
    assert_eq!(client.answer(&page, "allow").await.status, 400);
    assert_eq!(connections(&desk).await, 0);

    let allowed = sent_back(&client.answer(&client.ask(&[]).await, "allow").await);
    assert_eq!([&allowed["state"], &allowed["iss"]], ["a b&c", "http://localhost"]);
    assert_eq!(connections(&desk).await, 1);
}

#[tokio::test]
async fn an_unknown_tenant_and_a_foreign_one_get_the_same_refusal() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let foreign = client.ask(&[("resource", "http://localhost/mcp/t/initech")]).await;
    assert_eq!(foreign.status, 404);
    for unknown in ["http://localhost/mcp/t/nobody", "http://localhost/mcp/t/a%00"] {
        assert_eq!(client.ask(&[("resource", unknown)]).await.visible(), foreign.visible());
    }
}

#[tokio::test]
async fn a_bad_authorization_goes_back_with_the_rfcs_error() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let cases: [(Changes<'_>, _); 14] = [
        (&[("response_type", "token")], "unsupported_response_type"),
        (&[("response_type", "")], "invalid_request"),
        (&[("code_challenge", "")], "invalid_request"),
        (&[("code_challenge", "tiny")], "invalid_request"),
        (&[("code_challenge_method", "plain")], "invalid_request"),
        (&[("code_challenge_method", "")], "invalid_request"),
        (&[("scope", "actions:read"), ("scope", "actions:write")], "invalid_request"),
        (&[("scope", "actions:destructive *")], "invalid_scope"),
        (&[("resource", "http://other.test")], "invalid_target"),
        (&[("resource", "http://other.test/mcp/t/acme")], "invalid_target"),
        (&[("resource", "http://localhost:81/mcp/t/acme")], "invalid_target"),
        (&[("resource", "http://localhost/mcp/t/acme#a")], "invalid_target"),
        (&[("resource", "http://localhost/teams/acme/actions/add-note")], "invalid_target"),
        // This is the MCP URL for account-level actions, where the desk has no tools.
        (&[("resource", "http://localhost/mcp")], "invalid_scope"),
    ];
    for (changes, error) in cases {
        let back = sent_back(&client.ask(changes).await);
        assert_eq!(
            [&back["error"], &back["state"], &back["iss"]],
            [error, "a b&c", "http://localhost"],
            "{changes:?}"
        );
    }
    let twice = sent_back(&client.ask(&[("state", "a"), ("state", "b")]).await);
    assert_eq!((twice["error"].as_str(), twice.get("state")), ("invalid_request", None));
}

#[tokio::test]
async fn a_resource_with_a_slash_or_a_query_is_the_same_and_other_scopes_are_ignored() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    for (resource, scope, granted) in [
        ("http://localhost/mcp/t/acme/", "offline_access", "actions:read actions:write"),
        (
            "HTTP://LOCALHOST:80/mcp/t/%61cme?from=a",
            "actions:destructive  actions:read",
            "actions:read",
        ),
    ] {
        let code = client.code(&[("resource", resource), ("scope", scope)]).await;
        let tokens =
            client.exchange(&code, &[("resource", "http://localhost/mcp/t/acme/?b")]).await;
        assert_eq!(tokens.json["scope"], granted);
        assert!(opens(&desk, &pair_of(tokens)).await);
    }
}

#[tokio::test]
async fn allow_works_behind_a_proxy_that_rewrites_the_host() {
    let http = enact::http::Http::new().public_url("https://desk.test").sign_in_page("/login");
    let desk =
        start_with(move |it| it.http(http.clone()).mcp(Mcp::new().oauth(OAuth::new()))).await;
    let client = Connector { host: "127.0.0.1:3000", ..Connector::register(&desk).await };
    let page = client.ask(&[("resource", "https://desk.test/mcp/t/acme")]).await;
    for (origin, status) in [("https://desk.test:8443", 403), ("https://desk.test", 303)] {
        let allowed = client.form(&page, "allow").header("origin", origin).to(&desk.router).await;
        assert_eq!(allowed.status, status, "{origin}");
    }
}

#[tokio::test]
async fn a_user_has_one_rate_limit_for_pages_and_answers() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let page = client.ask(&[]).await;
    for _ in 1..60 {
        assert_eq!(client.ask(&[]).await.status, 200);
    }
    assert_eq!(
        [client.ask(&[]).await.status, client.answer(&page, "allow").await.status],
        [429; 2]
    );
}
