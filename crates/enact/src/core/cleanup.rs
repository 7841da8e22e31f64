//! Deletes old data (`prune`), and erases a user or a tenant (`forget`).
//!
//! This module handles the core's own tables, which are the tokens and the journal. Each feature
//! handles its tables in the `prune` and `forget` hooks of its extension.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use chrono::{DateTime, Utc};
use sea_query::{Expr, ExprTrait};

use super::actions::Actions;
use super::app::App;
use super::journal::FEED_WINDOW;
use super::journal::store::{self as journal_store, Change, older_than, with_ids};
use super::tenant::TenantKey;
use super::tokens::store as token_store;
use crate::base::error::Result;
use crate::db::Access;
use crate::db::handle::Db;
use crate::db::time_limit::TimeLimit;

/// Journal rows are deleted this many at a time, so that other writers can run in between.
const BATCH: u32 = 1000;

/// The name of the journal in a [`Retention`].
const JOURNAL: &str = "journal";

/// How long [`Actions::prune`] keeps data that does not expire by itself.
///
/// ```
/// use std::time::Duration;
///
/// let day = Duration::from_hours(24);
/// enact::Retention::new().conversations(30 * day).dead_jobs(90 * day);
/// ```
///
/// Data for which you set no age is kept for ever. In this example, that is the journal.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Retention {
    /// The age for each kind of data that has one of its own, by the kind's name.
    ages: BTreeMap<&'static str, Duration>,
    /// The age for every other kind.
    default_age: Option<Duration>,
}

impl Retention {
    /// Creates a policy that keeps everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Creates a policy that keeps journal entries, conversations and dead jobs for `age`.
    pub fn of(age: Duration) -> Self {
        Self { default_age: Some(age), ..Self::new() }
    }

    /// Sets how long a journal entry is kept.
    ///
    /// Whatever the age, an entry is kept while its idempotency key is valid or the change feed
    /// still needs it.
    pub fn journal(self, age: Duration) -> Self {
        self.with_age(JOURNAL, age)
    }

    pub(crate) fn with_age(mut self, kind: &'static str, age: Duration) -> Self {
        self.ages.insert(kind, age);
        self
    }

    /// The time before which data of this kind is deleted, in milliseconds since the Unix epoch.
    /// Returns `None` if the data is kept for ever.
    pub(crate) fn cutoff(&self, kind: &str, now: DateTime<Utc>) -> Option<i64> {
        let age = self.ages.get(kind).copied().or(self.default_age)?;
        Some(millis_before(now, age))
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

/// The user or the tenant whose data is being erased, by its primary key as text.
pub(crate) enum DataOwner {
    User(String),
    Tenant(String),
}

impl DataOwner {
    /// The condition for this owner's rows, in a table with `user_key` and `tenant_key` columns.
    pub(crate) fn rows(&self) -> Expr {
        match self {
            Self::User(key) => Expr::col("user_key").eq(key),
            Self::Tenant(key) => Expr::col("tenant_key").eq(key),
        }
    }
}

impl<A: App> Actions<A> {
    /// Removes expired tokens and connections, the replies of expired idempotency keys, and whatever
    /// is older than `retention` keeps.
    ///
    /// Nothing is removed by itself, so call this or the `prune` command on a schedule.
    pub async fn prune(&self, retention: Retention) -> Result<Removed> {
        self.with_job_time_limit(async {
            let mut removed = Removed::default();
            self.prune_tokens_and_journal(&retention, &mut removed).await?;
            for extension in self.extensions.iter() {
                extension.prune(&self.runtime, &retention, &mut removed).await?;
            }
            Ok(removed)
        })
        .await
    }

    /// Erases all that Enact holds about a person: their tokens, connections, jobs and conversations, and the
    /// journal's entries of their calls in every tenant. A job that they queued
    /// [as the system](crate::Queueing::as_system) is kept, and no longer names them.
    ///
    /// Call it after the action that deletes the person has returned, so that its entry goes too. If
    /// it fails midway, call it again.
    pub async fn forget_user(&self, key: A::UserKey) -> Result<Removed> {
        self.with_job_time_limit(self.forget(DataOwner::User(key.to_string()))).await
    }

    /// Erases all that Enact holds about a tenant: the tokens and connections that are bound to it, its
    /// jobs, its conversations and its journal. What [`forget_user`](Self::forget_user) says holds here too.
    pub async fn forget_tenant(&self, key: TenantKey<A>) -> Result<Removed> {
        self.with_job_time_limit(self.forget(DataOwner::Tenant(key.to_string()))).await
    }

    async fn prune_tokens_and_journal(
        &self,
        retention: &Retention,
        removed: &mut Removed,
    ) -> Result<()> {
        let (db, now) = (&self.writer(), self.runtime.clock.now());

        let expired_tokens = token_store::expired_by(now.timestamp_millis());
        removed.tokens = token_store::delete_all(db, expired_tokens).await?;

        let expired_keys = older_than(millis_before(now, self.runtime.limits.key_lifetime), true);
        let free_keys = |ids| journal_store::update(db, with_ids(ids), vec![Change::ReleaseKey]);
        removed.replies = self.for_journal_batches(expired_keys, free_keys).await?;

        if let Some(cutoff) = retention.cutoff(JOURNAL, now) {
            let cutoff = Ord::min(cutoff, (now - FEED_WINDOW).timestamp_millis());
            removed.journal_entries =
                self.delete_journal_entries(older_than(cutoff, false)).await?;
        }
        Ok(())
    }

    async fn forget(&self, owner: DataOwner) -> Result<Removed> {
        // Tokens go first, so that they start no more calls.
        let tokens = token_store::delete_all(&self.writer(), owner.rows()).await?;
        let mut removed = Removed { tokens, ..Removed::default() };

        for extension in self.extensions.iter() {
            extension.forget(&self.runtime, &owner, &mut removed).await?;
        }

        // The journal goes last, because jobs and conversations can add entries until they are gone.
        removed.journal_entries = self.delete_journal_entries(owner.rows()).await?;
        Ok(removed)
    }

    /// Gives each statement as long as a job has, because it may have to search a large table.
    /// Inside a call, the call's own deadline still applies.
    async fn with_job_time_limit<T>(&self, work: impl Future<Output = T>) -> T {
        let limit = match TimeLimit::current() {
            TimeLimit::EachStatement(_) => TimeLimit::EachStatement(self.runtime.limits.job_time),
            of_a_call => of_a_call,
        };
        limit.scope(work).await
    }

    async fn delete_journal_entries(&self, which: Expr) -> Result<u64> {
        let db = self.writer();
        self.for_journal_batches(which, |ids| journal_store::delete(&db, ids)).await
    }

    /// Passes the ids of the matching journal rows to `change`, a batch at a time, and adds up the
    /// counts that it returns. The search for each batch takes no write lock.
    async fn for_journal_batches<F>(
        &self,
        which: Expr,
        change: impl Fn(Vec<i64>) -> F,
    ) -> Result<u64>
    where
        F: Future<Output = sqlx::Result<u64>>,
    {
        let reader = Db::autocommit(self.database(), Access::Read);
        let (mut after, mut count) = (0, 0);
        loop {
            let ids = journal_store::ids(&reader, which.clone(), after, BATCH).await?;
            let Some(last) = ids.last() else { return Ok(count) };
            after = *last;
            count += change(ids).await?;
        }
    }

    fn writer(&self) -> Db<A::Db> {
        Db::autocommit(self.database(), Access::Write)
    }
}

fn millis_before(now: DateTime<Utc>, age: Duration) -> i64 {
    now.timestamp_millis().saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX))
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
