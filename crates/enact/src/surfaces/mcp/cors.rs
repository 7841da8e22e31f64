//! CORS headers for MCP clients that run in a web page.
//!
//! No response allows credentials, so a browser never lets another origin read the response to a
//! request that carried the user's cookies.

use std::time::Duration;

use http::{Method, header};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

const PREFLIGHT_LIFETIME: Duration = Duration::from_hours(2);

/// Returns a layer that lets pages on `origins` call a route.
pub(super) fn allowing(origins: AllowOrigin) -> CorsLayer {
    CorsLayer::new()
        .allow_origin(origins)
        .allow_methods([Method::GET, Method::POST, Method::DELETE])
        // The requested headers are mirrored, because in browsers a wildcard does not cover
        // `Authorization`.
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([header::WWW_AUTHENTICATE, header::RETRY_AFTER])
        .max_age(PREFLIGHT_LIFETIME)
}
