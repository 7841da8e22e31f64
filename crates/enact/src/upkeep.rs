//! Pruning by age, and erasing a person or a tenant.

use std::fmt;
use std::time::Duration;

use sea_query::{Expr, ExprTrait};

use crate::actions::Actions;
use crate::kernel::app::App;
use crate::kernel::journal::FEED_WINDOW;
use crate::kernel::tenant::TenantKey;
use crate::queue::forget::forget_jobs_of;
use crate::storage::conversation_rows::{self, free_at, unused_since};
use crate::storage::db::Db;
use crate::storage::journal_rows::{self, Change, Selection, older_than, with_ids};
use crate::storage::time_limit::TimeLimit;
use crate::storage::transaction::Transaction;
use crate::storage::{Access, client_rows, connection_rows, job_rows, token_rows};
use crate::words::error::Result;

/// Rows go this many at a time, so that writers get their turn in between.
const BATCH: u32 = 1000;

/// How long [`Actions::prune`] keeps what does not expire by itself. What it does not name stays.
///
/// ```
/// use std::time::Duration;
///
/// let day = Duration::from_hours(24);
/// enact::Retention::new().conversations(30 * day).dead_jobs(90 * day);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Retention {
    journal: Option<Duration>,
    conversations: Option<Duration>,
    dead_jobs: Option<Duration>,
}

impl Retention {
    /// Keeps all of it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps the journal, conversations and dead jobs for this long.
    pub fn of(age: Duration) -> Self {
        Self::new().journal(age).conversations(age).dead_jobs(age)
    }

    /// How long an entry stays. It stays at least while its key lasts or the change feed needs it.
    pub fn journal(self, age: Duration) -> Self {
        Self { journal: Some(age), ..self }
    }

    /// How long a conversation stays after its last turn.
    pub fn conversations(self, age: Duration) -> Self {
        Self { conversations: Some(age), ..self }
    }

    /// How long a job stays after it has died.
    pub fn dead_jobs(self, age: Duration) -> Self {
        Self { dead_jobs: Some(age), ..self }
    }
}

/// How much was removed. It displays as a sentence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Removed {
    /// Tokens.
    pub tokens: u64,
    /// Entries of the journal.
    pub journal_entries: u64,
    /// Idempotency keys and their replies, from entries that may themselves remain.
    pub replies: u64,
    /// Conversations, with their kept tables.
    pub conversations: u64,
    /// Jobs.
    pub jobs: u64,
    /// OAuth connections.
    pub connections: u64,
}

impl<A: App> Actions<A> {
    /// Removes expired tokens and connections, the replies of expired idempotency keys, and whatever
    /// is older than `retention` keeps.
    ///
    /// Nothing is removed by itself, so call this or the `prune` command on a schedule.
    pub async fn prune(&self, retention: Retention) -> Result<Removed> {
        self.with_a_jobs_time_limit(self.remove_the_old(retention)).await
    }

    /// Each statement can have a large table to search, and so gets as long as a job does.
    async fn with_a_jobs_time_limit<T>(&self, work: impl Future<Output = T>) -> T {
        let limit = match TimeLimit::current() {
            TimeLimit::EachStatement(_) => TimeLimit::EachStatement(self.runtime.limits.job_time),
            of_a_call => of_a_call,
        };
        limit.around(work).await
    }

    async fn remove_the_old(&self, retention: Retention) -> Result<Removed> {
        let now = self.runtime.clock.now().timestamp_millis();
        let ago =
            |age: Duration| now.saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX));
        let db = &self.writer();
        let expired = older_than(ago(self.runtime.limits.key_lifetime), true);
        let free = |ids| journal_rows::update(db, with_ids(ids), vec![Change::FreeTheKey]);
        client_rows::delete_expired(db, now).await?;
        connection_rows::delete_secrets(db, connection_rows::secrets_expired_by(now)).await?;
        Ok(Removed {
            connections: connection_rows::delete(db, connection_rows::ended_by(now)).await?,
            tokens: token_rows::delete_all(db, token_rows::expired_by(now)).await?,
            replies: self.in_batches(expired, free).await?,
            journal_entries: match retention.journal {
                Some(age) => {
                    let heard = now - FEED_WINDOW.num_milliseconds();
                    self.delete_entries(older_than(Ord::min(ago(age), heard), false)).await?
                }
                None => 0,
            },
            jobs: match retention.dead_jobs {
                Some(age) => job_rows::delete(db, job_rows::dead_since(ago(age))).await?,
                None => 0,
            },
            conversations: match retention.conversations {
                Some(age) => {
                    self.delete_conversations(unused_since(ago(age)).and(free_at(now))).await?
                }
                None => 0,
            },
        })
    }

    /// Erases all that Enact holds about a person: their tokens, connections, jobs and conversations, and the
    /// journal's entries of their calls in every tenant. A job that they queued
    /// [as the system](crate::Queueing::as_system) is kept, and no longer names them.
    ///
    /// Call it after the action that deletes the person has returned, so that its entry goes too. If
    /// it fails midway, call it again.
    pub async fn forget_user(&self, key: A::UserKey) -> Result<Removed> {
        let entries = Selection { user_keys: vec![key.to_string()], ..Selection::default() };
        self.with_a_jobs_time_limit(self.touch_in_place_of(entries.clone())).await?;
        self.forget(
            token_rows::owned_by(key.to_string()),
            connection_rows::owned_by(key.to_string()),
            forget_jobs_of(&self.runtime, key.to_string()),
            conversation_rows::owned_by(key.to_string()),
            entries,
        )
        .await
    }

    /// Erases all that Enact holds about a tenant: the tokens and connections that are bound to it, its
    /// jobs, its conversations and its journal. What [`forget_user`](Self::forget_user) says holds here too.
    pub async fn forget_tenant(&self, key: TenantKey<A>) -> Result<Removed> {
        let entries = Selection { tenant_keys: vec![key.to_string()], ..Selection::default() };
        let its_jobs = job_rows::in_tenant(key.to_string());
        self.forget(
            token_rows::bound_to(key.to_string()),
            connection_rows::in_tenant(key.to_string()),
            async { Ok(job_rows::delete(&self.writer(), its_jobs).await?) },
            conversation_rows::in_tenant(key.to_string()),
            entries,
        )
        .await
    }

    async fn forget(
        &self,
        tokens: Expr,
        connections: Expr,
        delete_jobs: impl Future<Output = Result<u64>>,
        conversations: Expr,
        entries: Selection,
    ) -> Result<Removed> {
        self.with_a_jobs_time_limit(async {
            // The journal goes last, since the others can make new entries.
            let tokens = token_rows::delete_all(&self.writer(), tokens).await?;
            let connections = connection_rows::delete(&self.writer(), connections).await?;
            let jobs = delete_jobs.await?;
            let conversations = self.delete_conversations(conversations).await?;
            let journal_entries = self.delete_entries(entries.condition()).await?;
            Ok(Removed {
                tokens,
                journal_entries,
                conversations,
                jobs,
                connections,
                ..Removed::default()
            })
        })
        .await
    }

    async fn delete_conversations(&self, which: Expr) -> Result<u64> {
        let (reader, mut removed) = (Db::short(self.database(), Access::Read), 0);
        loop {
            let ids = conversation_rows::ids(&reader, which.clone(), BATCH / 20).await?;
            if ids.is_empty() {
                return Ok(removed);
            }
            let transaction = Transaction::lazy(self.database(), Access::Write);
            for id in ids {
                removed += u64::from(
                    conversation_rows::delete(&transaction.db(), &id, which.clone()).await?,
                );
            }
            transaction.keep().await?;
        }
    }

    async fn delete_entries(&self, which: Expr) -> Result<u64> {
        let db = self.writer();
        self.in_batches(which, |ids| journal_rows::delete(&db, ids)).await
    }

    /// The search holds no write lock, however far it has to go.
    async fn in_batches<F>(&self, which: Expr, remove: impl Fn(Vec<i64>) -> F) -> Result<u64>
    where
        F: Future<Output = sqlx::Result<u64>>,
    {
        let (reader, mut after, mut removed) = (Db::short(self.database(), Access::Read), 0, 0);
        loop {
            let ids = journal_rows::ids(&reader, which.clone(), after, BATCH).await?;
            let Some(last) = ids.last() else { return Ok(removed) };
            after = *last;
            removed += remove(ids).await?;
        }
    }

    fn writer(&self) -> Db<A::Db> {
        Db::short(self.database(), Access::Write)
    }
}

impl fmt::Display for Removed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tokens, journal_entries, replies, conversations, jobs, connections } = self;
        write!(
            f,
            "Removed: tokens {tokens}, journal entries {journal_entries}, stored replies {replies}, \
             conversations {conversations}, jobs {jobs}, connections {connections}."
        )
    }
}
