//! Sends the statements of one query to the database, within the query's time limit.

use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use sea_query::SelectStatement;
use sqlx::Row;
use tokio::time::Instant;

use super::result::TextRow;
use crate::base::error::Result;
use crate::base::translations::localizer::Localizer;
use crate::db::engine::Engine;
use crate::db::handle::Db;

/// Runs statements whose columns are all text. This trait hides the engine's type from the code that
/// answers a query.
pub(super) trait Statements: Sync {
    /// Runs a statement, and yields its rows as they arrive. The stream ends with the refusal
    /// `dataset-timeout` if the query's time runs out.
    fn stream<'a>(&'a self, select: &SelectStatement) -> BoxStream<'a, Result<TextRow>>;
}

impl dyn Statements + '_ {
    /// Runs a statement that has a `LIMIT` or that aggregates, and returns all of its rows.
    pub(super) async fn fetch(&self, select: SelectStatement) -> Result<Vec<TextRow>> {
        self.stream(&select).try_collect().await
    }
}

/// Runs statements in a call's transaction, all of which must finish by one deadline.
pub(super) struct TimedStatements<'a, E: Engine> {
    pub(super) db: Db<E>,
    pub(super) deadline: Instant,
    pub(super) localizer: &'a Localizer,
}

impl<E: Engine> Statements for TimedStatements<'_, E> {
    fn stream<'a>(&'a self, select: &SelectStatement) -> BoxStream<'a, Result<TextRow>> {
        // To a database, a limit of zero means that there is no limit.
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        let rows = self.db.stream_within(select, time_left.max(Duration::from_millis(1)));

        let to_text = |row: sqlx::Result<E::Row>| match row {
            Ok(row) => (0..row.len()).map(|column| Ok(E::text(&row, column)?)).collect(),
            Err(sqlx::Error::Database(error)) if E::is_statement_timeout(&*error) => {
                Err(self.localizer.refusal("dataset-timeout").into())
            }
            Err(error) => Err(error.into()),
        };
        rows.map(to_text).boxed()
    }
}
