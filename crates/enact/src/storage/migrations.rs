//! Enact's own tables. A migration that has been released is never changed.

use sea_query::{Expr, ExprTrait, Query};
use sqlx::AssertSqlSafe;

use super::engine::Engine;
use super::fault;
use super::open::Open;

const TABLE: &str = "enact_migrations";
const CREATE_OWN_TABLE: &str = "CREATE TABLE IF NOT EXISTS enact_migrations \
    (version bigint NOT NULL PRIMARY KEY, oldest_user bigint NOT NULL)";

pub(crate) struct Version {
    /// No statement has a `;` of its own. On MySQL each commits by itself, so each must be safe to
    /// repeat.
    pub(super) statements: &'static str,
    /// The oldest version whose code can still use the tables. During a rolling deploy, or after a
    /// rollback, such code meets them.
    pub(super) oldest_user: usize,
}

/// The statements that follow version `applied`, each version's ending with its own record.
fn after<E: Engine>(applied: usize) -> impl Iterator<Item = String> {
    let numbered = E::VERSIONS.iter().zip(1_usize..).skip(applied);
    numbered.flat_map(|(Version { statements, oldest_user }, version)| {
        let record =
            format!("INSERT INTO {TABLE} (version, oldest_user) VALUES ({version}, {oldest_user})");
        let each = statements.split(';').map(str::trim).filter(|it| !it.is_empty());
        each.map(str::to_owned).chain([record])
    })
}

pub(super) fn as_sql<E: Engine>() -> String {
    let statements = [CREATE_OWN_TABLE.to_owned()].into_iter().chain(after::<E>(0));
    statements.map(|statement| statement + ";\n").collect()
}

/// Applies what is missing, while other nodes wait.
pub(super) async fn run<E: Engine>(mut open: Open<E>) -> sqlx::Result<()> {
    open.send(E::LOCK_MIGRATIONS).await?;
    let migrated = apply(&mut open).await;
    // Where there is a lock to give back, the statements before it have committed by themselves.
    let unlocked = open.send(E::UNLOCK_MIGRATIONS).await;
    migrated.and(unlocked)?;
    open.connection.commit().await
}

pub(super) async fn verify<E: Engine>(mut open: Open<E>) -> sqlx::Result<()> {
    let out_of_date = |detail: String| {
        fault(format!("Enact's tables are out of date ({detail}). Run the `migrate` command"))
    };
    match applied(&mut open).await {
        Ok(version) if version >= E::VERSIONS.len() => Ok(()),
        Ok(version) => Err(out_of_date(format!("version {version}"))),
        Err(sqlx::Error::Database(missing)) => Err(out_of_date(missing.to_string())),
        Err(other) => Err(other),
    }
}

async fn apply<E: Engine>(open: &mut Open<E>) -> sqlx::Result<()> {
    open.send(Some(CREATE_OWN_TABLE)).await?;
    for statement in after::<E>(applied(open).await?) {
        open.send(Some(AssertSqlSafe(statement))).await?;
    }
    Ok(())
}

async fn applied<E: Engine>(open: &mut Open<E>) -> sqlx::Result<usize> {
    let latest = ["version", "oldest_user"].map(|column| Expr::col(column).max());
    let query = E::build(Query::select().exprs(latest).from(TABLE));
    let row = open.connection.run(|it| E::fetch_optional(it, query)).await?;
    let row = row.ok_or(sqlx::Error::RowNotFound)?;
    let number =
        |column| E::integer(&row, column).map(|it| it.unwrap_or(0).unsigned_abs() as usize);
    let version = number(0)?;
    if number(1)? > E::VERSIONS.len() {
        return Err(fault(format!(
            "Enact's tables are at version {version}, which needs a newer Enact. Upgrade this app"
        )));
    }
    Ok(version)
}
