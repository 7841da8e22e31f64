//! Tests how scopes and approval requests appear in the commands, the exports and the console.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use enact::prelude::*;
use enact::{Builder, SecondApproval};
use serde_json::{Value, json};

use crate::desk::*;
use crate::requests::{get, post};
use crate::sqlite::engines::scopes::{editors, scoped, with_scopes};

/// Close the team.
#[enact::action(expose_web, second_approval, authorize = editors)]
async fn close_team(_: &Cx<Desk, Write>) -> Result<()> {
    Ok(())
}

impl Confirm<Desk> for CloseTeam {
    async fn card(&self, _: &Cx<Desk>) -> Result<Card> {
        Ok(Card::new("Close the team?").row("Team", "Acme"))
    }
}

impl SecondApproval<Desk> for CloseTeam {
    async fn may_approve(&self, _: &Cx<Desk>, _: Option<&User>) -> Result<bool> {
        Ok(true)
    }
}

fn with_a_second_approval(builder: Builder<Desk>) -> Builder<Desk> {
    with_scopes(builder).add::<CloseTeam>()
}

async fn printed_json(desk: &Running, line: &str) -> Value {
    desk.shell(line).await.stdout.parse().unwrap()
}

/// Asserts that `body` has each property that an object's schema requires, and no unknown one.
#[track_caller]
fn assert_has_the_documented_keys(body: &Value, schema: &Value) {
    for name in schema["required"].as_array().unwrap() {
        assert!(body.get(name.as_str().unwrap()).is_some(), "{name} is not in {body}");
    }
    for name in body.as_object().unwrap().keys() {
        assert!(schema["properties"].get(name).is_some(), "{name} is not documented");
    }
}

#[tokio::test]
async fn an_app_without_scopes_or_approvals_has_neither_in_its_exports() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("snapshot.json");
    let in_the_app = path.clone();
    let desk = start_with(move |builder| builder.snapshot_path(&in_the_app)).await;

    desk.shell("check --update").await;
    let mut printed = std::fs::read_to_string(&path).unwrap();
    for line in ["openapi", "list", "list --json"] {
        printed += &desk.shell(line).await.stdout;
    }

    for word in ["scopes", "approval", "actions:read", "\"202\""] {
        assert!(!printed.contains(word), "{word}");
    }
}

#[tokio::test]
async fn the_snapshot_records_scopes_and_approvals_and_a_change_fails_the_check() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("snapshot.json");
    let in_the_app = path.clone();
    let desk = start_with(move |it| with_a_second_approval(it).snapshot_path(&in_the_app)).await;

    desk.shell("check --update").await;
    let mut snapshot: Value = std::fs::read_to_string(&path).unwrap().parse().unwrap();
    let actions = &mut snapshot["actions"];
    assert_eq!(actions["pin-note"]["scopes"], json!(["notes:write", "pins:write"]));
    assert_eq!(actions["purge-notes"]["mcp_with_approval"], true);
    assert_eq!(actions["close-team"]["second_approval"], true);

    actions["pin-note"]["scopes"] = json!(["pins:write"]);
    std::fs::write(&path, snapshot.to_string()).unwrap();
    let checked = desk.shell("check").await;
    assert!(checked.code == 1 && checked.stdout.contains("`pin-note` changed its scopes"));
}

#[tokio::test]
async fn list_shows_the_scopes_of_each_action() {
    let desk = scoped().await;

    let listing = printed_json(&desk, "list --json").await;
    let listed =
        |name| listing["actions"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    assert_eq!(listed("pin-note")["scopes"], json!(["notes:write", "pins:write"]));
    assert_eq!(listed("add-note").get("scopes"), None);

    let table = desk.shell("list").await.stdout;
    assert!(table.lines().any(|row| row.contains(" count-notes ") && row.contains("notes:read")));
}

#[tokio::test]
async fn openapi_lists_the_abilities_of_which_a_token_needs_one() {
    let document = printed_json(&scoped().await, "openapi").await;
    let security = |name: &str| {
        &document["paths"][format!("/teams/{{team}}/actions/{name}")]["post"]["security"]
    };

    let session = json!({ "session": [], "csrf": [] });
    assert_eq!(*security("add-note"), json!([{ "token": [] }, session]));
    assert_eq!(
        *security("count-notes"),
        json!([{ "token": ["notes:read"] }, { "token": ["actions:read"] }, session])
    );
    assert_eq!(
        document["components"]["securitySchemes"]["token"]["x-scopes"]["pins:write"],
        "Pin notes"
    );
}

#[tokio::test]
async fn openapi_describes_a_waiting_call_and_its_request_as_they_are_sent() {
    let desk = start_with(with_a_second_approval).await;
    let document = printed_json(&desk, "openapi").await;
    let paths = &document["paths"];

    let waiting =
        desk.signed_in(EDITOR, post("/teams/acme/actions/close-team")).to(&desk.router).await;
    let described = &paths["/teams/{team}/actions/close-team"]["post"]["responses"]["202"];
    let schema = &described["content"]["application/json"]["schema"];
    assert_has_the_documented_keys(&waiting.json, schema);
    assert_has_the_documented_keys(&waiting.json["approval"], &schema["properties"]["approval"]);
    assert_eq!(waiting.json["code"], schema["properties"]["code"]["const"]);
    assert!(described["headers"]["Location"].is_object());
    assert_eq!(paths["/teams/{team}/actions/pin-note"]["post"]["responses"].get("202"), None);

    let inbox =
        desk.signed_in(VIEWER, get("/teams/acme/actions/_approvals")).to(&desk.router).await;
    let described = &paths["/teams/{team}/actions/_approvals"]["get"]["responses"]["200"];
    assert_has_the_documented_keys(
        &inbox.json,
        &described["content"]["application/json"]["schema"],
    );

    let request = &inbox.json["approvals"][0];
    let schema = &document["components"]["schemas"]["Enact.ApprovalRequest"];
    assert_has_the_documented_keys(request, schema);
    assert_has_the_documented_keys(&request["card"], &schema["properties"]["card"]);

    let answer = &paths["/actions/_approvals/{approval}"]["post"];
    assert_eq!(answer["security"], json!([{ "session": [], "csrf": [] }]));
}

#[tokio::test]
async fn token_create_takes_scopes_and_actions_and_token_list_shows_them() {
    let desk = scoped().await;

    let created =
        desk.shell("token create --as 1 --ability notes:read,action:add-note actions:read").await;
    assert_eq!(created.code, 0);

    let listed = desk.shell("token list").await.stdout;
    assert!(listed.contains("actions:read action:add-note notes:read"), "{listed}");
}

#[tokio::test]
async fn a_command_refuses_an_unknown_or_malformed_ability_and_lists_the_known_ones() {
    let desk = scoped().await;

    for command in ["token create", "mcp"] {
        for ability in ["notes:wirte", "action:nothing", "notes", "notes:", "actions:all"] {
            let refused = desk.shell(&format!("{command} --as 1 --ability {ability}")).await;
            assert_eq!((refused.code, refused.stdout.as_str()), (2, ""), "{command} {ability}");
            assert!(refused.stderr.contains("notes:write, pins:write"), "{}", refused.stderr);
        }
    }
}

#[tokio::test]
async fn the_console_can_try_a_tool_that_needs_approval_if_its_effect_is_ticked() {
    let desk = scoped().await;
    let try_with = async |effect: &str| {
        let form =
            format!("as=1&tenant=acme&door=mcp&effect={effect}&action=purge-notes&input={{}}");
        let peer = ConnectInfo("127.0.0.1:1".parse::<SocketAddr>().unwrap());
        post("/_enact").form(form).extension(peer).to(&desk.actions().console()).await.text
    };

    assert!(try_with("write").await.contains("Unknown tool"));
    assert!(try_with("destructive").await.contains("/actions/_approvals/"));
}
