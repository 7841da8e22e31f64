//! A database connection that can write, and that accepts several statements in one string.

use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection, Row, SqliteConnection};
use test_servers::{MARIADB, POSTGRES};

const RESET: &str = "DROP TABLE IF EXISTS made; DELETE FROM notes; DELETE FROM cache;
    INSERT INTO notes VALUES (1, 'a'), (2, 'b'); INSERT INTO cache VALUES (1, 1)";

pub enum Engine {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
    MariaDb(MySqlConnection),
}

macro_rules! with_connection {
    ($engine:expr, |$connection:ident| $body:expr) => {
        match $engine {
            Engine::Sqlite($connection) => $body,
            Engine::Postgres($connection) => $body,
            Engine::MariaDb($connection) => $body,
        }
    };
}

impl Engine {
    pub async fn sqlite() -> Self {
        Self::Sqlite(SqliteConnection::connect("sqlite::memory:").await.unwrap()).filled().await
    }

    pub async fn postgres(schema: &str) -> Self {
        let connection = PgConnection::connect(&POSTGRES.url("postgres")).await.unwrap();
        let mut engine = Self::Postgres(connection);
        engine.must(&format!("CREATE SCHEMA {schema}; SET search_path = {schema}")).await;
        engine.must("SET log_min_messages = fatal; SET escape_string_warning = off").await;
        engine.filled().await
    }

    pub async fn mariadb(database: &str) -> Self {
        let connection = MySqlConnection::connect(&MARIADB.url("mysql")).await.unwrap();
        let mut engine = Self::MariaDb(connection);
        engine.must(&format!("CREATE DATABASE {database}; USE {database}")).await;
        engine.filled().await
    }

    pub async fn run(&mut self, sql: &str) -> sqlx::Result<()> {
        let sql = sqlx::raw_sql(AssertSqlSafe(sql));
        with_connection!(self, |connection| sql.execute(connection).await.map(drop))
    }

    pub async fn must(&mut self, sql: &str) {
        self.run(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
    }

    pub async fn reset(&mut self) {
        self.must(RESET).await;
        match self {
            Self::Sqlite(_) => self.must("PRAGMA user_version = 0").await,
            Self::Postgres(_) => {}
            Self::MariaDb(_) => self.must("SET @made = 'no'").await,
        }
    }

    /// Returns the rows of `notes`, the schema, and everything else that a generated statement
    /// tries to change.
    pub async fn state(&mut self) -> Vec<Option<String>> {
        let rest = match self {
            Self::Sqlite(_) => {
                "SELECT sql FROM sqlite_schema
                 UNION ALL SELECT 'version ' || user_version FROM pragma_user_version"
            }
            Self::Postgres(_) => {
                "SELECT relname::text FROM pg_class WHERE relnamespace = current_schema::regnamespace"
            }
            Self::MariaDb(_) => "SHOW TABLES; SELECT CAST(@made AS CHAR)",
        };
        let sql = sqlx::raw_sql(AssertSqlSafe(format!("SELECT title FROM notes; {rest}")));
        let mut state: Vec<_> = with_connection!(self, |connection| {
            let rows = sql.fetch_all(connection).await.unwrap();
            rows.iter().map(|row| row.get_unchecked(0)).collect()
        });
        state.sort();
        state
    }

    async fn filled(mut self) -> Self {
        self.must("CREATE TABLE notes (id int, title text); CREATE TABLE cache (k int, v int)")
            .await;
        self.reset().await;
        self
    }
}
