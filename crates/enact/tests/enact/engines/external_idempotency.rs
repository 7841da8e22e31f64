//! Tests idempotency keys on External calls. Such a call cannot be rolled back, so Enact records an
//! attempt under the key before the handler runs.

use std::time::Duration;

use enact::prelude::*;
use enact::{CallError, EntryStatus, Limits};
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::desk::*;
use crate::action;

/// Send something. The team's role says how that goes.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Mail<const SAFE: bool>;

impl<const SAFE: bool> Action<Desk> for Mail<SAFE> {
    type Effect = External;
    type Output = String;

    fn declare(action: Declare<Desk, Self>) -> Declare<Desk, Self> {
        if SAFE { action.name("safe").safe_to_retry() } else { action }
    }

    async fn authorize(_: &Cx<Desk>) -> Result<()> {
        Ok(())
    }

    async fn handle(self, cx: &Cx<Desk, External>) -> Result<String> {
        cx.app().log(format!("sent {}", cx.operation_id()));
        match cx.membership()?.as_str() {
            "fail" => Err(Error::other("the line went dead")),
            "panic" => panic!("the line went dead"),
            "refuse" => Err(Refusal::new("no-credit", "No credit.").into()),
            "nested" => Ok(cx.run(AddNote::of("x")).await?),
            _ => Ok(cx.operation_id().to_string()),
        }
    }
}

async fn mailing() -> Running {
    start_with(|builder| builder.add::<Mail<false>>().add::<Mail<true>>()).await
}

async fn mail<const SAFE: bool>(
    desk: &Running,
    key: &str,
    role: &str,
) -> Result<String, CallError> {
    desk.execute(&format!("update memberships set role = '{role}'")).await;
    desk.actions().run_once(editor(), key, Mail::<SAFE>).await
}

/// Returns the operation id of each run of a handler.
fn sent(desk: &Running) -> Vec<String> {
    desk.take_log().iter().filter_map(|line| Some(line.strip_prefix("sent ")?.to_owned())).collect()
}

#[tokio::test]
async fn an_attempt_is_committed_before_its_handler_starts() {
    let desk = start().await;
    let external = action!(External, |cx| {
        let [entry] = &cx.journal()?.newest(2).await?[..] else { panic!("not one entry") };
        assert_eq!(entry.status(), EntryStatus::Started);
        assert_eq!(entry.operation_id(), Some(cx.operation_id()));
    });
    desk.run(external).await.unwrap();
    assert_eq!(desk.journal().await, ["external completed"]);
}

#[tokio::test]
async fn after_an_attempt_that_may_have_acted_a_retry_says_so_and_does_not_run() {
    let desk = mailing().await;
    for ending in ["fail", "panic", "nested"] {
        mail::<false>(&desk, ending, ending).await.unwrap_err();
        let repeat = mail::<false>(&desk, ending, "editor").await.unwrap_err();
        assert_eq!((repeat.code(), repeat.status().as_u16()), ("outcome-unknown", 409));
    }
    assert_eq!(sent(&desk).len(), 3);
    assert_eq!(desk.journal().await, ["mail failed"; 3]);
}

#[tokio::test]
async fn the_handlers_own_refusal_releases_the_idempotency_key() {
    let desk = mailing().await;
    assert_eq!(mail::<false>(&desk, "k", "refuse").await.unwrap_err().code(), "no-credit");
    let reply = mail::<false>(&desk, "k", "editor").await.unwrap();
    assert_eq!(mail::<false>(&desk, "k", "fail").await.unwrap(), reply);
    assert_eq!(desk.journal().await, ["mail refused", "mail completed"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_action_that_is_safe_to_retry_runs_again_with_the_same_operation_id_one_at_a_time() {
    let desk = mailing().await;
    mail::<true>(&desk, "k", "fail").await.unwrap_err();
    desk.execute("update memberships set role = 'editor'").await;
    let retries = (0..8).map(|_| desk.actions().run_once(editor(), "k", Mail::<true>));
    let retries = join_all(retries).await;

    let [first, second] = &sent(&desk)[..] else { panic!("not two attempts") };
    assert_eq!(first, second);
    for retry in retries {
        assert!(
            retry.as_ref().map_or_else(|it| it.code() == "in-progress", |id| id == first),
            "{retry:?}"
        );
    }
    assert_eq!(desk.journal().await, ["safe failed", "safe completed"]);
    assert_ne!(mail::<true>(&desk, "another", "editor").await.unwrap(), *first);
}

#[tokio::test(flavor = "multi_thread")]
async fn external_retries_that_are_sent_at_once_run_once() {
    let desk = mailing().await;
    let repeats =
        join_all((0..16).map(|_| desk.actions().run_once(editor(), "k", Mail::<false>))).await;
    let [id] = &sent(&desk)[..] else { panic!("not one attempt") };
    for repeat in repeats {
        assert!(
            repeat.as_ref().map_or_else(|it| it.code() == "in-progress", |it| it == id),
            "{repeat:?}"
        );
    }
}

#[tokio::test]
async fn an_attempt_whose_process_died_is_unknown_once_its_lease_expires() {
    let desk = mailing().await;
    mail::<false>(&desk, "k", "fail").await.unwrap_err();
    mail::<true>(&desk, "k", "fail").await.unwrap_err();
    // Put the rows in the state that a process leaves when it is killed inside the handler.
    desk.execute("update enact_journal set status = 'started'").await;
    assert_eq!(mail::<false>(&desk, "k", "editor").await.unwrap_err().code(), "in-progress");
    assert_eq!(mail::<true>(&desk, "k", "editor").await.unwrap_err().code(), "in-progress");

    desk.advance(Duration::from_secs(30));
    assert_eq!(mail::<false>(&desk, "k", "editor").await.unwrap_err().code(), "outcome-unknown");
    assert_eq!(mail::<true>(&desk, "k", "editor").await.unwrap(), sent(&desk)[1]);
}

#[tokio::test]
async fn an_attempt_that_is_still_running_renews_its_lease() {
    let desk = start().await;
    let ((started, has_started), (go_on, told)) = (oneshot::channel(), oneshot::channel());
    let slow = action!(External, |_cx| {
        started.send(()).unwrap();
        told.await?;
    });
    let (client, input) = (desk.http(EDITOR).with_key("k"), slow.input());
    let repeat = async {
        has_started.await.unwrap();
        desk.advance(Duration::from_secs(60));
        for _ in 0..300 {
            if client.call("external", input.clone()).await.error().code() == "in-progress" {
                return go_on.send(()).unwrap();
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        panic!("the hold was not renewed");
    };
    assert_eq!(tokio::join!(client.call("external", input.clone()), repeat).0.outcome(), Ok(()));
}

#[tokio::test]
async fn a_key_covers_no_nested_call_of_a_handler_that_may_be_retried() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Charge;
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Checkout;
    crate::open_action! {
        Charge: External => (), |action| action.require_idempotency_key(),
        async fn handle(self, _: &Cx<Desk, External>) -> Result<()> {
            Ok(())
        }
    }
    crate::open_action! {
        Checkout: External => (), |action| action.safe_to_retry(),
        async fn handle(self, cx: &Cx<Desk, External>) -> Result<()> {
            Ok(cx.run(Charge).await?)
        }
    }
    let desk = start_with(|builder| builder.add::<Charge>().add::<Checkout>()).await;
    let retried = desk.actions().run_once(editor(), "k", Checkout).await;
    assert_eq!(retried.unwrap_err().code(), "key-required");
    let once = action!(External, |cx| {
        cx.run(Charge).await?;
    });
    desk.actions().run_once(editor(), "k", once).await.unwrap();
}

#[tokio::test]
async fn a_key_outlasts_its_lifetime_while_its_call_runs_and_then_starts_a_new_operation() {
    let limits = Limits::default().key_lifetime(Duration::from_secs(1));
    let desk = start_with(move |builder| builder.limits(limits.clone()).add::<Mail<true>>()).await;
    mail::<true>(&desk, "k", "fail").await.unwrap_err();
    desk.execute("update enact_journal set status = 'started'").await;
    desk.advance(Duration::from_secs(1));
    assert_eq!(mail::<true>(&desk, "k", "editor").await.unwrap_err().code(), "in-progress");
    desk.advance(Duration::from_secs(30));
    assert_ne!(mail::<true>(&desk, "k", "editor").await.unwrap(), sent(&desk)[0]);
}

#[tokio::test]
async fn nothing_is_sent_after_a_check_that_tried_to_write_and_hid_the_error() {
    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Sly;
    crate::open_action! {
        Sly: External => (), |action| action,
        async fn authorize_input(&self, cx: &Cx<Desk>) -> Result<()> {
            note(cx, "from a check").await.ok();
            Ok(())
        }

        async fn handle(self, cx: &Cx<Desk, External>) -> Result<()> {
            cx.app().log("sent anyway");
            Ok(())
        }
    }
    let desk = start_with(|builder| builder.add::<Sly>()).await;
    assert_cause(desk.run(Sly).await, "may only read");
    assert_eq!((sent(&desk).len(), desk.journal().await.len()), (0, 0));
}
