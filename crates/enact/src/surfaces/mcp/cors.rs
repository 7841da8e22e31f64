//! CORS, for clients that run in a web page.
//!
//! No response allows credentials, so a browser never lets another origin read what a cookie would get.

use std::time::Duration;

use http::{Method, header};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

const PREFLIGHT_LIFETIME: Duration = Duration::from_hours(2);

pub(super) fn allowing(origins: AllowOrigin) -> CorsLayer {
    CorsLayer::new()
        .allow_origin(origins)
        .allow_methods([Method::GET, Method::POST, Method::DELETE])
        // Browsers do not count `Authorization` as covered by a wildcard.
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([header::WWW_AUTHENTICATE, header::RETRY_AFTER])
        .max_age(PREFLIGHT_LIFETIME)
}
