//! Verifies the JWTs that the app's identity provider issues, and caches the provider's public
//! keys.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

use super::fetch::{AddressPolicy, Fetcher};
use crate::base::error::{Error, Result};
use crate::base::task::spawn;
use crate::core::app::App;
use crate::core::caller::{Caller, NamedTenant};
use crate::core::claims::Claims;
use crate::core::credential::Credential;
use crate::core::grants::Grants;
use crate::core::runtime::Runtime;
use crate::core::tenant::Tenant;
use crate::db::handle::Db;

/// How long keys are cached. A key that the provider has withdrawn is still accepted for this long.
const KEY_CACHE_LIFETIME: TimeDelta = TimeDelta::minutes(5);
/// The shortest time between two fetches of the keys, however many tokens name an unknown key.
const MIN_FETCH_INTERVAL: TimeDelta = TimeDelta::seconds(10);
const MAX_KEY_SET_BYTES: usize = 256 * 1024;
/// The clock skew that is tolerated when a token's `exp` and `nbf` claims are checked.
const LEEWAY_SECONDS: u64 = 30;

/// An external identity provider that acts as the authorization server.
pub(in crate::surfaces::mcp) struct Provider {
    pub(super) issuer: String,
    jwks_url: String,
    /// The values of `aud` that are accepted besides the MCP URL.
    audiences: Vec<String>,
    fetcher: Fetcher,
    cached_keys: parking_lot::Mutex<Arc<Keys>>,
    /// When the keys were last requested. The task that holds this lock fetches the keys, while
    /// other tasks wait for the result.
    last_fetch_at: Mutex<DateTime<Utc>>,
}

/// The provider's public keys, each with its `kid` if it has one.
#[derive(Default)]
struct Keys {
    fetched_at: DateTime<Utc>,
    by_id: Vec<(Option<String>, DecodingKey)>,
}

/// A JWK Set (RFC 7517). Its keys are parsed one by one, so that an unusable key can be skipped.
#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

pub(super) fn is_jwt(bearer: &str) -> bool {
    jsonwebtoken::decode_header(bearer).is_ok()
}

impl Provider {
    pub(super) fn new(issuer: &str, jwks_url: &str, audiences: &[String]) -> Self {
        Self {
            issuer: issuer.to_owned(),
            jwks_url: jwks_url.to_owned(),
            audiences: audiences.to_vec(),
            fetcher: Fetcher::new(AddressPolicy::Anywhere),
            cached_keys: Default::default(),
            last_fetch_at: Mutex::default(),
        }
    }

    /// Verifies a JWT that was presented at the MCP URL `url`, and returns its caller. Returns
    /// `None` if the token is invalid or if the app has no user for it.
    pub(super) async fn verify_token<A: App>(
        self: &Arc<Self>,
        runtime: &Runtime<A>,
        db: &Db<A::Db>,
        token: &str,
        url: &str,
        tenant: Option<NamedTenant<A>>,
    ) -> Result<Option<Caller<A>>> {
        let header = jsonwebtoken::decode_header(token)?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.issuer]);

        // A provider copies the client's `resource` parameter into the audience, including any
        // trailing slash.
        let urls = [url.to_owned(), format!("{url}/")];
        validation.set_audience(&[&urls[..], &self.audiences].concat());

        // `jsonwebtoken` accepts a token that lacks a claim, unless the claim is marked as
        // required.
        validation.set_required_spec_claims(&["iss", "aud", "sub", "exp"]);
        validation.validate_nbf = true;
        validation.leeway = LEEWAY_SECONDS;

        let keys = self.keys(&header, runtime.clock.now()).await?;
        let decoded = keys
            .matching(&header)
            .find_map(|key| jsonwebtoken::decode(token, key, &validation).ok());
        let Some(decoded) = decoded else { return Ok(None) };

        let claims = Claims::new(decoded.claims, &runtime.catalog);
        let credential = runtime.app.person_of(db, &claims).await?;
        let Some(mut caller) = credential.map(Credential::into_caller) else { return Ok(None) };

        // The request was sent to one tenant's URL. Binding the grants to that tenant stops the
        // request's nested calls and jobs from reaching another tenant.
        if let Some(tenant) = tenant.filter(|_| caller.grants.tenant.is_none()) {
            caller.grants = match tenant.find(&runtime.app, db).await? {
                Some(tenant) => caller.grants.bound_to(tenant.key()),
                None => Grants::of([]),
            };
        }
        Ok(Some(caller))
    }

    /// Returns the provider's keys. Refreshes them first if the cache has expired or has no key
    /// that matches `header`.
    async fn keys(self: &Arc<Self>, header: &Header, now: DateTime<Utc>) -> Result<Arc<Keys>> {
        let fresh_keys = || {
            Some(self.cached_keys.lock().clone())
                .filter(|keys| (now - keys.fetched_at).abs() < KEY_CACHE_LIFETIME)
        };
        if let Some(keys) = fresh_keys().filter(|keys| keys.matching(header).next().is_some()) {
            return Ok(keys);
        }

        // The fetch runs in its own task so that it cannot be cancelled. Otherwise, unauthenticated
        // clients could cause one fetch after another by disconnecting early.
        spawn(self.clone().refresh_keys(now)).await??;
        fresh_keys().ok_or_else(|| {
            Error::other("the identity provider's keys could not be had a moment ago")
        })
    }

    /// Fetches the keys into the cache, unless the last attempt was within [`MIN_FETCH_INTERVAL`].
    async fn refresh_keys(self: Arc<Self>, now: DateTime<Utc>) -> Result<()> {
        let mut last_fetch_at = self.last_fetch_at.lock().await;
        if (now - *last_fetch_at).abs() >= MIN_FETCH_INTERVAL {
            let fetched = self.fetch().await;
            *last_fetch_at = now;
            let by_id = fetched.map_err(|error| {
                Error::other(format!("the keys at {} cannot be had: {error}", self.jwks_url))
            })?;
            *self.cached_keys.lock() = Arc::new(Keys { fetched_at: now, by_id });
        }
        Ok(())
    }

    /// Fetches the key set. Skips symmetric keys, encryption keys and keys of an unknown type.
    async fn fetch(&self) -> Result<Vec<(Option<String>, DecodingKey)>> {
        let KeySet { keys } = serde_json::from_slice(
            &self.fetcher.get(self.jwks_url.parse()?, MAX_KEY_SET_BYTES).await?,
        )?;

        let verification_key = |key| {
            let jwk: Jwk = serde_json::from_value(key).ok()?;
            let key = DecodingKey::from_jwk(&jwk)
                .ok()
                .filter(|key| key.family() != AlgorithmFamily::Hmac)?;
            let is_for_signing =
                jwk.common.public_key_use.is_none_or(|it| it == PublicKeyUse::Signature);
            is_for_signing.then_some((jwk.common.key_id, key))
        };
        Ok(keys.into_iter().filter_map(verification_key).collect())
    }
}

impl Keys {
    /// Returns the keys that fit the header's algorithm, and its `kid` if it has one.
    fn matching(&self, header: &Header) -> impl Iterator<Item = &DecodingKey> {
        let with_key_id =
            self.by_id.iter().filter(|(id, _)| header.kid.is_none() || *id == header.kid);
        with_key_id.map(|(_, key)| key).filter(|key| key.family() == header.alg.family())
    }
}
