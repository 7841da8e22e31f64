//! Sends the table that a Read returns as a CSV file, if the client prefers CSV.

use std::io;

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, header};
use mime::Mime;

use crate::base::text::json_text::JsonText;
use crate::features::table::data::TableData;

/// Returns whether the `Accept` header lists CSV, and does not rank JSON above it.
pub(super) fn is_preferred(headers: &HeaderMap) -> bool {
    let lists = headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    let ranges: Vec<Mime> = lists
        .flat_map(|list| list.split(','))
        .filter_map(|range| range.trim().parse().ok())
        .collect();

    let weight = |essence: &str| match ranges.iter().find(|range| range.essence_str() == essence) {
        Some(range) => range.get_param("q").and_then(|q| q.as_str().parse().ok()).unwrap_or(1.0),
        None => 0.0_f32,
    };
    weight("text/csv") > 0.0 && weight("text/csv") >= weight("application/json")
}

/// Returns the table as a CSV download. `name` must be an action's name, which is safe to put in a
/// header without escaping.
pub(super) fn csv_response(name: &str, table: &JsonText) -> io::Result<Response> {
    let data = TableData::from_json(table)?;
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
    ];
    let truncated = data.truncated.then_some([("x-truncated", "true")]);
    Ok((headers, truncated, data.to_csv()?).into_response())
}
