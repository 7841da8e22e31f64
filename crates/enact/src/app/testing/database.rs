//! A database that lasts as long as one test.

use std::any::Any;

use sqlx::{AssertSqlSafe, Connection};
use uuid::Uuid;

use crate::db::database::Database;
use crate::db::engine::{Engine, Statement};

/// Removes the database when it is dropped.
pub(super) type Remover = Box<dyn Any + Send + Sync>;

#[cfg(feature = "sqlite")]
pub(super) fn in_a_file() -> (Database<sqlx::Sqlite>, Remover) {
    let directory = tempfile::tempdir().expect("a temporary directory");
    let path = directory.path().join("test.db").to_string_lossy().into_owned();
    let path = percent_encoding::utf8_percent_encode(&path, percent_encoding::NON_ALPHANUMERIC);
    (Database::open(&format!("sqlite://{path}")).expect("a new database"), Box::new(directory))
}

/// A new database beside the one that `url` names.
pub(super) async fn on_a_server<E: Engine>(url: &str) -> (Database<E>, Remover) {
    let made = Made::<E> {
        server: url.to_owned(),
        name: format!("enact_test_{}", Uuid::now_v7().simple()),
        engine: std::marker::PhantomData,
    };
    let mut own = url::Url::parse(url).expect("the URL of a database server");
    own.set_path(&made.name);
    let mut server = E::Connection::connect(url).await.expect("a connection to the server");
    send::<E>(&mut server, format!("CREATE DATABASE {}", made.name)).await.expect("a new database");
    server.close().await.ok();
    (Database::open(own.as_str()).expect("a new database"), Box::new(made))
}

struct Made<E: Engine> {
    server: String,
    name: String,
    engine: std::marker::PhantomData<fn() -> E>,
}

impl<E: Engine> Made<E> {
    /// The test's connections are ended first, since its runtime may never poll them again.
    async fn remove(&self) -> sqlx::Result<()> {
        let (mut server, name) = (E::Connection::connect(&self.server).await?, &self.name);
        if E::DIALECT != enact_guard::Dialect::MySql {
            send::<E>(&mut server, format!("DROP DATABASE {name} WITH (FORCE)")).await?;
            return server.close().await;
        }
        let kills = format!(
            "SELECT CONCAT('KILL ', id) FROM information_schema.processlist WHERE db = '{name}'"
        );
        for row in send::<E>(&mut server, kills).await? {
            // One may have ended meanwhile.
            send::<E>(&mut server, E::text(&row, 0)?.unwrap_or_default()).await.ok();
        }
        send::<E>(&mut server, format!("DROP DATABASE {name}")).await?;
        server.close().await
    }
}

impl<E: Engine> Drop for Made<E> {
    fn drop(&mut self) {
        let remove = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(self.remove())
        };
        // A thread of its own, since a runtime cannot block inside another.
        if let Ok(Err(error)) = std::thread::scope(|scope| scope.spawn(remove).join()) {
            eprintln!("enact: the test database {} was not dropped: {error}", self.name);
        }
    }
}

async fn send<E: Engine>(server: &mut E::Connection, sql: String) -> sqlx::Result<Vec<E::Row>> {
    let steps = E::fetch_many(server, Statement::plain(AssertSqlSafe(sql))).await?;
    Ok(steps.into_iter().filter_map(|step| step.right()).collect())
}
