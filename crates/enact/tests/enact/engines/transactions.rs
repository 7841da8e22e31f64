//! Tests that a Write is atomic, whatever goes wrong and however its context is shared.

use std::time::Duration;

use enact::prelude::*;
use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{query, query_scalar};
use tokio::sync::oneshot;

use super::desk::*;
use crate::{action, open_action};

#[tokio::test]
async fn a_refusal_an_error_and_a_panic_each_roll_back_the_call_and_its_nested_calls() {
    let desk = start().await;
    for (ending, code) in [("refuse", "full"), ("fail", "failed"), ("panic", "failed")] {
        let outer = action!(Destructive, |cx| {
            note(cx, "own").await?;
            cx.run(AddNote::of("nested")).await?;
            cx.run(AddNote::of(ending)).await?;
        });
        assert_eq!(desk.run(outer).await.unwrap_err().code(), code);
        desk.assert_notes([]).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_nested_calls_that_run_at_once_only_those_that_fail_are_undone() {
    let desk = start().await;
    let outer = action!(Write, |cx| {
        let (failing, good, own, panicking) = tokio::join!(
            cx.run(AddNote::of("fail")),
            cx.run(AddNote::of("good")),
            note(cx, "own"),
            cx.run(AddNote::of("panic")),
        );
        assert!(failing.is_err() && good.is_ok() && own.is_ok() && panicking.is_err());
    });
    desk.run(outer).await.unwrap();
    desk.assert_notes(["good", "own"]).await;
}

#[tokio::test]
async fn a_nested_write_that_is_dropped_midway_fails_the_whole_call() {
    let desk = start().await;
    let outer = action!(Write, |cx| {
        note(cx, "before").await?;
        let ((wrote, has_written), (go_on, told)) = (oneshot::channel(), oneshot::channel());
        let inner = action!(Write, |cx| {
            note(cx, "first half").await?;
            wrote.send(()).unwrap();
            told.await?;
            note(cx, "second half").await?;
        });
        tokio::select! {
            _ = cx.run(inner) => unreachable!(),
            _ = has_written => go_on.send(()).unwrap(),
        }
        note(cx, "after").await.ok();
    });
    assert_cause(desk.run(outer).await, "dropped before its end");
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_savepoint_that_is_dropped_midway_fails_the_whole_call() {
    let desk = start().await;
    let outer = action!(Write, |cx| {
        note(cx, "before").await?;
        let (wrote, has_written) = oneshot::channel();
        let half = cx.transaction(async |cx| {
            note(&cx, "half").await?;
            wrote.send(()).unwrap();
            std::future::pending::<Result<()>>().await
        });
        tokio::select! {
            _ = half => unreachable!(),
            _ = has_written => {}
        }
        note(cx, "after").await.ok();
    });
    assert_cause(desk.run(outer).await, "dropped before its end");
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn after_a_swallowed_statement_error_a_call_can_refuse_but_cannot_complete() {
    let desk = start().await;
    let swallow = |then_refuse: bool| {
        action!(Write, |cx| {
            note(cx, "twice").await?;
            note(cx, "twice").await.unwrap_err();
            note(cx, "after").await.unwrap_err();
            if then_refuse {
                return Err(Refusal::new("taken", "Taken.").into());
            }
        })
    };
    assert_cause(desk.run(swallow(false)).await, "a statement failed");
    assert_eq!(desk.run(swallow(true)).await.unwrap_err().code(), "taken");
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_call_goes_on_after_an_error_in_a_savepoint() {
    let desk = start().await;
    let outer = action!(Write, |cx| {
        note(cx, "kept").await?;
        let tried = cx.transaction(async |cx| {
            note(&cx, "undone").await?;
            note(&cx, "kept").await
        });
        tried.await.unwrap_err();
        note(cx, "later").await?;
    });
    desk.run(outer).await.unwrap();
    desk.assert_notes(["kept", "later"]).await;
}

#[tokio::test]
async fn a_call_whose_client_disconnects_runs_to_its_end() {
    let desk = start().await;
    let ((wrote, has_written), (go_on, told)) = (oneshot::channel(), oneshot::channel());
    let slow = action!(Write, |cx| {
        note(cx, "first half").await?;
        wrote.send(()).unwrap();
        told.await?;
        note(cx, "second half").await?;
    });
    tokio::select! {
        _ = desk.run(slow) => unreachable!(),
        _ = has_written => {}
    }
    desk.assert_notes([]).await;
    go_on.send(()).unwrap();
    desk.actions().finish().await;
    desk.assert_notes(["first half", "second half"]).await;
}

#[derive(sqlx::FromRow)]
struct Counter {
    total: i64,
}

impl Record for Counter {
    type Key = i64;

    fn source() -> Source {
        Source::per_tenant("counters", "team_id").open_to_members()
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Count {
    counter: Id<Counter>,
}

open_action! {
    Count: Write => i64, |action| action,
    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<i64> {
        let total = cx.load_locked(&self.counter).await?.total + 1;
        query(sql("update counters set total = $1")).bind(total).execute(cx.db()).await?;
        Ok(total)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_that_lock_a_row_take_turns_and_lose_no_update() {
    let desk = start_with(|builder| builder.add::<Count>()).await;
    let counted = join_all((0..40).map(|_| desk.run(Count { counter: Id::new(1) }))).await;
    let mut totals: Vec<i64> = counted.into_iter().map(Result::unwrap).collect();
    totals.sort();
    assert_eq!(totals, (1..=40).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_call_nested_by_any_means_joins_the_open_transaction() {
    let desk = start().await;
    let actions = desk.actions().clone();
    let outer = action!(Write, |cx| {
        note(cx, "own").await?;
        actions.run(editor(), AddNote::of("joined")).await?;
        assert_eq!(cx.run(ListNotes).await?, ["joined", "own"]);
        note(cx, "after a Read").await?;
        allow_if(false)?;
    });
    assert_eq!(desk.run(outer).await.unwrap_err().code(), "denied");
    desk.assert_notes([]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn one_context_serves_open_streams_and_buffered_calls() {
    let desk = start().await;
    let outer = action!(Write, |cx| {
        let mut slugs = query_scalar::<_, String>("select slug from teams").fetch(cx.db());
        while let Some(slug) = slugs.try_next().await? {
            note(cx, &slug).await?;
        }
        let calls = (0..3).map(|n| cx.run(AddNote::of(&format!("n{n}")))).collect::<Vec<_>>();
        let mut calls = stream::iter(calls).buffered(3);
        while let Some(words) = calls.try_next().await? {
            note(cx, &format!("{words}x")).await?;
        }
    });
    desk.run(outer).await.unwrap();
    desk.assert_notes(["acme", "globex", "initech", "n0", "n0x", "n1", "n1x", "n2", "n2x"]).await;
}

#[tokio::test]
async fn a_statement_that_waits_for_a_savepoint_which_nobody_polls_fails_the_call_by_name() {
    let desk = start_on(|it| it.wait_at_most(Duration::from_secs(1)), |it| it).await;
    let outer = action!(Write, |cx| {
        let mut stuck = Box::pin(cx.transaction(async |cx| note(&cx, "stuck").await));
        assert!(futures_util::poll!(&mut stuck).is_pending());
        note(cx, "waiting").await?;
    });
    assert_cause(desk.run(outer).await, "in vain for another statement");
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn an_external_handler_commits_each_statement_or_short_transaction_by_itself() {
    let desk = start().await;
    let external = action!(External, |cx| {
        note(cx, "alone").await?;
        cx.run(AddNote::of("nested")).await?;
        let short = cx.transaction(async |cx| {
            note(&cx, "undone").await?;
            allow_if(false)
        });
        short.await?;
    });
    desk.run(external).await.unwrap_err();
    desk.assert_notes(["alone", "nested"]).await;
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Slow;

open_action! {
    Slow: Write => (), |action| action.without_transaction(),
    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<()> {
        note(cx, "committed").await?;
        allow_if(false)
    }
}

#[tokio::test]
async fn a_write_that_opts_out_holds_no_transaction_and_cannot_be_nested_in_one() {
    let desk = start_with(|builder| builder.add::<Slow>()).await;
    let outer = action!(Write, |cx| {
        cx.run(Slow).await?;
    });
    assert_cause(desk.run(outer).await, "cannot run inside a transaction");
    desk.run(Slow).await.unwrap_err();
    desk.assert_notes(["committed"]).await;
}

#[tokio::test]
async fn a_write_cannot_end_its_own_transaction() {
    let desk = start().await;
    for statement in ["commit", "select 1; COMMIT", "rollback", "begin"] {
        let write = action!(Write, |cx| {
            note(cx, "half").await?;
            raw(cx, statement).await.ok();
        });
        assert_cause(desk.run(write).await, "would begin, end or rewind");
    }
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_statement_whose_future_is_dropped_runs_to_its_end_and_its_error_still_counts() {
    let desk = start().await;
    let write = action!(Write, |cx| {
        note(cx, "twice").await?;
        assert!(futures_util::poll!(Box::pin(note(cx, "twice"))).is_pending());
    });
    assert_cause(desk.run(write).await, "a statement failed");
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn an_error_that_the_engine_keeps_until_after_a_row_is_not_lost() {
    let desk = start().await;
    desk.execute("create table pins (team_id bigint, foreign key (team_id) references teams (id))")
        .await;
    let write = action!(Write, |cx| {
        note(cx, "half").await?;
        let pin = query_scalar("insert into pins values (1), (99) returning team_id");
        let _: i64 = pin.fetch_one(cx.db()).await?;
    });
    assert_eq!(desk.run(write).await.unwrap_err().code(), "failed");
    desk.assert_notes([]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn more_calls_than_connections_all_get_their_turn_and_leave_no_transaction_open() {
    let desk = start().await;
    let calls = (0..60).map(async |n| {
        let call = desk.run(AddNote::of(&format!("note {n}")));
        // Every third client disconnects immediately.
        if n % 3 == 0 {
            drop(futures_util::poll!(Box::pin(call)))
        } else {
            drop(call.await.unwrap())
        }
    });
    join_all(calls).await;
    desk.actions().finish().await;
    assert_eq!([desk.notes().await.len(), desk.journal().await.len()], [60, 60]);
}
