//! The table of jobs. Times are milliseconds since the Unix epoch.

use sea_query::{
    Expr, ExprTrait, LockBehavior, LockType, Order, Query, SelectStatement, UpdateStatement,
};

use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::db::insert_into;
use crate::db::migrations::Migrations;
use crate::db::row::ExactText;
use crate::db::row::Flag;

/// Changes to the jobs table since the first release, whose own migration is the core's version 1.
pub(crate) const MIGRATIONS: Migrations = Migrations::of_feature("jobs", &[]);

const TABLE: &str = "enact_jobs";
const TEXTS: [&str; 8] =
    ["id", "queue", "name", "sealed", "lease", "user_key", "tenant_key", "cause"];
const NUMBERS: [&str; 7] =
    ["queued_at", "due_at", "tried_at", "claims", "failures", "revivals", "dead"];

#[derive(Clone, Debug, Default, sqlx::FromRow)]
pub(crate) struct JobRow {
    pub(crate) id: String,
    pub(crate) queue: String,
    /// Of its action or its agent.
    pub(crate) name: String,
    /// Its caller and its input.
    pub(crate) sealed: String,
    /// Who holds it. A worker that has been replaced can change nothing.
    pub(crate) lease: String,
    #[sqlx(try_from = "ExactText")]
    pub(crate) user_key: Option<String>,
    #[sqlx(try_from = "ExactText")]
    pub(crate) tenant_key: Option<String>,
    /// Of its last failure.
    pub(crate) cause: Option<String>,
    pub(crate) queued_at: i64,
    /// When a worker may take it. While one holds it, that is when its hold lapses.
    pub(crate) due_at: i64,
    /// When it was first taken since its last failure, or 0.
    pub(crate) tried_at: i64,
    /// How often it has been taken.
    pub(crate) claims: i64,
    pub(crate) failures: i64,
    /// How often a person has had it tried again.
    pub(crate) revivals: i64,
    #[sqlx(try_from = "Flag")]
    pub(crate) dead: bool,
}

/// A worker's hold on one job.
#[derive(Clone, Debug)]
pub(crate) struct Lease {
    pub(crate) job: String,
    pub(crate) token: String,
}

pub(crate) async fn insert<E: Engine>(db: &Db<E>, row: JobRow) -> sqlx::Result<()> {
    let required = [row.id, row.queue, row.name, row.sealed, row.lease].map(Expr::from);
    let optional = [row.user_key, row.tenant_key, row.cause].map(Expr::from);
    let numbers = [
        row.queued_at,
        row.due_at,
        row.tried_at,
        row.claims,
        row.failures,
        row.revivals,
        row.dead.into(),
    ];
    let values = required.into_iter().chain(optional).chain(numbers.map(Expr::from));
    let insert = insert_into(TABLE, TEXTS.into_iter().chain(NUMBERS), values)?;
    db.affected_rows(&insert).await.map(drop)
}

/// The jobs that a worker of these queues, or with none named of any, may take now.
pub(crate) fn due(now: i64, queues: &[String]) -> Expr {
    let due = Expr::col("dead").eq(0_i64).and(Expr::col("due_at").lte(now));
    if queues.is_empty() { due } else { due.and(Expr::col("queue").is_in(queues)) }
}

pub(crate) fn owned_by(user_key: String) -> Expr {
    Expr::col("user_key").eq(user_key)
}

pub(crate) async fn exists<E: Engine>(db: &Db<E>, which: Expr) -> sqlx::Result<bool> {
    Ok(db.row(Query::select().column("id").from(TABLE).and_where(which).limit(1)).await?.is_some())
}

/// Takes the `limit` jobs that have waited longest, and gives them as they are now. `db` holds a
/// transaction.
pub(crate) async fn claim<E: Engine>(
    db: &Db<E>,
    which: Expr,
    limit: usize,
    token: &str,
    [now, until]: [i64; 2],
) -> sqlx::Result<Vec<JobRow>> {
    let mut rows: Vec<JobRow> =
        db.rows_as(longest_waiting(&mut all_columns(), which, limit)).await?;
    if !rows.is_empty() {
        db.affected_rows(&claiming(with_ids(rows.iter().map(|row| &row.id)), token, [now, until]))
            .await?;
    }
    for row in &mut rows {
        row.tried_at = if row.tried_at == 0 { now } else { row.tried_at };
        (row.lease, row.due_at, row.claims) = (token.to_owned(), until, row.claims + 1);
    }
    Ok(rows)
}

fn longest_waiting(select: &mut SelectStatement, which: Expr, limit: usize) -> &SelectStatement {
    select.and_where(which).order_by("due_at", Order::Asc).limit(limit as u64);
    select.lock_with_behavior(LockType::Update, LockBehavior::SkipLocked)
}

fn claiming(which: Expr, token: &str, [now, until]: [i64; 2]) -> UpdateStatement {
    let first_try = Expr::case(Expr::col("tried_at").eq(0_i64), now).finally(Expr::col("tried_at"));
    let mut update = Query::update();
    update.table(TABLE).value("lease", token).value("due_at", until).value("tried_at", first_try);
    update.value("claims", Expr::col("claims").add(1_i64)).and_where(which);
    update
}

/// The table as an outbox. A job that has been offered belongs to the first worker that asks for it.
#[cfg(feature = "apalis")]
pub(crate) mod outbox {
    use super::*;

    const OFFERED: &str = "offered";

    /// Like [`claim`], for no worker in particular. It gives the ids.
    pub(crate) async fn offer<E: Engine>(
        db: &Db<E>,
        which: Expr,
        limit: usize,
        until: i64,
    ) -> sqlx::Result<Vec<String>> {
        let mut select = Query::select();
        select.column("id").from(TABLE);
        let ids: Vec<String> = db.column(longest_waiting(&mut select, which, limit)).await?;

        let mut update = Query::update();
        update.table(TABLE).value("lease", OFFERED).value("due_at", until);
        db.affected_rows(update.and_where(with_ids(&ids))).await.map(|_| ids)
    }

    /// How many of these queues' offers stand, of those that end by `until`.
    pub(crate) async fn standing<E: Engine>(
        db: &Db<E>,
        queues: &[String],
        [now, until]: [i64; 2],
    ) -> sqlx::Result<usize> {
        let which =
            due(until, queues).and(Expr::col("due_at").gt(now)).and(Expr::col("lease").eq(OFFERED));
        let mut select = Query::select();
        select.expr(Expr::col("id").count()).from(TABLE).and_where(which);
        let (count,): (i64,) = db.row_as(&select).await?.ok_or(sqlx::Error::RowNotFound)?;
        Ok(count.unsigned_abs() as usize)
    }

    /// Takes a job, unless another worker has.
    pub(crate) async fn accept<E: Engine>(
        db: &Db<E>,
        lease: &Lease,
        times: [i64; 2],
    ) -> sqlx::Result<Option<JobRow>> {
        let offer = Lease { job: lease.job.clone(), token: OFFERED.to_owned() };
        db.affected_rows(&claiming(offer.condition(), &lease.token, times)).await?;
        db.row_as(all_columns().and_where(lease.condition())).await
    }
}

/// Extends these leases. `db` holds a transaction.
///
/// It passes over a row that its job's own transaction has [locked](lock_under_snapshot_isolation).
pub(crate) async fn renew<E: Engine>(db: &Db<E>, leases: &[Lease], until: i64) -> sqlx::Result<()> {
    let Some(held) = leases.iter().map(Lease::condition).reduce(Expr::or) else { return Ok(()) };
    let mut unlocked = Query::select();
    unlocked.column("id").from(TABLE).and_where(held);
    unlocked.lock_with_behavior(LockType::Update, LockBehavior::SkipLocked);
    let ids: Vec<String> = db.column(&unlocked).await?;

    let mut update = Query::update();
    db.affected_rows(update.table(TABLE).value("due_at", until).and_where(with_ids(ids)))
        .await
        .map(drop)
}

/// Prepares a job's transaction to [`finish`] the job.
///
/// Under snapshot isolation, a transaction cannot delete a row that a renewal has changed since it
/// began. So there it locks the row at once. Renewals and other workers then skip the row, and the
/// lock keeps the job in place of the lease.
pub(crate) async fn lock_under_snapshot_isolation<E: Engine>(
    db: &Db<E>,
    lease: &Lease,
) -> sqlx::Result<()> {
    let Some(detect) = E::DETECT_SNAPSHOT_ISOLATION else { return Ok(()) };
    if db.unguarded_rows(detect).await?.is_empty() {
        return Ok(());
    }
    let mut select = Query::select();
    select.column("id").from(TABLE).and_where(lease.condition()).lock(LockType::Update);
    db.row(&select).await.map(drop)
}

/// Deletes a job that has ended, and says whether this lease still had it.
pub(crate) async fn finish<E: Engine>(db: &Db<E>, lease: &Lease) -> sqlx::Result<bool> {
    Ok(delete(db, lease.condition()).await? == 1)
}

/// Gives a job back, to wait or to stay dead as `row` says.
pub(crate) async fn put_back<E: Engine>(db: &Db<E>, row: &JobRow) -> sqlx::Result<()> {
    let mut update = Query::update();
    update
        .table(TABLE)
        .and_where(row.lease().condition())
        .value("lease", "")
        .value("cause", row.cause.clone());
    let numbers = [
        ("due_at", row.due_at),
        ("tried_at", row.tried_at),
        ("claims", row.claims),
        ("failures", row.failures),
        ("dead", row.dead.into()),
    ];
    db.affected_rows(update.values(numbers.map(|(name, number)| (name, number.into()))))
        .await
        .map(drop)
}

/// Gives a dead job a fresh start, and says whether there was one.
pub(crate) async fn revive<E: Engine>(db: &Db<E>, id: &str, now: i64) -> sqlx::Result<bool> {
    let mut update = Query::update();
    update
        .table(TABLE)
        .values(["dead", "tried_at", "claims", "failures"].map(|name| (name, 0_i64.into())));
    update.value("due_at", now).value("revivals", Expr::col("revivals").add(1_i64));
    Ok(db
        .affected_rows(update.and_where(with_ids([id])).and_where(Expr::col("dead").eq(1_i64)))
        .await?
        == 1)
}

/// Up to `limit` jobs: the dead ones, and then the others as they are due.
pub(crate) async fn list<E: Engine>(db: &Db<E>, limit: u32) -> sqlx::Result<Vec<JobRow>> {
    db.rows_as(
        all_columns()
            .order_by("dead", Order::Desc)
            .order_by("due_at", Order::Asc)
            .limit(limit.into()),
    )
    .await
}

/// Up to `limit` of the matching jobs whose ids come after `id`, in the order of their ids.
pub(crate) async fn page_after<E: Engine>(
    db: &Db<E>,
    which: Expr,
    id: &str,
    limit: u32,
) -> sqlx::Result<Vec<JobRow>> {
    let mut select = all_columns();
    select.and_where(which).and_where(Expr::col("id").gt(id));
    db.rows_as(select.order_by("id", Order::Asc).limit(limit.into())).await
}

/// Makes the matching job nobody's, and says whether there was one. `sealed` is its new content, which
/// must not name the person either.
pub(crate) async fn disown<E: Engine>(db: &Db<E>, which: Expr, sealed: &str) -> sqlx::Result<bool> {
    Ok(db.affected_rows(disowning(sealed).and_where(which)).await? == 1)
}

/// Like [`disown`], and in the same statement takes the job from any worker and keeps it as dead.
pub(crate) async fn disown_as_dead<E: Engine>(
    db: &Db<E>,
    which: Expr,
    sealed: &str,
    cause: &str,
    now: i64,
) -> sqlx::Result<()> {
    let mut update = disowning(sealed);
    update.value("lease", "").value("dead", 1_i64).value("cause", cause).value("due_at", now);
    db.affected_rows(update.and_where(which)).await.map(drop)
}

fn disowning(sealed: &str) -> UpdateStatement {
    let mut update = Query::update();
    update.table(TABLE).value("sealed", sealed).value("user_key", None::<String>);
    update
}

pub(crate) fn never_tried() -> Expr {
    Expr::col("claims").eq(0_i64)
}

pub(crate) async fn delete<E: Engine>(db: &Db<E>, which: Expr) -> sqlx::Result<u64> {
    db.affected_rows(Query::delete().from_table(TABLE).and_where(which)).await
}

pub(crate) fn with_ids(ids: impl IntoIterator<Item = impl Into<String>>) -> Expr {
    Expr::col("id").is_in(ids.into_iter().map(Into::<String>::into))
}

pub(crate) fn dead_since(time: i64) -> Expr {
    Expr::col("dead").eq(1_i64).and(Expr::col("due_at").lt(time))
}

impl JobRow {
    pub(crate) fn lease(&self) -> Lease {
        Lease { job: self.id.clone(), token: self.lease.clone() }
    }
}

impl Lease {
    fn condition(&self) -> Expr {
        Expr::col("id").eq(&self.job).and(Expr::col("lease").eq(&self.token))
    }
}

fn all_columns() -> SelectStatement {
    Query::select().columns(TEXTS).columns(NUMBERS).from(TABLE).take()
}
