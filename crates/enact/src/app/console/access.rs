//! Restricts the development console to a browser on the same machine, and to requests that come
//! from the console's own page.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use http::header;
use http::request::Parts;
use http::uri::Authority;

use crate::web::browser::{self, is_loopback};

/// The headers that reveal a proxy. A proxy on this machine would make every remote client look
/// local, so a request with one of these is rejected.
const PROXY_HEADERS: [&str; 4] = ["forwarded", "via", "x-forwarded-for", "x-real-ip"];

/// Checks that the request may use the console. An error is the explanation to send with the 403
/// response.
pub(super) fn check(request: &Parts) -> Result<(), &'static str> {
    let peer = request.extensions.get::<ConnectInfo<SocketAddr>>();
    let ConnectInfo(peer) =
        peer.ok_or("The console needs the peer's address. Serve the app with ConnectInfo.")?;
    if !peer.ip().to_canonical().is_loopback()
        || PROXY_HEADERS.iter().any(|name| request.headers.contains_key(*name))
    {
        return Err("The console answers only this machine, and through no proxy.");
    }

    let is_local = |host: &&str| host.parse::<Authority>().is_ok_and(|it| is_loopback(it.host()));
    let host = browser::host(request)
        .filter(is_local)
        .ok_or("The console answers only on a loopback host.")?;

    let is_same_origin =
        |origin: &str| origin.split_once("://").is_some_and(|(_, authority)| authority == host);
    let all_same_origin = request
        .headers
        .get_all(header::ORIGIN)
        .iter()
        .all(|it| it.to_str().is_ok_and(is_same_origin));
    let site = request.headers.get("sec-fetch-site").filter(|_| !request.method.is_safe());
    match all_same_origin && site.is_none_or(|site| site == "same-origin") {
        true => Ok(()),
        false => Err("The console answers no other site's page."),
    }
}
