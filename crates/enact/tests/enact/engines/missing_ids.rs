//! Tests that an id which is not found can be reported on its field.

use std::collections::BTreeMap;

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::desk::*;
use crate::requests::{TestResponse, post};

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[allow(dead_code)]
enum Target {
    Number { value: i64 },
    Project { value: Id<Project> },
}

/// Link projects.
#[enact::action(expose_web, post = "/teams/{team}/projects/{project}/links", authorize = anyone)]
async fn link_projects(
    _: &Cx<Desk, Write>,
    _project: Id<Project>,
    _parent: Option<Id<Project>>,
    #[serde(default)] _others: Vec<Id<Project>>,
    #[serde(default)] _roles: BTreeMap<String, Id<Project>>,
    _target: Option<Target>,
) -> Result<()> {
    Ok(())
}

/// Look at a project.
#[enact::action(expose_all, report_missing_ids_on_fields, authorize = anyone)]
async fn look_at(_: &Cx<Desk>, _project: Id<Project>) -> Result<()> {
    Ok(())
}

async fn send(desk: &Running, path: &str, body: Value) -> TestResponse {
    desk.signed_in(EDITOR, post(&format!("/teams/acme/{path}")).json(body)).to(&desk.router).await
}

#[tokio::test]
async fn a_missing_id_and_another_tenants_id_get_the_same_error_on_their_field() {
    let desk = start_with(|it| it.add::<LinkProjects>()).await;

    let missing = send(&desk, "projects/10/links", json!({ "parent": 99 })).await;
    assert_eq!(
        (missing.status, &missing.json["errors"]),
        (422, &json!({ "parent": ["There is no such record."] }))
    );

    // Project 30 is another team's, and project 12 is deleted.
    for hidden in [30, 12] {
        let response = send(&desk, "projects/10/links", json!({ "parent": hidden })).await;
        assert_eq!(response.visible(), missing.visible());
    }
    assert_eq!(send(&desk, "projects/10/links", json!({ "parent": 11 })).await.status, 204);
}

#[tokio::test]
async fn the_error_names_the_exact_place_of_the_id() {
    let desk = start_with(|it| it.add::<LinkProjects>()).await;
    let fields = async |body| {
        let response = send(&desk, "projects/10/links", body).await;
        Vec::from_iter(response.json["errors"].as_object().unwrap().keys().cloned())
    };

    let everywhere = json!({
        "parent": 11,
        "others": [10, 11, 10, "30", 11, 99],
        "roles": { "lead": 10, "next": 99 },
        "target": { "kind": "project", "value": 30 },
    });
    assert_eq!(fields(everywhere).await, ["others.3", "roles.next", "target.value"]);
    assert_eq!(
        fields(json!({ "parent": 30, "target": { "kind": "number", "value": 30 } })).await,
        ["parent"]
    );
}

#[tokio::test]
async fn an_id_in_the_path_is_not_found_whatever_the_body_has() {
    let desk = start_with(|it| it.add::<LinkProjects>()).await;

    assert_eq!(
        send(&desk, "projects/30/links", json!({ "parent": 99 })).await.code(),
        (404, "not-found")
    );
}

#[tokio::test]
async fn other_routes_report_on_the_field_only_if_the_action_asks_for_it() {
    let desk = start_with(|it| it.add::<LinkProjects>().add::<LookAt>()).await;

    assert_eq!(
        send(&desk, "actions/link-projects", json!({ "project": 10, "parent": 30 })).await.status,
        404
    );
    assert_eq!(send(&desk, "actions/look-at", json!({ "project": 30 })).await.status, 422);

    let by_a_model = desk.mcp(EDITOR).call("look-at", json!({ "project": 30 })).await;
    assert_eq!(by_a_model.model_reads(), "Not done. Invalid input: project (exists).");
}
