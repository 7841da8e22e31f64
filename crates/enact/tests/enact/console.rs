//! Tests the development console, which can act as any user.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use enact::Environment;

use crate::desk::*;
use crate::requests::{TestRequest, get, post};

fn from(peer: &str, request: TestRequest) -> TestRequest {
    request.extension(ConnectInfo(peer.parse::<SocketAddr>().unwrap()))
}

fn adding() -> TestRequest {
    post("/_enact")
        .form("as=1&tenant=acme&door=mcp&effect=write&action=add-note&input={\"words\":\"<i>\"}")
}

#[tokio::test]
async fn the_console_is_not_served_in_production() {
    let desk = start_with(|builder| builder.environment(Environment::Production)).await;
    for request in [get("/_enact"), adding()] {
        assert_eq!(from("127.0.0.1:1", request).to(&desk.actions().console()).await.status, 404);
    }
}

#[tokio::test]
async fn the_console_accepts_requests_only_from_this_machine_and_its_own_page() {
    let desk = start().await;
    let (console, local) = (desk.actions().console(), |request| from("127.0.0.1:1", request));
    for refused in [
        adding(),
        from("192.0.2.1:1", adding()),
        local(adding()).header("x-forwarded-for", "192.0.2.1"),
        local(adding()).header("host", "rebound.test"),
        local(get("/_enact")).header("host", "localhost.rebound.test"),
        local(adding()).header("origin", "http://other.test"),
        local(adding()).header("origin", "http://localhost:8080"),
        local(adding()).header("origin", "null"),
        local(adding()).header("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(refused.to(&console).await.status, 403);
    }
    let linked =
        get("/_enact?as=1&tenant=acme&action=add-note&input=%7B%22words%22:%22linked%22%7D");
    assert_eq!(local(linked).to(&console).await.status, 200);
    desk.assert_notes([]).await;

    let page = from("[::1]:1", adding()).header("origin", "http://localhost").to(&console).await;
    assert!(page.text.contains(">Done.</pre>") && !page.text.contains("<i>"), "{}", page.text);
    assert!(page.header("content-security-policy").contains("frame-ancestors 'none'"));
    desk.assert_notes(["<i>"]).await;
}

#[tokio::test]
async fn the_console_shows_a_users_tools_and_why_an_action_is_not_exposed_on_a_surface() {
    let desk = start().await;
    for (query, words) in [
        ("", "Closed: it is Destructive"),
        ("", "actions.exposure.json does not exist"),
        ("as=1&tenant=acme", "Tools offered: 4"),
        ("as=2&tenant=acme", "Tools offered: 3"),
        ("as=1&tenant=acme&door=toolset:default&effect=read", "Tools offered: 2"),
        ("as=1&tenant=acme&door=http&effect=destructive", "Tools offered: 1"),
        ("as=3&tenant=acme", "Tools offered: 0"),
        ("as=9", "There is no person"),
    ] {
        let page = from("127.0.0.1:1", get(&format!("/_enact?{query}")))
            .to(&desk.actions().console())
            .await;
        assert!(
            page.text.to_lowercase().contains(&words.to_lowercase()),
            "{words} in {}",
            page.text
        );
    }
}
