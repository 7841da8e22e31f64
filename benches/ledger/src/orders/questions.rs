//! The queries that the benchmark times.

use enact::prelude::*;
use serde_json::{Value, json};

use super::by_hand::{self, Form, Year};
use super::medians;

/// The longest page that a drill-down can have.
const DRILL_DOWN_ROWS: usize = 500;

pub struct Benchmark {
    pub name: &'static str,
    pub question: Value,
    /// A column of numbers that must be the same in Enact's result and in that of every form.
    pub checked_column: &'static str,
    pub forms: Vec<Form>,
}

pub fn all() -> Result<Vec<Benchmark>> {
    let year = Year::new()?;
    let by_month = |measures: &[&str]| {
        json!({
            "measures": measures, "grain": "month", "since": "2025-01-01", "until": "2025-12-31",
        })
    };

    let mut by_month_and_status = by_month(&["revenue", "orders"]);
    by_month_and_status["by"] = json!(["status"]);

    let mut drill_down = by_month_and_status.clone();
    drill_down["drill_down"] = json!({ "row": ["2025-06-01", "open"], "column": "orders" });
    drill_down["limit"] = json!(DRILL_DOWN_ROWS);

    Ok(vec![
        Benchmark {
            name: "A year by month",
            question: by_month(&["revenue", "orders"]),
            checked_column: "orders",
            forms: by_hand::by_month(&year),
        },
        Benchmark {
            name: "A year by month and status",
            question: by_month_and_status,
            checked_column: "orders",
            forms: by_hand::by_month_and_status(&year),
        },
        Benchmark {
            name: "A month's top products, compared",
            question: json!({
                "measures": ["revenue", "orders"], "by": ["product"], "compare": true, "limit": 10,
                "since": "2025-06-01", "until": "2025-06-30",
            }),
            checked_column: "orders",
            forms: by_hand::top_products_of_june(&year),
        },
        Benchmark {
            name: "A week by status",
            question: json!({
                "measures": ["revenue", "orders"], "by": ["status"],
                "since": "2025-06-02", "until": "2025-06-08",
            }),
            checked_column: "orders",
            forms: by_hand::first_week_of_june_by_status()?,
        },
        Benchmark {
            name: "A median by month, of 9,973 different values",
            question: by_month(&["median_cents"]),
            checked_column: "median_cents",
            forms: medians::by_month(&year, "cents"),
        },
        Benchmark {
            name: "A median by month, of values that all differ",
            question: by_month(&["median_milligrams"]),
            checked_column: "median_milligrams",
            forms: medians::by_month(&year, "milligrams"),
        },
        Benchmark {
            name: "A running total by month",
            question: by_month(&["revenue_so_far"]),
            checked_column: "revenue_so_far",
            forms: by_hand::running_total_by_month(&year),
        },
        Benchmark {
            name: "A page of the rows behind a month and status",
            question: drill_down,
            checked_column: "id",
            forms: by_hand::latest_open_orders_of_june(&year, DRILL_DOWN_ROWS),
        },
    ])
}
