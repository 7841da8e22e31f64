//! The SQL for the tables of copilot conversations. Times are milliseconds since the Unix epoch,
//! and bodies are JSON.
//!
//! | Table | What one row holds |
//! |---|---|
//! | `enact_conversations` | A conversation's owner, and the turn that has the lease on it. |
//! | `enact_exchanges` | One message from the user, with the agent's response to it. |
//! | `enact_views` | One table of results that was shown in a conversation. |
//!
//! Every change that a turn makes to `enact_exchanges` or `enact_views` shares a transaction with a
//! change to the conversation's row, so a turn that has lost its lease can write nothing.

use sea_query::{Expr, ExprTrait, InsertStatement, Order, Query};

use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::db::insert_into;
use crate::db::migrations::Migrations;
use crate::db::row::Flag;

/// The changes to these tables since the first release. Version 1 of the core migrations creates
/// the tables.
pub(crate) const MIGRATIONS: Migrations = Migrations::of_feature("conversations", &[]);

const CONVERSATIONS: &str = "enact_conversations";
const EXCHANGES: &str = "enact_exchanges";
const VIEWS: &str = "enact_views";

/// Identifies a conversation, and the user and the tenant that it belongs to.
#[derive(Clone, Debug)]
pub(crate) struct Owner {
    /// The conversation's id, which is a hash of its user or anonymous caller, its tenant, its
    /// agent and its subject.
    pub(crate) id: String,
    pub(crate) user_key: Option<String>,
    pub(crate) tenant_key: Option<String>,
}

/// The lease that the newest turn has on a conversation.
#[derive(Clone, Debug, sqlx::FromRow)]
pub(crate) struct ConversationLease {
    /// The id of the turn.
    pub(crate) turn: String,
    /// When the lease expires, or 0 once the turn has ended.
    #[sqlx(rename = "held_until")]
    pub(crate) until: i64,
    /// Whether the turn has been asked to stop.
    #[sqlx(try_from = "Flag")]
    pub(crate) stopping: bool,
}

/// Returns a conversation's newest lease, which may have ended. Returns `None` if the conversation
/// does not exist.
pub(crate) async fn find_lease<E: Engine>(
    db: &Db<E>,
    id: &str,
) -> sqlx::Result<Option<ConversationLease>> {
    let mut select = Query::select();
    select.columns(["turn", "held_until", "stopping"]).from(CONVERSATIONS).and_where(with_id(id));
    db.row_as(&select).await
}

/// Gives the lease on a conversation to a new turn. Returns `false` if the stored lease is no
/// longer the one in `seen`.
///
/// If `seen` is `None`, this creates the conversation, and fails with a unique violation if another
/// turn has created it first.
pub(crate) async fn take_lease<E: Engine>(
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

    let unchanged = leased_by(&owner.id, &seen.turn).and(Expr::col("held_until").eq(seen.until));
    let mut update = Query::update();
    update.table(CONVERSATIONS).values(values).and_where(unchanged);
    Ok(db.affected_rows(&update).await? == 1)
}

/// Sets when a turn's lease expires. Returns `false` if the turn no longer has the lease.
pub(crate) async fn set_lease_expiry<E: Engine>(
    db: &Db<E>,
    id: &str,
    turn: &str,
    until: i64,
) -> sqlx::Result<bool> {
    let mut update = Query::update();
    update.table(CONVERSATIONS).value("held_until", until);
    // A renewal that was already in flight must not revive a lease that has ended.
    update.and_where(leased_by(id, turn).and(Expr::col("held_until").gt(0_i64)));
    Ok(db.affected_rows(&update).await? == 1)
}

/// Sets the flag that asks a conversation's running turn to stop.
pub(crate) async fn ask_to_stop<E: Engine>(db: &Db<E>, id: &str) -> sqlx::Result<()> {
    let mut update = Query::update();
    update.table(CONVERSATIONS).value("stopping", 1_i64).and_where(with_id(id));
    db.affected_rows(&update).await.map(drop)
}

/// Adds an exchange to the conversation `id`. `name` is the exchange's own unique id.
pub(crate) async fn add_exchange<E: Engine>(
    db: &Db<E>,
    id: &str,
    name: &str,
    body: String,
) -> sqlx::Result<()> {
    add(db, EXCHANGES, id, name, body).await
}

/// Replaces the body of the exchange whose unique id is `name`.
pub(crate) async fn update_exchange<E: Engine>(
    db: &Db<E>,
    name: &str,
    body: String,
) -> sqlx::Result<()> {
    replace_body(db, EXCHANGES, name, body).await
}

/// Replaces the body of the stored table whose unique id is `name`.
pub(crate) async fn update_view<E: Engine>(
    db: &Db<E>,
    name: &str,
    body: String,
) -> sqlx::Result<()> {
    replace_body(db, VIEWS, name, body).await
}

/// Stores a table of results in the conversation `id`. `name` is the table's own unique id.
pub(crate) async fn add_view<E: Engine>(
    db: &Db<E>,
    id: &str,
    name: &str,
    body: String,
) -> sqlx::Result<()> {
    add(db, VIEWS, id, name, body).await
}

/// Returns the bodies of a conversation's newest `limit` exchanges, oldest first.
pub(crate) async fn exchanges<E: Engine>(
    db: &Db<E>,
    id: &str,
    limit: usize,
) -> sqlx::Result<Vec<String>> {
    newest(db, EXCHANGES, id, limit).await
}

/// Returns the bodies of a conversation's newest `limit` stored tables, oldest first.
pub(crate) async fn views<E: Engine>(
    db: &Db<E>,
    id: &str,
    limit: usize,
) -> sqlx::Result<Vec<String>> {
    newest(db, VIEWS, id, limit).await
}

/// Returns the body of a stored table, if its conversation belongs to this user and this tenant.
pub(crate) async fn view<E: Engine>(
    db: &Db<E>,
    name: &str,
    user_key: String,
    tenant_key: Option<String>,
) -> sqlx::Result<Option<String>> {
    let same_tenant = tenant_key.map_or_else(|| Expr::col("tenant_key").is_null(), in_tenant);
    let mut select = Query::select();
    select.column("body").from(VIEWS);
    select.inner_join(CONVERSATIONS, Expr::col((CONVERSATIONS, "id")).equals("conversation"));
    select.and_where(Expr::col("name").eq(name).and(owned_by(user_key)).and(same_tenant));
    Ok(db.column(&select).await?.pop())
}

/// Returns the ids of up to `limit` conversations that match `condition`.
pub(crate) async fn ids<E: Engine>(
    db: &Db<E>,
    condition: Expr,
    limit: u32,
) -> sqlx::Result<Vec<String>> {
    let mut select = Query::select();
    db.column(select.column("id").from(CONVERSATIONS).and_where(condition).limit(limit.into()))
        .await
}

/// Deletes a conversation with its exchanges and stored tables, if it matches `only_if`. Returns
/// whether it was deleted. `db` must be in a transaction.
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

/// Matches the conversations whose last turn started before `time`.
pub(crate) fn unused_since(time: i64) -> Expr {
    Expr::col("used_at").lt(time)
}

/// Matches the conversations on which no turn has a lease at `time`.
pub(crate) fn not_leased_at(time: i64) -> Expr {
    Expr::col("held_until").lte(time)
}

fn with_id(id: &str) -> Expr {
    Expr::col("id").eq(id)
}

/// Matches the conversation `id`, if `turn` is its newest turn.
fn leased_by(id: &str, turn: &str) -> Expr {
    with_id(id).and(Expr::col("turn").eq(turn))
}

/// Adds a row to the table of exchanges or of views, which have the same columns.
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

/// Replaces the body of a row in the table of exchanges or of views.
async fn replace_body<E: Engine>(
    db: &Db<E>,
    table: &'static str,
    name: &str,
    body: String,
) -> sqlx::Result<()> {
    let mut update = Query::update();
    update.table(table).value("body", body).and_where(Expr::col("name").eq(name));
    db.affected_rows(&update).await.map(drop)
}

/// Builds an `INSERT` from pairs of a column and a value.
fn insert(table: &'static str, values: Vec<(&'static str, Expr)>) -> sqlx::Result<InsertStatement> {
    let (columns, values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
    insert_into(table, columns, values)
}

/// Returns the bodies of a conversation's newest `limit` rows in `table`, oldest first.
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
