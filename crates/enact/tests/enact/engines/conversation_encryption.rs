//! Tests that conversations are encrypted at rest, and that they survive a change of key.

use enact::agent::{Agent, Copilot, Reply};
use enact::{Actions, AppKey, Database};
use serde_json::json;

use super::assistant::*;
use super::desk::*;
use super::sales::Sales;

const TABLES: [&str; 4] =
    ["enact_conversations", "enact_exchanges", "enact_views", "enact_attachments"];
const NEW_KEY: &str = "EEEEEEEEEEEEEEEEEEEEEEEEEEEEEEEEEEEEEEEEEEE=";

fn with_everything(copilot: Copilot<Desk>) -> Copilot<Desk> {
    copilot.several_conversations().attachments()
}

/// Starts a desk whose editor has a conversation with a title, a turn, a table and a file.
async fn with_a_conversation() -> Assisted {
    let desk = assisted_with(|it| it, with_everything, |it| it).await;
    desk.model.calls("sales", json!({ "measures": "sales" })).says("A private reply.");
    let message = with_files("A private message.", [file("private.txt", "", b"A private file.")]);
    desk.tab(EDITOR).post(message).await.parts();
    desk
}

/// Starts a node that has these keys, the current one first. Returns it with a tab for the editor.
fn node_with_keys(desk: &Assisted, keys: &[&str]) -> (Actions<Desk>, Tab) {
    let key = keys.iter().map(|key| key.parse().unwrap()).reduce(AppKey::or_earlier).unwrap();
    let node = Actions::builder(Desk::default(), Database::from_pool(desk.pool().clone()).unwrap())
        .key(key)
        .add::<ListNotes>()
        .dataset::<Sales>()
        .agent(Agent::new("helper", desk.model.clone()).toolset("default"))
        .copilot(with_everything(Copilot::new("/teams/{team}/copilot", "helper")))
        .build()
        .unwrap();

    let token = node.csrf_token(&EDITOR).unwrap().to_string();
    let tab = Tab { router: node.http(), token, ..desk.tab(EDITOR) };
    (node, tab)
}

async fn assert_opens_whole(tab: &Tab) {
    let parts = tab.reload().await;
    assert_eq!(parts.text(), "A private message.A private reply.");
    assert_eq!(parts.data("view").len(), 1);
    assert_eq!(tab.download(&parts.each("file", "url")[0]).await.text, "A private file.");

    let listed = tab.send("GET", "/conversations").await.json;
    assert_eq!(listed["conversations"][0]["title"], "A private message.");
}

#[tokio::test]
async fn nothing_that_was_said_shown_or_attached_is_stored_as_plain_text() {
    let desk = with_a_conversation().await;

    for table in TABLES {
        let stored = desk.stored_text(table).await;
        assert!(
            stored.contains(" 1.") && !stored.contains("private") && !stored.contains('{'),
            "{stored}"
        );
    }
    assert_opens_whole(&desk.tab(EDITOR)).await;
}

#[tokio::test]
async fn a_turn_that_is_moved_to_another_conversation_cannot_be_read_there() {
    let desk = with_a_conversation().await;
    let id = desk.tab(VIEWER).start_conversation().await;
    desk.execute(&format!("update enact_exchanges set conversation = '{id}'")).await;

    let refused = desk.tab(VIEWER).in_conversation(&id).send("GET", "").await;
    assert_eq!(refused.code(), (409, "enact-conversation-unreadable"));
}

#[tokio::test]
async fn the_command_moves_every_value_to_the_current_key() {
    let desk = with_a_conversation().await;
    let (rotating, tab) = node_with_keys(&desk, &[NEW_KEY, KEY]);
    assert_opens_whole(&tab).await;

    assert_eq!(rotating.encrypt_conversations().await.unwrap(), 4);
    assert_eq!(rotating.encrypt_conversations().await.unwrap(), 0);
    assert_opens_whole(&node_with_keys(&desk, &[NEW_KEY]).1).await;
}

#[tokio::test]
async fn plain_text_still_opens_and_the_command_encrypts_all_of_it() {
    let desk = with_a_conversation().await;
    let other = desk.tab(VIEWER);
    for _ in 0..22 {
        desk.model.replies("", Reply::new());
        other.say("A private word.").await.parts();
    }
    desk.store_as_plain_text("enact_exchanges").await;
    desk.store_as_plain_text("enact_views").await;
    assert_opens_whole(&desk.tab(EDITOR)).await;

    let output = desk.shell("encrypt-conversations").await;
    assert!(output.code == 0 && output.stderr.contains("encrypted: 24."), "{output:?}");

    for table in TABLES {
        assert!(!desk.stored_text(table).await.contains('{'));
    }
    assert_opens_whole(&desk.tab(EDITOR)).await;
}

#[tokio::test]
async fn without_its_key_a_conversation_is_refused_and_kept_but_can_be_deleted() {
    let desk = with_a_conversation().await;
    let (node, tab) = node_with_keys(&desk, &[NEW_KEY]);

    for refused in [tab.send("GET", "").await, tab.say("Hello?").await] {
        assert_eq!(refused.code(), (409, "enact-conversation-unreadable"));
        assert_eq!(refused.json["details"], json!({ "conversations": true }));
    }
    let error = node.encrypt_conversations().await.unwrap_err().to_string();
    assert!(error.contains("4 of the values") && error.contains("ENACT_PREVIOUS_KEYS"), "{error}");
    assert_eq!(tab.send("GET", "/conversations").await.json["conversations"][0]["default"], true);
    assert_opens_whole(&desk.tab(EDITOR)).await;

    assert_eq!(tab.send("DELETE", "").await.status, 204);
    for table in TABLES {
        assert_eq!(desk.stored_text(table).await, "");
    }
}

#[tokio::test]
async fn erasing_a_user_removes_all_their_conversations_and_files() {
    let desk = with_a_conversation().await;
    desk.tab(EDITOR).start_conversation().await;

    assert_eq!(desk.actions().forget_user(EDITOR.id).await.unwrap().conversations, 2);
    for table in TABLES {
        assert_eq!(desk.stored_text(table).await, "");
    }
}

#[tokio::test]
async fn a_node_without_the_copilot_still_encrypts_and_erases_its_titles_and_files() {
    let desk = with_a_conversation().await;
    let key = NEW_KEY.parse::<AppKey>().unwrap().or_earlier(KEY.parse().unwrap());
    let database = Database::from_pool(desk.pool().clone()).unwrap();
    let node = Actions::builder(Desk::default(), database).key(key).build().unwrap();

    assert_eq!(node.encrypt_conversations().await.unwrap(), 4);
    assert_opens_whole(&node_with_keys(&desk, &[NEW_KEY]).1).await;

    node.forget_user(EDITOR.id).await.unwrap();
    for table in TABLES {
        assert_eq!(desk.stored_text(table).await, "");
    }
}
