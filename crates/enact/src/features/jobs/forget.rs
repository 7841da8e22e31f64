//! What becomes of a person's jobs when that person is erased.

use sea_query::ExprTrait;

use super::store::{self, JobRow, never_tried, with_ids};
use super::stored_job::StoredJob;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::runtime::Runtime;
use crate::db::Access;
use crate::db::handle::Db;

/// How many jobs are in memory at a time.
const PAGE: u32 = 50;

const ERASED: &str = "it may have acted, and the record of that was erased with its person, so it is \
                      not run again by itself";

/// Deletes the person's jobs, and counts them. Those that run as the system are work that has been
/// decided, so they only lose the person's name.
pub(crate) async fn forget_jobs_of<A: App>(runtime: &Runtime<A>, user_key: String) -> Result<u64> {
    let reader = Db::autocommit(&runtime.database, Access::Read);
    let writer = Db::autocommit(&runtime.database, Access::Write);
    let (mut after, mut deleted) = (String::new(), 0);
    loop {
        let theirs = store::owned_by(user_key.clone());
        let rows = store::page_after(&reader, theirs, &after, PAGE).await?;
        let Some(last) = rows.last() else { return Ok(deleted) };
        after.clone_from(&last.id);

        let mut to_delete = Vec::new();
        for row in rows {
            match StoredJob::without_its_user(runtime, &row)? {
                Some(sealed) => disown(runtime, &writer, &row, &sealed).await?,
                None => to_delete.push(row.id),
            }
        }
        deleted += store::delete(&writer, with_ids(to_delete)).await?;
    }
}

/// Only the journal keeps a handler that holds no transaction from acting twice, and the person's
/// entries are about to be erased. So such a job is kept as dead if it has already been tried.
async fn disown<A: App>(
    runtime: &Runtime<A>,
    db: &Db<A::Db>,
    row: &JobRow,
    sealed: &str,
) -> sqlx::Result<()> {
    let the_job = || with_ids([&row.id]);
    let entry = runtime.catalog.named(&row.name);
    let if_it_is_safe = match row.dead || entry.is_some_and(|entry| entry.runs_in_transaction()) {
        true => the_job(),
        false => the_job().and(never_tried()),
    };
    if !store::disown(db, if_it_is_safe, sealed).await? {
        let now = runtime.clock.now().timestamp_millis();
        store::disown_as_dead(db, the_job(), sealed, ERASED, now).await?;
    }
    Ok(())
}
