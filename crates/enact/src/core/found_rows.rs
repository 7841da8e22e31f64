//! Lets `Cx::load` use the row that the id look-up has just found, which saves a query.
//!
//! The look-up normally only counts rows, because a row can be large, and the app's role may not be
//! allowed to read every column. It fetches the row instead once an action has shown that it loads that
//! row as its next statement.

use std::any::TypeId;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use crate::db::engine::Engine;
use crate::db::handle::{Db, UseMark};

/// How long a row is reused. Under `READ COMMITTED`, a handler that has waited for something must see
/// what other transactions have committed in the meantime.
const MAX_AGE: Duration = Duration::from_millis(10);

/// The record types for which one action's look-up fetches the row.
#[derive(Default)]
pub(crate) struct LoadedRecords(RwLock<Vec<TypeId>>);

/// The rows that one call's id look-up has found. It has only those types of which the input names
/// exactly one row.
pub(crate) struct FoundRows<E: Engine> {
    rows: Vec<FoundRow<E>>,
    loaded_records: Arc<LoadedRecords>,
    started_at: Instant,
    /// The state of the transaction at the end of the look-up.
    mark: Option<UseMark<E>>,
}

struct FoundRow<E: Engine> {
    record: TypeId,
    key: String,
    /// This is `None` if the look-up has only counted the row.
    row: Option<E::Row>,
}

impl<E: Engine> FoundRows<E> {
    pub(crate) fn new(loaded_records: &Arc<LoadedRecords>) -> Self {
        let loaded_records = loaded_records.clone();
        Self { rows: Vec::new(), loaded_records, started_at: Instant::now(), mark: None }
    }

    pub(crate) fn should_fetch(&self, record: TypeId) -> bool {
        self.loaded_records.0.read().contains(&record)
    }

    pub(crate) fn add(&mut self, record: TypeId, key: String, row: Option<E::Row>) {
        self.rows.push(FoundRow { record, key, row });
    }

    /// Ends the look-up, which ran on `db`.
    pub(crate) fn finish(self, db: &Db<E>) -> Self {
        Self { mark: db.use_mark(), ..self }
    }

    /// Returns the row with this key, unless a statement on `db` could have changed it since the look-up.
    pub(crate) fn get(&self, db: &Db<E>, record: TypeId, key: &str) -> Option<&E::Row> {
        let found = self.rows.iter().find(|found| found.record == record && found.key == key)?;
        if self.mark.is_none() || db.use_mark() != self.mark {
            return None;
        }

        if found.row.is_none() && !self.should_fetch(record) {
            self.loaded_records.0.write().push(record);
        }
        found.row.as_ref().filter(|_| self.started_at.elapsed() < MAX_AGE)
    }
}
