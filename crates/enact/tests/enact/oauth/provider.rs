//! Tests tokens that an outside identity provider has issued.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::{Json, Router};
use enact::mcp::Mcp;
use enact::{Caller, Cx, Read};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use crate::connector::*;
use crate::desk::*;
use crate::open_action;
use crate::requests::{get, post, rpc};

pub(super) const ISSUER: &str = "https://id.test";

pub(super) struct Key(&'static str, Algorithm, EncodingKey);

#[derive(Default)]
struct Published {
    keys: Value,
    fetches: u32,
}

impl Key {
    pub(super) fn new(id: &'static str) -> Self {
        use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        Self(id, Algorithm::ES256, EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref()))
    }

    pub(super) fn published(&self) -> Value {
        let mut jwk = json!(Jwk::from_encoding_key(&self.2, self.1).unwrap());
        jwk["kid"] = self.0.into();
        jwk
    }

    /// Signs a token with these changes to the default claims. A null value removes the claim.
    pub(super) fn sign(&self, changes: Value) -> String {
        let mut claims = json!({
            "iss": ISSUER, "aud": "http://localhost/mcp/t/acme", "sub": "1", "exp": 99_999_999_999_u64, "scope": "openid actions:read",
        });
        let all = claims.as_object_mut().unwrap();
        all.extend(changes.as_object().unwrap().clone());
        all.retain(|_, claim| !claim.is_null());
        let mut header = Header::new(self.1);
        header.kid = Some(self.0.into());
        jsonwebtoken::encode(&header, &claims, &self.2).unwrap()
    }
}

async fn with_a_provider(keys: Value) -> (Running, Arc<Mutex<Published>>) {
    let published = Arc::new(Mutex::new(Published { keys, fetches: 0 }));
    let served = published.clone();
    let serve = async move || {
        let mut served = served.lock().unwrap();
        served.fetches += 1;
        Json(json!({ "keys": served.keys }))
    };
    let origin = super::mock(Router::new().fallback(serve)).await;
    (with_mcp(Mcp::new().identity_provider(ISSUER, &format!("{origin}/keys"))).await, published)
}

/// Say whether the person's other team can be read from here.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Peek;

open_action! {
    Peek: Read => String, |action| action.expose_mcp(),
    async fn handle(self, cx: &Cx<Desk>) -> enact::Result<String> {
        let peeked = cx.run_as(Caller::session(EDITOR).in_tenant(GLOBEX), ListNotes).await;
        Ok(peeked.map_or_else(|error| error.code().to_owned(), |_| "read".to_owned()))
    }
}

#[tokio::test]
async fn a_providers_token_is_bound_to_the_tenant_of_its_audience() {
    let key = Key::new("a");
    let keys = Json(json!({ "keys": [key.published()] }));
    let origin = super::mock(Router::new().fallback(async move || keys)).await;
    let mcp = Mcp::new().identity_provider(ISSUER, &origin);
    let desk = start_with(move |builder| builder.mcp(mcp.clone()).add::<Peek>()).await;
    let call = rpc(ACMES, "tools/call", json!({ "name": "peek" })).bearer(&key.sign(json!({})));
    let reply = call.to(&desk.router).await.json["result"].to_string();
    assert!(reply.contains("not-found"), "{reply}");

    let for_no_team = key.sign(json!({ "aud": "http://localhost/mcp/t/nowhere" }));
    assert_eq!(tools(&desk, "/mcp/t/nowhere", &for_no_team).await, (200, String::new()));
}

#[tokio::test]
async fn a_providers_token_needs_its_signature_its_issuer_and_this_url_as_its_audience() {
    let (key, shared) = (
        Key::new("a"),
        Key("shared", Algorithm::HS256, EncodingKey::from_secret(&[7; 32]).unwrap()),
    );
    let encrypting = Key::new("encrypting");
    let mut keys =
        json!([encrypting.published(), { "kty": "new" }, shared.published(), key.published()]);
    keys[0]["use"] = "enc".into();
    let (desk, _) = with_a_provider(keys).await;
    let document = get("/.well-known/oauth-protected-resource/mcp/t/acme").to(&desk.router).await;
    assert_eq!(document.json["authorization_servers"], json!([ISSUER]));
    assert_eq!(post("/oauth/register").to(&desk.router).await.status, 404);

    for (changes, listed) in [
        (json!({}), "list-notes read"),
        (
            json!({ "aud": ["other", "http://localhost/mcp/t/acme"], "scope": null, "scp": ["actions:write"] }),
            "add-note write",
        ),
        (json!({ "scope": "* openid actions:destructive" }), ""),
    ] {
        assert_eq!(tools(&desk, ACMES, &key.sign(changes)).await, (200, listed.into()));
    }
    let wrong = [
        json!({ "iss": null }),
        json!({ "iss": "https://other.test" }),
        json!({ "aud": null }),
        json!({ "aud": [] }),
        json!({ "aud": "http://localhost/mcp/t/acme2" }),
        json!({ "aud": "http://localhost" }),
        json!({ "exp": null }),
        json!({ "exp": 1 }),
        json!({ "nbf": 99_999_999_000_u64 }),
        json!({ "sub": null }),
        json!({ "sub": "99" }),
    ];
    let unsigned =
        format!("eyJhbGciOiJub25lIn0.{}.", key.sign(json!({})).split('.').nth(1).unwrap());
    let forged = [Key::new("a"), shared, encrypting].map(|other| other.sign(json!({})));
    let signed = wrong.map(|changes| key.sign(changes));
    for token in signed.into_iter().chain(forged).chain([unsigned]) {
        assert_eq!(tools(&desk, ACMES, &token).await.0, 401, "{token}");
    }
    let route = post("/teams/acme/actions/list-notes").bearer(&key.sign(json!({})));
    assert_eq!(route.to(&desk.router).await.status, 401);
}

#[tokio::test]
async fn an_app_can_name_further_audiences_and_a_prefix_for_its_scopes() {
    let key = Key::new("a");
    let keys = Json(json!({ "keys": [key.published()] }));
    let origin = super::mock(Router::new().fallback(async move || keys)).await;
    let mcp = Mcp::new()
        .audience("an-app-id")
        .identity_provider(ISSUER, &origin)
        .audience("api://an-app-id")
        .scope_prefix("api://an-app-id/");
    let desk = start_with(move |builder| builder.mcp(mcp.clone()).add::<Peek>()).await;

    for (audience, status) in [
        (json!("an-app-id"), 200),
        (json!("api://an-app-id"), 200),
        (json!("http://localhost/mcp/t/acme"), 200),
        (json!("http://localhost/mcp/t/acme/"), 200),
        (json!("another-app-id"), 401),
        (json!("http://localhost/mcp/t/globex"), 401),
        (json!(null), 401),
    ] {
        let token = key.sign(json!({ "aud": audience }));
        assert_eq!(tools(&desk, ACMES, &token).await.0, status, "{audience}");
    }

    // The token names no tenant, but each call is limited to the tenant in its URL, and the user
    // must be a member of that tenant.
    let token = key.sign(json!({ "aud": "an-app-id", "scope": null, "scp": "actions:read" }));
    let peek = rpc(ACMES, "tools/call", json!({ "name": "peek" })).bearer(&token);
    assert!(peek.to(&desk.router).await.tool_text().contains("not-found"));
    assert_eq!(tools(&desk, "/mcp/t/initech", &token).await, (200, String::new()));

    let scopes = ["api://an-app-id/actions:read", "api://an-app-id/actions:write"];
    let document = get("/.well-known/oauth-protected-resource/mcp/t/acme").to(&desk.router).await;
    assert_eq!(document.json["scopes_supported"], json!(scopes));
    let challenge = post(ACMES).to(&desk.router).await;
    assert!(challenge.header("www-authenticate").contains(&scopes.join(" ")));
}

#[tokio::test]
async fn the_providers_keys_are_followed_without_being_asked_for_by_every_token() {
    let (old, new) = (Key::new("old"), Key::new("new"));
    let (desk, published) = with_a_provider(json!([old.published()])).await;
    let status = async |key: &Key| tools(&desk, ACMES, &key.sign(json!({}))).await.0;
    assert_eq!([status(&old).await, status(&new).await, status(&new).await], [200, 401, 401]);
    assert_eq!(published.lock().unwrap().fetches, 1);

    published.lock().unwrap().keys = json!([new.published()]);
    desk.advance(Duration::from_secs(10));
    assert_eq!([status(&new).await, status(&old).await], [200, 401]);
    published.lock().unwrap().keys = json!("broken");
    desk.advance(Duration::from_mins(5));
    assert_eq!([status(&new).await, status(&new).await], [500, 500]);
}

#[tokio::test]
async fn a_client_that_disconnects_does_not_make_the_next_one_fetch_the_providers_keys_again() {
    let (asked, mut was_asked) = tokio::sync::mpsc::unbounded_channel();
    let slowly = async move || {
        asked.send(()).unwrap();
        tokio::time::sleep(Duration::from_millis(200)).await;
        Json(json!({ "keys": [] }))
    };
    let origin = super::mock(Router::new().fallback(slowly)).await;
    let desk = with_mcp(Mcp::new().identity_provider(ISSUER, &origin)).await;
    let token = Key::new("unknown").sign(json!({}));
    tokio::select! {
        biased;
        _ = was_asked.recv() => {}
        answer = tools(&desk, ACMES, &token) => panic!("{answer:?}"),
    }
    assert_eq!(tools(&desk, ACMES, &token).await.0, 401);
    assert!(was_asked.is_empty());
}
