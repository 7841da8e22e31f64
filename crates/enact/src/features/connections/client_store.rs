//! The SQL for the table of registered OAuth clients. Times are milliseconds since the Unix epoch.

use sea_query::{Expr, ExprTrait, Query};

use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::db::insert_into;

const TABLE: &str = "enact_clients";

pub(crate) async fn insert<E: Engine>(
    db: &Db<E>,
    id: &str,
    metadata: String,
    expires_at: i64,
) -> sqlx::Result<()> {
    let values = [id.into(), metadata.into(), expires_at.into()];
    db.affected_rows(&insert_into(TABLE, ["id", "metadata", "expires_at"], values)?).await.map(drop)
}

/// Returns a client's metadata as JSON, unless the client is unknown or has expired.
pub(crate) async fn find<E: Engine>(
    db: &Db<E>,
    id: &str,
    now: i64,
) -> sqlx::Result<Option<String>> {
    let condition = Expr::col("id").eq(id).and(Expr::col("expires_at").gt(now));
    Ok(db.column(Query::select().column("metadata").from(TABLE).and_where(condition)).await?.pop())
}

/// Sets a client's expiry to `time`, if it would expire before `if_before`.
pub(crate) async fn extend_expiry<E: Engine>(
    db: &Db<E>,
    id: &str,
    time: i64,
    if_before: i64,
) -> sqlx::Result<()> {
    let condition = Expr::col("id").eq(id).and(Expr::col("expires_at").lt(if_before));
    db.affected_rows(Query::update().table(TABLE).value("expires_at", time).and_where(condition))
        .await
        .map(drop)
}

/// Deletes the clients that have expired by `now`, and returns how many there were.
pub(crate) async fn delete_expired<E: Engine>(db: &Db<E>, now: i64) -> sqlx::Result<u64> {
    db.affected_rows(Query::delete().from_table(TABLE).and_where(Expr::col("expires_at").lte(now)))
        .await
}
