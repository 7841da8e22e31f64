//! Creates a temporary database for one test, and removes it afterwards.

use std::any::Any;

use sqlx::{AssertSqlSafe, Connection};
use uuid::Uuid;

use crate::db::database::Database;
use crate::db::engine::{Engine, Statement};

/// A guard that removes the database when the guard is dropped.
pub(super) type DatabaseGuard = Box<dyn Any + Send + Sync>;

/// Creates a SQLite database in a temporary directory.
#[cfg(feature = "sqlite")]
pub(super) fn create_in_file() -> (Database<sqlx::Sqlite>, DatabaseGuard) {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let path = directory.path().join("test.db").to_string_lossy().into_owned();
    let path = percent_encoding::utf8_percent_encode(&path, percent_encoding::NON_ALPHANUMERIC);
    (Database::open(&format!("sqlite://{path}")).expect("a new database"), Box::new(directory))
}

/// Creates a database on the server of `url`, next to the database that `url` names.
pub(super) async fn create_on_server<E: Engine>(url: &str) -> (Database<E>, DatabaseGuard) {
    let database = ServerDatabase::<E> {
        server: url.to_owned(),
        name: format!("enact_test_{}", Uuid::now_v7().simple()),
        engine: std::marker::PhantomData,
    };
    let mut test_url = url::Url::parse(url).expect("the URL of a database server");
    test_url.set_path(&database.name);

    let mut server = E::Connection::connect(url).await.expect("a connection to the server");
    execute::<E>(&mut server, format!("CREATE DATABASE {}", database.name))
        .await
        .expect("a new database");
    server.close().await.ok();

    (Database::open(test_url.as_str()).expect("a new database"), Box::new(database))
}

/// A test database on a server, which is dropped from the server when this value is dropped.
struct ServerDatabase<E: Engine> {
    /// The URL that was used to create the database.
    server: String,
    name: String,
    engine: std::marker::PhantomData<fn() -> E>,
}

impl<E: Engine> ServerDatabase<E> {
    /// Drops the database. The test's connections are terminated first, because the test's runtime
    /// may never poll them again, and so they might never close.
    async fn remove(&self) -> sqlx::Result<()> {
        let mut server = E::Connection::connect(&self.server).await?;
        let name = &self.name;

        if E::DIALECT != enact_guard::Dialect::MySql {
            execute::<E>(&mut server, format!("DROP DATABASE {name} WITH (FORCE)")).await?;
            return server.close().await;
        }

        let kills = format!(
            "SELECT CONCAT('KILL ', id) FROM information_schema.processlist WHERE db = '{name}'"
        );
        for row in execute::<E>(&mut server, kills).await? {
            // An error is ignored, because the connection may have ended since it was listed.
            execute::<E>(&mut server, E::text(&row, 0)?.unwrap_or_default()).await.ok();
        }

        execute::<E>(&mut server, format!("DROP DATABASE {name}")).await?;
        server.close().await
    }
}

impl<E: Engine> Drop for ServerDatabase<E> {
    fn drop(&mut self) {
        let remove = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(self.remove())
        };

        // This needs its own thread, because one Tokio runtime cannot block inside another.
        if let Ok(Err(error)) = std::thread::scope(|scope| scope.spawn(remove).join()) {
            eprintln!("enact: the test database {} was not dropped: {error}", self.name);
        }
    }
}

/// Runs one SQL statement, and returns its rows.
async fn execute<E: Engine>(server: &mut E::Connection, sql: String) -> sqlx::Result<Vec<E::Row>> {
    let steps = E::fetch_many(server, Statement::plain(AssertSqlSafe(sql))).await?;
    Ok(steps.into_iter().filter_map(|step| step.right()).collect())
}
