//! Tests the scopes of the tokens that a user creates.

use reqwest::Client;
use serde_json::{Value, json};

use super::seeded;
use crate::browser::Browser;
use crate::program::Server;

/// Returns which of a Read, a report and a Write the token can run.
async fn allowed_actions(server: &Server, token: &str) -> Vec<&'static str> {
    let mut allowed = Vec::new();
    for action in ["list-tasks", "workload", "create-task"] {
        let url = format!("{}/teams/acme/actions/{action}", server.url);
        let call = Client::new().post(url).bearer_auth(token).json(&json!({ "title": "New" }));
        if call.send().await.unwrap().status().is_success() {
            allowed.push(action);
        }
    }
    allowed
}

#[tokio::test]
async fn a_token_has_only_its_scopes_and_without_scopes_it_has_whole_effects() {
    let board = seeded();
    let server = board.serve();
    let owner = Browser::signed_in(&server, "owner@acme.test").await;

    let everything = ["list-tasks", "workload", "create-task"];
    for (request, allowed) in [
        (json!({ "name": "a" }), &everything[..2]),
        (json!({ "name": "b", "writes": true }), &everything),
        (json!({ "name": "c", "scopes": ["tasks:write"] }), &["create-task"]),
        (json!({ "name": "d", "scopes": ["reports:read", "tasks:read"] }), &everything[..2]),
        (json!({ "name": "e", "writes": true, "scopes": ["tasks:delete"] }), &everything),
    ] {
        let response = owner.post("/tokens").json(&request).send().await.unwrap();
        let created: Value = response.json().await.unwrap();

        let secret = created["secret"].as_str().unwrap();
        assert_eq!(allowed_actions(&server, secret).await, allowed, "{request}");
        assert_eq!(&created["token"]["scopes"], request.get("scopes").unwrap_or(&json!([])));
    }

    let for_one_action =
        board.output("token create --as owner@acme.test --ability action:workload");
    assert_eq!(allowed_actions(&server, &for_one_action).await, ["workload"]);
}

#[tokio::test]
async fn anything_but_the_boards_scopes_is_rejected_with_a_list_of_them() {
    let board = seeded();
    let server = board.serve();
    let owner = Browser::signed_in(&server, "owner@acme.test").await;
    let known = owner.get_json("/scopes").await;

    for scopes in [&["tasks:read", "tasks:wirte"][..], &["*"], &["actions:destructive"], &[]] {
        let request = owner.post("/tokens").json(&json!({ "name": "a", "scopes": scopes }));
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 422, "{scopes:?}");

        let body = response.text().await.unwrap();
        for scope in known.as_array().unwrap() {
            assert!(body.contains(scope["name"].as_str().unwrap()), "{body}");
        }
    }
    assert_eq!(owner.get_json("/tokens").await, json!([]));
}
