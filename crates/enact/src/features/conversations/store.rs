//! The tables of conversations. Times are milliseconds since the Unix epoch, and bodies are JSON.
//!
//! A conversation's own row says which turn holds it. Every change to the other two tables shares a
//! transaction with a change to that row, so a turn that has lost its hold can write nothing.

use sea_query::{Expr, ExprTrait, InsertStatement, Order, Query};

use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::db::insert_into;
use crate::db::migrations::Migrations;
use crate::db::row::Flag;

/// Changes to these tables since the first release, whose own migration is the core's version 1.
pub(crate) const MIGRATIONS: Migrations = Migrations::of_feature("conversations", &[]);

const CONVERSATIONS: &str = "enact_conversations";
const EXCHANGES: &str = "enact_exchanges";
const VIEWS: &str = "enact_views";

/// Which conversation, and whose.
#[derive(Clone, Debug)]
pub(crate) struct Owner {
    /// The hash of its person or guest, tenant, agent and subject.
    pub(crate) id: String,
    pub(crate) user_key: Option<String>,
    pub(crate) tenant_key: Option<String>,
}

/// The newest turn's hold on a conversation.
#[derive(Clone, Debug, sqlx::FromRow)]
pub(crate) struct ConversationLease {
    pub(crate) turn: String,
    /// 0 once the turn has ended.
    #[sqlx(rename = "held_until")]
    pub(crate) until: i64,
    #[sqlx(try_from = "Flag")]
    pub(crate) stopping: bool,
}

pub(crate) async fn hold<E: Engine>(
    db: &Db<E>,
    id: &str,
) -> sqlx::Result<Option<ConversationLease>> {
    let mut select = Query::select();
    select.columns(["turn", "held_until", "stopping"]).from(CONVERSATIONS).and_where(with_id(id));
    db.row_as(&select).await
}

/// Gives the conversation to a new turn, unless its hold is no longer the one that was `seen`.
pub(crate) async fn take<E: Engine>(
    db: &Db<E>,
    owner: &Owner,
    seen: Option<&ConversationLease>,
    new: &ConversationLease,
    now: i64,
) -> sqlx::Result<bool> {
    let mut values: Vec<(&'static str, Expr)> = vec![
        ("used_at", now.into()),
        ("turn", new.turn.clone().into()),
        ("held_until", new.until.into()),
        ("stopping", 0_i64.into()),
    ];
    let Some(seen) = seen else {
        let Owner { id, user_key, tenant_key } = owner.clone();
        values.extend([
            ("id", id.into()),
            ("user_key", user_key.into()),
            ("tenant_key", tenant_key.into()),
        ]);
        return Ok(db.affected_rows(&insert(CONVERSATIONS, values)?).await? == 1);
    };
    let unchanged = held_by(&owner.id, &seen.turn).and(Expr::col("held_until").eq(seen.until));
    Ok(db
        .affected_rows(Query::update().table(CONVERSATIONS).values(values).and_where(unchanged))
        .await?
        == 1)
}

/// Moves the end of a turn's hold, if the turn still has it.
pub(crate) async fn hold_until<E: Engine>(
    db: &Db<E>,
    id: &str,
    turn: &str,
    until: i64,
) -> sqlx::Result<bool> {
    let mut update = Query::update();
    update.table(CONVERSATIONS).value("held_until", until);
    // A renewal that was already on its way must not take back a hold that has ended.
    update.and_where(held_by(id, turn).and(Expr::col("held_until").gt(0_i64)));
    Ok(db.affected_rows(&update).await? == 1)
}

pub(crate) async fn ask_to_stop<E: Engine>(db: &Db<E>, id: &str) -> sqlx::Result<()> {
    let mut update = Query::update();
    db.affected_rows(update.table(CONVERSATIONS).value("stopping", 1_i64).and_where(with_id(id)))
        .await
        .map(drop)
}

pub(crate) async fn add_exchange<E: Engine>(
    db: &Db<E>,
    id: &str,
    name: &str,
    body: String,
) -> sqlx::Result<()> {
    add(db, EXCHANGES, id, name, body).await
}

pub(crate) async fn change_exchange<E: Engine>(
    db: &Db<E>,
    name: &str,
    body: String,
) -> sqlx::Result<()> {
    let mut update = Query::update();
    db.affected_rows(
        update.table(EXCHANGES).value("body", body).and_where(Expr::col("name").eq(name)),
    )
    .await
    .map(drop)
}

pub(crate) async fn add_view<E: Engine>(
    db: &Db<E>,
    id: &str,
    name: &str,
    body: String,
) -> sqlx::Result<()> {
    add(db, VIEWS, id, name, body).await
}

/// The newest `limit` exchanges, oldest first.
pub(crate) async fn exchanges<E: Engine>(
    db: &Db<E>,
    id: &str,
    limit: usize,
) -> sqlx::Result<Vec<String>> {
    newest(db, EXCHANGES, id, limit).await
}

/// The newest `limit` kept tables, oldest first.
pub(crate) async fn views<E: Engine>(
    db: &Db<E>,
    id: &str,
    limit: usize,
) -> sqlx::Result<Vec<String>> {
    newest(db, VIEWS, id, limit).await
}

/// A kept table, if it is this person's in this tenant.
pub(crate) async fn view<E: Engine>(
    db: &Db<E>,
    name: &str,
    user_key: String,
    tenant_key: Option<String>,
) -> sqlx::Result<Option<String>> {
    let in_its_tenant = tenant_key.map_or_else(|| Expr::col("tenant_key").is_null(), in_tenant);
    let mut select = Query::select();
    select.column("body").from(VIEWS);
    select.inner_join(CONVERSATIONS, Expr::col((CONVERSATIONS, "id")).equals("conversation"));
    select.and_where(Expr::col("name").eq(name).and(owned_by(user_key)).and(in_its_tenant));
    Ok(db.column(&select).await?.pop())
}

/// The ids of up to `limit` conversations that meet a condition.
pub(crate) async fn ids<E: Engine>(
    db: &Db<E>,
    which: Expr,
    limit: u32,
) -> sqlx::Result<Vec<String>> {
    let mut select = Query::select();
    db.column(select.column("id").from(CONVERSATIONS).and_where(which).limit(limit.into())).await
}

/// Deletes a conversation and all that is in it, if it meets a condition. `db` holds a transaction.
pub(crate) async fn delete<E: Engine>(db: &Db<E>, id: &str, only_if: Expr) -> sqlx::Result<bool> {
    let deleted = db
        .affected_rows(
            Query::delete().from_table(CONVERSATIONS).and_where(with_id(id).and(only_if)),
        )
        .await?;
    for table in [EXCHANGES, VIEWS].into_iter().filter(|_| deleted > 0) {
        db.affected_rows(
            Query::delete().from_table(table).and_where(Expr::col("conversation").eq(id)),
        )
        .await?;
    }
    Ok(deleted > 0)
}

fn owned_by(user_key: String) -> Expr {
    Expr::col("user_key").eq(user_key)
}

fn in_tenant(tenant_key: String) -> Expr {
    Expr::col("tenant_key").eq(tenant_key)
}

pub(crate) fn unused_since(time: i64) -> Expr {
    Expr::col("used_at").lt(time)
}

pub(crate) fn free_at(time: i64) -> Expr {
    Expr::col("held_until").lte(time)
}

fn with_id(id: &str) -> Expr {
    Expr::col("id").eq(id)
}

fn held_by(id: &str, turn: &str) -> Expr {
    with_id(id).and(Expr::col("turn").eq(turn))
}

async fn add<E: Engine>(
    db: &Db<E>,
    table: &'static str,
    id: &str,
    name: &str,
    body: String,
) -> sqlx::Result<()> {
    let values = vec![("conversation", id.into()), ("name", name.into()), ("body", body.into())];
    db.affected_rows(&insert(table, values)?).await.map(drop)
}

fn insert(table: &'static str, values: Vec<(&'static str, Expr)>) -> sqlx::Result<InsertStatement> {
    let (columns, values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
    insert_into(table, columns, values)
}

async fn newest<E: Engine>(
    db: &Db<E>,
    table: &'static str,
    id: &str,
    limit: usize,
) -> sqlx::Result<Vec<String>> {
    let mut select = Query::select();
    select.column("body").from(table).and_where(Expr::col("conversation").eq(id));
    let mut bodies = db.column(select.order_by("id", Order::Desc).limit(limit as u64)).await?;
    bodies.reverse();
    Ok(bodies)
}
