//! Touches from code outside any action.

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
    /// Tells a tenant's open pages that these keys are stale, after a write that no action made.
    ///
    /// It is an entry called `_touch` in the journal. Inside a call, it shares that call's transaction.
    pub async fn touch(&self, tenant: TenantKey<A>, keys: &[&str]) -> Result<()> {
        record(&self.runtime, Some(tenant.to_string()), None, keys).await
    }

    /// Like [`touch`](Self::touch), for one person's account. In an app without tenants, everyone hears it.
    pub async fn touch_account(&self, user: A::UserKey, keys: &[&str]) -> Result<()> {
        record(&self.runtime, None, Some(user.to_string()), keys).await
    }
}

/// Call this before the journal entries that match `which` are erased.
///
/// An open page may not have read the recent ones yet, and would miss their changes. This adds an
/// entry that invalidates everything, for each tenant that has such an entry.
pub(super) async fn replace_recent_entries<A: App>(
    runtime: &Runtime<A>,
    which: Expr,
) -> Result<()> {
    let since = (runtime.clock.now() - FEED_WINDOW).timestamp_millis();
    let recent = which.and(Expr::col("at").gte(since));
    let db = Db::autocommit(&runtime.database, Access::Read);
    let rows = journal_store::touches(&db, recent, Order::Asc, u32::MAX).await?;
    for tenant_key in rows.into_iter().map(|row| row.tenant_key).collect::<BTreeSet<_>>() {
        if tenant_key.is_some() || tenant::parameter::<A>().is_none() {
            record(runtime, tenant_key, None, &[]).await?;
        }
    }
    Ok(())
}

async fn record<A: App>(
    runtime: &Runtime<A>,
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
    Ok(journal_store::insert(&Db::autocommit(&runtime.database, Access::Write), row)
        .await
        .map(drop)?)
}
