//! Tests the tables that a copilot stores with a turn: what the model reads of a table, and what a
//! reload or a refresh shows.

use std::time::Duration;

use enact::agent::Reply;
use enact::dataset::Dimension;
use enact::table::{Column, Row, Table};
use serde_json::{Value, json};

use super::assistant::*;
use super::desk::*;
use super::sales::{cells, outline};
use super::tickets::{self, Tickets};
use crate::open_dataset;
use crate::requests::{TestResponse, post};

async fn shown(desk: &Assisted, name: &str, question: Value) -> Value {
    desk.model.calls(name, question).says("There.");
    desk.tab(EDITOR).say("Show.").await.parts().data("view").remove(0)
}

async fn refresh(tab: Tab, prefix: &str, view: &Value) -> TestResponse {
    tab.at(&format!("{prefix}/actions/_views/{}", view["ref"].as_str().unwrap()))
        .send("POST", "")
        .await
}

#[tokio::test]
async fn the_user_sees_the_table_and_the_model_a_short_copy() {
    let desk = assisted().await;
    desk.execute(&format!(
        "insert into sales (sold_at, region) values ('2026-07-22 11:00:00', '{}')",
        "r".repeat(200)
    ))
    .await;
    let view =
        shown(&desk, "sales", json!({ "measures": ["sales"], "grain": "day", "by": ["region"] }))
            .await;
    assert_eq!(view["table"]["rows"].as_array().unwrap().len(), 30);
    assert_eq!(view["table"]["rows"][0]["region"], "r".repeat(200));
    let result = desk.results().remove(0);
    let (sentence, copy) = result.split_once("\n---\n").unwrap();
    let copy: Value = serde_json::from_str(copy).unwrap();
    assert!(sentence.contains("whole table of 30 rows"), "{sentence}");
    assert_eq!((copy["rows"].as_array().unwrap().len(), &copy["truncated"]), (20, &json!(true)));
    assert_eq!(copy["rows"][0]["region"], "r".repeat(79) + "…");
    assert_eq!(desk.tab_elsewhere().reload().await.data("view"), [view]);
}

#[tokio::test]
async fn a_turn_shows_ten_tables_and_a_reload_the_newest_twenty() {
    let desk = assisted().await;
    let mut all = Vec::new();
    for _ in 0..3 {
        desk.model
            .replies(
                "",
                (0..11)
                    .fold(Reply::new(), |it, _| it.call("sales", json!({ "measures": ["sales"] }))),
            )
            .says("There.");
        all.extend(desk.tab(EDITOR).say("Show.").await.parts().data("view"));
        assert!(desk.results().pop().unwrap().starts_with("Found.\n---\n"));
    }
    assert_eq!(all.len(), 30);
    assert_eq!(desk.tab(EDITOR).reload().await.data("view"), all[10..]);
}

#[tokio::test]
async fn a_reload_shows_only_the_columns_and_the_actions_that_still_exist() {
    let desk = assisted().await;
    shown(&desk, "sales", json!({ "measures": ["sales", "won"] })).await;
    // Simulate a table that was stored by a version of the app that had a different column.
    desk.store_as_plain_text("enact_views").await;
    desk.execute("update enact_views set body = replace(body, '\"won\"', '\"salary\"')").await;
    assert_eq!(
        desk.tab(EDITOR).reload().await.data("view")[0]["table"]["rows"],
        json!([{ "sales": 0 }])
    );

    let same_database = enact::Database::from_pool(desk.pool().clone()).unwrap();
    let agent = enact::agent::Agent::new("helper", desk.model.clone()).toolset("default");
    let builder = enact::Actions::builder(Desk::default(), same_database)
        .key(KEY.parse().unwrap())
        .serve_agents(false);
    let builder = builder.dataset::<super::sales::Sales>().agent(agent);
    let router = builder
        .copilot(enact::agent::Copilot::new("/teams/{team}/copilot", "helper"))
        .build()
        .unwrap()
        .http();
    assert_eq!(Tab { router, ..desk.tab(EDITOR) }.reload().await.types(), "text step-start text");
}

#[tokio::test]
async fn a_refresh_runs_the_same_query_again_and_only_for_its_owner() {
    let desk = assisted().await;
    let view = shown(&desk, "sales", json!({ "measures": "sales", "since": "-1d" })).await;
    desk.execute("insert into sales (sold_at) values ('2026-08-20 11:00:00')").await;
    desk.advance(Duration::from_hours(48));
    let fresh = refresh(desk.tab(EDITOR), "/teams/acme", &view).await;
    assert_eq!(
        (cells(&fresh.json), &fresh.json["caption"]),
        (json!([[1]]), &view["table"]["caption"])
    );
    assert_eq!(cells(&desk.tab(EDITOR).reload().await.data("view")[0]["table"]), json!([[0]]));

    let unknown = refresh(desk.tab(EDITOR), "/teams/acme", &json!({ "ref": "call_0" })).await;
    assert_eq!(unknown.status, 404);
    let by_token = post(&format!("/teams/acme/actions/_views/{}", view["ref"].as_str().unwrap()));
    let mut refused = vec![
        refresh(desk.tab(VIEWER), "/teams/acme", &view).await,
        refresh(desk.tab(EDITOR), "/teams/globex", &view).await,
        refresh(desk.tab(EDITOR), "", &view).await,
        by_token.bearer(&desk.token(&EDITOR, every_ability()).await).to(&desk.router).await,
    ];
    desk.tab(EDITOR).send("DELETE", "").await;
    refused.push(refresh(desk.tab(EDITOR), "/teams/acme", &view).await);
    refused.iter().for_each(|answer| assert_eq!(answer.visible(), unknown.visible()));
}

#[tokio::test]
async fn a_table_cannot_be_refreshed_without_web_exposure_behind_layers_or_with_fixed_input() {
    open_dataset!(
        OffTheWeb,
        |it| it.toolset("default"),
        outline(Dimension::instant("sold", "sold_at"))
    );
    open_dataset!(
        Layered,
        |it| it.expose_all().without_refresh(),
        outline(Dimension::instant("sold", "sold_at"))
    );
    let more = assisted_with(
        |it| it,
        |it| it,
        |builder| builder.dataset::<OffTheWeb>().dataset::<Layered>(),
    )
    .await;
    let fixed = assisted_with(|agent| agent.preset("since", "-1d"), |it| it, |it| it).await;
    for (desk, name) in [(&more, "off-the-web"), (&more, "layered"), (&fixed, "sales")] {
        desk.model.calls(name, json!({ "measures": ["sales"] })).says("There.");
        let parts = desk.tab(EDITOR).say("Show.").await.parts();
        assert!(parts.data("view")[0].get("ref").is_none(), "{name}");
        let guessed = json!({ "ref": parts.each("data-view", "id")[0] });
        assert_eq!(refresh(desk.tab(EDITOR), "/teams/acme", &guessed).await.status, 404, "{name}");
    }
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Total {
    total: i64,
}

impl Row for Total {
    fn columns() -> Vec<Column> {
        vec![Column::integer("total", "Total")]
    }
}

/// Show a total.
#[enact::action(expose_all, reject_unknown_keys, authorize = anyone)]
async fn strict_total(_: &enact::Cx<Desk>) -> enact::Result<Table<Total>> {
    Ok(Table::new([Total { total: 3 }]))
}

#[tokio::test]
async fn a_table_that_a_model_asked_for_with_an_unknown_key_can_still_be_refreshed() {
    let desk = assisted_with(|it| it, |it| it, |it| it.add::<StrictTotal>()).await;

    let view = shown(&desk, "strict-total", json!({ "stray": 1 })).await;
    assert!(desk.results()[0].contains("were ignored"), "{:?}", desk.results());
    assert_eq!(cells(&refresh(desk.tab(EDITOR), "/teams/acme", &view).await.json), json!([[3]]));
}

#[tokio::test]
async fn a_stored_table_keeps_its_totals_and_the_model_learns_of_an_unmatched_filter() {
    let desk = assisted_with(|it| it, |it| it, |builder| builder.dataset::<Tickets>()).await;
    tickets::make_the_table(&desk).await;
    tickets::insert_tickets(&desk, 3).await;

    let question = json!({
        "measures": ["tickets"], "by": ["customer"], "since": "all", "limit": 1, "other": true, "totals": true,
        "filters": [{ "dimension": "project", "values": ["web"], "exclude": true }],
    });
    let view = shown(&desk, "tickets", question).await;
    let table = &view["table"];
    assert_eq!(
        (&table["other"][0]["tickets"], &table["totals"]["tickets"]),
        (&json!(2), &json!(3))
    );
    assert_eq!(table["unmatched"][0]["value"], "web");
    assert_eq!(table["drill_down"]["row"], json!(["customer"]));

    let result = desk.results().remove(0);
    let (message, copy) = result.split_once("\n---\n").unwrap();
    assert!(message.contains("not a true zero"), "{message}");
    assert_eq!(serde_json::from_str::<Value>(copy).unwrap()["totals"], table["totals"]);

    assert_eq!(desk.tab_elsewhere().reload().await.data("view"), std::slice::from_ref(&view));
    let refreshed = refresh(desk.tab(EDITOR), "/teams/acme", &view).await;
    assert_eq!(refreshed.json, *table);
}

#[tokio::test]
async fn a_model_gets_the_cursor_only_if_it_has_read_the_whole_page() {
    let desk = assisted_with(|it| it, |it| it, |builder| builder.dataset::<Tickets>()).await;
    tickets::make_the_table(&desk).await;
    tickets::insert_tickets(&desk, 60).await;

    for (limit, has_cursor, advice) in [(21, false, "limit set to 20"), (20, true, "cursor set to")]
    {
        shown(
            &desk,
            "tickets",
            json!({ "measures": ["tickets"], "by": ["customer"], "limit": limit }),
        )
        .await;

        let result = desk.results().pop().unwrap();
        let (message, copy) = result.split_once("\n---\n").unwrap();
        let copy: Value = serde_json::from_str(copy).unwrap();

        assert_eq!(copy["next_cursor"].is_string(), has_cursor);
        assert_eq!(message.contains("next_cursor"), has_cursor, "{message}");
        assert!(message.contains(advice), "{message}");
    }

    // A smaller limit would not shorten a table of time buckets.
    shown(&desk, "tickets", json!({ "measures": ["tickets"], "grain": "day" })).await;
    assert!(!desk.results().pop().unwrap().contains("limit set to"));
}
