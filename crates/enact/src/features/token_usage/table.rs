//! The table `enact_token_usage`, and the days by which it counts.
//!
//! One row adds up the replies that one model gave to one user, as one agent, in one tenant, on one
//! day. `slot` is a hash of those five things. It is null once the user has been erased.

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Utc};

use crate::db::migrations::{Migration, Migrations};

pub(super) const TABLE: &str = "enact_token_usage";

pub(super) const MIGRATIONS: Migrations = Migrations::of_feature(
    "token_usage",
    &[Migration {
        sqlite: include_str!("migrations/1.sql"),
        postgres: include_str!("migrations/1.sql"),
        mysql: include_str!("migrations/1.mysql.sql"),
        oldest_compatible: 1,
    }],
);

/// Returns midnight UTC on `day`, in milliseconds since the Unix epoch.
pub(super) fn start_of(day: NaiveDate) -> i64 {
    day.and_time(NaiveTime::MIN).and_utc().timestamp_millis()
}

pub(super) fn first_of_month(time: DateTime<Utc>) -> NaiveDate {
    let day = time.date_naive();
    day.with_day(1).unwrap_or(day)
}
