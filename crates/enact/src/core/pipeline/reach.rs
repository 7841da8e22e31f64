//! Decides whether a call's statements are confined to its tenant's rows of the protected tables.

use sea_query::Value;

use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::runtime::Runtime;
use crate::core::tenant::Tenant;
use crate::db::key::Sealed;
use crate::db::table_rules::RuleKind;

/// Which rows of the protected tables a call's statements can reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    AllTenants,
    OwnTenant,
}

impl Reach {
    /// Returns the reach of an action. An account-level action is not confined even if its caller
    /// names a tenant, so that it gives the same result on every surface.
    pub(super) fn of<A: App>(entry: &CatalogEntry<A>) -> Self {
        match entry.tenant_scoped && !entry.declaration.is_across_tenants {
            true => Self::OwnTenant,
            false => Self::AllTenants,
        }
    }

    /// Returns this reach if the app protects a table. Otherwise nothing is confined.
    pub(super) fn in_app<A: App>(self, runtime: &Runtime<A>) -> Self {
        match runtime.database.table_rules() {
            Some(rules) if rules.has(RuleKind::Protected) => self,
            _ => Self::AllTenants,
        }
    }

    /// Returns the primary key of the tenant to which statements are confined.
    pub(super) fn tenant_key<A: App>(self, tenant: Option<&A::Tenant>) -> Option<Value> {
        Some(tenant.filter(|_| self == Self::OwnTenant)?.key().to_value())
    }
}
