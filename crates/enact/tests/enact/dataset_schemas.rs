//! Tests that a dataset offers only what its definition declares, and how it rejects a query that uses
//! an optional part wrongly. Nothing here depends on the database engine.

use enact::CallErrorKind;
use enact::dataset::{Capability, Dimension, Measure, Outline, Question};
use enact::prelude::*;
use serde_json::{Value, json};

use crate::desk::*;
use crate::open_dataset;
use crate::sales::{cells, open_shop_with};
use crate::tickets::*;

fn without_time() -> Outline<Desk> {
    Outline::new("Projects.", Project::source())
        .dimension(Dimension::text("name", "name"))
        .measure(Measure::count("projects"))
}

fn plain() -> Outline<Desk> {
    without_time().dimension(Dimension::instant("made", "made_at"))
}

fn fields(object: &Value) -> Vec<&str> {
    object["properties"].as_object().unwrap().keys().map(String::as_str).collect()
}

#[tokio::test]
async fn a_dataset_that_enables_nothing_offers_and_accepts_nothing_optional() {
    open_dataset!(Plain, |it| it.expose_all(), plain());
    let desk = open_shop_with(|builder| builder.dataset::<Plain>()).await;
    let client = desk.mcp(EDITOR);

    let schema = client.schema("plain");
    let filter = &schema["properties"]["filters"]["items"];
    assert_eq!(
        fields(&schema),
        [
            "measures",
            "by",
            "grain",
            "since",
            "until",
            "filters",
            "compare",
            "sort",
            "ascending",
            "limit"
        ]
    );
    assert_eq!(fields(filter), ["dimension", "values", "exclude"]);
    assert_eq!(
        filter["properties"]["values"]["items"],
        json!({ "type": "string", "maxLength": 255 })
    );

    for (field, value) in [
        ("since", json!("all")),
        ("grain", json!("hour")),
        ("totals", json!(true)),
        ("other", json!(true)),
        ("having", json!([{ "measure": "projects", "min": 1 }])),
        ("drill_down", json!(true)),
        ("cursor", json!("1.abc")),
        ("filters", json!([{ "dimension": "name", "values": [null] }])),
        ("filters", json!([{ "dimension": "name", "contains": "a" }])),
    ] {
        let reply = client.call("plain", json!({ "measures": ["projects"], field: value })).await;
        assert_eq!(reply.outcome(), Err(CallErrorKind::Invalid), "{field}");
    }

    let table = crate::sales::ask(&desk, json!({ "measures": ["sales"] })).await.unwrap();
    let keys: Vec<_> = table.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["columns", "rows", "truncated", "chart", "caption"]);
}

#[tokio::test]
async fn a_capability_adds_only_its_own_field() {
    open_dataset!(WithTotals, |it| it.expose_all(), without_time().enable([Capability::Totals]));
    let desk = start_with(|builder| builder.dataset::<WithTotals>()).await;

    let schema = desk.mcp(EDITOR).schema("with-totals");
    assert_eq!(
        fields(&schema),
        ["measures", "by", "filters", "sort", "ascending", "limit", "totals"]
    );
}

#[tokio::test]
async fn a_dataset_with_no_time_counts_every_row_also_when_rust_code_asks() {
    open_dataset!(Timeless, |it| it, without_time());
    let desk = start_with(|builder| builder.dataset::<Timeless>()).await;

    let question: Question<Desk, Timeless> =
        serde_json::from_value(json!({ "measures": ["projects"], "by": ["name"] })).unwrap();
    let table = json!(desk.run(question).await.unwrap());

    assert_eq!(cells(&table), json!([["app", 1], ["site", 1]]));
    assert_eq!(table["caption"], "Projects by Name");
}

#[tokio::test]
async fn a_wrong_use_of_an_optional_part_is_rejected_before_any_sql_runs_and_names_the_fix() {
    let desk = open_support().await;
    // Drop the table, so that the test fails if any SQL runs.
    desk.execute("drop table tickets").await;

    let filter = |filter: Value| json!({ "filters": [filter] });
    let having = |condition: Value| json!({ "having": [condition] });
    let few = json!([{ "measure": "tickets", "max": 3 }]);

    for (mut question, fix) in [
        (json!({ "time": "closed" }), "time (enum: This must be one of: opened, due."),
        (json!({ "by": ["number"] }), "by.0 (enum:"),
        (json!({ "time": "due", "grain": "hour" }), "due has dates with no time of day"),
        (json!({ "grain": "hour", "since": "-21d" }), "That is 504 rows"),
        (json!({ "since": "all", "compare": true }), "cannot be combined with since: all"),
        (json!({ "measures": ["so_far"] }), "so_far is a running total, which needs a grain"),
        (json!({ "other": true }), "Give by as well"),
        (
            json!({ "other": true, "by": "size", "grain": "day", "having": few }),
            "having (not-combined",
        ),
        (json!({ "other": true, "by": "size", "cursor": "1.abc" }), "cursor (not-combined"),
        (json!({ "cursor": "1.abc" }), "Start again from the first page"),
        (filter(json!({ "dimension": "customer" })), "exactly one kind of condition"),
        (
            filter(json!({ "dimension": "customer", "values": ["a"], "contains": "a" })),
            "exactly one",
        ),
        (filter(json!({ "dimension": "customer", "min": 1 })), "customer is not a number"),
        (filter(json!({ "dimension": "points", "contains": "1" })), "points is not text"),
        (filter(json!({ "dimension": "points", "values": ["1,5"] })), "values.0 (decimal:"),
        (filter(json!({ "dimension": "points", "values": ["NaN"] })), "values.0 (decimal:"),
        (filter(json!({ "dimension": "points", "min": 1e15 })), "filters.0.min (decimal:"),
        (filter(json!({ "dimension": "points", "max": "99999999999.99999" })), "max (decimal:"),
        (filter(json!({ "dimension": "points", "below": 1e-10 })), "filters.0.below (decimal:"),
        (filter(json!({ "dimension": "points", "min": 5, "max": 4.5 })), "No number is within"),
        (filter(json!({ "dimension": "points", "min": 5, "below": 5 })), "No number is within"),
        (filter(json!({ "dimension": "size", "values": ["huge"] })), "one of: small, large"),
        (having(json!({ "measure": "tickets" })), "at least one of min, max, above and below"),
        (having(json!({ "measure": "tickets", "gt": 5 })), "The fields are: measure, min, max,"),
        (having(json!({ "measure": "so_far", "min": 5 })), "having.0.measure (enum:"),
        (json!({ "drill_down": true, "totals": true }), "totals (not-combined"),
        (json!({ "drill_down": true, "having": few }), "having (not-combined"),
        (json!({ "drill_down": true, "sort": "tickets" }), "sort (not-combined"),
        (json!({ "drill_down": { "row": ["a"] }, "by": "customer,size" }), "2: customer, size"),
        (json!({ "drill_down": { "row": ["2020-01-01"] }, "grain": "day" }), "row.0 (bucket:"),
        (json!({ "drill_down": { "row": [null] }, "grain": "day" }), "row.0 (bucket:"),
        (
            json!({ "drill_down": { "column": "tickets_change" }, "compare": true }),
            "This must be one of: tickets, tickets_previous.",
        ),
    ] {
        question.as_object_mut().unwrap().entry("measures").or_insert(json!(["tickets"]));
        let reply = desk.mcp(EDITOR).call("tickets", question.clone()).await;

        assert_eq!(reply.outcome(), Err(CallErrorKind::Invalid), "{question}");
        assert!(reply.model_reads().contains(fix), "{question}: {}", reply.model_reads());
    }
}

#[tokio::test]
async fn optional_parts_with_informal_spellings_or_placeholders_are_parsed_as_the_same_query() {
    let desk = open_support().await;
    desk.execute(
        "insert into tickets (id, customer, points) values (1, 'Acme 42', 5), (2, 'Acme', 5)",
    )
    .await;

    let clean = json!({
        "measures": ["tickets"], "since": "all",
        "filters": [
            { "dimension": "customer", "contains": "42" },
            { "dimension": "size", "values": ["large"] },
            { "dimension": "points", "min": 2.5 },
        ],
        "having": [{ "measure": "median", "above": 4 }],
    });
    let typed = json!({
        "measures": "Tickets", "since": " All ", "time": null, "cursor": "", "drill_down": false,
        "filters": [
            { "dimension": "customer", "values": [], "contains": 42, "min": null },
            { "dimension": "size", "values": " Large", "contains": "" },
            { "dimension": "points", "values": null, "min": "2.50" },
        ],
        "having": [{ "measure": "Median", "above": "4", "max": null }],
    });

    let clean = answer(&desk, clean).await;
    let typed = desk.mcp(EDITOR).call("tickets", typed).await;
    assert_eq!(cells(&clean), json!([[1]]));
    assert_eq!(
        (cells(typed.output()), &typed.output()["caption"]),
        (cells(&clean), &clean["caption"])
    );
    assert_eq!(
        clean["caption"],
        "Tickets, all time; Customer: only those containing “42”; Size: only “large”; \
         Points: only 2.5 or more; Median: only above 4"
    );
}

#[tokio::test]
async fn a_number_dimension_is_an_axis_of_the_chart_and_never_a_figure() {
    let desk = open_support().await;
    desk.execute("insert into tickets (id, points) values (1, 5)").await;

    let table = answer(&desk, json!({ "measures": ["tickets"], "by": ["points"] })).await;

    assert_eq!(table["columns"][0]["dimension"], true);
    assert_eq!(table["chart"], json!({ "type": "bar", "x": "points", "y": ["tickets"] }));
}

#[tokio::test]
async fn a_drill_down_finds_an_hour_whatever_offset_it_is_written_with() {
    open_dataset!(
        Eastern,
        |it| it.expose_all(),
        outline().zone(|_| Ok("America/New_York".to_owned()))
    );
    let desk = open_support_with(Default::default(), |builder| builder.dataset::<Eastern>()).await;
    desk.execute(
        "insert into tickets (id, opened_at) values (1, '2026-03-08 07:30:00'), (2, '2026-03-08 11:30:00')",
    )
    .await;

    // On that day, the clocks went from 02:00 to 03:00, which was 07:00 in UTC.
    for (hour, expected) in [
        ("2026-03-08T03:00:00-04:00", json!([["1", null, null]])),
        ("2026-03-08T07:00:00Z", json!([["1", null, null]])),
        ("2026-03-08T02:00:00-05:00", json!([])),
    ] {
        let question = json!({
            "measures": ["tickets"], "grain": "hour", "since": "2026-03-08", "until": "2026-03-08",
            "drill_down": { "row": [hour] },
        });
        assert_eq!(
            cells(desk.http(EDITOR).call("eastern", question).await.output()),
            expected,
            "{hour}"
        );
    }
}
