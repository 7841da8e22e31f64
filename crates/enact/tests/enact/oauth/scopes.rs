//! Tests the scopes in an identity provider's tokens.

use axum::{Json, Router};
use enact::mcp::Mcp;
use serde_json::json;

use super::provider::{ISSUER, Key};
use crate::connector::*;
use crate::desk::*;
use crate::sqlite::engines::oauth_scopes::{assert_unknown_tool, call, challenge_for};
use crate::sqlite::engines::scopes::with_scopes;

/// Returns a provider's key, and settings that trust it.
async fn provider() -> (Key, Mcp) {
    let key = Key::new("a");
    let keys = Json(json!({ "keys": [key.published()] }));
    let origin = super::mock(Router::new().fallback(async move || keys)).await;
    (key, Mcp::new().identity_provider(ISSUER, &origin))
}

#[tokio::test]
async fn a_providers_token_can_name_scopes_and_actions_only_in_an_app_that_has_scopes() {
    let (key, mcp) = provider().await;
    let token = key.sign(json!({ "scope": "openid notes:read action:add-note other:write" }));

    let without_scopes = with_mcp(mcp.clone()).await;
    assert_eq!(tools(&without_scopes, ACMES, &token).await, (200, String::new()));

    let desk = start_with(move |builder| with_scopes(builder).mcp(mcp.clone())).await;
    assert_eq!(tools(&desk, ACMES, &token).await.1, "add-note count-notes");
}

#[tokio::test]
async fn a_providers_client_is_told_the_scope_with_its_prefix_and_only_in_its_own_tenants() {
    let (key, mcp) = provider().await;
    let mcp = mcp.audience("app").scope_prefix("api://app/");
    let desk = start_with(move |builder| with_scopes(builder).mcp(mcp.clone())).await;
    let token = key.sign(json!({ "aud": "app", "scope": "openid other:write notes:read" }));

    let refused = call(&desk, ACMES, "pin-note", &token).await;
    let challenge = challenge_for("api://app/notes:read api://app/pins:write");
    assert_eq!((refused.status, refused.header("www-authenticate")), (403, &*challenge));

    for path in ["/mcp/t/initech", "/mcp/t/nowhere"] {
        assert_unknown_tool(&call(&desk, path, "pin-note", &token).await);
    }
}
