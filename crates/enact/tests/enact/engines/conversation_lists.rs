//! Tests a user's several conversations, and who can reach them.

use std::time::Duration;

use enact::agent::{Agent, Copilot};
use enact::testing::ScriptedModel;
use serde_json::{Value, json};

use super::assistant::*;
use super::desk::*;

async fn with_a_list() -> Assisted {
    assisted_with(|it| it, Copilot::several_conversations, |it| it).await
}

async fn list(tab: &Tab, query: &str) -> Vec<Value> {
    let listed = tab.send("GET", &format!("/conversations{query}")).await;
    listed.json["conversations"].as_array().unwrap_or_else(|| panic!("{listed:?}")).clone()
}

async fn titles(tab: &Tab, query: &str) -> Vec<String> {
    list(tab, query).await.iter().map(|it| it["title"].as_str().unwrap().to_owned()).collect()
}

async fn rename(tab: &Tab, id: &str, title: impl Into<Value>) -> crate::requests::TestResponse {
    let request = tab.request("PATCH", &format!("/conversations/{id}"));
    request.json(json!({ "title": title.into() })).to(&tab.router).await
}

#[tokio::test]
async fn each_conversation_has_its_own_history_and_a_request_without_an_id_means_the_default() {
    let desk = with_a_list().await;
    let tab = desk.tab(EDITOR);
    let id = tab.start_conversation().await;
    assert_eq!(titles(&tab, "").await, ["New conversation"]);

    for (text, conversation) in [("Plain", None), ("One", Some(&id)), ("Two", Some(&id))] {
        desk.advance(Duration::from_secs(1));
        desk.model.says("Hi.");
        let mut body = words(text);
        body["conversation"] = json!(conversation);
        tab.post(body).await.parts();
    }

    assert_eq!(desk.user_messages(), ["One", "Two"]);
    assert_eq!(tab.reload().await.text(), "PlainHi.");
    assert_eq!(tab.in_conversation(&id).reload().await.text(), "OneHi.TwoHi.");

    let [named, default] = list(&tab, "").await.try_into().unwrap();
    assert_eq!(
        [&named["id"], &named["title"], &named["default"]],
        [&json!(id), &json!("One"), &json!(false)]
    );
    assert_eq!([&default["title"], &default["default"]], [&json!("Plain"), &json!(true)]);
    assert_eq!(
        tab.in_conversation(default["id"].as_str().unwrap()).reload().await.text(),
        "PlainHi."
    );

    // A deleted conversation does not come back with the next message.
    assert_eq!(tab.send("DELETE", &format!("/conversations/{id}")).await.status, 204);
    assert_eq!(tab.in_conversation(&id).say("Three").await.code(), (404, "not-found"));
    assert_eq!(titles(&tab, "").await, ["Plain"]);
    assert!(!desk.decrypted_text("enact_exchanges").await.contains("One"));
}

#[tokio::test]
async fn an_id_reaches_only_its_owner_in_its_tenant_with_its_agent() {
    let more = |builder: enact::Builder<Desk>| {
        let other = Copilot::new("/teams/{team}/other", "other").several_conversations();
        builder.agent(Agent::new("other", ScriptedModel::new())).copilot(other)
    };
    let desk = assisted_with(|it| it, Copilot::several_conversations, more).await;
    let owner = desk.tab(EDITOR);
    desk.model.says("Hi.").says("Hi.");
    owner.say("Private").await.parts();
    owner.in_conversation(&owner.start_conversation().await).say("Private").await.parts();
    let before = list(&owner, "").await;

    let others = [
        desk.tab(VIEWER),
        desk.tab(EDITOR).at("/teams/globex/copilot"),
        desk.tab(EDITOR).at("/teams/acme/other"),
    ];
    for other in &others {
        assert!(list(other, "").await.is_empty());

        for id in before.iter().map(|it| it["id"].as_str().unwrap()) {
            let tab = other.in_conversation(id);
            for (method, rest) in
                [("GET", ""), ("DELETE", ""), ("GET", "/x/stream"), ("POST", "/stop")]
            {
                assert_eq!(tab.send(method, rest).await.code(), (404, "not-found"));
            }
            assert_eq!(tab.say("Hi").await.status, 404);
            assert_eq!(rename(other, id, "Mine").await.status, 404);
            assert_eq!(other.send("DELETE", &format!("/conversations/{id}")).await.status, 404);
        }
    }

    let id = before[0]["id"].as_str().unwrap();
    for near_miss in [id.to_uppercase(), format!("{id}%20"), format!("{id}%00"), String::new()] {
        assert_eq!(owner.in_conversation(&near_miss).send("GET", "").await.status, 404);
    }
    let mut two_ids = words("Hi");
    two_ids["conversation"] = before[1]["id"].clone();
    assert_eq!(owner.in_conversation(id).post(two_ids).await.status, 400);
    assert_eq!(list(&owner, "").await, before);
}

#[tokio::test]
async fn a_title_is_one_line_that_can_be_changed_and_searched() {
    let desk = with_a_list().await;
    let tab = desk.tab(EDITOR);
    let [first, second] = [tab.start_conversation().await, tab.start_conversation().await];

    desk.model.says("Hi.").says("Hi.");
    let long = format!("  Plan\r\nthe\u{202e} trip {}", "x".repeat(100));
    tab.in_conversation(&first).say(&long).await.parts();
    assert_eq!(titles(&tab, "?search=trip").await, [format!("Plan the trip {}…", "x".repeat(45))]);

    // The user's own title is not replaced by the first message.
    assert_eq!(
        rename(&tab, &second, " Café: 100% Straße ").await.json["title"],
        "Café: 100% Straße"
    );
    tab.in_conversation(&second).say("Something else").await.parts();

    for search in ["CAFE", "cafe%CC%81", "+strasse++caf", "100%25"] {
        assert_eq!(
            titles(&tab, &format!("?search={search}")).await,
            ["Café: 100% Straße"],
            "{search}"
        );
    }
    assert!(titles(&tab, "?search=cafe+trip").await.is_empty());

    rename(&tab, &second, "Søren’s Łódź").await;
    assert_eq!(titles(&tab, "?search=soren%27s+lodz").await.len(), 1);

    // An edit of the first message changes only a title that was made from it.
    for id in [&first, &second] {
        let tab = tab.in_conversation(id);
        let mut edit = words("Edited");
        edit["messageId"] = tab.send("GET", "").await.json["messages"][0]["id"].take();
        desk.model.says("Hi.");
        tab.post(edit).await.parts();
    }
    assert_eq!(titles(&tab, "").await, ["Søren’s Łódź", "Edited"]);

    for title in [json!(" "), json!(null), json!(7), json!("x".repeat(201))] {
        assert_eq!(rename(&tab, &second, title).await.code(), (422, "invalid"));
    }
}

#[tokio::test]
async fn a_conversation_from_before_the_list_is_listed_under_its_first_message() {
    let desk = with_a_list().await;
    desk.model.says("Hi.").says("Hi.");
    desk.tab(EDITOR).say("First").await.parts();
    desk.execute("update enact_conversations set title = null").await;
    desk.tab(EDITOR).say("Second").await.parts();

    assert_eq!(titles(&desk.tab(EDITOR), "").await, ["First"]);
}

#[tokio::test]
async fn a_user_has_at_most_a_thousand_conversations() {
    let desk = with_a_list().await;
    let tab = desk.tab(EDITOR);
    tab.start_conversation().await;

    let digits =
        (0..10).map(|n| format!("select {n} as n")).collect::<Vec<_>>().join(" union all ");
    desk.execute(&format!(
        "insert into enact_conversations (id, list_id, used_at, turn, held_until, stopping)
         select a.n * 100 + b.n * 10 + c.n, first.list_id, 0, '', 0, 0
         from ({digits}) a, ({digits}) b, ({digits}) c, (select list_id from enact_conversations) first
         where a.n + b.n + c.n > 0"
    ))
    .await;

    let refused = tab.send("POST", "/conversations").await;
    assert_eq!(refused.code(), (409, "enact-too-many-conversations"));
    assert_eq!(list(&tab, "").await.len(), 1_000);
    desk.tab(VIEWER).start_conversation().await;
}

#[tokio::test]
async fn conversations_run_side_by_side_up_to_a_limit_for_each_user() {
    let desk = with_a_list().await;
    let tab = desk.tab(EDITOR);
    desk.keep_the_model_from_ending();

    let mut streams = Vec::new();
    for _ in 0..4 {
        desk.model.says("Hi.");
        let conversation = tab.in_conversation(&tab.start_conversation().await);
        let stream = conversation.request("POST", "").json(words("Hi")).begin(&tab.router).await;
        assert_eq!(stream.status(), 200);
        assert_eq!(conversation.send("DELETE", "").await.code(), (409, "turn-running"));
        streams.push(stream);
    }
    assert_eq!(tab.say("Hi").await.code(), (429, "enact-too-many-turns"));

    desk.model.says("Hi.").says("Hi.");
    streams.push(desk.tab(VIEWER).request("POST", "").json(words("Hi")).begin(&tab.router).await);
    desk.let_the_model_end();
    for stream in streams {
        assert_eq!(crate::requests::TestResponse::of(stream).await.parts().text(), "Hi.");
    }
    assert_eq!(tab.say("Hi").await.parts().text(), "Hi.");
}
