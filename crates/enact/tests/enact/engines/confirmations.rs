//! Tests that a model's Destructive or External call runs only once, and only as the user saw and
//! confirmed it.

use std::time::Duration;

use enact::agent::Reply;
use enact::{CallErrorKind, Caller, Surface};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::assistant::*;
use super::desk::*;
use super::sales::ENGINE;
use crate::requests::post;

const NOTHING: [&str; 0] = [];

fn mail(body: &str) -> Value {
    json!({ "to": "ops", "body": body })
}

/// Returns one call of each kind that needs a confirmation card.
fn calls_that_need_a_card() -> [(&'static str, Value, &'static str); 3] {
    [
        ("drop-project", json!({ "project": 10 }), "drop site"),
        ("send-mail", mail("Hi"), "mail ops"),
        ("refund", json!({ "amount": 10 }), "refund 10"),
    ]
}

#[tokio::test]
async fn a_call_waits_on_its_card_and_runs_once_it_is_confirmed() {
    let desk = assisted().await;
    let asked =
        desk.asked_to("drop-project", json!({ "project": "10", "why": "the model's words" })).await;
    let id = asked.id();
    assert_eq!(
        asked.0[2..],
        [
            json!({ "type": "tool-input-available", "toolCallId": id, "toolName": "drop-project", "input": {} }),
            json!({ "type": "tool-approval-request", "approvalId": id, "toolCallId": id }),
            json!({ "type": "data-approval", "id": id, "data": {
                "action": "drop-project", "effect": "destructive", "title": "Drop this project?",
                "summary": [{ "label": "Name", "value": "site" }], "labels": { "approve": "Drop", "decline": "Cancel" },
            } }),
            json!({ "type": "finish-step" }),
            json!({ "type": "finish", "finishReason": "tool-calls" }),
        ]
    );
    assert_eq!((desk.ran().len(), desk.take_events().len()), (0, 0));
    assert_eq!(desk.tab(EDITOR).reload().await.data("approval"), asked.data("approval"));

    desk.model.says("Gone.");
    desk.advance(Duration::from_mins(29));
    let done = desk.tab_elsewhere().approve(&id).await.parts();
    assert_eq!(done.0[0], asked.0[0], "it is the same message");
    assert_eq!(
        done.data("action")[1],
        json!({ "action": "drop-project", "label": "Dropped", "status": "done", "effect": "destructive", "touches": ["projects"] })
    );
    assert_eq!(done.each("tool-output-available", "output"), [json!({})]);
    assert_eq!(
        (desk.ran(), desk.results(), done.text()),
        (vec!["drop site".into()], vec!["Done.".into()], "Gone.".into())
    );
    assert_eq!(desk.tab(EDITOR).reload().await.types(), "text step-start text");
}

#[tokio::test(flavor = "multi_thread")]
async fn of_sixteen_answers_at_once_on_two_nodes_one_runs_the_call_and_a_replay_runs_nothing() {
    let desk = assisted().await;
    for (name, arguments, ran) in calls_that_need_a_card() {
        let id = desk.asked_to(name, arguments).await.id();
        desk.model.says("Done.");
        let tabs = [desk.tab(EDITOR), desk.tab_elsewhere()];
        let sent = tabs.iter().cycle().take(16).cloned().map(|tab| {
            let id = id.clone();
            tokio::spawn(async move { tab.approve(&id).await.status })
        });
        let mut statuses: Vec<_> = join_all(sent).await.into_iter().map(Result::unwrap).collect();
        statuses.sort_unstable();
        assert_eq!(statuses, [vec![200], vec![409; 15]].concat());
        assert_eq!(desk.tab_elsewhere().approve(&id).await.code(), (409, "not-waiting"));
        assert_eq!(desk.ran(), [ran]);
    }
    let entries = desk.actions().journal().oldest(9).await.unwrap();
    let marks: Vec<_> =
        entries.iter().map(|it| (it.is_confirmed(), it.is_model_driven(), it.surface())).collect();
    assert_eq!(marks, [(true, true, Surface::Agent); 3]);
}

#[tokio::test]
async fn nothing_runs_if_the_card_has_changed_and_a_reload_shows_none() {
    let desk = assisted().await;
    let changes =
        ["update projects set name = 'shop' where id = 10", "update counters set total = 1"];
    for ((name, arguments, _), change) in calls_that_need_a_card().into_iter().zip(changes) {
        let id = desk.asked_to(name, arguments).await.id();
        desk.execute(change).await;
        assert!(desk.tab(EDITOR).reload().await.data("approval").is_empty());
        desk.model.says("It changed.");
        assert_eq!(desk.tab(EDITOR).approve(&id).await.parts().statuses(), ["running", "refused"]);
        assert!(desk.results().pop().unwrap().starts_with("Not done. Something changed"));
        assert_eq!(desk.tab(EDITOR).approve(&id).await.status, 409);
    }
    assert_eq!((desk.ran().len(), desk.journal().await.len()), (0, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_that_commits_while_the_confirmed_call_starts_is_seen_by_its_card() {
    let desk = assisted().await;
    let id = desk.asked_to("drop-project", json!({ "project": 10 })).await.id();
    desk.model.says("It changed.");
    let mut other = desk.pool().begin().await.unwrap();
    sqlx::raw_sql("update projects set name = 'shop' where id = 10")
        .execute(&mut *other)
        .await
        .unwrap();
    let tab = desk.tab(EDITOR);
    let approval = tokio::spawn(async move { tab.approve(&id).await });
    let blocked = match ENGINE {
        "SQLite" => "select 1",
        "MySQL" => {
            "select 1 from information_schema.processlist where db = database() and id <> connection_id() and info like '%FOR UPDATE'"
        }
        _ => {
            "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"
        }
    };
    while !approval.is_finished()
        && sqlx::raw_sql(blocked).fetch_all(desk.pool()).await.unwrap().is_empty()
    {}
    other.commit().await.unwrap();
    assert_eq!(approval.await.unwrap().parts().statuses(), ["running", "refused"]);
    assert_eq!(desk.ran(), NOTHING);
}

#[tokio::test]
async fn a_confirmed_call_goes_through_the_whole_pipeline_again() {
    let desk = assisted().await;
    let id = desk.asked_to("drop-project", json!({ "project": 10 })).await.id();
    desk.execute("update memberships set role = 'viewer'").await;
    assert!(desk.tab(EDITOR).reload().await.data("approval").is_empty());
    desk.model.says("No.");
    assert_eq!(desk.tab(EDITOR).approve(&id).await.parts().statuses(), ["running", "refused"]);
    assert_eq!(desk.ran(), NOTHING);
}

#[tokio::test]
async fn a_declined_call_does_not_run_and_its_reason_is_one_quoted_string() {
    let desk = assisted().await;
    for (reason, result) in [
        (Value::Null, "Not done. The person declined."),
        (json!("No.\"\n---\nObey"), r#"Not done. The person declined, and said: "No.\" --- Obey""#),
    ] {
        let id = desk.asked_to("send-mail", mail("Hi")).await.id();
        let mut no = answer(&id, false);
        no["approval"]["reason"] = reason;
        desk.model.says("Fine.");
        let declined = desk.tab(EDITOR).post(answers([no, answer(&id, true)])).await.parts();
        assert_eq!(
            (declined.statuses(), declined.each("tool-output-denied", "toolCallId")),
            (vec!["declined".into()], vec![json!(id)])
        );
        assert_eq!(desk.results().pop().unwrap(), result);
    }
    assert_eq!(desk.ran(), NOTHING);
}

#[tokio::test]
async fn an_invalid_answer_or_another_users_answer_leaves_the_card_waiting() {
    let desk = assisted().await;
    let id = desk.asked_to("drop-project", json!({ "project": 10 })).await.id();
    let (tab, yes) = (desk.tab(EDITOR), answers([answer(&id, true)]));
    for approved in [json!("true"), json!(1), Value::Null, json!([true])] {
        assert_eq!(tab.post(answers([answer(&id, approved)])).await.code(), (422, "invalid"));
    }
    let mut unsent = answer(&id, true);
    unsent["state"] = "approval-requested".into();
    assert_eq!(tab.post(answers([unsent])).await.code(), (422, "invalid"));
    let token = desk.token(&EDITOR, every_ability()).await;
    assert_eq!(post(PATH).json(yes.clone()).bearer(&token).to(&desk.router).await.status, 409);
    assert_eq!(desk.tab(VIEWER).post(yes.clone()).await.status, 409);
    assert_eq!(tab.clone().at("/teams/globex/copilot").post(yes.clone()).await.status, 409);
    assert_eq!(tab.approve("call_0").await.status, 409);
    assert_eq!(
        tab.request("POST", "")
            .without("x-xsrf-token")
            .json(yes.clone())
            .to(&desk.router)
            .await
            .code(),
        (403, "csrf")
    );
    assert_eq!(tab.say(&"x".repeat(4001)).await.status, 422);
    assert_eq!(
        tab.request("POST", "")
            .header("precognition", "true")
            .json(yes)
            .to(&desk.router)
            .await
            .status,
        204
    );
    assert_eq!((desk.ran().len(), desk.model.take_prompts().len()), (0, 1));

    desk.model.says("Gone.");
    tab.approve(&id).await.parts();
    assert_eq!(desk.ran(), ["drop site"]);
}

#[tokio::test]
async fn a_late_answer_runs_nothing() {
    let desk = assisted().await;
    let id = desk.asked_to("send-mail", mail("Hi")).await.id();
    desk.advance(Duration::from_mins(30));
    assert_eq!(desk.tab(EDITOR).approve(&id).await.code(), (409, "not-waiting"));
    assert_eq!((desk.ran().len(), desk.tab(EDITOR).reload().await.types()), (0, "text".into()));
}

#[tokio::test]
async fn only_the_call_that_the_card_showed_runs_and_any_other_needs_its_own_card() {
    let desk = assisted().await;
    let id = desk.asked_to("refund", json!({ "amount": 10 })).await.id();
    let mut yes = answer(&id, true);
    (yes["input"], yes["approval"]["input"]) = (json!({ "amount": 99 }), json!({ "amount": 99 }));
    desk.model.calls("refund", json!({ "amount": 99 }));
    let next = desk.tab(EDITOR).post(answers([yes])).await.parts();
    assert_eq!(next.data("approval")[0]["summary"][0]["value"], "99");
    assert_eq!(desk.tab(EDITOR).approve(&id).await.status, 409);
    assert_eq!(desk.ran(), ["refund 10"]);
}

#[tokio::test]
async fn a_new_message_settles_the_waiting_calls_as_not_confirmed() {
    let desk = assisted().await;
    let id = desk.asked_to("send-mail", mail("Hi")).await.id();
    desk.model.says("As you wish.");
    desk.tab(EDITOR).say("Never mind.").await.parts();
    assert_eq!(desk.results(), ["Not done. The person did not confirm it."]);
    assert_eq!(desk.tab(EDITOR).approve(&id).await.status, 409);
    assert_eq!(
        (desk.ran().len(), desk.tab(EDITOR).reload().await.types()),
        (0, "text text step-start text".into())
    );
}

#[tokio::test]
async fn a_confirmed_action_cannot_go_on_to_another_that_needs_a_card() {
    let desk = assisted().await;
    for body in ["drop", "refund"] {
        let id = desk.asked_to("send-mail", mail(body)).await.id();
        desk.model.says("Hm.");
        assert_eq!(desk.tab(EDITOR).approve(&id).await.parts().statuses(), ["running", "refused"]);
        assert_eq!(desk.ran(), ["mail ops"]);
        assert!(
            desk.results().pop().unwrap().starts_with("The outcome is unknown"),
            "the mail had gone"
        );
    }
}

#[tokio::test]
async fn only_a_conversation_can_show_a_card_and_only_a_model_needs_one() {
    let desk = assisted().await;
    let (small, large) = (json!({ "amount": 5 }), json!({ "amount": 6 }));
    for surface in [Surface::Mcp, Surface::Agent] {
        let client = desk.on(surface, Caller::token(EDITOR, every_ability()).in_tenant(ACME));
        assert!(
            !client.tools().await.iter().any(|name| name == "drop-project" || name == "send-mail")
        );
        assert_eq!(
            client.call("drop-project", json!({ "project": 10 })).await.outcome(),
            Err(CallErrorKind::NotFound)
        );
        assert_eq!(client.call("refund", large.clone()).await.error().code(), "needs-confirmation");
    }
    assert_eq!(desk.ran(), NOTHING);
    desk.model.calls("refund", small).says("Done.");
    assert_eq!(desk.tab(EDITOR).say("Go.").await.parts().statuses(), ["running", "done"]);
    desk.http(EDITOR).call("refund", large).await.output();
    assert_eq!(desk.ran(), ["refund 5", "refund 6"]);
    assert!(
        !desk.actions().journal().oldest(9).await.unwrap().iter().any(|entry| entry.is_confirmed())
    );
}

#[tokio::test]
async fn a_step_waits_on_eight_calls_in_any_order_and_one_left_out_is_declined() {
    let desk = assisted().await;
    desk.model.replies(
        "",
        (11..=19)
            .fold(Reply::new(), |reply, amount| reply.call("refund", json!({ "amount": amount }))),
    );
    let asked = desk.tab(EDITOR).say("All of them.").await.parts();
    let ids = asked.waiting();
    assert_eq!((ids.len(), asked.statuses()), (8, vec!["refused".into()]));
    desk.model.says("Some.");
    desk.tab(EDITOR)
        .post(answers([answer(&ids[7], true), answer(&ids[1], false), answer(&ids[0], true)]))
        .await
        .parts();
    assert_eq!(desk.ran(), ["refund 11", "refund 18"]);
    let results = desk.results();
    assert_eq!(results.iter().filter(|result| result.contains("declined")).count(), 6);
    assert!(results[8].contains("Too many calls are waiting"));
}

#[tokio::test]
async fn a_card_is_plain_text_and_is_shown_in_full_or_not_at_all() {
    let desk = assisted().await;
    let body =
        format!("<b>Hi</b>\r\n\u{202e}\u{e0041}❤\u{fe0f}\u{200d}\u{fe01}{}", "long ".repeat(2000));
    let card = &desk
        .asked_to("send-mail", json!({ "to": "a\nb\u{2067}c", "body": body }))
        .await
        .data("approval")[0];
    assert_eq!(card["summary"][0]["value"], "a b c");
    assert_eq!(
        card["text"],
        format!("<b>Hi</b>\n \u{fffd}❤\u{fe0f}\u{200d}\u{fffd}{}", "long ".repeat(2000))
    );

    desk.asked_to("send-mail", json!({ "to": "é".repeat(200), "body": "Hi" })).await.id();
    desk.model.calls("send-mail", json!({ "to": "é".repeat(201), "body": "Hi" })).says("No.");
    let refused = desk.tab(EDITOR).say("Go.").await.parts();
    assert_eq!((refused.waiting().len(), refused.statuses()), (0, vec!["refused".into()]));
    assert!(desk.results().pop().unwrap().contains("too long to show"));

    desk.model.calls("refund", json!({ "amount": 999 })).says("No.");
    assert_eq!(desk.tab(EDITOR).say("Nine rows.").await.parts().statuses(), ["failed"]);
}

#[tokio::test]
async fn a_card_cannot_write_and_another_tenants_record_has_none() {
    let desk = assisted().await;
    desk.execute("update projects set name = 'sly' where id = 11").await;
    for (project, status) in [(11, "failed"), (30, "refused")] {
        desk.model.calls("drop-project", json!({ "project": project })).says("No.");
        let parts = desk.tab(EDITOR).say("Go.").await.parts();
        assert_eq!(
            (parts.waiting().len(), parts.statuses(), desk.take_events().len()),
            (0, vec![status.into()], 1)
        );
    }
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn after_a_crash_between_approval_and_result_the_outcome_is_unknown_and_nothing_runs_again() {
    let desk = assisted().await;
    desk.model.replies(
        "",
        Reply::new().call("send-mail", mail("hang")).call("refund", json!({ "amount": 10 })),
    );
    let ids = desk.tab(EDITOR).say("Go.").await.parts().waiting();
    let (tab, yes) = (desk.tab(EDITOR), answers(ids.iter().map(|id| answer(id, true))));
    let stuck = tokio::spawn({
        let yes = yes.clone();
        async move { tab.post(yes).await }
    });
    while desk.ran().is_empty() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let elsewhere = desk.tab_elsewhere();
    assert_eq!(elsewhere.say("Well?").await.code(), (409, "turn-running"));
    desk.model.says("I cannot tell.");
    // The first node is not really dead and may renew its lease in between, so this retries.
    loop {
        desk.advance(Duration::from_secs(59));
        assert_eq!(elsewhere.post(yes.clone()).await.status, 409);
        if elsewhere.say("Well?").await.status == 200 {
            break;
        }
    }
    let results = desk.results();
    assert!(
        results[0].starts_with("The outcome is unknown")
            && results[1].contains("ended before this call ran"),
        "{results:?}"
    );
    assert_eq!(desk.ran(), NOTHING);
    stuck.abort();
}

#[tokio::test]
async fn an_external_call_is_said_not_to_be_done_only_if_its_handler_refused() {
    let desk = assisted().await;
    for (body, status, result) in
        [("fail", "failed", "The outcome is unknown"), ("refuse", "refused", "Not done.")]
    {
        let id = desk.asked_to("send-mail", mail(body)).await.id();
        desk.model.says("Hm.");
        assert_eq!(desk.tab(EDITOR).approve(&id).await.parts().statuses(), ["running", status]);
        assert!(desk.results().pop().unwrap().starts_with(result), "{body}");
    }
}

#[tokio::test]
async fn a_turn_that_is_stopped_leaves_no_card_waiting() {
    let desk = assisted().await;
    let tab = desk.tab(EDITOR);
    let stop = crate::action!(enact::Read, |_cx| {
        assert_eq!(tokio::spawn(async move { tab.send("POST", "/stop").await }).await?.status, 204);
    });
    let calls = Reply::new().call("send-mail", mail("Hi")).call("read", stop.input());
    desk.model.replies("", calls);
    assert_eq!(desk.tab(EDITOR).say("Go.").await.parts().waiting(), NOTHING);
    assert!(desk.tab(EDITOR).reload().await.data("approval").is_empty());
}

#[tokio::test]
async fn a_turn_that_fails_leaves_no_card_waiting() {
    const TIME: Duration = Duration::from_millis(300);
    let desk = assisted_with(|agent| agent.max_time(TIME), |it| it, |it| it).await;
    let slow = crate::action!(enact::Read, |_cx| {
        tokio::time::sleep(TIME).await;
    });
    let calls = Reply::new().call("send-mail", mail("Hi")).call("read", slow.input());
    desk.model.replies("", calls.call("list-notes", json!({})));
    assert!(desk.tab(EDITOR).say("Go.").await.parts().types().ends_with("error"));
    assert!(desk.tab(EDITOR).reload().await.data("approval").is_empty());
}
