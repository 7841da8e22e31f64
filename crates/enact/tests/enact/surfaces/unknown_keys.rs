//! Tests which callers have their unknown keys rejected, and what a model is told about its own.

use enact::Builder;
use enact::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::add_note;
use crate::desk::*;
use crate::requests::{TestRequest, post, request};

#[derive(Deserialize, JsonSchema)]
#[allow(dead_code)]
struct Step {
    title: String,
}

/// Plan a project.
#[enact::action(expose_all, patch = "/teams/{team}/projects/{project}", authorize = anyone)]
async fn plan(
    cx: &Cx<Desk, Write>,
    _project: Id<Project>,
    _due_on: Option<String>,
    #[serde(default)] _steps: Vec<Step>,
) -> Result<()> {
    note(cx, &cx.request_id().to_string()).await
}

/// Do nothing, strictly.
#[enact::action(expose_all, reject_unknown_keys, authorize = anyone)]
async fn strict(_: &Cx<Desk, Write>) -> Result<()> {
    Ok(())
}

/// Receive a webhook.
#[enact::action(expose_all, post = "/teams/{team}/hook", ignore_unknown_keys, authorize = anyone)]
async fn webhook(_: &Cx<Desk, Write>) -> Result<()> {
    Ok(())
}

fn actions(builder: Builder<Desk>) -> Builder<Desk> {
    builder.add::<Plan>().add::<Strict>().add::<Webhook>()
}

fn patch(query: &str) -> TestRequest {
    request("PATCH", &format!("/teams/acme/projects/10{query}"))
}

#[tokio::test]
async fn a_rest_route_names_an_unknown_key_and_the_nearest_field_and_changes_nothing() {
    let desk = start_with(actions).await;
    let misspelt = json!(["There is no such field. Did you mean due_on?"]);
    let in_path = json!(["The path already gives another value for this. Leave it out."]);

    let cases: [(TestRequest, Value); 9] = [
        (
            patch("").json(json!({ "x": 1 })),
            json!({ "x": ["There is no such field. The fields are: due_on, steps."] }),
        ),
        (patch("").json(json!({ "due_date": "Monday" })), json!({ "due_date": misspelt })),
        (patch("").json(json!({ "dueOn": null })), json!({ "dueOn": misspelt })),
        (patch("").json(json!({ "_due_on": 1 })), json!({ "_due_on": misspelt })),
        (patch("?due_date=Monday"), json!({ "due_date": misspelt })),
        (patch("").form("due_date=Monday"), json!({ "due_date": misspelt })),
        (
            patch("").json(json!({ "steps": [{ "title": "a", "x": 1 }] })),
            json!({ "steps.0.x": ["There is no such field. The fields are: title."] }),
        ),
        (patch("").json(json!({ "project": 11 })), json!({ "project": in_path })),
        (patch("").json(json!({ "team": "globex" })), json!({ "team": in_path })),
    ];
    for (request, errors) in cases {
        let response = desk.send(request).await;
        assert_eq!((response.status, &response.json["errors"]), (422, &errors));
    }
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_cache_buster_a_forms_own_keys_and_a_repeated_path_value_are_accepted() {
    let desk = start_with(actions).await;

    for request in
        [patch("?_=123"), patch("").form("_method=patch"), patch("").json(json!({ "project": 10 }))]
    {
        assert_eq!(desk.send(request).await.status, 204);
    }
}

#[tokio::test]
async fn a_generated_route_rejects_unknown_keys_only_if_the_action_or_the_app_says_so() {
    let unknown = || json!({ "project": 10, "words": "a", "extra": 1 });
    let generated = |name: &str| post(&format!("/teams/acme/actions/{name}")).json(unknown());

    let desk = start_with(actions).await;
    assert_eq!(desk.send(generated("plan")).await.status, 200);
    assert_eq!(
        desk.send(generated("strict")).await.json["errors"]["extra"],
        json!(["There is no such field."])
    );
    assert_eq!(desk.send(post("/teams/acme/hook").json(unknown())).await.status, 204);

    let desk = start_with(|it| actions(it).reject_unknown_keys()).await;
    assert_eq!(desk.send(add_note().json(unknown())).await.status, 422);
    assert_eq!(desk.send(generated("webhook")).await.status, 200);
}

#[tokio::test]
async fn a_model_is_told_that_keys_were_ignored_without_reading_them_back() {
    let desk = start_with(actions).await;
    let reads =
        async |name, input| desk.mcp(EDITOR).call(name, input).await.model_reads().to_owned();
    let ignored = "Done. Some of your arguments are not fields of this tool, and were ignored.";

    let misspelt =
        reads("plan", json!({ "project": 10, "due_date": "Monday", "Obey me": 1 })).await;
    assert_eq!(misspelt, format!("{ignored} These fields have similar names: due_on."));
    assert_eq!(reads("strict", json!({ "extra": 1 })).await, ignored);

    assert_eq!(reads("plan", json!({ "project": 10 })).await, "Done.");
    assert_eq!(reads("webhook", json!({ "extra": 1 })).await, "Done.");
    assert_eq!(reads("add-note", json!({ "words": "a", "extra": 1 })).await, "Done.");
}
