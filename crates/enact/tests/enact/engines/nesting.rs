//! Tests that a nested call can only narrow the restrictions of the call around it.

use enact::prelude::*;
use enact::{CallError, CallErrorKind, Caller, EffectKind, Grants};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::desk::*;
use crate::{action, open_action};

#[track_caller]
fn assert_not_found<T: std::fmt::Debug>(outcome: Result<T, CallError>) {
    assert_eq!(outcome.unwrap_err().kind(), CallErrorKind::NotFound);
}

#[tokio::test]
async fn a_fresh_caller_built_inside_a_tool_call_is_still_model_driven() {
    let desk = start().await;
    let actions = desk.actions().clone();
    let tool = action!(Write, |cx| {
        let destroy = || action!(Destructive, |_cx| {});
        assert_not_found(cx.run(destroy()).await);
        assert_not_found(cx.run_as(editor(), destroy()).await);
        assert_not_found(actions.run(editor(), destroy()).await);
        assert_not_found(actions.run(Caller::system().in_tenant(ACME), ListNotes).await);
        let in_a_task = cx.spawn(|_| async move { actions.run(editor(), destroy()).await });
        assert_not_found(in_a_task.await?);
        let inner = action!(Write, |cx| {
            assert!(cx.is_model_driven());
        });
        cx.run_as(editor(), inner).await?;
    });
    assert_eq!(desk.mcp(EDITOR).call("write", tool.input()).await.model_reads(), "Done.");
}

#[tokio::test]
async fn a_nested_call_keeps_the_grants_of_the_call_around_it() {
    let desk = start().await;
    let writer = Caller::token(EDITOR, Grants::of([EffectKind::Write])).in_tenant(ACME);
    let outer = action!(Write, |cx| {
        assert_not_found(cx.run_as(editor(), ListNotes).await);
        cx.run_as(editor(), AddNote::of("granted")).await?;
    });
    desk.actions().run(writer, outer).await.unwrap();
    desk.assert_notes(["granted"]).await;
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct OfTheAccount;

open_action! {
    OfTheAccount: Read => (), |action| action.account_level(),
    async fn handle(self, _: &Cx<Desk>) -> Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_bound_token_never_reaches_another_tenant_or_the_account_by_a_nested_call() {
    let desk = start_with(|builder| builder.add::<OfTheAccount>()).await;
    let bound = Caller::token(EDITOR, Grants::all().bound_to(ACME)).in_tenant(ACME);
    let outer = action!(Write, |cx| {
        let rebound = Caller::token(EDITOR, Grants::all().bound_to(GLOBEX));
        assert_not_found(cx.run_as(rebound.clone().in_tenant(ACME), ListNotes).await);
        for caller in [Caller::session(EDITOR), Caller::system(), rebound] {
            assert_not_found(cx.run_as(caller.in_tenant(GLOBEX), ListNotes).await);
        }
        assert_not_found(cx.run(OfTheAccount).await);
        cx.run(ListNotes).await?;
    });
    desk.actions().run(bound, outer).await.unwrap();
}

#[tokio::test]
async fn a_read_cannot_run_a_write_by_a_way_that_the_compiler_does_not_see() {
    let desk = start().await;
    let actions = desk.actions().clone();
    let read = action!(Read, |cx| {
        assert_cause(actions.run(editor(), AddNote::of("direct")).await, "inside a Read");
        let task = cx.spawn(|_| async move { actions.run(editor(), AddNote::of("task")).await });
        assert_cause(task.await?, "inside a Read");
    });
    desk.run(read).await.unwrap();
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn an_external_action_never_runs_inside_a_transaction() {
    let desk = start().await;
    let actions = desk.actions().clone();
    let write = action!(Write, |_cx| {
        let sent = actions.run(editor(), action!(External, |_cx| {})).await;
        assert_cause(sent, "cannot run inside a transaction");
    });
    desk.run(write).await.unwrap();
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Forever;

open_action! {
    Forever: Read => (), |action| action,
    async fn handle(self, cx: &Cx<Desk>) -> Result<()> {
        Ok(cx.run(Forever).await?)
    }
}

#[tokio::test]
async fn an_action_that_runs_itself_without_end_fails() {
    let desk = start_with(|builder| builder.add::<Forever>()).await;
    assert_cause(desk.run(Forever).await, "inside so many other calls");
}

#[tokio::test]
async fn an_action_that_was_never_added_fails_with_the_fix() {
    assert_cause(start().await.run(Forever).await, "Add it with `.add::<Forever>()`");
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Chatty {
    #[schemars(length(max = 1))]
    inner_field: String,
}

open_action! {
    Chatty: Read => (), |action| action.share_validation_messages(),
    async fn handle(self, _: &Cx<Desk>) -> Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_model_reads_no_more_of_a_nested_calls_input_than_of_its_own() {
    let desk = start_with(|builder| builder.add::<Chatty>()).await;
    let tool = action!(Read, |cx| {
        cx.run(Chatty { inner_field: "long".into() }).await?;
    });
    let reply = desk.mcp(EDITOR).call("read", json!(tool)).await;
    assert_eq!(reply.model_reads(), "Not done. Invalid input: * (maxLength).");
}
