//! Sends a file as a download.

use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use http::{HeaderValue, header};
use mime::Mime;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use uuid::Uuid;

use crate::base::error::Error;
use crate::core::download::Download;
use crate::core::runtime::log_failure;

/// The characters that are percent-encoded in the `filename*` parameter (RFC 8187).
const ENCODED_IN_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Returns a response that streams `file`. Each chunk must be ready within `chunk_time`.
pub(crate) fn response(file: Download, chunk_time: Duration, request_id: Uuid) -> Response {
    let content_type = Some(file.content_type()).filter(|text| text.parse::<Mime>().is_ok());
    let content_type = content_type.and_then(|text| HeaderValue::from_str(text).ok());

    let headers = (
        [(
            header::CONTENT_TYPE,
            content_type.unwrap_or(HeaderValue::from_static("application/octet-stream")),
        )],
        [(header::CONTENT_DISPOSITION, disposition(file.name()))],
        // A user may have uploaded the file. If a browser does display it, no script in it runs.
        [(header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'")],
        file.size().map(|size| [(header::CONTENT_LENGTH, size)]),
    );

    // An error in the body makes the server abort the response.
    let chunks =
        file.into_chunks(chunk_time).inspect_err(move |error| log_failure(error, request_id));
    (headers, Body::from_stream(chunks.map_err(Error::into_std))).into_response()
}

/// Returns a `Content-Disposition` (RFC 6266) with the exact name, and an ASCII approximation for
/// clients that cannot read the exact one.
fn disposition(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii() && !c.is_ascii_control() && !r#""\%;"#.contains(c);
    let approximation = name.replace(|c| !is_plain(c), "_");

    match approximation == name {
        true => format!("attachment; filename=\"{name}\""),
        false => {
            let exact = utf8_percent_encode(name, ENCODED_IN_NAME);
            format!("attachment; filename=\"{approximation}\"; filename*=UTF-8''{exact}")
        }
    }
}
