//! The app's database: its connection pools and its settings.

mod begin;
mod inspection;
mod versions;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use enact_guard::{Dialect, Guard};
use sqlx::Pool;
use tokio::sync::OnceCell;

use self::begin::PoolShares;
pub(super) use self::begin::Requester;
use self::versions::VersionCheck;
use super::engine::{Engine, Pools, ServerSettings};
use super::migrations::Migrations;
use super::outage::OutageDetector;
use super::statement_policy::StatementPolicy;
use super::table_rules::TableRules;
use super::{internal_error, migrations};
use crate::base::error::Result;
use crate::base::error::setup_error::SetupError;
use crate::base::limits::LONGEST_TIME;

/// The default for [`Database::wait_at_most`].
pub(super) const DEFAULT_WAIT: Duration = Duration::from_secs(10);

/// How long [`Database::close`] waits for the connections that are in use.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// The app's database, which holds the connection pools and their settings. It connects on first
/// use, and is cheap to clone.
///
/// Enact stores its own tables in this database, under names that start with `enact_`. Enact
/// creates or upgrades those tables on first use, unless you choose
/// [`manual_migrations`](Self::manual_migrations).
///
/// ```
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let directory = tempfile::tempdir()?;
/// # let url = format!("sqlite://{}/app.db", directory.path().display());
/// let database = enact::Database::<sqlx::Sqlite>::open(&url)?;
/// database.migrate().await?;
///
/// // Outside an action, such as in your own migrations, use the pool directly.
/// sqlx::query("create table notes (text text)").execute(database.pool()).await?;
///
/// database.close().await;
/// assert!(database.pool().is_closed());
/// # Ok(()) }
/// ```
pub struct Database<E: Engine>(Arc<Settings<E>>);

/// The settings of a [`Database`]. Each setter creates a new copy of them.
struct Settings<E: Engine> {
    shared: Arc<Shared<E>>,
    /// The pool from [`Database::reads_from`].
    replica: Option<Pool<E>>,
    analytics_pool: Option<Pool<E>>,
    policy: Arc<StatementPolicy>,
    /// How long a call may wait for a connection or a lock.
    wait: Duration,
    /// Whether Enact runs its migrations by itself on first use.
    migrates_automatically: bool,
    optional_tables: Option<Arc<OptionalTables>>,
    /// The rules for the app's protected and tracked tables, if it has any.
    table_rules: Option<Arc<TableRules>>,
    /// The value from [`Database::reserve_connections`].
    reserved_connections: u32,
    /// Whether the app has called [`Database::group_commits`], and is on SQLite.
    groups_commits: bool,
    /// Whether the app has called [`Database::reuse_found_rows`].
    reuses_found_rows: bool,
    shares: Arc<PoolShares<E>>,
    version_check: Arc<VersionCheck>,
}

/// The tables that only some apps have, because they belong to features that an app must opt into.
struct OptionalTables {
    migrations: Vec<Migrations>,
    /// This is set once these tables are known to be up to date.
    ready: OnceCell<()>,
}

/// The state that all copies of a [`Database`] share, even if their settings differ.
struct Shared<E: Engine> {
    /// The pool that [`Database::pool`] returns.
    app_pool: Pool<E>,
    pools: Pools<E>,
    feature_migrations: &'static [Migrations],
    /// The server's settings. This is set once Enact's tables are known to be up to date.
    ready: OnceCell<ServerSettings>,
    outage: OutageDetector,
    /// Whether any copy has been given table rules.
    has_had_rules: AtomicBool,
    /// Counts the calls that wait for a connection. Each such call holds a clone.
    waiting: Arc<()>,
}

/// The pool from which a transaction takes its connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PoolKind {
    /// The main pool for reads or for writes.
    Primary,
    /// The pool for Reads, if the app has provided one.
    Replica,
    /// The pool for slow analytical queries, if the app has provided one.
    Analytics,
    /// See [`Pools::auxiliary`].
    Auxiliary,
    /// A pool whose writes do not wait for the app's open transactions. On SQLite, which has only one
    /// writer at a time, this is a second database file that has none of the main file's tables.
    Side,
}

impl<E: Engine> Database<E> {
    /// Creates a database on `pool`. `feature_migrations` lists the migrations of every feature
    /// that has tables.
    pub(crate) fn new(
        pool: Pool<E>,
        feature_migrations: &'static [Migrations],
    ) -> Result<Self, SetupError> {
        let pools = E::pools(&pool).map_err(to_setup_error)?;
        Ok(Self(Arc::new(Settings {
            shares: PoolShares::new(&pools, None, 0, false).into(),
            shared: Arc::new(Shared {
                app_pool: pool,
                pools,
                feature_migrations,
                ready: OnceCell::new(),
                outage: OutageDetector::default(),
                has_had_rules: AtomicBool::new(false),
                waiting: Arc::default(),
            }),
            replica: None,
            analytics_pool: None,
            policy: StatementPolicy::new(Guard::new(E::DIALECT), true).into(),
            wait: DEFAULT_WAIT,
            migrates_automatically: true,
            optional_tables: None,
            table_rules: None,
            reserved_connections: 0,
            reuses_found_rows: false,
            groups_commits: false,
            version_check: Arc::default(),
        })))
    }

    /// Runs read-only actions on a separate pool, such as one for a replica or for a role that can
    /// only `SELECT`.
    ///
    /// A Read uses this pool for its id look-up, its input rules and its handler. The token
    /// look-up, the membership check and `authorize` stay on the main pool, so replication lag
    /// cannot delay a revocation. A Read that is nested in a Write's transaction also stays on the
    /// main pool.
    #[doc(alias = "replica", alias = "read_replica")]
    #[must_use]
    pub fn reads_from(self, pool: Pool<E>) -> Self {
        self.with(|settings| settings.replica = Some(pool)).with_new_shares()
    }

    /// Sets how many connections of the pool are kept for tenants that are not using one yet.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let directory = tempfile::tempdir()?;
    /// # let url = format!("sqlite://{}/app.db", directory.path().display());
    /// // The pool has 10 connections, so one tenant can use at most 5 at a time.
    /// let database = enact::Database::<sqlx::Sqlite>::open(&url)?.reserve_connections(5);
    /// # Ok(()) }
    /// ```
    ///
    /// The reserve lets a tenant's call start at once while other tenants have many slow calls. A quarter
    /// of the pool suits most apps. The default is 0. One tenant can then use the whole pool, but another
    /// tenant gets the next connection that becomes free. A call outside any tenant counts as its user's.
    ///
    /// The setting also applies to the pool of [`reads_from`](Self::reads_from).
    #[doc(alias = "fairness", alias = "noisy neighbor")]
    #[must_use]
    pub fn reserve_connections(self, connections: u32) -> Self {
        self.with(|settings| settings.reserved_connections = connections).with_new_shares()
    }

    /// Lets calls that write to SQLite at the same time share one commit. This has no effect on
    /// PostgreSQL and MySQL, whose servers do the same by themselves.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> enact::Result<()> {
    /// # let directory = tempfile::tempdir()?;
    /// # let url = format!("sqlite://{}/app.db", directory.path().display());
    /// let database = enact::Database::<sqlx::Sqlite>::open(&url)?.group_commits();
    /// # Ok(()) }
    /// ```
    ///
    /// Most of the time of a small write goes into waiting for the disk, so a busy app then completes
    /// several times as many. Each call is still atomic, and gets its response only after its work is on
    /// the disk. A call that fails is rolled back to its own savepoint. A call that finds no other call
    /// waiting commits at once.
    ///
    /// Sharing a transaction has these consequences:
    ///
    /// - A call waits for the calls that join its group after it, even past its own time limit. Only
    ///   actions whose recent calls were quick can join one.
    /// - If Enact has to stop an `INSERT`, `UPDATE` or `DELETE` at its time limit, SQLite rolls back the
    ///   whole transaction. The other calls of that group then fail, and have done nothing.
    /// - Enact refuses a statement that has `OR ROLLBACK` or `defer_foreign_keys`. It forms no groups,
    ///   and logs a warning, if the schema uses `ROLLBACK` or has a deferred foreign key.
    #[doc(alias = "fsync", alias = "batch")]
    #[must_use]
    pub fn group_commits(self) -> Self {
        self.with(|settings| settings.groups_commits = E::DIALECT == Dialect::Sqlite)
            .with_new_shares()
    }

    /// Lets [`Cx::load`](crate::Cx::load) return the row that the id look-up has just found, which saves
    /// a query on PostgreSQL and MySQL.
    ///
    /// ```
    /// fn open(url: &str) -> enact::Result<enact::Database<sqlx::Postgres>> {
    ///     Ok(enact::Database::open(url)?.reuse_found_rows())
    /// }
    /// ```
    ///
    /// The row is reused only if the call has sent no statement since the look-up, and for at most 10 ms.
    /// It can lack a change that another connection has committed in that time. Do not use this setting if
    /// a handler relies on seeing such a change, for example after it has waited for a mutex.
    ///
    /// On SQLite the row is always reused, because a transaction there never sees such changes.
    #[must_use]
    pub fn reuse_found_rows(self) -> Self {
        self.with(|settings| settings.reuses_found_rows = true)
    }

    /// Sets the pool for Reads that run slow analytical queries.
    pub(crate) fn with_analytics_pool(self, pool: Pool<E>) -> Self {
        self.with(|settings| settings.analytics_pool = Some(pool))
    }

    /// Adds the migrations of the features that the app has opted into.
    pub(crate) fn with_optional_migrations(self, migrations: Vec<Migrations>) -> Self {
        if migrations.is_empty() {
            return self;
        }
        let tables = OptionalTables { migrations, ready: OnceCell::new() };
        self.with(|settings| {
            settings.optional_tables = Some(tables.into());
            settings.version_check = Arc::default();
        })
    }

    /// Sets the rules for the app's protected and tracked tables.
    pub(crate) fn with_table_rules(self, rules: Option<TableRules>) -> Self {
        self.0.shared.has_had_rules.fetch_or(rules.is_some(), Ordering::SeqCst);
        let database = self.with(|settings| settings.table_rules = rules.map(Arc::new));

        // The members of a group use one connection, whose triggers are those of one set of rules.
        if database.groups_commits() { database.with_new_shares() } else { database }
    }

    /// Lets read-only actions change the rows of `table`, such as a cache.
    ///
    /// Each such statement commits by itself. If the Read is nested in a Write, the statement
    /// commits with that Write. List a table of another schema under its full name, as in
    /// `other.cache`.
    #[must_use]
    pub fn reads_may_write(self, table: &str) -> Self {
        let policy =
            StatementPolicy::new(self.policy().guard().writable(table), self.guards_reads());
        self.with(|settings| settings.policy = policy.into())
    }

    /// Lets read-only actions, and the checks of every action, send statements that the [statement
    /// guard](crate::Db#refused-and-failed-statements) would refuse because they write or cannot be
    /// checked.
    ///
    /// Only the engine's read-only transaction and its rollback then stop a write. Nothing stops a
    /// write from a check that runs inside the transaction of a Write, such as `rules` or
    /// `authorize_input`. Enact still refuses a statement that would end the transaction.
    #[must_use]
    pub fn unguarded_reads(self) -> Self {
        let policy = StatementPolicy::new(self.policy().guard(), false);
        self.with(|settings| settings.policy = policy.into())
    }

    /// Sets how long a call may wait for a database connection before it fails. The same limit
    /// applies to the wait for a [tenant's lock](crate::Declare::lock_tenant).
    ///
    /// The default is 10 seconds, and the pool's own timeout applies too.
    ///
    /// If connecting to the main PostgreSQL or MySQL server gives a network error, as a closed port
    /// does, a call fails within about a second. A call keeps waiting if that server replies "too
    /// many connections", or if it needs a separate pool such as that of
    /// [`reads_from`](Self::reads_from).
    #[doc(alias = "timeout", alias = "acquire_timeout")]
    #[must_use]
    pub fn wait_at_most(self, wait: Duration) -> Self {
        self.with(|settings| settings.wait = wait.min(LONGEST_TIME))
    }

    /// Stops Enact from creating or upgrading its own tables on first use.
    ///
    /// You must then call [`migrate`](Self::migrate) or run the `migrate` command. Calls fail while
    /// the tables are out of date.
    #[must_use]
    pub fn manual_migrations(self) -> Self {
        self.with(|settings| settings.migrates_automatically = false)
    }

    /// Returns the sqlx pool for your app's own work outside actions, such as its migrations and
    /// sessions.
    ///
    /// None of Enact's guarantees apply to this pool, and its queries have no time limit. Inside an
    /// action or a hook, use the [`Db`](crate::Db) handle that Enact gives you.
    pub fn pool(&self) -> &Pool<E> {
        &self.0.shared.app_pool
    }

    /// Creates or upgrades Enact's own tables. It is safe to call this repeatedly, and from several
    /// nodes at once.
    ///
    /// Some tables, such as that of [approval requests](crate::Builder::approvals), exist only in an
    /// app that uses them. To include those, call this on
    /// [`Actions::database`](crate::Actions::database), or run the `migrate` command.
    ///
    /// # Errors
    ///
    /// Fails if Enact cannot get a connection, if a migration's SQL fails, or if a newer version of
    /// Enact has changed the tables so that this version cannot use them.
    pub async fn migrate(&self) -> Result<()> {
        Ok(self.run_migrations().await?)
    }

    /// Closes every connection of every pool. This waits up to five seconds for connections that
    /// are in use.
    pub async fn close(&self) {
        let Shared { app_pool, pools, .. } = &*self.0.shared;
        let extra_pools =
            self.0.replica.iter().chain(&self.0.analytics_pool).chain(&pools.side_file);
        let deadline = tokio::time::Instant::now() + CLOSE_TIMEOUT;

        // The write pool is closed last, because only its connection can checkpoint SQLite's
        // write-ahead log into the database file.
        for pool in extra_pools.chain([&pools.reads, app_pool, &pools.auxiliary, &pools.writes]) {
            tokio::time::timeout_at(deadline, pool.close()).await.ok();
        }
    }

    /// Returns the SQL that creates all of Enact's tables in a new database.
    pub(crate) fn migrations_as_sql(&self) -> String {
        migrations::as_sql::<E>(&self.feature_migrations())
    }

    /// Returns the separate pool that the app has provided for a Read, if there is one. An
    /// analytical Read prefers the analytics pool to the replica.
    pub(crate) fn pool_for(&self, is_analytical: bool) -> Option<PoolKind> {
        let analytics_pool =
            (is_analytical && self.0.analytics_pool.is_some()).then_some(PoolKind::Analytics);
        analytics_pool.or(self.0.replica.is_some().then_some(PoolKind::Replica))
    }

    /// Returns the number of calls that are waiting for a connection.
    pub(crate) fn waiting_calls(&self) -> usize {
        Arc::strong_count(&self.0.shared.waiting) - 1
    }

    /// Returns how many connections analytical queries may use at once. They may use all of a
    /// dedicated pool, or half of a pool that they share with other calls.
    pub(crate) fn connections_for_analytics(&self) -> usize {
        let size = |pool: &Pool<E>| pool.options().get_max_connections() as usize;
        let shared = self.0.replica.as_ref().unwrap_or(&self.0.shared.app_pool);
        self.0.analytics_pool.as_ref().map_or(size(shared) / 2, size).max(1)
    }

    pub(super) fn groups_commits(&self) -> bool {
        self.0.groups_commits
    }

    pub(crate) fn reuses_found_rows(&self) -> bool {
        self.0.reuses_found_rows || E::DIALECT == Dialect::Sqlite
    }

    pub(crate) fn guards_reads(&self) -> bool {
        self.0.policy.guards_reads()
    }

    /// Awaits `wait` for at most [`wait`](Self::wait). After a timeout, the error names `what` as
    /// the thing that was waited for.
    pub(crate) async fn with_wait_limit<T>(
        &self,
        what: &str,
        wait: impl Future<Output = T>,
    ) -> sqlx::Result<T> {
        let waited = tokio::time::timeout(self.0.wait, wait).await;
        waited.map_err(|_| internal_error(format!("waited {:?} in vain for {what}", self.0.wait)))
    }

    /// Returns how long a call may wait for a connection or a lock.
    pub(crate) fn wait(&self) -> Duration {
        self.0.wait
    }

    pub(crate) fn table_rules(&self) -> Option<&Arc<TableRules>> {
        self.0.table_rules.as_ref()
    }

    pub(super) fn policy(&self) -> &StatementPolicy {
        &self.0.policy
    }

    pub(super) fn reuses_statements(&self) -> bool {
        self.0.shared.pools.reuses_statements
    }

    /// Returns whether `other` is a copy of this database, even one with different settings.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.shared, &other.0.shared)
    }

    fn with_new_shares(self) -> Self {
        self.with(|settings| {
            let Settings { shared, replica, reserved_connections: reserved, .. } = &*settings;
            let shares = PoolShares::new(
                &shared.pools,
                replica.as_ref(),
                *reserved,
                settings.groups_commits,
            );
            settings.shares = shares.into();
        })
    }

    /// Returns a copy of this database with changed settings.
    fn with(self, change: impl FnOnce(&mut Settings<E>)) -> Self {
        let mut settings = Settings {
            shared: self.0.shared.clone(),
            replica: self.0.replica.clone(),
            analytics_pool: self.0.analytics_pool.clone(),
            policy: self.0.policy.clone(),
            optional_tables: self.0.optional_tables.clone(),
            table_rules: self.0.table_rules.clone(),
            shares: self.0.shares.clone(),
            version_check: self.0.version_check.clone(),
            ..*self.0
        };
        change(&mut settings);
        Self(Arc::new(settings))
    }
}

/// Converts a failure to create the pools into a setup error.
pub(crate) fn to_setup_error(error: sqlx::Error) -> SetupError {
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
