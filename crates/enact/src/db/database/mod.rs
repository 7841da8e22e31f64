//! The app's database: its connection pools, its settings, and the start of each transaction.

mod inspection;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fmt, io};

use enact_guard::{Dialect, Guard};
use sqlx::Pool;
use tokio::sync::OnceCell;

use super::engine::{BeginOptions, Engine, Pools, ServerSettings};
use super::migrations::Migrations;
use super::open_transaction::OpenTransaction;
use super::outage::OutageDetector;
use super::pooled::PooledConnection;
use super::statement_policy::StatementPolicy;
use super::table_rules::TableRules;
use super::time_limit::TimeLimit;
use super::variables::Variables;
use super::{Access, internal_error, migrations};
use crate::base::error::Result;
use crate::base::error::setup_error::SetupError;
use crate::base::limits::LONGEST_TIME;

/// The default for [`Database::wait_at_most`].
pub(super) const DEFAULT_WAIT: Duration = Duration::from_secs(10);

/// How long after a call's time limit the server ends that call's idle transaction. The margin
/// ensures that a process which is still alive ends the transaction before the server does.
const IDLE_MARGIN: Duration = Duration::from_secs(2);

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
        self.with(|settings| settings.replica = Some(pool))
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
        self.with(|settings| settings.optional_tables = Some(tables.into()))
    }

    /// Sets the rules for the app's protected and tracked tables.
    pub(crate) fn with_table_rules(self, rules: Option<TableRules>) -> Self {
        self.0.shared.has_had_rules.fetch_or(rules.is_some(), Ordering::SeqCst);
        self.with(|settings| settings.table_rules = rules.map(Arc::new))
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

    /// Returns the options for a transaction that begins now, under the current time limit.
    pub(super) fn begin_options<'a>(
        &'a self,
        access: Access,
        variables: &'a Variables,
    ) -> BeginOptions<'a> {
        BeginOptions {
            access,
            variables,
            rules: None,
            has_had_rules: self.0.shared.has_had_rules.load(Ordering::SeqCst),
            is_on_app_pool: false,
            idle_limit: TimeLimit::current().remaining() + IDLE_MARGIN,
            ping_timeout: self.0.wait / 4,
            server: self.0.shared.ready.get().copied().unwrap_or_default(),
        }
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

    /// Begins a transaction. On first use, this also makes sure that Enact's tables are up to date.
    pub(super) async fn begin(
        &self,
        access: Access,
        pool_kind: PoolKind,
        variables: Variables,
    ) -> sqlx::Result<OpenTransaction<E>> {
        self.0.shared.ready.get_or_try_init(|| Box::pin(self.initialize())).await?;
        if let Some(tables) = &self.0.optional_tables {
            // Another copy of this database, which lacks these tables, may have had the first use.
            tables.ready.get_or_try_init(|| Box::pin(self.ensure_tables_are_current())).await?;
        }

        // SQLite's second file has none of the app's tables.
        let rules = self.0.table_rules.as_deref().filter(|_| pool_kind != PoolKind::Side);
        let is_on_app_pool = matches!(pool_kind, PoolKind::Replica | PoolKind::Analytics);
        let options =
            BeginOptions { rules, is_on_app_pool, ..self.begin_options(access, &variables) };

        let connection = self.begin_on(pool_kind, options).await?;
        Ok(OpenTransaction::new(connection, variables))
    }

    /// Returns whether `other` is a copy of this database, even one with different settings.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.shared, &other.0.shared)
    }

    /// Does the work of the first use: checks Enact's tables, and reads the server's settings.
    async fn initialize(&self) -> sqlx::Result<ServerSettings> {
        self.ensure_tables_are_current().await?;
        let mut open = self.begin_unchecked(Access::Read, PoolKind::Primary).await?;
        E::inspect(&mut open.connection).await
    }

    /// Checks that Enact's tables are up to date, and migrates them if the app allows that.
    async fn ensure_tables_are_current(&self) -> sqlx::Result<()> {
        let verify = |access| async move {
            let open = self.begin_unchecked(access, PoolKind::Primary).await?;
            migrations::verify(open, &self.feature_migrations()).await
        };

        // The tables are usually up to date, so try a read first, which does not wait for writers.
        let is_complete = match verify(Access::Read).await {
            Ok(is_complete) => is_complete,
            Err(_) if self.0.migrates_automatically => return self.run_migrations().await,
            // The read may have failed because a SQLite file has no write-ahead log yet. Only the
            // write connection can create the log that readers expect.
            Err(_) => verify(Access::Write).await?,
        };

        let error = match (is_complete, self.0.migrates_automatically) {
            (true, _) => return Ok(()),
            (false, false) => None,
            (false, true) => match self.run_migrations().await {
                Ok(()) => return Ok(()),
                Err(error) => Some(error.to_string()),
            },
        };
        tracing::warn!(
            target: "enact",
            error,
            "Enact's tables lack a recommended migration. Until you run the `migrate` command, a long \
             queue of jobs is slower, and expired rows are not pruned on a schedule"
        );
        Ok(())
    }

    /// Runs the migrations in a separate task, so that dropping this future cannot interrupt them
    /// while they hold the migration lock.
    async fn run_migrations(&self) -> sqlx::Result<()> {
        let open = self.begin_unchecked(Access::Write, PoolKind::Primary).await?;

        // A migration can take very long on large tables, so the usual time limit does not apply.
        let features = self.feature_migrations();
        let migrating = async move { migrations::run(open, &features).await };
        let migrating = TimeLimit::EachStatement(LONGEST_TIME).scope(migrating);
        tokio::spawn(migrating).await.map_err(io::Error::other)?
    }

    /// Returns the migrations of every feature whose tables this app has.
    fn feature_migrations(&self) -> Vec<Migrations> {
        let mut all = self.0.shared.feature_migrations.to_vec();

        // An app can opt into a list that is only recommended for other apps.
        for opted_into in self.0.optional_tables.iter().flat_map(|tables| &tables.migrations) {
            all.retain(|list| !list.is_same_as(*opted_into));
            all.push(*opted_into);
        }
        all
    }

    /// Begins a transaction without checking that Enact's tables are up to date.
    async fn begin_unchecked(
        &self,
        access: Access,
        pool_kind: PoolKind,
    ) -> sqlx::Result<OpenTransaction<E>> {
        let variables = Variables::default();
        let connection = self.begin_on(pool_kind, self.begin_options(access, &variables)).await?;
        Ok(OpenTransaction::new(connection, variables))
    }

    /// Takes a connection from the right pool, and begins a transaction on it.
    async fn begin_on(
        &self,
        pool_kind: PoolKind,
        options: BeginOptions<'_>,
    ) -> sqlx::Result<PooledConnection<E>> {
        let Pools { reads, writes, auxiliary, .. } = &self.0.shared.pools;
        let (pool, what) = match (options.access, pool_kind) {
            (_, PoolKind::Side) if let Some(pool) = &self.0.shared.pools.side_file => {
                (pool, "the connection to the file of job progress")
            }
            (Access::Read, PoolKind::Replica) if let Some(pool) = &self.0.replica => {
                (pool, "a connection of the Reads' pool")
            }
            (Access::Read, PoolKind::Analytics) if let Some(pool) = &self.0.analytics_pool => {
                (pool, "a connection of the datasets' pool")
            }
            (Access::Read, _) => (reads, "a connection to read with"),
            (Access::Write, PoolKind::Auxiliary | PoolKind::Side) => {
                (auxiliary, "a connection beside the pool")
            }
            (Access::Write, _) => (writes, "a connection to write with"),
        };

        let Shared { app_pool, outage, waiting, .. } = &*self.0.shared;
        let _counted_as_waiting = waiting.clone();

        // The outage detector connects to the main server, so it says nothing about other pools.
        let detects_outages = E::DIALECT != Dialect::Sqlite
            && matches!(pool_kind, PoolKind::Primary | PoolKind::Auxiliary | PoolKind::Side);
        let begun = async {
            tokio::select! {
                biased;
                begun = E::begin(pool, options) => begun,
                error = outage.wait_for_outage(app_pool), if detects_outages => Err(error),
            }
        };

        match self.with_wait_limit(what, begun).await {
            Ok(Err(error @ sqlx::Error::PoolTimedOut)) | Err(error) if detects_outages => {
                Err(outage.explain(error))
            }
            begun => begun?,
        }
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
