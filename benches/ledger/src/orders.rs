//! Times dataset queries over many orders, and the equivalent hand-written SQL.

use std::time::{Duration, Instant};

use chrono::{DateTime, NaiveDate, TimeZone, Utc};
use chrono_tz::America::New_York;
use enact::Caller;
use enact::dataset::{Dataset, Dimension, Measure, Outline, Question};
use enact::prelude::*;
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Database as _, Pool, Row, raw_sql};

use super::Engine;
use super::app::{Ledger, clerk};

const ROUNDS: usize = 5;

pub struct Orders;

impl Dataset<Ledger> for Orders {
    fn outline() -> Outline<Ledger> {
        let product = Dimension::text("product", "name")
            .through("product_id", Source::per_tenant("products", "team_id"));
        Outline::new("Orders.", Source::per_tenant("orders", "team_id"))
            .zone(|_| Ok(New_York.name().to_owned()))
            .dimension(Dimension::instant("placed", "placed_at"))
            .dimension(Dimension::choice("status", "status", ["open", "paid", "void"]))
            .dimension(product)
            .measure(Measure::count("orders"))
            .measure(Measure::sum("revenue", "cents").minor_units())
    }

    fn declare(
        action: Declare<Ledger, Question<Ledger, Self>>,
    ) -> Declare<Ledger, Question<Ledger, Self>> {
        action.expose_web().expose_mcp()
    }

    async fn authorize(cx: &Cx<Ledger>) -> Result<()> {
        clerk(cx)
    }
}

/// Inserts `orders` orders for team 1, spread evenly over 2025 in New York, and a tenth as many for
/// team 2.
pub async fn fill(pool: &Pool<Engine>, orders: u32) -> Result<()> {
    let (rows, year) = (u64::from(orders) * 11 / 10, 365 * 86_400);
    let second = format!("{} + n * {year} / {rows}", midnight(2025, 1, 1)?.timestamp());
    let (instant, placed_at, numbers, analyze) = match Engine::NAME {
        "SQLite" => (
            "text",
            format!("strftime('%Y-%m-%dT%H:%M:%SZ', {second}, 'unixepoch')"),
            format!(
                "(with recursive s (n) as (select 0 union all select n + 1 from s limit {rows}) select n from s)"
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
    for statement in [
        "create table products (id bigint primary key, team_id bigint, name varchar(40))".to_owned(),
        format!("create table orders (team_id bigint, placed_at {instant}, status varchar(9), product_id bigint, cents integer)"),
        format!(
            "insert into orders select case when n % 11 = 0 then 2 else 1 end, {placed_at},
                 case n % 7 when 0 then 'open' when 1 then 'void' else 'paid' end, n * 31 % 200, n * 7919 % 9973
             from {numbers} as numbers"
        ),
        "insert into products select distinct product_id, 1, cast(product_id as char(3)) from orders".to_owned(),
        "create index orders_by_time on orders (team_id, placed_at)".to_owned(),
        analyze.to_owned(),
    ] {
        raw_sql(AssertSqlSafe(statement)).execute(pool).await?;
    }
    Ok(())
}

/// Prints one line of JSON for each query, with the seconds that each round took through Enact and
/// with the fastest hand-written SQL.
pub async fn time(actions: &Actions<Ledger>) -> Result<()> {
    for (name, question, by_hand) in questions()? {
        let mut seconds = vec![Vec::new(); by_hand.len() + 1];
        for _ in 0..=ROUNDS {
            let asked: Question<Ledger, Orders> = serde_json::from_value(question.clone())?;
            let (answer, took) = timed(actions.run(Caller::session(1).in_tenant(1), asked)).await;
            seconds[0].push(took.as_secs_f64());
            let answer = json!(answer?);
            let counts = answer["rows"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|row| row["orders"].as_i64());
            let counts = sorted(counts);
            for (sql, seconds) in by_hand.iter().zip(&mut seconds[1..]) {
                let (rows, took) =
                    timed(raw_sql(AssertSqlSafe(sql.clone())).fetch_all(actions.database().pool()))
                        .await;
                seconds.push(took.as_secs_f64());
                if counts.is_empty() || sorted(rows?.iter().map(|row| row.get("orders"))) != counts
                {
                    return Err(Error::other(format!("Enact and this count differently: {sql}")));
                }
            }
        }
        // The first round warms the caches.
        let total = |seconds: &[f64]| seconds.iter().sum::<f64>();
        let best =
            seconds[1..].iter().map(|it| &it[1..]).min_by(|a, b| total(a).total_cmp(&total(b)));
        println!(
            "{}",
            json!({ "question": name, "asked": question, "enact": seconds[0][1..], "by_hand": best })
        );
    }
    Ok(())
}

fn questions() -> Result<[(&'static str, Value, Vec<String>); 4]> {
    const FIGURES: &str = "count(*) as orders, sum(cents) as cents";
    let months =
        (0..=12).map(|month| Ok(literal(midnight(2025 + month / 12, month as u32 % 12 + 1, 1)?)));
    let months: Vec<String> = months.collect::<Result<_>>()?;
    let within = |from: &str, to: &str| {
        format!("from orders where team_id = 1 and placed_at >= {from} and placed_at < {to}")
    };
    let year = within(&months[0], &months[12]);
    let by_month = |key: &str| {
        let group_by = if key.is_empty() { "" } else { "group by status" };
        let each = months.array_windows().map(|[from, to]| {
            format!("select {from} as m{key}, {FIGURES} {} {group_by}", within(from, to))
        });
        let cases: String = months[1..]
            .iter()
            .zip(0..)
            .map(|(end, place)| format!("when placed_at < {end} then {place} "))
            .collect();
        let mut forms = vec![
            each.collect::<Vec<_>>().join(" union all "),
            format!("select case {cases} end as m{key}, {FIGURES} {year} group by m{key}"),
        ];
        if Engine::NAME == "PostgreSQL" {
            let month = "date_trunc('month', placed_at, 'America/New_York')";
            forms.push(format!("select {month} as m{key}, {FIGURES} {year} group by m{key}"));
            forms.push(format!("set local jit = off; {}", forms[0]));
        }
        forms
    };
    let (june, both) = (&months[5], within(&months[4], &months[6]));
    let compared = format!(
        "count(case when placed_at >= {june} then 1 end) as orders, count(case when placed_at < {june} then 1 end) as orders_before,
         sum(case when placed_at >= {june} then cents end) as cents, sum(case when placed_at < {june} then cents end) as cents_before"
    );
    let top = "order by cents desc, name limit 10";
    let products = vec![
        format!("select name, totals.* from (select product_id, {compared} {both} group by product_id) as totals
                 left join products on id = product_id and team_id = 1 {top}"),
        format!("select * from (select name, {compared} from (select * {both}) as o
                 left join products on id = product_id and products.team_id = 1 group by name) as totals {top}"),
    ];
    let week = within(&literal(midnight(2025, 6, 2)?), &literal(midnight(2025, 6, 9)?));
    let ask = |since: &str, until: &str, mut question: Value| {
        question["measures"] = json!(["revenue", "orders"]);
        (question["since"], question["until"]) = (since.into(), until.into());
        question
    };
    Ok([
        (
            "A year by month",
            ask("2025-01-01", "2025-12-31", json!({ "grain": "month" })),
            by_month(""),
        ),
        (
            "A year by month and status",
            ask("2025-01-01", "2025-12-31", json!({ "grain": "month", "by": ["status"] })),
            by_month(", status"),
        ),
        (
            "A month's top products, compared",
            ask(
                "2025-06-01",
                "2025-06-30",
                json!({ "by": ["product"], "compare": true, "limit": 10 }),
            ),
            products,
        ),
        (
            "A week by status",
            ask("2025-06-02", "2025-06-08", json!({ "by": ["status"] })),
            vec![format!("select status, {FIGURES} {week} group by status")],
        ),
    ])
}

fn midnight(year: i32, month: u32, day: u32) -> Result<DateTime<Utc>> {
    let midnight =
        NaiveDate::from_ymd_opt(year, month, day).and_then(|day| day.and_hms_opt(0, 0, 0));
    let midnight = midnight.and_then(|midnight| New_York.from_local_datetime(&midnight).single());
    Ok(midnight.ok_or_else(|| Error::other("there is no such midnight"))?.to_utc())
}

fn literal(at: DateTime<Utc>) -> String {
    at.format(if Engine::NAME == "SQLite" { "'%FT%T'" } else { "'%F %T'" }).to_string()
}

fn sorted(counts: impl Iterator<Item = i64>) -> Vec<i64> {
    let mut counts: Vec<_> = counts.collect();
    counts.sort_unstable();
    counts
}

async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let started = Instant::now();
    (work.await, started.elapsed())
}
