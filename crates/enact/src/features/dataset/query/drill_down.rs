//! Works out which of the dataset's rows are behind the cell that a query's `drill_down` names.

use chrono::NaiveDateTime;

use super::field_errors::FieldErrors;
use super::filter::{Condition, Filter, FilterValue};
use super::input::QueryInput;
use super::resolved::{ResolvedQuery, ResultField};
use super::timeframe::Timeframe;
use crate::base::translations::sentence::Sentence;
use crate::features::dataset::definition::measure::{Measure, MeasureVariant};
use crate::features::dataset::time::calendar::{self, ClockRange, Grain, Unit};

/// The conditions that a row must meet to be behind one cell, on top of the query's own filters.
pub(crate) struct DrillDown<'d> {
    /// The measure of the cell's column, if the query names a column.
    pub(crate) measure: Option<&'d Measure>,
    /// One filter for each dimension that identifies the cell's row.
    pub(crate) group: Vec<Filter<'d>>,
    /// The time that the cell covers, unless the query has no timeframe.
    pub(crate) time: Option<ClockRange>,
}

impl<'d> DrillDown<'d> {
    /// Resolves `drill_down`, once the rest of the query is known to be valid. Returns `None` if the
    /// query has no such field, or if the field has an error.
    pub(crate) fn resolve(
        input: &QueryInput,
        query: &ResolvedQuery<'d>,
        errors: &mut FieldErrors,
    ) -> Option<Self> {
        let cell = input.drill_down.as_ref()?;
        reject_fields_about_figures(input, errors);

        let (measure, variant) = match &cell.column {
            Some(key) => column(key, query, errors).map(|(it, variant)| (Some(it), variant))?,
            None => (None, MeasureVariant::Current),
        };

        let keys = query.identifying_keys();
        if !cell.row.is_empty() && cell.row.len() != keys.len() {
            let message = Sentence::built_in("enact-field-cell-row").with("keys", keys.join(", "));
            return errors.add("drill_down.row", "cell-row", message.with("count", keys.len()));
        }

        let mut values = cell.row.iter().map(Option::as_deref).enumerate();
        let bucket = match (&query.timeframe, query.unit()) {
            (Some(timeframe), Some(unit)) if let Some((_, text)) = values.next() => {
                Some(bucket_index(text, timeframe, unit, errors)?)
            }
            _ => None,
        };

        let mut group = Vec::new();
        for (dimension, (index, text)) in query.by.iter().zip(values) {
            let value = match text {
                // A choice's column can hold values that the definition does not list, and those are
                // groups too.
                Some(text) if dimension.is_text() => FilterValue::Text(text.to_owned()),
                _ => FilterValue::resolve(
                    &format!("drill_down.row.{index}"),
                    text,
                    dimension,
                    errors,
                )?,
            };
            group.push(Filter::only(dimension, Condition::OneOf(vec![value])));
        }

        let is_running_total = measure.is_some_and(Measure::is_running_total);
        let time = match &query.timeframe {
            Some(timeframe) => Some(time_of_cell(timeframe, bucket, variant, is_running_total)?),
            None => None,
        };
        Some(Self { measure, group, time })
    }
}

/// Rejects the fields that choose and order figures, because a list of rows would ignore them.
fn reject_fields_about_figures(input: &QueryInput, errors: &mut FieldErrors) {
    let fields = [
        ("having", !input.having.is_empty()),
        ("totals", input.totals),
        ("other", input.other),
        ("sort", input.sort.is_some()),
        ("ascending", input.ascending == Some(true)),
    ];
    for (field, _) in fields.into_iter().filter(|(_, is_given)| *is_given) {
        errors.reject_combination(field, "drill_down");
    }
}

/// Returns the measure and the period of the result's column that has this key.
fn column<'d>(
    key: &str,
    query: &ResolvedQuery<'d>,
    errors: &mut FieldErrors,
) -> Option<(&'d Measure, MeasureVariant)> {
    match query.field_named(key) {
        Some(field @ ResultField::Measure(index, variant)) if field.has_rows_behind_it() => {
            Some((query.measures.get(index)?, variant))
        }
        _ => {
            let options = query.openable_keys().join(", ");
            let message = Sentence::built_in("enact-field-enum").with("options", options);
            errors.add("drill_down.column", "enum", message)
        }
    }
}

/// Returns the index of the time bucket that `text` names.
fn bucket_index(
    text: Option<&str>,
    timeframe: &Timeframe<'_>,
    unit: Unit,
    errors: &mut FieldErrors,
) -> Option<usize> {
    let parse = |text: &str| -> Option<NaiveDateTime> {
        match unit.grain {
            Grain::Hour => timeframe.zone.parse_reading(text),
            _ => text.parse().ok().map(calendar::midnight),
        }
    };

    let reading = text.and_then(|text| parse(text.trim()));
    reading.and_then(|reading| timeframe.period.bucket_index(unit, reading)).or_else(|| {
        errors.add("drill_down.row.0", "bucket", Sentence::built_in("enact-field-bucket"))
    })
}

/// Returns the time that a cell covers. A cell with no `bucket` covers its whole period.
fn time_of_cell(
    timeframe: &Timeframe<'_>,
    bucket: Option<usize>,
    variant: MeasureVariant,
    is_running_total: bool,
) -> Option<ClockRange> {
    let period = match variant {
        MeasureVariant::Previous => timeframe.previous?,
        _ => timeframe.period,
    };
    let whole = period.clock_range()?;
    let Some((unit, index)) = timeframe.unit.zip(bucket) else { return Some(whole) };

    let bucket = period.bucket(unit, index)?;
    Some(if is_running_total { whole.start..bucket.end } else { bucket })
}
