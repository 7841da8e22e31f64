//! The token store.

pub(crate) mod store;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use self::store::TokenRow;
use super::app::App;
use super::caller::Caller;
use super::credential::Credential;
use super::grants::Grants;
use super::restrictions::Restrictions;
use super::runtime::Runtime;
use crate::base::crypto::secret::{hash, new_secret};
use crate::base::error::{Error, Result, allow_if};
use crate::db::Access;
use crate::db::handle::Db;

/// Lets secret scanners know a token, and Enact tell its own from the app's.
const PREFIX: &str = "enact_";

/// A token's last use is written at most this often.
const LAST_USE_PRECISION: TimeDelta = TimeDelta::minutes(1);

/// The store of bearer tokens. Each is random, shown once, and kept as a hash.
///
/// ```
/// # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
/// # async fn mint(actions: enact::Actions<Notes>, user: User) -> enact::Result<()> {
/// use std::time::Duration;
/// use enact::{EffectKind, Grants, NewToken};
///
/// let grants = Grants::of([EffectKind::Read]);
/// let new = NewToken::new(grants).named("Reports").expires_in(Duration::from_secs(86_400));
/// let issued = actions.tokens().create(&user, new).await?;
/// println!("{}", issued.secret());
/// actions.tokens().revoke(user.id, issued.token().id()).await?;
/// # Ok(()) }
/// ```
pub struct Tokens<A: App> {
    runtime: Arc<Runtime<A>>,
    db: Db<A::Db>,
}

/// What a token is to be.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewToken {
    grants: Grants,
    name: Option<String>,
    lifetime: Option<Duration>,
}

impl NewToken {
    /// A token with these grants, which does not expire.
    pub fn new(grants: Grants) -> Self {
        Self { grants, name: None, lifetime: None }
    }

    /// A name by which its owner knows it.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// How long it works.
    pub fn expires_in(self, lifetime: Duration) -> Self {
        Self { lifetime: Some(lifetime), ..self }
    }
}

/// A token that has just been made, with its secret.
#[derive(Clone)]
pub struct IssuedToken {
    secret: String,
    token: Token,
}

impl IssuedToken {
    /// What its owner sends as their bearer token. It cannot be had again.
    pub fn secret(&self) -> &str {
        &self.secret
    }

    /// All else that is known of it.
    pub fn token(&self) -> &Token {
        &self.token
    }
}

impl fmt::Debug for IssuedToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IssuedToken").field("token", &self.token).finish_non_exhaustive()
    }
}

/// What is known of a token, which is all but its secret.
#[derive(Clone, Debug)]
pub struct Token {
    id: Uuid,
    name: Option<String>,
    user: String,
    grants: Grants,
    created_at: DateTime<Utc>,
    expires_at: Option<DateTime<Utc>>,
    last_used_at: Option<DateTime<Utc>>,
}

impl<A: App> Tokens<A> {
    /// Makes a token for `user`.
    ///
    /// It is denied inside a call that is model-driven or that a token signed in, since the new
    /// token would outlive that one.
    pub async fn create(&self, user: &A::User, new: NewToken) -> Result<IssuedToken> {
        let current = Restrictions::current();
        allow_if(!current.model_driven() && !current.by_token)?;

        let now = self.runtime.clock.now();
        let expiry = |lifetime| {
            let at = TimeDelta::from_std(lifetime).ok().and_then(|it| now.checked_add_signed(it));
            at.map(|at| at.timestamp_millis())
                .ok_or_else(|| Error::other("the token's lifetime is too long"))
        };
        let row = TokenRow {
            id: Uuid::now_v7().to_string(),
            name: new.name,
            user_key: A::user_key(user).to_string(),
            abilities: new.grants.abilities().collect::<Vec<_>>().join(" "),
            tenant_key: new.grants.tenant,
            created_at: now.timestamp_millis(),
            expires_at: new.lifetime.map(expiry).transpose()?,
            last_used_at: None,
        };
        let secret = new_secret(PREFIX)?;
        store::insert(&self.db, hash(&secret), &row).await?;
        Ok(IssuedToken { secret, token: Token::from_row(row)? })
    }

    /// A person's tokens, oldest first, expired ones too.
    pub async fn list(&self, user: A::UserKey) -> Result<Vec<Token>> {
        self.list_of(Some(user)).await
    }

    /// Revokes one of a person's tokens, and says whether they had it. The next call with it is
    /// refused, on every node.
    pub async fn revoke(&self, user: A::UserKey, id: Uuid) -> Result<bool> {
        self.revoke_of(Some(user), id).await
    }

    pub(crate) fn new(runtime: &Arc<Runtime<A>>, db: Db<A::Db>) -> Self {
        Self { runtime: runtime.clone(), db }
    }

    pub(crate) async fn list_of(&self, user: Option<A::UserKey>) -> Result<Vec<Token>> {
        let rows = store::list(&self.db, user.map(|key| key.to_string())).await?;
        rows.into_iter().map(Token::from_row).collect()
    }

    pub(crate) async fn revoke_of(&self, user: Option<A::UserKey>, id: Uuid) -> Result<bool> {
        let user_key = user.map(|key| key.to_string());
        Ok(store::delete(&self.db, id.to_string(), user_key).await?)
    }

    /// The caller of a secret that is in the store and has not expired.
    pub(crate) async fn authenticate(&self, secret: &str) -> Result<Option<Caller<A>>> {
        let Some(row) = store::find(&self.db, hash(secret)).await? else { return Ok(None) };
        let (token, now) = (Token::from_row(row)?, self.runtime.clock.now());
        let key = token.user.parse().ok().filter(|_| token.expires_at.is_none_or(|end| now < end));
        let Some(key) = key else { return Ok(None) };
        let Some(user) = self.runtime.app.find_user(&self.db, key).await? else { return Ok(None) };
        if token.last_used_at.is_none_or(|last| now - last >= LAST_USE_PRECISION) {
            self.mark_used(token.id.to_string(), now);
        }
        Ok(Some(Credential::new(user, token.grants).id(token.id).into_caller()))
    }

    /// Off the request's path, so that a Read never waits for the writer's turn.
    fn mark_used(&self, id: String, now: DateTime<Utc>) {
        if !self.runtime.tokens_in_use.lock().insert(id.clone()) {
            return;
        }
        let runtime = self.runtime.clone();
        self.runtime.tasks.spawn(async move {
            let db = Db::autocommit(&runtime.database, Access::Write);
            if let Err(error) = store::mark_used(&db, &id, now.timestamp_millis()).await {
                tracing::warn!(target: "enact", %error, "could not write a token's last use");
            }
            runtime.tokens_in_use.lock().remove(&id);
        });
    }
}

/// Whether a bearer token has the form of the store's own.
pub(crate) fn is_ours(secret: &str) -> bool {
    secret.starts_with(PREFIX)
}

impl Token {
    /// The id by which it is revoked. It is no secret.
    pub fn id(&self) -> Uuid {
        self.id
    }

    /// The name that it was given.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Its owner's primary key.
    pub fn actor(&self) -> &str {
        &self.user
    }

    /// What it allows.
    pub fn grants(&self) -> &Grants {
        &self.grants
    }

    /// When it was made.
    pub fn created_at(&self) -> DateTime<Utc> {
        self.created_at
    }

    /// When it stops working.
    pub fn expires_at(&self) -> Option<DateTime<Utc>> {
        self.expires_at
    }

    /// When it last signed a request in, to within a minute.
    pub fn last_used_at(&self) -> Option<DateTime<Utc>> {
        self.last_used_at
    }

    fn from_row(row: TokenRow) -> Result<Self> {
        let time = |millis| {
            DateTime::from_timestamp_millis(millis)
                .ok_or_else(|| Error::other("a token's time is out of range"))
        };
        Ok(Self {
            id: row.id.parse()?,
            name: row.name,
            user: row.user_key,
            grants: Grants {
                tenant: row.tenant_key,
                ..Grants::parse(row.abilities.split_whitespace())?
            },
            created_at: time(row.created_at)?,
            expires_at: row.expires_at.map(time).transpose()?,
            last_used_at: row.last_used_at.map(time).transpose()?,
        })
    }
}

impl<A: App> fmt::Debug for Tokens<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokens").finish_non_exhaustive()
    }
}
