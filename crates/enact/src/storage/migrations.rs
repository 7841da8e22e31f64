//! Enact's own tables. A migration that has been released is never changed.

use sea_query::{ColumnDef, Expr, ExprTrait, Query, Table};
use sqlx::AssertSqlSafe;

use super::engine::Engine;
use super::open::Open;
use super::{
    client_rows, connection_rows, conversation_rows, fault, job_rows, journal_rows, token_rows,
};

const TABLE: &str = "enact_migrations";

struct Version {
    statements: Vec<String>,
    /// The oldest version whose code can still use the tables. During a rolling deploy, or after a
    /// rollback, such code meets them.
    oldest_user: usize,
}

/// Every version, from version 1.
fn versions<E: Engine>() -> Vec<Version> {
    let statements = [
        token_rows::create::<E>(),
        journal_rows::create::<E>(),
        conversation_rows::create::<E>(),
        job_rows::create::<E>(),
        client_rows::create::<E>(),
        connection_rows::create::<E>(),
    ]
    .concat();
    vec![Version { statements, oldest_user: 1 }]
}

fn create_own_table<E: Engine>() -> Vec<String> {
    let table = Table::create()
        .table(TABLE)
        .if_not_exists()
        .col(ColumnDef::new("version").big_integer().not_null().primary_key())
        .col(ColumnDef::new("oldest_user").big_integer().not_null())
        .take();
    E::create(table, Vec::new())
}

/// The statements that follow version `applied`, each version's ending with its own record.
fn after<E: Engine>(applied: usize) -> impl Iterator<Item = String> {
    let numbered = versions::<E>().into_iter().zip(1_usize..).skip(applied);
    numbered.flat_map(|(Version { statements, oldest_user }, version)| {
        let record =
            format!("INSERT INTO {TABLE} (version, oldest_user) VALUES ({version}, {oldest_user})");
        statements.into_iter().chain([record])
    })
}

pub(super) fn as_sql<E: Engine>() -> String {
    let statements = create_own_table::<E>().into_iter().chain(after::<E>(0));
    statements.map(|statement| statement + ";\n").collect()
}

/// Applies what is missing, while other nodes wait.
pub(super) async fn run<E: Engine>(mut open: Open<E>) -> sqlx::Result<()> {
    open.send(E::LOCK_MIGRATIONS).await?;
    let migrated = apply(&mut open).await;
    // Where there is a lock to give back, the statements before it have committed by themselves.
    let unlocked = open.send(E::UNLOCK_MIGRATIONS).await;
    migrated.and(unlocked)?;
    open.transaction.commit().await
}

pub(super) async fn verify<E: Engine>(mut open: Open<E>) -> sqlx::Result<()> {
    let out_of_date = |detail: String| {
        fault(format!("Enact's tables are out of date ({detail}). Run the `migrate` command"))
    };
    match applied(&mut open).await {
        Ok(version) if version >= versions::<E>().len() => Ok(()),
        Ok(version) => Err(out_of_date(format!("version {version}"))),
        Err(sqlx::Error::Database(missing)) => Err(out_of_date(missing.to_string())),
        Err(other) => Err(other),
    }
}

async fn apply<E: Engine>(open: &mut Open<E>) -> sqlx::Result<()> {
    for statement in create_own_table::<E>() {
        open.send(Some(AssertSqlSafe(statement))).await?;
    }
    for statement in after::<E>(applied(open).await?) {
        open.send(Some(AssertSqlSafe(statement))).await?;
    }
    Ok(())
}

async fn applied<E: Engine>(open: &mut Open<E>) -> sqlx::Result<usize> {
    let latest = ["version", "oldest_user"].map(|column| Expr::col(column).max());
    let query = E::build(Query::select().exprs(latest).from(TABLE));
    let row = E::fetch_optional(&mut open.transaction, query).await?;
    let row = row.ok_or(sqlx::Error::RowNotFound)?;
    let number =
        |column| E::integer(&row, column).map(|it| it.unwrap_or(0).unsigned_abs() as usize);
    let version = number(0)?;
    if number(1)? > versions::<E>().len() {
        return Err(fault(format!(
            "Enact's tables are at version {version}, which needs a newer Enact. Upgrade this app"
        )));
    }
    Ok(version)
}
