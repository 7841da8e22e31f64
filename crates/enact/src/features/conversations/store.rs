//! The SQL for a conversation's own row, which has its owner and its lease. Times are milliseconds
//! since the Unix epoch.

use sea_query::{Expr, ExprTrait, Query};

use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::db::insert_into;
use crate::db::row::Flag;

pub(super) const CONVERSATIONS: &str = "enact_conversations";
pub(super) const EXCHANGES: &str = "enact_exchanges";
pub(super) const VIEWS: &str = "enact_views";
pub(super) const ATTACHMENTS: &str = "enact_attachments";

/// Identifies a conversation, and the user and the tenant that it belongs to.
#[derive(Clone, Debug)]
pub(crate) struct Owner {
    /// The conversation's id. That of a default conversation is a hash of its user or anonymous
    /// caller, its tenant, its agent and its subject. Any other conversation has a random id.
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
    let values: Vec<(&'static str, Expr)> = vec![
        ("used_at", now.into()),
        ("turn", new.turn.clone().into()),
        ("held_until", new.until.into()),
        ("stopping", 0_i64.into()),
    ];

    let Some(seen) = seen else { return insert(db, owner, values).await.map(|()| true) };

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

/// Deletes a conversation and its rows in `content_tables`, if it matches `only_if`. Returns
/// whether it was deleted. `db` must be in a transaction.
pub(crate) async fn delete<E: Engine>(
    db: &Db<E>,
    content_tables: &[&'static str],
    id: &str,
    only_if: Expr,
) -> sqlx::Result<bool> {
    let mut delete = Query::delete();
    delete.from_table(CONVERSATIONS).and_where(with_id(id).and(only_if));
    if db.affected_rows(&delete).await? == 0 {
        return Ok(false);
    }

    for table in content_tables {
        let mut delete = Query::delete();
        delete.from_table(*table).and_where(Expr::col("conversation").eq(id));
        db.affected_rows(&delete).await?;
    }
    Ok(true)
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

/// Adds the row of a conversation. `values` has a pair of a column and a value for each other
/// column.
pub(super) async fn insert<E: Engine>(
    db: &Db<E>,
    owner: &Owner,
    mut values: Vec<(&'static str, Expr)>,
) -> sqlx::Result<()> {
    let Owner { id, user_key, tenant_key } = owner.clone();
    values.extend([
        ("id", id.into()),
        ("user_key", user_key.into()),
        ("tenant_key", tenant_key.into()),
    ]);

    let (columns, values): (Vec<_>, Vec<_>) = values.into_iter().unzip();
    db.affected_rows(&insert_into(CONVERSATIONS, columns, values)?).await.map(drop)
}
