//! Tests, case by case, what percentiles, drill-downs and a dataset's optional capabilities guarantee
//! on every database engine.

use enact::CallErrorKind;
use serde_json::{Value, json};

use super::desk::*;
use super::sales::cells;
use super::tickets::*;
use crate::open_dataset;

fn filter(dimension: &str, values: Value) -> Value {
    json!({ "dimension": dimension, "values": values })
}

#[tokio::test]
async fn a_percentile_interpolates_linearly_and_ignores_nulls() {
    let desk = open_support().await;
    let question = json!({ "measures": ["p0", "median", "p90", "p100"] });
    assert_eq!(cells(&answer(&desk, question.clone()).await), json!([[null, null, null, null]]));

    desk.execute(
        "insert into tickets (id, points) values (1, 10), (2, 1), (3, null), (4, 4), (5, 2)",
    )
    .await;
    assert_eq!(cells(&answer(&desk, question).await), json!([[1, 3, 8.2, 10]]));
}

#[tokio::test]
async fn the_time_between_two_columns_drops_each_fraction_of_a_second_on_every_engine() {
    let desk = open_support().await;
    desk.execute(
        "insert into tickets (id, customer, opened_at, closed_at) values
            (1, 'almost', '2026-08-20 11:00:00', '2026-08-20 11:00:59.999999'),
            (2, 'barely', '2026-08-20 11:00:00.999999', '2026-08-20 11:00:01'),
            (3, 'early', '1969-12-31 23:59:58.5', '1970-01-01 00:00:01.5'),
            (4, 'open', '2026-08-20 11:00:00', null),
            (5, 'reversed', '2026-08-20 11:00:00', '2026-08-19 11:00:00')",
    )
    .await;

    let question = json!({ "measures": ["typical_wait"], "by": ["customer"], "sort": "customer", "since": "all" });
    let table = answer(&desk, question).await;

    assert_eq!(table["columns"][1]["type"], "duration");
    assert_eq!(
        cells(&table),
        json!([["almost", 59], ["barely", 1], ["early", 3], ["open", null], ["reversed", -86400]])
    );
}

/// Inserts one ticket that the editor may count, and three with similar values that they may not.
async fn insert_tickets_in_and_out_of_scope(desk: &Running) {
    desk.execute(
        "insert into projects values (16, 1, 'secret site', 2, 0);
         insert into tickets (id, team_id, owner_id, customer, project_id, points) values
            (1, 1, 1, 'Acme Ltd', 10, 1),
            (2, 2, 1, 'Acme of another team', 10, 100),
            (3, 1, 2, 'Acme of another user', 16, 100),
            (4, 1, 1, null, 30, 3)",
    )
    .await;
}

#[tokio::test]
async fn a_drill_down_its_export_and_the_totals_have_only_rows_in_the_callers_scope() {
    let desk = open_support().await;
    insert_tickets_in_and_out_of_scope(&desk).await;

    // Project 30 belongs to another team, so its name is not shown.
    let everything = json!({ "measures": ["tickets"], "drill_down": true });
    let listed = answer(&desk, everything.clone()).await;
    assert_eq!(cells(&listed), json!([["4", null, null], ["1", "Acme Ltd", "site"]]));

    let export =
        csv_request(&desk, "/teams/acme/actions/tickets", everything).to(&desk.router).await;
    let lines: Vec<_> = export.text.lines().skip(1).collect();
    assert_eq!(lines, [r#""4","","""#, r#""1","Acme Ltd","site""#]);

    let cell = json!({ "row": ["Acme of another team"] });
    let question = json!({ "measures": ["tickets"], "by": ["customer"], "drill_down": cell });
    assert_eq!(cells(&answer(&desk, question).await), json!([]));

    let question = json!({
        "measures": ["tickets", "median"], "by": ["customer"], "limit": 1, "other": true, "totals": true,
    });
    let table = answer(&desk, question).await;
    assert_eq!(table["other"], json!([{ "customer": null, "tickets": 1, "median": 3 }]));
    assert_eq!(table["totals"], json!({ "customer": null, "tickets": 2, "median": 2 }));
}

#[tokio::test]
async fn a_filter_that_matches_nothing_says_so_and_suggests_only_values_in_scope() {
    let desk = open_support().await;
    insert_tickets_in_and_out_of_scope(&desk).await;

    let filters = [
        filter("customer", json!(["acme", "Acme of another team", "acme"])),
        filter("project", json!(["SITE", "secret site"])),
    ];
    let question = json!({ "measures": ["tickets"], "filters": filters });
    let reply = desk.mcp(EDITOR).call("tickets", question).await;

    let unmatched = reply.output()["unmatched"].as_array().unwrap();
    let suggestions: Value =
        unmatched.iter().map(|it| json!([it["value"], it["similar"]])).collect();
    assert_eq!(
        suggestions,
        json!([
            ["acme", ["Acme Ltd"]],
            ["Acme of another team", []],
            ["SITE", ["site"]],
            ["secret site", []],
        ])
    );
    assert_eq!(
        unmatched[0]["message"],
        "No row has “acme” as its Customer. Similar values: “Acme Ltd”."
    );

    // The values come from users, so they are only in the data, after the app's own message.
    let (message, _data) = reply.model_reads().split_once("\n---\n").unwrap();
    assert!(message.contains("not a true zero") && !message.contains("Acme"), "{message}");
}

#[tokio::test]
async fn a_real_value_with_no_rows_in_the_period_is_a_true_zero() {
    let desk = open_support().await;
    desk.execute(
        "insert into tickets (id, customer, opened_at) values (1, 'Acme', '2020-01-01 00:00:00')",
    )
    .await;

    let question =
        json!({ "measures": ["tickets"], "filters": [filter("customer", json!(["Acme"]))] });
    let table = answer(&desk, question).await;

    assert_eq!(cells(&table), json!([[0]]));
    assert_eq!(table.get("unmatched"), None);
}

#[tokio::test]
async fn no_character_of_a_search_or_of_a_cell_is_a_wildcard_or_sql() {
    let desk = open_support().await;
    desk.execute("insert into tickets (id, customer) values (1, 'Acme'), (2, '100% [a-z]_*?.')")
        .await;

    for (text, count) in
        [("%", 1), ("[a-z]", 1), ("_*?.", 1), (".*", 0), ("' or 1=1 -- ", 0), ("\\", 0)]
    {
        let search = json!({ "dimension": "customer", "contains": text });
        let table = answer(&desk, json!({ "measures": ["tickets"], "filters": [search] })).await;
        assert_eq!(cells(&table), json!([[count]]), "{text}");

        let cell = json!({ "row": [text] });
        let question = json!({ "measures": ["tickets"], "by": ["customer"], "drill_down": cell });
        assert_eq!(cells(&answer(&desk, question).await), json!([]), "{text}");
    }
}

#[tokio::test]
async fn all_time_is_refused_with_the_cause_if_its_rows_cannot_be_split_by_the_grain() {
    let desk = open_support().await;
    let by_day = json!({ "measures": ["tickets"], "since": "all", "grain": "day" });
    assert_eq!(cells(&answer(&desk, by_day.clone()).await), json!([["2026-08-20", 0]]));

    for (id, opened_at, cause) in
        [(1, "2020-01-01", "too-many-buckets"), (2, "1800-01-01", "before 1900 or after 2999")]
    {
        desk.execute(&format!(
            "insert into tickets (id) values ({id}0);
             insert into tickets (id, opened_at) values ({id}, '{opened_at} 00:00:00')"
        ))
        .await;

        let reply = desk.mcp(EDITOR).call("tickets", by_day.clone()).await;
        assert_eq!(reply.outcome(), Err(CallErrorKind::Invalid));
        assert!(reply.model_reads().contains(cause), "{}", reply.model_reads());
    }

    let up_to_today = json!({ "measures": ["tickets"], "since": "all", "until": "today" });
    assert_eq!(cells(&answer(&desk, up_to_today).await), json!([[4]]));
}

#[tokio::test]
async fn the_largest_number_of_buckets_stays_within_the_engines_limit_on_parameters() {
    open_dataset!(Long, |it| it.expose_all(), outline().max_rows(5_000));
    let desk = open_support_with(Default::default(), |builder| builder.dataset::<Long>()).await;
    insert_tickets(&desk, 1).await;

    for (grain, since, buckets) in [("day", "-5000d", 5_000), ("hour", "-208d", 4_992)] {
        let question = json!({
            "measures": ["median", "so_far"], "grain": grain, "since": since, "compare": true, "totals": true,
        });
        let reply = desk.http(EDITOR).call("long", question).await;

        let rows = reply.output()["rows"].as_array().unwrap();
        assert_eq!((rows.len(), &rows[buckets - 1]["so_far"]), (buckets, &json!(1)));
    }
}

#[tokio::test]
async fn an_export_has_every_row_past_the_limit_and_a_query_with_a_limit_keeps_it() {
    let desk = open_support().await;
    insert_tickets(&desk, 1_500).await;
    let export = async |question| {
        csv_request(&desk, "/teams/acme/actions/tickets", question).to(&desk.router).await
    };

    let whole =
        export(json!({ "measures": ["tickets"], "by": ["customer"], "totals": true })).await;
    assert_eq!(whole.text.lines().count(), 1 + 1_500 + 1);
    assert_eq!(whole.text.lines().last(), Some(r#""Total","1500""#));
    assert_eq!(whole.header("content-length"), whole.text.len().to_string());
    assert_eq!(whole.header("x-truncated"), "");

    let first = export(json!({ "measures": ["tickets"], "by": ["customer"], "limit": 7 })).await;
    assert_eq!((first.text.lines().count(), first.header("x-truncated")), (1 + 7, "true"));
}

#[tokio::test]
async fn an_export_past_the_size_limit_is_refused_and_none_of_it_is_sent() {
    let limits = enact::Limits::default().dataset_export_bytes(10_000);
    let desk = open_support_with(limits, |builder| builder).await;
    insert_tickets(&desk, 1_500).await;
    let export = async |question| {
        csv_request(&desk, "/teams/acme/actions/tickets", question).to(&desk.router).await
    };

    let refused = export(json!({ "measures": ["tickets"], "drill_down": true })).await;
    assert_eq!(refused.code().1, "enact-export-too-large");

    // The abandoned statement has left its connection fit for the next call.
    assert_eq!(
        export(json!({ "measures": ["tickets"] })).await.text.lines().last(),
        Some(r#""1500""#)
    );
}

#[tokio::test]
async fn the_rows_behind_a_median_are_those_that_have_a_value() {
    let desk = open_support().await;
    desk.execute(
        "insert into tickets (id, closed_at) values (1, '2026-08-20 11:30:00'), (2, null)",
    )
    .await;

    // PostgreSQL can also say that a ticket never closes.
    if super::sales::ENGINE == "PostgreSQL" {
        desk.execute("insert into tickets (id, closed_at) values (3, 'infinity')").await;
    }

    let question =
        json!({ "measures": ["typical_wait"], "drill_down": { "column": "typical_wait" } });
    assert_eq!(cells(&answer(&desk, question).await), json!([["1", null, null]]));
}

#[tokio::test]
async fn a_median_of_large_numbers_is_exact_or_fails() {
    let desk = open_support().await;
    let median_of = async |low: i64, high: i64| {
        desk.execute(&format!(
            "delete from tickets; insert into tickets (id, points) values (1, {low}), (2, {high})"
        ))
        .await;
        desk.http(EDITOR).call("tickets", json!({ "measures": ["median"] })).await
    };

    let reply = median_of(99_999_999_999_998, 99_999_999_999_999).await;
    assert_eq!(cells(reply.output()), json!([[99_999_999_999_998.5]]));

    // As floats, these two would cancel each other out.
    let reply = median_of(-100_000_000_000_000_000, 100_000_000_000_000_001).await;
    match super::sales::ENGINE {
        "PostgreSQL" => assert_eq!(reply.outcome(), Err(CallErrorKind::Failed)),
        _ => assert_eq!(cells(reply.output()), json!([[0.5]])),
    }
}

#[tokio::test]
async fn the_dates_that_stand_for_always_and_never_are_counted_or_refused_but_never_dropped() {
    open_dataset!(InTokyo, |it| it.expose_all(), {
        outline().zone(|_| Ok("Asia/Tokyo".to_owned())).drill_down(["opened", "due"])
    });
    let desk = open_support_with(Default::default(), |builder| builder.dataset::<InTokyo>()).await;
    let client = desk.http(EDITOR);
    let by_year = json!({ "measures": ["tickets"], "since": "all", "grain": "year" });

    for (day, time, shown) in [
        ("9999-12-31", "23:59:59", "9999-12-31T23:59:59+00:00"),
        ("0001-01-01", "00:00:00", "0001-01-01T09:18:00+09:18"),
    ] {
        desk.execute(&format!(
            "delete from tickets;
             insert into tickets (id) values (1);
             insert into tickets (id, opened_at, due_on) values (2, '{day} {time}', '{day}')"
        ))
        .await;

        let refused = client.call("in-tokyo", by_year.clone()).await;
        assert_eq!(refused.error().violations()[0].rule(), "date-range");

        let mut rows_of_all_years = by_year.clone();
        rows_of_all_years["drill_down"] = true.into();
        let listed = client.call("in-tokyo", rows_of_all_years).await;
        let rows = listed.output()["rows"].as_array().unwrap();
        let row = rows.iter().find(|row| row["number"] == "2").unwrap();
        assert_eq!((&row["opened"], &row["due"]), (&json!(shown), &json!(day)));
    }

    for time in ["opened", "due"] {
        let question =
            json!({ "measures": ["tickets"], "time": time, "since": "all", "until": "2000-01-01" });
        assert_eq!(cells(client.call("in-tokyo", question).await.output()), json!([[1]]), "{time}");
    }

    if super::sales::ENGINE == "PostgreSQL" {
        desk.execute("update tickets set opened_at = 'infinity' where id = 2").await;
        assert_eq!(
            client.call("in-tokyo", by_year).await.error().violations()[0].rule(),
            "date-range"
        );
    }
}
