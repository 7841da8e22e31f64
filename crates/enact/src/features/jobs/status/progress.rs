//! The `enact_job_progress` table, through which a running job and its user reach each other.
//!
//! The job's own transaction may be open for minutes, so these statements use the
//! [side pool](PoolKind::Side). On SQLite, that puts the table in a second file.

use enact_guard::Dialect;
use sea_query::{Expr, ExprTrait, OnConflict, Order, Query};
use sqlx::Executor;

use crate::base::error::{Error, Result};
use crate::base::task::spawn;
use crate::core::app::App;
use crate::core::progress::Progress;
use crate::core::runtime::Runtime;
use crate::db::database::PoolKind;
use crate::db::engine::{Driver, Statement};
use crate::db::handle::Db;
use crate::db::row::Flag;
use crate::db::transaction::Transaction;
use crate::db::{Access, insert_into};
use crate::features::jobs::extension::QueueState;
use crate::features::jobs::migrations::CREATE_SQLITE_PROGRESS_TABLE;
use crate::features::jobs::store as job_store;

const TABLE: &str = "enact_job_progress";

/// How many rows `prune` looks at in one query.
const PRUNE_BATCH: u64 = 1000;

/// One row of the table. A job has a row only once it has reported progress or been cancelled.
#[derive(Default, sqlx::FromRow)]
pub(super) struct ProgressRow {
    done: Option<i64>,
    total: Option<i64>,
    #[sqlx(try_from = "Flag")]
    pub(super) is_cancelled: bool,
}

impl ProgressRow {
    pub(super) fn progress(&self) -> Option<Progress> {
        Some(Progress { done: self.done?.unsigned_abs(), total: self.total?.unsigned_abs() })
    }
}

/// Reads a job's row. A worker passes [`Access::Write`], which on a server takes a connection that the
/// running jobs cannot have used up.
pub(super) async fn read<A: App>(
    runtime: &Runtime<A>,
    id: &str,
    access: Access,
) -> Result<ProgressRow> {
    let mut select = Query::select();
    select.columns(["done", "total", "is_cancelled"]).from(TABLE).and_where(Expr::col("id").eq(id));

    let row = on_side_pool(runtime, access, async move |db| db.row_as(&select).await).await?;
    Ok(row.unwrap_or_default())
}

pub(super) async fn write<A: App>(
    runtime: &Runtime<A>,
    id: &str,
    progress: Progress,
) -> Result<()> {
    let numbers = [progress.done, progress.total];
    let numbers = numbers.map(|number| Some(i64::try_from(number).unwrap_or(i64::MAX)));
    upsert(runtime, id, numbers, false).await
}

pub(super) async fn request_cancellation<A: App>(runtime: &Runtime<A>, id: &str) -> Result<()> {
    upsert(runtime, id, [None, None], true).await
}

/// Inserts a job's row. If there is one, this changes either its cancellation or its progress.
async fn upsert<A: App>(
    runtime: &Runtime<A>,
    id: &str,
    [done, total]: [Option<i64>; 2],
    is_cancelled: bool,
) -> Result<()> {
    let values = [id.into(), done.into(), total.into(), i64::from(is_cancelled).into()];
    let mut insert = insert_into(TABLE, ["id", "done", "total", "is_cancelled"], values)?;

    let changed: &[&str] = if is_cancelled { &["is_cancelled"] } else { &["done", "total"] };
    insert.on_conflict(OnConflict::column("id").update_columns(changed.iter().copied()).to_owned());

    on_side_pool(runtime, Access::Write, async move |db| db.affected_rows(&insert).await.map(drop))
        .await
}

pub(super) async fn delete<A: App>(runtime: &Runtime<A>, ids: Vec<String>) -> Result<()> {
    let mut delete = Query::delete();
    delete.from_table(TABLE).and_where(Expr::col("id").is_in(ids));

    on_side_pool(runtime, Access::Write, async move |db| db.affected_rows(&delete).await.map(drop))
        .await
}

/// Deletes the rows of jobs that no longer exist. A worker that dies can leave such a row.
pub(super) async fn prune<A: App>(runtime: &Runtime<A>) -> Result<()> {
    let reader = Db::autocommit(&runtime.database, Access::Read);
    let mut after = String::new();
    loop {
        let mut select = Query::select();
        select.column("id").from(TABLE).and_where(Expr::col("id").gt(&after));
        select.order_by("id", Order::Asc).limit(PRUNE_BATCH);

        let mut ids: Vec<String> =
            on_side_pool(runtime, Access::Read, async move |db| db.column(&select).await).await?;
        let Some(last) = ids.last() else { return Ok(()) };
        after.clone_from(last);

        let existing = job_store::existing(&reader, &ids).await?;
        ids.retain(|id| !existing.contains(id));
        delete(runtime, ids).await?;
    }
}

/// Runs `work` in a transaction on the side pool, after creating SQLite's table if this node has not
/// yet done so.
async fn on_side_pool<A: App, T: Send + 'static, F>(
    runtime: &Runtime<A>,
    access: Access,
    work: impl FnOnce(Db<A::Db>) -> F + Send + 'static,
) -> Result<T>
where
    F: Future<Output = sqlx::Result<T>> + Send,
{
    if <A::Db as Driver>::DIALECT == Dialect::Sqlite {
        let create_table = async |db: Db<A::Db>| {
            (&db).execute(Statement::<A::Db>::plain(CREATE_SQLITE_PROGRESS_TABLE)).await.map(drop)
        };
        let is_created = &QueueState::of(runtime).has_progress_table;
        is_created.get_or_try_init(|| in_own_task(runtime, Access::Write, create_table)).await?;
    }

    in_own_task(runtime, access, work).await
}

/// Runs `work` in a task of its own, where it cannot join the transaction of a surrounding call.
async fn in_own_task<A: App, T: Send + 'static, F>(
    runtime: &Runtime<A>,
    access: Access,
    work: impl FnOnce(Db<A::Db>) -> F + Send + 'static,
) -> Result<T>
where
    F: Future<Output = sqlx::Result<T>> + Send,
{
    let transaction = Transaction::on_pool(&runtime.database, access, PoolKind::Side);
    let task = spawn(async move {
        let outcome = work(transaction.db()).await.map_err(Error::from);
        transaction.commit_or_roll_back(outcome).await
    });
    task.await?
}
