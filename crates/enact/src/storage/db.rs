use std::any::Any;
use std::sync::Arc;
use std::{fmt, io};

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryFutureExt};
use sea_query_sqlx::SqlxBinder;
use sqlx::{Describe, Either, Execute, Executor, SqlStr};
use tracing::Instrument;

use super::Access;
use super::database::Database;
use super::engine::{Engine, Statement, Step};
use super::level::Level;
use super::transaction::{Enclosing, Transaction};

tokio::task_local! {
    /// The innermost level that is open around the running code.
    static OPEN: Option<Arc<dyn Any + Send + Sync>>;
}

/// A call's handle to the database. `&Db` is a sqlx [`Executor`], and takes plain sqlx queries.
///
/// Every statement runs in the call's transaction, or in a short one of its own where the call
/// holds none. The handle can be used concurrently: statements take turns, and each runs to its
/// end even if its future is dropped. So `fetch` reads all its rows before it yields the first.
///
/// After a statement fails, later ones in that transaction fail too, and the call can refuse but
/// cannot complete. To try a statement and go on, put it in
/// [`Cx::transaction`](crate::Cx::transaction).
pub struct Db<E: Engine>(Target<E>);

enum Target<E: Engine> {
    Level(Arc<Level<E>>),
    Short(Database<E>, Access),
}

impl<E: Engine> Db<E> {
    pub(super) fn on(level: Arc<Level<E>>) -> Self {
        Self(Target::Level(level))
    }

    /// A handle that holds no transaction.
    pub(crate) fn short(database: &Database<E>, access: Access) -> Self {
        Self(Target::Short(database.clone(), access))
    }

    pub(crate) fn duplicate(&self) -> Self {
        match &self.0 {
            Target::Level(level) => Self::on(level.clone()),
            Target::Short(database, access) => Self::short(database, *access),
        }
    }

    /// Runs `code` so that whatever it calls, by any means, joins this handle's transaction.
    pub(crate) fn enclose<F: Future>(
        &self,
        code: F,
    ) -> impl Future<Output = F::Output> + use<F, E> {
        let open: Option<Arc<dyn Any + Send + Sync>> = match &self.0 {
            Target::Level(level) => Some(level.clone()),
            Target::Short(..) => None,
        };
        OPEN.scope(open, code)
    }

    /// The transaction that a call made here joins.
    pub(crate) fn enclosing(&self) -> Option<Enclosing<E>> {
        match self.innermost().0 {
            Target::Level(level) => Some(Enclosing(level)),
            Target::Short(..) => None,
        }
    }

    /// A handle to the innermost level that is open around the running code, or else this one.
    pub(crate) fn innermost(&self) -> Self {
        let database = match &self.0 {
            Target::Level(level) => &level.database,
            Target::Short(database, _) => database,
        };
        let open = OPEN.try_with(|open| open.clone()?.downcast::<Level<E>>().ok()).ok().flatten();
        open.filter(|level| level.database.is(database)).map_or_else(|| self.duplicate(), Self::on)
    }

    pub(crate) fn rows(&self, query: &impl SqlxBinder) -> BoxFuture<'_, sqlx::Result<Vec<E::Row>>> {
        self.fetch_all(E::build(query))
    }

    pub(crate) fn row(
        &self,
        query: &impl SqlxBinder,
    ) -> BoxFuture<'_, sqlx::Result<Option<E::Row>>> {
        self.fetch_optional(E::build(query))
    }

    /// Runs a change, and counts the rows that it touched.
    pub(crate) fn change(&self, query: &impl SqlxBinder) -> BoxFuture<'_, sqlx::Result<u64>> {
        self.execute(E::build(query)).map_ok(|result| E::rows_affected(&result)).boxed()
    }

    /// Runs a statement in a task of its own. In the caller's future it would hold the connection
    /// for as long as nobody polled it, as happens to an open stream or under `buffered`.
    async fn run<T: Send + 'static>(
        &self,
        statement: impl FnOnce(&mut E::Connection) -> BoxFuture<'_, sqlx::Result<T>> + Send + 'static,
    ) -> sqlx::Result<T> {
        let task = match self.innermost().0 {
            Target::Level(level) => {
                tokio::spawn(async move { level.run(statement).await }.in_current_span())
            }
            Target::Short(database, access) => tokio::spawn(
                run_alone(Transaction::lazy(&database, access), statement).in_current_span(),
            ),
        };
        task.await.map_err(io::Error::other)?
    }

    async fn steps(&self, statement: sqlx::Result<Statement<E>>) -> sqlx::Result<Vec<Step<E>>> {
        let statement = statement?;
        self.run(|connection| E::fetch_many(connection, statement)).await
    }
}

async fn run_alone<E: Engine, T>(
    transaction: Transaction<E>,
    statement: impl FnOnce(&mut E::Connection) -> BoxFuture<'_, sqlx::Result<T>>,
) -> sqlx::Result<T> {
    let output = transaction.level.run(statement).await?;
    transaction.keep().await?;
    Ok(output)
}

impl<'c, E: Engine> Executor<'c> for &'c Db<E> {
    type Database = E;

    fn fetch_many<'e, 'q: 'e, Q>(
        self,
        query: Q,
    ) -> BoxStream<'e, sqlx::Result<Either<E::QueryResult, E::Row>>>
    where
        'c: 'e,
        Q: 'q + Execute<'q, E>,
    {
        let steps = self.steps(Statement::own(query));
        steps.map_ok(|steps| stream::iter(steps).map(Ok)).try_flatten_stream().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, Q>(self, query: Q) -> BoxFuture<'e, sqlx::Result<Option<E::Row>>>
    where
        'c: 'e,
        Q: 'q + Execute<'q, E>,
    {
        let statement = Statement::own(query);
        Box::pin(async move {
            let statement = statement?;
            self.run(|connection| E::fetch_optional(connection, statement)).await
        })
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [E::TypeInfo],
    ) -> BoxFuture<'e, sqlx::Result<E::Statement>>
    where
        'c: 'e,
    {
        let parameters = parameters.to_vec();
        self.run(|connection| E::prepare(connection, sql, parameters)).boxed()
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, sqlx::Result<Describe<E>>>
    where
        'c: 'e,
    {
        self.run(|connection| E::describe(connection, sql)).boxed()
    }
}

impl<E: Engine> fmt::Debug for Db<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Db").field("engine", &E::NAME).finish_non_exhaustive()
    }
}
