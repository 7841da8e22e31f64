//! Finds the user or the tenant that a command's flag names.

use super::output::{CommandResult, Exit};
use crate::core::actions::Actions;
use crate::core::app::App;
use crate::core::caller::NamedTenant;
use crate::core::tenant::{Tenant, TenantKey};

/// Returns the user that `--as` names, or the message to print if there is no such user.
pub(crate) async fn find_user<A: App>(
    actions: &Actions<A>,
    name: &str,
) -> Result<A::User, CommandResult> {
    let found = actions.runtime.find_user_named(name).await.map_err(CommandResult::failure)?;
    found.ok_or_else(|| {
        CommandResult::message(Exit::DeniedOrNotFound, &format!("There is no person {name:?}."))
    })
}

/// Returns the primary key of the tenant that `--tenant` names, or the message to print if there is
/// no such tenant.
pub(crate) async fn find_tenant_key<A: App>(
    actions: &Actions<A>,
    route_key: &str,
) -> Result<TenantKey<A>, CommandResult> {
    let named = NamedTenant::RouteKey(route_key.trim().to_owned());
    let lookup = actions.runtime.look_up(|db| async move { named.find(actions.app(), &db).await });
    let found = lookup.await.map_err(CommandResult::failure)?;

    found.map(|tenant| tenant.key()).ok_or_else(|| {
        CommandResult::message(
            Exit::DeniedOrNotFound,
            &format!("There is no tenant {route_key:?}."),
        )
    })
}
