//! Client authentication at the token and revocation endpoints (RFC 6749, section 2.3).

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use http::header;
use http::request::Parts;
use percent_encoding::percent_decode_str;
use subtle::ConstantTimeEq;

use super::OAuthRequest;
use super::client::document_url;
use super::client_id;
use super::protocol::{INVALID_CLIENT, Parameters, oauth_error};
use crate::base::crypto::secret::hash;
use crate::base::error::{Error, Result};
use crate::core::app::App;

/// The values of `token_endpoint_auth_method` with which a client gets a secret.
pub(super) const SECRET_METHODS: [&str; 2] = ["client_secret_basic", "client_secret_post"];

/// A client that is known, and that has presented its secret if it has one. Only
/// `authenticate_client` creates this value.
pub(super) struct AuthenticatedClient {
    id: String,
}

impl AuthenticatedClient {
    pub(super) fn id(&self) -> &str {
        &self.id
    }
}

/// The client id and the secret that a request presents, before they are verified.
struct Credentials {
    id: String,
    secret: Option<String>,
}

impl<A: App> OAuthRequest<'_, A> {
    /// Identifies the client, and verifies its secret if it has one. The client may send the secret
    /// in the `Authorization` header or in the body, whichever method it registered.
    pub(super) async fn authenticate_client(
        &self,
        parameters: &Parameters,
    ) -> Result<AuthenticatedClient> {
        let Credentials { id, secret } = Credentials::of(self.request(), parameters)?;

        // A client whose id is a URL is a public client. Its document is not fetched here, because
        // Enact fetches documents only for a signed-in user, and did so before it issued any code
        // to the client.
        if document_url(&id).is_some() {
            return Ok(AuthenticatedClient { id });
        }

        let client = self.registered_client(&id).await?.ok_or_else(unknown_client)?;
        if client_id::is_confidential(&id) {
            let is_correct = secret.zip(client.secret_hash).is_some_and(|(secret, expected)| {
                hash(&secret).as_bytes().ct_eq(expected.as_bytes()).into()
            });
            if !is_correct {
                return Err(oauth_error(
                    INVALID_CLIENT,
                    "The client's secret is missing or wrong.",
                ));
            }
        }
        Ok(AuthenticatedClient { id })
    }
}

impl Credentials {
    /// Reads the credentials from the `Authorization` header and the body. Fails if the two
    /// conflict.
    fn of(request: &Parts, parameters: &Parameters) -> Result<Self> {
        let id = parameters.optional("client_id")?;
        let secret = parameters.optional("client_secret")?.map(str::to_owned);

        // The header may instead have the password for a proxy in front of the app. It is ignored
        // if the body names another client and the header's user name does not look like a client
        // id.
        let basic = Self::basic(request).filter(|basic| {
            id.is_none_or(|id| id == basic.id) || client_id::is_well_formed(&basic.id)
        });
        let Some(basic) = basic else {
            return Ok(Self { id: parameters.required("client_id")?.to_owned(), secret });
        };

        let ids_differ = id.is_some_and(|id| id != basic.id);
        let secrets_differ = secret.is_some() && basic.secret.is_some() && secret != basic.secret;
        if ids_differ || secrets_differ {
            let message =
                "The Authorization header and the body have different client credentials.";
            return Err(oauth_error("invalid_request", message));
        }
        Ok(Self { id: basic.id, secret: basic.secret.or(secret) })
    }

    /// Reads an `Authorization: Basic` header, in which the id and the secret are percent-encoded.
    fn basic(request: &Parts) -> Option<Self> {
        let header = request.headers.get(header::AUTHORIZATION)?.to_str().ok()?;
        let (scheme, encoded) = header.trim_ascii().split_once([' ', '\t'])?;
        if !scheme.eq_ignore_ascii_case("basic") {
            return None;
        }

        let pair =
            BASE64_STANDARD_NO_PAD.decode(encoded.trim_ascii().trim_end_matches('=')).ok()?;

        // The pair is split at the last colon, because not every client encodes its id, and an id
        // that is a URL contains colons.
        let (id, secret) = str::from_utf8(&pair).ok()?.rsplit_once(':')?;

        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Some(Self { id: decoded(id), secret: (!secret.is_empty()).then(|| decoded(secret)) })
    }
}

/// Returns the `invalid_client` error for an unknown client. On this error, the official TypeScript
/// client discards its registration and registers again.
pub(super) fn unknown_client() -> Error {
    oauth_error(
        INVALID_CLIENT,
        "The client is unknown, or its registration has expired. Register again.",
    )
}
