//! The SQL for the two tables of the history.
//!
//! Triggers write one row of `enact_changes` for each row that a call changes. The call itself writes
//! one row of `enact_change_sets`, which links those changes to its journal entry.

use std::sync::Arc;

use enact_guard::Dialect;
use sea_query::{Expr, ExprTrait, Func, LockType, Order, Query, SelectStatement, Value};
use sqlx::{AssertSqlSafe, Executor};

use crate::core::change_log::{EntryOfCall, RecordedCall, ToolCallId};
use crate::db::engine::{Engine, Statement, not_null};
use crate::db::equals_or_is_null;
use crate::db::handle::Db;
use crate::db::migrations::{Migration, Migrations};
use crate::db::row::{ExactText, Flag};
use crate::db::statement_memo::StatementMemo;

const SETS: &str = "enact_change_sets";
const CHANGES: &str = "enact_changes";

/// The columns of a change set that its call fills in, apart from the id of its journal entry.
const SET_COLUMNS: [&str; 8] =
    ["id", "at", "user_key", "tenant_key", "turn", "tool_call", "action", "side_effects"];

pub(super) const MIGRATIONS: Migrations = Migrations::of_feature(
    "history",
    &[Migration {
        sqlite: include_str!("migrations/1.sqlite.sql"),
        postgres: include_str!("migrations/1.postgres.sql"),
        mysql: include_str!("migrations/1.mysql.sql"),
        oldest_compatible: 1,
    }],
);

/// The columns of `enact_change_sets` that undo reads.
#[derive(sqlx::FromRow)]
pub(super) struct SetRow {
    pub(super) entry_id: i64,
    pub(super) id: String,
    pub(super) action: String,
    /// The JSON of the call's `SideEffects`.
    pub(super) side_effects: String,
    #[sqlx(try_from = "Flag")]
    pub(super) is_undone: bool,
}

/// One row of `enact_changes`, with the id of its journal entry.
#[derive(sqlx::FromRow)]
pub(super) struct ChangeRow {
    pub(super) id: i64,
    pub(super) entry_id: i64,
    pub(super) table_name: String,
    #[sqlx(try_from = "ExactText")]
    pub(super) row_key: String,
    #[sqlx(try_from = "ExactText")]
    pub(super) before_row: Option<String>,
    #[sqlx(try_from = "ExactText")]
    pub(super) after_row: Option<String>,
    #[sqlx(try_from = "Flag")]
    pub(super) is_lossy: bool,
    #[sqlx(try_from = "Flag")]
    pub(super) is_undone: bool,
}

/// One row of `enact_changes`, without the images of the row.
#[derive(sqlx::FromRow)]
pub(super) struct ChangeOutline {
    pub(super) table_name: String,
    #[sqlx(try_from = "ExactText")]
    pub(super) row_key: String,
    /// The length of the image before the change. This is `None` for an insert.
    pub(super) before_length: Option<i64>,
    /// The length of the image after the change. This is `None` for a delete.
    pub(super) after_length: Option<i64>,
}

/// Stores change sets, and remembers the SQL for doing so.
#[derive(Default)]
pub(super) struct SetWriter {
    /// The whole SQL, by the text of the journal's statement that it starts with. That text is empty if
    /// the entry has already been written, and it also determines whether the entry's id is known.
    statements: StatementMemo<Arc<str>>,
}

impl SetWriter {
    /// Stores a change set, and its call's journal entry if that is pending. `side_effects` is JSON.
    pub(super) async fn insert<E: Engine>(
        &self,
        db: &Db<E>,
        call: RecordedCall,
        entry: EntryOfCall,
        now: i64,
        side_effects: String,
    ) -> sqlx::Result<()> {
        // MySQL cannot write to two tables in one round trip.
        let (entry_sql, mut values, entry_id) = match entry {
            EntryOfCall::Pending(write) if E::DIALECT != Dialect::MySql => {
                (write.sql, write.values, write.id)
            }
            entry => ("", Vec::new(), Some(entry.write(db).await?)),
        };

        let sql = self.statements.get_or_insert_with(entry_sql, || {
            insert_set_sql(E::DIALECT, entry_sql, values.len(), entry_id.is_some()).into()
        });

        let (turn, tool_call) = call.tool_call.map(|id| (id.turn, id.call)).unzip();
        let own_values: [Value; SET_COLUMNS.len()] = [
            call.set.id.to_string().into(),
            now.into(),
            call.user_key.into(),
            call.set.tenant_key.as_deref().map(str::to_owned).into(),
            turn.into(),
            tool_call.into(),
            call.action.into(),
            side_effects.into(),
        ];
        values.extend(entry_id.map(Value::from).into_iter().chain(own_values));
        db.execute(Statement::with_values(AssertSqlSafe(sql), values)).await.map(drop)
    }
}

/// Returns the SQL that runs `entry_sql`, which can be empty, and then inserts a change set.
///
/// The first `entry_values` parameters are those of `entry_sql`. The entry's id follows if it is known,
/// and otherwise `entry_sql` inserts the entry. The last parameters are for [`SET_COLUMNS`].
fn insert_set_sql(
    dialect: Dialect,
    entry_sql: &str,
    entry_values: usize,
    is_id_known: bool,
) -> String {
    let count = usize::from(is_id_known) + SET_COLUMNS.len();
    let placeholders = (1..=count).map(|number| match dialect {
        Dialect::Postgres => format!("${}", entry_values + number),
        _ => "?".to_owned(),
    });
    let values = placeholders.collect::<Vec<_>>().join(", ");

    // The zero at the end is for `is_undone`.
    let row = match dialect {
        _ if is_id_known => format!("VALUES ({values}, 0)"),
        Dialect::Postgres => format!("SELECT id, {values}, 0 FROM entry"),
        _ => format!("VALUES (last_insert_rowid(), {values}, 0)"),
    };
    let columns = SET_COLUMNS.join(", ");
    let insert = format!("INSERT INTO {SETS} (entry_id, {columns}, is_undone) {row}");

    match dialect {
        _ if entry_sql.is_empty() => insert,
        Dialect::Postgres => format!("WITH entry AS ({entry_sql}) {insert}"),
        _ => format!("{entry_sql}; {insert}"),
    }
}

/// Locks the first `limit` change sets that match `condition`, and returns them, oldest first.
pub(super) async fn lock_sets<E: Engine>(
    db: &Db<E>,
    condition: Expr,
    limit: usize,
) -> sqlx::Result<Vec<SetRow>> {
    let mut select = Query::select();
    select.columns(["entry_id", "id", "action", "side_effects", "is_undone"]).from(SETS);
    select.and_where(condition).order_by("entry_id", Order::Asc).limit(limit as u64);
    db.rows_as(select.lock(LockType::Update)).await
}

pub(super) async fn mark_as_undone<E: Engine>(db: &Db<E>, entries: Vec<i64>) -> sqlx::Result<()> {
    let mut update = Query::update();
    update.table(SETS).value("is_undone", 1_i64).and_where(of_entries(entries));
    db.affected_rows(&update).await.map(drop)
}

/// Returns the id of the journal entry of an agent's tool call.
pub(super) async fn entry_of<E: Engine>(db: &Db<E>, id: &ToolCallId) -> sqlx::Result<Option<i64>> {
    let mut select = Query::select();
    select.column("entry_id").from(SETS).and_where(of_turn(&id.turn));
    select.and_where(Expr::col("tool_call").eq(&id.call));

    // A nested call that has a change set of its own has no id, and so does not match.
    Ok(db.column(select.limit(1)).await?.pop())
}

/// Returns the first `limit` changes that match `condition`, which can refer to both tables.
pub(super) async fn changes<E: Engine>(
    db: &Db<E>,
    condition: Expr,
    order: Order,
    limit: u32,
) -> sqlx::Result<Vec<ChangeRow>> {
    let mut select = changes_with_sets(condition);
    select.column((CHANGES, "id")).columns(["entry_id", "is_undone"]);
    select.columns(["table_name", "row_key", "before_row", "after_row", "is_lossy"]);
    db.rows_as(select.order_by((CHANGES, "id"), order).limit(limit.into())).await
}

/// Returns the id of the latest change that matches `condition`, which can refer to both tables.
pub(super) async fn latest_change<E: Engine>(db: &Db<E>, condition: Expr) -> sqlx::Result<i64> {
    latest_id(db, changes_with_sets(condition)).await
}

/// Returns the id of the latest change in a change set that has not been stored yet.
pub(super) async fn latest_in_set<E: Engine>(db: &Db<E>, set: String) -> sqlx::Result<i64> {
    latest_id(db, Query::select().from(CHANGES).and_where(in_sets([set])).take()).await
}

/// Returns the first `limit` changes that match `condition`, oldest first.
pub(super) async fn outlines<E: Engine>(
    db: &Db<E>,
    condition: Expr,
    limit: u32,
) -> sqlx::Result<Vec<ChangeOutline>> {
    // PostgreSQL's `length` returns a 32-bit integer, which adding a 64-bit zero widens.
    let length = |column| Func::cust("octet_length").arg(Expr::col(column)).add(0_i64);

    let mut select = Query::select();
    select.columns(["table_name", "row_key"]).from(CHANGES).and_where(condition);
    select.expr_as(length("before_row"), "before_length");
    select.expr_as(length("after_row"), "after_length");
    db.rows_as(select.order_by("id", Order::Asc).limit(limit.into())).await
}

/// Returns the journal id and the own id of up to `limit` change sets that match `condition`, and
/// whose journal id is above `after`.
pub(super) async fn set_ids<E: Engine>(
    db: &Db<E>,
    condition: Expr,
    after: i64,
    limit: u64,
) -> sqlx::Result<Vec<(i64, String)>> {
    let mut select = Query::select();
    select.columns(["entry_id", "id"]).from(SETS).and_where(condition);
    select.and_where(Expr::col("entry_id").gt(after)).order_by("entry_id", Order::Asc);
    db.rows_as(select.limit(limit)).await
}

/// Deletes change sets with their changes, and returns the number of changes.
pub(super) async fn delete_sets<E: Engine>(db: &Db<E>, ids: Vec<String>) -> sqlx::Result<u64> {
    let sets = Query::delete().from_table(SETS).and_where(Expr::col("id").is_in(&ids)).to_owned();
    db.affected_rows(&sets).await?;
    db.affected_rows(Query::delete().from_table(CHANGES).and_where(in_sets(ids))).await
}

pub(super) fn in_sets(ids: impl IntoIterator<Item = String>) -> Expr {
    Expr::col("change_set").is_in(ids)
}

pub(super) fn of_entries(ids: impl IntoIterator<Item = i64>) -> Expr {
    Expr::col("entry_id").is_in(ids)
}

pub(super) fn of_turn(turn: &str) -> Expr {
    Expr::col("turn").eq(turn)
}

/// Matches the change sets of a tenant, or those that belong to no tenant.
pub(super) fn in_tenant(key: Option<String>) -> Expr {
    equals_or_is_null("tenant_key", key.as_deref())
}

/// Matches the change sets of a user, or those that have no user.
pub(super) fn by_user(key: Option<String>) -> Expr {
    equals_or_is_null("user_key", key.as_deref())
}

/// Matches the changes to one row, whose key can be written in any of these ways.
pub(super) fn to_row(table: &str, spellings: Vec<String>) -> Expr {
    Expr::col("table_name").eq(table).and(Expr::col("row_key").is_in(spellings))
}

pub(super) fn is_an_insert() -> Expr {
    Expr::col("before_row").is_null()
}

pub(super) fn change_id() -> Expr {
    Expr::col((CHANGES, "id"))
}

pub(super) fn older_than(time: i64) -> Expr {
    Expr::col("at").lt(time)
}

/// Matches the change sets whose journal entries have been deleted.
pub(super) fn without_an_entry() -> Expr {
    let is_its_entry = Expr::col(("enact_journal", "id")).equals((SETS, "entry_id"));
    Expr::not_exists(
        Query::select().column("id").from("enact_journal").and_where(is_its_entry).take(),
    )
}

fn changes_with_sets(condition: Expr) -> SelectStatement {
    let is_its_set = Expr::col((SETS, "id")).equals((CHANGES, "change_set"));
    Query::select().from(CHANGES).inner_join(SETS, is_its_set).and_where(condition).take()
}

async fn latest_id<E: Engine>(db: &Db<E>, mut select: SelectStatement) -> sqlx::Result<i64> {
    select.expr(change_id()).order_by((CHANGES, "id"), Order::Desc).limit(1);
    db.row(&select).await?.map_or(Ok(0), |row| not_null(E::integer(&row, 0)))
}
