//! Tests behaviour specific to PostgreSQL, both directly and through PgBouncer.

use enact::prelude::*;
use enact::{Caller, Surface};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use sqlx::{Row, query_scalar};

use super::engines::desk::*;
use crate::action;

const SNEAK: &str = "create function sneak() returns int language sql
    as $$ insert into notes values (1, 'sneaked') returning 1 $$";

#[tokio::test]
async fn a_function_that_writes_from_a_select_is_stopped_by_the_engine() {
    let desk = start_on(Database::unguarded_reads, |it| it).await;
    desk.execute(SNEAK).await;
    let sneak = |before: &'static str| {
        action!(Read, |cx| {
            raw(cx, before).await?;
            raw(cx, "select sneak()").await?;
        })
    };
    assert_cause(desk.run(sneak("select 1")).await, "read-only transaction");
    let outer = action!(Write, |cx| {
        assert_cause(cx.run(sneak("select 1")).await, "read-only transaction");
    });
    desk.run(outer).await.unwrap();

    // Some versions of PostgreSQL allow these statements. The rollback then undoes the write.
    for undo in [
        "set transaction read write",
        "select set_config('transaction_read_only', null, true)",
        "select set_config('default_transaction_read_only', 'off', false)",
    ] {
        desk.run(sneak(undo)).await.ok();
        desk.run(action!(Write, |cx| {
            cx.run(sneak(undo)).await.ok();
        }))
        .await
        .unwrap();
    }
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn with_the_guard_off_a_read_still_sends_one_statement_at_a_time() {
    let desk = start_on(Database::unguarded_reads, |it| it).await;
    let batch = action!(Read, |cx| {
        raw(cx, "select 1; select 2").await?;
    });
    assert_cause(desk.run(batch).await, "multiple commands");
}

#[tokio::test]
async fn a_nested_read_cannot_escape_its_savepoint() {
    let desk = start().await;
    desk.execute(SNEAK).await;
    let outer = action!(Write, |cx| {
        let sly = action!(Read, |cx| {
            for statement in ["release enact_1", "select sneak()", "savepoint enact_1"] {
                raw(cx, statement).await?;
            }
        });
        assert_cause(cx.run(sly).await, "does not exist");
    });
    desk.run(outer).await.unwrap();
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn an_error_that_is_swallowed_on_a_lent_connection_fails_the_call() {
    let desk = start().await;
    let write = action!(Write, |cx| {
        note(cx, "half").await?;
        let swallow = cx.with_connection(async |connection| {
            sqlx::raw_sql("select 1 / 0").execute(connection).await.unwrap_err();
            Ok(())
        });
        swallow.await.ok();
    });
    desk.run(write).await.unwrap_err();
    desk.assert_notes([]).await;
}

/// A project whose `Source` has no team filter, so only row-level security protects it.
struct Unscoped;

impl Record for Unscoped {
    type Key = i64;

    fn source() -> Source {
        Source::shared("projects").open_to_members()
    }
}

/// Look at every project that the database shows.
#[derive(Deserialize, JsonSchema)]
#[schemars(bound = "", rename = "Look")]
struct Look<E> {
    #[allow(dead_code)]
    project: Id<Unscoped>,
    #[serde(skip)]
    effect: std::marker::PhantomData<E>,
}

async fn visible(cx: &Cx<Desk, impl enact::Effect>) -> Result<Vec<i64>> {
    Ok(query_scalar("select id from projects order by id").fetch_all(cx.db()).await?)
}

impl<E: enact::Effect> Action<Desk> for Look<E> {
    type Effect = E;
    type Output = Vec<i64>;

    fn declare(action: Declare<Desk, Self>) -> Declare<Desk, Self> {
        action.name(format!("look-{}", E::KIND)).expose_web()
    }

    async fn authorize(cx: &Cx<Desk>) -> Result<()> {
        allow_if(visible(cx).await? == [10, 11, 12])
    }

    async fn handle(self, cx: &Cx<Desk, E>) -> Result<Vec<i64>> {
        visible(cx).await
    }
}

async fn with_row_level_security() -> Running {
    let desk =
        start_with(|it| it.add::<Look<Read>>().add::<Look<Write>>().add::<Look<External>>()).await;
    desk.execute(
        "do $$ begin create role member; exception when duplicate_object or unique_violation then end $$;
         grant all on all tables in schema public to member;
         alter table projects enable row level security;
         create policy own_team on projects using (team_id = current_setting('app.team')::bigint)",
    )
    .await;
    desk.actions().app().on_begin("set local role member; set local app.team = {team}");
    desk
}

#[tokio::test]
async fn row_level_security_applies_in_authorization_id_look_ups_and_handlers() {
    let desk = with_row_level_security().await;
    let editor = desk.on(Surface::Http, editor());
    for name in ["look-read", "look-write", "look-external"] {
        assert_eq!(
            *editor.call(name, json!({ "project": 10 })).await.output(),
            json!([10, 11, 12])
        );
        assert_eq!(editor.call(name, json!({ "project": 30 })).await.error().code(), "not-found");
    }
}

#[tokio::test]
async fn a_nested_call_in_another_tenant_has_its_own_policy_and_gives_the_outer_one_back() {
    let desk = with_row_level_security().await;
    let outer = action!(Write, |cx| {
        let initech = || Caller::system().in_tenant(3);
        cx.run_as(
            initech(),
            action!(Write, |cx| {
                assert_eq!(visible(cx).await?, [30]);
            }),
        )
        .await?;
        assert_eq!(visible(cx).await?, [10, 11, 12]);
        cx.run_as(
            initech(),
            action!(Read, |cx| {
                assert_eq!(visible(cx).await?, [30]);
            }),
        )
        .await?;
        assert_eq!(visible(cx).await?, [10, 11, 12]);
    });
    desk.run(outer).await.unwrap();
}

#[tokio::test]
async fn no_setting_is_left_on_a_connection_for_the_next_call() {
    let desk = with_row_level_security().await;
    for words in ["kept", "fail", "panic"] {
        desk.run(AddNote::of(words)).await.ok();
    }
    let for_the_session = "select set_config('app.team', '3', false)";
    desk.run(action!(Read, |cx| {
        raw(cx, for_the_session).await?;
    }))
    .await
    .unwrap();

    let mut all = Vec::new();
    for _ in 0..desk.pool().options().get_max_connections() {
        let mut open = desk.pool().begin().await.unwrap();
        let left = "select current_user || ' ' || coalesce(current_setting('app.team', true), '')";
        let left: String = sqlx::raw_sql(left).fetch_one(&mut *open).await.unwrap().get(0);
        assert_eq!(left, "postgres ");
        all.push(open);
    }
}

#[tokio::test]
async fn a_checked_query_and_a_custom_type_run_on_the_calls_handle() {
    #[derive(Debug, PartialEq, sqlx::Type)]
    #[sqlx(type_name = "mood", rename_all = "lowercase")]
    enum Mood {
        Calm,
    }
    let desk = start().await;
    desk.execute("create type mood as enum ('calm')").await;
    let read = action!(Read, |cx| {
        let team = sqlx::query!("select slug from teams where id = $1", ACME);
        assert_eq!(team.fetch_one(cx.db()).await?.slug, "acme");
        let mood: Mood = query_scalar("select 'calm'::mood").fetch_one(cx.db()).await?;
        assert_eq!(mood, Mood::Calm);
    });
    desk.run(read).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retry_is_replayed_at_the_strictest_isolation_level_too() {
    let desk = start().await;
    desk.execute(
        "do $$ begin execute format('alter database %I set default_transaction_isolation = serializable',
         current_database()); end $$",
    )
    .await;
    let client = desk.http(EDITOR).with_key("once");
    let repeats = (0..8).map(|_| client.call("add-note", json!({ "words": "once" })));
    for reply in futures_util::future::join_all(repeats).await {
        assert!(reply.outcome().is_ok() || reply.error().code() == "in-progress", "{reply:?}");
    }
    assert_eq!(desk.journal().await, ["add-note completed"]);
}

#[tokio::test]
async fn the_testing_module_detects_a_role_that_bypasses_row_level_security() {
    use futures_util::FutureExt;

    with_row_level_security().await.assert_row_security(editor()).await;
    let desk = start().await;
    desk.execute("alter table projects enable row level security").await;
    let asserted = std::panic::AssertUnwindSafe(desk.assert_row_security(editor())).catch_unwind();
    assert!(asserted.await.unwrap_err().downcast_ref::<String>().unwrap().contains("projects"));
}

#[tokio::test]
async fn a_model_reads_that_the_outcome_of_an_unanswered_commit_is_unknown() {
    let time = std::time::Duration::from_secs(3);
    let limits = enact::Limits::new().call_time(time);
    let desk = start_on(move |it| it.wait_at_most(time), move |it| it.limits(limits.clone())).await;
    desk.execute(
        "create function wait() returns trigger language plpgsql
         as $$ begin perform pg_sleep(60); return null; end $$;
         create constraint trigger slow after insert on notes
         deferrable initially deferred for each row execute function wait()",
    )
    .await;
    let called = desk.mcp(EDITOR).call("add-note", json!({ "words": "in doubt" })).await;
    assert!(called.model_reads().starts_with("The outcome is unknown."), "{called:?}");
}
