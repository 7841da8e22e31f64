//! Touches from code outside any action.

use std::collections::BTreeSet;

use sea_query::{Expr, ExprTrait, Order};
use uuid::Uuid;

use crate::actions::Actions;
use crate::kernel::app::App;
use crate::kernel::effect::EffectKind;
use crate::kernel::journal::{EntryStatus, FEED_WINDOW};
use crate::kernel::surface::Surface;
use crate::kernel::tenant::{self, TenantKey};
use crate::storage::Access;
use crate::storage::db::Db;
use crate::storage::journal_rows::{self, JournalRow, Selection};
use crate::words::error::Result;

impl<A: App> Actions<A> {
    /// Tells a tenant's open pages that these keys are stale, after a write that no action made.
    ///
    /// It is an entry called `_touch` in the journal. Inside a call, it shares that call's transaction.
    pub async fn touch(&self, tenant: TenantKey<A>, keys: &[&str]) -> Result<()> {
        self.record_a_touch(Some(tenant.to_string()), None, keys).await
    }

    /// Like [`touch`](Self::touch), for one person's account. In an app without tenants, everyone hears it.
    pub async fn touch_account(&self, user: A::UserKey, keys: &[&str]) -> Result<()> {
        self.record_a_touch(None, Some(user.to_string()), keys).await
    }

    /// Makes up for a person's entries that are about to be erased, and that some page has yet to hear of.
    pub(crate) async fn touch_in_place_of(&self, entries: Selection) -> Result<()> {
        let since = (self.runtime.clock.now() - FEED_WINDOW).timestamp_millis();
        let unheard = entries.condition().and(Expr::col("at").gte(since));
        let db = Db::short(self.database(), Access::Read);
        let rows = journal_rows::touches(&db, unheard, Order::Asc, u32::MAX).await?;
        for tenant_key in rows.into_iter().map(|row| row.tenant_key).collect::<BTreeSet<_>>() {
            if tenant_key.is_some() || tenant::parameter::<A>().is_none() {
                self.record_a_touch(tenant_key, None, &[]).await?;
            }
        }
        Ok(())
    }

    async fn record_a_touch(
        &self,
        tenant_key: Option<String>,
        user_key: Option<String>,
        keys: &[&str],
    ) -> Result<()> {
        let row = JournalRow {
            at: self.runtime.clock.now().timestamp_millis(),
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
        Ok(journal_rows::insert(&Db::short(self.database(), Access::Write), row).await.map(drop)?)
    }
}
