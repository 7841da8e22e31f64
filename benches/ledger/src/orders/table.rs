//! Creates and fills the table of orders.

use chrono::{DateTime, NaiveDate, TimeZone, Utc};
use chrono_tz::{America, Tz};
use enact::prelude::*;
use sqlx::{AssertSqlSafe, Database as _, Pool, raw_sql};

use super::Engine;

pub const ZONE: Tz = America::New_York;

const SECONDS_IN_THE_YEAR: u64 = 365 * 86_400;

/// Inserts `orders` orders for team 1, spread evenly over 2025 in New York, and a tenth as many for
/// team 2. The column `cents` has 9,973 different values, and `milligrams` never repeats.
pub async fn fill(pool: &Pool<Engine>, orders: u32) -> Result<()> {
    let rows = u64::from(orders) * 11 / 10;
    let first_second = midnight(2025, 1, 1)?.timestamp();
    let second = format!("{first_second} + n * {SECONDS_IN_THE_YEAR} / {rows}");

    let (instant, placed_at, numbers, analyze) = match Engine::NAME {
        "SQLite" => (
            "text",
            format!("strftime('%Y-%m-%dT%H:%M:%SZ', {second}, 'unixepoch')"),
            format!(
                "(with recursive s (n) as (select 0 union all select n + 1 from s limit {rows})
                  select n from s)"
            ),
            "analyze",
        ),
        "MySQL" => (
            "datetime",
            format!("from_unixtime(floor({second}))"),
            format!("(select seq as n from seq_0_to_{})", rows - 1),
            "analyze table orders, products",
        ),
        _ => (
            "timestamptz",
            format!("to_timestamp({second})"),
            format!("(select generate_series(0::bigint, {}) as n)", rows - 1),
            "vacuum analyze",
        ),
    };

    let statements = [
        "create table products (id bigint primary key, team_id bigint, name varchar(40))",
        &format!(
            "create table orders (
                 id integer primary key, team_id bigint, placed_at {instant}, status varchar(9),
                 product_id bigint, cents integer, milligrams integer)"
        ),
        &format!(
            "insert into orders
             select n + 1, case when n % 11 = 0 then 2 else 1 end, {placed_at},
                 case n % 7 when 0 then 'open' when 1 then 'void' else 'paid' end,
                 n * 31 % 200, n * 7919 % 9973, n * 618033989 % 1000000007
             from {numbers} as numbers"
        ),
        "insert into products
         select distinct product_id, 1, cast(product_id as char(3)) from orders",
        "create index orders_by_time on orders (team_id, placed_at)",
        analyze,
    ]
    .map(str::to_owned);

    for statement in statements {
        raw_sql(AssertSqlSafe(statement)).execute(pool).await?;
    }
    Ok(())
}

pub fn midnight(year: i32, month: u32, day: u32) -> Result<DateTime<Utc>> {
    let date = NaiveDate::from_ymd_opt(year, month, day);
    let midnight = date.and_then(|date| ZONE.from_local_datetime(&date.into()).single());

    Ok(midnight.ok_or_else(|| Error::other("there is no such midnight"))?.to_utc())
}
