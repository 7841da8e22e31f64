//! Tests what a tenant can turn off for models.

use enact::agent::{Agent, Reply, Tool};
use enact::{Caller, TenantSwitches};
use serde_json::json;

use crate::assistant::*;
use crate::desk::*;
use crate::requests::{rpc, tool_call};

/// Ring the bell.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Ring {}

fn with_a_bell(agent: Agent<Desk>) -> Agent<Desk> {
    agent.tool(Tool::<Desk>::new("ring", async |_: Ring, cx| {
        cx.app().log("ran ring");
        Ok(String::new())
    }))
}

/// Sets the switches of `acme`. `None` makes the hook fail.
fn switch(desk: &Assisted, switches: Option<TenantSwitches>) {
    desk.actions().app().switches.lock().unwrap().insert(ACME, switches);
}

#[tokio::test]
async fn a_tenant_that_has_turned_agents_off_keeps_mcp_and_its_routes() {
    let desk = assisted().await;
    desk.actions().queue_prompt("helper", editor(), "Hi").await.unwrap();
    switch(&desk, Some(TenantSwitches::new().agents(false)));

    let refused = desk.tab(EDITOR).say("Hi").await;
    assert_eq!(refused.code(), (403, "enact-agents-turned-off"));
    assert_eq!(desk.tab(OUTSIDER).say("Hi").await.code(), (404, "not-found"));
    assert!(desk.actions().prompt("helper", editor(), "Hi").await.is_err());
    desk.drain().await;
    assert!(desk.model.take_prompts().is_empty());

    desk.mcp(EDITOR).call("add-note", json!({ "words": "mcp" })).await.outcome().unwrap();
    desk.http(EDITOR).call("add-note", json!({ "words": "http" })).await.outcome().unwrap();
    desk.assert_notes(["http", "mcp"]).await;

    desk.model.says("Hi.");
    assert_eq!(desk.tab(EDITOR).at("/teams/globex/copilot").say("Hi").await.parts().text(), "Hi.");
}

#[tokio::test]
async fn a_running_turn_stops_when_agents_are_turned_off() {
    let desk = assisted_with(with_a_bell, |it| it, |it| it).await;
    desk.model
        .replies("Wait.", Reply::new().call("add-note", r#"{"words":"a"}"#).call("ring", "{}"));
    let turn = desk.in_mid_reply("Go.").await;

    switch(&desk, Some(TenantSwitches::new().agents(false)));
    desk.let_the_model_end();

    assert!(turn.await.unwrap().parts().types().ends_with("error"));
    assert_eq!((desk.ran().len(), desk.model.take_prompts().len()), (0, 1));
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_tenant_that_has_turned_mcp_off_says_so_and_keeps_its_copilot() {
    let desk = assisted().await;
    let token = desk.token(&EDITOR, every_ability()).await;
    switch(&desk, Some(TenantSwitches::new().mcp(false)));

    let listed = rpc("/mcp/t/acme", "tools/list", json!({})).bearer(&token).to(&desk.router).await;
    assert_eq!(listed.json["error"]["message"], "An administrator has turned MCP off here.");
    let add = |path| tool_call(path, "add-note", json!({ "words": path })).bearer(&token);
    add("/mcp/t/acme").to(&desk.router).await;
    add("/mcp/t/globex").to(&desk.router).await;

    desk.model.calls("add-note", json!({ "words": "copilot" })).says("Added.");
    desk.tab(EDITOR).say("Go.").await.parts();
    desk.assert_notes(["/mcp/t/globex", "copilot"]).await;
}

#[tokio::test]
async fn a_disabled_tool_is_neither_listed_nor_run_even_with_a_card_from_before() {
    let with_requests = |it: enact::Builder<Desk>| it.approvals(enact::approval::Approvals::new());
    let desk = assisted_with(with_a_bell, |it| it, with_requests).await;
    let card = desk.asked_to("refund", json!({ "amount": 9 })).await.id();

    let disabled = ["add-note", "refund", "ring"];
    switch(&desk, Some(TenantSwitches::new().disable_tools(disabled)));
    desk.model.replies("", Reply::new().call("add-note", r#"{"words":"a"}"#).call("ring", "{}"));
    desk.model.says("No.");
    desk.tab(EDITOR).approve(&card).await.parts();
    desk.mcp(EDITOR).call("add-note", json!({ "words": "mcp" })).await.outcome().unwrap_err();

    let tools = desk.model.take_prompts().pop().unwrap().tools.into_iter().map(|tool| tool.name);
    let offered: Vec<_> = tools.chain(desk.mcp(EDITOR).tools().await).collect();
    assert_eq!(offered.iter().filter(|name| *name == "list-notes").count(), 2);
    assert!(!offered.iter().any(|name| disabled.contains(&name.as_str())), "{offered:?}");
    assert!(desk.ran().is_empty());

    desk.http(EDITOR).call("add-note", json!({ "words": "http" })).await.outcome().unwrap();
    desk.assert_notes(["http"]).await;
}

#[tokio::test]
async fn the_hook_runs_once_for_a_whole_list_and_never_for_a_call_without_a_model() {
    let desk = assisted_with(with_a_bell, |it| it, |it| it).await;
    let toolbox = desk.actions().toolbox("helper", editor()).await.unwrap();
    switch(&desk, Some(TenantSwitches::new()));
    let runs = || desk.take_log().iter().filter(|line| *line == "switches").count();

    assert!(toolbox.tools().await.unwrap().len() > 5);
    assert_eq!(runs(), 1);
    assert!(desk.mcp(EDITOR).tools().await.len() > 5);
    assert_eq!(runs(), 1);

    desk.http(EDITOR).call("list-notes", json!({})).await.outcome().unwrap();
    desk.actions().run(Caller::system().in_tenant(ACME), ListNotes).await.unwrap();
    assert_eq!(runs(), 0);
}

#[tokio::test]
async fn a_hook_that_fails_lets_no_model_in() {
    let desk = assisted().await;
    switch(&desk, None);

    assert_eq!(desk.tab(EDITOR).say("Hi").await.status, 500);
    let called = desk.mcp(EDITOR).call("add-note", json!({ "words": "mcp" })).await;
    assert!(called.model_reads().contains("Something went wrong"));
    desk.assert_notes([]).await;
}
