//! The shared suite on PostgreSQL.

use enact::testing::TestApp;
use enact::{Builder, Database};

use self::engines::desk::Desk;

#[path = "engines/mod.rs"]
mod engines;
#[path = "only_postgres.rs"]
mod only;

type Engine = sqlx::Postgres;

async fn test_app(
    describe: impl Fn(Database<Engine>) -> Builder<Desk> + Send + Sync + 'static,
) -> TestApp<Desk> {
    TestApp::start_on(&test_servers::POSTGRES.url("postgres"), describe).await
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_go_on_after_the_server_has_dropped_every_connection() {
    use sqlx::ConnectOptions;

    use self::engines::desk::*;

    let desk = start().await;
    futures_util::future::join_all((0..8).map(|_| desk.run(ListNotes))).await;
    let mut other = desk.pool().connect_options().connect().await.unwrap();
    let drop_all = "select pg_terminate_backend(pid, 10000) from pg_stat_activity
                    where datname = current_database() and pid <> pg_backend_pid()";
    assert!(sqlx::raw_sql(drop_all).fetch_all(&mut other).await.unwrap().len() > 1);
    desk.run(AddNote::of("after")).await.unwrap();
    assert_eq!(desk.run(ListNotes).await.unwrap(), ["after"]);
}
