//! Removes recorded token usage when it is old, or when its user or tenant is erased.

use std::cmp::min;
use std::time::Duration;

use futures_util::future::BoxFuture;
use sea_query::{Expr, ExprTrait, Query};

use super::table::{MIGRATIONS, TABLE, first_of_month, start_of};
use crate::base::clock::time_from_millis;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::cleanup::{DataOwner, Removed, Retention};
use crate::core::extension::Extension;
use crate::core::runtime::Runtime;
use crate::db::Access;
use crate::db::engine::Engine;
use crate::db::handle::Db;

/// The name of token usage in a [`Retention`].
const TOKEN_USAGE: &str = "token usage";

pub(super) struct CleanupExtension;

impl Retention {
    /// Sets how long the usage that `Builder::record_token_usage` has recorded is kept. Whatever
    /// the age, the current month is kept, because budgets count it.
    pub fn token_usage(self, age: Duration) -> Self {
        self.with_age(TOKEN_USAGE, age)
    }
}

impl<A: App> Extension<A> for CleanupExtension {
    fn prune<'a>(
        &'a self,
        runtime: &'a Runtime<A>,
        retention: &'a Retention,
        _: &'a mut Removed,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let now = runtime.clock.now();
            let Some(cutoff) = retention.cutoff(TOKEN_USAGE, now) else { return Ok(()) };
            if !has_a_table(runtime).await? {
                return Ok(());
            }

            let first_day_kept = min(time_from_millis(cutoff).date_naive(), first_of_month(now));
            let db = Db::autocommit(&runtime.database, Access::Write);
            Ok(delete(&db, Expr::col("day_start").lt(start_of(first_day_kept))).await?)
        })
    }

    fn forget<'a>(
        &'a self,
        runtime: &'a Runtime<A>,
        owner: &'a DataOwner,
        _: &'a mut Removed,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if !has_a_table(runtime).await? {
                return Ok(());
            }

            let db = Db::autocommit(&runtime.database, Access::Write);
            match owner {
                DataOwner::User(key) => Ok(anonymize(&db, key).await?),
                DataOwner::Tenant(_) => Ok(delete(&db, owner.rows()).await?),
            }
        })
    }
}

/// Returns whether the database has counts, which another build of the app may have recorded.
async fn has_a_table<A: App>(runtime: &Runtime<A>) -> sqlx::Result<bool> {
    MIGRATIONS.is_applied(&Db::autocommit(&runtime.database, Access::Read)).await
}

/// Removes a user's identity from their rows. The counts stay, because they are part of the
/// tenant's.
async fn anonymize<E: Engine>(db: &Db<E>, user_key: &str) -> sqlx::Result<()> {
    let mut update = Query::update();
    update.table(TABLE).value("user_key", None::<String>).value("slot", None::<String>);
    db.affected_rows(update.and_where(Expr::col("user_key").eq(user_key))).await.map(drop)
}

async fn delete<E: Engine>(db: &Db<E>, condition: Expr) -> sqlx::Result<()> {
    db.affected_rows(Query::delete().from_table(TABLE).and_where(condition)).await.map(drop)
}
