//! Tests harmless variations in what real clients send to the OAuth endpoints.

use serde_json::json;

use crate::connector::*;
use crate::requests::{get, post};

const BOTH: &str = "actions:read actions:write";

#[tokio::test]
async fn scopes_that_are_not_enacts_count_as_no_scope_and_never_widen_a_request() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;

    for (scope, granted) in [
        ("openid email profile", BOTH),
        ("mcp:tools claudeai https://graph.test/.default", BOTH),
        (" ", BOTH),
        ("openid actions:read", "actions:read"),
        ("openid,actions:read", "actions:read"),
        ("openid+actions:read", "actions:read"),
        ("openid;\tACTIONS:READ", "actions:read"),
        ("openid%20actions%3Aread", "actions:read"),
        (r#"["actions:write"]"#, "actions:write"),
        ("actions:write, actions:read actions:read", BOTH),
    ] {
        let code = client.code(&[("scope", scope)]).await;
        let tokens = client.exchange(&code, &[("scope", scope)]).await;
        assert_eq!(tokens.json["scope"], granted, "{scope}");

        let refreshed = client.refresh(&pair_of(tokens), &[("scope", scope)]).await;
        assert_eq!(refreshed.json["scope"], granted, "{scope}");
    }

    let misspelled = client.ask(&[("scope", "openid actions:raed")]).await;
    assert_eq!(sent_back(&misspelled)["error"], "invalid_scope");
}

#[tokio::test]
async fn a_token_request_in_ascii_can_have_any_ascii_compatible_label() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;

    for content_type in [
        "application/x-www-form-urlencoded; charset=ISO-8859-1",
        "Application/X-WWW-Form-URLEncoded ;Charset=\"windows-1252\"",
        "application/x-www-form-urlencoded;charset=UTF-8;",
    ] {
        let request = client.exchanging(&client.code(&[]).await, &[]);
        let tokens = request.header("content-type", content_type).to(&desk.router).await;
        assert!(opens(&desk, &pair_of(tokens)).await, "{content_type}");
    }

    for (name, status) in [("Helper", 201), ("Hélper", 400)] {
        let request = registration(json!({ "client_name": name, "redirect_uris": [REDIRECT] }));
        let request = request.header("content-type", "application/json; charset=ISO-8859-1");
        let answer = request.to(&desk.router).await;
        assert_eq!((answer.status, answer.text.contains("not ASCII")), (status, status == 400));
    }
}

#[tokio::test]
async fn every_oauth_path_can_end_in_a_slash() {
    let desk = with_oauth().await;
    for path in [
        "/.well-known/oauth-authorization-server",
        "/.well-known/oauth-protected-resource",
        "/.well-known/oauth-protected-resource/mcp/t/acme",
    ] {
        let plain = get(path).to(&desk.router).await;
        assert_eq!(plain.status, 200);
        assert_eq!(get(&format!("{path}/")).to(&desk.router).await.visible(), plain.visible());
    }

    let request = registration(json!({ "redirect_uris": [REDIRECT] })).with_a_trailing_slash();
    let registered = request.to(&desk.router).await.json;
    let client = Connector::known_as(&desk, registered["client_id"].as_str().unwrap());

    let request = desk.signed_in(client.user, client.authorization(&[]).with_a_trailing_slash());
    let page = request.to(&desk.router).await;
    let allowed = client.form(&page, "allow").with_a_trailing_slash().to(&desk.router).await;
    let request = client.exchanging(&sent_back(&allowed)["code"], &[]).with_a_trailing_slash();
    let pair = pair_of(request.to(&desk.router).await);
    assert_eq!(tools(&desk, "/mcp/t/acme/", &pair.access).await.0, 200);

    let form = format!("client_id={}&token={}", client.id, pair.access);
    assert_eq!(post("/oauth/revoke/").form(form).to(&desk.router).await.status, 200);
    assert!(!opens(&desk, &pair).await);
}

#[tokio::test]
async fn registration_ignores_metadata_that_is_empty_or_that_enact_does_not_use() {
    let desk = with_oauth().await;
    for mut metadata in [
        json!({ "grant_types": ["authorization_code", "urn:ietf:params:oauth:grant-type:device_code"] }),
        json!({ "grant_types": [], "response_types": [], "client_name": "", "scope": "" }),
        json!({ "grant_types": null, "response_types": null, "client_uri": null, "jwks": null }),
        json!({ "grant_types": "authorization_code refresh_token", "response_types": "" }),
        json!({ "response_types": ["code", "token", null], "scope": "openid", "contacts": [] }),
    ] {
        metadata["redirect_uris"] = json!([REDIRECT]);
        let client = Connector::register_as(&desk, metadata).await;
        assert!(opens(&desk, &client.connect(&[]).await).await);
    }
}

#[tokio::test]
async fn a_parameter_can_be_empty_or_repeated_with_the_same_value() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let resource = ("resource", "http://localhost/mcp/t/acme");
    let padded = format!("{CHALLENGE}=");

    let asking =
        [resource, resource, ("code_challenge", &padded), ("code_challenge_method", "s256")];
    let pair = client.connect(&asking).await;

    let form = format!(
        "grant_type=refresh_token&refresh_token={}&client_id={}&client_secret=&scope=&resource&&",
        pair.refresh, client.id
    );
    assert_eq!(post("/oauth/token").form(form).to(&desk.router).await.json["scope"], BOTH);
}

#[tokio::test]
async fn a_loopback_redirect_can_differ_in_its_hosts_case_and_in_an_empty_path() {
    let desk = with_oauth().await;
    let metadata = json!({ "redirect_uris": ["http://localhost:33418"] });
    let client = Connector::register_as(&desk, metadata).await;

    for (uri, status) in [
        ("http://localhost:33418/", 200),
        ("http://LocalHost:50000", 200),
        ("http://localhost:33418//", 400),
        ("http://localhost:33418/?a", 400),
    ] {
        assert_eq!(client.ask(&[("redirect_uri", uri)]).await.status, status, "{uri}");
    }
}

#[tokio::test]
async fn the_token_request_can_have_the_redirect_as_a_url_library_writes_it() {
    let desk = with_oauth().await;
    let registered = registration(json!({ "redirect_uris": ["http://127.0.0.1:9"] }));
    let registered = registered.to(&desk.router).await;
    let id = registered.json["client_id"].as_str().unwrap();

    let client = Connector::register(&desk).await;
    let page = client.ask(&[("client_id", id), ("redirect_uri", "http://127.0.0.1:9")]).await;
    let allowed = client.form(&page, "allow").to(&desk.router).await;
    let location = reqwest::Url::parse(allowed.header("location")).unwrap();
    let (_, code) = location.query_pairs().find(|(name, _)| name == "code").unwrap();

    for (redirect, status) in [("http://127.0.0.1:10/", 400), ("http://127.0.0.1:9/", 200)] {
        let tokens = client.exchange(&code, &[("client_id", id), ("redirect_uri", redirect)]).await;
        assert_eq!(tokens.status, status, "{tokens:?}");
    }
}
