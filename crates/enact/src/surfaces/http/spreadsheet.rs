//! Sends the table that a Read returns as a CSV file, if the client prefers CSV.

use std::io;

use axum::response::{IntoResponse, Response};
use http::header;

use crate::base::text::json_text::JsonText;
use crate::features::table::data::TableData;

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
