//! Computes the instants at which each time bucket of a query starts and ends.
//!
//! Enact does this in Rust, so the database only compares timestamps and needs no time zone tables.

use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::calendar::Period;
use super::dimension::DimensionType;
use super::resolved_query::{ResolvedQuery, date_out_of_range};
use crate::base::error::{Error, Result};

const SECONDS_PER_DAY: i64 = 86_400;

/// The time zone in which a dataset counts days.
pub(super) struct Zone(TimeZone);

/// A range of time that lies within one bucket. It includes `from` and excludes `to`. A plain date
/// is represented by its midnight in UTC.
#[derive(Clone, Copy, Debug)]
pub(super) struct Segment {
    pub(super) from: DateTime<Utc>,
    pub(super) to: DateTime<Utc>,
    /// The bucket's index times two, plus one if the bucket is in the previous period.
    pub(super) slot: i32,
}

impl Zone {
    pub(super) const UTC: Self = Self(TimeZone::UTC);

    /// Looks up a time zone by its IANA name.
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

    /// Returns the local date at a Unix time, which is given in seconds.
    pub(super) fn day_at(&self, second: i64) -> Result<NaiveDate> {
        Ok(utc(second + self.offset_at(second)?)?.date_naive())
    }

    /// Returns every Unix time at which the local date can change to `day`, or from `day` back to
    /// the day before.
    ///
    /// There can be several, because a clock change near midnight can skip midnight or repeat it.
    fn day_boundaries(&self, day: NaiveDate) -> Result<Vec<i64>> {
        let midnight = day.and_time(NaiveTime::MIN).and_utc().timestamp();
        let earliest = midnight - SECONDS_PER_DAY;
        let latest = midnight + SECONDS_PER_DAY;

        let mut day_boundaries = vec![midnight - self.offset_at(earliest)?];
        let transitions = self.0.following(Timestamp::from_second(earliest)?);
        for transition in transitions
            .map(|transition| transition.timestamp().as_second())
            .take_while(|at| *at < latest)
        {
            day_boundaries.extend([transition, midnight - self.offset_at(transition)?]);
        }

        Ok(day_boundaries)
    }

    /// Returns the zone's offset from UTC at a Unix time, in seconds.
    fn offset_at(&self, second: i64) -> Result<i64> {
        Ok(self.0.to_offset(Timestamp::from_second(second)?).seconds().into())
    }
}

/// Divides a query's segments among the branches of a `UNION ALL`.
///
/// It returns at least one branch and at most `max_branches`. All the segments of a slot are in the
/// same branch.
pub(super) fn split_into_branches(
    resolved: &ResolvedQuery<'_>,
    max_branches: usize,
) -> Result<Vec<Vec<Segment>>> {
    let segments = segments(resolved)?;

    let mut slots: Vec<i32> = segments.iter().map(|segment| segment.slot).collect();
    slots.sort_unstable_by_key(|slot| (slot % 2, *slot));
    slots.dedup();
    if slots.is_empty() {
        return Ok(vec![segments]);
    }

    let branch = |slots: &[i32]| {
        segments.iter().filter(|segment| slots.contains(&segment.slot)).copied().collect()
    };
    Ok(slots.chunks(slots.len().div_ceil(max_branches)).map(branch).collect())
}

/// Returns the segments of the current period and of any previous period, in order of time.
fn segments(resolved: &ResolvedQuery<'_>) -> Result<Vec<Segment>> {
    let zone =
        if resolved.time.value_type == DimensionType::Dates { &Zone::UTC } else { &resolved.zone };

    let previous = resolved.previous.map(|period| (period, 1));
    let mut buckets: Vec<(Period, i32)> = Vec::new();
    for (period, first_slot) in previous.into_iter().chain([(resolved.period, 0)]) {
        let period_buckets = period.buckets(resolved.grain).ok_or_else(date_out_of_range)?;
        buckets.extend(period_buckets.into_iter().zip((first_slot..).step_by(2)));
    }

    let mut boundaries = Vec::new();
    for (bucket, _) in &buckets {
        boundaries.extend(zone.day_boundaries(bucket.first)?);
        boundaries
            .extend(zone.day_boundaries(bucket.last.succ_opt().ok_or_else(date_out_of_range)?)?);
    }
    boundaries.sort_unstable();
    boundaries.dedup();

    // The time between two neighbouring boundaries belongs to at most one bucket. Adjacent ranges
    // with the same slot are merged.
    let mut segments: Vec<Segment> = Vec::new();
    for [from, to] in boundaries.array_windows() {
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

/// Converts a Unix time in seconds to a `DateTime`.
fn utc(second: i64) -> Result<DateTime<Utc>> {
    DateTime::from_timestamp(second, 0).ok_or_else(date_out_of_range)
}
