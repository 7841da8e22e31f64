//! Tests which conversation a request can reach, and the lease that a turn takes on it.

use std::time::Duration;

use enact::agent::{Copilot, Reply};
use futures_util::future::join_all;
use serde_json::json;

use super::assistant::*;
use super::desk::*;

#[tokio::test]
async fn each_user_tenant_and_subject_has_a_conversation_that_no_other_can_name() {
    let about = || {
        Copilot::new("/teams/{team}/projects/{project}/copilot", "helper")
            .subject::<Project>("project")
    };
    let more = move |builder: enact::Builder<Desk>| {
        let other = enact::agent::Agent::new("other", enact::testing::ScriptedModel::new());
        builder.copilot(about()).agent(other).copilot(Copilot::new("/teams/{team}/other", "other"))
    };
    let desk = assisted_with(|it| it, |it| it, more).await;
    let project = |id: &str| desk.tab(EDITOR).at(&format!("/teams/acme/projects/{id}/copilot"));
    let tabs = [
        desk.tab(EDITOR),
        desk.tab(VIEWER),
        desk.tab(EDITOR).at("/teams/globex/copilot"),
        project("10"),
        project("11"),
    ];
    for round in 1..=2 {
        for (place, tab) in tabs.iter().enumerate() {
            let mut body = words(&format!("tab {place} 😀"));
            body["id"] = "the same chat".into();
            desk.model.says("Hi.");
            tab.post(body).await.parts();
            assert_eq!(desk.user_messages(), vec![format!("tab {place} 😀"); round]);
        }
    }
    assert_eq!(desk.tab(EDITOR).at("/teams/acme/other").reload().await.types(), "");
    assert_eq!(project("010").reload().await, project("10").reload().await);
    for tab in [desk.tab(OUTSIDER), project("30"), project("12"), project("ten"), project("%00")] {
        for (method, rest) in [("GET", ""), ("DELETE", ""), ("GET", "/x/stream"), ("POST", "/stop")]
        {
            assert_eq!(tab.send(method, rest).await.code(), (404, "not-found"));
        }
        assert_eq!(tab.say("Hi").await.status, 404);
    }

    desk.model.calls("drop-project", json!({ "project": 10 }));
    assert_eq!(
        project("11").say("Drop it.").await.parts().data("approval")[0]["summary"][0]["value"],
        "app"
    );
    let tools = desk.model.take_prompts().pop().unwrap().tools;
    let schema = &tools.iter().find(|tool| tool.name == "drop-project").unwrap().schema;
    assert_eq!([&schema["properties"], &schema["required"]], [&json!({}), &json!([])]);
}

#[tokio::test(flavor = "multi_thread")]
async fn of_requests_at_once_one_gets_the_turn_before_any_model_work() {
    let desk = assisted().await;
    // The first iteration creates the conversation, and the second uses the existing one.
    for _ in 0..2 {
        desk.model.says("Me.");
        desk.keep_the_model_from_ending();
        let tabs = [desk.tab(EDITOR), desk.tab_elsewhere()];
        let sent: Vec<_> = tabs
            .iter()
            .cycle()
            .take(8)
            .cloned()
            .map(|tab| tokio::spawn(async move { tab.say("Hi").await }))
            .collect();
        while sent.iter().filter(|it| it.is_finished()).count() < 7 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        desk.has_spoken().await;
        assert_eq!(desk.tab(EDITOR).send("DELETE", "").await.code(), (409, "turn-running"));
        desk.let_the_model_end();
        let refused = join_all(sent)
            .await
            .into_iter()
            .filter(|answer| answer.as_ref().unwrap().status == 409);
        assert_eq!((refused.count(), desk.model.take_prompts().len()), (7, 1));
    }
}

#[tokio::test]
async fn a_turn_outlives_its_tab_and_a_resume_replays_it_from_the_start() {
    let desk = assisted().await;
    desk.model
        .replies("One moment. ", Reply::new().call("add-note", json!({ "words": "kept" })))
        .says("Added.");
    assert_eq!(desk.tab(EDITOR).send("GET", "/chat/stream").await.status, 204);
    desk.in_mid_reply("Add a note.").await.abort();
    assert_eq!(desk.tab(VIEWER).send("GET", "/chat/stream").await.status, 204);

    let mut resumed = Vec::new();
    for tab in [desk.tab(EDITOR), desk.tab_elsewhere()] {
        resumed.push(tab.request("GET", "/chat/stream").begin(&tab.router).await);
    }
    desk.let_the_model_end();
    for stream in resumed {
        let parts = crate::requests::TestResponse::of(stream).await.parts();
        assert!(
            parts.types().starts_with("start start-step text-start")
                && parts.types().ends_with("finish-step finish"),
            "{parts:?}"
        );
        assert_eq!(
            (parts.text(), parts.statuses().pop().unwrap()),
            ("One moment. Added.".into(), "done".into())
        );
    }
    assert_eq!(desk.tab(EDITOR).reload().await.text(), "Add a note.One moment. Added.");
    desk.assert_notes(["kept"]).await;
}

#[tokio::test]
async fn a_resume_after_an_answer_has_the_whole_message() {
    let desk = assisted().await;
    desk.model
        .replies("First. ", Reply::new().call("refund", json!({ "amount": 10 })))
        .says("Second.");
    let (tab, id) = (desk.tab(EDITOR), desk.tab(EDITOR).say("Go.").await.parts().id());
    desk.keep_the_model_from_ending();
    drop(tab.request("POST", "").json(answers([answer(&id, true)])).begin(&tab.router).await);
    desk.has_spoken().await;
    let resumed = tab.request("GET", "/chat/stream").begin(&tab.router).await;
    desk.let_the_model_end();
    let parts = crate::requests::TestResponse::of(resumed).await.parts();
    assert_eq!(
        (parts.text(), parts.each("start", "messageId").len()),
        ("First. Second.".into(), 1)
    );
    let types = parts.types();
    assert!(
        types.find("tool-input-available").unwrap() < types.find("tool-output-available").unwrap(),
        "{types}"
    );
}

#[tokio::test]
async fn a_stop_from_any_node_ends_the_turn_keeps_its_text_and_runs_no_more_calls() {
    let desk = assisted().await;
    for tab in [desk.tab(EDITOR), desk.tab_elsewhere()] {
        desk.model.replies("Let me ", Reply::new().call("add-note", json!({ "words": "never" })));
        let turn = desk.in_mid_reply("Go. ").await;
        assert_eq!(tab.send("POST", "/stop").await.status, 204);
        assert!(turn.await.unwrap().parts().types().ends_with("text-end finish-step finish"));
    }
    // This time the reply ends before its node has checked for a stop request.
    desk.model.replies(
        "",
        Reply::new()
            .call("refund", json!({ "amount": 10 }))
            .call("add-note", json!({ "words": "never" })),
    );
    let turn = desk.in_mid_reply("Go.").await;
    desk.tab_elsewhere().send("POST", "/stop").await;
    desk.let_the_model_end();
    assert!(turn.await.unwrap().parts().waiting().is_empty());
    assert_eq!(desk.tab(EDITOR).reload().await.text(), "Go. Let me Go. Let me Go.");
    desk.assert_notes([]).await;

    desk.model.calls("add-note", json!({ "words": "now" })).says("Added.");
    desk.tab(EDITOR).say("Again.").await.parts();
    desk.assert_notes(["now"]).await;
}

#[tokio::test]
async fn a_turn_that_has_lost_its_lease_on_the_conversation_writes_nothing() {
    let desk = assisted().await;
    desk.model.replies("Hm.", Reply::new().call("add-note", json!({ "words": "never" })));
    let turn = desk.in_mid_reply("Go.").await;
    assert_eq!(desk.actions().forget_user(EDITOR.id).await.unwrap().conversations, 1);
    desk.let_the_model_end();
    assert!(turn.await.unwrap().parts().types().ends_with("error"));
    desk.assert_notes([]).await;
    assert_eq!(desk.stored_text("enact_exchanges").await, "");
}

#[tokio::test]
async fn deleting_forgetting_and_pruning_remove_a_conversation_with_its_tables_and_no_other() {
    let desk = assisted().await;
    let globex = desk.tab(EDITOR).at("/teams/globex/copilot");
    let tabs = [
        desk.tab(EDITOR),
        desk.tab(VIEWER),
        globex,
        desk.tab(OUTSIDER).at("/teams/initech/copilot"),
    ];
    for tab in &tabs {
        desk.model.calls("sales", json!({ "measures": ["sales"] })).says("There.");
        tab.say("Show.").await.parts();
    }
    let left =
        async || join_all(tabs.iter().map(async |tab| tab.reload().await.data("view").len())).await;
    assert_eq!(tabs[0].send("DELETE", "").await.status, 204);
    assert_eq!(left().await, [0, 1, 1, 1]);
    desk.actions().forget_user(VIEWER.id).await.unwrap();
    assert_eq!(left().await, [0, 0, 1, 1]);
    desk.actions().forget_tenant(GLOBEX).await.unwrap();
    desk.actions().prune(enact::Retention::of(Duration::from_hours(1))).await.unwrap();
    assert_eq!(left().await, [0, 0, 0, 1]);
    desk.advance(Duration::from_hours(2));
    assert_eq!(
        desk.actions()
            .prune(enact::Retention::of(Duration::from_hours(1)))
            .await
            .unwrap()
            .conversations,
        1
    );
    for table in ["enact_conversations", "enact_exchanges", "enact_views"] {
        assert_eq!(desk.stored_text(table).await, "");
    }
}

#[tokio::test]
async fn a_form_is_answered_once_and_only_by_its_owner_in_time() {
    let desk = assisted().await;
    let answered = async || {
        let id = desk.asked_to("book", json!({ "seats": 1 })).await.id();
        answers([filled(&id, json!({ "title": "Tea" }))])
    };
    let body = answered().await;
    assert_eq!(desk.tab(VIEWER).post(body.clone()).await.status, 409);
    desk.model.says("Booked.");
    desk.tab_elsewhere().post(body.clone()).await.parts();
    assert_eq!(desk.tab(EDITOR).post(body).await.status, 409);
    let late = answered().await;
    desk.advance(Duration::from_mins(30));
    assert_eq!(desk.tab(EDITOR).post(late).await.status, 409);
    assert_eq!(desk.ran(), ["book Tea 1 None None"]);
}

#[tokio::test]
async fn a_turn_that_fails_does_so_on_every_node_that_follows_it() {
    let desk = assisted().await;
    let turn = desk.in_mid_reply("The script is empty.").await;
    let tab = desk.tab_elsewhere();
    let followed = tab.request("GET", "/chat/stream").begin(&tab.router).await;
    desk.let_the_model_end();
    for answer in [turn.await.unwrap(), crate::requests::TestResponse::of(followed).await] {
        assert!(answer.parts().types().ends_with(" error"), "{}", answer.text);
    }
}
