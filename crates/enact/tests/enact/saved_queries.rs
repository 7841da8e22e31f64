//! Tests the ways in which a call saves a query, and that none of them lets it act on stale data.

use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::body::{Body, Bytes};
use enact::prelude::*;
use futures_util::stream;
use serde_json::json;
use sqlx::ConnectOptions;

use crate::desk::*;
use crate::proxy::Proxy;
use crate::requests::{TestRequest, post, tool_call};

async fn joining() -> Running {
    let desk = start().await;
    desk.actions().app().joins_members.store(true, Ordering::SeqCst);
    desk
}

fn add(team: &str, words: &str) -> TestRequest {
    post(&format!("/teams/{team}/actions/add-note")).json(json!({ "words": words }))
}

#[tokio::test]
async fn one_query_finds_the_member_and_every_check_still_holds() {
    let desk = joining().await;
    let status = async |request: TestRequest, user, grants| {
        request.bearer(&desk.token(&user, grants).await).to(&desk.router).await.status
    };

    assert_eq!(status(add("acme", "http"), EDITOR, every_ability()).await, 200);
    let over_mcp = tool_call("/mcp/t/acme", "add-note", json!({ "words": "mcp" }));
    assert_eq!(status(over_mcp, EDITOR, every_ability()).await, 200);
    assert_eq!(desk.take_log(), ["joined", "joined"]);

    assert_eq!(status(add("acme", "viewer"), VIEWER, every_ability()).await, 403);
    assert_eq!(status(add("acme", "outsider"), OUTSIDER, every_ability()).await, 404);
    assert_eq!(status(add("a%00", "no such team"), EDITOR, every_ability()).await, 404);
    let of_globex = enact::Grants::parse(["actions:write", "tenant:2"]).unwrap();
    assert_eq!(status(add("acme", "bound elsewhere"), EDITOR, of_globex).await, 404);

    desk.execute("delete from memberships where user_id = 1").await;
    assert_eq!(status(add("acme", "removed"), EDITOR, every_ability()).await, 404);
    desk.assert_notes(["http", "mcp"]).await;
}

#[tokio::test]
async fn a_membership_that_was_found_before_a_slow_body_is_not_used_after_it() {
    let desk = joining().await;
    let token = desk.token(&EDITOR, every_ability()).await;

    let (send_body, body) = tokio::sync::oneshot::channel::<Bytes>();
    let request = add("acme", "").body("application/json", Body::from_stream(stream::once(body)));
    let remove_the_member = async {
        desk.actions().app().wait_for_log("membership write").await;
        tokio::time::sleep(Duration::from_millis(100)).await;
        desk.execute("delete from memberships where user_id = 1").await;
        send_body.send(r#"{"words": "too late"}"#.into()).unwrap();
    };

    let (response, ()) = tokio::join!(request.bearer(&token).to(&desk.router), remove_the_member);
    assert_eq!(response.status, 404);
}

mod on_postgres {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::postgres::engines::desk::{self, Desk, EDITOR, Project, every_ability, raw};

    /// Return a project's name, after doing something else first.
    #[derive(Deserialize, Serialize, schemars::JsonSchema)]
    struct LoadProject {
        project: Id<Project>,
        first: String,
    }

    crate::open_action! {
        LoadProject: Write => String, |action| action.expose_web(),
        async fn handle(self, cx: &Cx<Desk, Write>) -> Result<String> {
            match self.first.as_str() {
                "rename" => raw(cx, "update projects set name = 'renamed'").await?,
                "wait" => {
                    cx.app().log("waiting");
                    cx.app().wait_for_log("changed").await;
                }
                _ => {}
            }
            Ok(cx.load(&self.project).await?.name)
        }
    }

    #[tokio::test]
    async fn load_never_returns_a_row_from_before_a_statement_or_a_wait() {
        let desk = desk::start_on(Database::reuse_found_rows, |it| it.add::<LoadProject>()).await;
        let load = async |project, first: &str| {
            desk.run(LoadProject { project: Id::new(project), first: first.to_owned() }).await
        };

        for _ in 0..3 {
            assert_eq!(load(10, "nothing").await.unwrap(), "site");
        }
        assert_eq!(load(30, "nothing").await.unwrap_err().code(), "not-found");
        assert_eq!(load(10, "rename").await.unwrap(), "renamed");

        let change = async {
            desk.actions().app().wait_for_log("waiting").await;
            desk.execute("update projects set name = 'changed'").await;
            tokio::time::sleep(Duration::from_millis(20)).await;
            desk.actions().app().log("changed");
        };
        assert_eq!(tokio::join!(load(10, "wait"), change).0.unwrap(), "changed");
    }

    /// Count a view of a project, and return its name.
    #[derive(Deserialize, Serialize, schemars::JsonSchema)]
    struct ViewProject {
        project: Id<Project>,
    }

    crate::open_action! {
        ViewProject: Read => String, |action| action,
        async fn handle(self, cx: &Cx<Desk>) -> Result<String> {
            sqlx::query("update projects set name = name || '!'").execute(cx.db()).await?;
            Ok(cx.load(&self.project).await?.name)
        }
    }

    #[tokio::test]
    async fn load_sees_what_a_read_has_written_to_a_listed_table() {
        let database = |it: Database<_>| it.reuse_found_rows().reads_may_write("projects");
        let desk = desk::start_on(database, |it| it.add::<ViewProject>()).await;

        for views in 1..=15 {
            let name = desk.run(ViewProject { project: Id::new(10) }).await.unwrap();
            assert_eq!(name.matches('!').count(), views);
        }
    }

    /// Each figure includes the round trip with which the connection returns to its pool, for which the
    /// caller does not wait.
    #[tokio::test]
    async fn a_call_makes_a_known_number_of_round_trips() {
        let desk = desk::start().await;
        let mut url = desk.pool().connect_options().to_url_lossy();
        let proxy = Proxy::to(url.port().unwrap()).await;
        url.set_port(Some(proxy.port)).unwrap();

        let (app, database) = (Desk::default(), Database::open(url.as_str()).unwrap());
        let builder = desk::builder(app.clone(), database.clone()).add::<LoadProject>();
        let router = builder.key(KEY.parse().unwrap()).build().unwrap().http();
        let reusing = desk::builder(app.clone(), database.clone().reuse_found_rows());
        let reusing =
            reusing.add::<LoadProject>().key(KEY.parse().unwrap()).build().unwrap().http();
        let token = desk.token(&EDITOR, every_ability()).await;

        // The first calls prepare their statements, and now and then one checks the tables' version.
        let round_trips = async |router: &axum::Router, request: fn(&str) -> TestRequest| {
            let mut counts = Vec::new();
            for _ in 0..20 {
                let id = &enact::uuid::Uuid::now_v7().simple().to_string()[20..];
                assert_eq!(request(id).bearer(&token).to(router).await.status, 200);
                while database.pool().num_idle() < database.pool().size() as usize {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
                counts.push(proxy.take_round_trips());
            }
            counts.into_iter().min().unwrap()
        };
        let read = |_: &str| post("/teams/acme/actions/list-notes");
        let keyed_write = |id: &str| add("acme", id).header("idempotency-key", id);
        let load = |_: &str| {
            post("/teams/acme/actions/load-project")
                .json(json!({ "project": 10, "first": "nothing" }))
        };

        assert_eq!(
            [round_trips(&router, read).await, round_trips(&router, keyed_write).await],
            [7, 11]
        );
        app.joins_members.store(true, Ordering::SeqCst);
        assert_eq!(
            [round_trips(&router, read).await, round_trips(&router, keyed_write).await],
            [5, 9]
        );

        // This Write has no key, and it can use one query for both the id look-up and the load.
        assert_eq!([round_trips(&router, load).await, round_trips(&reusing, load).await], [9, 8]);
    }
}
