//! Tests the consent page for a client that names no `resource`, where the user has to choose one.

use enact::mcp::{Mcp, OAuth};

use crate::connector::*;
use crate::desk::*;
use crate::requests::TestResponse;

const NO_RESOURCE: Changes<'_> = &[("resource", "")];

/// Returns the path of each MCP URL that the page offers.
fn offered(page: &TestResponse) -> Vec<&str> {
    let choices = page.text.split(r#"name="resource" value="http://localhost"#).skip(1);
    choices.map(|rest| rest.split('"').next().unwrap()).collect()
}

async fn choose(client: &Connector<'_>, page: &TestResponse, field: (&str, &str)) -> TestResponse {
    client.form_with(page, &[("decision", "allow"), field]).to(&client.desk.router).await
}

async fn tokens(client: &Connector<'_>, allowed: TestResponse) -> Pair {
    pair_of(client.exchange(&sent_back(&allowed)["code"], &[]).await)
}

/// Greet the person.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Greet;

crate::open_action! {
    Greet: enact::Read => (), |action| action.expose_mcp().account_level(),
    async fn handle(self, _: &enact::Cx<Desk>) -> enact::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn the_user_picks_the_tenant_and_the_token_works_only_there() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;

    let page = client.ask(NO_RESOURCE).await;
    // The desk's hook lists every team, and the editor is not in `initech`.
    assert_eq!(offered(&page), [ACMES, "/mcp/t/globex"]);

    let allowed = choose(&client, &page, ("resource", "http://localhost/mcp/t/globex")).await;
    let pair = tokens(&client, allowed).await;
    let refreshed = pair_of(client.refresh(&pair, &[]).await);
    assert!(tools(&desk, "/mcp/t/globex", &refreshed.access).await.1.contains("add-note"));
    assert_eq!(tools(&desk, ACMES, &refreshed.access).await.0, 401);
}

#[tokio::test]
async fn a_resource_that_is_only_the_origin_counts_as_none() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let origin: Changes<'_> = &[("resource", "http://localhost/")];

    let page = client.ask(origin).await;
    let allowed = choose(&client, &page, ("resource", "http://localhost/mcp/t/acme")).await;
    let pair = pair_of(client.exchange(&sent_back(&allowed)["code"], origin).await);
    assert!(opens(&desk, &pair_of(client.refresh(&pair, origin).await)).await);
}

#[tokio::test]
async fn only_a_tenant_that_the_page_offered_can_be_picked() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let page = client.ask(NO_RESOURCE).await;

    for field in [
        ("resource", "http://localhost/mcp/t/initech"),
        ("resource", "http://other.test/mcp/t/acme"),
        ("resource", ""),
        ("address", "acme"),
    ] {
        let refused = choose(&client, &page, field).await;
        assert!(refused.status == 400 && refused.text.contains("Go back"), "{field:?}");
    }

    // `acme` now names another of the user's teams, which is not the team that the page showed.
    desk.execute("update teams set slug = case id when 2 then 'acme' else 'old' end").await;
    let moved = choose(&client, &page, ("resource", "http://localhost/mcp/t/acme")).await;
    assert_eq!(moved.status, 400);
    assert!(desk.actions().connections().list(EDITOR.id).await.unwrap().is_empty());
}

#[tokio::test]
async fn an_answer_cannot_change_the_url_that_a_client_named() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;

    for field in [("resource", "http://localhost/mcp/t/globex"), ("address", "globex")] {
        let allowed = choose(&client, &client.ask(&[]).await, field).await;
        assert!(opens(&desk, &tokens(&client, allowed).await).await);
    }
}

#[tokio::test]
async fn a_user_with_one_possible_url_has_nothing_to_choose() {
    let desk = with_oauth().await;
    let client = Connector { user: VIEWER, ..Connector::register(&desk).await };

    let page = client.ask(NO_RESOURCE).await;
    assert!(offered(&page).is_empty() && page.text.contains("<bdi>acme</bdi>"), "{page:?}");
    assert!(opens(&desk, &client.connect(NO_RESOURCE).await).await);
}

#[tokio::test]
async fn the_account_and_each_part_are_offered_with_their_own_scopes() {
    let desk = start_with(|builder| {
        let mcp = Mcp::new().part("/mcp/t/{tenant}/notes", ["list-notes"]).oauth(OAuth::new());
        builder.http(enact::http::Http::new().sign_in_page("/login")).mcp(mcp).add::<Greet>()
    })
    .await;
    let client = Connector { user: VIEWER, ..Connector::register(&desk).await };

    let page = client.ask(NO_RESOURCE).await;
    assert_eq!(offered(&page), [ACMES, "/mcp/t/acme/notes", "/mcp"]);

    let allowed = choose(&client, &page, ("resource", "http://localhost/mcp/t/acme/notes")).await;
    let granted = client.exchange(&sent_back(&allowed)["code"], &[]).await;
    assert_eq!(granted.json["scope"], "actions:read");

    // A client may repeat the scopes that it first asked for, though this URL has only one of them.
    let both = [("scope", "actions:read actions:write")];
    assert_eq!(client.refresh(&pair_of(granted), &both).await.json["scope"], "actions:read");

    let unchosen = client.connect(NO_RESOURCE).await;
    assert_eq!(tools(&desk, "/mcp", &unchosen.access).await, (200, "greet".into()));
}

#[tokio::test]
async fn where_the_app_lists_no_tenants_or_too_many_the_user_types_the_address() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;
    let reading: Changes<'_> = &[("resource", ""), ("scope", "actions:read")];

    for listed in [0, 60] {
        let route_keys = (0..listed).map(|number| format!("team-{number}")).collect();
        *desk.actions().app().listed_teams.lock().unwrap() = Some(route_keys);

        for typed in ["acme", " http://LOCALHOST/mcp/t/acme/ "] {
            let page = client.ask(reading).await;
            assert!(page.text.contains(r#"name="address""#), "{page:?}");

            // This is what a browser sends if the user chooses nothing.
            assert!(page.text.contains(r#"value="typed" aria-labelledby="typed" checked"#));
            assert_eq!(choose(&client, &page, ("resource", "typed")).await.status, 400);

            // A wrong address does not use up the page, and does not reveal whether the team
            // exists.
            let foreign = choose(&client, &page, ("address", "initech")).await;
            assert_eq!(foreign.status, 400);
            for unknown in ["nobody", "..", "a\0", "https://other.test/mcp/t/acme"] {
                let refused = choose(&client, &page, ("address", unknown)).await;
                assert_eq!(refused.visible(), foreign.visible(), "{unknown}");
            }

            let pair = tokens(&client, choose(&client, &page, ("address", typed)).await).await;
            assert_eq!(tools(&desk, ACMES, &pair.access).await, (200, "list-notes read".into()));
        }
    }
}

#[tokio::test]
async fn where_the_subdomain_is_the_tenant_a_client_needs_no_resource() {
    let desk =
        with_mcp(Mcp::new().tenant_path("/mcp").host("*.desk.test").oauth(OAuth::new())).await;
    let client = Connector { host: "globex.desk.test", ..Connector::register(&desk).await };

    client.connect(NO_RESOURCE).await;

    let connections = desk.actions().connections().list(EDITOR.id).await.unwrap();
    assert_eq!(connections[0].url(), "https://globex.desk.test/mcp");
    assert_eq!(connections[0].grants().tenant(), Some("2"));
}
