//! Invalidates change feed keys from code that is outside any action.

use std::collections::BTreeSet;

use sea_query::{Expr, ExprTrait, Order};
use uuid::Uuid;

use crate::base::error::Result;
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::effect::EffectKind;
use crate::core::journal::store::{self as journal_store, JournalRow};
use crate::core::journal::{EntryStatus, FEED_WINDOW};
use crate::core::runtime::Runtime;
use crate::core::surface::Surface;
use crate::core::tenant::{self, TenantKey};
use crate::db::Access;
use crate::db::handle::Db;

impl<A: App> Actions<A> {
    /// Invalidates `keys` in a tenant's change feed, so that the tenant's open pages load that data
    /// again. Call this after a write that no action made, such as an import. The keys are the
    /// names that actions list in [`touches`](crate::Declare::touches).
    ///
    /// An empty list invalidates `*`, which stands for every key. Enact records the invalidation as
    /// a journal entry called `_touch`. Inside a call, the entry is written in that call's
    /// transaction.
    ///
    /// # Errors
    ///
    /// Fails if the journal entry cannot be written, as happens inside a read-only action.
    #[doc(alias = "invalidate")]
    pub async fn touch(&self, tenant: TenantKey<A>, keys: &[&str]) -> Result<()> {
        record_invalidation(&self.runtime, Some(tenant.to_string()), None, keys).await
    }

    /// Invalidates `keys` in the change feed of one user's account, as [`touch`](Self::touch) does
    /// for a tenant. In an app without tenants, every user receives the invalidation.
    ///
    /// ```
    /// # use example_notes::*;
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let app = start().await; let actions = app.actions();
    /// actions.touch_account(USER.id, &["notes"]).await?;
    ///
    /// let entries = actions.journal().newest(1).await?;
    /// assert_eq!(entries[0].action(), "_touch");
    /// assert_eq!(entries[0].touches(), ["notes"]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the journal entry cannot be written, as happens inside a read-only action.
    #[doc(alias = "invalidate_account")]
    pub async fn touch_account(&self, user: A::UserKey, keys: &[&str]) -> Result<()> {
        record_invalidation(&self.runtime, None, Some(user.to_string()), keys).await
    }
}

/// Invalidates every key for each tenant that has a recent journal entry matching `condition`.
///
/// Call this before those entries are erased. An open page may not have read the recent entries
/// yet, and would otherwise miss their changes.
pub(super) async fn replace_recent_entries<A: App>(
    runtime: &Runtime<A>,
    condition: Expr,
) -> Result<()> {
    let since = (runtime.clock.now() - FEED_WINDOW).timestamp_millis();
    let recent = condition.and(Expr::col("at").gte(since));
    let db = Db::autocommit(&runtime.database, Access::Read);
    let rows = journal_store::select_invalidations(&db, recent, Order::Asc, u32::MAX).await?;

    for tenant_key in rows.into_iter().map(|row| row.tenant_key).collect::<BTreeSet<_>>() {
        if tenant_key.is_some() || tenant::route_parameter::<A>().is_none() {
            record_invalidation(runtime, tenant_key, None, &[]).await?;
        }
    }
    Ok(())
}

/// Writes a `_touch` journal entry that invalidates `keys`.
async fn record_invalidation<A: App>(
    runtime: &Runtime<A>,
    tenant_key: Option<String>,
    user_key: Option<String>,
    keys: &[&str],
) -> Result<()> {
    let db = Db::autocommit(&runtime.database, Access::Write);
    record_invalidation_in(runtime, &db, tenant_key, user_key, keys).await
}

/// Like [`record_invalidation`], but writes the entry with `db`.
pub(crate) async fn record_invalidation_in<A: App>(
    runtime: &Runtime<A>,
    db: &Db<A::Db>,
    tenant_key: Option<String>,
    user_key: Option<String>,
    keys: &[&str],
) -> Result<()> {
    let row = JournalRow {
        at: runtime.clock.now().timestamp_millis(),
        status: EntryStatus::Completed.as_str().to_owned(),
        action: "_touch".to_owned(),
        effect: EffectKind::Write.as_str().to_owned(),
        surface: Surface::System.as_str().to_owned(),
        request_id: Uuid::now_v7().to_string(),
        records: "{}".to_owned(),
        touches: serde_json::to_string(keys)?,
        user_key,
        tenant_key,
        ..JournalRow::default()
    };

    journal_store::insert(db, row).await?;
    Ok(())
}
