//! Tests the migration runner on real servers. The tests use a made-up feature, because no real
//! feature has a migration yet.

use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, Connection};

use super::{CORE, Migration, Migrations};
use crate::db::Access;
use crate::db::database::Database;
use crate::db::engine::{Engine, Statement};
use crate::db::handle::Db;

const CREATE_TABLE: &str = "CREATE TABLE IF NOT EXISTS widgets (id bigint, note varchar(20));";

const ADD_TABLE: Migration = Migration {
    sqlite: CREATE_TABLE,
    postgres: CREATE_TABLE,
    mysql: CREATE_TABLE,
    oldest_compatible: 0,
};

/// A migration whose scripts have `;` inside a trigger and inside a string, and another statement
/// after the trigger.
const ADD_TRIGGER: Migration = Migration {
    sqlite: "
        CREATE TRIGGER stamp AFTER INSERT ON widgets BEGIN
            UPDATE widgets SET note = 'a;';
            UPDATE widgets SET note = note || 'b';
        END;
        INSERT INTO widgets (id) VALUES (1);",
    postgres: "
        CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            NEW.note = 'a;';
            NEW.note = NEW.note || 'b';
            RETURN NEW;
        END $$;
        CREATE TRIGGER stamp BEFORE INSERT ON widgets FOR EACH ROW EXECUTE FUNCTION stamp();
        INSERT INTO widgets (id) VALUES (1);",
    mysql: "
        CREATE TRIGGER IF NOT EXISTS stamp BEFORE INSERT ON widgets FOR EACH ROW BEGIN
            SET NEW.note = 'a;';
            SET NEW.note = CONCAT(NEW.note, 'b');
        END;
        INSERT INTO widgets (id) VALUES (1);",
    oldest_compatible: 2,
};

const FAILING_SCRIPT: &str = "DELETE FROM widgets WHERE id = 0; DELETE FROM no_such_table;";

const FAILS: Migration = Migration {
    sqlite: FAILING_SCRIPT,
    postgres: FAILING_SCRIPT,
    mysql: FAILING_SCRIPT,
    oldest_compatible: 0,
};

const fn widgets(versions: &'static [Migration]) -> Migrations {
    Migrations::of_feature("widgets", versions)
}

// The feature's migrations as they would be in successive releases.
const VERSION_0: &[Migrations] = &[widgets(&[])];
const VERSION_1: &[Migrations] = &[widgets(&[ADD_TABLE])];
const VERSION_2: &[Migrations] = &[widgets(&[ADD_TABLE, ADD_TRIGGER])];
const BROKEN: &[Migrations] = &[widgets(&[ADD_TABLE, FAILS])];
const WITH_ANOTHER_FEATURE: &[Migrations] =
    &[widgets(&[ADD_TABLE, ADD_TRIGGER]), Migrations::of_feature("gadgets", &[ADD_TABLE])];

/// Opens the database as one node of an app that has these migrations.
fn node<E: Engine>(url: &str, features: &'static [Migrations]) -> Database<E> {
    Database::new(E::open(url).unwrap(), features).unwrap()
}

/// Runs a query, and returns the first column of each row.
async fn texts<E: Engine>(database: &Database<E>, sql: &'static str) -> sqlx::Result<Vec<String>> {
    let rows = Db::autocommit(database, Access::Read).unguarded_rows(sql).await?;
    Ok(rows.iter().map(|row| E::text(row, 0).unwrap().unwrap()).collect())
}

/// Sends SQL on a separate connection, without going through Enact's migration check.
async fn send<E: Engine>(url: &str, sql: String) {
    let mut connection = E::Connection::connect(url).await.unwrap();
    E::fetch_many(&mut connection, Statement::plain(AssertSqlSafe(sql))).await.unwrap();
}

/// Creates an empty database on a server, and returns its URL.
async fn new_database<E: Engine>(server: &test_servers::Server, existing: &str) -> String {
    let name = format!("migrations_{}", uuid::Uuid::now_v7().simple());
    send::<E>(&server.url(existing), format!("CREATE DATABASE {name}")).await;
    server.url(&name)
}

#[track_caller]
fn assert_fails(result: sqlx::Result<Vec<String>>, expected: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(expected), "{error}");
}

macro_rules! tests_on {
    ($module:ident, $engine:ty, $url_and_guard:expr) => {
        mod $module {
            use super::*;

            #[tokio::test]
            async fn a_feature_upgrades_its_own_tables_and_older_nodes_stop_only_when_they_must() {
                let (url, _guard) = $url_and_guard;
                upgrade::<$engine>(&url).await;
            }

            #[tokio::test]
            async fn a_script_whose_later_statement_fails_is_not_recorded() {
                let (url, _guard) = $url_and_guard;
                fail_midway::<$engine>(&url).await;
            }

            #[tokio::test]
            async fn the_printed_sql_includes_the_migrations_of_features() {
                let (url, _guard) = $url_and_guard;
                print::<$engine>(&url).await;
            }
        }
    };
}

tests_on!(sqlite, sqlx::Sqlite, {
    let directory = tempfile::tempdir().unwrap();
    (format!("sqlite://{}/test.db?mode=rwc", directory.path().display()), directory)
});
tests_on!(postgres, sqlx::Postgres, {
    (new_database::<sqlx::Postgres>(&test_servers::POSTGRES, "postgres").await, ())
});
tests_on!(mariadb, sqlx::MySql, {
    (new_database::<sqlx::MySql>(&test_servers::MARIADB, "mysql").await, ())
});

async fn upgrade<E: Engine>(url: &str) {
    const NOTES: &str = "SELECT note FROM widgets";
    const FEATURES: &str = "SELECT feature FROM enact_feature_migrations ORDER BY feature";

    // While no feature has a migration, the database is exactly that of the first release.
    assert_fails(texts(&node::<E>(url, VERSION_0), FEATURES).await, "enact_feature_migrations");

    let waits_for_migrate = node::<E>(url, VERSION_1).manual_migrations();
    assert_fails(texts(&waits_for_migrate, NOTES).await, "out of date (version 0 of `widgets`)");

    // Version 1 says that older code can still use the tables.
    assert!(texts(&node::<E>(url, VERSION_1), NOTES).await.unwrap().is_empty());
    assert!(texts(&node::<E>(url, VERSION_0), NOTES).await.unwrap().is_empty());

    // Version 2 runs once, however many nodes start with it.
    let nodes = [node::<E>(url, VERSION_2), node::<E>(url, VERSION_2)];
    for notes in
        futures_util::future::join_all(nodes.iter().map(|database| texts(database, NOTES))).await
    {
        assert_eq!(notes.unwrap(), ["a;b"]);
    }
    assert_fails(texts(&node::<E>(url, VERSION_1), NOTES).await, "needs a newer Enact");

    // Each feature numbers its versions from 1, independently of the other features.
    let recorded = texts(&node::<E>(url, WITH_ANOTHER_FEATURE), FEATURES).await.unwrap();
    assert_eq!(recorded, ["gadgets", "widgets", "widgets"]);
}

async fn fail_midway<E: Engine>(url: &str) {
    let error = node::<E>(url, BROKEN).migrate().await.unwrap_err();
    assert!(error.to_string().contains("no_such_table"), "{error}");

    let notes = texts(&node::<E>(url, VERSION_2), "SELECT note FROM widgets").await;
    assert_eq!(notes.unwrap(), ["a;b"]);
}

async fn print<E: Engine>(url: &str) {
    let database = node::<E>(url, VERSION_2).manual_migrations();
    send::<E>(url, database.migrations_as_sql()).await;
    assert_eq!(texts(&database, "SELECT note FROM widgets").await.unwrap(), ["a;b"]);
}

#[test]
fn the_migration_of_the_first_release_has_not_changed() {
    let Migration { sqlite, postgres, mysql, .. } = &CORE.versions[0];
    let digest = Sha256::digest([*sqlite, postgres, mysql].concat());
    assert_eq!(
        hex::encode(digest),
        "66dbc678239cfb8fa368cd18e6168250b9e607708ab188950956da819e451bd5"
    );
}
