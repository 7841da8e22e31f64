//! Calendars and time zones, from which Enact works out the instants that bound each time bucket.

pub(crate) mod calendar;
pub(crate) mod timeline;
pub(crate) mod zone;

use chrono::{NaiveDate, Weekday};

use self::zone::Zone;

/// How a dataset tells the time in one call.
pub(crate) struct LocalTime {
    pub(crate) zone: Zone,
    pub(crate) week_start: Weekday,
    pub(crate) today: NaiveDate,
}
