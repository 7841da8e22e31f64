//! Converts between instants and the readings of a clock in one time zone.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, SecondsFormat, Utc};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::base::error::{Error, Result};
use crate::features::dataset::errors::date_out_of_range;

const SECONDS_PER_DAY: i64 = 86_400;

/// The time zone in which a dataset counts hours and days. Its methods take Unix times in seconds.
#[derive(Clone)]
pub(crate) struct Zone(TimeZone);

impl Zone {
    pub(crate) const UTC: Self = Self(TimeZone::UTC);

    /// Looks up a time zone by its IANA name.
    pub(crate) fn named(name: &str) -> Result<Self> {
        let zone = TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown());
        zone.map(Self).ok_or_else(|| {
            Error::other(format!(
                "the dataset's zone is {name:?}, and not an IANA name such as `Europe/Berlin`"
            ))
        })
    }

    pub(crate) fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }

    /// Returns what the local clock shows at a Unix time.
    pub(crate) fn clock_at(&self, second: i64) -> Result<NaiveDateTime> {
        Ok(utc(second + self.offset_at(second)?)?.naive_utc())
    }

    /// Returns the local date at a Unix time.
    pub(crate) fn day_at(&self, second: i64) -> Result<NaiveDate> {
        Ok(self.clock_at(second)?.date())
    }

    /// Returns every Unix time at which the local clock can pass `reading`, forwards or backwards.
    ///
    /// There can be several, because a clock change can skip the reading or repeat it.
    pub(crate) fn crossings(&self, reading: NaiveDateTime) -> Result<Vec<i64>> {
        let reading = reading.and_utc().timestamp();
        let earliest = reading - SECONDS_PER_DAY;
        let latest = reading + SECONDS_PER_DAY;

        let mut crossings = vec![reading - self.offset_at(earliest)?];
        let transitions = self.0.following(Timestamp::from_second(earliest)?);
        for transition in transitions
            .map(|transition| transition.timestamp().as_second())
            .take_while(|at| *at < latest)
        {
            crossings.extend([transition, reading - self.offset_at(transition)?]);
        }

        Ok(crossings)
    }

    /// Writes a Unix time in RFC 3339 format, with the offset that the zone had then.
    pub(crate) fn format_instant(&self, second: i64) -> Result<String> {
        // RFC 3339 has no year after 9999, into which an offset can carry the last day of that year.
        let is_too_late = self.day_at(second)?.year() > 9999;
        let offset = whole_minutes(if is_too_late { 0 } else { self.offset_at(second)? })?;
        Ok(utc(second)?.with_timezone(&offset).to_rfc3339_opts(SecondsFormat::Secs, false))
    }

    /// Writes a reading of the local clock in RFC 3339 format. If a clock change skips or repeats the
    /// reading, it gets the offset from before that change.
    pub(crate) fn format_reading(&self, reading: NaiveDateTime) -> Result<String> {
        let as_if_utc = reading.and_utc().timestamp();
        let civil = TimeZone::UTC.to_datetime(Timestamp::from_second(as_if_utc)?);
        let instant = self.0.to_ambiguous_timestamp(civil).compatible()?;

        let offset = whole_minutes(as_if_utc - instant.as_second())?;
        Ok(format!("{}{offset}", reading.format("%Y-%m-%dT%H:%M:%S")))
    }

    /// Returns the reading of the local clock that an RFC 3339 timestamp names, with any offset.
    pub(crate) fn parse_reading(&self, text: &str) -> Option<NaiveDateTime> {
        let instant = DateTime::parse_from_rfc3339(text).ok()?;

        // A reading that the clocks skipped has no instant of its own, so it is recognized by the way in
        // which it is written.
        let as_written = instant.naive_local();
        let is_local = self.format_reading(as_written).is_ok_and(|own| own == instant.to_rfc3339());
        if is_local { Some(as_written) } else { self.clock_at(instant.timestamp()).ok() }
    }

    /// Returns the zone's offset from UTC at a Unix time, in seconds.
    fn offset_at(&self, second: i64) -> Result<i64> {
        // jiff's range ends just before 9999-12-31, which many tables use for "never".
        let second = second.clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
        Ok(self.0.to_offset(Timestamp::from_second(second)?).seconds().into())
    }
}

/// Converts a Unix time in seconds to a `DateTime`.
pub(crate) fn utc(second: i64) -> Result<DateTime<Utc>> {
    DateTime::from_timestamp(second, 0).ok_or_else(date_out_of_range)
}

/// Drops the seconds from an offset. Some zones had such offsets long ago, but RFC 3339 has none.
fn whole_minutes(seconds: i64) -> Result<FixedOffset> {
    FixedOffset::east_opt((seconds / 60 * 60).try_into()?).ok_or_else(date_out_of_range)
}
