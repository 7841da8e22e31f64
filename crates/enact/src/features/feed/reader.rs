//! Reads the invalidated keys from the journal for each client, and issues the cursors with which
//! clients resume.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use sea_query::{Expr, ExprTrait};
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

use super::position::{self, Position};
use super::tail::{self, JournalTail, JournalUpdate, MAX_GAPS_PER_QUERY};
use crate::base::crypto::cipher::Cipher;
use crate::base::error::Result;
use crate::base::task::spawn;
use crate::core::app::App;
use crate::core::journal::FEED_WINDOW;
use crate::core::journal::store::InvalidationRow;
use crate::core::runtime::Runtime;
use crate::core::tenant;
use crate::db::Access;
use crate::db::handle::Db;

/// How often a node reads the journal while at least one stream is open.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The change feed of one node, which all of that node's clients share.
pub(crate) struct Feed<A: App> {
    runtime: Arc<Runtime<A>>,
    /// Encrypts cursors, because a plain position would reveal how much all the tenants write.
    cursor_cipher: Cipher,
    tail: tokio::sync::Mutex<JournalTail>,
    /// Sends the result of each read of the journal to the open streams.
    updates: broadcast::Sender<Arc<JournalUpdate>>,
    /// Whether the task that polls the journal is running.
    is_polling: Mutex<bool>,
}

/// The clients that are told about a write.
///
/// The serialized value is bound into each cursor's encryption, so the variant names are a wire
/// format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum Audience {
    /// The members of the tenant with this key.
    Tenant(String),
    /// The user with this key, for their writes that ran in no tenant.
    Person(String),
    /// Every user, in an app without tenants.
    Everyone,
}

/// One response or event of the feed.
#[derive(Serialize)]
pub(crate) struct Changes {
    /// The value that the client sends back to get later changes.
    pub(crate) cursor: String,
    /// The invalidated keys.
    touches: BTreeSet<String>,
}

/// The content of a cursor, before it is encrypted.
#[derive(Deserialize, Serialize)]
struct Cursor {
    issued_at: i64,
    position: Position,
}

impl Audience {
    /// Returns the audience for a call with this tenant and user. In an app with tenants, a call
    /// that has neither has no audience.
    pub(crate) fn of<A: App>(tenant_key: Option<String>, user_key: Option<String>) -> Option<Self> {
        match tenant::route_parameter::<A>() {
            Some(_) => tenant_key.map(Self::Tenant).or(user_key.map(Self::Person)),
            None => Some(Self::Everyone),
        }
    }

    /// Matches the journal rows that this audience is told about.
    fn rows(&self) -> Expr {
        match self {
            Self::Tenant(key) => Expr::col("tenant_key").eq(key),
            Self::Person(key) => {
                Expr::col("tenant_key").is_null().and(Expr::col("user_key").eq(key))
            }
            Self::Everyone => Expr::col("tenant_key").is_null(),
        }
    }
}

impl<A: App> Feed<A> {
    pub(crate) fn new(runtime: Arc<Runtime<A>>, cursor_cipher: Cipher) -> Self {
        Self {
            runtime,
            cursor_cipher,
            tail: Default::default(),
            updates: broadcast::Sender::new(64),
            is_polling: false.into(),
        }
    }

    /// Returns the keys that have been invalidated since `cursor`. Without a cursor, this returns
    /// no keys and a first cursor.
    pub(crate) async fn changes_since(
        &self,
        audience: &Audience,
        cursor: Option<&str>,
    ) -> Result<Changes> {
        let update = self.catch_up().await?;
        self.changes_up_to(&update.position, audience, cursor).await
    }

    /// Returns a stream that yields the changes since `cursor`, and then each later change. The
    /// node reads the journal once for all of its streams.
    pub(crate) async fn subscribe(
        self: &Arc<Self>,
        audience: Audience,
        cursor: Option<&str>,
    ) -> Result<impl Stream<Item = Changes> + use<A>> {
        self.catch_up().await?;
        let (position, receiver) = {
            let tail = self.tail.lock().await;
            (tail.position.clone(), self.updates.subscribe())
        };
        self.start_polling();

        let first = self.changes_up_to(&position, &audience, cursor).await?;
        let later = stream::unfold(
            (self.clone(), audience, receiver),
            async |(feed, audience, mut receiver)| {
                loop {
                    // The stream of a client that has fallen behind ends here. The client then
                    // reconnects with its cursor.
                    let update = receiver.recv().await.ok()?;
                    if let Some(touches) = update.touches.get(&audience) {
                        let changes =
                            feed.changes(&update.position, &audience, touches.clone()).ok()?;
                        return Some((changes, (feed, audience, receiver)));
                    }
                }
            },
        );
        Ok(stream::iter([first]).chain(later))
    }

    /// Returns the keys that were invalidated between `cursor` and `position`. A cursor that has
    /// expired or cannot be read invalidates `*`.
    async fn changes_up_to(
        &self,
        position: &Position,
        audience: &Audience,
        cursor: Option<&str>,
    ) -> Result<Changes> {
        let mut touches = BTreeSet::new();
        match cursor.map(|cursor| self.decrypt_cursor(cursor, audience)) {
            None => {}
            Some(None) => drop(touches.insert("*".to_owned())),
            Some(Some(from)) => {
                let db = Db::autocommit(&self.runtime.database, Access::Read);
                let gaps = position::rows_in_gaps(&from.gaps).map(|gaps| (gaps, 0));
                for (condition, after) in
                    gaps.into_iter().chain([(Expr::cust("1 = 1"), from.highest)])
                {
                    // A row that the new position has not seen is left for the next response.
                    let collect_keys = |row: InvalidationRow| {
                        touches.extend(
                            tail::invalidated_keys(&row)
                                .into_iter()
                                .filter(|_| position.has_seen(row.id)),
                        );
                    };
                    tail::for_each_row::<A>(
                        &db,
                        audience.rows().and(condition),
                        after,
                        collect_keys,
                    )
                    .await?;
                }
            }
        }

        self.changes(position, audience, touches)
    }

    /// Reads the new journal rows, and sends any invalidations to the open streams.
    async fn catch_up(&self) -> Result<Arc<JournalUpdate>> {
        let mut tail = self.tail.lock().await;
        let db = Db::autocommit(&self.runtime.database, Access::Read);
        let update = Arc::new(tail.catch_up::<A>(&db, self.now()).await?);
        if !update.touches.is_empty() {
            self.updates.send(update.clone()).ok();
        }
        Ok(update)
    }

    /// Starts the task that polls the journal, unless it is already running. The task ends when no
    /// stream is open.
    fn start_polling(self: &Arc<Self>) {
        if std::mem::replace(&mut *self.is_polling.lock(), true) {
            return;
        }

        let feed = self.clone();
        let should_continue = |feed: &Self| {
            let mut is_polling = feed.is_polling.lock();
            *is_polling = feed.updates.receiver_count() > 0;
            *is_polling
        };
        spawn(async move {
            while should_continue(&feed) {
                tokio::time::sleep(POLL_INTERVAL).await;
                if let Err(error) = feed.catch_up().await {
                    tracing::warn!(target: "enact", %error, "could not read the journal for the change feed");
                }
            }
        });
    }

    /// Builds a response with these keys and a new cursor for `position`.
    fn changes(
        &self,
        position: &Position,
        audience: &Audience,
        touches: BTreeSet<String>,
    ) -> Result<Changes> {
        let cursor = Cursor {
            issued_at: self.now(),
            position: position.with_max_gaps(MAX_GAPS_PER_QUERY / 2),
        };
        let cursor = self
            .cursor_cipher
            .encrypt(&serde_json::to_vec(&cursor)?, &serde_json::to_string(audience)?)?;
        Ok(Changes { cursor, touches })
    }

    /// Decrypts a cursor. Returns `None` if it is not valid, was issued to another audience, or is
    /// older than [`FEED_WINDOW`].
    fn decrypt_cursor(&self, cursor: &str, audience: &Audience) -> Option<Position> {
        let bytes =
            self.cursor_cipher.decrypt(cursor.trim(), &serde_json::to_string(audience).ok()?)?;
        let Cursor { issued_at, position } = serde_json::from_slice(&bytes).ok()?;
        (self.now() - issued_at < FEED_WINDOW.num_milliseconds()).then_some(position)
    }

    fn now(&self) -> i64 {
        self.runtime.clock.now().timestamp_millis()
    }
}
