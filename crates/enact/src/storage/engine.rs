use futures_util::future::BoxFuture;
use sea_query::TableCreateStatement;
use sea_query_sqlx::SqlxBinder;
use sqlx::error::BoxDynError;
use sqlx::{Describe, Either, Execute, Pool, SqlSafeStr, SqlStr, Transaction};

/// A database that Enact can run on: [`sqlx::Sqlite`]. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "Enact cannot run on `{Self}`",
    note = "use `sqlx::Sqlite`, with Enact's `sqlite` feature"
)]
pub trait Engine: Driver {}

/// What differs between engines, and the calls whose bounds sqlx can state only for one driver.
pub trait Driver: sqlx::Database<Connection: Sync> {
    /// Makes an open write transaction read-only, for a nested Read.
    const FORBID_WRITES: &'static str;
    /// Undoes [`Self::FORBID_WRITES`].
    const ALLOW_WRITES: &'static str;

    /// A pool for `url` that has not connected yet.
    fn open(url: &str) -> sqlx::Result<Pool<Self>>;

    /// The pools that calls use, given the app's own.
    fn pools(own: &Pool<Self>) -> sqlx::Result<Pools<Self>>;

    fn begin_read(pool: &Pool<Self>) -> BoxFuture<'_, sqlx::Result<Transaction<'static, Self>>>;

    fn begin_write(pool: &Pool<Self>) -> BoxFuture<'_, sqlx::Result<Transaction<'static, Self>>>;

    fn fetch_many(
        connection: &mut Self::Connection,
        statement: Statement<Self>,
    ) -> BoxFuture<'_, sqlx::Result<Vec<Step<Self>>>>;

    fn fetch_optional(
        connection: &mut Self::Connection,
        statement: Statement<Self>,
    ) -> BoxFuture<'_, sqlx::Result<Option<Self::Row>>>;

    fn prepare<'c>(
        connection: &'c mut Self::Connection,
        sql: SqlStr,
        parameters: Vec<Self::TypeInfo>,
    ) -> BoxFuture<'c, sqlx::Result<Self::Statement>>;

    fn describe(
        connection: &mut Self::Connection,
        sql: SqlStr,
    ) -> BoxFuture<'_, sqlx::Result<Describe<Self>>>;

    fn build(query: &impl SqlxBinder) -> Statement<Self>;

    fn create_table(table: &TableCreateStatement) -> String;

    fn text(row: &Self::Row, column: usize) -> sqlx::Result<Option<String>>;

    fn integer(row: &Self::Row, column: usize) -> sqlx::Result<Option<i64>>;

    fn rows_affected(result: &Self::QueryResult) -> u64;
}

#[derive(Debug)]
pub struct Pools<E: sqlx::Database> {
    pub(super) reads: Pool<E>,
    pub(super) writes: Pool<E>,
}

/// A row, or the end of a statement.
pub type Step<E> = Either<<E as sqlx::Database>::QueryResult, <E as sqlx::Database>::Row>;

/// A query that borrows nothing, so it can outlive the future that asked for it.
#[allow(missing_debug_implementations, reason = "its arguments are a call's input")]
pub struct Statement<E: sqlx::Database> {
    pub(super) sql: SqlStr,
    pub(super) arguments: Option<E::Arguments>,
    pub(super) persistent: bool,
}

impl<E: sqlx::Database> Statement<E> {
    pub(super) fn own<'q>(mut query: impl Execute<'q, E>) -> sqlx::Result<Self> {
        let arguments = query.take_arguments().map_err(sqlx::Error::Encode)?;
        let persistent = query.persistent();
        Ok(Self { sql: query.sql(), arguments, persistent })
    }

    pub(super) fn plain(sql: impl SqlSafeStr) -> Self {
        Self { sql: sql.into_sql_str(), arguments: None, persistent: false }
    }
}

impl<E: sqlx::Database> Execute<'_, E> for Statement<E> {
    fn sql(self) -> SqlStr {
        self.sql
    }

    fn statement(&self) -> Option<&E::Statement> {
        None
    }

    fn take_arguments(&mut self) -> Result<Option<E::Arguments>, BoxDynError> {
        Ok(self.arguments.take())
    }

    fn persistent(&self) -> bool {
        self.persistent
    }
}
