//! Tests how the consent page names the signed-in account, and the ways forward that its error pages
//! offer.

use std::time::Duration;

use enact::http::Http;
use enact::mcp::{Mcp, OAuth};
use url::form_urlencoded;

use crate::connector::*;
use crate::desk::*;
use crate::requests::{TestResponse, get};

const SWITCH: &str = "Use another account";
const RESTART: &str = "Start again";
const CANCEL: &str = "Cancel and return to the app";

async fn with_a_switch_page() -> Running {
    with_mcp(Mcp::new().oauth(OAuth::new().switch_account_page("/login?switch"))).await
}

/// Returns the URL of the link that has this text.
fn link(page: &TestResponse, text: &str) -> Option<String> {
    let (before, _) = page.text.split_once(&format!(r#"">{text}</a>"#))?;
    Some(before.rsplit_once(r#"href=""#)?.1.replace("&#38;", "&"))
}

fn names(page: &TestResponse, user: User) -> bool {
    page.text.contains(&format!("Signed in as <bdi>&#60;i&#62;user {}</bdi>", user.id))
}

/// Opens `path` as `user`, and asserts that it is a consent page with which they can connect.
async fn assert_connects(client: &Connector<'_>, user: User, path: &str) {
    let desk = client.desk;
    let client = Connector { user, ..Connector::known_as(desk, &client.id) };

    let page = desk.signed_in(user, get(path)).to(&desk.router).await;
    let allowed = sent_back(&client.press(&page, "allow").await);

    assert_eq!(allowed["state"], "a b&c");
    assert!(opens(desk, &pair_of(client.exchange(&allowed["code"], &[]).await)).await);
}

fn next_of(switch_url: &str) -> String {
    let query = switch_url.strip_prefix("/login?switch&").unwrap();
    let [(name, next)] = &form_urlencoded::parse(query.as_bytes()).collect::<Vec<_>>()[..] else {
        panic!("{switch_url}");
    };
    assert_eq!(name, "next");
    next.to_string()
}

#[tokio::test]
async fn the_page_names_the_account_and_switching_leads_back_to_the_same_request() {
    let desk = with_a_switch_page().await;
    let client = Connector::register(&desk).await;

    let page = client.ask(&[]).await;
    assert!(names(&page, EDITOR), "{page:?}");

    assert_connects(&client, VIEWER, &next_of(&link(&page, SWITCH).unwrap())).await;
}

#[tokio::test]
async fn an_app_without_a_label_or_a_switch_page_shows_neither() {
    let desk = with_oauth().await;
    let client = Connector { user: OUTSIDER, ..Connector::register(&desk).await };

    let page = client.ask(&[("resource", "http://localhost/mcp/t/initech")]).await;
    assert!(page.status == 200 && !page.text.contains(r#"class="account""#), "{page:?}");
}

#[tokio::test]
async fn a_switch_page_on_another_host_stops_start_up() {
    let builder = crate::input::builder()
        .http(Http::new().sign_in_page("/login"))
        .mcp(Mcp::new().oauth(OAuth::new().switch_account_page("//other.test/login")));

    let error = builder.build().unwrap_err().to_string();
    assert!(error.contains("switch_account_page"), "{error}");
}

#[tokio::test]
async fn a_page_that_was_shown_to_another_user_is_refused_and_can_be_started_again() {
    let desk = with_a_switch_page().await;
    let client = Connector::register(&desk).await;
    let page = client.ask(&[]).await;
    let allowing = || client.pressing(&page, &[("decision", "allow")]);

    // The first request fails the CSRF check, and the second has the viewer's own CSRF token.
    for request in [allowing().header("cookie", "user=2"), desk.signed_in(VIEWER, allowing())] {
        let refused = request.to(&desk.router).await;
        assert!(refused.text.contains("opened for another account"), "{refused:?}");
        assert!(names(&refused, VIEWER) && link(&refused, SWITCH).is_some());
        assert!(desk.actions().connections().list(EDITOR.id).await.unwrap().is_empty());

        assert_connects(&client, VIEWER, &link(&refused, RESTART).unwrap()).await;
    }
}

#[tokio::test]
async fn an_answer_after_signing_out_or_after_the_page_expired_can_be_started_again() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let page = client.ask(&[]).await;

    let signed_out = client.pressing(&page, &[("decision", "allow")]).without("cookie");
    let signed_out = signed_out.to(&desk.router).await;
    assert!(signed_out.status == 401 && signed_out.text.contains("no longer signed in"));

    desk.advance(Duration::from_mins(30));
    let expired = client.press(&page, "allow").await;
    assert!(expired.status == 400 && link(&expired, CANCEL).is_some());

    for refused in [signed_out, expired] {
        assert_connects(&client, EDITOR, &link(&refused, RESTART).unwrap()).await;
    }
}

#[tokio::test]
async fn a_user_who_is_not_in_the_tenant_can_switch_accounts_or_return_to_the_client() {
    let desk = with_a_switch_page().await;
    let client = Connector { user: VIEWER, ..Connector::register(&desk).await };

    let refused = client.ask(&[("resource", "http://localhost/mcp/t/globex")]).await;
    assert!(refused.status == 404 && refused.text.contains("no access") && names(&refused, VIEWER));
    assert_eq!(link(&refused, RESTART), None);

    let denial = "?error=access_denied&state=a+b%26c&iss=http%3A%2F%2Flocalhost";
    assert_eq!(link(&refused, CANCEL), Some(format!("{REDIRECT}{denial}")));

    let next = next_of(&link(&refused, SWITCH).unwrap());
    assert_eq!(desk.signed_in(EDITOR, get(&next)).to(&desk.router).await.status, 200);
}

#[tokio::test]
async fn an_error_page_links_to_the_app_and_never_to_a_redirect_that_is_not_registered() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;

    for change in [("redirect_uri", "https://other.test/"), ("client_id", "unknown")] {
        let refused = client.ask(&[change]).await;
        assert_eq!(link(&refused, "Go to Desk").as_deref(), Some("/"));
        assert_eq!(refused.text.matches("<a ").count(), 1, "{refused:?}");
    }
}
