//! The built-in store of bearer tokens, which creates, lists, revokes and authenticates them.

pub(crate) mod store;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use uuid::Uuid;

use self::store::TokenRow;
use super::app::App;
use super::auth_transaction::UserLookup;
use super::caller::Caller;
use super::credential::Credential;
use super::grants::Grants;
use super::restrictions::Restrictions;
use super::runtime::Runtime;
use crate::base::crypto::secret::{hash, new_secret};
use crate::base::error::{Error, Result, allow_if};
use crate::base::task::spawn_tracked;
use crate::db::Access;
use crate::db::handle::Db;

/// The prefix of every token's secret. It lets secret scanners recognize a token, and lets Enact
/// distinguish its own tokens from the app's.
const PREFIX: &str = "enact_";

/// The shortest interval between two updates of a token's last use.
const LAST_USE_PRECISION: TimeDelta = TimeDelta::minutes(1);

/// Enact's built-in store of bearer tokens.
///
/// A token's secret is random. Enact returns the secret once, when it creates the token, and stores
/// only its hash. Get the store from [`Actions::tokens`](crate::Actions::tokens) or
/// [`Cx::tokens`](crate::Cx::tokens).
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start().await; let actions = app.actions();
/// use enact::{EffectKind, Grants, NewToken};
///
/// let settings = NewToken::new(Grants::of([EffectKind::Read])).named("Reports");
/// let issued = actions.tokens().create(&USER, settings).await?;
///
/// // This is the only time that the secret is available, so show it to the user now.
/// assert!(issued.secret().starts_with("enact_"));
///
/// let tokens = actions.tokens().list(USER.id).await?;
/// assert_eq!(tokens[0].name(), Some("Reports"));
///
/// assert!(actions.tokens().revoke(USER.id, tokens[0].id()).await?);
/// # Ok(()) }
/// ```
#[doc(alias = "api_key", alias = "bearer", alias = "personal_access_token")]
pub struct Tokens<A: App> {
    runtime: Arc<Runtime<A>>,
    db: Db<A::Db>,
}

/// The settings for a bearer token that [`Tokens::create`] is to create.
///
/// ```
/// # use example_notes::*;
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start().await; let actions = app.actions();
/// use std::time::Duration;
///
/// use enact::{EffectKind, Grants, NewToken};
///
/// let settings = NewToken::new(Grants::of([EffectKind::Read]))
///     .named("Reports")
///     .expires_in(Duration::from_hours(24));
///
/// let issued = actions.tokens().create(&USER, settings).await?;
/// assert!(issued.token().expires_at().is_some());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct NewToken {
    grants: Grants,
    name: Option<String>,
    lifetime: Option<Duration>,
}

impl NewToken {
    /// Creates the settings for a token that has these grants, has no name and never expires.
    pub fn new(grants: Grants) -> Self {
        Self { grants, name: None, lifetime: None }
    }

    /// Sets a name by which the token's owner can recognize it.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets how long the token works, counted from its creation.
    #[doc(alias = "ttl", alias = "lifetime")]
    pub fn expires_in(self, lifetime: Duration) -> Self {
        Self { lifetime: Some(lifetime), ..self }
    }
}

/// A newly created bearer token together with its secret, as returned by [`Tokens::create`].
#[derive(Clone)]
pub struct IssuedToken {
    secret: String,
    token: Token,
}

impl IssuedToken {
    /// Returns the secret that the owner sends as their bearer token. Enact stores only its hash,
    /// so you cannot retrieve the secret later.
    pub fn secret(&self) -> &str {
        &self.secret
    }

    /// Returns the token's other details, such as its id and its grants.
    pub fn token(&self) -> &Token {
        &self.token
    }
}

impl fmt::Debug for IssuedToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IssuedToken").field("token", &self.token).finish_non_exhaustive()
    }
}

/// The stored details of a bearer token, which include everything except its secret.
///
/// [`Tokens::list`] returns these. See [`Tokens`] for an example.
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
    /// Creates a token for `user`, and returns it with its secret.
    ///
    /// # Errors
    ///
    /// Returns [`Error::denied`] inside a call that is model-driven or was authenticated with a
    /// token, because the new token would outlive the access that created it.
    ///
    /// Returns the [`Refusal`](crate::Refusal) `enact-unknown-ability` if the grants name a scope or
    /// an action that the app does not have. Its message lists the known abilities.
    ///
    /// Also fails if the expiry time is too far away to represent, if the operating system provides
    /// no random bytes, or if the database write fails.
    pub async fn create(&self, user: &A::User, new: NewToken) -> Result<IssuedToken> {
        let current = Restrictions::current();
        allow_if(!current.model_driven() && !current.by_token)?;
        self.runtime.catalog.check_abilities(&new.grants)?;

        let now = self.runtime.clock.now();
        let expiry = |lifetime| {
            let at =
                TimeDelta::from_std(lifetime).ok().and_then(|delta| now.checked_add_signed(delta));
            at.map(|at| at.timestamp_millis())
                .ok_or_else(|| Error::other("the token's lifetime is too long"))
        };

        let row = TokenRow {
            id: Uuid::now_v7().to_string(),
            name: new.name,
            user_key: A::user_key(user).to_string(),
            abilities: new.grants.to_text(),
            tenant_key: new.grants.tenant,
            created_at: now.timestamp_millis(),
            expires_at: new.lifetime.map(expiry).transpose()?,
            last_used_at: None,
        };

        let secret = new_secret(PREFIX)?;
        store::insert(&self.db, hash(&secret), &row).await?;
        Ok(IssuedToken { secret, token: Token::from_row(row)? })
    }

    /// Returns a user's tokens, oldest first, including expired ones.
    ///
    /// # Errors
    ///
    /// Fails if the database query fails, or if a stored token cannot be decoded.
    pub async fn list(&self, user: A::UserKey) -> Result<Vec<Token>> {
        self.list_of(Some(user)).await
    }

    /// Revokes one of a user's tokens, and returns `false` if the user has no token with this id.
    ///
    /// The next call that uses the token is rejected, on every node.
    ///
    /// # Errors
    ///
    /// Fails if the database write fails.
    pub async fn revoke(&self, user: A::UserKey, id: Uuid) -> Result<bool> {
        self.revoke_of(Some(user), id).await
    }

    pub(crate) fn new(runtime: &Arc<Runtime<A>>, db: Db<A::Db>) -> Self {
        Self { runtime: runtime.clone(), db }
    }

    /// Returns one user's tokens, or all tokens if `user` is `None`.
    pub(crate) async fn list_of(&self, user: Option<A::UserKey>) -> Result<Vec<Token>> {
        let rows = store::list(&self.db, user.map(|key| key.to_string())).await?;
        rows.into_iter().map(Token::from_row).collect()
    }

    /// Revokes a token. If `user` is `None`, the token can belong to anyone.
    pub(crate) async fn revoke_of(&self, user: Option<A::UserKey>, id: Uuid) -> Result<bool> {
        let user_key = user.map(|key| key.to_string());
        Ok(store::delete(&self.db, id.to_string(), user_key).await?)
    }

    /// Returns the caller for a token's secret. Returns `None` if the token is unknown or has
    /// expired, or if `users` does not find its user.
    pub(crate) async fn authenticate(
        &self,
        secret: &str,
        users: &UserLookup<A>,
    ) -> Result<Option<Caller<A>>> {
        let Some(row) = store::find(&self.db, hash(secret)).await? else { return Ok(None) };
        let token = Token::from_row(row)?;
        let now = self.runtime.clock.now();

        let is_unexpired = token.expires_at.is_none_or(|end| now < end);
        let key = token.user.parse().ok().filter(|_| is_unexpired);
        let Some(key) = key else { return Ok(None) };
        let Some(user) = users.find_user(&self.runtime.app, key).await? else { return Ok(None) };

        if token.last_used_at.is_none_or(|last| now - last >= LAST_USE_PRECISION) {
            self.mark_used(token.id.to_string(), now);
        }
        Ok(Some(Credential::new(user, token.grants).id(token.id).into_caller()))
    }

    /// Records a token's last use in a background task, so that a Read never waits for a write
    /// lock.
    fn mark_used(&self, id: String, now: DateTime<Utc>) {
        if !self.runtime.tokens_in_use.lock().insert(id.clone()) {
            return;
        }

        let runtime = self.runtime.clone();
        spawn_tracked(&self.runtime.tasks, async move {
            let db = Db::autocommit(&runtime.database, Access::Write);
            if let Err(error) = store::mark_used(&db, &id, now.timestamp_millis()).await {
                tracing::warn!(target: "enact", %error, "could not write a token's last use");
            }
            runtime.tokens_in_use.lock().remove(&id);
        });
    }
}

/// Returns `true` if a bearer token has the prefix of the tokens in this store.
pub(crate) fn has_enact_prefix(secret: &str) -> bool {
    secret.starts_with(PREFIX)
}

impl Token {
    /// Returns the token's id, which [`Tokens::revoke`] takes. The id is not a secret.
    pub fn id(&self) -> Uuid {
        self.id
    }

    /// Returns the name that was set with [`NewToken::named`], if any.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Returns the primary key of the user who owns the token.
    #[doc(alias = "owner", alias = "user")]
    pub fn actor(&self) -> &str {
        &self.user
    }

    /// Returns what the token allows, and the tenant that it is bound to, if any.
    pub fn grants(&self) -> &Grants {
        &self.grants
    }

    /// Returns the time at which the token was created.
    pub fn created_at(&self) -> DateTime<Utc> {
        self.created_at
    }

    /// Returns the time at which the token stops working, or `None` if it never expires.
    pub fn expires_at(&self) -> Option<DateTime<Utc>> {
        self.expires_at
    }

    /// Returns the time at which the token last authenticated a request, to within a minute.
    /// Returns `None` if the token has never been used.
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
