//! Tests calls that run past their time limit.

use std::future::pending;
use std::time::Duration;

use enact::prelude::*;
use enact::{Builder, Limits};
use tokio::sync::oneshot;

use super::desk::*;
use super::sales::ENGINE;
use crate::{action, scripted_action};

const LIMIT: Duration = Duration::from_secs(1);

scripted_action!(Hasty: Write, |action| action.time_limit(LIMIT));
scripted_action!(HastySend: External, |action| action.time_limit(LIMIT).expose_web());
scripted_action!(Patient: Write, |action| action.time_limit(Duration::MAX));

fn with_the_actions(builder: Builder<Desk>) -> Builder<Desk> {
    builder.add::<Hasty>().add::<HastySend>().add::<Patient>()
}

/// Returns a statement that runs for hours, even if its client disconnects.
fn endless() -> &'static str {
    match ENGINE {
        "SQLite" => {
            "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n"
        }
        "MySQL" => "select benchmark(1000000000000, sha2('a', 256))",
        _ => "select pg_sleep(100000)",
    }
}

#[tokio::test]
async fn a_write_that_hangs_is_rolled_back_and_blocks_no_later_write() {
    let desk = start_with(with_the_actions).await;
    let hangs = action!(Write, |cx| {
        note(cx, "same").await?;
        pending::<()>().await;
    });
    assert_cause(desk.run(Hasty(hangs)).await, "past its time limit");
    desk.run(AddNote::of("same")).await.unwrap();
    assert_eq!(desk.journal().await, ["add-note completed"]);
}

#[tokio::test]
async fn a_statement_that_runs_past_the_limit_is_stopped_in_the_engine() {
    let desk =
        start_with(|it| with_the_actions(it).limits(Limits::new().call_time(LIMIT * 30))).await;
    let through_the_handle = action!(Write, |cx| {
        note(cx, "handle").await?;
        raw(cx, endless()).await?;
    });
    let on_a_lent_connection = action!(Write, |cx| {
        note(cx, "lent").await?;
        cx.with_connection(async |it| Ok(sqlx::raw_sql(endless()).execute(it).await?)).await?;
    });
    for (words, slow) in [("handle", through_the_handle), ("lent", on_a_lent_connection)] {
        assert_cause(desk.run(Hasty(slow)).await, "past its time limit");
        // This uses the same key, which stays locked while that statement's transaction is open.
        desk.run(AddNote::of(words)).await.unwrap();
    }
}

#[tokio::test]
async fn an_action_can_have_more_time_than_the_app_gives_and_its_nested_calls_share_it() {
    let desk = start_with(|it| with_the_actions(it).limits(Limits::new().call_time(LIMIT))).await;
    let slow = |words: &'static str| {
        action!(Write, |cx| {
            tokio::time::sleep(LIMIT * 3 / 2).await;
            note(cx, words).await?;
        })
    };
    let nested = slow("nested");
    let patient = action!(Write, |cx| {
        cx.run(nested).await?;
    });
    desk.run(Patient(patient)).await.unwrap();
    assert_cause(desk.run(slow("alone")).await, "past its time limit");

    let within_a_hasty_one = Patient(slow("within"));
    let hasty = action!(Write, |cx| {
        cx.run(within_a_hasty_one).await?;
    });
    assert_cause(desk.run(Hasty(hasty)).await, "past its time limit");
    desk.actions().finish().await;
    desk.assert_notes(["nested"]).await;
}

#[tokio::test]
async fn a_nested_call_that_runs_past_its_own_limit_undoes_only_its_own_part() {
    let desk = start_with(with_the_actions).await;
    let hangs = action!(Write, |cx| {
        note(cx, "nested").await?;
        pending::<()>().await;
    });
    let goes_on = action!(Write, |cx| {
        note(cx, "before").await?;
        assert_cause(cx.run(Hasty(hangs)).await, "past its time limit");
        note(cx, "later").await?;
    });
    desk.run(goes_on).await.unwrap();
    desk.assert_notes(["before", "later"]).await;
}

#[tokio::test]
async fn a_shutdown_that_runs_out_of_time_stops_a_running_statement() {
    let limits = Limits::new().shutdown_time(LIMIT / 2);
    let desk = start_with(move |it| with_the_actions(it).limits(limits.clone())).await;
    let (started, has_started) = oneshot::channel();
    let slow = action!(Write, |cx| {
        note(cx, "same").await?;
        started.send(()).unwrap();
        raw(cx, endless()).await?;
    });
    let shut_down = async {
        has_started.await.unwrap();
        desk.actions().shut_down().await;
    };
    let (outcome, ()) = tokio::join!(desk.run(Patient(slow)), shut_down);
    assert_eq!(outcome.unwrap_err().code(), "overloaded");
    desk.another_node().run(editor(), AddNote::of("same")).await.unwrap();
}

#[tokio::test]
async fn an_external_handler_that_ends_in_time_completes_although_its_entry_takes_longer() {
    let desk = start_with(with_the_actions).await;
    desk.run(AddNote::of("connects")).await.unwrap();
    let ((started, has_started), (blocked, is_blocked)) = (oneshot::channel(), oneshot::channel());
    let sends = action!(External, |_cx| {
        started.send(()).unwrap();
        is_blocked.await?;
    });
    let locks_the_journal = action!(Write, |cx| {
        raw(cx, "update enact_journal set status = status").await?;
        blocked.send(()).unwrap();
        tokio::time::sleep(LIMIT * 2).await;
    });
    let in_the_way = async {
        has_started.await.unwrap();
        desk.run(locks_the_journal).await.unwrap();
    };
    tokio::join!(desk.run(HastySend(sends)), in_the_way).0.unwrap();
    assert_eq!(desk.journal().await[1], "hasty-send completed");
}

#[tokio::test]
async fn an_external_handler_that_times_out_has_an_unknown_outcome_and_does_not_run_again() {
    let desk = start_with(with_the_actions).await;
    desk.run(AddNote::of("connects")).await.unwrap();
    let hangs = action!(External, |_cx| {
        pending::<()>().await;
    });
    let client = desk.http(EDITOR).with_key("k");
    let called = client.call("hasty-send", hangs.input()).await;
    assert!(called.model_reads().starts_with("The outcome is unknown."), "{called:?}");
    assert_eq!(desk.journal().await[1], "hasty-send failed");
    assert_eq!(client.call("hasty-send", hangs.input()).await.error().code(), "outcome-unknown");
}

#[tokio::test]
async fn jobs_that_hang_fail_and_leave_their_worker_free() {
    let limits = Limits::new().job_time(LIMIT);
    let desk = start_with(move |it| {
        with_the_actions(it).limits(limits.clone()).worker(worker().concurrency(1).attempts(1))
    })
    .await;
    let hangs = action!(Write, |_cx| {
        pending::<()>().await;
    });
    let next = action!(Write, |cx| {
        note(cx, "next").await?;
    });
    desk.actions().queue(editor(), hangs).await.unwrap();
    desk.actions().queue(editor(), Patient(next)).await.unwrap();
    desk.drain().await;
    desk.assert_notes(["next"]).await;
    let [job] = desk.actions().jobs(9).await.unwrap().try_into().unwrap();
    assert!(job.cause.unwrap().contains("past its time limit"));
}
