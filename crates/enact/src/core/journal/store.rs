//! The journal's table. Times are milliseconds since the Unix epoch.

use sea_query::{Expr, ExprTrait, Order, Query, Value};
use sqlx::Executor;

use crate::db::cached_statement::CachedStatement;
use crate::db::engine::{Engine, present};
use crate::db::handle::Db;
use crate::db::insert_into;
use crate::db::lock::LockId;
use crate::db::row::ExactText;
use crate::db::row::Flag;

const TABLE: &str = "enact_journal";
const COLUMNS: [&str; 17] = [
    "at",
    "status",
    "action",
    "effect",
    "surface",
    "model_driven",
    "user_key",
    "tenant_key",
    "credential_id",
    "request_id",
    "operation_id",
    "records",
    "touches",
    "key_hash",
    "sealed",
    "held_until",
    "confirmed",
];

#[derive(Clone, Default, sqlx::FromRow)]
pub(crate) struct JournalRow {
    pub(crate) at: i64,
    pub(crate) status: String,
    pub(crate) action: String,
    pub(crate) effect: String,
    pub(crate) surface: String,
    #[sqlx(try_from = "Flag")]
    pub(crate) model_driven: bool,
    #[sqlx(try_from = "Flag")]
    pub(crate) confirmed: bool,
    #[sqlx(try_from = "ExactText")]
    pub(crate) user_key: Option<String>,
    #[sqlx(try_from = "ExactText")]
    pub(crate) tenant_key: Option<String>,
    pub(crate) credential_id: Option<String>,
    pub(crate) request_id: String,
    pub(crate) operation_id: Option<String>,
    /// A JSON object with a list of keys for each table.
    pub(crate) records: String,
    /// A JSON list.
    pub(crate) touches: String,
    /// Of the idempotency key and its scope. It is unique, which is what makes a call run once.
    pub(crate) key_hash: Option<String>,
    /// The digest of that key's input, and its reply.
    pub(crate) sealed: Option<String>,
    /// Until when a call that holds no transaction is known to be running.
    pub(crate) held_until: Option<i64>,
}

/// The little of a row that the change feed reads.
#[derive(sqlx::FromRow)]
pub(crate) struct InvalidationRow {
    pub(crate) id: i64,
    pub(crate) status: String,
    #[sqlx(try_from = "ExactText")]
    pub(crate) user_key: Option<String>,
    #[sqlx(try_from = "ExactText")]
    pub(crate) tenant_key: Option<String>,
    pub(crate) touches: String,
}

/// What can change in a row.
pub(crate) enum Change {
    Status(&'static str),
    Sealed(String),
    HeldUntil(i64),
    ReleaseKey,
}

/// The rows that meet all of these.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub(crate) tenant_keys: Vec<String>,
    pub(crate) user_keys: Vec<String>,
    pub(crate) after: Option<i64>,
    pub(crate) before: Option<i64>,
}

pub(crate) async fn insert<E: Engine>(db: &Db<E>, row: JournalRow) -> sqlx::Result<i64> {
    static INSERT: CachedStatement = CachedStatement::new();
    let insert = INSERT.with(values_of(row), |values| {
        let mut insert = insert_into(TABLE, COLUMNS, values.map(Expr::from))?;
        insert.returning_col("id");
        Ok(insert)
    });
    db.inserted_id(insert?).await
}

/// For PostgreSQL: takes a named lock and inserts the row in one round trip. If another transaction
/// has the lock, this inserts nothing and gives `None`.
pub(crate) async fn insert_unless_locked<E: Engine>(
    db: &Db<E>,
    row: JournalRow,
    lock: LockId,
) -> sqlx::Result<Option<i64>> {
    static INSERT: CachedStatement = CachedStatement::new();
    let mut row = values_of(row).into_iter();
    let values: [Value; COLUMNS.len() + 1] =
        std::array::from_fn(|_| row.next().unwrap_or(lock.0.into()));
    let insert = INSERT.with(values, |[row @ .., lock]| {
        let is_free = Expr::cust_with_values("pg_try_advisory_xact_lock($1)", [lock]);
        let select = Query::select().exprs(row).and_where(is_free).take();
        let mut insert = Query::insert();
        insert.into_table(TABLE).columns(COLUMNS).returning_col("id");
        insert.select_from(select).map_err(|error| sqlx::Error::Encode(error.into()))?;
        Ok(insert)
    });
    db.fetch_optional(insert?).await?.map(|row| present(E::integer(&row, 0))).transpose()
}

fn values_of(row: JournalRow) -> [Value; COLUMNS.len()] {
    [
        row.at.into(),
        row.status.into(),
        row.action.into(),
        row.effect.into(),
        row.surface.into(),
        i64::from(row.model_driven).into(),
        row.user_key.into(),
        row.tenant_key.into(),
        row.credential_id.into(),
        row.request_id.into(),
        row.operation_id.into(),
        row.records.into(),
        row.touches.into(),
        row.key_hash.into(),
        row.sealed.into(),
        row.held_until.into(),
        i64::from(row.confirmed).into(),
    ]
}

/// Gives a keyed call's row what only the call's end can tell.
pub(crate) async fn complete<E: Engine>(
    db: &Db<E>,
    id: i64,
    records: String,
    confirmed: bool,
    sealed: String,
) -> sqlx::Result<()> {
    static UPDATE: CachedStatement = CachedStatement::new();
    let values = [records.into(), i64::from(confirmed).into(), sealed.into(), id.into()];
    let update = UPDATE.with(values, |[records, confirmed, sealed, id]| {
        let mut update = Query::update();
        update.table(TABLE).value("records", records).value("confirmed", confirmed);
        update.value("sealed", sealed).and_where(Expr::col("id").is_in([id]));
        Ok(update)
    });
    db.execute(update?).await.map(drop)
}

/// Changes the rows that meet a condition, and counts them.
pub(crate) async fn update<E: Engine>(
    db: &Db<E>,
    which: Expr,
    changes: Vec<Change>,
) -> sqlx::Result<u64> {
    let mut update = Query::update();
    update.table(TABLE).and_where(which);
    for change in changes {
        let null = || Value::String(None);
        match change {
            Change::Status(status) => update.value("status", status),
            Change::Sealed(sealed) => update.value("sealed", sealed),
            Change::HeldUntil(time) => update.value("held_until", time),
            Change::ReleaseKey => update.value("key_hash", null()).value("sealed", null()),
        };
    }
    db.affected_rows(&update).await
}

pub(crate) async fn delete<E: Engine>(db: &Db<E>, ids: Vec<i64>) -> sqlx::Result<u64> {
    db.affected_rows(Query::delete().from_table(TABLE).and_where(with_ids(ids))).await
}

/// The first `limit` rows in this order that meet a condition, each with its id.
pub(crate) async fn select<E: Engine>(
    db: &Db<E>,
    which: Expr,
    order: Order,
    limit: u32,
) -> sqlx::Result<Vec<(i64, JournalRow)>> {
    let mut select = Query::select();
    select.columns(COLUMNS).column("id").from(TABLE).and_where(which);
    let rows = db.rows(select.order_by("id", order).limit(limit.into())).await?;
    rows.iter().map(|row| Ok((present(E::integer(row, COLUMNS.len()))?, E::decode(row)?))).collect()
}

/// Like [`select`], for the change feed.
pub(crate) async fn touches<E: Engine>(
    db: &Db<E>,
    which: Expr,
    order: Order,
    limit: u32,
) -> sqlx::Result<Vec<InvalidationRow>> {
    let mut select = Query::select();
    select
        .columns(["id", "status", "user_key", "tenant_key", "touches"])
        .from(TABLE)
        .and_where(which);
    db.rows_as(select.order_by("id", order).limit(limit.into())).await
}

/// The open transactions that may yet commit a row, or `None` if the engine cannot tell.
pub(crate) async fn open_writers<E: Engine>(db: &Db<E>) -> sqlx::Result<Option<Vec<String>>> {
    let Some(sql) = E::LIST_JOURNAL_WRITERS else { return Ok(None) };
    let rows = db.unguarded_rows(sql).await?;
    rows.iter().map(|row| present(E::text(row, 0))).collect::<Result<_, _>>().map(Some)
}

/// The ids of the first `limit` rows after the id `after` that meet a condition.
pub(crate) async fn ids<E: Engine>(
    db: &Db<E>,
    which: Expr,
    after: i64,
    limit: u32,
) -> sqlx::Result<Vec<i64>> {
    let mut select = Query::select();
    select.column("id").from(TABLE).and_where(which).and_where(Expr::col("id").gt(after));
    db.column(select.order_by("id", Order::Asc).limit(limit.into())).await
}

pub(crate) fn with_ids(ids: impl IntoIterator<Item = i64>) -> Expr {
    Expr::col("id").is_in(ids)
}

pub(crate) fn with_key(key_hash: &str) -> Expr {
    Expr::col("key_hash").eq(key_hash)
}

/// The row `id`, unless its key, its status or its hold has changed since it was read.
pub(crate) fn unchanged(id: i64, row: &JournalRow) -> Expr {
    let same = with_ids([id]).and(Expr::col("key_hash").is_not_null());
    let same = same.and(Expr::col("status").eq(&row.status));
    row.held_until.into_iter().fold(same, |same, time| same.and(Expr::col("held_until").eq(time)))
}

/// Rows from before `time` that still hold a reply, or that hold none.
pub(crate) fn older_than(time: i64, holding_a_reply: bool) -> Expr {
    let sealed = Expr::col("sealed");
    Expr::col("at").lt(time).and(if holding_a_reply {
        sealed.is_not_null()
    } else {
        sealed.is_null()
    })
}

impl Selection {
    pub(crate) fn condition(self) -> Expr {
        (self.tenant_keys.into_iter().map(|key| Expr::col("tenant_key").eq(key)))
            .chain(self.user_keys.into_iter().map(|key| Expr::col("user_key").eq(key)))
            .chain(self.before.map(|id| Expr::col("id").lt(id)))
            .fold(Expr::col("id").gt(self.after.unwrap_or(0)), Expr::and)
    }
}
