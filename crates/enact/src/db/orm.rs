//! A call's handle as a SeaORM connection. Its statements take the same way as any other.
#![cfg(any(feature = "mysql", feature = "postgres", feature = "sqlite"))]

use std::sync::Arc;

use sea_orm::{ConnectionTrait, DbBackend, DbErr, ExecResult, QueryResult, RuntimeErr, Statement};
use sea_query::Values;
use sea_query_sqlx::SqlxValues;
use sqlx::{AssertSqlSafe, Executor, query_with, raw_sql};

use super::handle::Db;

macro_rules! connection {
    ($feature:literal, $engine:ident) => {
        #[cfg(feature = $feature)]
        #[async_trait::async_trait]
        impl ConnectionTrait for Db<sqlx::$engine> {
            fn get_database_backend(&self) -> DbBackend {
                DbBackend::$engine
            }

            async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
                let query = query_with(AssertSqlSafe(statement.sql), bound(statement.values));
                query.execute(self).await.map(Into::into).map_err(|it| DbErr::Exec(cause(it)))
            }

            async fn execute_unprepared(&self, sql: &str) -> Result<ExecResult, DbErr> {
                let done = Executor::execute(self, raw_sql(AssertSqlSafe(sql))).await;
                done.map(Into::into).map_err(|it| DbErr::Exec(cause(it)))
            }

            async fn query_one_raw(
                &self,
                statement: Statement,
            ) -> Result<Option<QueryResult>, DbErr> {
                let query = query_with(AssertSqlSafe(statement.sql), bound(statement.values));
                let row = query.fetch_optional(self).await.map_err(|it| DbErr::Query(cause(it)))?;
                Ok(row.map(Into::into))
            }

            async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
                let query = query_with(AssertSqlSafe(statement.sql), bound(statement.values));
                let rows = query.fetch_all(self).await.map_err(|it| DbErr::Query(cause(it)))?;
                Ok(rows.into_iter().map(Into::into).collect())
            }
        }
    };
}

connection!("sqlite", Sqlite);
connection!("postgres", Postgres);
connection!("mysql", MySql);

fn bound(values: Option<Values>) -> SqlxValues {
    SqlxValues(values.unwrap_or(Values(Vec::new())))
}

fn cause(error: sqlx::Error) -> RuntimeErr {
    RuntimeErr::SqlxError(Arc::new(error))
}
