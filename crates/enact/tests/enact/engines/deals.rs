//! Test datasets that enable every capability, and the tables behind them. `oracle/` describes the
//! same dimensions and measures for the reference implementation.

use chrono::Weekday;
use enact::dataset::{Dimension, Measure, Outline};
use enact::prelude::*;
use enact::sea_query::{Expr, ExprTrait};

use super::desk::*;
use super::sales::{ENGINE, open_shop_with};
use super::tickets::EVERY_CAPABILITY;
use crate::open_dataset;

/// A low limit makes results with several pages common and cheap.
const MAX_ROWS: usize = 120;

const LISTED: [&str; 9] =
    ["deal", "region", "paid", "project", "size", "fee", "amount", "wait", "closed"];

open_dataset!(Deals, |it| it.expose_all(), {
    with_running_totals(outline())
        .dimension(Dimension::instant("sold", "sold_at"))
        .dimension(Dimension::date("due", "due"))
        .dimension(Dimension::instant("shipped", "shipped_at").through("shipment_id", shipments()))
        .drill_down(LISTED.into_iter().chain(["sold", "due", "shipped"]))
});

open_dataset!(SundayDeals, |it| it.expose_all(), {
    with_running_totals(outline())
        .week_start(|_| Ok(Weekday::Sun))
        .dimension(Dimension::instant("sold", "sold_at"))
        .drill_down(LISTED.into_iter().chain(["sold"]))
});

open_dataset!(TimelessDeals, |it| it.expose_all(), outline().drill_down(LISTED));

/// Starts a desk that has these datasets, with empty `deals` and `shipments` tables.
pub async fn open_deals() -> Running {
    let desk = open_shop_with(|builder| {
        builder.dataset::<Deals>().dataset::<SundayDeals>().dataset::<TimelessDeals>()
    })
    .await;

    // The text column's collation ignores case, and also accents if the engine supports that.
    let (instant, text) = match ENGINE {
        "SQLite" => ("text", "text collate nocase"),
        "MySQL" => ("datetime(6)", "varchar(300) character set utf8mb4 collate utf8mb4_general_ci"),
        _ => ("timestamptz", "text collate \"en-x-icu\""),
    };
    desk.execute(&format!(
        "create table deals (
            team_id bigint, sold_at {instant}, due date, region {text}, status varchar(9),
            paid boolean, project_id bigint, units integer, price decimal(18, 2), deleted integer,
            id bigint primary key, closed_at {instant}, shipment_id bigint,
            kilograms decimal(9, 3));
         create index deals_by_time on deals (team_id, sold_at);
         create table shipments (
            id bigint primary key, team_id bigint, shipped_at {instant}, fee_cents integer,
            deleted integer)"
    ))
    .await;

    desk
}

fn not_deleted(table: &'static str) -> Source {
    Source::per_tenant(table, "team_id").only(Expr::cust("deleted = 0 or deleted is null"))
}

fn shipments() -> Source {
    not_deleted("shipments")
}

fn outline() -> Outline<Desk> {
    let outline = Outline::new("The team's deals.", not_deleted("deals"))
        .zone(|cx: &Cx<Desk>| Ok(cx.app().zone.lock().unwrap().unwrap_or("UTC").to_owned()))
        .enable(EVERY_CAPABILITY)
        .max_rows(MAX_ROWS)
        .expression("line_total", Expr::col("price").mul(Expr::col("units")))
        .time_between("time_to_close", "sold_at", "closed_at")
        .time_between("lateness", "due", "closed_at");

    let outline = dimensions().into_iter().fold(outline, Outline::dimension);
    measures().into_iter().fold(outline, Outline::measure)
}

fn dimensions() -> Vec<Dimension> {
    vec![
        Dimension::text("region", "region"),
        Dimension::choice("status", "status", ["open", "won", "lost"]),
        Dimension::boolean("paid", "paid"),
        Dimension::text("project", "name").through("project_id", Project::source()),
        Dimension::text("owner", "owner_id").through_shared("project_id", Project::source()),
        Dimension::number("quantity", "units"),
        Dimension::number("weight", "kilograms").decimals(2),
        Dimension::number("fee", "fee_cents")
            .currency("EUR")
            .minor_units()
            .through("shipment_id", shipments()),
        Dimension::number("size", "units")
            .band("large", 4..)
            .band("Refund", ..0)
            .band("small", 1..=2),
        Dimension::number("price_band", "price")
            .currency("EUR")
            .band("cheap", 0.1..0.3)
            .band("fair", 0.3..=250.5)
            .band("dear", 500..),
        Dimension::number("speed", "time_to_close")
            .band("early", ..0)
            .band("within a day", 0..86_400)
            .band("slow", 86_400..),
        Dimension::number("deal", "id").only_for_drill_down(),
        Dimension::number("amount", "line_total").currency("EUR").only_for_drill_down(),
        Dimension::number("wait", "time_to_close").only_for_drill_down(),
        Dimension::instant("closed", "closed_at").only_for_drill_down(),
    ]
}

fn measures() -> Vec<Measure> {
    let is_won = || Expr::col("status").eq("won");
    let is_paid = || Expr::cust("paid");

    vec![
        Measure::count("sales"),
        Measure::count("won").when(is_won()),
        Measure::count_distinct("regions", "region"),
        Measure::count_distinct("paid_projects", "project_id").when(is_paid()),
        Measure::sum("units", "units"),
        Measure::avg("avg_units", "units"),
        Measure::min("least", "units"),
        Measure::max("dearest", "price").money(),
        Measure::sum("revenue", "price").currency("EUR"),
        Measure::sum("settled", "units")
            .minor_units()
            .when(Expr::cust("paid or units < 0"))
            .when(Expr::col("units").ne(3)),
        Measure::avg("avg_price", "price").money(),
        Measure::ratio("win_rate", "won", "sales").percent(),
        Measure::ratio("odd", "revenue", "avg_units"),
        Measure::median("median_units", "units"),
        Measure::percentile("p7_units", "units", 0.07),
        Measure::median("median_price", "price").currency("EUR"),
        Measure::percentile("p90_price", "price", 0.9).currency("EUR"),
        Measure::median("median_won_price", "price").currency("EUR").when(is_won()),
        Measure::percentile("p25_paid_weight", "kilograms", 0.25).decimals(2).when(is_paid()),
        Measure::ratio("price_per_unit", "p90_price", "median_units").currency("EUR"),
        Measure::ratio("won_per_project", "won", "paid_projects"),
        Measure::sum("turnover", "line_total").currency("EUR"),
        Measure::median("median_amount", "line_total").currency("EUR"),
        Measure::median("median_wait", "time_to_close"),
        Measure::sum("total_wait", "time_to_close").duration(),
        Measure::avg("avg_lateness", "lateness"),
        Measure::share("won_share", "won"),
        Measure::share("units_share", "units"),
        Measure::share("turnover_share", "turnover"),
    ]
}

fn with_running_totals(outline: Outline<Desk>) -> Outline<Desk> {
    outline
        .measure(Measure::running_total("sales_so_far", "sales"))
        .measure(Measure::running_total("revenue_so_far", "revenue"))
        .measure(Measure::running_total("settled_so_far", "settled"))
}
