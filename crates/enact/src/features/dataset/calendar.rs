//! Date arithmetic on days, weeks, months, quarters and years. Nothing here depends on a time zone.

use chrono::{Datelike, Months, NaiveDate, TimeDelta};
use serde::{Deserialize, Serialize};

/// The unit of time by which a query's period is split into buckets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Grain {
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

/// The days from `first` to `last`, including both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Period {
    pub(super) first: NaiveDate,
    pub(super) last: NaiveDate,
}

/// The length of one unit of a [`Grain`].
enum Length {
    Days(i64),
    Months(i64),
}

impl Grain {
    pub(super) const ALL: [Self; 5] =
        [Self::Day, Self::Week, Self::Month, Self::Quarter, Self::Year];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
            Self::Quarter => "quarter",
            Self::Year => "year",
        }
    }

    /// Returns the number of the unit that contains `day`. Units are numbered from 0, starting on 1
    /// January of the year 1, which was a Monday.
    pub(super) fn number(self, day: NaiveDate) -> i64 {
        match self.length() {
            Length::Days(days) => (i64::from(day.num_days_from_ce()) - 1).div_euclid(days),
            Length::Months(months) => {
                ((i64::from(day.year()) - 1) * 12 + i64::from(day.month0())).div_euclid(months)
            }
        }
    }

    /// Returns the first day of the unit with this [number](Self::number).
    pub(super) fn start(self, number: i64) -> Option<NaiveDate> {
        self.shift(NaiveDate::from_ymd_opt(1, 1, 1)?, number)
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
            Self::Day => Length::Days(1),
            Self::Week => Length::Days(7),
            Self::Month => Length::Months(1),
            Self::Quarter => Length::Months(3),
            Self::Year => Length::Months(12),
        }
    }
}

impl Period {
    /// Returns the number of units that the period overlaps, even partly.
    pub(super) fn count(self, grain: Grain) -> i64 {
        grain.number(self.last) - grain.number(self.first) + 1
    }

    /// Returns the earlier period with which a query compares this period.
    ///
    /// Both ends move back by as many units as the period overlaps. Without a grain, the unit is a
    /// month if the period consists of whole months, and otherwise a day.
    pub(super) fn previous(self, grain: Option<Grain>) -> Option<Self> {
        let ends_month = self.last.succ_opt()?.day() == 1;
        let whole_months = self.first.day() == 1 && ends_month;
        let unit = grain.unwrap_or(if whole_months { Grain::Month } else { Grain::Day });

        let shift_back = |day| unit.shift(day, -self.count(unit));
        let last = match unit.length() {
            // A period that ends on the last day of a month must still do so after moving back, for
            // example from 30 April to 31 March.
            Length::Months(_) if ends_month => shift_back(self.last.succ_opt()?)?.pred_opt()?,
            _ => shift_back(self.last)?,
        };

        Some(Self { first: shift_back(self.first)?, last })
    }

    /// Splits the period into one bucket for each unit that it overlaps. The first and last buckets
    /// may be partial units. Without a grain, the whole period is one bucket.
    pub(super) fn buckets(self, grain: Option<Grain>) -> Option<Vec<Self>> {
        let Some(grain) = grain else { return Some(vec![self]) };

        let bucket = |number| {
            let (first, last) = (grain.start(number)?, grain.start(number + 1)?.pred_opt()?);
            Some(Self { first: first.max(self.first), last: last.min(self.last) })
        };
        (grain.number(self.first)..=grain.number(self.last)).map(bucket).collect()
    }
}

/// The reason why a query's `since` or `until` is invalid.
pub(super) enum DateError {
    /// The text is not in any of the accepted formats.
    Unreadable,
    /// The date is not in the years 1900 to 2999.
    OutOfRange,
}

/// Parses a date, or the word `today`.
pub(super) fn parse_day(text: &str, today: NaiveDate) -> Result<NaiveDate, DateError> {
    match text.trim() {
        word if word.eq_ignore_ascii_case("today") => Ok(today),
        date => within_range(Some(date.parse().map_err(|_| DateError::Unreadable)?)),
    }
}

/// Parses a query's `since`. It accepts what [`parse_day`] accepts, and also a relative date such
/// as `-6m`, which is the start of the last six months including the current month.
pub(super) fn parse_since(text: &str, today: NaiveDate) -> Result<NaiveDate, DateError> {
    let relative = text.trim().trim_start_matches(['-', '−', '–']).to_ascii_lowercase();
    let unit_count = Grain::ALL.into_iter().find_map(|grain| {
        let count: u32 = relative.strip_suffix(&grain.name()[..1])?.trim().parse().ok()?;
        (count > 0 && !relative.starts_with('+')).then_some((grain, i64::from(count)))
    });

    match unit_count {
        Some((grain, count)) => within_range(grain.start(grain.number(today) - count + 1)),
        None => parse_day(text, today),
    }
}

/// Checks that a date exists and is in the years 1900 to 2999.
fn within_range(day: Option<NaiveDate>) -> Result<NaiveDate, DateError> {
    day.filter(|day| (1900..=2999).contains(&day.year())).ok_or(DateError::OutOfRange)
}
