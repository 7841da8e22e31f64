//! Lists of records, which are limited to the caller's scope and can be read one page at a time.

pub(crate) mod cursor;
mod keyset;
mod page;
mod query;

use std::fmt;
use std::marker::PhantomData;

use sea_query::{Expr, Value};
use sqlx::FromRow;

pub use self::cursor::Cursor;
pub(crate) use self::cursor::install;
pub use self::page::Page;
use self::query::ListQuery;
use crate::base::error::Result;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::core::effect::Effect;
use crate::core::id::Record;
use crate::db::source::equals;

/// The sqlx row type of the app's database.
type Row<A> = <<A as App>::Db as sqlx::Database>::Row;

/// A query for the rows of the record `T` that the caller may use. Create one with [`Cx::list`].
///
/// ```
/// # use example_notes::*;
/// use enact::prelude::*;
/// use enact::{Caller, Cursor, Page};
///
/// #[derive(Record, sqlx::FromRow, serde::Serialize, schemars::JsonSchema)]
/// #[record(table = "notes", shared, open_to_members)]
/// struct Note {
///     id: Id<Note>,
///     text: String,
/// }
///
/// /// List the notes in alphabetical order.
/// #[enact::action(expose_all, authorize = |cx| allow_if(cx.user()?.verified))]
/// async fn list_notes(
///     cx: &Cx<Notes>,
///     /// Only notes that contain this text.
///     search: Option<String>,
///     cursor: Option<Cursor>,
/// ) -> Result<Page<Note>> {
///     cx.list::<Note>().search(["text"], search).order_by("text").page(cursor, 2).await
/// }
///
/// # #[tokio::main] async fn main() -> enact::Result<()> {
/// # let app = start_with(|builder| builder.add::<ListNotes>()).await; let actions = app.actions();
/// for text in ["Tea", "Milk", "Bread"] {
///     actions.run(Caller::session(USER), AddNote { text: text.into() }).await?;
/// }
/// let list = |cursor| actions.run(Caller::session(USER), ListNotes { search: None, cursor });
///
/// let first = list(None).await?;
/// assert_eq!(first.items[0].text, "Bread");
///
/// let second = list(first.next_cursor).await?;
/// assert_eq!(second.items[0].text, "Tea");
/// assert!(second.next_cursor.is_none());
/// # Ok(()) }
/// ```
///
/// The query starts from the record's [`Source`](crate::Source), so it already has the conditions
/// for the tenant and the user. Enact puts each filter in its own parentheses, so a filter can only
/// narrow the list.
///
/// # Order
///
/// The primary key always breaks ties, in the direction of the last column that you order by. With
/// no order, the list is sorted by ascending primary key. Nulls sort where the database puts them:
/// after every other value on PostgreSQL, and before every other value on SQLite and MySQL.
///
/// For a large table, create an index on the tenant column, the order's columns and the primary key.
/// A late page then costs about the same as the first.
#[doc(alias = "query", alias = "select", alias = "pagination")]
#[must_use = "a list runs no query until you call `page`, `all` or `count`"]
pub struct List<'cx, A: App, T> {
    query: ListQuery<'cx, A>,
    record: PhantomData<fn() -> T>,
}

impl<A: App, E: Effect> Cx<A, E> {
    /// Starts a query for the rows of `T` that are in the [scope](Record::source) that the caller
    /// may use.
    ///
    /// [`List`] has an example.
    #[doc(alias = "query", alias = "paginate")]
    pub fn list<T: Record>(&self) -> List<'_, A, T> {
        List { query: ListQuery::new(self, T::source()), record: PhantomData }
    }
}

impl<A: App, T: Record> List<'_, A, T> {
    /// Reads only these columns, which must include every column that `T` is decoded from. By default,
    /// the query reads all the table's columns.
    ///
    /// This makes a list faster if the table has columns that `T` does not need, such as long text.
    #[doc(alias = "select")]
    pub fn columns(mut self, columns: impl IntoIterator<Item = &'static str>) -> Self {
        self.query.select(columns);
        self
    }

    /// Keeps only the rows that meet a SeaQuery condition, such as `Expr::col("points").gt(3)`.
    ///
    /// You can also pass an `Option`. With `None`, the list does not change.
    #[doc(alias = "where")]
    pub fn filter(mut self, condition: impl Into<Option<Expr>>) -> Self {
        self.query.filter(condition.into());
        self
    }

    /// Keeps only the rows in which `column` equals `value`. With `None`, the list does not change.
    ///
    /// This is for an optional filter in an action's input. If the column has one of your own
    /// PostgreSQL types, such as an enum, use [`filter`](Self::filter) with a cast instead.
    pub fn filter_if_given(self, column: &'static str, value: Option<impl Into<Value>>) -> Self {
        let condition = value.map(|value| equals(self.query.column(column), Expr::val(value)));
        self.filter(condition)
    }

    /// Keeps only the rows in which at least one of `columns` contains `text`. If `text` is `None`
    /// or blank, the list does not change.
    ///
    /// The search ignores case in every alphabet, and white space around `text`. It does not ignore
    /// accents, and no character is a wildcard. The database reads every row in scope that the other
    /// filters leave, so use its full-text search in a [`filter`](Self::filter) for a large table.
    ///
    /// If `text` has more than 1,000 characters, the query ends with a refusal.
    #[doc(alias = "like", alias = "contains")]
    pub fn search(
        mut self,
        columns: impl IntoIterator<Item = &'static str>,
        text: Option<impl AsRef<str>>,
    ) -> Self {
        if let Some(text) = text {
            self.query.search(&Vec::from_iter(columns), text.as_ref());
        }
        self
    }

    /// Sorts by `column`, with the smallest value first. Call this again to sort equal rows by
    /// another column.
    #[doc(alias = "sort")]
    pub fn order_by(mut self, column: &'static str) -> Self {
        self.query.order_by(column, false);
        self
    }

    /// Sorts like [`order_by`](Self::order_by), but with the largest value first.
    pub fn order_by_desc(mut self, column: &'static str) -> Self {
        self.query.order_by(column, true);
        self
    }

    /// Counts the rows.
    ///
    /// # Errors
    ///
    /// Fails if the query fails, or with a refusal if the [search](Self::search) is too long.
    pub async fn count(&self) -> Result<u64> {
        self.query.count().await
    }
}

impl<A: App, T: Record + for<'r> FromRow<'r, Row<A>>> List<'_, A, T> {
    /// Returns at most `limit` rows, starting after the row at which `cursor` was issued. With no
    /// cursor, this returns the first page.
    ///
    /// A caller who follows the cursors sees exactly once each row that is in the list the whole time,
    /// even while other rows are inserted or deleted. The exception is a row whose value in one of the
    /// order's columns changes in the meantime, which can appear twice or not at all. On MySQL, do not
    /// order by a `VARCHAR` of more than 255 characters, because MySQL may sort by only its start.
    ///
    /// # Errors
    ///
    /// Returns a validation error on the field `cursor` if the cursor has been altered, or was
    /// issued for another tenant, table or order. Returns a refusal if `limit` is not between 1 and
    /// 1,000, or if the [search](Self::search) is too long.
    ///
    /// It also fails if the query fails, if a row cannot be decoded as a `T`, or if the order has a
    /// MySQL column of the type `TEXT`, `BLOB`, `ENUM`, `SET`, `BIT` or `JSON`.
    pub async fn page(&self, cursor: Option<Cursor>, limit: u32) -> Result<Page<T>> {
        let (rows, next_cursor) = self.query.page(cursor, limit).await?;

        Ok(Page::new(decode::<A, T>(&rows)?, next_cursor))
    }

    /// Returns every row.
    ///
    /// # Errors
    ///
    /// Fails if there are more than 10,000 rows, if the query fails, or if a row cannot be decoded
    /// as a `T`. Returns a refusal if the [search](Self::search) is too long.
    #[doc(alias = "fetch_all")]
    pub async fn all(&self) -> Result<Vec<T>> {
        decode::<A, T>(&self.query.all().await?)
    }
}

fn decode<A: App, T: for<'r> FromRow<'r, Row<A>>>(rows: &[Row<A>]) -> Result<Vec<T>> {
    Ok(rows.iter().map(T::from_row).collect::<Result<_, _>>()?)
}

impl<A: App, T: Record> fmt::Debug for List<'_, A, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("List").field(&T::source()).finish()
    }
}
