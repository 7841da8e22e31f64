//! Tests that need concurrent writers, and so run only on database servers and not on SQLite.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use enact::prelude::*;
use serde_json::json;
use tokio::sync::oneshot;

use super::Engine;
use super::engines::desk::*;
use super::engines::feed::Page;
use crate::action;

#[tokio::test]
async fn no_invalidation_is_lost_when_transactions_commit_out_of_order() {
    let desk = start().await;
    let mut early = Page::of_acme(&desk).await;
    let ((started, has_started), (go_on, told)) = (oneshot::channel(), oneshot::channel());
    // Because this call has an idempotency key, its journal entry is inserted before its handler
    // runs.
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

async fn counting_its_transactions() -> (Running, Arc<AtomicU64>) {
    let uses = Arc::new(AtomicU64::new(0));
    let counted = uses.clone();
    let counting = move |database: Database<Engine>| {
        let (pool, counted) = (database.pool(), counted.clone());
        let options = pool.options().clone().before_acquire(move |_, _| {
            counted.fetch_add(1, Ordering::SeqCst);
            Box::pin(async { Ok(true) })
        });
        Database::from_pool(options.connect_lazy_with((*pool.connect_options()).clone())).unwrap()
    };
    (start_on(counting, |it| it).await, uses)
}

/// Inserts another team's journal entries at every second id after `last`. This leaves gaps in the
/// ids, as failed calls do.
async fn leave_gaps(desk: &Running, last: i64, gaps: i64) {
    let now = enact::chrono::Utc::now().timestamp_millis();
    let row =
        |id| format!("({id}, {now}, 'completed', 'a', 'write', 'http', 0, '3', '', '{{}}', '[]')");
    let rows: Vec<String> = (1..=gaps).map(|n| row(last + 2 * n)).collect();
    desk.execute(&format!(
        "insert into enact_journal
         (id, at, status, action, effect, surface, model_driven, tenant_key, request_id, records, touches)
         values {}",
        rows.join(", ")
    ))
    .await;
}

#[tokio::test]
async fn the_feed_costs_the_same_however_many_gaps_there_are_and_finds_a_late_commit_among_them() {
    let (desk, uses) = counting_its_transactions().await;
    let mut page = Page::of_acme(&desk).await;
    let ((started, has_started), (go_on, told)) = (oneshot::channel(), oneshot::channel());
    let slow = action!(Write, |_cx| {
        started.send(()).unwrap();
        told.await?;
    });
    let overtake = async {
        has_started.await.unwrap();
        leave_gaps(&desk, 2, 3_000).await;
        assert_eq!(page.poll().await, json!([]));
        for _ in 0..3 {
            let before = uses.load(Ordering::SeqCst);
            assert_eq!(page.poll().await, json!([]));
            let queries = uses.load(Ordering::SeqCst) - before;
            assert!(queries <= 8, "{queries} transactions for one poll");
        }
        go_on.send(()).unwrap();
    };
    let client = desk.http(EDITOR).with_key("k");
    tokio::join!(client.call("write", slow.input()), overtake).0.output();

    // PostgreSQL can report that the slow call has ended. On other engines the feed checks the gap
    // in the ids again only periodically, so more polls are needed.
    let polls = if <Engine as sqlx::Database>::NAME == "PostgreSQL" { 1 } else { 61 };
    let mut heard = Vec::new();
    for _ in 0..polls {
        heard.push(page.poll().await);
    }
    assert!(heard.contains(&json!(["*"])), "{heard:?}");
}

#[tokio::test]
async fn an_external_call_that_others_have_overtaken_reaches_the_feed_when_it_ends() {
    let desk = start().await;
    let mut page = Page::of_acme(&desk).await;
    let ((started, has_started), (go_on, told)) = (oneshot::channel(), oneshot::channel());
    let slow = action!(External, |_cx| {
        started.send(()).unwrap();
        told.await?;
    });
    let overtake = async {
        has_started.await.unwrap();
        leave_gaps(&desk, 2, 3).await;
        for _ in 0..4 {
            assert_eq!(page.poll().await, json!([]));
        }
        go_on.send(()).unwrap();
    };
    tokio::join!(desk.run(slow), overtake).0.unwrap();
    assert_eq!(page.poll().await, json!(["*"]));
}

#[tokio::test]
async fn a_job_that_spans_a_lease_renewal_completes_under_snapshot_isolation() {
    let desk = start().await;
    let has_the_variable = sqlx::raw_sql("show variables like 'innodb_snapshot_isolation'");
    match <Engine as sqlx::Database>::NAME {
        "PostgreSQL" => {
            desk.execute(
                "do $$ begin execute format('alter database %I set default_transaction_isolation \
                 = ''repeatable read''', current_database()); end $$",
            )
            .await;
            // The setting applies only to new connections, so close the existing ones.
            let close_all = "select pg_terminate_backend(pid) from pg_stat_activity \
                             where datname = current_database() order by pid = pg_backend_pid()";
            sqlx::raw_sql(close_all).execute(desk.pool()).await.unwrap_err();
        }
        // Oracle's MySQL has no such variable, and always behaves as MariaDB does with it off.
        _ if has_the_variable.fetch_all(desk.pool()).await.unwrap().is_empty() => {}
        _ => desk.actions().app().on_begin("set session innodb_snapshot_isolation = on"),
    }
    let slow = action!(Write, |cx| {
        raw(cx, "select * from notes").await?;
        if <Engine as sqlx::Database>::NAME == "PostgreSQL" {
            let level = sqlx::query_scalar::<_, String>("show transaction_isolation");
            assert_eq!(level.fetch_one(cx.db()).await?, "repeatable read");
        }
        // A worker renews its leases every five seconds.
        tokio::time::sleep(Duration::from_secs(6)).await;
        note(cx, "slow").await?;
    });
    desk.actions().queue(editor(), slow).await.unwrap();
    desk.drain().await;
    assert_eq!(desk.actions().jobs(9).await.unwrap(), []);
    desk.assert_notes(["slow"]).await;
}

#[tokio::test]
async fn an_idle_nodes_queries_do_not_grow_with_its_open_feeds() {
    let (desk, uses) = counting_its_transactions().await;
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

pub fn of_one(database: Database<Engine>) -> Database<Engine> {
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
async fn a_worker_renews_its_lease_while_its_job_has_the_pools_last_connection() {
    use sqlx::ConnectOptions;

    // Because the worker has a free slot, it waits for the only connection to look for more jobs.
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
        // PgBouncer can lose a prepared statement outside a transaction, so this one is raw.
        let mut held_until = async || -> i64 {
            let select = sqlx::raw_sql("select due_at from enact_jobs");
            sqlx::Row::get(&select.fetch_one(&mut other).await.unwrap(), 0)
        };
        let at_first = held_until().await;
        while held_until().await == at_first {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        go_on.send(()).unwrap();
    };
    let both = async { tokio::join!(desk.drain(), watch) };
    tokio::time::timeout(Duration::from_secs(60), both).await.expect("a renewal");
    desk.assert_notes(["slow"]).await;
}

#[tokio::test]
async fn ids_used_up_by_refused_calls_do_not_make_a_page_receive_a_later_write_twice() {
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
