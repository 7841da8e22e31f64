//! Checks a query against its dataset's definition, and resolves the query's names and dates.

use chrono::NaiveDate;

use super::drill_down::DrillDown;
use super::field_errors::FieldErrors;
use super::filter::Filter;
use super::input::{ALL_TIME, DEFAULT_LIMIT, QueryInput};
use super::timeframe::Timeframe;
use crate::base::error::Result;
use crate::base::limits::Limits;
use crate::base::translations::localizer::Localizer;
use crate::base::translations::sentence::Sentence;
use crate::features::dataset::bounds::Bounds;
use crate::features::dataset::definition::Definition;
use crate::features::dataset::definition::dimension::Dimension;
use crate::features::dataset::definition::measure::{Measure, MeasureVariant};
use crate::features::dataset::errors::{date_out_of_range, definition_changed};
use crate::features::dataset::time::LocalTime;
use crate::features::dataset::time::calendar::{Grain, Period, Unit};
use crate::features::table::column::{Column, ColumnType};

/// A valid query, in which every name has been looked up and every default has been applied.
pub(crate) struct ResolvedQuery<'d> {
    pub(crate) definition: &'d Definition,
    pub(crate) local_time: LocalTime,
    /// The query as the caller sent it, but with dates in place of a relative period, and with no
    /// cursor. Sending it again asks about the same days.
    pub(crate) repeatable: QueryInput,
    pub(crate) timeframe: Option<Timeframe<'d>>,
    /// The dimensions to group by.
    pub(crate) by: Vec<&'d Dimension>,
    pub(crate) measures: Vec<&'d Measure>,
    pub(crate) filters: Vec<Filter<'d>>,
    pub(crate) having: Vec<(&'d Measure, Bounds)>,
    /// The columns of the result, each with the source of its values.
    pub(crate) columns: Vec<(ResultField, Column)>,
    pub(crate) sort: ResultField,
    pub(crate) ascending: bool,
    /// The query's `limit`, or its default.
    pub(crate) limit: usize,
    pub(crate) has_totals: bool,
    pub(crate) has_other: bool,
    pub(crate) drill_down: Option<DrillDown<'d>>,
}

/// The source of the values in one column of a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ResultField {
    /// The start of the row's time bucket.
    Time,
    /// The dimension at this index in [`ResolvedQuery::by`].
    Group(usize),
    /// A variant of the measure at this index in [`ResolvedQuery::measures`].
    Measure(usize, MeasureVariant),
}

impl<'d> ResolvedQuery<'d> {
    /// Resolves a query, or returns an "invalid input" error.
    ///
    /// `input` must have passed schema validation, which checks that it uses only the names and the
    /// fields that the dataset offers, and that it is within the limits.
    pub(crate) fn new(
        definition: &'d Definition,
        input: &QueryInput,
        local_time: LocalTime,
        localizer: &Localizer,
        limits: &Limits,
    ) -> Result<Self> {
        let grouping = |name: &String| {
            definition.groupings().find(|it| it.name == name).ok_or_else(definition_changed)
        };
        let measure = |name: &String| definition.find_measure(name).ok_or_else(definition_changed);
        let by: Vec<_> = input.by.iter().map(grouping).collect::<Result<_>>()?;
        let measures: Vec<_> = input.measures.iter().map(measure).collect::<Result<_>>()?;

        let mut errors = FieldErrors::default();
        let time =
            definition.times().find(|it| input.time.as_ref().is_none_or(|name| it.name == name));
        let timeframe =
            time.and_then(|it| Timeframe::resolve(input, it, definition, &local_time, &mut errors));

        let mut filters = Vec::new();
        for (index, filter) in input.filters.iter().enumerate() {
            let (path, dimension) = (format!("filters.{index}"), grouping(&filter.dimension)?);
            filters.extend(Filter::resolve(&path, filter, dimension, &filters, &mut errors));
        }

        let mut having = Vec::new();
        for (index, condition) in input.having.iter().enumerate() {
            let bounds = errors.bounds(&format!("having.{index}"), &condition.bounds);
            having.extend(Some(measure(&condition.measure)?).zip(bounds));
        }

        check_combinations(input, &measures, &mut errors);
        let columns = columns(time.zip(input.grain), &by, &measures, input.compare, localizer);
        let sort = sort(input, &columns, &mut errors);
        let (Some(sort), true) = (sort, errors.is_empty()) else {
            return Err(errors.into_error(limits.violations));
        };

        let mut query = Self {
            definition,
            local_time,
            repeatable: repeatable(input, timeframe.as_ref()),
            timeframe,
            by,
            measures,
            filters,
            having,
            columns,
            sort,
            ascending: input.ascending.unwrap_or(!matches!(sort, ResultField::Measure(..))),
            limit: input.limit.unwrap_or(DEFAULT_LIMIT).min(definition.max_rows),
            has_totals: input.totals,
            has_other: input.other,
            drill_down: None,
        };

        query.drill_down = DrillDown::resolve(input, &query, &mut errors);
        if !errors.is_empty() {
            return Err(errors.into_error(limits.violations));
        }

        // Only date arithmetic that overflows can leave one of these unresolved without an error.
        let is_complete = input.compare == query.is_compared()
            && input.drill_down.is_some() == query.drill_down.is_some();
        if is_complete { Ok(query) } else { Err(date_out_of_range()) }
    }

    /// Gives a query about all time the period that its rows span, or returns an "invalid input"
    /// error if that period has too many buckets.
    pub(crate) fn fit_to_rows(&mut self, rows: Option<Period>, limits: &Limits) -> Result<()> {
        let mut errors = FieldErrors::default();
        if let Some(timeframe) = &mut self.timeframe {
            timeframe.fit_to_rows(
                rows,
                self.local_time.today,
                self.definition.max_rows,
                &mut errors,
            );
        }

        if errors.is_empty() { Ok(()) } else { Err(errors.into_error(limits.violations)) }
    }

    /// Returns the unit of the time buckets, if the query has a grain.
    pub(crate) fn unit(&self) -> Option<Unit> {
        self.timeframe.as_ref()?.unit
    }

    /// Returns the number of time buckets, which is 1 if the query has no grain.
    pub(crate) fn bucket_count(&self) -> usize {
        self.timeframe.as_ref().map_or(1, Timeframe::bucket_count)
    }

    pub(crate) fn is_compared(&self) -> bool {
        self.timeframe.as_ref().is_some_and(|timeframe| timeframe.previous.is_some())
    }

    /// Returns the number of groups that one page has room for.
    pub(crate) fn groups_per_page(&self) -> usize {
        let that_fit = self.definition.max_rows / self.bucket_count().max(1);
        match self.unit() {
            Some(_) if !self.has_other => that_fit,
            _ => self.limit.min(that_fit),
        }
    }

    /// Returns the source of the result's column that has this key.
    pub(crate) fn field_named(&self, key: &str) -> Option<ResultField> {
        field_named(key, &self.columns)
    }

    /// Returns the keys of the columns whose values identify a row of the result.
    pub(crate) fn identifying_keys(&self) -> Vec<String> {
        self.keys_where(|field| !matches!(field, ResultField::Measure(..)))
    }

    /// Returns the keys of the columns whose cells a drill-down can open.
    pub(crate) fn openable_keys(&self) -> Vec<String> {
        self.keys_where(ResultField::has_rows_behind_it)
    }

    fn keys_where(&self, is_wanted: fn(ResultField) -> bool) -> Vec<String> {
        let wanted = self.columns.iter().filter(|(field, _)| is_wanted(*field));
        wanted.map(|(_, column)| column.key.clone()).collect()
    }
}

impl ResultField {
    /// Returns whether a cell of this column is computed from the rows of one period.
    pub(crate) fn has_rows_behind_it(self) -> bool {
        matches!(self, Self::Measure(_, MeasureVariant::Current | MeasureVariant::Previous))
    }
}

/// Checks the fields that need another field, or that conflict with one.
fn check_combinations(input: &QueryInput, measures: &[&Measure], errors: &mut FieldErrors) {
    if let Some(measure) = measures.iter().find(|measure| measure.is_running_total())
        && input.grain.is_none()
    {
        let message = Sentence::built_in("enact-field-needs-grain").with("name", measure.name);
        errors.reject("grain", "needs-grain", message);
    }

    if input.other {
        if input.by.is_empty() {
            errors.reject("other", "needs-by", Sentence::built_in("enact-field-needs-by"));
        }
        // The buckets that `having` left out would be neither in the rows nor in the other rows.
        if input.grain.is_some() && !input.having.is_empty() {
            errors.reject_combination("having", "other + grain");
        }
        if input.cursor.is_some() {
            errors.reject_combination("cursor", "other");
        }
    }
}

/// Returns the columns of a result, in order: the time, the dimensions and the measures.
fn columns(
    time: Option<(&Dimension, Grain)>,
    by: &[&Dimension],
    measures: &[&Measure],
    compared: bool,
    localizer: &Localizer,
) -> Vec<(ResultField, Column)> {
    let time = time.map(|(dimension, grain)| {
        let kind = if grain == Grain::Hour { ColumnType::DateTime } else { ColumnType::Date };
        (ResultField::Time, Column { kind, grain: Some(grain.name()), ..dimension.column() })
    });
    let groups = by
        .iter()
        .enumerate()
        .map(|(index, dimension)| (ResultField::Group(index), dimension.column()));
    let measure_columns = measures.iter().enumerate().flat_map(|(index, measure)| {
        MeasureVariant::all_of(measure, compared).iter().map(move |variant| {
            let column = variant.column(measure, |label| localizer.translate(label));
            (ResultField::Measure(index, *variant), column)
        })
    });

    time.into_iter().chain(groups).chain(measure_columns).collect()
}

/// Resolves `sort` to a column of the result. The default is the time if the query has a grain, and
/// otherwise the first measure.
fn sort(
    input: &QueryInput,
    columns: &[(ResultField, Column)],
    errors: &mut FieldErrors,
) -> Option<ResultField> {
    match (&input.sort, input.grain) {
        (None, Some(_)) => Some(ResultField::Time),
        (None, None) => Some(ResultField::Measure(0, MeasureVariant::Current)),
        (Some(key), _) => field_named(key, columns).or_else(|| {
            let keys: Vec<_> = columns.iter().map(|(_, column)| &*column.key).collect();
            let message = Sentence::built_in("enact-field-sort-not-chosen");
            errors.add("sort", "sort-not-chosen", message.with("options", keys.join(", ")))
        }),
    }
}

fn field_named(key: &str, columns: &[(ResultField, Column)]) -> Option<ResultField> {
    let named = columns.iter().find(|(_, column)| column.key.eq_ignore_ascii_case(key.trim()));
    named.map(|(field, _)| *field)
}

/// Returns the value of [`ResolvedQuery::repeatable`].
fn repeatable(input: &QueryInput, timeframe: Option<&Timeframe<'_>>) -> QueryInput {
    let as_text = |day: NaiveDate| day.to_string();
    let (since, until) = match timeframe {
        Some(timeframe) => (
            Some(timeframe.since().map_or(ALL_TIME.to_owned(), as_text)),
            timeframe.until().map(as_text),
        ),
        None => (input.since.as_ref().map(|_| ALL_TIME.to_owned()), None),
    };

    QueryInput { since, until, cursor: None, ..input.clone() }
}
