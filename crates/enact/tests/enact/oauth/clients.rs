//! Tests how OAuth clients register, and which redirect URIs they may use.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect};
use axum::{Json, Router};
use enact::http::Http;
use enact::mcp::{Mcp, OAuth};
use serde_json::json;

use crate::connector::*;
use crate::desk::start_with;

#[tokio::test]
async fn a_redirect_is_registered_only_if_a_browser_can_safely_be_sent_there() {
    let desk = with_mcp(Mcp::new().oauth(OAuth::new().registrations(99))).await;
    let long = format!("https://client.test/{}", "a".repeat(500));
    let good = [
        REDIRECT,
        "http://localhost/cb",
        "http://[::1]:9/cb?a=b",
        "cursor://an.editor/cb",
        "com.example.app:/cb",
    ];
    let bad = [
        "http://client.test/cb",
        "http://localhost.client.test/",
        "http://localhost@client.test/",
        "app://@",
        "JavaScript:alert(1)",
        "data:text/html,x",
        "file:///etc",
        "https://client.test/#a",
        "https://client.test\\@other.test",
        "https://client.test\\.other.test/",
        "https://clïent.test/",
        "https://client.test/a b",
        "java\tscript:x",
        "https:client.test",
        "/cb",
        "",
        &long,
    ];
    for (uris, expected) in [(&good[..], (201, "")), (&bad, (400, "invalid_redirect_uri"))] {
        for uri in uris {
            let answer =
                registration(json!({ "redirect_uris": [REDIRECT, uri] })).to(&desk.router).await;
            assert_eq!(error_of(&answer), expected, "{uri}");
        }
    }
}

#[tokio::test]
async fn registration_makes_a_public_client_with_two_grants_or_gives_the_rfcs_error() {
    let desk = with_oauth().await;
    let greedy = json!({
        "redirect_uris": [REDIRECT], "logo_uri": 7,
        "grant_types": ["authorization_code", "client_credentials"], "client_name": null,
    });
    let registered = registration(greedy).to(&desk.router).await.json;
    assert_eq!(registered["token_endpoint_auth_method"], "none");
    assert_eq!(registered["grant_types"], json!(["authorization_code", "refresh_token"]));
    let as_text = registration(json!({ "redirect_uris": [REDIRECT] })).without("content-type");
    assert_eq!(error_of(&as_text.to(&desk.router).await), (400, "invalid_client_metadata"));
    let wordy = json!({ "redirect_uris": [REDIRECT], "client_name": "a".repeat(999) });
    let registered = registration(wordy).to(&desk.router).await.json;
    assert!(registered["client_name"].as_str().unwrap().chars().count() == 80, "{registered}");
    for (metadata, error) in [
        (json!({}), "invalid_redirect_uri"),
        (json!({ "redirect_uris": vec![REDIRECT; 100] }), "invalid_redirect_uri"),
        (json!({ "redirect_uris": REDIRECT }), "invalid_client_metadata"),
        (json!([null, null, [REDIRECT], null, null, null, null]), "invalid_client_metadata"),
        (
            json!({ "redirect_uris": [REDIRECT], "grant_types": ["password"] }),
            "invalid_client_metadata",
        ),
        (
            json!({ "redirect_uris": [REDIRECT], "response_types": ["token"] }),
            "invalid_client_metadata",
        ),
        (
            json!({ "redirect_uris": [REDIRECT], "client_name": "a".repeat(20_000) }),
            "invalid_client_metadata",
        ),
    ] {
        assert_eq!(error_of(&registration(metadata).to(&desk.router).await), (400, error));
    }
}

#[tokio::test]
async fn registration_has_a_rate_limit_for_each_address_and_one_for_all() {
    let desk = with_mcp(Mcp::new().oauth(OAuth::new().registrations(1))).await;
    let from = async |peer: &str| {
        let request = registration(json!({ "redirect_uris": [REDIRECT] }));
        request
            .extension(ConnectInfo(peer.parse::<SocketAddr>().unwrap()))
            .to(&desk.router)
            .await
            .status
    };
    assert_eq!([from("[2001:db8::1]:1").await, from("[2001:db8::2]:2").await], [201, 429]);
    for host in 2..=11 {
        assert_eq!(from(&format!("192.0.2.{host}:1")).await, if host <= 10 { 201 } else { 429 });
    }
    desk.advance(Duration::from_mins(1));
    assert_eq!(from("192.0.2.11:1").await, 201);
}

#[tokio::test]
async fn a_proxys_header_gives_the_address_only_if_the_app_names_that_header() {
    let forwarded_for = [
        "192.0.2.1",
        "192.0.2.2",
        // A client can forge every address but the last.
        "198.51.100.9, 192.0.2.1",
        "192.0.2.2:4711",
        // These two count as the proxy's own address.
        "unknown",
        "",
    ];

    for (http, expected) in [
        (Http::new(), [201, 429, 429, 429, 429, 429]),
        (Http::new().client_address_header("X-Forwarded-For"), [201, 201, 429, 429, 201, 429]),
    ] {
        let http = http.sign_in_page("/login");
        let mcp = Mcp::new().oauth(OAuth::new().registrations(1));
        let desk = start_with(move |builder| builder.http(http.clone()).mcp(mcp.clone())).await;

        for (addresses, status) in forwarded_for.into_iter().zip(expected) {
            let request = registration(json!({ "redirect_uris": [REDIRECT] }))
                .extension(ConnectInfo(SocketAddr::from(([127, 0, 0, 1], 1))))
                .header("x-forwarded-for", addresses);
            assert_eq!(request.to(&desk.router).await.status, status, "{addresses}");
        }
    }
}

#[tokio::test]
async fn a_redirect_matches_exactly_except_for_the_port_of_a_loopback_address() {
    let desk = with_oauth().await;
    let client = Connector::register_as(
        &desk,
        json!({ "redirect_uris": ["http://localhost/callback", REDIRECT] }),
    )
    .await;
    let page = client.ask(&[("redirect_uri", "http://localhost:50111/callback")]).await;
    assert!(
        client
            .answer(&page, "allow")
            .await
            .header("location")
            .starts_with("http://localhost:50111/callback?code=")
    );
    for uri in [
        "http://localhost:50111/other",
        "http://127.0.0.1/callback",
        "http://localhost:1@client.test/callback",
        "http://localhost:1/callback?a",
        "https://client.test:8443/callback",
        "https://client.test/callback/",
        "https://client.test/x/../callback",
        "https://other.test/callback",
        "",
    ] {
        // An error is not redirected to such a URI either.
        for response_type in ["code", "token"] {
            let refused =
                client.ask(&[("redirect_uri", uri), ("response_type", response_type)]).await;
            assert_eq!((refused.status, refused.header("location")), (400, ""), "{uri}");
        }
    }
    for id in
        ["", "unknown", "a\0b", &client.id.to_uppercase(), "01900000-0000-7000-8000-000000000000"]
    {
        let refused = client.ask(&[("client_id", id)]).await;
        assert!(refused.status == 400 && refused.text.contains("not known here"), "{id}");
    }
}

#[tokio::test]
async fn with_an_allowlist_only_its_redirects_are_registered_or_followed() {
    let origin = documents().await;
    let oauth =
        OAuth::new().allow_redirect("http://localhost/cb").dangerously_fetch_from_loopback();
    let desk = with_mcp(Mcp::new().oauth(oauth)).await;
    let refused = registration(json!({ "redirect_uris": [REDIRECT] })).to(&desk.router).await;
    assert_eq!(error_of(&refused), (400, "invalid_redirect_uri"));
    let client = Connector::register_as(
        &desk,
        json!({ "redirect_uris": [REDIRECT, "http://localhost:7/cb"] }),
    )
    .await;
    assert_eq!(
        [client.ask(&[]).await.status, client.ask(&[("redirect_uri", "")]).await.status],
        [400, 200]
    );
    assert!(
        client
            .ask(&[("client_id", &format!("{origin}/good"))])
            .await
            .text
            .contains("not allowed here")
    );
}

async fn documents() -> String {
    let document = async |uri: Uri, headers: HeaderMap| {
        let name = &uri.path()[1..];
        let id = |name: &str| format!("http://{}/{name}", headers["host"].to_str().unwrap());
        let mut document = json!({ "client_id": id(name), "client_name": "Described", "redirect_uris": [REDIRECT] });
        match name {
            "moved" => return Redirect::temporary("/target").into_response(),
            "target" => document["client_id"] = id("moved").into(),
            "impostor" => document["client_id"] = id("good").into(),
            "large" => document["padding"] = "a".repeat(20_000).into(),
            "confidential" => {
                document["token_endpoint_auth_method"] = "private_key_jwt".into();
                document["token_endpoint_auth_methods_supported"] = json!(["private_key_jwt"]);
            }
            "either" => {
                document["token_endpoint_auth_method"] = "private_key_jwt".into();
                document["token_endpoint_auth_methods_supported"] =
                    json!(["private_key_jwt", "none"]);
            }
            "dotted" => document["client_id"] = id("x/../dotted").into(),
            "fragment" => document["client_id"] = id("fragment#a").into(),
            "name" => document["client_id"] = id(name).replace("//", "//a@").into(),
            "password" => document["client_id"] = id(name).replace("//", "//:a@").into(),
            "gone" => return (StatusCode::GONE, Json(document)).into_response(),
            "slow" => std::future::pending().await,
            _ => {}
        }
        Json(document).into_response()
    };
    super::mock(Router::new().fallback(document)).await
}

#[tokio::test]
async fn a_client_metadata_document_must_be_small_fast_and_at_its_own_url() {
    let origin = documents().await;
    let desk = with_mcp(Mcp::new().oauth(OAuth::new().dangerously_fetch_from_loopback())).await;
    let client = Connector::known_as(&desk, &format!("{origin}/good"));
    let page = client.ask(&[]).await.text;
    assert!(
        page.contains("<bdi>Described</bdi>") && page.contains("<bdi>127.0.0.1</bdi>"),
        "{page}"
    );
    assert!(opens(&desk, &client.connect(&[]).await).await);
    assert_eq!(client.ask(&[("redirect_uri", "https://other.test/")]).await.status, 400);
    assert_eq!(client.ask(&[("client_id", &format!("{origin}/either"))]).await.status, 200);
    let long = "a".repeat(1000);
    let unfit = ["moved", "impostor", "large", "confidential", "gone", "slow"];
    let not_plain = ["x/../dotted", "fragment#a", "", &long];
    let ids = unfit.iter().chain(&not_plain).map(|name| format!("{origin}/{name}"));
    let with_a_user =
        [origin.replace("//", "//a@") + "/name", origin.replace("//", "//:a@") + "/password"];
    for id in ids.chain(with_a_user) {
        assert_eq!(client.ask(&[("client_id", &id)]).await.status, 400, "{id}");
    }
}

#[tokio::test]
async fn no_document_is_fetched_from_a_private_address() {
    let (desk, listener) =
        (with_oauth().await, tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (port, connections) =
        (listener.local_addr().unwrap().port(), Arc::new(AtomicUsize::new(0)));
    let counted = connections.clone();
    tokio::spawn(async move {
        while let Ok(_connection) = listener.accept().await {
            counted.fetch_add(1, Ordering::SeqCst);
        }
    });
    for host in [
        "https://127.0.0.1",
        "https://localhost",
        "https://[::ffff:7f00:1]",
        "https://2130706433",
        "http://127.0.0.1",
    ] {
        let refused =
            Connector::known_as(&desk, &format!("{host}:{port}/client.json")).ask(&[]).await;
        assert_eq!((refused.status, connections.load(Ordering::SeqCst)), (400, 0), "{host}");
    }
}
