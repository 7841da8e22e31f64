//! Builds and runs the SQL of a list. This part is not generic over the record's type.

use sea_query::{Asterisk, Expr, Func, Order, SelectStatement};
use serde_json::json;
use sqlx::{Executor, Row as _};

use super::Row;
use super::cursor::{Cursor, CursorCipher};
use super::keyset::{self, SortColumn};
use crate::base::error::refusal::Refusal;
use crate::base::error::{Error, Result};
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::core::effect::Effect;
use crate::db::engine::{Driver, SqlxOperations, not_null};
use crate::db::exact_value::ExactValue;
use crate::db::handle::Db;
use crate::db::source::Source;
use crate::db::text_search;

/// The largest number of rows on a page.
const MAX_PAGE_SIZE: u32 = 1_000;
/// The largest number of rows that a list returns without paging.
const MAX_UNPAGED_ROWS: usize = 10_000;
/// The length of the longest search, in characters.
const MAX_SEARCH_LENGTH: usize = 1_000;

/// The state of a [`List`](super::List).
pub(super) struct ListQuery<'cx, A: App> {
    db: &'cx Db<A::Db>,
    cipher: &'cx CursorCipher,
    tenant_key: Option<String>,
    source: Source,
    /// The rows in scope that pass the filters. The statement has no columns and no order yet.
    rows: SelectStatement,
    /// The columns that the app has selected. If there are none, the query selects every column.
    columns: Vec<&'static str>,
    /// The columns that the app has ordered by.
    order: Vec<SortColumn>,
    search_is_too_long: bool,
}

impl<'cx, A: App> ListQuery<'cx, A> {
    pub(super) fn new<E: Effect>(cx: &'cx Cx<A, E>, source: Source) -> Self {
        Self {
            db: cx.db(),
            cipher: cx.runtime().state.require(),
            tenant_key: cx.tenant_key(),
            rows: cx.rows_in_scope(&source),
            source,
            columns: Vec::new(),
            order: Vec::new(),
            search_is_too_long: false,
        }
    }

    pub(super) fn column(&self, name: &'static str) -> Expr {
        self.source.column(name)
    }

    pub(super) fn filter(&mut self, condition: Option<Expr>) {
        // Wrapping the condition in a one-element tuple makes SeaQuery write parentheses.
        self.rows.and_where_option(condition.map(|condition| Expr::tuple([condition])));
    }

    pub(super) fn search(&mut self, columns: &[&'static str], text: &str) {
        let text = text.trim();
        if text.chars().nth(MAX_SEARCH_LENGTH).is_some() {
            self.search_is_too_long = true;
        } else if !text.is_empty() {
            let columns = columns.iter().map(|name| self.column(name));
            self.filter(Some(text_search::any_contains(columns, text, A::Db::DIALECT)));
        }
    }

    pub(super) fn select(&mut self, columns: impl IntoIterator<Item = &'static str>) {
        self.columns.extend(columns);
    }

    pub(super) fn order_by(&mut self, name: &'static str, is_descending: bool) {
        self.order.push(SortColumn { name, is_descending });
    }

    pub(super) async fn count(&self) -> Result<u64> {
        let count = self.filtered_rows()?.expr(Func::count(Expr::col(Asterisk))).take();

        let row = self.db.row(&count).await?.ok_or(sqlx::Error::RowNotFound)?;
        Ok(not_null(A::Db::integer(&row, 0))?.try_into()?)
    }

    pub(super) async fn all(&self) -> Result<Vec<Row<A>>> {
        let select = self.sorted_rows(&self.total_order())?;

        let rows = self.fetch(&select, &[], MAX_UNPAGED_ROWS + 1).await?;
        if rows.len() > MAX_UNPAGED_ROWS {
            return Err(Error::other(format!(
                "a list of `{}` has more than {MAX_UNPAGED_ROWS} rows. Read it with `page` instead of `all`",
                self.source.table
            )));
        }
        Ok(rows)
    }

    /// Returns the rows of one page, and the cursor of the next page if there is one.
    pub(super) async fn page(
        &self,
        cursor: Option<Cursor>,
        limit: u32,
    ) -> Result<(Vec<Row<A>>, Option<Cursor>)> {
        if !(1..=MAX_PAGE_SIZE).contains(&limit) {
            return Err(past_limit("enact-page-size", MAX_PAGE_SIZE as usize));
        }
        let limit = limit as usize;

        let order = self.total_order();
        let list = self.identity(&order);
        let mut select = self.sorted_rows(&order)?;

        // The row's own columns come first, so these extra ones do not disturb a tuple's `FromRow`.
        let unselected = order.iter().filter(|sort| !self.columns.contains(&sort.name));
        for (index, sort) in unselected.enumerate() {
            select.expr_as(self.column(sort.name), format!("enact_sort_{index}"));
        }

        // One row more than the limit shows whether there is a next page.
        let mut rows = match cursor {
            None => self.fetch(&select, &[], limit + 1).await?,
            Some(cursor) => {
                let position = self.cipher.decrypt(&cursor, &list)?;
                self.fetch_after(&select, &order, &position, limit + 1).await?
            }
        };
        let has_next_page = rows.len() > limit;
        rows.truncate(limit);

        // The position is read on the last page too, so that a column which cannot be paged fails
        // even while the table is small.
        let position = rows.last().map(|row| self.position_of(row, &order)).transpose()?;
        let next_cursor = position
            .filter(|_| has_next_page)
            .map(|position| self.cipher.encrypt(&position, &list));
        Ok((rows, next_cursor.transpose()?))
    }

    /// Returns the first `wanted` rows that come after `position`.
    async fn fetch_after(
        &self,
        select: &SelectStatement,
        order: &[SortColumn],
        position: &[ExactValue],
        wanted: usize,
    ) -> Result<Vec<Row<A>>> {
        let has_own_arguments =
            position.iter().any(|value| matches!(value, ExactValue::Postgres(..)));
        let first_argument = if has_own_arguments { A::Db::build(select).values() + 1 } else { 0 };

        let mut rows = Vec::new();
        for range in
            keyset::ranges_after(&self.source, order, position, A::Db::DIALECT, first_argument)
        {
            // Each range has the same limit, so that the connection can reuse its statement.
            let values = position.get(..range.values_used).unwrap_or(position);
            rows.extend(
                self.fetch(select.clone().and_where(range.condition), values, wanted).await?,
            );
            if rows.len() >= wanted {
                break;
            }
        }
        Ok(rows)
    }

    /// Runs `select`, with any values of `position` that SeaQuery cannot bind as further arguments.
    async fn fetch(
        &self,
        select: &SelectStatement,
        position: &[ExactValue],
        limit: usize,
    ) -> sqlx::Result<Vec<Row<A>>> {
        let mut statement = A::Db::build(select).with_limit(limit);
        for value in position {
            A::Db::bind_exact_value(&mut statement, value)?;
        }
        self.db.fetch_all(statement).await
    }

    /// Returns the values by which a row is sorted. Each is either in a column that the app has
    /// selected, or in one of the extra columns at the end of the row.
    fn position_of(&self, row: &Row<A>, order: &[SortColumn]) -> Result<Vec<ExactValue>> {
        let selected_at =
            |sort: &SortColumn| self.columns.iter().position(|name| *name == sort.name);
        let extra_count = order.iter().filter(|sort| selected_at(sort).is_none()).count();
        let mut extra_columns = row.len().saturating_sub(extra_count)..;

        let values = order.iter().map(|sort| {
            let column = selected_at(sort).or_else(|| extra_columns.next()).unwrap_or_default();

            match A::Db::exact_value(row, column)? {
                ExactValue::Unordered(_) => Err(Error::other(format!(
                    "a list cannot be paged by `{}.{}`, because the database does not compare its \
                     values in the order in which it sorts them. Order by another column",
                    self.source.table, sort.name
                ))),
                value => Ok(value),
            }
        });
        values.collect()
    }

    /// Returns the app's order, ending with the primary key so that no two rows are equal.
    fn total_order(&self) -> Vec<SortColumn> {
        let key = self.source.key_column;
        let mut order = self.order.clone();

        match order.iter().position(|sort| sort.name == key) {
            Some(index) => order.truncate(index + 1),
            None => {
                let is_descending = order.last().is_some_and(|sort| sort.is_descending);
                order.push(SortColumn { name: key, is_descending });
            }
        }
        order
    }

    /// Returns the text that ties a cursor to this table, tenant and order.
    fn identity(&self, order: &[SortColumn]) -> String {
        let order: Vec<_> = order.iter().map(|sort| (sort.name, sort.is_descending)).collect();
        json!([self.source.table, self.tenant_key, order]).to_string()
    }

    fn filtered_rows(&self) -> Result<SelectStatement> {
        match self.search_is_too_long {
            true => Err(past_limit("enact-search-too-long", MAX_SEARCH_LENGTH)),
            false => Ok(self.rows.clone()),
        }
    }

    fn sorted_rows(&self, order: &[SortColumn]) -> Result<SelectStatement> {
        let mut select = self.filtered_rows()?;
        match self.columns.is_empty() {
            true => select.column(Asterisk),
            false => select.columns(self.columns.iter().map(|name| (self.source.table, *name))),
        };

        for sort in order {
            let direction = if sort.is_descending { Order::Desc } else { Order::Asc };
            select.order_by((self.source.table, sort.name), direction);
        }
        Ok(select)
    }
}

/// Returns the refusal for a value that exceeds `limit`. `code` is also the id of its message.
fn past_limit(code: &'static str, limit: usize) -> Error {
    Refusal::new(code, code).with("limit", limit).status(422).into()
}
