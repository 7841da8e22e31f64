//! Runs the shared suite in `engines/` on SQLite, and tests behaviour specific to SQLite.

use std::time::Duration;

use enact::testing::TestApp;
use enact::{Actions, Builder, CallErrorKind, Database, Read, Write};
use serde_json::json;
use sqlx::Connection;

use self::engines::desk::*;
use crate::action;

#[path = "engines/mod.rs"]
pub mod engines;

/// The tests of confirmation cards once more, in an app whose cards are approval requests. Such an
/// app's copilot must behave in the same way as any other.
#[path = "engines"]
mod stored_cards {
    mod call_details;
    mod confirmations;

    use super::engines::{desk, sales};

    mod assistant {
        use enact::Builder;
        use enact::agent::{Agent, Copilot};
        use enact::approval::Approvals;

        pub use crate::assistant::*;
        use crate::desk::Desk;

        pub async fn assisted() -> Assisted {
            assisted_with(|agent| agent, |copilot| copilot, |builder| builder).await
        }

        pub async fn assisted_with(
            agent: impl Fn(Agent<Desk>) -> Agent<Desk> + Send + Sync + 'static,
            copilot: impl Fn(Copilot<Desk>) -> Copilot<Desk> + Send + Sync + 'static,
            more: impl Fn(Builder<Desk>) -> Builder<Desk> + Send + Sync + 'static,
        ) -> Assisted {
            let with_approvals = move |builder| more(builder).approvals(Approvals::new());
            crate::assistant::assisted_with(agent, copilot, with_approvals).await
        }
    }
}

type Engine = sqlx::Sqlite;

async fn test_app(
    describe: impl Fn(Database<Engine>) -> Builder<Desk> + Send + Sync + 'static,
) -> TestApp<Desk> {
    TestApp::start(describe).await
}

#[tokio::test(flavor = "multi_thread")]
async fn validation_and_reads_go_on_while_another_process_holds_the_write_lock() {
    let desk = start().await;
    let other = desk.pool().begin_with("BEGIN IMMEDIATE").await.unwrap();
    let editor = desk.http(EDITOR);
    assert_eq!(editor.call("add-note", json!({})).await.outcome(), Err(CallErrorKind::Invalid));
    assert_eq!(desk.http(VIEWER).call("add-note", json!({})).await.error().code(), "denied");
    assert_eq!(*editor.call("list-notes", json!({})).await.output(), json!([]));
    drop(other);
}

#[tokio::test]
async fn a_wait_for_the_writer_ends_in_an_error_that_says_so() {
    let desk = start_on(|it| it.wait_at_most(Duration::from_millis(300)), |it| it).await;
    let actions = desk.actions().clone();
    let outcome = desk.run(action!(Write, |cx| {
        note(cx, "outer").await?;
        // A spawned task is not part of the call, so it waits for the write lock that the call
        // holds.
        let inner = tokio::spawn(async move { actions.run(editor(), AddNote::of("inner")).await });
        inner.await??;
    }));
    assert_cause(outcome.await, "in vain for a connection to write with");
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn with_the_guard_off_a_read_still_leaves_nothing_behind_whatever_pragma_it_sets() {
    let desk = start_on(Database::unguarded_reads, |it| it).await;
    let sly = |write: &'static str| {
        action!(Read, |cx| {
            raw(cx, "pragma query_only = off").await?;
            raw(cx, write).await?;
        })
    };
    let insert = "insert into notes values (1, 'sly')";
    assert_cause(desk.run(sly(insert)).await, "readonly");
    desk.run(action!(Write, |cx| {
        cx.run(sly(insert)).await?;
    }))
    .await
    .unwrap();
    desk.run(sly("create temp table notes as select 1 team_id, 'temp' words")).await.unwrap();
    desk.assert_notes([]).await;
    for _ in 0..3 {
        assert!(desk.run(ListNotes).await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn a_read_cannot_copy_the_file_or_set_a_pragma_even_by_preparing_it() {
    use sqlx::{Executor, SqlSafeStr};

    let (desk, directory) = (start().await, tempfile::tempdir().unwrap());
    let copy = directory.path().join("copy.db");
    let vacuum = format!("vacuum into '{}'", copy.display());
    assert_cause(
        desk.run(action!(Read, |cx| {
            raw(cx, &vacuum).await?;
        }))
        .await,
        "may only read",
    );
    assert!(!copy.exists());
    let prepare = action!(Read, |cx| {
        cx.db().prepare("pragma query_only = off".into_sql_str()).await?;
    });
    assert_cause(desk.run(prepare).await, "may only read");
}

#[tokio::test]
async fn a_conflict_that_rolls_everything_back_fails_the_call_and_not_the_next() {
    let desk = start().await;
    let write = action!(Write, |cx| {
        note(cx, "twice").await?;
        let conflict = "insert or rollback into notes values (1, 'twice')";
        cx.transaction(async |cx| raw(&cx, conflict).await).await.unwrap_err();
        note(cx, "alone").await.ok();
    });
    desk.run(write).await.unwrap_err();
    desk.run(AddNote::of("next")).await.unwrap();
    desk.assert_notes(["next"]).await;
}

#[tokio::test]
async fn a_checked_query_runs_on_the_calls_handle() {
    let read = action!(Read, |cx| {
        let team = sqlx::query!("select slug from teams where id = ?1", ACME);
        assert_eq!(team.fetch_one(cx.db()).await?.slug, "acme");
    });
    start().await.run(read).await.unwrap();
}

#[tokio::test]
async fn sqlite_in_memory_and_other_urls_are_refused_by_name() {
    let open_error = |url| Database::<Engine>::open(url).unwrap_err().to_string();
    assert!(open_error("sqlite::memory:").contains("must be a file"));
    assert!(open_error("app.db").contains("sqlite://PATH"));
}

#[tokio::test]
async fn tables_made_from_the_printed_sql_serve_calls_and_missing_ones_name_the_command() {
    let printed = start().await.command(&["migrate", "--print"], b"").await.stdout;
    let directory = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}/app.db", directory.path().display());
    // Create the file as another tool would, with no write-ahead log.
    let mut other_tool = sqlx::SqliteConnection::connect(&format!("{url}?mode=rwc")).await.unwrap();
    let call = async || {
        let database = Database::open(&url).unwrap().manual_migrations();
        let builder = Actions::builder(Desk::default(), database.clone()).key(KEY.parse().unwrap());
        let actions = builder.add::<Scripted<Read>>().build().unwrap();
        let outcome = actions.run(enact::Caller::system().in_tenant(ACME), action!(Read, |_cx| {}));
        let outcome = outcome.await;
        database.close().await;
        outcome
    };
    sqlx::raw_sql(TABLES).execute(&mut other_tool).await.unwrap();
    assert_cause(call().await, "Run the `migrate` command");

    let undo_the_log = sqlx::raw_sql("pragma journal_mode = delete");
    undo_the_log.execute(&mut other_tool).await.unwrap();
    sqlx::raw_sql(sqlx::AssertSqlSafe(printed)).execute(&mut other_tool).await.unwrap();
    call().await.unwrap();
}

#[tokio::test]
async fn a_feed_stream_ends_after_a_minute() {
    use futures_util::StreamExt;

    let desk = start().await;
    let request = desk.signed_in(VIEWER, crate::requests::get("/teams/acme/actions/_changes"));
    let stream = request.begin(&desk.router).await.into_body().into_data_stream();
    tokio::time::pause();
    let opened = tokio::time::Instant::now();
    tokio::time::timeout(Duration::from_secs(90), stream.count()).await.unwrap();
    assert_eq!(opened.elapsed().as_secs(), 60);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_times_out_waiting_for_the_writer_does_not_count_as_failed() {
    let desk = start_on(|it| it.wait_at_most(Duration::from_secs(1)), |it| it).await;
    let (go_on, told) = tokio::sync::watch::channel(false);
    for mut told in [told.clone(), told] {
        let slow = action!(Write, |cx| {
            raw(cx, "update counters set total = total + 1").await?;
            told.wait_for(|may| *may).await?;
        });
        desk.actions().queue(editor(), slow).await.unwrap();
    }
    let once_one_has_given_up = async {
        while desk.take_events().is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        go_on.send(true).unwrap();
    };
    tokio::join!(desk.drain(), once_one_has_given_up);
    let [left] = desk.actions().jobs(9).await.unwrap().try_into().unwrap();
    assert_eq!((left.failures, left.cause), (0, None));
}

static WRITER_IS_TAKEN: tokio::sync::Notify = tokio::sync::Notify::const_new();

/// Send, once another job has the writer.
#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct SendBehind;

crate::open_action! {
    SendBehind: enact::External => (), |action| action,
    async fn available(_: &enact::Cx<Desk>) -> enact::Result<bool> {
        WRITER_IS_TAKEN.notified().await;
        Ok(true)
    }
    async fn handle(self, _: &enact::Cx<Desk, enact::External>) -> enact::Result<()> {
        Ok(())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_external_job_that_times_out_waiting_to_claim_its_key_does_not_count_as_failed() {
    let briefly = |it: Database<Engine>| it.wait_at_most(Duration::from_secs(1));
    let desk = start_on(briefly, |it| it.add::<SendBehind>()).await;
    let (go_on, told) = tokio::sync::oneshot::channel();
    let slow = action!(Write, |_cx| {
        WRITER_IS_TAKEN.notify_one();
        told.await?;
    });
    desk.actions().queue(editor(), slow).await.unwrap();
    desk.actions().queue(editor(), SendBehind).await.unwrap();
    let once_it_has_given_up = async {
        while desk.take_events().is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        go_on.send(()).unwrap();
    };
    tokio::join!(desk.drain(), once_it_has_given_up);
    let [left] = desk.actions().jobs(9).await.unwrap().try_into().unwrap();
    assert_eq!((left.failures, left.cause), (0, None));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_times_out_waiting_to_look_up_its_user_does_not_count_as_failed() {
    let of_one = |database: Database<Engine>| {
        let (pool, options) =
            (database.pool(), database.pool().options().clone().max_connections(1));
        let pool = options.connect_lazy_with((*pool.connect_options()).clone());
        Database::from_pool(pool).unwrap().wait_at_most(Duration::from_secs(1))
    };
    let desk = start_on(of_one, |it| it).await;
    let (go_on, told) = tokio::sync::watch::channel(false);
    for mut told in [told.clone(), told] {
        let slow = action!(Read, |_cx| {
            told.wait_for(|may| *may).await?;
        });
        desk.actions().queue(editor(), slow).await.unwrap();
    }
    let once_one_is_put_back = async {
        let put_back =
            "select id from enact_jobs where lease = '' and (tried_at > 0 or failures > 0)";
        while sqlx::query(put_back).fetch_optional(desk.pool()).await.unwrap().is_none() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        go_on.send(true).unwrap();
    };
    tokio::join!(desk.drain(), once_one_is_put_back);
    let [left] = desk.actions().jobs(9).await.unwrap().try_into().unwrap();
    assert_eq!((left.failures, left.cause), (0, None));
}

#[tokio::test]
async fn a_row_is_never_reported_as_missing_because_its_table_has_gained_a_column() {
    let desk = start().await;
    let load = || {
        desk.run(action!(Write, |cx| {
            cx.load(&enact::Id::<Project>::new(10)).await?;
        }))
    };
    load().await.unwrap();

    desk.execute("alter table projects add column added bigint").await;
    assert!(load().await.err().is_none_or(|error| error.kind() == CallErrorKind::Failed));
    load().await.unwrap();
}
