//! The table of bearer tokens. Times are milliseconds since the Unix epoch.

use sea_query::{
    ColumnDef, Expr, ExprTrait, Order, Query, SelectStatement, Table, TableCreateStatement,
};

use super::db::Db;
use super::engine::Engine;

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

pub(crate) struct TokenRow {
    pub(crate) id: String,
    pub(crate) name: Option<String>,
    pub(crate) user_key: String,
    pub(crate) abilities: String,
    pub(crate) tenant_key: Option<String>,
    pub(crate) created_at: i64,
    pub(crate) expires_at: Option<i64>,
    pub(crate) last_used_at: Option<i64>,
}

pub(super) fn table() -> TableCreateStatement {
    Table::create()
        .table(TABLE)
        .col(ColumnDef::new("id").string_len(36).not_null().primary_key())
        .col(ColumnDef::new("hash").string_len(64).not_null().unique_key())
        .col(ColumnDef::new("name").text())
        .col(ColumnDef::new("user_key").string_len(255).not_null())
        .col(ColumnDef::new("abilities").text().not_null())
        .col(ColumnDef::new("tenant_key").string_len(255))
        .col(ColumnDef::new("created_at").big_integer().not_null())
        .col(ColumnDef::new("expires_at").big_integer())
        .col(ColumnDef::new("last_used_at").big_integer())
        .take()
}

pub(crate) async fn insert<E: Engine>(
    db: &Db<E>,
    hash: String,
    row: &TokenRow,
) -> sqlx::Result<()> {
    let mut insert = Query::insert();
    insert.into_table(TABLE).columns(COLUMNS.into_iter().chain(["hash"]));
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
    insert.values(values).map_err(|error| sqlx::Error::Encode(error.into()))?;
    db.change(&insert).await.map(drop)
}

pub(crate) async fn find<E: Engine>(db: &Db<E>, hash: String) -> sqlx::Result<Option<TokenRow>> {
    let found = db.row(select().and_where(Expr::col("hash").eq(hash))).await?;
    found.as_ref().map(read::<E>).transpose()
}

/// One person's tokens, or everyone's, oldest first.
pub(crate) async fn list<E: Engine>(
    db: &Db<E>,
    user_key: Option<String>,
) -> sqlx::Result<Vec<TokenRow>> {
    let rows =
        db.rows(select().and_where_option(user_key.map(owned_by)).order_by("id", Order::Asc));
    rows.await?.iter().map(read::<E>).collect()
}

/// Deletes a token, if given only where it is that person's, and says whether there was one.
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
    Ok(db.change(&delete).await? > 0)
}

pub(crate) async fn mark_used<E: Engine>(db: &Db<E>, id: &str, at: i64) -> sqlx::Result<()> {
    let mut update = Query::update();
    update.table(TABLE).value("last_used_at", at).and_where(Expr::col("id").eq(id));
    db.change(&update).await.map(drop)
}

fn select() -> SelectStatement {
    Query::select().columns(COLUMNS).from(TABLE).take()
}

fn owned_by(user_key: String) -> Expr {
    Expr::col("user_key").eq(user_key)
}

fn read<E: Engine>(row: &E::Row) -> sqlx::Result<TokenRow> {
    let null = || sqlx::Error::Decode(sqlx::error::UnexpectedNullError.into());
    Ok(TokenRow {
        id: E::text(row, 0)?.ok_or_else(null)?,
        name: E::text(row, 1)?,
        user_key: E::text(row, 2)?.ok_or_else(null)?,
        abilities: E::text(row, 3)?.ok_or_else(null)?,
        tenant_key: E::text(row, 4)?,
        created_at: E::integer(row, 5)?.ok_or_else(null)?,
        expires_at: E::integer(row, 6)?,
        last_used_at: E::integer(row, 7)?,
    })
}
