//! Tests that data stored by the first release still works. The files in `tests/formats/1` must
//! never change.

use enact::mcp::{Mcp, OAuth};
use enact::{EffectKind, Grants};
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

use super::Engine;
use super::assistant::*;
use super::connector::{Connector, Pair, opens, pair_of};
use super::desk::*;
use super::migrations::DROP;
use crate::requests::post;

const ENGINE: &str = <Engine as sqlx::Database>::NAME;

fn file(name: &str) -> String {
    std::fs::read_to_string(format!("tests/formats/1/{name}")).unwrap()
}

async fn with_its_key() -> Assisted {
    let more = |it: enact::Builder<Desk>| {
        it.key(KEY.parse().unwrap())
            .http(enact::http::Http::new().sign_in_page("/login"))
            .mcp(Mcp::new().oauth(OAuth::new()))
    };
    assisted_with(|it| it, |it| it, more).await
}

/// Restores the first release's tables into a desk that has not read them yet. Returns the desk,
/// and the values that clients of that release still have.
async fn restored() -> (Assisted, Value) {
    let (desk, stored) = (with_its_key().await, file("stored.json").parse::<Value>().unwrap());
    desk.set_time(serde_json::from_value(stored["at"].clone()).unwrap());
    desk.execute(DROP).await;
    desk.execute(&file(&format!("{}.sql", ENGINE.to_lowercase()))).await;
    for (table, rows) in stored["tables"].as_object().unwrap() {
        for row in rows.as_array().unwrap().iter().map(|row| row.as_object().unwrap()) {
            let literal = |value: &Value| match value.as_str().map(|text| text.replace('\'', "''"))
            {
                Some(text) if ENGINE == "MySQL" => format!("'{}'", text.replace('\\', "\\\\")),
                Some(text) => format!("'{text}'"),
                None => value.to_string(),
            };
            let columns = row.keys().cloned().collect::<Vec<_>>().join(", ");
            let values = row.values().map(literal).collect::<Vec<_>>().join(", ");
            let insert = format!("insert into {table} ({columns}) values ({values})");
            sqlx::raw_sql(AssertSqlSafe(insert)).execute(desk.pool()).await.unwrap();
        }
    }
    (desk, stored["held"].clone())
}

#[tokio::test]
async fn the_first_releases_tokens_keys_journal_jobs_and_cursors_still_work() {
    let (desk, held) = restored().await;
    let text = |name: &str| held[name].as_str().unwrap();
    let repeat =
        post("/teams/acme/actions/add-note").bearer(text("token")).header("idempotency-key", "k");
    let repeat = repeat.json(json!({ "project": 10, "words": "é keyed" })).to(&desk.router).await;
    assert_eq!((repeat.header("idempotent-replayed"), &repeat.json), ("true", &json!("é keyed")));
    let token = desk.actions().tokens().list(EDITOR.id).await.unwrap().remove(0);
    assert_eq!(token.grants(), &Grants::of([EffectKind::Write]).bound_to(ACME));
    let entry = desk.actions().journal().oldest(1).await.unwrap().remove(0);
    assert_eq!(entry.records().collect::<Vec<_>>(), [("projects", "10")]);

    let poll = post("/teams/acme/actions/_changes")
        .header("cookie", "user=1")
        .header("x-xsrf-token", text("csrf"));
    let poll = poll.json(json!({ "since": held["cursor"] })).to(&desk.router).await;
    assert_eq!(poll.json["touches"], json!(["notes"]));

    desk.drain().await;
    desk.assert_notes(["queued"]).await;
    let dead = desk.actions().jobs(9).await.unwrap().remove(0);
    assert_eq!((dead.name.as_str(), dead.dead), ("send-mail", true));
    // Put the job in the state that a crashed worker would have left. Its idempotency key in the
    // journal shows that it already ran.
    desk.execute("update enact_jobs set dead = 0, failures = 0").await;
    desk.drain().await;
    assert!(desk.ran().is_empty());
}

#[tokio::test]
async fn the_first_releases_conversations_continue_from_their_cards_and_forms() {
    let (desk, _) = restored().await;
    let (editors, viewers) = (desk.tab(EDITOR).reload().await, desk.tab(VIEWER).reload().await);
    assert_eq!(editors.data("view")[0]["table"]["rows"], json!([{ "sales": 0 }]));
    let id = |parts: &Parts| {
        let id = parts.0.iter().find_map(|part| part["approval"]["id"].as_str());
        id.unwrap_or_else(|| panic!("{parts:?}")).to_owned()
    };
    desk.model.says("Dropped.").says("Booked.");
    desk.tab(EDITOR).approve(&id(&editors)).await.parts();
    desk.tab(VIEWER)
        .post(answers([filled(&id(&viewers), json!({ "title": "Tea" }))]))
        .await
        .parts();
    assert_eq!(desk.ran(), ["drop site", "book Tea 1 None None"]);
}

#[tokio::test]
async fn the_first_releases_connections_work_refresh_and_are_replaced() {
    let (desk, held) = restored().await;
    let text = |name: &str| held[name].as_str().unwrap().to_owned();
    let (client, pair) = (
        Connector::known_as(&desk, &text("client")),
        Pair { access: text("access"), refresh: text("refresh") },
    );
    assert!(opens(&desk, &pair).await);
    let refreshed = pair_of(client.refresh(&pair, &[]).await);
    client.connect(&[]).await;
    assert!(!opens(&desk, &refreshed).await);
}
