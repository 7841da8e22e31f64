//! Takes a valid query through its statements to the table that answers it.

use super::definition::capability::Capability;
use super::export::Export;
use super::paging::{Cursors, Window};
use super::query::input::QueryInput;
use super::query::resolved::ResolvedQuery;
use super::result::{self, Page, PageBuilder, TextRow, caption};
use super::sql::lookups;
use super::sql::rows::Rows;
use super::statements::Statements;
use super::time::calendar::Period;
use super::unmatched;
use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::base::translations::localizer::Localizer;
use crate::features::table::Column;
use crate::features::table::data::{DrillDownOffer, TableData};

/// What answering a query needs from its call. Nothing here is generic over the app, so this code is
/// not compiled again in each app.
pub(super) struct Answering<'a> {
    pub(super) rows: Rows<'a>,
    pub(super) statements: &'a dyn Statements,
    pub(super) localizer: &'a Localizer,
    pub(super) limits: &'a Limits,
}

impl Answering<'_> {
    /// Finds the days that the rows span, if the query splits all time into buckets.
    pub(super) async fn fit_period(&self, query: &mut ResolvedQuery<'_>) -> Result<()> {
        let timeframe = query.timeframe.as_ref().filter(|timeframe| timeframe.needs_fitting());
        let Some(timeframe) = timeframe.filter(|_| query.drill_down.is_none()) else {
            return Ok(());
        };

        let select = lookups::first_and_last_time(&self.rows, &query.filters, timeframe)?;
        let times = self.statements.fetch(select).await?.concat();

        let span = match &*times {
            [Some(first), Some(last)] => Some(Period {
                first: timeframe.zone.day_at(first.parse()?)?,
                last: timeframe.zone.day_at(last.parse()?)?,
            }),
            _ => None,
        };
        query.fit_to_rows(span, self.limits)
    }

    /// Returns the page of the result that comes after `skipped` groups or rows.
    pub(super) async fn page(
        &self,
        query: &ResolvedQuery<'_>,
        skipped: usize,
        cursors: Option<Cursors<'_>>,
    ) -> Result<TableData> {
        let window = Window::page(query, skipped);
        let (select, mut pages) = result::plan(&self.rows, query, window)?;
        let table = self.empty_table(query, pages.columns()).await?;

        let (rows, truncated) = first_page(&mut *pages, self.statements.fetch(select).await?)?;
        let next_cursor = match cursors {
            Some(cursors) if truncated => Some(Some(cursors.issue(window.end())?.to_string())),
            Some(_) => Some(None),
            None => None,
        };

        Ok(TableData {
            rows,
            truncated,
            other: pages.other()?,
            totals: pages.totals()?,
            next_cursor,
            drill_down: drill_down_offer(query)?,
            ..table
        })
    }

    /// Writes the whole result to `export`, and returns the result's table without any rows.
    pub(super) async fn export(
        &self,
        query: &ResolvedQuery<'_>,
        export: &mut Export<'_>,
    ) -> Result<TableData> {
        let (select, mut pages) = result::plan(&self.rows, query, Window::EVERYTHING)?;
        let table = self.empty_table(query, pages.columns()).await?;

        export.write(&table, self.statements.stream(&select), &mut *pages).await?;
        Ok(table)
    }

    /// Returns a table that has its columns, its caption and any unmatched filters.
    async fn empty_table(
        &self,
        query: &ResolvedQuery<'_>,
        columns: Vec<Column>,
    ) -> Result<TableData> {
        let caption = caption::of(query, self.localizer);
        let mut table = TableData::new(&columns, Vec::new(), false, Some(caption), self.localizer);

        if query.definition.can(Capability::TextSearch) {
            table.unmatched =
                unmatched::find(&query.filters, &self.rows, self.statements, self.localizer)
                    .await?;
        }
        Ok(table)
    }
}

/// Returns the first page that `pages` builds from `rows`, and whether there is more.
fn first_page(pages: &mut dyn PageBuilder, rows: Vec<TextRow>) -> Result<(Page, bool)> {
    for row in rows {
        if let Some(page) = pages.push(row)? {
            return Ok((page, true));
        }
    }
    Ok((pages.take_page()?, false))
}

/// Returns what a page needs in order to ask for the rows behind a cell, if it can.
fn drill_down_offer(query: &ResolvedQuery<'_>) -> Result<Option<DrillDownOffer>> {
    if query.definition.drill_down.is_empty() || query.drill_down.is_some() {
        return Ok(None);
    }

    let QueryInput { measures, by, time, grain, since, until, filters, compare, .. } =
        query.repeatable.clone();
    let about_the_same_rows = QueryInput {
        measures,
        by,
        time,
        grain,
        since,
        until,
        filters,
        compare,
        ..Default::default()
    };

    Ok(Some(DrillDownOffer {
        query: serde_json::to_value(about_the_same_rows)?,
        row: query.identifying_keys(),
        columns: query.openable_keys(),
    }))
}
