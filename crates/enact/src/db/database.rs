use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use enact_guard::{Dialect, Guard};
use sqlx::Pool;
use tokio::sync::OnceCell;

use super::engine::{BeginOptions, Engine, Pools, ServerSettings};
use super::migrations::Migrations;
use super::open_transaction::OpenTransaction;
use super::outage::Outage;
use super::statement_policy::StatementPolicy;
use super::time_limit::TimeLimit;
use super::{Access, fault, migrations};
use crate::base::error::Result;
use crate::base::error::setup_error::SetupError;
use crate::base::limits::LONGEST_TIME;

pub(super) const DEFAULT_WAIT: Duration = Duration::from_secs(10);

/// The server ends an idle transaction this long after its call would have, so that a process which
/// is alive always gets there first.
const IDLE_MARGIN: Duration = Duration::from_secs(2);

/// How long closing waits for the connections that are in use.
const CLOSE_TIME: Duration = Duration::from_secs(5);

/// The app's database. It connects on first use, and is cheap to clone.
///
/// Enact keeps its own tables there, under names that start with `enact_`. It brings them up to
/// date on first use, unless you choose [`manual_migrations`](Self::manual_migrations).
///
/// ```
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let directory = tempfile::tempdir()?;
/// # let url = format!("sqlite://{}/app.db", directory.path().display());
/// let database = enact::Database::<sqlx::Sqlite>::open(&url)?;
/// sqlx::query("create table notes (text text)").execute(database.pool()).await?;
/// # Ok(()) }
/// ```
pub struct Database<E: Engine>(Arc<Settings<E>>);

struct Settings<E: Engine> {
    shared: Arc<Shared<E>>,
    replica: Option<Pool<E>>,
    analytics_pool: Option<Pool<E>>,
    policy: Arc<StatementPolicy>,
    wait: Duration,
    migrates: bool,
}

/// What stays the same database, whatever its settings.
struct Shared<E: Engine> {
    own: Pool<E>,
    pools: Pools<E>,
    feature_migrations: &'static [Migrations],
    /// Set once Enact's tables are known to be up to date.
    ready: OnceCell<ServerSettings>,
    outage: Outage,
    /// Each call that waits for a connection holds a clone.
    waiting: Arc<()>,
}

/// Where a transaction gets its connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PoolKind {
    Primary,
    /// The pool that the app has given to Reads, if it has.
    Replica,
    /// The pool for slow analytical queries, if the app has provided one.
    Analytics,
    /// See [`Pools::aside`].
    Auxiliary,
}

impl<E: Engine> Database<E> {
    /// `feature_migrations` lists the migrations of every feature that has tables.
    pub(crate) fn new(
        pool: Pool<E>,
        feature_migrations: &'static [Migrations],
    ) -> Result<Self, SetupError> {
        let pools = E::pools(&pool).map_err(unusable)?;
        Ok(Self(Arc::new(Settings {
            shared: Arc::new(Shared {
                own: pool,
                pools,
                feature_migrations,
                ready: OnceCell::new(),
                outage: Outage::default(),
                waiting: Arc::default(),
            }),
            replica: None,
            analytics_pool: None,
            policy: StatementPolicy::new(Guard::new(E::DIALECT), true).into(),
            wait: DEFAULT_WAIT,
            migrates: true,
        })))
    }

    /// Gives Reads a pool of their own, such as a replica or a role that can only `SELECT`.
    ///
    /// It serves a Read from its id look-ups on. Tokens, membership and `authorize` stay on the main
    /// pool, so a replica's lag cannot delay a revocation.
    #[must_use]
    pub fn reads_from(self, pool: Pool<E>) -> Self {
        self.with(|settings| settings.replica = Some(pool))
    }

    /// Sets the pool for Reads that run slow analytical queries.
    pub(crate) fn with_analytics_pool(self, pool: Pool<E>) -> Self {
        self.with(|settings| settings.analytics_pool = Some(pool))
    }

    /// Lets a Read change the rows of this table, such as a cache.
    ///
    /// Each such statement commits by itself, or inside a Write, with that Write. A table of another
    /// schema must be listed under its full name, as in `other.cache`.
    #[must_use]
    pub fn reads_may_write(self, table: &str) -> Self {
        let policy =
            StatementPolicy::new(self.policy().guard().writable(table), self.guards_reads());
        self.with(|settings| settings.policy = policy.into())
    }

    /// Sends a Read's statements even if the guard finds that they write or cannot check them.
    ///
    /// The engine's read-only transaction and its rollback are then all that stop a write. A
    /// statement that would end the transaction is still refused.
    #[must_use]
    pub fn unguarded_reads(self) -> Self {
        let policy = StatementPolicy::new(self.policy().guard(), false);
        self.with(|settings| settings.policy = policy.into())
    }

    /// How long a call may wait for a connection before it fails. The default is 10 seconds, and
    /// the pool's own timeout applies too. While the server refuses connections, a call fails
    /// within about a second.
    #[must_use]
    pub fn wait_at_most(self, wait: Duration) -> Self {
        self.with(|settings| settings.wait = wait.min(LONGEST_TIME))
    }

    /// Leaves Enact's tables to [`migrate`](Self::migrate) or the `migrate` command. Calls fail
    /// while the tables are out of date.
    #[must_use]
    pub fn manual_migrations(self) -> Self {
        self.with(|settings| settings.migrates = false)
    }

    /// A pool for the app's own work outside actions, such as its migrations and sessions.
    ///
    /// Nothing that Enact guarantees applies to it, and its queries have no time limit. Inside an
    /// action or a hook, use the handle that you are given.
    pub fn pool(&self) -> &Pool<E> {
        &self.0.shared.own
    }

    /// Brings Enact's own tables up to date. It is safe to repeat, and from several nodes at once.
    pub async fn migrate(&self) -> Result<()> {
        Ok(self.run_migrations().await?)
    }

    /// Closes every connection. It waits up to five seconds for those that are in use.
    pub async fn close(&self) {
        let Shared { own, pools, .. } = &*self.0.shared;
        // The writer goes last, since it is the one that can fold SQLite's log into the file.
        let given = self.0.replica.iter().chain(&self.0.analytics_pool);
        let deadline = tokio::time::Instant::now() + CLOSE_TIME;
        for pool in given.chain([&pools.reads, own, &pools.auxiliary, &pools.writes]) {
            tokio::time::timeout_at(deadline, pool.close()).await.ok();
        }
    }

    pub(crate) fn migrations_as_sql(&self) -> String {
        migrations::as_sql::<E>(self.0.shared.feature_migrations)
    }

    /// The pool of its own that the app has given to a Read, if any.
    pub(crate) fn pool_for(&self, is_analytical: bool) -> Option<PoolKind> {
        let analytics_pool =
            (is_analytical && self.0.analytics_pool.is_some()).then_some(PoolKind::Analytics);
        analytics_pool.or(self.0.replica.is_some().then_some(PoolKind::Replica))
    }

    /// How many calls wait for a connection.
    pub(crate) fn waiting(&self) -> usize {
        Arc::strong_count(&self.0.shared.waiting) - 1
    }

    /// All of their own pool, or half of one that they share.
    pub(crate) fn connections_for_analytics(&self) -> usize {
        let size = |pool: &Pool<E>| pool.options().get_max_connections() as usize;
        let shared = self.0.replica.as_ref().unwrap_or(&self.0.shared.own);
        self.0.analytics_pool.as_ref().map_or(size(shared) / 2, size).max(1)
    }

    pub(crate) fn guards_reads(&self) -> bool {
        self.0.policy.guards_reads()
    }

    /// Bounds a wait, and names what was waited for if it ends in vain.
    pub(crate) async fn with_wait_limit<T>(
        &self,
        what: &str,
        wait: impl Future<Output = T>,
    ) -> sqlx::Result<T> {
        let waited = tokio::time::timeout(self.0.wait, wait).await;
        waited.map_err(|_| fault(format!("waited {:?} in vain for {what}", self.0.wait)))
    }

    /// How long a call may wait for a connection or a lock.
    pub(crate) fn wait(&self) -> Duration {
        self.0.wait
    }

    /// The options for a transaction that begins now, under the current time limit.
    pub(super) fn begin_options(&self, access: Access) -> BeginOptions {
        BeginOptions {
            access,
            idle_limit: TimeLimit::current().remaining() + IDLE_MARGIN,
            ping_time: self.0.wait / 4,
            server: self.0.shared.ready.get().copied().unwrap_or_default(),
        }
    }

    pub(super) fn policy(&self) -> &StatementPolicy {
        &self.0.policy
    }

    pub(super) fn keeps_statements(&self) -> bool {
        self.0.shared.pools.keeps_statements
    }

    pub(super) async fn begin(
        &self,
        access: Access,
        via: PoolKind,
    ) -> sqlx::Result<OpenTransaction<E>> {
        self.0.shared.ready.get_or_try_init(|| Box::pin(self.get_ready())).await?;
        self.begin_as_it_is(access, via).await
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.shared, &other.0.shared)
    }

    async fn get_ready(&self) -> sqlx::Result<ServerSettings> {
        self.check_the_tables().await?;
        let mut open = self.begin_as_it_is(Access::Read, PoolKind::Primary).await?;
        E::inspect(&mut open.connection).await
    }

    async fn check_the_tables(&self) -> sqlx::Result<()> {
        let verify = |access| async move {
            let open = self.begin_as_it_is(access, PoolKind::Primary).await?;
            migrations::verify(open, self.0.shared.feature_migrations).await
        };
        // Most starts find nothing to do, and need not wait for the writer's turn.
        match verify(Access::Read).await {
            Ok(()) => Ok(()),
            Err(_) if self.0.migrates => self.run_migrations().await,
            // Only the writer can give a SQLite file the log that readers expect.
            Err(_) => verify(Access::Write).await,
        }
    }

    /// In a task of its own, so that nothing can drop it while it holds the lock.
    async fn run_migrations(&self) -> sqlx::Result<()> {
        let open = self.begin_as_it_is(Access::Write, PoolKind::Primary).await?;
        // A migration takes as long as the tables are large.
        let migrating = migrations::run(open, self.0.shared.feature_migrations);
        let migrating = TimeLimit::EachStatement(LONGEST_TIME).scope(migrating);
        tokio::spawn(migrating).await.map_err(io::Error::other)?
    }

    async fn begin_as_it_is(
        &self,
        access: Access,
        via: PoolKind,
    ) -> sqlx::Result<OpenTransaction<E>> {
        let Pools { reads, writes, auxiliary, .. } = &self.0.shared.pools;
        let (pool, what) = match (access, via) {
            (Access::Read, PoolKind::Replica) if let Some(pool) = &self.0.replica => {
                (pool, "a connection of the Reads' pool")
            }
            (Access::Read, PoolKind::Analytics) if let Some(pool) = &self.0.analytics_pool => {
                (pool, "a connection of the datasets' pool")
            }
            (Access::Read, _) => (reads, "a connection to read with"),
            (Access::Write, PoolKind::Auxiliary) => (auxiliary, "a connection beside the pool"),
            (Access::Write, _) => (writes, "a connection to write with"),
        };
        let Shared { own, outage, waiting, .. } = &*self.0.shared;
        let _counted = waiting.clone();
        let is_watched =
            E::DIALECT != Dialect::Sqlite && matches!(via, PoolKind::Primary | PoolKind::Auxiliary);
        let begun = async {
            tokio::select! {
                biased;
                begun = E::begin(pool, self.begin_options(access)) => begun,
                down = outage.noticed(own), if is_watched => Err(down),
            }
        };
        match self.with_wait_limit(what, begun).await {
            Ok(Err(error @ sqlx::Error::PoolTimedOut)) | Err(error) if is_watched => {
                Err(outage.explain(error))
            }
            begun => begun?.map(OpenTransaction::new),
        }
    }

    fn with(self, change: impl FnOnce(&mut Settings<E>)) -> Self {
        let mut settings = Settings {
            shared: self.0.shared.clone(),
            replica: self.0.replica.clone(),
            analytics_pool: self.0.analytics_pool.clone(),
            policy: self.0.policy.clone(),
            ..*self.0
        };
        change(&mut settings);
        Self(Arc::new(settings))
    }
}

pub(crate) fn unusable(error: sqlx::Error) -> SetupError {
    SetupError::new(format!("the database cannot be used: {error}."))
}

impl<E: Engine> Clone for Database<E> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<E: Engine> fmt::Debug for Database<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").field("engine", &E::NAME).finish_non_exhaustive()
    }
}
