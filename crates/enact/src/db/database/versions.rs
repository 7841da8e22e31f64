//! Makes sure that this node can use Enact's tables, on first use and for as long as it runs.

use std::io;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Database, PoolKind};
use crate::base::limits::LONGEST_TIME;
use crate::base::task::spawn;
use crate::db::Access;
use crate::db::engine::{Engine, ServerSettings};
use crate::db::migrations::{self, Migrations};
use crate::db::open_transaction::OpenTransaction;
use crate::db::outage::unusable_tables;
use crate::db::time_limit::TimeLimit;

/// How long a node relies on the version that it has read. No transaction begins later than this after
/// a migration that makes the tables unusable.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// The result of the latest check that no newer Enact has made the tables unusable for this node.
///
/// The transaction that finds the result too old repeats the check. That needs no background task, and
/// it also covers a node that has been idle or suspended.
pub(super) struct VersionCheck(Mutex<LastCheck>);

struct LastCheck {
    started_at: Instant,
    /// Why the tables cannot be used, if they cannot.
    problem: Option<String>,
}

impl Default for VersionCheck {
    /// The first use of the database makes the first check.
    fn default() -> Self {
        Self(Mutex::new(LastCheck { started_at: Instant::now(), problem: None }))
    }
}

impl VersionCheck {
    /// Returns the result of the latest check, or `None` if it is too old to rely on.
    pub(super) fn recent_result(&self) -> Option<sqlx::Result<()>> {
        let last = self.0.lock();
        let result = last.problem.clone().map_or(Ok(()), |problem| Err(unusable_tables(problem)));
        (last.started_at.elapsed() < CHECK_INTERVAL).then_some(result)
    }
}

impl<E: Engine> Database<E> {
    /// Reads the version of Enact's tables again, and then ends `open`.
    pub(super) async fn repeat_version_check(
        &self,
        mut open: OpenTransaction<E>,
    ) -> sqlx::Result<()> {
        let started_at = Instant::now();
        let problem =
            match migrations::applied_versions(&mut open, &self.feature_migrations()).await {
                Ok(_) => None,
                Err(sqlx::Error::Configuration(problem)) => Some(problem.to_string()),
                Err(other) => return Err(other),
            };

        {
            let mut last = self.0.version_check.0.lock();
            if last.started_at < started_at {
                *last = LastCheck { started_at, problem: problem.clone() };
            }
        }

        open.connection.rollback().await?;
        problem.map_or(Ok(()), |problem| Err(unusable_tables(problem)))
    }

    /// Does the work of the first use: checks Enact's tables, and reads the server's settings.
    pub(super) async fn initialize(&self) -> sqlx::Result<ServerSettings> {
        self.ensure_tables_are_current().await?;
        let mut open = self.begin_unchecked(Access::Read, PoolKind::Primary).await?;
        E::inspect(&mut open.connection).await
    }

    /// Checks that Enact's tables are up to date, and migrates them if the app allows that.
    pub(super) async fn ensure_tables_are_current(&self) -> sqlx::Result<()> {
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
    pub(super) async fn run_migrations(&self) -> sqlx::Result<()> {
        let open = self.begin_unchecked(Access::Write, PoolKind::Primary).await?;

        // A migration can take very long on large tables, so the usual time limit does not apply.
        let features = self.feature_migrations();
        let migrating = async move { migrations::run(open, &features).await };
        let migrating = TimeLimit::EachStatement(LONGEST_TIME).scope(migrating);
        spawn(migrating).await.map_err(io::Error::other)?
    }

    /// Returns the migrations of every feature whose tables this app has.
    pub(super) fn feature_migrations(&self) -> Vec<Migrations> {
        let mut all = self.0.shared.feature_migrations.to_vec();

        // An app can opt into a list that is only recommended for other apps.
        for opted_into in self.0.optional_tables.iter().flat_map(|tables| &tables.migrations) {
            all.retain(|list| !list.is_same_as(*opted_into));
            all.push(*opted_into);
        }
        all
    }
}
