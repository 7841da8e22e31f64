//! Tests OAuth connections and their secrets: what each gives access to, how long it lasts, and
//! what revokes it.

use std::time::Duration;

use enact::Write;
use enact::mcp::{Mcp, OAuth};
use futures_util::future::join_all;
use serde_json::json;

use super::connector::*;
use super::desk::*;
use crate::action;
use crate::requests::{post, tool_call};

const GLOBEXS: Changes<'_> = &[("resource", "http://localhost/mcp/t/globex")];
const INVALID_GRANT: (u16, &str) = (400, "invalid_grant");

#[tokio::test]
async fn a_connections_token_works_only_at_its_url_and_with_its_scopes() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let code = client.code(&[("scope", "actions:read")]).await;
    let pair = pair_of(client.exchange(&code, &[]).await);
    assert_eq!(tools(&desk, ACMES, &pair.access).await, (200, "list-notes read".into()));
    for path in ["/mcp/t/globex", "/mcp/t/acme2", "/mcp"] {
        assert_eq!(tools(&desk, path, &pair.access).await.0, 401, "{path}");
    }
    for other in [&code, &pair.refresh, &pair.refresh.replace("refresh", "access")] {
        assert_eq!(tools(&desk, ACMES, other).await.0, 401);
    }
    let route = post("/teams/acme/actions/list-notes").bearer(&pair.access);
    assert_eq!(route.to(&desk.router).await.status, 401);

    let stored =
        desk.stored_text("enact_secrets").await + &desk.stored_text("enact_connections").await;
    for secret in [&code, &pair.access, &pair.refresh] {
        assert!(
            stored.contains("actions:read") && !stored.contains(secret.split('.').nth(1).unwrap())
        );
    }
    // The route key now names a different team, of which the user is also a member.
    desk.execute("update teams set slug = case id when 2 then 'acme' else 'old' end").await;
    assert_eq!(tools(&desk, ACMES, &pair.access).await, (200, String::new()));
    desk.execute("delete from users").await;
    assert_eq!(tools(&desk, ACMES, &pair.access).await.0, 401);
}

#[tokio::test]
async fn a_connection_made_while_its_url_had_no_tenant_reaches_no_tenant() {
    let desk = with_oauth().await;
    let pair = Connector::register(&desk).await.connect(&[]).await;
    desk.execute("update enact_connections set tenant_key = null").await;
    assert_eq!(tools(&desk, ACMES, &pair.access).await.0, 401);
}

#[tokio::test]
async fn a_refresh_removes_its_connections_expired_tokens() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let pair = client.connect(&[]).await;
    desk.advance(Duration::from_hours(1));
    pair_of(client.refresh(&pair, &[]).await);
    let left = sqlx::raw_sql("select 1 from enact_secrets where kind = 'access'");
    assert_eq!(left.fetch_all(desk.pool()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_code_works_once_and_a_second_use_revokes_what_it_gave() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let code = client.code(&[]).await;
    let pair = pair_of(client.exchange(&code, &[]).await);
    // Someone who has seen the code but lacks the verifier cannot revoke anything with it.
    let guess = client.exchange(&code, &[("code_verifier", &"a".repeat(43))]).await;
    assert_eq!((error_of(&guess), opens(&desk, &pair).await), (INVALID_GRANT, true));
    desk.advance(Duration::from_mins(30));
    let pair = pair_of(client.refresh(&pair, &[]).await);
    assert_eq!(error_of(&client.exchange(&code, &[]).await), INVALID_GRANT);
    assert!(!opens(&desk, &pair).await);
    assert_eq!(error_of(&client.refresh(&pair, &[]).await), INVALID_GRANT);
}

#[tokio::test(flavor = "multi_thread")]
async fn of_several_uses_of_a_code_or_of_a_page_at_once_only_one_counts() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let sorted = |answers: &[crate::requests::TestResponse]| {
        let mut statuses: Vec<_> = answers.iter().map(|answer| answer.status).collect();
        statuses.sort();
        statuses
    };
    for _ in 0..5 {
        let page = client.ask(&[]).await;
        let answers = join_all([(); 3].map(|()| client.answer(&page, "allow"))).await;
        assert_eq!(sorted(&answers), [303, 400, 400]);
        let code = &sent_back(answers.iter().find(|answer| answer.status == 303).unwrap())["code"];
        let exchanges = join_all([(); 4].map(|()| client.exchange(code, &[]))).await;
        assert_eq!(sorted(&exchanges), [200, 400, 400, 400]);
    }
    join_all([(); 3].map(|()| client.code(&[]))).await;
    assert_eq!(desk.actions().connections().list(EDITOR.id).await.unwrap().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_double_click_on_allow_makes_one_connection_and_one_code() {
    let desk = with_mcp(Mcp::new().oauth(OAuth::new().connection_per_device())).await;
    let client = Connector::register(&desk).await;

    for pages in 1..=5 {
        let page = client.ask(&[]).await;
        let answers = join_all([(); 3].map(|()| client.press(&page, "allow"))).await;
        let first = &answers[0];

        for other in &answers[1..] {
            assert_eq!(sent_back(other), sent_back(first));
        }
        assert_eq!(desk.actions().connections().list(EDITOR.id).await.unwrap().len(), pages);
        assert!(
            opens(&desk, &pair_of(client.exchange(&sent_back(first)["code"], &[]).await)).await
        );
    }
}

#[tokio::test]
async fn an_approval_that_fails_halfway_can_be_given_again() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let page = client.ask(&[]).await;

    desk.execute("alter table enact_connections rename to elsewhere").await;
    assert_eq!(client.press(&page, "allow").await.status, 500);
    desk.execute("alter table elsewhere rename to enact_connections").await;

    let code = &sent_back(&client.press(&page, "allow").await)["code"];
    assert!(opens(&desk, &pair_of(client.exchange(code, &[]).await)).await);
}

#[tokio::test]
async fn a_connections_last_use_is_its_last_request_and_is_written_once_a_minute() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let seconds_until_last_use = async || {
        // This waits for the background task that writes the time.
        desk.actions().finish().await;
        let connection = desk.actions().connections().list(EDITOR.id).await.unwrap().remove(0);
        let elapsed = connection.last_used_at() - connection.created_at();
        connection.is_used().then(|| elapsed.num_seconds())
    };

    let pair = client.connect(&[]).await;
    desk.advance(Duration::from_secs(10));
    let pair = pair_of(client.refresh(&pair, &[]).await);
    assert_eq!(tools(&desk, "/mcp/t/globex", &pair.access).await.0, 401);
    assert_eq!(seconds_until_last_use().await, None);

    assert!(opens(&desk, &pair).await);
    let first = seconds_until_last_use().await.unwrap();
    assert!(first >= 10);

    desk.advance(Duration::from_secs(20));
    assert!(opens(&desk, &pair).await);
    assert_eq!(seconds_until_last_use().await, Some(first));

    desk.advance(Duration::from_secs(40));
    let pair = pair_of(client.refresh(&pair, &[]).await);
    assert_eq!(seconds_until_last_use().await, Some(first));

    assert!(opens(&desk, &pair).await);
    assert!(seconds_until_last_use().await >= Some(first + 60));
}

#[tokio::test]
async fn codes_last_five_minutes_access_tokens_an_hour_and_refresh_tokens_thirty_days() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let code = client.code(&[]).await;
    desk.advance(Duration::from_mins(5));
    assert_eq!(error_of(&client.exchange(&code, &[]).await), INVALID_GRANT);

    let pair = client.connect(&[]).await;
    for (minutes, works) in [(58, true), (2, false)] {
        desk.advance(Duration::from_mins(minutes));
        assert_eq!(opens(&desk, &pair).await, works);
    }
    desk.advance(Duration::from_hours(29 * 24));
    let next = pair_of(client.refresh(&pair, &[]).await);
    desk.advance(Duration::from_hours(29 * 24));
    assert_eq!(desk.actions().prune(enact::Retention::new()).await.unwrap().connections, 0);
    desk.advance(Duration::from_hours(24));
    assert_eq!(error_of(&client.refresh(&next, &[]).await), INVALID_GRANT);
    assert!(desk.actions().connections().list(EDITOR.id).await.unwrap().is_empty());
    assert_eq!(desk.actions().prune(enact::Retention::new()).await.unwrap().connections, 1);
    assert_eq!(desk.stored_text("enact_secrets").await, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refresh_token_used_twice_at_once_keeps_its_connection_but_a_later_reuse_revokes_it() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    for comes_late in ["the first", "the twin"] {
        let first = client.connect(&[]).await;
        let (one, other) = tokio::join!(client.refresh(&first, &[]), client.refresh(&first, &[]));
        let (one, twin) = (pair_of(one), pair_of(other));
        assert!(opens(&desk, &one).await && opens(&desk, &twin).await);
        desk.advance(Duration::from_mins(5));
        let latest = pair_of(client.refresh(&one, &[]).await);
        desk.advance(Duration::from_secs(11));
        let late = if comes_late == "the first" { &first } else { &twin };
        assert_eq!(error_of(&client.refresh(late, &[]).await), INVALID_GRANT, "{comes_late}");
        assert!(!opens(&desk, &latest).await);
        assert_eq!(error_of(&client.refresh(&latest, &[]).await), INVALID_GRANT);
    }
}

#[tokio::test]
async fn a_new_approval_revokes_all_that_the_client_had_from_that_user() {
    let desk = with_oauth().await;
    let (client, another) = (Connector::register(&desk).await, Connector::register(&desk).await);
    let viewers =
        Connector { user: VIEWER, ..Connector::known_as(&desk, &client.id) }.connect(&[]).await;
    let (anothers, old) = (another.connect(&[]).await, client.connect(&[]).await);
    let unspent = client.code(GLOBEXS).await;
    assert!(!opens(&desk, &old).await);
    assert_eq!(error_of(&client.refresh(&old, &[]).await), INVALID_GRANT);
    let new = client.connect(&[]).await;
    assert_eq!(error_of(&client.exchange(&unspent, &[]).await), INVALID_GRANT);
    for kept in [new, viewers, anothers] {
        assert!(opens(&desk, &kept).await);
    }
}

#[tokio::test]
async fn an_app_can_keep_a_connection_for_each_url() {
    let desk = with_mcp(Mcp::new().oauth(OAuth::new().connection_per_url())).await;
    let client = Connector::register(&desk).await;
    let (old, globexs) = (client.connect(&[]).await, client.connect(GLOBEXS).await);
    assert!(opens(&desk, &old).await);
    client.connect(&[]).await;
    assert!(!opens(&desk, &old).await);
    assert_eq!(tools(&desk, "/mcp/t/globex", &globexs.access).await.0, 200);
    assert_eq!(desk.actions().forget_tenant(GLOBEX).await.unwrap().connections, 1);
    assert_eq!(desk.actions().forget_user(EDITOR.id).await.unwrap().connections, 1);
}

#[tokio::test]
async fn two_devices_of_one_client_both_work_until_a_narrower_approval() {
    let oauth = OAuth::new().connection_per_device().connection_per_url();
    let desk = with_mcp(Mcp::new().oauth(oauth)).await;
    let client = Connector::register(&desk).await;
    let reading: Changes<'_> = &[("scope", "actions:read")];

    let (phone, globexs) = (client.connect(reading).await, client.connect(GLOBEXS).await);
    let (laptop, desktop) = (client.connect(&[]).await, client.connect(&[]).await);
    for device in [&phone, &laptop, &desktop] {
        assert!(opens(&desk, &pair_of(client.refresh(device, &[]).await)).await);
    }

    let tablet = client.connect(reading).await;
    for (device, works) in [(&phone, true), (&tablet, true), (&laptop, false), (&desktop, false)] {
        assert_eq!(opens(&desk, device).await, works);
    }
    assert_eq!(tools(&desk, "/mcp/t/globex", &globexs.access).await.0, 200);
}

#[tokio::test]
async fn a_clients_devices_share_one_url_and_past_the_limit_the_idlest_is_revoked() {
    let desk = with_mcp(Mcp::new().oauth(OAuth::new().connection_per_device())).await;
    let client = Connector::register(&desk).await;
    let count = async || desk.actions().connections().list(EDITOR.id).await.unwrap().len();

    let mut devices = Vec::new();
    for _ in 0..20 {
        devices.push(client.connect(&[]).await);
    }
    desk.advance(Duration::from_mins(1));
    pair_of(client.refresh(&devices[0], &[]).await);

    client.connect(&[]).await;
    assert_eq!(count().await, 20);
    assert!(opens(&desk, &devices[0]).await && !opens(&desk, &devices[1]).await);

    client.connect(GLOBEXS).await;
    assert_eq!(count().await, 1);
}

#[tokio::test]
async fn a_confidential_client_is_stored_so_that_the_first_release_refuses_it() {
    let desk = with_oauth().await;
    let client = Connector::register_with_a_secret(&desk).await;
    let pair = client.connect(&[]).await;

    let stored = desk.stored_text("enact_clients").await;
    assert!(
        stored.contains(&client.id) && !stored.contains(client.secret.split('.').nth(1).unwrap())
    );

    // The first release looks up only client ids that are UUIDs, and redeems only these two kinds
    // of secret.
    assert!(client.id.parse::<uuid::Uuid>().is_err());
    let redeemable = sqlx::raw_sql("select 1 from enact_secrets where kind in ('code', 'refresh')");
    assert!(redeemable.fetch_all(desk.pool()).await.unwrap().is_empty());

    // If one token is refreshed twice, only one of the two new tokens can go on being used, as for
    // a public client.
    let [one, twin] = [client.refresh(&pair, &[]).await, client.refresh(&pair, &[]).await];
    pair_of(client.refresh(&pair_of(one), &[]).await);
    desk.advance(Duration::from_secs(11));
    assert_eq!(error_of(&client.refresh(&pair_of(twin), &[]).await), INVALID_GRANT);
}

#[tokio::test]
async fn a_client_stays_registered_for_as_long_as_it_refreshes() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let mut pair = client.connect(&[]).await;

    for _ in 0..27 {
        desk.advance(Duration::from_hours(29 * 24));
        pair = pair_of(client.refresh(&pair, &[]).await);
    }
    assert!(opens(&desk, &pair).await);
}

#[tokio::test]
async fn revoking_a_connection_stops_its_next_call_and_not_its_jobs() {
    let desk = with_oauth().await;
    let (client, connections) = (Connector::register(&desk).await, desk.actions().connections());
    let pair = client.connect(&[]).await;
    let queueing = action!(Write, |cx| {
        cx.queue(AddNote::of("later")).await?;
    });
    let called = tool_call(ACMES, "write", queueing.input()).bearer(&pair.access).to(&desk.router);
    assert_eq!(called.await.tool_text(), "Done.");

    let [listed] = connections.list(EDITOR.id).await.unwrap().try_into().unwrap();
    let shown =
        json!([listed.client_name(), listed.destination(), listed.url(), listed.grants().tenant()]);
    assert_eq!(shown, json!(["Helper", "https://client.test", "http://localhost/mcp/t/acme", "1"]));
    assert!(connections.list(VIEWER.id).await.unwrap().is_empty());
    assert!(
        !connections.revoke(VIEWER.id, listed.id()).await.unwrap() && opens(&desk, &pair).await
    );
    assert!(
        connections.revoke(EDITOR.id, listed.id()).await.unwrap() && !opens(&desk, &pair).await
    );
    assert_eq!(error_of(&client.refresh(&pair, &[]).await), INVALID_GRANT);
    desk.drain().await;
    desk.assert_notes(["later"]).await;
}

#[tokio::test]
async fn a_client_that_nobody_approves_expires_in_a_day_and_is_removed() {
    let desk = with_oauth().await;
    let (idle, approved) = (Connector::register(&desk).await, Connector::register(&desk).await);
    approved.code(&[]).await;
    desk.advance(Duration::from_hours(24));
    assert_eq!([idle.ask(&[]).await.status, approved.ask(&[]).await.status], [400, 200]);
    Connector::register(&desk).await;
    let stored = desk.stored_text("enact_clients").await;
    assert!(stored.contains(&approved.id) && !stored.contains(&idle.id));
}

#[tokio::test]
async fn a_client_can_revoke_its_own_tokens_and_no_others() {
    let desk = with_oauth().await;
    let (client, other) = (Connector::register(&desk).await, Connector::register(&desk).await);
    let pair = client.connect(&[]).await;
    assert_eq!(
        [other.revoke(&pair.refresh).await.status, client.revoke("unknown").await.status],
        [400, 200]
    );
    assert!(opens(&desk, &pair).await);
    assert_eq!((client.revoke(&pair.access).await.status, opens(&desk, &pair).await), (200, false));
    let next = pair_of(client.refresh(&pair, &[]).await);
    assert_eq!(
        (client.revoke(&next.refresh).await.status, opens(&desk, &next).await),
        (200, false)
    );
    assert_eq!(client.refresh(&next, &[]).await.status, 400);
}
