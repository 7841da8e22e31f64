//! Tests protection with each type of tenant key, on real servers.
//!
//! These tests use the database layer directly. An app for each key type and engine would compile the
//! whole pipeline twelve more times.

use std::sync::Arc;

use enact_guard::Dialect;
use sqlx::{AssertSqlSafe, Connection, Executor};
use uuid::Uuid;

use super::ProtectedTable;
use super::condition::TenantCondition;
use crate::base::environment::Environment;
use crate::db::Access;
use crate::db::context::DbContext;
use crate::db::database::Database;
use crate::db::engine::{Engine, Statement};
use crate::db::handle::Db;
use crate::db::key::Key;
use crate::db::source::Source;
use crate::db::table_rules::{TableRule, TableRules};

/// Each engine's URL for a database that already exists.
fn existing_database<E: Engine>() -> String {
    match E::DIALECT {
        Dialect::Postgres => test_servers::POSTGRES.url("postgres"),
        _ => test_servers::MARIADB.url("mysql"),
    }
}

async fn send<E: Engine>(url: &str, sql: String) -> sqlx::Result<()> {
    let mut connection = E::Connection::connect(url).await?;
    E::fetch_many(&mut connection, Statement::plain(AssertSqlSafe(sql))).await.map(drop)
}

/// Creates an empty database, and returns its URL. On PostgreSQL, that URL has an ordinary role.
async fn new_database<E: Engine>(directory: &std::path::Path) -> String {
    let name = format!("keys_{}", Uuid::now_v7().simple());
    if E::DIALECT == Dialect::Sqlite {
        return format!("sqlite://{}/{name}.db?mode=rwc", directory.display());
    }

    let existing = existing_database::<E>();
    let (server, _) = existing.rsplit_once('/').unwrap();
    let url = format!("{server}/{name}");
    if E::DIALECT == Dialect::MySql {
        send::<E>(&existing, format!("CREATE DATABASE {name}")).await.unwrap();
        return url;
    }

    send::<E>(&existing, format!("CREATE ROLE {name} LOGIN")).await.unwrap();
    send::<E>(&existing, format!("CREATE DATABASE {name} OWNER {name}")).await.unwrap();
    url.replace("//postgres@", &format!("//{name}@"))
}

/// Opens a database in which the table `tasks` is protected, and has one row that belongs to nobody.
async fn with_protected_table<E: Engine, K: Key>(url: &str, column_type: &str) -> Database<E> {
    let source = Source::per_tenant("tasks", "team");
    let table = ProtectedTable {
        dialect: E::DIALECT,
        name: source.table,
        tenant_column: source.tenant_column,
        condition: TenantCondition::of::<E, K>(&source).unwrap(),
    };
    let rules: Vec<Box<dyn TableRule>> = vec![Box::new(table)];
    let rules = TableRules::new(E::DIALECT, rules, Environment::Development);

    let create = format!(
        "CREATE TABLE tasks (title varchar(20), team {column_type}); \
         INSERT INTO tasks VALUES ('nobody', NULL)"
    );
    send::<E>(url, create).await.unwrap();

    if E::DIALECT != Dialect::Sqlite {
        let mut connection = E::Connection::connect(url).await.unwrap();
        let (sql, _) = rules.sql::<E>(&mut connection).await.unwrap();
        send::<E>(url, sql).await.unwrap();
    }
    Database::new(E::open(url).unwrap(), &[]).unwrap().with_table_rules(Some(rules))
}

/// Returns the handle that a call in `tenant` would have.
fn handle<E: Engine>(database: &Database<E>, tenant: &impl Key, access: Access) -> Db<E> {
    let context = DbContext::new(Some(tenant.to_value()), None, |_| Box::pin(async { Ok(()) }));
    Db::autocommit(database, access).with_context(&Arc::new(context), access)
}

async fn insert<E: Engine>(db: &Db<E>, title: String, owner: &impl Key) -> sqlx::Result<()> {
    let row = [title.into(), owner.to_value().into()];
    let insert = crate::db::insert_into("tasks", ["title", "team"], row)?;
    db.affected_rows(&insert).await.map(drop)
}

/// Checks that each of `tenants` can create and see its own row, and no other.
async fn assert_are_kept_apart<E: Engine, K: Key>(column_type: &str, tenants: &[K]) {
    let directory = tempfile::tempdir().unwrap();
    let url = new_database::<E>(directory.path()).await;
    let database = with_protected_table::<E, K>(&url, column_type).await;

    for caller in tenants {
        for (index, owner) in tenants.iter().enumerate() {
            let writer = handle(&database, caller, Access::Write);
            let inserted = insert(&writer, index.to_string(), owner).await;
            assert_eq!(inserted.is_ok(), caller == owner, "{caller:?}, {owner:?}: {inserted:?}");
        }
    }

    for (index, caller) in tenants.iter().enumerate() {
        // PostgreSQL ignores the row, and the other engines refuse the statement.
        let writer = handle(&database, caller, Access::Write);
        let deleted = writer.execute("DELETE FROM tasks WHERE team IS NULL").await;
        assert_eq!(deleted.map_or(0, |result| E::rows_affected(&result)), 0);

        // SQLite confines these two in different ways.
        let queries =
            ["SELECT title FROM tasks", "WITH t AS (SELECT title FROM tasks) SELECT * FROM t"];
        for query in queries.into_iter().filter(|_| E::DIALECT != Dialect::MySql) {
            let reader = handle(&database, caller, Access::Read);
            let rows = reader.fetch_all(query).await.unwrap();
            let titles: Vec<_> = rows.iter().map(|row| E::text(row, 0).unwrap()).collect();
            assert_eq!(titles, [Some(index.to_string())], "{caller:?}");
        }
    }
}

macro_rules! tests_on {
    ($module:ident, $engine:ty, $uuid_type:literal) => {
        mod $module {
            use super::*;

            #[tokio::test]
            async fn tenants_are_kept_apart_whatever_the_type_of_their_key() {
                assert_are_kept_apart::<$engine, i32>("integer", &[0, -1, i32::MAX]).await;

                // As floating-point numbers, these two would be equal.
                assert_are_kept_apart::<$engine, i64>("bigint", &[1 << 53, (1 << 53) + 1]).await;

                let uuids = [Uuid::nil(), Uuid::max(), Uuid::from_u128(0x27_5c_00_ff)];
                assert_are_kept_apart::<$engine, Uuid>($uuid_type, &uuids).await;

                let texts = ["", "acme", "ACME", "1", "01", "NULL", r"o'hara\", "مكتب"];
                let texts = texts.map(str::to_owned);
                assert_are_kept_apart::<$engine, String>("varchar(20)", &texts).await;
            }
        }
    };
}

tests_on!(sqlite, sqlx::Sqlite, "blob");
tests_on!(postgres, sqlx::Postgres, "uuid");
tests_on!(mariadb, sqlx::MySql, "binary(16)");
