//! What authentication passes on to the call that follows it: its transaction, and what it has already
//! found out about the caller's tenant.

use std::sync::Arc;

use parking_lot::Mutex;

use super::app::App;
use super::caller::{Caller, NamedTenant};
use super::tenant::{Membership, Tenant};
use crate::base::error::Result;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;

/// The read transaction in which a caller was authenticated.
///
/// The membership is kept here and not in the [`Caller`], which can be stored and used much later. A
/// surface that has to wait for something drops this value, and its call then checks the membership
/// again.
pub(crate) struct AuthTransaction<A: App> {
    pub(crate) transaction: Transaction<A::Db>,
    pub(crate) member: Option<FoundMember<A>>,
}

impl<A: App> From<Transaction<A::Db>> for AuthTransaction<A> {
    fn from(transaction: Transaction<A::Db>) -> Self {
        Self { transaction, member: None }
    }
}

/// The result of [`Tenant::find_with_member`], with the arguments that it was found by.
pub(crate) struct FoundMember<A: App> {
    route_key: String,
    user_key: A::UserKey,
    pub(crate) tenant: Arc<A::Tenant>,
    pub(crate) membership: Membership<A>,
}

impl<A: App> FoundMember<A> {
    /// Returns whether this is about the user and the tenant that `caller` names.
    pub(crate) fn is_for(&self, caller: &Caller<A>) -> bool {
        matches!(&caller.tenant, Some(NamedTenant::RouteKey(key)) if *key == self.route_key)
            && caller.user().is_some_and(|user| A::user_key(user) == self.user_key)
    }
}

/// Finds the user who owns a token, together with their membership if the request names a tenant.
pub(crate) struct UserLookup<A: App> {
    pub(crate) db: Db<A::Db>,
    route_key: Option<String>,
    member: Mutex<Option<FoundMember<A>>>,
}

impl<A: App> UserLookup<A> {
    pub(crate) fn new(db: Db<A::Db>, route_key: Option<&str>) -> Self {
        // Some databases fail on a NUL character, and no tenant has one in its name.
        let route_key = route_key.filter(|key| !key.contains('\0')).map(str::to_owned);
        Self { db, route_key, member: Mutex::default() }
    }

    pub(crate) async fn find_user(&self, app: &A, user_key: A::UserKey) -> Result<Option<A::User>> {
        if let Some(route_key) = &self.route_key
            && let Some((tenant, user, membership)) =
                A::Tenant::find_with_member(app, &self.db, route_key, user_key.clone()).await?
        {
            let (route_key, tenant) = (route_key.clone(), Arc::new(tenant));
            *self.member.lock() = Some(FoundMember { route_key, user_key, tenant, membership });
            return Ok(Some(user));
        }

        app.find_user(&self.db, user_key).await
    }

    pub(crate) fn into_member(self) -> Option<FoundMember<A>> {
        self.member.into_inner()
    }
}
