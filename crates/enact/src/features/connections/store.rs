//! The SQL for the tables of OAuth connections and their secrets. Times are milliseconds since the
//! Unix epoch.
//!
//! A connection is one user's approval of one client. Its secrets are the authorization codes,
//! access tokens and refresh tokens that were issued for it, stored as hashes.
//!
//! A secret is only ever read together with its connection. Deleting the connection's row therefore
//! revokes all of its secrets, even one that is being issued at that moment.

use sea_query::{Expr, ExprTrait, Func, Order, Query, SelectStatement};
use sqlx::Executor;

use crate::db::cached_statement::CachedStatement;
use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::db::insert_into;
use crate::db::migrations::{Migration, Migrations};
use crate::db::row::ExactText;

/// The changes to the OAuth tables since the first release. Version 1 of the core migrations
/// creates the tables.
pub(crate) const MIGRATIONS: Migrations = Migrations::of_feature("connections", &[]);

/// Widens the two columns that list scopes, which otherwise hold 64 characters. Only an app whose
/// connections can have its own scopes runs this.
pub(crate) const LONG_SCOPE_LISTS: Migrations = Migrations::of_feature(
    "connection_scopes",
    &[Migration {
        // SQLite does not enforce a column's length.
        sqlite: "",
        postgres: include_str!("migrations/scopes.1.postgres.sql"),
        mysql: include_str!("migrations/scopes.1.mysql.sql"),
        oldest_compatible: 1,
    }],
);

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

/// One row of `enact_connections`. The fields have the names of the columns.
#[derive(Clone, sqlx::FromRow)]
pub(crate) struct ConnectionRow {
    pub(crate) id: String,
    #[sqlx(try_from = "ExactText")]
    pub(crate) user_key: String,
    #[sqlx(try_from = "ExactText")]
    pub(crate) client_id: String,
    /// The URL of the MCP server that the connection is for.
    #[sqlx(try_from = "ExactText")]
    pub(crate) resource: String,
    pub(crate) redirect: String,
    pub(crate) scopes: String,
    pub(crate) client_name: Option<String>,
    #[sqlx(try_from = "ExactText")]
    pub(crate) tenant_key: Option<String>,
    pub(crate) created_at: i64,
    /// When the client last made an MCP request. This equals `created_at` until the first request.
    pub(crate) last_used_at: i64,
    /// When the connection's last secret expires.
    pub(crate) ends_at: i64,
}

/// The columns of a secret and of its connection that are needed to authenticate a call.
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
    pub(crate) created_at: i64,
    pub(crate) last_used_at: i64,
}

/// One row of `enact_secrets`, without the hash and the connection's id.
#[derive(sqlx::FromRow)]
pub(crate) struct SecretRow {
    pub(crate) kind: String,
    pub(crate) abilities: String,
    /// The PKCE challenge, if the secret is an authorization code.
    pub(crate) challenge: Option<String>,
    pub(crate) expires_at: i64,
    pub(crate) used_at: Option<i64>,
}

/// Inserts a connection. `slot` goes in a unique column, so only one of two connections with the
/// same `slot` can be committed.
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
    let columns = ["slot"].into_iter().chain(COLUMNS);
    db.affected_rows(&insert_into(CONNECTIONS, columns, values)?).await.map(drop)
}

/// Lists the matching connections, oldest first.
pub(crate) async fn list<E: Engine>(
    db: &Db<E>,
    condition: Expr,
) -> sqlx::Result<Vec<ConnectionRow>> {
    db.rows_as(select().and_where(condition).order_by("id", Order::Asc)).await
}

/// Sets when a connection ends.
pub(crate) async fn renew<E: Engine>(db: &Db<E>, id: &str, ends_at: i64) -> sqlx::Result<()> {
    let mut update = Query::update();
    update.table(CONNECTIONS).value("ends_at", ends_at).and_where(with_id(id));
    db.affected_rows(&update).await.map(drop)
}

/// Records the time at which a connection was last used.
pub(crate) async fn mark_used<E: Engine>(db: &Db<E>, id: &str, at: i64) -> sqlx::Result<()> {
    let mut update = Query::update();
    update.table(CONNECTIONS).value("last_used_at", at).and_where(with_id(id));
    db.affected_rows(&update).await.map(drop)
}

/// Deletes the matching connections, and returns how many there were. Their secrets stop working at
/// once, and are removed after they expire.
pub(crate) async fn delete<E: Engine>(db: &Db<E>, condition: Expr) -> sqlx::Result<u64> {
    db.affected_rows(Query::delete().from_table(CONNECTIONS).and_where(condition)).await
}

/// Finds an unexpired secret of this kind by its hash. This query runs for every call, so it
/// selects only the columns that a call needs.
pub(crate) async fn find_access<E: Engine>(
    db: &Db<E>,
    hash: String,
    kind: &str,
    now: i64,
) -> sqlx::Result<Option<AccessRow>> {
    static FIND: CachedStatement = CachedStatement::new();
    let find = FIND.with([hash.into(), kind.into(), now.into()], |[hash, kind, now]| {
        let mut select = Query::select();
        add_columns(&mut select, &["id", "user_key", "resource", "abilities", "tenant_key"]);
        select.columns(["created_at", "last_used_at"]).from(CONNECTIONS);
        select.inner_join(SECRETS, Expr::col("connection_id").equals("id"));
        // `IN (?)` is used because, with `= ?` in a join, SQLite would plan the query again for
        // each call.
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

/// Finds a secret and its connection by the secret's hash, even if the secret has expired or has
/// been used.
pub(crate) async fn find_secret<E: Engine>(
    db: &Db<E>,
    hash: &str,
) -> sqlx::Result<Option<(ConnectionRow, SecretRow)>> {
    let mut select = select();
    add_columns(&mut select, &SECRET_COLUMNS);
    select.inner_join(SECRETS, Expr::col("connection_id").equals("id"));
    let row = db.row(select.and_where(Expr::col("hash").eq(hash))).await?;
    row.map(|row| Ok((E::decode(&row)?, E::decode(&row)?))).transpose()
}

/// Returns whether there is a row with this hash, whether or not it belongs to a connection.
pub(crate) async fn has_secret<E: Engine>(db: &Db<E>, hash: &str) -> sqlx::Result<bool> {
    let row = db.row(Query::select().column("kind").from(SECRETS).and_where(secret(hash))).await?;
    Ok(row.is_some())
}

/// Marks the matching secrets as used, and returns how many of them had not been used before.
pub(crate) async fn mark_secrets_used<E: Engine>(
    db: &Db<E>,
    condition: Expr,
    now: i64,
) -> sqlx::Result<u64> {
    let mut update = Query::update();
    update.table(SECRETS).value("used_at", now).and_where(condition);
    db.affected_rows(update.and_where(Expr::col("used_at").is_null())).await
}

pub(crate) async fn delete_secrets<E: Engine>(db: &Db<E>, condition: Expr) -> sqlx::Result<u64> {
    db.affected_rows(Query::delete().from_table(SECRETS).and_where(condition)).await
}

pub(crate) fn with_id(id: &str) -> Expr {
    Expr::col("id").eq(id)
}

pub(crate) fn owned_by(user_key: String) -> Expr {
    Expr::col("user_key").eq(user_key)
}

/// Matches the connections whose last secret has expired by `time`.
pub(crate) fn ended_by(time: i64) -> Expr {
    Expr::col("ends_at").lte(time)
}

/// Matches the connections that `row` replaces, which are those of the same user and client. With
/// `same_url_only`, they must also be for the same MCP URL.
pub(crate) fn replaced_by(row: &ConnectionRow, same_url_only: bool) -> Expr {
    let same = owned_by(row.user_key.clone()).and(Expr::col("client_id").eq(&row.client_id));
    if same_url_only { same.and(Expr::col("resource").eq(&row.resource)) } else { same }
}

/// Matches the secret with this hash.
pub(crate) fn secret(hash: &str) -> Expr {
    Expr::col("hash").eq(hash)
}

/// Matches all the secrets of one connection.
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
    let mut select = Query::select();
    add_columns(&mut select, &COLUMNS);
    select.from(CONNECTIONS).take()
}

/// Adds columns to a query's result.
///
/// PostgreSQL rejects a prepared statement once the type of its result has changed, which would
/// happen to a running node when another runs [`LONG_SCOPE_LISTS`]. Scopes are always in lower case,
/// so `LOWER` changes nothing, except that its result has the same type before and after.
fn add_columns(select: &mut SelectStatement, columns: &[&'static str]) {
    for &column in columns {
        match column {
            "scopes" | "abilities" => select.expr_as(Func::lower(Expr::col(column)), column),
            _ => select.column(column),
        };
    }
}
