//! Tests that a job can do only what its caller could do when it was queued and can still do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use enact::prelude::*;
use enact::{Caller, EffectKind, Facts, Grants, NewToken, Surface};
use serde_json::json;

use super::assistant::*;
use super::desk::*;
use crate::action;
use crate::requests::post;

fn queueing(words: &'static str) -> Scripted<Write> {
    action!(Write, |cx| {
        cx.queue(AddNote::of(words)).await?;
    })
}

#[tokio::test]
async fn a_job_runs_after_its_token_is_revoked_or_has_expired() {
    let desk = start().await;
    let tokens = desk.actions().tokens();
    for words in ["expired", "revoked"] {
        let brief = NewToken::new(Grants::all()).expires_in(Duration::from_hours(1));
        let (secret, token) = desk.issue(EDITOR, brief).await;
        let request = post("/teams/acme/actions/write").bearer(&secret);
        assert_eq!(request.json(queueing(words).input()).to(&desk.router).await.status, 200);
        match words {
            "expired" => desk.advance(Duration::from_hours(2)),
            _ => assert!(tokens.revoke(EDITOR.id, token.id()).await.unwrap()),
        }
    }
    desk.drain().await;
    desk.assert_notes(["expired", "revoked"]).await;
}

#[tokio::test]
async fn a_job_is_stored_unrun_with_its_cause_once_its_user_or_tenant_or_their_permission_is_gone()
{
    for (change, cause) in [
        ("delete from memberships", "not-found (membership: the person is not a member"),
        ("update memberships set role = 'viewer'", "denied (authorize: the code at "),
        ("delete from users", "its person no longer exists"),
        ("delete from teams", "there is no such tenant"),
    ] {
        let desk = start().await;
        desk.run(queueing("too late")).await.unwrap();
        desk.execute(change).await;
        desk.drain().await;
        assert!(desk.notes().await.is_empty(), "{change}");
        let [job] = desk.actions().jobs(9).await.unwrap().try_into().unwrap();
        assert!(job.dead && job.cause.as_ref().unwrap().contains(cause), "{job:?}");
    }
}

#[tokio::test]
async fn a_job_is_refused_once_the_surface_that_queued_it_is_switched_off() {
    for (off, kept) in [(Surface::Mcp, "agent"), (Surface::Agent, "mcp")] {
        let switched = Arc::new(AtomicBool::new(false));
        let is_switched = switched.clone();
        let desk = start_with(move |builder| {
            let is_on = |surface| !is_switched.load(Ordering::SeqCst) || surface != off;
            builder.serve_mcp(is_on(Surface::Mcp)).serve_agents(is_on(Surface::Agent))
        })
        .await;
        desk.mcp(EDITOR).call("write", queueing("mcp").input()).await.output();
        desk.in_toolset("default", editor())
            .call("write", queueing("agent").input())
            .await
            .output();
        switched.store(true, Ordering::SeqCst);
        assert_eq!(desk.shell("work --until-empty").await.code, 0);
        desk.assert_notes([kept]).await;
        assert!(desk.shell("jobs").await.stdout.contains("switched off"));
    }
}

#[tokio::test]
async fn a_job_cannot_escape_its_grants_or_its_tenant_binding() {
    let desk = start().await;
    let actions = desk.actions().clone();
    let last = action!(Write, |cx| {
        let elsewhere = || Caller::session(EDITOR).in_tenant(GLOBEX);
        cx.run_as(elsewhere(), AddNote::of("bound")).await.unwrap_err();
        actions.queue(elsewhere(), AddNote::of("bound")).await.unwrap_err();
        cx.run_as(editor(), ListNotes).await.unwrap_err();
        actions.queue(editor(), ListNotes).await.unwrap_err();
        note(cx, "held").await?;
    });
    let actions = desk.actions().clone();
    let first = action!(Write, |_cx| {
        actions.queue(editor(), last).await?;
    });
    let grants = Grants::of([EffectKind::Write]).bound_to(ACME);
    desk.actions().queue(Caller::token(EDITOR, grants).in_tenant(ACME), first).await.unwrap();
    desk.drain().await;
    desk.assert_notes(["held"]).await;
}

#[tokio::test]
async fn no_model_can_queue_a_destructive_or_external_action_through_any_chain_of_jobs() {
    let desk = start().await;
    let actions = desk.actions().clone();
    let job = action!(Write, |cx| {
        assert!(cx.is_model_driven());
        cx.queue(action!(Destructive, |_cx| {})).await.unwrap_err();
        actions.queue(editor(), action!(External, |_cx| {})).await.unwrap_err();
        actions.run(editor(), action!(Destructive, |_cx| {})).await.unwrap_err();
        note(cx, "held").await?;
    });
    let call = action!(Write, |cx| {
        cx.queue(action!(External, |_cx| {})).await.unwrap_err();
        cx.queue(job).await?;
    });
    desk.mcp(EDITOR).call("write", call.input()).await.output();
    desk.drain().await;
    desk.assert_notes(["held"]).await;
}

#[tokio::test]
async fn a_read_cannot_queue() {
    let desk = start().await;
    let actions = desk.actions().clone();
    let read = action!(Read, |_cx| {
        actions.queue(editor(), ListNotes).await?;
    });
    assert_cause(desk.run(read).await, "nothing can be queued inside a Read");
}

#[tokio::test]
async fn a_job_has_its_callers_language_and_facts() {
    let desk = start().await;
    let job = action!(Write, |cx| {
        assert_eq!(cx.surface(), Surface::Queue);
        assert_eq!(*cx.caller().facts(), Facts::new().with("plan", "gold")?);
        note(cx, &cx.locale().to_string()).await?;
    });
    let facts = Facts::new().with("plan", "gold").unwrap();
    let caller = editor().with_locale("ar".parse().unwrap()).with_facts(facts);
    desk.actions().queue(caller, job).await.unwrap();
    desk.drain().await;
    desk.assert_notes(["ar"]).await;
}

#[tokio::test]
async fn a_queued_turn_whose_worker_died_is_not_started_again() {
    let desk = assisted().await;
    desk.actions().queue_prompt("helper", editor(), "Add a note.").await.unwrap();
    desk.execute("update enact_jobs set claims = 1").await;

    desk.model.calls("add-note", json!({ "words": "again" })).says("There.");
    desk.drain().await;

    desk.assert_notes([]).await;
    let job = desk.actions().jobs(9).await.unwrap().remove(0);
    assert!(job.dead && job.cause.unwrap().contains("its outcome is unknown"));
}

#[tokio::test]
async fn a_queued_turn_keeps_the_grants_of_its_caller() {
    let desk = assisted().await;
    let reader = Caller::token(EDITOR, Grants::of([EffectKind::Read])).in_tenant(ACME);
    for (caller, words) in [(reader, "by a reader"), (editor(), "by the editor")] {
        desk.actions().queue_prompt("helper", caller, "Add a note.").await.unwrap();
        desk.model.calls("add-note", json!({ "words": words })).says("There.");
        desk.drain().await;
    }
    desk.assert_notes(["by the editor"]).await;
    let writer = Caller::token(EDITOR, Grants::of([EffectKind::Write])).in_tenant(ACME);
    desk.actions().queue_prompt("helper", writer, "Add a note.").await.unwrap_err();
    assert_eq!(desk.actions().jobs(9).await.unwrap(), []);
}

#[tokio::test]
async fn a_model_cannot_get_around_a_card_by_queueing() {
    let desk = assisted().await;
    let refunds = || {
        action!(Write, |cx| {
            cx.queue(Refund { amount: 99 }).await?;
            cx.queue(Refund { amount: 1 }).await?;
        })
    };
    desk.mcp(EDITOR).call("write", refunds().input()).await.output();
    desk.drain().await;
    assert_eq!(desk.ran(), ["refund 1"]);
    desk.run(refunds()).await.unwrap();
    desk.drain().await;
    assert_eq!(desk.ran().len(), 2);
}
