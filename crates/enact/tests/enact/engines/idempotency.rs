//! Tests that a Write with an idempotency key runs only once.

use std::time::Duration;

use enact::prelude::*;
use enact::{AppKey, Caller, EventStatus, Surface};
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::desk::*;
use crate::requests::{TestResponse, post};
use crate::{action, open_action};

/// Add a note that no other is like.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Stamp {
    project: Option<Id<Project>>,
    #[serde(default)]
    details: Value,
}

open_action! {
    Stamp: Write => String, |action| action.expose_all().require_idempotency_key(),
    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<String> {
        cx.app().log("ran");
        let words = format!("private {}", enact::uuid::Uuid::now_v7());
        note(cx, &words).await?;
        Ok(words)
    }
}

const STAMP: Stamp = Stamp { project: None, details: Value::Null };

async fn stamping() -> Running {
    start_with(|builder| builder.add::<Stamp>()).await
}

async fn stamp(desk: &Running, key: &str, input: Value) -> TestResponse {
    let request = post("/teams/acme/actions/stamp").header("idempotency-key", key).json(input);
    desk.signed_in(EDITOR, request).to(&desk.router).await
}

fn runs(desk: &Running) -> usize {
    desk.take_log().iter().filter(|line| *line == "ran").count()
}

#[tokio::test]
async fn a_retry_gets_the_stored_response_on_any_surface_and_runs_nothing() {
    let desk = stamping().await;
    let first = stamp(&desk, "k", json!({ "project": 10, "details": { "a": 1, "b": 2 } })).await;
    assert_eq!((first.status, first.header("idempotent-replayed")), (200, ""));

    // The retry comes after its record has been deleted, and spells the same input differently.
    desk.execute("delete from projects").await;
    let again = json!({ "details": { "b": 2, "a": 1 }, "project": "10" });
    let repeat = stamp(&desk, "\"k\"", again.clone()).await;
    assert_eq!((&repeat.text, repeat.header("idempotent-replayed")), (&first.text, "true"));
    let cli = desk.shell(&format!("run stamp --as 1 --tenant acme --key k --input {again}")).await;
    assert_eq!(cli.stdout.trim(), first.text);
    let typed: Stamp =
        serde_json::from_value(json!({ "project": 10, "details": again["details"] })).unwrap();
    assert_eq!(desk.actions().run_once(editor(), "k", typed).await.unwrap(), first.json);

    assert_eq!((runs(&desk), desk.journal().await.len()), (1, 1));
    let events = desk.take_events();
    assert_eq!(events.iter().filter(|it| it.status() == EventStatus::Replayed).count(), 3);
}

#[tokio::test]
async fn a_retry_is_authorized_again() {
    let desk = start().await;
    let add = || desk.actions().run_once(editor(), "k", AddNote::of("once"));
    add().await.unwrap();
    desk.execute("update memberships set role = 'viewer'").await;
    assert_eq!(add().await.unwrap_err().code(), "denied");
    desk.execute("delete from memberships").await;
    assert_eq!(add().await.unwrap_err().code(), "not-found");
}

#[tokio::test]
async fn a_key_is_scoped_to_its_action_user_and_tenant() {
    let desk = stamping().await;
    let callers = [editor(), Caller::session(VIEWER).in_tenant(ACME), editor().in_tenant(GLOBEX)];
    for caller in callers.into_iter().chain([Caller::system().in_tenant(ACME)]) {
        desk.actions().run_once(caller, "k", STAMP).await.unwrap();
    }
    desk.actions().run_once(editor(), "K", STAMP).await.unwrap();
    desk.actions().run_once(editor(), "k", AddNote::of("other")).await.unwrap();
    assert_eq!(desk.notes().await.len(), 6);
}

#[tokio::test]
async fn a_key_that_is_missing_malformed_or_used_for_other_input_runs_nothing() {
    let desk = stamping().await;
    let unkeyed = desk.signed_in(EDITOR, post("/teams/acme/actions/stamp"));
    assert_eq!(unkeyed.to(&desk.router).await.code(), (428, "key-required"));
    for key in ["", "\"\"", &"k".repeat(256)] {
        assert_eq!(stamp(&desk, key, json!({})).await.code(), (400, "key-malformed"));
    }
    let with_a_break = desk.actions().run_once(editor(), "a\nb", STAMP).await;
    assert_eq!(with_a_break.unwrap_err().code(), "key-malformed");
    stamp(&desk, "k", json!({ "details": 1 })).await;
    assert_eq!(stamp(&desk, "k", json!({ "details": 2 })).await.code(), (422, "key-reused"));
    assert_eq!(runs(&desk), 1);
    assert!(!desk.mcp(EDITOR).tools().await.contains(&"stamp".to_owned()));
}

#[tokio::test]
async fn a_read_ignores_its_key() {
    let desk = start().await;
    let list = async |key| desk.http(EDITOR).with_key(key).call("list-notes", json!({})).await;
    assert_eq!(*list("k").await.output(), json!([]));
    desk.run(AddNote::of("new")).await.unwrap();
    for key in ["k", ""] {
        assert_eq!(*list(key).await.output(), json!(["new"]));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn retries_that_are_sent_at_once_run_once() {
    let desk = stamping().await;
    for round in 0..5 {
        let key = round.to_string();
        let answers = join_all((0..16).map(|_| stamp(&desk, &key, json!({})))).await;
        let mut replies: Vec<_> =
            answers.iter().filter(|it| it.status != 409).map(|it| &it.text).collect();
        replies.dedup();
        assert!(replies.len() == 1 && replies[0].contains("private"), "{replies:?}");
        assert_eq!(runs(&desk), 1);
    }
    assert_eq!([desk.notes().await.len(), desk.journal().await.len()], [5, 5]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_rolls_back_leaves_its_key_to_one_of_the_retries_that_wait_for_it() {
    let desk = stamping().await;
    let ((claimed, has_claimed), (go_on, told)) = (oneshot::channel(), oneshot::channel());
    let actions = desk.actions().clone();
    let failing = action!(Write, |_cx| {
        actions.run_once(editor(), "k", STAMP).await?;
        claimed.send(()).unwrap();
        told.await?;
        allow_if(false)?;
    });
    let repeats = async {
        has_claimed.await.unwrap();
        let waiting = join_all((0..4).map(|_| stamp(&desk, "k", json!({}))));
        let release = async {
            tokio::time::sleep(Duration::from_millis(200)).await;
            go_on.send(()).unwrap();
        };
        tokio::join!(waiting, release).0
    };
    let (failed, answers) = tokio::join!(desk.run(failing), repeats);
    assert_eq!(failed.unwrap_err().code(), "denied");
    let [kept] = &desk.notes().await[..] else { panic!("not one note: {answers:?}") };
    assert!(answers.iter().all(|it| it.json == *kept || it.status == 409), "{answers:?}");
}

#[tokio::test]
async fn a_key_counts_for_the_calls_inside_its_own_and_can_be_used_inside_a_transaction() {
    let desk = stamping().await;
    let twice = || {
        action!(Write, |cx| {
            cx.run(STAMP).await?;
            cx.run(STAMP).await?;
        })
    };
    assert_eq!(desk.run(twice()).await.unwrap_err().code(), "key-required");
    desk.actions().run_once(editor(), "outer", twice()).await.unwrap();
    assert_eq!(runs(&desk), 2);

    let actions = desk.actions().clone();
    let repeating = action!(Write, |cx| {
        let first = actions.run_once(editor(), "inner", STAMP).await?;
        assert_eq!(actions.run_once(editor(), "inner", STAMP).await?, first);
        note(cx, "after").await?;
    });
    desk.run(repeating).await.unwrap();
    assert_eq!((runs(&desk), desk.notes().await.len()), (1, 4));
}

#[tokio::test]
async fn a_key_is_free_again_after_a_day() {
    let desk = stamping().await;
    let first = stamp(&desk, "k", json!({})).await;
    desk.advance(Duration::from_mins(23 * 60 + 50));
    assert_eq!(stamp(&desk, "k", json!({})).await.text, first.text);
    desk.advance(Duration::from_mins(10));
    let second = stamp(&desk, "k", json!({ "details": "other" })).await;
    assert_eq!(stamp(&desk, "k", json!({ "details": "other" })).await.text, second.text);
    assert_eq!((runs(&desk), desk.journal().await.len()), (2, 2));
}

#[tokio::test]
async fn a_stored_response_is_encrypted_for_its_row_and_decrypts_with_an_earlier_app_key() {
    let [old, new] = [KEY, &KEY.replace('A', "E")].map(|text| text.parse::<AppKey>().unwrap());
    let desk = start().await;
    let run = async |app_key: &AppKey, key: &str| {
        let builder = Actions::builder(Desk::default(), desk.actions().database().clone());
        let node = builder.key(app_key.clone()).add::<Stamp>().build().unwrap();
        node.run_once(editor(), key, STAMP).await.map_err(|error| error.code().to_owned())
    };
    let first = run(&old, "my key").await;
    let stored = desk.stored_text("enact_journal").await;
    assert!(!stored.contains("private") && !stored.contains("my key"), "{stored}");
    assert_eq!(run(&new.clone().or_earlier(old.clone()), "my key").await, first);
    assert_eq!(run(&new, "my key").await.unwrap_err(), "outcome-unknown");

    run(&old, "another").await.unwrap();
    let sealed = stored.split(' ').find(|cell| cell.starts_with("1.")).unwrap();
    desk.execute(&format!("update enact_journal set sealed = '{sealed}'")).await;
    assert_eq!(run(&old, "another").await.unwrap_err(), "outcome-unknown");
    assert_eq!(desk.notes().await.len(), 2);
}

#[tokio::test]
async fn an_agent_reads_the_same_message_for_a_retry() {
    let desk = stamping().await;
    let agent = desk.on(Surface::Agent, editor()).with_key("call");
    for _ in 0..2 {
        assert_eq!(agent.call("stamp", json!({})).await.model_reads(), "Done.");
    }
    assert_eq!(runs(&desk), 1);
}
