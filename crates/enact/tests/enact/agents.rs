//! Tests the agent loop and its limits, the ways to use an agent's tools without a copilot, and the
//! start-up checks of an agent's declaration.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use enact::agent::{Agent, Copilot, Message, Reply, Tool};
use enact::prelude::*;
use enact::testing::ScriptedModel;
use enact::{Builder, CallErrorKind, Caller, EffectKind, Grants};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::assistant::*;
use crate::desk::*;
use crate::input::builder;

const UNKNOWN: &str =
    "The outcome is unknown. Find out whether it took effect before you try again.";

/// Do a chore.
#[derive(Deserialize, JsonSchema)]
struct Chore {
    #[schemars(length(max = 9))]
    what: String,
}

fn chores() -> Tool<Desk> {
    Tool::new("chore", async |chore: Chore, cx: Cx<Desk, Write>| {
        match chore.what.as_str() {
            "drop" => cx.run(DropProject { project: Id::new(10) }).await?,
            "refund" => cx.run(Refund { amount: 99 }).await?,
            "panic" => panic!("a private cause"),
            "refuse" => return Err(Refusal::new("later", "Not today.").into()),
            words => note(&cx, words).await?,
        }
        Ok(format!("{} {}", chore.what, cx.is_model_driven()))
    })
}

fn names(tools: &[enact::agent::ToolSpec]) -> Vec<&str> {
    tools.iter().map(|tool| &*tool.name).collect()
}

#[tokio::test]
async fn an_agent_prompted_from_code_acts_as_its_caller_and_shows_no_card_or_form() {
    let usage = Arc::new(Mutex::new(Vec::new()));
    let recorded = usage.clone();
    let metered = move |agent: Agent<Desk>| {
        let recorded = recorded.clone();
        let agent =
            agent.instructions_from(async |cx| Ok(format!("The team is {}.", cx.tenant()?.id)));
        agent.on_usage(move |it| {
            recorded.lock().unwrap().push((it.actor, it.tenant, it.input_tokens, it.output_tokens));
            async {}
        })
    };
    let desk = assisted_with(metered, |it| it, |it| it).await;
    let calls = Reply::new()
        .call("add-note", json!({ "words": "hi" }))
        .call("drop-project", json!({ "project": 10 }));
    desk.model.replies("First.", calls.call("book", "{}").tokens(7, 3)).says("Last.");
    assert_eq!(desk.actions().prompt("helper", editor(), "Go.").await.unwrap().words(), "Last.");
    let prompt = desk.model.take_prompts().pop().unwrap();
    assert!(
        prompt.instructions.starts_with("Help.\n\nThe team is 1.\n\nYour tools act as the person")
    );
    assert!(!names(&prompt.tools).contains(&"drop-project"));
    let Message::Model { calls, .. } = &prompt.messages[1] else { panic!() };
    assert_eq!([&calls[0].result, &calls[1].result], ["Done.", "Not done. It was not found."]);
    assert!(calls[2].result.starts_with("Not done. Invalid input: title (required"));
    assert_eq!(usage.lock().unwrap()[0], (Some("1".into()), Some("1".into()), 7, 3));
    assert_eq!(desk.stored_text("enact_exchanges").await, "");

    let outsider =
        desk.actions().prompt("helper", Caller::session(OUTSIDER).in_tenant(ACME), "Go.").await;
    assert_eq!(outsider.unwrap_err().kind(), CallErrorKind::NotFound);
    assert_cause(
        desk.actions().prompt("nobody", editor(), "Go.").await,
        "there is no agent `nobody`",
    );
}

#[tokio::test]
async fn an_apps_own_loop_gets_the_tools_within_the_callers_grants() {
    let desk = assisted_with(|agent| agent.tool(chores()), |it| it, |it| it).await;
    let reader = Caller::token(EDITOR, Grants::of([EffectKind::Read]).bound_to(ACME));
    let toolbox = desk.actions().toolbox("helper", reader.clone().in_tenant(ACME)).await.unwrap();
    assert_eq!(names(&toolbox.tools().await.unwrap()), ["list-notes", "read", "sales", "chore"]);
    assert_eq!(toolbox.call("list-notes", "").await.text(), "Found.\n---\n[]");
    assert_eq!(
        toolbox.call("add-note", r#"{"words":"no"}"#).await.text(),
        "Not done. It was not found."
    );
    assert!(toolbox.call("chore", r#"{"what":"no"}"#).await.text().starts_with("Not done"));
    desk.assert_notes([]).await;
    assert!(desk.actions().toolbox("helper", reader.in_tenant(GLOBEX)).await.is_err());
}

#[tokio::test]
async fn a_hand_written_tool_is_validated_framed_as_data_and_restricted_as_model_driven() {
    let desk = assisted_with(|agent| agent.tool(chores()), |it| it, |it| it).await;
    let whats = ["sweep", "far too long", "drop", "refund", "panic", "refuse"];
    desk.model
        .replies(
            "",
            whats.iter().fold(Reply::new(), |it, what| it.call("chore", json!({ "what": what }))),
        )
        .says("Hm.");
    let parts = desk.tab(EDITOR).say("Go.").await.parts();
    assert_eq!(
        parts.data("action")[1],
        json!({ "action": "chore", "label": "Chore", "status": "done" })
    );
    assert_eq!(
        desk.results(),
        [
            "Found.\n---\nsweep true",
            "Not done. Invalid input: what (maxLength).",
            UNKNOWN,
            UNKNOWN,
            UNKNOWN,
            "Not done. Not today.",
        ]
    );
    assert!(desk.ran().is_empty() && parts.waiting().is_empty());
    desk.assert_notes(["sweep"]).await;
}

#[tokio::test]
async fn a_preset_is_not_offered_and_overwrites_what_the_model_sends() {
    let desk = assisted_with(|agent| agent.preset("amount", 3), |it| it, |it| it).await;
    desk.model.calls("refund", json!({ "amount": 4 })).says("Done.");
    desk.tab(EDITOR).say("Go.").await.parts();
    assert_eq!(desk.ran(), ["refund 3"]);
    assert!(
        !format!(
            "{:?}",
            desk.model.take_prompts()[0].tools.iter().map(|it| &it.schema).collect::<Vec<_>>()
        )
        .contains("amount")
    );
}

#[tokio::test]
async fn empty_arguments_are_an_empty_object_truncated_ones_are_refused_and_each_call_has_its_own_id()
 {
    let desk = assisted().await;
    let calls = Reply::new()
        .call("list-notes", "")
        .call("add-note", r#"{"words":"cut"#)
        .call("add-note", "[]");
    desk.model.replies("", calls).says("Hm.");
    desk.tab(EDITOR).say("Go.").await.parts();
    let Message::Model { calls, .. } = desk.model.take_prompts().pop().unwrap().messages.remove(1)
    else {
        panic!()
    };
    assert_eq!(calls[0].result, "Found.\n---\n[]");
    assert!(
        calls[1].result.contains("not valid JSON")
            && calls[2].result.contains("must be a JSON object")
    );
    assert!(calls.iter().all(|call| call.arguments == json!({})) && calls[0].id != calls[1].id);
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_deferred_tool_is_found_by_a_search_of_what_this_caller_may_see() {
    let model = ScriptedModel::new();
    let its_model = model.clone();
    let desk = start_with(move |builder| {
        let agent = Agent::new("finder", its_model.clone()).deferred_toolset("default");
        builder
            .add::<DropProject>()
            .agent(agent)
            .copilot(Copilot::new("/teams/{team}/copilot", "finder"))
    })
    .await;
    for (user, found) in [(EDITOR, &["add-note", "list-notes"][..]), (VIEWER, &["list-notes"])] {
        let chat = desk.chat("finder", Caller::session(user).in_tenant(ACME));
        model
            .calls("_search_tools", json!({ "query": "Notes" }))
            .says("Found some.")
            .says("Still.");
        assert!(!chat.say("Go.").await.iter().any(|part| part["type"] == "data-action"));
        chat.say("And now?").await;
        let offered: Vec<_> =
            model.take_prompts().iter().map(|prompt| names(&prompt.tools).join(" ")).collect();
        let then = format!("{} _search_tools", found.join(" "));
        assert_eq!(offered, ["_search_tools", &then, &then]);
    }
}

#[tokio::test]
async fn a_turn_has_limits_on_its_steps_its_time_and_its_text() {
    let desk = assisted_with(|agent| agent.max_steps(3), |it| it, |it| it).await;
    (0..4).fold(&desk.model, |model, _| model.calls("list-notes", json!({})));
    assert_cause(desk.actions().prompt("helper", editor(), "Go.").await, "used all its steps");
    assert_eq!(desk.model.take_prompts().len(), 3);

    let desk = assisted().await;
    desk.model.says(&"word ".repeat(60_000));
    assert_cause(desk.actions().prompt("helper", editor(), "Go.").await, "too long");
    desk.model.calls("add-note", json!({ "words": "word ".repeat(60_000) }));
    assert_cause(desk.actions().prompt("helper", editor(), "Go.").await, "too long");
    desk.model.replies("", (0..65).fold(Reply::new(), |reply, _| reply.call("list-notes", "")));
    assert_cause(desk.actions().prompt("helper", editor(), "Go.").await, "more than 64 calls");

    let desk =
        assisted_with(|agent| agent.max_time(Duration::from_millis(50)), |it| it, |it| it).await;
    desk.model.says("Slowly");
    desk.keep_the_model_from_ending();
    assert_cause(desk.actions().prompt("helper", editor(), "Go.").await, "run out of time");
}

#[tokio::test]
async fn the_model_is_sent_the_newest_whole_turns_and_the_user_keeps_them_all() {
    let desk =
        assisted_with(|agent| agent.history_turns(2).history_bytes(3_000), |it| it, |it| it).await;
    let mut sent = Vec::new();
    for words in ["a", "b", "c", "d", &"e".repeat(3_000), "f"] {
        desk.model.calls("list-notes", json!({})).says("Ok.");
        desk.tab(EDITOR).say(words).await.parts();
        let messages = desk.model.take_prompts().remove(0).messages;
        sent.push(
            messages
                .iter()
                .map(|it| if let Message::Person { words, .. } = it { &words[..1] } else { "." })
                .collect::<String>(),
        );
    }
    assert_eq!(sent, ["a", "a..b", "a..b..c", "b..c..d", "c..d..e", "f"]);
    assert_eq!(desk.tab(EDITOR).reload().await.each("text", "text").len(), 12);
}

#[tokio::test]
async fn the_testing_module_drives_a_card_and_a_form_and_asserts_an_agents_tools() {
    let desk = assisted().await;
    let chat = desk.chat("helper", editor());
    desk.model.calls("refund", json!({ "amount": 7 })).calls("refund", json!({ "amount": 8 }));
    desk.model.calls("book", json!({ "seats": 1 })).says("Done.");
    let second = chat.confirm(&chat.say("Go.").await).await;
    chat.fill_in(&chat.decline(&second).await, json!({ "title": "Tea" })).await;
    assert_eq!(desk.ran(), ["refund 7", "book Tea 1 None None"]);
    let tools = ["book", "list-notes", "read", "refund", "sales", "send-mail", "write"];
    desk.assert_agent_tools("helper", Caller::session(VIEWER).in_tenant(ACME), tools).await;
}

fn helper() -> Agent<Desk> {
    Agent::new("helper", ScriptedModel::new()).toolset("default")
}

#[tokio::test]
async fn a_configuration_error_in_an_agent_or_its_route_stops_start_up() {
    /// Look.
    #[derive(Deserialize, JsonSchema)]
    struct Look<T> {
        #[allow(dead_code)]
        team_id: T,
    }
    let with = |agent| builder().add::<AddNote>().agent(agent);
    let at = |copilot| with(helper()).copilot(copilot);
    let cases: [(Builder<Desk>, &str); 12] = [
        (with(helper()).agent(helper()), "two agents have this name"),
        (with(helper().toolset("defualt")), "no action is in the toolset `defualt`"),
        (with(helper().preset("wrods", 1)), "none of its tools has the preset's field `wrods`"),
        (with(helper().preset("Words", 1)), "`Words` does not fix the field `words` of `add-note`"),
        (with(helper().tool(chores()).tool(chores())), "the tool `chore` has the name of"),
        (
            with(helper().tool(Tool::new("look", async |_: Look<i64>, _| Ok(String::new())))),
            "would offer `team_id`, a forbidden key",
        ),
        (
            with(
                helper().tool(Tool::new("look", async |_: Look<Id<Project>>, _| Ok(String::new()))),
            ),
            "takes an `Id`",
        ),
        (at(Copilot::new("/chat", "nobody")), "there is no agent `nobody`"),
        (
            at(Copilot::new("/{project}/chat", "helper")),
            "`{project}` is neither the tenant nor a subject",
        ),
        (at(Copilot::new("/chat", "helper").subject::<Project>("project")), "has no `{project}`"),
        (at(Copilot::new("/{id}/chat", "helper").subject::<Project>("id")), "would fix nothing"),
        (
            at(Copilot::new("/chat", "helper")).copilot(Copilot::new("/chat", "helper")),
            "two copilots have this path",
        ),
    ];
    for (builder, cause) in cases {
        let mistake = builder.build().unwrap_err().to_string();
        assert!(mistake.contains(cause), "{mistake}");
    }
}

#[tokio::test]
async fn the_snapshot_holds_each_agents_toolsets() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("snapshot.json");
    let its_path = path.clone();
    let desk =
        assisted_with(|it| it, |it| it, move |builder| builder.snapshot_path(&its_path)).await;
    desk.shell("check --update").await;
    let snapshot = std::fs::read_to_string(&path).unwrap();
    let mut stored: serde_json::Value = serde_json::from_str(&snapshot).unwrap();
    assert_eq!(
        stored["agents"],
        json!({ "helper": { "guests": false, "routes": [PATH.replace("acme", "{team}")], "tools": [], "toolsets": ["default"] } })
    );
    stored["agents"]["helper"]["toolsets"] = json!([]);
    std::fs::write(&path, stored.to_string()).unwrap();
    let checked = desk.shell("check").await;
    assert!(
        (checked.stdout + &checked.stderr)
            .contains("the agent `helper` changed its toolsets from [] to [\"default\"]")
    );
}

#[tokio::test]
async fn a_turn_too_large_for_the_history_loses_old_data_and_keeps_its_outcomes() {
    let desk = assisted_with(|agent| agent.history_bytes(3_000), |it| it, |it| it).await;
    for n in 0..10 {
        desk.execute(&format!("insert into notes values (1, '{n}{}')", "x".repeat(190))).await;
    }
    desk.model.calls("add-note", json!({ "words": "kept" })).calls("list-notes", json!({}));
    desk.model.calls("list-notes", json!({})).says("There.").says("Yes.");
    let lengths = async |words| {
        desk.tab(EDITOR).say(words).await.parts();
        let results = desk.results();
        assert_eq!(results[..2], ["Done.", "Found. Its data is left out here, to save room."]);
        results[2].len()
    };
    assert!(lengths("Go.").await > 1_900);
    assert!(lengths("Did it work?").await < 100);
}

#[tokio::test]
async fn a_reply_that_is_stopped_or_fails_is_metered_too() {
    let (recorded, mut meter) = tokio::sync::mpsc::unbounded_channel();
    let metered = move |agent: Agent<Desk>| {
        let recorded = recorded.clone();
        agent.on_usage(move |usage| {
            recorded.send(usage.is_whole).unwrap();
            async {}
        })
    };
    let desk = assisted_with(metered, |it| it, |it| it).await;
    desk.model.says("Whole.");
    for _ in 0..2 {
        desk.tab(EDITOR).say("Go.").await.parts();
    }
    desk.model.says("Nearly all of it");
    let turn = desk.in_mid_reply("Go.").await;
    desk.tab(EDITOR).send("POST", "/stop").await;
    turn.await.unwrap();
    assert_eq!([(); 3].map(|()| meter.try_recv().unwrap()), [true, false, false]);
}
