//! The statements that Enact sends for every call, whose text is written only once.

use std::sync::OnceLock;

use enact_guard::Dialect;
use sea_query::{QueryStatementWriter, Value, Values};
use sqlx::SqlSafeStr;

use super::engine::{Engine, Statement};

/// One statement's text, for each engine that has asked for it.
pub(crate) struct CachedStatement([OnceLock<String>; 3]);

impl CachedStatement {
    pub(crate) const fn new() -> Self {
        Self([const { OnceLock::new() }; 3])
    }

    /// The statement with these values. `query` must use each of them once, in their order.
    pub(crate) fn with<E: Engine, Q: QueryStatementWriter, const N: usize>(
        &'static self,
        values: [Value; N],
        query: impl Fn([Value; N]) -> sqlx::Result<Q>,
    ) -> sqlx::Result<Statement<E>> {
        let text = &self.0[match E::DIALECT {
            Dialect::Sqlite => 0,
            Dialect::Postgres => 1,
            _ => 2,
        }];
        let sql = match text.get() {
            Some(sql) => sql,
            None => {
                let built = E::build(&query(values.clone())?);
                debug_assert_eq!(built.values(), N);
                text.get_or_init(|| built.sql.as_str().to_owned())
            }
        };
        let arguments = Some(E::arguments(Values(values.into())));
        Ok(Statement { sql: sql.as_str().into_sql_str(), arguments, persistent: true })
    }
}
