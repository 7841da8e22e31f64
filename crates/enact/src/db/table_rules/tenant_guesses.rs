//! Guesses a request's tenant on PostgreSQL, before that tenant has been looked up.
//!
//! A Read looks its tenant up in its own transaction, so that tenant is not known at `BEGIN`. Setting
//! the variable afterwards would cost a round trip. The transaction therefore begins with the tenant
//! that the same route key named last time. A wrong guess is corrected before any statement relies on
//! it, like any other value of the variable.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;

/// The most route keys that are remembered. A full map is emptied.
const MAX_ROUTE_KEYS: usize = 10_000;

/// The longest route key that is remembered, in bytes.
const MAX_ROUTE_KEY_BYTES: usize = 256;

/// The tenant that each route key has named, as a SQL literal.
#[derive(Default)]
pub(crate) struct TenantGuesses {
    by_route_key: RwLock<HashMap<Box<str>, Arc<str>>>,
}

impl TenantGuesses {
    pub(crate) fn get(&self, route_key: &str) -> Option<Arc<str>> {
        self.by_route_key.read().get(route_key).cloned()
    }

    pub(crate) fn remember(&self, route_key: &str, tenant: &Arc<str>) {
        let is_known = self.by_route_key.read().get(route_key) == Some(tenant);
        if is_known || route_key.len() > MAX_ROUTE_KEY_BYTES {
            return;
        }

        let mut by_route_key = self.by_route_key.write();
        if by_route_key.len() >= MAX_ROUTE_KEYS {
            by_route_key.clear();
        }
        by_route_key.insert(route_key.into(), tenant.clone());
    }
}
