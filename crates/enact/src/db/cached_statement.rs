//! Caches the SQL text of the statements that Enact sends for every call, so that SeaQuery renders
//! each of them only once.

use std::sync::OnceLock;

use enact_guard::Dialect;
use sea_query::{QueryStatementWriter, Value};

use super::engine::{Engine, Statement};

/// The SQL text of one statement, rendered for each engine on first use.
pub(crate) struct CachedStatement([OnceLock<String>; 3]);

impl CachedStatement {
    pub(crate) const fn new() -> Self {
        Self([const { OnceLock::new() }; 3])
    }

    /// Returns the statement with `values` bound to it.
    ///
    /// `query` builds the statement, and is called only while the text is not cached. It must use
    /// each value exactly once and in the given order, because later calls bind the values by
    /// position.
    pub(crate) fn with<E: Engine, Q: QueryStatementWriter, const N: usize>(
        &'static self,
        values: [Value; N],
        query: impl Fn([Value; N]) -> sqlx::Result<Q>,
    ) -> sqlx::Result<Statement<E>> {
        let sql = self.sql::<E, Q, N>(&values, query)?;
        Ok(Statement::with_values(sql, values.into()))
    }

    /// Works like [`with`](Self::with), but returns only the text.
    pub(crate) fn sql<E: Engine, Q: QueryStatementWriter, const N: usize>(
        &'static self,
        values: &[Value; N],
        query: impl Fn([Value; N]) -> sqlx::Result<Q>,
    ) -> sqlx::Result<&'static str> {
        let cached_sql = &self.0[match E::DIALECT {
            Dialect::Sqlite => 0,
            Dialect::Postgres => 1,
            _ => 2,
        }];

        if let Some(sql) = cached_sql.get() {
            return Ok(sql);
        }

        let built = E::build(&query(values.clone())?);
        debug_assert_eq!(built.values(), N);
        Ok(cached_sql.get_or_init(|| built.sql.as_str().to_owned()))
    }
}
