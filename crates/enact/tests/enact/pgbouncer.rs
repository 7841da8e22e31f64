//! Runs the shared suite in `engines/` on PostgreSQL, through PgBouncer in transaction mode.

use enact::testing::TestApp;
use enact::{Builder, Database};

use self::engines::desk::Desk;

#[path = "engines/mod.rs"]
mod engines;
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
    TestApp::start_on(&test_servers::PGBOUNCER.url("postgres?statement-cache-capacity=0"), describe)
        .await
}
