//! Tests `ETag` and `If-Match`.

use enact::prelude::*;
use futures_util::future::join_all;
use serde_json::json;

use super::desk::*;
use crate::requests::{TestRequest, TestResponse, get, post, request};

const PROJECT: &str = "/teams/acme/projects/10";

/// Show a project's name.
#[enact::action(get = "/teams/{team}/projects/{project}", etag = "project", authorize = anyone)]
async fn show_project(cx: &Cx<Desk>, project: Id<Project>) -> Result<String> {
    Ok(cx.load(&project).await?.name)
}

/// Rename a project. `like` is another project, which the ETag is not about.
#[enact::action(patch = "/teams/{team}/projects/{project}", etag = "project")]
#[enact::action(expose_all, authorize = anyone)]
async fn rename_project(
    cx: &Cx<Desk, Write>,
    _like: Option<Id<Project>>,
    project: Id<Project>,
    name: String,
) -> Result<String> {
    // Without the lock, this pause would let every concurrent request pass its check.
    tokio::time::sleep(std::time::Duration::from_millis(20)).await;

    let update = sqlx::query(sql("update projects set name = $1 where id = $2"));
    update.bind(&name).bind(project).execute(cx.db()).await?;
    Ok(name)
}

/// Delete a project.
#[enact::action(delete = "/teams/{team}/projects/{project}", etag = "project", require_if_match)]
#[enact::action(authorize = anyone)]
async fn delete_project(cx: &Cx<Desk, Destructive>, project: Id<Project>) -> Result<()> {
    sqlx::query(sql("delete from projects where id = $1")).bind(project).execute(cx.db()).await?;
    Ok(())
}

/// Add a note, on a route that has no ETag.
#[enact::action(put = "/teams/{team}/note", authorize = anyone)]
async fn put_note(cx: &Cx<Desk, Write>) -> Result<()> {
    note(cx, "put").await
}

struct Api(Running);

impl Api {
    async fn start() -> Self {
        Self(
            start_with(|it| {
                it.add::<ShowProject>()
                    .add::<RenameProject>()
                    .add::<DeleteProject>()
                    .add::<PutNote>()
            })
            .await,
        )
    }

    async fn send(&self, request: TestRequest) -> TestResponse {
        self.0.signed_in(EDITOR, request).to(&self.0.router).await
    }

    async fn etag(&self) -> String {
        self.send(get(PROJECT)).await.header("etag").to_owned()
    }
}

fn rename(name: &str, if_match: &str) -> TestRequest {
    request("PATCH", PROJECT).header("if-match", if_match).json(json!({ "like": 11, "name": name }))
}

#[tokio::test]
async fn the_second_of_two_editors_gets_412_and_changes_nothing() {
    let api = Api::start().await;
    let seen = api.etag().await;
    assert!(seen.starts_with('"') && seen.ends_with('"'), "{seen}");

    let first = api.send(rename("first", &seen)).await;
    assert_eq!((first.status, first.header("etag")), (200, &*api.etag().await));
    assert_ne!(first.header("etag"), seen);

    let second = api.send(rename("second", &seen)).await;
    assert_eq!((second.code(), second.header("etag")), ((412, "enact-precondition-failed"), ""));
    assert_eq!(api.send(get(PROJECT)).await.json, "first");
    assert_eq!(api.0.actions().journal().oldest(9).await.unwrap().len(), 1);

    assert_eq!(api.send(rename("third", first.header("etag"))).await.status, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn of_concurrent_requests_with_the_same_etag_exactly_one_succeeds() {
    let api = Api::start().await;
    let seen = api.etag().await;

    let responses = join_all(["a", "b", "c", "d"].map(|name| api.send(rename(name, &seen)))).await;
    let mut statuses: Vec<u16> = responses.iter().map(|response| response.status).collect();
    statuses.sort();
    assert_eq!(statuses, [200, 412, 412, 412]);
}

#[tokio::test]
async fn the_etag_follows_every_column_of_its_own_row_and_no_other_row() {
    let api = Api::start().await;
    let change = async |statement| sqlx::raw_sql(statement).execute(api.0.pool()).await.unwrap();
    let seen = api.etag().await;

    change("update projects set name = 'other' where id = 11").await;
    assert_eq!(api.etag().await, seen);

    change("update projects set owner_id = null where id = 10").await;
    assert_eq!(api.send(rename("late", &seen)).await.status, 412);
}

#[tokio::test]
async fn if_match_may_be_a_list_a_star_or_unquoted_but_not_weak() {
    let api = Api::start().await;
    let seen = api.etag().await;

    // The name stays the same, so the ETag does too.
    for accepted in [&format!("\"old\" , {seen}"), "*", seen.trim_matches('"')] {
        assert_eq!(api.send(rename("site", accepted)).await.status, 200, "{accepted}");
    }
    assert_eq!(api.send(rename("site", "")).await.status, 412);
    assert_eq!(
        api.send(rename("site", &format!("W/{seen}"))).await.code(),
        (412, "enact-weak-etag")
    );
    assert_eq!(api.send(rename("site", "").without("if-match")).await.status, 200);
}

#[tokio::test]
async fn every_other_check_comes_before_the_precondition() {
    let api = Api::start().await;
    let stale = |path: &str, body| request("PATCH", path).header("if-match", "\"old\"").json(body);

    let of_another_team = stale("/teams/acme/projects/30", json!({ "name": "x" }));
    assert_eq!(api.send(of_another_team).await.status, 404);
    assert_eq!(api.send(stale(PROJECT, json!({}))).await.status, 422);
}

#[tokio::test]
async fn a_retry_gets_its_stored_response_although_its_etag_is_now_stale() {
    let api = Api::start().await;
    let seen = api.etag().await;
    let keyed = || rename("once", &seen).header("idempotency-key", "k");

    assert_eq!(api.send(keyed()).await.status, 200);
    let retry = api.send(keyed()).await;
    assert_eq!((retry.status, retry.header("idempotent-replayed")), (200, "true"));
}

#[tokio::test]
async fn the_generated_route_honours_if_match_too() {
    let api = Api::start().await;
    let call =
        post("/teams/acme/actions/rename-project").json(json!({ "project": "10", "name": "x" }));

    assert_eq!(api.send(call.header("if-match", "\"old\"")).await.status, 412);
}

#[tokio::test]
async fn an_action_can_require_if_match() {
    let api = Api::start().await;

    assert_eq!(
        api.send(request("DELETE", PROJECT)).await.code(),
        (428, "enact-precondition-required")
    );
    let deleted = api.send(request("DELETE", PROJECT).header("if-match", &api.etag().await)).await;
    assert_eq!((deleted.status, deleted.header("etag")), (204, ""));
}

#[tokio::test]
async fn a_rest_route_without_an_etag_does_not_ignore_if_match() {
    let api = Api::start().await;

    for (name, value) in [("if-match", "\"any\""), ("if-none-match", "*")] {
        let conditional = request("PUT", "/teams/acme/note").header(name, value);
        assert_eq!(api.send(conditional).await.status, 412, "{name}");
    }
    api.0.assert_notes([]).await;
}

#[tokio::test]
async fn if_none_match_gives_304_for_a_get_and_412_for_a_change() {
    let api = Api::start().await;
    let seen = api.etag().await;

    let unchanged = api.send(get(PROJECT).header("if-none-match", &format!("W/{seen}"))).await;
    assert_eq!((unchanged.status, unchanged.header("etag"), &*unchanged.text), (304, &*seen, ""));
    assert_eq!(api.send(get(PROJECT).header("if-none-match", "\"old\"")).await.status, 200);

    for (if_none_match, status) in [("*", 412), (&seen, 412), ("\"old\"", 200)] {
        let change = rename("x", "*").header("if-none-match", if_none_match);
        assert_eq!(api.send(change).await.status, status, "{if_none_match}");
    }
}
