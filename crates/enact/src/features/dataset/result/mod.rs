//! Converts the rows that a statement returns into the table that answers a query.

pub(crate) mod caption;
mod drill_down;
mod figures;
mod group_value;

use self::drill_down::ListedRows;
use self::figures::FigureRows;
use super::errors::definition_changed;
use super::formula::Formulas;
use super::paging::Window;
use super::query::resolved::ResolvedQuery;
use super::sql::{self, rows::Rows};
use crate::base::error::Result;
use crate::features::table::cell::Cell;
use crate::features::table::column::Column;

/// One row of a statement, whose columns are all text.
pub(crate) type TextRow = Vec<Option<String>>;

/// The rows of one page of a result.
pub(crate) type Page = Vec<Vec<Cell>>;

/// Collects the rows of a statement into pages. It never holds more than one page, so a result of any
/// size takes the same memory.
pub(crate) trait PageBuilder: Send {
    fn columns(&self) -> Vec<Column>;

    /// Adds the statement's next row. If that row starts a new page, this returns the page before it.
    fn push(&mut self, row: TextRow) -> Result<Option<Page>>;

    /// Returns the page that is being filled, which is the last one if every row has been pushed.
    fn take_page(&mut self) -> Result<Page>;

    /// Returns the rows for the groups that are not among the top groups, if the query has `other`.
    fn other(&self) -> Result<Option<Page>> {
        Ok(None)
    }

    /// Returns the row of totals, if the query has `totals`.
    fn totals(&self) -> Result<Option<Vec<Cell>>> {
        Ok(None)
    }
}

/// Returns the statement that fetches the part of a query's result in `window`, and the builder that
/// reads that statement's rows.
pub(crate) fn plan<'a>(
    rows: &Rows<'_>,
    query: &'a ResolvedQuery<'a>,
    window: Window,
) -> Result<(sea_query::SelectStatement, Box<dyn PageBuilder + 'a>)> {
    let Some(cell) = &query.drill_down else {
        let formulas = Formulas::of(query)?;
        let select = sql::figures::select(rows, query, &formulas, window)?;
        return Ok((select, Box::new(FigureRows::new(query, formulas))));
    };

    let shown =
        query.definition.drill_down.iter().map(|name| query.definition.find_dimension(name));
    let shown: Vec<_> = shown.collect::<Option<_>>().ok_or_else(definition_changed)?;
    let select = sql::drill_down::select(rows, query, cell, &shown, window)?;
    Ok((select, Box::new(ListedRows::new(query, shown))))
}
