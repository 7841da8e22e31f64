//! Checks a query against its dataset's definition, and resolves the query's names and dates.

use chrono::NaiveDate;

use super::calendar::{self, DateError, Grain, Period};
use super::dimension::{Dimension, DimensionType};
use super::measure::{Measure, MeasureVariant};
use super::outline::Outline;
use super::question::{DEFAULT_LIMIT, DEFAULT_SINCE, FilterInput, QueryInput};
use super::timeline::Zone;
use crate::base::error::call_error::ErrorCause;
use crate::base::error::violation::FieldError;
use crate::base::error::{Error, Result};
use crate::base::translations::sentence::Sentence;
use crate::core::app::App;
use crate::core::cx::Cx;
use crate::features::table::column::Column;

/// A valid query, in which every name has been looked up and every default has been applied.
pub(super) struct ResolvedQuery<'o> {
    /// The dataset's time dimension.
    pub(super) time: &'o Dimension,
    pub(super) zone: Zone,
    pub(super) period: Period,
    /// The period to compare with, if the query has `compare`.
    pub(super) previous: Option<Period>,
    pub(super) grain: Option<Grain>,
    /// The dimensions to group by.
    pub(super) by: Vec<&'o Dimension>,
    pub(super) measures: Vec<&'o Measure>,
    pub(super) filters: Vec<Filter<'o>>,
    /// The columns of the result, each with the source of its values.
    pub(super) columns: Vec<(ResultField, Column)>,
    pub(super) sort: ResultField,
    pub(super) ascending: bool,
    /// The largest number of rows in the result.
    pub(super) limit: usize,
}

/// The source of the values in one column of a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ResultField {
    /// The first day of the row's time bucket.
    Time,
    /// The dimension at this index in [`ResolvedQuery::by`].
    Group(usize),
    /// A variant of the measure at this index in [`ResolvedQuery::measures`].
    Measure(usize, MeasureVariant),
}

/// A condition on the values of one dimension.
pub(super) struct Filter<'o> {
    pub(super) dimension: &'o Dimension,
    /// The values, as they are stored in the column. A boolean is the text `true` or `false`.
    pub(super) values: Vec<String>,
    /// Whether a row must have none of the values, instead of one of them.
    pub(super) exclude: bool,
}

/// Resolves the fields of a query and collects their errors, so that the caller gets all the errors
/// at once.
#[derive(Default)]
struct FieldErrors(Vec<FieldError>);

impl<'o> ResolvedQuery<'o> {
    /// Resolves a query, or returns an "invalid input" error.
    ///
    /// `input` must have passed schema validation, which checks that it uses only declared names
    /// and that it is within the limits.
    pub(super) fn new<A: App>(
        outline: &'o Outline<A>,
        input: &QueryInput,
        cx: &Cx<A>,
    ) -> Result<Self> {
        let grouping = |name: &String| {
            outline
                .groupings()
                .find(|dimension| dimension.name == name)
                .ok_or_else(definition_changed)
        };
        let time = outline
            .dimensions
            .iter()
            .find(|dimension| dimension.is_time())
            .ok_or_else(definition_changed)?;
        let by: Vec<_> = input.by.iter().map(grouping).collect::<Result<_>>()?;
        let measures = input.measures.iter().map(|name| outline.find_measure(name));
        let measures: Vec<_> = measures.collect::<Option<_>>().ok_or_else(definition_changed)?;

        let mut field_errors = FieldErrors::default();
        let zone = outline.zone_for(cx)?;
        let today = zone.day_at(cx.now().timestamp())?;
        let period = field_errors.period(input, today, outline.max_rows);

        let mut filters: Vec<Filter<'o>> = Vec::new();
        for (index, filter) in input.filters.iter().enumerate() {
            let dimension = grouping(&filter.dimension)?;
            filters.push(field_errors.filter(index, filter, dimension, &filters));
        }

        let columns = columns(input.grain.map(|_| time), &by, &measures, input.compare, cx);
        let sort = field_errors.sort(input, &columns);
        let (Some(period), Some(sort), true) = (period, sort, field_errors.0.is_empty()) else {
            field_errors.0.truncate(cx.limits().violations);
            return Err(ErrorCause::Invalid(field_errors.0).into());
        };

        let previous =
            input.compare.then(|| period.previous(input.grain).ok_or_else(date_out_of_range));
        Ok(Self {
            time,
            zone,
            period,
            previous: previous.transpose()?,
            grain: input.grain,
            by,
            measures,
            filters,
            columns,
            sort,
            ascending: input.ascending.unwrap_or(!matches!(sort, ResultField::Measure(..))),
            limit: if input.grain.is_some() {
                outline.max_rows
            } else {
                input.limit.unwrap_or(DEFAULT_LIMIT).min(outline.max_rows)
            },
        })
    }
}

/// Returns the columns of a result, in order: the time, the dimensions and the measures.
fn columns<A: App>(
    time: Option<&Dimension>,
    by: &[&Dimension],
    measures: &[&Measure],
    compared: bool,
    cx: &Cx<A>,
) -> Vec<(ResultField, Column)> {
    let time = time.map(|time| (ResultField::Time, time.result_column.clone()));
    let groups = by
        .iter()
        .enumerate()
        .map(|(index, dimension)| (ResultField::Group(index), dimension.result_column.clone()));
    let measure_columns = measures.iter().enumerate().flat_map(|(index, measure)| {
        MeasureVariant::all_of(measure, compared).iter().map(move |variant| {
            (ResultField::Measure(index, *variant), variant.column(measure, |label| cx.say(label)))
        })
    });

    time.into_iter().chain(groups).chain(measure_columns).collect()
}

impl FieldErrors {
    /// Resolves `since` and `until`. It checks that they are in order, and that the period has at
    /// most `max_rows` buckets.
    fn period(&mut self, input: &QueryInput, today: NaiveDate, max_rows: usize) -> Option<Period> {
        let mut bound = |field, message_id, day: Result<NaiveDate, DateError>| match day {
            Ok(day) => Some(day),
            Err(DateError::Unreadable) => self.add(field, "date", Sentence::built_in(message_id)),
            Err(DateError::OutOfRange) => {
                self.add(field, "date-range", Sentence::built_in("enact-field-date-range"))
            }
        };

        let since = calendar::parse_since(input.since.as_deref().unwrap_or(DEFAULT_SINCE), today);
        let until =
            input.until.as_deref().map_or(Ok(today), |until| calendar::parse_day(until, today));
        let first = bound("since", "enact-field-since", since);
        let last = bound("until", "enact-field-until", until);

        let period = Period { first: first?, last: last? };
        if period.first > period.last {
            let sentence = Sentence::built_in("enact-field-since-after-until");
            return self.add(
                "since",
                "since-after-until",
                sentence.with("since", period.first).with("until", period.last),
            );
        }

        match input.grain.map(|grain| period.count(grain)) {
            Some(count) if count > max_rows as i64 => {
                let sentence = Sentence::built_in("enact-field-too-many-buckets");
                self.add(
                    "grain",
                    "too-many-buckets",
                    sentence.with("count", count).with("limit", max_rows),
                )
            }
            _ => Some(period),
        }
    }

    /// Resolves the filter at `index`. It checks the filter's values, and that no `earlier` filter
    /// has the same dimension.
    fn filter<'o>(
        &mut self,
        index: usize,
        input: &FilterInput,
        dimension: &'o Dimension,
        earlier: &[Filter<'_>],
    ) -> Filter<'o> {
        if earlier.iter().any(|filter| filter.dimension.name == dimension.name) {
            let sentence =
                Sentence::built_in("enact-field-filtered-twice").with("name", dimension.name);
            self.add::<()>(&format!("filters.{index}.dimension"), "filtered-twice", sentence);
        }

        let value =
            |(place, text): (usize, &String)| match stored_value(text, &dimension.value_type) {
                Ok(value) => Some(value),
                Err(options) => {
                    let sentence = Sentence::built_in("enact-field-enum").with("options", options);
                    self.add(&format!("filters.{index}.values.{place}"), "enum", sentence)
                }
            };
        let values = input.values.iter().enumerate().filter_map(value).collect();

        Filter { dimension, values, exclude: input.exclude }
    }

    /// Resolves `sort` to a column of the result. The default is the time if the query has a grain,
    /// and otherwise the first measure.
    fn sort(
        &mut self,
        input: &QueryInput,
        columns: &[(ResultField, Column)],
    ) -> Option<ResultField> {
        let Some(name) = &input.sort else {
            return Some(
                input.grain.map_or(ResultField::Measure(0, MeasureVariant::Current), |_| {
                    ResultField::Time
                }),
            );
        };

        let named = columns.iter().find(|(_, column)| column.key.eq_ignore_ascii_case(name.trim()));
        named.map(|(field, _)| *field).or_else(|| {
            let keys: Vec<_> = columns.iter().map(|(_, column)| &*column.key).collect();
            let sentence =
                Sentence::built_in("enact-field-sort-not-chosen").with("options", keys.join(", "));
            self.add("sort", "sort-not-chosen", sentence)
        })
    }

    /// Records an error. It always returns `None`, which the caller returns in place of the value
    /// that it could not resolve.
    fn add<T>(&mut self, field: &str, rule: &'static str, sentence: Sentence) -> Option<T> {
        self.0.push(FieldError::new(field.split('.').map(str::to_owned).collect(), rule, sentence));
        None
    }
}

/// Converts a filter's value to the form in which the dimension stores it. The error lists the
/// values that the dimension allows.
fn stored_value(text: &str, value_type: &DimensionType) -> Result<String, String> {
    let lowercase = text.trim().to_lowercase();
    match value_type {
        DimensionType::Booleans => match &*lowercase {
            "true" | "yes" | "1" => Ok(true.to_string()),
            "false" | "no" | "0" => Ok(false.to_string()),
            _ => Err("true, false".to_owned()),
        },
        DimensionType::Choices(values) if !values.iter().any(|value| value == text) => {
            let mut matching = values.iter().filter(|value| value.to_lowercase() == lowercase);
            matching
                .next()
                .filter(|_| matching.next().is_none())
                .cloned()
                .ok_or_else(|| values.join(", "))
        }
        _ => Ok(text.to_owned()),
    }
}

/// Returns the error for a dataset whose `outline` method no longer returns the definition that
/// Enact checked at start-up.
pub(super) fn definition_changed() -> Error {
    Error::other("the dataset's outline is not the one that it gave at start-up")
}

/// Returns the error for date arithmetic that overflows.
///
/// This should never happen. Dates are limited to the years 1900 to 2999, and neither those dates
/// nor the periods before them are near the limits of the date types.
pub(super) fn date_out_of_range() -> Error {
    Error::other("a day is outside the calendar")
}
