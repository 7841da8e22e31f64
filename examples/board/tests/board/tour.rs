//! Tests which prompts the scripted tour offers, and what it says about a call that did not succeed.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::program::Board;

/// Sends one message to the copilot, and returns the stream of its reply.
async fn chat(browser: &Browser, role: &str, part: Value) -> String {
    let body = json!({ "messages": [{ "role": role, "parts": [part] }] });
    browser.post("/teams/acme/copilot").json(&body).send().await.unwrap().text().await.unwrap()
}

/// Asks for a report, answers its card, and returns what the tour then says.
async fn answer_the_report(browser: &Browser, approved: bool) -> String {
    let asked = chat(browser, "user", json!({ "type": "text", "text": "Email a report" })).await;
    let id = asked.split(r#""approvalId":""#).nth(1).unwrap().split('"').next().unwrap();

    let approval = json!({ "id": id, "approved": approved });
    let answer = json!({ "state": "approval-responded", "approval": approval });
    let stream = chat(browser, "assistant", answer).await;

    let events = stream.lines().filter_map(|line| line.strip_prefix("data: "));
    let events = events.filter_map(|event| serde_json::from_str::<Value>(event).ok());
    events.filter_map(|event| event["delta"].as_str().map(str::to_owned)).collect()
}

#[tokio::test]
async fn each_role_is_offered_exactly_the_prompts_that_it_can_carry_out() {
    let board = Board::seeded();
    let server = board.serve();

    for (email, count) in [("viewer@acme.test", 2), ("member@acme.test", 3), ("owner@acme.test", 5)]
    {
        let browser = Browser::signed_in(&server, email).await;
        let session = browser.get_json("/session").await;
        let offered = session["teams"][0]["tour"].as_array().unwrap();
        assert_eq!(offered.len(), count, "{email}");

        for prompt in session["tour"].as_array().unwrap() {
            let reply = chat(&browser, "user", json!({ "type": "text", "text": prompt })).await;
            assert_eq!(reply.contains("does not allow"), !offered.contains(prompt), "{reply}");
        }
    }
}

#[tokio::test]
async fn the_tour_tells_a_declined_call_from_an_unknown_outcome_and_from_a_refusal() {
    let smtp = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut board = Board::seeded();
    board.settings.push(("SMTP_URL", format!("smtp://{}", smtp.local_addr().unwrap())));
    board.settings.push(("RUST_LOG", "off".into()));
    let server = board.serve();
    let owner = Browser::signed_in(&server, "owner@acme.test").await;

    let declined = answer_the_report(&owner, false).await;
    assert_eq!(declined, "That call did not run, because you declined it.");

    // The mail server drops one connection, and then stops listening.
    let dropping = std::thread::spawn(move || drop(smtp.accept()));
    let dropped = answer_the_report(&owner, true).await;
    assert!(dropped.starts_with("The outcome is unknown."), "{dropped}");

    dropping.join().unwrap();
    let refused = answer_the_report(&owner, true).await;
    assert!(refused.ends_with("could not be reached, so the mail was not sent."), "{refused}");
}
