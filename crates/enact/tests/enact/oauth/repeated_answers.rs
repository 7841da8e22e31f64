//! Tests what a browser gets when it answers one consent page twice. The test of simultaneous
//! answers is in `engines/connections.rs`.

use std::time::Duration;

use crate::connector::*;
use crate::desk::*;
use crate::requests::TestResponse;

#[track_caller]
fn assert_says_connected(page: &TestResponse) {
    assert_eq!((page.status, page.header("location")), (400, ""));
    assert!(page.text.contains("<h1>This app is already connected</h1>"), "{page:?}");
    assert!(!page.text.contains("enact_code"));
}

#[tokio::test]
async fn a_replayed_approval_gets_no_code_once_its_code_is_used_and_leaves_the_connection_alone() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let page = client.ask(&[]).await;

    let allowed = client.press(&page, "allow").await;
    let pair = pair_of(client.exchange(&sent_back(&allowed)["code"], &[]).await);

    assert_says_connected(&client.press(&page, "allow").await);
    desk.advance(Duration::from_mins(30));
    assert_says_connected(&client.press(&page, "allow").await);
    assert!(opens(&desk, &pair).await);
}

#[tokio::test]
async fn a_replayed_approval_does_not_bring_back_a_connection_that_has_ended() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let connections = desk.actions().connections();

    for ending in ["revoked", "expired"] {
        let page = client.ask(&[]).await;
        client.press(&page, "allow").await;

        let id = connections.list(EDITOR.id).await.unwrap()[0].id();
        match ending {
            "revoked" => assert!(connections.revoke(EDITOR.id, id).await.unwrap()),
            _ => desk.advance(Duration::from_mins(5)),
        }

        let replayed = client.press(&page, "allow").await;
        assert!(replayed.status == 400 && replayed.text.contains("already been answered"));
        assert!(connections.list(EDITOR.id).await.unwrap().is_empty(), "{ending}");
    }
}

#[tokio::test]
async fn only_the_same_answer_from_the_same_user_gets_the_code_again() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let page = client.ask(&[("resource", "")]).await;
    let choosing = |team: &str| {
        let resource = format!("http://localhost/mcp/t/{team}");
        client.pressing(&page, &[("decision", "allow"), ("resource", &resource)])
    };
    let allowed = sent_back(&choosing("acme").to(&desk.router).await);

    for other_team in ["globex", "nobody"] {
        assert_says_connected(&choosing(other_team).to(&desk.router).await);
    }
    assert_says_connected(&client.press(&page, "deny").await);
    let by_another = desk.signed_in(VIEWER, choosing("acme")).to(&desk.router).await;
    assert_eq!((by_another.status, by_another.header("location")), (400, ""));

    assert_eq!(sent_back(&choosing("acme").to(&desk.router).await), allowed);
    assert!(opens(&desk, &pair_of(client.exchange(&allowed["code"], &[]).await)).await);
}

#[tokio::test]
async fn a_double_click_on_deny_returns_to_the_client_and_the_page_stays_denied() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let page = client.ask(&[]).await;

    for _ in 0..2 {
        assert_eq!(sent_back(&client.press(&page, "deny").await)["error"], "access_denied");
    }

    assert_eq!(client.press(&page, "allow").await.status, 400);
    assert!(desk.actions().connections().list(EDITOR.id).await.unwrap().is_empty());
}
