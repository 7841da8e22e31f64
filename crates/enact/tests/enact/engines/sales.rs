//! A test dataset that has every kind of dimension and measure, and the table behind it.

use enact::dataset::{Dimension, Measure, Outline};
use enact::prelude::*;
use enact::sea_query::{Expr, ExprTrait};
use enact::{Builder, CallError};
use serde_json::Value;

use super::Engine;
use super::desk::*;
use crate::open_dataset;

pub const ENGINE: &str = <Engine as sqlx::Database>::NAME;

pub fn source() -> Source {
    Source::per_tenant("sales", "team_id").only(Expr::cust("deleted = 0 or deleted is null"))
}

pub fn outline(time: Dimension) -> Outline<Desk> {
    Outline::new("What the team sold.", source())
        .zone(|cx: &Cx<Desk>| Ok(cx.app().zone.lock().unwrap().unwrap_or("UTC").to_owned()))
        .dimension(time)
        .dimension(Dimension::text("region", "region"))
        .dimension(Dimension::choice("status", "status", ["open", "won", "lost"]))
        .dimension(Dimension::boolean("paid", "paid"))
        .dimension(Dimension::text("project", "name").through("project_id", Project::source()))
        .dimension(
            Dimension::text("owner", "owner_id").through_shared("project_id", Project::source()),
        )
        .measure(Measure::count("sales"))
        .measure(Measure::count("won").when(Expr::col("status").eq("won")))
        .measure(Measure::count_distinct("regions", "region"))
        .measure(Measure::sum("units", "units").description("Pieces sold."))
        .measure(Measure::avg("avg_units", "units"))
        .measure(Measure::min("least", "units"))
        .measure(Measure::max("dearest", "price").money())
        .measure(Measure::sum("revenue", "price").currency("EUR"))
        .measure(
            Measure::sum("settled", "units")
                .minor_units()
                .when(Expr::cust("paid or units < 0"))
                .when(Expr::col("units").ne(3)),
        )
        .measure(Measure::avg("avg_price", "price").money())
        .measure(Measure::ratio("win_rate", "won", "sales").percent())
        .measure(Measure::ratio("odd", "revenue", "avg_units"))
}

open_dataset!(Sales, |it| it.expose_all(), outline(Dimension::instant("sold", "sold_at")));
open_dataset!(DueDataset, |it| it.expose_all(), outline(Dimension::date("sold", "due")));

pub async fn open_shop() -> Running {
    open_shop_with(|builder| builder).await
}

pub async fn open_shop_with(
    more: impl Fn(Builder<Desk>) -> Builder<Desk> + Send + Sync + 'static,
) -> Running {
    let desk =
        start_with(move |builder| more(builder.dataset::<Sales>().dataset::<DueDataset>())).await;
    make_the_table(&desk).await;
    desk
}

/// Creates the `sales` table. Its text columns have a collation that ignores case, and also accents
/// if the engine supports that.
pub async fn make_the_table(desk: &Running) {
    let (instant, text) = match ENGINE {
        "SQLite" => ("text", "text collate nocase"),
        "MySQL" => ("datetime(6)", "varchar(300) character set utf8mb4 collate utf8mb4_general_ci"),
        _ => ("timestamptz", "text collate \"en-x-icu\""),
    };
    desk.execute(&format!(
        "create table sales (
            team_id bigint default 1, sold_at {instant}, due date, region {text}, status varchar(9),
            paid boolean, project_id bigint, units integer, price decimal(18, 2), deleted integer);
         create index sales_by_time on sales (team_id, sold_at);
         insert into projects values (13, 1, 'Site', 1, 0), (14, 1, 'site', 2, 0), (15, 1, null, null, 0)"
    ))
    .await;
    desk.set_time("2026-08-20T12:00:00Z".parse().unwrap());
}

pub fn count_days_in(desk: &Running, zone: &'static str) {
    *desk.actions().app().zone.lock().unwrap() = Some(zone);
}

/// Queries `acme`'s sales as the editor.
pub async fn ask(desk: &Running, question: Value) -> Result<Value, CallError> {
    let reply = desk.http(EDITOR).call("sales", question).await;
    reply.outcome().map(|()| reply.output().clone()).map_err(|_| reply.error().clone())
}

/// Returns each row of a table as a list of its cells.
pub fn cells(table: &Value) -> Value {
    let rows = table["rows"].as_array().unwrap().iter();
    rows.map(|row| row.as_object().unwrap().values().cloned().collect::<Value>()).collect()
}
