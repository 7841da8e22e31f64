//! The secrets of a connection. Each is random, and kept as a hash.

use std::time::Duration;

use super::client_id;
use crate::base::crypto::secret::{hash, new_secret};
use crate::base::error::Result;
use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::features::connections::store::{self, ConnectionRow, SecretRow};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Code,
    Access,
    Refresh,
}

/// A secret that was presented, and whose connection still stands.
pub(super) struct Found {
    pub(super) hash: String,
    pub(super) connection: ConnectionRow,
    pub(super) secret: SecretRow,
}

impl Kind {
    /// No token of the store has a dot, so a route that takes those finds none of these.
    pub(super) fn prefix(self) -> &'static str {
        match self {
            Self::Code => "enact_code.",
            Self::Access => "enact_access.",
            Self::Refresh => "enact_refresh.",
        }
    }

    pub(super) fn as_str(self) -> &'static str {
        self.prefix().trim_start_matches("enact_").trim_end_matches('.')
    }

    /// The value of the `kind` column for a secret of this client's.
    ///
    /// A node of a release without client secrets would redeem a code or a refresh token without asking
    /// for one. Those of a confidential client therefore have kinds that such a node does not know.
    pub(super) fn stored_for(self, client_id: &str) -> &'static str {
        match self {
            Self::Code if client_id::is_confidential(client_id) => "confidential_code",
            Self::Refresh if client_id::is_confidential(client_id) => "confidential_refresh",
            _ => self.as_str(),
        }
    }

    pub(super) fn lifetime(self) -> Duration {
        match self {
            Self::Code => Duration::from_mins(5),
            Self::Access => Duration::from_hours(1),
            Self::Refresh => Duration::from_hours(30 * 24),
        }
    }

    pub(super) async fn issue<E: Engine>(
        self,
        db: &Db<E>,
        connection: &ConnectionRow,
        abilities: &str,
        challenge: Option<&str>,
        now: i64,
    ) -> Result<String> {
        let row = SecretRow {
            kind: self.stored_for(&connection.client_id).to_owned(),
            abilities: abilities.to_owned(),
            challenge: challenge.map(str::to_owned),
            expires_at: after(now, self.lifetime()),
            used_at: None,
        };
        let secret = new_secret(self.prefix())?;
        store::insert_secret(db, hash(&secret), &connection.id, row).await?;
        Ok(secret)
    }

    /// It may have expired, or have been used.
    pub(super) async fn find<E: Engine>(
        self,
        db: &Db<E>,
        presented: &str,
    ) -> Result<Option<Found>> {
        let hash = hash(presented);
        let found = store::find_secret(db, &hash)
            .await?
            .filter(|(connection, secret)| secret.kind == self.stored_for(&connection.client_id));
        Ok(found.map(|(connection, secret)| Found { hash, connection, secret }))
    }
}

pub(super) fn after(time: i64, wait: Duration) -> i64 {
    time.saturating_add(wait.as_millis().try_into().unwrap_or(i64::MAX))
}
