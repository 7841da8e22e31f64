//! Resolves the fields of a query that are about time.

use chrono::NaiveDate;

use super::field_errors::FieldErrors;
use super::input::{ALL_TIME, DEFAULT_SINCE, QueryInput};
use crate::base::error::Result;
use crate::base::translations::sentence::Sentence;
use crate::features::dataset::definition::Definition;
use crate::features::dataset::definition::capability::Capability;
use crate::features::dataset::definition::dimension::{Dimension, DimensionType};
use crate::features::dataset::time::LocalTime;
use crate::features::dataset::time::calendar::{self, DateError, Grain, Period, Unit};
use crate::features::dataset::time::timeline::{self, Segment};
use crate::features::dataset::time::zone::Zone;

/// The time that a query covers. A query has none if it counts rows whatever their time is.
pub(crate) struct Timeframe<'d> {
    pub(crate) dimension: &'d Dimension,
    /// The zone in which the dimension's values are read. It is UTC for plain dates.
    pub(crate) zone: Zone,
    /// The days that count. An end that the query leaves open is that of [`Period::WIDEST`], until
    /// [`fit_to_rows`](Self::fit_to_rows) closes it.
    pub(crate) period: Period,
    /// The period to compare with, if the query has `compare`.
    pub(crate) previous: Option<Period>,
    /// The unit by which the period is split into buckets, if the query has a grain.
    pub(crate) unit: Option<Unit>,
}

impl<'d> Timeframe<'d> {
    /// Resolves the query's period on the time `dimension`.
    ///
    /// It returns `None` if the query has an error, or if it is about all time and has neither an end
    /// nor a grain.
    pub(crate) fn resolve(
        input: &QueryInput,
        dimension: &'d Dimension,
        definition: &Definition,
        local_time: &LocalTime,
        errors: &mut FieldErrors,
    ) -> Option<Self> {
        let is_of_dates = dimension.value_type == DimensionType::Dates;
        if is_of_dates && input.grain == Some(Grain::Hour) {
            let message = Sentence::built_in("enact-field-no-hours").with("name", dimension.name);
            return errors.add("grain", "no-hours", message);
        }

        let is_all_time = definition.can(Capability::AllTime)
            && input.since.as_ref().is_some_and(|it| it.trim().eq_ignore_ascii_case(ALL_TIME));
        if is_all_time && input.compare {
            errors.reject_combination("compare", "since: all");
            return None;
        }
        if is_all_time && input.until.is_none() && input.grain.is_none() {
            return None;
        }

        let period = period(input, is_all_time, local_time, errors)?;
        let unit = input.grain.map(|grain| Unit { grain, week_start: local_time.week_start });
        let timeframe = Self {
            dimension,
            zone: if is_of_dates { Zone::UTC } else { local_time.zone.clone() },
            period,
            previous: input.compare.then(|| period.previous(unit)).flatten(),
            unit,
        };

        if !is_all_time {
            timeframe.check_bucket_count(definition.max_rows, errors);
        }
        Some(timeframe)
    }

    /// Returns the first day, unless the period reaches back to the beginning of time.
    pub(crate) fn since(&self) -> Option<NaiveDate> {
        Some(self.period.first).filter(|day| *day != Period::WIDEST.first)
    }

    /// Returns the last day, unless the period has no end.
    pub(crate) fn until(&self) -> Option<NaiveDate> {
        Some(self.period.last).filter(|day| *day != Period::WIDEST.last)
    }

    /// Returns whether the period must be [fitted to the rows](Self::fit_to_rows) before it can be
    /// split into buckets.
    pub(crate) fn needs_fitting(&self) -> bool {
        self.unit.is_some() && self.since().is_none()
    }

    /// Closes the open ends of the period. `rows` is the period from the first row to the last, if
    /// there are any rows.
    pub(crate) fn fit_to_rows(
        &mut self,
        rows: Option<Period>,
        today: NaiveDate,
        max_rows: usize,
        errors: &mut FieldErrors,
    ) {
        let last = self.until().or(rows.map(|rows| rows.last)).unwrap_or(today);
        self.period = Period { first: rows.map_or(last, |rows| rows.first), last };

        let is_in_range = |day| calendar::within_range(Some(day)).is_ok();
        match is_in_range(self.period.first) && is_in_range(self.period.last) {
            true => self.check_bucket_count(max_rows, errors),
            false => {
                errors.reject("since", "date-range", Sentence::built_in("enact-field-rows-range"));
            }
        }
    }

    /// Returns the number of buckets in the period, which is 1 if the query has no grain.
    pub(crate) fn bucket_count(&self) -> usize {
        self.unit.map_or(1, |unit| self.period.bucket_count(unit))
    }

    /// Returns the segments of the period and of any previous period. With no `unit`, each of the
    /// two periods is one bucket.
    pub(crate) fn segments(&self, unit: Option<Unit>) -> Result<Vec<Segment>> {
        timeline::segments_of_periods(self.period, self.previous, unit, &self.zone)
    }

    fn check_bucket_count(&self, max_rows: usize, errors: &mut FieldErrors) {
        let count = self.bucket_count();
        if count > max_rows {
            let message = Sentence::built_in("enact-field-too-many-buckets");
            let message = message.with("count", count).with("limit", max_rows);
            errors.reject("grain", "too-many-buckets", message);
        }
    }
}

/// Resolves `since` and `until`, and checks that they are in order.
fn period(
    input: &QueryInput,
    is_all_time: bool,
    LocalTime { today, week_start, .. }: &LocalTime,
    errors: &mut FieldErrors,
) -> Option<Period> {
    let since = match input.since.as_deref() {
        _ if is_all_time => Ok(Period::WIDEST.first),
        since => calendar::parse_since(since.unwrap_or(DEFAULT_SINCE), *today, *week_start),
    };
    let until = match &input.until {
        Some(until) => calendar::parse_day(until, *today),
        None if is_all_time => Ok(Period::WIDEST.last),
        None => Ok(*today),
    };

    let mut day_in = |field, message_id, day| match day {
        Ok(day) => Some(day),
        Err(DateError::Unreadable) => errors.add(field, "date", Sentence::built_in(message_id)),
        Err(DateError::OutOfRange) => {
            errors.add(field, "date-range", Sentence::built_in("enact-field-date-range"))
        }
    };
    let first = day_in("since", "enact-field-since", since);
    let last = day_in("until", "enact-field-until", until);

    let period = Period { first: first?, last: last? };
    if period.first > period.last {
        let message = Sentence::built_in("enact-field-since-after-until");
        let message = message.with("since", period.first).with("until", period.last);
        return errors.add("since", "since-after-until", message);
    }
    Some(period)
}
