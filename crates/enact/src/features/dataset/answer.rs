//! Converts the rows that the SQL statement returned into the table that answers a query.

use std::cmp::Ordering;

use chrono::NaiveDate;

use super::caption;
use super::dimension::DimensionType;
use super::formula::{Formulas, Fraction, too_large};
use super::measure::MeasureVariant;
use super::resolved_query::{ResolvedQuery, ResultField, date_out_of_range, definition_changed};
use crate::base::error::{Error, Result};
use crate::base::translations::localizer::Localizer;
use crate::db::engine::Engine;
use crate::features::table::cell::{Cell, parse_integer};
use crate::features::table::data::TableData;

/// One row of the result, before its measures are computed from their parts.
struct ResultRow {
    /// The index of the row's time bucket, which is 0 if the query has no grain.
    bucket: usize,
    /// The value of each dimension that the query groups by.
    groups: Vec<Option<String>>,
    /// The value of each part in the query's period.
    current: Vec<Option<i128>>,
    /// The value of each part in the previous period, if the query compares periods.
    previous: Vec<Option<i128>>,
}

/// Builds the rows of the result for one query.
struct ResultBuilder<'a> {
    resolved: &'a ResolvedQuery<'a>,
    formulas: &'a Formulas,
    /// The first day of each bucket's unit of time. A query without a grain has one bucket, whose
    /// day is `None`.
    days: Vec<Option<NaiveDate>>,
}

/// Builds the result's table from the rows of the statement that `select` built.
pub(super) fn of<E: Engine>(
    resolved: &ResolvedQuery<'_>,
    formulas: &Formulas,
    sql_rows: &[E::Row],
    localizer: &Localizer,
) -> Result<TableData> {
    let days = match resolved.grain {
        Some(grain) => {
            let numbers = grain.number(resolved.period.first)..=grain.number(resolved.period.last);
            numbers.map(|number| grain.start(number)).collect()
        }
        None => vec![None],
    };
    let builder = ResultBuilder { resolved, formulas, days };

    let rows = sql_rows
        .iter()
        .map(|sql_row| builder.parse_row::<E>(sql_row))
        .collect::<Result<Vec<_>>>()?;
    let (mut rows, truncated) = builder.complete_series(rows);
    if resolved.grain.is_some() {
        rows = builder.sorted(rows)?;
    }

    let cells = rows.iter().map(|row| builder.cells(row)).collect::<Result<_>>()?;
    let columns: Vec<_> = resolved.columns.iter().map(|(_, column)| column.clone()).collect();
    Ok(TableData::new(
        &columns,
        cells,
        truncated,
        Some(caption::of(resolved, localizer)),
        localizer,
    ))
}

impl ResultBuilder<'_> {
    /// Parses one row of the statement, whose columns are all text.
    fn parse_row<E: Engine>(&self, sql_row: &E::Row) -> Result<ResultRow> {
        let mut columns = (0..).map(|column| E::text(sql_row, column));
        let mut next = || columns.next().unwrap_or(Ok(None));

        let bucket = match self.resolved.grain {
            Some(_) => next()?.unwrap_or_default().parse()?,
            None => 0,
        };
        let groups = self.resolved.by.iter().map(|_| next()).collect::<sqlx::Result<_>>()?;

        let mut parts = || -> Result<Vec<Option<i128>>> {
            let values = self.formulas.parts.iter().map(|part| {
                let not_whole = || Error::other(format!(
                    "the column `{}` holds more than whole numbers. Give its measure `decimals` or `money`",
                    part.aggregate.column().unwrap_or_default()
                ));
                match next()?.map(|digits| parse_integer(&digits).ok_or_else(not_whole)).transpose()? {
                    // SQLite clamps a number that is too large to these limits, so the true value
                    // is unknown.
                    Some(part) if part == i64::MAX.into() || part == i64::MIN.into() => Err(too_large()),
                    part => Ok(part),
                }
            });
            values.collect()
        };

        let current = parts()?;
        let previous = self.resolved.previous.map_or(Ok(Vec::new()), |_| parts())?;
        Ok(ResultRow { bucket, groups, current, previous })
    }

    /// Adds an empty row for each bucket that is missing from a series.
    ///
    /// It returns the first series that fit within the limit on rows, and whether any series were
    /// left out.
    fn complete_series(&self, rows: Vec<ResultRow>) -> (Vec<ResultRow>, bool) {
        let buckets = self.days.len();
        let mut complete = Vec::new();
        if self.resolved.by.is_empty() {
            complete.extend(self.empty_series(&[]));
        }

        for row in rows {
            if complete.last().is_none_or(|last| last.groups != row.groups) {
                if complete.len() + buckets > self.resolved.limit {
                    return (complete, true);
                }
                complete.extend(self.empty_series(&row.groups));
            }

            let index = complete.len() - buckets + row.bucket;
            if let Some(empty) = complete.get_mut(index) {
                *empty = row;
            }
        }

        (complete, false)
    }

    /// Returns a row with no data for each bucket of the series with these `groups`.
    fn empty_series(&self, groups: &[Option<String>]) -> impl Iterator<Item = ResultRow> {
        let empty = || self.formulas.parts.iter().map(|part| part.when_empty()).collect();
        let row = move |bucket| ResultRow {
            bucket,
            groups: groups.to_vec(),
            current: empty(),
            previous: empty(),
        };
        (0..self.days.len()).map(row)
    }

    /// Sorts the rows by the query's sort column. Ties are ordered by time, and then by each
    /// dimension in turn.
    fn sorted(&self, rows: Vec<ResultRow>) -> Result<Vec<ResultRow>> {
        let ResolvedQuery { sort, ascending, .. } = *self.resolved;
        let with_sort_value = |row: ResultRow| match sort {
            ResultField::Measure(index, variant) => {
                Ok((self.measure_value(&row, index, variant)?.map(Fraction::to_f64), row))
            }
            _ => Ok((None, row)),
        };
        let mut rows = rows.into_iter().map(with_sort_value).collect::<Result<Vec<_>>>()?;

        rows.sort_by(|(a_value, a), (b_value, b)| {
            let chosen = match sort {
                ResultField::Time => nulls_last(Some(a.bucket), Some(b.bucket), ascending),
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
        let cells = self.resolved.columns.iter().map(|(field, column)| match *field {
            ResultField::Time => {
                let day = self.days.get(row.bucket).copied().flatten();
                Ok(Cell::Text(day.ok_or_else(date_out_of_range)?.to_string()))
            }
            ResultField::Group(index) => {
                let is_boolean = self
                    .resolved
                    .by
                    .get(index)
                    .is_some_and(|dimension| dimension.value_type == DimensionType::Booleans);
                let cell =
                    |text| if is_boolean { Cell::Boolean(text == "1") } else { Cell::text(text) };
                Ok(row.group(index).map_or(Cell::Null, cell))
            }
            ResultField::Measure(index, variant) => {
                let measure = self.resolved.measures.get(index).ok_or_else(definition_changed)?;
                let value = self.measure_value(row, index, variant)?;
                value.map_or(Ok(Cell::Null), |value| value.to_cell(measure, variant, column.kind))
            }
        });
        cells.collect()
    }

    /// Computes a row's value for the query's measure at `index`.
    fn measure_value(
        &self,
        row: &ResultRow,
        index: usize,
        variant: MeasureVariant,
    ) -> Result<Option<Fraction>> {
        let formula = self.formulas.formulas.get(index).ok_or_else(definition_changed)?;
        formula.value(variant, [&row.current, &row.previous])
    }
}

impl ResultRow {
    /// Returns the row's value for the dimension at `index`, or `None` if the value is null.
    fn group(&self, index: usize) -> Option<&str> {
        self.groups.get(index)?.as_deref()
    }
}

/// Compares two values so that `None` sorts last, in both ascending and descending order.
fn nulls_last<T: PartialOrd>(a: Option<T>, b: Option<T>, ascending: bool) -> Ordering {
    let order = a.partial_cmp(&b).unwrap_or(Ordering::Equal);
    a.is_none().cmp(&b.is_none()).then(if ascending { order } else { order.reverse() })
}
