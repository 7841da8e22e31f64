//! Computes the instants at which each time bucket of a query starts and ends.
//!
//! Enact does this in Rust, so the database only compares timestamps and needs no time zone tables.

use chrono::{DateTime, Utc};

use super::calendar::{ClockRange, Period, Unit};
use super::zone::{Zone, utc};
use crate::base::error::Result;
use crate::features::dataset::errors::date_out_of_range;

/// The Unix time of 0001-01-01 in UTC.
const START_OF_YEAR_ONE: i64 = -62_135_596_800;

/// A range of time that lies within one bucket. It includes `from` and excludes `to`. A plain date
/// is represented by its midnight in UTC.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    pub(crate) from: DateTime<Utc>,
    pub(crate) to: DateTime<Utc>,
    /// The bucket's index times two, plus one if the bucket is in the previous period.
    pub(crate) slot: i32,
}

/// Returns the segments of a period and of any previous period, in order of time.
pub(crate) fn segments_of_periods(
    period: Period,
    previous: Option<Period>,
    unit: Option<Unit>,
    zone: &Zone,
) -> Result<Vec<Segment>> {
    let previous = previous.map(|period| (period, 1));

    let mut buckets = Vec::new();
    for (period, first_slot) in previous.into_iter().chain([(period, 0)]) {
        let ranges = period.buckets(unit).ok_or_else(date_out_of_range)?;
        buckets.extend(ranges.into_iter().zip((first_slot..).step_by(2)));
    }
    segments(&buckets, zone)
}

/// Returns the times during which the zone's clock is within `range`. They all have the slot 0.
pub(crate) fn segments_of_range(range: ClockRange, zone: &Zone) -> Result<Vec<Segment>> {
    segments(&[(range, 0)], zone)
}

/// Returns the segments of these buckets, which must be in order of time, and each have a slot.
fn segments(buckets: &[(ClockRange, i32)], zone: &Zone) -> Result<Vec<Segment>> {
    let mut boundaries = Vec::new();
    for (bucket, _) in buckets {
        boundaries.extend(zone.crossings(bucket.start)?);
        boundaries.extend(zone.crossings(bucket.end)?);
    }
    boundaries.sort_unstable();
    boundaries.dedup();

    // The time between two neighbouring boundaries belongs to at most one bucket. Adjacent ranges
    // with the same slot are merged.
    let mut segments: Vec<Segment> = Vec::new();
    for [from, to] in boundaries.array_windows() {
        let reading = zone.clock_at(*from)?;
        let next = buckets.get(buckets.partition_point(|(bucket, _)| bucket.end <= reading));
        let Some(&(_, slot)) = next.filter(|(bucket, _)| bucket.start <= reading) else { continue };

        let (from, to) = (utc(*from)?, utc(*to)?);
        match segments.last_mut() {
            Some(last) if (last.to, last.slot) == (from, slot) => last.to = to,
            _ => segments.push(Segment { from, to, slot }),
        }
    }

    // All time includes 0001-01-01, which many tables use for "always".
    let has_no_start =
        buckets.first().is_some_and(|(it, _)| it.start.date() == Period::WIDEST.first);
    if let Some(first) = segments.first_mut().filter(|_| has_no_start) {
        first.from = utc(START_OF_YEAR_ONE)?;
    }

    Ok(segments)
}

/// Divides a query's segments among the branches of a `UNION ALL`.
///
/// It returns at least one branch and at most `max_branches`. All the segments of a slot are in the
/// same branch.
pub(crate) fn split_into_branches(
    segments: Vec<Segment>,
    max_branches: usize,
) -> Vec<Vec<Segment>> {
    let mut slots: Vec<i32> = segments.iter().map(|segment| segment.slot).collect();
    slots.sort_unstable_by_key(|slot| (slot % 2, *slot));
    slots.dedup();
    if slots.is_empty() {
        return vec![segments];
    }

    let branch = |slots: &[i32]| {
        segments.iter().filter(|segment| slots.contains(&segment.slot)).copied().collect()
    };
    slots.chunks(slots.len().div_ceil(max_branches)).map(branch).collect()
}
