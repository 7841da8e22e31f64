//! Tests what happens when there are more calls than database connections.

use std::time::Duration;

use axum::body::Body;
use enact::dataset::Dimension;
use enact::{Caller, Cx, Database, Grants, Limits};
use futures_util::future::join_all;
use serde_json::json;
use sqlx::SqlitePool;

use crate::desk::*;
use crate::open_dataset;
use crate::requests::post;
use crate::sales::{make_the_table, outline};

open_dataset!(Watched, |it| it.expose_all(), {
    outline(Dimension::instant("sold", "sold_at")).zone(|cx: &Cx<Desk>| {
        cx.app().log(format!("asked in {} {}", cx.tenant()?.id, cx.request_id()));
        Ok("UTC".to_owned())
    })
});

/// Waits until `count` log lines begin with `start`, and returns those lines.
async fn logged(desk: &Running, start: &str, count: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for _ in 0..3000 {
        lines.extend(desk.take_log().into_iter().filter(|line| line.starts_with(start)));
        if lines.len() >= count {
            return lines;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("only {lines:?}");
}

/// Starts a desk whose datasets use a pool of three connections to a second desk's database.
/// Returns both desks and that pool.
async fn with_three_dataset_connections() -> ([Running; 2], SqlitePool) {
    let elsewhere = start().await;
    make_the_table(&elsewhere).await;
    let pool = elsewhere.pool().options().clone().max_connections(3);
    let pool = pool.connect_lazy_with((*elsewhere.pool().connect_options()).clone());
    let own = pool.clone();
    let database =
        move |it: Database<_>| it.datasets_from(own.clone()).wait_at_most(Duration::from_secs(60));
    ([start_on(database, |it| it.dataset::<Watched>()).await, elsewhere], pool)
}

#[tokio::test]
async fn requests_beyond_the_waiting_limit_are_shed_and_the_admitted_ones_complete() {
    let desk = start_with(|builder| builder.limits(Limits::default().waiting(3))).await;
    let add = async |words: &str| {
        let request = post("/teams/acme/actions/add-note").json(json!({ "words": words }));
        desk.signed_in(EDITOR, request).to(&desk.router).await
    };
    let lock = desk.pool().begin_with("BEGIN IMMEDIATE").await.unwrap();
    let one_more = async {
        logged(&desk, "membership", 3).await;
        let list =
            || desk.signed_in(EDITOR, post("/teams/acme/actions/list-notes")).to(&desk.router);
        for _ in 0..1000 {
            if list().await.status != 200 {
                break;
            }
        }
        let shed = add("shed").await;
        drop(lock);
        shed
    };
    // Load shedding never applies to calls from the app's own code, so these calls all wait.
    let waiting = join_all(["a", "b", "c"].map(|words| desk.run(AddNote::of(words))));
    let (let_in, shed) = tokio::join!(waiting, one_more);
    assert_eq!((shed.code(), shed.header("retry-after")), ((503, "overloaded"), "1"));
    assert!(let_in.iter().all(Result::is_ok));
    assert_eq!(add("later").await.status, 200);
    desk.assert_notes(["a", "b", "c", "later"]).await;
}

#[tokio::test]
async fn one_tenants_slow_dataset_queries_delay_no_other_call_and_no_other_tenants_query() {
    let ([desk, _elsewhere], pool) = with_three_dataset_connections().await;
    let held = join_all([(); 3].map(|()| pool.acquire())).await;
    let ask = async |team| {
        let client = desk.on(enact::Surface::Http, Caller::session(EDITOR).in_tenant(team));
        client.call("watched", json!({ "measures": ["sales"] })).await.outcome()
    };
    let others = async {
        let mut seen = Vec::new();
        while seen.iter().filter(|line: &&String| line.starts_with("membership")).count() < 30 {
            seen.extend(logged(&desk, "", 1).await);
        }
        desk.run(ListNotes).await.unwrap();
        let (answer, ()) = tokio::join!(ask(GLOBEX), async {
            let has = |seen: &[String], words| seen.iter().any(|line| line.starts_with(words));
            while !has(&seen, "asked in 2") {
                seen.extend(logged(&desk, "asked", 1).await);
            }
            drop(held);
        });
        seen.retain(|line| line.starts_with("asked"));
        seen.sort();
        seen.dedup();
        (answer, seen)
    };
    let (theirs, (answer, asked)) = tokio::join!(join_all([ACME; 30].map(&ask)), others);
    let asked: Vec<_> = asked.iter().map(|line| line.rsplit_once(' ').unwrap().0).collect();
    assert!(asked.len() <= 3 && asked.contains(&"asked in 2"), "{asked:?}");
    assert!(answer.is_ok() && theirs.iter().all(Result::is_ok));
}

#[tokio::test]
async fn clients_that_never_finish_their_bodies_hold_no_connection() {
    let desk = start_on(|it| it.wait_at_most(Duration::from_secs(2)), |it| it).await;
    let (token, (reading, mut has_begun)) =
        (desk.token(&EDITOR, Grants::all()).await, tokio::sync::mpsc::unbounded_channel());
    for _ in 0..30 {
        let (reading, router) = (reading.clone(), desk.router.clone());
        let body = Body::from_stream(futures_util::stream::once(async move {
            reading.send(()).unwrap();
            std::future::pending::<std::io::Result<String>>().await
        }));
        let request = post("/teams/acme/actions/add-note").bearer(&token).form(body);
        tokio::spawn(async move { request.to(&router).await });
        tokio::time::timeout(Duration::from_secs(20), has_begun.recv()).await.unwrap();
    }
    desk.run(AddNote::of("quick")).await.unwrap();
}

#[tokio::test]
async fn a_tenant_that_fills_the_queue_is_shed_and_another_tenant_is_still_served() {
    static GATE: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(0);
    let reserve = |it: Database<_>| it.reserve_connections(2).wait_at_most(Duration::from_mins(1));
    let desk = start_on(reserve, |builder| builder.limits(Limits::default().waiting(32))).await;
    let call = |team: &str, action: &str, input| {
        let request = post(&format!("/teams/{team}/actions/{action}")).json(input);
        desk.signed_in(EDITOR, request).to(&desk.router)
    };

    // Eight calls get a connection, and 32 wait.
    let mut slow_calls = tokio::task::JoinSet::new();
    for _ in 0..40 {
        let slow = crate::action!(enact::Read, |cx| {
            raw(cx, "select 1").await?;
            GATE.acquire().await.unwrap_err();
        });
        let request = desk.signed_in(EDITOR, post("/teams/acme/actions/read").json(slow.input()));
        let router = desk.router.clone();
        slow_calls.spawn(async move { request.to(&router).await.status });
        logged(&desk, "membership", 1).await;
    }

    // A call to an action that does not exist would get 404 without waiting.
    for _ in 0..1000 {
        if call("acme", "missing", json!({})).await.status == 503 {
            break;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    assert_eq!(call("acme", "list-notes", json!({})).await.code(), (503, "overloaded"));

    // One name in 1,024 shares its counter with `acme`.
    let served = [
        call("globex", "list-notes", json!({})).await,
        call("initech", "missing", json!({})).await,
    ];
    assert!(served[0].status == 200 || served[1].status == 404, "{served:?}");

    GATE.close();
    assert_eq!(slow_calls.join_all().await, [200; 40]);
}

#[tokio::test]
async fn tenants_take_turns_on_the_one_connection_that_writes() {
    let desk = start().await;
    let add = |team, words: &str| {
        desk.actions().run(Caller::session(EDITOR).in_tenant(team), AddNote::of(words))
    };

    let lock = desk.pool().begin_with("BEGIN IMMEDIATE").await.unwrap();
    let backlog = join_all((0..20).map(|number| add(ACME, &number.to_string())));
    let latecomer = async {
        logged(&desk, "membership", 20).await;
        let unlock = async {
            logged(&desk, "membership", 1).await;
            tokio::time::sleep(Duration::from_millis(500)).await;
            drop(lock);
        };
        tokio::join!(add(GLOBEX, "latecomer"), unlock).0.unwrap();
    };
    tokio::join!(backlog, latecomer);

    let entries = desk.actions().journal().oldest(50).await.unwrap();
    let position = entries.iter().position(|entry| entry.tenant() == Some("2")).unwrap();
    assert!(entries.len() == 21 && position <= 2, "{position}");
}
