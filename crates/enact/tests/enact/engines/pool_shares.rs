//! Tests that one tenant's slow calls cannot take the connections that other tenants need.

use std::time::Duration;

use enact::prelude::*;
use enact::{Caller, Effect};
use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::Semaphore;

use super::desk::*;
use crate::action;
use crate::requests::post;

/// More calls than the pool has connections.
const SLOW_CALLS: usize = 30;

/// Starts to use a connection, and keeps it until `gate` is closed.
async fn hold_a_connection(cx: &Cx<Desk, impl Effect>, gate: &Semaphore) -> Result<()> {
    raw(cx, "select 1").await?;
    cx.app().log("holding");
    gate.acquire().await.unwrap_err();
    Ok(())
}

/// Waits until every slow call has passed its membership check, and `holding` of them have a connection.
async fn until_the_pool_is_contended(desk: &Running, holding: usize) -> usize {
    let mut log = Vec::new();
    loop {
        log.extend(desk.take_log());
        let count = |start: &str| log.iter().filter(|line| line.starts_with(start)).count();
        if count("membership") >= SLOW_CALLS && count("holding") >= holding {
            return count("holding");
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn another_tenant_is_served_while_one_has_more_slow_reads_than_the_pool_has_connections() {
    static GATE: Semaphore = Semaphore::const_new(0);
    let reserve = |it: Database<_>| it.reserve_connections(2).wait_at_most(Duration::from_mins(1));
    let desk = start_on(reserve, |it| it).await;
    let token = desk.token(&EDITOR, every_ability()).await;

    let slow_reads = join_all((0..SLOW_CALLS).map(|_| {
        let slow = action!(Read, |cx| {
            hold_a_connection(cx, &GATE).await?;
        });
        post("/teams/acme/actions/read").bearer(&token).json(slow.input()).to(&desk.router)
    }));
    let others = async {
        let holding = until_the_pool_is_contended(&desk, 8).await;

        let add = post("/teams/globex/actions/add-note").json(json!({ "words": "served" }));
        assert_eq!(add.bearer(&token).to(&desk.router).await.status, 200);
        let notes = desk.actions().run(Caller::session(EDITOR).in_tenant(GLOBEX), ListNotes).await;
        assert_eq!(notes.unwrap(), ["served"]);

        assert!(holding == 8 && !desk.actions().app().has_logged("holding"));
        GATE.close();
    };

    let both = async { tokio::join!(slow_reads, others).0 };
    let responses = tokio::time::timeout(Duration::from_secs(45), both).await.unwrap();
    assert!(responses.iter().all(|response| response.status == 200), "{responses:?}");
}

#[tokio::test]
async fn the_share_also_limits_the_transactions_of_handlers_that_begin_their_own() {
    static GATE: Semaphore = Semaphore::const_new(0);
    let reserve = |it: Database<_>| it.reserve_connections(7).wait_at_most(Duration::from_mins(1));
    let desk = start_on(reserve, |it| it).await;

    let slow_calls = join_all((0..SLOW_CALLS).map(|_| {
        desk.run(action!(External, |cx| {
            cx.transaction(async |cx| hold_a_connection(&cx, &GATE).await).await?;
        }))
    }));
    let others = async {
        // SQLite has only one connection that writes.
        let holding = until_the_pool_is_contended(&desk, 1).await;
        desk.actions().run(Caller::session(EDITOR).in_tenant(GLOBEX), ListNotes).await.unwrap();

        let holding = holding + desk.take_log().iter().filter(|line| *line == "holding").count();
        GATE.close();
        holding
    };

    let both = async { tokio::join!(slow_calls, others) };
    let (outcomes, holding) = tokio::time::timeout(Duration::from_secs(45), both).await.unwrap();
    assert!(holding <= 3 && outcomes.iter().all(Result::is_ok), "{holding} {outcomes:?}");
}

#[tokio::test]
async fn without_a_reserve_one_tenant_can_use_every_connection() {
    static GATE: Semaphore = Semaphore::const_new(0);
    let desk = start_on(|database| database.wait_at_most(Duration::from_mins(1)), |it| it).await;

    let slow_reads = join_all((0..10).map(|_| {
        desk.run(action!(Read, |cx| {
            hold_a_connection(cx, &GATE).await?;
        }))
    }));
    let until_all_have_started = async {
        let mut holding = 0;
        while holding < 10 {
            tokio::time::sleep(Duration::from_millis(10)).await;
            holding += desk.take_log().iter().filter(|line| *line == "holding").count();
        }
        GATE.close();
    };

    let both = async { tokio::join!(slow_reads, until_all_have_started).0 };
    let outcomes = tokio::time::timeout(Duration::from_secs(45), both).await.unwrap();
    assert!(outcomes.iter().all(Result::is_ok), "{outcomes:?}");
}
