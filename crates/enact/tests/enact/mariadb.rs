//! The shared suite on MariaDB, and what only it does.

use enact::testing::TestApp;
use enact::{Builder, Database, Read, Write};
use tokio::sync::Barrier;

use self::engines::desk::*;
use crate::action;

#[path = "engines/mod.rs"]
mod engines;
#[path = "only_servers.rs"]
mod servers;

type Engine = sqlx::MySql;

async fn test_app(
    describe: impl Fn(Database<Engine>) -> Builder<Desk> + Send + Sync + 'static,
) -> TestApp<Desk> {
    TestApp::start_on(&test_servers::MARIADB.url("mysql"), describe).await
}

#[tokio::test]
async fn a_function_that_writes_from_a_select_is_stopped_by_the_engine_or_rolled_back() {
    let desk = start_on(Database::unguarded_reads, |it| it).await;
    desk.execute(
        "create function sneak() returns int modifies sql data
         begin insert into notes values (1, 'sneaked'); return 1; end",
    )
    .await;
    let sneak = || {
        action!(Read, |cx| {
            raw(cx, "select sneak()").await?;
        })
    };
    assert_cause(desk.run(sneak()).await, "READ ONLY transaction");
    desk.run(action!(Write, |cx| {
        cx.run(sneak()).await?;
    }))
    .await
    .unwrap();
    desk.assert_notes([]).await;
}

#[tokio::test]
async fn a_statement_that_commits_by_itself_is_refused_even_with_the_guard_off() {
    let desk = start_on(Database::unguarded_reads, |it| it).await;
    desk.run(AddNote::of("kept")).await.unwrap();
    for statement in ["truncate notes", "create table more (id int)", "lock tables notes write"] {
        let read = action!(Read, |cx| {
            raw(cx, statement).await?;
        });
        assert_cause(desk.run(read).await, "would begin, end or rewind");
        let write = action!(Write, |cx| {
            note(cx, "half").await?;
            raw(cx, statement).await?;
        });
        assert_cause(desk.run(write).await, "would begin, end or rewind");
    }
    desk.assert_notes(["kept"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_victim_of_a_deadlock_cannot_go_on_outside_its_transaction() {
    let desk = start().await;
    let both_hold_one = std::sync::Arc::new(Barrier::new(2));
    let lock = |first: i64, second: i64| {
        let barrier = both_hold_one.clone();
        action!(Write, |cx| {
            note(cx, &format!("{first} before")).await?;
            raw(cx, &format!("update projects set name = 'a' where id = {first}")).await?;
            barrier.wait().await;
            let crossing = format!("update projects set name = 'b' where id = {second}");
            cx.transaction(async |cx| raw(&cx, &crossing).await).await.ok();
            note(cx, &format!("{first} after")).await.ok();
        })
    };
    let (one, other) = tokio::join!(desk.run(lock(10, 11)), desk.run(lock(11, 10)));
    assert_ne!(one.is_ok(), other.is_ok());
    let winner = if one.is_ok() { 10 } else { 11 };
    assert_eq!(desk.notes().await, [format!("{winner} after"), format!("{winner} before")]);
}

#[tokio::test]
async fn keys_in_enacts_tables_are_compared_exactly() {
    let desk = start().await;
    for bound in ["Shop", "shop", "shop "] {
        desk.token(&EDITOR, enact::Grants::all().bound_to(bound.to_owned())).await;
    }
    let same = sqlx::query("select id from enact_tokens where tenant_key = ?").bind("shop");
    assert_eq!(same.fetch_all(desk.pool()).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_checked_query_runs_on_the_calls_handle() {
    let read = action!(Read, |cx| {
        let team = sqlx::query!("select slug from teams where id = ?", ACME);
        assert_eq!(team.fetch_one(cx.db()).await?.slug, "acme");
    });
    start().await.run(read).await.unwrap();
}
