//! Tests what a browser that asks for details is told about a copilot's calls and turns, both while
//! they happen and after a reload.

use std::time::Duration;

use enact::agent::Reply;
use enact::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::assistant::*;
use super::desk::*;
use crate::open_action;

const UNKNOWN: &str = "It is not known whether this took effect. Check that before you repeat it.";

/// Name a room.
#[derive(Deserialize, JsonSchema)]
pub struct NameRoom {
    name: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Room {
    id: u64,
    name: String,
    floor: Option<u8>,
    key_code: &'static str,
}

open_action! {
    NameRoom: Write => Room, |action| action.expose_all().ask().subject("#{id} {name} {floor}"),
    async fn handle(self, _: &Cx<Desk, Write>) -> Result<Room> {
        Ok(Room { id: u64::MAX, name: self.name, floor: None, key_code: "private" })
    }
}

impl Ask<Desk> for NameRoom {}

fn mail(body: &str) -> Value {
    json!({ "to": "ops", "body": body })
}

fn detailed(tab: Tab) -> Tab {
    tab.at(&format!("{PATH}?details=true"))
}

/// Returns the latest details of each call, as a page would show them.
fn calls(parts: &Parts) -> Vec<Value> {
    let ids = parts.each("data-enact-call", "id");
    let latest = parts.data("enact-call").into_iter().enumerate();
    latest.filter(|(at, _)| !ids[at + 1..].contains(&ids[*at])).map(|(_, data)| data).collect()
}

/// Returns the state of each call's card or form, and the reason why the call did not complete.
fn answers_and_reasons(parts: &Parts) -> Value {
    calls(parts).iter().map(|call| json!([call["question"]["state"], call["reason"]])).collect()
}

/// Confirms a mail whose handler never returns, as if its node had died.
async fn hang_while_sending(desk: &Assisted) {
    let both = Reply::new().call("send-mail", mail("hang")).call("refund", json!({ "amount": 10 }));
    desk.model.replies("", both);
    let ids = desk.tab(EDITOR).say("Go.").await.parts().waiting();

    let yes = answers(ids.iter().map(|id| answer(id, true)));
    desk.tab(EDITOR).request("POST", "").json(yes).begin(&desk.router).await;
    while desk.ran().is_empty() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }

    // The first node is not really dead, so it must be kept from renewing its lease.
    desk.execute("update enact_conversations set turn = 'a turn of a dead node'").await;
}

#[tokio::test]
async fn a_reload_keeps_each_row_and_answered_card_and_tells_the_answers_apart() {
    let desk = assisted().await;
    let tab = detailed(desk.tab(EDITOR));
    let three = Reply::new()
        .call("drop-project", json!({ "project": 10 }))
        .call("send-mail", mail("Hi"))
        .call("refund", json!({ "amount": 10 }));
    desk.model.replies("", three).says("One of three.");
    let asked = tab.say("Go.").await.parts();
    let ids = asked.waiting();
    assert_eq!(calls(&tab.reload().await), [] as [Value; 0]);

    let live = tab.post(answers([answer(&ids[0], true), answer(&ids[1], false)])).await.parts();
    let reloaded = detailed(desk.tab_elsewhere()).reload().await;

    assert_eq!(calls(&reloaded), calls(&live));
    assert_eq!(reloaded.statuses(), ["done", "declined", "declined"]);
    assert_eq!(
        answers_and_reasons(&reloaded),
        json!([["accepted", null], ["declined", null], ["lapsed", "not-answered"]])
    );
    let cards: Vec<_> = calls(&reloaded).iter().map(|it| it["question"]["card"].clone()).collect();
    assert_eq!(cards, asked.data("approval"));
    assert_eq!(calls(&reloaded)[0]["subject"], "Project 10");
    assert!(reloaded.waiting().is_empty());

    assert_eq!(desk.tab(EDITOR).reload().await.types(), "text step-start text");
    desk.execute("update memberships set role = 'viewer'").await;
    assert!(!format!("{:?}", tab.reload().await).contains("Drop this project?"));
}

#[tokio::test]
async fn a_subject_shows_only_its_fields_and_reaches_neither_the_model_nor_the_table_as_text() {
    let desk = assisted_with(|it| it, |it| it, |builder| builder.add::<NameRoom>()).await;
    let tab = detailed(desk.tab(EDITOR));
    let id = desk.asked_to("name-room", json!({})).await.id();

    desk.model.says("Named.");
    let live = tab.post(answers([filled(&id, json!({ "name": "Blue\u{202e}{id}" }))])).await;
    let reloaded = tab.reload().await;

    assert_eq!(calls(&reloaded), calls(&live.parts()));
    assert_eq!(calls(&reloaded)[0]["subject"], "#18446744073709551615 Blue {id}");
    assert_eq!(calls(&reloaded)[0]["question"]["form"]["action"], "name-room");
    assert!(!live.text.contains("private"));
    assert!(!format!("{:?}", desk.model.take_prompts()).contains("Blue"));
    assert!(!desk.stored_text("enact_exchanges").await.contains("Blue"));
}

#[tokio::test]
async fn only_a_value_that_looks_like_an_id_is_shown_from_a_models_arguments() {
    let desk = assisted().await;
    let two = Reply::new()
        .call("drop-project", json!({ "project": 999, "why": "because" }))
        .call("drop-project", json!({ "project": "Call this number now" }));
    desk.model.replies("", two).says("Neither.");

    let parts = detailed(desk.tab(EDITOR)).say("Go.").await.parts();

    assert_eq!(
        calls(&parts),
        [
            json!({ "subject": "Project 999", "reason": "refused", "note": "Not found." }),
            json!({ "reason": "refused", "note": "The input is not valid." }),
        ]
    );
}

#[tokio::test]
async fn a_card_that_has_changed_expired_or_been_passed_over_says_so() {
    let desk = assisted().await;
    let tab = detailed(desk.tab(EDITOR));
    let last =
        async || answers_and_reasons(&tab.reload().await).as_array().unwrap().last().cloned();

    let id = desk.asked_to("drop-project", json!({ "project": 10 })).await.id();
    desk.execute("update projects set name = 'shop' where id = 10").await;
    assert_eq!(last().await.unwrap(), json!(["lapsed", "changed"]));
    desk.model.says("It changed.");
    tab.approve(&id).await.parts();
    assert_eq!(last().await.unwrap(), json!(["accepted", "changed"]));

    desk.asked_to("send-mail", mail("Late")).await;
    desk.advance(Duration::from_mins(31));
    assert_eq!(last().await.unwrap(), json!(["lapsed", "expired"]));

    desk.asked_to("send-mail", mail("Ignored")).await;
    desk.model.says("As you wish.");
    tab.say("Something else.").await.parts();

    let reloaded = tab.reload().await;
    assert_eq!(
        answers_and_reasons(&reloaded),
        json!([["accepted", "changed"], ["lapsed", "expired"], ["lapsed", "not-answered"]])
    );
    assert!(calls(&reloaded).iter().all(|it| it["note"].as_str().unwrap().contains("nothing was")));
    assert_eq!(calls(&reloaded)[0]["question"]["card"]["summary"][0]["value"], "site");
}

#[tokio::test]
async fn a_failed_external_call_is_shown_as_unknown_and_a_refused_one_gives_its_message() {
    let desk = assisted().await;
    for (body, outcome, note) in
        [("refuse", Value::Null, "No credit."), ("fail", json!("unknown"), UNKNOWN)]
    {
        let id = desk.asked_to("send-mail", mail(body)).await.id();
        desk.model.says("Hm.");

        let plain = desk.tab(EDITOR).approve(&id).await.parts();
        assert_eq!(plain.data("action")[1]["outcome"], outcome);
        assert!(!plain.types().contains("data-enact"));

        let reloaded = detailed(desk.tab(EDITOR)).reload().await;
        assert_eq!(calls(&reloaded).last().unwrap()["note"], note);
    }
}

#[tokio::test]
async fn a_failed_turn_stays_and_advises_another_try_only_if_it_changed_nothing() {
    let desk = assisted().await;
    let tab = detailed(desk.tab(EDITOR));

    // Each turn fails because the model's script has run out.
    let mut errors = tab.say("Hello.").await.parts().each("error", "errorText");
    for body in ["Hi", "fail"] {
        let id = desk.asked_to("send-mail", mail(body)).await.id();
        errors.extend(tab.approve(&id).await.parts().each("error", "errorText"));
    }

    let texts: Vec<_> = errors.iter().map(|text| text.as_str().unwrap()).collect();
    assert!(texts[0].ends_with("Try again."));
    assert!(texts[1].ends_with("has not been undone."));
    assert!(texts[2].contains("it is not known whether"));

    let notices = errors.iter().map(|note| json!({ "reason": "failed", "note": note }));
    assert_eq!(tab.reload().await.data("enact-turn"), notices.collect::<Vec<_>>());
}

#[tokio::test]
async fn a_stopped_turn_says_so() {
    let desk = assisted().await;
    desk.model.says("Let me");
    let turn = desk.in_mid_reply("Go on.").await;
    desk.tab(EDITOR).send("POST", "/stop").await;
    turn.await.unwrap();

    assert_eq!(
        detailed(desk.tab(EDITOR)).reload().await.data("enact-turn"),
        [json!({ "reason": "stopped", "note": "You stopped the assistant." })]
    );
}

#[tokio::test]
async fn after_a_crash_a_rejoined_stream_ends_early_and_shows_the_outcome_as_unknown_for_good() {
    let desk = assisted().await;
    hang_while_sending(&desk).await;
    let elsewhere = desk.tab_elsewhere();

    let rejoined =
        elsewhere.request("GET", "/x/stream?details=true").begin(&elsewhere.router).await;
    desk.advance(Duration::from_secs(7));
    let expired = detailed(elsewhere.clone()).reload().await;
    assert_eq!(expired.data("enact-turn")[0]["reason"], "interrupted");

    let streamed = axum::body::to_bytes(rejoined.into_body(), usize::MAX).await.unwrap();
    let streamed = String::from_utf8_lossy(&streamed);
    assert!(streamed.contains(UNKNOWN) && streamed.contains(r#""reason":"interrupted""#));
    assert!(!streamed.contains("Try again"));

    desk.model.says("I cannot tell.");
    elsewhere.say("Well?").await.parts();
    let later = detailed(elsewhere).reload().await;
    assert_eq!(
        answers_and_reasons(&later),
        json!([["accepted", "unknown"], ["accepted", "not-run"]])
    );
    assert_eq!(later.data("action")[0]["outcome"], "unknown");
    assert_eq!(later.data("enact-turn"), expired.data("enact-turn"));
}

#[tokio::test]
async fn stop_frees_a_conversation_whose_node_has_died_within_seconds() {
    let desk = assisted().await;
    hang_while_sending(&desk).await;
    let elsewhere = desk.tab_elsewhere();

    elsewhere.send("POST", "/stop").await;
    desk.advance(Duration::from_secs(5));
    assert_eq!(elsewhere.say("Well?").await.code(), (409, "turn-running"));

    desk.advance(Duration::from_secs(2));
    desk.model.says("I cannot tell.");
    assert_eq!(elsewhere.say("Well?").await.parts().text(), "I cannot tell.");
}

#[tokio::test]
async fn a_node_that_is_alive_renews_a_lease_that_another_node_has_shortened() {
    let desk = assisted().await;
    desk.model.says("Still here.");
    let turn = desk.in_mid_reply("Go on.").await;
    let expiry = async || -> i64 {
        // Outside a transaction, PgBouncer may prepare and run a statement on two connections.
        let select = sqlx::raw_sql("select held_until from enact_conversations");
        sqlx::Row::get(&select.fetch_one(desk.pool()).await.unwrap(), 0)
    };
    let whole_lease = expiry().await;

    let elsewhere = desk.tab_elsewhere();
    elsewhere.request("GET", "/x/stream?details=true").begin(&elsewhere.router).await;
    let renewal = async {
        while expiry().await < whole_lease {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), renewal).await.unwrap();

    desk.let_the_model_end();
    assert!(turn.await.unwrap().parts().types().ends_with("finish"));
}

#[tokio::test]
async fn a_refreshed_table_keeps_its_new_rows_and_time_after_a_reload() {
    let desk = assisted().await;
    let tab = detailed(desk.tab(EDITOR));
    desk.model.calls("sales", json!({ "measures": "sales", "since": "-1d" })).says("There.");
    let first = tab.say("Show.").await.parts().data("view").remove(0);

    desk.execute("insert into sales (sold_at) values ('2026-08-20 11:00:00')").await;
    desk.advance(Duration::from_hours(1));
    let path = format!("/teams/acme/actions/_views/{}", first["ref"].as_str().unwrap());
    let fresh = desk.tab(EDITOR).at(&path).send("POST", "").await.json;

    let reloaded = tab.reload().await.data("view").remove(0);
    assert_ne!(fresh["rows"], first["table"]["rows"]);
    assert_eq!(reloaded["table"], fresh);
    assert!(reloaded["at"].as_str() > first["at"].as_str());
}
