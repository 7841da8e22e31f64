//! Finds the names that the console shows in place of the primary keys of users and tenants.

use std::collections::HashMap;

use super::form::FormValues;
use crate::core::app::App;
use crate::core::caller::NamedTenant;
use crate::core::runtime::Runtime;
use crate::core::tenant::Tenant;

/// The names of some users and tenants, by primary key.
///
/// Names only decorate the page, so a look-up that fails is ignored, and the key is shown.
#[derive(Clone, Default)]
pub(super) struct Names {
    users: HashMap<String, String>,
    tenants: HashMap<String, String>,
}

impl Names {
    /// Returns the names that the developer typed in the form. A primary key is not a name.
    pub(super) async fn typed_in<A: App>(runtime: &Runtime<A>, choice: &FormValues) -> Self {
        let mut names = Self::default();

        if !choice.user.is_empty()
            && let Ok(Some(user)) = runtime.find_user_named(&choice.user).await
        {
            names.users.insert(A::user_key(&user).to_string(), choice.user.clone());
        }

        if !choice.tenant.is_empty() {
            let named = NamedTenant::<A>::RouteKey(choice.tenant.clone());
            let found = runtime.look_up(|db| async move { named.find(&runtime.app, &db).await });
            if let Ok(Some(tenant)) = found.await {
                names.tenants.insert(tenant.key().to_string(), choice.tenant.clone());
            }
        }

        names.users.retain(|key, name| key != name);
        names.tenants.retain(|key, name| key != name);
        names
    }

    /// Adds the names in `newer`, which replace any earlier names for the same keys.
    pub(super) fn extend(&mut self, newer: Self) {
        self.users.extend(newer.users);
        self.tenants.extend(newer.tenants);
    }

    /// Adds the app's labels for a call's user and tenant, where they have no name yet.
    pub(super) async fn add_labels<A: App>(
        &mut self,
        runtime: &Runtime<A>,
        user_key: Option<&str>,
        tenant_key: Option<&str>,
    ) {
        if let Some(key) = user_key.filter(|key| !self.users.contains_key(*key)) {
            let label = user_label(runtime, key).await;
            self.users.insert(key.to_owned(), label.unwrap_or_else(|| key.to_owned()));
        }

        if let Some(key) = tenant_key.filter(|key| !self.tenants.contains_key(*key)) {
            let label = tenant_label(runtime, key).await;
            self.tenants.insert(key.to_owned(), label.unwrap_or_else(|| key.to_owned()));
        }
    }

    pub(super) fn user(&self, key: Option<&str>) -> &str {
        key.and_then(|key| self.users.get(key)).map_or("", String::as_str)
    }

    pub(super) fn tenant(&self, key: Option<&str>) -> &str {
        key.and_then(|key| self.tenants.get(key)).map_or("", String::as_str)
    }
}

async fn user_label<A: App>(runtime: &Runtime<A>, key: &str) -> Option<String> {
    let key = key.parse().ok()?;
    let user = runtime.find_user(key).await.ok()??;
    runtime.user_label(&user).await.ok()?
}

async fn tenant_label<A: App>(runtime: &Runtime<A>, key: &str) -> Option<String> {
    let key = key.parse().ok()?;
    let found = runtime.look_up(|db| async move { A::Tenant::find(&runtime.app, &db, key).await });
    found.await.ok()??.label()
}
