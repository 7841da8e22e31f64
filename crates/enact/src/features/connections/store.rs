//! The tables of OAuth connections and of their secrets. Times are milliseconds since the Unix epoch.
//!
//! A secret is only ever read together with its connection, so deleting that one row ends them all,
//! even one that is being issued.

use sea_query::{Expr, ExprTrait, Order, Query, SelectStatement};
use sqlx::Executor;

use crate::db::cached_statement::CachedStatement;
use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::db::insert_into;
use crate::db::migrations::Migrations;
use crate::db::row::ExactText;

/// Changes to the OAuth tables since the first release, whose own migration is the core's version 1.
pub(crate) const MIGRATIONS: Migrations = Migrations::of_feature("connections", &[]);

const CONNECTIONS: &str = "enact_connections";
const SECRETS: &str = "enact_secrets";
const COLUMNS: [&str; 11] = [
    "id",
    "user_key",
    "client_id",
    "resource",
    "redirect",
    "scopes",
    "client_name",
    "tenant_key",
    "created_at",
    "last_used_at",
    "ends_at",
];
const SECRET_COLUMNS: [&str; 5] = ["kind", "abilities", "challenge", "expires_at", "used_at"];

#[derive(Clone, sqlx::FromRow)]
pub(crate) struct ConnectionRow {
    pub(crate) id: String,
    #[sqlx(try_from = "ExactText")]
    pub(crate) user_key: String,
    #[sqlx(try_from = "ExactText")]
    pub(crate) client_id: String,
    /// The MCP URL.
    #[sqlx(try_from = "ExactText")]
    pub(crate) resource: String,
    pub(crate) redirect: String,
    pub(crate) scopes: String,
    pub(crate) client_name: Option<String>,
    #[sqlx(try_from = "ExactText")]
    pub(crate) tenant_key: Option<String>,
    pub(crate) created_at: i64,
    pub(crate) last_used_at: i64,
    /// When its last secret expires.
    pub(crate) ends_at: i64,
}

#[derive(sqlx::FromRow)]
pub(crate) struct AccessRow {
    #[sqlx(rename = "id")]
    pub(crate) connection_id: String,
    #[sqlx(try_from = "ExactText")]
    pub(crate) user_key: String,
    #[sqlx(try_from = "ExactText")]
    pub(crate) resource: String,
    pub(crate) abilities: String,
    #[sqlx(try_from = "ExactText")]
    pub(crate) tenant_key: Option<String>,
}

#[derive(sqlx::FromRow)]
pub(crate) struct SecretRow {
    pub(crate) kind: String,
    pub(crate) abilities: String,
    /// A code's PKCE challenge.
    pub(crate) challenge: Option<String>,
    pub(crate) expires_at: i64,
    pub(crate) used_at: Option<i64>,
}

/// Of two connections with one `slot`, only one can be committed.
pub(crate) async fn insert<E: Engine>(
    db: &Db<E>,
    slot: String,
    row: ConnectionRow,
) -> sqlx::Result<()> {
    let required =
        [slot, row.id, row.user_key, row.client_id, row.resource, row.redirect, row.scopes];
    let values = (required.map(Expr::from).into_iter())
        .chain([row.client_name, row.tenant_key].map(Expr::from))
        .chain([row.created_at, row.last_used_at, row.ends_at].map(Expr::from));
    db.affected_rows(&insert_into(CONNECTIONS, ["slot"].into_iter().chain(COLUMNS), values)?)
        .await
        .map(drop)
}

/// Oldest first.
pub(crate) async fn list<E: Engine>(db: &Db<E>, which: Expr) -> sqlx::Result<Vec<ConnectionRow>> {
    db.rows_as(select().and_where(which).order_by("id", Order::Asc)).await
}

pub(crate) async fn renew<E: Engine>(
    db: &Db<E>,
    id: &str,
    [now, ends_at]: [i64; 2],
) -> sqlx::Result<()> {
    let mut update = Query::update();
    update.table(CONNECTIONS).value("last_used_at", now).value("ends_at", ends_at);
    db.affected_rows(update.and_where(with_id(id))).await.map(drop)
}

/// Their secrets then open nothing, and go when they expire.
pub(crate) async fn delete<E: Engine>(db: &Db<E>, which: Expr) -> sqlx::Result<u64> {
    db.affected_rows(Query::delete().from_table(CONNECTIONS).and_where(which)).await
}

/// What a call needs of a secret of this kind that has not expired. Each column costs every call.
pub(crate) async fn find_access<E: Engine>(
    db: &Db<E>,
    hash: String,
    kind: &str,
    now: i64,
) -> sqlx::Result<Option<AccessRow>> {
    static FIND: CachedStatement = CachedStatement::new();
    let find = FIND.with([hash.into(), kind.into(), now.into()], |[hash, kind, now]| {
        let mut select = Query::select();
        select.columns(["id", "user_key", "resource", "abilities", "tenant_key"]).from(CONNECTIONS);
        select.inner_join(SECRETS, Expr::col("connection_id").equals("id"));
        // With `= ?` in a join, SQLite would plan the query anew for each call.
        select
            .and_where(Expr::col("hash").is_in([hash]))
            .and_where(Expr::col("kind").is_in([kind]));
        Ok(select.and_where(Expr::col("expires_at").gt(now)).take())
    });
    db.fetch_optional(find?).await?.as_ref().map(E::decode).transpose()
}

pub(crate) async fn insert_secret<E: Engine>(
    db: &Db<E>,
    hash: String,
    connection_id: &str,
    row: SecretRow,
) -> sqlx::Result<()> {
    let values = [
        hash.into(),
        connection_id.into(),
        row.kind.into(),
        row.abilities.into(),
        row.challenge.into(),
        row.expires_at.into(),
        row.used_at.into(),
    ];
    let columns = ["hash", "connection_id"].into_iter().chain(SECRET_COLUMNS);
    db.affected_rows(&insert_into(SECRETS, columns, values)?).await.map(drop)
}

pub(crate) async fn find_secret<E: Engine>(
    db: &Db<E>,
    hash: &str,
) -> sqlx::Result<Option<(ConnectionRow, SecretRow)>> {
    let mut select = select();
    select.columns(SECRET_COLUMNS).inner_join(SECRETS, Expr::col("connection_id").equals("id"));
    let row = db.row(select.and_where(Expr::col("hash").eq(hash))).await?;
    row.map(|row| Ok((E::decode(&row)?, E::decode(&row)?))).transpose()
}

/// Marks as used those secrets that were not, and counts them.
pub(crate) async fn spend<E: Engine>(db: &Db<E>, which: Expr, now: i64) -> sqlx::Result<u64> {
    let mut update = Query::update();
    update.table(SECRETS).value("used_at", now).and_where(which);
    db.affected_rows(update.and_where(Expr::col("used_at").is_null())).await
}

pub(crate) async fn delete_secrets<E: Engine>(db: &Db<E>, which: Expr) -> sqlx::Result<u64> {
    db.affected_rows(Query::delete().from_table(SECRETS).and_where(which)).await
}

pub(crate) fn with_id(id: &str) -> Expr {
    Expr::col("id").eq(id)
}

pub(crate) fn owned_by(user_key: String) -> Expr {
    Expr::col("user_key").eq(user_key)
}

pub(crate) fn ended_by(time: i64) -> Expr {
    Expr::col("ends_at").lte(time)
}

/// Of the same person and client as `row`, and if asked, of the same URL.
pub(crate) fn replaced_by(row: &ConnectionRow, only_at_its_url: bool) -> Expr {
    let same = owned_by(row.user_key.clone()).and(Expr::col("client_id").eq(&row.client_id));
    if only_at_its_url { same.and(Expr::col("resource").eq(&row.resource)) } else { same }
}

pub(crate) fn secret(hash: &str) -> Expr {
    Expr::col("hash").eq(hash)
}

pub(crate) fn secrets_of(connection_id: &str) -> Expr {
    Expr::col("connection_id").eq(connection_id)
}

pub(crate) fn secrets_of_kind(kind: &str) -> Expr {
    Expr::col("kind").eq(kind)
}

pub(crate) fn secrets_expired_by(time: i64) -> Expr {
    Expr::col("expires_at").lte(time)
}

fn select() -> SelectStatement {
    Query::select().columns(COLUMNS).from(CONNECTIONS).take()
}
