//! Stores an approval as a new connection, and ends the connections that it replaces.

use std::cmp::Reverse;

use serde_json::json;

use super::OAuthRequest;
use super::client::keep_registered;
use super::connection::atomically;
use super::scope;
use super::secret::Kind;
use crate::base::crypto::secret::hash;
use crate::base::error::Result;
use crate::core::app::App;
use crate::db::handle::Db;
use crate::features::connections::store::{self, ConnectionRow, with_id};

/// How many connections one person can have with one client at one URL.
const MAX_DEVICES: usize = 20;

impl<A: App> OAuthRequest<'_, A> {
    /// Returns the authorization code of the new connection.
    pub(super) async fn connect(&self, new: &ConnectionRow, challenge: &str) -> Result<String> {
        let connecting = atomically(&self.server.runtime, |db| async move {
            self.end_replaced_connections(&db, new).await?;
            store::insert(&db, self.slot_of(new), new.clone()).await?;
            keep_registered(&db, &new.client_id, new.created_at).await?;

            Kind::Code.issue(&db, new, &new.scopes, Some(challenge), new.created_at).await
        });
        connecting.await
    }

    /// The value of a unique column, which keeps two simultaneous approvals from both surviving where
    /// only one may.
    fn slot_of(&self, new: &ConnectionRow) -> String {
        let settings = &self.own.settings;
        if settings.connection_per_device {
            return hash(&new.id);
        }

        let resource = settings.connection_per_url.then_some(&new.resource);
        hash(&json!([new.user_key, new.client_id, resource]).to_string())
    }

    async fn end_replaced_connections(&self, db: &Db<A::Db>, new: &ConnectionRow) -> Result<()> {
        let settings = &self.own.settings;
        let earlier = store::replaced_by(new, settings.connection_per_url);
        if !settings.connection_per_device {
            store::delete(db, earlier).await?;
            return Ok(());
        }

        // A person who approves fewer scopes than before means to take the others away.
        let can_stay = |old: &ConnectionRow| {
            old.resource == new.resource && scope::includes(&new.scopes, &old.scopes)
        };
        let (mut staying, replaced): (Vec<_>, Vec<_>) =
            store::list(db, earlier).await?.into_iter().partition(can_stay);

        // A refresh moves `ends_at`, so those at the back have been idle for longest.
        staying.sort_by_key(|old| Reverse((old.ends_at, old.id.clone())));
        let surplus = staying.iter().skip(MAX_DEVICES - 1);

        for old in replaced.iter().chain(surplus) {
            store::delete(db, with_id(&old.id)).await?;
        }
        Ok(())
    }
}
