//! Begins a transaction: chooses its pool, waits for its tenant's turn, and takes a connection.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use enact_guard::Dialect;
use sqlx::Pool;
use tokio::time::{Instant, timeout};

use super::{Database, PoolKind, Shared};
use crate::base::metrics;
use crate::db::Access;
use crate::db::engine::{BeginOptions, Engine, Pools};
use crate::db::group_commit::{GroupCommit, Pace};
use crate::db::open_transaction::OpenTransaction;
use crate::db::outage::no_connection;
use crate::db::pooled::PooledConnection;
use crate::db::shares::{Share, ShareKey, Shares};
use crate::db::time_limit::TimeLimit;
use crate::db::variables::Variables;

/// How long after a call's time limit the server ends that call's idle transaction. The margin
/// ensures that a process which is still alive ends the transaction before the server does.
const IDLE_MARGIN: Duration = Duration::from_secs(2);

/// The shares of each pool that tenants compete for. Datasets limit the use of their own pool.
pub(super) struct PoolShares<E: Engine> {
    reads: Arc<Shares>,
    /// On a database server, this is the same as `reads`.
    writes: Arc<Shares>,
    replica: Option<Arc<Shares>>,
    /// This is set if the app groups commits, which it can only on SQLite.
    pub(super) group_commit: Option<Arc<GroupCommit<E>>>,
}

/// For whom a transaction is begun.
#[derive(Clone, Copy, Default)]
pub(in crate::db) struct Requester<'a> {
    pub(in crate::db) share_key: Option<&'a ShareKey>,
    /// This is set if the transaction may share its commit.
    pub(in crate::db) pace: Option<&'a Arc<Pace>>,
}

impl<E: Engine> PoolShares<E> {
    pub(super) fn new(
        pools: &Pools<E>,
        replica: Option<&Pool<E>>,
        reserved: u32,
        groups_commits: bool,
    ) -> Self {
        let shares_of = |pool: &Pool<E>| {
            Shares::new(pool.options().get_max_connections() as usize, reserved as usize)
        };

        let reads = shares_of(&pools.reads);
        let writes = match E::DIALECT {
            Dialect::Sqlite => shares_of(&pools.writes),
            _ => reads.clone(),
        };
        let group_commit = groups_commits.then(|| GroupCommit::new(writes.clone()));
        Self { reads, writes, replica: replica.map(shares_of), group_commit }
    }
}

/// The pool that a transaction uses, with its names.
struct ChosenPool<'a, E: Engine> {
    pool: &'a Pool<E>,
    /// The value of the label `pool` in the metrics.
    label: &'static str,
    /// What an error message calls a connection of this pool.
    description: &'static str,
}

impl<E: Engine> Database<E> {
    /// Begins a transaction, after making sure that this node can use Enact's tables.
    pub(in crate::db) async fn begin(
        &self,
        access: Access,
        pool_kind: PoolKind,
        variables: Variables,
        requester: Requester<'_>,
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

        let mut connection = self.begin_on(pool_kind, options, requester, None).await?;
        match self.0.version_check.recent_result() {
            Some(result) => result?,
            // The other pools may be unable to read Enact's tables.
            None if !matches!(pool_kind, PoolKind::Primary | PoolKind::Auxiliary) => {}
            // The check gets a transaction of its own, because its queries would fix the snapshot and
            // the isolation level. The call keeps its share, so it does not lose its turn.
            None => {
                let share = connection.share.take();
                connection.turn = None;
                let open = OpenTransaction::new(connection, Variables::default());
                Box::pin(self.repeat_version_check(open)).await?;

                connection = Box::pin(self.begin_on(pool_kind, options, requester, share)).await?;
            }
        }
        Ok(OpenTransaction::new(connection, variables))
    }

    /// Fails unless a transaction can begin on the main database. On a database server, this does not
    /// wait behind the app's calls.
    pub(crate) async fn check_ready(&self) -> sqlx::Result<()> {
        let open = self
            .begin(Access::Read, PoolKind::Auxiliary, Variables::default(), Requester::default())
            .await?;
        open.connection.rollback().await
    }

    /// Returns the shares of the pool that such a transaction uses, if tenants compete for that pool.
    pub(in crate::db) fn shares_of(
        &self,
        access: Access,
        pool_kind: PoolKind,
    ) -> Option<&Arc<Shares>> {
        let PoolShares { reads, writes, replica, .. } = &*self.0.shares;
        match (access, pool_kind) {
            (Access::Read, PoolKind::Primary) => Some(reads),
            (Access::Write, PoolKind::Primary) => Some(writes),
            (_, PoolKind::Replica) => replica.as_ref(),
            _ => None,
        }
    }

    /// Returns the options for a transaction that begins now, under the current time limit.
    pub(in crate::db) fn begin_options<'a>(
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

    /// Begins a transaction without checking that Enact's tables are up to date.
    pub(super) async fn begin_unchecked(
        &self,
        access: Access,
        pool_kind: PoolKind,
    ) -> sqlx::Result<OpenTransaction<E>> {
        let variables = Variables::default();
        let options = self.begin_options(access, &variables);

        let connection = self.begin_on(pool_kind, options, Requester::default(), None).await?;
        Ok(OpenTransaction::new(connection, variables))
    }

    /// Takes a connection from the right pool within the time limit, and begins a transaction on it.
    /// `share` is the requester's share, if it has one already.
    async fn begin_on(
        &self,
        pool_kind: PoolKind,
        options: BeginOptions<'_>,
        requester: Requester<'_>,
        share: Option<Share>,
    ) -> sqlx::Result<PooledConnection<E>> {
        let ChosenPool { pool, label, description } = self.choose_pool(options.access, pool_kind);
        let Shared { app_pool, outage, waiting, .. } = &*self.0.shared;
        let _counted_as_waiting = waiting.clone();
        let started = Instant::now();

        // The outage detector connects to the main server, so it says nothing about other pools.
        let detects_outages = E::DIALECT != Dialect::Sqlite
            && matches!(pool_kind, PoolKind::Primary | PoolKind::Auxiliary | PoolKind::Side);
        let begun = async {
            tokio::select! {
                biased;
                begun = self.take_turn((pool, pool_kind), options, requester, share) => begun,
                error = outage.wait_for_outage(app_pool), if detects_outages => Err(error),
            }
        };

        let begun = timeout(self.0.wait, begun).await;
        metrics::POOL_WAIT.record([label], started.elapsed());

        let timed_out = match begun {
            Ok(Err(error @ sqlx::Error::PoolTimedOut)) => error,
            Ok(begun) => return begun,
            Err(_) => no_connection(format!("waited {:?} in vain for {description}", self.0.wait)),
        };
        Err(if detects_outages { outage.explain(timed_out) } else { timed_out })
    }

    /// Waits for the requester's share of `pool`, and then begins a transaction or joins a group.
    async fn take_turn(
        &self,
        (pool, pool_kind): (&Pool<E>, PoolKind),
        options: BeginOptions<'_>,
        Requester { share_key, pace }: Requester<'_>,
        share: Option<Share>,
    ) -> sqlx::Result<PooledConnection<E>> {
        let is_main_write = (options.access, pool_kind) == (Access::Write, PoolKind::Primary);
        let group_commit = self.0.shares.group_commit.as_ref().filter(|_| is_main_write);

        // A group passes its connection on with the share, so a member needs one.
        let key_of_the_app = group_commit.and(pace).map(|_| ShareKey::of_the_app());
        let share_key = share_key.or(key_of_the_app.as_ref());
        let share = match (share, self.shares_of(options.access, pool_kind).zip(share_key)) {
            (None, Some((shares, key))) => Some(shares.take(key).await?),
            (share, _) => share,
        };

        let group_commit = group_commit.filter(|_| share.is_some());
        let joined = match group_commit {
            Some(group_commit) => group_commit.join(pace, options).await,
            None => None,
        };
        let mut connection = match joined {
            Some(connection) => connection,
            None => E::begin(pool, options).await?,
        };

        connection.share = share;
        connection.turn = group_commit.zip(pace).map(|(it, pace)| it.start_turn(pace));
        Ok(connection)
    }

    fn choose_pool(&self, access: Access, pool_kind: PoolKind) -> ChosenPool<'_, E> {
        let Pools { reads, writes, auxiliary, side_file, .. } = &self.0.shared.pools;
        let beside_the_pool = (auxiliary, "auxiliary", "a connection beside the pool");

        let (pool, label, description) = match (access, pool_kind) {
            (_, PoolKind::Side) if let Some(pool) = side_file => {
                (pool, "auxiliary", "the connection to the file of job progress")
            }
            (Access::Read, PoolKind::Replica) if let Some(pool) = &self.0.replica => {
                (pool, "replica", "a connection of the Reads' pool")
            }
            (Access::Read, PoolKind::Analytics) if let Some(pool) = &self.0.analytics_pool => {
                (pool, "datasets", "a connection of the datasets' pool")
            }
            // On SQLite, the auxiliary connection is the one that writes.
            (Access::Read, PoolKind::Auxiliary) if E::DIALECT != Dialect::Sqlite => beside_the_pool,
            (Access::Read, _) => (reads, "read", "a connection to read with"),
            (Access::Write, PoolKind::Auxiliary | PoolKind::Side) => beside_the_pool,
            (Access::Write, _) => (writes, "write", "a connection to write with"),
        };
        ChosenPool { pool, label, description }
    }
}
