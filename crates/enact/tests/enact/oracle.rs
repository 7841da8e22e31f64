//! A reference implementation for datasets. It generates random sales and random queries, and
//! computes the expected results by counting.
//!
//! It shares no code with Enact: time zones come from a different library, and date arithmetic
//! steps through the calendar one day at a time.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Datelike, NaiveDate, TimeDelta, TimeZone, Utc, Weekday};
use chrono_tz::Tz;
use fastrand::Rng;
use serde_json::{Map, Value, json};

/// The current time in these tests. It is 2012 in some zones, and still 2011 in others.
pub const NOW: &str = "2012-01-01T02:00:00Z";

/// Time zones that include half-hour offsets, a half-hour clock change, clock changes at midnight
/// and just after it, and a skipped day.
pub const ZONES: [&str; 9] = [
    "UTC",
    "America/New_York",
    "Asia/Kolkata",
    "Asia/Kathmandu",
    "Australia/Lord_Howe",
    "America/St_Johns",
    "America/Sao_Paulo",
    "America/Havana",
    "Pacific/Apia",
];

/// The days on which those zones change their clocks, and the ends of years and months.
const EVENTFUL: [&str; 12] = [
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

const REGIONS: [&str; 8] =
    ["north", "North", "NORTH", "nörth", "north ", "Zürich", "東京", "it's 😀"];
const STATUSES: [&str; 3] = ["open", "won", "lost"];
const DIMENSIONS: [&str; 5] = ["region", "status", "paid", "project", "owner"];
const RATIOS: [&str; 2] = ["win_rate", "odd"];
const MEASURES: [&str; 12] = [
    "sales",
    "won",
    "regions",
    "units",
    "avg_units",
    "least",
    "dearest",
    "revenue",
    "settled",
    "avg_price",
    "win_rate",
    "odd",
];

pub struct Sale {
    pub team: i64,
    pub sold_at: Option<DateTime<Utc>>,
    pub due: Option<NaiveDate>,
    pub region: Option<&'static str>,
    pub status: Option<&'static str>,
    pub paid: Option<bool>,
    pub project: Option<i64>,
    pub units: Option<i64>,
    pub cents: Option<i64>,
    pub deleted: bool,
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn some<T: Copy>(rng: &mut Rng, items: &[T], count: usize) -> Vec<T> {
    let mut items = items.to_vec();
    rng.shuffle(&mut items);
    items[..count.min(items.len())].to_vec()
}

fn any_day(rng: &mut Rng) -> NaiveDate {
    let eventful: NaiveDate = pick(rng, &EVENTFUL).parse().unwrap();
    eventful + TimeDelta::days(if rng.bool() { rng.i64(-1..=1) } else { rng.i64(-70..=20) })
}

pub fn sales(rng: &mut Rng, count: usize) -> Vec<Sale> {
    let sale = |_| {
        let midnight = any_day(rng).and_hms_opt(0, 0, 0).unwrap();
        let zone: Tz = pick(rng, &ZONES).parse().unwrap();
        let midnight = zone
            .from_local_datetime(&midnight)
            .earliest()
            .map_or(midnight.and_utc(), |it| it.to_utc());
        let anywhen = rng.i64(0..86_400_000);
        let after =
            pick(rng, &[-1, 0, 0, 30_000, 1_800_000, -1_800_000, 3_600_000, anywhen, anywhen]);
        let mut known = || rng.u8(..8) > 0;
        let known: [bool; 8] = std::array::from_fn(|_| known());
        Sale {
            team: pick(rng, &[1, 1, 1, 1, 2, 3]),
            sold_at: known[0].then_some(midnight + TimeDelta::milliseconds(after)),
            due: known[1].then(|| any_day(rng)),
            region: known[2].then(|| pick(rng, &REGIONS)),
            status: known[3].then(|| pick(rng, &STATUSES)),
            paid: known[4].then(|| rng.bool()),
            project: known[5].then(|| pick(rng, &[10, 11, 12, 13, 14, 15, 30, 99])),
            units: known[6].then(|| rng.i64(-2..6)),
            cents: known[7].then(|| {
                if rng.bool() { pick(rng, &[10, 20, 30, 0, -10]) } else { rng.i64(-500..99_999) }
            }),
            deleted: rng.u8(..10) == 0,
        }
    };
    (0..count).map(sale).collect()
}

pub fn question(rng: &mut Rng) -> Value {
    let (measures, by, filters) =
        (rng.usize(1..=5), rng.usize(..=2), pick(rng, &[0, 0, 1, 1, 2, 3]));
    let (measures, by) = (some(rng, &MEASURES, measures), some(rng, &DIMENSIONS, by));
    let filters = some(rng, &DIMENSIONS, filters).into_iter().map(|dimension| {
        let values: &[&str] = match dimension {
            "region" => &REGIONS,
            "status" => &STATUSES,
            "paid" => &["true", "false"],
            "project" => &["site", "Site", "app", "old", "shop"],
            _ => &["1", "2", "01"],
        };
        let count = rng.usize(1..=3);
        json!({ "dimension": dimension, "values": some(rng, values, count), "exclude": rng.bool() })
    });
    let filters: Vec<_> = filters.collect();
    let mut question =
        json!({ "measures": measures, "by": by, "filters": filters, "compare": rng.bool() });
    if rng.u8(..3) > 0 {
        question["grain"] = pick(rng, &["day", "day", "week", "month", "quarter", "year"]).into();
    }
    let mut days = [any_day(rng), any_day(rng)];
    days.sort();
    let [since, until] = match rng.u8(..5) {
        0 => [
            pick(rng, &["-1d", "-3d", "-45d", "-1w", "-9w", "-1m", "-3m", "-2q", "-1y"]).to_owned(),
            "today".to_owned(),
        ],
        1 => [days[0].with_day(1).unwrap(), last_of_the_month(days[1])].map(|day| day.to_string()),
        2 => [days[0], days[0] + TimeDelta::days(rng.i64(0..4))].map(|day| day.to_string()),
        _ => [days[0].max(days[1] - TimeDelta::days(499)), days[1]].map(|day| day.to_string()),
    };
    (question["since"], question["until"]) = (since.into(), until.into());
    if rng.bool() {
        let keys = keys(&question);
        question["sort"] = keys[rng.usize(..keys.len())].as_str().into();
    }
    if rng.bool() {
        question["ascending"] = rng.bool().into();
    }
    if rng.bool() {
        question["limit"] = rng.u8(1..12).into();
    }
    question
}

fn words<'a>(question: &'a Value, key: &str) -> Vec<&'a str> {
    question[key].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect()
}

fn keys(question: &Value) -> Vec<String> {
    let mut keys: Vec<String> =
        question.get("grain").map(|_| "sold".to_owned()).into_iter().collect();
    keys.extend(words(question, "by").into_iter().map(str::to_owned));
    for name in words(question, "measures") {
        keys.push(name.to_owned());
        if question["compare"] == true && !RATIOS.contains(&name) {
            keys.extend([format!("{name}_previous"), format!("{name}_change")]);
        }
    }
    keys
}

fn last_of_the_month(day: NaiveDate) -> NaiveDate {
    day.iter_days().take_while(|later| later.month() == day.month()).last().unwrap()
}

fn start_of(unit: &str, day: NaiveDate) -> NaiveDate {
    let starts = |day: &NaiveDate| match unit.as_bytes()[0] {
        b'd' => true,
        b'w' => day.weekday() == Weekday::Mon,
        b'm' => day.day() == 1,
        b'q' => day.day() == 1 && [1, 4, 7, 10].contains(&day.month()),
        _ => day.ordinal() == 1,
    };
    std::iter::successors(Some(day), NaiveDate::pred_opt).find(starts).unwrap()
}

fn starts(unit: &str, first: NaiveDate, last: NaiveDate) -> Vec<NaiveDate> {
    let later = first.iter_days().skip(1).take_while(|day| *day <= last);
    [start_of(unit, first)]
        .into_iter()
        .chain(later.filter(|day| start_of(unit, *day) == *day))
        .collect()
}

fn earlier(day: NaiveDate, unit: &str, count: usize, keep_the_end: bool) -> NaiveDate {
    let months = match unit {
        "day" => return day - TimeDelta::days(count as i64),
        "week" => return day - TimeDelta::weeks(count as i64),
        "month" => count,
        "quarter" => count * 3,
        _ => count * 12,
    };
    let end = (0..months).fold(day, |day, _| day.with_day(1).unwrap().pred_opt().unwrap());
    if keep_the_end && day == last_of_the_month(day) {
        end
    } else {
        end.with_day(day.day()).unwrap_or(end)
    }
}

fn value_of(sale: &Sale, dimension: &str) -> Option<String> {
    // Project 12 is deleted, 15 has no name or owner, 30 is another team's, and 99 does not exist.
    let text = match (dimension, sale.project) {
        ("region", _) => sale.region?,
        ("status", _) => sale.status?,
        ("paid", _) => return Some(sale.paid?.to_string()),
        ("project", Some(10 | 14)) => "site",
        ("project", Some(11)) => "app",
        ("project", Some(13)) => "Site",
        ("owner", Some(10 | 13 | 30)) => "1",
        ("owner", Some(11 | 14)) => "2",
        _ => return None,
    };
    Some(text.to_owned())
}

/// Computes a measure, and returns it as a dividend and a divisor.
fn measure(name: &str, sales: &[&Sale]) -> Option<(i64, i64)> {
    let units: Vec<i64> = sales.iter().filter_map(|sale| sale.units).collect();
    let cents: Vec<i64> = sales.iter().filter_map(|sale| sale.cents).collect();
    let won = sales.iter().filter(|sale| sale.status == Some("won")).count() as i64;
    let settled = sales.iter().filter_map(|it| {
        it.units.filter(|units| (it.paid == Some(true) || *units < 0) && *units != 3)
    });
    let (over, under) = match name {
        "sales" => (sales.len() as i64, 1),
        "won" => (won, 1),
        "regions" => {
            (sales.iter().filter_map(|sale| sale.region).collect::<BTreeSet<_>>().len() as i64, 1)
        }
        "units" => (units.iter().sum(), 1),
        "avg_units" => (units.iter().sum(), units.len() as i64),
        "least" => (*units.iter().min()?, 1),
        "dearest" => (*cents.iter().max()?, 100),
        "revenue" => (cents.iter().sum(), 100),
        "settled" => (settled.sum(), 100),
        "avg_price" => (cents.iter().sum(), 100 * cents.len() as i64),
        "win_rate" => (won, sales.len() as i64),
        _ => (cents.iter().sum::<i64>() * units.len() as i64, 100 * units.iter().sum::<i64>()),
    };
    (under != 0).then_some((over, under))
}

/// Returns the value that the column `key` shows, and the number by which that value sorts.
fn figure(key: &str, now: &[&Sale], before: &[&Sale]) -> Option<(f64, f64)> {
    let (name, (over, under)) = match (key.strip_suffix("_previous"), key.strip_suffix("_change")) {
        (Some(name), _) => (name, measure(name, before)?),
        (_, Some(name)) => {
            let (now, before) =
                (measure(name, now)?, measure(name, before).filter(|it| it.0 != 0)?);
            (key, (now.0 * before.1 - before.0 * now.1, before.0.abs() * now.1))
        }
        _ => (key, measure(key, now)?),
    };
    let exact = over as f64 / under as f64;
    let in_cents = || ((over * 100) as f64 / under as f64).round() / 100.0;
    Some((if name == "avg_price" { in_cents() } else { exact }, exact))
}

fn nulls_last<T: PartialOrd>(a: &Option<T>, b: &Option<T>, ascending: bool) -> Ordering {
    match (a, b) {
        (Some(a), Some(b)) if ascending => a.partial_cmp(b).unwrap(),
        (Some(a), Some(b)) => b.partial_cmp(a).unwrap(),
        (None, None) => Ordering::Equal,
        (None, _) => Ordering::Greater,
        (_, None) => Ordering::Less,
    }
}

fn by_groups(a: &[Option<String>], b: &[Option<String>]) -> Ordering {
    a.iter()
        .zip(b)
        .map(|(a, b)| nulls_last(a, b, true))
        .find(|it| it.is_ne())
        .unwrap_or(Ordering::Equal)
}

/// Returns the expected rows for team 1, and whether the result is truncated. Returns `None` if the
/// query has too many time buckets.
pub fn answer(
    sales: &[Sale],
    question: &Value,
    zone: Tz,
    by_due_date: bool,
) -> Option<(Vec<Value>, bool)> {
    let today = NOW.parse::<DateTime<Utc>>().unwrap().with_timezone(&zone).date_naive();
    let since = question["since"].as_str().unwrap();
    let first = since.parse().unwrap_or_else(|_| {
        let (count, unit) = since[1..].split_at(since.len() - 2);
        (1..count.parse().unwrap())
            .fold(start_of(unit, today), |day, _: u8| start_of(unit, day.pred_opt().unwrap()))
    });
    let last = question["until"].as_str().unwrap().parse().unwrap_or(today);
    let grain = question["grain"].as_str();
    let mut periods = vec![(first, last)];
    if question["compare"] == true {
        let whole_months = first.day() == 1 && last == last_of_the_month(last);
        let unit = grain.unwrap_or(if whole_months { "month" } else { "day" });
        let count = starts(unit, first, last).len();
        periods.push((earlier(first, unit, count, false), earlier(last, unit, count, true)));
    }
    let buckets = |(first, last): (NaiveDate, NaiveDate)| {
        grain.map_or(vec![first], |grain| starts(grain, first, last))
    };
    let days = buckets(periods[0]);
    if days.len() > 500 {
        return None;
    }

    let by = words(question, "by");
    let empty = vec![[Vec::new(), Vec::new()]; days.len()];
    let mut series = BTreeMap::<Vec<Option<String>>, Vec<[Vec<&Sale>; 2]>>::new();
    if by.is_empty() {
        series.insert(Vec::new(), empty.clone());
    }
    let passes = |sale: &Sale, filter: &Value| {
        let value = value_of(sale, filter["dimension"].as_str().unwrap());
        value.is_some_and(|value| words(filter, "values").contains(&&*value))
            != (filter["exclude"] == true)
    };
    for (which, period) in periods.iter().enumerate() {
        let buckets = buckets(*period);
        for sale in sales.iter().filter(|sale| sale.team == 1 && !sale.deleted) {
            let day = if by_due_date {
                sale.due
            } else {
                sale.sold_at.map(|at| at.with_timezone(&zone).date_naive())
            };
            let Some(day) = day.filter(|day| (period.0..=period.1).contains(day)) else { continue };
            if question["filters"].as_array().unwrap().iter().all(|filter| passes(sale, filter)) {
                let groups = by.iter().map(|dimension| value_of(sale, dimension)).collect();
                let bucket = buckets.iter().rposition(|start| *start <= day).unwrap();
                series.entry(groups).or_insert_with(|| empty.clone())[bucket][which].push(sale);
            }
        }
    }

    let first_measure = words(question, "measures")[0];
    let size = |buckets: &[[Vec<&Sale>; 2]]| {
        let adds_up = ["won", "units", "revenue", "settled"].contains(&first_measure);
        let all: Vec<&Sale> = buckets.iter().flat_map(|[now, _]| now.clone()).collect();
        measure(if adds_up { first_measure } else { "sales" }, &all)
    };
    let mut series: Vec<_> = series.iter().collect();
    let mut truncated = false;
    if grain.is_some() {
        series.sort_by(|a, b| size(b.1).cmp(&size(a.1)).then(by_groups(a.0, b.0)));
        truncated = series.len() * days.len() > 500;
        series.truncate(500 / days.len());
    }
    let sort =
        question["sort"].as_str().unwrap_or(if grain.is_some() { "sold" } else { first_measure });
    let ascending = question["ascending"].as_bool().unwrap_or(sort == "sold" || by.contains(&sort));
    let each = series.iter().flat_map(|(groups, buckets)| {
        days.iter().zip(*buckets).map(|(day, it)| (*day, *groups, it))
    });
    let mut rows: Vec<_> = each.collect();
    rows.sort_by(|a, b| {
        let rank = |[now, before]: &[Vec<&Sale>; 2]| figure(sort, now, before).map(|it| it.1);
        let chosen = match by.iter().position(|name| *name == sort) {
            Some(place) => nulls_last(&a.1[place], &b.1[place], ascending),
            None if sort == "sold" => nulls_last(&Some(a.0), &Some(b.0), ascending),
            None => nulls_last(&rank(a.2), &rank(b.2), ascending),
        };
        chosen.then(a.0.cmp(&b.0)).then(by_groups(a.1, b.1))
    });
    if grain.is_none() {
        let limit = question["limit"].as_u64().unwrap_or(50) as usize;
        truncated = rows.len() > limit;
        rows.truncate(limit);
    }
    let keys = keys(question);
    let rows = rows.into_iter().map(|(day, groups, [now, before])| {
        let cell = |key: &str| match by.iter().position(|name| *name == key) {
            Some(place) if key == "paid" => json!(groups[place].as_ref().map(|it| it == "true")),
            Some(place) => json!(groups[place]),
            None if key == "sold" => json!(day),
            None => json!(figure(key, now, before).map(|it| it.0)),
        };
        keys.iter().map(|key| (key.clone(), cell(key))).collect::<Map<_, _>>().into()
    });
    Some((rows.collect(), truncated))
}

/// Converts every number in the rows to a float, so that `2` and `2.00` compare as equal.
pub fn with_floats(rows: &Value) -> Vec<Value> {
    let float = |(key, cell): (&String, &Value)| {
        (key.clone(), cell.as_f64().map_or(cell.clone(), Value::from))
    };
    let row =
        |row: &Value| row.as_object().unwrap().iter().map(float).collect::<Map<_, _>>().into();
    rows.as_array().unwrap().iter().map(row).collect()
}
