//! Days, and the weeks, months, quarters and years that they make. No zone comes into it.

use chrono::{Datelike, Months, NaiveDate, TimeDelta};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Grain {
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

/// The days from `first` to `last`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Period {
    pub(super) first: NaiveDate,
    pub(super) last: NaiveDate,
}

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

    /// The number of the unit that `day` is in. Units count from 1 January of the year 1, a Monday.
    pub(super) fn number(self, day: NaiveDate) -> i64 {
        match self.length() {
            Length::Days(days) => (i64::from(day.num_days_from_ce()) - 1).div_euclid(days),
            Length::Months(months) => {
                ((i64::from(day.year()) - 1) * 12 + i64::from(day.month0())).div_euclid(months)
            }
        }
    }

    /// The first day of the unit with this number.
    pub(super) fn start(self, number: i64) -> Option<NaiveDate> {
        self.shift(NaiveDate::from_ymd_opt(1, 1, 1)?, number)
    }

    /// The same day so many units later, or the month's last if it is too short for that.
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
    /// How many units it touches.
    pub(super) fn count(self, grain: Grain) -> i64 {
        grain.number(self.last) - grain.number(self.first) + 1
    }

    /// The period to compare it with.
    pub(super) fn previous(self, grain: Option<Grain>) -> Option<Self> {
        let ends_a_month = self.last.succ_opt()?.day() == 1;
        let whole_months = self.first.day() == 1 && ends_a_month;
        let unit = grain.unwrap_or(if whole_months { Grain::Month } else { Grain::Day });
        let back = |day| unit.shift(day, -self.count(unit));
        let last = match unit.length() {
            // The month before one that ends on the 30th may end on the 31st.
            Length::Months(_) if ends_a_month => back(self.last.succ_opt()?)?.pred_opt()?,
            _ => back(self.last)?,
        };
        Some(Self { first: back(self.first)?, last })
    }

    /// Its part of each unit that it touches. Without a grain, that is all of it.
    pub(super) fn buckets(self, grain: Option<Grain>) -> Option<Vec<Self>> {
        let Some(grain) = grain else { return Some(vec![self]) };
        let part = |number| {
            let (first, last) = (grain.start(number)?, grain.start(number + 1)?.pred_opt()?);
            Some(Self { first: first.max(self.first), last: last.min(self.last) })
        };
        (grain.number(self.first)..=grain.number(self.last)).map(part).collect()
    }
}

/// Why text is not a bound of a period.
pub(super) enum BadDay {
    Unreadable,
    OutOfRange,
}

/// A date, or `today`.
pub(super) fn day(text: &str, today: NaiveDate) -> Result<NaiveDate, BadDay> {
    match text.trim() {
        word if word.eq_ignore_ascii_case("today") => Ok(today),
        date => within_range(Some(date.parse().map_err(|_| BadDay::Unreadable)?)),
    }
}

/// A [`day`], or the start of the last so many units, such as `-6m`.
pub(super) fn first_day(text: &str, today: NaiveDate) -> Result<NaiveDate, BadDay> {
    let relative = text.trim().trim_start_matches(['-', '−', '–']).to_ascii_lowercase();
    let counted = Grain::ALL.into_iter().find_map(|grain| {
        let count: u32 = relative.strip_suffix(&grain.name()[..1])?.trim().parse().ok()?;
        (count > 0 && !relative.starts_with('+')).then_some((grain, i64::from(count)))
    });
    match counted {
        Some((grain, count)) => within_range(grain.start(grain.number(today) - count + 1)),
        None => day(text, today),
    }
}

fn within_range(day: Option<NaiveDate>) -> Result<NaiveDate, BadDay> {
    day.filter(|day| (1900..=2999).contains(&day.year())).ok_or(BadDay::OutOfRange)
}
