//! Implements SeaORM's `ConnectionTrait` for [`Db`].
//!
//! SeaORM's statements go through the handle's sqlx `Executor`, so the statement guard and the
//! call's transaction apply to them as they do to any other statement.
#![cfg(any(feature = "mysql", feature = "postgres", feature = "sqlite"))]

use std::sync::Arc;

use sea_orm::{ConnectionTrait, DbBackend, DbErr, ExecResult, QueryResult, RuntimeErr, Statement};
use sea_query::Values;
use sea_query_sqlx::SqlxValues;
use sqlx::{AssertSqlSafe, Executor, query_with, raw_sql};

use super::handle::Db;

/// Implements `ConnectionTrait` for the handle of one engine, if that engine's Cargo feature is on.
macro_rules! connection {
    ($feature:literal, $engine:ident) => {
        #[cfg(feature = $feature)]
        #[async_trait::async_trait]
        impl ConnectionTrait for Db<sqlx::$engine> {
            fn get_database_backend(&self) -> DbBackend {
                DbBackend::$engine
            }

            async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
                let query =
                    query_with(AssertSqlSafe(statement.sql), to_arguments(statement.values));
                query
                    .execute(self)
                    .await
                    .map(Into::into)
                    .map_err(|error| DbErr::Exec(to_runtime_error(error)))
            }

            async fn execute_unprepared(&self, sql: &str) -> Result<ExecResult, DbErr> {
                let result = Executor::execute(self, raw_sql(AssertSqlSafe(sql))).await;
                result.map(Into::into).map_err(|error| DbErr::Exec(to_runtime_error(error)))
            }

            async fn query_one_raw(
                &self,
                statement: Statement,
            ) -> Result<Option<QueryResult>, DbErr> {
                let query =
                    query_with(AssertSqlSafe(statement.sql), to_arguments(statement.values));
                let row = query
                    .fetch_optional(self)
                    .await
                    .map_err(|error| DbErr::Query(to_runtime_error(error)))?;
                Ok(row.map(Into::into))
            }

            async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
                let query =
                    query_with(AssertSqlSafe(statement.sql), to_arguments(statement.values));
                let rows = query
                    .fetch_all(self)
                    .await
                    .map_err(|error| DbErr::Query(to_runtime_error(error)))?;
                Ok(rows.into_iter().map(Into::into).collect())
            }
        }
    };
}

connection!("sqlite", Sqlite);
connection!("postgres", Postgres);
connection!("mysql", MySql);

/// Converts the values of a SeaORM statement, if it has any, into sqlx arguments.
fn to_arguments(values: Option<Values>) -> SqlxValues {
    SqlxValues(values.unwrap_or(Values(Vec::new())))
}

fn to_runtime_error(error: sqlx::Error) -> RuntimeErr {
    RuntimeErr::SqlxError(Arc::new(error))
}
