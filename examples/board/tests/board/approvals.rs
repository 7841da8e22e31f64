//! Tests `archive-project`, and the routes on which an owner answers a request for it.

use reqwest::{Method, Response};
use serde_json::{Value, json};

use super::seeded;
use crate::browser::Browser;

const ARCHIVE: &str = "/teams/acme/actions/archive-project";
const INBOX: &str = "/teams/acme/actions/_approvals";

/// The id of Acme's project "Website".
const WEBSITE: i64 = 1;

/// Asks to archive the website's project, and returns the path of the request.
async fn ask(requester: &Browser) -> String {
    let response =
        requester.post(ARCHIVE).json(&json!({ "project": WEBSITE })).send().await.unwrap();
    assert_eq!(response.status(), 202);

    let approval = json_of(response).await["approval"].take();
    let id = approval["id"].as_str().unwrap();
    assert!(approval["url"].as_str().unwrap().ends_with(id));
    format!("{INBOX}/{id}")
}

async fn answer(person: &Browser, request: &str, answer: Value) -> Response {
    person.post(request).json(&answer).send().await.unwrap()
}

async fn approve(person: &Browser, request: &str) -> Response {
    answer(person, request, json!({ "approved": true })).await
}

async fn json_of(response: Response) -> Value {
    response.json().await.unwrap()
}

async fn archived_projects(person: &Browser) -> Vec<Value> {
    let listed = person.call("list-projects", json!({})).await;
    let projects = listed["projects"].as_array().unwrap().iter();
    projects.filter(|it| it["archived"] == true).map(|it| it["name"].clone()).collect()
}

#[tokio::test]
async fn a_project_is_archived_only_after_an_owner_has_approved_a_members_request() {
    let board = seeded();
    let server = board.serve();
    let member = Browser::signed_in(&server, "member@acme.test").await;
    let owner = Browser::signed_in(&server, "owner@acme.test").await;

    let request = ask(&member).await;
    assert_eq!(ask(&member).await, request);
    assert!(archived_projects(&member).await.is_empty());

    let inbox = owner.get_json(INBOX).await;
    let [waiting] = &inbox["approvals"].as_array().unwrap()[..] else { panic!("{inbox}") };
    assert_eq!(waiting["action"], "archive-project");
    assert_eq!(waiting["card"]["summary"], json!([{ "label": "Project", "value": "Website" }]));

    assert_eq!(json_of(approve(&owner, &request).await).await["approval"]["state"], "done");
    assert_eq!(archived_projects(&member).await, ["Website"]);
    assert_eq!(owner.get_json(INBOX).await["approvals"], json!([]));
    assert_eq!(member.get_json(&request).await["approval"]["state"], "done");

    let again = member.call("archive-project", json!({ "project": WEBSITE })).await;
    assert_eq!(again["code"], "already-archived");
}

#[tokio::test]
async fn only_a_member_can_ask_and_only_another_owner_of_the_team_can_answer() {
    let board = seeded();
    let server = board.serve();
    let member = Browser::signed_in(&server, "member@acme.test").await;
    let owner = Browser::signed_in(&server, "owner@acme.test").await;
    let viewer = Browser::signed_in(&server, "viewer@acme.test").await;
    let outsider = Browser::signed_in(&server, "owner@globex.test").await;

    // Project 4 is another team's.
    for (person, project, status) in [(&viewer, WEBSITE, 403), (&member, 4, 404)] {
        let refused = person.post(ARCHIVE).json(&json!({ "project": project })).send();
        assert_eq!(refused.await.unwrap().status(), status);
    }

    let request = ask(&owner).await;
    for (person, status) in [(&owner, 403), (&member, 404), (&viewer, 404), (&outsider, 404)] {
        assert_eq!(approve(person, &request).await.status(), status);
    }
    for person in [&owner, &member, &viewer] {
        assert_eq!(person.get_json(INBOX).await["approvals"], json!([]));
    }
    assert!(archived_projects(&owner).await.is_empty());
}

#[tokio::test]
async fn a_declined_or_withdrawn_request_archives_nothing_and_cannot_be_approved_later() {
    let board = seeded();
    let server = board.serve();
    let member = Browser::signed_in(&server, "member@acme.test").await;
    let owner = Browser::signed_in(&server, "owner@acme.test").await;

    let declined = ask(&member).await;
    answer(&owner, &declined, json!({ "approved": false, "reason": "Not yet" })).await;
    let withdrawn = ask(&member).await;
    member.request(Method::DELETE, &withdrawn).send().await.unwrap();

    for request in [&declined, &withdrawn] {
        assert_eq!(approve(&owner, request).await.status(), 409);
    }
    assert!(archived_projects(&owner).await.is_empty());

    let own = member.get_json(&format!("{INBOX}?requester=me")).await["approvals"].take();
    assert_eq!([&own[0]["state"], &own[1]["state"]], ["withdrawn", "declined"]);
    assert_eq!(own[1]["error"]["reason"], "Not yet");
}

#[tokio::test]
async fn an_archived_project_keeps_its_tasks_and_takes_no_new_ones() {
    let board = seeded();
    let inside = board.act(&format!("create-task title=Inside project={WEBSITE}"))["id"].take();
    let outside = board.act("create-task title=Outside")["id"].take();
    let workload = board.act("workload")["rows"].take();

    let server = board.serve();
    let member = Browser::signed_in(&server, "member@acme.test").await;
    let owner = Browser::signed_in(&server, "owner@acme.test").await;
    approve(&owner, &ask(&member).await).await;

    for (action, input) in [
        ("create-task", json!({ "title": "New", "project": WEBSITE })),
        ("update-task", json!({ "task": outside, "project": WEBSITE })),
    ] {
        assert!(member.call(action, input).await["errors"]["project"].is_array(), "{action}");
    }

    let rename = json!({ "task": inside, "title": "Renamed", "project": WEBSITE });
    assert_eq!(member.call("update-task", rename).await["title"], "Renamed");
    assert_eq!(board.act("workload")["rows"], workload);

    let reported = workload.as_array().unwrap().iter().find(|row| row["project"] == "Website");
    let listed = member.call("list-projects", json!({})).await;
    assert_eq!(listed["projects"][2]["open_tasks"], reported.unwrap()["tasks"]);

    let session = member.get_json("/session").await;
    let website = json!({ "id": WEBSITE, "name": "Website", "archived": true });
    assert_eq!(session["teams"][0]["projects"][2], website);
}
