//! What only engines with several writers can show.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use enact::prelude::*;
use serde_json::json;
use tokio::sync::oneshot;

use super::Engine;
use super::engines::desk::*;
use super::engines::feed::Page;
use crate::action;

#[tokio::test]
async fn no_touch_is_lost_when_transactions_commit_out_of_order() {
    let desk = start().await;
    let mut early = Page::of_acme(&desk).await;
    let ((started, has_started), (go_on, told)) = (oneshot::channel(), oneshot::channel());
    // Its key puts its entry in the journal before its handler runs.
    let slow = action!(Write, |_cx| {
        started.send(()).unwrap();
        told.await?;
    });
    let overtake = async {
        has_started.await.unwrap();
        desk.run(AddNote::of("overtakes")).await.unwrap();
        assert_eq!(early.poll().await, json!(["notes"]));
        let late = Page::of_acme(&desk).await;
        go_on.send(()).unwrap();
        late
    };
    let client = desk.http(EDITOR).with_key("k");
    let (_, mut late) = tokio::join!(client.call("write", slow.input()), overtake);
    assert_eq!(desk.journal().await, ["write completed", "add-note completed"]);
    assert_eq!([early.poll().await, late.poll().await], [json!(["*"]), json!(["*"])]);
    assert_eq!(early.poll().await, json!([]));
}

#[tokio::test]
async fn an_idle_nodes_queries_do_not_grow_with_its_open_feeds() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU64, Ordering};
    use std::time::{Duration, Instant};

    let uses = Arc::new(AtomicU64::new(0));
    let counted = uses.clone();
    let counting = move |database: enact::Database<super::Engine>| {
        let (pool, counted) = (database.pool(), counted.clone());
        let options = pool.options().clone().before_acquire(move |_, _| {
            counted.fetch_add(1, Ordering::SeqCst);
            Box::pin(async { Ok(true) })
        });
        enact::Database::from_pool(options.connect_lazy_with((*pool.connect_options()).clone()))
            .unwrap()
    };
    let desk = start_on(counting, |it| it).await;
    for _ in 0..50 {
        let request = desk.signed_in(VIEWER, crate::requests::get("/teams/acme/actions/_changes"));
        let stream = request.begin(&desk.router).await.into_body();
        tokio::spawn(axum::body::to_bytes(stream, usize::MAX));
    }
    let (before, since) = (uses.load(Ordering::SeqCst), Instant::now());
    while uses.load(Ordering::SeqCst) < before + 4 {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let (queries, polls) =
        (uses.load(Ordering::SeqCst) - before, since.elapsed().as_millis() / 250);
    assert!(u128::from(queries) <= polls + 2, "{queries} queries in {polls} polls");
    desk.actions().finish().await;
}

fn of_one(database: Database<Engine>) -> Database<Engine> {
    let (pool, long) = (database.pool(), Duration::from_mins(2));
    let options = pool.options().clone().max_connections(1).acquire_timeout(long);
    let pool = options.connect_lazy_with((*pool.connect_options()).clone());
    Database::from_pool(pool).unwrap().wait_at_most(long)
}

/// Add a note, unless there is one.
#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct AddTheFirst;

impl Action<Desk> for AddTheFirst {
    type Effect = Write;
    type Output = ();

    fn declare(action: Declare<Desk, Self>) -> Declare<Desk, Self> {
        action
    }

    async fn authorize(cx: &Cx<Desk>) -> Result<()> {
        allow_if(cx.run(ListNotes).await?.is_empty())
    }

    async fn handle(self, cx: &Cx<Desk, Write>) -> Result<()> {
        note(cx, "first").await
    }
}

#[tokio::test]
async fn a_listener_can_have_the_connection_on_which_a_writes_checks_ran_a_call() {
    let actions = Arc::new(OnceLock::<Actions<Desk>>::new());
    let shared = actions.clone();
    let desk = start_on(of_one, move |builder| {
        let actions = shared.clone();
        builder.add::<AddTheFirst>().listen(move |event| {
            let actions = actions.get().unwrap().clone();
            async move {
                if event.action() == "list-notes" {
                    actions.run(editor(), AddNote::of("heard")).await.unwrap();
                }
            }
        })
    })
    .await;
    actions.set(desk.actions().clone()).unwrap();
    desk.run(AddTheFirst).await.unwrap();
    desk.assert_notes(["first", "heard"]).await;
}

#[tokio::test]
async fn a_worker_renews_its_hold_while_its_job_has_the_pools_last_connection() {
    use sqlx::ConnectOptions;

    // With a slot free, the worker waits for that connection to look for more jobs.
    let desk = start_on(of_one, |it| it.worker(worker().concurrency(2))).await;
    let ((started, has_started), (go_on, told)) = (oneshot::channel(), oneshot::channel());
    let slow = action!(Write, |cx| {
        note(cx, "slow").await?;
        started.send(()).unwrap();
        told.await?;
    });
    desk.actions().queue(editor(), slow).await.unwrap();
    let mut other = desk.pool().connect_options().connect().await.unwrap();
    let watch = async {
        has_started.await.unwrap();
        let held_until = || sqlx::query_scalar::<_, i64>("select due_at from enact_jobs");
        let at_first = held_until().fetch_one(&mut other).await.unwrap();
        while held_until().fetch_one(&mut other).await.unwrap() == at_first {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        go_on.send(()).unwrap();
    };
    let both = async { tokio::join!(desk.drain(), watch) };
    tokio::time::timeout(Duration::from_secs(60), both).await.expect("a renewal");
    desk.assert_notes(["slow"]).await;
}

#[tokio::test]
async fn ids_that_refused_calls_have_used_up_make_no_page_hear_a_later_write_twice() {
    let desk = start().await;
    for n in 0..60 {
        let refused =
            desk.http(EDITOR).with_key("k").call("add-note", json!({ "words": "refuse" })).await;
        assert_eq!(refused.error().code(), "full");
        desk.actions().touch(GLOBEX, &[&n.to_string()]).await.unwrap();
    }
    let mut page = Page::of_acme(&desk).await;
    desk.run(AddNote::of("once")).await.unwrap();
    assert_eq!([page.poll().await, page.poll().await], [json!(["notes"]), json!([])]);
}
