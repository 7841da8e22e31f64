//! Tests that a Read cannot write.

use enact::prelude::*;
use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::query_scalar;

use super::desk::*;
use crate::action;

const WRITES: &str = "may only read, and this statement writes";

#[tokio::test]
async fn a_statement_that_writes_fails_the_read_even_if_its_error_is_swallowed() {
    let desk = start().await;
    desk.run(AddNote::of("a")).await.unwrap();
    for statement in [
        "delete from notes",
        "COMMIT; DROP TABLE notes",
        "commit",
        "WITH gone AS (DELETE FROM notes RETURNING words) SELECT * FROM gone",
        "EXPLAIN ANALYZE DELETE FROM notes",
        "SELECT 1 AS [it's]; DELETE FROM notes WHERE words='a'",
        "select 1 end; delete from notes",
        "truncate notes",
    ] {
        let swallow = move || {
            action!(Read, |cx| {
                raw(cx, statement).await.ok();
            })
        };
        assert_cause(desk.run(swallow()).await, statement);
        let hide = action!(Read, |cx| {
            raw(cx, statement).await.map_err(|_| Refusal::new("no", "No."))?;
        });
        assert_cause(desk.run(hide).await, statement);
        let outer = action!(Write, |cx| {
            assert_cause(cx.run(swallow()).await, statement);
        });
        desk.run(outer).await.unwrap();
    }
    let in_two_steps = action!(Read, |cx| {
        raw(cx, "SET TRANSACTION READ WRITE").await.ok();
        raw(cx, "update notes set words = 'b'").await.ok();
    });
    assert_cause(desk.run(in_two_steps).await, WRITES);
    desk.assert_notes(["a"]).await;
}

#[tokio::test]
async fn a_statement_that_cannot_be_checked_is_quoted_and_not_called_a_write() {
    let desk = start().await;
    let error = desk
        .run(action!(Read, |cx| {
            raw(cx, "select 'open").await?;
        }))
        .await
        .unwrap_err();
    let cause = std::error::Error::source(&error).unwrap().to_string();
    assert!(cause.contains("cannot check") && cause.ends_with("`select 'open`"), "{cause}");
    assert!(!cause.contains("write"), "{cause}");
}

#[tokio::test]
async fn an_ordinary_read_that_looks_like_a_write_runs() {
    let desk = start().await;
    desk.run(AddNote::of("delete; me-too")).await.unwrap();
    let read = action!(Read, |cx| {
        let select = "SELECT replace(words,'-',' ') AS update_count FROM notes WHERE words = 'delete; me-too';";
        assert_eq!(query_scalar::<_, String>(select).fetch_one(cx.db()).await?, "delete; me too");
    });
    desk.run(read).await.unwrap();
}

#[tokio::test]
async fn with_the_guard_off_the_engine_still_stops_a_write() {
    let desk = start_on(Database::unguarded_reads, |it| it).await;
    let sly = || {
        action!(Read, |cx| {
            note(cx, "from a Read").await.ok();
        })
    };
    assert_cause(desk.run(sly()).await, "a statement failed");
    let escape = action!(Read, |cx| {
        raw(cx, "commit; delete from projects").await?;
    });
    assert_cause(desk.run(escape).await, "would begin, end or rewind");
    let outer = action!(Write, |cx| {
        cx.run(sly()).await.ok();
        note(cx, "from the Write").await?;
    });
    desk.run(outer).await.unwrap();
    desk.assert_notes(["from the Write"]).await;
}

/// Write from the check that the team's role names.
#[derive(Deserialize, Serialize, JsonSchema)]
struct WritesInACheck;

async fn write_in(check: &str, cx: &Cx<Desk>) -> Result<()> {
    if cx.membership()? == check {
        note(cx, check).await.ok();
    }
    Ok(())
}

impl Action<Desk> for WritesInACheck {
    type Effect = Write;
    type Output = ();

    async fn available(cx: &Cx<Desk>) -> Result<bool> {
        write_in("available", cx).await.map(|()| true)
    }

    async fn authorize(cx: &Cx<Desk>) -> Result<()> {
        write_in("authorize", cx).await
    }

    async fn rules(&self, cx: &Cx<Desk>) -> Result<Vec<Rule>> {
        write_in("rules", cx).await.map(|()| Vec::new())
    }

    async fn authorize_input(&self, cx: &Cx<Desk>) -> Result<()> {
        write_in("input", cx).await
    }

    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<()> {
        write_in("dereferenced", cx).await
    }
}

#[tokio::test]
async fn a_writes_checks_and_its_read_only_context_are_guarded_too() {
    let desk = start_with(|builder| builder.add::<WritesInACheck>()).await;
    desk.run(WritesInACheck).await.unwrap();
    for check in ["available", "authorize", "rules", "input", "dereferenced"] {
        desk.execute(&format!("update memberships set role = '{check}'")).await;
        assert_cause(desk.run(WritesInACheck).await, WRITES);
    }
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_refusal_outside_any_transaction_fails_the_call_too() {
    let desk = start().await;
    let external = action!(External, |cx| {
        let reading: &Cx<Desk> = cx;
        note(reading, "external").await.ok();
    });
    assert_cause(desk.run(external).await, WRITES);
    let in_a_task = action!(Read, |cx| {
        cx.spawn(async |cx| note(&cx, "task").await.ok()).await?;
    });
    assert_cause(desk.run(in_a_task).await, WRITES);
    let actions = desk.actions().clone();
    let by_the_store = action!(Read, |_cx| {
        actions.tokens().create(&EDITOR, enact::NewToken::new(every_ability())).await.ok();
    });
    assert_cause(desk.run(by_the_store).await, WRITES);
    desk.assert_notes([]).await;
    assert_eq!(desk.journal().await, ["external failed"]);
}

async fn with_notes_as_a_cache() -> Running {
    start_on(|database| database.reads_may_write("notes"), |it| it).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_read_writes_a_listed_table_in_a_transaction_of_its_own_and_no_other_table() {
    let desk = with_notes_as_a_cache().await;
    let cache_then_write = |words: String| {
        action!(Read, |cx| {
            note(cx, &words).await?;
            raw(cx, "delete from projects").await?;
        })
    };
    // Run more calls at once than the pool has connections. Each call needs a second connection.
    for outcome in join_all((0..25).map(|n| desk.run(cache_then_write(n.to_string())))).await {
        assert_cause(outcome, "writes projects");
    }
    assert_eq!(desk.notes().await.len(), 25);
}

#[tokio::test]
async fn inside_a_write_a_listed_table_commits_or_rolls_back_with_that_write() {
    let desk = with_notes_as_a_cache().await;
    let outer = |words: &'static str, allowed: bool| {
        action!(Write, |cx| {
            let middle = action!(Read, |cx| {
                let inner = action!(Read, |cx| {
                    note(cx, words).await?;
                    note(cx, words).await.unwrap_err();
                    assert!(cx.run(ListNotes).await?.contains(&words.to_owned()));
                });
                cx.run(inner).await?;
            });
            cx.run(middle).await?;
            note(cx, &format!("{words} after")).await?;
            allow_if(allowed)?;
        })
    };
    assert_eq!(desk.run(outer("undone", false)).await.unwrap_err().code(), "denied");
    desk.run(outer("kept", true)).await.unwrap();
    desk.assert_notes(["kept", "kept after"]).await;
}

#[tokio::test]
async fn a_pool_for_reads_serves_their_handlers_and_is_never_used_for_access_checks() {
    let lagging = start().await;
    lagging.run(AddNote::of("from the replica")).await.unwrap();
    let replica = lagging.pool().clone();
    let desk = start_on(move |database| database.reads_from(replica.clone()), |it| it).await;
    desk.run(AddNote::of("from the primary")).await.unwrap();

    assert_eq!(desk.run(ListNotes).await.unwrap(), ["from the replica"]);
    let nested = action!(Write, |cx| {
        assert_eq!(cx.run(ListNotes).await?, ["from the primary"]);
    });
    desk.run(nested).await.unwrap();
    desk.execute("delete from memberships where user_id = 2").await;
    assert_eq!(desk.http(VIEWER).call("list-notes", json!({})).await.error().code(), "not-found");
    let nested = action!(Read, |cx| {
        assert_eq!(cx.run(ListNotes).await?, ["from the replica"]);
        let gone = enact::Caller::session(VIEWER).in_tenant(ACME);
        assert_eq!(cx.run_as(gone, ListNotes).await.unwrap_err().code(), "not-found");
    });
    desk.run(nested).await.unwrap();
}
