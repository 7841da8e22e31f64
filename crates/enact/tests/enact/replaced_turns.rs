//! Tests replacing a turn, either with `useChat`'s `regenerate()` or by editing a message.

use enact::agent::{Message, Reply};
use serde_json::{Value, json};

use crate::assistant::*;
use crate::desk::*;

fn message(id: &str, text: &str) -> Value {
    let mut body = words(text);
    body["messages"][0]["id"] = id.into();
    body["trigger"] = "submit-message".into();
    body
}

fn regenerate(id: &str, text: &str) -> Value {
    let mut body = message(id, text);
    body["trigger"] = "regenerate-message".into();
    body
}

fn edit(id: &str, text: &str) -> Value {
    let mut body = message(id, text);
    body["messageId"] = id.into();
    body
}

impl Assisted {
    /// Sends a request to which the model replies with `answer`, and returns the texts in the
    /// model's prompt.
    async fn exchange(&self, body: Value, answer: &str) -> Vec<String> {
        self.model.says(answer);
        self.tab(EDITOR).post(body).await.parts();

        let messages = self.model.take_prompts().pop().unwrap().messages.into_iter();
        let text = |message| match message {
            Message::Person { words, .. } | Message::Model { words, .. } => words,
            _ => unreachable!(),
        };
        messages.map(text).collect()
    }

    async fn transcript(&self) -> String {
        self.tab(EDITOR).reload().await.text()
    }
}

#[tokio::test]
async fn regenerating_or_editing_replaces_the_last_turn_for_the_model_and_the_user() {
    let desk = assisted().await;
    desk.exchange(message("a", "One? "), "1. ").await;
    desk.exchange(message("b", "Two? "), "Old. ").await;

    assert_eq!(desk.exchange(regenerate("b", "Two? "), "2. ").await, ["One? ", "1. ", "Two? "]);
    assert_eq!(desk.transcript().await, "One? 1. Two? 2. ");
    assert_eq!(desk.exchange(edit("b", "Three? "), "3. ").await, ["One? ", "1. ", "Three? "]);
    assert_eq!(desk.transcript().await, "One? 1. Three? 3. ");

    // After a reload, the message has the id that the transcript gave it.
    let transcript = desk.tab(EDITOR).send("GET", "").await.json;
    desk.exchange(edit(transcript["messages"][2]["id"].as_str().unwrap(), "Four? "), "4. ").await;
    assert_eq!(desk.transcript().await, "One? 1. Four? 4. ");
}

#[tokio::test]
async fn a_client_without_ids_can_regenerate_by_the_text() {
    let desk = assisted().await;
    desk.exchange(words("One? "), "Old. ").await;

    let mut again = words("One? ");
    again["trigger"] = "regenerate-message".into();
    assert_eq!(desk.exchange(again, "1. ").await, ["One? "]);
    assert_eq!(desk.transcript().await, "One? 1. ");
}

#[tokio::test]
async fn retrying_a_message_that_never_arrived_replaces_nothing() {
    let desk = assisted().await;
    desk.exchange(regenerate("a", "One? "), "1. ").await;
    desk.exchange(regenerate("b", "Two? "), "2. ").await;
    desk.exchange(edit("c", "More? "), "3. ").await;

    // The text is the same as the last turn's, but the request shows that it follows that turn.
    let transcript = desk.tab(EDITOR).send("GET", "").await.json;
    let mut body = regenerate("d", "More? ");
    body["messages"].as_array_mut().unwrap().insert(0, transcript["messages"][5].clone());
    desk.exchange(body, "4. ").await;
    assert_eq!(desk.transcript().await, "One? 1. Two? 2. More? 3. More? 4. ");
}

#[tokio::test]
async fn an_older_turn_cannot_be_replaced() {
    let desk = assisted().await;
    desk.exchange(message("a", "One? "), "1. ").await;
    desk.exchange(message("b", "One? "), "2. ").await;

    for body in [regenerate("a", "One? "), edit("a", "Two? "), edit("msg_0_user", "Two? ")] {
        assert_eq!(desk.tab(EDITOR).post(body).await.code(), (409, "enact-not-last-turn"));
    }
    assert_eq!(desk.transcript().await, "One? 1. One? 2. ");
}

#[tokio::test]
async fn a_write_of_the_replaced_turn_is_shown_and_told_to_the_model_and_does_not_run_again() {
    let desk = assisted().await;
    let add = |words: &str| Reply::new().call("add-note", json!({ "words": words }));
    desk.model.calls("list-notes", json!({})).replies("Old words.", add("milk")).says("Added.");
    desk.tab(EDITOR).post(message("a", "Add milk.")).await.parts();

    for _ in 0..2 {
        desk.model
            .calls("add-note", json!({ "unknown": 1, "project": null, "words": "milk" }))
            .says("There.");
        let parts = desk.tab(EDITOR).post(regenerate("a", "Add milk.")).await.parts();
        assert_eq!(parts.statuses(), ["done"]);
        desk.assert_notes(["milk"]).await;

        let [carried_over, repeated] = desk.results().try_into().unwrap();
        assert!(carried_over.contains("not been undone") && carried_over.ends_with("Done."));
        assert!(repeated.starts_with("Not done again."), "{repeated}");
    }

    desk.model.replies("", add("eggs")).says("Both.");
    let parts = desk.tab(EDITOR).post(edit("a", "Add eggs.")).await.parts();
    assert_eq!(parts.statuses(), ["done", "running", "done"]);
    assert_eq!(desk.transcript().await, "Add eggs.Both.");

    // A new message may ask for the same thing again.
    desk.execute("delete from notes").await;
    desk.model.replies("", add("milk")).says("Again.");
    desk.tab(EDITOR).post(message("b", "Add milk.")).await.parts();
    desk.assert_notes(["milk"]).await;
}

/// Set the desk's limit.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct SetLimit {
    limit: u8,
    #[serde(default)]
    note: enact::Clearable<String>,
}

crate::open_action! {
    SetLimit: enact::Write => (), |action| action.expose_all().hint_idempotent(),
    async fn handle(self, cx: &enact::Cx<Desk, enact::Write>) -> enact::Result<()> {
        cx.app().log(format!("ran {} {:?}", self.limit, self.note));
        Ok(())
    }
}

#[tokio::test]
async fn an_edit_can_set_a_value_back_and_another_spelling_of_an_input_is_still_a_duplicate() {
    let desk = assisted_with(|it| it, |it| it, |builder| builder.add::<SetLimit>()).await;
    for input in [
        json!({ "limit": 1 }),
        json!({ "limit": "1" }),
        json!({ "limit": 2 }),
        json!({ "limit": 1 }),
        json!({ "limit": 1, "note": null }),
    ] {
        desk.model.calls("set-limit", input).says("Set.");
        desk.tab(EDITOR).post(edit("a", "Set it.")).await.parts();
    }
    assert_eq!(desk.ran(), ["1 Keep", "2 Keep", "1 Keep", "1 Clear"]);
}

#[tokio::test]
async fn a_card_of_the_replaced_turn_can_no_longer_be_confirmed() {
    let desk = assisted().await;
    let reply = Reply::new().call("add-note", json!({ "words": "a" }));
    desk.model.replies("", reply.call("refund", json!({ "amount": 10 })));
    let old = desk.tab(EDITOR).post(message("a", "Refund.")).await.parts().id();

    desk.model.calls("refund", json!({ "amount": 10 }));
    let new = desk.tab(EDITOR).post(regenerate("a", "Refund.")).await.parts().id();
    assert_eq!(desk.tab(EDITOR).approve(&old).await.code(), (409, "not-waiting"));

    desk.model.says("Refunded.");
    desk.tab(EDITOR).approve(&new).await.parts();
    assert_eq!(desk.ran(), ["refund 10"]);
}
