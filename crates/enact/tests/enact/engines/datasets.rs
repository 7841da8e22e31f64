//! Tests, case by case, what datasets guarantee on every database engine.

use std::time::Duration;

use enact::dataset::{Dimension, Measure, Outline, Question};
use enact::prelude::*;
use enact::sea_query::{Expr, ExprTrait};
use enact::{CallErrorKind, Caller, Limits};
use serde_json::{Value, json};
use sqlx::Row;

use super::Engine;
use super::desk::*;
use super::sales::*;
use crate::{action, open_dataset};

/// Returns the days that have at least one sale, with the number of sales on each.
async fn busy_days(desk: &Running, since: &str, until: &str) -> Value {
    let question = json!({ "measures": ["sales"], "grain": "day", "since": since, "until": until });
    let days = cells(&ask(desk, question).await.unwrap());
    days.as_array().unwrap().iter().filter(|day| day[1] != 0).cloned().collect()
}

#[tokio::test]
async fn a_row_falls_on_the_day_that_it_was_in_the_zone_at_its_own_moment() {
    let desk = open_shop().await;
    desk.execute(
        "insert into sales (sold_at) values ('2026-01-15 04:30:00'), ('2026-07-15 04:30:00')",
    )
    .await;
    count_days_in(&desk, "America/New_York");
    assert_eq!(
        busy_days(&desk, "2026-01-01", "today").await,
        json!([["2026-01-14", 1], ["2026-07-15", 1]])
    );

    desk.execute("delete from sales; insert into sales (sold_at) values ('2026-01-15 18:45:00')")
        .await;
    count_days_in(&desk, "Asia/Kolkata");
    assert_eq!(busy_days(&desk, "2026-01-01", "today").await, json!([["2026-01-16", 1]]));
}

#[tokio::test]
async fn a_day_that_starts_twice_or_never_is_counted_as_the_clocks_showed_it() {
    let desk = open_shop().await;
    // At a minute past midnight, clocks in St. John's went back to 23:01.
    desk.execute(
        "insert into sales (sold_at) values ('2010-11-07 02:29:59'), ('2010-11-07 02:30:30'),
            ('2010-11-07 02:31:00'), ('2010-11-07 03:29:59'), ('2010-11-07 03:30:00'),
            ('2011-12-30 09:59:59'), ('2011-12-30 10:00:00')",
    )
    .await;
    count_days_in(&desk, "America/St_Johns");
    assert_eq!(
        busy_days(&desk, "2010-11-06", "2010-11-07").await,
        json!([["2010-11-06", 3], ["2010-11-07", 2]])
    );
    assert_eq!(busy_days(&desk, "2010-11-07", "2010-11-07").await, json!([["2010-11-07", 2]]));

    count_days_in(&desk, "Pacific/Apia");
    assert_eq!(
        busy_days(&desk, "2011-12-29", "2011-12-31").await,
        json!([["2011-12-29", 1], ["2011-12-31", 1]])
    );
    assert_eq!(busy_days(&desk, "2011-12-30", "2011-12-30").await, json!([]));
}

#[tokio::test]
async fn the_largest_queries_within_the_limits_succeed() {
    let desk = open_shop().await;
    desk.execute("insert into sales (sold_at) values ('2026-08-20 11:00:00')").await;
    count_days_in(&desk, "America/New_York");
    for (grain, since, until, rows) in [
        (json!("day"), "-500d", "today", 500),
        (json!("year"), "1900-01-01", "2399-12-31", 500),
        (Value::Null, "1900-01-01", "2999-12-31", 1),
    ] {
        let question = json!({ "measures": ["sales"], "grain": grain, "since": since, "until": until, "compare": true });
        let table = ask(&desk, question).await.unwrap();
        let counts: Vec<_> = table["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["sales"].as_i64().unwrap())
            .collect();
        assert_eq!((counts.len(), counts.iter().sum::<i64>()), (rows, 1));
    }
}

#[tokio::test]
async fn the_engines_other_type_of_timestamp_is_read_as_utc_too() {
    let desk = open_shop().await;
    desk.execute(match ENGINE {
        "SQLite" => {
            "alter table sales rename sold_at to text; alter table sales add sold_at datetime"
        }
        "MySQL" => "alter table sales modify sold_at timestamp null",
        _ => "alter table sales alter sold_at type timestamp",
    })
    .await;
    desk.execute("insert into sales (sold_at) values ('2026-01-15 04:30:00')").await;
    count_days_in(&desk, "America/New_York");
    assert_eq!(busy_days(&desk, "2026-01-01", "today").await, json!([["2026-01-14", 1]]));
    let ever = json!({ "measures": ["sales"], "since": "1900-01-01", "until": "2999-12-31" });
    assert_eq!(cells(&ask(&desk, ever).await.unwrap()), json!([[1]]));
}

#[tokio::test]
async fn money_keeps_every_cent_where_a_float_would_not() {
    let desk = open_shop().await;
    let rows = ["('2026-08-20 11:00:00', 9999999999999.99)"; 11].join(", ");
    desk.execute(&format!(
        "insert into sales (sold_at, price) values {rows}, ('2026-08-20 11:00:00', 0.12)"
    ))
    .await;
    let printed =
        desk.shell("run sales --as 1 --tenant acme --json measures=revenue,avg_price").await.stdout;
    assert!(
        printed.contains(r#"{"revenue":110000000000000.01,"avg_price":9166666666666.67}"#),
        "{printed}"
    );
}

fn counting(source: Source, time: Dimension) -> Outline<Desk> {
    Outline::new("Rows.", source).dimension(time).measure(Measure::count("rows"))
}

fn sold() -> Dimension {
    Dimension::instant("sold", "sold_at")
}

#[tokio::test]
async fn a_sum_with_a_fraction_that_was_not_declared_fails_and_names_the_fix() {
    open_dataset!(
        Whole,
        |it| it,
        counting(source(), sold()).measure(Measure::sum("total", "price"))
    );
    let desk = open_shop_with(|builder| builder.dataset::<Whole>()).await;
    desk.execute("insert into sales (sold_at, price) values ('2026-08-20 11:00:00', 1.5)").await;
    let question: Question<Desk, Whole> =
        serde_json::from_value(json!({ "measures": ["total"] })).unwrap();
    assert_cause(desk.run(question).await, "`price` holds more than whole numbers");
}

#[tokio::test]
async fn a_scope_only_narrows_unless_it_is_declared_to_cross_tenants() {
    open_dataset!(Mine, |it| it.account_level().expose_all(), {
        let own = |cx: &Cx<Desk>| {
            Ok(Expr::col("units").eq(cx.user()?.id).or(Expr::cust("units = 8 or units = 9")))
        };
        counting(source(), sold()).scope_across_tenants(own)
    });
    open_dataset!(
        Unscoped,
        |it| it.account_level().expose_all(),
        counting(source(), sold()).scope(|_| Ok(Expr::cust("units > 0")))
    );
    let desk = open_shop_with(|builder| builder.dataset::<Mine>().dataset::<Unscoped>()).await;
    desk.execute(
        "insert into sales (team_id, units, deleted) values (1, 1, 0), (1, 2, 0), (2, 1, 0), (3, 9, 0), (1, 9, 1);
         update sales set sold_at = '2026-08-20 11:00:00'",
    )
    .await;
    async fn rows<D: enact::dataset::Dataset<Desk>>(desk: &Running, caller: Caller<Desk>) -> Value {
        let question: Question<Desk, D> =
            serde_json::from_value(json!({ "measures": ["rows"] })).unwrap();
        json!(desk.actions().run(caller, question).await.unwrap())["rows"][0]["rows"].take()
    }
    assert_eq!(rows::<Mine>(&desk, editor()).await, 1);
    assert_eq!(rows::<Mine>(&desk, Caller::session(EDITOR)).await, 3);
    assert_eq!(rows::<Unscoped>(&desk, editor()).await, 2);
    assert_eq!(rows::<Unscoped>(&desk, Caller::session(EDITOR)).await, 0);
}

#[tokio::test]
async fn every_engine_rounds_a_half_up_and_tells_binary_keys_apart() {
    open_dataset!(Odd, |it| it.expose_all(), {
        let many = |_: &Cx<Desk>| Ok(Expr::col("yen").is_in(1..2000_i64));
        counting(Source::shared("odd"), sold())
            .scope(many)
            .measure(Measure::sum("total", "amount").money())
            .measure(Measure::sum("yen", "yen").currency("JPY").minor_units())
            .measure(Measure::count_distinct("buyers", "buyer"))
    });
    let desk = open_shop_with(|builder| builder.dataset::<Odd>()).await;
    let (bytes, [one, two]) = match ENGINE {
        "PostgreSQL" => ("bytea", [r"'\xfe'", r"'\xff'"]),
        _ => ("blob", ["x'fe'", "x'ff'"]),
    };
    desk.execute(&format!(
        "create table odd (sold_at timestamp null, amount decimal(10, 3), yen integer, buyer {bytes});
         insert into odd values ('2026-08-20 11:00:00', 1.005, 1000, {one}), ('2026-08-20 11:00:00', 0.285, 500, {two})"
    ))
    .await;
    let question =
        json!({ "measures": ["total", "yen", "buyers"], "grain": "day", "since": "-64d" });
    assert_eq!(
        cells(desk.http(EDITOR).call("odd", question).await.output())[63],
        json!(["2026-08-20", 1.3, 1500, 2])
    );
}

#[tokio::test]
async fn a_misspelt_column_in_a_condition_fails_the_call_and_lets_no_row_in() {
    open_dataset!(Misspelt, |it| it, counting(source().only(Expr::col("delted").ne("x")), sold()));
    let desk = open_shop_with(|builder| builder.dataset::<Misspelt>()).await;
    let question: Question<Desk, Misspelt> =
        serde_json::from_value(json!({ "measures": ["rows"] })).unwrap();
    assert_cause(desk.run(question).await, "delted");
}

#[tokio::test]
async fn the_time_and_the_tenant_can_come_from_a_related_row() {
    open_dataset!(Lines, |it| it.expose_all(), {
        let of_the_sale = sold().through("sale", source().keyed_by("units"));
        let team =
            Dimension::text("team", "slug").through("seller", Source::per_tenant("teams", "id"));
        counting(Source::per_tenant("sale_lines", "team_id"), of_the_sale).dimension(team)
    });
    let desk = open_shop_with(|builder| builder.dataset::<Lines>()).await;
    desk.execute(
        "insert into sales (units, team_id, sold_at) values
            (1, 1, '2026-07-31 23:59:59'), (2, 1, '2026-08-01 00:00:00'), (3, 2, '2026-08-01 00:00:00');
         create table sale_lines (team_id bigint, sale integer, seller bigint);
         insert into sale_lines values (1, 1, 1), (1, 1, 1), (1, 2, 2), (1, 3, 1), (1, null, 1), (2, 1, 1)",
    )
    .await;
    let question =
        json!({ "measures": ["rows"], "by": ["team"], "grain": "month", "since": "-2m" });
    assert_eq!(
        cells(desk.mcp(EDITOR).call("lines", question).await.output()),
        json!([
            ["2026-07-01", "acme", 2],
            ["2026-07-01", null, 0],
            ["2026-08-01", "acme", 0],
            ["2026-08-01", null, 1]
        ])
    );
}

#[tokio::test]
async fn a_filters_value_is_never_interpreted_as_sql() {
    let desk = open_shop().await;
    let texts = [r"\' or 1=1 -- ", "'); drop table sales; --", "$1 ? _ %", "/*! SELECT */"];
    for text in texts {
        let insert = action!(Write, |cx| {
            let insert =
                sql("insert into sales (sold_at, region) values ('2026-08-20 11:00:00', $1)");
            sqlx::query(insert).bind(text).execute(cx.db()).await?;
        });
        desk.run(insert).await.unwrap();
    }
    for text in texts {
        let filter = json!({ "dimension": "region", "values": [text] });
        let table =
            ask(&desk, json!({ "measures": ["sales"], "by": ["region"], "filters": [filter] }))
                .await;
        assert_eq!(cells(&table.unwrap()), json!([[text, 1]]));
    }
}

/// Returns a dataset definition over ten billion rows, so that a query of it never finishes.
fn endless() -> Outline<Desk> {
    counting(Source::shared("endless"), sold()).measure(Measure::sum("total", "n"))
}

open_dataset!(Endless, |it| it.expose_all(), endless());

async fn make_it_endless(desk: &Running) {
    let numbers: Vec<_> = (0..100).map(|n| format!("({n})")).collect();
    desk.execute(&format!(
        "create table hundred (n integer); insert into hundred values {};
         insert into sales (sold_at) values ('2026-08-20 11:00:00');
         create view endless as select sold_at, a.n + b.n + c.n + d.n + e.n as n
             from sales, hundred a, hundred b, hundred c, hundred d, hundred e",
        numbers.join(", ")
    ))
    .await;
}

/// Returns how many queries of the `endless` view the server is running. SQLite has no server, and
/// runs a query only while a caller waits for it.
async fn still_running(desk: &Running) -> i64 {
    let count = match ENGINE {
        "SQLite" => return 0,
        "MySQL" => {
            "select count(*) from information_schema.processlist
                    where db = database() and id <> connection_id() and info like '%endless%'"
        }
        _ => {
            "select count(*) from pg_stat_activity where datname = current_database()
              and pid <> pg_backend_pid() and state = 'active' and query like '%endless%'"
        }
    };
    sqlx::raw_sql(count).fetch_one(desk.pool()).await.unwrap().get(0)
}

#[tokio::test]
async fn a_slow_query_is_stopped_by_the_engine_and_refused_with_advice() {
    let limits = Limits::default().dataset_time(Duration::from_millis(700));
    let desk =
        open_shop_with(move |builder| builder.dataset::<Endless>().limits(limits.clone())).await;
    make_it_endless(&desk).await;
    let client = desk.mcp(EDITOR);
    let seen_running = async { while ENGINE != "SQLite" && still_running(&desk).await == 0 {} };
    let both = async {
        tokio::join!(client.call("endless", json!({ "measures": ["total"] })), seen_running)
    };
    let (reply, ()) = tokio::time::timeout(Duration::from_secs(60), both).await.unwrap();
    assert_eq!(
        (reply.outcome(), reply.error().code()),
        (Err(CallErrorKind::Refused), "dataset-timeout")
    );
    assert!(reply.model_reads().contains("Ask about a shorter period"), "{}", reply.model_reads());
    let stopped = async {
        while still_running(&desk).await > 0 {}
        // Closing waits for every connection, so it would hang if a query were still running.
        desk.actions().database().close().await;
    };
    tokio::time::timeout(Duration::from_secs(20), stopped).await.unwrap();
}

#[tokio::test]
async fn a_datasets_time_limit_is_gone_from_the_connection_afterwards() {
    let limits = Limits::default().dataset_time(Duration::from_millis(50));
    let desk =
        open_shop_with(move |builder| builder.dataset::<Endless>().limits(limits.clone())).await;
    make_it_endless(&desk).await;
    let write = action!(Write, |cx| {
        note(cx, "before").await?;
        let question: Question<Desk, Endless> =
            serde_json::from_value(json!({ "measures": ["total"] }))?;
        assert_eq!(cx.run(question).await.unwrap_err().code(), "dataset-timeout");
        let slow = match ENGINE {
            "SQLite" => "select sum(a.n + b.n + c.n) from hundred a, hundred b, hundred c",
            "MySQL" => "select sleep(0.2)",
            _ => "select pg_sleep(0.2)",
        };
        raw(cx, slow).await?;
        note(cx, "after").await?;
    });
    desk.run(write).await.unwrap();
    desk.assert_notes(["after", "before"]).await;
}

#[tokio::test]
async fn datasets_can_have_a_pool_of_their_own_which_no_other_call_uses() {
    let elsewhere = open_shop().await;
    elsewhere.execute("insert into sales (sold_at) values ('2026-08-20 11:00:00'); insert into notes values (1, 'far')").await;
    let pool: sqlx::Pool<Engine> = elsewhere.pool().clone();
    let desk = start_on(move |it| it.datasets_from(pool.clone()), |it| it.dataset::<Sales>()).await;
    make_the_table(&desk).await;
    assert_eq!(cells(&ask(&desk, json!({ "measures": ["sales"] })).await.unwrap()), json!([[1]]));
    assert!(desk.run(ListNotes).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_dataset_can_allow_more_rows_or_fewer() {
    fn by_day() -> enact::dataset::Outline<Desk> {
        outline(enact::dataset::Dimension::date("sold", "due"))
    }
    crate::open_dataset!(Long, |it| it.expose_all(), by_day().max_rows(5_000));
    crate::open_dataset!(Short, |it| it.expose_all(), by_day().max_rows(7));
    let desk = open_shop_with(|builder| builder.dataset::<Long>().dataset::<Short>()).await;
    let client = desk.http(EDITOR);
    let days = json!({ "measures": ["sales"], "grain": "day", "since": "-4999d", "compare": true });
    let answer = client.call("long", days.clone()).await;
    assert!(answer.output()["rows"].as_array().unwrap().len() >= 4_999);
    assert!(client.call("short", days).await.model_reads().contains("a table holds 7"));
    assert_eq!(client.schema("short")["properties"]["limit"]["maximum"], 7);
}
