//! Tests the migrations of Enact's own tables.

use enact::{Actions, Database};
use futures_util::future::join_all;
use sqlx::pool::PoolOptions;

use super::Engine;
use super::desk::*;

pub const DROP: &str =
    "drop table enact_tokens; drop table enact_journal; drop table enact_migrations;
    drop table enact_conversations; drop table enact_exchanges; drop table enact_views;
    drop table enact_jobs; drop table enact_clients; drop table enact_connections;
    drop table enact_secrets; drop table enact_schedules; drop table enact_feature_migrations";

/// Opens the desk's database again, as a node that has just started would.
fn another_node(desk: &Running) -> Database<Engine> {
    let options = (*desk.pool().connect_options()).clone();
    Database::from_pool(PoolOptions::new().max_connections(1).connect_lazy_with(options)).unwrap()
}

async fn add_note(database: Database<Engine>, words: String) -> Result<String, enact::CallError> {
    let builder = Actions::builder(Desk::default(), database).key(KEY.parse().unwrap());
    builder.add::<AddNote>().build().unwrap().run(editor(), AddNote::of(&words)).await
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_that_start_at_once_migrate_once() {
    let desk = start().await;
    desk.execute(DROP).await;
    for added in join_all((0..6).map(|n| add_note(another_node(&desk), n.to_string()))).await {
        added.unwrap();
    }
    assert_eq!(desk.journal().await.len(), 6);
}

#[tokio::test]
async fn the_printed_sql_makes_the_same_tables() {
    let desk = start().await;
    desk.execute(DROP).await;
    let add = || add_note(another_node(&desk).manual_migrations(), "added".into());
    assert_cause(add().await, "Run the `migrate` command");
    desk.execute(&desk.shell("migrate --print").await.stdout).await;
    add().await.unwrap();
}

#[tokio::test]
async fn newer_tables_are_used_unless_they_say_that_this_version_cannot() {
    let desk = start().await;
    desk.execute("insert into enact_migrations values (1000, 1)").await;
    add_note(another_node(&desk), "compatible".into()).await.unwrap();
    desk.execute("insert into enact_migrations values (1001, 1001)").await;
    assert_cause(add_note(another_node(&desk), "not".into()).await, "needs a newer Enact");
}

#[tokio::test]
async fn a_running_node_stops_taking_calls_while_the_tables_are_too_new_for_it() {
    let desk = start_with(|builder| builder.report_outages_as_503()).await;
    let until_ready_is = async |expected: bool| {
        let polling = async {
            while desk.run(ListNotes).await.is_ok() != expected {
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(30), polling).await.unwrap();
        assert_eq!(desk.actions().check_ready().await.is_ok(), expected);
    };
    until_ready_is(true).await;

    desk.execute(
        "insert into enact_feature_migrations values ('job_fairness', 98, 1), ('new', 5, 5)",
    )
    .await;
    desk.execute("insert into enact_migrations values (99, 99)").await;
    until_ready_is(false).await;

    let outcome = desk.run(AddNote::of("too late")).await;
    assert_eq!(outcome.as_ref().unwrap_err().status(), 503);
    assert_cause(outcome, "version 99, which needs a newer Enact");
    desk.assert_notes([]).await;

    // Changes that older code can live with, and features that it lacks, do not stop the node.
    desk.execute("update enact_migrations set oldest_user = 1").await;
    until_ready_is(true).await;
}
