//! Date arithmetic on hours, days, weeks, months, quarters and years. Nothing here depends on a time zone.

use std::ops::Range;

use chrono::{Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike, Weekday};
use serde::{Deserialize, Serialize};

/// The unit of time by which a query's period is split into buckets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Grain {
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

/// A grain, with the day on which weeks start.
///
/// Periods consist of whole days, so the unit of the grain `hour` is a day that has 24 buckets. Every
/// other unit is one bucket.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unit {
    pub(crate) grain: Grain,
    pub(crate) week_start: Weekday,
}

/// A range of readings of the local clock.
pub(crate) type ClockRange = Range<NaiveDateTime>;

/// The days from `first` to `last`, including both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Period {
    pub(crate) first: NaiveDate,
    pub(crate) last: NaiveDate,
}

/// The length of one unit of a [`Grain`].
enum Length {
    Days(i64),
    Months(i64),
}

impl Grain {
    /// The grains whose buckets are whole days.
    pub(crate) const OF_DAYS: [Self; 5] =
        [Self::Day, Self::Week, Self::Month, Self::Quarter, Self::Year];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
            Self::Quarter => "quarter",
            Self::Year => "year",
        }
    }

    /// Moves `day` by a number of units, which may be negative. If the resulting month is too short
    /// to have the same day, it returns that month's last day.
    fn shift(self, day: NaiveDate, units: i64) -> Option<NaiveDate> {
        match self.length() {
            Length::Days(days) => {
                day.checked_add_signed(TimeDelta::try_days(units.checked_mul(days)?)?)
            }
            Length::Months(months) => {
                let months =
                    Months::new(units.checked_mul(months)?.unsigned_abs().try_into().ok()?);
                if units < 0 {
                    day.checked_sub_months(months)
                } else {
                    day.checked_add_months(months)
                }
            }
        }
    }

    fn length(self) -> Length {
        match self {
            Self::Hour | Self::Day => Length::Days(1),
            Self::Week => Length::Days(7),
            Self::Month => Length::Months(1),
            Self::Quarter => Length::Months(3),
            Self::Year => Length::Months(12),
        }
    }
}

impl Unit {
    /// Returns the number of the unit that contains `day`.
    fn number(self, day: NaiveDate) -> i64 {
        match self.grain.length() {
            Length::Days(days) => {
                (i64::from(day.num_days_from_ce()) - 1 - self.days_before_first()).div_euclid(days)
            }
            Length::Months(months) => {
                ((i64::from(day.year()) - 1) * 12 + i64::from(day.month0())).div_euclid(months)
            }
        }
    }

    /// Returns the first day of the unit with this [number](Self::number).
    fn start(self, number: i64) -> Option<NaiveDate> {
        let first = NaiveDate::from_ymd_opt(1, 1, 1)? + TimeDelta::days(self.days_before_first());
        self.grain.shift(first, number)
    }

    /// Returns the number of days from 1 January of the year 1, which was a Monday, to the start of
    /// the unit with the number 0.
    fn days_before_first(self) -> i64 {
        match self.grain {
            Grain::Week => self.week_start.num_days_from_monday().into(),
            _ => 0,
        }
    }
}

impl Period {
    /// Every day that a time column can reasonably hold. It stands for all time where the SQL needs a
    /// range, and leaves room for a time zone's offset at both ends.
    pub(crate) const WIDEST: Self = Self {
        first: NaiveDate::from_ymd_opt(1, 1, 3).unwrap(),
        last: NaiveDate::from_ymd_opt(9999, 12, 27).unwrap(),
    };

    /// Returns the number of buckets that the period overlaps, even partly.
    pub(crate) fn bucket_count(self, unit: Unit) -> usize {
        let buckets_per_unit = if unit.grain == Grain::Hour { 24 } else { 1 };
        usize::try_from(self.unit_count(unit) * buckets_per_unit).unwrap_or_default()
    }

    fn unit_count(self, unit: Unit) -> i64 {
        unit.number(self.last) - unit.number(self.first) + 1
    }

    /// Returns the earlier period with which a query compares this period.
    ///
    /// Both ends move back by as many units as the period overlaps. Without a grain, the unit is a
    /// month if the period consists of whole months, and otherwise a day.
    pub(crate) fn previous(self, unit: Option<Unit>) -> Option<Self> {
        let ends_month = self.last.succ_opt()?.day() == 1;
        let whole_months = self.first.day() == 1 && ends_month;
        let grain = if whole_months { Grain::Month } else { Grain::Day };
        let unit = unit.unwrap_or(Unit { grain, week_start: Weekday::Mon });

        let shift_back = |day| unit.grain.shift(day, -self.unit_count(unit));
        let last = match unit.grain.length() {
            // A period that ends on the last day of a month must still do so after moving back, for
            // example from 30 April to 31 March.
            Length::Months(_) if ends_month => shift_back(self.last.succ_opt()?)?.pred_opt()?,
            _ => shift_back(self.last)?,
        };

        Some(Self { first: shift_back(self.first)?, last })
    }

    /// Returns the clock readings that the period covers.
    pub(crate) fn clock_range(self) -> Option<ClockRange> {
        Some(midnight(self.first)..midnight(self.last.succ_opt()?))
    }

    /// Returns the reading at which the bucket with this index starts. For the first bucket, that can
    /// be before the period starts.
    pub(crate) fn bucket_start(self, unit: Unit, index: usize) -> Option<NaiveDateTime> {
        let index = i64::try_from(index).ok()?;
        match unit.grain {
            Grain::Hour => midnight(self.first).checked_add_signed(TimeDelta::try_hours(index)?),
            _ => unit.start(unit.number(self.first) + index).map(midnight),
        }
    }

    /// Returns the part of the period that is in the bucket with this index.
    pub(crate) fn bucket(self, unit: Unit, index: usize) -> Option<ClockRange> {
        let whole = self.clock_range()?;
        let (start, end) = (self.bucket_start(unit, index)?, self.bucket_start(unit, index + 1)?);
        Some(start.max(whole.start)..end.min(whole.end))
    }

    /// Returns the index of the bucket that contains this reading, if the period has such a bucket.
    pub(crate) fn bucket_index(self, unit: Unit, at: NaiveDateTime) -> Option<usize> {
        let units = unit.number(at.date()) - unit.number(self.first);
        let index = match unit.grain {
            Grain::Hour => units * 24 + i64::from(at.hour()),
            _ => units,
        };
        usize::try_from(index).ok().filter(|index| *index < self.bucket_count(unit))
    }

    /// Splits the period into its buckets, of which the first and the last may be partial. Without a
    /// unit, the whole period is one bucket.
    pub(crate) fn buckets(self, unit: Option<Unit>) -> Option<Vec<ClockRange>> {
        match unit {
            Some(unit) => {
                (0..self.bucket_count(unit)).map(|index| self.bucket(unit, index)).collect()
            }
            None => Some(vec![self.clock_range()?]),
        }
    }
}

/// Returns the reading of the clock at the start of `day`.
pub(crate) fn midnight(day: NaiveDate) -> NaiveDateTime {
    day.and_time(NaiveTime::MIN)
}

/// The reason why a query's `since` or `until` is invalid.
pub(crate) enum DateError {
    /// The text is not in any of the accepted formats.
    Unreadable,
    /// The date is not in the years 1900 to 2999.
    OutOfRange,
}

/// Parses a date, or the word `today`.
pub(crate) fn parse_day(text: &str, today: NaiveDate) -> Result<NaiveDate, DateError> {
    match text.trim() {
        word if word.eq_ignore_ascii_case("today") => Ok(today),
        date => within_range(Some(date.parse().map_err(|_| DateError::Unreadable)?)),
    }
}

/// Parses a query's `since`. It accepts what [`parse_day`] accepts, and also a relative date such
/// as `-6m`, which is the start of the last six months including the current month.
pub(crate) fn parse_since(
    text: &str,
    today: NaiveDate,
    week_start: Weekday,
) -> Result<NaiveDate, DateError> {
    let relative = text.trim().trim_start_matches(['-', '−', '–']).to_ascii_lowercase();
    let unit_count = Grain::OF_DAYS.into_iter().find_map(|grain| {
        let count: u32 = relative.strip_suffix(&grain.name()[..1])?.trim().parse().ok()?;
        (count > 0 && !relative.starts_with('+'))
            .then_some((Unit { grain, week_start }, i64::from(count)))
    });

    match unit_count {
        Some((unit, count)) => within_range(unit.start(unit.number(today) - count + 1)),
        None => parse_day(text, today),
    }
}

/// Checks that a date exists and is in the years 1900 to 2999.
pub(crate) fn within_range(day: Option<NaiveDate>) -> Result<NaiveDate, DateError> {
    day.filter(|day| (1900..=2999).contains(&day.year())).ok_or(DateError::OutOfRange)
}
