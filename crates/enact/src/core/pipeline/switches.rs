//! Applies a tenant's own switches to the calls of agents and MCP clients.
//!
//! This is the last part of the membership check, so only a member can learn what a tenant has
//! turned off.

use std::sync::Arc;

use super::access_checks::CallState;
use super::not_found;
use crate::base::error::refusal::Refusal;
use crate::base::error::{Error, Result};
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::tenant::Tenant;
use crate::core::tenant_switches::TenantSwitches;
use crate::db::handle::Db;

/// The result of the app's [`Tenant::switches`] hook, which runs at most once for a call or a tool
/// list.
#[derive(Default)]
pub(super) enum LoadedSwitches {
    #[default]
    NotLoaded,
    Failed,
    Loaded(Arc<TenantSwitches>),
}

impl<A: App> CallState<A> {
    /// Fails if the tenant has turned off this call's surface, or the tool that has the name
    /// `tool`. A call that is not from an MCP client counts as an agent's.
    pub(super) async fn check_switches(
        &mut self,
        tool: Option<&str>,
        db: &Db<A::Db>,
    ) -> Result<()> {
        let switches = self.switches(db).await?;

        if let Some(message_id) = self.message_if_surface_is_off() {
            return Err(Refusal::of(Sentence::built_in(message_id)).status(403).into());
        }
        match tool.is_none_or(|name| switches.allow_tool(name)) {
            true => Ok(()),
            false => not_found("the tenant has turned the tool off"),
        }
    }

    /// Returns `true` if no tool at all can pass [`check_switches`](Self::check_switches).
    pub(super) fn do_switches_refuse_every_tool(&self) -> bool {
        matches!(self.switches, LoadedSwitches::Failed)
            || self.message_if_surface_is_off().is_some()
    }

    /// Returns the switches of the call's tenant. Nothing is turned off outside a tenant.
    pub(super) async fn switches(&mut self, db: &Db<A::Db>) -> Result<Arc<TenantSwitches>> {
        match &self.switches {
            LoadedSwitches::Loaded(switches) => return Ok(switches.clone()),
            LoadedSwitches::Failed => return Err(Error::other("`Tenant::switches` has failed")),
            LoadedSwitches::NotLoaded => {}
        }
        let Some(tenant) = self.find_tenant(db).await? else { return Ok(Arc::default()) };

        self.switches = LoadedSwitches::Failed;
        let db = db.duplicate().read_only().across_tenants();
        let switches = self.run_app_hook(&db, tenant.switches(&self.runtime.app, &db)).await?;

        let switches = Arc::new(switches);
        self.switches = LoadedSwitches::Loaded(switches.clone());
        Ok(switches)
    }

    fn message_if_surface_is_off(&self) -> Option<&'static str> {
        let LoadedSwitches::Loaded(switches) = &self.switches else { return None };
        match self.entry_point.is_mcp() {
            true => switches.is_mcp_off.then_some("enact-mcp-turned-off"),
            false => switches.are_agents_off.then_some("enact-agents-turned-off"),
        }
    }
}
