//! Random choices that favor the days and instants at which calendars go wrong.

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, TimeZone, Utc};
use chrono_tz::{America, Asia, Australia, Pacific, Tz};
use fastrand::Rng;

/// Time zones that include half-hour offsets, a half-hour clock change, clock changes at midnight
/// and just after it, and a skipped day.
pub const ZONES: [Tz; 9] = [
    Tz::UTC,
    America::New_York,
    Asia::Kolkata,
    Asia::Kathmandu,
    Australia::Lord_Howe,
    America::St_Johns,
    America::Sao_Paulo,
    America::Havana,
    Pacific::Apia,
];

/// Instants at which those zones change their clocks.
const CLOCK_CHANGES: [(Tz, &str); 10] = [
    (America::New_York, "2010-03-14T07:00:00Z"),
    (America::New_York, "2010-11-07T06:00:00Z"),
    (America::St_Johns, "2010-03-14T03:31:00Z"),
    (America::St_Johns, "2010-11-07T02:31:00Z"),
    (America::Sao_Paulo, "2010-10-17T03:00:00Z"),
    (America::Sao_Paulo, "2011-02-20T02:00:00Z"),
    (Australia::Lord_Howe, "2011-04-02T15:00:00Z"),
    (Australia::Lord_Howe, "2011-10-01T15:30:00Z"),
    (America::Havana, "2011-11-13T05:00:00Z"),
    (Pacific::Apia, "2011-12-30T10:00:00Z"),
];

/// The days of those changes, and the ends of years and months.
const EVENTFUL_DAYS: [&str; 12] = [
    "2010-03-14",
    "2010-11-07",
    "2010-10-17",
    "2011-02-20",
    "2011-04-03",
    "2011-11-13",
    "2011-12-30",
    "2011-01-01",
    "2012-01-01",
    "2011-03-01",
    "2011-10-01",
    "2011-12-01",
];

const MINUTE_IN_MILLISECONDS: i64 = 60_000;

pub fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

pub fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

/// Picks up to `count` different items, in a random order.
pub fn pick_several<T: Clone>(rng: &mut Rng, items: &[T], count: usize) -> Vec<T> {
    let mut items = items.to_vec();
    rng.shuffle(&mut items);
    items.truncate(count);
    items
}

pub fn day(rng: &mut Rng) -> NaiveDate {
    let eventful: NaiveDate = pick(rng, &EVENTFUL_DAYS).parse().unwrap();
    let distance = if rng.bool() { rng.i64(-1..=1) } else { rng.i64(-70..=20) };

    eventful + TimeDelta::days(distance)
}

pub fn clock_change(rng: &mut Rng) -> (Tz, DateTime<Utc>) {
    let (zone, instant) = pick(rng, &CLOCK_CHANGES);
    (zone, instant.parse().unwrap())
}

/// Returns an instant that is often at or near a clock change, or midnight in one of the zones.
pub fn instant(rng: &mut Rng) -> DateTime<Utc> {
    let (landmark, any_distance) = if one_in(rng, 4) {
        let (_, change) = clock_change(rng);
        (change, rng.i64(-90 * MINUTE_IN_MILLISECONDS..90 * MINUTE_IN_MILLISECONDS))
    } else {
        (midnight(rng), rng.i64(0..24 * 60 * MINUTE_IN_MILLISECONDS))
    };

    let half_an_hour = 30 * MINUTE_IN_MILLISECONDS;
    let close_distances = [-1, 0, 0, 30_000, half_an_hour, -half_an_hour, 2 * half_an_hour];
    let distance = if one_in(rng, 3) { any_distance } else { pick(rng, &close_distances) };

    landmark + TimeDelta::milliseconds(distance)
}

fn midnight(rng: &mut Rng) -> DateTime<Utc> {
    let on_the_clock = day(rng).and_time(NaiveTime::MIN);
    let in_a_zone = pick(rng, &ZONES).from_local_datetime(&on_the_clock).earliest();

    in_a_zone.map_or(on_the_clock.and_utc(), |midnight| midnight.to_utc())
}
