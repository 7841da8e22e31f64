//! Builds the pages of a query's figures. It adds the empty buckets, computes each measure from its
//! parts, and sorts a result that has a grain.

use std::cmp::Ordering;
use std::mem;

use super::group_value::{GroupValue, parse_exact};
use super::{Page, PageBuilder, TextRow};
use crate::base::error::Result;
use crate::features::dataset::definition::measure::MeasureVariant;
use crate::features::dataset::errors::{date_out_of_range, definition_changed, too_large};
use crate::features::dataset::formula::{Formulas, Span};
use crate::features::dataset::fraction::Fraction;
use crate::features::dataset::query::resolved::{ResolvedQuery, ResultField};
use crate::features::dataset::time::calendar::Grain;
use crate::features::table::cell::Cell;
use crate::features::table::column::{Column, ColumnType};

/// The columns of a statement's row that have not been read yet.
type Unread = std::vec::IntoIter<Option<String>>;

/// Reads the statement that [`sql::figures`](crate::features::dataset::sql::figures) builds.
pub(crate) struct FigureRows<'a> {
    query: &'a ResolvedQuery<'a>,
    formulas: Formulas,
    /// The series of the page that is being filled. Each has one row for every bucket.
    page: Vec<Vec<ResultRow>>,
    /// The series that combines the groups outside the top groups, if there are any.
    other: Option<Vec<ResultRow>>,
    totals: Option<Parts>,
}

/// One row of the result, before its measures are computed.
#[derive(Clone)]
struct ResultRow {
    /// The index of the row's time bucket, if it has one.
    bucket: Option<usize>,
    /// The value of each dimension that the query groups by.
    groups: Vec<Option<GroupValue>>,
    parts: Parts,
}

/// The value of each part in the query's period, and in any previous period.
type Parts = [Vec<Option<i128>>; 2];

impl<'a> FigureRows<'a> {
    pub(crate) fn new(query: &'a ResolvedQuery<'a>, formulas: Formulas) -> Self {
        let mut rows = Self { query, formulas, page: Vec::new(), other: None, totals: None };

        // A query that does not group has its one series even if no row has data.
        if query.by.is_empty() {
            rows.page.push(rows.empty_series(&[]));
        }
        rows
    }

    /// Parses the next columns as the parts of the current period and of any previous period.
    fn parse_parts(&self, columns: &mut Unread) -> Result<Parts> {
        let mut of_one_period = || -> Result<Vec<Option<i128>>> {
            let values = self.formulas.parts.iter().map(|part| {
                let column = part.aggregate.column().unwrap_or_default();
                let parse = |it: String| parse_exact(&it, column, "measure `decimals` or `money`");
                columns.next().flatten().map(parse).transpose()
            });
            values.collect()
        };

        let current = of_one_period()?;
        let previous = if self.query.is_compared() { of_one_period()? } else { Vec::new() };
        Ok([current, previous])
    }

    /// Parses the next columns as one bucket of one group. It also returns whether that group stands
    /// for all the groups outside the top groups.
    fn parse_row(&self, columns: &mut Unread) -> Result<(ResultRow, bool)> {
        let bucket = match self.query.unit() {
            Some(_) => Some(columns.next().flatten().unwrap_or_default().parse()?),
            None => None,
        };
        let is_other = self.query.has_other && columns.next().flatten().is_none();

        let groups = self.query.by.iter().map(|dimension| {
            columns.next().flatten().map(|text| GroupValue::parse(text, dimension)).transpose()
        });
        let groups = groups.collect::<Result<_>>()?;

        Ok((ResultRow { bucket, groups, parts: self.parse_parts(columns)? }, is_other))
    }

    /// Returns a row with no data for each bucket of the series with these `groups`.
    fn empty_series(&self, groups: &[Option<GroupValue>]) -> Vec<ResultRow> {
        let empty_row = |index| ResultRow {
            bucket: self.query.unit().map(|_| index),
            groups: groups.to_vec(),
            parts: [self.formulas.empty_parts(), self.formulas.empty_parts()],
        };
        (0..self.query.bucket_count()).map(empty_row).collect()
    }

    /// Replaces each part of a running total with its sum over that bucket and the earlier ones.
    fn accumulate(&self, series: &mut [ResultRow]) -> Result<()> {
        let parts = self.formulas.parts.iter().enumerate();

        for (index, _) in parts.filter(|(_, part)| part.span == Span::SoFar) {
            let mut sums = [0_i128; 2];
            for row in series.iter_mut() {
                for (sum, of_period) in sums.iter_mut().zip(&mut row.parts) {
                    let Some(Some(value)) = of_period.get_mut(index) else { continue };
                    *sum = sum.checked_add(*value).ok_or_else(too_large)?;
                    *value = *sum;
                }
            }
        }
        Ok(())
    }

    /// Sorts the rows by the query's sort column. Ties are ordered by time, and then by each
    /// dimension in turn.
    fn sorted(&self, rows: Vec<ResultRow>) -> Result<Vec<ResultRow>> {
        let ResolvedQuery { sort, ascending, .. } = *self.query;
        let with_sort_value = |row: ResultRow| match sort {
            ResultField::Measure(index, variant) => {
                Ok((self.measure_value(&row, index, variant)?.map(Fraction::to_f64), row))
            }
            _ => Ok((None, row)),
        };
        let mut rows = rows.into_iter().map(with_sort_value).collect::<Result<Vec<_>>>()?;

        rows.sort_by(|(a_value, a), (b_value, b)| {
            let chosen = match sort {
                ResultField::Time => nulls_last(a.bucket, b.bucket, ascending),
                ResultField::Group(index) => nulls_last(a.group(index), b.group(index), ascending),
                ResultField::Measure(..) => nulls_last(*a_value, *b_value, ascending),
            };
            let ties =
                (0..a.groups.len()).map(|index| nulls_last(a.group(index), b.group(index), true));
            ties.fold(chosen.then(a.bucket.cmp(&b.bucket)), Ordering::then)
        });

        Ok(rows.into_iter().map(|(_, row)| row).collect())
    }

    /// Converts a row to one cell for each column of the result.
    fn cells(&self, row: &ResultRow) -> Result<Vec<Cell>> {
        let cell = |(field, _): &(ResultField, Column)| match *field {
            ResultField::Time => row.bucket.map_or(Ok(Cell::Null), |index| self.bucket_cell(index)),
            ResultField::Group(index) => match row.group(index).zip(self.query.by.get(index)) {
                Some((value, dimension)) => value.to_cell(dimension),
                None => Ok(Cell::Null),
            },
            ResultField::Measure(index, variant) => self.measure_cell(row, index, variant),
        };
        self.query.columns.iter().map(cell).collect()
    }

    /// Returns the cell that names the time bucket with this index.
    fn bucket_cell(&self, index: usize) -> Result<Cell> {
        let timeframe = self.query.timeframe.as_ref().zip(self.query.unit());
        let (timeframe, unit) = timeframe.ok_or_else(definition_changed)?;
        let start = timeframe.period.bucket_start(unit, index).ok_or_else(date_out_of_range)?;

        Ok(Cell::Text(match unit.grain {
            Grain::Hour => timeframe.zone.format_reading(start)?,
            _ => start.date().to_string(),
        }))
    }

    /// Returns a row's cell for the query's measure at `index`.
    ///
    /// A quotient that is not money is written as a float. Every other value is written exactly, with
    /// the measure's number of decimal places.
    fn measure_cell(&self, row: &ResultRow, index: usize, variant: MeasureVariant) -> Result<Cell> {
        let measure = self.query.measures.get(index).ok_or_else(definition_changed)?;
        let Some(value) = self.measure_value(row, index, variant)? else { return Ok(Cell::Null) };

        let is_float = variant == MeasureVariant::Change
            || (measure.is_quotient() && measure.format.kind != ColumnType::Money);
        Ok(Cell::Number(match is_float {
            true => value.to_f64().to_string(),
            false => value.to_decimal(measure.format.places())?,
        }))
    }

    /// Computes a row's value for the query's measure at `index`.
    fn measure_value(
        &self,
        row: &ResultRow,
        index: usize,
        variant: MeasureVariant,
    ) -> Result<Option<Fraction>> {
        let formula = self.formulas.formulas.get(index).ok_or_else(definition_changed)?;
        let [current, previous] = &row.parts;
        formula.value(variant, [current, previous])
    }
}

impl PageBuilder for FigureRows<'_> {
    fn columns(&self) -> Vec<Column> {
        self.query.columns.iter().map(|(_, column)| column.clone()).collect()
    }

    fn push(&mut self, row: TextRow) -> Result<Option<Page>> {
        let mut columns = row.into_iter();
        if self.query.has_totals {
            self.totals = Some(self.parse_parts(&mut columns)?);
            let has_only_totals = columns.next().flatten().is_none();
            if has_only_totals {
                return Ok(None);
            }
        }
        let (row, is_other) = self.parse_row(&mut columns)?;

        let mut full_page = None;
        let series = if is_other {
            let series = self.other.take().unwrap_or_else(|| self.empty_series(&row.groups));
            Some(self.other.insert(series))
        } else {
            let last_row = self.page.last().and_then(|series| series.first());
            if last_row.is_none_or(|last| last.groups != row.groups) {
                if self.page.len() == self.query.groups_per_page() {
                    full_page = Some(self.take_page()?);
                }
                self.page.push(self.empty_series(&row.groups));
            }
            self.page.last_mut()
        };

        if let Some(empty) = series.and_then(|it| it.get_mut(row.bucket.unwrap_or_default())) {
            *empty = row;
        }
        Ok(full_page)
    }

    fn take_page(&mut self) -> Result<Page> {
        let mut rows = Vec::new();
        for mut series in mem::take(&mut self.page) {
            self.accumulate(&mut series)?;
            for row in series {
                let [current, _] = &row.parts;
                if self.formulas.meet_having(self.query, current)? {
                    rows.push(row);
                }
            }
        }

        if self.query.unit().is_some() {
            rows = self.sorted(rows)?;
        }
        rows.iter().map(|row| self.cells(row)).collect()
    }

    fn other(&self) -> Result<Option<Page>> {
        let mut series = self.other.clone().unwrap_or_default();
        self.accumulate(&mut series)?;

        let rows = series.iter().map(|row| self.cells(row));
        self.query.has_other.then(|| rows.collect()).transpose()
    }

    fn totals(&self) -> Result<Option<Vec<Cell>>> {
        let row = |parts| ResultRow { bucket: None, groups: Vec::new(), parts };
        self.totals.clone().map(|parts| self.cells(&row(parts))).transpose()
    }
}

impl ResultRow {
    /// Returns the row's value for the dimension at `index`, or `None` if the value is null.
    fn group(&self, index: usize) -> Option<&GroupValue> {
        self.groups.get(index)?.as_ref()
    }
}

/// Compares two values so that `None` sorts last, in both ascending and descending order.
fn nulls_last<T: PartialOrd>(a: Option<T>, b: Option<T>, ascending: bool) -> Ordering {
    let order = a.partial_cmp(&b).unwrap_or(Ordering::Equal);
    a.is_none().cmp(&b.is_none()).then(if ascending { order } else { order.reverse() })
}
