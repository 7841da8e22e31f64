//! Builds the response to a call that completed.

use std::io;

use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};

use super::rest::Rest;
use super::{location, spreadsheet};
use crate::base::error::Error;
use crate::base::error::call_error::CallError;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::download::Download;
use crate::core::pipeline::CompletedCall;
use crate::web::exchange::HttpExchange;
use crate::web::{self, browser, response};

/// Returns the response with the call's output. `rest` is present if the request came to one of the
/// action's REST routes, and `export` if the action has written its whole table to a CSV file.
pub(super) fn response<A: App>(
    exchange: &HttpExchange<'_, A>,
    entry: &CatalogEntry<A>,
    rest: Option<&Rest>,
    completed: CompletedCall,
    export: Option<Download>,
) -> Result<Response, CallError> {
    let incoming = &exchange.incoming;
    let request = &incoming.request;

    if entry.output.is_file {
        let missing = || incoming.to_call_error(Error::other("the call gave no file"));
        let download = completed.into_download().ok_or_else(missing)?;
        return Ok(web::download::response(
            download,
            incoming.runtime.limits.call_time,
            incoming.id,
        ));
    }

    let varies = entry.output.is_table().then_some([(header::VARY, "Accept")]);
    if entry.output.is_table() && spreadsheet::is_preferred(request) {
        let failed = |error: io::Error| incoming.to_call_error(error.into());
        let chunk_time = incoming.runtime.limits.call_time;
        let csv = spreadsheet::csv_response(&entry.name, &completed, export, chunk_time)
            .map_err(failed)?;
        return Ok((varies, csv).into_response());
    }

    let replayed = completed.is_replay().then_some([("idempotent-replayed", "true")]);
    let response = match (exchange.is_browser_form(), &completed.link, rest) {
        (true, Some(link), _) => browser::see_other(link.as_str()),
        (true, None, _) => {
            let back = browser::back(request).unwrap_or_else(|| exchange.web.settings.home_path());
            browser::see_other(&back)
        }
        (false, _, Some(rest)) => rest_response(exchange, entry, rest, completed),
        (false, _, None) => response::json(StatusCode::OK, String::from(completed.json)),
    };
    Ok((replayed, varies, response).into_response())
}

/// Returns the response of a REST route, which has the status that the action has declared.
fn rest_response<A: App>(
    exchange: &HttpExchange<'_, A>,
    entry: &CatalogEntry<A>,
    rest: &Rest,
    completed: CompletedCall,
) -> Response {
    let incoming = &exchange.incoming;
    let status = rest.success_status(entry);
    if status == StatusCode::NO_CONTENT {
        return status.into_response();
    }

    // The record has been created, so a location that cannot be built must not turn into an error.
    let location = rest.location.as_ref().and_then(|template| {
        let location = location::of(template, entry, &completed.json, incoming);
        if location.is_none() {
            incoming.runtime.warnings.once(format!(
                "`{}`: its `Location` was left out, because a value for `{template}` cannot be part of a path.",
                entry.name
            ));
        }
        location.map(|link| [(header::LOCATION, link.as_str().to_owned())])
    });

    (location, response::json(status, String::from(completed.json))).into_response()
}
