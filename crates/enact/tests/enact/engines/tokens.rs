//! Tests the token store, and how a request is authenticated.

use std::time::Duration;

use axum::body::Body;
use enact::{Caller, Grants, NewToken, Write};
use serde_json::json;

use super::desk::*;
use crate::action;
use crate::requests::{TestRequest, post, rpc};

fn list_notes() -> TestRequest {
    post("/teams/acme/actions/list-notes")
}

async fn statuses(desk: &Running, token: &str) -> [u16; 2] {
    let over_mcp = rpc("/mcp", "tools/list", json!({})).bearer(token).to(&desk.router).await;
    [list_notes().bearer(token).to(&desk.router).await.status, over_mcp.status]
}

#[tokio::test]
async fn a_token_is_stored_only_as_a_hash() {
    let desk = start().await;
    let secret = desk.token(&EDITOR, Grants::all()).await;
    let text = desk.stored_text("enact_tokens").await;
    assert!(text.len() > 100 && !text.contains(&secret[6..26]), "{text}");
    for stored in text.split_whitespace() {
        assert_eq!(statuses(&desk, &format!("enact_{stored}")).await, [401, 401]);
    }
}

#[tokio::test]
async fn a_token_stops_at_the_next_call_once_it_is_revoked_or_expired_or_its_user_is_gone() {
    let desk = start().await;
    let (tokens, hour) = (desk.actions().tokens(), Duration::from_secs(3600));
    let new = || NewToken::new(every_ability());
    let (revoked, token) = desk.issue(EDITOR, new()).await;
    let (expiring, _) = desk.issue(EDITOR, new().expires_in(hour)).await;
    let (orphaned, _) = desk.issue(VIEWER, new()).await;

    assert!(!tokens.revoke(VIEWER.id, token.id()).await.unwrap());
    assert_eq!(statuses(&desk, &revoked).await, [200, 200]);
    assert!(tokens.revoke(EDITOR.id, token.id()).await.unwrap());
    assert_eq!(statuses(&desk, &revoked).await, [401, 401]);

    assert_eq!(statuses(&desk, &expiring).await, [200, 200]);
    desk.advance(hour);
    assert_eq!(statuses(&desk, &expiring).await, [401, 401]);

    assert_eq!(statuses(&desk, &orphaned).await, [200, 200]);
    desk.execute("delete from users where id = 2").await;
    assert_eq!(statuses(&desk, &orphaned).await, [401, 401]);
}

#[tokio::test]
async fn a_slow_body_cannot_outlast_a_revocation() {
    let desk = start().await;
    let tokens = desk.actions().tokens();
    let (secret, token) = desk.issue(EDITOR, NewToken::new(Grants::all())).await;
    let body = Body::from_stream(futures_util::stream::once(async move {
        tokens.revoke(EDITOR.id, token.id()).await.unwrap();
        Ok::<_, std::io::Error>("words=late")
    }));
    let request = post("/teams/acme/actions/add-note").bearer(&secret).form(body);
    assert_eq!(request.to(&desk.router).await.status, 401);
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_tokens_last_use_is_recorded() {
    let desk = start().await;
    let secret = desk.token(&EDITOR, Grants::all()).await;
    let last_use =
        async || desk.actions().tokens().list(EDITOR.id).await.unwrap()[0].last_used_at();
    assert_eq!(last_use().await, None);
    statuses(&desk, &secret).await;
    desk.actions().finish().await;
    assert!(last_use().await.is_some());
}

#[tokio::test]
async fn a_request_with_a_bearer_token_never_falls_back_to_its_cookie() {
    let desk = start().await;
    let no_abilities = desk.token(&EDITOR, Grants::of([])).await;
    for (token, status) in [("enact_unknown", 401), ("other", 401), ("", 401), (&no_abilities, 404)]
    {
        let request = desk.signed_in(EDITOR, list_notes()).bearer(token);
        assert_eq!(request.to(&desk.router).await.status, status, "{token}");
    }
}

#[tokio::test]
async fn a_credential_of_the_apps_own_has_only_the_grants_that_the_app_reads() {
    let desk = start().await;
    for (key, action, status) in
        [("reader", "list-notes", 200), ("reader", "add-note", 404), ("other", "list-notes", 401)]
    {
        let request = post(&format!("/teams/acme/actions/{action}")).header("x-api-key", key);
        assert_eq!(request.to(&desk.router).await.status, status);
    }
}

#[tokio::test]
async fn a_call_that_a_token_or_a_model_made_cannot_mint_a_token() {
    let desk = start().await;
    let mint = || {
        action!(Write, |cx| {
            let inner = action!(Write, |cx| {
                cx.tokens().create(cx.user()?, NewToken::new(every_ability())).await?;
            });
            cx.run_as(editor(), inner).await?;
        })
    };
    let by_token = Caller::token(EDITOR, Grants::all()).in_tenant(ACME);
    assert_eq!(desk.actions().run(by_token, mint()).await.unwrap_err().code(), "denied");
    let by_model = desk.in_toolset("default", editor()).call("write", mint().input()).await;
    assert_eq!(by_model.error().code(), "denied");
    desk.run(mint()).await.unwrap();
    assert_eq!(desk.actions().tokens().list(EDITOR.id).await.unwrap().len(), 1);
}
