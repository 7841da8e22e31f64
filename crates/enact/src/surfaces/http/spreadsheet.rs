//! Sends the table that a Read returns as a CSV file, if the client prefers CSV.

use std::io;
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use http::header;
use http::request::Parts;

use crate::core::download::Download;
use crate::core::pipeline::CompletedCall;
use crate::features::table::csv;
use crate::features::table::data::TableData;
use crate::web::{accept, download};

/// Returns whether the client prefers CSV to JSON.
pub(super) fn is_preferred(request: &Parts) -> bool {
    accept::prefers(&request.headers, "text/csv")
}

/// Returns the call's table as a CSV download.
///
/// `name` must be an action's name, which is safe to put in a header without escaping. `export` is the
/// file with the whole table, if the action has written one, and each chunk of it must be ready within
/// `chunk_time`.
pub(super) fn csv_response(
    name: &str,
    completed: &CompletedCall,
    export: Option<Download>,
    chunk_time: Duration,
) -> io::Result<Response> {
    let data = TableData::from_json(&completed.json)?;
    let truncated = data.truncated.then_some([("x-truncated", "true")]);
    let unmatched = data.unmatched.first().map(|_| [("x-unmatched-filters", data.unmatched.len())]);

    let file = match export {
        Some(file) => download::response(file, chunk_time, completed.request_id),
        None => {
            let headers = [
                (header::CONTENT_TYPE, csv::MEDIA_TYPE.to_owned()),
                (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
            ];
            (headers, data.to_csv(&completed.localizer)?).into_response()
        }
    };
    Ok((truncated, unmatched, file).into_response())
}
