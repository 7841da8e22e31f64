//! Tests the copilot's conversations, attachments and budget, in the board's own program.

use reqwest::{Method, Response};
use serde_json::{Value, json};

use super::seeded;
use crate::browser::Browser;
use crate::model::Model;

const COPILOT: &str = "/teams/acme/copilot";

async fn send(browser: &Browser, conversation: &Value, role: &str, parts: Value) -> Response {
    let body =
        json!({ "conversation": conversation, "messages": [{ "role": role, "parts": parts }] });
    browser.post(COPILOT).json(&body).send().await.unwrap()
}

/// Approves the card in the last message of the default conversation, and returns the stream.
async fn confirm(browser: &Browser) -> String {
    let transcript = browser.get_json(COPILOT).await;
    let last = transcript["messages"].as_array().unwrap().last().unwrap();
    let approval = json!({ "id": last["parts"][1]["approval"]["id"], "approved": true });

    let answer = json!({ "state": "approval-responded", "approval": approval });
    send(browser, &Value::Null, "assistant", json!([answer])).await.text().await.unwrap()
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

#[tokio::test]
async fn a_team_has_titled_conversations_until_its_daily_tokens_are_used_up_on_any_node() {
    let mut board = seeded();
    board.settings = vec![("BOARD_DAILY_TOKENS", "1".into())];
    let servers = [board.serve(), board.serve()];
    let owner = Browser::signed_in(&servers[0], "owner@acme.test").await;
    let member = Browser::signed_in(&servers[1], "member@acme.test").await;

    let list = format!("{COPILOT}/conversations");
    let started: Value = owner.post(&list).send().await.unwrap().json().await.unwrap();
    let turn = send(&owner, &started["id"], "user", json!([text("Hello there")])).await;
    assert!(turn.text().await.unwrap().contains("scripted tour"));

    let listed = &owner.get_json(&list).await["conversations"][0];
    assert_eq!([&listed["id"], &listed["title"]], [&started["id"], &json!("Hello there")]);
    let transcript = format!("{COPILOT}?conversation={}", started["id"].as_str().unwrap());
    assert_eq!(owner.get_json(&transcript).await["messages"].as_array().unwrap().len(), 2);
    assert_eq!(member.request(Method::GET, &transcript).send().await.unwrap().status(), 404);

    assert_eq!(send(&member, &Value::Null, "user", json!([text("Hi")])).await.status(), 429);
    assert!(board.output("token-usage --tenant acme").contains("tour"));
}

#[tokio::test]
async fn the_copilot_attaches_a_users_file_to_a_task() {
    let (mut board, model) = (seeded(), Model::start().await);
    board.settings = vec![("BOARD_MODEL_URL", model.url.clone())];
    let server = board.serve();
    let owner = Browser::signed_in(&server, "owner@acme.test").await;
    let task = owner.call("create-task", json!({ "title": "Plan" })).await["id"].take();

    let file =
        json!({ "type": "file", "filename": "plan.txt", "url": "data:text/plain;base64,UGxhbg==" });
    model.says("I have read it.");
    send(&owner, &Value::Null, "user", json!([file])).await.text().await.unwrap();
    let url = owner.get_json(COPILOT).await["messages"][0]["parts"][0]["url"].take();

    model.calls(
        "attach-file",
        json!({ "task": task, "file": url.as_str().unwrap().rsplit('/').next() }),
    );
    send(&owner, &Value::Null, "user", json!([text("Attach it.")])).await.text().await.unwrap();

    model.says("Attached.");
    confirm(&owner).await;

    let details = owner.call("task-details", json!({ "task": task })).await;
    assert!(details.to_string().contains("plan.txt"), "{details}");
}

#[tokio::test]
async fn a_file_of_many_titles_is_imported_after_one_card_that_counts_them() {
    let (mut board, model) = (seeded(), Model::start().await);
    board.settings = vec![("BOARD_MODEL_URL", model.url.clone())];
    let server = board.serve();
    let owner = Browser::signed_in(&server, "owner@acme.test").await;

    let file = json!({ "type": "file", "filename": "tasks.csv", "url": "data:text/csv,Tea" });
    model.calls("import-tasks", json!({ "titles": vec!["Tea"; 40] }));
    let asked = send(&owner, &Value::Null, "user", json!([file])).await.text().await.unwrap();
    assert!(asked.contains("40 background jobs"), "{asked}");

    model.says("Imported.");
    assert!(confirm(&owner).await.contains(r#""status":"done""#));
}
