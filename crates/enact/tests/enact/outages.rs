//! Tests a node or a database server that stops responding but keeps its connections open.

use std::future::pending;
use std::time::Duration;

use enact::prelude::*;
use enact::{Builder, Caller, Limits};
use futures_util::future::join_all;
use sqlx::ConnectOptions;
use sqlx::pool::PoolOptions;
use tokio::sync::mpsc::unbounded_channel;

use super::Engine;
use super::engines::desk::*;
use crate::action;
use crate::proxy::Proxy;

/// Starts a proxy to the desk's database, and returns it with a database URL that goes through it.
async fn proxied(desk: &Running) -> (Proxy, String) {
    let mut url = desk.pool().connect_options().to_url_lossy();
    let proxy = Proxy::to(url.port().unwrap()).await;
    url.set_port(Some(proxy.port)).unwrap();
    (proxy, url.into())
}

fn node(database: Database<Engine>) -> Builder<Desk> {
    let builder = Actions::builder(Desk::default(), database).key(KEY.parse().unwrap());
    builder.add::<AddNote>().add::<ListNotes>().add::<Scripted<Write>>()
}

async fn until_all_are_idle(pool: &sqlx::Pool<Engine>) {
    let all_are_idle = async {
        while pool.num_idle() < pool.size() as usize {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), all_are_idle).await.expect("no slot is kept");
}

#[tokio::test]
async fn retries_of_a_frozen_nodes_keys_take_no_connections_and_its_locks_are_released() {
    let of_two = |database: Database<Engine>| {
        let options = database.pool().options().clone().max_connections(2);
        let pool = options.connect_lazy_with((*database.pool().connect_options()).clone());
        Database::from_pool(pool).unwrap().wait_at_most(Duration::from_secs(3))
    };
    let desk = start_on(of_two, |it| it.key(KEY.parse().unwrap())).await;
    let (proxy, url) = proxied(&desk).await;
    let frozen = node(Database::open(&url).unwrap());
    let frozen = frozen.limits(Limits::new().call_time(Duration::from_secs(6))).build().unwrap();
    let (keys, (started, mut has_started)) = (["a", "b", "c", "d"], unbounded_channel());
    for key in keys {
        let (frozen, started) = (frozen.clone(), started.clone());
        let hangs = action!(Write, |cx| {
            note(cx, key).await?;
            started.send(())?;
            pending::<()>().await;
        });
        tokio::spawn(async move { frozen.run_once(editor(), key, hangs).await });
        has_started.recv().await.unwrap();
    }
    proxy.silence();

    let repeat = async |key: &'static str| {
        let notes_it = action!(Write, |cx| {
            note(cx, key).await?;
        });
        desk.actions().run_once(editor(), key, notes_it).await
    };
    let mut repeats = std::pin::pin!(join_all(keys.repeat(2).into_iter().map(&repeat)));
    let others = async {
        for n in 0..3 {
            let elsewhere = Caller::session(OUTSIDER).in_tenant(3);
            desk.actions().run(elsewhere, AddNote::of(&format!("other {n}"))).await.unwrap();
        }
    };
    tokio::select! {
        biased;
        _ = &mut repeats => panic!("another tenant's calls waited for the repeats"),
        () = others => {}
    }
    for outcome in repeats.await {
        assert_eq!(outcome.unwrap_err().code(), "in-progress");
    }

    // The database ends the idle transactions by itself, which releases the idempotency keys.
    let retry_until_it_runs = async |key| while repeat(key).await.is_err() {};
    let all_run = join_all(keys.map(&retry_until_it_runs));
    tokio::time::timeout(Duration::from_secs(60), all_run).await.expect("the locks are released");
    assert_eq!(desk.notes().await[..4], keys);
}

#[tokio::test]
async fn calls_go_on_after_all_of_the_pools_connections_have_gone_silent() {
    let desk = start().await;
    let (proxy, url) = proxied(&desk).await;
    let pings_first = PoolOptions::<Engine>::new().connect_lazy(&url).unwrap();
    for database in [Database::open(&url), Database::from_pool(pings_first)] {
        let database = database.unwrap().wait_at_most(Duration::from_secs(4));
        let actions = node(database.clone()).build().unwrap();
        actions.run(editor(), ListNotes).await.unwrap();
        drop(join_all((0..10).map(|_| database.pool().acquire())).await);
        until_all_are_idle(database.pool()).await;

        proxy.silence();
        for _ in 0..12 {
            actions.run(editor(), ListNotes).await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_connection_that_goes_silent_in_a_call_or_in_the_apps_own_query_loses_its_slot() {
    let desk = start().await;
    let (proxy, url) = proxied(&desk).await;
    let database = Database::open(&url).unwrap().wait_at_most(Duration::from_secs(3));
    let (proxy, actions) = (std::sync::Arc::new(proxy), node(database.clone()).build().unwrap());
    let (pool, silencer) = (database.pool().clone(), proxy.clone());
    let refuses = action!(Write, |cx| {
        note(cx, "undone").await?;
        let mut the_apps_own = pool.acquire().await?;
        silencer.silence();
        let query = sqlx::raw_sql("select 1").execute(&mut *the_apps_own);
        tokio::time::timeout(Duration::from_millis(50), query).await.unwrap_err();
        allow_if(false)?;
    });
    assert_eq!(actions.run(editor(), refuses).await.unwrap_err().code(), "denied");
    until_all_are_idle(database.pool()).await;
}
