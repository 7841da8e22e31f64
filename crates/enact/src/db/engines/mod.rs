//! The implementation of [`Driver`](super::engine::Driver) for each engine.
#![cfg(any(feature = "mysql", feature = "postgres", feature = "sqlite"))]

#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod server;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(feature = "sqlite")]
mod sqlite_rules;

/// Implements `Engine` and [`SqlxOperations`](super::engine::SqlxOperations), whose code is the
/// same for every engine. The optional third argument is a function that rewrites the SQL that
/// SeaQuery renders.
macro_rules! impl_engine {
    ($engine:ty, $query_builder:expr $(, $rewrite_sql:expr)?) => {
        const _: () = {
            use futures_util::future::BoxFuture;
            use futures_util::{FutureExt, TryStreamExt};
            use sqlx::{Connection, Either, Executor, IntoArguments, Row, SqlSafeStr, SqlStr};
            use $crate::db::engine::{SqlxOperations, Engine, Statement, ResultOrRow};

            impl Engine for $engine {}

            /// Fails if a statement's output has stopped because the connection broke.
            ///
            /// sqlx's SQLite thread panics on a cached `SELECT *` whose table has gained a column. Its
            /// output then ends without an error, which would look like a query that found nothing.
            async fn check_that_it_ended(
                connection: &mut <$engine as sqlx::Database>::Connection,
                last: Option<&ResultOrRow<$engine>>,
            ) -> sqlx::Result<()> {
                match last {
                    Some(Either::Left(_)) => Ok(()),
                    _ => connection.ping().await,
                }
            }

            impl SqlxOperations for $engine {
                fn fetch_many(
                    connection: &mut Self::Connection,
                    statement: Statement<Self>,
                ) -> BoxFuture<'_, sqlx::Result<Vec<ResultOrRow<Self>>>> {
                    Box::pin(async move {
                        let results: Vec<_> = connection.fetch_many(statement).try_collect().await?;
                        check_that_it_ended(connection, results.last()).await?;
                        Ok(results)
                    })
                }

                fn send_rows(
                    connection: &mut Self::Connection,
                    statement: Statement<Self>,
                    rows: tokio::sync::mpsc::Sender<Self::Row>,
                ) -> BoxFuture<'_, sqlx::Result<()>> {
                    Box::pin(async move {
                        let mut fetched = connection.fetch(statement);
                        while let Some(row) = fetched.try_next().await? {
                            rows.send(row).await.ok();
                        }
                        Ok(())
                    })
                }

                /// Reads every row, because the `fetch_optional` of some drivers stops at the first
                /// row and misses an error that follows it.
                fn fetch_optional(
                    connection: &mut Self::Connection,
                    statement: Statement<Self>,
                ) -> BoxFuture<'_, sqlx::Result<Option<Self::Row>>> {
                    Box::pin(async move {
                        let (mut first_row, mut end) = (None, None);
                        let mut results = connection.fetch_many(statement);
                        while let Some(result) = results.try_next().await? {
                            end = match result {
                                Either::Left(_) => Some(result),
                                Either::Right(row) => {
                                    first_row.get_or_insert(row);
                                    None
                                }
                            };
                        }

                        drop(results);
                        check_that_it_ended(connection, end.as_ref()).await?;
                        Ok(first_row)
                    })
                }

                fn prepare(
                    connection: &mut Self::Connection,
                    sql: SqlStr,
                    parameters: Vec<Self::TypeInfo>,
                ) -> BoxFuture<'_, sqlx::Result<Self::Statement>> {
                    async move { connection.prepare_with(sql, &parameters).await }.boxed()
                }

                fn describe(
                    connection: &mut Self::Connection,
                    sql: SqlStr,
                ) -> BoxFuture<'_, sqlx::Result<sqlx::Describe<Self>>> {
                    connection.describe(sql)
                }

                fn build(query: &impl sea_query::QueryStatementWriter) -> Statement<Self> {
                    let (sql, values) = query.build($query_builder);
                    let arguments = Some(Self::arguments(values));
                    $(let sql = $rewrite_sql(&sql);)?
                    let sql = sqlx::AssertSqlSafe(sql).into_sql_str();
                    Statement { sql, arguments, persistent: true }
                }

                fn inline(query: &impl sea_query::QueryStatementWriter) -> String {
                    let sql = query.to_string($query_builder);
                    $(let sql = $rewrite_sql(&sql);)?
                    sql
                }

                fn arguments(values: sea_query::Values) -> Self::Arguments {
                    IntoArguments::<Self>::into_arguments(sea_query_sqlx::SqlxValues(values))
                }

                fn decode<T: $crate::db::row::FromAnyRow>(row: &Self::Row) -> sqlx::Result<T> {
                    T::from_row(row)
                }

                /// Skips sqlx's type check, because MySQL stores exactly compared text in a binary
                /// column.
                fn text(row: &Self::Row, column: usize) -> sqlx::Result<Option<String>> {
                    row.try_get_unchecked(column)
                }

                fn integer(row: &Self::Row, column: usize) -> sqlx::Result<Option<i64>> {
                    row.try_get(column)
                }

                fn rows_affected(result: &Self::QueryResult) -> u64 {
                    result.rows_affected()
                }
            }
        };
    };
}

use impl_engine;

/// Checks that `url` has one of this engine's schemes. The error shows the expected `form`, and
/// does not quote the URL, which may contain a password.
fn expect_scheme(url: &str, schemes: &[&str], form: &str) -> sqlx::Result<()> {
    match url.split_once(':') {
        Some((scheme, _)) if schemes.contains(&scheme) => Ok(()),
        _ => Err(super::internal_error(format!("this app's database URL is `{form}`"))),
    }
}
