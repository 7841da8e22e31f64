//! Issues and looks up a connection's secrets: authorization codes, access tokens and refresh
//! tokens. Each secret is random, and only its hash is stored.

use std::time::Duration;

use super::client_id;
use crate::base::crypto::secret::{hash, new_secret};
use crate::base::error::Result;
use crate::db::engine::Engine;
use crate::db::handle::Db;
use crate::features::connections::store::{self, ConnectionRow, SecretRow};

/// Whether a secret is an authorization code, an access token or a refresh token.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SecretKind {
    Code,
    Access,
    Refresh,
}

/// A secret that a client presented, together with its connection, which has not been deleted.
pub(super) struct StoredSecret {
    pub(super) hash: String,
    pub(super) connection: ConnectionRow,
    pub(super) secret: SecretRow,
}

impl SecretKind {
    /// Returns the text with which a secret of this kind starts. Each prefix has a dot, which
    /// Enact's API tokens never have, so a route that accepts API tokens never accepts an OAuth
    /// secret.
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

    /// Returns the value of the `kind` column for a secret that belongs to this client.
    ///
    /// A node that runs a release without client secrets would redeem a code or a refresh token
    /// without authenticating the client. A confidential client's codes and refresh tokens are
    /// therefore stored under kinds that such a node does not know.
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

    /// Generates a secret, which is worthless until it is [stored](Self::store).
    pub(super) fn generate(self) -> Result<String> {
        new_secret(self.prefix())
    }

    /// Generates a token, stores its hash, and returns the token.
    pub(super) async fn issue<E: Engine>(
        self,
        db: &Db<E>,
        connection: &ConnectionRow,
        abilities: &str,
        now: i64,
    ) -> Result<String> {
        let secret = self.generate()?;
        self.store(db, &secret, connection, abilities, None, now).await?;
        Ok(secret)
    }

    /// Stores the hash of a secret, which makes the secret valid for `connection`.
    pub(super) async fn store<E: Engine>(
        self,
        db: &Db<E>,
        secret: &str,
        connection: &ConnectionRow,
        abilities: &str,
        challenge: Option<&str>,
        now: i64,
    ) -> Result<()> {
        let row = SecretRow {
            kind: self.stored_for(&connection.client_id).to_owned(),
            abilities: abilities.to_owned(),
            challenge: challenge.map(str::to_owned),
            expires_at: add_duration(now, self.lifetime()),
            used_at: None,
        };
        Ok(store::insert_secret(db, hash(secret), &connection.id, row).await?)
    }

    /// Looks up a secret of this kind. The result may be a secret that has expired or has been
    /// used.
    pub(super) async fn find<E: Engine>(
        self,
        db: &Db<E>,
        presented: &str,
    ) -> Result<Option<StoredSecret>> {
        let hash = hash(presented);
        let found = store::find_secret(db, &hash)
            .await?
            .filter(|(connection, secret)| secret.kind == self.stored_for(&connection.client_id));
        Ok(found.map(|(connection, secret)| StoredSecret { hash, connection, secret }))
    }
}

/// Adds a duration to a time in milliseconds since the Unix epoch, saturating on overflow.
pub(super) fn add_duration(time: i64, duration: Duration) -> i64 {
    time.saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX))
}
