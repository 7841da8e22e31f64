//! Reads a request's `Accept` header.

use http::{HeaderMap, header};
use mime::Mime;

/// Returns whether the `Accept` header lists `media_type` by name, and does not rank JSON above it.
pub(crate) fn prefers(headers: &HeaderMap, media_type: &str) -> bool {
    let own_weight = weight(headers, media_type);
    own_weight > 0.0 && own_weight >= weight(headers, "application/json")
}

/// Returns the weight that the `Accept` header gives to a media type, from 0 to 1. A type that the
/// header does not list by name has the weight 0.
fn weight(headers: &HeaderMap, media_type: &str) -> f32 {
    let lists = headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    let mut ranges = lists
        .flat_map(|list| list.split(','))
        .filter_map(|range| range.trim().parse::<Mime>().ok());

    match ranges.find(|range| range.essence_str() == media_type) {
        Some(range) => range.get_param("q").and_then(|q| q.as_str().parse().ok()).unwrap_or(1.0),
        None => 0.0,
    }
}
