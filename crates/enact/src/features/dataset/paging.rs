//! Decides which groups or rows a call returns, and turns that position into a cursor and back.

use super::query::input::QueryInput;
use super::query::resolved::ResolvedQuery;
use crate::base::error::{Error, Result};
use crate::db::exact_value::ExactValue;
use crate::features::list::cursor::{Cursor, CursorCipher};

/// The part of a result that one statement fetches. It counts groups, or in a drill-down rows.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    /// How many the earlier pages had.
    pub(crate) skipped: usize,
    /// How many to fetch at most, or `None` for all the rest.
    pub(crate) size: Option<usize>,
}

/// Issues and reads the cursors of one query.
pub(crate) struct Cursors<'a> {
    cipher: &'a CursorCipher,
    /// Text that identifies the dataset, the tenant and the query. A cursor works for nothing else.
    subject: String,
}

impl Window {
    pub(crate) const EVERYTHING: Self = Self { skipped: 0, size: None };

    /// Returns the page of `query` that comes after `skipped` groups or rows.
    pub(crate) fn page(query: &ResolvedQuery<'_>, skipped: usize) -> Self {
        let size = if query.drill_down.is_some() { query.limit } else { query.groups_per_page() };
        Self { skipped, size: Some(size) }
    }

    /// Returns how many groups or rows come before the next page, if this page is full.
    pub(crate) fn end(self) -> usize {
        self.skipped + self.size.unwrap_or_default()
    }
}

impl<'a> Cursors<'a> {
    pub(crate) fn new(
        cipher: &'a CursorCipher,
        dataset: &str,
        tenant: Option<String>,
        query: &ResolvedQuery<'_>,
    ) -> Result<Self> {
        let without_limit = QueryInput { limit: None, ..query.repeatable.clone() };
        let subject = serde_json::to_string(&("dataset", dataset, tenant, without_limit))?;
        Ok(Self { cipher, subject })
    }

    /// Returns the cursor of the page that comes after `skipped` groups or rows.
    pub(crate) fn issue(&self, skipped: usize) -> Result<Cursor> {
        self.cipher.encrypt(&[ExactValue::Unsigned(skipped as u64)], &self.subject)
    }

    /// Returns the number of groups or rows before the cursor's page, or a validation error if the
    /// cursor was not issued for this query.
    pub(crate) fn read(&self, cursor: &Cursor) -> Result<usize> {
        match *self.cipher.decrypt(cursor, &self.subject)? {
            [ExactValue::Unsigned(skipped)] => Ok(skipped.try_into()?),
            _ => Err(Error::other("a dataset's cursor does not hold a position")),
        }
    }
}
