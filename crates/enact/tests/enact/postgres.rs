//! Runs the shared suite in `engines/` on PostgreSQL.

use enact::testing::TestApp;
use enact::{Builder, Database};

use self::engines::desk::Desk;

#[path = "engines/mod.rs"]
pub mod engines;
#[path = "only_postgres.rs"]
mod only;
#[path = "outages.rs"]
mod outages;
#[path = "only_servers.rs"]
mod servers;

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

#[tokio::test]
async fn a_role_with_rights_on_only_the_tables_of_the_first_release_still_works() {
    use self::engines::desk::*;

    let desk = start().await;
    desk.execute(
        "create role first_release;
         grant all on all tables in schema public to first_release;
         revoke all on enact_feature_migrations, enact_schedules from first_release",
    )
    .await;

    let options = (*desk.pool().connect_options()).clone().options([("role", "first_release")]);
    let database = Database::from_pool(sqlx::PgPool::connect_lazy_with(options)).unwrap();
    let builder = enact::Actions::builder(Desk::default(), database).key(KEY.parse().unwrap());
    builder.add::<AddNote>().build().unwrap().run(editor(), AddNote::of("tea")).await.unwrap();
}

#[tokio::test]
async fn no_value_of_a_dataset_query_is_in_the_text_of_its_sql() {
    use enact::dataset::{Dimension, Measure};
    use enact::sea_query::Expr;
    use serde_json::json;

    use self::engines::desk::EDITOR;
    use self::engines::sales::*;

    crate::open_dataset!(Spy, |it| it.expose_all(), {
        let seen = |name, pattern| {
            Measure::count(name).when(Expr::cust_with_values("current_query() ~ $1", [pattern]))
        };
        outline(Dimension::instant("sold", "sold_at"))
            .measure(seen("columns", "region.*LIMIT"))
            .measure(seen("values", "canary|finch|1987|2993|47[67]"))
    });
    let desk = open_shop_with(|builder| builder.dataset::<Spy>()).await;
    desk.execute("insert into sales (sold_at, region) values (now(), 'canary')").await;
    let question = json!({
        "measures": ["columns", "values"], "since": "1987-06-05", "until": "2993-04-03", "limit": 476,
        "filters": [
            { "dimension": "region", "values": ["canary"] },
            { "dimension": "project", "values": ["finch"], "exclude": true },
        ],
    });
    assert_eq!(cells(desk.http(EDITOR).call("spy", question).await.output()), json!([[1, 0]]));
}

#[tokio::test]
async fn a_server_that_has_too_many_connections_is_named_as_the_cause() {
    use sqlx::ConnectOptions;

    use self::engines::desk::*;

    let desk = start().await;
    desk.execute("create role crowded login connection limit 0").await;
    let url = (*desk.pool().connect_options()).clone().username("crowded").to_url_lossy();
    let database = Database::open(url.as_str()).unwrap();
    let database = database.wait_at_most(std::time::Duration::from_secs(2));
    let builder = enact::Actions::builder(Desk::default(), database).key(KEY.parse().unwrap());
    let outcome = builder.add::<ListNotes>().build().unwrap().run(editor(), ListNotes).await;
    assert_cause(outcome, "too many connections for role");
}

#[tokio::test]
async fn the_apps_own_shorter_limit_on_idle_transactions_is_not_lengthened() {
    use self::engines::desk::*;

    let strict = |database: Database<Engine>| {
        let options = (*database.pool().connect_options()).clone();
        let options = options.options([("idle_in_transaction_session_timeout", "30s")]);
        Database::from_pool(sqlx::PgPool::connect_lazy_with(options)).unwrap()
    };
    let shows_it = crate::action!(enact::Write, |cx| {
        let limit = sqlx::query_scalar("show idle_in_transaction_session_timeout");
        let limit: String = limit.fetch_one(cx.db()).await?;
        assert_eq!(limit, "30s");
    });
    start_on(strict, |it| it).await.run(shows_it).await.unwrap();
}
