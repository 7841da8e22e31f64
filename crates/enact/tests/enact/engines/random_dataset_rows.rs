//! Inserts the reference implementation's random rows into the tables of the test datasets.

use chrono::{DateTime, Utc};
use fastrand::Rng;

use super::desk::Running;
use super::sales::ENGINE;
use crate::oracle::{Sale, Shipment};

/// Every engine accepts this form of a timestamp.
const WITH_A_SPACE: &str = "%F %T%.3f";

/// On SQLite, this mixes every accepted form of a timestamp in one column.
pub async fn insert_sales(desk: &Running, sales: &[Sale], rng: &mut Rng) {
    let sqlite_formats = ["%F %T%.f", "%FT%T%.fZ", "%FT%T%.f+00:00"];

    let rows = sales.iter().map(|sale| {
        let sqlite_format = sqlite_formats[rng.usize(..sqlite_formats.len())];
        sale_cells(sale, if ENGINE == "SQLite" { sqlite_format } else { WITH_A_SPACE })
    });

    insert(desk, "sales", rows.collect()).await;
}

/// On SQLite, each column has one form of a timestamp, because a drill-down sorts by the text.
pub async fn insert_deals(desk: &Running, sales: &[Sale], shipments: &[Shipment]) {
    let sold_at_format = if ENGINE == "SQLite" { "%FT%T%.3fZ" } else { WITH_A_SPACE };

    let deal_cells = |sale: &Sale| {
        let mut cells = sale_cells(sale, sold_at_format);
        cells.extend([
            sale.id.to_string(),
            timestamp(sale.closed_at, WITH_A_SPACE),
            literal(sale.shipment.map(|shipment| shipment.id)),
            literal(sale.grams.map(|grams| grams as f64 / 1000.0)),
        ]);
        cells
    };
    insert(desk, "deals", sales.iter().map(deal_cells).collect()).await;

    let shipment_cells = |shipment: &Shipment| {
        vec![
            shipment.id.to_string(),
            shipment.team.to_string(),
            timestamp(shipment.shipped_at, WITH_A_SPACE),
            literal(shipment.fee_cents),
            literal(shipment.deleted.then_some(1)),
        ]
    };
    insert(desk, "shipments", shipments.iter().map(shipment_cells).collect()).await;
}

fn sale_cells(sale: &Sale, sold_at_format: &str) -> Vec<String> {
    vec![
        sale.team.to_string(),
        timestamp(sale.sold_at, sold_at_format),
        quoted(sale.due),
        quoted(sale.region),
        quoted(sale.status),
        literal(sale.paid),
        literal(sale.project),
        literal(sale.units),
        literal(sale.cents.map(|cents| cents as f64 / 100.0)),
        literal(sale.deleted.then_some(1)),
    ]
}

async fn insert(desk: &Running, table: &str, rows: Vec<Vec<String>>) {
    let rows: Vec<String> = rows.iter().map(|cells| format!("({})", cells.join(", "))).collect();
    desk.execute(&format!("insert into {table} values {}", rows.join(", "))).await;
}

fn literal(value: Option<impl ToString>) -> String {
    value.map_or("null".to_owned(), |value| value.to_string())
}

fn quoted(text: Option<impl ToString>) -> String {
    let backslash = if ENGINE == "MySQL" { "\\\\" } else { "\\" };
    let escaped = text.map(|text| text.to_string().replace('\'', "''").replace('\\', backslash));

    literal(escaped.map(|text| format!("'{text}'")))
}

fn timestamp(instant: Option<DateTime<Utc>>, format: &str) -> String {
    quoted(instant.map(|instant| instant.format(format)))
}
