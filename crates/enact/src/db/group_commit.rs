//! Lets several write transactions on SQLite share one commit, and so one `fsync`.
//!
//! A transaction that ends while another is waiting for the write connection does not commit. It creates
//! a savepoint, *parks* the connection and waits. The next transaction continues on that connection, and
//! rolls back only to the savepoint if it fails. The transaction that finds nobody waiting commits for
//! the whole group, and only then do the members return.
//!
//! Three rules keep one member from harming the others:
//!
//! - Dropping a connection that has a group commits the group, without the work since the savepoint.
//! - A transaction joins a group only if its action has been quick, as its [`Pace`] shows.
//! - No group forms if the schema lets one statement roll back, or fail to commit, the whole transaction.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{fmt, io};

use parking_lot::Mutex;
use sqlx::Connection;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::engine::{BeginOptions, Engine, Statement};
use super::internal_error;
use super::pooled::PooledConnection;
use super::shares::{ShareKey, Shares};
use crate::base::task::{spawn, spawn_if_running};

/// For how long a group takes new members.
const LONGEST_GROUP: Duration = Duration::from_millis(5);

/// A transaction that takes longer than this is slow.
const SLOW: Duration = Duration::from_millis(100);
/// How many quick transactions an action needs before it joins groups, at first and after a slow one.
const QUICK_RUNS_AT_FIRST: u32 = 3;
const QUICK_RUNS_AFTER_A_SLOW_ONE: u32 = 100;

/// How long the result of [`FIND_UNSAFE_SCHEMA`] is reused.
const SCHEMA_CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// Finds a deferred foreign key, which is checked only at the commit, and a constraint or a trigger that
/// rolls back the whole transaction.
const FIND_UNSAFE_SCHEMA: &str = "SELECT name FROM sqlite_master \
    WHERE sql LIKE '%initially%deferred%' OR sql LIKE '%conflict%rollback%' \
    OR sql LIKE '%raise%rollback%' OR sql LIKE '%or rollback%'";

/// The statements about the savepoint that follows the members' work. Its name is secret for the same
/// reason as those of Enact's other savepoints.
struct SavepointSql {
    create: String,
    move_forward: String,
    roll_back: String,
    commit_without_the_rest: String,
}

static SAVEPOINT: LazyLock<SavepointSql> = LazyLock::new(|| {
    let name = format!("enact_group_{}", Uuid::now_v7().simple());
    SavepointSql {
        create: format!("SAVEPOINT {name}"),
        move_forward: format!("RELEASE {name}; SAVEPOINT {name}"),
        roll_back: format!("ROLLBACK TO {name}"),
        commit_without_the_rest: format!("ROLLBACK TO {name}; COMMIT"),
    }
});

/// Remembers whether the transactions of one action have been quick. The members of a group must wait for
/// every transaction that joins after them.
#[derive(Debug)]
pub(crate) struct Pace {
    quick_runs_needed: AtomicU32,
}

impl Default for Pace {
    fn default() -> Self {
        Self { quick_runs_needed: AtomicU32::new(QUICK_RUNS_AT_FIRST) }
    }
}

impl Pace {
    fn is_quick(&self) -> bool {
        self.quick_runs_needed.load(Ordering::Relaxed) == 0
    }

    /// Only the transaction that has the write connection calls this, so the update cannot race.
    fn record(&self, duration: Duration) {
        let needed = match duration > SLOW {
            true => QUICK_RUNS_AFTER_A_SLOW_ONE,
            false => self.quick_runs_needed.load(Ordering::Relaxed).saturating_sub(1),
        };
        self.quick_runs_needed.store(needed, Ordering::Relaxed);
    }
}

/// The place where the write connection is passed from one member of a group to the next.
pub(super) struct GroupCommit<E: Engine> {
    /// The write connection's one share. Only its holder may use `parked`.
    shares: Arc<Shares>,
    parked: Mutex<Option<PooledConnection<E>>>,
    /// When the schema was last checked, and whether it allowed groups.
    schema_check: Mutex<Option<(Instant, bool)>>,
}

/// The transactions whose work is in a connection's open transaction, before its savepoint.
pub(super) struct Group {
    /// If a sender is dropped, that member cannot know whether its work was committed.
    members: Vec<oneshot::Sender<Result<(), NotCommitted>>>,
    started_at: Instant,
    /// Commits the group if the transaction for which it was parked has given up waiting.
    _timer: AbortOnDropHandle<()>,
}

/// The use of the write connection by one transaction that may be part of a group.
pub(super) struct Turn<E: Engine> {
    group_commit: Arc<GroupCommit<E>>,
    pace: Arc<Pace>,
    started_at: Instant,
}

impl<E: Engine> Drop for Turn<E> {
    fn drop(&mut self) {
        self.pace.record(self.started_at.elapsed());
    }
}

impl<E: Engine> GroupCommit<E> {
    pub(super) fn new(shares: Arc<Shares>) -> Arc<Self> {
        Arc::new(Self { shares, parked: Mutex::default(), schema_check: Mutex::default() })
    }

    /// Returns the parked connection, if there is one and a transaction with this `pace` can continue on
    /// it. Otherwise the group is committed, and the connection goes back to its pool.
    ///
    /// Whoever gets the share must call this.
    pub(super) async fn join(
        &self,
        pace: Option<&Arc<Pace>>,
        options: BeginOptions<'_>,
    ) -> Option<PooledConnection<E>> {
        let parked = self.parked.lock().take();
        let mut connection = parked.filter(|_| pace.is_some_and(|pace| pace.is_quick()))?;

        E::continue_transaction(&mut connection, options).await.ok()?;
        Some(connection)
    }

    pub(super) fn start_turn(self: &Arc<Self>, pace: &Arc<Pace>) -> Turn<E> {
        Turn { group_commit: self.clone(), pace: pace.clone(), started_at: Instant::now() }
    }

    fn start_group(self: &Arc<Self>) -> Group {
        let this = self.clone();
        let timer = spawn(async move {
            tokio::time::sleep(2 * LONGEST_GROUP).await;

            let _share = this.shares.take(&ShareKey::of_the_app()).await;
            let parked = this.parked.lock().take();
            drop(parked);
        });
        Group {
            members: Vec::new(),
            started_at: Instant::now(),
            _timer: AbortOnDropHandle::new(timer),
        }
    }

    async fn schema_allows_groups(
        &self,
        connection: &mut PooledConnection<E>,
    ) -> sqlx::Result<bool> {
        let last_check = *self.schema_check.lock();
        if let Some((at, allows)) = last_check
            && at.elapsed() < SCHEMA_CHECK_INTERVAL
        {
            return Ok(allows);
        }

        let search = Statement::plain(FIND_UNSAFE_SCHEMA);
        let found = connection.run(|connection| E::fetch_optional(connection, search)).await?;
        if let Some(row) = found.as_ref().filter(|_| last_check.is_none_or(|(_, allowed)| allowed))
        {
            tracing::warn!(
                target: "enact",
                name = ?E::text(row, 0)?.unwrap_or_default(),
                "commits are not grouped, because a table or a trigger has a deferred foreign key or \
                 uses ROLLBACK"
            );
        }

        *self.schema_check.lock() = Some((Instant::now(), found.is_none()));
        Ok(found.is_none())
    }
}

impl<E: Engine> PooledConnection<E> {
    /// Returns whether a transaction that wants to commit must do so through a group.
    pub(super) async fn commits_in_a_group(&mut self) -> sqlx::Result<bool> {
        match self.turn.as_ref().map(|turn| turn.group_commit.clone()) {
            _ if self.group.is_some() => Ok(true),
            Some(group_commit) if group_commit.shares.has_waiters() => {
                group_commit.schema_allows_groups(self).await
            }
            _ => Ok(false),
        }
    }

    /// Adds the transaction's work to the group, or undoes that work, and waits for the group's commit.
    ///
    /// A transaction that rolls back waits too, because its refusal may rest on what the others wrote.
    pub(super) async fn end_in_group(mut self, keeps_its_work: bool) -> sqlx::Result<()> {
        let sql = match (&self.group, keeps_its_work) {
            (None, _) => &SAVEPOINT.create,
            (Some(_), true) => &SAVEPOINT.move_forward,
            (Some(_), false) => &SAVEPOINT.roll_back,
        };
        self.send_cached(sql).await?;

        let group_commit = self.turn.take().map(|turn| turn.group_commit.clone());
        let group = self.group.take().or_else(|| Some(group_commit.as_ref()?.start_group()));
        let group = self.group.insert(group.ok_or_else(|| internal_error("there is no group"))?);

        let (sender, outcome) = oneshot::channel();
        group.members.push(sender);

        let takes_more = group.started_at.elapsed() < LONGEST_GROUP;
        match group_commit.filter(|it| takes_more && it.shares.has_waiters()) {
            Some(group_commit) => {
                let _share = self.share.take();
                *group_commit.parked.lock() = Some(self);
            }
            None => drop(self),
        }

        // The time limits of the later members and of the commit bound this wait. At a deadline of its
        // own, this member would report a failure, although its work would most likely be committed.
        match outcome.await {
            Ok(outcome) => outcome.map_err(|cause| io::Error::other(cause).into()),
            Err(_) => Err(internal_error("the group's commit has not been confirmed")),
        }
    }

    async fn send_cached(&mut self, sql: &'static str) -> sqlx::Result<()> {
        let statement = Statement::with_values(sql, Vec::new());
        self.run(|connection| E::fetch_many(connection, statement)).await.map(drop)
    }

    /// Waits until an abandoned statement has stopped, so that the connection can be used again.
    async fn stop_abandoned_statement(&mut self) -> sqlx::Result<()> {
        if self.is_busy() {
            self.stop_handle.iter().for_each(E::stop_statement);
            self.mark_as_idle();
            self.is_discarded = true;

            self.run(|connection| Box::pin(connection.ping())).await?;
            self.stop_handle.iter().for_each(E::allow_statements);
        }
        Ok(())
    }
}

impl Group {
    /// Commits the members' work in a task of its own, so that no cancelled call can interrupt that.
    pub(super) fn commit<E: Engine>(self, mut connection: PooledConnection<E>) {
        let members = self.members;

        spawn_if_running(async move {
            let outcome = match connection.stop_abandoned_statement().await {
                Err(error) => Err(NotCommitted(error.to_string())),
                Ok(()) => match connection.send_cached(&SAVEPOINT.commit_without_the_rest).await {
                    Ok(()) => Ok(()),
                    // If SQLite has rolled the transaction back by itself, the savepoint is gone.
                    Err(sqlx::Error::Database(error)) => Err(NotCommitted(error.to_string())),
                    Err(_) => return,
                },
            };

            drop(connection);
            for member in members {
                member.send(outcome.clone()).ok();
            }
        });
    }
}

/// The error for the members of a group whose transaction has certainly been rolled back.
#[derive(Clone, Debug)]
pub(super) struct NotCommitted(String);

impl fmt::Display for NotCommitted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the commit that the call shared with other calls has failed ({})", self.0)
    }
}

impl std::error::Error for NotCommitted {}

/// Returns whether a statement could roll back, or fail to commit, the work of a whole group.
pub(super) fn endangers_a_group(sql: &str) -> bool {
    let words = sql.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');

    let mut previous = "";
    words.filter(|word| !word.is_empty()).any(|word| {
        let follows_or = std::mem::replace(&mut previous, word).eq_ignore_ascii_case("or");
        (follows_or && word.eq_ignore_ascii_case("rollback"))
            || word.eq_ignore_ascii_case("defer_foreign_keys")
    })
}
