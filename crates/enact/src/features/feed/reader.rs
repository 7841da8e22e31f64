//! The change feed: which keys completed writes have touched, read from the journal.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use sea_query::{Expr, ExprTrait};
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

use super::position::{self, Position};
use super::tail::{self, GAPS_IN_A_QUERY, News, Tail};
use crate::base::crypto::cipher::Cipher;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::journal::FEED_WINDOW;
use crate::core::journal::store::InvalidationRow;
use crate::core::runtime::Runtime;
use crate::core::tenant;
use crate::db::Access;
use crate::db::handle::Db;

const POLL: Duration = Duration::from_millis(250);

pub(crate) struct Feed<A: App> {
    runtime: Arc<Runtime<A>>,
    /// A position tells how much every tenant writes.
    cursors: Cipher,
    tail: tokio::sync::Mutex<Tail>,
    news: broadcast::Sender<Arc<News>>,
    is_polling: Mutex<bool>,
}

/// Who hears of a write.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) enum Audience {
    Tenant(String),
    Person(String),
    /// In an app without tenants.
    Everyone,
}

#[derive(Serialize)]
pub(crate) struct Changes {
    pub(crate) cursor: String,
    touches: BTreeSet<String>,
}

#[derive(Deserialize, Serialize)]
struct Cursor {
    issued_at: i64,
    position: Position,
}

impl Audience {
    pub(crate) fn of<A: App>(tenant_key: Option<String>, user_key: Option<String>) -> Option<Self> {
        match tenant::parameter::<A>() {
            Some(_) => tenant_key.map(Self::Tenant).or(user_key.map(Self::Person)),
            None => Some(Self::Everyone),
        }
    }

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
    pub(crate) fn new(runtime: Arc<Runtime<A>>, cursors: Cipher) -> Self {
        Self {
            runtime,
            cursors,
            tail: Default::default(),
            news: broadcast::Sender::new(64),
            is_polling: false.into(),
        }
    }

    /// What was touched since a cursor. With none, that is nothing.
    pub(crate) async fn since(&self, audience: &Audience, cursor: Option<&str>) -> Result<Changes> {
        let news = self.catch_up().await?;
        self.up_to(&news.position, audience, cursor).await
    }

    /// The same, and then each later change. However many follow, the node reads the journal once.
    pub(crate) async fn follow(
        self: &Arc<Self>,
        audience: Audience,
        cursor: Option<&str>,
    ) -> Result<impl Stream<Item = Changes> + use<A>> {
        self.catch_up().await?;
        let (position, receiver) = {
            let tail = self.tail.lock().await;
            (tail.position.clone(), self.news.subscribe())
        };
        self.keep_polling();
        let first = self.up_to(&position, &audience, cursor).await?;
        let later = stream::unfold(
            (self.clone(), audience, receiver),
            async |(feed, audience, mut receiver)| {
                loop {
                    // A reader that has fallen behind is cut off, and comes back with its cursor.
                    let news = receiver.recv().await.ok()?;
                    if let Some(touches) = news.touches.get(&audience) {
                        let changes =
                            feed.changes(&news.position, &audience, touches.clone()).ok()?;
                        return Some((changes, (feed, audience, receiver)));
                    }
                }
            },
        );
        Ok(stream::iter([first]).chain(later))
    }

    async fn up_to(
        &self,
        position: &Position,
        audience: &Audience,
        cursor: Option<&str>,
    ) -> Result<Changes> {
        let mut touches = BTreeSet::new();
        match cursor.map(|cursor| self.open(cursor, audience)) {
            None => {}
            Some(None) => drop(touches.insert("*".to_owned())),
            Some(Some(from)) => {
                let db = Db::autocommit(&self.runtime.database, Access::Read);
                let gaps = position::within(&from.gaps).map(|gaps| (gaps, 0));
                for (which, after) in gaps.into_iter().chain([(Expr::cust("1 = 1"), from.highest)])
                {
                    // What the new position has not heard comes with the next answer.
                    let heard = |row: InvalidationRow| {
                        touches.extend(
                            tail::keys_of(&row).into_iter().filter(|_| position.has_heard(row.id)),
                        );
                    };
                    tail::each::<A>(&db, audience.rows().and(which), after, heard).await?;
                }
            }
        }
        self.changes(position, audience, touches)
    }

    async fn catch_up(&self) -> Result<Arc<News>> {
        let mut tail = self.tail.lock().await;
        let db = Db::autocommit(&self.runtime.database, Access::Read);
        let news = Arc::new(tail.catch_up::<A>(&db, self.now()).await?);
        if !news.touches.is_empty() {
            self.news.send(news.clone()).ok();
        }
        Ok(news)
    }

    /// For as long as anybody follows.
    fn keep_polling(self: &Arc<Self>) {
        if std::mem::replace(&mut *self.is_polling.lock(), true) {
            return;
        }
        let feed = self.clone();
        let goes_on = |feed: &Self| {
            let mut is_polling = feed.is_polling.lock();
            *is_polling = feed.news.receiver_count() > 0;
            *is_polling
        };
        tokio::spawn(async move {
            while goes_on(&feed) {
                tokio::time::sleep(POLL).await;
                if let Err(error) = feed.catch_up().await {
                    tracing::warn!(target: "enact", %error, "could not read the journal for the change feed");
                }
            }
        });
    }

    fn changes(
        &self,
        position: &Position,
        audience: &Audience,
        touches: BTreeSet<String>,
    ) -> Result<Changes> {
        let cursor =
            Cursor { issued_at: self.now(), position: position.with_at_most(GAPS_IN_A_QUERY / 2) };
        Ok(Changes {
            cursor: self
                .cursors
                .encrypt(&serde_json::to_vec(&cursor)?, &serde_json::to_string(audience)?)?,
            touches,
        })
    }

    fn open(&self, cursor: &str, audience: &Audience) -> Option<Position> {
        let bytes = self.cursors.decrypt(cursor.trim(), &serde_json::to_string(audience).ok()?)?;
        let Cursor { issued_at, position } = serde_json::from_slice(&bytes).ok()?;
        (self.now() - issued_at < FEED_WINDOW.num_milliseconds()).then_some(position)
    }

    fn now(&self) -> i64 {
        self.runtime.clock.now().timestamp_millis()
    }
}
