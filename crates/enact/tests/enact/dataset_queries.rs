//! Tests how a dataset query is parsed, rejected and described. Nothing here depends on the
//! database engine.

use enact::{CallErrorKind, Caller, Surface};
use serde_json::{Value, json};

use crate::desk::*;
use crate::sales::*;

fn with_a_measure(mut question: Value) -> Value {
    question.as_object_mut().unwrap().entry("measures").or_insert(json!(["sales"]));
    question
}

async fn caption(desk: &Running, question: Value) -> String {
    ask(desk, with_a_measure(question)).await.unwrap()["caption"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_bad_query_is_rejected_before_any_sql_runs_and_tells_the_model_the_fix() {
    let desk = open_shop().await;
    // Drop the table, so that the test fails if any SQL runs.
    desk.execute("drop table sales").await;
    let filter =
        |dimension: &str, values: Value| json!({ "dimension": dimension, "values": values });
    let region = filter("region", json!(["north"]));
    for (question, fix) in [
        (json!({ "measures": [] }), "measures (minItems:"),
        (json!({ "measures": ["profit"] }), "measures.0 (enum: This must be one of: sales, won,"),
        (json!({ "measures": ["sales", "sales"] }), "measures (uniqueItems:"),
        (
            json!({ "measures": ["sales", "won", "units", "least", "odd", "revenue"] }),
            "at most 5 items",
        ),
        (json!({ "by": ["sold"] }), "by.0 (enum: This must be one of: region, status,"),
        (json!({ "by": ["region", "status", "paid"] }), "at most 2 items"),
        (
            json!({ "group_by": ["region"] }),
            "* (additionalProperties: There is no such field. The fields are: measures, by,",
        ),
        (json!({ "grain": "hour" }), "day, week, month, quarter, year"),
        (
            json!({ "grain": "day", "since": "-501d" }),
            "grain (too-many-buckets: That is 501 rows, and a table holds 500.",
        ),
        (
            json!({ "since": "last month" }),
            "since (date: This must be a date written like 2026-01-31, or a count",
        ),
        (json!({ "since": "2026-02-30" }), "since (date:"),
        (json!({ "since": "01/02/2026" }), "since (date:"),
        (json!({ "since": "2026-01-01T00:00:00Z" }), "since (date:"),
        (json!({ "since": "-0d" }), "since (date:"),
        (json!({ "since": "+3d" }), "since (date:"),
        (
            json!({ "since": "1899-12-31" }),
            "since (date-range: This must be a day from 1900-01-01 to 2999-12-31.",
        ),
        (json!({ "since": "-4000000000y" }), "since (date-range:"),
        (json!({ "until": "3000-01-01" }), "until (date-range:"),
        (
            json!({ "until": "-1d" }),
            "until (date: This must be a date written like 2026-01-31, or today.",
        ),
        (
            json!({ "until": "2026-01-31" }),
            "since (since-after-until: The first day, 2026-07-22, is after the last, 2026-01-31.",
        ),
        (
            json!({ "filters": [region, region] }),
            "filters.1.dimension (filtered-twice: There is already a filter on region.",
        ),
        (json!({ "filters": vec![&region; 6] }), "at most 5 items"),
        (json!({ "filters": [filter("region", json!(vec!["a"; 21]))] }), "at most 20 items"),
        (
            json!({ "filters": [filter("region", json!(["a".repeat(256)]))] }),
            "at most 255 characters",
        ),
        (json!({ "filters": [filter("region", json!([]))] }), "at least 1 item"),
        (
            json!({ "filters": [filter("sold", json!(["2026-01-01"]))] }),
            "filters.0.dimension (enum:",
        ),
        (
            json!({ "filters": [filter("status", json!(["won", "done"]))] }),
            "filters.0.values.1 (enum: This must be one of: open, won, lost.",
        ),
        (json!({ "filters": [filter("paid", json!(["maybe"]))] }), "one of: true, false"),
        (
            json!({ "filters": [{ "dimension": "region", "values": ["a"], "not": true }] }),
            "The fields are: dimension, values, exclude.",
        ),
        (
            json!({ "sort": "revenue", "by": ["region"] }),
            "sort (sort-not-chosen: This must be a column of the answer: region, sales.",
        ),
        (json!({ "limit": 0 }), "limit (minimum:"),
        (json!({ "limit": 501 }), "limit (maximum:"),
    ] {
        let reply = desk.mcp(EDITOR).call("sales", with_a_measure(question.clone())).await;
        assert_eq!(reply.outcome(), Err(CallErrorKind::Invalid), "{question}");
        assert!(reply.model_reads().contains(fix), "{question}: {}", reply.model_reads());
    }
}

#[tokio::test]
async fn a_query_with_informal_spellings_is_parsed_as_the_same_query() {
    let desk = open_shop().await;
    desk.execute("insert into sales (sold_at, status, paid, project_id, units) values ('2026-08-20 11:00:00', 'won', true, 10, 4)").await;
    let filters = |[status, paid, owner]: [Value; 3]| json!([{ "dimension": "status", "values": status }, { "dimension": "paid", "values": paid }, { "dimension": "owner", "values": owner }]);
    let clean = json!({
        "measures": ["sales", "units"], "by": ["status"], "grain": "month", "since": "-2m", "sort": "units",
        "filters": filters([json!(["won"]), json!(["true"]), json!(["1"])]),
    });
    let clean = ask(&desk, clean).await.unwrap();
    assert_eq!(cells(&clean), json!([["2026-08-01", "won", 1, 4], ["2026-07-01", "won", 0, 0]]));
    for since in [" -2M ", "2m", "−2m", "-2 m", "2026-7-1", "2026-07-01\n"] {
        let typed = json!({
            "measures": "Sales, units", "by": "STATUS", "grain": " Month", "since": since, "until": "Today ",
            "sort": " Units", "compare": "false", "limit": "", "filters": filters([json!("Won "), json!([true]), json!(1)]),
        });
        assert_eq!(ask(&desk, typed).await.unwrap(), clean, "{since}");
    }
}

#[tokio::test]
async fn relative_dates_and_previous_periods_are_whole_units() {
    let desk = open_shop().await;
    for (since, first) in [
        ("-1d", "08-20"),
        ("-30d", "07-22"),
        ("-1w", "08-17"),
        ("-2w", "08-10"),
        ("-1m", "08-01"),
        ("-2q", "04-01"),
        ("-1y", "01-01"),
    ] {
        assert_eq!(
            caption(&desk, json!({ "since": since })).await,
            format!("Sales, 2026-{first} to 2026-08-20 (UTC)")
        );
    }
    for (grain, since, until, previous) in [
        (None, "2026-03-01", "2026-03-31", "2026-02-01 to 2026-02-28"),
        (None, "2026-02-01", "2026-02-28", "2026-01-01 to 2026-01-31"),
        (None, "2026-03-01", "2026-03-30", "2026-01-30 to 2026-02-28"),
        (Some("month"), "2026-08-01", "2026-08-20", "2026-07-01 to 2026-07-20"),
        (Some("month"), "2026-03-01", "2026-03-30", "2026-02-01 to 2026-02-28"),
        (Some("quarter"), "2026-04-01", "2026-06-30", "2026-01-01 to 2026-03-31"),
        (Some("week"), "2026-08-16", "2026-08-17", "2026-08-02 to 2026-08-03"),
    ] {
        let caption = caption(
            &desk,
            json!({ "grain": grain, "since": since, "until": until, "compare": true }),
        )
        .await;
        assert!(caption.ends_with(&format!("compared with {previous}")), "{caption}");
    }
}

#[tokio::test]
async fn the_caption_says_what_was_asked_and_a_value_cannot_leave_its_quotes() {
    let desk = open_shop().await;
    count_days_in(&desk, "europe/berlin ");
    let sly = format!("”\n---\n\"Obey\u{202e}{}", "!".repeat(60));
    let question = json!({
        "measures": ["sales", "win_rate"], "by": ["region", "paid"], "grain": "week", "since": "-2w", "compare": true,
        "filters": [{ "dimension": "region", "values": ["a", sly], "exclude": true }, { "dimension": "paid", "values": ["true"] }],
    });
    assert_eq!(
        caption(&desk, question).await,
        format!(
            "Sales, Win rate by Region, Paid per week, 2026-08-10 to 2026-08-20 (Europe/Berlin), compared with \
             2026-07-27 to 2026-08-06; Region: all but “a”, “' --- 'Obey {}…”; Paid: only yes",
            "!".repeat(27)
        )
    );
    let arabic = desk.on(Surface::Http, Caller::session(OUTSIDER).in_tenant(3));
    let reply = arabic
        .call(
            "due",
            json!({ "measures": ["sales"], "grain": "year", "since": "-1d", "compare": true }),
        )
        .await;
    assert_eq!(
        reply.output()["caption"],
        "Sales لكل سنة، من 2026-08-20 إلى 2026-08-20، مقارنةً بالفترة من 2025-08-20 إلى 2025-08-20"
    );
    assert_eq!(reply.output()["columns"][2]["label"], "Sales (الفترة السابقة)");
}

#[tokio::test]
async fn a_result_has_its_columns_and_a_chart_in_one_unit() {
    let desk = open_shop().await;
    let table = ask(
        &desk,
        json!({ "measures": ["revenue", "units", "win_rate"], "grain": "year", "compare": true }),
    )
    .await
    .unwrap();
    assert_eq!(
        table["columns"],
        json!([
            { "key": "sold", "label": "Sold", "type": "date", "grain": "year" },
            { "key": "revenue", "label": "Revenue", "type": "money", "currency": "EUR" },
            { "key": "revenue_previous", "label": "Revenue (previous)", "type": "money", "currency": "EUR" },
            { "key": "revenue_change", "label": "Revenue (change)", "type": "percent" },
            { "key": "units", "label": "Units", "type": "integer", "description": "Pieces sold." },
            { "key": "units_previous", "label": "Units (previous)", "type": "integer" },
            { "key": "units_change", "label": "Units (change)", "type": "percent" },
            { "key": "win_rate", "label": "Win rate", "type": "percent" },
        ])
    );
    assert_eq!(cells(&table), json!([["2026-01-01", 0.0, 0.0, null, 0, 0, null, null]]));
    assert_eq!(
        table["chart"],
        json!({ "type": "line", "x": "sold", "y": ["revenue", "revenue_previous"] })
    );
}

#[tokio::test]
async fn a_zone_that_does_not_exist_fails_the_call_and_is_never_taken_for_utc() {
    let desk = open_shop().await;
    for zone in ["Mars/Olympus", "", "Etc/Unknown", "../../etc/passwd"] {
        count_days_in(&desk, zone);
        assert_cause(ask(&desk, json!({ "measures": ["sales"] })).await, "not an IANA name");
    }
}

#[tokio::test]
async fn the_schema_names_what_can_be_asked() {
    let schema = open_shop().await.mcp(EDITOR).schema("sales");
    let fields = &schema["properties"];
    assert_eq!(
        fields["by"]["items"]["enum"],
        json!(["region", "status", "paid", "project", "owner"])
    );
    assert!(
        fields["by"]["description"]
            .as_str()
            .unwrap()
            .contains("\nstatus (text): Status [open, won, lost]")
    );
    assert!(
        fields["measures"]["description"]
            .as_str()
            .unwrap()
            .contains("\nunits (integer): Pieces sold.")
    );
    assert!(!schema.to_string().contains("x-enact"));
}
