//! Tests an MCP client that knows only the URL of an organisation's subdomain.

use axum::http::Request;
use serde_json::{Value, json};
use url::Url;

use crate::browser::{Browser, TestResponse, encode};
use crate::desk::Desk;

const ORIGIN: &str = "http://acme.localhost:3000";
const REDIRECT: &str = "https://client.test/callback";
// The pair from appendix B of RFC 7636.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

/// Takes a client through OAuth, with Acme's agent pressing Allow, and returns its access token.
async fn connect(desk: &Desk) -> String {
    let mut client = desk.guest("acme");
    let found = client.get("/.well-known/oauth-protected-resource/mcp").await.json();
    assert_eq!(found["authorization_servers"], json!([ORIGIN]));
    let registration = json!({ "client_name": "Assistant", "redirect_uris": [REDIRECT] });
    let registered = client.post("/oauth/register", registration).await.json();
    let shared = [
        ("client_id", registered["client_id"].as_str().unwrap()),
        ("resource", found["resource"].as_str().unwrap()),
        ("redirect_uri", REDIRECT),
    ];
    let ask = [
        ("response_type", "code"),
        ("code_challenge", CHALLENGE),
        ("code_challenge_method", "S256"),
    ];
    let to_sign_in =
        client.get(&format!("/oauth/authorize?{}", encode(&[shared, ask].concat()))).await;

    let mut agent = desk.agent("acme").await;
    let back = agent.get(to_sign_in.location()).await;
    let page = agent.get(back.location()).await.body;
    assert!(page.contains("Acme"), "{page}");
    let [token, request] = ["_token", "request"].map(|name| (name, field(&page, name)));
    let allowed = agent.submit("/oauth/authorize", &[token, request, ("decision", "allow")]).await;

    let callback = Url::parse(allowed.location()).unwrap();
    let (_, code) = callback.query_pairs().find(|(name, _)| name == "code").unwrap();
    let grant =
        [("grant_type", "authorization_code"), ("code", &code), ("code_verifier", VERIFIER)];
    let tokens = client.submit("/oauth/token", &[shared, grant].concat()).await.json();
    tokens["access_token"].as_str().unwrap().to_owned()
}

fn field<'a>(page: &'a str, name: &str) -> &'a str {
    let (_, rest) = page.split_once(&format!(r#"name="{name}" value=""#)).unwrap();
    rest.split_once('"').unwrap().0
}

async fn call(mut client: Browser, token: &str, tool: &str, arguments: Value) -> TestResponse {
    let params = json!({ "name": tool, "arguments": arguments });
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let request = Request::post("/mcp")
        .header("content-type", "application/json")
        .header("authorization", format!("Bearer {token}"));
    client.send(request, message.to_string()).await
}

#[tokio::test]
async fn a_client_connects_with_oauth_and_reaches_only_its_own_subdomains_tickets() {
    let desk = Desk::start().await;
    desk.open_ticket("acme", "Late parcel").await;
    desk.open_ticket("globex", "Merger").await;
    let token = connect(&desk).await;

    let listed = call(desk.guest("acme"), &token, "list-tickets", json!({})).await.body;
    assert!(listed.contains("Late parcel") && !listed.contains("Merger"), "{listed}");
    assert_eq!(call(desk.guest("globex"), &token, "list-tickets", json!({})).await.status, 401);
}

#[tokio::test]
async fn a_client_can_close_one_ticket_but_do_nothing_that_needs_a_card() {
    let desk = Desk::start().await;
    let first = desk.open_ticket("acme", "Late parcel").await;
    let second = desk.open_ticket("acme", "Wrong size").await;
    let token = connect(&desk).await;
    let call = async |tool, input| call(desk.guest("acme"), &token, tool, input).await.json();

    let reply = call("send-reply", json!({ "ticket": first, "body": "Hello." })).await;
    assert_eq!(reply["error"]["code"], -32602);
    let both = call("close-tickets", json!({ "tickets": [first, second] })).await;
    assert_eq!(both["result"]["isError"], true);
    assert_eq!(desk.still_open("acme").await.len(), 2);

    call("close-tickets", json!({ "tickets": [first] })).await;
    assert_eq!(desk.still_open("acme").await.len(), 1);
}
