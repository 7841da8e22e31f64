use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use sqlx::Pool;
use tokio::sync::OnceCell;

use super::engine::{Engine, Pools};
use super::{Access, migrations};
use crate::words::error::Result;
use crate::words::setup_error::SetupError;

pub(super) const DEFAULT_WAIT: Duration = Duration::from_secs(10);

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
pub struct Database<E: Engine> {
    shared: Arc<Shared<E>>,
    pub(super) wait: Duration,
    migrates: bool,
}

struct Shared<E: Engine> {
    own: Pool<E>,
    pools: Pools<E>,
    ready: OnceCell<()>,
}

impl<E: Engine> Database<E> {
    /// The database at `url`, such as `sqlite://app.db`.
    ///
    /// A SQLite file is made if it is missing, and runs with a write-ahead log, foreign keys and
    /// `synchronous = FULL`.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime, as a sqlx pool does.
    pub fn open(url: &str) -> Result<Self, SetupError> {
        Self::from_pool(E::open(url.trim()).map_err(unusable)?)
    }

    /// The database behind a pool that the app already has.
    ///
    /// On SQLite, Enact opens connections of its own with that pool's options and hooks.
    pub fn from_pool(pool: Pool<E>) -> Result<Self, SetupError> {
        let pools = E::pools(&pool).map_err(unusable)?;
        let shared = Arc::new(Shared { own: pool, pools, ready: OnceCell::new() });
        Ok(Self { shared, wait: DEFAULT_WAIT, migrates: true })
    }

    /// How long a call may wait for a connection before it fails. The default is 10 seconds, and
    /// the pool's own timeout applies too.
    #[must_use]
    pub fn wait_at_most(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Leaves Enact's tables to [`migrate`](Self::migrate) or the `migrate` command. Calls fail
    /// while the tables are out of date.
    #[must_use]
    pub fn manual_migrations(self) -> Self {
        Self { migrates: false, ..self }
    }

    /// A pool for the app's own work outside actions, such as its migrations and sessions.
    ///
    /// Nothing that Enact guarantees applies to it. Inside an action or a hook, use the handle
    /// that you are given.
    pub fn pool(&self) -> &Pool<E> {
        &self.shared.own
    }

    /// Brings Enact's own tables up to date. It is safe to repeat, and from several nodes at once.
    pub async fn migrate(&self) -> Result<()> {
        Ok(migrations::run(self.begin_as_it_is(Access::Write).await?).await?)
    }

    /// Closes every connection, after those in use come back.
    pub async fn close(&self) {
        let Shared { own, pools, .. } = &*self.shared;
        // The writer goes last, since it is the one that can fold SQLite's log into the file.
        for pool in [&pools.reads, own, &pools.writes] {
            pool.close().await;
        }
    }

    pub(crate) fn migrations_as_sql(&self) -> String {
        migrations::as_sql::<E>()
    }

    /// Checks Enact's tables, once.
    pub(crate) async fn ready(&self) -> sqlx::Result<()> {
        let prepare = || async {
            // Most starts find nothing to do, and need not wait for the writer's turn.
            let found =
                async { migrations::verify(self.begin_as_it_is(Access::Read).await?).await };
            match found.await {
                Err(_) if self.migrates => {
                    migrations::run(self.begin_as_it_is(Access::Write).await?).await
                }
                // Only the writer can give a SQLite file the log that readers expect.
                Err(_) => migrations::verify(self.begin_as_it_is(Access::Write).await?).await,
                Ok(()) => Ok(()),
            }
        };
        self.shared.ready.get_or_try_init(|| Box::pin(prepare())).await.copied()
    }

    pub(super) async fn begin(
        &self,
        access: Access,
    ) -> sqlx::Result<sqlx::Transaction<'static, E>> {
        self.ready().await?;
        self.begin_as_it_is(access).await
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }

    /// Bounds a wait, and names what was waited for if it ends in vain.
    pub(super) async fn bounded<T>(
        &self,
        what: &str,
        wait: impl Future<Output = T>,
    ) -> sqlx::Result<T> {
        tokio::time::timeout(self.wait, wait).await.map_err(|_| {
            let cause = format!("waited {:?} in vain for {what}", self.wait);
            io::Error::new(io::ErrorKind::TimedOut, cause).into()
        })
    }

    async fn begin_as_it_is(&self, access: Access) -> sqlx::Result<sqlx::Transaction<'static, E>> {
        let Pools { reads, writes } = &self.shared.pools;
        match access {
            Access::Read => self.bounded("a connection to read with", E::begin_read(reads)).await?,
            Access::Write => {
                self.bounded("a connection to write with", E::begin_write(writes)).await?
            }
        }
    }
}

fn unusable(error: sqlx::Error) -> SetupError {
    SetupError::new(format!("the database cannot be used: {error}."))
}

impl<E: Engine> Clone for Database<E> {
    fn clone(&self) -> Self {
        Self { shared: self.shared.clone(), ..*self }
    }
}

impl<E: Engine> fmt::Debug for Database<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").field("engine", &E::NAME).finish_non_exhaustive()
    }
}
