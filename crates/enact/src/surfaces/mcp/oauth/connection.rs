//! A connection: one client, one person, one MCP URL, and the scopes that they last approved.

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use sea_query::{Expr, ExprTrait};
use uuid::Uuid;

use super::redirect::Redirect;
use super::secret::Kind;
use crate::base::crypto::secret::hash;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::credential::Credential;
use crate::core::grants::Grants;
use crate::core::runtime::Runtime;
use crate::db::handle::Db;
use crate::db::transaction::Transaction;
use crate::db::{Access, is_conflict};
use crate::features::connections::store::{self, ConnectionRow, ended_by, owned_by, with_id};

const MOST_RACES: usize = 5;

/// The clients that people have connected through OAuth.
///
/// ```
/// # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
/// # async fn sign_out_everywhere(actions: enact::Actions<Notes>, user: User) -> enact::Result<()> {
/// for connection in actions.connections().list(user.id).await? {
///     actions.connections().revoke(user.id, connection.id()).await?;
/// }
/// # Ok(()) }
/// ```
pub struct Connections<A: App>(pub(super) Arc<Runtime<A>>);

/// What a person has allowed one client.
#[derive(Clone, Debug)]
pub struct Connection {
    id: Uuid,
    client_name: Option<String>,
    destination: String,
    url: String,
    grants: Grants,
    created_at: DateTime<Utc>,
    last_used_at: DateTime<Utc>,
}

impl<A: App> Connections<A> {
    /// A person's connections, oldest first.
    pub async fn list(&self, user: A::UserKey) -> Result<Vec<Connection>> {
        let standing = Expr::not(ended_by(self.0.clock.now().timestamp_millis()));
        let db = Db::autocommit(&self.0.database, Access::Read);
        let rows = store::list(&db, owned_by(user.to_string()).and(standing)).await?;
        rows.into_iter().map(Connection::from_row).collect()
    }

    /// Ends one of a person's connections, and says whether they had it. Its next call is refused, on
    /// every node. The jobs that it has queued still run.
    pub async fn revoke(&self, user: A::UserKey, id: Uuid) -> Result<bool> {
        let theirs = with_id(&id.to_string()).and(owned_by(user.to_string()));
        Ok(store::delete(&Db::autocommit(&self.0.database, Access::Write), theirs).await? > 0)
    }
}

impl Connection {
    /// The id by which it is revoked, and which the journal has as the credential's.
    pub fn id(&self) -> Uuid {
        self.id
    }

    /// What the client calls itself, as plain text. Nothing vouches for it.
    pub fn client_name(&self) -> Option<&str> {
        self.client_name.as_deref()
    }

    /// The scheme and host to which the approval was sent, such as `https://claude.ai`.
    pub fn destination(&self) -> &str {
        &self.destination
    }

    /// The MCP URL that it opens.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The scopes that were approved, bound to the URL's tenant if it has one.
    pub fn grants(&self) -> &Grants {
        &self.grants
    }

    /// When it was approved.
    pub fn created_at(&self) -> DateTime<Utc> {
        self.created_at
    }

    /// When it last took a token, which a client in use does every hour.
    pub fn last_used_at(&self) -> DateTime<Utc> {
        self.last_used_at
    }

    fn from_row(row: ConnectionRow) -> Result<Self> {
        let time = |millis| DateTime::from_timestamp_millis(millis).unwrap_or_default();
        Ok(Self {
            id: row.id.parse()?,
            client_name: row.client_name,
            destination: Redirect::parse(&row.redirect)
                .map(|it| it.destination())
                .unwrap_or_default(),
            url: row.resource,
            grants: Grants { tenant: row.tenant_key, ..Grants::parse(row.scopes.split(' '))? },
            created_at: time(row.created_at),
            last_used_at: time(row.last_used_at),
        })
    }
}

/// The caller of an access token, at the URL of its connection and nowhere else.
pub(super) async fn caller<A: App>(
    runtime: &Runtime<A>,
    db: &Db<A::Db>,
    token: &str,
    url: &str,
    in_a_tenant: bool,
) -> Result<Option<Caller<A>>> {
    let now = runtime.clock.now().timestamp_millis();
    let found = store::find_access(db, hash(token), Kind::Access.as_str(), now).await?;
    let found = found.filter(|it| it.resource == url && it.tenant_key.is_some() == in_a_tenant);
    let Some(row) = found else { return Ok(None) };
    let Ok(key) = row.user_key.parse() else { return Ok(None) };
    let Some(user) = runtime.app.find_user(db, key).await? else { return Ok(None) };
    // A route key can pass to another tenant, so the binding is to the primary key.
    let grants = Grants { tenant: row.tenant_key, ..Grants::parse(row.abilities.split(' '))? };
    Ok(Some(Credential::new(user, grants).id(row.connection_id).into_caller()))
}

/// Does `work` in a transaction, and again if it loses a race.
pub(super) async fn atomically<A: App, T, F: Future<Output = Result<T>>>(
    runtime: &Runtime<A>,
    work: impl Fn(Db<A::Db>) -> F,
) -> Result<T> {
    let mut races = 1..MOST_RACES;
    loop {
        let transaction = Transaction::lazy(&runtime.database, Access::Write);
        let outcome = work(transaction.db()).await;
        match transaction.commit_or_roll_back(outcome).await {
            Err(error)
                if error.downcast_ref().is_some_and(is_conflict) && races.next().is_some() => {}
            outcome => return outcome,
        }
    }
}

impl<A: App> fmt::Debug for Connections<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connections").finish_non_exhaustive()
    }
}
