//! Tests OAuth clients that have a secret, and clients that the server does not know.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::connector::*;
use crate::requests::TestRequest;

const INVALID_CLIENT: (u16, &str) = (401, "invalid_client");

fn basic(request: TestRequest, scheme: &str, id: &str, secret: &str) -> TestRequest {
    let pair = BASE64_STANDARD.encode(format!("{id}:{secret}"));
    request.header("authorization", &format!("{scheme} {pair}"))
}

#[tokio::test]
async fn a_client_gets_a_secret_only_if_it_asks_for_one() {
    let desk = with_oauth().await;
    for (asked, registered) in [
        (json!("client_secret_post"), "client_secret_post"),
        (json!("Client_Secret_Basic"), "client_secret_basic"),
        (json!("none"), "none"),
        (json!("private_key_jwt"), "none"),
        (json!(""), "none"),
        (json!(null), "none"),
    ] {
        let metadata = json!({ "redirect_uris": [REDIRECT], "token_endpoint_auth_method": asked });
        let client = registration(metadata).to(&desk.router).await.json;

        assert_eq!(client["token_endpoint_auth_method"], registered);
        assert_eq!(client["client_secret"].is_string(), registered != "none", "{asked}");
        assert_eq!(client["client_secret_expires_at"] == 0, registered != "none", "{asked}");
    }

    let server = crate::requests::get("/.well-known/oauth-authorization-server");
    assert_eq!(
        server.to(&desk.router).await.json["token_endpoint_auth_methods_supported"],
        json!(["none", "client_secret_basic", "client_secret_post"])
    );
}

#[tokio::test]
async fn a_secret_can_be_sent_in_the_body_or_in_any_spelling_of_basic() {
    let desk = with_oauth().await;
    let client = Connector::register_with_a_secret(&desk).await;
    let secret = client.secret.clone();
    let mut pair = client.connect(&[]).await;

    let escaped = secret.replace('.', "%2E");
    for (scheme, sent, in_the_body) in [
        ("Basic", &secret, &[("client_id", ""), ("client_secret", "")][..]),
        ("basic", &secret, &[("client_secret", "")]),
        ("BASIC ", &escaped, &[]),
    ] {
        let request = basic(client.refreshing(&pair, in_the_body), scheme, &client.id, sent);
        pair = pair_of(request.to(&desk.router).await);
        assert!(opens(&desk, &pair).await, "{scheme}");
    }
}

#[tokio::test]
async fn without_its_secret_a_confidential_client_can_neither_get_nor_revoke_a_token() {
    let desk = with_oauth().await;
    let client = Connector::register_with_a_secret(&desk).await;
    let other = Connector::register_with_a_secret(&desk).await;
    let impostors = ["", "wrong", &other.secret].map(|secret| Connector {
        secret: secret.to_owned(),
        ..Connector::known_as(&desk, &client.id)
    });

    let code = client.code(&[]).await;
    for impostor in &impostors {
        assert_eq!(error_of(&impostor.exchange(&code, &[]).await), INVALID_CLIENT);
    }
    assert_eq!(error_of(&other.exchange(&code, &[]).await), (400, "invalid_grant"));

    let pair = pair_of(client.exchange(&code, &[]).await);
    for impostor in &impostors {
        assert_eq!(error_of(&impostor.refresh(&pair, &[]).await), INVALID_CLIENT);
        assert_eq!(error_of(&impostor.revoke(&pair.refresh).await), INVALID_CLIENT);

        let request = impostor.refreshing(&pair, &[("client_secret", "")]);
        let refused = basic(request, "Basic", &client.id, &impostor.secret).to(&desk.router).await;
        assert_eq!(error_of(&refused), INVALID_CLIENT);
        assert!(refused.header("www-authenticate").starts_with("Basic realm="));
    }
    assert!(opens(&desk, &pair).await);

    assert_eq!(client.revoke(&pair.refresh).await.status, 200);
    assert!(!opens(&desk, &pair).await);
}

#[tokio::test]
async fn a_header_and_a_body_that_disagree_about_the_client_are_refused() {
    let desk = with_oauth().await;
    let client = Connector::register_with_a_secret(&desk).await;
    let other = Connector::register_with_a_secret(&desk).await;
    let pair = client.connect(&[]).await;

    for (id, secret) in [(&other.id, &client.secret), (&client.id, &other.secret)] {
        let request = basic(client.refreshing(&pair, &[]), "Basic", id, secret);
        assert_eq!(error_of(&request.to(&desk.router).await), (400, "invalid_request"));
    }
}

#[tokio::test]
async fn a_public_client_may_send_credentials_that_it_does_not_need() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let pair = client.connect(&[]).await;

    for request in [
        client.refreshing(&pair, &[("client_secret", "undefined")]),
        basic(client.refreshing(&pair, &[("client_id", "")]), "Basic", &client.id, ""),
        basic(client.refreshing(&pair, &[]), "Basic", "staging", "the proxy's password"),
    ] {
        assert_eq!(request.to(&desk.router).await.status, 200);
    }
}

#[tokio::test]
async fn a_client_that_the_server_does_not_know_is_told_to_register_again() {
    let desk = with_oauth().await;
    let forgotten =
        [Connector::register(&desk).await, Connector::register_with_a_secret(&desk).await];
    let pair = forgotten[0].connect(&[]).await;
    let code = forgotten[1].code(&[]).await;
    desk.execute("delete from enact_clients").await;

    let made_up = ["from-another-server", "a\0b"].map(|id| Connector::known_as(&desk, id));
    for client in forgotten.iter().chain(&made_up) {
        assert_eq!(error_of(&client.refresh(&pair, &[]).await), INVALID_CLIENT);
        assert_eq!(error_of(&client.exchange(&code, &[]).await), INVALID_CLIENT);
        assert_eq!(error_of(&client.revoke(&pair.refresh).await), INVALID_CLIENT);

        // The error is shown without signing in, and the browser is not redirected.
        let page = client.authorization(&[]).to(&desk.router).await;
        assert_eq!((page.status, page.header("location")), (400, ""));
        assert!(page.text.contains("Remove the connection from the app"), "{page:?}");

        let probe = client.authorization(&[]).header("accept", "application/json");
        assert_eq!(error_of(&probe.to(&desk.router).await), (400, "invalid_client"));
    }
}
