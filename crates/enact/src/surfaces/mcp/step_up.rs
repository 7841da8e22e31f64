//! Finds the scope that an OAuth client must ask its user for before it can call a tool. MCP's
//! authorization specification calls this step-up authorization.

use std::sync::Arc;

use super::Server;
use super::methods::Request;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::CatalogEntry;
use crate::core::grants::Grants;
use crate::core::permissions::Permissions;
use crate::core::pipeline;
use crate::core::surface::EntryPoint;

/// A call to a tool that the caller's grants do not allow, and a scope that would allow it.
pub(super) struct StepUp<'a, A: App> {
    entry: &'a Arc<CatalogEntry<A>>,
    pub(super) scope: &'a str,
    /// The caller as they would be with that scope.
    caller: Caller<A>,
}

impl<A: App> Server<A> {
    /// Returns the step-up for a `tools/call` request, if the tool has a scope that the caller needs
    /// and can ask for.
    pub(super) fn step_up_for(&self, request: &Request<'_, A>) -> Option<StepUp<'_, A>> {
        if !request.context.can_step_up {
            return None;
        }

        let entry = self.named_action(request).ok()??;
        let caller = &request.context.caller;
        let is_granted = match entry.declaration.mcp_with_approval {
            true => caller.grants.names.cover(entry),
            false => Permissions::of(&caller.grants, false).allow(entry),
        };
        if is_granted {
            return None;
        }

        // Any one of the tool's scopes is enough, so the client is told the one with the fewest
        // actions.
        let catalog = &self.runtime.catalog;
        let size = |scope: &&String| {
            catalog.entries().filter(|it| it.declaration.scopes.contains(*scope)).count()
        };
        let scope = entry.declaration.scopes.iter().min_by_key(size)?;

        let mut caller = caller.clone();
        caller.grants = caller.grants.with_scopes([scope]);
        Some(StepUp { entry, scope, caller })
    }
}

impl<A: App> StepUp<'_, A> {
    /// Returns whether the caller would pass the access checks with the scope. If not, they must not
    /// learn that the tool or the tenant exists.
    pub(super) async fn would_help(&self, server: &Server<A>) -> bool {
        let caller = self.caller.clone();
        let checks =
            pipeline::authorize(&server.runtime, Some(self.entry), EntryPoint::Mcp, caller, false);
        checks.await.is_ok()
    }

    /// Returns the grants that the caller has now, together with the scope.
    pub(super) fn into_grants(self) -> Grants {
        self.caller.grants
    }
}
