//! From the rows that the query gave to the table that answers the question.

use std::cmp::Ordering;

use chrono::NaiveDate;

use super::caption;
use super::dimension::Holds;
use super::formula::{Formulas, Fraction, too_large};
use super::measure::Aspect;
use super::resolved_query::{Field, ResolvedQuery, changed, off_the_calendar};
use crate::base::error::{Error, Result};
use crate::base::translations::localizer::Localizer;
use crate::db::engine::Engine;
use crate::features::table::cell::{Cell, whole};
use crate::features::table::data::TableData;

/// One row of the answer, before its figures are worked out.
struct Line {
    bucket: usize,
    groups: Vec<Option<String>>,
    current: Vec<Option<i128>>,
    previous: Vec<Option<i128>>,
}

struct Reader<'a> {
    resolved: &'a ResolvedQuery<'a>,
    formulas: &'a Formulas,
    /// The first day of each bucket's unit. Without a grain there is one bucket, and no day.
    days: Vec<Option<NaiveDate>>,
}

pub(super) fn of<E: Engine>(
    resolved: &ResolvedQuery<'_>,
    formulas: &Formulas,
    rows: &[E::Row],
    localizer: &Localizer,
) -> Result<TableData> {
    let days = match resolved.grain {
        Some(grain) => {
            let numbers = grain.number(resolved.period.first)..=grain.number(resolved.period.last);
            numbers.map(|number| grain.start(number)).collect()
        }
        None => vec![None],
    };
    let reader = Reader { resolved, formulas, days };
    let lines = rows.iter().map(|row| reader.line::<E>(row)).collect::<Result<Vec<_>>>()?;
    let (mut lines, truncated) = reader.whole_series(lines);
    if resolved.grain.is_some() {
        lines = reader.sorted(lines)?;
    }
    let rows = lines.iter().map(|line| reader.cells(line)).collect::<Result<_>>()?;
    let columns: Vec<_> = resolved.columns.iter().map(|(_, column)| column.clone()).collect();
    Ok(TableData::new(&columns, rows, truncated, Some(caption::of(resolved, localizer)), localizer))
}

impl Reader<'_> {
    fn line<E: Engine>(&self, row: &E::Row) -> Result<Line> {
        let mut columns = (0..).map(|column| E::text(row, column));
        let mut next = || columns.next().unwrap_or(Ok(None));
        let bucket = match self.resolved.grain {
            Some(_) => next()?.unwrap_or_default().parse()?,
            None => 0,
        };
        let groups = self.resolved.by.iter().map(|_| next()).collect::<sqlx::Result<_>>()?;
        let mut parts = || -> Result<Vec<Option<i128>>> {
            let each = self.formulas.parts.iter().map(|part| {
                let not_whole = || Error::other(format!(
                    "the column `{}` holds more than whole numbers. Give its measure `decimals` or `money`",
                    part.aggregate.column().unwrap_or_default()
                ));
                match next()?.map(|digits| whole(&digits).ok_or_else(not_whole)).transpose()? {
                    // What SQLite makes of any number that is larger.
                    Some(part) if part == i64::MAX.into() || part == i64::MIN.into() => Err(too_large()),
                    part => Ok(part),
                }
            });
            each.collect()
        };
        let current = parts()?;
        let previous = self.resolved.previous.map_or(Ok(Vec::new()), |_| parts())?;
        Ok(Line { bucket, groups, current, previous })
    }

    /// The first series that fit, each with all its buckets, and whether there were more.
    fn whole_series(&self, lines: Vec<Line>) -> (Vec<Line>, bool) {
        let (buckets, mut whole) = (self.days.len(), Vec::new());
        if self.resolved.by.is_empty() {
            whole.extend(self.empty_series(&[]));
        }
        for line in lines {
            if whole.last().is_none_or(|last| last.groups != line.groups) {
                if whole.len() + buckets > self.resolved.limit {
                    return (whole, true);
                }
                whole.extend(self.empty_series(&line.groups));
            }
            let place = whole.len() - buckets + line.bucket;
            if let Some(empty) = whole.get_mut(place) {
                *empty = line;
            }
        }
        (whole, false)
    }

    fn empty_series(&self, groups: &[Option<String>]) -> impl Iterator<Item = Line> {
        let empty = || self.formulas.parts.iter().map(|part| part.when_empty()).collect();
        let line = move |bucket| Line {
            bucket,
            groups: groups.to_vec(),
            current: empty(),
            previous: empty(),
        };
        (0..self.days.len()).map(line)
    }

    fn sorted(&self, lines: Vec<Line>) -> Result<Vec<Line>> {
        let ResolvedQuery { sort, ascending, .. } = *self.resolved;
        let with_its_figure = |line: Line| match sort {
            Field::Figure(place, aspect) => {
                Ok((self.figure(&line, place, aspect)?.map(Fraction::float), line))
            }
            _ => Ok((None, line)),
        };
        let mut lines = lines.into_iter().map(with_its_figure).collect::<Result<Vec<_>>>()?;
        lines.sort_by(|(a_figure, a), (b_figure, b)| {
            let chosen = match sort {
                Field::Time => nulls_last(Some(a.bucket), Some(b.bucket), ascending),
                Field::Group(place) => nulls_last(a.group(place), b.group(place), ascending),
                Field::Figure(..) => nulls_last(*a_figure, *b_figure, ascending),
            };
            let ties =
                (0..a.groups.len()).map(|place| nulls_last(a.group(place), b.group(place), true));
            ties.fold(chosen.then(a.bucket.cmp(&b.bucket)), Ordering::then)
        });
        Ok(lines.into_iter().map(|(_, line)| line).collect())
    }

    fn cells(&self, line: &Line) -> Result<Vec<Cell>> {
        let cells = self.resolved.columns.iter().map(|(field, column)| match *field {
            Field::Time => {
                let day = self.days.get(line.bucket).copied().flatten();
                Ok(Cell::Text(day.ok_or_else(off_the_calendar)?.to_string()))
            }
            Field::Group(place) => {
                let is_a_boolean =
                    self.resolved.by.get(place).is_some_and(|it| it.holds == Holds::Booleans);
                let cell =
                    |text| if is_a_boolean { Cell::Boolean(text == "1") } else { Cell::text(text) };
                Ok(line.group(place).map_or(Cell::Null, cell))
            }
            Field::Figure(place, aspect) => {
                let measure = self.resolved.measures.get(place).ok_or_else(changed)?;
                let figure = self.figure(line, place, aspect)?;
                figure.map_or(Ok(Cell::Null), |figure| figure.cell(measure, aspect, column.kind))
            }
        });
        cells.collect()
    }

    fn figure(&self, line: &Line, place: usize, aspect: Aspect) -> Result<Option<Fraction>> {
        let formula = self.formulas.formulas.get(place).ok_or_else(changed)?;
        formula.value(aspect, [&line.current, &line.previous])
    }
}

impl Line {
    fn group(&self, place: usize) -> Option<&str> {
        self.groups.get(place)?.as_deref()
    }
}

fn nulls_last<T: PartialOrd>(a: Option<T>, b: Option<T>, ascending: bool) -> Ordering {
    let order = a.partial_cmp(&b).unwrap_or(Ordering::Equal);
    a.is_none().cmp(&b.is_none()).then(if ascending { order } else { order.reverse() })
}
