//! Tests the health routes, and what callers are told while the database or Redis is down.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use enact::Limits;
use enact::prelude::*;
use serde_json::json;
use test_servers::{Durability, Server};

use crate::desk::*;
use crate::requests::{get, post, tool_call};

async fn status_of(router: &Router, path: &str) -> u16 {
    get(path).to(router).await.status
}

async fn until_readiness_is(router: &Router, expected: u16) {
    let polling = async {
        while status_of(router, "/readyz").await != expected {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), polling).await.unwrap();
}

#[tokio::test]
async fn a_node_is_alive_but_not_ready_while_redis_is_down() {
    let mut redis = Server::redis().unwrap();
    let url = redis.url("0");
    let desk = start_with(move |builder| builder.redis(&url).report_outages_as_503()).await;
    let health = desk.actions().health();
    until_readiness_is(&health, 200).await;

    redis.stop().unwrap();
    until_readiness_is(&health, 503).await;
    let not_ready = get("/readyz").to(&health).await;
    assert_eq!((&*not_ready.text, not_ready.header("retry-after")), ("unavailable\n", "5"));
    assert_eq!(status_of(&health, "/healthz").await, 200);

    let token = desk.token(&EDITOR, every_ability()).await;
    let list = tool_call("/mcp/t/acme", "list-notes", json!({})).bearer(&token);
    let refused = list.to(&desk.router).await;
    assert_eq!((refused.code(), refused.header("retry-after")), ((503, "enact-unavailable"), "5"));

    redis.start().unwrap();
    until_readiness_is(&health, 200).await;
}

#[tokio::test]
async fn a_node_is_not_ready_once_it_shuts_down_and_not_alive_once_it_has_cancelled_its_calls() {
    let limits = Limits::new().shutdown_time(Duration::from_secs(1));
    let desk = start_with(move |builder| builder.limits(limits.clone())).await;
    let health = desk.actions().health();
    until_readiness_is(&health, 200).await;

    let hangs = crate::action!(Read, |cx| {
        cx.app().log("hanging");
        std::future::pending::<()>().await;
    });
    let shutting_down = async {
        desk.actions().app().wait_for_log("hanging").await;
        let mut shutdown = std::pin::pin!(desk.actions().shut_down());

        assert!(futures_util::poll!(&mut shutdown).is_pending());
        assert_eq!(status_of(&health, "/healthz").await, 200);
        assert!(desk.actions().check_ready().await.is_err());
        shutdown.await;
    };
    tokio::join!(desk.run(hangs), shutting_down).0.unwrap_err();
    assert_eq!(status_of(&health, "/healthz").await, 503);
}

#[tokio::test]
async fn an_outage_gets_503_only_if_the_app_asks_for_that_and_nothing_was_done() {
    use crate::postgres::engines::desk::*;

    let postgres = Arc::new(Mutex::new(Server::postgres(Durability::Off).unwrap()));
    let url = postgres.lock().unwrap().url("postgres");
    let node = || builder(Desk::default(), Database::open(&url).unwrap()).key(KEY.parse().unwrap());
    let (quiet, actions) =
        (node().build().unwrap(), node().report_outages_as_503().build().unwrap());

    sqlx::raw_sql(TABLES).execute(actions.database().pool()).await.unwrap();
    let token =
        actions.tokens().create(&EDITOR, enact::NewToken::new(every_ability())).await.unwrap();
    let router = actions.http().merge(actions.health());
    let call = async |router: &Router, action: &str, input| {
        let request = post(&format!("/teams/acme/actions/{action}")).json(input);
        request.bearer(token.secret()).to(router).await
    };

    // The server stops in the middle of a transaction, which is therefore rolled back.
    let server = postgres.clone();
    let in_a_transaction = crate::action!(Write, |cx| {
        note(cx, "undone").await?;
        server.lock().unwrap().stop()?;
        note(cx, "never sent").await?;
    });
    let response = call(&router, "write", in_a_transaction.input()).await;
    assert_eq!(
        (response.code(), response.header("retry-after")),
        ((503, "enact-unavailable"), "5")
    );

    assert_eq!(call(&router, "list-notes", json!({})).await.code(), (503, "enact-unavailable"));
    assert_eq!(call(&quiet.http(), "list-notes", json!({})).await.code(), (500, "failed"));
    until_readiness_is(&router, 503).await;
    assert_eq!(status_of(&router, "/healthz").await, 200);

    postgres.lock().unwrap().start().unwrap();
    until_readiness_is(&router, 200).await;
    assert_eq!(call(&router, "add-note", json!({ "words": "fail" })).await.code(), (500, "failed"));

    let lacks_a_value = crate::action!(Write, |cx| {
        sqlx::query("select $1::bigint").execute(cx.db()).await?;
    });
    assert_eq!(call(&router, "write", lacks_a_value.input()).await.code(), (500, "failed"));

    // This handler has no transaction, so it may have had its effect.
    let server = postgres.clone();
    let without_one = crate::action!(External, |cx| {
        server.lock().unwrap().stop()?;
        note(cx, "never sent").await?;
    });
    let response = call(&router, "external", without_one.input()).await;
    assert_eq!((response.code(), response.header("retry-after")), ((500, "failed"), ""));
}
