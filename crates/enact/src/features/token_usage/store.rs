//! The SQL that adds to the counts of tokens, and that reads them.

use chrono::NaiveDate;
use enact_guard::Dialect;
use sea_query::{Expr, ExprTrait, Func, OnConflict, Order, Query};
use serde_json::json;
use uuid::Uuid;

use super::query::UsageTotals;
use super::table::{TABLE, start_of};
use crate::base::crypto::secret::hash;
use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::db::row::ExactText;
use crate::db::{equals_or_is_null, insert_into};

/// The columns that say whose tokens a row counts.
const GROUP_COLUMNS: [&str; 4] = ["tenant_key", "user_key", "agent", "model"];
const COUNT_COLUMNS: [&str; 6] = [
    "replies",
    "estimated_replies",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
];

/// The sums for one combination of the [`GROUP_COLUMNS`].
#[derive(sqlx::FromRow)]
struct TotalsRow {
    #[sqlx(try_from = "ExactText")]
    tenant_key: Option<String>,
    #[sqlx(try_from = "ExactText")]
    user_key: Option<String>,
    agent: String,
    #[sqlx(try_from = "ExactText")]
    model: String,
    replies: i64,
    estimated_replies: i64,
    input_tokens: i64,
    output_tokens: i64,
    cache_read_tokens: i64,
    cache_write_tokens: i64,
}

/// Adds `usage` to its row for `day`. This is one statement, so nodes cannot lose each other's
/// counts.
pub(super) async fn add<E: Engine>(
    db: &Db<E>,
    day: NaiveDate,
    usage: &UsageTotals,
) -> sqlx::Result<()> {
    let UsageTotals { tenant, actor, agent, model, .. } = usage;
    let slot = hash(&json!([start_of(day), tenant, actor, agent, model]).to_string());

    // No real reply comes near this bound, which keeps a provider's absurd count from overflowing a
    // sum.
    let counts = [
        usage.replies,
        usage.estimated_replies,
        usage.input_tokens,
        usage.output_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
    ]
    .map(|count| i64::from(u32::try_from(count).unwrap_or(u32::MAX)));

    let columns = ["id", "slot", "day_start"].into_iter().chain(GROUP_COLUMNS).chain(COUNT_COLUMNS);
    let identity: [Expr; 7] = [
        Uuid::now_v7().to_string().into(),
        slot.into(),
        start_of(day).into(),
        tenant.clone().into(),
        actor.clone().into(),
        agent.into(),
        model.into(),
    ];
    let mut insert =
        insert_into(TABLE, columns, identity.into_iter().chain(counts.map(Expr::from)))?;

    let increase = |(column, count)| (column, Expr::col((TABLE, column)).add(count));
    let mut on_conflict = OnConflict::column("slot");
    on_conflict.values(COUNT_COLUMNS.into_iter().zip(counts).map(increase));
    db.affected_rows(insert.on_conflict(on_conflict)).await.map(drop)
}

/// Returns the sum of the input and output tokens in the rows that match `condition`.
pub(super) async fn tokens<E: Engine>(db: &Db<E>, condition: Expr) -> sqlx::Result<u64> {
    let mut select = Query::select();
    select.expr(sum::<E>(Expr::col("input_tokens").add(Expr::col("output_tokens"))));
    select.from(TABLE).and_where(condition);

    let tokens: Option<i64> = db.column(&select).await?.pop();
    Ok(tokens.unwrap_or_default().unsigned_abs())
}

/// Adds up the rows that match all the `conditions`, for each tenant, user, agent and model.
pub(super) async fn totals<E: Engine>(
    db: &Db<E>,
    conditions: Vec<Expr>,
) -> sqlx::Result<Vec<UsageTotals>> {
    let mut select = Query::select();
    select.columns(GROUP_COLUMNS).from(TABLE).group_by_columns(GROUP_COLUMNS);
    select.order_by_columns(GROUP_COLUMNS.map(|column| (column, Order::Asc)));
    for column in COUNT_COLUMNS {
        select.expr_as(sum::<E>(Expr::col(column)), column);
    }
    for condition in conditions {
        select.and_where(condition);
    }

    let rows: Vec<TotalsRow> = db.rows_as(&select).await?;
    Ok(rows.into_iter().map(TotalsRow::into_totals).collect())
}

/// Matches a tenant's rows. `None` matches the turns that ran in no tenant.
pub(super) fn in_tenant(key: Option<&str>) -> Expr {
    equals_or_is_null("tenant_key", key)
}

/// Matches a user's rows. `None` matches the callers that are not users, but not the erased users.
pub(super) fn by_user(key: Option<&str>) -> Expr {
    match key {
        Some(key) => Expr::col("user_key").eq(key),
        None => Expr::col("user_key").is_null().and(Expr::col("slot").is_not_null()),
    }
}

pub(super) fn since(day: NaiveDate) -> Expr {
    Expr::col("day_start").gte(start_of(day))
}

pub(super) fn until(day: NaiveDate) -> Expr {
    Expr::col("day_start").lte(start_of(day))
}

/// Adds up `value` as a 64-bit integer. Without the cast, the servers would return a decimal.
fn sum<E: Engine>(value: Expr) -> Expr {
    let integer = if E::DIALECT == Dialect::MySql { "SIGNED" } else { "BIGINT" };
    Func::coalesce([value.sum(), Expr::cust("0")]).cast_as(integer)
}

impl TotalsRow {
    fn into_totals(self) -> UsageTotals {
        UsageTotals {
            tenant: self.tenant_key,
            actor: self.user_key,
            agent: self.agent,
            model: self.model,
            replies: self.replies.unsigned_abs(),
            estimated_replies: self.estimated_replies.unsigned_abs(),
            input_tokens: self.input_tokens.unsigned_abs(),
            output_tokens: self.output_tokens.unsigned_abs(),
            cache_read_tokens: self.cache_read_tokens.unsigned_abs(),
            cache_write_tokens: self.cache_write_tokens.unsigned_abs(),
        }
    }
}
