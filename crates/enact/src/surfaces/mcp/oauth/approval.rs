//! Stores an approval as a new connection, and ends the connections that it replaces.

use std::cmp::Reverse;

use serde_json::json;

use super::OAuthRequest;
use super::client::renew_registration;
use super::scope;
use super::secret::SecretKind;
use crate::base::crypto::secret::hash;
use crate::base::error::Result;
use crate::core::app::App;
use crate::db::handle::Db;
use crate::features::connections::store::{self, ConnectionRow, with_id};

/// How many connections one user can have with one client at one URL.
const MAX_DEVICES: usize = 20;

impl<A: App> OAuthRequest<'_, A> {
    /// Stores a new connection and its authorization code, in place of the connections that it
    /// replaces. `db` must be a transaction.
    pub(super) async fn create_connection(
        &self,
        db: &Db<A::Db>,
        new: &ConnectionRow,
        code: &str,
        challenge: &str,
    ) -> Result<()> {
        self.end_replaced_connections(db, new).await?;
        store::insert(db, self.slot_of(new), new.clone()).await?;
        renew_registration(db, &new.client_id, new.created_at).await?;

        SecretKind::Code.store(db, code, new, &new.scopes, Some(challenge), new.created_at).await
    }

    /// Returns the value of the connection's unique `slot` column. Connections that must not
    /// coexist have the same slot, so only one of two simultaneous approvals can survive.
    fn slot_of(&self, new: &ConnectionRow) -> String {
        let settings = &self.auth_server.settings;
        if settings.connection_per_device {
            return hash(&new.id);
        }

        let resource = settings.connection_per_url.then_some(&new.resource);
        hash(&json!([new.user_key, new.client_id, resource]).to_string())
    }

    /// Deletes the earlier connections of the same user and client, except those that the settings
    /// preserve.
    async fn end_replaced_connections(&self, db: &Db<A::Db>, new: &ConnectionRow) -> Result<()> {
        let settings = &self.auth_server.settings;
        let earlier = store::replaced_by(new, settings.connection_per_url);
        if !settings.connection_per_device {
            store::delete(db, earlier).await?;
            return Ok(());
        }

        // A user who approves fewer scopes than before intends to take the other scopes away.
        let can_stay = |old: &ConnectionRow| {
            old.resource == new.resource && scope::includes(&new.scopes, &old.scopes)
        };
        let (mut staying, replaced): (Vec<_>, Vec<_>) =
            store::list(db, earlier).await?.into_iter().partition(can_stay);

        // Each refresh moves `ends_at` later, so the connections that have been idle for longest
        // sort last.
        staying.sort_by_key(|old| Reverse((old.ends_at, old.id.clone())));
        let surplus = staying.iter().skip(MAX_DEVICES - 1);

        for old in replaced.iter().chain(surplus) {
            store::delete(db, with_id(&old.id)).await?;
        }
        Ok(())
    }
}
