//! Tests OAuth clients that run in a web page on another origin.

use enact::http::Http;
use enact::mcp::{Mcp, OAuth};
use serde_json::json;

use crate::connector::*;
use crate::desk::*;
use crate::requests::{TestRequest, get, request, rpc};

const PAGE: &str = "https://client.test";
const ALLOWED_ORIGIN: &str = "access-control-allow-origin";
const DOCUMENTS: [&str; 4] = [
    "/.well-known/oauth-authorization-server",
    "/.well-known/oauth-authorization-server/",
    "/.well-known/oauth-protected-resource",
    "/.well-known/oauth-protected-resource/mcp/t/acme",
];

fn preflight(path: &str, origin: &str) -> TestRequest {
    request("OPTIONS", path)
        .header("origin", origin)
        .header("access-control-request-method", "POST")
        .header("access-control-request-headers", "authorization,mcp-protocol-version")
}

#[tokio::test]
async fn discovery_registration_and_tokens_are_open_to_every_origin_without_cookies() {
    let desk = with_oauth().await;
    for path in DOCUMENTS.into_iter().chain(["/oauth/register", "/oauth/token", "/oauth/revoke"]) {
        let allowed = preflight(path, PAGE).to(&desk.router).await;
        assert_eq!((allowed.status, allowed.header(ALLOWED_ORIGIN)), (200, "*"), "{path}");
        assert!(allowed.header("access-control-allow-headers").contains("authorization"));
        assert_eq!(allowed.header("access-control-allow-credentials"), "");
    }

    let client = Connector::register(&desk).await;
    let pair = client.connect(&[]).await;
    let documents = DOCUMENTS.map(|path| (get(path), 200));
    for (request, status) in documents.into_iter().chain([
        (registration(json!({ "redirect_uris": [REDIRECT] })), 201),
        (client.refreshing(&pair, &[]), 200),
        (client.refreshing(&pair, &[("client_id", "unknown")]), 401),
        (client.refreshing(&pair, &[]).header("host", "stranger.test"), 403),
    ]) {
        let answer = request.header("origin", PAGE).to(&desk.router).await;
        assert_eq!((answer.status, answer.header(ALLOWED_ORIGIN)), (status, "*"), "{answer:?}");
    }
}

#[tokio::test]
async fn the_consent_page_is_closed_to_other_origins() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let page = client.ask(&[]).await;

    for (request, status) in [
        (preflight("/oauth/authorize", PAGE), 405),
        (desk.signed_in(EDITOR, client.authorization(&[])), 403),
        (client.form(&page, "allow"), 403),
    ] {
        let answer = request.header("origin", PAGE).to(&desk.router).await;
        assert_eq!((answer.status, answer.header(ALLOWED_ORIGIN)), (status, ""));
    }
}

#[tokio::test]
async fn only_a_trusted_origin_can_call_mcp_and_read_its_challenge() {
    let desk = start_with(|builder| {
        let mcp = Mcp::new().allow_origin(" https://Client.test/").oauth(OAuth::new());
        builder.http(Http::new().sign_in_page("/login")).mcp(mcp)
    })
    .await;

    let client = Connector::register(&desk).await;
    let approval = client.form(&client.ask(&[]).await, "allow").header("origin", PAGE);
    assert_eq!(approval.to(&desk.router).await.status, 403);

    for path in [ACMES, "/mcp/t/acme/"] {
        for (origin, allowed, status) in [(PAGE, PAGE, 401), ("https://other.test", "", 403)] {
            let asked = preflight(path, origin).to(&desk.router).await;
            assert_eq!(asked.header(ALLOWED_ORIGIN), allowed);

            let call = rpc(path, "ping", json!({})).header("origin", origin).to(&desk.router).await;
            assert_eq!((call.status, call.header(ALLOWED_ORIGIN)), (status, allowed));
            assert!(call.header("access-control-expose-headers").contains("www-authenticate"));
        }
    }
}

#[tokio::test]
async fn an_allowed_origin_that_is_not_an_origin_stops_start_up() {
    for origin in ["*", "client.test", "https://*.test", "https://client.test/app"] {
        let builder = crate::input::builder().mcp(Mcp::new().allow_origin(origin));
        let error = builder.build().unwrap_err().to_string();
        assert!(error.contains("allow_origin"), "{error}");
    }
}
