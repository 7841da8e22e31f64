//! The JWTs of an app's own identity provider.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

use super::fetch::{Fetcher, Reach};
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::caller::{Caller, NamedTenant};
use crate::core::claims::Claims;
use crate::core::credential::Credential;
use crate::core::grants::Grants;
use crate::core::runtime::Runtime;
use crate::core::tenant::Tenant;
use crate::db::handle::Db;

/// How long a key still counts that the provider has withdrawn.
const FRESH_FOR: TimeDelta = TimeDelta::minutes(5);
/// However many tokens name a key that is unknown, the provider is asked once in this time.
const ASK_AT_MOST_EVERY: TimeDelta = TimeDelta::seconds(10);
const MOST_BYTES: usize = 256 * 1024;
const LEEWAY_SECONDS: u64 = 30;

pub(in crate::surfaces::mcp) struct Provider {
    pub(super) issuer: String,
    jwks_url: String,
    /// Accepted besides the MCP URL.
    audiences: Vec<String>,
    fetcher: Fetcher,
    known: parking_lot::Mutex<Arc<Keys>>,
    /// When the provider was last asked. Whoever holds it asks, and the others wait.
    asked_at: Mutex<DateTime<Utc>>,
}

#[derive(Default)]
struct Keys {
    fetched_at: DateTime<Utc>,
    by_id: Vec<(Option<String>, DecodingKey)>,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

pub(super) fn is_a_jwt(bearer: &str) -> bool {
    jsonwebtoken::decode_header(bearer).is_ok()
}

impl Provider {
    pub(super) fn new(issuer: &str, jwks_url: &str, audiences: &[String]) -> Self {
        Self {
            issuer: issuer.to_owned(),
            jwks_url: jwks_url.to_owned(),
            audiences: audiences.to_vec(),
            fetcher: Fetcher::new(Reach::Anywhere),
            known: Default::default(),
            asked_at: Mutex::default(),
        }
    }

    pub(super) async fn caller<A: App>(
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
        // A provider copies the client's `resource` into the audience, with any trailing slash.
        let urls = [url.to_owned(), format!("{url}/")];
        validation.set_audience(&[&urls[..], &self.audiences].concat());
        // The library passes a token that lacks a claim, unless that is required.
        validation.set_required_spec_claims(&["iss", "aud", "sub", "exp"]);
        (validation.validate_nbf, validation.leeway) = (true, LEEWAY_SECONDS);

        let keys = self.keys(&header, runtime.clock.now()).await?;
        let decoded = keys
            .fitting(&header)
            .find_map(|key| jsonwebtoken::decode(token, key, &validation).ok());
        let Some(decoded) = decoded else { return Ok(None) };
        let person = runtime.app.person_of(db, &Claims(decoded.claims)).await?;
        let Some(mut caller) = person.map(Credential::into_caller) else { return Ok(None) };
        // The request is for one tenant's URL, so no nested call or job of its may reach another.
        if let Some(tenant) = tenant.filter(|_| caller.grants.tenant.is_none()) {
            caller.grants = match tenant.find(&runtime.app, db).await? {
                Some(tenant) => caller.grants.bound_to(tenant.key()),
                None => Grants::of([]),
            };
        }
        Ok(Some(caller))
    }

    async fn keys(self: &Arc<Self>, header: &Header, now: DateTime<Utc>) -> Result<Arc<Keys>> {
        let fresh = || {
            Some(self.known.lock().clone()).filter(|keys| (now - keys.fetched_at).abs() < FRESH_FOR)
        };
        if let Some(keys) = fresh().filter(|keys| keys.fitting(header).next().is_some()) {
            return Ok(keys);
        }
        // In a task of its own, or each stranger who hung up would leave the next to ask again.
        tokio::spawn(self.clone().renew(now)).await??;
        fresh().ok_or_else(|| {
            Error::other("the identity provider's keys could not be had a moment ago")
        })
    }

    async fn renew(self: Arc<Self>, now: DateTime<Utc>) -> Result<()> {
        let mut asked_at = self.asked_at.lock().await;
        if (now - *asked_at).abs() >= ASK_AT_MOST_EVERY {
            let fetched = self.fetch().await;
            *asked_at = now;
            let by_id = fetched.map_err(|error| {
                Error::other(format!("the keys at {} cannot be had: {error}", self.jwks_url))
            })?;
            *self.known.lock() = Arc::new(Keys { fetched_at: now, by_id });
        }
        Ok(())
    }

    /// A key that is shared, is for encryption or is of an unknown type is passed over.
    async fn fetch(&self) -> Result<Vec<(Option<String>, DecodingKey)>> {
        let KeySet { keys } =
            serde_json::from_slice(&self.fetcher.get(self.jwks_url.parse()?, MOST_BYTES).await?)?;
        let usable = |key| {
            let jwk: Jwk = serde_json::from_value(key).ok()?;
            let key = DecodingKey::from_jwk(&jwk)
                .ok()
                .filter(|key| key.family() != AlgorithmFamily::Hmac)?;
            let signs = jwk.common.public_key_use.is_none_or(|it| it == PublicKeyUse::Signature);
            signs.then_some((jwk.common.key_id, key))
        };
        Ok(keys.into_iter().filter_map(usable).collect())
    }
}

impl Keys {
    fn fitting(&self, header: &Header) -> impl Iterator<Item = &DecodingKey> {
        let named = self.by_id.iter().filter(|(id, _)| header.kid.is_none() || *id == header.kid);
        named.map(|(_, key)| key).filter(|key| key.family() == header.alg.family())
    }
}
