//! Runs the shared suite in `engines/` on MariaDB, and tests behaviour specific to MariaDB.

use std::cmp::Ordering;
use std::time::Duration;

use enact::testing::TestApp;
use enact::{Builder, Database, Read, Write};
use tokio::sync::Barrier;

use self::engines::desk::*;
use crate::action;

#[path = "engines/mod.rs"]
mod engines;
#[path = "outages.rs"]
mod outages;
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

#[tokio::test]
async fn a_write_leaves_no_setting_and_no_lock_in_its_session() {
    let desk = start_on(servers::of_one, |it| it).await;
    let session = async || {
        let about = "select concat(connection_id(), ' ', @@wait_timeout, ' ', release_all_locks())";
        sqlx::Row::get::<String, _>(&sqlx::raw_sql(about).fetch_one(desk.pool()).await.unwrap(), 0)
    };
    let before = session().await;
    for words in ["kept", "refuse"] {
        desk.actions().run_once(editor(), words, AddNote::of(words)).await.ok();
        assert_eq!(session().await, before);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn stopping_a_statement_spares_the_connection_that_has_its_id_after_a_restart() {
    use sqlx::{Connection, MySqlConnection, Row};

    let mut server = test_servers::Server::mariadb_or_mysql().unwrap();
    let proxy = crate::proxy::Proxy::to(server.port()).await;
    let url = server.url("mysql");
    let proxied = url.replace(&format!(":{}/", server.port()), &format!(":{}/", proxy.port));
    // A restarted server uses the lowest connection ids itself.
    for _ in 0..10 {
        MySqlConnection::connect(&url).await.unwrap().close().await.unwrap();
    }
    let database = Database::<Engine>::open(&proxied).unwrap();
    sqlx::raw_sql(TABLES).execute(database.pool()).await.unwrap();
    let limits = enact::Limits::new().shutdown_time(Duration::ZERO).call_time(Duration::MAX);
    let node = enact::Actions::builder(Desk::default(), database).key(KEY.parse().unwrap());
    let node = node.limits(limits).add::<Scripted<Write>>().build().unwrap();

    let (tell, told) = tokio::sync::oneshot::channel();
    let hangs = action!(Write, |cx| {
        let id: u64 = sqlx::query_scalar("select connection_id()").fetch_one(cx.db()).await?;
        tell.send(id).unwrap();
        raw(cx, "select sleep(100000)").await?;
    });
    let restart = async {
        let its_id = told.await.unwrap();
        tokio::time::sleep(Duration::from_secs(2)).await;
        proxy.silence();
        server.stop().and_then(|()| server.start()).unwrap();

        let mut bystander = loop {
            let mut next = MySqlConnection::connect(&url).await.unwrap();
            let row = sqlx::raw_sql("select connection_id()").fetch_one(&mut next).await.unwrap();
            match row.get_unchecked::<u64, _>(0).cmp(&its_id) {
                Ordering::Less => next.close().await.unwrap(),
                Ordering::Equal => break next,
                Ordering::Greater => panic!("the server has skipped the id"),
            }
        };
        node.shut_down().await;
        sqlx::raw_sql("select sleep(2)").execute(&mut bystander).await.unwrap();
        bystander.ping().await.unwrap();
    };
    tokio::join!(node.run(editor(), hangs), restart).0.unwrap_err();
}
