//! Tests that calls which share a commit on SQLite stay atomic, durable and apart.

use std::time::Duration;

use enact::prelude::*;
use enact::{CallError, Caller, Limits};
use futures_util::future::{BoxFuture, join_all};

use crate::action;
use crate::desk::*;

const ENDLESS: &str = "with recursive n(i) as (select 1 union all select i + 1 from n)";

type Work = for<'a> fn(&'a Cx<Desk, Write>) -> BoxFuture<'a, Result<()>>;
type Outcome = Result<(), CallError>;

async fn grouping() -> Running {
    let desk = start_on(Database::group_commits, |builder| {
        let builder = builder.limits(Limits::new().call_time(Duration::from_secs(2)));
        builder.protect_table(Source::per_tenant("notes", "team_id")).report_outages_as_503()
    })
    .await;
    make_writes_quick(&desk, 3).await;
    desk
}

async fn make_writes_quick(desk: &Running, runs: usize) {
    for _ in 0..runs {
        desk.run(action!(Write, |_cx| {})).await.unwrap();
    }
}

/// Runs a call in `acme` that adds the note "first", while a call in `globex` waits. If the second call
/// finds that note uncommitted, it does `work`, and this returns the outcomes of both.
async fn try_to_group(desk: &Running, work: Work) -> Option<(Outcome, Outcome)> {
    desk.execute("delete from notes").await;
    desk.take_log();
    let app = desk.actions().app();

    let first = async {
        let writes = action!(Destructive, |cx| {
            note(cx, "first").await?;
            cx.app().log("writing");
            cx.app().wait_for_log("membership write").await;
            tokio::time::sleep(Duration::from_millis(100)).await;
        });
        let outcome = desk.run(writes).await;
        app.log("first has returned");
        outcome
    };

    let pool = desk.pool().clone();
    let joins = action!(Write, |cx| {
        // The first statement waits for the connection.
        raw(cx, "select 1").await?;

        if sqlx::query("select 1 from notes").fetch_optional(&pool).await?.is_none() {
            assert!(!cx.app().has_logged("first has returned"), "it returned before its commit");
            cx.app().log("grouped");
            work(cx).await?;
        }
    });
    let second = async {
        app.wait_for_log("writing").await;
        desk.actions().run(Caller::session(EDITOR).in_tenant(GLOBEX), joins).await
    };

    let outcomes = tokio::join!(first, second);
    app.has_logged("grouped").then_some(outcomes)
}

/// Repeats [`try_to_group`], because a busy machine can make any action look slow.
async fn group(desk: &Running, work: Work) -> (Outcome, Outcome) {
    for _ in 0..20 {
        match try_to_group(desk, work).await {
            Some(outcomes) => return outcomes,
            None => make_writes_quick(desk, 100).await,
        }
    }
    panic!("no group was formed");
}

macro_rules! work {
    (|$cx:ident| $($body:tt)*) => {
        |$cx| Box::pin(async move { $($body)* })
    };
}

#[tokio::test]
async fn two_calls_share_a_commit_and_each_is_confined_to_its_own_tenant() {
    let desk = grouping().await;

    let (first, second) = group(&desk, work!(|cx| note(cx, "second").await)).await;
    assert!(first.is_ok() && second.is_ok(), "{first:?} {second:?}");
    desk.assert_notes(["first", "second"]).await;

    let (first, second) = group(&desk, work!(|cx| raw(cx, "delete from notes").await)).await;
    assert!(first.is_ok() && second.is_err(), "{first:?} {second:?}");
    desk.assert_notes(["first"]).await;
}

#[tokio::test]
async fn a_call_that_fails_in_any_way_undoes_only_its_own_work() {
    let failures: [Work; 6] = [
        work!(|cx| note(cx, "second").await.and(allow_if(false))),
        work!(|cx| note(cx, "second").await.map(|()| panic!("a bug"))),
        work!(|cx| note(cx, "second").await.and(note(cx, "first").await)),
        work!(|cx| raw(cx, "insert or rollback into notes values (2, 'first')").await),
        work!(|cx| note(cx, "second").await.and(std::future::pending().await)),
        work!(|cx| {
            note(cx, "second").await?;
            raw(cx, &format!("{ENDLESS} select count(*) from n")).await
        }),
    ];

    let runs = failures.into_iter().enumerate().map(async |(index, failure)| {
        let desk = grouping().await;
        let (first, second) = group(&desk, failure).await;
        assert!(first.is_ok() && second.is_err(), "{index}: {first:?} {second:?}");

        desk.run(AddNote::of("later")).await.unwrap();
        desk.assert_notes(["first", "later"]).await;
    });
    for run in runs {
        run.await;
    }
}

#[tokio::test]
async fn if_sqlite_rolls_back_the_whole_group_its_members_are_told_that_nothing_was_done() {
    let desk = grouping().await;
    let endless_write: Work = work!(|cx| {
        raw(cx, &format!("{ENDLESS} update counters set total = (select count(*) from n)")).await
    });

    let (first, second) = group(&desk, endless_write).await;
    assert_eq!(
        (first.unwrap_err().code(), second.unwrap_err().code()),
        ("enact-unavailable", "failed")
    );

    desk.run(AddNote::of("later")).await.unwrap();
    desk.assert_notes(["later"]).await;
}

#[tokio::test]
async fn an_action_that_has_been_slow_joins_no_group() {
    let desk = grouping().await;
    let slow = action!(Write, |cx| {
        raw(cx, "select 1").await?;
        tokio::time::sleep(Duration::from_millis(150)).await;
    });
    desk.run(slow).await.unwrap();

    assert!(try_to_group(&desk, work!(|_cx| Ok(()))).await.is_none());
    desk.assert_notes(["first"]).await;
}

#[tokio::test]
async fn no_group_forms_if_the_schema_lets_one_call_break_the_commit() {
    let tables = [
        "create table late (user_id bigint references users deferrable initially deferred)",
        "create table harsh (id bigint unique on conflict rollback)",
    ];
    for table in tables {
        let desk = grouping().await;
        desk.execute(table).await;

        assert!(try_to_group(&desk, work!(|_cx| Ok(()))).await.is_none(), "{table}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn under_load_exactly_the_calls_that_succeeded_are_committed_when_they_return() {
    let desk = start_on(Database::group_commits, |builder| builder).await;

    let writer = async |writer: usize| {
        let mut acknowledged = Vec::new();
        for number in 0..40 {
            let (words, fails) =
                (format!("{writer}-{number}"), (writer + number).is_multiple_of(3));
            let text = words.clone();
            let adds = action!(Write, |cx| {
                note(cx, &text).await?;
                allow_if(!fails)?;
            });

            let caller = Caller::session(EDITOR).in_tenant([ACME, GLOBEX][writer % 2]);
            assert_eq!(desk.actions().run_once(caller, &words, adds).await.is_err(), fails);
            assert_eq!(desk.notes().await.contains(&words), !fails);
            acknowledged.extend((!fails).then_some(words));
        }
        acknowledged
    };

    let mut acknowledged = join_all((0..12).map(&writer)).await.concat();
    acknowledged.sort();
    assert_eq!(desk.notes().await, acknowledged);
    assert_eq!(desk.journal().await.len(), acknowledged.len());
}

#[tokio::test]
async fn a_group_is_committed_even_if_the_call_that_it_waits_for_has_given_up() {
    let database = |it: Database<_>| it.group_commits().wait_at_most(Duration::from_secs(2));
    let desk = start_on(database, |builder| builder).await;
    let app = desk.actions().app();

    let first = desk.run(action!(Write, |cx| {
        note(cx, "first").await?;
        cx.app().log("writing");
        cx.app().wait_for_log("given up").await;
    }));
    let second = async {
        app.wait_for_log("writing").await;
        desk.run(AddNote::of("second")).await.unwrap_err();
        app.log("given up");
    };

    let both = async { tokio::join!(first, second).0 };
    tokio::time::timeout(Duration::from_secs(30), both).await.unwrap().unwrap();
    desk.assert_notes(["first"]).await;
}

/// A deferred foreign key makes the commit fail. The table is temporary, so Enact does not know about it.
#[tokio::test]
async fn a_refusal_that_rests_on_the_groups_work_is_not_returned_if_the_commit_fails() {
    let desk = grouping().await;
    let breaks_the_commit = action!(Write, |cx| {
        let sql = "create temp table parents (id bigint primary key);
            create temp table orphans (parent bigint references parents deferrable initially deferred);
            create temp trigger adds_an_orphan after insert on notes
            begin insert into orphans values (1); end";
        cx.with_connection(async |connection| Ok(sqlx::raw_sql(sql).execute(connection).await?))
            .await?;
    });
    desk.run(breaks_the_commit).await.unwrap();

    let (first, second) = group(&desk, work!(|_cx| allow_if(false))).await;
    assert_eq!(
        [first, second].map(|it| it.unwrap_err().code().to_owned()),
        ["enact-unavailable"; 2]
    );
}
