//! Where each bucket of a question starts and ends in time. That is worked out here, so the
//! database only compares, and needs no zone tables.

use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::calendar::Period;
use super::dimension::Holds;
use super::resolved_query::{ResolvedQuery, off_the_calendar};
use crate::base::error::{Error, Result};

const DAY: i64 = 86_400;

pub(super) struct Zone(TimeZone);

/// A stretch of time, from `from` to just before `to`, all of which is in one bucket. Plain dates
/// are taken as midnights in UTC.
#[derive(Clone, Copy, Debug)]
pub(super) struct Segment {
    pub(super) from: DateTime<Utc>,
    pub(super) to: DateTime<Utc>,
    /// Twice the bucket's place, and one more in the previous period.
    pub(super) slot: i32,
}

impl Zone {
    pub(super) const UTC: Self = Self(TimeZone::UTC);

    pub(super) fn named(name: &str) -> Result<Self> {
        let zone = TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown());
        zone.map(Self).ok_or_else(|| {
            Error::other(format!(
                "the dataset's zone is {name:?}, and not an IANA name such as `Europe/Berlin`"
            ))
        })
    }

    pub(super) fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }

    /// The date on the zone's clocks at this Unix time.
    pub(super) fn day_at(&self, second: i64) -> Result<NaiveDate> {
        Ok(utc(second + self.offset_at(second)?)?.date_naive())
    }

    /// Every Unix time at which the zone's date can turn to `day`, or from it back to the day before.
    ///
    /// Clocks that change near midnight can skip it, or pass it twice.
    fn turns(&self, day: NaiveDate) -> Result<Vec<i64>> {
        let midnight = day.and_time(NaiveTime::MIN).and_utc().timestamp();
        let (earliest, latest) = (midnight - DAY, midnight + DAY);
        let mut turns = vec![midnight - self.offset_at(earliest)?];
        let changes = self.0.following(Timestamp::from_second(earliest)?);
        for change in changes.map(|it| it.timestamp().as_second()).take_while(|at| *at < latest) {
            turns.extend([change, midnight - self.offset_at(change)?]);
        }
        Ok(turns)
    }

    fn offset_at(&self, second: i64) -> Result<i64> {
        Ok(self.0.to_offset(Timestamp::from_second(second)?).seconds().into())
    }
}

/// The segments in at least one and at most `most` shares, with all of a slot's in the same one.
pub(super) fn shares(resolved: &ResolvedQuery<'_>, most: usize) -> Result<Vec<Vec<Segment>>> {
    let segments = segments(resolved)?;
    let mut slots: Vec<i32> = segments.iter().map(|segment| segment.slot).collect();
    slots.sort_unstable_by_key(|slot| (slot % 2, *slot));
    slots.dedup();
    if slots.is_empty() {
        return Ok(vec![segments]);
    }
    let share =
        |slots: &[i32]| segments.iter().filter(|it| slots.contains(&it.slot)).copied().collect();
    Ok(slots.chunks(slots.len().div_ceil(most)).map(share).collect())
}

/// The segments of both periods, in order of time.
fn segments(resolved: &ResolvedQuery<'_>) -> Result<Vec<Segment>> {
    let zone = if resolved.time.holds == Holds::Dates { &Zone::UTC } else { &resolved.zone };
    let mut buckets: Vec<(Period, i32)> = Vec::new();
    for (period, first_slot) in
        resolved.previous.map(|it| (it, 1)).into_iter().chain([(resolved.period, 0)])
    {
        let parts = period.buckets(resolved.grain).ok_or_else(off_the_calendar)?;
        buckets.extend(parts.into_iter().zip((first_slot..).step_by(2)));
    }
    let mut cuts = Vec::new();
    for (bucket, _) in &buckets {
        cuts.extend(zone.turns(bucket.first)?);
        cuts.extend(zone.turns(bucket.last.succ_opt().ok_or_else(off_the_calendar)?)?);
    }
    cuts.sort_unstable();
    cuts.dedup();

    let mut segments: Vec<Segment> = Vec::new();
    for [from, to] in cuts.array_windows() {
        let day = zone.day_at(*from)?;
        let next = buckets.get(buckets.partition_point(|(bucket, _)| bucket.last < day));
        let Some(&(_, slot)) = next.filter(|(bucket, _)| bucket.first <= day) else { continue };
        let (from, to) = (utc(*from)?, utc(*to)?);
        match segments.last_mut() {
            Some(last) if (last.to, last.slot) == (from, slot) => last.to = to,
            _ => segments.push(Segment { from, to, slot }),
        }
    }
    Ok(segments)
}

fn utc(second: i64) -> Result<DateTime<Utc>> {
    DateTime::from_timestamp(second, 0).ok_or_else(off_the_calendar)
}
