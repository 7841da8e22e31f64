//! Builds the pages of a drill-down, which lists the dataset's own rows.

use std::mem;

use super::group_value::GroupValue;
use super::{Page, PageBuilder, TextRow};
use crate::base::error::Result;
use crate::features::dataset::definition::dimension::{Dimension, DimensionType};
use crate::features::dataset::query::resolved::ResolvedQuery;
use crate::features::dataset::time::zone::Zone;
use crate::features::table::cell::Cell;
use crate::features::table::column::{Column, ColumnType};

/// Reads the statement that [`sql::drill_down`](crate::features::dataset::sql::drill_down) builds.
pub(crate) struct ListedRows<'a> {
    query: &'a ResolvedQuery<'a>,
    /// The dimension of each column.
    shown: Vec<&'a Dimension>,
    page: Page,
}

impl<'a> ListedRows<'a> {
    pub(crate) fn new(query: &'a ResolvedQuery<'a>, shown: Vec<&'a Dimension>) -> Self {
        Self { query, shown, page: Vec::new() }
    }

    fn cell(&self, text: Option<String>, dimension: &Dimension) -> Result<Cell> {
        let Some(text) = text else { return Ok(Cell::Null) };

        match dimension.value_type {
            DimensionType::Instants => {
                self.query.local_time.zone.format_instant(text.parse()?).map(Cell::Text)
            }
            DimensionType::Dates => Ok(Cell::Text(Zone::UTC.day_at(text.parse()?)?.to_string())),
            _ => GroupValue::parse(text, dimension)?.to_cell(dimension),
        }
    }
}

impl PageBuilder for ListedRows<'_> {
    fn columns(&self) -> Vec<Column> {
        let column = |dimension: &&Dimension| match dimension.value_type {
            DimensionType::Instants => Column { kind: ColumnType::DateTime, ..dimension.column() },
            _ => dimension.column(),
        };
        self.shown.iter().map(column).collect()
    }

    fn push(&mut self, row: TextRow) -> Result<Option<Page>> {
        let cells = row.into_iter().zip(&self.shown).map(|(text, it)| self.cell(text, it));
        let cells = cells.collect::<Result<_>>()?;

        let full_page = (self.page.len() == self.query.limit).then(|| mem::take(&mut self.page));
        self.page.push(cells);
        Ok(full_page)
    }

    fn take_page(&mut self) -> Result<Page> {
        Ok(mem::take(&mut self.page))
    }
}
