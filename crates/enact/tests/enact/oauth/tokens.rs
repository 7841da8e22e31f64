//! Tests the token endpoint: exchanging a code, and refreshing a token.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use enact::mcp::{Mcp, OAuth};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::connector::*;
use crate::requests::post;

#[tokio::test]
async fn a_bad_exchange_gets_the_rfcs_error_and_marks_nothing_as_used() {
    let desk = with_oauth().await;
    let (client, other) = (Connector::register(&desk).await, Connector::register(&desk).await);
    let code = client.code(&[]).await;
    for (change, error) in [
        (("grant_type", "client_credentials"), "unsupported_grant_type"),
        (("grant_type", ""), "invalid_request"),
        (("code", ""), "invalid_request"),
        (("code", "enact_code.unknown\0"), "invalid_grant"),
        (("client_id", ""), "invalid_request"),
        (("client_id", &other.id), "invalid_grant"),
        (("code_verifier", ""), "invalid_request"),
        (("code_verifier", "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"), "invalid_grant"),
        (("redirect_uri", "https://client.test/other"), "invalid_grant"),
        (("resource", "http://localhost/mcp/t/acme2"), "invalid_target"),
        (("resource", "http://other.test"), "invalid_target"),
    ] {
        assert_eq!(error_of(&client.exchange(&code, &[change]).await), (400, error), "{change:?}");
    }
    let as_json = post("/oauth/token").json(json!({ "grant_type": "authorization_code" }));
    assert_eq!(error_of(&as_json.to(&desk.router).await), (400, "invalid_request"));

    let tokens = client.exchange(&code, &[("redirect_uri", REDIRECT)]).await;
    assert_eq!(
        json!([
            tokens.header("cache-control"),
            tokens.json["token_type"],
            tokens.json["expires_in"]
        ]),
        json!(["no-store", "Bearer", 3600])
    );
}

#[tokio::test]
async fn a_refresh_can_narrow_its_scopes_and_never_widen_them() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let narrow =
        pair_of(client.refresh(&client.connect(&[]).await, &[("scope", "actions:read")]).await);
    assert_eq!(tools(&desk, ACMES, &narrow.access).await.1, "list-notes read");
    assert_eq!(client.refresh(&narrow, &[]).await.json["scope"], "actions:read actions:write");

    let reading = client.connect(&[("scope", "actions:read")]).await;
    for (change, error) in [
        (("scope", "actions:read actions:write"), "invalid_scope"),
        (("resource", "http://localhost/mcp/t/globex"), "invalid_target"),
        (("refresh_token", &reading.access), "invalid_grant"),
    ] {
        assert_eq!(error_of(&client.refresh(&reading, &[change]).await), (400, error));
    }
}

#[tokio::test]
async fn a_connection_cannot_fill_the_database_by_refreshing() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let mut pair = client.connect(&[]).await;
    for _ in 1..60 {
        pair = pair_of(client.refresh(&pair, &[]).await);
    }
    assert_eq!(error_of(&client.refresh(&pair, &[]).await), (429, "temporarily_unavailable"));
}

#[tokio::test]
async fn reusing_a_token_revokes_its_connection_even_when_the_rate_limit_is_reached() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let stolen = client.connect(&[]).await;
    let mut thiefs = pair_of(client.refresh(&stolen, &[]).await);
    desk.advance(Duration::from_secs(61));
    for _ in 0..60 {
        thiefs = pair_of(client.refresh(&thiefs, &[]).await);
    }
    assert_eq!(error_of(&client.refresh(&stolen, &[]).await), (400, "invalid_grant"));
    assert!(!opens(&desk, &thiefs).await);
}

#[tokio::test]
async fn a_verifier_has_43_to_128_characters_even_if_its_challenge_fits() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    for (length, status) in [(42, 400), (43, 200), (128, 200), (129, 400)] {
        let verifier = "a".repeat(length);
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier));
        let code = client.code(&[("code_challenge", &challenge)]).await;
        assert_eq!(client.exchange(&code, &[("code_verifier", &verifier)]).await.status, status);
    }
}

#[tokio::test]
async fn the_app_sets_how_long_a_refresh_token_can_be_used_again() {
    for (grace, waited, can_be_reused) in [(120, 110, true), (120, 121, false), (0, 0, false)] {
        let oauth = OAuth::new().refresh_grace(Duration::from_secs(grace));
        let desk = with_mcp(Mcp::new().oauth(oauth)).await;
        let client = Connector::register(&desk).await;
        let first = client.connect(&[]).await;
        let second = pair_of(client.refresh(&first, &[]).await);

        desk.advance(Duration::from_secs(waited));
        let again = client.refresh(&first, &[]).await;

        assert_eq!(again.status == 200, can_be_reused, "{waited} of {grace} seconds");
        assert_eq!(opens(&desk, &second).await, can_be_reused);
    }
}
