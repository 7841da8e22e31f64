//! The authorization request that a consent page carries in a hidden field, until the user answers.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::offer::{Offer, Offers};
use crate::base::crypto::cipher::Cipher;
use crate::base::error::Result;

/// How long the user has to answer a consent page.
pub(super) const CONSENT_LIFETIME: Duration = Duration::from_mins(30);

/// The authorization request that one consent page asks about.
#[derive(Deserialize, Serialize)]
pub(super) struct PendingAuthorization {
    /// The id of the connection that is created if the user approves.
    pub(super) id: Uuid,
    /// When the page expires, in milliseconds since the Unix epoch.
    pub(super) expires_at: i64,
    pub(super) client_id: String,
    pub(super) client_name: Option<String>,
    pub(super) redirect: String,
    pub(super) state: Option<String>,
    /// The PKCE code challenge.
    pub(super) challenge: String,
    /// The authorization code that becomes valid if the user approves. It is chosen in advance so
    /// that a repeated answer can get the same code, although Enact stores only its hash.
    ///
    /// This is `None` if a node that runs Enact's first release made the page.
    pub(super) code: Option<String>,
    #[serde(flatten)]
    pub(super) subject: Subject,
}

/// The MCP URL that the user is asked to approve, or the URLs among which the user must choose.
///
/// Nodes that run Enact's first release can deserialize only `One`. They treat a page with a choice
/// as expired, so they never ignore what the user chose. For the same reason, a node that does not
/// read the checkboxes cannot deserialize `WithCheckboxes`.
#[derive(Deserialize, Serialize)]
#[serde(untagged)]
pub(super) enum Subject {
    One(Offer),
    Choice(Offers),
    /// A page on which the user can also untick scopes.
    WithCheckboxes {
        with_checkboxes: Offers,
    },
}

impl Subject {
    pub(super) fn new(offers: &Offers, has_checkboxes: bool) -> Self {
        match offers.sole() {
            _ if has_checkboxes => Self::WithCheckboxes { with_checkboxes: offers.clone() },
            Some(offer) => Self::One(offer.clone()),
            None => Self::Choice(offers.clone()),
        }
    }
}

impl PendingAuthorization {
    /// Encrypts the request, so that only the user who has this key can submit it.
    pub(super) fn encrypt(&self, cipher: &Cipher, user_key: &str) -> Result<String> {
        cipher.encrypt(&serde_json::to_vec(self)?, user_key)
    }

    /// Returns `None` if the request was encrypted for another user, or has been changed.
    pub(super) fn decrypt(encrypted: &str, cipher: &Cipher, user_key: &str) -> Option<Self> {
        serde_json::from_slice(&cipher.decrypt(encrypted, user_key)?).ok()
    }
}
