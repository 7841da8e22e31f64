//! Tests Enact's own OAuth server in an app that defines scopes.

use serde_json::{Value, json};

use super::connector::*;
use super::desk::*;
use super::scopes::{decrypt, grants, scoped};
use crate::requests::{TestResponse, get, post, tool_call};

const RESOURCE_DOCUMENT: &str = "/.well-known/oauth-protected-resource";
const SERVER_DOCUMENT: &str = "/.well-known/oauth-authorization-server";

/// Returns the scopes for which the page has a ticked checkbox.
fn checkboxes(page: &TestResponse) -> Vec<&str> {
    let boxes = page.text.split(r#"type="checkbox" name="scope" value=""#).skip(1);
    boxes.map(|rest| rest.split_once(r#"" checked>"#).unwrap().0).collect()
}

/// Presses the page's Allow button with only these boxes ticked, and these other fields.
async fn allow(
    client: &Connector<'_>,
    page: &TestResponse,
    ticked: &[&str],
    others: Changes<'_>,
) -> TestResponse {
    let button = page.text.rsplit(r#"name="decision" value=""#).next().unwrap();
    let mut fields = vec![("decision", button.split('"').next().unwrap())];
    fields.extend(ticked.iter().map(|scope| ("scope", *scope)));
    fields.extend(others);
    client.pressing(page, &fields).to(&client.desk.router).await
}

/// Exchanges the code in a redirect, and returns the scopes of the access token.
async fn granted(client: &Connector<'_>, allowed: &TestResponse) -> Value {
    client.exchange(&sent_back(allowed)["code"], &[]).await.json["scope"].clone()
}

pub async fn call(desk: &Running, path: &str, tool: &str, token: &str) -> TestResponse {
    tool_call(path, tool, json!({})).bearer(token).to(&desk.router).await
}

#[track_caller]
pub fn assert_unknown_tool(response: &TestResponse) {
    assert_eq!((response.status, response.header("www-authenticate")), (200, ""));
    assert_eq!(response.json["error"]["message"], "Unknown tool");
}

pub fn challenge_for(scopes: &str) -> String {
    let metadata = format!("http://localhost{RESOURCE_DOCUMENT}{ACMES}");
    format!(
        r#"Bearer error="insufficient_scope", scope="{scopes}", resource_metadata="{metadata}""#
    )
}

#[tokio::test]
async fn the_metadata_lists_the_scopes_that_have_an_action_on_mcp() {
    let desk = scoped().await;
    let supported = async |path: &str| {
        let document = get(path).to(&desk.router).await.json;
        serde_json::from_value::<Vec<String>>(document["scopes_supported"].clone())
            .unwrap()
            .join(" ")
    };

    let in_a_team = "actions:read actions:write notes:delete notes:read notes:write pins:write";
    assert_eq!(supported(&format!("{RESOURCE_DOCUMENT}{ACMES}")).await, in_a_team);
    assert_eq!(supported(RESOURCE_DOCUMENT).await, "actions:write profile:write");
    assert_eq!(supported(SERVER_DOCUMENT).await, format!("{in_a_team} profile:write"));
}

#[tokio::test]
async fn a_client_that_names_no_scope_gets_the_effects_and_no_tool_that_needs_approval() {
    let desk = scoped().await;
    let client = Connector::register(&desk).await;

    let challenge = post(ACMES).to(&desk.router).await;
    assert!(
        challenge.header("www-authenticate").ends_with(r#"scope="actions:read actions:write""#)
    );

    for scope in ["", "openid other:read"] {
        let tokens = client.exchange(&client.code(&[("scope", scope)]).await, &[]).await;
        assert_eq!(tokens.json["scope"], "actions:read actions:write");
        assert!(!tools(&desk, ACMES, &pair_of(tokens).access).await.1.contains("purge-notes"));
    }
}

#[tokio::test]
async fn a_request_for_only_unavailable_scopes_is_refused_and_reveals_no_action() {
    let desk = scoped().await;
    let client = Connector::register(&desk).await;

    for scope in
        ["reports:read", "profile:write", "action:tidy-notes", "action:nothing", "action:read"]
    {
        let refused = client.ask(&[("scope", scope)]).await;
        assert_eq!(sent_back(&refused)["error"], "invalid_scope", "{scope}");
    }
}

#[tokio::test]
async fn an_app_without_scopes_ignores_them_and_shows_no_checkboxes() {
    let desk = with_oauth().await;
    let client = Connector::register(&desk).await;

    let page = client.ask(&[("scope", "notes:read action:add-note")]).await;
    assert!(checkboxes(&page).is_empty() && page.text.contains("<li>Read what you can see</li>"));
    assert_eq!(
        granted(&client, &allow(&client, &page, &[], &[]).await).await,
        "actions:read actions:write"
    );

    let document = get(SERVER_DOCUMENT).to(&desk.router).await;
    assert_eq!(document.json["scopes_supported"], json!(["actions:read", "actions:write"]));
}

#[tokio::test]
async fn the_consent_page_describes_each_scope_and_each_action() {
    let desk = scoped().await;
    let client = Connector::register(&desk).await;

    let page = client.ask(&[("scope", "action:count-notes,NOTES:READ actions:write openid")]).await;

    assert_eq!(checkboxes(&page), ["actions:write", "notes:read", "action:count-notes"]);
    for text in [
        "Add and change what you can change",
        "See &#60;your&#62; notes",
        "Count the team&#39;s notes.",
        "count-notes",
    ] {
        assert!(page.text.contains(&format!("<bdi>{text}</bdi>")), "{text} in {}", page.text);
    }
}

#[tokio::test]
async fn the_user_can_untick_scopes_and_a_form_cannot_add_one() {
    let desk = scoped().await;
    let client = Connector::register(&desk).await;

    for (ticked, expected) in [
        (&["notes:read", "notes:write"][..], "notes:read notes:write"),
        (&["notes:write"], "notes:write"),
        (&["notes:read", "notes:delete", "actions:write", "*", "action:add-note"], "notes:read"),
        (&["notes:read", "notes:write notes:delete"], "notes:read"),
    ] {
        let page = client.ask(&[("scope", "notes:read notes:write")]).await;
        assert_eq!(granted(&client, &allow(&client, &page, ticked, &[]).await).await, expected);
    }
}

#[tokio::test]
async fn unticking_everything_is_an_error_that_the_user_can_correct() {
    let desk = scoped().await;
    let client = Connector::register(&desk).await;
    let page = client.ask(&[("scope", "notes:read notes:write")]).await;

    for ticked in [&[][..], &["notes:delete"]] {
        let refused = allow(&client, &page, ticked, &[]).await;
        assert!(refused.status == 400 && refused.text.contains("tick at least one"), "{refused:?}");
    }
    assert!(desk.actions().connections().list(EDITOR.id).await.unwrap().is_empty());

    let corrected = allow(&client, &page, &["notes:read"], &[]).await;
    assert_eq!(granted(&client, &corrected).await, "notes:read");
}

#[tokio::test]
async fn a_form_that_has_no_checkboxes_allows_what_the_page_offered() {
    let desk = scoped().await;
    let client = Connector::register(&desk).await;
    let page = client.ask(&[("scope", "notes:read notes:write")]).await;

    let allowed = client.answer(&page, "allow").await;
    assert_eq!(granted(&client, &allowed).await, "notes:read notes:write");
}

#[tokio::test]
async fn a_second_answer_with_other_boxes_ticked_does_not_get_the_code() {
    let desk = scoped().await;
    let client = Connector::register(&desk).await;
    let page = client.ask(&[("scope", "notes:read notes:write")]).await;
    let both = ["notes:read", "notes:write"];

    let first = allow(&client, &page, &both, &[]).await;

    assert_eq!(allow(&client, &page, &["notes:read"], &[]).await.status, 400);
    assert_eq!(sent_back(&allow(&client, &page, &both, &[]).await), sent_back(&first));
}

#[tokio::test]
async fn unticking_also_counts_when_the_user_chooses_or_types_the_url() {
    let desk = scoped().await;
    let client = Connector::register(&desk).await;
    let request = [("resource", ""), ("scope", "notes:read notes:write profile:write")];
    let ticked = ["notes:read", "profile:write", "notes:delete"];

    let page = client.ask(&request).await;
    let chosen =
        allow(&client, &page, &ticked, &[("resource", "http://localhost/mcp/t/acme")]).await;
    assert_eq!(granted(&client, &chosen).await, "notes:read");

    *desk.actions().app().listed_teams.lock().unwrap() = Some(Vec::new());
    let page = client.ask(&request).await;
    let typed = allow(&client, &page, &ticked, &[("address", "acme")]).await;
    assert_eq!(granted(&client, &typed).await, "notes:read");
}

/// A node that does not read checkboxes looks for `resource` or `listed` in the page's request, and
/// refuses a page that has neither.
#[tokio::test]
async fn a_page_with_checkboxes_has_a_request_that_older_nodes_cannot_read() {
    let desk = scoped().await;
    let client = Connector::register(&desk).await;

    for resource in ["http://localhost/mcp/t/acme", ""] {
        let page = client.ask(&[("resource", resource)]).await;
        let field = page.text.split(r#"name="request" value=""#).nth(1).unwrap();
        let request = decrypt(field.split('"').next().unwrap(), "enact consent 1", "1");

        assert_eq!(request["redirect"], REDIRECT);
        assert_eq!((request.get("resource"), request.get("listed")), (None, None));
    }
}

#[tokio::test]
async fn membership_is_checked_for_the_mildest_effect_in_the_scopes() {
    let desk = scoped().await;
    let client = Connector::register(&desk).await;

    for (scope, effect) in [
        ("notes:read notes:write", enact::EffectKind::Read),
        ("action:pin-note", enact::EffectKind::Write),
        ("notes:delete", enact::EffectKind::Destructive),
    ] {
        client.ask(&[("scope", scope)]).await;
        assert_eq!(desk.take_log(), [format!("membership {effect}")]);
    }
}

#[tokio::test]
async fn a_refresh_can_narrow_the_scopes_and_never_widen_them() {
    let desk = scoped().await;
    let client = Connector::register(&desk).await;
    let page = client.ask(&[("scope", "notes:read notes:write notes:delete")]).await;
    let allowed = allow(&client, &page, &["notes:read", "notes:write"], &[]).await;
    let pair = pair_of(client.exchange(&sent_back(&allowed)["code"], &[]).await);

    for wider in ["notes:read notes:delete", "actions:read", "action:add-note", "action:nothing"] {
        let refused = client.refresh(&pair, &[("scope", wider)]).await;
        assert_eq!(error_of(&refused), (400, "invalid_scope"), "{wider}");
    }

    let narrow = pair_of(client.refresh(&pair, &[("scope", "notes:read openid")]).await);
    assert_eq!(tools(&desk, ACMES, &narrow.access).await.1, "count-notes");
    assert_eq!(client.refresh(&narrow, &[]).await.json["scope"], "notes:read notes:write");
}

#[tokio::test]
async fn a_client_is_told_the_scope_that_a_tool_needs_and_gets_it_by_asking() {
    let desk = scoped().await;
    let client = Connector::register(&desk).await;
    let reader = client.connect(&[("scope", "actions:read action:add-note")]).await;

    let refused = call(&desk, ACMES, "pin-note", &reader.access).await;

    // Of the tool's two scopes, `pins:write` has fewer actions.
    let scopes = "actions:read action:add-note pins:write";
    assert_eq!(
        (refused.status, refused.header("www-authenticate")),
        (403, &*challenge_for(scopes))
    );
    assert_eq!(refused.json["id"], 1);
    assert!(!tools(&desk, ACMES, &reader.access).await.1.contains("pin-note"));
    desk.assert_notes([]).await;

    let writer = client.connect(&[("scope", scopes)]).await;
    assert_eq!(call(&desk, ACMES, "pin-note", &writer.access).await.status, 200);
    desk.assert_notes(["pinned"]).await;
}

#[tokio::test]
async fn a_tool_that_needs_approval_asks_for_its_scope() {
    let desk = scoped().await;
    let client = Connector::register(&desk).await;

    let usual = client.connect(&[]).await;
    let refused = call(&desk, ACMES, "purge-notes", &usual.access).await;
    let scopes = "actions:read actions:write notes:delete";
    assert_eq!(refused.header("www-authenticate"), challenge_for(scopes));

    let wider = client.connect(&[("scope", scopes)]).await;
    let waiting = call(&desk, ACMES, "purge-notes", &wider.access).await;
    assert!(waiting.tool_text().contains("Nothing has run yet"), "{waiting:?}");
}

#[tokio::test]
async fn no_scope_is_asked_for_unless_it_would_let_an_oauth_client_call_the_tool() {
    let desk = scoped().await;
    let mut client = Connector::register(&desk).await;
    let editor = client.connect(&[("scope", "notes:read")]).await.access;
    client.user = VIEWER;
    let viewer = client.connect(&[("scope", "notes:read")]).await.access;
    let personal = desk.token(&EDITOR, grants("notes:read")).await;

    for (token, tool) in [
        (&viewer, "pin-note"),
        (&personal, "pin-note"),
        (&editor, "add-note"),
        (&editor, "tidy-notes"),
        (&editor, "rename-user"),
        (&editor, "no-such-tool"),
    ] {
        assert_unknown_tool(&call(&desk, ACMES, tool, token).await);
    }

    desk.execute("delete from memberships").await;
    assert_unknown_tool(&call(&desk, ACMES, "pin-note", &editor).await);
}

#[tokio::test]
async fn a_batch_is_never_asked_for_a_scope() {
    let desk = scoped().await;
    let client = Connector::register(&desk).await;
    let token = client.connect(&[("scope", "notes:read")]).await.access;

    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "pin-note" } });
    let replies = post(ACMES).json(json!([call])).bearer(&token).to(&desk.router).await;

    assert_eq!(
        (replies.status, &replies.json[0]["error"]["message"]),
        (200, &json!("Unknown tool"))
    );
}
