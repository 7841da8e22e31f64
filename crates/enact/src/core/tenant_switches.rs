//! [`TenantSwitches`], with which one tenant turns off agents, MCP or single tools.

use std::collections::BTreeSet;

/// What one tenant has turned off for models. [`Tenant::switches`](crate::Tenant::switches) returns
/// these, typically from settings that the tenant's admin has chosen.
///
/// ```
/// use enact::TenantSwitches;
///
/// // This tenant uses the copilot but not MCP, and no model may delete its tasks.
/// let switches = TenantSwitches::new().mcp(false).disable_tools(["delete-task"]);
/// ```
///
/// A switch can only take something away. It never exposes an action, and it has no effect on HTTP
/// routes, commands or your app's own calls.
#[doc(alias = "feature_flags", alias = "kill_switch", alias = "toggles")]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct TenantSwitches {
    pub(crate) are_agents_off: bool,
    pub(crate) is_mcp_off: bool,
    disabled_tools: BTreeSet<String>,
}

impl TenantSwitches {
    /// Creates switches that turn nothing off.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether the tenant can use agents, which includes every copilot.
    pub fn agents(self, is_on: bool) -> Self {
        Self { are_agents_off: !is_on, ..self }
    }

    /// Sets whether MCP clients can act in the tenant.
    pub fn mcp(self, is_on: bool) -> Self {
        Self { is_mcp_off: !is_on, ..self }
    }

    /// Turns off the tools that have these names, for both agents and MCP clients.
    ///
    /// A name can be that of an action, which then stops being an MCP resource or prompt too, or
    /// that of an agent's own `Tool`. Any other name has no effect, so a stored setting keeps
    /// working after you have removed an action.
    pub fn disable_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.disabled_tools.extend(names.into_iter().map(Into::into));
        self
    }

    pub(crate) fn allow_tool(&self, name: &str) -> bool {
        !self.disabled_tools.contains(name)
    }
}
