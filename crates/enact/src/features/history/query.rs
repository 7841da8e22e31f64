//! Reads the recorded changes of one record, or of one journal entry.

use std::collections::HashMap;
use std::fmt;

use sea_query::{Expr, ExprTrait, Order, Value};

use super::change::Change;
use super::extension::TrackedTables;
use super::store::{self, ChangeRow};

use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::caller::CallerKind;
use crate::core::cx::Cx;
use crate::core::effect::Effect;
use crate::core::id::{Id, Record, out_of_scope};
use crate::core::journal::Journal;
use crate::db::engine::Driver;
use crate::db::key::Sealed;
use crate::db::source::Source;

/// A query of the recorded changes to one record. [`Cx::history`] starts one.
#[must_use]
pub struct History<A: App> {
    cx: Cx<A>,
    source: Source,
    key: Value,
    /// The ways in which a trigger may have written the key.
    spellings: Vec<String>,
    before: i64,
}

impl<A: App, E: Effect> Cx<A, E> {
    /// Returns a query of the changes that calls in this tenant have made to a record of a
    /// [tracked](crate::Builder::track) table. The [`history`](crate::history) module has an example.
    ///
    /// The caller must be allowed to use the record. If the record has been deleted, its history can
    /// still be read if its source is open to all members and has no
    /// [`only`](crate::Source::only) condition. Take its key as a plain value in that case, because
    /// an [`Id`] in an input must name a row that exists.
    #[doc(alias = "versions", alias = "audit_trail")]
    pub fn history<T: Record>(&self, id: &Id<T>) -> History<A> {
        let key = id.key().to_value();
        let mut spellings = vec![id.to_string()];
        if let Value::Uuid(Some(uuid)) = &key {
            spellings.push(uuid.simple().to_string());
        }

        let cx = self.with_db(self.db().duplicate());
        History { cx, source: T::source(), key, spellings, before: i64::MAX }
    }
}

impl<A: App> History<A> {
    /// Restricts the query to changes whose [id](Change::id) is less than `id`, in order to read the
    /// next page.
    pub fn before(self, id: i64) -> Self {
        Self { before: id, ..self }
    }

    /// Runs the query, and returns up to `limit` of the newest changes, newest first.
    ///
    /// # Errors
    ///
    /// Returns a "not found" error if the caller may not use the record, or if it neither exists nor
    /// has a history in this tenant. It also fails if the table is not tracked by this record type's
    /// key, or if a query fails.
    pub async fn newest(self, limit: u32) -> Result<Vec<Change>> {
        let Self { cx, source, .. } = &self;
        let tables = TrackedTables::of(cx.runtime())?;
        let Source { table, key_column, .. } = source;
        let Some(tracked) = tables.iter().find(|tracked| tracked.name == *table) else {
            return Err(Error::other(format!("`{table}` has no history. Call `Builder::track`")));
        };
        if tracked.key_columns != [*key_column] {
            return Err(Error::other(format!(
                "the history of `{table}` cannot be read by `{key_column}`, because the table is \
                 tracked by another key. Use the record type that you passed to `Builder::track`"
            )));
        }

        let is_this_row = store::to_row(source.table, self.spellings.clone())
            .and(store::in_tenant(cx.tenant_key()));
        if !self.may_be_read(&is_this_row).await? {
            return Err(out_of_scope(source.table));
        }

        // An earlier row with the same key may have belonged to another user.
        let mut start = 0;
        if source.depends_on_user() {
            start = store::latest_change(cx.db(), is_this_row.clone().and(store::is_an_insert()))
                .await?;
        }

        let in_range = store::change_id().gte(start).and(store::change_id().lt(self.before));
        let rows = store::changes(cx.db(), is_this_row.and(in_range), Order::Desc, limit).await?;
        with_entries(rows, &Journal::<A>::new(cx.db().duplicate())).await
    }

    async fn may_be_read(&self, is_this_row: &Expr) -> Result<bool> {
        let Self { cx, source, key, .. } = self;
        let mut in_scope = cx.rows_in_scope(source);
        in_scope.expr(Expr::cust("1")).and_where(source.column(source.key_column).eq(key.clone()));
        if cx.db().row(&in_scope).await?.is_some() {
            return Ok(true);
        }

        let can_use_any_row = source.is_open_to_whole_tenant()
            && cx.caller().kind() != CallerKind::Guest
            && (cx.tenant_key().is_some() || !source.is_per_tenant());
        Ok(can_use_any_row && store::latest_change(cx.db(), is_this_row.clone()).await? > 0)
    }
}

impl<A: App> Journal<A> {
    /// Returns the first `limit` changes that the call of one entry has made to the
    /// [tracked](crate::Builder::track) tables, in the order in which it made them.
    ///
    /// The result is empty unless the entry matches this query's filters. The rules of a record's
    /// source about users do not apply, so decide who may see the rows.
    ///
    /// # Errors
    ///
    /// Fails if the app tracks no table, or if a query fails.
    pub async fn changes(self, entry: i64, limit: u32) -> Result<Vec<Change>> {
        let rows = store::changes(self.db(), store::of_entries([entry]), Order::Asc, limit).await?;
        with_entries(rows, &self).await
    }
}

/// Adds its journal entry to each change, and leaves out a change whose entry is not in `journal`.
async fn with_entries<A: App>(rows: Vec<ChangeRow>, journal: &Journal<A>) -> Result<Vec<Change>> {
    let mut ids: Vec<i64> = rows.iter().map(|row| row.entry_id).collect();
    ids.dedup();

    let mut entries = HashMap::new();
    for ids in ids.chunks(1000) {
        let found = journal.with_ids(ids.to_vec()).await?;
        entries.extend(found.into_iter().map(|entry| (entry.id(), entry)));
    }

    let changes = rows.into_iter().filter_map(|row| {
        let entry = entries.get(&row.entry_id)?.clone();
        Some(Change::new(row, entry, A::Db::DIALECT, journal.db().table_rules()))
    });
    changes.collect()
}

impl<A: App> fmt::Debug for History<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("History")
            .field("table", &self.source.table)
            .field("key", &self.key)
            .finish_non_exhaustive()
    }
}
