//! Tests the board's REST routes with a real HTTP client.

use std::collections::HashSet;

use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::{Value, json};

use super::seeded;
use crate::program::{Board, Server};

struct Api {
    server: Server,
    token: String,
}

impl Api {
    fn as_user(board: &Board, email: &str) -> Self {
        let token = board.output(&format!("token create --as {email} --ability *"));
        Self { server: board.serve(), token: token.trim().to_owned() }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        Client::new().request(method, format!("{}{path}", self.server.url)).bearer_auth(&self.token)
    }

    async fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path).send().await.unwrap()
    }

    async fn create(&self, task: Value) -> Response {
        self.request(Method::POST, "/teams/acme/tasks").json(&task).send().await.unwrap()
    }
}

fn header(response: &Response, name: &str) -> String {
    response.headers()[name].to_str().unwrap().to_owned()
}

async fn json_of(response: Response) -> Value {
    response.json().await.unwrap()
}

#[tokio::test]
async fn a_task_is_created_changed_under_its_etag_and_deleted() {
    let board = seeded();
    let api = Api::as_user(&board, "owner@acme.test");

    let created = api.create(json!({ "title": "Draft", "points": 1 })).await;
    let location = header(&created, "location");
    assert_eq!(created.status(), 201);
    let id = json_of(created).await["id"].take();
    assert_eq!(location, format!("/teams/acme/tasks/{id}"));

    let patch = async |etag: &str, changes: Value| {
        api.request(Method::PATCH, &location)
            .header("if-match", etag)
            .json(&changes)
            .send()
            .await
            .unwrap()
    };
    let seen = header(&api.get(&location).await, "etag");

    // The notes are not in the task's JSON, but they are part of its version.
    let noted = header(&patch(&seen, json!({ "notes": "More" })).await, "etag");
    assert_eq!(patch(&seen, json!({ "title": "Late" })).await.status(), 412);

    let changes = json!({ "title": "Final", "status": "done", "points": null, "project": 2, "due_on": "2027-01-31" });
    let expected = json!({ "id": id, "title": "Final", "status": "done", "points": null, "due_on": "2027-01-31", "project_id": 2 });
    assert_eq!(json_of(patch(&noted, changes).await).await, expected);

    // If the notes had been lost, sending them again would change the ETag.
    let current = header(&api.get(&location).await, "etag");
    assert_eq!(header(&patch(&current, json!({ "notes": "More" })).await, "etag"), current);

    // Project 4 is another team's.
    for (field, value) in
        [("due_date", json!("2027-01-01")), ("project", json!(4)), ("points", json!(101))]
    {
        let rejected = patch("*", json!({ field: value })).await;
        assert_eq!(rejected.status(), 422, "{field}");
        assert!(json_of(rejected).await["errors"][field].is_array(), "{field}");
    }

    assert_eq!(api.request(Method::DELETE, &location).send().await.unwrap().status(), 204);
    assert_eq!(api.get(&location).await.status(), 404);
}

#[tokio::test]
async fn the_pages_have_every_task_once_while_new_tasks_arrive() {
    let board = seeded();
    let api = Api::as_user(&board, "member@acme.test");
    let total = board.act("task-stats measures=tasks since=-10y")["rows"][0]["tasks"].take();

    let mut ids = HashSet::new();
    let mut path = "/teams/acme/tasks?limit=100".to_owned();
    loop {
        let page = json_of(api.get(&path).await).await;
        for task in page["tasks"].as_array().unwrap() {
            assert!(ids.insert(task["id"].as_i64()), "{task} came twice");
        }
        assert_eq!(api.create(json!({ "title": "New" })).await.status(), 201);

        let Some(cursor) = page["next_cursor"].as_str() else { break };
        path = format!("/teams/acme/tasks?limit=100&cursor={cursor}");
    }
    assert_eq!(json!(ids.len()), total);

    let other_team = Api::as_user(&board, "owner@globex.test");
    assert_eq!(other_team.get(&path.replace("acme", "globex")).await.status(), 422);
}
