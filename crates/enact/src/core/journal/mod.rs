//! The audit trail, as the app reads it.

pub(crate) mod store;

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, TimeDelta, Utc};
use sea_query::Order;
use serde::{Serialize, Serializer};
use uuid::Uuid;

use self::store::{JournalRow, Selection};
use super::app::App;
use super::effect::EffectKind;
use super::surface::Surface;
use super::tenant::TenantKey;
use crate::base::error::{Error, Result};
use crate::db::handle::Db;

/// How old a feed's cursor may be, and how long a call may take to commit. Younger entries are
/// still to be heard.
pub(crate) const FEED_WINDOW: TimeDelta = TimeDelta::minutes(10);

/// A query of the journal, which has one entry for each completed call that is not a Read, and one
/// for each attempt of a handler that holds no transaction.
///
/// [`Cx::journal`](crate::Cx::journal) starts one in the call's tenant, and
/// [`Actions::journal`](crate::Actions::journal) one over all tenants.
///
/// ```
/// # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
/// # async fn audit(actions: enact::Actions<Notes>) -> enact::Result<()> {
/// let page = actions.journal().by_user(7).newest(50).await?;
/// if let Some(last) = page.last() {
///     let next_page = actions.journal().by_user(7).before(last.id()).newest(50).await?;
/// }
/// # Ok(()) }
/// ```
#[must_use]
pub struct Journal<A: App> {
    db: Db<A::Db>,
    selection: Selection,
}

/// One call in the [`Journal`]. Of the input it holds the typed ids, and nothing else.
///
/// It serialises as the `journal --json` command prints it.
#[derive(Clone, Debug, Serialize)]
pub struct JournalEntry {
    id: i64,
    at: DateTime<Utc>,
    #[serde(serialize_with = "as_text")]
    status: EntryStatus,
    action: String,
    #[serde(serialize_with = "as_text")]
    effect: EffectKind,
    #[serde(serialize_with = "as_text")]
    surface: Surface,
    model_driven: bool,
    confirmed: bool,
    actor: Option<String>,
    tenant: Option<String>,
    credential_id: Option<String>,
    request_id: Uuid,
    operation_id: Option<Uuid>,
    records: BTreeMap<String, Vec<String>>,
    touches: Vec<String>,
}

/// How far a [`JournalEntry`]'s call got. One that is a single transaction has an entry only if it
/// completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EntryStatus {
    /// The handler ran to its end.
    Completed,
    /// The handler is running, or its process died. It may have had its effect.
    Started,
    /// The handler said no.
    Refused,
    /// The handler stopped with an error or a panic. It may have had its effect.
    Failed,
}

impl<A: App> Journal<A> {
    /// Only the calls in this tenant. A query that is in one tenant already finds nothing in another.
    pub fn in_tenant(mut self, key: TenantKey<A>) -> Self {
        self.selection.tenant_keys.push(key.to_string());
        self
    }

    /// Only this person's calls.
    pub fn by_user(mut self, key: A::UserKey) -> Self {
        self.selection.user_keys.push(key.to_string());
        self
    }

    /// Only entries after the one with this id.
    pub fn after(mut self, id: i64) -> Self {
        self.selection.after = Some(id);
        self
    }

    /// Only entries before the one with this id.
    pub fn before(mut self, id: i64) -> Self {
        self.selection.before = Some(id);
        self
    }

    /// The newest entries, newest first.
    pub async fn newest(self, limit: u32) -> Result<Vec<JournalEntry>> {
        self.fetch(Order::Desc, limit).await
    }

    /// The oldest entries, oldest first.
    pub async fn oldest(self, limit: u32) -> Result<Vec<JournalEntry>> {
        self.fetch(Order::Asc, limit).await
    }

    pub(crate) fn new(db: Db<A::Db>) -> Self {
        Self { db, selection: Selection::default() }
    }

    async fn fetch(self, order: Order, limit: u32) -> Result<Vec<JournalEntry>> {
        let rows = store::select(&self.db, self.selection.condition(), order, limit).await?;
        rows.into_iter().map(|(id, row)| JournalEntry::from_row(id, row)).collect()
    }
}

impl JournalEntry {
    /// Its place in the journal. On a server, a call that is still open can later commit an entry
    /// with a lower one.
    pub fn id(&self) -> i64 {
        self.id
    }

    /// When it was written.
    pub fn at(&self) -> DateTime<Utc> {
        self.at
    }

    /// How far the call got.
    pub fn status(&self) -> EntryStatus {
        self.status
    }

    /// The action's name.
    pub fn action(&self) -> &str {
        &self.action
    }

    /// The action's effect.
    pub fn effect(&self) -> EffectKind {
        self.effect
    }

    /// Where the call arrived.
    pub fn surface(&self) -> Surface {
        self.surface
    }

    /// Whether a model made the call, or one around it.
    pub fn is_model_driven(&self) -> bool {
        self.model_driven
    }

    /// Whether the person confirmed the call on a card.
    pub fn is_confirmed(&self) -> bool {
        self.confirmed
    }

    /// The person's primary key.
    pub fn actor(&self) -> Option<&str> {
        self.actor.as_deref()
    }

    /// The tenant's primary key. An account-level action has none.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// The id of the token, connection or [`Credential`](crate::Credential) that signed the request in.
    pub fn credential_id(&self) -> Option<&str> {
        self.credential_id.as_deref()
    }

    /// The id that a request and all its nested calls share.
    pub fn request_id(&self) -> Uuid {
        self.request_id
    }

    /// The [id](crate::Cx::operation_id) that the attempts at one operation share.
    pub fn operation_id(&self) -> Option<Uuid> {
        self.operation_id
    }

    /// The table and primary key of each record that the input named.
    pub fn records(&self) -> impl Iterator<Item = (&str, &str)> {
        self.records.iter().flat_map(|(table, keys)| keys.iter().map(|key| (&**table, &**key)))
    }

    /// The keys that the action makes stale when it completes.
    pub fn touches(&self) -> &[String] {
        &self.touches
    }

    fn from_row(id: i64, row: JournalRow) -> Result<Self> {
        fn named<T: fmt::Display>(all: impl IntoIterator<Item = T>, name: &str) -> Result<T> {
            let found = all.into_iter().find(|it| it.to_string() == name);
            found.ok_or_else(|| Error::other(format!("the journal has the unknown word {name:?}")))
        }
        let at = DateTime::from_timestamp_millis(row.at);
        Ok(Self {
            id,
            at: at.ok_or_else(|| Error::other("an entry's time is out of range"))?,
            status: named(EntryStatus::ALL, &row.status)?,
            action: row.action,
            effect: named(EffectKind::ALL, &row.effect)?,
            surface: named(Surface::ALL, &row.surface)?,
            model_driven: row.model_driven,
            confirmed: row.confirmed,
            actor: row.user_key,
            tenant: row.tenant_key,
            credential_id: row.credential_id,
            request_id: row.request_id.parse()?,
            operation_id: row.operation_id.map(|id| id.parse()).transpose()?,
            records: serde_json::from_str(&row.records)?,
            touches: serde_json::from_str(&row.touches)?,
        })
    }
}

impl EntryStatus {
    const ALL: [Self; 4] = [Self::Completed, Self::Started, Self::Refused, Self::Failed];

    /// The status in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Started => "started",
            Self::Refused => "refused",
            Self::Failed => "failed",
        }
    }
}

impl fmt::Display for EntryStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl<A: App> fmt::Debug for Journal<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Journal").field(&self.selection).finish()
    }
}

fn as_text<S: Serializer>(word: &impl fmt::Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(word)
}
