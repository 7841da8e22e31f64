use std::any::Any;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use sea_query::{QueryStatementWriter, SelectStatement};
use sqlx::{Describe, Either, Execute, Executor, SqlStr};
use tracing::Instrument;

use super::context::DbContext;
use super::database::Database;
use super::engine::{Engine, Statement, present};
use super::level::{Level, Sender};
use super::pooled::Pooled;
use super::row::FromAnyRow;
use super::statement_policy::Admitted;
use super::time_limit::TimeLimit;
use super::transaction::{Enclosing, Transaction};
use super::{Access, fault};
use crate::base::error::Result;

tokio::task_local! {
    /// The handle of the innermost call around the running code.
    static OPEN: Box<dyn Any + Send + Sync>;
}

/// A call's handle to the database. `&Db` is a sqlx [`Executor`], and takes plain sqlx queries.
/// With the `sea-orm` feature it is a SeaORM connection too.
///
/// Every statement runs in the call's transaction, or in a short one of its own where the call
/// holds none. The handle can be used concurrently: statements take turns, and each runs to its
/// end even if its future is dropped. So `fetch` reads all its rows before it yields the first. Only
/// the call's [time limit](crate::Limits::call_time), or a shutdown, stops a statement.
///
/// It refuses, and the call then fails even if the error is swallowed:
///
/// - in a Read or a check, a statement that writes or that the guard cannot check;
/// - anywhere, one that would begin, end or rewind the transaction.
///
/// After a statement fails, later ones in that transaction fail too, and the call can refuse but
/// cannot complete. To try a statement and go on, put it in
/// [`Cx::transaction`](crate::Cx::transaction).
pub struct Db<E: Engine> {
    database: Database<E>,
    /// Without one, each statement gets a short transaction.
    level: Option<Arc<Level<E>>>,
    access: Access,
    context: Option<Arc<DbContext<E>>>,
}

impl<E: Engine> Db<E> {
    pub(super) fn on(level: Arc<Level<E>>) -> Self {
        let short = Self::autocommit(&level.database, level.access);
        Self { level: Some(level), ..short }
    }

    /// A handle that holds no transaction.
    pub(crate) fn autocommit(database: &Database<E>, access: Access) -> Self {
        Self { database: database.clone(), level: None, access, context: None }
    }

    /// This handle for one call's code, which has at most this access.
    pub(crate) fn with_context(self, context: &Arc<DbContext<E>>, access: Access) -> Self {
        Self { context: Some(context.clone()), access: self.access.and(access), ..self }
    }

    /// This handle for code that may only read.
    pub(crate) fn read_only(self) -> Self {
        Self { access: Access::Read, ..self }
    }

    pub(crate) fn duplicate(&self) -> Self {
        let Self { database, level, access, context } = self;
        Self {
            database: database.clone(),
            level: level.clone(),
            access: *access,
            context: context.clone(),
        }
    }

    /// Runs `code` so that whatever it calls, by any means, joins this handle's transaction.
    pub(crate) fn scope<F: Future>(self, code: F) -> impl Future<Output = F::Output> {
        OPEN.scope(Box::new(self), code)
    }

    /// The transaction that a call made here joins.
    pub(crate) fn enclosing(&self) -> Option<Enclosing<E>> {
        self.innermost().level.map(Enclosing)
    }

    /// The handle of the innermost call around the running code, with no more access than this one.
    pub(crate) fn innermost(&self) -> Self {
        let around = |open: &Self| Self {
            database: self.database.clone(),
            level: open.level.as_ref().or(self.level.as_ref()).cloned(),
            access: open.access.and(self.access),
            context: open.context.as_ref().or(self.context.as_ref()).cloned(),
        };
        let open = OPEN.try_with(|open| {
            open.downcast_ref::<Self>().filter(|it| it.database.is(&self.database)).map(around)
        });
        open.ok().flatten().unwrap_or_else(|| self.duplicate())
    }

    /// Lends the connection in a savepoint or a short transaction of its own. If the borrower ends
    /// the transaction, or on PostgreSQL swallows an error, the savepoint cannot be released, and
    /// so the call cannot complete.
    pub(crate) async fn with_connection<T>(
        &self,
        work: impl AsyncFnOnce(&mut E::Connection) -> Result<T>,
    ) -> Result<T> {
        let Self { database, level, access, context } = self.innermost();
        let short = level.is_none().then(|| Transaction::lazy(&database, access));
        let around = level.or_else(|| Some(short.as_ref()?.level.clone())).map(Enclosing);
        let savepoint = Transaction::within(around.as_ref(), &database, access).await?;
        let outcome = async {
            let mut slot = savepoint.level.lock().await?;
            let open = savepoint.level.open(&mut slot).await?;
            let connection = open.connection(context.as_ref()).await?;
            connection.mark_as_busy()?;
            let outcome = work(connection).await;
            connection.mark_as_idle();
            outcome
        };
        let outcome = outcome.await;
        let outcome = savepoint.commit_or_roll_back(outcome).await;
        match short {
            Some(short) => short.commit_or_roll_back(outcome).await,
            None => outcome,
        }
    }

    pub(crate) fn rows(
        &self,
        query: &impl QueryStatementWriter,
    ) -> BoxFuture<'_, sqlx::Result<Vec<E::Row>>> {
        self.fetch_all(E::build(query))
    }

    pub(crate) fn row(
        &self,
        query: &impl QueryStatementWriter,
    ) -> BoxFuture<'_, sqlx::Result<Option<E::Row>>> {
        self.fetch_optional(E::build(query))
    }

    /// Runs a query, and reads each row into a struct that derives `sqlx::FromRow`.
    pub(crate) fn rows_as<T: FromAnyRow>(
        &self,
        query: &impl QueryStatementWriter,
    ) -> BoxFuture<'_, sqlx::Result<Vec<T>>> {
        let rows = self.rows(query);
        Box::pin(async move { rows.await?.iter().map(E::decode).collect() })
    }

    /// Like [`rows_as`](Self::rows_as), for the first row only.
    pub(crate) fn row_as<T: FromAnyRow>(
        &self,
        query: &impl QueryStatementWriter,
    ) -> BoxFuture<'_, sqlx::Result<Option<T>>> {
        let row = self.row(query);
        Box::pin(async move { row.await?.as_ref().map(E::decode).transpose() })
    }

    /// Runs a query that selects one column, and returns that column's values.
    pub(crate) fn column<T>(
        &self,
        query: &impl QueryStatementWriter,
    ) -> BoxFuture<'_, sqlx::Result<Vec<T>>>
    where
        (T,): FromAnyRow,
        T: 'static,
    {
        let rows = self.rows_as::<(T,)>(query);
        rows.map_ok(|rows| rows.into_iter().map(|(value,)| value).collect()).boxed()
    }

    /// The rows of a query that the engine stops after `limit`, or `None` if it did.
    pub(crate) async fn rows_within(
        &self,
        query: &SelectStatement,
        limit: Duration,
    ) -> sqlx::Result<Option<Vec<E::Row>>> {
        // Hardly two such queries are alike, and each would push a busier one out of the cache.
        let statement = Statement { persistent: false, ..E::build(query) };
        let steps = self.query(Ok(statement), move |connection, statement| {
            E::fetch_within(connection, statement, limit)
        });
        match steps.await {
            Ok(steps) => Ok(Some(steps.into_iter().filter_map(Either::right).collect())),
            Err(sqlx::Error::Database(error)) if E::ran_out_of_time(&*error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Runs a query of Enact's own that has no parameters, and that the guard need not understand.
    pub(crate) async fn unguarded_rows(&self, sql: &'static str) -> sqlx::Result<Vec<E::Row>> {
        let statement = Statement::plain(sql);
        let steps =
            self.innermost().run(Admitted::Plain, |it| E::fetch_many(it, statement)).await?;
        Ok(steps.into_iter().filter_map(Either::right).collect())
    }

    /// Runs a change, and counts the rows that it touched.
    pub(crate) fn affected_rows(
        &self,
        query: &impl QueryStatementWriter,
    ) -> BoxFuture<'_, sqlx::Result<u64>> {
        self.execute(E::build(query)).map_ok(|result| E::rows_affected(&result)).boxed()
    }

    /// Runs the insert of one row, and gives the `id` that the engine chose.
    pub(crate) async fn inserted_id(&self, statement: Statement<E>) -> sqlx::Result<i64> {
        match self.fetch_many(statement).try_next().await? {
            Some(Either::Right(row)) => present(E::integer(&row, 0)),
            Some(Either::Left(result)) => present(Ok(E::inserted_id(&result))),
            None => Err(sqlx::Error::RowNotFound),
        }
    }

    async fn query<T: Send + 'static>(
        &self,
        statement: sqlx::Result<Statement<E>>,
        fetch: impl FnOnce(&mut Pooled<E>, Statement<E>) -> BoxFuture<'_, sqlx::Result<T>>
        + Send
        + 'static,
    ) -> sqlx::Result<T> {
        let (db, mut statement) = (self.innermost(), statement?);
        let admitted = db.admit(statement.sql.as_str())?;
        statement.persistent &= db.database.keeps_statements();
        if db.access == Access::Read {
            // A server prepares only one statement at a time, so no batch can hide a second.
            statement.arguments.get_or_insert_default();
        }
        db.run(admitted, move |connection| fetch(connection, statement)).await
    }

    fn admit(&self, sql: &str) -> sqlx::Result<Admitted> {
        self.database.policy().admit(sql, self.access).map_err(|why| {
            self.context.iter().for_each(|context| context.record_refused_statement(&why));
            self.level.iter().for_each(|level| level.poison(why.clone()));
            fault(why)
        })
    }

    /// Runs a statement in a task of its own. In the caller's future it would hold the connection
    /// for as long as nobody polled it, as happens to an open stream or under `buffered`.
    async fn run<T: Send + 'static>(
        self,
        admitted: Admitted,
        statement: impl FnOnce(&mut Pooled<E>) -> BoxFuture<'_, sqlx::Result<T>> + Send + 'static,
    ) -> sqlx::Result<T> {
        let sending = TimeLimit::current().scope(self.send(admitted, statement));
        let task = tokio::spawn(sending.in_current_span());
        task.await.map_err(io::Error::other)?
    }

    async fn send<T>(self, admitted: Admitted, statement: impl Sender<E, T>) -> sqlx::Result<T> {
        let context = self.context.as_ref();
        let short = match (&self.level, admitted) {
            (Some(level), _) if admitted == Admitted::Plain || level.access == Access::Write => {
                return level.run(context, statement).await;
            }
            // A cache of rows that are not committed yet must share their fate.
            (Some(level), _) if let Some(first) = level.read_only_from => {
                return Box::pin(level.run_beneath(first, context, statement)).await;
            }
            (_, Admitted::Listed) => Transaction::auxiliary(&self.database),
            (_, Admitted::Plain) => Transaction::lazy(&self.database, self.access),
        };
        let output = short.level.run(context, statement).await?;
        short.commit().await?;
        Ok(output)
    }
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
        let steps = self.query(Statement::own(query), |it, query| E::fetch_many(it, query));
        steps.map_ok(|steps| stream::iter(steps).map(Ok)).try_flatten_stream().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, Q>(self, query: Q) -> BoxFuture<'e, sqlx::Result<Option<E::Row>>>
    where
        'c: 'e,
        Q: 'q + Execute<'q, E>,
    {
        self.query(Statement::own(query), |it, query| E::fetch_optional(it, query)).boxed()
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [E::TypeInfo],
    ) -> BoxFuture<'e, sqlx::Result<E::Statement>>
    where
        'c: 'e,
    {
        Box::pin(async move {
            // SQLite carries some pragmas out as it prepares them.
            let (db, parameters) = (self.innermost(), parameters.to_vec());
            db.admit(sql.as_str())?;
            db.run(Admitted::Plain, |connection| E::prepare(connection, sql, parameters)).await
        })
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, sqlx::Result<Describe<E>>>
    where
        'c: 'e,
    {
        Box::pin(async move {
            let db = self.innermost();
            db.admit(sql.as_str())?;
            db.run(Admitted::Plain, |connection| E::describe(connection, sql)).await
        })
    }
}

impl<E: Engine> fmt::Debug for Db<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Db").field("engine", &E::NAME).finish_non_exhaustive()
    }
}
