//! Tables, which let a Read action return rows and columns.
//!
//! Every surface gets the same JSON for a table. The command line draws the table, and both the
//! command line and HTTP can return it as CSV.
//!
//! ```
//! # use example_notes::*;
//! use enact::{Caller, prelude::*};
//! use enact::table::{self, Column, Row, Table};
//!
//! /// List the length of each note.
//! #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
//! struct NoteLengths;
//!
//! #[derive(serde::Serialize, schemars::JsonSchema, sqlx::FromRow)]
//! struct NoteLength {
//!     text: String,
//!     length: i64,
//! }
//!
//! impl Row for NoteLength {
//!     fn columns() -> Vec<Column> {
//!         vec![Column::text("text", "Note"), Column::integer("length", "Characters")]
//!     }
//! }
//!
//! impl Action<Notes> for NoteLengths {
//!     type Effect = Read;
//!     type Output = Table<NoteLength>;
//!
//!     async fn authorize(cx: &Cx<Notes>) -> Result<()> {
//!         allow_if(cx.user()?.verified)
//!     }
//!
//!     async fn handle(self, cx: &Cx<Notes>) -> Result<Table<NoteLength>> {
//!         let sql = "select text, length(text) as length from notes order by id limit $1";
//!         let rows = sqlx::query_as(sql).bind(table::FETCH_LIMIT).fetch_all(cx.db()).await?;
//!
//!         Ok(Table::new(rows).caption("Length of each note"))
//!     }
//! }
//!
//! # #[tokio::main] async fn main() -> enact::Result<()> {
//! # let app = start_with(|builder| builder.add::<NoteLengths>()).await; let actions = app.actions();
//! actions.run(Caller::session(USER), AddNote { text: "Buy tea".into() }).await?;
//!
//! let lengths = actions.run(Caller::session(USER), NoteLengths).await?;
//! assert_eq!(lengths.rows()[0].length, 7);
//! # Ok(()) }
//! ```

pub(crate) mod cell;
mod chart;
pub(crate) mod column;
pub(crate) mod csv;
pub(crate) mod csv_request;
pub(crate) mod data;
pub(crate) mod schema;

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use self::cell::Cell;
pub use self::column::Column;
use self::data::TableData;
use crate::base::error::{Error, Result};
use crate::base::text::json_text::JsonText;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::core::action::{Encode, Output};
use crate::core::effect::Read;
use crate::schema::output::{OutputKind, OutputSchema};

/// The number of rows that a table or a dataset returns, unless the app sets another limit.
pub(crate) const DEFAULT_MAX_ROWS: usize = 500;

/// The SQL `LIMIT` for a query whose rows you pass to [`Table::new`].
///
/// It is one more than the 500 rows that the table shows. The extra row tells Enact whether the
/// table is truncated.
pub const FETCH_LIMIT: i64 = DEFAULT_MAX_ROWS as i64 + 1;

/// A type whose fields fill one row of a [`Table`]. The documentation of `Table` has an example.
pub trait Row: Serialize + JsonSchema + Send + 'static {
    /// Returns the table's columns, in order. A field that has no column is never sent to a caller.
    fn columns() -> Vec<Column>;
}

/// The output of a Read action that returns a limited number of rows, with the columns that the row
/// type `R` declares.
///
/// ```
/// use enact::table::{Column, Row, Table};
///
/// #[derive(serde::Serialize, schemars::JsonSchema)]
/// struct Sales {
///     revenue: f64,
/// }
///
/// impl Row for Sales {
///     fn columns() -> Vec<Column> {
///         vec![Column::money("revenue", "Revenue").currency("EUR")]
///     }
/// }
///
/// let sales = [12.5, 8.0, 3.25].map(|revenue| Sales { revenue });
/// let table = Table::with_max_rows(2, sales).caption("The largest sales");
///
/// assert_eq!(table.rows().len(), 2);
/// assert!(table.is_truncated());
/// ```
#[doc(alias = "csv", alias = "report")]
#[derive(Clone, Debug)]
#[must_use]
pub struct Table<R> {
    rows: Vec<R>,
    truncated: bool,
    caption: Option<Sentence>,
}

impl<R: Row> Table<R> {
    /// Creates a table from the first 500 of `rows`.
    ///
    /// It reads one more row to find out whether the table is truncated, so give your query a
    /// `LIMIT` of [`FETCH_LIMIT`].
    pub fn new(rows: impl IntoIterator<Item = R>) -> Self {
        Self::with_max_rows(DEFAULT_MAX_ROWS, rows)
    }

    /// Creates a table from the first `max_rows` of `rows`.
    ///
    /// Your query should fetch one row more than `max_rows`, so that Enact can tell whether the
    /// table is truncated.
    pub fn with_max_rows(max_rows: usize, rows: impl IntoIterator<Item = R>) -> Self {
        let mut rest = rows.into_iter().fuse();
        let rows = rest.by_ref().take(max_rows).collect();
        Self { rows, truncated: rest.next().is_some(), caption: None }
    }

    /// Sets the caption, which says what the table shows.
    pub fn caption(self, caption: impl Into<Sentence>) -> Self {
        Self { caption: Some(caption.into()), ..self }
    }

    /// Returns the table's rows, without any that were over the limit.
    pub fn rows(&self) -> &[R] {
        &self.rows
    }

    /// Returns `true` if the table was given more rows than its limit allows.
    pub fn is_truncated(&self) -> bool {
        self.truncated
    }
}

impl<R: Row> Output<Read> for Table<R> {}

impl<R: Row> Encode for Table<R> {
    fn schema() -> OutputSchema {
        let columns = R::columns();
        let row_schema = OutputSchema::of::<R>();
        let mut schema = schema::of(&columns);

        // A row that is a map or a `Value` does not declare its fields, so the columns' keys cannot
        // be checked against it.
        let closed_row = row_schema.advertised.as_ref().filter(|row| {
            row_schema.form == OutputKind::Object
                && row.get("additionalProperties").is_none_or(|rest| *rest == false)
        });
        let keys = columns.iter().map(|column| &column.key);
        let is_missing =
            |key: &&String| closed_row.is_some_and(|row| row["properties"].get(key).is_none());
        for key in keys.filter(is_missing) {
            schema.config_errors.push(format!(
                "its table has the column `{key}`, and its rows have no such field. Spell the key \
                 as the field is serialised."
            ));
        }

        schema
    }

    fn encode(&self, localizer: &Localizer) -> Result<JsonText> {
        let columns = R::columns();
        let rows =
            self.rows.iter().map(|row| row_to_cells(row, &columns)).collect::<Result<_>>()?;
        let caption = self.caption.as_ref().map(|caption| localizer.translate(caption));

        Ok(JsonText::of(&TableData::new(&columns, rows, self.truncated, caption, localizer))?)
    }
}

/// Converts a row to one cell for each column.
///
/// The row is serialized to text and not to a `Value`, because a `Value` would round a long number.
fn row_to_cells(row: &impl Serialize, columns: &[Column]) -> Result<Vec<Cell>> {
    let json = serde_json::to_string(row)?;
    let fields: HashMap<String, &RawValue> = serde_json::from_str(&json)
        .map_err(|_| Error::other("a table's row must serialise as an object"))?;

    let cell = |Column { key, kind, .. }: &Column| match fields.get(key) {
        None => Ok(Cell::Null),
        Some(field) => {
            Cell::from_json(field).and_then(|cell| cell.convert_to(*kind)).ok_or_else(|| {
                Error::other(format!("a value in the column `{key}` is not of its type, {kind:?}"))
            })
        }
    };
    columns.iter().map(cell).collect()
}
