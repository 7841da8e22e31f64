//! A test dataset that has every capability, and the table behind it.

use enact::dataset::{Capability, Dimension, Measure, Outline};
use enact::prelude::*;
use enact::sea_query::{Expr, ExprTrait};
use enact::{Builder, Limits};
use serde_json::Value;

use super::desk::*;
use super::sales::ENGINE;
use crate::open_dataset;
use crate::requests::{TestRequest, post};

pub const EVERY_CAPABILITY: [Capability; 9] = [
    Capability::AllTime,
    Capability::Hours,
    Capability::NullFilters,
    Capability::TextSearch,
    Capability::Having,
    Capability::Totals,
    Capability::Other,
    Capability::Paging,
    Capability::CsvExport,
];

/// Returns the definition. A user sees only the tickets that they own, or that nobody owns.
pub fn outline() -> Outline<Desk> {
    let is_visible = |cx: &Cx<Desk>| {
        Ok(Expr::col("owner_id").eq(cx.user()?.id).or(Expr::col("owner_id").is_null()))
    };

    Outline::new("Support tickets.", Source::per_tenant("tickets", "team_id"))
        .scope(is_visible)
        .time_between("time_to_close", "opened_at", "closed_at")
        .dimension(Dimension::instant("opened", "opened_at"))
        .dimension(Dimension::date("due", "due_on"))
        .dimension(Dimension::text("customer", "customer"))
        .dimension(Dimension::text("project", "name").through("project_id", Project::source()))
        .dimension(Dimension::number("points", "points"))
        .dimension(Dimension::number("size", "points").band("small", ..3).band("large", 3..))
        .dimension(Dimension::text("number", "id").only_for_drill_down())
        .measure(Measure::count("tickets"))
        .measure(Measure::count("closed").when(Expr::col("closed_at").is_not_null()))
        .measure(Measure::median("median", "points"))
        .measure(Measure::percentile("p0", "points", 0.0))
        .measure(Measure::percentile("p90", "points", 0.9))
        .measure(Measure::percentile("p100", "points", 1.0))
        .measure(Measure::median("typical_wait", "time_to_close"))
        .measure(Measure::running_total("so_far", "tickets"))
        .drill_down(["number", "customer", "project"])
        .enable(EVERY_CAPABILITY)
}

open_dataset!(Tickets, |it| it.expose_all(), outline());

pub async fn open_support() -> Running {
    open_support_with(Limits::default(), |builder| builder).await
}

pub async fn open_support_with(
    limits: Limits,
    more: impl Fn(Builder<Desk>) -> Builder<Desk> + Send + Sync + 'static,
) -> Running {
    let desk = start_with(move |it| more(it.dataset::<Tickets>().limits(limits.clone()))).await;
    make_the_table(&desk).await;
    desk
}

pub async fn make_the_table(desk: &Running) {
    let instant = match ENGINE {
        "SQLite" => "text",
        "MySQL" => "datetime(6)",
        _ => "timestamptz",
    };
    desk.execute(&format!(
        "create table tickets (
            id bigint primary key, team_id bigint default 1, owner_id bigint,
            opened_at {instant} default '2026-08-20 11:00:00', closed_at {instant}, due_on date,
            customer varchar(200), project_id bigint, points bigint)"
    ))
    .await;
    desk.set_time("2026-08-20T12:00:00Z".parse().unwrap());
}

/// Inserts tickets with the ids from 1 to `count`, each of which has a customer of its own.
pub async fn insert_tickets(desk: &Running, count: usize) {
    let rows: Vec<_> = (1..=count).map(|id| format!("({id}, 'Customer {id:0>100}')")).collect();
    desk.execute(&format!("insert into tickets (id, customer) values {}", rows.join(", "))).await;
}

/// Queries `acme`'s tickets as the editor, and expects an answer.
pub async fn answer(desk: &Running, question: Value) -> Value {
    let reply = desk.http(EDITOR).call("tickets", question).await;
    assert_eq!(reply.outcome(), Ok(()), "{:?}", reply.error());
    reply.output().clone()
}

/// Returns the editor's request for the CSV of a query to the action at `path`.
pub fn csv_request(desk: &Running, path: &str, question: Value) -> TestRequest {
    desk.signed_in(EDITOR, post(path).json(question).header("accept", "text/csv"))
}
