//! Enact's own tables. A migration that has been released is never changed.

use sea_query::{ColumnDef, Expr, ExprTrait, Query, Table};
use sqlx::{AssertSqlSafe, Transaction};

use super::engine::{Engine, Statement};
use super::token_rows;

const TABLE: &str = "enact_migrations";

/// The statements of each version, from version 1.
fn versions<E: Engine>() -> Vec<Vec<String>> {
    vec![vec![E::create_table(&token_rows::table())]]
}

fn create_own_table<E: Engine>() -> String {
    let version = ColumnDef::new("version").big_integer().not_null().primary_key().take();
    E::create_table(Table::create().table(TABLE).if_not_exists().col(version))
}

/// The statements that follow version `applied`, each version's ending with its own record.
fn after<E: Engine>(applied: usize) -> impl Iterator<Item = String> {
    versions::<E>().into_iter().zip(1_usize..).skip(applied).flat_map(|(statements, version)| {
        statements.into_iter().chain([format!("INSERT INTO {TABLE} (version) VALUES ({version})")])
    })
}

pub(super) fn as_sql<E: Engine>() -> String {
    let statements = [create_own_table::<E>()].into_iter().chain(after::<E>(0));
    statements.map(|statement| statement + ";\n").collect()
}

/// Applies what is missing. The write transaction keeps other nodes out until it is done.
pub(super) async fn run<E: Engine>(mut transaction: Transaction<'static, E>) -> sqlx::Result<()> {
    E::fetch_many(&mut transaction, Statement::plain(AssertSqlSafe(create_own_table::<E>())))
        .await?;
    for statement in after::<E>(applied(&mut transaction).await?) {
        E::fetch_many(&mut transaction, Statement::plain(AssertSqlSafe(statement))).await?;
    }
    transaction.commit().await
}

pub(super) async fn verify<E: Engine>(
    mut transaction: Transaction<'static, E>,
) -> sqlx::Result<()> {
    let out_of_date = |detail: String| {
        let cause = format!("Enact's tables are out of date ({detail}). Run the `migrate` command");
        sqlx::Error::Configuration(cause.into())
    };
    match applied(&mut transaction).await {
        Ok(version) if version == versions::<E>().len() => Ok(()),
        Ok(version) => Err(out_of_date(format!("version {version}"))),
        Err(sqlx::Error::Database(missing)) => Err(out_of_date(missing.to_string())),
        Err(other) => Err(other),
    }
}

async fn applied<E: Engine>(transaction: &mut Transaction<'static, E>) -> sqlx::Result<usize> {
    let query = E::build(Query::select().expr(Expr::col("version").max()).from(TABLE));
    let row = E::fetch_optional(transaction, query).await?.ok_or(sqlx::Error::RowNotFound)?;
    let version = E::integer(&row, 0)?.unwrap_or(0);
    usize::try_from(version).ok().filter(|version| *version <= versions::<E>().len()).ok_or_else(
        || {
            let cause = format!(
                "Enact's tables are at version {version}, from a newer Enact. Upgrade this app"
            );
            sqlx::Error::Configuration(cause.into())
        },
    )
}
