//! Periods and their buckets, found by stepping through the calendar one day at a time.

use std::iter::successors;

use chrono::{
    DateTime, Datelike, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone, Timelike, Utc,
    Weekday,
};
use chrono_tz::Tz;
use serde::Serialize;

/// The current time in these tests. It is 2012 in some zones, and still 2011 in others.
pub const NOW: &str = "2012-01-01T02:00:00Z";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

/// The value of a time dimension.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Time {
    Instant(DateTime<Utc>),
    Date(NaiveDate),
}

/// Whole days, including both ends.
#[derive(Clone, Copy)]
pub struct Period {
    pub first: NaiveDate,
    pub last: NaiveDate,
}

#[derive(Clone, Copy)]
pub struct Calendar {
    pub zone: Tz,
    pub week_start: Weekday,
}

impl Period {
    pub fn contains(self, day: NaiveDate) -> bool {
        self.first <= day && day <= self.last
    }

    fn days(self) -> impl Iterator<Item = NaiveDate> {
        self.first.iter_days().take_while(move |day| *day <= self.last)
    }

    fn is_whole_months(self) -> bool {
        self.first.day() == 1 && self.last == end_of_month(self.last)
    }
}

impl Calendar {
    pub fn today(self) -> NaiveDate {
        self.clock(Time::Instant(NOW.parse().unwrap())).date()
    }

    /// Returns what the zone's clocks show at this time. A date counts as its midnight.
    pub fn clock(self, time: Time) -> NaiveDateTime {
        match time {
            Time::Instant(instant) => instant.with_timezone(&self.zone).naive_local(),
            Time::Date(day) => day.into(),
        }
    }

    /// Returns the first day of a period such as `-3m`, in which the current unit counts as one.
    pub fn start_of_last(self, count: usize, unit: Unit) -> NaiveDate {
        let mut starts = days_back_from(self.today()).filter(|day| self.starts(unit, *day));
        starts.nth(count - 1).unwrap()
    }

    /// Returns what the clocks show at the start of each bucket.
    pub fn buckets(self, period: Period, grain: Unit) -> Vec<NaiveDateTime> {
        if grain == Unit::Hour {
            let hours = |day: NaiveDate| (0..24).filter_map(move |it| day.and_hms_opt(it, 0, 0));
            return period.days().flat_map(hours).collect();
        }

        let first = days_back_from(period.first).find(|day| self.starts(grain, *day));
        let later = period.days().skip(1).filter(|day| self.starts(grain, *day));

        first.into_iter().chain(later).map(NaiveDateTime::from).collect()
    }

    pub fn bucket_name(self, start: NaiveDateTime, grain: Unit) -> String {
        if grain != Unit::Hour {
            return start.date().to_string();
        }

        // A skipped hour takes the offset of the last hour before it that the clocks did show.
        let mut hours_back = successors(Some(start), |hour| Some(*hour - TimeDelta::hours(1)));
        let shown = hours_back.find_map(|hour| self.zone.from_local_datetime(&hour).earliest());
        let offset = shown.unwrap().offset().fix();

        format!("{}T{:02}:00:00{offset}", start.date(), start.hour())
    }

    /// Formats a time as a drill-down shows it.
    pub fn show(self, time: Time) -> String {
        match time {
            Time::Instant(it) => it.with_timezone(&self.zone).format("%FT%T%:z").to_string(),
            Time::Date(day) => day.to_string(),
        }
    }

    pub fn previous_period(self, period: Period, grain: Option<Unit>) -> Period {
        let unit = match grain {
            None if period.is_whole_months() => Unit::Month,
            None | Some(Unit::Hour) => Unit::Day,
            Some(grain) => grain,
        };
        let count = self.buckets(period, unit).len();

        match unit {
            Unit::Hour | Unit::Day => days_earlier(period, count),
            Unit::Week => days_earlier(period, 7 * count),
            Unit::Month => months_earlier(period, count),
            Unit::Quarter => months_earlier(period, 3 * count),
            Unit::Year => months_earlier(period, 12 * count),
        }
    }

    fn starts(self, unit: Unit, day: NaiveDate) -> bool {
        match unit {
            Unit::Hour | Unit::Day => true,
            Unit::Week => day.weekday() == self.week_start,
            Unit::Month => day.day() == 1,
            Unit::Quarter => day.day() == 1 && [1, 4, 7, 10].contains(&day.month()),
            Unit::Year => day.ordinal() == 1,
        }
    }
}

pub fn end_of_month(day: NaiveDate) -> NaiveDate {
    day.iter_days().take_while(|later| later.month() == day.month()).last().unwrap()
}

fn days_back_from(day: NaiveDate) -> impl Iterator<Item = NaiveDate> {
    successors(Some(day), NaiveDate::pred_opt)
}

fn days_earlier(period: Period, count: usize) -> Period {
    let distance = TimeDelta::days(count as i64);
    Period { first: period.first - distance, last: period.last - distance }
}

fn months_earlier(period: Period, count: usize) -> Period {
    let end_of_month_before = |day: NaiveDate| day.with_day(1).unwrap().pred_opt().unwrap();
    let end_of_earlier_month = |day| (0..count).fold(day, |day, _| end_of_month_before(day));
    let same_day_earlier = |day: NaiveDate| {
        let end = end_of_earlier_month(day);
        end.with_day(day.day()).unwrap_or(end)
    };

    let last = if period.last == end_of_month(period.last) {
        end_of_earlier_month(period.last)
    } else {
        same_day_earlier(period.last)
    };

    Period { first: same_day_earlier(period.first), last }
}
