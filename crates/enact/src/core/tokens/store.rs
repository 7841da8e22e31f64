//! The SQL for the table of bearer tokens, `enact_tokens`. Times are milliseconds since the Unix
//! epoch.

use sea_query::{Expr, ExprTrait, Order, Query, SelectStatement, Value};
use sqlx::Executor;

use crate::db::cached_statement::CachedStatement;
use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::db::insert_into;
use crate::db::row::ExactText;

const TABLE: &str = "enact_tokens";
const COLUMNS: [&str; 8] = [
    "id",
    "name",
    "user_key",
    "abilities",
    "tenant_key",
    "created_at",
    "expires_at",
    "last_used_at",
];

/// One token, without the hash of its secret. The field names are the column names.
#[derive(sqlx::FromRow)]
pub(crate) struct TokenRow {
    pub(crate) id: String,
    pub(crate) name: Option<String>,
    #[sqlx(try_from = "ExactText")]
    pub(crate) user_key: String,
    /// The token's abilities, separated by spaces.
    pub(crate) abilities: String,
    /// The primary key of the tenant that the token is bound to, if any.
    #[sqlx(try_from = "ExactText")]
    pub(crate) tenant_key: Option<String>,
    pub(crate) created_at: i64,
    pub(crate) expires_at: Option<i64>,
    pub(crate) last_used_at: Option<i64>,
}

/// Stores a token under the hash of its secret.
pub(crate) async fn insert<E: Engine>(
    db: &Db<E>,
    hash: String,
    row: &TokenRow,
) -> sqlx::Result<()> {
    let values: [Expr; 9] = [
        row.id.as_str().into(),
        row.name.clone().into(),
        row.user_key.as_str().into(),
        row.abilities.as_str().into(),
        row.tenant_key.clone().into(),
        row.created_at.into(),
        row.expires_at.into(),
        row.last_used_at.into(),
        hash.into(),
    ];
    let insert = insert_into(TABLE, COLUMNS.into_iter().chain(["hash"]), values)?;
    db.affected_rows(&insert).await.map(drop)
}

/// Returns the token whose secret has this hash, even if the token has expired.
pub(crate) async fn find<E: Engine>(db: &Db<E>, hash: String) -> sqlx::Result<Option<TokenRow>> {
    static FIND: CachedStatement = CachedStatement::new();
    let find = |[hash]: [Value; 1]| Ok(select().and_where(Expr::col("hash").is_in([hash])).take());
    let found = db.fetch_optional(FIND.with([hash.into()], find)?).await?;
    found.as_ref().map(E::decode).transpose()
}

/// Returns the token that has this id, even if the token has expired.
pub(crate) async fn with_id<E: Engine>(db: &Db<E>, id: &str) -> sqlx::Result<Option<TokenRow>> {
    db.row_as(select().and_where(Expr::col("id").eq(id))).await
}

/// Returns one user's tokens, or all tokens if `user_key` is `None`, oldest first.
pub(crate) async fn list<E: Engine>(
    db: &Db<E>,
    user_key: Option<String>,
) -> sqlx::Result<Vec<TokenRow>> {
    db.rows_as(select().and_where_option(user_key.map(owned_by)).order_by("id", Order::Asc)).await
}

/// Deletes a token, and returns whether it existed. With a `user_key`, the token must belong to
/// that user.
pub(crate) async fn delete<E: Engine>(
    db: &Db<E>,
    id: String,
    user_key: Option<String>,
) -> sqlx::Result<bool> {
    let mut delete = Query::delete();
    delete
        .from_table(TABLE)
        .and_where(Expr::col("id").eq(id))
        .and_where_option(user_key.map(owned_by));
    Ok(db.affected_rows(&delete).await? > 0)
}

/// Deletes every token that matches `condition`, and returns how many there were.
pub(crate) async fn delete_all<E: Engine>(db: &Db<E>, condition: Expr) -> sqlx::Result<u64> {
    db.affected_rows(Query::delete().from_table(TABLE).and_where(condition)).await
}

/// Records the time at which a token was last used.
pub(crate) async fn mark_used<E: Engine>(db: &Db<E>, id: &str, at: i64) -> sqlx::Result<()> {
    let mut update = Query::update();
    update.table(TABLE).value("last_used_at", at).and_where(Expr::col("id").eq(id));
    db.affected_rows(&update).await.map(drop)
}

fn select() -> SelectStatement {
    Query::select().columns(COLUMNS).from(TABLE).take()
}

/// Returns the condition for one user's tokens.
pub(crate) fn owned_by(user_key: String) -> Expr {
    Expr::col("user_key").eq(user_key)
}

/// Returns the condition for tokens that have expired by the time `at`.
pub(crate) fn expired_by(at: i64) -> Expr {
    Expr::col("expires_at").lte(at)
}
