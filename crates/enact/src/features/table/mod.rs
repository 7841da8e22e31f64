//! Tables: what a Read answers when the answer is rows and columns.
//!
//! Every surface gets the same JSON. The command line draws it, and both it and HTTP can give CSV.
//!
//! ```
//! # mod notes { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/notes.rs")); } use notes::*;
//! use enact::prelude::*;
//! use enact::table::{Column, Row, Table};
//!
//! /// Count the notes of each author.
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct NotesByAuthor;
//!
//! #[derive(serde::Serialize, schemars::JsonSchema, sqlx::FromRow)]
//! struct Author {
//!     name: String,
//!     notes: i64,
//! }
//!
//! impl Row for Author {
//!     fn columns() -> Vec<Column> {
//!         vec![Column::text("name", "Author"), Column::integer("notes", "Notes")]
//!     }
//! }
//!
//! impl Action<Notes> for NotesByAuthor {
//!     type Effect = Read;
//!     type Output = Table<Author>;
//!
//!     async fn authorize(cx: &Cx<Notes>) -> Result<()> {
//!         allow_if(cx.user()?.verified)
//!     }
//!
//!     async fn handle(self, cx: &Cx<Notes>) -> Result<Table<Author>> {
//!         let sql = "select author as name, count(*) as notes from notes group by 1 order by 1 limit $1";
//!         let rows = sqlx::query_as(sql).bind(enact::table::FETCH_LIMIT).fetch_all(cx.db()).await?;
//!         Ok(Table::new(rows).caption("Notes by author"))
//!     }
//! }
//! ```

pub(crate) mod cell;
mod chart;
pub(crate) mod column;
mod csv;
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
use crate::schema::output::{OutputForm, OutputSchema};

pub(crate) const DEFAULT_MAX_ROWS: usize = 500;

/// The `LIMIT` for the query of a [`Table::new`]: one row more than it shows, which tells that it was cut.
pub const FETCH_LIMIT: i64 = DEFAULT_MAX_ROWS as i64 + 1;

/// A type whose fields fill one row of a [`Table`].
pub trait Row: Serialize + JsonSchema + Send + 'static {
    /// The columns, in order. A field without a column never leaves the server.
    fn columns() -> Vec<Column>;
}

/// The output of a Read, as a limited number of rows under the columns that `R` declares.
#[derive(Clone, Debug)]
#[must_use]
pub struct Table<R> {
    rows: Vec<R>,
    truncated: bool,
    caption: Option<Sentence>,
}

impl<R: Row> Table<R> {
    /// A table of the first 500 of these rows. It takes one more to see whether it is complete.
    pub fn new(rows: impl IntoIterator<Item = R>) -> Self {
        Self::with_max_rows(DEFAULT_MAX_ROWS, rows)
    }

    /// Like [`new`](Self::new), with another limit than 500. Its query should fetch one row more than
    /// `max_rows`.
    pub fn with_max_rows(max_rows: usize, rows: impl IntoIterator<Item = R>) -> Self {
        let mut rest = rows.into_iter().fuse();
        let rows = rest.by_ref().take(max_rows).collect();
        Self { rows, truncated: rest.next().is_some(), caption: None }
    }

    /// Says what the table shows.
    pub fn caption(self, caption: impl Into<Sentence>) -> Self {
        Self { caption: Some(caption.into()), ..self }
    }

    /// The rows that it shows.
    pub fn rows(&self) -> &[R] {
        &self.rows
    }

    /// Whether it was given more rows than it shows.
    pub fn is_truncated(&self) -> bool {
        self.truncated
    }
}

impl<R: Row> Output<Read> for Table<R> {}

impl<R: Row> Encode for Table<R> {
    fn schema() -> OutputSchema {
        let (columns, fields) = (R::columns(), OutputSchema::of::<R>());
        let mut schema = schema::of(&columns);
        // A row that is a map or a `Value` does not say what its fields are.
        let fields = fields.advertised.as_ref().filter(|it| {
            fields.form == OutputForm::Object
                && it.get("additionalProperties").is_none_or(|rest| *rest == false)
        });
        let keys = columns.iter().map(|column| &column.key);
        for key in keys.filter(|key| fields.is_some_and(|it| it["properties"].get(key).is_none())) {
            schema.config_errors.push(format!(
                "its table has the column `{key}`, and its rows have no such field. Spell the key \
                 as the field is serialised."
            ));
        }
        schema
    }

    fn encode(&self, localizer: &Localizer) -> Result<JsonText> {
        let columns = R::columns();
        let rows = self.rows.iter().map(|row| cells(row, &columns)).collect::<Result<_>>()?;
        let caption = self.caption.as_ref().map(|caption| localizer.translate(caption));
        Ok(JsonText::of(&TableData::new(&columns, rows, self.truncated, caption, localizer))?)
    }
}

/// The row goes through text, since a `Value` would round a long number.
fn cells(row: &impl Serialize, columns: &[Column]) -> Result<Vec<Cell>> {
    let json = serde_json::to_string(row)?;
    let fields: HashMap<String, &RawValue> = serde_json::from_str(&json)
        .map_err(|_| Error::other("a table's row must serialise as an object"))?;
    let cell = |Column { key, kind, .. }: &Column| match fields.get(key) {
        None => Ok(Cell::Null),
        Some(field) => Cell::read(field).and_then(|cell| cell.fit(*kind)).ok_or_else(|| {
            Error::other(format!("a value in the column `{key}` is not of its type, {kind:?}"))
        }),
    };
    columns.iter().map(cell).collect()
}
