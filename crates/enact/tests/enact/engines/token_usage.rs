//! Tests the record of token usage, and the budgets that rest on it.

use std::time::Duration;

use chrono::NaiveDate;
use enact::agent::{Agent, Busy, Model, Prompt, Reply, TokenBudget, TokenUsage, Words};
use enact::{Builder, Caller, Database, Read, Retention, Write};
use futures_util::future::join_all;
use serde_json::json;

use super::assistant::*;
use super::desk::*;
use crate::action;

const DAY: Duration = Duration::from_hours(24);

/// Starts a desk at noon on 20 August 2026.
async fn with_budget(budget: TokenBudget) -> Assisted {
    let more =
        move |builder: Builder<Desk>| builder.token_budget(move |_| async move { Ok(budget) });
    let desk = assisted_with(|it| it, |it| it, more).await;
    desk.set_time("2026-08-20T12:00:00Z".parse().unwrap());
    desk
}

/// Plays a turn that reads `tokens` tokens, and returns its status.
async fn spend(desk: &Assisted, tab: &Tab, tokens: u64) -> u16 {
    let status = tab.request("POST", "").header("precognition", "true").json(words("Hi"));
    let status = status.to(&tab.router).await.status;
    if status == 204 {
        desk.model.replies("Hi.", Reply::new().tokens(tokens, 0));
    }
    tab.say("Hi").await.status
}

/// Returns the tenant, the user and the input tokens of each total.
async fn inputs(query: TokenUsage<Desk>) -> Vec<String> {
    let describe = |it: enact::agent::UsageTotals| {
        format!("{} {} {}", it.tenant.unwrap(), it.actor.unwrap_or_default(), it.input_tokens)
    };
    let mut totals: Vec<_> = query.totals().await.unwrap().into_iter().map(describe).collect();
    totals.sort();
    totals
}

/// Waits for a count that is written in the background.
async fn wait_for_a_count(desk: &Assisted) {
    let recorded = async {
        while inputs(desk.actions().token_usage()).await.is_empty() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(1), recorded).await.unwrap();
}

fn august(day: u32) -> NaiveDate {
    NaiveDate::from_ymd_opt(2026, 8, day).unwrap()
}

#[tokio::test]
async fn usage_is_recorded_by_tenant_user_model_and_day() {
    let desk = with_budget(TokenBudget::new()).await;
    let call = Reply::new().call("list-notes", "{}").tokens(100, 10).cached_tokens(40, 5);
    desk.model.replies("", call).replies("None.", Reply::new().tokens(200, 20));
    desk.tab(EDITOR).say("Notes?").await.parts();

    desk.advance(DAY);
    spend(&desk, &desk.tab(EDITOR), 1).await;
    spend(&desk, &desk.tab(VIEWER), 2).await;
    spend(&desk, &desk.tab(EDITOR).at("/teams/globex/copilot"), 4).await;

    let usage = || desk.actions().token_usage();
    assert_eq!(inputs(usage()).await, ["1 1 301", "1 2 2", "2 1 4"]);
    assert_eq!(inputs(usage().in_tenant(ACME).since(august(21))).await, ["1 1 1", "1 2 2"]);
    assert_eq!(inputs(usage().by_user(EDITOR.id)).await, ["1 1 301", "2 1 4"]);

    let printed = desk.shell("token-usage --tenant acme --until 2026-08-20 --json").await;
    let expected = json!([{
        "tenant": "1", "actor": "1", "agent": "helper", "model": "scripted", "replies": 2,
        "estimated_replies": 0, "input_tokens": 300, "output_tokens": 30, "cache_read_tokens": 40,
        "cache_write_tokens": 5,
    }]);
    assert_eq!(printed.stdout.parse::<serde_json::Value>().unwrap(), expected);
    assert!(desk.shell("token-usage").await.stdout.contains("301"));

    // An action's query cannot be widened to another tenant.
    let in_an_action = action!(Read, |cx| {
        assert_eq!(inputs(cx.token_usage()?).await, ["1 1 301", "1 2 2"]);
        assert!(inputs(cx.token_usage()?.in_tenant(GLOBEX)).await.is_empty());
    });
    desk.run(in_an_action).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn replies_on_several_nodes_at_once_are_all_counted() {
    let desk = with_budget(TokenBudget::new()).await;
    let nodes = [desk.another_node(), desk.another_node()];

    let turns = nodes.iter().cycle().take(12).map(|node| {
        desk.model.replies("Hi.", Reply::new().tokens(10, 1));
        node.prompt("helper", editor(), "Hi")
    });
    assert!(join_all(turns).await.iter().all(Result::is_ok));
    assert_eq!(inputs(desk.actions().token_usage()).await, ["1 1 120"]);
}

#[tokio::test]
async fn a_tenants_daily_budget_holds_on_every_node_until_midnight() {
    let desk = with_budget(TokenBudget::new().tenant_per_day(100)).await;
    assert_eq!(spend(&desk, &desk.tab(VIEWER), 99).await, 200);
    desk.model.replies("Hi.", Reply::new().tokens(0, 1));
    desk.tab(VIEWER).say("Hi").await.parts();
    desk.model.take_prompts();

    let refused = desk.tab_elsewhere().say("Hi").await;
    assert_eq!(refused.code(), (429, "enact-token-budget-exceeded"));
    assert!(refused.json["message"].as_str().unwrap().contains("resets at midnight UTC"));
    assert_eq!(
        refused.json["details"],
        json!({ "scope": "tenant", "period": "day", "resets_at": "2026-08-21T00:00:00Z" })
    );
    assert!((42_000..=43_200).contains(&refused.header("retry-after").parse::<u32>().unwrap()));

    let from_code = desk.actions().prompt("helper", editor(), "Hi").await;
    assert_eq!(from_code.unwrap_err().code(), "enact-token-budget-exceeded");
    desk.actions().queue_prompt("helper", editor(), "Hi").await.unwrap();
    desk.drain().await;
    assert!(desk.shell("jobs --json").await.stdout.contains("enact-token-budget-exceeded"));
    assert!(desk.model.take_prompts().is_empty());
    assert_eq!(desk.tab(EDITOR).reload().await.types(), "");

    assert_eq!(spend(&desk, &desk.tab(EDITOR).at("/teams/globex/copilot"), 1).await, 200);
    desk.advance(DAY / 2);
    assert_eq!(spend(&desk, &desk.tab(EDITOR), 1).await, 200);
}

#[tokio::test]
async fn a_users_monthly_budget_adds_up_the_days_and_spares_other_users() {
    let desk = with_budget(TokenBudget::new().user_per_month(100).user_per_day(50)).await;
    let tab = desk.tab(EDITOR);
    assert_eq!([spend(&desk, &tab, 50).await, spend(&desk, &tab, 50).await], [200, 429]);

    desk.advance(DAY);
    assert_eq!(spend(&desk, &tab, 50).await, 200);
    assert_eq!(
        tab.say("Hi").await.json["details"],
        json!({ "scope": "user", "period": "month", "resets_at": "2026-09-01T00:00:00Z" })
    );
    assert_eq!(spend(&desk, &desk.tab(VIEWER), 1).await, 200);

    desk.advance(DAY * 10);
    assert_eq!(spend(&desk, &tab, 1).await, 429);
    desk.advance(DAY);
    assert_eq!(spend(&desk, &tab, 1).await, 200);
}

#[tokio::test]
async fn the_budget_is_checked_before_each_step_but_a_confirmed_call_still_runs() {
    let desk = with_budget(TokenBudget::new().user_per_day(100)).await;
    let is_over_budget = |parts: &Parts| {
        parts.each("error", "errorText")[0].as_str().unwrap().contains("reached its usage limit")
    };

    desk.model.replies("", Reply::new().call("list-notes", "{}").tokens(100, 0));
    assert!(is_over_budget(&desk.tab(VIEWER).say("Go.").await.parts()));
    assert_eq!(desk.model.take_prompts().len(), 1);

    desk.model.replies("", Reply::new().call("refund", r#"{"amount":9}"#).tokens(100, 0));
    let card = desk.tab(EDITOR).say("Go.").await.parts().id();
    assert!(is_over_budget(&desk.tab(EDITOR).approve(&card).await.parts()));
    assert_eq!((desk.ran(), desk.model.take_prompts().len()), (vec!["refund 9".into()], 1));
}

#[tokio::test]
async fn a_reply_that_is_stopped_or_has_no_counts_is_estimated_and_a_failed_request_is_free() {
    let desk = with_budget(TokenBudget::new().user_per_day(100)).await;
    let totals = async || desk.actions().token_usage().totals().await.unwrap();

    // The model's script is empty, so this request fails.
    desk.tab(EDITOR).say("Hi").await.parts();
    assert!(totals().await.is_empty());

    desk.model.replies("Twelve bytes", Reply::new().tokens(1, 1));
    let turn = desk.in_mid_reply("Hi").await;
    desk.tab(EDITOR).send("POST", "/stop").await;
    turn.await.unwrap();
    desk.let_the_model_end();
    assert_eq!(desk.tab(EDITOR).say("Hi").await.status, 429);

    desk.model.says("Twelve bytes");
    desk.tab(VIEWER).say("Hi").await.parts();
    let counts: Vec<_> =
        totals().await.iter().map(|it| (it.estimated_replies, it.output_tokens)).collect();
    assert_eq!(counts, [(1, 3), (1, 3)]);
}

#[tokio::test]
async fn tokens_that_a_handler_has_spent_are_recorded_although_it_rolls_back() {
    let desk = with_budget(TokenBudget::new().tenant_per_day(100)).await;
    desk.model.replies("Hi.", Reply::new().tokens(7, 0));

    let actions = desk.actions().clone();
    let prompting = action!(Write, |cx| {
        note(cx, "rolled back").await?;
        actions.prompt("helper", editor(), "Hi").await?;
        Err(enact::Refusal::new("no", "No."))?;
    });
    assert_eq!(desk.run(prompting).await.unwrap_err().code(), "no");

    wait_for_a_count(&desk).await;
    assert_eq!(inputs(desk.actions().token_usage()).await, ["1 1 7"]);
}

#[tokio::test]
async fn a_turn_whose_future_is_dropped_is_counted() {
    let desk = with_budget(TokenBudget::new().user_per_day(1)).await;
    desk.model.says("Twelve bytes");
    desk.keep_the_model_from_ending();

    tokio::select! {
        _ = desk.actions().prompt("helper", editor(), "Hi") => panic!("the model has ended"),
        () = desk.has_spoken() => {}
    }

    wait_for_a_count(&desk).await;
    assert_eq!(desk.tab(EDITOR).say("Hi").await.status, 429);
}

#[tokio::test]
async fn a_node_that_records_no_usage_still_prunes_and_erases_it() {
    let desk = with_budget(TokenBudget::new()).await;
    desk.set_time("2020-01-01T12:00:00Z".parse().unwrap());
    spend(&desk, &desk.tab(EDITOR), 1).await;
    let node = builder(Desk::default(), Database::from_pool(desk.pool().clone()).unwrap());
    let node = node.key(KEY.parse().unwrap()).build().unwrap();

    node.forget_user(EDITOR.id).await.unwrap();
    assert_eq!(inputs(desk.actions().token_usage()).await, ["1  1"]);

    node.prune(Retention::of(DAY)).await.unwrap();
    assert!(inputs(desk.actions().token_usage()).await.is_empty());
}

#[tokio::test]
async fn a_reply_whose_tokens_cannot_be_recorded_runs_no_call() {
    let desk = with_budget(TokenBudget::new()).await;
    spend(&desk, &desk.tab(EDITOR), 1).await;
    desk.execute("drop table enact_token_usage").await;

    desk.model.calls("add-note", json!({ "words": "free" }));
    assert!(desk.tab(EDITOR).say("Go.").await.parts().types().ends_with("error"));
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn neither_erasing_a_user_nor_pruning_gives_a_tenant_its_budget_back() {
    let desk = with_budget(TokenBudget::new().tenant_per_month(100).user_per_day(60)).await;
    let usage = || desk.actions().token_usage();
    spend(&desk, &desk.tab(EDITOR), 1).await;
    desk.advance(DAY * 12);
    spend(&desk, &desk.tab(EDITOR), 60).await;

    // The erased user's tokens count for the tenant, but not for the callers that have no user.
    desk.actions().forget_user(EDITOR.id).await.unwrap();
    desk.model.replies("Hi.", Reply::new().tokens(30, 0));
    desk.actions().prompt("helper", Caller::system().in_tenant(ACME), "Hi").await.unwrap();
    assert_eq!(spend(&desk, &desk.tab(EDITOR), 10).await, 200);
    assert_eq!(inputs(usage()).await, ["1  91", "1 1 10"]);

    desk.advance(DAY * 5);
    desk.actions().prune(Retention::of(DAY)).await.unwrap();
    assert_eq!(inputs(usage()).await, ["1  90", "1 1 10"]);
    assert_eq!(spend(&desk, &desk.tab(VIEWER), 1).await, 429);

    desk.actions().forget_tenant(ACME).await.unwrap();
    assert!(inputs(usage()).await.is_empty());
}

#[tokio::test]
async fn token_usage_can_have_a_retention_of_its_own() {
    let desk = with_budget(TokenBudget::new()).await;
    spend(&desk, &desk.tab(EDITOR), 1).await;
    desk.advance(DAY * 40);

    let kept_after = async |retention| {
        desk.actions().prune(retention).await.unwrap();
        inputs(desk.actions().token_usage()).await
    };
    assert_eq!(kept_after(Retention::new()).await, ["1 1 1"]);
    assert_eq!(kept_after(Retention::of(DAY).token_usage(DAY * 40)).await, ["1 1 1"]);
    assert!(kept_after(Retention::new().token_usage(DAY * 39)).await.is_empty());
}

#[tokio::test]
async fn a_turn_that_is_stopped_while_it_waits_to_retry_is_free() {
    struct Down(Desk);

    impl Model for Down {
        async fn reply(&self, _: &Prompt, _: &mut Words) -> enact::Result<Reply> {
            self.0.log("asked");
            Err(Busy::new("down", Some(Duration::from_secs(30))).into())
        }
    }

    let requests = Desk::default();
    let its_requests = requests.clone();
    let agent = move |_| Agent::new("helper", Down(its_requests.clone()));
    let desk = assisted_with(agent, |it| it, Builder::record_token_usage).await;

    let tab = desk.tab(EDITOR);
    let stop = async {
        requests.wait_for_log("asked").await;
        tab.send("POST", "/stop").await
    };
    tokio::join!(tab.say("Hi"), stop);

    assert!(inputs(desk.actions().token_usage()).await.is_empty());
}
